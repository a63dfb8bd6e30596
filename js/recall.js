// Older hosts say nothing of a cached node, so after a reload FRAP Parse Prompt would stay blank.
import { api } from "../../scripts/api.js";
import { widgetOf } from "./dom.js";

const RUNS = 200;
const INPUTS = ["text", "objects", "language_model"];

/** The latest output, in the server's history, of a node with this one's type and values. */
export async function recall(node) {
  const history = await (await api.fetchApi(`/history?max_items=${RUNS}`)).json();
  const alike = (other) =>
    other?.class_type === node.comfyClass &&
    INPUTS.every((name) => other.inputs[name] === widgetOf(node, name).value);
  return Object.values(history)
    .flatMap(({ prompt, outputs }) => Object.entries(outputs).filter(([id]) => alike(prompt[2][id])))
    .at(-1)?.[1];
}
