"""The nodes' displays, in the real front end."""

import json
import re

import pytest
from playwright.sync_api import expect

from .browser import example

PARSE, SAMPLER = "FRAPParsePrompt", "FRAPKSampler"
PROMPT = "a red cat and a blue bench"


@pytest.fixture
def basic(editor):
    return opened(editor, "SD1.5 basic")


def opened(editor, name, text=PROMPT):
    editor.load(example(name))
    editor.use_small_model()
    editor.set(PARSE, text=text)
    editor.set(None, seed=editor.fresh_seed(), candidates=2)
    return editor


def marked(panel):
    """Each marked word with its object's number, nouns in capitals."""
    return panel.locator(".frap-noun, .frap-modifier").evaluate_all(
        """words => words.map(word =>
            word.matches(".frap-noun") ? word.textContent.toUpperCase() : word.textContent)"""
    )


def click(panel, word, nth=0, **options):
    panel.get_by_role("button", name=re.compile(rf"^{word} ?\d*$")).nth(nth).click(**options)


def test_clicks_edit_the_objects_and_the_server_reads_them_as_shown(basic):
    basic.set(PARSE, text="a red cat and a red bench, another cat")
    basic.set(PARSE, objects="cat: red\nbench: red")
    basic.run()
    panel = basic.panel(PARSE)
    assert marked(panel) == ["red1", "CAT1", "red2", "BENCH2"]
    for word, options, objects in [
        ("cat", {"nth": 1}, "cat: red\nbench: red#2\ncat#2"),
        ("red", {}, "cat\nbench: red#2\ncat#2"),
        ("cat", {}, "bench: red#2\ncat#2"),
        ("red", {"modifiers": ["Shift"]}, "bench: red#2, red#1\ncat#2"),
    ]:
        click(panel, word, **options)
        assert basic.get(PARSE, "objects") == objects
    shown = ["red1", "red1", "BENCH1", "CAT2"]
    assert marked(panel) == shown
    basic.run()
    assert marked(panel) == shown
    assert marked(basic.panel(SAMPLER)) == ["BENCH1", "red1", "red1", "CAT2"]


def test_dropping_the_last_object_does_not_bring_back_the_found_ones(basic):
    basic.set(PARSE, text="a cat")
    basic.run()
    click(basic.panel(PARSE), "cat")
    assert basic.get(PARSE, "objects") == "(none)"
    basic.run()
    expect(basic.panel(SAMPLER)).to_contain_text("FRAP did nothing")
    click(basic.panel(PARSE), "Find automatically")
    assert basic.get(PARSE, "objects") == ""


def test_undo_takes_back_a_click_and_keeps_the_display(basic):
    basic.set(PARSE, text="a green cat and a blue bench")
    basic.run()
    click(basic.panel(PARSE), "bench")
    assert basic.get(PARSE, "objects") == "cat: green"
    basic.command("Comfy.Undo")
    assert basic.get(PARSE, "objects") == ""
    expect(basic.panel(PARSE).locator(".frap-noun")).to_have_text(["cat1", "bench2"])


def test_a_cached_prompt_is_shown_on_a_node_that_has_not_seen_it_read(basic):
    basic.set(PARSE, text="a grey cat")
    basic.run()
    cached = opened(basic, "hires fix", "a grey cat").run()["status"]["messages"][1][1]["nodes"]
    assert basic.id(PARSE) in cached
    expect(basic.panel(PARSE).locator(".frap-noun")).to_have_text(["cat1"])


def test_a_changed_prompt_cannot_be_clicked_until_it_is_read_again(basic):
    basic.set(PARSE, text="a pink cat")
    basic.run()
    panel = basic.panel(PARSE)
    basic.set(PARSE, text="a pink dog")
    expect(panel).to_contain_text("Run again")
    expect(panel.get_by_role("button")).to_have_count(0)


def test_html_in_a_prompt_stays_text(basic):
    text = "a cat <img src=x onerror=window.ran=1> <b>and</b> a bench &amp;"
    basic.set(PARSE, text=text, objects="cat\nimg src=x")
    basic.run()
    for kind in (SAMPLER, PARSE):
        panel = basic.panel(kind)
        expect(panel).to_contain_text("img src")
        expect(panel.locator("img, b")).to_have_count(0)
    assert (
        re.sub(r"(?<=cat)1|(?<=src=x)2", "", panel.locator(".frap-prompt").text_content()) == text
    )
    assert basic.page.evaluate("window.ran") is None


