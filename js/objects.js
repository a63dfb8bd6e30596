// A row for each object: its words, its role, how present it is, and the buttons that edit it.
import { chip, element } from "./dom.js";
import { edit } from "./reading.js";

const PUSHES = [1, 1.5, 2];
const NEXT_ROLE = { independent: "belongs", belongs: "scene", scene: "independent" };
const ROLES =
  "A separate thing competes with the others for a place. A part, or a thing worn or held, may " +
  "share its owner's. A scene or an uncounted thing may be anywhere.";

export function drawObjects(data, panel) {
  const { objects, step, presence, grey } = data;
  const [weight, ...others] = new Set(data.weights?.map((value) => value.toFixed(2)));
  const weights = others.length ? data.weights : undefined;
  const common = !weights && weight !== "1.00" && `every word ×${weight} · `;
  const head = presence && element("caption", {}, common, `presence at step ${step}`);
  const row = (object, index) =>
    element(
      "tr",
      {},
      element("td", {}, drawWords({ ...data, weights }, index, panel)),
      element("td", {}, drawRole(data, index)),
      element("td", {}, drawPush(data, index)),
      presence && element("td", {}, drawPresence(presence[index])),
    );
  const className = `frap-objects ${grey ? "frap-stale" : ""}`;
  return element("table", { className }, head, objects.map(row));
}

const drawPresence = (value) => [element("progress", { value }), ` ${value.toFixed(2)}`];

/** The noun, its modifiers, and a button for another. A weight that they share shows once. */
function drawWords({ objects, weights, reading, editor, tying }, index, panel) {
  const name = reading?.names[index];
  const weight = (position) => weights && ` ×${weights[position].toFixed(2)}`;
  const shown = (position) => weight(position) !== (position === index ? " ×1.00" : weight(index));
  const word = (text, role, position, properties) =>
    element(
      "span",
      { className: "frap-weighted" },
      chip(text, role, [index], properties),
      shown(position) && weight(position),
    );
  const untie = (text) => {
    const span = editor && reading.spans.find((s) => s.objects.includes(index) && s.text === text);
    const onclick = () => edit(editor, `-${name}: ${span.as_modifier}`);
    return span ? { title: "Click to untie it from this object.", onclick } : {};
  };
  // The weights are every noun's, then every modifier's.
  const first = objects.length + objects.slice(0, index).flatMap((o) => o.modifiers).length;
  const more = {
    className: "frap-small",
    title: `Give “${name}” a modifier`,
    ariaPressed: tying === name,
    onclick: () => panel.choose({ tying: tying === name ? undefined : name }),
  };
  return [
    word(objects[index].noun, "noun", index),
    ...objects[index].modifiers.map((text, i) => word(text, "modifier", first + i, untie(text))),
    editor && element("button", more, "+"),
  ];
}

function drawRole({ objects, reading, editor }, index) {
  const { role, owner, number } = objects[index];
  const places = number === 1 ? "separate" : number ? `${number} separate` : "uncounted";
  const belongs = owner === null ? "part or held" : `with ${objects[owner].noun}`;
  const text = { independent: places, belongs, scene: "scene" }[role];
  if (!editor) return element("span", { className: "frap-role", title: ROLES }, text);
  const onclick = () => edit(editor, `+${reading.names[index]} [${NEXT_ROLE[role]}]`);
  const title = `${ROLES} Click to change it.`;
  return element("button", { className: "frap-role frap-small", title, onclick }, text);
}

function drawPush({ objects, reading, editor }, index) {
  const { push } = objects[index];
  if (!editor) return push !== 1 && `*${push}`;
  const next = PUSHES.find((factor) => factor > push) ?? 1;
  const name = reading.names[index];
  const properties = {
    className: "frap-small",
    title: next === 1 ? `Stop pushing “${name}”` : `Push “${name}” harder`,
    ariaPressed: push !== 1,
    onclick: () => edit(editor, `+${name}*${next}`),
  };
  return element("button", properties, push === 1 ? "push" : `*${push}`);
}
