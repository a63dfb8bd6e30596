"""Words to tokens for T5, UMT5, Qwen, Gemma and Mistral, through ComfyUI's own encoders."""

import functools
import unicodedata

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dev import encoders, host

READABLE = [name for name in encoders.ENCODERS if name != "h3"]
NEWER = ("klein", "klein9b", "krea2", "anima")
WITH_T5 = ("flux", "t5", "ltxv", "sd3", "anima")
"""T5 has no way to spell Chinese, emoji or most accents."""
LITERAL = ("mistral", "klein", "klein9b", "qwen", "zimage", "krea2")
seeded = settings(max_examples=25, derandomize=True, database=None, deadline=None)


@functools.cache
def _unmixed(name, **parts):
    """An encoder whose tokens do not attend to each other, so each vector shows its own token."""
    clip = encoders.random_encoder(name, **parts)
    with torch.inference_mode():
        for key, weight in clip.cond_stage_model.named_parameters():
            if key.endswith(("o_proj.weight", "SelfAttention.o.weight", "out_proj.weight")):
                weight.zero_()
    return clip


def clip_of(name, **parts):
    if name in NEWER and not encoders.available(name):
        pytest.skip(f"this ComfyUI does not have {name}")
    return _unmixed(name, **parts)


@pytest.fixture(scope="module", autouse=True)
def unload():
    yield
    _unmixed.cache_clear()


def read(clip, text, objects):
    return host.pack("nodes.host.text.tokens").read_prompt(clip, text, objects, "en_core_web_sm")


def marked(clip, objects, node="CLIPTextEncode", **inputs):
    """The mark, and what the model gets at each position: Anima's gets T5's ids."""
    parsing = host.pack("nodes.host.text").parsing_clip(clip, objects)
    [[embedding, extras]] = host.call(node, clip=parsing, **inputs)[0]
    ids = extras.get("t5xxl_ids")
    return extras["frap"], embedding[0] if ids is None else ids[:, None]


def changed(one, other):
    return tuple(((one - other).abs().amax(dim=-1) > 1e-4).nonzero()[:, 0].tolist())


def positions(mark):
    return tuple(sorted(i for word in mark.layout.words for i in word.positions))


def text_of(mark):
    pairs = zip(mark.layout.tokens, mark.layout.kinds, strict=True)
    return "".join(label for label, kind in pairs if kind == "text").replace("\u2423", "")


def plain(text):
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))


def aligned(clip, text):
    """Each word that can be named, and what its tokens decode to in the last encoder."""
    spans = [span for span in read(clip, text, "(none)")[1].spans if span.ref]
    tokens, reading = read(clip, text, "\n".join(span.ref for span in spans) or "(none)")
    key, chunks = list(tokens.items())[-1]
    own = getattr(clip.tokenizer, key, None) or getattr(clip.tokenizer, f"clip_{key}")
    decode = getattr(own.tokenizer, "tokenizer", own.tokenizer).decode
    before = len(reading.layout.kinds) - len(chunks[0])
    for span, word in zip(spans, reading.layout.words, strict=True):
        assert {reading.layout.kinds[i] for i in word.positions} == {"text"}
        if pairs := [chunks[0][i - before] for i in word.positions if i >= before]:
            yield span.text, decode([token for token, _ in pairs]), {weight for _, weight in pairs}


LATIN = st.sampled_from(["a", "cat", "Cat", "CAPYBARA", "t-shirt", "user", "assistant", "café"])
LATIN |= st.text("abcdefghABCxyz", min_size=1, max_size=12)
FOREIGN = st.sampled_from(["猫", "🦉", "кошка", "γάτα", "قطة", "बिल्ली", "piñata", "ﬁsh", "İz"])
GAPS = st.sampled_from([" ", ", ", " ! ", "\r\n\r\n", " _ ", " \\( ", " BREAK ", " <lora:cat:1> "])


def segments(words):
    words = st.lists(st.tuples(words, GAPS), min_size=1, max_size=20)
    return st.lists(st.tuples(words, st.integers(1, 20)), min_size=1, max_size=5)


