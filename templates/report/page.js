"use strict";

const byId = (id) => document.getElementById(id);
const [page, shims, views, texts] = JSON.parse(byId("data").textContent);
const LETTERS = { direct: "D", module: "M", inline: "I", emulated: "E", refused: "R", failed: "F", skipped: "S" };
const SIGNS = { "!": "regression", "*": "other change", "~": "same code" };
const grid = byId("grid");

/** What the filters let through, as positions in the page's lists. */
let shown = { rows: [], toolchains: [], targets: [] };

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

/** Lower is worse. Infinity needs no attention. */
function rankOf(view) {
  if (page.isReview) return view?.change ?? Infinity;
  return { failed: 0, skipped: 1 }[outcomeOf(view)] ?? Infinity;
}

// The grid

/** Most cells look like another, so each look is made once and cloned. */
const looks = new Map();

function gridCell(row, toolchain) {
  const stripes = shown.targets.map((target) => viewAt(row, toolchain, target));
  const change = page.changes[Math.min(...stripes.map(rankOf))];
  const key = stripes.map(outcomeOf).join() + change?.kind;
  if (!looks.has(key)) {
    const outcomes = [...new Set(stripes.map(outcomeOf).filter(Boolean))];
    const label = [...outcomes, change?.title].filter(Boolean).join(", ") || "no cell";
    const made = element("td", { title: label, "aria-label": label, tabindex: -1 });
    made.textContent = signOf(change) + outcomes.map((outcome) => LETTERS[outcome]).join("");
    const stop = (view, index) => `${colourOf(view)} 0 ${(100 * (index + 1)) / stripes.length}%`;
    made.className = `look${looks.size}${change?.isRegression || outcomes.includes("failed") ? " regression" : ""}`;
    const rule = `.look${looks.size} { background: linear-gradient(90deg, transparent 0, ${stripes.map(stop)}); }`;
    document.styleSheets[0].insertRule(rule, document.styleSheets[0].cssRules.length);
    looks.set(key, made);
  }
  return looks.get(key).cloneNode(true);
}

function drawGrid() {
  const passing = (list, filter, valueOf) =>
    [...list.keys()].filter((index) => !byId(filter).value || valueOf(list[index]) === byId(filter).value);
  const toolchains = passing(page.toolchains, "host", (toolchain) => toolchain.host);
  const targets = passing(page.targets, "target", (target) => target);
  const stands = (row) => toolchains.some((at) => targets.some((target) => rankOf(viewAt(row, at, target)) < Infinity));
  const [typed, only] = [byId("name").value.trim().toLowerCase(), byId("only").checked];
  const rows = passing(shims, "family", (shim) => shim.family).filter(
    (row) => shims[row].name.toLowerCase().includes(typed) && (!only || stands(row)),
  );
  shown = { rows, toolchains, targets };

  const heading = (at) => element("th", { scope: "col" }, element("span", {}, page.toolchains[at].name));
  const line = (row) =>
    element("tr", {}, element("th", { scope: "row" }, shims[row].name), toolchains.map((at) => gridCell(row, at)));
  grid.replaceChildren(
    element("thead", {}, element("tr", {}, element("th", { "aria-label": "Shim" }), toolchains.map(heading))),
    element("tbody", {}, rows.map(line)),
  );
  grid.querySelector("td")?.setAttribute("tabindex", 0);
  byId("shown").textContent = `${rows.length} of ${count(shims.length, "row")}`;
}

const cellAt = (line, column) => grid.tBodies[0].rows[line]?.cells[column + 1];
const placeOf = (cell) => [cell.parentElement.sectionRowIndex, cell.cellIndex - 1];

/** The grid is one stop for the Tab key. */
function makeTabStop(cell) {
  grid.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
  cell.setAttribute("tabindex", 0);
}

/** Opens the cell's worst target, or else its newest. */
function openCell(cell) {
  const [line, column] = placeOf(cell);
  const [row, toolchain] = [shown.rows[line], shown.toolchains[column]];
  const rank = (target) => rankOf(viewAt(row, toolchain, target));
  const present = shown.targets.filter((target) => viewAt(row, toolchain, target));
  if (present.length) inspect(row, toolchain, present.reduceRight((best, next) => (rank(next) < rank(best) ? next : best)));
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
    byId("detail").focus();
  } else {
    return;
  }
  event.preventDefault();
});
byId("inspector").addEventListener("keydown", ({ key }) => key === "Escape" && grid.querySelector('[tabindex="0"]')?.focus());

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
    `Before: ${name ?? toolchain} on ${sm ?? target}, ${view.before?.outcome}`,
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

