"""Give each word its part in the sentence, as one letter, so that patterns can read the grammar.

    N noun   A adjective   Q number   D determiner   S "'s"   V verb   G participle   B "is"
    R adverb   P preposition   O "of"   C "and"   W "which"   I "it"   X any other   , comma

spaCy learned from newspapers and often misreads a prompt's fragments, so its tag is one vote
beside the lexicon's frequencies and the words on either side.
"""

from __future__ import annotations

from .lexicon import SURE, lookup
from .sentences import Sentence, Token, is_prose
from .syntax import Term
from .word_classes import OPEN, can_be_noun, closed_role, is_adjective, is_adverb, is_participle

_SINGULAR = ("a", "an", "one", "each", "every", "another", "this")
_FLOATING = ("all", "both", "each")
_EDGE = "."


def assign_roles(sentence: Sentence) -> str:
    """Set each token's role, from left to right, and return the roles."""
    for token in sentence:
        token.role = closed_role(token)
    reader = _Reader(sentence)
    for i in range(len(sentence)):
        reader.read(i)
    return "".join(token.role for token in sentence)


class _Reader:
    """Walks a sentence, remembering the noun phrase that is open and what the clause has had."""

    def __init__(self, sentence: Sentence) -> None:
        self.sentence = sentence
        self.edge = Token("", Term(0, 0), lookup(""), frozenset(), role=_EDGE)
        self.prose = is_prose(sentence)
        self.opener = ""  # the open phrase's determiner or number
        self.has_verb = self.has_plural = self.has_be = False

    def at(self, i: int) -> Token:
        return self.sentence[i] if 0 <= i < len(self.sentence) else self.edge

    def read(self, i: int) -> None:
        token, before = self.at(i), self.at(i - 1)
        token.role = self._role(i)
        if token.role in "DQS":
            self.opener = token.text
        elif token.role not in "ANR" and not (token.role in ",C" and before.role == "A"):
            self.opener = ""
        if token.role in "CWX,":
            self.has_plural = token.role == "C" and not self.has_verb
            self.has_verb = False
        self.has_be = token.role == "B" or (self.has_be and token.role not in "DP")
        self.has_verb |= token.role in "VB"
        self.has_plural |= token.role == "N" and token.word.plural

    def _role(self, i: int) -> str:
        token, before = self.at(i), self.at(i - 1)
        if token.role == "S" and before.role in "IWX":
            return "B"  # "it's"
        if token.text == "that" and before.role not in "N,":
            return "D"
        if token.text in _FLOATING and before.role == "B":
            return "R"  # "are both red"
        if token.text in ("left", "right") and before.role in "NB" and self.at(i + 1).role in "OP":
            return "P"  # "a dog right of a bear"
        if token.text == "plus" and self.opener and before.role in "DA":
            return "N"
        if token.text == "can" and before.role in "NIXWC" and self._is_infinitive(i + 1):
            return "V"
        return self._open_role(i) if token.role == OPEN else token.role

    def _open_role(self, i: int) -> str:
        token, before = self.at(i), self.at(i - 1)
        if is_adverb(token) and not (self._ends_phrase(i) and token.word.noun):
            return "R"
        if is_participle(token) or self._acts_on(i):
            return self._participle_role(i)
        if token.word.verb and self._is_verb(i):
            return "V"
        if not can_be_noun(token):
            return "A"
        if self._ends_phrase(i):
            return "N"
        if before.role == "N" and token.word.visible < SURE and token.tag == "RB":
            return "R"
        if token.tag == "JJ" and token.word.adjective and before.role in "BCR" and self.has_be:
            return "A"
        return "A" if is_adjective(token) and not self._names(i) else "N"

    def _is_infinitive(self, i: int) -> bool:
        token = self.at(i)
        return token.text == "be" or (token.word.form == "base" and token.tag == "VB")

    def _acts_on(self, i: int) -> bool:
        """Whether an -ing word that is mostly a thing is an action: "a bat hanging from"."""
        token, before, after = self.at(i), self.at(i - 1), self.at(i + 1)
        if token.word.form != "ing" or before.role != "N" or token.in_phrase:
            return False
        if after.role in "DIX":
            return True
        return token.tag == "VBG" and after.role == "P" and not before.among("material", "colour")

    def _continues_phrase(self, i: int) -> bool:
        """Whether a word can follow an adjective in its phrase, as a lone participle cannot."""
        return self._is_content(i) and (self._is_content(i + 1) or not is_participle(self.at(i)))

    def _is_content(self, i: int) -> bool:
        token = self.at(i)
        if token.text in ("left", "right") and self.at(i + 1).role in "OP":
            return False
        return (token.role in (OPEN, "N") or token.text == "plus") and not is_adverb(token)

    def _names(self, i: int) -> bool:
        """Whether a word that could describe or name ("rose", "attic", "square") names."""
        token = self.at(i)
        if token.word.visible < SURE or (token.among("colour") and not token.among("namesake")):
            return False
        if self._continues_phrase(i + 1) or self._describes_on(i):
            return False
        start = i
        while start > i - 6 and self.at(start - 1).role in "ARC,":
            start -= 1
        if self.at(start - 1).role in "BG" or self.at(i - 1).text == "in":
            return False
        if self.at(i - 1).role in "C,":
            return not self.at(i - 2).among("colour") and not token.among("look")
        return self.at(i - 1).role == "A" or not token.among("look")

    def _ends_phrase(self, i: int) -> bool:
        """Whether a phrase that opened with a determiner has no later word to be its noun."""
        token, before, after = self.at(i), self.at(i - 1), self.at(i + 1)
        if not self.opener or self.opener in _FLOATING[:2] or before.role in "C,":
            return False
        if (
            before.role == "N"
            and is_adjective(token)
            and (token.word.visible < SURE or before.among("unit"))
        ):
            return False  # "a bowl full of rice"
        if self._is_content(i + 1):
            acts = after.word.form == "s" and (self.opener in _SINGULAR or after.tag == "VBZ")
            acts |= after.word.form in ("ing", "ed")
            bare = after.word.verb > 0 and not after.word.noun and not after.word.adjective
            return (acts or bare) and not self._is_content(i + 2) and self._may_act(after)
        return not self._describes_on(i)

    def _may_act(self, token: Token) -> bool:
        return is_participle(token) or token.word.verb > token.word.noun or token.word.form == "s"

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
        plain = token.word.visible < SURE or token.among("look", "colour")
        plain |= token.word.adjective > token.word.noun and is_adjective(after)
        return plain and (is_adjective(token) or is_participle(token))

    def _participle_role(self, i: int) -> str:
        token, before, after = self.at(i), self.at(i - 1), self.at(i + 1)
        leads = self._is_content(i + 1)
        if after.among("colour") and not self._is_content(i + 2):
            leads = before.role != "N"  # "a bench painted blue", but "a sliced orange"
        if leads and lookup(f"{token.text} {after.text}").visible and before.role != "B":
            return "A"  # "watering can"
        if before.role == "N":
            if lookup(f"{before.text} {token.text}").visible and not leads and after.role != "D":
                return "N"  # "railroad crossing"
            made = leads and token.word.form == "ed" and token.tag != "VBD"
            made |= leads and before.among("material") and not token.among("transitive")
            return "A" if made else "G"  # "snow covered hills"
        if before.role == "R":
            before = self.at(i - 2)
        if self.opener or before.role == "A":
            if leads or self._describes_on(i):
                return "A"
            return "N" if token.word.noun and self.opener not in _FLOATING else "G"
        if token.among("look"):
            return "A"
        if not leads or token.among("transitive") or before.role in "BIWX":
            return "G"
        if token.word.form == "ing" and before.role in "C," and self.prose:
            return "A" if token.word.adjective and token.tag != "VBG" else "G"
        return "A"

    def _is_verb(self, i: int) -> bool:
        """Whether a word that could be a finite verb is one here."""
        token, before, after = self.at(i), self.at(i - 1), self.at(i + 1)
        word, tagged = token.word, token.tag.startswith("VB")
        if before.role == "R":
            before = self.at(i - 2)
        if before.role in "DQSAOB" and before.text not in _FLOATING:
            return False
        if not (word.noun or word.adjective):
            return True
        if before.role in "IW" or before.text in ("you", "we", "i", "will"):
            return True
        if before.role == "N":
            return self._follows_subject(i)
        if before.text == "to" and token.tag == "VB" and word.verb > word.noun:
            return True
        if before.text == "to" or (before.role in "C,." and self.prose):
            likely = word.verb > 2 * (word.noun + word.adjective) and not token.among("thing")
            return after.role == "D" or (tagged and likely)
        return False

    def _follows_subject(self, i: int) -> bool:
        """After a noun: is this its verb ("a dog sleeps") or its head ("dog treats")?"""
        token, before, after = self.at(i), self.at(i - 1), self.at(i + 1)
        word = token.word
        if after.role in "BV":
            return False
        if word.form == "s" and self.opener in _SINGULAR:
            return not before.among("colour", "material") or after.role in "DP"
        modifies = before.word.plural and self.opener in _SINGULAR  # "a sports ball"
        if modifies or lookup(f"{before.text} {token.text}").visible:
            return False
        wants_verb = self.prose and not self.has_verb
        if word.form == "s":
            agrees = not before.word.plural or self.has_verb or self.prose
        else:
            agrees = before.word.plural or (wants_verb and (self.has_plural or token.among("past")))
        votes = 2 * token.tag.startswith("VB") + (word.verb > word.noun) + (word.visible < SURE)
        votes += 3 * (after.role in "DQ") + wants_verb + 2 * before.word.plural
        votes += 1 if agrees else -2
        votes -= 2 * (after.role in ".,CO") + 2 * before.among("colour", "material")
        return votes - token.among("thing") >= 3
