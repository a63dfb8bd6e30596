"""Usage: python -m dev COMMAND. Each command first installs what it needs into .venv.

  setup                  get ComfyUI, the requirements and spaCy's model
  demo [--help]          draw a prompt with and without FRAP in a real ComfyUI server
  test [PYTEST ARGS]     run the tests
  test --quick           run the core's tests and the nodes' identities, in under two minutes
  lint                   run ruff and mypy

ComfyUI is COMFYUI_DIR, else the one that this pack is installed in, else a copy in .cache/.
"""

from __future__ import annotations

import os
import subprocess
import sys

from . import environment
from .host import ROOT

MODULES = {"demo": "dev.demo", "test": "pytest", "lint": "dev.lint"}
QUICK = ("tests/core", "tests/host/test_identities.py", "tests/host/test_bad_input.py")


def main(command: str = "--help", *arguments: str) -> int:
    if command not in MODULES and (command != "setup" or arguments):
        print(__doc__)
        return 0 if {"-h", "--help"} & {command, *arguments} else 2
    try:
        environment.prepare(force=command == "setup")
    except subprocess.CalledProcessError:
        sys.exit("Set-up failed for the reason above. Run the same command to carry on.")
    if command == "setup":
        print(f"Ready: {environment.PYTHON}")
        return 0
    if command == "test" and "--quick" in arguments:
        arguments = (*QUICK, *(argument for argument in arguments if argument != "--quick"))
    threads = {"OMP_NUM_THREADS": "1"} if command == "test" else {}  # the test models are tiny
    line = [str(environment.PYTHON), "-m", MODULES[command], *arguments]
    return subprocess.call(line, cwd=ROOT, env=threads | dict(os.environ))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
