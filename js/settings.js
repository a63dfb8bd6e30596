// The buttons that fill FRAP Settings with a preset's values.
import { switcher } from "./dom.js";
import { controlOf, setValues } from "./graph.js";
import { announce, known } from "./server.js";

const presets = () => known("/frap/presets") ?? {};

export function presetSections(id) {
  const holds = ([name, value]) => controlOf(id, name)?.value === value;
  const pressed = Object.values(presets()).findIndex((values) => Object.entries(values).every(holds));
  return [[drawPresets, { id, names: Object.keys(presets()), pressed }]];
}

function drawPresets({ id, names, pressed }) {
  return switcher("Start from", names, pressed, (index) => {
    const values = Object.entries(presets()[names[index]]);
    setValues(...values.map(([name, value]) => [controlOf(id, name), value]));
    announce();
  });
}
