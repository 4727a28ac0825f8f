// Which cells the filters let through, and which of them is the worst.

/** The rows, toolchains and targets that pass, as positions in the page's lists. `examples` has a cell for each change. */
let shown = { rows: [], toolchains: [], targets: [], examples: new Map() };

/** The choice "code" only takes the marks off cells whose code is the same. A single kind hides all other cells. */
const isOneKindChosen = () => state.kind !== "" && state.kind !== "code";
const matchesName = (row) => shims[row].name.toLowerCase().includes(state.name.trim().toLowerCase());

/** The cell's change, if that is of the chosen kind. */
function changeOf(view) {
  if (!view || view.change === null) return undefined;
  const [change, kind] = [page.changes[view.change], state.kind];
  return !kind || (kind === "code" ? !change.isFolded : change.kind === kind) ? change : undefined;
}

/** The view of a cell, unless the chosen kind hides it. */
function shownAt(row, toolchain, target) {
  const view = viewAt(row, toolchain, target);
  return !isOneKindChosen() || changeOf(view) ? view : undefined;
}

/** Lower is worse. Infinity needs no attention. */
function rankOf(view) {
  if (changeOf(view)) return view.change;
  const rank = page.isReview || state.kind ? undefined : { failed: -1, skipped: page.changes.length }[outcomeOf(view)];
  return rank ?? Infinity;
}

/** The place of a row's worst cell. Among equals it has the first toolchain and the newest target. */
function worstCell(row, toolchains, targets, lookUp = shownAt) {
  const newestFirst = [...targets].reverse();
  const places = toolchains.flatMap((toolchain) => newestFirst.map((target) => [row, toolchain, target]));
  return worstOf(places.filter((place) => lookUp(...place)));
}

function worstOf(places) {
  const rank = (place) => rankOf(viewAt(...place));
  return places.reduce((worst, next) => (rank(next) < rank(worst) ? next : worst), places[0]);
}

/** The cell that is open when the address names none: the worst change, or else the worst failure, or else the first. */
function firstCell() {
  const change = page.changes.find((change) => shown.examples.has(change));
  return change ? shown.examples.get(change).place : shown.worst && worstCell(shown.worst.row, shown.toolchains, shown.targets);
}

function applyFilters() {
  const passing = (list, wanted, valueOf) => [...list.keys()].filter((index) => !wanted || valueOf(list[index]) === wanted);
  const toolchains = passing(page.toolchains, state.host, (toolchain) => toolchain.host);
  const targets = passing(page.targets, state.target, (target) => target);
  const matches = passing(shims, state.family, (shim) => shim.family).filter(matchesName);
  const [examples, notable] = [new Map(), new Set()];
  const needsNotable = state.only || isOneKindChosen();
  let worst;
  for (const row of matches) {
    for (const toolchain of toolchains) {
      for (const target of targets) {
        const view = viewAt(row, toolchain, target);
        if (!view) continue;
        const rank = rankOf(view);
        if (rank < Infinity) notable.add(row);
        else if (needsNotable) continue;
        if (!worst || rank < worst.rank) worst = { row, rank };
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
  shown = { rows: needsNotable ? [...notable] : matches, toolchains, targets, examples, worst };

  byId("shown").textContent = `${shown.rows.length} of ${count(shims.length, "row")}`;
  const culprit = isOneKindChosen() ? "Kind" : byId("only-label").textContent;
  const excuse = `“${culprit}” hides the ${count(matches.length, "row")} that the other filters leave. `;
  const areAllHidden = matches.length > 0 && shown.rows.length === 0;
  byId("hidden-matches").replaceChildren(...(areAllHidden ? [excuse, button({}, showMatches, "Show")] : []));
}

function showMatches() {
  clearFilters(isOneKindChosen() ? ["kind"] : [], () => shown.rows.length > 0);
  focusIn(grid);
}
