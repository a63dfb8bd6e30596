"""Give each word its part in the sentence, as one letter, so that patterns can read the grammar.

    N noun   A adjective   Q number   D determiner   S "'s"   V verb   G participle   B "is"
    R adverb   P preposition   O "of"   C "and"   W "which"   I "it"   X any other   , comma

spaCy learned from newspapers and often misreads a prompt's fragments, so its tag is one vote
beside the lexicon's frequencies and the words on either side.
"""

from __future__ import annotations

import re

from .lexicon import lookup
from .sentences import Sentence, Token, is_prose

_CLOSED = {
    **{"determiner": "D", "number": "Q", "preposition": "P", "conjunction": "C", "relative": "W"},
    **{"pronoun": "I", "be": "B", "verb": "V", "adverb": "R", "other": "X"},
}
_FIXED = {",": ",", "of": "O", "'s": "S"}
_SINGULAR = ("a", "an", "one", "each", "every", "another", "this")
_OPEN = "?"
_NOWHERE = Token("", None, lookup(""), frozenset(), role=".")  # type: ignore[arg-type]


def assign_roles(sentence: Sentence) -> str:
    """Set each token's role, from left to right, and return the roles."""
    for token in sentence:
        token.role = _closed_role(token)
    reader = _Reader(sentence)
    for i, token in enumerate(sentence):
        reader.read(i, token)
    return "".join(token.role for token in sentence)


def _closed_role(token: Token) -> str:
    if token.among("style", "picture", "thing") and token.lists != token.word.lists:
        return "N"  # inside a listed phrase
    if token.text.isdecimal():
        return "Q"
    closed = (_CLOSED[name] for name in _CLOSED if name in token.word.lists)
    return _FIXED.get(token.text) or next(closed, _OPEN)


def _can_be_noun(token: Token) -> bool:
    return token.word.noun > 0 or not (token.word.verb or token.word.adjective or token.word.adverb)


def _is_participle(token: Token) -> bool:
    """ "sitting" and "parked" are; "building" and "bed" mostly are not."""
    word = token.word
    if not word.known:
        return token.text.endswith(("ing", "ed"))
    if not (word.verb and word.form in ("ing", "ed")):
        return False
    return not (word.noun and (word.visible >= 50 or token.among("picture", "style")))


def _is_adjective(token: Token) -> bool:
    word = token.word
    if token.among("colour", "look"):
        return True
    if "-" in token.text and not token.among("thing", "being"):
        return word.adjective > 0 or word.form in ("ed", "ing") or word.visible < 40
    return word.adjective * (3 if token.tag.startswith("JJ") else 1) > word.noun


