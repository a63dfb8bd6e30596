// Reading and editing the open workflow. A node is named by its id in a run: "7", or "12:7" for
// node 7 inside the subgraph node 12.
import { app } from "../../scripts/app.js";

const SUBGRAPH_INPUT = "-10";
const ACTIVE = 0; // a node's mode, when it is neither muted nor bypassed
const EDITED_BY_CLICKS = /^(objects|pick)(_\d+)?$/;

export const widgetOf = (node, name) => node?.widgets?.find((widget) => widget.name === name);

/** Every node, as [id, node]. */
export function* allNodes(graph = app.graph, prefix = "") {
  for (const node of graph.nodes) {
    yield [`${prefix}${node.id}`, node];
    if (node.subgraph) yield* allNodes(node.subgraph, `${prefix}${node.id}:`);
  }
}

export function findNode(id) {
  const enter = (outer, step) => outer?.subgraph?.getNodeById(step);
  return id?.split(":").reduce(enter, { subgraph: app.graph });
}

const containerOf = (id) => id.split(":").slice(0, -1).join(":");

/** The node and the subgraph nodes around it. */
export const withContainers = (id) => (id ? [id, ...withContainers(containerOf(id))] : []);

/** Where a linked input comes from: a node's id, and for a subgraph's input also that input. */
function sourceOf(id, name) {
  const node = findNode(id);
  const link = node?.graph.links.get(node.inputs.find((input) => input.name === name)?.link);
  if (!link) return;
  const container = containerOf(id);
  if (String(link.origin_id) === SUBGRAPH_INPUT) {
    return { id: container, input: findNode(container).inputs[link.origin_slot].name };
  }
  return { id: container ? `${container}:${link.origin_id}` : String(link.origin_id) };
}

/** The widget in which a user types an input's value, unless another node computes it. */
export function controlOf(id, name) {
  const source = sourceOf(id, name);
  if (!source) return widgetOf(findNode(id), name);
  if (source.input) return controlOf(source.id, source.input);
  const node = findNode(source.id);
  return node?.type === "PrimitiveNode" ? node.widgets?.[0] : undefined;
}

/** Whether a node that will run feeds this input. */
export function isFed(id, name) {
  const source = sourceOf(id, name);
  if (!source) return false;
  if (source.input) return isFed(source.id, source.input);
  const node = findNode(source.id);
  return node?.type === "Reroute" ? isFed(source.id, node.inputs[0].name) : node?.mode === ACTIVE;
}

/** A hash of a node's text inputs as typed, before wildcards and comments are resolved. */
export function textsOf(node) {
  const value = (input) => input.link ?? widgetOf(node, input.name)?.value;
  const texts = node?.inputs?.filter((i) => i.type === "STRING" && !EDITED_BY_CLICKS.test(i.name));
  const mix = (hash, letter) => (Math.imul(hash, 131) + letter.codePointAt(0)) | 0;
  return [...JSON.stringify([node?.mode, texts?.map(value)])].reduce(mix, 0);
}

/** Set each [widget, value], as one step of the undo history. */
export function setValues(...changes) {
  app.canvas.emitBeforeChange();
  for (const [widget, value] of changes.filter(([widget]) => widget)) {
    widget.value = value;
    widget.callback?.(value);
  }
  app.canvas.emitAfterChange();
  app.canvas.setDirty(true, true);
}
