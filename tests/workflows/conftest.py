import pytest

from dev.server import serve

from .browser import open_editor


@pytest.fixture(scope="session")
def server():
    """The real ComfyUI server, with the pack and the small models' loader."""
    with serve() as running:
        yield running


@pytest.fixture(scope="module")
def shared_editor(server):
    """For one file only: Playwright keeps an event loop running, which in-process hosts mind."""
    with open_editor(server) as editor:
        assert not editor.errors, editor.errors
        yield editor


@pytest.fixture
def editor(shared_editor):
    """An editor in whose console the test must leave no error."""
    shared_editor.errors.clear()
    yield shared_editor
    assert not shared_editor.errors, shared_editor.errors


@pytest.fixture(scope="module", params=["canvas", "nodes_2"])
def renderer(request, shared_editor):
    """The classic canvas, then Nodes 2.0, which draws each node as elements."""
    shared_editor.command("Comfy.NewBlankWorkflow")
    shared_editor.setting("Comfy.VueNodes.Enabled", request.param == "nodes_2")
    yield request.param
    shared_editor.setting("Comfy.VueNodes.Enabled", False)
