// What `check` says of one kernel on one device, and what `resolve` adds to explain it.

// `rank` sorts the worst first.
const STATUSES = {
  fails: { rank: 0, words: "fails", sign: "✗", style: "no" },
  doubt: { rank: 1, words: "not known to run", sign: "?", style: "no" },
  allowed: { rank: 2, words: "allowed to fail", sign: "!", style: "maybe" },
  unlinked: { rank: 3, words: "judged by target alone", sign: "?", style: "maybe" },
  specialized: { rank: 4, words: "specialized for other GPUs", sign: "◇", style: "maybe" },
  unjudged: { rank: 5, words: "not judged", sign: "–", style: "dim" },
  runs: { rank: 6, words: "runs", sign: "✓", style: "yes" },
};

const verdictOf = (device, kernel) => device.verdicts[device.kernels[kernel.position]];

/** Pairs of a status and its number of kernels, the worst first. */
const tally = (device) =>
  (device.tally ??= grouped(device.kernels, (position) => device.verdicts[position].status)
    .map(([status, kernels]) => [status, kernels.length])
    .sort(([a], [b]) => STATUSES[a].rank - STATUSES[b].rank));

function verdictSign({ status, why, despite, problems }) {
  const { words, sign, style } = STATUSES[status];
  const title = [words, why, despite ?? problems?.[0]].filter(Boolean).join(": ");
  return el(`span.${style}`, { role: "img", title, "aria-label": words }, sign);
}

/** The file's own images are positions; those of a library are already words. */
function imageLink(page, position) {
  if (typeof position !== "number") return position;
  const image = page.images[position];
  return link(`image ${image.index}`, () => page.openImage(image));
}

/** Add-ons and imports, each under the image that asks for it. */
function loadTree(page, verdict) {
  const addOns = new Map(grouped(verdict.add_ons ?? [], (one) => one.caller));
  const imports = new Map(grouped(verdict.imports ?? [], (one) => one.caller));
  const seen = new Set(); // both may be cyclic
  const addOn = ({ id, condition, real, image }) => el("li", { title: `add-on ${id}` },
    el("span.code", null, `if ${condition}`), ": ",
    real === null ? el("b.maybe", null, "undecided")
      : [real ? el("b.yes", null, "real") : el("b.dim", null, "stub"), ", ", imageLink(page, image)],
    below(image));
  const imported = ({ symbol, image }) => el("li", null,
    "imports ", el("span.code", null, symbol),
    image === null ? el("b.no", null, " unresolved") : [" from ", imageLink(page, image)],
    below(image));

  function below(image) {
    if (image === null || seen.has(image)) return null;
    seen.add(image);
    const own = addOns.get(image) ?? [];
    // A caller also imports its add-on's function, which would show each branch twice.
    const halves = new Set(own.map((one) => one.image).filter((half) => half !== null));
    const others = (imports.get(image) ?? []).filter((one) => !halves.has(one.image));
    return el("ul", null, own.map(addOn), some(others, imported, 20));
  }

  const main = page.images[verdict.main];
  return el("ul.tree", null, el("li", null, imageLink(page, verdict.main),
    main && el("span.dim", null, ` ${main.target.name}`), below(verdict.main)));
}

function verdictBlock(page, device, kernel) {
  const verdict = verdictOf(device, kernel);
  const { words, sign, style } = STATUSES[verdict.status];
  const each = (title, texts = []) => texts.map((text) => [title, text]);
  const { rejected, stock_runtime: stock } = verdict;
  return el("div.block", null,
    el("h4", null, el(`span.${style}`, null, `${sign} ${words}`), ` on ${device.name}`),
    verdict.main !== null && loadTree(page, verdict),
    facts([
      ["Why", verdict.why],
      ["Has code", verdict.despite],
      ...each(verdict.status === "specialized" ? "No code" : "Problem", verdict.problems),
      ...each("Remedy", verdict.remedies),
      ...each("Unknown", verdict.unknowns),
      ...each("Warning", verdict.warnings),
      ["Stock", stock && `the stock runtime ${stock.note}`],
    ]),
    rejected && el("details", null,
      el("summary.dim", null, `${count(rejected.length, "image")} not taken`),
      el("ul", null, some(rejected, ({ image, reason }) =>
        el("li", null, imageLink(page, image), ` ${reason}`)))));
}
