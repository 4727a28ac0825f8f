"use strict";

const byId = (id) => document.getElementById(id);
const [page, shims, views, texts] = JSON.parse(byId("data").textContent);
const [grid, detail] = [byId("grid"), byId("detail")];
const OUTCOMES = {
  direct: "The intrinsic is called by name: the front end knows it, and the back end selects it.",
  module: "Only the back end knows the intrinsic, so it is declared with its attributes and passed through.",
  inline: "The GPU's own instruction, written as inline PTX.",
  emulated: "The GPU lacks the instruction, and others stand in for it.",
  refused: "Using the shim is a compile-time error that says why.",
  failed: "An expectation, a compiler, ptxas or the snapshot objects.",
  skipped: "The toolchain cannot compile for the target.",
};
const SIGNS = { "!": "regression", "*": "other change", "~": "same code" };
const FILTERS = ["name", "family", "target", "host", "kind", "only"];

/** What the filters let through, as positions in the page's lists. `examples` has a cell for each change. */
let shown = { rows: [], toolchains: [], targets: [], examples: new Map() };
/** The open cell, as its row, toolchain and target. */
let opened = null;
/** Where Escape returns to. */
let returnTo = grid;

/** Children that are strings become text, never markup. */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const name in attributes) made.setAttribute(name, attributes[name]);
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

function button(attributes, onClick, ...children) {
  const made = element("button", { type: "button", ...attributes }, ...children);
  made.addEventListener("click", onClick);
  return made;
}

const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const viewAt = (row, toolchain, target) => views[shims[row].cells[toolchain * page.targets.length + target] - 1];
const outcomeOf = (view) => view?.after?.outcome;
const colourOf = (view) => (outcomeOf(view) ? `var(--${outcomeOf(view)})` : "transparent");
const signOf = (change) => (!change ? "" : change.isRegression ? "!" : change.isFolded ? "~" : "*");
const letterOf = (outcome) => outcome?.[0].toUpperCase() ?? "";

/** The cell's change, if that is of the chosen kind. */
function changeOf(view) {
  const [change, kind] = [page.changes[view?.change], state.kind];
  return change && (!kind || (kind === "code" ? !change.isFolded : change.kind === kind)) ? change : undefined;
}

/** Lower is worse. Infinity needs no attention. */
function rankOf(view) {
  if (changeOf(view)) return view.change;
  const rank = page.isReview || state.kind ? undefined : { failed: -1, skipped: page.changes.length }[outcomeOf(view)];
  return rank ?? Infinity;
}

// The address holds the filters and the open cell, and the page is drawn from it.

const defaults = {
  ...Object.fromEntries(FILTERS.map((filter) => [filter, ""])),
  kind: page.isReview && new Set(page.changes.map((change) => change.isFolded)).size > 1 ? "code" : "",
  only: page.changes.length > 0 || views.some((view) => outcomeOf(view) === "failed") ? "yes" : "",
};
let state = {};

function go(changed, isNewEntry = true) {
  const entries = Object.entries({ ...state, ...changed }).filter(([key, value]) => value !== (defaults[key] ?? ""));
  const address = `#${new URLSearchParams(entries)}`;
  if (address !== location.hash) history[isNewEntry ? "pushState" : "replaceState"](null, "", address);
  draw();
}

function show([row, toolchain, target]) {
  go({ shim: shims[row].name, toolchain: page.toolchains[toolchain].name, sm: page.targets[target] });
}

