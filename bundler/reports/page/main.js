// Unpacks the data, which is what `offbin report --json` prints, and starts each section.

function unpack(base64) {
  const text = atob(base64), packed = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) packed[n] = text.charCodeAt(n);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

/** Adds what follows from the data, and so need not be stored. */
function crossLink(page) {
  page.demangled = new Map(Object.entries(page.symbols));
  page.images.forEach((image, index) => Object.assign(image, { index, kernels: [] }));
  page.kernels.forEach((kernel, index) => {
    const images = kernel.images.map((position) => page.images[position]);
    kernel.index = index;
    kernel.targets = new Set(images.map((image) => image.target));
    kernel.aspects = distinct(images.flatMap((image) => image.aspects ?? []));
    images.forEach((image) => image.kernels.push(kernel));
    page.demangled.set(kernel.name, kernel.demangled);
  });
  return page;
}

function jumpToSearch(event) {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  byId("kernel-search").focus();
}

async function start() {
  fill(byId("status"), "Loading…");
  const page = crossLink(await unpack(byId("data").textContent));
  const name = baseName(page.file);
  document.title = visible(`${name} · offbin report`);
  document.querySelector("main").hidden = false;
  fill(byId("name"), name);
  fill(byId("path"), "offbin report", name !== page.file && ` of ${page.file}`);
  fill(byId("unopened"), page.unopened.map((text) => el("li", null, `Not read: ${text}`)));
  showTotals(page);
  showSizes(page);
  showKernels(page);
  showImages(page);
  document.addEventListener("keydown", jumpToSearch);
  byId("status").remove();
}

start().catch((error) => fill(byId("status"), `This report cannot be shown: ${error}`));
