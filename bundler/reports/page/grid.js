// A sortable table that has elements only for the rows in sight.

const SPARE_ROWS = 8;

/**
 * A column has `title`, `width` and `cell(item)`. One that sorts has an `id` and `key(item)`, which
 * is null where the value is unknown. It may have `grow`, `style`, `hint`, `upright`, `descending`,
 * and `pinned`, which keeps one of the first columns in sight.
 */
class Grid {
  /** `onSort` is given such as `-stored`, for `show`. `onPick` is given the item of a row. */
  constructor(node, columns, { onSort, onPick }) {
    Object.assign(this, { node, columns, onSort, onPick, items: [], at: -1 });
    this.headers = columns.map((column) => this.header(column));
    this.head = el("div.head", { role: "row", "aria-rowindex": 1 }, this.pin(this.headers));
    this.body = el("div.rows", { role: "rowgroup" });
    // On a narrow screen, a growing column takes what the pinned ones leave.
    const pinned = sum(columns, (column) => (column.pinned ? column.width : 0));
    const least = ({ width }) => `min(${width}px, max(150px, 100vw - ${pinned + 48}px))`;
    const track = (column) => (column.grow ? `minmax(${least(column)}, 1fr)` : `${column.width}px`);
    node.style.setProperty("--columns", columns.map(track).join(" "));
    node.style.setProperty("--width", `calc(${columns.map(least).join(" + ")})`);
    Object.assign(node, { className: "grid", tabIndex: 0 });
    node.setAttribute("role", "grid");
    node.append(this.head, this.body);
    node.addEventListener("scroll", () => this.draw());
    node.addEventListener("keydown", (event) => this.press(event));
    addEventListener("resize", () => this.draw());
  }

  pin(cells) {
    let left = 0;
    this.columns.forEach(({ pinned, width }, n) => {
      if (!pinned) return;
      cells[n].classList.add("pinned");
      cells[n].style.left = `${left}px`;
      left += width;
    });
    return cells;
  }

  header(column) {
    const { id, title, hint, style, upright } = column;
    const click = () =>
      this.onSort(((column === this.sortBy ? !this.descending : column.descending) ? "-" : "") + id);
    const selector = ["div", style, upright && "upright"].filter(Boolean).join(".");
    return el(selector, { role: "columnheader", title: hint }, id ? el("button", { click }, title) : title);
  }

  /** Shows the items in the first of `orders` that names a column. What is unknown comes last. */
  show(items, ...orders) {
    const column = (order) => this.columns.find(({ id }) => id === order.replace(/^-/, ""));
    const order = orders.find(column);
    Object.assign(this, { sortBy: column(order), descending: order.startsWith("-") });
    this.headers.forEach((header) => header.removeAttribute("aria-sort"));
    const direction = this.descending ? "descending" : "ascending";
    this.headers[this.columns.indexOf(this.sortBy)].setAttribute("aria-sort", direction);
    const sign = this.descending ? -1 : 1;
    this.items = items.map((item) => [this.sortBy.key(item), item])
      .sort(([a], [b]) => (a === null) - (b === null) || sign * compare(a, b))
      .map(([, item]) => item);
    this.node.setAttribute("aria-rowcount", items.length + 1);
  }

  get rowHeight() {
    return parseInt(getComputedStyle(this.node).getPropertyValue("--row"));
  }

  get room() {
    return this.node.clientHeight - this.head.offsetHeight;
  }

  /** Marks and returns `wanted` if it is among the items, and otherwise the first one. */
  choose(wanted) {
    this.at = Math.max(this.items.indexOf(wanted), 0);
    const height = this.rowHeight, top = this.at * height;
    this.body.style.height = `${this.items.length * height}px`;
    this.node.scrollTop = Math.min(top, Math.max(this.node.scrollTop, top + height - this.room));
    this.draw();
    return this.items[this.at];
  }

  press(event) {
    const page = Math.floor(this.room / this.rowHeight);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
    if (!(event.key in steps && this.items.length)) return;
    event.preventDefault();
    this.onPick(this.items[Math.min(Math.max(this.at + steps[event.key], 0), this.items.length - 1)]);
  }

  draw() {
    const height = this.rowHeight;
    const first = Math.max(0, Math.floor(this.node.scrollTop / height) - SPARE_ROWS);
    const last = first + Math.ceil(this.node.clientHeight / height) + 2 * SPARE_ROWS;
    const rows = this.items.slice(first, last).map((item, n) => this.row(item, first + n, height));
    this.body.style.height = `${this.items.length * height}px`;
    fill(this.body, rows.length ? rows : el("p.empty", null, "Nothing to show"));
    this.node.setAttribute("aria-activedescendant", `${this.node.id}-${this.at}`);
  }

  row(item, position, height) {
    const cells = this.columns.map(({ style, cell }) =>
      el(style ? `div.${style}` : "div", { role: "gridcell" }, cell(item)));
    const row = el("div.row", {
      id: `${this.node.id}-${position}`,
      role: "row",
      "aria-rowindex": position + 2,
      "aria-selected": position === this.at,
      click: () => this.onPick(item),
    }, this.pin(cells));
    row.style.top = `${position * height}px`;
    return row;
  }
}

const sizeColumn = (title, id) => ({
  id, title, width: 76, style: "number", descending: true,
  key: (item) => item[id],
  cell: (item) => bytes(item[id]),
});

/** None where all is in one library, which the page's title names. */
const libraryColumns = (page) => page.libraries.length < 2 ? [] : [{
  id: "library", title: "Library", width: 124, style: "dim",
  key: (item) => item.library.label,
  cell: ({ library }) => el("span.wrapped", { title: library.name }, library.label),
}];