function draw() {
  const earlier = state;
  state = { ...defaults, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
  for (const control of FILTERS.map(byId)) {
    // A link may come from a page with other choices.
    if (control.options && ![...control.options].some(({ value }) => value === state[control.id])) state[control.id] = "";
    if (control.type === "checkbox") control.checked = Boolean(state[control.id]);
    else if (control.value !== state[control.id]) control.value = state[control.id];
  }
  const isRefiltered = FILTERS.some((filter) => state[filter] !== earlier[filter]);
  if (isRefiltered) {
    applyFilters();
    drawGrid();
    drawChanges();
  }
  drawDetail();
}

function applyFilters() {
  const passing = (list, wanted, valueOf) => [...list.keys()].filter((index) => !wanted || valueOf(list[index]) === wanted);
  const toolchains = passing(page.toolchains, state.host, (toolchain) => toolchain.host);
  const targets = passing(page.targets, state.target, (target) => target);
  const typed = state.name.trim().toLowerCase();
  const matches = passing(shims, state.family, (shim) => shim.family).filter((row) => shims[row].name.toLowerCase().includes(typed));
  const [examples, notable] = [new Map(), new Set()];
  for (const row of matches) {
    for (const toolchain of toolchains) {
      for (const target of targets) {
        const view = viewAt(row, toolchain, target);
        if (rankOf(view) < Infinity) notable.add(row);
        const change = changeOf(view);
        if (!change) continue;
        if (!examples.has(change)) examples.set(change, { place: [row, toolchain, target], rows: new Set(), cells: 0 });
        const example = examples.get(change);
        if (change.example[0] === row && change.example[1] === toolchain * page.targets.length + target) {
          example.place = [row, toolchain, target];
        }
        example.rows.add(row);
        example.cells += 1;
      }
    }
  }
  shown = { rows: state.only ? [...notable] : matches, toolchains, targets, examples };

  byId("shown").textContent = `${shown.rows.length} of ${count(shims.length, "row")}`;
  const excuse = `“${byId("only-label").textContent}” hides the ${count(matches.length, "row")} that the other filters leave. `;
  const areAllHidden = matches.length > 0 && shown.rows.length === 0;
  byId("hidden-matches").replaceChildren(...(areAllHidden ? [excuse, button({}, () => go({ only: "" }), "Show")] : []));
}

// The grid

/** Most cells look like another, so each look is made once and cloned. */
const looks = new Map();

/** The worst of the shown targets, or else the newest. */
function worstTarget(row, toolchain) {
  const rank = (target) => rankOf(viewAt(row, toolchain, target));
  const present = shown.targets.filter((target) => viewAt(row, toolchain, target));
  return present.length ? present.reduceRight((best, next) => (rank(next) < rank(best) ? next : best)) : undefined;
}

function gridCell(row, toolchain) {
  const stripes = shown.targets.map((target) => viewAt(row, toolchain, target));
  const change = page.changes[Math.min(...stripes.filter(changeOf).map((view) => view.change))];
  const key = stripes.map(outcomeOf).join() + change?.kind;
  if (!looks.has(key)) {
    const outcomes = [...new Set(stripes.map(outcomeOf).filter(Boolean))];
    const label = [...outcomes, change?.title].filter(Boolean).join(", ") || "no cell";
    const made = element("td", { title: label, "aria-label": label, tabindex: -1 });
    made.textContent = signOf(change) + outcomes.map(letterOf).join("");
    const stop = (view, index) => `${colourOf(view)} 0 ${(100 * (index + 1)) / stripes.length}%`;
    made.className = `look${looks.size}${change?.isRegression || outcomes.includes("failed") ? " regression" : ""}`;
    const rule = `.look${looks.size} { background: linear-gradient(90deg, transparent 0, ${stripes.map(stop)}); }`;
    document.styleSheets[0].insertRule(rule, document.styleSheets[0].cssRules.length);
    looks.set(key, made);
  }
  return looks.get(key).cloneNode(true);
}

function drawGrid() {
  const { rows, toolchains } = shown;
  const heading = (at) => element("th", { scope: "col" }, element("span", {}, page.toolchains[at].name));
  const line = (row) =>
    element("tr", {}, element("th", { scope: "row" }, shims[row].name), toolchains.map((at) => gridCell(row, at)));
  grid.replaceChildren(
    element("thead", {}, element("tr", {}, element("th", { "aria-label": "Shim" }), toolchains.map(heading))),
    element("tbody", {}, rows.map(line)),
  );
  grid.querySelector("td")?.setAttribute("tabindex", 0);
}

const cellAt = (line, column) => grid.tBodies[0].rows[line]?.cells[column + 1];
const placeOf = (cell) => [cell.parentElement.sectionRowIndex, cell.cellIndex - 1];

/** The grid is one stop for the Tab key, and so is the list of changes. */
function makeTabStop(chosen) {
  chosen.closest("table, nav").querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
  chosen.setAttribute("tabindex", 0);
}

function openCell(cell) {
  const [line, column] = placeOf(cell);
  const [row, toolchain] = [shown.rows[line], shown.toolchains[column]];
  const target = worstTarget(row, toolchain);
  returnTo = grid;
  if (target !== undefined) show([row, toolchain, target]);
}

grid.addEventListener("click", ({ target }) => target.matches("td") && openCell(target));
grid.addEventListener("keydown", (event) => {
  if (!event.target.matches("td")) return;
  const [line, column] = placeOf(event.target);
  const [lastLine, lastColumn] = [shown.rows.length - 1, shown.toolchains.length - 1];
  const next = {
    ArrowUp: [line - 1, column],
    ArrowDown: [line + 1, column],
    ArrowLeft: [line, column - 1],
    ArrowRight: [line, column + 1],
    PageUp: [line - 20, column],
    PageDown: [line + 20, column],
    Home: [event.ctrlKey ? 0 : line, 0],
    End: [event.ctrlKey ? lastLine : line, lastColumn],
  }[event.key];
  if (next) {
    const within = (value, last) => Math.max(0, Math.min(value, last));
    const cell = cellAt(within(next[0], lastLine), within(next[1], lastColumn));
    makeTabStop(cell);
    cell.focus();
  } else if (event.key === "Enter" || event.key === " ") {
    openCell(event.target);
    detail.focus();
  } else {
    return;
  }
  event.preventDefault();
});
detail.addEventListener("keydown", ({ key }) => key === "Escape" && returnTo.querySelector('[tabindex="0"]')?.focus());

// The list of changes

/** Each shown change's button. */
let changeButtons = new Map();

function changeButton(change) {
  const { place, rows, cells } = shown.examples.get(change);
  const choose = (event) => {
    returnTo = byId("changes");
    show(place);
    grid.querySelector('[aria-selected="true"]')?.scrollIntoView({ block: "nearest", inline: "nearest" });
    // A click that comes from the keyboard has no count.
    if (event.detail === 0) detail.focus();
  };
  const isWhole = rows.size === 1 && cells === change.cells;
  return button(
    { tabindex: -1 },
    choose,
    element("span", { class: change.isRegression ? "regression" : "" }, `${signOf(change)} ${change.title}`),
    element("span", {}, shims[place[0]].name + (rows.size > 1 ? ` and ${rows.size - 1} more` : "")),
    element("span", { class: "faint" }, isWhole ? change.places[0].contexts : count(cells, "cell")),
  );
}

function drawChanges() {
  const changes = page.changes.filter((change) => shown.examples.has(change));
  changeButtons = new Map(changes.map((change) => [change, changeButton(change)]));
  byId("changes").replaceChildren(...changeButtons.values());
  byId("changes").firstChild?.setAttribute("tabindex", 0);
  byId("changes").hidden = changes.length === 0;
}

byId("changes").addEventListener("keydown", (event) => {
  const { previousSibling, nextSibling, parentElement } = event.target;
  const next = { ArrowUp: previousSibling, ArrowDown: nextSibling, Home: parentElement.firstChild, End: parentElement.lastChild }[event.key];
  if (!next) return;
  makeTabStop(next);
  next.focus();
  event.preventDefault();
});

// One cell

const linesOf = (side) => (side ? texts[side.text].split("\n").slice(0, -1) : []);

/** Rows of a left and a right line, each with its class. Removed and added lines stand side by side. */
function alignedRows(view) {
  const [left, right] = [linesOf(view.before).values(), linesOf(view.after).values()];
  const marks = view.marks === null ? "=".repeat(linesOf(view.after).length) : texts[view.marks];
  const classes = { "=": "", "-": "removed", "+": "added" };
  const take = (lines, mark) => [lines.next().value, classes[mark] ?? "respelt"];
  return (marks.match(/[=~]|[-+<>]+/g) ?? []).flatMap((run) => {
    const olds = [...run].filter((mark) => "=~-<".includes(mark)).map((mark) => take(left, mark));
    const news = [...run].filter((mark) => "=~+>".includes(mark)).map((mark) => take(right, mark));
    return Array.from({ length: Math.max(olds.length, news.length) }, (_, index) => [olds[index], news[index]]);
  });
}

function ptxTable(view, toolchain, target) {
  const [name, sm] = view.baseline ?? [];
  const captions = [
    `${page.isReview ? "Before" : "Snapshot"}: ${name ?? toolchain} on ${sm ?? target}, ${view.before?.outcome}`,
    `${page.isReview ? "After: " : ""}${toolchain} on ${target}, ${view.after?.outcome}`,
  ];
  const sides = [0, 1].filter((side) => [view.before, view.after][side]);
  const cell = ([text, kind] = ["", ""]) => element("td", { class: kind }, text);
  return element(
    "table",
    { class: "ptx" },
    element("tr", {}, sides.map((side) => element("th", { scope: "col" }, captions[side]))),
    alignedRows(view).map((row) => element("tr", {}, sides.map((side) => cell(row[side])))),
  );
}

function changeSummary(change, view) {
  const where = (place) => element("li", {}, `${place.shims.join(", ")}: ${place.contexts}`);
  const notes = view.notes === null ? [] : texts[view.notes].split("\n");
  return element(
    "div",
    {},
    element("h3", { class: change.isRegression ? "regression" : "" }, change.title),
    element("ul", { class: "notes" }, notes.map((note) => element("li", {}, note))),
    element("details", {}, element("summary", {}, `In ${count(change.cells, "cell")}`), element("ul", {}, change.places.map(where))),
  );
}

const section = (title, text) => Number.isInteger(text) && element("div", {}, element("h3", {}, title), element("pre", {}, texts[text]));

function reasons({ before, after }) {
  if (!page.isReview) return section("Why this lowering", after.reason);
  if (before?.reason === after?.reason) return section("Why this lowering, on both sides", after.reason);
  return element("div", { class: "sides" }, section("Why before", before?.reason), section("Why after", after?.reason));
}

/** The cell that the address names if the filters show it, or else the first that they do. */
function chosenCell() {
  const row = shown.rows.find((row) => shims[row].name === state.shim);
  const toolchain = shown.toolchains.find((at) => page.toolchains[at].name === state.toolchain);
  if (row !== undefined && toolchain !== undefined) {
    const named = shown.targets.find((at) => page.targets[at] === state.sm && viewAt(row, toolchain, at));
    const target = named ?? worstTarget(row, toolchain);
    if (target !== undefined) return [row, toolchain, target];
  }
  const [worst] = changeButtons.keys();
  if (worst) return shown.examples.get(worst).place;
  const places = shown.rows.slice(0, 1).flatMap((first) => shown.toolchains.map((at) => [first, at, worstTarget(first, at)]));
  const present = places.filter((place) => place[2] !== undefined);
  return present.find((place) => rankOf(viewAt(...place)) < Infinity) ?? present[0] ?? null;
}

function drawDetail() {
  const earlier = opened;
  opened = chosenCell();
  grid.querySelector('[aria-selected="true"]')?.removeAttribute("aria-selected");
  if (!opened) return detail.replaceChildren(element("p", { class: "faint" }, "The filters leave no cell."));

  const [row, toolchain, target] = opened;
  const view = viewAt(...opened);
  const [name, change] = [page.toolchains[toolchain].name, page.changes[view.change]];
  const targetButton = (index) => {
    const other = viewAt(row, toolchain, index);
    const choose = () => {
      show([row, toolchain, index]);
      detail.querySelector('[aria-pressed="true"]').focus();
    };
    const label = `${page.targets[index]} ${signOf(changeOf(other))}${letterOf(outcomeOf(other))}`;
    return other && button({ "aria-pressed": index === target, style: `background: ${colourOf(other)}` }, choose, label);
  };
  const parts = [
    element("h2", {}, `${shims[row].name} with ${name}`),
    element("div", { class: "targets", role: "group", "aria-label": "Target" }, shown.targets.map(targetButton)),
    change ? changeSummary(change, view) : page.isReview && element("p", { class: "faint" }, "Unchanged."),
    section("Problems", view.after?.problems),
    reasons(view),
    ptxTable(view, name, page.targets[target]),
  ];
  detail.replaceChildren(...parts.filter(Boolean));
  if (String(earlier) !== String(opened)) detail.scrollTop = 0;

  const cell = cellAt(shown.rows.indexOf(row), shown.toolchains.indexOf(toolchain));
  cell.setAttribute("aria-selected", true);
  makeTabStop(cell);
  changeButtons.forEach((made, own) => made.setAttribute("aria-current", own === change));
  if (changeButtons.has(change)) makeTabStop(changeButtons.get(change));
}

// The start

function drawLegend() {
  const swatch = (symbol, style) => element("span", { class: "swatch", style }, symbol);
  const used = new Set(views.flatMap(({ before, after }) => [before?.outcome, after?.outcome]));
  const outcomes = Object.keys(OUTCOMES).filter((outcome) => used.has(outcome));
  const key = (tag, outcome) => element(tag, { title: OUTCOMES[outcome] }, swatch(letterOf(outcome), `background: var(--${outcome})`), outcome);
  const signs = page.changes.length ? Object.entries(SIGNS) : [];
  byId("legend").append(...outcomes.map((outcome) => key("span", outcome)));
  byId("legend").append(...signs.map(([sign, meaning]) => element("span", {}, swatch(sign, ""), meaning)));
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
  byId("filters").addEventListener("input", ({ target: { id, type, checked, value } }) => {
    // A search is one entry in the history, however many letters it has.
    go({ [id]: type !== "checkbox" ? value : checked ? "yes" : "" }, id !== "name" || !state.name);
  });
  byId("filters").addEventListener("submit", (event) => event.preventDefault());
}

function restore() {
  draw();
  grid.querySelector('[aria-selected="true"]')?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

document.title = `ptxshim: ${page.title}`;
byId("title").textContent = page.title;
byId("summary").textContent = page.summary;
byId("remarks").append(...page.remarks.map((remark) => element("li", {}, remark)));
drawLegend();
offerFilters();
restore();
addEventListener("popstate", restore);
