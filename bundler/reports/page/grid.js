// A sortable table that has elements only for the rows in sight.

const ROW_HEIGHT = 26; // as in the style sheet
const SPARE_ROWS = 8;

/** A column has `title`, `width` and `cell(item)`; it may have `grow`, `style`, `hint` and `key`. */
class Grid {
  constructor(node, columns, sortBy, onChoose) {
    Object.assign(this, { node, columns, onChoose, items: [], at: -1 });
    this.headers = columns.map((column) => this.header(column));
    this.head = el("div.head", { role: "row", "aria-rowindex": 1 }, this.headers);
    this.body = el("div.rows", { role: "rowgroup" });
    const track = ({ width, grow }) => (grow ? `minmax(${width}px, 1fr)` : `${width}px`);
    node.style.setProperty("--columns", columns.map(track).join(" "));
    node.style.setProperty("--width", `${sum(columns, (column) => column.width) + 16}px`);
    Object.assign(node, { className: "grid", tabIndex: 0 });
    node.setAttribute("role", "grid");
    node.append(this.head, this.body);
    node.addEventListener("scroll", () => this.draw());
    node.addEventListener("keydown", (event) => this.press(event));
    this.sort(sortBy);
  }

  header(column) {
    const { title, hint, key, style, upright } = column;
    const click = () => {
      this.sort(column);
      this.show(this.items, null);
    };
    const selector = ["div", style, upright && "upright"].filter(Boolean).join(".");
    return el(selector, { role: "columnheader", title: hint }, key ? el("button", { click }, title) : title);
  }

  sort(column) {
    this.descending = column === this.sortBy ? !this.descending : Boolean(column.descending);
    this.sortBy = column;
    this.headers.forEach((header) => header.removeAttribute("aria-sort"));
    const direction = this.descending ? "descending" : "ascending";
    this.headers[this.columns.indexOf(column)].setAttribute("aria-sort", direction);
  }

  /** `wanted` stays chosen if it is among the items; otherwise the first one is. */
  show(items, wanted = this.items[this.at]) {
    const { key } = this.sortBy, sign = this.descending ? -1 : 1;
    this.items = [...items].sort((a, b) => sign * (key(a) < key(b) ? -1 : key(a) > key(b) ? 1 : 0));
    this.body.style.height = `${items.length * ROW_HEIGHT}px`;
    this.node.setAttribute("aria-rowcount", items.length + 1);
    this.choose(this.items.indexOf(wanted));
  }

  get room() {
    return this.node.clientHeight - this.head.offsetHeight;
  }

  choose(position) {
    this.at = Math.min(Math.max(position, 0), this.items.length - 1);
    const top = this.at * ROW_HEIGHT;
    this.node.scrollTop = Math.min(top, Math.max(this.node.scrollTop, top + ROW_HEIGHT - this.room));
    this.draw();
    this.onChoose(this.items[this.at]);
  }

  press(event) {
    const page = Math.floor(this.room / ROW_HEIGHT);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
    if (!(event.key in steps)) return;
    event.preventDefault();
    this.choose(this.at + steps[event.key]);
  }

  draw() {
    const first = Math.max(0, Math.floor(this.node.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const last = first + Math.ceil(this.node.clientHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
    const rows = this.items.slice(first, last).map((item, n) => this.row(item, first + n));
    fill(this.body, rows.length ? rows : el("p.empty", null, "Nothing to show"));
    this.node.setAttribute("aria-activedescendant", `${this.node.id}-${this.at}`);
  }

  row(item, position) {
    const cells = this.columns.map(({ style, cell }) =>
      el(style ? `div.${style}` : "div", { role: "gridcell" }, cell(item)));
    const row = el("div.row", {
      id: `${this.node.id}-${position}`,
      role: "row",
      "aria-rowindex": position + 2,
      "aria-selected": position === this.at,
      click: () => this.choose(position),
    }, cells);
    row.style.top = `${position * ROW_HEIGHT}px`;
    return row;
  }

  /** The search box leads into the rows. */
  searchedBy(input, update) {
    input.addEventListener("input", () => update());
    input.addEventListener("keydown", (event) => {
      if (event.key !== "ArrowDown" && event.key !== "Enter") return;
      event.preventDefault();
      this.node.focus();
    });
  }
}

const sizeColumn = (title, field) => ({
  title, width: 84, style: "number", descending: true,
  key: (item) => item[field],
  cell: (item) => bytes(item[field]),
});
