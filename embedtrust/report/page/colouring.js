// The ways to colour the map. Each sorts the rows into styles, listed from the bottom layer up.

const ABSENT = "#c9ced4";
const SAFE_COLORS = 7;
const CLASS_MARKERS = ["circle", "triangle", "square", "diamond"];

function byCategory(rows, category, styles, missing) {
  const { names, codes } = rows.categories[category];
  return {
    styles: [
      { name: missing, color: ABSENT, marker: "circle" },
      ...names.map((name, code) => ({ name, ...styles(name, code) })),
    ],
    styleOf: (row) => codes[row] + 1,
    describe: (row) => names[codes[row]] ?? missing,
  };
}

function byFlag(rows) {
  const shapes = {
    trustworthy: { marker: "circle" },
    intermediate: { marker: "square" },
    dubious: { marker: "x", emphasised: true },
  };
  const style = (name) => ({ color: rows.palette.flags[name], keepEmpty: true, ...shapes[name] });
  return { ...byCategory(rows, "flag", style, "no flag"), mixed: true };
}

function byClass(rows, category, missing) {
  const colors = rows.palette.classes;
  // A class looks the same whether it is given or predicted.
  const classes = category === "label" ? (rows.categories.predicted?.names ?? []) : [];
  const style = (name, code) => {
    const slot = classes.includes(name) ? classes.indexOf(name) : classes.length + code;
    const marker = CLASS_MARKERS[Math.floor(slot / SAFE_COLORS) % CLASS_MARKERS.length];
    return { color: colors[slot % colors.length], marker, keepEmpty: true };
  };
  return { ...byCategory(rows, category, style, missing), mixed: true };
}

function byBreak(rows) {
  const names = ["intact", "broken"];
  const styleOf = (row) => rows.numbers.broken[row];
  return {
    styles: [
      { name: names[0], color: ABSENT, marker: "circle" },
      { name: names[1], color: rows.palette.classes[5], marker: "triangle", keepEmpty: true },
    ],
    styleOf,
    describe: (row) => "local neighbourhood " + names[styleOf(row)],
  };
}

function byCluster(rows) {
  const { cluster } = rows.numbers;
  const colors = rows.palette.classes;
  const nClusters = 1 + cluster.reduce((most, number) => Math.max(most, number), 0);
  const styles = Array.from({ length: nClusters }, (_, number) => ({
    name: "cluster " + number,
    color: colors[number % colors.length],
    marker: CLASS_MARKERS[Math.floor(number / SAFE_COLORS) % CLASS_MARKERS.length],
  }));
  styles.unshift({ name: "not on the map", color: ABSENT, marker: "circle" });
  const styleOf = (row) => cluster[row] + 1;
  return { styles, styleOf, describe: (row) => styles[styleOf(row)].name, mixed: true };
}

// `ramp` runs from `low` to `high`; the rows nearest `top` are drawn last. Style 0 is for NaN.
function byNumber(valueOf, { ramp, limits: [low, high], top, write, missing }) {
  const layers = top === "high" ? ramp : [...ramp].reverse();
  return {
    styles: [
      { marker: "square", color: ABSENT, ...missing },
      ...layers.map((color) => ({ color, marker: "circle" })),
    ],
    styleOf(row) {
      const height = (valueOf(row) - low) / (high - low);
      if (Number.isNaN(height)) return 0;
      return 1 + Math.round((top === "high" ? height : 1 - height) * (ramp.length - 1));
    },
    describe: (row) => (Number.isNaN(valueOf(row)) ? missing.name : write(valueOf(row))),
    scale: { ramp, low, high, top },
  };
}

function byMeasure(rows, column, name) {
  return byNumber((row) => rows.numbers[column][row], {
    ramp: rows.palette.score,
    limits: rows.scoreLimits[column] ?? [0, 1],
    top: "low",
    write: (value) => name + " " + decimal(value),
    missing: { name: "no " + name },
  });
}

function byProbability(rows, column) {
  const { names, codes } = rows.categories.predicted;
  return byNumber((row) => (codes[row] < 0 ? NaN : rows.probability(row, column)), {
    ramp: rows.palette.probability,
    limits: [0, 1],
    top: "high",
    write: (value) => names[column] + " " + percent(value, 2),
    missing: { name: "reached by no label", color: rows.palette.unreached },
  });
}

// Those that this run has the numbers for, by the name shown in the menu.
function colourings(rows) {
  const { flag, predicted, label, group } = rows.categories;
  const offered = [
    [flag, "flag", () => byFlag(rows)],
    [true, "score", () => byMeasure(rows, "score", "score")],
    [true, "local score", () => byMeasure(rows, "local_score", "local score")],
    [true, "broken neighbourhood", () => byBreak(rows)],
    [rows.islands, "cluster", () => byCluster(rows)],
    [
      rows.numbers.flag_stability,
      "flag stability",
      () => byMeasure(rows, "flag_stability", "flag stability"),
    ],
    [predicted, "class", () => byClass(rows, "predicted", "reached by no label")],
    [predicted, "probability", (column) => byProbability(rows, column)],
    [label, "given label", () => byClass(rows, "label", "unlabelled")],
    [group, "group", () => byClass(rows, "group", "no group")],
  ];
  return new Map(offered.filter(([available]) => available).map(([, name, make]) => [name, make]));
}
