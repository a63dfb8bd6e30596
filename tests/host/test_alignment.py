"""The tokens given to a word spell that word, by ComfyUI's real tokenizers."""

import functools
import unicodedata

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import save_file

from benchmarks.parser import DATA, SETS, records
from dev import host, models

FAMILIES = ["sd15", "sd2", "sdxl"]
seeded = settings(max_examples=60, derandomize=True, database=None, deadline=None)
clip_of = functools.cache(models.random_clip)


@pytest.fixture(scope="module", autouse=True)
def unload():
    yield
    clip_of.cache_clear()


def read(clip, text, objects):
    return host.pack("nodes.host.text.tokens").read_prompt(clip, text, objects, "en_core_web_sm")


def plain(text):
    return "".join(unicodedata.normalize("NFKD", text).casefold().split())


def aligned(clip, text):
    """Each word that can be named: as typed, and each encoder's (spelling, weights) of it."""
    spans = [span for span in read(clip, text, "(none)")[1].spans if span.ref]
    tokens, reading = read(clip, text, "\n".join(span.ref for span in spans) or "(none)")
    places = [word.positions for word in reading.layout.words]
    assert places == sorted(places)
    for key, chunks in tokens.items():
        flat = [pair for chunk in chunks for pair in chunk]
        decode = getattr(clip.tokenizer, f"clip_{key}").tokenizer.decode
        for span, positions in zip(spans, places, strict=True):
            ids, weights = zip(*(flat[i] for i in positions), strict=True)
            yield span.text, decode(ids), set(weights)


ALPHABETS = ["abcdefgh", "ABCxyz019", "éñüßøçÅİ", "кошкаЖ", "γάταΣ", "قطة", "बिल्ली"]
WORDS = st.one_of(
    st.sampled_from(["a", "cat", "cat", "Cat", "chartreuse", "CAPYBARA", "t-shirt", "猫", "🦉"]),
    *(
        st.text(alphabet, min_size=1, max_size=12).filter(lambda w: w[0].isalnum())
        for alphabet in ALPHABETS
    ),
)
GAPS = st.sampled_from([" ", ", ", " ! ", "\r\n\r\n", " _ ", " \\( ", " BREAK ", " <lora:cat:1> "])
SEGMENTS = st.tuples(st.lists(st.tuples(WORDS, GAPS), min_size=1, max_size=30), st.integers(1, 20))


@pytest.mark.parametrize("family", FAMILIES)
@seeded
@given(segments=st.lists(SEGMENTS, min_size=1, max_size=6))
def test_each_word_gets_its_own_tokens_at_any_weight_and_length(family, segments):
    text = " ".join(
        f"({''.join(word + gap for word, gap in words)}:{tenths / 10})"
        for words, tenths in segments
    )
    expected = [(word, plain(word), {n / 10}) for words, n in segments for word, _ in words]
    found = [
        (word, plain(spelled), weights) for word, spelled, weights in aligned(clip_of(family), text)
    ]
    assert found == expected * (2 if family == "sdxl" else 1)


@pytest.mark.parametrize("family", FAMILIES)
@seeded
@given(st.lists(st.text(max_size=20) | st.sampled_from("():\\.'!&; ") | WORDS, max_size=30))
def test_any_text_at_all_is_aligned_and_leaves_the_last_word_right(family, parts):
    found = list(aligned(clip_of(family), "".join(parts) + " the zebra"))
    assert found[-1][:2] == ("zebra", "zebra")
    for word, spelled, _ in found:
        letters = (filter(str.isalnum, plain(text)) for text in (word, spelled))
        assert "".join(next(letters)) in "".join(next(letters))


def test_every_prompt_of_the_data_is_aligned():
    prompts = [record.prompt for file in SETS for record in records(file)]
    prompts += [line for file in DATA.glob("*_val.txt") for line in file.read_text().splitlines()]
    prompts += [record.prompt for record in records(DATA / "geneval_metadata.jsonl")]
    for i, family in enumerate(FAMILIES):
        for start in range(10 * i, len(prompts), 30):
            text = "\n".join(prompts[start : start + 10])
            found = list(aligned(clip_of(family), text))
            assert len(found) > 10
            assert [plain(word) for word, _, _ in found] == [
                plain(ours).lstrip("'") for _, ours, _ in found
            ]


@pytest.fixture
def embeddings(tmp_path):
    save_file({"emb_params": torch.ones(3, 32)}, tmp_path / "narrow.safetensors")
    both = {"clip_l": torch.ones(3, 32), "clip_g": torch.ones(3, 32)}
    save_file(both, tmp_path / "both.safetensors")
    save_file(both | {"clip_g": torch.ones(3, 8)}, tmp_path / "half.safetensors")
    return str(tmp_path)


@pytest.mark.parametrize(
    ("family", "name", "position"),
    [("sdxl", "both", 6), ("sdxl", "missing", 3), ("sd15", "narrow", 3)],
)
def test_a_word_follows_the_vectors_that_the_encoder_keeps(embeddings, family, name, position):
    clip = models.random_clip(family, embeddings=embeddings)
    _, reading = read(clip, f"a embedding:{name} red cat", "cat")
    assert reading.layout.words[0].positions == (position,)


def test_an_embedding_that_fits_one_of_two_encoders_is_an_error(embeddings):
    clip = models.random_clip("sdxl", embeddings=embeddings)
    with pytest.raises(Exception, match="fits only one of SDXL's two text encoders"):
        read(clip, "a embedding:half red cat", "cat")


def test_a_typed_exclamation_mark_is_not_padding():
    _, reading = read(clip_of("sd2"), "a cat !", "cat")
    assert reading.layout.kinds[:6] == ("start", "text", "text", "text", "end", "pad")
