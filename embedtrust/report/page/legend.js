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
  image.setAttribute("class", "symbol");
  Object.entries({ d: OUTLINES[marker], fill, stroke }).forEach(([name, value]) =>
    path.setAttribute(name, value),
  );
  image.append(path);
  return image;
}

function showLegend(rows, colouring, picked, onPick) {
  const counts = colouring.styles.map(() => 0);
  for (const row of rows.fitted) counts[colouring.styleOf(row)]++;
  const tally = (number) => element("small", {}, `(${count(number)})`);

  const entries = [];
  if (colouring.scale) {
    const { ramp, low, high, top } = colouring.scale;
    const bar = element("span", {
      className: "ramp",
      style: `background: linear-gradient(to right, ${ramp})`,
    });
    entries.push(
      element(
        "span",
        {},
        String(low),
        bar,
        String(high),
        element("small", {}, ` ${top}est on top`),
      ),
    );
  }
  const named = [...colouring.styles.entries()].filter(
    ([index, style]) => "name" in style && (counts[index] || style.keepEmpty),
  );
  for (const [index, { name, marker, color }] of named.slice(0, MAX_LEGEND_ENTRIES)) {
    const properties = {
      ariaPressed: String(index === picked),
      onclick: () => onPick(index === picked ? null : index),
    };
    entries.push(element("button", properties, symbol(marker, color), name, tally(counts[index])));
  }
  if (named.length > MAX_LEGEND_ENTRIES) {
    entries.push(element("span", {}, `and ${count(named.length - MAX_LEGEND_ENTRIES)} more`));
  }
  if (rows.circled.length)
    entries.push(
      element("span", {}, symbol("circle", "none", INK), "labelled", tally(rows.circled.length)),
    );
  if (rows.added.length)
    entries.push(
      element("span", {}, symbol("star", "white", INK), "new", tally(rows.added.length)),
    );
  byId("legend").replaceChildren(...entries);
}
