// The front-end extension: routes the server's events to the nodes' panels.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { after, element, isLinked, widgetOf } from "./dom.js";
import { Panel } from "./panel.js";
import { recall } from "./recall.js";

const TEXT_HEIGHT = 110;
const DISPLAYING = ["FRAPKSampler", "FRAPSelectLatent", "FRAPGetTrace", "FRAPInspect"];

/** The node for an id such as "7", "12:7" (inside subgraph node 12) or "<subgraph's id>:7". */
function findNode(id) {
  const path = String(id).split(":");
  const last = path.pop();
  const enter = (graph, step) => app.graph.subgraphs.get(step) ?? graph?.getNodeById(step)?.subgraph;
  return path.reduce(enter, app.graph)?.getNodeById(last);
}

function showOutput(id, output) {
  const node = findNode(id);
  if (output?.frap && node?.comfyClass?.startsWith("FRAP")) {
    Panel.on(node).replace(output.frap.map((text) => JSON.parse(text)));
  }
}

/** Undo, and a return to a workflow's tab, make new nodes. The host keeps their outputs. */
function restoreOutputs() {
  for (const [id, output] of Object.entries(app.nodeOutputs ?? {})) showOutput(id, output);
}

async function recallReading(id) {
  const node = findNode(id);
  if (node?.comfyClass !== "FRAPParsePrompt" || Panel.of(node).isCurrent) return;
  const output = await recall(node);
  if (output && !Panel.of(node).isCurrent) showOutput(id, (app.nodeOutputs[id] = output));
}

/** Live events also reach nodes of other packs, which have no output of ours to end them. */
function followRuns() {
  let running, workflow;
  const inThisTab = () => !workflow || workflow === app.graph.id;
  api.addEventListener("execution_start", () => (workflow = undefined));
  api.addEventListener("frap.live", ({ detail }) => {
    workflow = detail.workflow;
    const node = detail.kind && inThisTab() && findNode(detail.node);
    if (!node) return;
    running = Panel.on(node);
    running.add(detail);
  });
  api.addEventListener("executing", ({ detail }) => {
    running?.finish();
    running = undefined;
    if (detail && inThisTab()) Panel.of(findNode(detail))?.restart();
  });
  for (const stop of ["execution_interrupted", "execution_error"]) {
    api.addEventListener(stop, () => (running = undefined));
  }
  api.addEventListener("executed", ({ detail }) => {
    if (inThisTab()) showOutput(detail.node, detail.output);
    else delete detail.output?.frap; // the host has filed it under this tab's node of that id
  });
  api.addEventListener("execution_cached", ({ detail }) => detail.nodes.forEach(recallReading));
}

function greyPresetUnderSettings(node) {
  const preset = widgetOf(node, "preset");
  if (!preset) return;
  const update = () => {
    preset.disabled = preset.options.disabled = isLinked(node, "settings");
  };
  after(node, "onConnectionsChange", update);
  after(node, "onConfigure", update);
}

app.registerExtension({
  name: "FRAP",
  setup() {
    const href = new URL("frap.css", import.meta.url);
    document.head.append(element("link", { rel: "stylesheet", href }));
    followRuns();
  },
  nodeCreated(node) {
    if (!node.comfyClass?.startsWith("FRAP")) return;
    greyPresetUnderSettings(node);
    // From the start, because early versions of the Vue renderer miss a widget that comes later.
    if (DISPLAYING.includes(node.comfyClass)) Panel.on(node);
    if (node.comfyClass === "FRAPParsePrompt") {
      const panel = Panel.on(node, "Run the workflow to see the prompt's objects here.");
      widgetOf(node, "text").options.getMinHeight = () => TEXT_HEIGHT; // or a long panel takes it
      for (const name of ["text", "objects"]) {
        after(widgetOf(node, name), "callback", () => panel.draw());
      }
      after(node, "onConnectionsChange", () => panel.draw());
    }
  },
  afterConfigureGraph: restoreOutputs,
  onNodeOutputsUpdated: restoreOutputs,
});
