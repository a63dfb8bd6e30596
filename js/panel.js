// The area at the foot of a node. It knows nothing of runs: it shows the sections that it is given.
import { app } from "../../scripts/app.js";
import { element } from "./dom.js";
import { announce } from "./server.js";

const MARGIN = 6;
const panels = new WeakMap();

export class Panel {
  static of(node) {
    return panels.get(node);
  }

  /** The node's panel, added on first use. */
  static on(node) {
    if (!panels.has(node)) panels.set(node, new Panel(node));
    return panels.get(node);
  }

  /** What the user has chosen to look at. */
  view = {};
  #node;
  #drawn = new Map();
  #content = element("div", { className: "frap-content" });
  #outer = element("div", { className: "frap-panel" }, this.#content);

  constructor(node) {
    this.#node = node;
    // Never under both margins: the host would give the element a negative height, which the
    // browser reads as the whole window's.
    let height = 2 * MARGIN;
    const widget = node.addDOMWidget("frap_panel", "frap_panel", this.#outer, {
      serialize: false, // out of the queued prompt
      hideInPanel: true, // out of the properties panel
      margin: MARGIN,
      getMinHeight: () => height,
      getMaxHeight: () => height,
    });
    widget.serialize = false; // out of the saved workflow
    new ResizeObserver(() => {
      if (!this.#content.offsetWidth) return; // hidden: collapsed, or zoomed out
      height = this.#content.offsetHeight + 2 * MARGIN;
      if (!LiteGraph.vueNodesMode) node.expandToFitContent();
      node.setDirtyCanvas(true, true);
    }).observe(this.#content);
  }

  choose(view) {
    Object.assign(this.view, view);
    announce();
  }

  /**
   * Each section is [draw, data], for `draw(data, panel)`. One whose data is unchanged keeps its
   * elements, so a click on it is not lost while another section follows the steps.
   */
  show(sections) {
    const drawn = new Map();
    for (const [draw, data] of sections) {
      const key = draw.name + JSON.stringify(data);
      drawn.set(key, this.#drawn.get(key) ?? draw(data, this));
    }
    for (const [key, old] of this.#drawn) if (!drawn.has(key)) old.remove();
    [...drawn.values()].forEach((section, index) => {
      const there = this.#content.children[index] ?? null;
      if (there !== section) this.#content.insertBefore(section, there);
    });
    this.#drawn = drawn;
    this.#mount();
  }

  /**
   * Nodes 2.0 mounts a widget's element once. After an undo or a change of tab it still holds the
   * panel of the node that had this id before, and early versions miss a widget that comes late.
   */
  #mount() {
    if (!LiteGraph.vueNodesMode || this.#node.graph !== app.canvas.graph) return;
    const drawn = document.querySelector(`.lg-node[data-node-id="${this.#node.id}"]`);
    const panels = [...(drawn?.querySelectorAll(".frap-panel") ?? [])];
    if (panels.includes(this.#outer)) return;
    if (panels.length) panels[0].replaceWith(this.#outer);
    else drawn?.querySelector(".lg-node-widgets")?.after(this.#outer);
  }
}
