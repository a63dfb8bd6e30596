"""Run the real ComfyUI server in another process, and talk to it as an API client does."""

from __future__ import annotations

import contextlib
import io
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from PIL import Image

from .host import ROOT, comfyui_dir
from .links import link_folder

T = TypeVar("T")
Workflow = Mapping[str, Any]

PACK_NAME = "ComfyUI-FRAP"
PACKS = {PACK_NAME: ROOT, "small_models": ROOT / "dev" / "small_models"}
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class WorkflowError(RuntimeError):
    """ComfyUI refused a workflow, or one of its nodes failed. The text is what a user sees."""


class WorkflowInterruptedError(WorkflowError):
    """The run was cancelled."""


@dataclass
class Server:
    """A running ComfyUI. `base` holds its models, input, output and user folders."""

    url: str
    base: Path
    process: subprocess.Popen[bytes]

    def log(self) -> str:
        return (self.base / "server.log").read_text(encoding="utf-8", errors="replace")

    def request(self, path: str, body: Any = None) -> bytes:
        """GET `path`, or POST `body` to it as JSON."""
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self.url + path, data, {"Content-Type": "application/json"}
        )
        with _DIRECT.open(request, timeout=120) as response:
            return response.read()

    def get(self, path: str) -> Any:
        return json.loads(self.request(path))

    def until(self, check: Callable[[], T | None], timeout: float = 300) -> T:
        """Poll until `check` returns something true."""
        deadline = time.monotonic() + timeout
        while self.process.poll() is None:
            if result := check():
                return result
            if time.monotonic() > deadline:
                raise TimeoutError(f"ComfyUI took over {timeout} s:\n{self.log()[-4000:]}")
            time.sleep(0.05)
        raise RuntimeError(f"ComfyUI stopped:\n{self.log()[-4000:]}")

    def queue(self, workflow: Workflow, client_id: str = "dev") -> str:
        """Post a workflow in API format, and return the run's id."""
        body = {"prompt": workflow, "client_id": client_id}  # with none, cached outputs go missing
        try:
            answer = json.loads(self.request("/prompt", body))
        except urllib.error.HTTPError as refusal:
            raise WorkflowError(refusal.read().decode()) from None
        if answer["node_errors"]:  # ComfyUI would run the valid outputs and drop the others
            raise WorkflowError(json.dumps(answer["node_errors"]))
        return answer["prompt_id"]

    def wait(self, run_id: str, timeout: float = 300) -> dict[str, Any]:
        """The run's history entry, with `outputs` by node and timestamped `status.messages`."""
        entry = self.until(lambda: self.get(f"/history/{run_id}").get(run_id), timeout)
        for event, details in entry["status"]["messages"]:
            if event == "execution_interrupted":
                raise WorkflowInterruptedError(f"Cancelled in {details['node_type']}.")
            if event == "execution_error":
                error = WorkflowError(f"{details['node_type']}: {details['exception_message']}")
                raise error from RuntimeError("".join(details["traceback"]))
        return entry

    def run(self, workflow: Workflow, timeout: float = 300) -> dict[str, Any]:
        return self.wait(self.queue(workflow), timeout)

    def pictures(self, entry: Mapping[str, Any], node: str) -> list[Image.Image]:
        """What a *Save Image* or *Preview Image* node gave in a finished run."""
        queries = map(urllib.parse.urlencode, entry["outputs"][node]["images"])
        return [Image.open(io.BytesIO(self.request(f"/view?{query}"))) for query in queries]

    def interrupt(self) -> None:
        self.request("/interrupt", {})


@contextlib.contextmanager
def serve(*flags: str, packs: Mapping[str, Path] = PACKS) -> Iterator[Server]:
    """Start ComfyUI on a free loopback port, with `packs` by folder name and no other.

    Its files go in a temporary folder. `flags` and `COMFYUI_ARGS` add to its command line.
    """
    with tempfile.TemporaryDirectory(prefix="comfyui-", ignore_cleanup_errors=True) as folder:
        base, port = Path(folder).resolve(), _free_port()
        for name in ("custom_nodes", "input", "user", "models/checkpoints"):
            (base / name).mkdir(parents=True)
        for name, pack in packs.items():
            link_folder(base / "custom_nodes" / name, pack)
        command = [*_command(base, port), *flags, "--whitelist-custom-nodes", *(packs or ["none"])]
        environment = os.environ | {"COMFYUI_DIR": str(comfyui_dir())}
        with (base / "server.log").open("wb") as log:
            process = subprocess.Popen(command, cwd=base, env=environment, stdout=log, stderr=log)
        try:
            server = Server(f"http://127.0.0.1:{port}", base, process)
            server.until(lambda: "To see the GUI go to" in server.log())
            if "(IMPORT FAILED)" in server.log():
                raise RuntimeError(f"ComfyUI could not load a node pack:\n{server.log()}")
            yield server
        finally:
            process.kill()
            process.wait()


def _command(base: Path, port: int) -> list[str]:
    import torch

    return [
        *(sys.executable, "-u", "-B", str(comfyui_dir() / "main.py")),
        *("--listen", "127.0.0.1", "--port", str(port)),
        *("--base-directory", str(base), "--database-url", f"sqlite:///{base}/user/comfyui.db"),
        *("--disable-api-nodes", "--disable-all-custom-nodes"),
        *([] if torch.accelerator.is_available() else ["--cpu"]),
        *os.environ.get("COMFYUI_ARGS", "").split(),
    ]


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
