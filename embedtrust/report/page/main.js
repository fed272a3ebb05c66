// Wiring the controls to the map and the inspector.

Bokeh.set_log_level("warn");
const rows = await loadRows();
const menu = colourings(rows);
const map = new MapView(rows, { onHover: showTooltip, onClick: select });
const [colour, ofClass, across, up, search] = ["colour", "class", "across", "up", "search"].map(
  byId,
);

function recolour(picked = null) {
  const colouring = menu.get(colour.value)(ofClass.selectedIndex);
  ofClass.parentElement.hidden = colour.value !== "probability";
  map.colour(colouring, picked);
  showLegend(rows, colouring, picked, recolour);
}

function inspect(content) {
  byId("inspector").replaceChildren(...content);
  byId("inspector").scrollTop = 0;
}

function select(row) {
  map.select(row);
  if (row === null) return inspect(lowestScores(rows));
  if (rows.isPlaced(row) && !map.inView(row)) map.frame(rows.all);
  const onZoom = () => map.frame([row, ...rows.neighborsOf(row)]);
  inspect(explanation(rows, row, { onClose: () => select(null), onZoom }));
}

function showTooltip(row, event) {
  const tooltip = byId("tooltip");
  tooltip.hidden = row === null;
  if (row === null) return;
  const label = rows.nameOf("label", row);
  const lines = [
    flagAndScore(rows, row),
    !["flag", "score", "given label"].includes(colour.value) && map.colouring.describe(row),
    label !== undefined && "labelled " + label,
    row >= rows.nFitted && "new row",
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
  const matches = text ? findRows(rows, text) : [];
  if (matches.length === 1 || (pickFirst && matches.length)) return select(matches[0]);
  select(null);
  if (text) inspect(searchResults(rows, matches));
}

function offer(control, names) {
  control.append(...Array.from(names, (name) => new Option(name)));
}

offer(colour, menu.keys());
offer(ofClass, rows.categories.predicted?.names ?? []);
if (!menu.has("flag") && menu.has("class")) colour.value = "class";
colour.onchange = ofClass.onchange = () => recolour();

for (const [position, control] of [across, up].entries()) {
  offer(
    control,
    rows.coordinates.map((_, dimension) => dimension + 1),
  );
  control.selectedIndex = position;
  control.parentElement.hidden = rows.nDimensions < 3;
  control.onchange = () => {
    const other = control === across ? up : across;
    if (other.selectedIndex === control.selectedIndex)
      other.selectedIndex = control.selectedIndex === 0 ? 1 : 0;
    map.setDimensions(across.selectedIndex, up.selectedIndex);
  };
}

if (rows.islands) byId("show-islands").onchange = ({ target }) => map.islands.show(target.checked);
search.oninput = () => find({ pickFirst: false });
search.onkeydown = (event) => {
  if (event.key === "Enter") find({ pickFirst: true });
};
byId("zoom-in").onclick = () => map.zoom(2);
byId("zoom-out").onclick = () => map.zoom(0.5);
byId("zoom-all").onclick = () => map.frame(rows.all);
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") select(null);
});
document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-row]");
  if (!link) return;
  select(Number(link.dataset.row));
  byId("map").scrollIntoView({ block: "nearest" });
});

recolour();
select(null);
await map.show();
byId("explorer").ariaBusy = "false";