@pytest.mark.parametrize("name", READABLE)
def test_each_word_gets_its_own_tokens_at_any_weight_and_length(name):
    clip = clip_of(name)
    literal = not any(w == 2 for chunks in clip.tokenize("(a:2)").values() for _, w in chunks[0])

    @seeded
    @given(segments(LATIN if name in WITH_T5 else LATIN | FOREIGN))
    def check(parts):
        text = " ".join(f"({''.join(map(''.join, words))}:{n / 10})" for words, n in parts)
        expected = [
            (word, plain(word), {1 if literal else n / 10})
            for words, n in parts
            for word, _ in words
        ]
        assert [(word, plain(ours), w) for word, ours, w in aligned(clip, text)] == expected

    check()


@pytest.mark.parametrize("name", READABLE)
def test_any_text_at_all_is_aligned_and_leaves_the_last_word_right(name):
    clip = clip_of(name)

    @seeded
    @given(st.lists(st.text(max_size=20) | st.sampled_from("():\\.'!&; ") | LATIN | FOREIGN))
    def check(parts):
        found = list(aligned(clip, "".join(parts) + " the zebra"))
        assert (found[-1][0], found[-1][1].strip()) == ("zebra", "zebra")
        for word, spelled, _ in found if name not in WITH_T5 else ():
            assert plain(word) in plain(spelled) or "\ufffd" in spelled

    check()


@pytest.mark.parametrize("name", READABLE)
@pytest.mark.parametrize("before", ["", "piñata 🦉 猫 (user:1.2), " * 12])
def test_another_word_changes_what_the_model_gets_at_just_its_positions(name, before):
    clip = clip_of(name)
    mark, cat = marked(clip, "cat", text=f"{before}the red cat and the bench")
    _, other = marked(clip, "", text=f"{before}the red dog and the bench")
    assert len(mark.layout.kinds) == len(cat)
    assert positions(mark) == changed(cat, other)
    assert len(positions(mark)) == (2 if name == "sd3" else 1)


@pytest.mark.parametrize("name", READABLE)
def test_only_the_prompt_is_text(name):
    mark, _ = marked(clip_of(name), "user", text="user, assistant image")
    assert text_of(mark) == "user,assistantimage" * (2 if name == "sd3" else 1)
    assert mark.layout.kinds.index("text") in mark.layout.words[0].positions
    assert mark.empty is None


@pytest.mark.parametrize("name", [*LITERAL, "flux", "umt5"])
def test_a_weight_is_text_where_the_host_reads_it_so(name):
    mark, _ = marked(clip_of(name), "cat: red", text="a (red:1.2) cat")
    assert text_of(mark) == ("a(red:1.2)cat" if name in LITERAL else "aredcat")


@pytest.mark.parametrize("name", ["qwen", "zimage", "mistral", "umt5", "gemma2"])
def test_a_chinese_object_gets_the_tokens_that_hold_its_characters(name):
    clip, text = clip_of(name), "一只红色的猫和一只黑狗, 鼹鼠"
    tokens, reading = read(clip, text, "猫: 红色\n狗: 黑\n鼹鼠")
    [(key, [chunk])] = tokens.items()
    own = (getattr(clip.tokenizer, key, None) or getattr(clip.tokenizer, f"clip_{key}")).tokenizer

    def decode(places):
        return getattr(own, "tokenizer", own).decode([chunk[i][0] for i in places])

    assert [word.text for word in reading.layout.words] == ["猫", "狗", "鼹鼠", "红色", "黑"]
    for word in reading.layout.words:
        assert word.text in decode(word.positions)
        assert word.text not in decode(word.positions[1:]) + "|" + decode(word.positions[:-1])


def test_a_word_that_t5_cannot_spell_is_refused_and_takes_no_others_tokens():
    with pytest.raises(ValueError, match='"猫" in objects never reaches the text encoder'):
        read(clip_of("flux"), "a 猫 cat", "猫")
    layout = read(clip_of("t5"), "piñata a", "piñata\na")[1].layout
    assert "<unk>" in [layout.tokens[i] for i in layout.words[0].positions]
    assert layout.words[1].positions == (layout.kinds.index("end") - 1,)


@pytest.mark.parametrize("parts", [{"t5": False}, {"clip_l": False, "clip_g": False}])
def test_sd3_with_an_encoder_left_out(parts):
    clip = clip_of("sd3", **parts)
    mark, cat = marked(clip, "cat", text="a red cat")
    assert positions(mark) == changed(cat, marked(clip, "", text="a red dog")[1])


