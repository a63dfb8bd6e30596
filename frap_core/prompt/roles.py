"""Tell which objects stand by themselves, which belong to another, and which are the scene.

Sampling gives each independent object a place of its own. That would tear a hat from its wearer,
or draw one person twice, so a doubtful object is never called independent.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..layout import Role, Side
from . import chinese, mentions
from .lexicon import HEADCOUNT
from .mentions import Mention
from .rules import Rules
from .syntax import MANY, Entry, Prompt
from .tokens import Sentence

_APART = ("and", "near", "before", "left", "right", "above", "below")
_NEW = ("a", "number", "another")
_SIDES: dict[str, Side] = {
    **{"left": "left", "right": "right", "above": "above", "below": "below"},
    "on": "above",
}


class Standing(NamedTuple):
    """The fields of `layout.Object` that say how it stands among the others."""

    role: Role
    owner: int | None
    number: int | None
    sides: tuple[tuple[Side, int], ...]


@dataclass(eq=False)
class Case:
    """A mention, and what came before it."""

    it: Mention
    cast: Cast
    link: str = ""
    """Its link. In "with a hat and a bag", the bag's is "with" too."""
    host: Case | None = None
    """The last object of its sentence that is not a scene."""
    being: Case | None = None
    """The last person or animal of its sentence."""
    twin: Case | None = None
    """The last object of the same name or family."""
    person: Case | None = None
    """The last person of the prompt."""
    role: Role = "independent"
    owner: Case | None = None
    sides: list[tuple[Side, Case]] = field(default_factory=list)

    @property
    def root(self) -> Case:
        """The top of its chain of owners, or the last link that is near enough to be meant."""
        case = self
        for _ in range(20):
            case = case.owner or case
        return case


class Cast:
    """What the whole prompt holds."""

    def __init__(self, found: Sequence[Mention]) -> None:
        self.cases = {mention: Case(mention, self) for mention in found}
        self.first = found[0]
        self.headcounts = [self.cases[m] for m in found if HEADCOUNT.fullmatch(m.name)]
        self.has_person = any(m.sort == "person" for m in found)
        bare = [mention.sort for mention in found if not mention.article]
        self.has_body = (
            any(m.is_being for m in found) or "part" in bare or bare.count("garment") > 1
        )


class Verdict(NamedTuple):
    """A role, and for one that belongs, how to find its owner."""

    role: Role
    owner: Callable[[Case], Case | None] = lambda case: None
    counted: bool = True
    """False leaves an independent object uncounted, so that it is given no place."""


def _only(cases: Sequence[Case]) -> Case | None:
    return cases[0] if len(cases) == 1 else None


INDEPENDENT, SCENE, UNCLEAR = Verdict("independent"), Verdict("scene"), Verdict("belongs")
FREE = Verdict("independent", counted=False)
OF_HOST = Verdict("belongs", lambda case: case.host)
OF_BEING = Verdict(
    "belongs", lambda case: case.being or (case.host if case.link == "holds" else None)
)
"""With no being in its sentence, it goes to the prompt's only one, if there is just one."""
ROLE: Rules[Case, Verdict] = Rules(INDEPENDENT)


def _is_tag(case: Case) -> bool:
    """Whether it is a bare tag in a prompt about a person."""
    it = case.it
    bare = not it.article or (it.article == "number" and not case.cast.first.article)
    joined = it.next and it.next.link == "and" and it.next.article
    return bare and case.link in ("opens", "comma") and case.cast.has_person and not joined


@ROLE.when(Verdict("belongs", lambda case: case.twin))
def said_again(case: Case) -> object:
    """dog, poodle, ball => dog; poodle [of dog]; ball"""
    it, twin = case.it, case.twin
    if not twin or (it.colours and twin.it.colours and it.colours != twin.it.colours):
        return False
    return case.link != "and" if it.article == "the" else not it.article and case.link != "and"


@ROLE.when(Verdict("belongs", lambda case: _only(case.cast.headcounts)))
def counted_already(case: Case) -> object:
    """a knight, 1girl => knight [of 1girl]; 1girl"""
    someone = case.it.sort == "person" or (case.it.named and case.link == "opens")
    return someone and case.cast.headcounts and not case.it.name[0].isdigit()


@ROLE.when(Verdict("belongs", lambda case: case.person))
def same_person(case: Case) -> object:
    """an old woman, a witch => woman: old; witch [of woman]"""
    it, other = case.it, case.person and case.person.it
    if not other or it.sort != "person" or it.link not in ("opens", "comma"):
        return False
    differs = (it.sex and other.sex and it.sex != other.sex) or it.plural != other.plural
    listed = it.article == "a" and it.next and it.next.link in ("and", "comma") and it.next.is_being
    new = it.article == "another" or (it.article == "a" and it.acts) or it.name[0].isdigit()
    return not (differs or listed or new or it.half)


