"""Correcting a reading, keeping a picture and choosing settings, in the real front end."""

import json
import re

import numpy as np
from playwright.sync_api import expect

from frap_core.settings import PRESETS

from .browser import FRAP, click, marked, nouns

BASIC, PARSE, SAMPLER = "SD1.5 basic", "FRAPParsePrompt", "FRAPKSampler"


def followed(entry):
    """The objects that the sampler itself measured."""
    objects = entry["prompt"][3]["frap"][-1]["steps"]["0"]["objects"]
    return [" ".join([*one["modifiers"], one["noun"]]) for one in objects]


def test_a_dropped_object_is_an_edit_that_outlives_the_prompt(editor):
    editor.open(BASIC, "a red heart, a yellow cross and a blue ring").run()
    panel = editor.panel(FRAP)
    click(panel, "cross")
    expect(nouns(panel)).to_have_text(["heart1", "ring2"])
    assert editor.get(FRAP, "objects") == "-cross"
    click(panel, "cross")
    expect(nouns(panel)).to_have_text(["heart1", "cross2", "ring3"])
    assert "yellow2" in marked(panel)
    assert editor.get(FRAP, "objects") == ""

    click(panel, "cross")
    editor.wait_for(FRAP, "objects", "-cross")
    editor.write("a blue heart, a red ring, a green square")
    assert followed(editor.run()) == ["blue heart", "red ring", "green square"]
    expect(panel.get_by_text("Not used for this prompt: -cross")).to_be_visible()
    panel.get_by_role("button", name="Clear edits").click()
    assert editor.get(FRAP, "objects") == ""


def test_clicks_tie_untie_push_and_change_a_role_and_the_run_follows(editor):
    editor.open(BASIC, "a red cat and a red bench, a lamp, shiny").run()
    panel = editor.panel(FRAP)
    panel.get_by_title("Give “lamp” a modifier").click()
    click(panel, "red")
    expect(panel.locator(".frap-prompt .frap-modifier").first).to_have_text("red1,3")
    expect(panel.locator(".frap-note").first).to_contain_text('in the prompt it describes "cat"')
    panel.locator("tr", has_text="cat").get_by_role("button", name="red").click()
    expect(panel.locator(".frap-prompt .frap-modifier").first).to_have_text("red3")
    panel.get_by_title("Push “bench” harder").click()
    expect(panel.locator("tr", has_text="bench")).to_contain_text("*1.5")
    panel.get_by_title("Push “bench” harder").click()
    panel.locator("tr", has_text="lamp").get_by_role("button", name="separate").click()
    editor.wait_for(FRAP, "objects", "+lamp: red#1\n-cat: red#1\n+bench*2\n+lamp [belongs]")

    shown, entry = marked(panel), editor.run()
    expect(panel).not_to_contain_text("Edited")
    assert marked(panel) == shown
    cat, bench, lamp = entry["prompt"][3]["frap"][0]["steps"]["0"]["objects"]
    assert (cat["modifiers"], bench["push"], lamp["role"]) == ([], 2, "belongs")
    assert "red" in lamp["modifiers"]


def test_a_typed_slip_shows_before_the_run_and_html_stays_text(editor):
    text = "a cat <img src=x onerror=window.ran=1> <b>and</b> a bench &amp;"
    editor.open("KSampler and Settings", text).set(PARSE, objects="cat\nimg src=x")
    editor.run()
    for kind in (SAMPLER, PARSE):
        panel = editor.panel(kind)
        expect(panel).to_contain_text("img src")
        expect(panel.locator("img[src=x], .frap-prompt b")).to_have_count(0)
    shown = panel.locator(".frap-prompt").text_content()
    assert re.sub(r"(?<=cat)1|(?<=src=x)2", "", shown) == text
    assert editor.page.evaluate("window.ran") is None
    editor.set(PARSE, objects="bnech")
    expect(panel.get_by_text('Did you mean "bench"?')).to_be_visible()


