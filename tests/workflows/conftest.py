import pytest

from dev.server import serve


@pytest.fixture(scope="session")
def server():
    """The real ComfyUI server, with the pack and the small models' loader."""
    with serve() as running:
        yield running
