// The kernel-by-target matrix.

const MAX_LEVEL_TITLES = 5; // more columns than this get narrow, with upright titles

function markColumns(page) {
  const kinds = distinct(page.targets.map((target) => target.name.split(" ")[0]));
  const short = (name) =>
    (kinds.length > 1 ? name : name.slice(name.indexOf(" ") + 1)).replace(/-unknown.*/, "");
  const targets = page.targets.map(({ name }, position) => ({
    title: short(name),
    hint: name,
    cell: (kernel) => kernel.targets.has(position)
      ? el("span.has", { role: "img", title: name, "aria-label": "has code" }, "●")
      : el("span.lacks", { role: "img", "aria-label": "no code" }, "·"),
  }));
  targets.sort((a, b) => a.hint.localeCompare(b.hint, "en", { numeric: true }));
  const devices = page.devices.map((device) => ({
    title: `on ${device.name}`,
    hint: `Whether it runs on ${device.name}`,
    cell: (kernel) => outcomeSign(verdictOf(device, kernel).ok),
  }));
  const upright = targets.length + devices.length > MAX_LEVEL_TITLES;
  const width = ({ title }) => (upright ? 26 : Math.min(16 + 7.5 * title.length, 160));
  return [...targets, ...devices].map((column) =>
    ({ ...column, upright, style: "mark", width: width(column) }));
}

function kernelFilters(page) {
  const hasAddOns = (kernel) => page.devices.some((device) => verdictOf(device, kernel).add_ons);
  return [
    ["All kernels", () => true],
    ...(page.targets.length > 1
      ? [["Not in every target", (kernel) => kernel.targets.size < page.targets.length]] : []),
    ...(page.kernels.some(hasAddOns) ? [["With add-ons", hasAddOns]] : []),
    ...page.devices.map((device) =>
      [`Not known to run on ${device.name}`, (kernel) => !verdictOf(device, kernel).ok]),
  ];
}

function deviceSummary(page, device, click) {
  const tally = new Map(grouped(device.kernels, (verdict) => device.verdicts[verdict].ok));
  const present = [...OUTCOMES.keys()].filter((ok) => tally.has(ok));
  return el("button.pill", { click, title: "Show the kernels that are not known to run" },
    device.name, present.map((ok) => outcomeSign(ok, ` ${number(tally.get(ok).length)}`)));
}

function kernelDetail(page, kernel) {
  const image = (index) => [link(index, () => page.openImage(page.images[index])), " "];
  return [
    el("h3.code", null, kernel.demangled),
    facts([
      ["Size", bothSizes(kernel)],
      ["Requires", kernel.aspects.join(", ")],
      ["Images", kernel.images.length ? some(kernel.images, image) : "none: no device link ran for it"],
    ]),
    page.devices.map((device) => verdictBlock(page, device, kernel)),
    !page.devices.length && el("p.block.dim", null, "Write the report with --for to see what each device loads."),
    kernel.name !== kernel.demangled &&
      el("details.block", null, el("summary", null, "Mangled name"), el("p.code", null, kernel.name)),
  ];
}

function showKernels(page) {
  const input = byId("kernel-search"), select = byId("kernel-filter"), filters = kernelFilters(page);
  const size = sizeColumn("Stored", "stored");
  const name = {
    title: "Kernel", width: 260, grow: true,
    key: (kernel) => kernel.demangled,
    cell: ({ demangled }) => el("span.code", { title: demangled }, brief(demangled)),
  };
  const needs = { title: "Requires", width: 84, style: "dim", cell: (kernel) => kernel.aspects.join(" ") };
  const anyNeeds = page.kernels.some((kernel) => kernel.aspects.length);
  const columns = [name, ...(anyNeeds ? [needs] : []), size, ...markColumns(page)];
  const grid = new Grid(byId("kernel-grid"), columns, size, (kernel) => {
    fill(byId("kernel-detail"), kernel && kernelDetail(page, kernel)).scrollTop = 0;
  });
  const update = (wanted) => {
    const text = (kernel) => [kernel.demangled, kernel.name, ...kernel.aspects].join(" ");
    const found = search(page.kernels, input.value, text).filter(filters[select.selectedIndex][1]);
    fill(byId("kernel-count"), shown(found.length, page.kernels.length));
    grid.show(found, wanted);
  };
  const reset = (filter, wanted) => {
    [input.value, select.selectedIndex] = ["", filter];
    update(wanted);
    grid.node.focus();
  };
  fill(select, filters.map(([title]) => el("option", null, title)));
  fill(byId("devices"), page.devices.map((device, n) =>
    deviceSummary(page, device, () => reset(filters.length - page.devices.length + n))));
  select.addEventListener("change", () => update());
  grid.searchedBy(input, update);
  page.openKernel = (kernel) => reset(0, kernel);
  update();
}
