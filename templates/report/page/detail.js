// The open cell.

/** Where Escape returns to. */
let returnTo = grid;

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

function problems({ after, notes }) {
  if (!Number.isInteger(after?.problems) || texts[notes]?.includes(texts[after.problems])) return undefined;
  return section(after.outcome === "skipped" ? "Why it was skipped" : "Problems", after.problems);
}

function reasons({ before, after }) {
  if (after?.outcome === "skipped") return undefined;
  if (!page.isReview || !before || !after) return section("Why this lowering", (after ?? before).reason);
  if (before.reason === after.reason) return section("Why this lowering, on both sides", after.reason);
  return element("div", { class: "sides" }, section("Why before", before.reason), section("Why after", after.reason));
}

function targetButton(target) {
  const place = [opened[0], opened[1], target];
  const view = shownAt(...place);
  if (!view) return undefined;
  const choose = () => {
    show(place);
    detail.querySelector('[aria-pressed="true"]').focus();
  };
  const attributes = { "aria-pressed": target === opened[2], title: outcomeOf(view), style: `background: ${colourOf(view)}` };
  return button(attributes, choose, `${page.targets[target]} ${signOf(changeOf(view))}${letterOf(outcomeOf(view))}`);
}

function drawDetail() {
  const [header, title] = [detail.querySelector("header"), detail.querySelector("h2")];
  if (!opened) {
    title.textContent = "The filters leave no cell.";
    return byId("cell").replaceChildren();
  }
  const [row, toolchain, target] = opened;
  const view = viewAt(...opened);
  const [name, change] = [page.toolchains[toolchain].name, page.changes[view.change]];
  const remark = (text) => element("p", { class: "faint" }, text);
  const table = ptxTable(view, name, page.targets[target]);
  const firstChange = table?.querySelector(".changed");
  const parts = [
    element("div", { class: "targets", role: "group", "aria-label": "Target" }, shown.targets.map(targetButton)),
    change ? changeSummary(change, view) : page.isReview && remark("Unchanged."),
    problems(view),
    outcomeOf(view) === "failed" && linesOf(view.after).length === 0 && remark("The cell failed before it had any PTX."),
    // Changed lines come before the reasons, which can fill the view.
    ...(firstChange ? [table, reasons(view)] : [reasons(view), table]),
  ];
  title.textContent = `${shims[row].name} with ${name}`;
  byId("cell").replaceChildren(...parts.filter(Boolean));
  detail.style.scrollPaddingTop = `${header.offsetHeight}px`;
  detail.scrollTop = 0;
  if (firstChange) scrollWithin(detail, firstChange, { top: header.offsetHeight, bottom: detail.clientHeight / 6 });
}

detail.addEventListener("keydown", ({ key }) => key === "Escape" && focusIn(returnTo));
