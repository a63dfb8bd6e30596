// Small helpers for elements and nodes.

const COLOURS = 8; // the .frap-colour-N rules of frap.css

/** Strings among `children` become text, never markup. Empty children are left out. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

/** A word marked as an object's noun or modifier: by colour, by outline and by its number. */
export function chip(tag, text, role, object, properties = {}) {
  const className = `frap-word frap-${role} frap-colour-${object % COLOURS}`;
  return element(tag, { className, ...properties }, text, element("sup", {}, String(object + 1)));
}

export const widgetOf = (node, name) => node.widgets?.find((widget) => widget.name === name);

export const isLinked = (node, name) =>
  node.inputs.some((input) => input.name === name && input.link != null);

/** Call `action` after whatever `target[hook]` already does. */
export function after(target, hook, action) {
  const earlier = target[hook];
  target[hook] = function (...args) {
    const result = earlier?.apply(this, args);
    action();
    return result;
  };
}
