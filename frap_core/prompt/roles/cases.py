"""A mention together with what came before it, which is what the rules for roles look at."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...layout import Role, Side
from ..lexicon import HEADCOUNT
from .mentions import NEW, Mention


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


def only(cases: Sequence[Case]) -> Case | None:
    return cases[0] if len(cases) == 1 else None


def in_context(cases: Sequence[Case]) -> Iterator[Case]:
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
    parallel = it.article in NEW and it.next and it.next.link == last.link
    owned = last.link in ("with", "holds") or (last.link in ("of", "'s", "in") and not it.article)
    listed = it.link in ("and", "comma") and owned
    return listed and not (it.is_being or parallel or (it.article and it.acts))
