"""What surrounds a word, as `tagging` reads a sentence from left to right."""

from __future__ import annotations

from ..lexicon import lookup
from .sentences import is_prose
from .tokens import EDGE, Sentence, Token, at
from .word_classes import is_adjective, is_adverb, is_participle

_SINGULAR = ("a", "an", "one", "each", "every", "another", "this")
FLOATING = ("all", "both", "each")


class Context:
    """A word, the noun phrase that is open, and what the clause has had so far."""

    def __init__(self, sentence: Sentence) -> None:
        self.sentence, self.prose = sentence, is_prose(sentence)
        self.i, self.before, self.token, self.after = 0, EDGE, at(sentence, 0), at(sentence, 1)
        self.opener = ""  # the open phrase's determiner or number
        self.has_verb = self.has_plural = False

    def at(self, offset: int) -> Token:
        """A token, counted from this one."""
        return at(self.sentence, self.i + offset)

    def advance(self) -> None:
        """Take note of this token's part of speech, and go to the next."""
        token = self.token
        joins = token.is_a("comma", "conjunction") and self.before.is_a("adjective")
        if token.is_a("determiner", "number", "possessive"):
            self.opener = token.text
        elif not (token.is_a("adjective", "noun", "adverb") or joins):
            self.opener = ""
        if token.is_a("conjunction", "relative", "other", "comma") and not self.opener:
            self.has_plural = token.is_a("conjunction") and not self.has_verb
            self.has_verb = False
        self.has_verb |= token.is_a("verb", "be")
        self.has_plural |= token.is_a("noun") and token.word.plural
        self.i += 1
        self.before, self.token, self.after = token, self.after, self.at(1)

    @property
    def singular(self) -> bool:
        """Whether the open phrase has to end in a singular noun."""
        return self.opener in _SINGULAR

    @property
    def leader(self) -> Token:
        """The word before, past any adverb."""
        return self.at(-2) if self.before.is_a("adverb") else self.before

    @property
    def tagged_verb(self) -> bool:
        """Whether spaCy takes it for a verb."""
        return self.token.tag.startswith("VB")

    @property
    def ends_compound(self) -> bool:
        """Whether WordNet knows the word before and this one as a thing: "grizzly bear"."""
        return lookup(f"{self.before.text} {self.token.text}").visible > 0

    def is_content(self, offset: int) -> bool:
        """Whether a word that is yet to be read could be a noun or an adjective."""
        token = self.at(offset)
        if token.text in ("left", "right") and self.at(offset + 1).is_a("of", "preposition"):
            return False
        return token.is_a("open", "noun", "adjective") and not is_adverb(token)

    def describes_on(self) -> bool:
        """Whether more adjectives follow after a comma or "and": "a red and white bus"."""
        token, link = self.token, 1
        while link < 3 and self.at(link).is_a("conjunction", "comma"):
            link += 1
        link += self.at(link).is_a("adverb") or (link > 1 and is_adverb(self.at(link)))
        after, goes_on = self.at(link), self.is_content(link + 1)
        if link == 1 or not self.is_content(link):
            return False
        if token.among("colour", "material") and after.among("colour", "material"):
            return goes_on or self.at(link + 1).is_a("conjunction", "comma")
        if self.before.among("colour") and token.among("thing", "shape", "namesake"):
            return False  # "a blue cross, dark style"
        if token.among("namesake") and not (after.among("colour", "look") or goes_on):
            return False  # "grilled salmon, garnished with dill"
        plain = not token.visible or token.among("look", "colour")
        plain |= token.word.adjective > token.word.noun and is_adjective(after)
        return plain and (is_adjective(token) or is_participle(token))

    def follows_worn_colour(self) -> bool:
        """Whether the words before are colours that stand for clothes: "a man in red and blue"."""
        earlier = map(self.at, range(-1, -8, -1))
        others = (t for t in earlier if not (t.is_a("conjunction", "comma") or t.among("colour")))
        return self.before.among("colour") and next(others, EDGE).text in ("in", "wearing")
