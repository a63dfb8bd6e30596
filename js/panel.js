// The area at the foot of a node, which draws the events of nodes/display.py and host/notes.py.
import { element } from "./dom.js";
import { drawReading } from "./reading.js";
import { drawSampling } from "./sampling.js";

const MARGIN = 6;
const panels = new WeakMap();

export class Panel {
  static of(node) {
    return panels.get(node);
  }

  /** The node's panel, added on first use. */
  static on(node, placeholder) {
    if (!panels.has(node)) panels.set(node, new Panel(node, placeholder));
    return panels.get(node);
  }

  #events = new Map();
  #finished = false;
  #image = 0;
  #content = element("div", { className: "frap-content" });

  constructor(node, placeholder) {
    this.node = node;
    this.placeholder = placeholder;
    let height = 0;
    const outer = element("div", { className: "frap-panel" }, this.#content);
    const widget = node.addDOMWidget("frap_panel", "frap_panel", outer, {
      serialize: false, // out of the queued prompt
      margin: MARGIN,
      getMinHeight: () => height && height + 2 * MARGIN,
      getMaxHeight: () => height && height + 2 * MARGIN,
    });
    widget.serialize = false; // out of the saved workflow
    new ResizeObserver(() => {
      if (!this.#content.offsetWidth) return; // hidden: collapsed, or zoomed out
      height = this.#content.offsetHeight;
      node.setDirtyCanvas(true, true);
    }).observe(this.#content);
    this.draw();
  }

  /** Whether it shows a reading of the node's present text. */
  get isCurrent() {
    return Boolean(this.#content.querySelector(".frap-prompt:not(.frap-stale)"));
  }

  /** A later event takes the place of an earlier one about the same thing. */
  add(...events) {
    for (const event of events) {
      this.#events.set(`${event.kind} ${event.prompt ?? event.text}`, event);
    }
    this.draw();
  }

  /** The node runs again. A reading stays until the next one, as it marks itself when stale. */
  restart() {
    const readings = this.#all("reading");
    this.#events.clear();
    this.#finished = false;
    this.add(...readings);
  }

  finish() {
    this.#finished = true;
    this.draw();
  }

  replace(events) {
    this.#events.clear();
    this.#finished = true;
    this.add(...events);
  }

  draw() {
    const line = (className, text) => element("p", { className }, text);
    const pick = (image) => {
      this.#image = image;
      this.draw();
    };
    const run = { choice: this.#all("choice")[0], steps: this.#all("step"), done: this.#finished };
    const parts = [
      ...this.#all("note").map(({ text }) => line("frap-note", text)),
      ...this.#all("reading").flatMap((reading) => drawReading(this.node, reading)),
      ...drawSampling(run, this.#image, pick),
      ...this.#all("saved").map(({ file }) => line("frap-hint", `Saved as ${file}`)),
    ];
    if (!parts.length && this.placeholder) parts.push(line("frap-hint", this.placeholder));
    this.#content.replaceChildren(...parts);
  }

  #all(kind) {
    return [...this.#events.values()].filter((event) => event.kind === kind);
  }
}
