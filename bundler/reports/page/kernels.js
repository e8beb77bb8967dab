// The table of kernels: their verdicts, sizes, resources and targets.

const MAX_LEVEL_TITLES = 3; // more columns than this get narrow, with upright titles

/** A full dot if each source that builds the kernel has the target, and half a dot if some do. */
function targetMark(kernel, target) {
  const own = kernel.images.filter((image) => image.target === target);
  if (!own.length) return el("span.lacks", { role: "img", "aria-label": "no code" }, "·");
  const sources = (images) =>
    new Set(images.filter((image) => "source" in image && image.target.kind === target.kind)
      .map((image) => image.source)).size;
  const have = sources(own), all = sources(kernel.images), isPartial = have > 0 && have < all;
  const title = isPartial ? `only ${have} of the ${all} sources that build it: ${target.name}` : target.name;
  return el("span.has", { role: "img", title, "aria-label": `has code, ${title}` }, isPartial ? "◐" : "●");
}

function targetColumns(page) {
  const upright = page.targets.length > MAX_LEVEL_TITLES;
  return page.sortedTargets.map((target) => ({
    title: target.title, hint: target.name, upright, style: "mark",
    width: upright ? 22 : Math.min(16 + 7.5 * target.title.length, 160),
    cell: (kernel) => targetMark(kernel, target),
  }));
}

const verdictColumns = (page) => page.devices.map((device) => ({
  id: `on ${device.name}`, title: `on ${device.name}`, hint: `The verdict of check on ${device.name}`,
  width: 26, style: "verdict", upright: true, pinned: true,
  key: (kernel) => STATUSES[verdictOf(device, kernel).status].rank,
  cell: (kernel) => verdictSign(verdictOf(device, kernel)),
}));

/** A name that is cut ends in a tag, by which `--kernel` finds it. */
function nameCell({ short, demangled }) {
  const [, start, tag] = short === demangled ? [, short] : short.match(/^([^]*?)(@[0-9a-f]+)?$/);
  return el("span.wrapped.code", { title: demangled.slice(0, 1000) }, start, tag && el("span.dim", null, tag));
}

/** Each has its word in the address, its title and its test. */
function kernelFilters(page) {
  const hasAddOns = (kernel) => page.devices.some((device) => verdictOf(device, kernel).add_ons);
  const lacksTarget = (kernel) =>
    new Set(kernel.images.map((image) => image.target)).size < kernel.library.targets.size;
  return [
    ["", "All kernels", () => true],
    ...(page.targets.length > 1 ? [["gaps", "Not in every target of its library", lacksTarget]] : []),
    ...(page.kernels.some(hasAddOns) ? [["add-ons", "With add-ons", hasAddOns]] : []),
    ...page.devices.flatMap((device) => tally(device).map(([status]) => [
      `${status} ${device.name}`,
      `${device.name}: ${STATUSES[status].words}`,
      (kernel) => verdictOf(device, kernel).status === status,
    ])),
  ];
}

function kernelDetail(page, kernel) {
  const folded = (title, text) =>
    el("details.block", null, el("summary", null, title), el("p.code", null, text));
  return [
    el("h3.code", null, kernel.short),
    facts([
      ["Library", page.within(kernel.file ?? kernel.library.name)],
      ["Size", bothSizes(kernel)],
      ["Requires", kernel.aspects.join(", ")],
      ["Images", !kernel.images.length && "none: only the host code has it"],
    ]),
    page.devices.map((device) => verdictBlock(page, device, kernel)),
    !page.devices.length && el("p.block.dim", null, "Write the report with --for to see what each device loads."),
    kernel.images.length > 0 && imageTable(page, kernel),
    kernel.short !== kernel.demangled && el("div.block", null,
      el("h4", null, "Full name"), el("p.code", null, kernel.demangled)),
    kernel.name !== kernel.demangled && folded("Mangled name", kernel.name),
  ];
}

const kernelNames = (kernel) => distinct([
  kernel.short, kernel.demangled, kernel.name, kernel.family, unqualified(kernel.family),
  kernel.library.label, kernel.place, ...kernel.aspects,
]);

function showKernels(page, view) {
  const node = byId("kernel-grid"), filters = kernelFilters(page);
  const target = () => page.targets.find(({ name }) => name === view.get("target"));
  const address = (kernel) => ({ kernel: kernel.short, of: page.libraries.length > 1 || kernel.file ? kernel.place : "" });
  const unchosen = { kernel: "", of: "" };
  const needs = { title: "Requires", width: 84, style: "dim", cell: (kernel) => kernel.aspects.join(" ") };
  const resources = resourceColumns(page, target);
  const grid = new Grid(node, [
    ...verdictColumns(page),
    { id: "name", title: "Kernel", width: 390, grow: true, key: (kernel) => kernel.short, cell: nameCell },
    ...libraryColumns(page),
    ...(page.kernels.some((kernel) => kernel.aspects.length) ? [needs] : []),
    sizeColumn("Stored", "stored"),
    ...resources,
    ...targetColumns(page),
  ], {
    onSort: (sort) => view.go({ sort, ...unchosen }),
    onPick: (kernel) => view.adjust(address(kernel)),
  });
  // What each control leaves of some kernels, by its key in the address.
  const narrowings = {
    library: (kernels) => {
      const chosen = page.libraries.find(({ path }) => path === view.get("library"));
      return chosen ? kernels.filter(({ library }) => library === chosen) : kernels;
    },
    show: (kernels) => kernels.filter((filters.find(([word]) => word === view.get("show")) ?? filters[0])[2]),
    q: (kernels) => search(kernels, view.get("q"), kernelNames, (kernel) => kernel.images.map((image) => image.index)),
  };
  view.bindSearch(byId("kernel-search"), "q", node, unchosen);
  view.bindSelect(byId("kernel-filter"), "show", filters);
  view.bindSelect(byId("kernel-library"), "library",
    [["", "All libraries"], ...page.libraries.map(({ path, label }) => [path, label])]);
  view.bindSelect(byId("kernel-target"), "target",
    [["", "Resources: highest"], ...page.sortedTargets.map(({ name, title }) => [name, `Resources: ${title}`])]);
  byId("kernel-library").hidden = page.libraries.length < 2;
  byId("kernel-target").hidden = page.targets.length < 2 || !resources.length;

  const listing = [...Object.keys(narrowings), "sort", "target"];
  view.watch(listing, () => {
    const found = Object.values(narrowings).reduce((kernels, narrow) => narrow(kernels), page.kernels);
    fill(byId("kernel-count"), shown(found.length, page.kernels.length));
    grid.show(found, view.get("sort"), "-stored");
  });
  view.watch([...listing, "kernel", "of"], () => {
    const short = view.get("kernel"), place = view.get("of");
    const kernel = grid.choose(grid.items.find((one) => one.short === short && address(one).of === place));
    fill(byId("kernel-detail"), kernel && kernelDetail(page, kernel)).scrollTop = 0;
  });
  page.openKernel = (kernel) => {
    const hiding = Object.keys(narrowings).filter((key) => !narrowings[key]([kernel]).length);
    view.go({ ...address(kernel), ...Object.fromEntries(hiding.map((key) => [key, ""])) });
    visit(node);
  };
  page.listKernels = (changes) => {
    view.go({ ...changes, ...unchosen });
    visit(node);
  };
}
