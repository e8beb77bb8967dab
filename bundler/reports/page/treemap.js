// A treemap of the nodes that `branches.js` describes.

const MIN_AREA = 300; // square pixels for each part, for the next level to show through a tile
const HUES = [217, 162, 36, 268, 350, 192, 92, 16, 310, 52];

/** Squarified layout (Bruls, Huizing and van Wijk). The sizes come largest first. */
function squarify(sizes, width, height) {
  const scale = (width * height) / sum(sizes, (size) => size);
  const areas = sizes.map((size) => size * scale);
  const boxes = [];
  let x = 0, y = 0;
  while (boxes.length < sizes.length) {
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

function place(node, box) {
  ["left", "top", "width", "height"].forEach((side, n) => (node.style[side] = `${box[n]}px`));
  return node;
}

class Treemap {
  /** `onMove` is given the keys that lead to the group to show, and whether Escape asked for it. */
  constructor(node, trail, onMove) {
    Object.assign(this, { node, trail, onMove, path: [] });
    node.addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => node.clientWidth !== this.width && this.draw()).observe(node);
  }

  /** Shows the group that the keys lead to, as far as this tree has them. */
  show(root, keys, measure) {
    const hadFocus = [this.node, this.trail].some((part) => part.contains(document.activeElement));
    const left = this.path;
    Object.assign(this, { path: [root], measure });
    for (const key of keys) {
      const next = this.path.at(-1).children().find((node) => node.key === key);
      if (!next) break;
      this.path.push(next);
    }
    const position = this.draw().indexOf(left[this.path.length]);
    if (hadFocus) this.node.children[Math.max(position, 0)].focus({ preventScroll: true });
  }

  go(path, isBack = false) {
    this.onMove(path.slice(1).map((node) => node.key), isBack);
  }

  /** The children that have bytes, largest first, and their boxes. */
  layout(parent, width, height) {
    const size = (node) => node[this.measure];
    const nodes = parent.children().filter(size).sort((a, b) => size(b) - size(a));
    return [nodes, squarify(nodes.map(size), width, height)];
  }

  /** Returns the nodes of the tiles. */
  draw() {
    const parent = this.path.at(-1);
    this.width = this.node.clientWidth;
    const [nodes, boxes] = this.layout(parent, this.width, this.node.clientHeight);
    const tiles = nodes.map((node, n) => this.tile(node, boxes[n], n));
    fill(this.node, tiles.length ? tiles : el("p.empty", null, "No bytes to show"));
    const above = this.path.slice(0, -1).map((node, n) =>
      [link(node.name, () => this.go(this.path.slice(0, n + 1))), " › "]);
    fill(this.trail, above, el("span.dim", null, `${parent.name}, ${bytes(parent[this.measure])}`));
    return nodes;
  }

  tile(node, box, position) {
    const [, , width, height] = box, size = node[this.measure];
    const share = `${bytes(size)} · ${((100 * size) / this.path[0][this.measure]).toFixed(1)}%`;
    const hasRoom = node.children && Math.min(node.members, MAX_TILES) * MIN_AREA < width * height;
    const [, inner] = hasRoom ? this.layout(node, width, height) : [, []];
    const title = `${node.name}: ${share}`;
    const tile = el(node.plain ? "button.tile.plain" : "button.tile",
      {
        title,
        "aria-label": title,
        tabindex: position ? -1 : 0,
        click: () => (node.children ? this.go([...this.path, node]) : node.open?.()),
      },
      inner.map((part) => place(el("i"), part)),
      width > 44 && height > 22 && el("b", null, node.label ?? node.name),
      width > 66 && height > 40 && el("span", null, width > 104 ? share : bytes(size)));
    tile.style.setProperty("--hue", HUES[node.plain ? 0 : position % HUES.length]);
    tile.style.setProperty("--lines", Math.max(1, Math.min(4, Math.floor((height - 24) / 17))));
    return place(tile, box);
  }

  press(event) {
    const { nextSibling: next, previousSibling: previous } = event.target;
    const moves = { ArrowRight: next, ArrowDown: next, ArrowLeft: previous, ArrowUp: previous };
    if (event.key in moves) moves[event.key]?.focus();
    else if (event.key === "Escape" && this.path.length > 1) this.go(this.path.slice(0, -1), true);
    else return;
    event.preventDefault();
  }
}
