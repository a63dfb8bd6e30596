"""A queued workflow's records: what FRAP did in each of its nodes, as plain JSON.

They are kept with the host's own entry for the run, under `frap` in its extra data. So they reach
the history however the run ends, and are deleted with it. The page keeps none of its own.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from comfy_execution.progress import get_progress_state
from comfy_execution.utils import get_executing_context

from .graph import PICKERS, Graph

if TYPE_CHECKING:
    from server import PromptServer

Record = dict[str, Any]
Alike = dict[str, list[list[Record]]]
"""By a node's signature, the records of each earlier node that had it, oldest first."""
KEY = "frap"
EVENT = "frap.record"
ENDINGS = {
    "execution_success": "done",
    "execution_interrupted": "cancelled",
    "execution_error": "failed",
}


def running_server() -> PromptServer | None:
    return getattr(getattr(sys.modules.get("server"), "PromptServer", None), "instance", None)


class Slot:
    """The place of one record in the running workflow's entry."""

    def __init__(self, server: PromptServer, item: tuple[Any, ...], node: str) -> None:
        self._server, self._node = server, node
        _, self._run, nodes, self._extra, *_ = item
        self._graph = Graph(nodes)
        self._index: int | None = None

    @classmethod
    def of_executing_node(cls) -> Slot | None:
        """None outside a server."""
        server, context = running_server(), get_executing_context()
        if not (server and context and (item := _queued(server, context.prompt_id))):
            return None
        return cls(
            server, item, get_progress_state().dynprompt.get_display_node_id(context.node_id)
        )

    @property
    def watched(self) -> bool:
        return self._server.client_id in self._server.sockets

    def resume(self) -> Record:
        """Take over this node's latest record, if it has one."""
        for index, record in enumerate(self._extra.get(KEY, ())):
            if record["node"] == self._node:
                self._index = index
        return {} if self._index is None else dict(self._extra[KEY][self._index])

    def write(self, record: Record) -> None:
        graph, node = self._graph, self._node
        record = record | {
            "node": node,
            "inputs": graph.signature(node),
            "picks": graph.picks(node),
        }
        with self._server.prompt_queue.mutex:
            records = list(self._extra.get(KEY, ()))  # a copy, as another thread may be reading
            self._index = len(records) if self._index is None else self._index
            records[self._index : self._index + 1] = [record]
            self._extra[KEY] = records
        if self.watched:
            self._server.send_sync(EVENT, {"run": self._run}, self._server.client_id)


def describe(server: PromptServer, run: str) -> dict[str, Any] | None:
    """A running or finished run, with the records of nodes that the host took from its cache."""
    queue = server.prompt_queue
    with queue.mutex:
        entry = queue.history.get(run)
        item = entry["prompt"] if entry else _queued(server, run)
        entries = list(queue.history.values())
    if not item:
        return None
    graph, extra = Graph(item[2]), item[3]
    own = extra.get(KEY, [])
    alike = _by_inputs(entries, graph)
    records = [*_cached(graph, own, alike), *own]
    return {
        "run": run,
        "workflow": workflow_id(extra),
        "records": [_in_graph(_with_candidates(r, alike), graph) for r in records],
        **_ending(entry),
    }


def workflow_id(extra: dict[str, Any]) -> str | None:
    match extra:
        case {"extra_pnginfo": {"workflow": {"id": str(workflow)}}}:
            return workflow
    return None


def _queued(server: PromptServer, run: str) -> tuple[Any, ...] | None:
    with server.prompt_queue.mutex:
        return next(
            (i for i in server.prompt_queue.currently_running.values() if i[1] == run), None
        )


def _by_inputs(entries: list[dict[str, Any]], graph: Graph) -> Alike:
    alike: Alike = {graph.signature(node): [] for node in graph.nodes}
    for entry in entries:
        by_node = defaultdict(list)
        for record in entry["prompt"][3].get(KEY, ()):
            if record["inputs"] in alike and (record["finished"] or entry["status"]["completed"]):
                by_node[record["node"], record["inputs"]].append(record)
        for (_, inputs), records in by_node.items():
            alike[inputs].append(records)
    return alike


def _cached(graph: Graph, own: list[Record], alike: Alike) -> Iterator[Record]:
    """The same inputs give the same result, so a node that did not run keeps its last records."""
    for node in graph.nodes:
        if not any(record["node"] == node for record in own):
            for records in reversed(alike[graph.signature(node)]):
                if records[0]["picks"] == graph.picks(node):
                    yield from (record | {"node": node} for record in records)
                    break


def _with_candidates(record: Record, alike: Alike) -> Record:
    """A picked noise comes with the candidates of the search that it was picked from."""
    if record.get("tried") == 0:
        for other in chain.from_iterable(reversed(alike[record["inputs"]])):
            if other.get("tried"):
                return record | {"losses": other["losses"], "previews": other["previews"]}
    return record


def _in_graph(record: Record, graph: Graph) -> Record:
    """Add the nodes that the page shows the record on, edits, and watches for changes."""
    node = record["node"]
    owner = record["owner"]
    if owner and (owner not in graph.upstream(node) or graph.kind(owner) != "FRAPEnable"):
        # The host took it from its cache, with the id that it had in another workflow.
        owner = graph.nearest(node, "FRAPEnable")
    sources = graph.text_sources(node)
    parsed_elsewhere = any(graph.kind(n) == "FRAPParsePrompt" for n in sources if n != node)
    return record | {
        "shown_on": owner or node,
        "readings": [] if parsed_elsewhere else record["readings"],
        "picker": owner or graph.nearest(node, *PICKERS),
        "seeds": graph.seeds(node),
        "sources": sources,
    }


def _ending(entry: dict[str, Any] | None) -> dict[str, Any]:
    for event, details in reversed(entry["status"]["messages"] if entry else ()):
        if event in ENDINGS:
            ours = details.get("exception_type", "").endswith("FrapError")
            error = (
                {"node": details["node_id"], "text": details["exception_message"]} if ours else None
            )
            return {"status": ENDINGS[event], "error": error}
    return {"status": "running", "error": None}
