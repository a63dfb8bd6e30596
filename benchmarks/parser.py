"""Score and time the prompt parser: `python -m benchmarks.parser [FILES]`.

A `.jsonl` file holds labelled prompts, as `data/README.md` describes. Of a `.txt` file, the
prompts that follow a template ("a red car and a blue bench") are labelled by that template.
"""

from __future__ import annotations

import argparse
import json
import re
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from benchmarks.paper_rule import Objects, paper_rule
from benchmarks.table import markdown
from dev import host, models
from frap_core.layout import Object
from frap_core.prompt import LANGUAGE_MODELS, MAX_CHARACTERS

if TYPE_CHECKING:
    from comfy.sd import CLIP

DATA = Path(__file__).parent / "data"
SETS = [DATA / f"parser_{name}.jsonl" for name in ("held_out", "steer", "dev")]
LISTS = [DATA / "geneval_metadata.jsonl"]
LISTS += [DATA / f"compbench_{kind}_val.txt" for kind in ("color", "shape", "texture")]
_TEMPLATE = re.compile(r"an? (?:(\w+) )?(\w+) (?:and|with) an? (?:(\w+) )?(\w+)\.?")
_COUNTS = {2: ["two"], 3: ["three"], 4: ["four"]}
STRESS = {
    "One word": "a",
    "One sentence": "a red cat near ",
    "Tags": "red_hat, ",
    "Brackets 99 deep": "(" * 99 + "cat" + ")" * 99,
}
ACCURACY = {
    "set": ("Set", "{}"),
    "prompts": ("Prompts", "{}"),
    "objects": ("Object F1", "{:.3f}"),
    "pairs": ("Pair F1", "{:.3f}"),
    "paper_objects": ("Paper's rule: object F1", "{:.3f}"),
    "paper_pairs": ("Pair F1", "{:.3f}"),
}
ROLES = {
    "set": ("Set", "{}"),
    "objects": ("Objects", "{}"),
    "role": ("Role", "{:.3f}"),
    "owner": ("Owner", "{:.3f}"),
    "number": ("Number", "{:.3f}"),
    "apart": ("Wrongly set apart", "{:.3f}"),
}
SPEED = {
    "prompt": ("Prompt", "{}"),
    "time": ("Parsing and aligning", "{:.1f} ms"),
    "growth": ("At ten times the length", "{:.1f} times"),
}

Reader = Callable[[str], Sequence[Object]]
Row = dict[str, Any]


class Standing(NamedTuple):
    """An object's role, its owner's noun, and its number."""

    role: str
    owner: str | None
    number: int | None


class Record(NamedTuple):
    """A labelled prompt. A prediction that holds an `optional` word is not counted."""

    style: str
    prompt: str
    objects: Objects
    optional: frozenset[str] = frozenset()
    standings: tuple[Standing, ...] = ()
    """One for each object, where roles are labelled."""


def records(file: Path) -> Iterator[Record]:
    for line in filter(None, file.read_text(encoding="utf-8").splitlines()):
        if file.suffix == ".jsonl":
            yield _labelled(json.loads(line))
        elif match := _TEMPLATE.fullmatch(line.strip().lower()):
            objects = [(match[i + 1], [match[i]] if match[i] else []) for i in (1, 3)]
            yield Record("template", line, objects)


def _labelled(row: dict[str, Any]) -> Record:
    if "include" not in row:
        objects = [(entry["noun"], entry["modifiers"]) for entry in row["objects"]]
        labelled = (entry for entry in row["objects"] if "role" in entry)
        roles = tuple(Standing(e["role"], e.get("owner"), e["number"]) for e in labelled)
        return Record(row["style"], row["prompt"], objects, frozenset(row["optional"]), roles)
    objects = []
    for entry in row["include"]:  # GenEval's own labels, whose plurals only the prompt spells
        *parts, noun = entry["class"].split()
        noun = row["prompt"].split()[-1] if entry["count"] > 1 else noun
        objects.append((noun, parts + _COUNTS.get(entry["count"], entry.get("color", "").split())))
    return Record("template", row["prompt"], objects)


def frap_reader(clip: CLIP, model: str) -> Reader:
    """What FRAP Parse Prompt finds, without encoding the prompt."""
    tokens = host.pack("nodes.host.text.tokens")
    return lambda text: tokens.read_prompt(clip, text, "", model)[1].layout.subjects


def words(found: Sequence[Object]) -> Objects:
    """Objects as the labels have them."""
    return [(one.noun.text, [word.text for word in one.modifiers]) for one in found]


def _bag(objects: Objects, optional: frozenset[str], pairs: bool) -> Counter[tuple[str, ...]]:
    items = [(n, m) for n, rest in objects for m in rest] if pairs else [(n,) for n, _ in objects]
    return Counter(item for item in items if optional.isdisjoint(item))


def f1(rows: Sequence[tuple[Record, Objects]], pairs: bool) -> float:
    """F1 of the objects or the (noun, modifier) pairs, matched as multisets within each prompt."""
    matched = total = 0
    for record, predicted in rows:
        wanted, found = (_bag(one, record.optional, pairs) for one in (record.objects, predicted))
        matched += (wanted & found).total()
        total += wanted.total() + found.total()
    return 2 * matched / total if total else 1.0