@ROLE.when(SCENE)
def in_the_background(case: Case) -> object:
    """a cat and a castle in the background => cat; castle [scene]"""
    return case.it.far and case.it is not case.cast.first


@ROLE.when(Verdict("belongs", lambda case: case.it.next and case.cast.cases[case.it.next]))
def part_of_the_next(case: Case) -> object:
    """the face of a tiger and a fox => face [of tiger]; tiger; fox"""
    after = case.it.next
    worn = after and case.it.sort in ("part", "garment")
    return worn and after and after.link in ("of", "on") and after.is_being


@ROLE.when(INDEPENDENT)
def owner_of_the_last(case: Case) -> object:
    """a hat on a cat => hat [of cat]; cat"""
    return case.it.is_being and case.host and case.host.role == "belongs" and not case.being


@ROLE.when(SCENE)
def place(case: Case) -> object:
    """a cat in a kitchen => cat; kitchen [scene]"""
    it = case.it
    owned = case.link in ("with", "holds") or (case.link == "of" and not it.article)
    return it.sort == "place" and not (owned and case.host and case.host.it is it.previous)


@ROLE.when(SCENE)
def surface(case: Case) -> object:
    """a cup on a table => cup [above table]; table [scene]"""
    under = case.link in ("on", "in", "at") and not case.it.acts
    return case.it.sort == "furniture" and (under or _is_tag(case))


@ROLE.when(SCENE)
def backdrop(case: Case) -> object:
    """a car in front of a castle => car; castle [scene]"""
    settings = case.link in ("in", "at", "on", "before") or (case.it.plural and case.host)
    return case.it.sort == "building" and (settings or _is_tag(case))


@ROLE.when(OF_BEING)
def linked_to_nothing(case: Case) -> object:
    """A cat. It is covered in paint. => cat; paint [of cat, many]"""
    linked = case.link == "with" or (case.link == "in" and case.it is not case.cast.first)
    return linked and not (case.it.previous or case.it.is_being)


@ROLE.when(SCENE)
def surroundings(case: Case) -> object:
    """a ship among rocks, smoke => ship; rocks [scene, many]; smoke [scene, many]"""
    it = case.it
    owned = (case.link in ("with", "holds", "of", "'s") and case.host) or it.article == "his"
    return (
        it.sort == "surroundings" and it.number is None and not owned and it is not case.cast.first
    )


@ROLE.when(UNCLEAR)
def general_word(case: Case) -> object:
    """fox, animal => fox; animal [belongs]"""
    return (
        case.it.generic
        and case.it.article in ("", "the")
        and case.link == "opens"
        and case.it is not case.cast.first
    )


@ROLE.when(OF_BEING)
def worn(case: Case) -> object:
    """a red hat and a cat, blue eyes => hat: red; cat; eyes [of cat, many]: blue"""
    it, person = case.it, case.cast.has_person
    apart = case.link in _APART or it is case.cast.first or (it.link == "comma" and not person)
    by_itself = apart and it.article in _NEW and not (it.sort == "part" and person and it.previous)
    return it.sort in ("part", "garment") and case.cast.has_body and not by_itself


@ROLE.when(OF_BEING)
def held(case: Case) -> object:
    """a man near a tree, riding a horse => man; tree; horse [of man]"""
    return case.link == "holds" or case.it.article == "his"


@ROLE.when(INDEPENDENT)
def company(case: Case) -> object:
    """a girl with a dog => girl; dog"""
    joins = case.link == "with" and case.host and case.host.root.it.is_being
    return case.it.is_being and case.it.article in _NEW and joins


@ROLE.when(INDEPENDENT)
def loosely_linked(case: Case) -> object:
    """bees around lilies => bees [many]; lilies [many]"""
    it = case.it
    separate = it.number is None or (it.article in _NEW and (it.is_being or it.acts))
    return case.link in ("acts", "at") and separate and it.sort != "component"


@ROLE.when(INDEPENDENT)
def stacked(case: Case) -> object:
    """a cube on a ball => cube [above ball]; ball"""
    it, rider = case.it, case.host and case.host.it.sort == "person"
    return case.link == "on" and it.article in _NEW and not (rider or it.sort or it.plural)


@ROLE.when(OF_HOST)
def attached(case: Case) -> object:
    """a man in a car => man; car [of man]"""
    return case.host and case.link not in (*_APART, "comma")


@ROLE.when(OF_BEING)
def carried_tag(case: Case) -> object:
    """1girl, sword => 1girl; sword [of 1girl]"""
    return _is_tag(case) and case.it.sort in ("carried", "component")


@ROLE.when(SCENE)
def surrounding_tag(case: Case) -> object:
    """1girl, skyscraper, rock => 1girl; skyscraper [scene]; rock [scene]"""
    return _is_tag(case) and case.it.sort == "surroundings"


