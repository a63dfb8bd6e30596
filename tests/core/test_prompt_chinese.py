"""The automatic reading of Chinese prompts."""
# ruff: noqa: RUF001

import configparser
import cProfile
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frap_core.prompt import language_model
from frap_core.prompt.parsing.chinese import _LONGEST_WORD
from frap_core.prompt.parsing.lexicon import DATA, SORTS
from tests.core.prompt_reader import described, reading

OBJECTS = {
    "一个宇航员在骑马": "宇航员; 马",
    "一只红色的猫和一只黑狗": "猫: 红色; 狗: 黑",
    "女孩，银色长发，蓝色眼睛，杰作，8k": "女孩; 长发: 银色; 眼睛: 蓝色",
    "猫 草地 蝴蝶": "猫; 草地; 蝴蝶",
    "一只鸵鸟和一棵椰枣树": "鸵鸟; 椰枣树",
    "猫和服务员": "猫; 服务员",
    "一位年轻的女性战士": "战士: 年轻, 女性",
    "橙色拳击手套": "手套: 橙色",
    "一只猫坐在沙发上，这只猫是白色的": "猫: 白色; 沙发",
    "黑猫和白猫": "猫: 黑; 猫#2: 白",
    "一只猫，水墨画，鸟瞰，鱼眼镜头，马卡龙配色": "猫",
    "一只猫，咖啡色背景": "猫",
    "无数蝴蝶和一架无人机": "蝴蝶; 无人机",
    "(红色:1.2)帽子": "帽子: 红色",
    "一只猫, red hat, masterpiece": "猫; hat: red",
    "1girl, 白色连衣裙": "1girl; 连衣裙: 白色",
    "一只cat在沙发上": "cat; 沙发",
}
LEFT_OUT = [
    "一只猫，不要狗",
    "一只猫，不要狗，水桶，红色的鸟",
    "一只猫，没有狗、鸟或鱼",
    "一只猫，无狗",
    "一只猫，不戴帽子",
    "一只猫，避免出现狗",
    "一只猫，不要 dog",
    "没有尾巴的猫",
    "一只猫。负面提示词：狗，一只鸟在飞。bad hands",
    "一只猫\n反向提示词\n狗",
    "一只猫\n避免：\n- 狗\n- 鸟",
    "一只猫\nNegative prompt: 狗",
    "一只猫 --no 狗",
    "一只猫，(小狗:0.6)",
    "(红色:0.5)的猫",
    "一只猫，上方是“小狗”",
    "一只猫，上方是「小狗」",
    "一只猫，上方是'小狗'",
    '一只猫\n"小狗"',
    "一只猫，《狮子与老鼠》",
]


@pytest.mark.parametrize(("text", "expected"), OBJECTS.items())
def test_objects_and_modifiers(text, expected):
    assert described(text, roles=False) == expected
    assert not reading(text).notes


@pytest.mark.parametrize("text", LEFT_OUT)
def test_what_is_refused_turned_down_or_quoted_is_left_out(text):
    assert described(text) in ("猫", "猫 [many]")


@pytest.mark.parametrize("text", ["不要文字，一只猫", "不要文字，猫在睡觉", "避免：狗\n提示词：猫"])
def test_a_refusal_ends(text):
    assert described(text, roles=False) == "猫"


def test_a_refused_word_is_held_still():
    layout = reading("猫，不要小狗").layout
    assert {"小", "狗"} <= {layout.tokens[i] for i in layout.held}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("两只猫和一只狗", "猫 [2]: 两; 狗"),
        ("一只猫在一只狗的左边", "猫 [left 狗]; 狗"),
        ("一个拿着伞的女孩", "伞 [of 女孩, many]; 女孩"),
        ("一只猫和两只戴着帽子的狗", "猫; 帽子 [of 狗, many]; 狗 [2]"),
        ("一只在草地上奔跑的狗", "草地 [scene, many]; 狗"),
        ("一只猫和一只在睡觉的狗", "猫; 狗"),
        ("不戴帽子的男人", "男人 [many]"),
        ("十二只猫", "猫 [many]"),
        ("a cat, 一只猫", "cat; 猫 [many]"),
        ("a girl, 一只猫", "girl; 猫"),
    ],
)
def test_roles_and_numbers(text, expected):
    assert described(text) == expected


@pytest.mark.parametrize("text", ["赤い帽子の猫", "고양이 猫", "一隻貓和一隻狗", "桜、猫、黒髪"])
def test_japanese_korean_and_traditional_chinese_are_not_read(text):
    assert described(text) == "" and "simplified Chinese" in reading(text).notes[0]


def test_japanese_lettering_leaves_a_prompt_chinese():
    assert described("一块牌子，写着“こんにちは”") == "牌子"


def test_stray_latin_words_bring_no_note_to_a_chinese_prompt():
    assert not reading("一只猫, con pan y vino").notes


def test_a_chinese_prompt_with_no_object_gets_the_usual_note():
    assert "No objects were found" in reading("水彩画，杰作").notes[0]


def test_no_language_model_is_needed(monkeypatch):
    monkeypatch.delattr(language_model, "load")
    assert described("一只猫，Q版") == "猫"


def test_an_edit_applies_to_the_reading():
    assert described("一只小猫和一只狗", "-小猫") == "狗"


def test_every_listed_word_can_be_matched_and_has_one_sort_at_most():
    parser = configparser.ConfigParser()
    parser.read(DATA / "chinese" / "words.ini", encoding="utf-8")
    lists = {name: entries.split() for name, entries in parser["words"].items()}
    assert max(len(word) for words in lists.values() for word in words) == _LONGEST_WORD
    sorts = Counter(word for sort in SORTS for word in lists[sort])
    assert [word for word, count in sorts.items() if count > 1] == []


FRAGMENTS = "一只 两个 猫 狗 女孩 帽子 红色 的 和 戴着 在 不要 瓢 虫 cat red 3 :0.5".split()  # noqa: SIM905


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*FRAGMENTS, *" -，。()“”\n"]), max_size=14))
def test_the_objects_can_be_typed_back(fragments):
    text = "".join(fragments)
    result = reading(text)
    assert "".join(span.text for span in result.spans) == text
    assert reading(text, result.objects).layout.subjects == result.layout.subjects


@pytest.mark.parametrize("unit", ["一只红色的猫和", "红色的猫", "不要猫，", "猫", "瓢"])
def test_the_work_grows_no_faster_than_the_prompt(unit):
    def calls(count):
        with cProfile.Profile() as profile:
            reading(unit * count)
        return sum(entry.callcount for entry in profile.getstats())

    calls(1)
    assert calls(2_000) < 11 * calls(200)
