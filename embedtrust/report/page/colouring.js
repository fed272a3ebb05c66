// The ways to colour the map. Each sorts the rows into styles, listed from the bottom layer up.
// A style with a name is in the legend, where it opens the `list` of its rows.

const SAFE_COLORS = 7;
const CLASS_MARKERS = ["circle", "triangle", "square", "diamond"];

function byCategory(rows, column, styleFor, missing) {
  const { names, codes } = rows.categories[column];
  const styles = [
    { name: missing, color: rows.palette.absent, marker: "circle", list: column + ":-1" },
    ...names.map((name, code) => ({ name, list: `${column}:${code}`, ...styleFor(name, code) })),
  ];
  const styleOf = (row) => codes[row] + 1;
  return { styles, styleOf, describe: (row) => styles[styleOf(row)].name, mixed: true };
}

function byFlag(rows) {
  const shapes = {
    trustworthy: { marker: "circle" },
    intermediate: { marker: "square" },
    dubious: { marker: "x", emphasised: true },
  };
  const style = (name) => ({ color: rows.palette.flags[name], keepEmpty: true, ...shapes[name] });
  return byCategory(rows, "flag", style, "no flag");
}

const classStyle = ({ palette }, slot) => ({
  color: palette.classes[slot % palette.classes.length],
  marker: CLASS_MARKERS[Math.floor(slot / SAFE_COLORS) % CLASS_MARKERS.length],
});

function byClass(rows, column, missing) {
  // A class looks the same whether it is given or predicted.
  const classes = column === "label" ? (rows.categories.predicted?.names ?? []) : [];
  const style = (name, code) => {
    const slot = classes.includes(name) ? classes.indexOf(name) : classes.length + code;
    return { ...classStyle(rows, slot), keepEmpty: column === "predicted" };
  };
  return byCategory(rows, column, style, missing);
}

function byBreak(rows) {
  const styles = [
    { name: "intact", color: rows.palette.absent, marker: "circle" },
    { name: "broken", color: rows.palette.classes[5], marker: "triangle", keepEmpty: true },
  ];
  return { ...byCategory(rows, "broken", (_, code) => styles[code], "no place"), mixed: false };
}

function byPiece(rows, column) {
  const style = (number) =>
    number === "-1"
      ? { name: "not on the map", color: rows.palette.absent, marker: "circle" }
      : { name: `${column} ${number}`, ...classStyle(rows, Number(number)) };
  return byCategory(rows, column, style, "not on the map");
}

// `ramp` runs from `low` to `high`; the rows nearest `top`, if there is one, are drawn last.
// Style 0 is for NaN.
function byNumber(rows, valueOf, { ramp, limits, isLog, top, describe, write = String, missing }) {
  const layers = top === "low" ? [...ramp].reverse() : ramp;
  const stretch = isLog ? (value) => Math.log(Math.max(value, 0)) : (value) => value;
  const [low, high] = limits.map(stretch);
  return {
    styles: [
      { marker: "square", color: rows.palette.absent, ...missing },
      ...layers.map((color) => ({ color, marker: "circle" })),
    ],
    styleOf(row) {
      const height = clamp((stretch(valueOf(row)) - low) / (high - low), 0, 1);
      if (Number.isNaN(height)) return 0;
      return 1 + Math.round((top === "low" ? 1 - height : height) * (ramp.length - 1));
    },
    describe: (row) => (Number.isNaN(valueOf(row)) ? missing.name : describe(valueOf(row))),
    mixed: !top,
    scale: {
      ramp,
      ends: limits.map(write),
      remark: top ? top + "est on top" : isLog && "log scale",
    },
  };
}

function byMeasure(rows, column, look = { ramp: rows.palette.score, top: "low" }) {
  const name = column.replace("_", " ");
  return byNumber(rows, (row) => rows.numbers[column][row], {
    ...look,
    limits: rows.scoreLimits[column] ?? [0, 1],
    describe: (value) => name + " " + decimal(value),
    missing: { name: "no " + name, list: column + ":-1" },
  });
}

function byProbability(rows, name) {
  const { codes } = rows.categories.predicted;
  const probabilities = rows.numbers["p_" + name];
  return byNumber(rows, (row) => (codes[row] < 0 ? NaN : probabilities[row]), {
    ramp: rows.palette.probability,
    limits: [0, 1],
    top: "high",
    describe: (value) => name + " " + percent(value, 2),
    missing: { name: "reached by no label", color: rows.palette.unreached, list: "predicted:-1" },
  });
}

function ownNumber({ isDate }, value, digits = 10) {
  if (isDate) return new Date(value).toISOString().replace(/T00:00:00.000Z|(\.000)?Z/, "");
  const rounded = Math.abs(value) >= 10 ** digits ? Math.round(value) : +value.toPrecision(digits);
  return rounded && Math.abs(Math.log10(Math.abs(rounded)) - 3) > 7
    ? Number(rounded.toPrecision(digits)).toExponential()
    : String(rounded);
}

function byOwnColumn(rows, column) {
  const { key, name, limits, isLog } = column;
  if (!limits) return byClass(rows, key, "no value");
  // Enough digits to tell the ends of the scale apart.
  const digits =
    3 + Math.max(0, Math.round(Math.log10(Math.abs(limits[1] / (limits[1] - limits[0])))));
  return byNumber(rows, (row) => rows.numbers[key][row], {
    ramp: rows.palette.score,
    limits,
    isLog,
    write: (value, end) => (end ? "≥ " : "≤ ") + ownNumber(column, value, digits),
    describe: (value) => name + " " + ownNumber(column, value),
    missing: { name: "no value", list: key + ":-1" },
  });
}

// Those that this run has the numbers for, each with its name in the menu.
function colourings(rows) {
  const { flag, predicted, label, group } = rows.categories;
  const { flag_stability: stability, novelty } = rows.numbers;
  const offered = [
    [flag, "flag", () => byFlag(rows)],
    [true, "score", () => byMeasure(rows, "score")],
    [true, "local score", () => byMeasure(rows, "local_score")],
    [true, "broken neighbourhood", () => byBreak(rows)],
    [rows.islands, "island", () => byPiece(rows, "island")],
    [rows.islands, "cluster", () => byPiece(rows, "cluster")],
    [stability, "flag stability", () => byMeasure(rows, "flag_stability")],
    [predicted, "class", () => byClass(rows, "predicted", "reached by no label")],
    [predicted, "probability", (code) => byProbability(rows, predicted.names[code])],
    [
      novelty,
      "novelty",
      () => byMeasure(rows, "novelty", { ramp: rows.palette.novelty, top: "high" }),
    ],
    [label, "given label", () => byClass(rows, "label", "unlabelled")],
    [group, "group", () => byClass(rows, "group", "no group")],
  ];
  return {
    results: offered.filter(([available]) => available).map(([, name, make]) => ({ name, make })),
    own: rows.ownColumns.map((own) => ({ name: own.name, make: () => byOwnColumn(rows, own) })),
  };
}