def mistakes(record: Record, found: Sequence[Object]) -> int:
    """How many objects and pairs are missed or extra, and how many roles are wrong."""
    count = sum(label.role != got.role for label, got in _matched(record, found))
    for pairs in (False, True):
        wanted, got = (_bag(one, record.optional, pairs) for one in (record.objects, words(found)))
        count += (wanted - got).total() + (got - wanted).total()
    return count


def role_scores(rows: Sequence[tuple[Record, Sequence[Object]]]) -> Row:
    """Over the objects that were both labelled and found, the share of each field that is right.

    An owner counts where one is labelled. An object is wrongly set apart if it would be given a
    place of its own, and is labelled as belonging to another or as the scene.
    """
    pairs = [pair for record, found in rows for pair in _matched(record, found)]
    owners = [got.owner == label.owner for label, got in pairs if label.owner]
    apart = [got.role == "independent" != label.role and bool(got.number) for label, got in pairs]
    return {
        "objects": len(pairs),
        "role": statistics.mean(got.role == label.role for label, got in pairs),
        "owner": statistics.mean(owners) if owners else None,
        "number": statistics.mean(got.number == label.number for label, got in pairs),
        "apart": statistics.mean(apart),
    }


def _matched(record: Record, found: Sequence[Object]) -> Iterator[tuple[Standing, Standing]]:
    """Objects of the same noun are paired in the prompt's order."""
    by_noun = defaultdict(list)
    for one in sorted(found, key=lambda one: one.noun.positions):
        owner = None if one.owner is None else found[one.owner].noun.text
        by_noun[one.noun.text].append(Standing(one.role, owner, one.number))
    for (noun, _), label in zip(record.objects, record.standings, strict=False):
        if by_noun[noun]:
            yield label, by_noun[noun].pop(0)


def accuracy(
    name: str, found: Sequence[tuple[Record, Sequence[Object]]], model: str
) -> Iterator[Row]:
    """A row for a whole set, then one for each style if it has several."""
    ours = [(record, words(objects)) for record, objects in found]
    papers = [(record, paper_rule(model)(record.prompt)) for record, _ in found]
    styles = list(dict.fromkeys(record.style for record, _ in found))
    for style in [None, *styles] if len(styles) > 1 else [None] * len(styles):
        one, other = ([r for r in rows if style in (None, r[0].style)] for rows in (ours, papers))
        scores = (f1(rows, pairs) for rows in (one, other) for pairs in (False, True))
        title = f"- {style}" if style else f"**{name}**"
        yield dict(zip(ACCURACY, (title, len(one), *scores), strict=True))


def _milliseconds(work: Callable[[str], object], texts: Sequence[str]) -> float:
    times = []
    for text in texts:
        start = time.process_time()
        work(text)
        times.append(1000 * (time.process_time() - start))
    return statistics.median(times)


def speed(clip: CLIP, read: Reader) -> Iterator[Row]:
    """CPU time at one length and at ten times it, with ComfyUI's own tokenizing."""
    prose = [r.prompt for r in records(SETS[0]) if r.style in ("tags", "mixed", "prose")]
    tokenizer = clip.tokenizer.clip_l.tokenizer

    def cut(start: int, tokens: int) -> str:
        text = "\n".join((prose[start:] + prose[:start])[:20])
        return tokenizer.decode(tokenizer(text)["input_ids"][1 : tokens + 1])

    rows = {"75 tokens": [[cut(i, tokens) for i in range(len(prose))] for tokens in (75, 750)]}
    for name, unit in STRESS.items():
        lengths = (MAX_CHARACTERS // 10, MAX_CHARACTERS)
        rows[f"{name}, 2,000 characters"] = [[unit * (n // len(unit))] * 3 for n in lengths]
    for name, sizes in rows.items():
        short, long = (_milliseconds(read, texts) for texts in sizes)
        yield {"prompt": name, "time": short, "growth": long / short}


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("files", nargs="*", type=Path, default=SETS + LISTS)
    options.add_argument("--language-model", choices=LANGUAGE_MODELS, default=LANGUAGE_MODELS[0])
    arguments = options.parse_args()
    if missing := [file for file in arguments.files if not file.is_file()]:
        options.error(f"there is no file {missing[0]}")
    clip, model = models.random_clip("sd15"), arguments.language_model
    read = frap_reader(clip, model)
    sets = {file.stem: [(r, read(r.prompt)) for r in records(file)] for file in arguments.files}
    scores = (row for name, found in sets.items() for row in accuracy(name, found, model))
    with_roles = {name: rows for name, rows in sets.items() if any(r.standings for r, _ in rows)}
    roles = ({"set": name} | role_scores(found) for name, found in with_roles.items())
    for rows, columns in ((scores, ACCURACY), (roles, ROLES), (speed(clip, read), SPEED)):
        print(markdown(rows, columns), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
