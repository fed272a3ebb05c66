// Why a row has its flag, in terms that can be checked against the map.

// A neighbour has stayed close if it is among this share of the nearest rows on the map.
const CLOSE_SHARE = 0.1;
// So many of the nearest neighbours decide whether a row is broken.
const N_CLOSEST = 10;
// Fewer neighbours than this, out of place, explain nothing.
const SEVERAL = 3;

// Ranks, unlike distances, mean the same on any map: 1 is the nearest fitted row.
function mapRanks(rows, row) {
  const distances = mapDistances(rows, row);
  const others = Float64Array.from(
    rows.placed.filter((other) => other !== row),
    (other) => distances[other],
  );
  const rank = (distance) => 1 + others.reduce((nearer, other) => nearer + (other < distance), 0);
  return new Map(
    rows
      .neighborsOf(row)
      .map((other) => [other, Number.isNaN(distances[other]) ? Infinity : rank(distances[other])]),
  );
}

function againstTheNull(rows, row) {
  const share = rows.numbers.null_percentile[row] / 100;
  if (Number.isNaN(share)) {
    const [low, high] = rows.thresholds.map(decimal);
    return `It scores ${decimal(rows.numbers.score[row])}; the thresholds are ${low} and ${high}.`;
  }
  const [side, beyond] = share < 0.5 ? ["lower", 1 - share] : ["higher", share];
  return `It scores ${side} than ${beyond === 1 ? "all" : percent(beyond, 1) + " of"} shuffled rows do.`;
}

function whyBroken(rows, row, ranks) {
  const island = rows.nameOf("island", row);
  const parent = rows.islands?.tornFrom[island];
  if (parent !== undefined)
    return `Its whole island is a piece that the map tore from island ${parent}: the data has no gap between them.`;
  const closest = [...ranks.keys()].slice(0, N_CLOSEST);
  const elsewhere = closest
    .map((other) => rows.nameOf("island", other))
    .filter((i) => i !== island);
  if (elsewhere.length >= SEVERAL) {
    const islands = [...new Set(elsewhere)];
    const where = islands.length === 1 ? "island " + islands[0] : "other islands";
    return `The map puts it on island ${island}, and ${elsewhere.length} of its ${closest.length} closest true neighbours on ${where}.`;
  }
  const farthestFirst = closest.map((other) => ranks.get(other)).sort((a, b) => b - a);
  const half = Math.ceil(closest.length / 2);
  const between = Math.min(farthestFirst[half - 1] - 1, rows.placed.length);
  return `The map puts ${half} of its ${closest.length} closest true neighbours far off, with ${count(between)} or more rows nearer to it.`;
}

function whyLowScore(rows, row, ranks) {
  const close = Math.max(Math.round(CLOSE_SHARE * rows.placed.length), 2 * ranks.size);
  const strays = [...ranks.values()].filter((rank) => rank > close).length;
  const rule = "The rows most like it should lie nearest to it on the map";
  if (strays >= SEVERAL)
    return `${rule}, yet ${strays} of its ${ranks.size} true neighbours are not even among the nearest ${count(close)}.`;
  if (rows.scoreReach <= ranks.size)
    return `${rule}. Its true neighbours stay fairly close, but in another order.`;
  const alike = [...ranks.keys()].filter(
    (other) => rows.nameOf("flag", other) === "dubious",
  ).length;
  return (
    `${rule}. Its true neighbours stay fairly close, so the fault lies farther out among its ` +
    `${count(rows.scoreReach)} nearest, in where this patch of the map was put.` +
    (alike >= SEVERAL ? ` ${alike} of the ${ranks.size} are dubious too.` : "")
  );
}

function reasons(rows, row, ranks) {
  if (rows.is(row, "dropped")) return ["It was left out, so it has no place, flag or class."];
  if (!rows.isPlaced(row)) return ["It has no coordinates, so it is not on the map."];
  if (rows.is(row, "far"))
    return ["It lies far from all the fitted rows, so its place on the map means little."];
  const [flag, broken] = [rows.nameOf("flag", row), rows.isBroken(row)];
  if (broken && flag && rows.islands)
    return [
      "It is broken, which makes it dubious whatever its score.",
      whyBroken(rows, row, ranks),
      againstTheNull(rows, row),
    ];
  const lowScore = rows.numbers.score[row] < rows.thresholds?.[0];
  return [
    flag && againstTheNull(rows, row),
    flag === "dubious" &&
      (lowScore ? whyLowScore(rows, row, ranks) : "Its status, not its score, makes it dubious."),
    broken && "It is broken. " + whyBroken(rows, row, ranks),
  ].filter(Boolean);
}