@ROLE.when(FREE)
def other_tag(case: Case) -> object:
    """A tag does not say how many there are, or whether the person holds one.

    1girl, flower => 1girl; flower [many]
    """
    return _is_tag(case) and not (case.it.is_being or case.it.article)


@ROLE.when(UNCLEAR)
def component(case: Case) -> object:
    """a tulip, red petals => tulip; petals [belongs, many]: red"""
    return (
        case.it.sort == "component"
        and case.it.article not in _NEW
        and case.it is not case.cast.first
    )


@ROLE.when(UNCLEAR)
def detail(case: Case) -> object:
    """A teapot. The saucer is gold. => teapot; saucer [belongs]: gold"""
    known = case.it.article == "the" and case.cast.first.article != "the"
    return known and case.link == "opens"


def standings(
    prompt: Prompt, sentences: Sequence[Sentence], entries: Sequence[Entry]
) -> list[Standing]:
    """For each entry, what the prompt says of it, unless the user said otherwise."""
    if not entries:
        return []
    found = {m.entry.noun: m for m in mentions.mentions(sentences, entries)}
    written = [entry for entry in entries if chinese.is_chinese(prompt.spell(entry.noun))]
    found |= {m.entry.noun: m for m in chinese.mentions(prompt, written)}
    for entry in entries:
        found.setdefault(entry.noun, Mention(entry, prompt.spell(entry.noun)))
    cast = Cast([found[noun] for noun in sorted(found)])
    _judge(list(cast.cases.values()))
    cases = {entry.noun: cast.cases[found[entry.noun]] for entry in entries}
    for entry in entries:
        if entry.role:
            case = cases[entry.noun]
            case.role, case.owner = entry.role, cases.get(entry.owner) if entry.owner else None
    indices = {case: i for i, case in enumerate(cases.values())}
    return [_standing(case, indices) for case in cases.values()]


def _judge(cases: Sequence[Case]) -> None:
    ownerless = []
    for case in _in_context(cases):
        verdict = ROLE(case)
        case.role, case.owner = verdict.role, verdict.owner(case)
        case.it.number = case.it.number if verdict.counted else None
        if verdict is OF_BEING and not case.owner:
            ownerless.append(case)
        around = case.role == "belongs" or (case.it.sort == "place" and case.link == "on")
        if case.link in _SIDES and case.host and not around:
            case.host.root.sides.append((_SIDES[case.link], case))
    free = [case for case in cases if case.role == "independent"]
    beings = [case for case in free if case.it.is_being]
    only = _only([case for case in beings if case.it.sort == "person"] or beings)
    only = only or (None if beings else next(iter(free), None))
    for case in ownerless:
        earlier = only and only.it.entry.noun < case.it.entry.noun
        case.owner = (
            only
            if earlier or (beings and not case.it.article and case.link in ("opens", "comma"))
            else None
        )
    left, right = (_only([c for c in free if c.it.half == half]) for half in ("left", "right"))
    if left and right:
        left.sides.append(("left", right))


def _in_context(cases: Sequence[Case]) -> Iterator[Case]:
    """Each case with what came before it. The caller judges one before it takes the next."""
    named: dict[str, Case] = {}
    families: dict[str, Case] = {}
    person = None
    for case in cases:
        it = case.it
        case.link, case.person = it.link, person
        case.twin = named.get(it.name) or named.get(it.family) or families.get(it.name)
        if last := it.previous and case.cast.cases[it.previous]:
            case.host = last.host if last.role == "scene" else last
            case.being = last if last.it.is_being and last.link != "holds" else last.being
            if _goes_on(case, last):
                case.link, case.host = last.link, last.host
        yield case
        named[it.name] = families[it.family] = case
        person = case if it.sort == "person" and case.link != "holds" else person


def _goes_on(case: Case, last: Case) -> bool:
    """Whether it continues a list of things that are owned, and starts no list of its own."""
    it = case.it
    parallel = it.article in _NEW and it.next and it.next.link == last.link
    owned = last.link in ("with", "holds") or (last.link in ("of", "'s", "in") and not it.article)
    listed = it.link in ("and", "comma") and owned
    return listed and not (it.is_being or parallel or (it.article and it.acts))


def _standing(case: Case, indices: dict[Case, int]) -> Standing:
    root, entry = case.root, case.it.entry
    role: Role = "scene" if root.role == "scene" and not entry.role else case.role
    owner = indices[root] if role == "belongs" and root.role != "belongs" else None
    number = case.it.number if entry.number is None else entry.number
    sides = ((side, indices[other]) for side, other in case.sides if other.root is not root)
    return Standing(role, owner, None if number == MANY else number, tuple(dict.fromkeys(sides)))
