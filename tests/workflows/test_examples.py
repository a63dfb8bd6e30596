"""The example workflows, and the copies of them that every later release must still load."""

import json
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect

from dev.host import ROOT
from dev.server import PACK_NAME
from dev.workflows import small_model

from .browser import EXAMPLES

RELEASED = sorted(Path(__file__).parent.glob("fixtures/*/*.json"))


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))


def by_name(path):
    return path.stem


def defaults(server, kind):
    """By widget, in the order in which a workflow stores them."""
    inputs = server.get(f"/object_info/{kind}")[kind]["input"]
    return {
        name: options.get("default")
        for name, (type_, options) in (inputs["required"] | inputs.get("optional", {})).items()
        if type_ in ("INT", "FLOAT", "STRING", "BOOLEAN", "COMBO")
    }


def test_the_examples_use_every_node_and_every_node_has_a_help_page(server):
    ours = {name for name in server.get("/object_info") if name.startswith("FRAP")}
    assert ours <= {node["type"] for path in EXAMPLES for node in read(path)["nodes"]}
    assert ours == {page.stem for page in (ROOT / "js" / "docs").glob("*.md")}
    for name in ours:
        page = server.request(f"/extensions/{PACK_NAME}/docs/{name}.md").decode()
        assert not [widget for widget in defaults(server, name) if f"`{widget}`" not in page], name


@pytest.mark.parametrize("path", EXAMPLES, ids=by_name)
def test_an_example_has_a_thumbnail_a_note_and_its_models_link(path):
    nodes = {node["type"]: node for node in read(path)["nodes"]}
    loader = nodes["CheckpointLoaderSimple"]
    [model] = loader["properties"]["models"]
    assert loader["widgets_values"] == [model["name"]]
    assert f"]({model['url']})" in nodes["MarkdownNote"]["widgets_values"][0]
    assert "SmallModelLoader" not in nodes
    with Image.open(path.with_suffix(".jpg")) as thumbnail:
        assert thumbnail.format == "JPEG"


@pytest.mark.parametrize("path", EXAMPLES, ids=by_name)
def test_an_example_holds_each_of_our_widgets_at_its_default(server, path):
    chosen = {"text", "seed", "steps", "cfg", "sampler_name", "scheduler"}
    for node in read(path)["nodes"]:
        if node["type"].startswith("FRAP"):
            values = [value for value in node.get("widgets_values", []) if value != "randomize"]
            widgets = defaults(server, node["type"])
            for (name, default), value in zip(widgets.items(), values, strict=True):
                assert name in chosen or value == default, (node["type"], name)


@pytest.mark.parametrize("path", EXAMPLES, ids=by_name)
def test_an_example_opens_from_the_template_browser_and_gives_a_picture(editor, path):
    editor.command("Comfy.BrowseTemplates")
    dialog = editor.page.get_by_role("dialog")
    dialog.get_by_text(PACK_NAME, exact=True).first.click()
    dialog.get_by_test_id(f"template-workflow-{path.stem}").click()
    expect(dialog).to_have_count(0)
    editor.page.wait_for_function("id => app.graph.id == id", arg=read(path)["id"])

    editor.use_small_model("sdxl" if "SDXL" in path.stem else "sd15")
    editor.set(None, max_rounds=1, candidates=2)
    entry = editor.run()
    outputs = [n["id"] for n in read(path)["nodes"] if n["type"] in ("SaveImage", "PreviewImage")]
    assert outputs
    for node in outputs:
        [picture] = editor.server.pictures(entry, str(node))
        assert len(picture.getcolors(2**24)) > 10
    editor.look_at("SaveImage")
    editor.page.wait_for_function("app.graph.findNodesByType('SaveImage')[0].imgs?.length")


@pytest.mark.parametrize("path", RELEASED, ids=by_name)
def test_a_released_workflow_loads_with_every_value_and_link_in_place(editor, path):
    editor.load(read(path))
    _, prompt = editor.export()
    for number, then in read(path.parent / "api" / path.name).items():
        assert prompt[number]["class_type"] == then["class_type"]
        assert prompt[number]["inputs"].items() >= then["inputs"].items()


@pytest.mark.parametrize("path", RELEASED, ids=by_name)
def test_a_released_workflow_runs_through_the_api_with_no_page(server, path):
    prompt = read(path.parent / "api" / path.name)
    small = {"width": 64, "height": 64, "steps": 2, "max_rounds": 0, "candidates": 2}
    for node in prompt.values():
        node["inputs"] |= {name: small[name] for name in small.keys() & node["inputs"].keys()}
        if node["class_type"] == "CheckpointLoaderSimple":
            node |= small_model("sd15")
    entry = server.run(prompt)
    saves = [number for number, node in prompt.items() if node["class_type"] == "SaveImage"]
    assert saves and all(server.pictures(entry, number) for number in saves)
