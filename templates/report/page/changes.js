// The list of changes.

/** Each shown change's button. */
let changeButtons = new Map();

function changeButton(change) {
  const { place, rows, cells } = shown.examples.get(change);
  const choose = (event) => {
    returnTo = byId("changes");
    show(place);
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

function selectChange() {
  const change = opened && changeOf(viewAt(...opened));
  changeButtons.forEach((made, own) => made.setAttribute("aria-current", own === change));
  if (!change) return;
  makeTabStop(changeButtons.get(change));
  scrollWithin(byId("changes"), changeButtons.get(change));
}

byId("changes").addEventListener("keydown", (event) => {
  const { previousSibling, nextSibling, parentElement } = event.target;
  const next = { ArrowUp: previousSibling, ArrowDown: nextSibling, Home: parentElement.firstChild, End: parentElement.lastChild }[event.key];
  if (!next) return;
  makeTabStop(next);
  next.focus();
  event.preventDefault();
});
