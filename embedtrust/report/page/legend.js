// The legend under the map.

const MAX_LEGEND_ENTRIES = 200;
const OUTLINES = {
  circle: "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0 -10 0",
  square: "M-4.5 -4.5h9v9h-9z",
  triangle: "M0 -5.5L6 5H-6z",
  diamond: "M0 -6L4.5 0L0 6L-4.5 0z",
  x: "M-5 -3.4L-3.4 -5L0 -1.6L3.4 -5L5 -3.4L1.6 0L5 3.4L3.4 5L0 1.6L-3.4 5L-5 3.4L-1.6 0z",
  star: "M0 -7L1.7 -2.3H6.7L2.7 0.8L4.1 5.7L0 2.8L-4.1 5.7L-2.7 0.8L-6.7 -2.3H-1.7z",
};

function symbol(marker, fill, stroke = "none") {
  const [image, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  image.setAttribute("viewBox", "-6 -6 12 12");
  image.setAttribute("class", "symbol drawn");
  Object.entries({ d: OUTLINES[marker], fill, stroke }).forEach(([name, value]) =>
    path.setAttribute(name, value),
  );
  image.append(path);
  return image;
}

function legendButton(list, name, nRows, ...symbols) {
  const button = element("button", {}, ...symbols, name, element("small", {}, `(${count(nRows)})`));
  button.dataset.list = list;
  return button;
}

function colourBar({ ramp, ends: [low, high], remark }) {
  const style = `background: linear-gradient(to right, ${ramp})`;
  const bar = element("span", { className: "ramp drawn", style });
  return element("span", {}, low, bar, high, element("small", {}, remark ? " " + remark : ""));
}

// The rows that are set apart whatever the colouring.
function markButtons(rows) {
  const marks = [
    ["label", "labelled", rows.circled.length, symbol("circle", "none", INK)],
    ["suggestion_rank", "label next", rows.suggested.length, symbol("square", "none", SUGGESTED)],
    ...rows.statusWords.map((word) => [
      "status:" + word,
      word,
      listOf(rows, "status:" + word).members.length,
      word === "new" ? symbol("star", "white", INK) : "",
    ]),
  ];
  return marks
    .filter(([, , nRows]) => nRows)
    .slice(0, MAX_LEGEND_ENTRIES)
    .map((mark) => legendButton(...mark));
}

function showLegend(rows, { styles, styleOf, scale }, marks) {
  const counts = styles.map(() => 0);
  for (const row of rows.fitted) counts[styleOf(row)]++;
  const named = [...styles.entries()].filter(
    ([index, style]) => "name" in style && (counts[index] || style.keepEmpty),
  );
  const entries = named
    .slice(0, MAX_LEGEND_ENTRIES)
    .map(([index, { list, name, marker, color }]) =>
      legendButton(list, name, counts[index], symbol(marker, color)),
    );
  if (scale) entries.unshift(colourBar(scale));
  if (named.length > MAX_LEGEND_ENTRIES)
    entries.push(
      element("span", {}, `and ${count(named.length - MAX_LEGEND_ENTRIES)} more: search by name`),
    );
  byId("legend").replaceChildren(...entries, ...marks);
}

// The buttons themselves stay, so that the one just pressed keeps the focus.
function pressInLegend(key) {
  for (const button of byId("legend").querySelectorAll("button"))
    button.ariaPressed = String(button.dataset.list === key);
}
