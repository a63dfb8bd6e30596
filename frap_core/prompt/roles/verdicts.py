"""The rules that tell which objects stand by themselves, which belong, and which are the scene.

Sampling gives each independent object a place of its own. That would tear a hat from its wearer,
or draw one person twice, so a doubtful object belongs, or is left uncounted.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ...layout import Role
from ..rules import Rules
from .cases import Case, only
from .mentions import NEW

_APART = ("and", "near", "before", "left", "right", "above", "below")


class Verdict(NamedTuple):
    """A role, and for one that belongs, how to find its owner."""

    role: Role
    owner: Callable[[Case], Case | None] = lambda case: None
    counted: bool = True
    """False leaves an independent object uncounted, so that it is given no place."""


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


@ROLE.when(Verdict("belongs", lambda case: only(case.cast.headcounts)))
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


@ROLE.when(Verdict("belongs", lambda case: case.cast.cases[case.it.next] if case.it.next else None))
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
    by_itself = apart and it.article in NEW and not (it.sort == "part" and person and it.previous)
    return it.sort in ("part", "garment") and case.cast.has_body and not by_itself


@ROLE.when(OF_BEING)
def held(case: Case) -> object:
    """a man near a tree, riding a horse => man; tree; horse [of man]"""
    return case.link == "holds" or case.it.article == "his"


@ROLE.when(INDEPENDENT)
def company(case: Case) -> object:
    """a girl with a dog => girl; dog"""
    joins = case.link == "with" and case.host and case.host.root.it.is_being
    return case.it.is_being and case.it.article in NEW and joins


@ROLE.when(INDEPENDENT)
def loosely_linked(case: Case) -> object:
    """bees around lilies => bees [many]; lilies [many]"""
    it = case.it
    separate = it.number is None or (it.article in NEW and (it.is_being or it.acts))
    return case.link in ("acts", "at") and separate and it.sort != "component"


@ROLE.when(INDEPENDENT)
def stacked(case: Case) -> object:
    """a cube on a ball => cube [above ball]; ball"""
    it, rider = case.it, case.host and case.host.it.sort == "person"
    return case.link == "on" and it.article in NEW and not (rider or it.sort or it.plural)


@ROLE.when(OF_HOST)
def attached(case: Case) -> object:
    """a man in a car => man; car [of man]"""
    return case.host and case.link not in (*_APART, "comma")


@ROLE.when(OF_BEING)
def carried_tag(case: Case) -> object:
    """1girl, sword => 1girl; sword [of 1girl]"""
    return _is_tag(case) and case.it.sort in ("carried", "component")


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
        and case.it.article not in NEW
        and case.it is not case.cast.first
    )


@ROLE.when(UNCLEAR)
def detail(case: Case) -> object:
    """A teapot. The saucer is gold. => teapot; saucer [belongs]: gold"""
    known = case.it.article == "the" and case.cast.first.article != "the"
    return known and case.link == "opens"