@pytest.mark.parametrize("clip_text", ["", "a cat and a bench", "a red {}"])
@pytest.mark.parametrize("padding", ["none", "empty_prompt"])
def test_sd3s_own_node_is_read_by_its_t5_text(clip_text, padding):
    host.load_extras("sd3")

    def encode(noun):
        texts = dict.fromkeys(["clip_l", "clip_g"], clip_text.format(noun))
        texts |= {"t5xxl": f"a red {noun}", "empty_padding": padding}
        return marked(clip_of("sd3"), noun, "CLIPTextEncodeSD3", **texts)

    (mark, cat), (_, dog) = encode("cat"), encode("dog")
    assert positions(mark) == changed(cat, dog)
    assert bool(mark.reading.notes) == ("bench" in clip_text)


def test_fluxs_own_node_is_read_by_its_t5_text():
    host.load_extras("flux")
    texts = {"clip_l": "a dog", "t5xxl": "the big cat"}
    mark, _ = marked(clip_of("flux"), "", "CLIPTextEncodeFlux", **texts)
    assert [(word.text, word.positions) for word in mark.layout.words] == [
        ("cat", (2,)),
        ("big", (1,)),
    ]


@pytest.mark.parametrize("name", ["gemma2", "gemma3", "zimage"])
def test_lumina_2s_system_prompt_is_not_read(name):
    host.load_extras("lumina2")

    def encode(text):
        inputs = {"system_prompt": "superior", "user_prompt": text}
        return marked(clip_of(name), "", "CLIPTextEncodeLumina2", **inputs)

    mark, cat = encode("the red cat")
    assert (mark.text, text_of(mark)) == ("the red cat", "theredcat")
    assert [subject.noun.text for subject in mark.layout.subjects] == ["cat"]
    assert mark.layout.words[0].positions == changed(cat, encode("the red the")[1])


@pytest.mark.parametrize("name", ["qwen", "krea2"])
@pytest.mark.parametrize(
    ("node", "inputs"),
    [("TextEncodeQwenImageEdit", ["image"]), ("TextEncodeQwenImageEditPlus", ["image1", "image3"])],
)
def test_the_words_follow_reference_images(name, node, inputs):
    host.load_extras("qwen")
    images = {key: torch.full((1, 64, 64 * (1 + i), 3), 0.5) for i, key in enumerate(inputs)}
    mark, cat = marked(clip_of(name), "cat", node, prompt="add a red cat", **images)
    _, dog = marked(clip_of(name), "", node, prompt="add a red dog", **images)
    assert positions(mark) == changed(cat, dog)
    assert (mark.text, text_of(mark)) == ("add a red cat", "addaredcat")


def test_a_chat_that_the_user_typed_out():
    chat = "<|im_start|>system\nDraw a cat.<|im_end|>\n<|im_start|>user\na {}<|im_end|>\n"
    mark, cat = marked(clip_of("qwen"), "cat", text=chat.format("cat"))
    assert positions(mark) == changed(cat, marked(clip_of("qwen"), "", text=chat.format("dog"))[1])
    mark, _ = marked(clip_of("qwen"), "", text="<|im_start|>user\na cat<|im_end|><|im_start|>x y z")
    with pytest.raises(ValueError, match="cannot tell where the words are"):  # the host cut it off
        _ = mark.reading


def test_an_unknown_template_is_an_error_and_never_a_guess():
    clip = host.pack("nodes.host.text").parsing_clip(clip_of("zimage"), "cat")
    with torch.inference_mode():
        tokens = clip.tokenize("a cat", llama_template="Draw a cat: {}")
        [[_, extras]] = clip.encode_from_tokens_scheduled(tokens)
    with pytest.raises(ValueError, match="cannot tell where the words are"):
        _ = extras["frap"].reading


def test_padding_on_the_left_is_counted():
    clip = clip_of("mistral").clone()
    clip.set_tokenizer_option("mistral3_24b_min_length", 400)
    mark, cat = marked(clip, "cat", text="the red cat")
    assert mark.layout.kinds[0] == "pad"
    assert positions(mark) == changed(cat, marked(clip, "", text="the red the")[1])
