"""Read a prompt file, and make from each prompt what its pictures are scored against."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from frap_core.errors import FrapError
from frap_core.prompt import Prompt

COLOURS = frozenset(
    "black blue brown gray green orange pink purple red white yellow".split()  # noqa: SIM905
)
COUNTS = {"one": "1", "two": "2", "three": "3", "four": "4", "five": "5", "six": "6"}


@dataclass(frozen=True)
class Question:
    """A question about a picture. A right answer holds the word `expected`."""

    text: str
    expected: str = "yes"

    def accepts(self, answer: str) -> bool:
        return self.expected in map(_standard, re.findall(r"\w+", answer.lower()))


def read_prompts(file: Path) -> list[str]:
    """One prompt a line. Blank lines and repeats are dropped."""
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise FrapError(f"{file} is not UTF-8 text ({error}). Save it as UTF-8.") from None
    prompts = dict.fromkeys(" ".join(line.split()) for line in text.splitlines() if line.strip())
    if not prompts:
        raise FrapError(f"{file} holds no prompt. Write one a line.")
    return list(prompts)


def plain_text(prompt: str) -> str:
    """A prompt without ComfyUI's weights and directives, which no scoring model understands."""
    kept = (p.text for p in Prompt(prompt).pieces if p.kind not in ("weight", "directive"))
    return " ".join("".join(kept).split())


def object_phrases(text: str) -> list[str]:
    """The parts that Minimum Object Similarity compares. None where the prompt does not split."""
    parts = re.split(r",? (?:and|with) ", text, flags=re.IGNORECASE)
    return parts if len(parts) > 1 else []


def questions(objects: str) -> list[Question]:
    """One for each object and each modifier in *FRAP Parse Prompt*'s `objects` output."""
    lines = [line.partition(": ") for line in re.sub(r"#\d+", "", objects).splitlines()]
    nouns = [noun for noun, _, _ in lines]
    asked = (
        question
        for noun, _, modifiers in lines
        for question in _about(noun, modifiers, unique=nouns.count(noun) == 1)
    )
    return list(dict.fromkeys(asked))


def _about(noun: str, modifiers: str, unique: bool) -> Iterator[Question]:
    """Open questions resist a model's leaning to "yes", but must point at one object."""
    plural = re.search("[^isu]s$", noun) is not None
    yield _is_there(noun, plural)
    for modifier in filter(None, modifiers.split(", ")):
        word = _standard(modifier)
        if unique and word in COLOURS:
            yield Question(f"What color {'are' if plural else 'is'} the {noun}?", word)
        elif unique and word.isdigit():
            yield Question(f"How many {noun}{'' if plural else 's'} are there?", word)
        else:
            yield _is_there(f"{modifier} {noun}", plural)


def _is_there(phrase: str, plural: bool) -> Question:
    article = "an" if phrase[0] in "aeiou" else "a"
    return Question(f"Are there {phrase}?" if plural else f"Is there {article} {phrase}?")


def _standard(word: str) -> str:
    return "gray" if word == "grey" else COUNTS.get(word, word)
