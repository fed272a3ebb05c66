// One row, explained in the panel beside the map.

const NOVEL = "It is in a group that is far from every label, and may be of a class that has none.";

const STATUS_MEANINGS = new Map([
  ["filled", "Its results rest partly on a guess."],
  [
    "scattered",
    "Its missing features leave its place on the map open, so it cannot be trustworthy.",
  ],
]);

function definitions(entries) {
  const known = entries.filter(([, value]) => value !== undefined);
  return element(
    "dl",
    {},
    ...known.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]),
  );
}

function rowItems(rows, members, note) {
  return members.map((row) => {
    const button = element("button", { className: "link" }, rows.ids[row]);
    button.dataset.row = row;
    return element("li", {}, button, element("span", {}, note(row)));
  });
}

// Anything but a plain fitted or new row is told before its results are.
function trouble(rows, row) {
  const [words, problem] = [rows.statusOf(row), rows.nameOf("problem", row)];
  if (!problem && words.every((word) => word === "new")) return [];
  // A problem says all that the status's details do.
  const text = (problem ? words.join(";") || "ok" : rows.nameOf("status", row)).replace(
    /[;:,](?! )/g,
    "$& ",
  );
  const status = element("strong", {}, `Status: ${text}. `);
  const said = [
    problem && `Problem: ${problem}.`,
    ...words.map((word) => STATUS_MEANINGS.get(word)),
  ];
  return [element("p", { className: "warns" }, status, said.filter(Boolean).join(" "))];
}

function neighborhood(rows, row, ranks) {
  const size = ranks.size;
  const kept = [...ranks.values()].filter((rank) => rank <= size).length;
  const farthest = Math.max(...[...ranks.values()].filter(Number.isFinite), 1);
  return paragraph(
    `Of its ${size} true nearest neighbours, ${counted(kept, "is", "are")} also among its ${size} nearest on the map. `,
    `On the map, the farthest of them ranks ${count(farthest)} of ${count(rows.placed.length - !rows.is(row, "new"))}.`,
  );
}

function neighborList(rows, ranks) {
  if (!ranks.size) return [];
  const place = (other) => (Number.isFinite(ranks.get(other)) ? count(ranks.get(other)) : "none");
  return [
    element("h4", {}, "True neighbours, nearest first, and their rank on the map"),
    element("ol", {}, ...rowItems(rows, [...ranks.keys()], place)),
  ];
}

function heldOut(rows, row, label) {
  const { held_out_p_label: ofLabel, held_out_probability: ofBest } = rows.numbers;
  if (!ofLabel) return "Its label was not held out, so nothing tests it.";
  if (Number.isNaN(ofLabel[row])) return "It is its class's only example, so nothing tests it.";
  const best = rows.nameOf("held_out_predicted", row);
  const own = `${label} at ${percent(ofLabel[row], 1)}`;
  if (best === undefined) return "With its label hidden, no other label reaches it.";
  if (best === label) return `With its label hidden, it is still most probably ${own}.`;
  return `With its label hidden, it is most probably ${best} at ${percent(ofBest[row], 1)}, and ${own}.`;
}

function otherPriors(rows, row) {
  const alternative = rows.nameOf("prior_alternative", row);
  if (alternative === undefined) return [];
  const [low, high] = ["low", "high"].map((end) => percent(rows.numbers["prior_p_" + end][row], 1));
  const name = rows.nameOf("predicted", row);
  return [
    paragraph(
      `Other priors make it ${alternative}. Over them, ${name} runs from ${low} to ${high}.`,
    ),
  ];
}

// Only new rows with error bars have these.
function errorBars(rows, row, name) {
  const { ["low_" + name]: low, ["high_" + name]: high, class_stability: kept } = rows.numbers;
  if (!(kept?.[row] >= 0)) return [];
  const range = `${percent(low[row], 1)} to ${percent(high[row], 1)}`;
  const share = kept[row] === 1 ? "all" : percent(kept[row]);
  return [
    paragraph(`Within its error bars, ${name} runs from ${range}, and wins ${share} of the draws.`),
  ];
}

function classes(rows, row) {
  if (!rows.categories.predicted || rows.is(row, "dropped")) return [];
  const predicted = rows.nameOf("predicted", row);
  if (predicted === undefined) {
    const why = rows.is(row, "unreached") ? paragraph("No label reaches this row.") : "";
    return [element("h4", {}, "No class"), why];
  }
  const probabilities = definitions(
    rows.categories.predicted.names
      .map((name) => [name, rows.probability(row, name)])
      .sort(([, a], [, b]) => b - a)
      .map(([name, probability]) => [name, percent(probability, 2)]),
  );
  const label = rows.nameOf("fitted_label", row);
  if (label === undefined)
    return [
      element("h4", {}, "Most probably " + predicted),
      probabilities,
      ...errorBars(rows, row, predicted),
      ...otherPriors(rows, row),
    ];
  const summary = element("summary", {}, "Probabilities that rest on its own label");
  return [
    element("h4", {}, "Labelled " + label),
    paragraph(heldOut(rows, row, label)),
    element("details", { className: "on-screen" }, summary, probabilities),
  ];
}

function measures(rows, row) {
  const number = (column, write = decimal) =>
    Number.isFinite(rows.numbers[column]?.[row]) ? write(rows.numbers[column][row]) : undefined;
  const island = rows.nameOf("island", row);
  return definitions([
    ["Score", number("score")],
    ["Local score", number("local_score")],
    ["Flag stability", number("flag_stability")],
    ["Novelty", number("novelty")],
    ["Island", island >= 0 ? `${island}, ${rows.islands.verdicts[island]}` : undefined],
    ["Given label", rows.nameOf("label", row)],
    ["Group", rows.nameOf("group", row)],
    ...rows.ownColumns.map((own) => [
      own.name,
      rows.nameOf(own.key, row) ?? number(own.key, (value) => ownNumber(own, value)),
    ]),
  ]);
}

function explanation(rows, row, { closing, onClose, onZoom }) {
  const ranks = mapRanks(rows, row);
  const kind = [rows.is(row, "new") && "new row", rows.nameOf("flag", row)].filter(Boolean);
  const suggested = rows.nameOf("suggestion_reason", row);
  return [
    action(closing, onClose, { id: "close" }),
    heading(rows.ids[row]),
    ...trouble(rows, row),
    paragraph(
      element("strong", {}, kind.length ? capitalised(kind.join(", ")) + ". " : ""),
      reasons(rows, row, ranks).join(" "),
    ),
    ...(rows.isPlaced(row)
      ? [neighborhood(rows, row, ranks), action("Zoom to its neighbours", onZoom)]
      : []),
    ...classes(rows, row),
    ...(rows.nameOf("novel_group", row) ? [element("p", { className: "warns" }, NOVEL)] : []),
    ...(suggested ? [paragraph(element("strong", {}, "Label next: "), suggested)] : []),
    measures(rows, row),
    ...neighborList(rows, ranks),
  ];
}
