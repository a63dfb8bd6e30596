"""The contributors' commands."""

import subprocess
import sys

from dev import __main__ as commands
from dev import environment, host

SCRIPT = """
from dev import host, models

class Faulty:
    def __del__(self):
        raise KeyError("a fault of our own")

host.start()
import comfy.model_management
comfy.model_management.kept = models.random_clip("sd15"), Faulty()
"""


def test_a_model_that_outlives_the_run_prints_no_traceback_but_other_faults_do():
    run = subprocess.run([sys.executable, "-c", SCRIPT], cwd=host.ROOT, capture_output=True)
    assert run.returncode == 0 and b"Faulty.__del__" in run.stderr
    assert b"ModelPatcher" not in run.stderr


def test_the_quick_run_picks_tests_of_the_core_and_of_the_nodes(monkeypatch, capfd):
    monkeypatch.setattr(environment, "prepare", lambda force: None)
    monkeypatch.setattr(environment, "PYTHON", sys.executable)
    assert commands.main("test", "--quick", "--collect-only", "-q") == 0
    listed = capfd.readouterr().out
    assert "tests/core/" in listed and "tests/host/" in listed and "tests/workflows/" not in listed