class _Reader:
    """Walks a sentence, remembering the noun phrase that is open and whether a verb was seen."""

    def __init__(self, sentence: Sentence) -> None:
        self.sentence = sentence
        self.prose = is_prose(sentence)
        self.opener = ""  # the open phrase's determiner or number
        self.has_verb = False

    def at(self, i: int) -> Token:
        return self.sentence[i] if 0 <= i < len(self.sentence) else _NOWHERE

    def read(self, i: int, token: Token) -> None:
        before = self.at(i - 1)
        if token.role == _OPEN:
            token.role = self._open_role(i)
        elif token.role == "S" and before.role in "IWX":
            token.role = "B"  # "it's"
        elif token.role == "W" and token.text == "that" and before.role not in "N,":
            token.role = "D"
        if token.role in "DQS":
            self.opener = token.text
        elif token.role not in "ANR" and not (token.role in ",C" and before.role == "A"):
            self.opener = ""
        if token.role in "VB":
            self.has_verb = True
        elif token.role in "CWX,":
            self.has_verb = False

    def _open_role(self, i: int) -> str:
        token, before = self.at(i), self.at(i - 1)
        word = token.word
        if word.adverb > max(word.noun, word.adjective, word.verb) and not self._ends_phrase(i):
            return "R"
        if _is_participle(token):
            return self._participle_role(i)
        if word.verb and self._is_verb(i):
            return "V"
        if self._ends_phrase(i) and _can_be_noun(token):
            return "N"
        if before.role == "N" and word.adverb and word.visible < 50 and token.tag == "RB":
            return "R"
        if _is_adjective(token) or not _can_be_noun(token):
            named = word.visible >= 50 and not self._is_content(i + 1) and self._wants_noun(i)
            return "N" if named else "A"
        return "N"

    def _is_content(self, i: int) -> bool:
        return self.at(i).role in (_OPEN, "N")

    def _wants_noun(self, i: int) -> bool:
        """Whether a last word that could describe or name ("orange", "square") names."""
        if self._describes_on(i):
            return False
        start = i
        while start > i - 6 and self.at(start - 1).role in "ARC,":
            start -= 1
        if self.at(start - 1).role == "B":
            return False
        return self.at(i - 1).role == "A" and self.at(i).word.kind != "stuff"

    def _ends_phrase(self, i: int) -> bool:
        """Whether a phrase that opened with a determiner has no later word to be its noun."""
        if not self.opener or self.opener in ("all", "both") or self.at(i - 1).role in "C,":
            return False
        after = self.at(i + 1)
        if self.at(i - 1).role == "N" and _is_adjective(self.at(i)):
            return self.at(i).word.visible >= 50 and not self._is_content(i + 1)
        if self._is_content(i + 1):
            acts = _is_participle(after) or (after.word.form == "s" and self.opener in _SINGULAR)
            return acts and after.word.verb > 0 and not self._leads_to_noun(i + 1)
        return after.role != "R" and not self._describes_on(i)

    def _describes_on(self, i: int) -> bool:
        """Whether more adjectives follow after a comma or "and": "a red and white bus"."""
        token, link = self.at(i), i + 1
        while link < i + 3 and self.at(link).role in "C,":
            link += 1
        link += self.at(link).role == "R"
        after = self.at(link)
        if link == i + 1 or not self._is_content(link):
            return False
        if token.among("colour", "material") and after.among("colour", "material"):
            return self._is_content(link + 1) or self.at(link + 1).role in "C,"
        plain = token.word.visible < 50 or token.word.adjective > token.word.noun
        return plain and (_is_adjective(token) or _is_participle(token))

    def _leads_to_noun(self, i: int) -> bool:
        after = self.at(i + 1)
        return self._is_content(i + 1) and after.word.adverb <= max(
            after.word.noun, after.word.adjective
        )

    def _participle_role(self, i: int) -> str:
        token, before, after = self.at(i), self.at(i - 1), self.at(i + 1)
        leads = self._leads_to_noun(i)
        if leads and lookup(f"{token.text} {after.text}").visible and before.role != "B":
            if before.role != "N" or not token.among("transitive"):
                return "A"  # "watering can"
        if before.role == "N":
            made = leads and token.word.form != "ing" and token.tag != "VBD"
            return "A" if made else "G"  # "snow covered hills"
        if before.role == "R":
            before = self.at(i - 2)
        if self.opener or before.role == "A":
            if leads or self._describes_on(i):
                return "A"
            return "N" if token.word.noun and self.opener not in ("all", "both", "each") else "G"
        if not leads or token.among("transitive") or before.role in "BIWX":
            return "G"
        if token.word.form == "ing" and before.role in "C,N" and self.prose:
            return "A" if token.word.adjective and token.tag != "VBG" else "G"
        return "A"

    def _is_verb(self, i: int) -> bool:
        """Whether a word that could be a finite verb is one here."""
        token, before, after = self.at(i), self.at(i - 1), self.at(i + 1)
        word, tagged = token.word, token.tag.startswith("VB")
        if before.role == "R":
            before = self.at(i - 2)
        if before.role in "DQSAOB" and before.text not in ("both", "all", "each"):
            return False
        if not (word.noun or word.adjective):
            return True
        if before.role in "IW" or before.text in ("you", "we", "i", "can", "will"):
            return True
        if before.role == "N":
            return self._follows_subject(i)
        if before.text == "to" or before.role in "C,.":
            likely = word.verb > 2 * (word.noun + word.adjective)
            return after.role == "D" or (tagged and likely and (self.prose or word.visible < 40))
        return False

    def _follows_subject(self, i: int) -> bool:
        """After a noun: is this its verb ("a dog sleeps") or its head ("dog treats")?"""
        token, before, after = self.at(i), self.at(i - 1), self.at(i + 1)
        word = token.word
        if after.role in "BV" or token.lists != word.lists:
            return False
        if word.form == "s" and self.opener in _SINGULAR:
            return not before.among("colour", "material") or after.role in "DP"
        if lookup(f"{before.text} {token.text}").visible:
            return False
        agrees = (word.form == "s") != before.word.plural
        votes = 2 * token.tag.startswith("VB") + (word.verb > word.noun) + (word.visible < 40)
        votes += 3 * (after.role in "DQ") + (self.prose and not self.has_verb) + before.word.plural
        votes += 1 if agrees else -2
        votes -= 2 * (after.role in ".,CO") + 2 * before.among("colour", "material")
        return votes >= 3


def spans_of(pattern: re.Pattern[str], roles: str) -> list[range]:
    """Where a pattern matches a sentence's roles."""
    return [range(*match.span()) for match in pattern.finditer(roles)]
