"""The strict count: its rule, its real detector, and its table."""

import csv

import pytest
from matplotlib import cbook
from PIL import Image, ImageOps
from scipy import stats

from benchmarks.paper import report, strict
from benchmarks.paper.judges import DETECTOR, Detector
from benchmarks.paper.store import Job
from benchmarks.paper.strict import Wanted

A, B, C = ((n, 0, n + 1, 1) for n in range(3))
COLOURS = {A: "red", B: "blue", C: "red"}


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ({"cat": [A], "mouse": [B, C], "bench": [A]}, set()),
        ({"mouse": [B, C]}, {"missing"}),
        ({"cat": [A], "mouse": [B]}, {"missing"}),
        ({"cat": [A, C], "mouse": [B, C]}, {"too_many"}),
        ({"cat": [B], "mouse": [A, B, C]}, {"wrong_colour", "too_many"}),
    ],
)
def test_a_picture_fails_on_presence_number_or_colour(found, expected):
    wanted = [Wanted("cat", 1, "red"), Wanted("computer mouse", 2)]
    faults = strict.faults(wanted, found, lambda thing, box: COLOURS[box] == thing.colour)
    assert {name for name, bad in faults.items() if bad} == (expected and expected | {"fails"})


@pytest.fixture(scope="module")
def detector():
    detector = Detector(DETECTOR).requires_grad_(False)
    detector.processor.size = type(detector.processor.size)(shortest_edge=320, longest_edge=640)
    return detector


def test_the_detector_knows_every_class_that_geneval_asks_for(detector):
    asked = strict.read_geneval()
    assert len(asked) == 453 and asked["a photo of three oranges"] == [Wanted("orange", 3)]
    labels = {thing.label for wanted in asked.values() for thing in wanted}
    assert len(labels) == 80 and labels <= set(detector.model.config.id2label.values())


def test_the_detector_counts_people_in_a_photograph(detector):
    portrait = Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    twins = Image.new("RGB", (2 * portrait.width, portrait.height))
    twins.paste(portrait)
    twins.paste(ImageOps.mirror(portrait), (portrait.width, 0))
    assert len(detector(portrait)["person"]) == 1
    found = detector(twins)
    left, right = sorted(found["person"])
    assert left[0] < portrait.width / 2 < left[2] and right[0] < 1.5 * portrait.width < right[2]
    assert "dog" not in found


def test_the_change_from_plain_is_paired(tmp_path):
    fails, jobs = {"plain": [100, 100, 0, 100, 0], "fast": [0, 100, 0, 0, 0]}, []
    for method, values in fails.items():
        for seed, value in enumerate(values):
            jobs.append(Job(tmp_path, method, f"prompt {seed}", seed))
            jobs[-1].finish(Image.new("RGB", (1, 1)), {"fails": value})
    report.write_tables(tmp_path, jobs, report.STRICT_COLUMNS, "")
    plain, fast = csv.DictReader((tmp_path / "table.csv").read_text().splitlines())
    assert (plain["fails"], plain["change"], fast["change"]) == ("60.0", "", "-40.0")
    paired = stats.ttest_rel(fails["fast"], fails["plain"]).statistic
    assert float(fast["change"]) / float(fast["change_se"]) == pytest.approx(paired)
