// The front-end extension: keeps every node's panel in step with its tab's last run.
import { app } from "../../scripts/app.js";
import { element } from "./dom.js";
import { allNodes, findNode, isFed, widgetOf } from "./graph.js";
import { Panel } from "./panel.js";
import { followRuns, lastRun } from "./runs.js";
import { line, runSections } from "./sections.js";
import { changes } from "./server.js";
import { presetSections } from "./settings.js";

/** The host has no event for a bypass, a typed letter or an opened picture, so the page looks. */
const REFRESH_MS = 250;
const TOAST_MS = 30_000;
const WIDTH = 340;
const TEXT_HEIGHTS = { text: 110, objects: 60 };
const READERS = ["FRAPEnable", "FRAPParsePrompt"];

const isOurs = (node) => node.comfyClass?.startsWith("FRAP");

function refresh() {
  const run = lastRun();
  const records = Map.groupBy(run?.records ?? [], (record) => findNode(record.shown_on));
  const failed = findNode(run?.error?.node);
  const nodes = [...allNodes()];
  const image = newlyOpenedImage(nodes);
  for (const [id, node] of nodes) {
    const panel = records.has(node) || node === failed ? Panel.on(node) : Panel.of(node);
    if (!panel) continue;
    panel.view.image = image ?? panel.view.image;
    const error = node === failed && run.error.text;
    const sections = run ? runSections(run, records.get(node) ?? [], error, panel.view) : [];
    if (node.comfyClass === "FRAPSettings") sections.unshift(...presetSections(id));
    if (!sections.length && READERS.includes(node.comfyClass)) {
      sections.push(line("hint", "Run the workflow to see the prompt's objects here."));
    }
    if (isOurs(node) && isFed(id, "settings")) {
      sections.unshift(line("hint", "FRAP Settings is in force, in place of preset."));
    }
    panel.show(sections);
  }
  if (run && run.status !== "running") toastHiddenNotes(run);
}

const openImages = new WeakMap();

/** The index of a batch's picture that the user has just opened, on any node. */
function newlyOpenedImage(nodes) {
  let opened;
  for (const [, node] of nodes.filter(([, node]) => node.imgs?.length > 1)) {
    if (node.imageIndex !== openImages.get(node)) opened ??= node.imageIndex;
    openImages.set(node, node.imageIndex);
  }
  return opened;
}

const toasted = new WeakMap();

/** A subgraph hides its nodes' panels. A note that the tab's last run also had is not repeated. */
function toastHiddenNotes(run) {
  const hidden = ({ shown_on: id }) => id.includes(":") && findNode(id)?.graph !== app.canvas.graph;
  const earlier = toasted.get(run.tab);
  if (earlier?.id === run.id) return;
  const notes = new Set(run.records.filter(hidden).flatMap((record) => record.notes));
  toasted.set(run.tab, { id: run.id, notes });
  for (const detail of [...notes].filter((note) => !earlier?.notes.has(note))) {
    app.extensionManager.toast.add({ severity: "info", summary: "FRAP", detail, life: TOAST_MS });
  }
}

/** Save Image's %date:yyyy-MM-dd% and %Node.widget% are resolved by the page. */
function expandTokens(widget) {
  const expand = window.comfyAPI?.utils?.applyTextReplacements;
  if (widget && expand) widget.serializeValue = () => expand(app, widget.value);
}

app.registerExtension({
  name: "FRAP",
  setup() {
    const href = new URL("frap.css", import.meta.url);
    document.head.append(element("link", { rel: "stylesheet", href }));
    followRuns();
    changes.addEventListener("change", () => queueMicrotask(refresh));
    setInterval(refresh, REFRESH_MS);
  },
  nodeCreated(node) {
    if (!isOurs(node)) return;
    Panel.on(node);
    expandTokens(widgetOf(node, "save_as"));
    for (const [name, height] of Object.entries(TEXT_HEIGHTS)) {
      const widget = widgetOf(node, name);
      if (widget) widget.options.getMinHeight = () => height; // or a long panel takes its room
    }
    const { computeSize } = node;
    node.computeSize = function (...args) {
      const size = computeSize.apply(this, args);
      size[0] = Math.max(size[0], WIDTH);
      return size;
    };
    node.setSize(node.computeSize());
  },
});
