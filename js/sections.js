// What a node shows, worked out afresh from its tab's last run and the workflow as it is now.
import { drawCandidates } from "./candidates.js";
import { element, switcher } from "./dom.js";
import { controlOf } from "./graph.js";
import { drawObjects } from "./objects.js";
import { drawPrompt, presentReading } from "./reading.js";

const ENDINGS = {
  cancelled: "Cancelled. Any picture on show may be from an earlier run.",
  failed: "The run failed. Any picture on show may be from an earlier run.",
};

export const drawLine = ({ kind, text }) => element("p", { className: `frap-${kind}` }, text);
export const line = (kind, text) => [drawLine, { kind, text }];

/** Numbered from 1, as the host numbers a batch. */
function drawSwitcher({ caption, name, count, shown }, panel) {
  const labels = Array.from({ length: count }, (_, index) => String(index + 1));
  return switcher(caption, labels, shown, (index) => panel.choose({ [name]: index }));
}

const switchers = (data) => (data.count > 1 ? [[drawSwitcher, data]] : []);
const isSampling = (record) => record.chosen || Object.keys(record.steps).length;
const alike = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** `records` are those of `run` that show on one node, and `error` one that it raised. */
export function runSections(run, records, error, view) {
  const detailed = records.filter((record) => isSampling(record) || record.readings.length);
  const latest = run.status === "running" ? detailed.findLastIndex((record) => !record.old) : 0;
  const shown = Math.min(view.sampling ?? Math.max(latest, 0), detailed.length - 1);
  const record = detailed[shown];
  const readings = record?.readings.map((one) => presentReading(one, record, run)) ?? [];
  const replaced = record?.readings.flatMap((reading) => reading.notes) ?? [];
  const current = records.filter(({ old }) => !old);
  const notes = [
    ...readings.flatMap(({ reading }) => reading.notes),
    ...current.flatMap(({ notes }) => notes).filter((note) => !replaced.includes(note)),
  ];
  const ending = !error && records.length && ENDINGS[run.status];
  return [
    ...(error ? [line("error", error.trim())] : []),
    ...(ending ? [line("ending", ending)] : []),
    ...notes.map((note) => line("note", note)),
    ...switchers({ caption: "Sampling", name: "sampling", count: detailed.length, shown }),
    ...(record ? recordSections(record, readings, run, view) : []),
    ...current.filter((r) => r.summary).map(({ summary }) => line("summary", summary)),
    ...current.filter((r) => r.saved).map(({ saved }) => line("hint", `Saved as ${saved}`)),
  ];
}

function recordSections(record, readings, run, view) {
  const steps = Object.values(record.steps);
  const images = record.chosen?.length ?? steps[0]?.presence.length ?? 1;
  const image = Math.min(view.image ?? 0, images - 1);
  const grey = run.status in ENDINGS || run.isStale(record);
  const measured = ({ step, presence, weights }) => ({
    step,
    presence: presence[image],
    weights: weights[image],
  });
  const sections = readings.flatMap(({ reading, editor, state }) => {
    const same = (step) => alike(step.objects, reading.objects);
    const [step] = steps.some(same) ? steps.splice(steps.findIndex(same), 1) : [];
    const shared = { reading, editor, tying: editor && view.tying };
    const table = { ...shared, objects: reading.objects, grey, ...(step && measured(step)) };
    const prompt = [drawPrompt, { ...shared, ...state }];
    return table.objects.length ? [prompt, [drawObjects, table]] : [prompt];
  });
  if (!readings.length) {
    sections.push(...steps.map((s) => [drawObjects, { objects: s.objects, grey, ...measured(s) }]));
  }
  sections.push(...switchers({ caption: "Image", name: "image", count: images, shown: image }));
  if (record.chosen) {
    const { chosen, tried, losses, previews, picker, seeds } = record;
    const pick = record.old ? undefined : controlOf(picker, "pick")?.value;
    const data = { chosen, tried, losses, previews, picker, seeds, pick, image, grey };
    sections.push([drawCandidates, data]);
  }
  if (record.settings) sections.push(line("hint", `Ran with ${settingsName(record.settings)}.`));
  return sections;
}

const settingsName = (name) => (name === "custom" ? "custom settings" : `the ${name} preset`);
