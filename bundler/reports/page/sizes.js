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
    ["Libraries", data.libraries.length > 1 && number(data.libraries.length)],
    ["Kernels", number(data.kernels.length)],
    ["Images", number(data.images.length)],
    ["Targets", number(data.targets.length)],
  ];
  fill(byId("totals"), totals.filter(([, value]) => value).map(([title, value]) =>
    el("div", null, el("dt", null, title), el("dd", null, value))));
}

// A tile has room for little, and the end of a qualified name says the most.
const unqualified = (family) => family.replace(/<>/g, "").split("::").at(-1) || family;

/** A node for each family that has several of the items, and the leaf of any other. */
function families(items, familyOf, leaf) {
  return grouped(items, familyOf).map(([name, own]) => {
    const text = unqualified(name);
    if (own.length === 1) return { ...leaf(own[0]), text };
    return counted(group(name, own.map(leaf), byLikeness, { text }), text);
  });
}

/** What `nodesOf(library)` gives, under a node for each library if there are several. */
function byLibrary(page, name, nodesOf) {
  if (page.libraries.length === 1) return group(name, nodesOf(page.libraries[0]));
  return group(name, page.libraries.map((library) =>
    group(library.label, nodesOf(library), byLikeness, { key: library.path })));
}

function familyTree(page) {
  const leaf = (kernel) => ({
    name: kernel.short, stored: kernel.stored, unpacked: kernel.unpacked,
    open: () => page.openKernel(kernel),
    get text() {
      return (kernel.brief ??= brief(kernel.demangled));
    },
  });
  return byLibrary(page, "All kernels", (library) => [
    ...families(library.kernels, (kernel) => kernel.family, leaf),
    { ...library.shared, name: page.shared.name, text: page.shared.name, members: 0, plain: true },
  ]);
}

function targetTree(page) {
  const leaf = (image) => ({
    name: `image ${image.index}`, text: `${image.index}`.padStart(9, "0"),
    stored: image.stored, unpacked: image.unpacked, open: () => page.openImage(image),
  });
  const mainFamily = ({ kernels }) =>
    kernels.length ? kernels.reduce((a, b) => (b.stored > a.stored ? b : a)).family : "(no kernels)";
  const nodes = (images) => (images.length > MAX_TILES ? families(images, mainFamily, leaf) : images.map(leaf));
  return byLibrary(page, "All targets", (library) =>
    grouped(library.images, (image) => image.target).map(([target, images]) => group(target.name, nodes(images))));
}

function fileTree(page) {
  const part = (name, size, plain) => ({ name, stored: size, unpacked: size, members: 0, plain });
  const files = page.files.map((file) => group(page.within(file.file), [
    part("device code", file.device),
    part("host code and data", file.host),
    part("container headers and padding", file.overhead, true),
  ], byLikeness, { label: baseName(file.file), members: 1 }));
  return files.length === 1 ? files[0] : group("All files", files);
}

function showSizes(page, view) {
  const onMove = (keys, isBack) => view[isBack ? "retreat" : "go"]({ at: keys.join("\n") });
  const treemap = new Treemap(byId("treemap"), byId("trail"), onMove);
  const makers = { kernel: familyTree, target: targetTree, file: fileTree }, trees = {};
  view.bindSelect(byId("view"), "by", [["kernel", "kernel"], ["target", "target"], ["file", "host and device"]]);
  view.bindSelect(byId("measure"), "bytes", [["stored", "stored"], ["unpacked", "unpacked"]]);
  view.watch(["by", "bytes", "at"], () => {
    const by = Object.hasOwn(makers, view.get("by")) ? view.get("by") : "kernel";
    byId("measure").disabled = by === "file"; // a file has only stored bytes
    const measure = view.get("bytes") === "unpacked" ? "unpacked" : "stored";
    treemap.show((trees[by] ??= makers[by](page)), view.get("at").split("\n"), measure);
  });
}
