// Wiring the controls to the map and the panel. The panel shows a row, or else a list, or else
// the lowest scores.

Bokeh.set_log_level("warn");
const rows = await loadRows();
const map = new MapView(rows, { onHover: showTooltip, onClick: showRow, onLasso: lassoed });
const [panel, colour, ofClass, across, up, search] = [
  "inspector",
  "colour",
  "class",
  "across",
  "up",
  "search",
].map(byId);
const menu = colourings(rows);
const marks = markButtons(rows);
let list = null;

function recolour() {
  const chosen = [...menu.results, ...menu.own][colour.selectedIndex];
  ofClass.parentElement.hidden = chosen.name !== "probability" || menu.own.includes(chosen);
  map.colour(chosen.make(ofClass.selectedIndex));
  showLegend(rows, map.colouring, marks);
  pressInLegend(list?.key);
}

// Whatever had the focus in the panel is about to go, so the focus moves to what comes.
function showInPanel(content, focusOn = "h3") {
  const hadFocus = panel.contains(document.activeElement);
  panel.replaceChildren(...content);
  panel.scrollTop = 0;
  byId("announcer").textContent = panel.querySelector("h3").textContent;
  if (hadFocus) (panel.querySelector(focusOn) ?? panel.querySelector("h3")).focus();
}

function showRow(row) {
  const before = map.selected;
  map.select(row);
  if (row === null)
    return showInPanel(list?.content ?? lowestScores(rows), `[data-row="${before}"]`);
  if (rows.isPlaced(row) && !map.inView(row)) map.frame(rows.all);
  const onZoom = () => map.frame([row, ...rows.neighborsOf(row)]);
  const closing = list ? "Back to the list" : "Clear";
  showInPanel(explanation(rows, row, { closing, onClose: () => showRow(null), onZoom }));
}

function showList(chosen) {
  list = chosen && { ...chosen, content: listing(rows, chosen, () => showList(null)) };
  // Fading the whole map would say nothing about rows that are not on it.
  map.pick(list && !list.onlyOffered && list.members.some(rows.isPlaced) ? list.members : null);
  pressInLegend(list?.key);
  showRow(null);
}

function lassoed(members) {
  setLasso(map, false);
  showList({ title: "In the lasso", members });
}

function showTooltip(row, event) {
  const tooltip = byId("tooltip");
  tooltip.hidden = row === null;
  if (row === null) return;
  const [summary, label] = [brief(rows, row), rows.nameOf("label", row)];
  const value = map.colouring.describe(row);
  const lines = [
    summary,
    !["flag", "score", "given label"].includes(colour.value) && value,
    label !== undefined && "labelled " + label,
  ];
  tooltip.replaceChildren(
    element("strong", {}, rows.ids[row]),
    ...lines.filter(Boolean).map((line) => element("div", {}, line)),
  );
  const [width] = map.shape();
  tooltip.style.left =
    (event.sx > width / 2 ? event.sx - tooltip.offsetWidth - 10 : event.sx + 14) + "px";
  tooltip.style.top = event.sy + 14 + "px";
}

// With text and no match, a half-typed search must not leave the last row looking found.
function find({ pickFirst }) {
  const text = search.value.trim();
  const found = text ? searchList(rows, text) : null;
  const matches = found && !found.onlyOffered ? found.members : [];
  const isSole = matches.length === 1 && (!found.lists.length || rows.ids[matches[0]] === text);
  showList(isSole ? null : found);
  if (isSole || (pickFirst && matches.length)) showRow(matches[0]);
}

// A legend entry is a switch, and keeps the focus. Any other button leads to the panel.
function follow(button) {
  const { row, list: key } = button.dataset;
  if (byId("legend").contains(button))
    return showList(key === list?.key ? null : listOf(rows, key));
  if (key) showList(listOf(rows, key));
  else showRow(Number(row));
  panel.closest(".workspace").scrollIntoView({ block: "nearest" });
  panel.querySelector("h3").focus();
}

const options = (names) => names.map((name) => new Option(name));

colour.append(...options(menu.results.map(({ name }) => name)));
if (menu.own.length) {
  const own = options(menu.own.map(({ name }) => name));
  colour.append(element("optgroup", { label: "Your columns" }, ...own));
}
ofClass.append(...options(rows.categories.predicted?.names ?? []));
if (!rows.categories.flag && rows.categories.predicted) colour.value = "class";
colour.onchange = ofClass.onchange = recolour;

for (const [position, control] of [across, up].entries()) {
  control.append(...options(rows.coordinates.map((_, dimension) => dimension + 1)));
  control.selectedIndex = rows.axes[position];
  control.parentElement.hidden = rows.dimensions.length < 3;
  control.onchange = () => {
    const other = control === across ? up : across;
    if (other.selectedIndex === control.selectedIndex)
      other.selectedIndex = control.selectedIndex === 0 ? 1 : 0;
    map.setDimensions(across.selectedIndex, up.selectedIndex);
  };
}

if (rows.islands) byId("show-islands").onchange = ({ target }) => map.islands.show(target.checked);

// A large map takes a moment to redraw, so there the search waits for a pause in the typing.
let pendingSearch;
search.oninput = () => {
  clearTimeout(pendingSearch);
  pendingSearch = setTimeout(find, Math.min(rows.all.length / 500, 300), { pickFirst: false });
};
search.onkeydown = (event) => {
  if (event.key !== "Enter") return;
  clearTimeout(pendingSearch);
  find({ pickFirst: true });
};
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") map.selected === null ? showList(null) : showRow(null);
});
document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-row], [data-list]");
  if (button) follow(button);
});
// A notebook's frame may not use the Clipboard API, but may copy what is selected.
byId("copy-methods").onclick = () => {
  getSelection().selectAllChildren(document.querySelector("#methods blockquote"));
  byId("copied").textContent = document.execCommand("copy") ? "Copied." : "Press Ctrl+C to copy.";
};
document.querySelectorAll(".table").forEach(announceOverflow);
navigate(map, rows);

recolour();
showRow(null);
await map.show();
byId("explorer").ariaBusy = "false";
