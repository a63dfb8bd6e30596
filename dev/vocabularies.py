"""Small vocabularies in the formats of UMT5, Gemma and Mistral, whose own come with the weights."""

from __future__ import annotations

import base64
import functools
import io
import json
from typing import TYPE_CHECKING, Any

import sentencepiece

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerFast

_LINES = (
    "a red cat and a blue bench",
    "a photo of a green apple on the wooden table, next to two yellow cups",
    "An orange dog, a purple teapot and the big white bird under a black umbrella.",
    "You are an assistant designed to generate superior images from the user prompt.",
    "the quick brown fox jumps over the lazy zebra (blurry:1.2) 3 4 5",
    "一只红色的猫和一只黑狗",
    "кошка café",
    "one cat, one dog: my cat sees your dog",
)
"""Other words are spelled in small pieces, and other characters byte by byte."""


def _sentence_pieces(**options: Any) -> bytes:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(_LINES * 4),
        model_writer=model,
        vocab_size=700,
        hard_vocab_limit=False,
        character_coverage=1.0,
        byte_fallback=True,
        num_threads=1,
        minloglevel=2,
        pad_id=0,
        eos_id=1,
        bos_id=2,
        unk_id=3,
        **options,
    )
    return model.getvalue()


@functools.cache
def umt5() -> bytes:
    """A unigram model, which normalises the text and opens each stretch with a space."""
    return _sentence_pieces(model_type="unigram")


@functools.cache
def gemma(end_of_turn: int) -> bytes:
    """A BPE model that keeps the text as it is. ComfyUI fixes the id of <end_of_turn>."""
    unused = [f"<unused{i}>" for i in range(4, end_of_turn - 1)]
    return _sentence_pieces(
        model_type="bpe",
        normalization_rule_name="identity",
        add_dummy_prefix=False,
        remove_extra_whitespaces=False,
        split_digits=True,
        user_defined_symbols=[*unused, "<start_of_turn>", "<end_of_turn>"],
    )


_MISTRAL_NAMED = {0: "<unk>", 1: "<s>", 2: "</s>", 3: "[INST]", 4: "[/INST]", 11: "<pad>"}
_MISTRAL_NAMED |= {17: "[SYSTEM_PROMPT]", 18: "[/SYSTEM_PROMPT]"}
_MISTRAL_SPECIAL = [_MISTRAL_NAMED.get(i, f"<SPECIAL_{i}>") for i in range(20)]


def _mistral_pieces() -> list[bytes]:
    """Every byte, then every beginning of a known word, shortest first."""
    words = {space + word for line in _LINES for word in line.split() for space in ("", " ")}
    starts = {word.encode()[:n] for word in words for n in range(2, len(word.encode()) + 1)}
    return [bytes([byte]) for byte in range(256)] + sorted(starts, key=lambda s: (len(s), s))


def mistral() -> bytes:
    """A "tekken" file."""
    pieces = map(base64.b64encode, _mistral_pieces())
    vocab = [{"rank": i, "token_bytes": piece.decode()} for i, piece in enumerate(pieces)]
    special = [{"rank": i, "token_str": name} for i, name in enumerate(_MISTRAL_SPECIAL)]
    config = {
        "default_vocab_size": len(special) + len(vocab),
        "default_num_special_tokens": len(special),
    }
    return json.dumps({"config": config, "vocab": vocab, "special_tokens": special}).encode()


def mistral_tokenizer() -> PreTrainedTokenizerFast:
    """The same vocabulary, ready made: ComfyUI 0.3.75 reads tekken only with transformers 4."""
    import tokenizers
    from transformers import PreTrainedTokenizerFast
    from transformers.convert_slow_tokenizer import bytes_to_unicode

    symbols = bytes_to_unicode()
    pieces = ["".join(symbols[byte] for byte in piece) for piece in _mistral_pieces()]
    vocab = {piece: i for i, piece in enumerate(_MISTRAL_SPECIAL + pieces)}
    merges = [(piece[:-1], piece[-1]) for piece in pieces[256:]]
    made = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, merges))
    made.add_special_tokens(_MISTRAL_SPECIAL)
    made.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    made.decoder = tokenizers.decoders.ByteLevel()
    made.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", None, [("<s>", 1)])
    return PreTrainedTokenizerFast(tokenizer_object=made)
