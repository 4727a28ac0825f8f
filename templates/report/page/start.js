// What is drawn once, when the page opens.

function drawLegend() {
  const swatch = (symbol, style) => element("span", { class: "swatch", style }, symbol);
  const used = new Set(views.flatMap(({ before, after }) => [before?.outcome, after?.outcome]));
  const outcomes = Object.keys(OUTCOMES).filter((outcome) => used.has(outcome));
  const key = (tag, outcome) => element(tag, { title: OUTCOMES[outcome] }, swatch(letterOf(outcome), `background: var(--${outcome})`), outcome);
  const signs = Object.entries(SIGNS).filter(([sign]) => page.changes.some((change) => signOf(change) === sign));
  byId("legend").append(...outcomes.map((outcome) => key("span", outcome)));
  const styleOf = (meaning) => (meaning === "removed" ? "background: var(--removed)" : "");
  byId("legend").append(...signs.map(([sign, meaning]) => element("span", {}, swatch(sign, styleOf(meaning)), meaning)));
  byId("forms").lastChild.append(...outcomes.flatMap((outcome) => [key("dt", outcome), element("dd", {}, OUTCOMES[outcome])]));
}

function offerFilters() {
  const offer = (id, choices) => byId(id).append(new Option("all", ""), ...[...new Map(choices)].map(([value, text]) => new Option(text, value)));
  const plain = (values) => values.map((value) => [value, value]);
  offer("family", plain(shims.map((shim) => shim.family)));
  offer("target", plain(page.targets));
  offer("host", plain(page.toolchains.map((toolchain) => toolchain.host)));
  offer("kind", [["code", "all but the same code"], ...page.changes.map((change) => [change.kind, change.title])]);
  byId("kind-label").hidden = page.changes.length === 0;
  byId("only-label").textContent = page.isReview ? "Only changed" : "Only failed or skipped";
}

document.title = `ptxshim: ${page.title}`;
byId("title").textContent = page.title;
byId("summary").textContent = page.summary;
byId("remarks").append(...page.remarks.map((remark) => element("li", {}, remark)));
drawLegend();
offerFilters();
draw();