def test_the_sampler_shows_each_step_live_and_ends_on_the_reports_numbers(editor):
    opened(editor, "inspect").set("EmptyLatentImage", batch_size=2)
    editor.set(None, steps=6)
    editor.on(
        "FRAPInspect",
        """node => {
            const show = LiteGraph.createNode("PreviewAny")
            app.graph.add(show)
            node.connect(2, show, 0)
        }""",
    )
    editor.page.evaluate(
        """() => app.api.addEventListener("frap.live", ({ detail }) => {
            const sampler = app.graph.findNodesByType("FRAPKSampler")[0]
            const panel = sampler?.widgets.find(w => w.name == "frap_panel")
            const head = detail.kind == "step" && panel?.element.querySelector("th")
            if (head) (window.seen ??= []).push(head.textContent)
        })"""
    )
    entry = editor.run()
    report = json.loads(entry["outputs"][editor.id("PreviewAny")]["text"][0])
    steps = [step["step"] for step in report["images"][0]["steps"]]
    assert len(steps) > 1
    assert [int(head.split()[-1]) for head in editor.page.evaluate("window.seen")] == steps

    panel = editor.panel(SAMPLER)
    for number, image in enumerate(report["images"]):
        panel.get_by_role("button", name=str(number)).click()
        expect(panel).to_contain_text(f"Candidate {image['chosen']} won")
        last = image["steps"][-1]
        weights = [f"{last['weights'][report['tokens'].index(w)]:.2f}" for w in ("bench", "blue")]
        row = panel.locator("tr", has_text="bench").text_content()
        assert re.findall(r"\d\.\d\d", row) == [*weights, f"{last['presence'][1]:.2f}"]


def test_a_stock_sampler_shows_notes_until_it_runs_without_them(editor):
    opened(editor, "custom sampler", text="").run()
    note = "No objects were found"
    expect(editor.panel(PARSE)).to_contain_text(note)
    expect(editor.panel("SamplerCustomAdvanced")).to_contain_text(note)
    cached = editor.run()["status"]["messages"][1][1]["nodes"]
    assert editor.id("SamplerCustomAdvanced") in cached
    expect(editor.panel(PARSE)).to_contain_text(note)
    expect(editor.panel("SamplerCustomAdvanced")).to_contain_text(note)

    editor.set(PARSE, text=PROMPT)
    editor.run()
    panel = editor.panel("SamplerCustomAdvanced")
    expect(panel).not_to_contain_text(note)
    assert marked(panel) == ["CAT1", "red1", "BENCH2", "blue2"]


def test_a_run_draws_nothing_on_the_workflow_of_another_tab(editor):
    opened(editor, "custom sampler", text="")
    workflow, prompt = editor.export()
    opened(editor, "inspect")
    editor.run({"workflow": workflow, "output": prompt})
    assert editor.page.locator(".frap-note").count() == 0


def test_an_object_that_never_took_hold_is_named_with_what_to_try(editor):
    editor.load(example("SD1.5 basic"))
    editor.use_small_model("shapes", 144, 96, steps=20)
    editor.set(PARSE, text="a blue horse and a green car")  # words that the model never learnt
    editor.set(None, cfg=2, candidates=1, strength=0)
    [event] = [e for e in _events(editor, editor.run()) if e["kind"] == "step"]
    assert event["presence"][0][0] < 0.03 < 0.5 < event["presence"][0][1]
    warning = editor.panel(SAMPLER).locator(".frap-warning")
    expect(warning).to_have_text(re.compile("^“horse” never took hold.* try more candidates"))


def test_the_displays_work_in_the_other_node_renderer(editor):
    editor.setting("Comfy.VueNodes.Enabled", True)
    try:
        opened(editor, "SD1.5 basic", "a brown cat and a blue bench").run()
        expect(editor.panel(SAMPLER)).to_contain_text("of 2 tried")
        click(editor.panel(PARSE), "bench")
        node = editor.page.locator(f".lg-node[data-node-id='{editor.id(PARSE)}']")
        expect(node.locator("textarea").nth(1)).to_have_value("cat: brown")
    finally:
        editor.setting("Comfy.VueNodes.Enabled", False)


def test_preset_is_greyed_out_while_settings_is_connected(editor):
    greyed = "node => node.widgets.find(w => w.name == 'preset').disabled"
    opened(editor, "inspect")
    assert editor.on(SAMPLER, greyed)
    assert editor.export()[1][editor.id(SAMPLER)]["inputs"]["preset"] == "fast"
    editor.on("FRAPSettings", "node => node.disconnectOutput(0)")
    assert not editor.on(SAMPLER, greyed)


def test_a_saved_workflow_has_every_value_and_nothing_that_was_displayed(editor):
    opened(editor, "Divide and Bind", text="a teal cat").set(None, max_rounds=0)
    for kind in ("FRAPSettings", "FRAPApply", "FRAPSelectLatent", SAMPLER):
        editor.page.evaluate("kind => { app.graph.add(LiteGraph.createNode(kind)) }", kind)
    editor.set(None, save_as="kept/cat", control_after_generate="fixed")
    before, _ = editor.export()
    editor.run()
    expect(editor.panel("KSampler")).to_contain_text("teal")
    expect(editor.panel("FRAPInspect")).to_contain_text("Saved as kept/cat_00001.safetensors")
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


def _events(editor, entry):
    return map(json.loads, entry["outputs"][editor.id(SAMPLER)]["frap"])


def _values(workflow):
    return {
        node["id"]: (node.get("widgets_values") or [], node["properties"])
        for node in workflow["nodes"]
    }
