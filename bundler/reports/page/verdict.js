// What `resolve` says of one kernel on one device.

const OUTCOMES = new Map([
  [true, { words: "runs", sign: "✓", style: "yes" }],
  [null, { words: "may run", sign: "?", style: "maybe" }],
  [false, { words: "does not run", sign: "✗", style: "no" }],
]);

const verdictOf = (device, kernel) => device.verdicts[device.kernels[kernel.index]];

function outcomeSign(ok, suffix = "") {
  const { words, sign, style } = OUTCOMES.get(ok);
  return el(`span.${style}`, { role: "img", title: words, "aria-label": words + suffix }, sign, suffix);
}

/** The file's own images are numbers; those of a library are already words. */
const imageLink = (page, image) =>
  typeof image === "number" ? link(`image ${image}`, () => page.openImage(page.images[image])) : image;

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
    main && el("span.dim", null, ` ${page.targets[main.target].name}`), below(verdict.main)));
}

function verdictBlock(page, device, kernel) {
  const verdict = verdictOf(device, kernel);
  const { words, sign, style } = OUTCOMES.get(verdict.ok);
  const each = (title, texts = []) => texts.map((text) => [title, text]);
  const { rejected, stock_runtime: stock } = verdict;
  return el("div.block", null,
    el("h4", null, el(`span.${style}`, null, `${sign} ${words}`), ` on ${device.name}`),
    verdict.main !== null && loadTree(page, verdict),
    facts([
      ...each("Problem", verdict.problems),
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
