// FRAP Parse Prompt's display: the prompt with its objects marked, and clicks that edit them.
import { app } from "../../scripts/app.js";
import { chip, element, isLinked, widgetOf } from "./dom.js";
import { Placement, parse } from "./objects.js";

/** Wildcards and comments, which the front end resolves before the server sees the text. */
const DYNAMIC = /\{|\/\/|\/\*/;
const TITLES = {
  noun: "An object. Click to drop it.",
  modifier: "Describes the object with this number. Click to untie it.",
  plain: "Click to make it an object. Shift-click to tie it to the nearest object.",
};

export function drawReading(node, reading) {
  const read = new Placement(reading.spans, parse(reading.objects));
  const linked = isLinked(node, "objects");
  const placement = sameText(node, reading) && (linked ? read : current(node, reading, read));
  const edit = placement && !linked && ((text) => setObjects(node, text));
  const words = reading.spans.map((span, i) => drawSpan(span, i, placement || read, edit));
  const className = placement ? "frap-prompt" : "frap-prompt frap-stale";

  let hint = "Click a word to add or drop it.";
  if (linked) hint = "objects comes from another node.";
  if (!placement) hint = "Changed. Run again to refresh.";
  const reset =
    !linked &&
    widgetOf(node, "objects").value.trim() &&
    element("button", { onclick: () => setObjects(node, "") }, "Find automatically");
  return [element("p", { className }, words), element("p", { className: "frap-hint" }, hint, reset)];
}

function sameText(node, reading) {
  const text = widgetOf(node, "text").value;
  const read = reading.spans.map((span) => span.text).join("");
  return text === read || isLinked(node, "text") || DYNAMIC.test(text);
}

/** What the objects widget says now, unless only the server can tell. */
function current(node, reading, read) {
  const typed = widgetOf(node, "objects").value.trim();
  if (typed === reading.typed.trim()) return read;
  const edited = new Placement(reading.spans, parse(typed));
  return typed && edited.unplaced.every((name) => read.unplaced.includes(name)) && edited;
}

function drawSpan({ text, ref }, index, placement, edit) {
  const { role, object } = placement.roles.get(index) ?? {};
  if (!ref || !edit) return role ? chip("span", text, role, object) : text;
  if (role) {
    const onclick = () => edit(placement.drop(index));
    return chip("button", text, role, object, { title: TITLES[role], onclick });
  }
  const onclick = ({ shiftKey }) => edit(shiftKey ? placement.tie(index) : placement.add(index));
  return element("button", { className: "frap-word", title: TITLES.plain, onclick }, text);
}

/** As one step of the undo history. The widget's callback redraws the panel. */
function setObjects(node, text) {
  app.canvas.emitBeforeChange();
  widgetOf(node, "objects").value = text;
  app.canvas.emitAfterChange();
}
