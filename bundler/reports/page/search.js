// Searching: words, globs and image numbers, in any case.

const IMAGE_NUMBER = /(?:^|\s)(?:image\s+|#)(\d+)(?=\s|$)/g;

/** A test of a whole text against `*`, `?` and `[0-9]`; null if the pattern has none of them. */
function globTest(pattern) {
  if (!/[*?]|\[.+\]/.test(pattern)) return null;
  const literal = (text) => text.replace(/[\\^$.|+()[\]{}]/g, "\\$&");
  const translated = (piece) => piece.replace(/\[(!?)([\w-]+)\]|[^]/g, (whole, not, set) =>
    set ? `[${not && "^"}${set}]` : whole === "?" ? "." : literal(whole));
  // The pieces between stars are found one after the other. One expression could backtrack for ever.
  const pieces = pattern.split("*").map(translated);
  pieces[0] = `^${pieces[0]}`;
  pieces[pieces.length - 1] += "$";
  let steps;
  try {
    steps = pieces.filter((piece) => !/^[$^]?$/.test(piece)).map((piece) => new RegExp(piece, "gi"));
  } catch {
    return null; // a range that runs backwards
  }
  return (text) => {
    let at = 0;
    return steps.every((step) => {
      step.lastIndex = at;
      const found = step.test(text);
      at = step.lastIndex;
      return found;
    });
  };
}

/**
 * The items that match the query. `names(item)` lists its texts, and `numbers(item)` its images.
 * Each word must be part of a text, be a glob for one, or be the number of an image.
 * `image 12` and `#12` are only the last.
 */
function search(items, query, names, numbers) {
  const required = [...query.toLowerCase().matchAll(IMAGE_NUMBER)].map((found) => Number(found[1]));
  const rest = query.toLowerCase().replace(IMAGE_NUMBER, " ").trim();
  const words = rest.split(/\s+/).filter(Boolean).map((word) =>
    ({ word, glob: globTest(word), number: /^\d+$/.test(word) ? Number(word) : null }));
  const whole = words.length > 1 && globTest(rest);
  const has = (item, { word, glob, number }) =>
    (item.searched ??= names(item).join("\n").toLowerCase()).includes(word) ||
    (glob && names(item).some(glob)) ||
    (number !== null && numbers(item).includes(number));
  return items.filter((item) =>
    required.every((number) => numbers(item).includes(number)) &&
    (words.every((word) => has(item, word)) || (whole && names(item).some(whole))));
}
