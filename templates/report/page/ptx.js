// A cell's PTX, with its two sides lined up.

/** This many unchanged lines stay in view on each side of a changed one. */
const CONTEXT = 3;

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

/** The caption of each side. */
function captions({ before, after, baseline }, toolchain, target) {
  const [name, sm] = baseline ?? [];
  const [first, second] = !page.isReview ? ["Snapshot: ", ""] : before && after ? ["Before: ", "After: "] : ["Removed: ", "Added: "];
  return [
    before && `${first}${name ?? toolchain} on ${sm ?? target}, ${before.outcome}`,
    after && `${second}${toolchain} on ${target}, ${after.outcome}`,
  ];
}

/** A row that stands for unchanged ones until it is clicked. It names the function that the next line is in. */
function fold(rows, columns, drawRow) {
  const header = /\.(?:entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)/;
  const name = rows.map(([left, right]) => (right ?? left)[0].match(header)?.[1]).findLast(Boolean);
  const unfold = () => {
    detail.focus({ preventScroll: true });
    rows.forEach((row) => made.before(drawRow(row)));
    made.remove();
  };
  const label = `Show ${rows.length} more lines${name ? `, with the start of ${name}` : ""}`;
  const made = element("tr", { class: "fold" }, element("td", { colspan: columns }, button({}, unfold, label)));
  return made;
}

/** The table has a column for each distinct text. Its rows of the class `changed` are those that the change is about. */
function ptxTable(view, toolchain, target) {
  const rows = alignedRows(view);
  if (rows.length === 0) return undefined;
  const [isShared, titles] = [view.before?.text === view.after?.text, captions(view, toolchain, target)];
  const sides = isShared ? [1] : [0, 1].filter((side) => linesOf([view.before, view.after][side]).length > 0);
  const headings = isShared ? [titles.filter(Boolean).join("\n")] : sides.map((side) => titles[side]);

  const having = (...kinds) => rows.filter((row) => row.some((line) => kinds.includes(line?.[1])));
  const edited = having("removed", "added");
  const changed = new Set(edited.length > 0 ? edited : having("respelt"));
  const cell = ([text, kind] = ["", "absent"]) => element("td", { class: kind }, text);
  const drawRow = (row) => element("tr", { class: changed.has(row) ? "changed" : "" }, sides.map((side) => cell(row[side])));

  const runs = [];
  rows.forEach((row, at) => {
    const isNear = changed.size === 0 || rows.slice(Math.max(0, at - CONTEXT), at + CONTEXT + 1).some((near) => changed.has(near));
    if (runs.at(-1)?.isNear !== isNear) runs.push({ isNear, rows: [] });
    runs.at(-1).rows.push(row);
  });
  return element(
    "table",
    { class: "ptx" },
    element("tr", {}, headings.map((heading) => element("th", { scope: "col" }, heading))),
    runs.flatMap((run) => (run.isNear || run.rows.length <= CONTEXT ? run.rows.map(drawRow) : fold(run.rows, sides.length, drawRow))),
  );
}
