// The images, each with its property sets.

function valueText(value, nested = false) {
  if (Array.isArray(value)) return `[${value.map((item) => valueText(item, true)).join(", ")}]`;
  if (value === null || typeof value !== "object") return String(value);
  const fields = Object.entries(value).map(([key, item]) => `${key}: ${valueText(item, true)}`);
  return nested ? `{${fields.join(", ")}}` : fields.join(", ");
}

function propertySet(page, { name, values }) {
  const entries = Object.entries(values);
  const entry = ([key, value]) =>
    el("li.code", null, el("span.dim", null, page.demangled.get(key) ?? key, " = "), valueText(value));
  return el("details.block", { open: entries.length <= 8 ? "" : null },
    el("summary", null, name, el("span.dim", null, ` ${number(entries.length)}`)),
    el("ul", null, some(entries, entry)));
}

const addOnText = ({ add_on: role }) => role && `${role.real ? "real" : "stub"} half of ${role.id}`;

function imageDetail(page, image) {
  const kernel = (one) => el("li.code", null, link(one.short, () => page.openKernel(one)));
  return [
    el("h3.code", null, `image ${image.index}: ${image.target.name}`),
    facts([
      ["Origin", page.within(image.origin)],
      ["Code", image.code],
      ["Size", bothSizes(image)],
      ["Add-on", addOnText(image)],
      ["Copy of", imageLink(page, image.copy_of)],
      ["Compile", image.compile_options],
      ["Link", image.link_options],
    ]),
    image.sets.map((position) => propertySet(page, page.property_sets[position])),
    image.kernels.length > 0 && el("details.block", null,
      el("summary", null, "Kernels", el("span.dim", null, ` ${number(image.kernels.length)}`)),
      el("ul", null, some(image.kernels, kernel))),
  ];
}

function showImages(page, view) {
  const node = byId("image-grid");
  const column = (title, width, cell, more) =>
    ({ id: title.toLowerCase(), title, width, cell, key: cell, ...more });
  const notes = (image) => [
    addOnText(image), image.aspects?.join(" "),
    "copy_of" in image && `copy of ${page.images[image.copy_of].index}`,
  ].filter(Boolean).join("; ");
  const grid = new Grid(node, [
    column("Image", 72, (image) => image.index, { style: "number" }),
    column("Target", 170, (image) => image.target.name, { grow: true }),
    ...libraryColumns(page),
    column("Code", 72, (image) => image.code),
    column("Notes", 150, notes, { grow: true, style: "dim" }),
    column("Kernels", 80, (image) => image.kernels.length, { style: "number", descending: true }),
    sizeColumn("Stored", "stored"),
    sizeColumn("Unpacked", "unpacked"),
  ], {
    onSort: (isort) => view.go({ isort, image: "" }),
    onPick: (image) => view.adjust({ image: image.index }),
  });
  const names = (image) => [
    image.target.name, image.target.title, image.code, image.library.label, page.within(image.origin), notes(image),
    ...image.sets.map((position) => page.property_sets[position].name),
  ];
  const matching = (images) => search(images, view.get("iq"), names, (image) => [image.index]);
  view.bindSearch(byId("image-search"), "iq", node, { image: "" });
  view.watch(["iq", "isort"], () => {
    const found = matching(page.images);
    fill(byId("image-count"), shown(found.length, page.images.length));
    grid.show(found, view.get("isort"), "image");
  });
  view.watch(["iq", "isort", "image"], () => {
    const wanted = view.get("image") || view.get("iq").trim();
    const image = grid.choose(grid.items.find(({ index }) => `${index}` === wanted));
    fill(byId("image-detail"), image && imageDetail(page, image)).scrollTop = 0;
  });
  page.openImage = (image) => {
    view.go({ image: image.index, iq: matching([image]).length ? view.get("iq") : "" });
    visit(node);
  };
}
