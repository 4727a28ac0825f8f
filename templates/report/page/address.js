// The address holds the filters and the open cell, and the page is drawn from it.

const FILTERS = ["name", "family", "target", "host", "kind", "only"];
const defaults = {
  ...Object.fromEntries(FILTERS.map((filter) => [filter, ""])),
  kind: page.isReview && new Set(page.changes.map((change) => change.isFolded)).size > 1 ? "code" : "",
  only: page.changes.length > 0 || views.some((view) => outcomeOf(view) === "failed") ? "yes" : "",
};
let state = {};

/** The place of the open cell. */
let opened;

function go(changed, isNewEntry = true) {
  const entries = Object.entries({ ...state, ...changed }).filter(([key, value]) => value !== (defaults[key] ?? ""));
  const address = `#${new URLSearchParams(entries)}`;
  if (address !== location.hash) history[isNewEntry ? "pushState" : "replaceState"](null, "", address);
  draw();
}

function show([row, toolchain, target]) {
  go({ shim: shims[row].name, toolchain: page.toolchains[toolchain].name, sm: page.targets[target] ?? "" });
}

function draw() {
  const [earlier, ignored] = [state, []];
  const focused = document.activeElement.closest("#grid, #changes, #detail");
  state = { ...defaults, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
  lastKeyTime = -Infinity;
  for (const control of FILTERS.map(byId)) {
    // A link may come from a page with other choices.
    if (control.options && ![...control.options].some(({ value }) => value === state[control.id])) {
      ignored.push(`This page has no ${control.id} “${state[control.id]}”, so that filter is ignored. `);
      state[control.id] = "";
    }
    if (control.type === "checkbox") control.checked = Boolean(state[control.id]);
    else if (control.value !== state[control.id]) control.value = state[control.id];
  }
  if (FILTERS.some((filter) => state[filter] !== earlier[filter])) {
    applyFilters();
    drawGrid();
    drawChanges();
  }
  const { place, notice } = chooseCell();
  opened = place;
  byId("notice").replaceChildren(...ignored, ...notice);
  selectInGrid();
  selectChange();
  drawDetail();
  // Drawing may have replaced the element that had the focus.
  if (focused && !focused.contains(document.activeElement)) focusIn(focused);
}

/** The cell that the address names. If that is hidden or absent, the nearest one that is shown, with a notice. */
function chooseCell() {
  if (!state.shim) return { place: firstCell(), notice: [] };
  const row = shims.findIndex(({ name }) => name === state.shim);
  // An address may leave out the toolchain or the target, and then any will do.
  const namedToolchains = (list) => list.filter((at) => !state.toolchain || page.toolchains[at].name === state.toolchain);
  const namedTargets = (list) => list.filter((at) => !state.sm || page.targets[at] === state.sm);
  const among = (toolchains, targets) => (shown.rows.includes(row) ? worstCell(row, toolchains, targets) : undefined);
  const [toolchains, targets] = [namedToolchains(shown.toolchains), namedTargets(shown.targets)];
  const exact = among(toolchains, targets);
  if (exact) return { place: exact, notice: [] };

  const place =
    among(toolchains, shown.targets) ?? among(shown.toolchains, targets) ?? among(shown.toolchains, shown.targets) ?? firstCell();
  const name = state.shim + (state.toolchain ? ` with ${state.toolchain}` : "") + (state.sm ? ` on ${state.sm}` : "");
  const instead = place ? ", so another cell is open" : "";
  const hidden =
    row >= 0 && worstCell(row, namedToolchains([...page.toolchains.keys()]), namedTargets([...page.targets.keys()]), viewAt);
  if (hidden) return { place, notice: [`The filters hide ${name}${instead}. `, button({}, () => reveal(hidden), "Show it")] };
  const advice = "If it exists, write the page again with a --shim, --toolchain and --sm that include it.";
  return { place, notice: [`This page does not have ${name}${instead}. ${advice}`] };
}

/** Clears the filters that hide a cell, and keeps the others. */
function reveal([row, toolchain, target]) {
  const passes = {
    name: matchesName(row),
    family: shims[row].family === state.family,
    host: shown.toolchains.includes(toolchain),
    target: shown.targets.includes(target),
    kind: shownAt(row, toolchain, target),
  };
  clearFilters(Object.keys(passes).filter((filter) => !passes[filter]), () => shown.rows.includes(row));
}

/** Clears some filters, and also the tick box unless `isEnough` then holds. That is one step in the history. */
function clearFilters(filters, isEnough) {
  const earlier = location.hash;
  if (filters.some((filter) => state[filter])) go(Object.fromEntries(filters.map((filter) => [filter, ""])));
  if (!isEnough()) go({ only: "" }, location.hash === earlier);
}

/** A search is finished by Enter, by leaving the field, by any other step, or by a pause of this many milliseconds. */
const SEARCH_PAUSE = 1000;
/** When the unfinished search last changed. */
let lastKeyTime = -Infinity;

/** Each search is one entry in the history, however many letters it has. */
function search(text, time) {
  const [shorter, longer] = [text, state.name].sort((a, b) => a.length - b.length);
  const isOneLetterApart = longer.split("").some((_, at) => longer.slice(0, at) + longer.slice(at + 1) === shorter);
  go({ name: text }, !isOneLetterApart || time - lastKeyTime > SEARCH_PAUSE);
  lastKeyTime = time;
}

byId("name").addEventListener("change", () => (lastKeyTime = -Infinity));
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("filters").addEventListener("input", ({ target: { id, type, checked, value }, timeStamp }) => {
  if (id === "name") search(value, timeStamp);
  else go({ [id]: type !== "checkbox" ? value : checked ? "yes" : "" });
});
addEventListener("popstate", draw);
