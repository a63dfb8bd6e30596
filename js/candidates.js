// The starting noises that were tried, and the click that pins one.
import { api } from "../../scripts/api.js";
import { element, link } from "./dom.js";
import { controlOf, findNode, setValues, widgetOf } from "./graph.js";
import { announce } from "./server.js";

/** `pick` is that widget's text, or undefined where a click cannot set it. */
export function drawCandidates(data) {
  const { chosen, tried, losses, picker, pick, image, grey } = data;
  const winner = chosen[image];
  const own = winner === 0 ? " (the seed's own noise)" : "";
  const result = tried
    ? `Candidate ${winner} won${own}, of ${tried} tried.`
    : `Candidate ${winner} was picked${own}, with no search.`;
  const unpin = () => {
    setValues([controlOf(picker, "pick"), ""]);
    announce();
  };
  const tiles = losses[image].map((loss, number) => drawCandidate(data, number, loss));
  const hint = pick?.trim()
    ? ["Pinned: runs draw it with no search.", link("Unpin", unpin)]
    : pick !== undefined && tiles.length && "Lower is better. Click one to pin it and fix the seed.";
  return element(
    "div",
    { className: grey ? "frap-stale" : "" },
    element("p", { className: "frap-choice" }, result),
    element("div", { className: "frap-candidates" }, tiles),
    hint && element("p", { className: "frap-hint" }, hint),
  );
}

/** For each image, the candidate that `pick` names. One number serves a whole batch. */
function pinned({ pick, chosen }) {
  const numbers = pick?.match(/\d+/g)?.map(Number) ?? [];
  return chosen.map((_, image) => numbers[numbers.length === 1 ? 0 : image]);
}

function drawCandidate(data, number, loss) {
  const { chosen, previews, losses, image, pick } = data;
  const properties = {
    className: `frap-candidate ${number === chosen[image] ? "frap-chosen" : ""}`,
    ariaLabel: `Candidate ${number}`,
    ariaPressed: pinned(data)[image] === number,
    disabled: pick === undefined,
    onclick: () => pin(data, number),
  };
  const picture = previews && drawPreview(previews, [number, image], [losses[0].length, losses.length]);
  const score = loss === null ? "–" : loss.toPrecision(3);
  const caption = element("span", {}, element("b", {}, `#${number}`), ` ${score}`);
  return element("button", properties, picture, caption);
}

/** One cell of the picture that holds every preview. */
function drawPreview({ filename, width, height }, cell, cells) {
  const src = api.apiURL(`/view?${new URLSearchParams({ filename, type: "temp" })}`);
  const picture = element("img", { src, alt: "", draggable: false });
  const [across, down] = cells.map((count) => `${100 * count}%`);
  const [left, top] = cell.map((index) => `${-100 * index}%`);
  Object.assign(picture.style, { width: across, height: down, left, top });
  const frame = element("div", { className: "frap-preview" }, picture);
  frame.style.aspectRatio = `${width} / ${height}`;
  return frame;
}

/** A candidate belongs to its seed, which the host may have changed since the run. */
function pin(data, number) {
  const picks = pinned(data).map((earlier, image) => earlier ?? data.chosen[image]);
  const seeds = data.seeds.flatMap(([id, name, value]) => {
    const widget = controlOf(id, name);
    const modes = [widget, widgetOf(findNode(id), name)].map((w) => w?.linkedWidgets?.[0]);
    return [[widget, value], ...modes.map((mode) => [mode, "fixed"])];
  });
  setValues([controlOf(data.picker, "pick"), picks.with(data.image, number).join(", ")], ...seeds);
  announce();
}
