// Which run each workflow tab shows. The server holds what happened in a run: the page knows only
// which tab queued it, and what that tab's texts were then.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { allNodes, findNode, textsOf, withContainers } from "./graph.js";
import { announce, request } from "./server.js";

const STORAGE = "FRAP.lastRuns";

const waiting = new Map(); // by run id: where a run that has not started was queued
const shown = new WeakMap(); // by tab: its last run
const unfinished = new Map(); // by run id

const activeTab = () => app.extensionManager.workflow.activeWorkflow;

/** Two tabs that were opened from one picture share a workflow id, so the tab itself is kept. */
function here() {
  const texts = Object.fromEntries([...allNodes()].map(([id, node]) => [id, textsOf(node)]));
  return { tab: activeTab(), workflow: app.graph.id, texts };
}

class Run {
  static #count = 0;
  order = Run.#count++;
  status = "running";
  error = null;
  records = [];
  #loading = false;
  #outdated = false;

  constructor(id, { tab, path, workflow, texts }, earlier) {
    Object.assign(this, { id, tab, path, workflow, texts, earlier: earlier?.records ?? [] });
    unfinished.set(id, this);
  }

  /** One request at a time, however fast the steps come. */
  async load() {
    this.#outdated = true;
    if (this.#loading) return;
    this.#loading = true;
    while (this.#outdated) {
      this.#outdated = false;
      this.#take(await request(`/frap/runs/${encodeURIComponent(this.id)}`));
    }
    this.#loading = false;
  }

  #take(answer) {
    if (answer?.status !== "running") unfinished.delete(this.id);
    if (answer?.workflow !== this.workflow) return;
    // Until this run has reached a node, what the last one showed there stays, greyed.
    const unreached = ({ node }) => !answer.records.some((record) => record.node === node);
    const kept = answer.status === "done" ? [] : this.earlier.filter(unreached);
    this.records = [...answer.records, ...kept.map((record) => ({ ...record, old: true }))];
    Object.assign(this, { status: answer.status, error: answer.error });
    if (shown.get(this.tab)?.order > this.order) return;
    shown.set(this.tab, this);
    store(this);
    announce();
  }

  /** Whether the prompt that a record is about has been rewritten since. */
  isStale({ sources, old }) {
    const changed = (id) => this.texts[id] !== textsOf(findNode(id));
    return Boolean(old) || sources.flatMap(withContainers).some(changed);
  }
}

const stored = () => JSON.parse(sessionStorage.getItem(STORAGE)) ?? [];

/** For after a reload. A closed tab's run is dropped, as a new tab may get its name. */
function store(run) {
  const { id, workflow, texts, tab } = run;
  if (run.path === tab.path) return;
  const open = app.extensionManager.workflow.openWorkflows.map((other) => other?.path);
  const others = stored().filter(({ path }) => path !== tab.path && open.includes(path));
  run.path = tab.path;
  try {
    const runs = [...others, { path: tab.path, id, workflow, texts }];
    sessionStorage.setItem(STORAGE, JSON.stringify(runs));
  } catch {
    // The browser's storage is full, so this run will not outlast a reload.
  }
}

/** The last run of the tab in front. */
export function lastRun() {
  const tab = activeTab();
  if (tab && !shown.has(tab)) {
    shown.set(tab, undefined);
    const last = stored().find(({ path }) => path === tab.path);
    if (last) new Run(last.id, { ...last, tab }).load();
  }
  const run = shown.get(tab);
  if (run?.workflow !== app.graph.id) return;
  store(run); // again, if saving has renamed the tab
  return run;
}

export function followRuns() {
  api.addEventListener("promptQueued", async () => {
    const origin = here();
    const queue = await request("/queue");
    for (const [, id, , extra] of queue?.queue_pending ?? []) {
      if (extra?.client_id === api.clientId && !waiting.has(id)) waiting.set(id, origin);
    }
  });
  api.addEventListener("execution_start", ({ detail: { prompt_id: id } }) => {
    const origin = waiting.get(id) ?? here();
    waiting.delete(id);
    if (origin.tab) new Run(id, origin, shown.get(origin.tab)).load();
  });
  // The queue's status changes once a run's ending is in the history.
  for (const event of ["frap.record", "status"]) {
    api.addEventListener(event, () => unfinished.forEach((run) => run.load()));
  }
}
