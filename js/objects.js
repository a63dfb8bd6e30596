// The `objects` input against a prompt's spans. The full syntax is frap_core/prompt/objects.py's:
// this reads the plain form that FRAP itself writes.

const NONE = "(none)";
const fold = (name) => name.toLowerCase().replace(/#1$/, "");
const stem = (name) => name.toLowerCase().replace(/#\d+$/, "");

/** Objects as `{ noun, modifiers }`, each a name such as "cat#2". */
export function parse(text) {
  const lines = text.split("\n").map((line) => line.trim());
  return lines
    .filter((line) => line && line !== NONE)
    .map((line) => {
      const [noun, ...rest] = line.split(":");
      const modifiers = rest.join(":").split(",").map((name) => name.trim());
      return { noun: noun.trim(), modifiers: modifiers.filter(Boolean) };
    });
}

function write(entries) {
  const line = ({ noun, modifiers }) => (modifiers.length ? `${noun}: ${modifiers.join(", ")}` : noun);
  return entries.map(line).join("\n") || NONE;
}

const nearest = (items, distance) => items.toSorted((a, b) => distance(a) - distance(b))[0];

/** Objects placed in a prompt. An edit gives the new text of `objects`. */
export class Placement {
  #spans;
  #entries;
  /** By the word without its number, the spans that hold it. */
  #places = new Map();
  /** By span, the `role` that it plays for an `object`. */
  roles = new Map();
  /** The names that no span answers to. */
  unplaced = [];

  constructor(spans, entries) {
    this.#spans = spans;
    this.#entries = entries;
    spans.forEach(({ ref }, index) => {
      if (ref && !this.#places.get(stem(ref))?.push(index)) this.#places.set(stem(ref), [index]);
    });
    entries.forEach(({ noun }, object) => {
      const index = this.#noun(noun);
      if (index === undefined || this.roles.has(index)) this.unplaced.push(noun);
      else this.roles.set(index, { role: "noun", object });
    });
    entries.forEach(({ noun, modifiers }, object) => {
      for (const name of modifiers) {
        const index = this.#modifier(name, noun);
        if (index === undefined) this.unplaced.push(name);
        else if (!this.roles.has(index)) this.roles.set(index, { role: "modifier", object });
      }
    });
  }

  add(index) {
    return write([...this.#entries, { noun: this.#spans[index].ref, modifiers: [] }]);
  }

  drop(index) {
    const { role, object } = this.roles.get(index);
    const kept = role === "noun" ? this.#entries.toSpliced(object, 1) : this.#entries;
    const without = ({ noun, modifiers }) => ({
      noun,
      modifiers: modifiers.filter((name) => this.#modifier(name, noun) !== index),
    });
    return write(kept.map(without));
  }

  /** Tie a word to the nearest object, and to the later of two. */
  tie(index) {
    const distance = ({ noun }) => Math.abs((this.#noun(noun) ?? Infinity) - index - 0.25);
    const owner = nearest(this.#entries, distance);
    const { ref } = this.#spans[index];
    const name = !ref.includes("#") && this.#places.get(stem(ref)).length > 1 ? `${ref}#1` : ref;
    const tied = (entry) => ({ ...entry, modifiers: [...entry.modifiers, name] });
    return write(this.#entries.map((entry) => (entry === owner ? tied(entry) : entry)));
  }

  #noun(name) {
    return this.#places.get(stem(name))?.find((i) => fold(this.#spans[i].ref) === fold(name));
  }

  /** Without a number, a modifier is the occurrence nearest to its noun, the earlier of two. */
  #modifier(name, noun) {
    if (name.includes("#")) return this.#noun(name);
    const owner = this.#noun(noun) ?? 0;
    return nearest(this.#places.get(stem(name)) ?? [], (index) => Math.abs(index - owner));
  }
}
