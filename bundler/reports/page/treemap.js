// A treemap of nodes: `name`, `size`, and either `children` or, optionally, `open()`.

const MIN_AREA = 160; // square pixels
const MIN_TILES = 400; // where all are smaller than that
const HUES = [217, 162, 36, 268, 350, 192, 92, 16, 310, 52];

/** Squarified layout (Bruls, Huizing and van Wijk). The nodes come largest first. */
function squarify(nodes, width, height) {
  const scale = (width * height) / sum(nodes, (node) => node.size);
  const areas = nodes.map((node) => node.size * scale);
  const boxes = [];
  let x = 0, y = 0;
  while (boxes.length < nodes.length) {
    const upright = width >= height, side = upright ? height : width;
    const row = [];
    let total = 0, best = Infinity;
    for (const area of areas.slice(boxes.length)) {
      const square = ((total + area) / side) ** 2;
      const worst = Math.max(Math.max(area, ...row) / square, square / Math.min(area, ...row));
      if (worst > best) break;
      row.push(area);
      total += area;
      best = worst;
    }
    const depth = total / side;
    let along = 0;
    for (const length of row.map((area) => area / depth)) {
      boxes.push(upright ? [x, y + along, depth, length] : [x + along, y, length, depth]);
      along += length;
    }
    if (upright) [x, width] = [x + depth, width - depth];
    else [y, height] = [y + depth, height - depth];
  }
  return boxes;
}

const group = (name, children) => ({ name, children, size: sum(children, (node) => node.size) });

/** What is too small to see becomes one tile, which opens like any other. */
function tilesOf(parent, area) {
  const nodes = parent.children.filter((node) => node.size > 0).sort((a, b) => b.size - a.size);
  const kept = nodes.filter((node) => (node.size / parent.size) * area >= MIN_AREA).length || MIN_TILES;
  if (nodes.length <= kept + 1) return nodes;
  const rest = group(`${number(nodes.length - kept)} more`, nodes.slice(kept));
  return [...nodes.slice(0, kept), { ...rest, plain: true }];
}

function place(node, box) {
  ["left", "top", "width", "height"].forEach((side, n) => (node.style[side] = `${box[n]}px`));
  return node;
}

class Treemap {
  constructor(node, trail) {
    Object.assign(this, { node, trail, path: [] });
    node.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => node.clientWidth !== this.width && this.draw()).observe(node);
  }

  show(root) {
    this.path = [root];
    this.draw();
  }

  go(path) {
    this.path = path;
    this.draw();
    this.node.firstChild.focus({ preventScroll: true });
  }

  draw() {
    const parent = this.path.at(-1), height = this.node.clientHeight;
    this.width = this.node.clientWidth;
    const nodes = tilesOf(parent, this.width * height);
    const boxes = squarify(nodes, this.width, height);
    const tiles = nodes.map((node, n) => this.tile(node, boxes[n], n));
    fill(this.node, tiles.length ? tiles : el("p.empty", null, "No bytes to show"));
    const above = this.path.slice(0, -1).map((node, n) =>
      [link(node.name, () => this.go(this.path.slice(0, n + 1))), " › "]);
    fill(this.trail, above, el("span.dim", null, `${parent.name}, ${bytes(parent.size)}`));
  }

  tile(node, box, position) {
    const [, , width, height] = box;
    const share = `${bytes(node.size)} · ${((100 * node.size) / this.path[0].size).toFixed(1)}%`;
    // The next level shows through, unless most of it would be too fine to see.
    const inner = node.children?.length < (width * height) / MIN_AREA ? tilesOf(node, width * height) : [];
    const title = `${node.name}: ${share}`;
    const tile = el(node.plain ? "button.tile.plain" : "button.tile",
      {
        title,
        "aria-label": title,
        tabindex: position ? -1 : 0,
        click: () => (node.children ? this.go([...this.path, node]) : node.open?.()),
      },
      squarify(inner, width, height).map((part) => place(el("i"), part)),
      width > 44 && height > 22 && el("b", null, node.label ?? node.name),
      width > 66 && height > 40 && el("span", null, width > 104 ? share : bytes(node.size)));
    tile.style.setProperty("--hue", HUES[node.plain ? 0 : position % HUES.length]);
    tile.style.setProperty("--lines", Math.max(1, Math.min(3, Math.floor((height - 24) / 17))));
    return place(tile, box);
  }

  press(event) {
    const { nextSibling: next, previousSibling: previous } = event.target;
    const moves = { ArrowRight: next, ArrowDown: next, ArrowLeft: previous, ArrowUp: previous };
    if (event.key in moves) moves[event.key]?.focus();
    else if (event.key === "Escape" && this.path.length > 1) this.go(this.path.slice(0, -1));
    else return;
    event.preventDefault();
  }
}
