// The prompt with its objects marked, and the clicks that correct it. A click is one line of the
// `objects` syntax, which the server adds and reads: the page has no parser of its own.
import { chip, element, link } from "./dom.js";
import { controlOf, setValues } from "./graph.js";
import { announce, known, remember, request } from "./server.js";

const ROUTE = "/frap/reading";

/** The run's reading, or what the next run will read now that `objects` has changed. */
export function presentReading(reading, record, run) {
  if (run.isStale(record)) return { reading, state: { problem: "Changed. Run again to refresh." } };
  const id = record.shown_on;
  const objects = controlOf(id, "objects")?.value;
  if (objects === undefined) return { reading, state: {} };
  const text = reading.spans.map((span) => span.text).join("");
  const editor = { id, text, language_model: controlOf(id, "language_model")?.value };
  if (objects.trim() === reading.typed.trim()) return { reading, editor, state: {} };
  const answer = known(ROUTE, question(editor, objects));
  if (answer?.reading) return { reading: answer.reading, editor, state: { edited: true } };
  return { reading, editor, state: { problem: answer?.error ?? "objects has changed." } };
}

const question = ({ text, language_model }, objects) => ({ text, language_model, objects });

let clicks = Promise.resolve();

/** Add a line to `objects`, after any earlier click has been answered. */
export function edit(editor, line) {
  clicks = clicks.then(async () => {
    const objects = controlOf(editor.id, "objects");
    const answer = await request(ROUTE, { ...question(editor, objects?.value), line });
    if (!answer?.reading) return;
    remember(ROUTE, question(editor, answer.reading.typed), answer);
    setValues([objects, answer.reading.typed]);
    announce();
  });
}

export function drawPrompt({ reading, editor, tying, problem, edited }, panel) {
  const usable = !problem && editor;
  const word = (span) => drawWord(span, usable && ((event) => click(span, event)));
  const click = (span, { shiftKey }) => {
    const owner = tying ?? (shiftKey ? nearestObject(reading, span) : undefined);
    panel.choose({ tying: undefined });
    if (owner) edit(editor, `+${owner}: ${span.as_modifier}`);
    else edit(editor, `${span.role ? "-" : "+"}${span.ref}`);
  };

  let hint = edited ? "Edited. The next run follows this." : "Click a word to add or drop it.";
  if (tying) hint = `Click a word that describes “${tying}”.`;
  if (!editor) hint = "objects comes from another node.";
  const typed = editor && (problem || reading.typed.trim());
  const reset = () => {
    setValues([controlOf(editor.id, "objects"), ""]);
    announce();
  };
  const skipped = reading.skipped.length && `Not used for this prompt: ${reading.skipped.join("; ")}`;
  return element(
    "div",
    {},
    element("p", { className: `frap-prompt ${problem ? "frap-stale" : ""}` }, reading.spans.map(word)),
    element("p", { className: "frap-hint" }, problem ?? hint, typed && link("Clear edits", reset)),
    !problem && skipped && element("p", { className: "frap-hint" }, skipped),
  );
}

const TITLES = {
  noun: "An object. Click to drop it.",
  modifier: "Describes the objects with these numbers. Click to untie it.",
  plain: "Click to make it an object. Shift-click to tie it to the nearest object.",
};

function drawWord({ text, ref, role, objects }, onclick) {
  if (!ref || !onclick) return role ? chip(text, role, objects) : text;
  if (role) return chip(text, role, objects, { title: TITLES[role], onclick });
  return element("button", { className: "frap-word", title: TITLES.plain, onclick }, text);
}

/** Its name. Of two at one distance, the later: a modifier usually comes first. */
function nearestObject({ spans, names }, span) {
  const distance = (other) => Math.abs(spans.indexOf(other) - spans.indexOf(span) - 0.25);
  const nouns = spans.filter((other) => other.role === "noun" && other !== span);
  return names[nouns.sort((a, b) => distance(a) - distance(b))[0]?.objects[0]];
}
