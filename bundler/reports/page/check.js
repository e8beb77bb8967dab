// What `check` says of the whole: its verdict for each device, its findings and its notes.

const FEW_LINES = 3; // of findings, and of notes

function deviceSummary(page, device) {
  const kernels = ([status, total]) => {
    const { sign, style, words } = STATUSES[status];
    const click = () => page.listKernels({ show: `${status} ${device.name}` });
    return el("button", { click, title: "Show these kernels" },
      el(`b.${style}`, null, sign), ` ${words}: `, el("b", null, number(total)));
  };
  return el("li", null,
    el("span", null, el("b", null, device.name), " ", passSign(device.ok)),
    el("span.tally", null, tally(device).map(kernels)));
}

const passSign = (ok) => (ok ? el("b.yes", null, "passes") : el("b.no", null, "fails"));

function findingLine(page, { file, device, cause, remedy, kernels, problem }) {
  const library = page.libraries.find(({ name }) => name === file);
  const show = `${problem === "unknown" ? "doubt" : "fails"} ${device}`;
  const list = () => page.listKernels({ show, q: "", library: page.libraries.length > 1 ? library.path : "" });
  return el("li.finding", null,
    [file && page.within(file), device, cause].filter(Boolean).join(": "),
    kernels > 0 && [". ", link(count(kernels, "kernel"), list)],
    remedy && el("div.dim", null, `Remedy: ${remedy}`));
}

function showCheck(page) {
  const { check } = page;
  byId("check").hidden = !check;
  if (!check) return;
  const note = (text) => el("li.dim", null, `Note: ${page.within(text)}`);
  fill(byId("outcome"), passSign(check.ok));
  fill(byId("options"), `as by offbin check ${check.options.join(" ")}`);
  fill(byId("devices"), page.devices.map((device) => deviceSummary(page, device)));
  // A finding without kernels comes first, as nothing else on the page shows it.
  const findings = [...check.findings].sort((a, b) => compare(b.kernels || Infinity, a.kernels || Infinity));
  fill(byId("findings"), some(findings, (one) => findingLine(page, one), FEW_LINES, "finding"));
  fill(byId("notes"), some(check.notes, note, FEW_LINES, "note"));
}
