// Small helpers for elements.

const COLOURS = 8; // the .frap-colour-N rules of frap.css

/** Strings among `children` become text, never markup. Empty children are left out. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** A word marked as the noun or modifier of some objects: by colour, outline and numbers. */
export function chip(text, role, objects, properties = {}) {
  const className = `frap-word frap-${role} frap-colour-${objects[0] % COLOURS}`;
  const numbers = element("sup", {}, objects.map((object) => object + 1).join(","));
  return element(properties.onclick ? "button" : "span", { className, ...properties }, text, numbers);
}

export const link = (text, onclick) => element("button", { className: "frap-link", onclick }, text);

/** A caption, then a button for each label, of which one may be pressed. */
export function switcher(caption, labels, pressed, choose) {
  const button = (label, index) =>
    element("button", { ariaPressed: index === pressed, onclick: () => choose(index) }, label);
  return element("p", { className: "frap-switcher" }, caption, labels.map(button));
}
