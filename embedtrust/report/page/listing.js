// A list of rows in the panel: all of them, a page at a time, and a file of them to take away.

const PAGE_ROWS = 250;
const OPENING_ROWS = 20;

function lowestScores(rows) {
  const { score } = rows.numbers;
  const cutoff = Float64Array.from(rows.fitted, (row) => score[row]).sort()[OPENING_ROWS];
  const low = rows.fitted.filter((row) => !(score[row] > cutoff));
  const lowest = sorted(low, (row) => score[row]).slice(0, OPENING_ROWS);
  const listAll = action(`List all ${count(rows.all.length)} rows`, null);
  listAll.dataset.list = "all";
  return [
    heading(`The ${lowest.length} lowest scores`),
    element(
      "p",
      { className: "on-screen" },
      "Pick one of these, or any point on the map, to see where its true neighbours went. ",
      listAll,
    ),
    element("ol", {}, ...rowItems(rows, lowest, (row) => brief(rows, row))),
  ];
}

// The elements last as long as the list does, so a reader who opens a row comes back to their place.
function listing(rows, list, onClose) {
  const { members, order: opening = "lowest score" } = list;
  const orders = ordersFor(rows);
  if (opening.name) orders[opening.name] = opening;
  const order = element(
    "select",
    { id: "order" },
    ...Object.keys(orders).map((n) => new Option(n)),
  );
  order.value = opening.name ?? opening;

  const page = element("select", { id: "page", ariaLabel: "Rows shown" });
  for (let start = 0; start < members.length; start += PAGE_ROWS) {
    const end = Math.min(start + PAGE_ROWS, members.length);
    page.append(new Option(`${count(start + 1)} to ${count(end)}`));
  }
  const items = element("ol", { className: "whole" });
  let inOrder;

  function turnTo(index) {
    page.selectedIndex = clamp(index, 0, page.length - 1);
    const start = page.selectedIndex * PAGE_ROWS;
    const shown = inOrder.slice(start, start + PAGE_ROWS);
    items.replaceChildren(...rowItems(rows, shown, orders[order.value].note));
    items.scrollTop = 0;
  }

  function sort() {
    inOrder = sorted(members, orders[order.value].rank);
    turnTo(0);
  }

  order.onchange = sort;
  page.onchange = () => turnTo(page.selectedIndex);
  sort();
  const turner = (text, step) => action(text, () => turnTo(page.selectedIndex + step));
  const save = action("Download CSV", () => download(rows, inOrder, list.title), {
    id: "download",
  });
  const others = (list.lists ?? []).map(({ key, title }) => {
    const button = action(title, null);
    button.dataset.list = key;
    return button;
  });
  return [
    action("Clear", onClose, { id: "close" }),
    heading(list.heading ?? `${list.title}: ${counted(members.length, "row", "rows")}`),
    element("div", { className: "tools found", hidden: !others.length }, "List: ", ...others),
    element("p", { hidden: !list.hint }, list.hint ?? ""),
    element(
      "div",
      { className: "tools", hidden: !members.length },
      element("label", {}, "By ", order),
      save,
    ),
    items,
    element(
      "div",
      { className: "tools", hidden: members.length <= PAGE_ROWS },
      turner("Previous", -1),
      page,
      turner("Next", 1),
    ),
  ];
}
