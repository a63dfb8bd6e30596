"""Pasted characters and Chinese objects land on their own tokens, in every tokenizer."""

import functools

import pytest

from dev import host, models, transformers


@functools.cache
def clip_of(name):
    return models.random_clip(name) if name == "sd15" else transformers.random_clip(name)


def layout_of(name, text, objects=""):
    read = host.pack("nodes.host.text.tokens").read_prompt
    return read(clip_of(name), text, objects, "en_core_web_sm")[1].layout


def spelled(layout):
    """Each word's letters, as the labels of its tokens give them."""
    labels = ("".join(dict.fromkeys(layout.tokens[i] for i in w.positions)) for w in layout.words)
    known = (label.replace("<unk>", "") for label in labels)  # T5 lacks the non-breaking hyphen
    return ["".join(filter(str.isalpha, label)).lower() for label in known]


@pytest.mark.parametrize("name", ["sd15", "flux", "zimage"])
def test_hyphens_and_typed_newlines(name):
    layout = layout_of(name, "a red um\u00adbrel\u00adla,\\n a blue T\u2011shirt, w/o hat")
    assert spelled(layout) == ["umbrella", "tshirt", "red", "blue"]


@pytest.mark.parametrize("name", ["qwen", "zimage"])
@pytest.mark.parametrize("objects", ["", "女性\n上衣\uff1a绿色\n头巾\uff1a紫色\n围巾\uff1a紫色"])
def test_chinese_objects_need_no_spaces_whether_found_or_typed(name, objects):
    text = "一位女性\uff0c身穿绿色上衣\uff0c戴着紫色头巾和紫色围巾"
    layout = layout_of(name, text, objects)
    assert spelled(layout) == ["女性", "上衣", "头巾", "围巾", "绿色", "紫色", "紫色"]
    assert layout.words[-2].positions < layout.words[2].positions < layout.words[-1].positions
    assert [one.owner for one in layout.subjects] == [None, 0, 0, 0]


def test_a_note_says_when_the_tokenizer_cannot_spell_chinese():
    read = host.pack("nodes.host.text.tokens").read_prompt
    reading = read(clip_of("flux"), "一只猫", "", "en_core_web_sm")[1]
    assert not reading.layout.subjects and "tokenizer drops" in reading.notes[0]
