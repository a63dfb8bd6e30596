"""What the world's prompts ask for: seeded scenes of several kinds, and their captions."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass, replace

from frap_core.layout import Role, Side

WEARERS = ("bear", "robot")
NOUNS = ("ring", "cross", "triangle", *WEARERS)
BELONGINGS = {"hat": "wearing", "ball": "holding"}
COLOURS = ("red", "green", "blue", "yellow", "purple")
SIZES = ("small", "large", "huge")
NUMBERS = {1: "a", 2: "two", 3: "three", None: ""}
SEVERAL = (2, 3, 4)  # how many a plural with no number may be
BACKGROUNDS = {
    "forest": "in a forest",
    "desert": "in a desert",
    "background": "on a gray background",
}
STYLES = {"pastel": "pastel style", "dark": "dark style"}
SIDES: dict[Side, str] = {
    "left": "to the left of",
    "right": "to the right of",
    "above": "above",
    "below": "below",
}


@dataclass(frozen=True)
class Thing:
    """One noun of a prompt. `owner`, `number` and `sides` mean what they do in a layout."""

    noun: str
    colour: str | None = None
    size: str | None = None
    striped: bool = False
    number: int | None = 1
    owner: int | None = None
    sides: tuple[tuple[Side, int], ...] = ()

    @property
    def role(self) -> Role:
        if self.noun in BACKGROUNDS:
            return "scene"
        return "independent" if self.owner is None else "belongs"

    @property
    def modifiers(self) -> tuple[str, ...]:
        return tuple(filter(None, [self.size, "striped" if self.striped else None, self.colour]))

    @property
    def word(self) -> str:
        """The noun as the caption spells it."""
        if self.number == 1:
            return self.noun
        return self.noun + ("es" if self.noun.endswith("s") else "s")

    @property
    def phrase(self) -> str:
        return " ".join([NUMBERS[self.number], *self.modifiers, self.word]).strip()


@dataclass(frozen=True)
class Scene:
    """What a prompt asks for. No colour comes twice. With no background, the picture is black."""

    things: tuple[Thing, ...]
    background: str | None = None
    style: str | None = None

    @property
    def objects(self) -> tuple[Thing, ...]:
        """What a parser should find, in the caption's order."""
        if self.background is None:
            return self.things
        colour = "gray" if self.background == "background" else None
        return (*self.things, Thing(self.background, colour))

    @property
    def text(self) -> str:
        """Such as "a red bear wearing a blue hat and a green ring in a forest"."""
        phrases = [self._phrase(i) for i, thing in enumerate(self.things) if thing.owner is None]
        last = SIDES[self.things[0].sides[0][0]] if self.things[0].sides else "and"
        text = f" {last} ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
        text += f" {BACKGROUNDS[self.background]}" if self.background else ""
        return f"{text}, {STYLES[self.style]}" if self.style else text

    def _phrase(self, index: int) -> str:
        owned = [f"{BELONGINGS[t.noun]} {t.phrase}" for t in self.things if t.owner == index]
        return f"{self.things[index].phrase} {' and '.join(owned)}".strip()


def _things(rng: random.Random, count: int) -> tuple[Thing, ...]:
    return tuple(map(Thing, rng.sample(NOUNS, count), rng.sample(COLOURS, count)))


def _sizes(rng: random.Random) -> Scene:
    sizes = rng.choice([rng.sample(SIZES, 2), rng.sample(["small", "small", "large"], 3)])
    things = _things(rng, len(sizes))
    return Scene(tuple(replace(t, size=size) for t, size in zip(things, sizes, strict=True)))


def _plural(rng: random.Random) -> Scene:
    counts: list[list[int | None]] = [[2], [3], [2, 1], [2, 1], [3, 1], [2, 2], [None], [None, 1]]
    numbers = rng.choice(counts)
    rng.shuffle(numbers)
    things = _things(rng, len(numbers))
    return Scene(tuple(replace(t, number=n) for t, n in zip(things, numbers, strict=True)))


def _worn(rng: random.Random) -> Scene:
    """One owner alone, one beside another thing, or two owners with a thing each."""
    colours, wearers = rng.sample(COLOURS, 4), rng.sample(WEARERS, 2)
    first, second = rng.sample(list(BELONGINGS), 2)
    things = [Thing(wearers[0], colours[0]), Thing(first, colours[1], owner=0)]
    other = Thing(rng.choice([noun for noun in NOUNS if noun != wearers[0]]), colours[2])
    pair = [Thing(wearers[1], colours[2]), Thing(second, colours[3], owner=2)]
    beside = [other, things[0], replace(things[1], owner=1)]  # first, or it would seem to be held
    return Scene(tuple(rng.choice([things, beside, things + pair])))


def _single(rng: random.Random) -> Scene:
    colours = rng.sample(COLOURS, 3)
    things = [Thing(rng.choice(WEARERS), colours[0], rng.choice(SIZES), rng.random() < 0.5)]
    owned = rng.choice([["hat"], ["ball"], ["hat", "ball"], ["hat", "ball"]])
    things += [Thing(noun, colours[i + 1], owner=0) for i, noun in enumerate(owned)]
    return Scene(tuple(things), rng.choice([None, *BACKGROUNDS]))


def _relation(rng: random.Random) -> Scene:
    first, second = _things(rng, 2)
    return Scene((replace(first, sides=((rng.choice(list(SIDES)), 1),)), second))


KINDS: dict[str, Callable[[random.Random], Scene]] = {
    "one": lambda rng: Scene(_things(rng, 1)),
    "two": lambda rng: Scene(_things(rng, 2)),
    "three": lambda rng: Scene(_things(rng, 3)),
    "four": lambda rng: Scene(_things(rng, 4)),
    "sizes": _sizes,
    "plural": _plural,
    "worn": _worn,
    "background": lambda rng: Scene(_things(rng, rng.randint(1, 3)), rng.choice([*BACKGROUNDS])),
    "single": _single,
    "style": lambda rng: Scene(_things(rng, rng.randint(1, 3)), style=rng.choice([*STYLES])),
    "relation": _relation,
}


def prompts(kind: str, count: int, seed: int) -> list[Scene]:
    """`count` seeded scenes of one of `KINDS`."""
    rng = random.Random(f"{kind} {seed}")
    return [KINDS[kind](rng) for _ in range(count)]
