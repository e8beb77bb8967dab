// What a kernel takes of the device: as columns of the table, and for each of its images.

const RESOURCES = [
  { id: "registers", title: "Regs", hint: "Registers of a thread" },
  { id: "spill_count", title: "Spills", hint: "Spills: NVIDIA's instructions, AMD's registers or Intel's bytes" },
  { id: "stack_bytes", title: "Stack", hint: "Bytes of a thread's stack or scratch memory" },
  { id: "shared_bytes", title: "Shared", hint: "Bytes of a block's static shared or local memory" },
  { id: "max_threads", title: "Threads", hint: "The most threads of a block" },
];

const statedIn = (records) => RESOURCES.filter(({ id }) => records.some((one) => id in one));
const amount = (value) =>
  value == null ? el("span.lacks", { title: "not stated" }, "–")
    : el(value ? "span" : "span.lacks", null, number(value));

/** The highest value among a kernel's images for `target`, or among all; null if none states it. */
function highest(page, kernel, id, target) {
  let most = null;
  kernel.resources?.forEach((position, n) => {
    const value = page.resources[position][id];
    if (value !== undefined && (!target || kernel.images[n].target === target)) most = Math.max(most, value);
  });
  return most;
}

/** `target()` gives the chosen target, if there is one. */
const resourceColumns = (page, target) => statedIn(page.resources).map((resource) => {
  const key = (kernel) => highest(page, kernel, resource.id, target());
  const most = page.resources.reduce((high, one) => Math.max(high, one[resource.id] ?? 0), 0);
  return { ...resource, key, cell: (kernel) => amount(key(kernel)),
    width: 14 + 8 * Math.max(2, number(most).length), style: "number", upright: true, descending: true };
});

/** A kernel's images, with the resources that it has in each. */
function imageTable(page, kernel) {
  const records = kernel.images.map((_, n) => page.resources[kernel.resources?.[n]] ?? {});
  const columns = statedIn(records);
  const row = (image, n) => el("div", { role: "row" },
    el("span", { role: "cell" }, link(image.index, () => page.openImage(image)), ` ${image.target.title}`),
    columns.map(({ id }) => el("span.number", { role: "cell" }, amount(records[n][id]))));
  const table = el("div.table", { role: "table" },
    el("div.dim", { role: "row" }, el("span", { role: "columnheader" }, "Image"),
      columns.map(({ title, hint }) => el("span.number", { role: "columnheader", title: hint }, title))),
    some(kernel.images.map((image, n) => [image, n]), (pair) => row(...pair), 24));
  return el("div.block", null, table);
}
