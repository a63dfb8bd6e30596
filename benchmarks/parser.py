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
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.paper_rule import Objects, paper_rule
from dev import host, models
from frap_core.prompt import LANGUAGE_MODELS, MAX_CHARACTERS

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

Parser = Callable[[str], Objects]


class Record(NamedTuple):
    """A labelled prompt. A prediction that holds an `optional` word is not counted."""

    style: str
    prompt: str
    objects: Objects
    optional: frozenset[str] = frozenset()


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
        return Record(row["style"], row["prompt"], objects, frozenset(row["optional"]))
    objects = []
    for entry in row["include"]:  # GenEval's own labels, whose plurals only the prompt spells
        *parts, noun = entry["class"].split()
        noun = row["prompt"].split()[-1] if entry["count"] > 1 else noun
        objects.append((noun, parts + _COUNTS.get(entry["count"], entry.get("color", "").split())))
    return Record("template", row["prompt"], objects)


def frap_parser(clip: Any, model: str) -> Parser:
    """What FRAP Parse Prompt finds, without encoding the prompt."""
    tokens = host.pack("nodes.host.text.tokens")

    def parse(text: str) -> Objects:
        subjects = tokens.read_prompt(clip, text, "", model)[1].layout.subjects
        return [(s.noun.text, [word.text for word in s.modifiers]) for s in subjects]

    return parse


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


def accuracy(file: Path, parsers: Sequence[Parser]) -> Iterator[str]:
    """A table row for a whole file, then one for each style if it has several."""
    labelled = list(records(file))
    results = [[(record, parse(record.prompt)) for record in labelled] for parse in parsers]
    styles = list(dict.fromkeys(record.style for record in labelled))
    for style in [None, *styles] if len(styles) > 1 else [None] * len(styles):
        groups = [[row for row in rows if style in (None, row[0].style)] for rows in results]
        scores = " | ".join(f"{f1(rows, pairs):.3f}" for rows in groups for pairs in (False, True))
        yield f"| {f'- {style}' if style else f'**{file.stem}**'} | {len(groups[0])} | {scores} |"


def _milliseconds(work: Callable[[str], object], texts: Sequence[str]) -> float:
    times = []
    for text in texts:
        start = time.process_time()
        work(text)
        times.append(1000 * (time.process_time() - start))
    return statistics.median(times)


def speed(clip: Any, read: Callable[[str], object]) -> Iterator[str]:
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
        yield f"| {name} | {short:.1f} ms | {long / short:.1f} times |"


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("files", nargs="*", type=Path, default=SETS + LISTS)
    options.add_argument("--language-model", choices=LANGUAGE_MODELS, default=LANGUAGE_MODELS[0])
    arguments = options.parse_args()
    if missing := [file for file in arguments.files if not file.is_file()]:
        options.error(f"there is no file {missing[0]}")
    clip, model = models.random_clip("sd15"), arguments.language_model
    frap = frap_parser(clip, model)
    print("| Set | Prompts | Object F1 | Pair F1 | Paper's rule: object F1 | Pair F1 |")
    print("|---|---:|---:|---:|---:|---:|")
    for file in arguments.files:
        for row in accuracy(file, [frap, paper_rule(model)]):
            print(row, flush=True)
    print("\n| Prompt | Parsing and aligning | At ten times the length |\n|---|---:|---:|")
    print("\n".join(speed(clip, frap)))


if __name__ == "__main__":
    main()
