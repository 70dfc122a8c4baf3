// Builds and updates elements. A string given here becomes a text node or an
// attribute's value, and is never parsed.

const SVG = "http://www.w3.org/2000/svg";

// el makes an element: el("a.quiet", {href}, "text"). Children that are empty
// or false are left out, so `condition && child` works.
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The page's policy refuses a style attribute, and allows this.
    else if (name === "style") element.style.cssText = value;
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

function nodes(children) {
  return children.flat(Infinity).filter(Boolean).map((child) => (child instanceof Node ? child : new Text(child)));
}

export function icon(name) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(document.createElementNS(SVG, "use")).setAttribute("href", `#icon-${name}`);
  return svg;
}

// patch makes a parent's children look like the ones given, and touches only
// what differs, so that focus, selection and scrolling stay. A child with a
// data-key is matched by that, and any other by its place. A node that is kept
// keeps its listeners: give a key to each that has its own.
export function patch(parent, ...children) {
  const fresh = nodes(children);
  const keyOf = (node) => node.dataset?.key;
  const wanted = new Set(fresh.map(keyOf));
  const keyed = new Map();
  for (const old of [...parent.children].filter(keyOf)) {
    if (wanted.has(keyOf(old))) keyed.set(keyOf(old), old);
    else old.remove();
  }

  let next = parent.firstChild;
  for (const node of fresh) {
    const old = keyOf(node) ? keyed.get(keyOf(node)) : next && !keyOf(next) && next;
    if (!old || old.nodeName !== node.nodeName) {
      parent.insertBefore(node, next);
      continue;
    }
    if (old === next) next = next.nextSibling;
    else move(old, parent, next);
    update(old, node);
  }
  while (next) {
    const extra = next;
    next = next.nextSibling;
    extra.remove();
  }
}

// update makes one node look like another of its kind.
export function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old instanceof Text) {
    old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    // Whether a <details> is open is the reader's choice.
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  patch(old, [...fresh.childNodes]);
}

// move is insertBefore, which would drop the focus from inside the node.
export function move(node, parent, before) {
  const focused = node.contains(document.activeElement) && document.activeElement;
  parent.insertBefore(node, before);
  if (focused) focused.focus({ preventScroll: true });
}
