"""The composed figure for transformers: its stopwatch, its counts, and its sum."""

import json
import sys

import pytest
import torch
from torch.nn.functional import linear, scaled_dot_product_attention
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import composed, speed, speed_transformers
from dev import host


@pytest.fixture(autouse=True)
def pytorch_attention(monkeypatch):
    host.start()
    from comfy.ldm.modules import attention

    for module in (
        attention,
        *(m for name, m in sys.modules.items() if name.startswith("comfy.ldm")),
    ):
        for name in {"optimized_attention", "optimized_attention_masked"} & vars(module).keys():
            monkeypatch.setattr(module, name, attention.attention_pytorch)


@pytest.fixture
def work():
    """A clock that counts the arithmetic of products, and so gives every run the same time."""

    def attention(q, k, v, *args, **kwargs):
        return 4 * torch.Size(q).numel() * k[-2]

    fused = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    with FlopCounterMode(display=False, custom_mapping={fused: attention}) as counter:
        yield counter.get_total_flops


def test_the_stopwatch_charges_products_that_it_no_longer_runs(work):
    x, weight = torch.ones(1, 2, composed.LEAST_ROWS, 8), torch.ones(4, 8)

    def run():
        return [linear(scaled_dot_product_attention(x, x, x), weight).shape for _ in range(9)]

    shapes, whole = run(), work()
    with composed.Stopwatch(work) as watch:
        start = watch.reading()
        assert run() == shapes
        assert watch.seconds(start, watch.reading()) == whole
    assert work() - whole < whole / 4


@pytest.mark.parametrize("name", ["flux", "wan"])
def test_the_composed_ratio_is_that_of_a_whole_run(name, work, monkeypatch):
    blocks = (1, 2) if name == "flux" else (5,)
    monkeypatch.setitem(speed_transformers.BLOCKS, name, blocks)
    methods = ["plain", "fast_weights", "fast"]
    rows = speed_transformers.composed_rows(name, methods, [8], 12, False, work)
    [found] = [row for row in rows if row["measure"] == "time"]

    model, whole = speed_transformers.build(name, blocks, False, torch.float32), {}
    for method, run in speed_transformers.runs_of(name, model, 12, methods).items():
        start = work()
        run(8)
        whole[method] = work() - start
    assert found["plain"] == pytest.approx(whole["plain"], rel=0.02)
    for method in methods[1:]:
        assert found[method] - 1 == pytest.approx(whole[method] / whole["plain"] - 1, rel=0.1)


def test_whole_runs_give_time_and_memory(capsys, monkeypatch):
    monkeypatch.setitem(speed_transformers.BLOCKS, "qwen", (2,))
    case = "--families qwen --whole --steps 3 --side 64 --methods fast --json"
    speed.main(case.split())
    time, memory = json.loads(capsys.readouterr().out)
    assert (time["steps"], memory["measure"]) == (3, "memory") and 1 <= memory["fast"] <= 1.1
