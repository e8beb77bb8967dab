// The nodes of the treemap. A large group opens into a few groups of like names, not into specks.
//
// A node has `name`, `stored` and `unpacked`, and may have a shorter `label`. One with `children()`
// has a `key` that none of its siblings has, for the address. Any other may have `open()`.
// A node's `text` is what it is grouped by, and `members` how many it stands for.

const MAX_TILES = 48;
const RANGES = 12;
const OWN_TILE = 0.01; // this share of a group is worth a tile
const LONG_START = 12; // characters
const MAX_WORDS = 6; // by which one step divides a group

/** `arrange` makes the children of the nodes. It runs when the group is first drawn. */
function group(name, nodes, arrange = byLikeness, more = {}) {
  let children;
  return {
    name, key: name, text: name,
    stored: sum(nodes, (node) => node.stored),
    unpacked: sum(nodes, (node) => node.unpacked),
    members: sum(nodes, (node) => node.members ?? 1),
    children: () => (children ??= toldApart(arrange(nodes))),
    ...more,
  };
}

/** The length of what all the texts start with, in whole words. */
function commonStart(nodes) {
  const first = nodes[0].text;
  let length = first.length;
  for (const { text } of nodes) {
    let n = 0;
    while (n < length && text[n] === first[n]) n++;
    length = n;
  }
  const inWord = (text, at) => /[\p{L}\p{N}]/u.test(text[at] ?? "");
  while (length && (!inWord(first, length - 1) || nodes.some(({ text }) => inWord(text, length)))) length--;
  return length;
}

/** A group's text from the word at which it differs from its siblings. */
const fromDifference = (text, start) => (start ? `…${text.slice(start, start + 90).replace(/^[\s,]+/, "")}` : text.slice(0, 90));

/** Labels leaves that share a long start by what follows it. */
function toldApart(nodes) {
  const start = nodes.length > 1 && nodes.every((node) => node.open) ? commonStart(nodes) : 0;
  if (start < LONG_START) return nodes;
  return nodes.map((node) =>
    (node.text.length > start ? { ...node, label: fromDifference(node.text, start) } : node));
}

function counted(node, label) {
  return Object.assign(node, { label: `${label} ×${number(node.members)}` });
}

/** Groups go by stored bytes in both measures, so that changing the measure keeps the place. */
function byLikeness(nodes) {
  if (nodes.length <= MAX_TILES) return nodes;
  const least = OWN_TILE * sum(nodes, (node) => node.stored);
  const [large, small] = largest(nodes, 2 * least, MAX_TILES / 2);
  const [kept, rest] = largest([...large, ...byNextWords(small)], least / 2, MAX_TILES - RANGES);
  if (kept.length + rest.length <= MAX_TILES) return [...kept, ...rest];
  const members = sum(rest, (node) => node.members ?? 1);
  const others = group(`${number(members)} more`, rest, inRanges, { key: "more", plain: true });
  return kept.length ? [...kept, others] : others.children();
}

/** Divides the nodes into at most `limit` that have more than `least` bytes, and the rest. */
function largest(nodes, least, limit) {
  const sorted = [...nodes].sort((a, b) => b.stored - a.stored);
  const kept = sorted.slice(0, limit).filter((node) => node.stored > least);
  return [kept, sorted.slice(kept.length)];
}

/** Groups by the first word that differs, and by those after it while the groups stay few. */
function byNextWords(nodes) {
  const start = commonStart(nodes);
  const divided = (length) => {
    const words = new RegExp(`(?:[^\\p{L}\\p{N}]*[\\p{L}\\p{N}]*){${length}}`, "uy");
    return grouped(nodes, ({ text }) => {
      words.lastIndex = start;
      return words.exec(text)[0];
    });
  };
  let groups = divided(1);
  for (let length = 2; length <= MAX_WORDS && groups.length < RANGES; length++) {
    const finer = divided(length);
    if (finer.length > 2 * RANGES) break;
    groups = finer;
  }
  if (groups.length === 1) return nodes; // their texts are equal
  return groups.map(([words, alike]) => {
    if (alike.length === 1) return alike[0];
    const text = alike[0].text.slice(0, commonStart(alike)), label = `${fromDifference(text, start)}…`;
    return counted(group(label, alike, byLikeness, { key: `${words}*`, text }), label);
  });
}

/** Names that have nothing in common are divided as a dictionary is. */
function inRanges(nodes) {
  if (nodes.length <= MAX_TILES) return nodes;
  const sorted = [...nodes].sort((a, b) => compare(a.text, b.text)), start = commonStart(nodes);
  const step = Math.max(RANGES, Math.ceil(nodes.length / RANGES));
  const end = (node) => (node.open && node.name.length < 24 ? node.name : fromDifference(node.text, start).slice(0, 24));
  return Array.from({ length: Math.ceil(nodes.length / step) }, (_, n) => {
    const part = sorted.slice(n * step, (n + 1) * step), name = `${end(part[0])} to ${end(part.at(-1))}`;
    return counted(group(name, part, inRanges, { key: `part ${n + 1}` }), name);
  });
}
