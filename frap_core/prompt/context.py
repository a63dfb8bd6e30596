"""What surrounds a word, as `roles` reads a sentence from left to right."""

from __future__ import annotations

from .lexicon import SURE, lookup
from .sentences import Sentence, Token, is_prose
from .syntax import Term
from .word_classes import OPEN, is_adjective, is_adverb, is_participle

SINGULAR = ("a", "an", "one", "each", "every", "another", "this")
FLOATING = ("all", "both", "each")


class Context:
    """The noun phrase that is open, and what the clause has had so far."""

    def __init__(self, sentence: Sentence) -> None:
        self.sentence = sentence
        self.edge = Token("", Term(0, 0), lookup(""), frozenset(), role=".")
        self.prose = is_prose(sentence)
        self.opener = ""  # the open phrase's determiner or number
        self.has_verb = self.has_plural = self.has_be = False

    def at(self, i: int) -> Token:
        """A token, or past either end an empty one whose role is "."."""
        return self.sentence[i] if 0 <= i < len(self.sentence) else self.edge

    def advance(self, i: int) -> None:
        """Take note of a token whose role is now settled."""
        token, before = self.at(i), self.at(i - 1)
        if token.role in "DQS":
            self.opener = token.text
        elif token.role not in "ANR" and not (token.role in ",C" and before.role == "A"):
            self.opener = ""
        if token.role in "CWX," and not self.opener:
            self.has_plural = token.role == "C" and not self.has_verb
            self.has_verb = False
        self.has_be = token.role == "B" or (self.has_be and token.role not in "DP")
        self.has_verb |= token.role in "VB"
        self.has_plural |= token.role == "N" and token.word.plural

    def is_content(self, i: int) -> bool:
        """Whether a word that is yet to be read could be a noun or an adjective."""
        token = self.at(i)
        if token.text in ("left", "right") and self.at(i + 1).role in "OP":
            return False
        return (token.role in (OPEN, "N", "A") or token.text == "plus") and not is_adverb(token)

    def describes_on(self, i: int) -> bool:
        """Whether more adjectives follow after a comma or "and": "a red and white bus"."""
        token, link = self.at(i), i + 1
        while link < i + 3 and self.at(link).role in "C,":
            link += 1
        link += self.at(link).role == "R"
        after = self.at(link)
        if link == i + 1 or not self.is_content(link):
            return False
        if token.among("colour", "material") and after.among("colour", "material"):
            return self.is_content(link + 1) or self.at(link + 1).role in "C,"
        if token.among("namesake") and not (
            after.among("colour", "look") or self.is_content(link + 1)
        ):
            return False  # "grilled salmon, garnished with dill"
        plain = token.word.visible < SURE or token.among("look", "colour")
        plain |= token.word.adjective > token.word.noun and is_adjective(after)
        return plain and (is_adjective(token) or is_participle(token))

    def follows_worn_colour(self, i: int) -> bool:
        """Whether the words before are colours that stand for clothes: "a man in red and blue"."""
        start = i
        while start > i - 8 and (
            self.at(start - 1).among("colour") or self.at(start - 1).role in "C,"
        ):
            start -= 1
        return self.at(i - 1).among("colour") and self.at(start - 1).text in ("in", "wearing")
