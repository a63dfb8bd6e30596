// The pack's routes, which nodes/host/page/routes.py serves.
import { api } from "../../scripts/api.js";

/** Hears "change" when there is something new to draw. */
export const changes = new EventTarget();
export const announce = () => changes.dispatchEvent(new Event("change"));

/** GET a path, or POST `body` to it. Null if the server is away. */
export async function request(path, body) {
  const headers = { "Content-Type": "application/json" };
  const options = body && { method: "POST", headers, body: JSON.stringify(body) };
  try {
    return await (await api.fetchApi(path, options)).json();
  } catch {
    return null;
  }
}

const KEPT_ANSWERS = 100;
const answers = new Map();
const keyOf = (path, body) => JSON.stringify([path, body]);

export function remember(path, body, answer) {
  answers.set(keyOf(path, body), answer);
  if (answers.size > KEPT_ANSWERS) answers.delete(answers.keys().next().value);
}

/** An answer that never changes. Undefined until it has come. */
export function known(path, body) {
  if (!answers.has(keyOf(path, body))) {
    remember(path, body, undefined);
    request(path, body).then((answer) => {
      remember(path, body, answer);
      announce();
    });
  }
  return answers.get(keyOf(path, body));
}

api.addEventListener("reconnected", () => answers.clear());