def test_a_pinned_candidate_is_drawn_again_with_its_own_seed(editor):
    def picture():
        entry = editor.run()
        [only] = editor.server.pictures(entry, editor.id("SaveImage"))
        return np.asarray(only), entry["prompt"][3]["frap"][0]

    editor.open(BASIC).set(None, candidates=3, control_after_generate="randomize")
    seed, (won, search) = editor.get("KSampler", "seed"), picture()
    [winner], panel = search["chosen"], editor.panel(FRAP)
    assert editor.get("KSampler", "seed") != seed
    expect(panel.locator(".frap-choice")).to_have_text(re.compile(f"e {winner} won.* of 3 tried"))
    tiles = panel.locator(".frap-candidate")
    scores = [float(text.split()[-1]) for text in tiles.all_text_contents()]
    assert np.allclose(scores, search["losses"][0], rtol=0.01)
    expect(tiles.first.locator("img")).not_to_have_js_property("naturalWidth", 0)

    for number in ((winner + 1) % 3, winner):
        tiles.nth(number).click()
        assert (editor.get(FRAP, "pick"), editor.get("KSampler", "seed")) == (str(number), seed)
        drawn, record = picture()
        assert (record["chosen"], record["tried"]) == ([number], 0)
        assert np.array_equal(drawn, won) == (number == winner)
        expect(panel).to_contain_text(f"Candidate {number} was picked")
        expect(tiles).to_have_count(3)
    panel.get_by_role("button", name="Unpin").click()
    assert editor.get(FRAP, "pick") == ""


def test_two_samplers_share_the_node_and_a_cached_one_keeps_its_place(editor):
    editor.open("hires fix").run()
    editor.on("KSampler", "node => node.widgets[0].value += 1", nth=1)
    [only] = editor.run()["prompt"][3]["frap"]
    assert only["node"] != editor.id("KSampler")
    panel = editor.panel(FRAP)
    expect(panel.locator(".frap-switcher")).to_have_text("Sampling12")
    expect(panel).to_contain_text("of 2 tried")
    panel.get_by_role("button", name="2", exact=True).click()
    expect(panel).not_to_contain_text("of 2 tried")


def test_a_stock_sampler_shows_notes_until_it_runs_without_them(editor):
    editor.open("custom sampler", text="").run()
    note, panel = "No objects were found", editor.panel(PARSE)
    expect(panel.get_by_text(note)).to_be_visible()
    expect(editor.panel("SamplerCustom").get_by_text(note)).to_be_visible()
    editor.write("a red cat and a blue bench")
    editor.run()
    panel = editor.panel("SamplerCustom")
    expect(panel.locator(".frap-noun")).to_have_text(["cat1", "bench2"])
    expect(panel).not_to_contain_text(note)


def test_settings_start_from_any_preset(editor):
    editor.open("KSampler and Settings")
    panel = editor.panel("FRAPSettings")
    expect(panel.get_by_role("button", pressed=True)).to_have_text("fast")
    for name in ("strong", "paper"):
        panel.get_by_role("button", name=name).click()
        assert editor.export()[1][editor.id("FRAPSettings")]["inputs"] == vars(PRESETS[name])
    editor.set("FRAPSettings", weights_range=0.1)
    expect(panel.get_by_role("button", pressed=True)).to_have_count(0)


def test_a_saved_workflow_has_every_value_and_nothing_that_was_displayed(editor):
    editor.open("inspect", text="a teal cat")
    for kind in ("Settings", "Apply", "SelectLatent", "KSampler", "ParsePrompt", "DivideAndBind"):
        editor.page.evaluate("kind => { app.graph.add(LiteGraph.createNode(kind)) }", f"FRAP{kind}")
    editor.set(None, save_as="%date:yyyy%/cat", control_after_generate="fixed")
    before, _ = editor.export()
    editor.run()
    panel = editor.panel("FRAPInspect")
    expect(panel).to_contain_text(re.compile(r"Saved as 20\d\d/cat_00001.safetensors"))
    expect(panel).to_contain_text("cat (teal): ")
    after, prompt = editor.export()
    assert "frap_panel" not in json.dumps([after, prompt])
    assert _values(after) == _values(before)

    editor.page.evaluate(
        """() => { for (const node of app.graph.nodes.filter(n => n.type.startsWith("FRAP")))
            for (const w of node.widgets.filter(w => w.name != "frap_panel"))
                w.value = w.options.values?.at(-1) ?? {
                    number: w.value == w.options.max ? w.options.min : Math.min(w.options.max, 1e6),
                    boolean: !w.value,
                    string: `${w.name}\\n<é>`,
                }[typeof w.value] }"""
    )
    changed, prompt = editor.export()
    assert _values(changed) != _values(after)
    editor.command("Comfy.NewBlankWorkflow")
    editor.load(changed)
    assert editor.export()[1] == prompt


def _values(workflow):
    return {
        node["id"]: (node.get("widgets_values") or [], node["properties"])
        for node in workflow["nodes"]
    }
