// The totals, and the three trees that the treemap shows.

function showTotals(data) {
  const total = (field) => sum(data.files, (file) => file[field]);
  const span = data.files.reduce((most, file) => Math.max(most, file.span ?? 0), 0);
  const reach = (100 * span) / data.relocation_limit;
  const totals = [
    ["Total", total("total") && bytes(total("total"))],
    ["Device code", bytes(sum(data.targets, (target) => target.stored))],
    ["Unpacked", bytes(sum(data.targets, (target) => target.unpacked))],
    ["Duplicates", data.wasted && bytes(data.wasted)],
    ["Of the 2 GB limit", reach >= 0.1 && `${reach.toFixed(1)}%`],
    ["Kernels", number(data.kernels.length)],
    ["Images", number(data.images.length)],
    ["Targets", number(data.targets.length)],
  ];
  fill(byId("totals"), totals.filter(([, value]) => value).map(([title, value]) =>
    el("div", null, el("dt", null, title), el("dd", null, value))));
}

function grouped(items, key) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(key(item))) groups.set(key(item), []);
    groups.get(key(item)).push(item);
  }
  return [...groups];
}

// A tile has room for little, and the end of a qualified name says the most.
const unqualified = (family) => family.replace(/<>/g, "").split("::").at(-1) || family;

function familyTree(page, measure) {
  const leaf = (kernel) => ({
    name: kernel.demangled,
    label: brief(kernel.demangled),
    size: kernel[measure],
    open: () => page.openKernel(kernel),
  });
  const families = grouped(page.kernels, (kernel) => kernel.family).map(([name, kernels]) => ({
    ...(kernels.length > 1 ? group(name, kernels.map(leaf)) : leaf(kernels[0])),
    label: unqualified(name) + (kernels.length > 1 ? ` ×${number(kernels.length)}` : ""),
  }));
  const shared = { name: page.shared.name, size: page.shared[measure], plain: true };
  return group("All kernels", [...families, shared]);
}

function targetTree(page, measure) {
  const leaf = (image) => ({
    name: `image ${image.index}`, size: image[measure], open: () => page.openImage(image),
  });
  return group("All targets", grouped(page.images, (image) => image.target).map(
    ([target, images]) => group(page.targets[target].name, images.map(leaf))));
}

function fileTree(page) {
  const files = page.files.map((file) => ({
    ...group(file.file, [
      { name: "device code", size: file.device },
      { name: "host code and data", size: file.host },
      { name: "container headers and padding", size: file.overhead, plain: true },
    ]),
    label: baseName(file.file),
  }));
  return files.length === 1 ? files[0] : group("All files", files);
}

const baseName = (path) => path.split(/[/\\]/).filter(Boolean).at(-1) ?? path;

function showSizes(page) {
  const treemap = new Treemap(byId("treemap"), byId("trail"));
  const trees = { family: familyTree, target: targetTree, file: fileTree };
  const view = byId("view"), measure = byId("measure");
  const update = () => {
    measure.disabled = view.value === "file"; // a file has only stored bytes
    treemap.show(trees[view.value](page, measure.value));
  };
  view.addEventListener("change", update);
  measure.addEventListener("change", update);
  update();
}
