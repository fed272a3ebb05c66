// The panel beside the map: a list of rows to start from, or one row explained.

const LISTED_ROWS = 20;
// Neighbours that are all among this share of the nearest rows on the map have stayed together.
const CLOSE_SHARE = 0.1;

const paragraph = (...content) => element("p", {}, ...content);

function rowList(rows, members, note) {
  const items = members.map((row) => {
    const button = element("button", { className: "link" }, rows.ids[row]);
    button.dataset.row = row;
    return element("li", {}, button, element("span", {}, note(row)));
  });
  return element("ol", {}, ...items);
}

function definitions(entries) {
  const known = entries.filter(([, value]) => value !== undefined);
  return element(
    "dl",
    {},
    ...known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
  );
}

function flagAndScore(rows, row) {
  const broken = rows.numbers.broken[row] === 1 && "broken";
  return [rows.nameOf("flag", row), broken, decimal(rows.numbers.score[row])]
    .filter(Boolean)
    .join(" · ");
}

function lowestScores(rows) {
  const { score } = rows.numbers;
  const cutoff = score.slice(0, rows.nFitted).sort()[LISTED_ROWS] ?? Infinity;
  const lowest = [...rows.fitted.filter((row) => score[row] <= cutoff)].sort(
    (a, b) => score[a] - score[b],
  );
  return [
    element("h3", {}, "Lowest scores"),
    paragraph("Pick one of these, or any point on the map, to see where its true neighbours went."),
    rowList(rows, lowest.slice(0, LISTED_ROWS), (row) => flagAndScore(rows, row)),
  ];
}

function searchResults(rows, matches) {
  const heading = matches.length === 1 ? "1 row matches" : `${count(matches.length)} rows match`;
  return [
    element("h3", {}, heading),
    ...(matches.length ? [paragraph("Enter picks the first.")] : []),
    rowList(rows, matches.slice(0, LISTED_ROWS), (row) => flagAndScore(rows, row)),
    ...(matches.length > LISTED_ROWS ? [paragraph("Type more to narrow the list.")] : []),
  ];
}

function whyFlagged(rows, row) {
  const { null_percentile: percentile, far } = rows.numbers;
  if (!rows.isPlaced(row)) return "It has no coordinates, so it is not on the map.";
  if (far?.[row] === 1)
    return "It lies far from all the fitted rows, so its place on the map means little.";
  if (!percentile) return "";
  const overruled = rows.islands && rows.numbers.broken[row] === 1;
  const broken = overruled ? "It is broken, which makes it dubious whatever its score. " : "";
  if (row >= rows.nFitted)
    return broken || "It is judged by the same thresholds as the fitted rows.";
  const share = percentile[row] / 100;
  const [side, beyond] = share < 0.5 ? ["below", 1 - share] : ["above", share];
  return `${broken}It scores ${side} ${beyond === 1 ? "all" : percent(beyond, 1) + " of"} shuffled rows.`;
}

// Ranks, unlike distances, mean the same on any map: 1 is the nearest fitted row.
function mapRanks(rows, row, neighbors) {
  const distances = mapDistances(rows, row);
  const others = Float64Array.from(
    rows.placed.filter((other) => other !== row),
    (other) => distances[other],
  );
  const rank = (distance) => 1 + others.reduce((nearer, other) => nearer + (other < distance), 0);
  return new Map(
    neighbors.map((other) => [
      other,
      Number.isNaN(distances[other]) ? Infinity : rank(distances[other]),
    ]),
  );
}

function neighborhood(rows, row) {
  const neighbors = rows.neighborsOf(row);
  const ranks = mapRanks(rows, row, neighbors);
  const kept = [...ranks.values()].filter((rank) => rank <= neighbors.length).length;
  const farthest = Math.max(...[...ranks.values()].filter(Number.isFinite), 1);
  const sentences = [
    `Of its ${neighbors.length} true nearest neighbours, ${kept} ${kept === 1 ? "is" : "are"} also among its ${neighbors.length} nearest on the map.`,
    `On the map, the farthest of them ranks ${count(farthest)} of ${count(rows.placed.length - (row < rows.nFitted))}.`,
  ];
  if (rows.numbers.broken[row] === 1) {
    const joined = rows.islands?.verdicts[rows.numbers.island[row]] === "joined";
    sentences.push(
      joined
        ? "It counts as broken, and its island is joined to another in the data."
        : "It counts as broken: too many of the nearest lie far off on the map.",
    );
  } else if (rows.nameOf("flag", row) === "dubious" && farthest <= CLOSE_SHARE * rows.nFitted) {
    sentences.push(
      "They all stay fairly close, so the fault may lie farther out, in where this whole patch was put.",
    );
  }
  const place = (other) => (Number.isFinite(ranks.get(other)) ? count(ranks.get(other)) : "none");
  return {
    summary: rows.isPlaced(row) ? [paragraph(sentences.join(" "))] : [],
    list: [
      element("h4", {}, "True neighbours, nearest first, and their rank on the map"),
      rowList(rows, neighbors, place),
    ],
  };
}

function classes(rows, row) {
  const { predicted } = rows.categories;
  if (!predicted) return [];
  if (predicted.codes[row] < 0)
    return [element("h4", {}, "No class"), paragraph("No label reaches this row.")];
  const likeliest = [...predicted.names.keys()].sort(
    (a, b) => rows.probability(row, b) - rows.probability(row, a),
  );
  return [
    element("h4", {}, "Most probably " + rows.nameOf("predicted", row)),
    definitions(
      likeliest
        .slice(0, 4)
        .map((column) => [predicted.names[column], percent(rows.probability(row, column), 2)]),
    ),
  ];
}

function explanation(rows, row, { onClose, onZoom }) {
  const flag = rows.nameOf("flag", row);
  const measure = (name) =>
    Number.isFinite(rows.numbers[name]?.[row]) ? decimal(rows.numbers[name][row]) : undefined;
  const status = [row >= rows.nFitted && "new row", flag].filter(Boolean).join(", ");
  const island = rows.numbers.island?.[row];
  const { summary, list } = neighborhood(rows, row);
  return [
    element("button", { className: "link close", onclick: onClose }, "Clear"),
    element("h3", {}, rows.ids[row]),
    paragraph(
      element("strong", {}, status && status[0].toUpperCase() + status.slice(1) + ". "),
      whyFlagged(rows, row),
    ),
    ...summary,
    element(
      "button",
      { className: "link", onclick: onZoom, hidden: !rows.isPlaced(row) },
      "Zoom to its neighbours",
    ),
    definitions([
      ["Score", measure("score")],
      ["Local score", measure("local_score")],
      ["Flag stability", measure("flag_stability")],
      ["Island", island >= 0 ? `${island}, ${rows.islands.verdicts[island]}` : undefined],
      ["Given label", rows.nameOf("label", row)],
      ["Group", rows.nameOf("group", row)],
    ]),
    ...classes(rows, row),
    ...list,
  ];
}
