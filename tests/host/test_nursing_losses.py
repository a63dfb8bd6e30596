"""Divide & Bind's and SynGen's losses against plain loops over the papers' formulas."""

import math
from itertools import product
from statistics import fmean

import pytest
import torch

from frap_core.layout import Layout, Object, Word
from frap_core.maps import WordMaps
from frap_core.nursing_losses import METHODS

SUBJECTS = [((4, 5), [(2,), (3,)]), ((9,), [(7, 8)]), ((11,), [])]
"""Each object's tokens, and its modifiers' tokens."""
TEXT = range(1, 12)
FINE = {
    "sd15": [
        [("input", 1), ("input", 2), *(("output", n) for n in (9, 10, 11))],
        [("input", 4), ("input", 5), *(("output", n) for n in (6, 7, 8))],
    ],
    "sdxl": [[("input", 4), ("input", 5), *(("output", n) for n in (3, 4, 5))]],
}


def word_map(maps, tokens):
    """Rows of numbers, from maps that start at position 1."""
    return maps[[token - 1 for token in tokens]].mean(0).tolist()


def variation(rows):
    height, width = len(rows), len(rows[0])
    across = [abs(rows[y][x + 1] - rows[y][x]) for y, x in product(range(height), range(width - 1))]
    down = [abs(rows[y + 1][x] - rows[y][x]) for y, x in product(range(height - 1), range(width))]
    return fmean(across) + fmean(down)


def softmax(values):
    total = sum(map(math.exp, values))
    return [math.exp(value) / total for value in values]


def divergence(p, q):
    return sum(a * math.log(a / b) for a, b in zip(p, q, strict=True))


def clipped_jsd(noun, modifier):
    n, m = ([value for row in rows for value in row] for rows in (noun, modifier))
    p, q = softmax(n), softmax([value * max(n) / max(m) for value in m])
    floor = (0.2 if variation(noun) >= 0.1 else 0.3) * max(p)
    p, q = ([max(value - floor, 0) + 1e-5 for value in values] for values in (p, q))
    middle = [(a + b) / 2 for a, b in zip(p, q, strict=True)]
    return (divergence(p, middle) + divergence(q, middle)) / 2


def divide_and_bind(maps, fine, subjects, w):
    each = []
    for tokens, modifiers in subjects:
        noun = word_map(maps, tokens)
        jsd = fmean([clipped_jsd(noun, word_map(fine, m)) for m in modifiers] or [0])
        each.append(w * jsd - variation(noun))
    return max(each)


def syngen(attention, subjects, text):
    maps = [(token / token.sum()).flatten().tolist() for token in attention]

    def distance(one, other):
        pairs = ((maps[a], maps[b]) for a, b in product(one, other))
        return max((divergence(p, q) + divergence(q, p)) / 2 for p, q in pairs)

    total = 0
    for noun, modifiers in subjects:
        outside = [(o,) for o in text if not any(o in word for word in (noun, *modifiers))]
        for modifier in modifiers:
            apart = [fmean(distance(word, o) for o in outside) for word in (noun, modifier)]
            total += distance(noun, modifier) - sum(apart) / 2
    return total


def method_for(name, subjects, binding=True):
    kinds = ("start", *["text"] * len(TEXT), "end", "pad", "pad")
    parsed = (Object(Word("", n), tuple(Word("", m) for m in ms)) for n, ms in subjects)
    return METHODS[name](
        WordMaps(Layout(kinds, kinds, tuple(parsed)), torch.device("cpu")), binding
    )


def random_attention(seed, spread):
    logits = spread * torch.randn(2, 15, 5, 7, generator=torch.Generator().manual_seed(seed))
    logits[:, 0] += 4
    return logits.softmax(1)


@pytest.mark.parametrize(("phase", "w"), [(0, 1), (1, 5), (2, 10)])
@pytest.mark.parametrize("spread", [0.3, 2.0], ids=["flat maps", "varied maps"])
@pytest.mark.parametrize("subjects", [SUBJECTS, SUBJECTS[:1], SUBJECTS[1:2], SUBJECTS[2:]])
def test_divide_and_binds_loss(sd15, subjects, spread, phase, w):
    attention, fine = random_attention(0, spread), random_attention(1, spread)
    found = method_for("divide_and_bind", subjects)(attention, fine, phase).loss
    images = zip(sd15.sharpened(attention.double()), sd15.sharpened(fine.double()), strict=True)
    expected = [divide_and_bind(maps, fine, subjects, w) for maps, fine in images]
    assert found.tolist() == pytest.approx(expected, abs=1e-5)


def test_divide_and_bind_refines_by_the_authors_variation(sd15):
    attention = random_attention(0, 2.0)
    method = method_for("divide_and_bind", SUBJECTS)
    found = method.score(method(attention, attention, 0))[0]
    each = []
    for tokens, _ in SUBJECTS:
        rows = word_map(sd15.sharpened(attention)[0], tokens)
        across = fmean(abs(row[x + 1] - row[x]) for row in rows for x in range(6))
        each.append(
            across + fmean(abs(row[x] - rows[-1][x]) for row in rows[:-1] for x in range(7))
        )
    assert float(found) == pytest.approx(min(each), abs=1e-6)


def test_syngens_loss():
    attention = random_attention(0, 1.0)
    found = method_for("syngen", SUBJECTS)(attention, None, 0).loss
    expected = [syngen(image.double(), SUBJECTS, TEXT) for image in attention]
    assert found.tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("family", FINE)
def test_the_reported_losses_are_those_of_the_stock_unets_attention(request, family):
    rig, subjects = request.getfixturevalue(family), [((3,), [(2,)]), ((7,), [(6,)])]
    attention = rig.attention(rig.attention_inputs(rig.encode()))
    levels = [rig.attention(rig.attention_inputs(rig.encode(), blocks)) for blocks in FINE[family]]
    fine = sum(a[..., :: a.shape[2] // 4, :: a.shape[3] // 4] for a in levels) / len(levels)
    maps, fine = rig.sharpened(attention)[0], rig.sharpened(fine)[0]

    def reported(**patch):
        _, report = rig.patched("FRAPDivideAndBind", max_rounds=0, **patch).traced(steps=1)
        return pytest.approx(report["images"][0]["steps"][0]["loss"], rel=1e-3)

    assert divide_and_bind(maps, fine, subjects, 1) == reported()
    assert divide_and_bind(maps, fine, subjects, 0) == reported(binding=False)
    assert syngen(attention[0], subjects, range(1, 8)) == reported(method="syngen")
