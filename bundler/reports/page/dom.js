// Elements and words. Whatever comes from the file enters the page through `el`, as a text node.

const byId = (id) => document.getElementById(id);

// Control and direction characters could hide part of a name, or reorder its neighbours.
const visible = (text) =>
  text.replace(/[\p{Cc}\p{Cf}\p{Cs}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

/** `el("span.dim", {title}, ...children)`. A child that is null or false is left out. */
function el(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value != null) node.setAttribute(name, visible(String(value)));
  }
  return fill(node, ...children);
}

function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child != null && child !== false) node.append(child.nodeType ? child : visible(`${child}`));
  }
  return node;
}

const link = (text, click) => el("button.link", { click }, text);
const NUMBERS = new Intl.NumberFormat("en");
const number = (value) => NUMBERS.format(value);
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const distinct = (items) => [...new Set(items)];
const baseName = (path) => path.split(/[/\\]/).filter(Boolean).at(-1) ?? path;
const compare = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
const shown = (part, all) => (part === all ? number(all) : `${number(part)} of ${number(all)}`);

/** Pairs of a key and its items. */
function grouped(items, key) {
  const groups = new Map();
  for (const item of items) {
    const own = key(item);
    if (!groups.has(own)) groups.set(own, []);
    groups.get(own).push(item);
  }
  return [...groups];
}

function bytes(size) {
  for (const [unit, scale] of [["GB", 1e9], ["MB", 1e6], ["kB", 1e3]]) {
    if (size >= scale) return `${(size / scale).toFixed(1)} ${unit}`;
  }
  return `${size} B`;
}

// Namespaces and return types would fill a cell before the name begins.
const brief = (name) => name.slice(0, 1000).replace(/^void |(\b\w+|\(anonymous namespace\))::/g, "");

const bothSizes = ({ stored, unpacked }) =>
  stored === unpacked ? bytes(stored) : `${bytes(stored)} stored, ${bytes(unpacked)} unpacked`;

/** Pairs of a title and its content. Those without content are left out. */
const facts = (pairs) =>
  el("dl.facts", null,
    pairs.filter(([, value]) => value).map(([title, value]) =>
      [el("dt", null, title), el("dd", null, value)]));

/** Long lists grow on request, as an image may have a property for each of 20,000 kernels. */
function some(items, render, step = 100, noun = "") {
  const left = items.length - step;
  const more = link(noun ? count(left, `more ${noun}`) : `${number(left)} more`, () => {
    const rest = some(items.slice(step), render, Math.max(step * 4, 100), noun);
    const pane = more.closest("[tabindex]");
    more.replaceWith(el("span", null, rest));
    pane.focus({ preventScroll: true });
  });
  return [...items.slice(0, step).map(render), ...(items.length > step ? [more] : [])];
}

/** Moves the focus to a part of the page, and brings its section into sight. */
function visit(node) {
  node.focus({ preventScroll: true });
  node.closest("section")?.scrollIntoView({ block: "nearest" });
}