function changeSummary(change) {
  const where = (place) => element("li", {}, `${place.shims.join(", ")}: ${place.contexts}`);
  return element(
    "div",
    {},
    element("h3", { class: change.isRegression ? "regression" : "" }, change.title),
    element("ul", {}, change.notes.map((note) => element("li", {}, note))),
    element("details", {}, element("summary", {}, `In ${count(change.cells, "cell")}`), element("ul", {}, change.places.map(where))),
  );
}

function inspect(row, toolchain, target) {
  const view = viewAt(row, toolchain, target);
  const [name, change] = [page.toolchains[toolchain].name, page.changes[view.change]];
  const targetButton = (sm, index) => {
    const other = viewAt(row, toolchain, index);
    const choose = () => {
      inspect(row, toolchain, index);
      byId("detail").querySelector('[aria-pressed="true"]').focus();
    };
    const label = `${sm} ${signOf(page.changes[other?.change])}${LETTERS[outcomeOf(other)] ?? ""}`;
    return other && button({ "aria-pressed": index === target, style: `background: ${colourOf(other)}` }, choose, label);
  };
  const section = (title, text) =>
    Number.isInteger(text) && element("div", {}, element("h3", {}, title), element("pre", {}, texts[text]));
  const parts = [
    element("h2", {}, `${shims[row].name} with ${name}`),
    element("div", { class: "targets", role: "group", "aria-label": "Target" }, page.targets.map(targetButton)),
    change ? changeSummary(change) : page.isReview && element("p", { class: "faint" }, "Unchanged."),
    section("Problems", view.after?.problems),
    section("Dispatch", view.reason),
    ptxTable(view, name, page.targets[target]),
  ];
  byId("detail").replaceChildren(...parts.filter(Boolean));

  grid.querySelector('[aria-selected="true"]')?.removeAttribute("aria-selected");
  const column = shown.toolchains.indexOf(toolchain);
  const cell = column >= 0 && cellAt(shown.rows.indexOf(row), column);
  if (cell) {
    cell.setAttribute("aria-selected", true);
    makeTabStop(cell);
  }
  changeButtons.forEach((made, index) => made.setAttribute("aria-current", index === view.change));
}

// The list of changes, and the start

function openExample({ example: [row, position] }) {
  inspect(row, Math.floor(position / page.targets.length), position % page.targets.length);
  grid.querySelector('[aria-selected="true"]')?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

const changeButtons = page.changes.map((change) => {
  const names = change.places.flatMap((place) => place.shims);
  return button(
    {},
    () => openExample(change),
    element("span", { class: change.isRegression ? "regression" : "" }, `${signOf(change)} ${change.title}`),
    element("span", {}, names.length > 1 ? `${names[0]} and ${names.length - 1} more` : names[0]),
    element("span", { class: "faint" }, names.length > 1 ? count(change.cells, "cell") : change.places[0].contexts),
  );
});

function start() {
  document.title = `ptxshim: ${page.title}`;
  byId("title").textContent = page.title;
  byId("summary").textContent = page.summary;
  byId("remarks").append(...page.remarks.map((remark) => element("li", {}, remark)));

  const key = (symbol, meaning, style) => element("span", {}, element("span", { class: "swatch", style }, symbol), meaning);
  const outcomes = new Set(views.map(outcomeOf));
  const letters = Object.entries(LETTERS).filter(([outcome]) => outcomes.has(outcome));
  byId("legend").append(...letters.map(([outcome, letter]) => key(letter, outcome, `background: var(--${outcome})`)));
  if (page.changes.length) byId("legend").append(...Object.entries(SIGNS).map(([sign, meaning]) => key(sign, meaning, "")));

  const offer = (id, values) => byId(id).append(new Option("all", ""), ...[...new Set(values)].map((value) => new Option(value)));
  offer("family", shims.map((shim) => shim.family));
  offer("target", page.targets);
  offer("host", page.toolchains.map((toolchain) => toolchain.host));
  byId("only-label").textContent = page.isReview ? "Only changed" : "Only failed or skipped";
  byId("only").checked = page.changes.length > 0 || outcomes.has("failed");
  byId("filters").addEventListener("input", drawGrid);
  byId("filters").addEventListener("submit", (event) => event.preventDefault());

  const folded = changeButtons.filter((_, index) => page.changes[index].isFolded);
  const fold = folded.length > 0 && element("details", {}, element("summary", {}, `Same code: ${count(folded.length, "change")}`), folded);
  byId("changes").append(element("div", {}, changeButtons.slice(0, changeButtons.length - folded.length), fold));
  byId("changes").hidden = page.changes.length === 0;

  drawGrid();
  if (page.changes.length) openExample(page.changes[0]);
  else if (cellAt(0, 0)) openCell(cellAt(0, 0));
}

start();
