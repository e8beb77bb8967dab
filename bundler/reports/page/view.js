// What the page shows, kept in its address: `#q=gemm&sort=-registers`. Controls change the view,
// and the sections draw from it, so a link, a reload and Back all take the same way.

const WRITE_PAUSE = 350; // milliseconds; browsers refuse an address that changes too often
// Without an earlier step, Escape drops the first of these that the view has.
const NARROWINGS = [["image"], ["iq"], ["kernel", "of"], ["q"], ["show"], ["library"], ["at"]];

class View {
  constructor() {
    this.watchers = [];
    this.read();
    addEventListener("popstate", () => {
      clearTimeout(this.timer);
      this.timer = this.topic = null;
      this.read();
      this.draw();
      const left = byId(history.state?.focus);
      if (left && !left.contains(document.activeElement)) visit(left.querySelector(".tile") ?? left);
    });
  }

  read() {
    this.values = new URLSearchParams(location.hash.slice(1));
  }

  get(key) {
    return this.values.get(key) ?? "";
  }

  /** Calls `draw` now, and whenever one of the keys has changed. */
  watch(keys, draw) {
    this.watchers.push({ keys, draw });
    this.draw();
  }

  draw() {
    for (const watcher of this.watchers) {
      const seen = JSON.stringify(watcher.keys.map((key) => this.get(key)));
      if (seen === watcher.seen) continue;
      watcher.seen = seen;
      watcher.draw();
    }
  }

  changed(changes) {
    const values = new URLSearchParams(this.values);
    for (const [key, value] of Object.entries(changes)) {
      if (value === "") values.delete(key);
      else values.set(key, value);
    }
    values.sort();
    return values;
  }

  /** A step that Back undoes. Steps in a row with one `topic`, as in typing, count as one. */
  go(changes, topic = null) {
    const values = this.changed(changes), before = `${this.values}`;
    if (`${values}` === before) return;
    if (topic && topic === this.topic) return this.adjust(changes);
    this.write({ ...history.state, focus: document.activeElement.closest("[id]:not(nav)")?.id });
    Object.assign(this, { values, topic });
    history.pushState({ before }, "", `#${values}`);
    this.draw();
  }

  /** A change that is no step of its own, such as choosing a row. */
  adjust(changes) {
    this.values = this.changed(changes);
    if (performance.now() - this.written < WRITE_PAUSE) {
      this.timer ??= setTimeout(() => this.write(), WRITE_PAUSE);
    } else this.write();
    this.draw();
  }

  write(state = history.state) {
    clearTimeout(this.timer);
    Object.assign(this, { timer: null, written: performance.now() });
    history.replaceState(state, "", `#${this.values}`);
  }

  /** Makes a change that leads back, by Back itself where that comes to the same. */
  retreat(changes) {
    this.topic = null;
    if (history.state?.before === `${this.changed(changes)}`) history.back();
    else this.adjust(changes);
  }

  /** Undoes the last step, and never leaves the page. */
  back() {
    if (history.state?.before !== undefined) return history.back();
    const keys = NARROWINGS.find(([key]) => this.values.has(key));
    if (keys) this.retreat(Object.fromEntries(keys.map((key) => [key, ""])));
  }

  /** Ties a `select` to a key. Its first option is the default, which the address leaves out. */
  bindSelect(select, key, options) {
    fill(select, options.map(([, title]) => el("option", null, title)));
    select.addEventListener("change", () =>
      this.go({ [key]: select.selectedIndex ? options[select.selectedIndex][0] : "" }));
    this.watch([key], () => {
      select.selectedIndex = Math.max(0, options.findIndex(([value]) => value === this.get(key)));
    });
  }

  /** Ties a search box to a key. Enter and the down arrow lead into `results`. Typing also makes `changes`. */
  bindSearch(input, key, results, changes) {
    input.addEventListener("input", () => this.go({ ...changes, [key]: input.value }, key));
    input.addEventListener("keydown", (event) => {
      if (event.key === "ArrowDown" || event.key === "Enter") results.focus();
      else if (event.key === "Escape" && input.value) this.retreat({ [key]: "" });
      else return;
      event.preventDefault();
    });
    this.watch([key], () => {
      if (input.value !== this.get(key)) input.value = this.get(key);
    });
  }
}
