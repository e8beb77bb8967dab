// Unpacks the data, which is what `offbin report --json` prints, and starts each section.

function unpack(base64) {
  const text = atob(base64), packed = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) packed[n] = text.charCodeAt(n);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

/** Gives each library its path within the file, and the shortest end of that which is its own. */
function nameLibraries(page) {
  const folder = page.file.replace(/[/\\]*$/, "");
  page.within = (text) => {
    const inside = text.startsWith(folder) && text.slice(folder.length).match(/^[/\\]([^]+)|^\(([^)]+)\)([^]*)/);
    if (inside) return inside[1] ?? inside[2] + inside[3];
    return text.startsWith(page.file) ? baseName(page.file) + text.slice(page.file.length) : text;
  };
  page.libraries.forEach((library) => (library.path = page.within(library.name)));
  for (let left = page.libraries, length = 1; left.length; length++) {
    const end = ({ path }) => path.split("/").slice(-length).join("/");
    left.forEach((library) => (library.label = end(library)));
    left = grouped(left, end).flatMap(([, alike]) =>
      (alike.length > 1 ? alike.filter(({ path, label }) => label !== path) : []));
  }
}

function nameTargets(page) {
  page.targets.forEach((target) => (target.kind = target.name.split(" ")[0]));
  const isMixed = distinct(page.targets.map((target) => target.kind)).length > 1;
  for (const target of page.targets) {
    target.title = target.name.slice(isMixed ? 0 : target.kind.length + 1).replace(/-unknown.*/, "");
  }
  page.sortedTargets = [...page.targets].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
}

/** Puts libraries, targets and images in place of their positions, and adds what follows. */
function crossLink(page) {
  nameLibraries(page);
  nameTargets(page);
  page.demangled = new Map(Object.entries(page.symbols));
  page.libraries.forEach((library) => Object.assign(library, { images: [], kernels: [], targets: new Set() }));
  for (const image of page.images) {
    const library = page.libraries[image.library], target = page.targets[image.target];
    library.images.push(Object.assign(image, { library, target, kernels: [] }));
    library.targets.add(target);
  }
  page.kernels.forEach((kernel, position) => {
    const library = page.libraries[kernel.library], images = kernel.images.map((n) => page.images[n]);
    const aspects = distinct(images.flatMap((image) => image.aspects ?? []));
    const place = kernel.file ? page.within(kernel.file) : library.path;
    library.kernels.push(Object.assign(kernel, { position, library, images, aspects, place }));
    images.forEach((image) => image.kernels.push(kernel));
    page.demangled.set(kernel.name, kernel.demangled);
  });
  return page;
}

/** The keys that work everywhere, unless the part with the focus has used them. */
function press(event, view) {
  if (event.defaultPrevented) return;
  if (event.key === "Escape") view.back();
  else if (event.key === "/" && !event.target.matches("input")) byId("kernel-search").focus();
  else return;
  event.preventDefault();
}

async function start() {
  fill(byId("status"), "Loading…");
  const page = crossLink(await unpack(byId("data").textContent)), view = new View();
  const name = baseName(page.file);
  document.title = visible(`${name} · offbin report`);
  document.querySelector("main").hidden = false;
  fill(byId("name"), name);
  fill(byId("path"), "offbin report", name !== page.file && ` of ${page.file}`);
  const unread = [...page.unopened, ...page.unread_resources];
  fill(byId("unopened"), some(unread, (text) => el("li", null, `Not read: ${page.within(text)}`), FEW_LINES));
  showTotals(page);
  showCheck(page);
  showSizes(page, view);
  showKernels(page, view);
  showImages(page, view);
  document.addEventListener("keydown", (event) => press(event, view));
  byId("status").remove();
  if (["kernel", "q", "show"].some((key) => view.get(key))) visit(byId("kernel-grid"));
  else if (view.get("image")) visit(byId("image-grid"));
}

start().catch((error) => fill(byId("status"), `This report cannot be shown: ${error}`));
