// A sampler's display: the chosen noise, each object's presence and each word's weight.
import { chip, element } from "./dom.js";

const ADVICE = "If so, try more candidates, a higher strength, the strong preset, or fewer objects.";
const range = (length) => Array.from({ length }, (_, index) => index);

/** One image of the batch is shown at a time: `pick(image)` asks for another. */
export function drawSampling({ choice, steps, done }, picked, pick) {
  const images = choice?.chosen.length ?? steps[0]?.presence.length ?? 0;
  const image = Math.min(picked, images - 1);
  return [
    ...(done ? steps.flatMap(drawWarnings) : []),
    images > 1 && drawImages(images, image, pick),
    choice && drawChoice(choice, image),
    ...steps.map((step) => drawStep(step, image, done)),
  ].filter(Boolean);
}

function drawWarnings({ words, faint }) {
  const names = faint[0].flatMap((_, object) => {
    const images = range(faint.length).filter((image) => faint[image][object]);
    const where = faint.length > 1 ? ` (image ${images.join(", ")})` : "";
    return images.length ? [`“${words[object]}”${where}`] : [];
  });
  const text = `${names.join(", ")} never took hold, and may be missing. ${ADVICE}`;
  return names.length ? [element("p", { className: "frap-note frap-warning" }, text)] : [];
}

function drawImages(images, shown, pick) {
  // The pointer going down counts too: while sampling, a button is replaced before it comes up.
  const button = (image) => {
    const show = () => pick(image);
    const properties = { ariaPressed: image === shown, onclick: show, onpointerdown: show };
    return element("button", properties, String(image));
  };
  return element("p", { className: "frap-images" }, "Image", range(images).map(button));
}

function drawChoice({ of, chosen, losses }, image) {
  const winner = chosen[image];
  const title = losses?.[image].map((loss, number) => `${number}: loss ${loss}`).join("\n") ?? "";
  const own = winner === 0 ? " (the seed's own noise)" : "";
  const text = `Candidate ${winner} won${own}, of ${of} tried.`;
  return element("p", { className: "frap-choice", title }, text);
}

function drawStep({ step, words, owners, weights, presence, faint }, image, done) {
  const objects = presence[image].length;
  const weighted = weights[image].some((weight) => weight !== 1); // latent nursing moves none
  const word = (index, role, object) =>
    element(
      "span",
      { className: "frap-weighted" },
      chip("span", words[index], role, object),
      weighted && ` ×${weights[image][index].toFixed(2)}`,
    );
  const row = (value, object) => {
    const modifiers = owners.flatMap((owner, i) =>
      owner === object ? [word(objects + i, "modifier", object)] : [],
    );
    const mark = done && faint[image][object] ? "⚠ " : "";
    return element(
      "tr",
      {},
      element("td", {}, word(object, "noun", object), modifiers),
      element("td", {}, mark, element("progress", { value }), ` ${value.toFixed(2)}`),
    );
  };
  const when = weighted ? `weight at step ${step}` : `step ${step}`;
  const titles = [when, "presence"].map((text) => element("th", {}, text));
  const head = element("tr", {}, titles);
  return element("table", { className: "frap-step" }, head, presence[image].map(row));
}
