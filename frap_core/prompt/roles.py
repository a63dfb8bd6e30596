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
        self.has_body = any(m.is_being or (m.sort == "part" and not m.article) for m in found)


class Verdict(NamedTuple):
    """A role, and for one that belongs, how to find its owner."""

    role: Role
    owner: Callable[[Case], Case | None] = lambda case: None


def _only(cases: Sequence[Case]) -> Case | None:
    return cases[0] if len(cases) == 1 else None


INDEPENDENT, SCENE, UNCLEAR = Verdict("independent"), Verdict("scene"), Verdict("belongs")
OF_HOST = Verdict("belongs", lambda case: case.host)
OF_BEING = Verdict(
    "belongs", lambda case: case.being or (case.host if case.link == "holds" else None)
)
"""With no being in its sentence, it goes to the prompt's only one, if there is just one."""
ROLE: Rules[Case, Verdict] = Rules(INDEPENDENT)


def _is_tag(case: Case) -> bool:
    """Whether it is a bare tag in a prompt about a person."""
    return not case.it.article and case.link in ("opens", "comma") and case.cast.has_person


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
    return case.it.sort == "person" and case.cast.headcounts and not case.it.name[0].isdigit()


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
    return case.it.sort == "place" and not (case.host and case.link == "of" and not case.it.article)


@ROLE.when(SCENE)
def surface(case: Case) -> object:
    """a cup on a table => cup [above table]; table [scene]"""
    under = case.link in ("on", "in") and not case.it.acts
    return case.it.sort == "furniture" and (under or _is_tag(case))


@ROLE.when(SCENE)
def backdrop(case: Case) -> object:
    """a car in front of a castle => car; castle [scene]"""
    settings = case.link in ("in", "on", "before") or (case.it.plural and case.host)
    return case.it.sort == "building" and (settings or _is_tag(case))


@ROLE.when(UNCLEAR)
def with_nothing(case: Case) -> object:
    """made with a candle => candle [belongs]"""
    return case.link == "with" and not (case.it.previous or case.it.is_being)


@ROLE.when(OF_BEING)
def worn(case: Case) -> object:
    """1girl, a red hat => 1girl; hat [of 1girl]: red"""
    it = case.it
    by_itself = it.article == "a" and (case.link in _APART or it is case.cast.first)
    by_itself |= it.article == "a" and it.link == "comma" and not case.cast.has_person
    return it.sort in ("part", "garment") and case.cast.has_body and not by_itself


@ROLE.when(OF_BEING)
def held(case: Case) -> object:
    """a man near a tree, riding a horse => man; tree; horse [of man]"""
    return case.link == "holds" or case.it.article == "his"


@ROLE.when(INDEPENDENT)
def company(case: Case) -> object:
    """a girl with a dog => girl; dog"""
    with_being = case.link in ("with", "acts") and case.host and case.host.root.it.is_being
    return case.it.is_being and case.it.article in ("a", "another") and with_being


@ROLE.when(INDEPENDENT)
def stacked(case: Case) -> object:
    """a cube on a ball => cube [above ball]; ball"""
    it, rider = case.it, case.host and case.host.it.sort == "person"
    return case.link == "on" and it.article == "a" and not (rider or it.sort or it.plural)


@ROLE.when(OF_HOST)
def attached(case: Case) -> object:
    """a man in a car => man; car [of man]"""
    return case.host and case.link not in (*_APART, "comma")


@ROLE.when(SCENE)
def stuff(case: Case) -> object:
    """a ship, smoke => ship; smoke [scene, many]"""
    return case.it.number is None and case.it.sort == "air"


@ROLE.when(OF_BEING)
def tag_beside_a_person(case: Case) -> object:
    """1girl, sword => 1girl; sword [of 1girl]"""
    return _is_tag(case) and not case.it.is_being


@ROLE.when(UNCLEAR)
def component(case: Case) -> object:
    """a tulip, red petals => tulip; petals [belongs, many]: red"""
    return case.it.sort == "component" and case.it.article != "a" and case.it is not case.cast.first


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
        if verdict is OF_BEING and not case.owner:
            ownerless.append(case)
        around = case.role == "belongs" or (case.it.sort == "place" and case.link == "on")
        if case.link in _SIDES and case.host and not around:
            case.host.root.sides.append((_SIDES[case.link], case))
    free = [case for case in cases if case.role == "independent"]
    beings = [case for case in free if case.it.is_being]
    only = _only([case for case in beings if case.it.sort == "person"] or beings)
    for case in ownerless:
        case.owner = only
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
    parallel = it.article == "a" and it.next and it.next.link == last.link
    owned = last.link in ("with", "holds") or (last.link == "of" and not it.article)
    listed = it.link in ("and", "comma") and owned
    return listed and not (it.is_being or parallel or (it.article and it.acts))


def _standing(case: Case, indices: dict[Case, int]) -> Standing:
    root, entry = case.root, case.it.entry
    role: Role = "scene" if root.role == "scene" and not entry.role else case.role
    owner = indices[root] if role == "belongs" and root.role != "belongs" else None
    number = case.it.number if entry.number is None else entry.number
    sides = ((side, indices[other]) for side, other in case.sides if other.root is not root)
    return Standing(role, owner, None if number == MANY else number, tuple(dict.fromkeys(sides)))
