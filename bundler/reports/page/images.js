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
  const kernel = (one) => el("li.code", null, link(one.demangled, () => page.openKernel(one)));
  return [
    el("h3.code", null, `image ${image.index}: ${page.targets[image.target].name}`),
    facts([
      ["Origin", image.origin],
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

function showImages(page) {
  const input = byId("image-search");
  const column = (title, width, cell, more) => ({ title, width, cell, key: cell, ...more });
  const target = (image) => page.targets[image.target].name;
  const notes = (image) =>
    [addOnText(image), image.aspects?.join(" "), "copy_of" in image && `copy of ${image.copy_of}`]
      .filter(Boolean).join("; ");
  const columns = [
    column("Image", 72, (image) => image.index, { style: "number" }),
    column("Target", 170, target, { grow: true }),
    column("Code", 72, (image) => image.code),
    column("Notes", 150, notes, { grow: true, style: "dim" }),
    column("Kernels", 80, (image) => image.kernels.length, { style: "number", descending: true }),
    sizeColumn("Stored", "stored"),
    sizeColumn("Unpacked", "unpacked"),
  ];
  const grid = new Grid(byId("image-grid"), columns, columns[0], (image) => {
    fill(byId("image-detail"), image && imageDetail(page, image)).scrollTop = 0;
  });
  const text = (image) => [
    target(image), image.code, image.origin, notes(image),
    ...image.sets.map((position) => page.property_sets[position].name),
  ].join(" ");
  const update = (wanted) => {
    const found = search(page.images, input.value, text);
    fill(byId("image-count"), shown(found.length, page.images.length));
    grid.show(found, wanted);
  };
  grid.searchedBy(input, update);
  page.openImage = (image) => {
    input.value = "";
    update(image);
    grid.node.focus();
  };
  update();
}
