"""What users install: the registry's archive, and the wheel of frap_core."""

import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import PathDistribution

import pytest
from packaging.requirements import Requirement

from dev.host import ROOT


def python(*arguments, cwd):
    """Run a Python that does not see the checkout, and return its last line of output."""
    done = subprocess.run(
        [sys.executable, "-I", *arguments], cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip().rpartition("\n")[2]


def tracked(*flags):
    listing = subprocess.check_output(["git", "ls-files", "-z", *flags], cwd=ROOT, text=True)
    return set(filter(None, listing.split("\0")))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the wheel unpacked in it."""
    folder = tmp_path_factory.mktemp("site")
    python("-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    return folder


def test_the_wheel_holds_the_core_alone_and_reads_a_prompt_outside_the_checkout(site):
    assert [folder.name for folder in site.iterdir() if not folder.suffix] == ["frap_core"]
    script = """
import sys
sys.path.insert(0, ".")
from frap_core.prompt import read
tokens = ["<|startoftext|>", "a</w>", "red</w>", "cat</w>", "<|endoftext|>"]
print(read("a red cat", tokens).objects)
"""
    assert python("-c", script, cwd=site) == "cat: red"


def test_both_lists_of_requirements_agree_and_leave_torch_and_numpy_alone(site):
    declared = map(Requirement, PathDistribution(next(site.glob("*.dist-info"))).requires)
    listed = set(map(Requirement, (ROOT / "requirements.txt").read_text().splitlines()))
    assert listed == {requirement for requirement in declared if not requirement.marker}
    assert not {requirement.name for requirement in listed} & {"torch", "numpy"}


def test_the_archive_loads_under_any_name_without_its_slow_libraries(tmp_path):
    pack = tmp_path / "my frap-1.0"
    for name in tracked() - tracked("--cached", "--ignored", "--exclude-from=.comfyignore"):
        (pack / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, pack / name)
    assert not {"tests", "benchmarks", "dev"} & {path.name for path in pack.iterdir()}
    script = """
import sys
sys.path.append(sys.argv[1])
from dev import host
sys.path.pop()
comfyui, before = host.start(), set(sys.modules)
host.load(sys.argv[2])
slow = {"spacy", "matplotlib", "pooch", "torchmetrics", "open_clip", "diffusers"}
print("FRAPKSampler" in comfyui.NODE_CLASS_MAPPINGS, sorted(slow & set(sys.modules) - before))
"""
    assert python("-c", script, ROOT, pack, cwd=tmp_path) == "True []"
