// The lists that can be asked for. Each has a title, its members, and the order that it opens in.

const MAX_FOUND_LISTS = 12;

const brief = (rows, row) =>
  [
    ...rows.statusOf(row),
    rows.nameOf("flag", row),
    rows.isBroken(row) && "broken",
    Number.isFinite(rows.numbers.score[row]) && decimal(rows.numbers.score[row]),
  ]
    .filter(Boolean)
    .join(" · ");

// `rank` sorts a list, lowest first, and `note` is written beside each id.
function ordersFor(rows) {
  const { score, novelty, held_out_p_label: expected } = rows.numbers;
  const note = (row) => brief(rows, row);
  const marked = (write) => (row) =>
    [...rows.statusOf(row), write(row)].filter(Boolean).join(" · ");
  const probability = (row) => rows.probability(row, rows.nameOf("predicted", row));
  const ofClass = marked((row) =>
    rows.nameOf("label", row) !== undefined
      ? "labelled " + rows.nameOf("label", row)
      : probability(row) >= 0 && `${rows.nameOf("predicted", row)} ${percent(probability(row), 1)}`,
  );
  const problem = (row) => rows.nameOf("problem", row) ?? note(row);
  return {
    "lowest score": { rank: (row) => score[row], note },
    "table order": { rank: (row) => row, note: problem },
    ...(rows.categories.predicted && {
      "most probable": { rank: (row) => -probability(row), note: ofClass },
      "least probable": { rank: probability, note: ofClass },
    }),
    ...(novelty && {
      "most novel": {
        rank: (row) => -novelty[row],
        note: marked((row) => novelty[row] >= 0 && "novelty " + decimal(novelty[row])),
      },
    }),
    ...(expected && {
      "least expected": {
        rank: (row) => expected[row],
        note: (row) =>
          expected[row] >= 0
            ? `${rows.nameOf("fitted_label", row)} ${percent(expected[row], 1)} held out`
            : note(row),
      },
    }),
  };
}

// Rows with no rank come last, and equal ones keep their order.
function sorted(members, rank) {
  const ranks = Float64Array.from(members, rank).map((r) => (Number.isNaN(r) ? Infinity : r));
  const positions = Array.from(ranks.keys()).sort((a, b) => ranks[a] - ranks[b] || a - b);
  return positions.map((position) => members[position]);
}

function kindOfList(rows, column) {
  const own = rows.ownColumns.find(({ key }) => key === column);
  if (own) return { one: (name) => `${own.name}: ${name}`, none: "No " + own.name };
  const numbered = (noun) => (name) => (name === "-1" ? "Not on the map" : `${noun} ${name}`);
  const kinds = {
    flag: { one: capitalised },
    broken: { one: (name) => (name === "True" ? "Broken" : "Intact") },
    island: { one: numbered("Island") },
    cluster: { one: numbered("Cluster") },
    group: { one: (name) => "Group " + name, none: "No group" },
    predicted: {
      one: (name) => "Most probably " + name,
      none: "Reached by no label",
      order: "most probable",
    },
    label: {
      one: (name) => "Labelled " + name,
      any: "Labelled",
      none: "Unlabelled",
      order: rows.numbers.held_out_p_label && "least expected",
    },
    novel_group: { any: "Far from every label", order: "most novel" },
    held_out_p_label: { any: "Held out", order: "least expected" },
    prior_alternative: {
      any: "Changed by other priors",
      order: {
        name: "table order",
        rank: (row) => row,
        note: (row) => `${rows.nameOf("predicted", row)} to ${rows.nameOf(column, row)}`,
      },
    },
    suggestion_rank: {
      any: "Label next",
      order: {
        name: "best first",
        rank: (row) => rows.numbers[column][row],
        note: (row) => rows.nameOf("suggestion_reason", row) ?? "",
      },
    },
  };
  return kinds[column] ?? { none: "No " + column.replace("_", " ") };
}

// A key is "all", "status:word", "column:code" (-1 for no value), or "column" (any value).
// The last two take only fitted rows, as the counts in the verdict and the tables do.
function listOf(rows, key) {
  const [, column, value] = key.match(/^([^:]*)(?::(.*))?$/s);
  if (column === "all") return { key, title: "All", members: rows.all };
  if (column === "status") {
    const members = rows.all.filter((row) => rows.is(row, value));
    return { key, title: capitalised(value), members, order: "table order" };
  }
  const { one, any, none, order } = kindOfList(rows, column);
  const { names, codes } = rows.categories[column] ?? {};
  const codeOf = (row) => codes?.[row] ?? (Number.isNaN(rows.numbers[column][row]) ? -1 : 0);
  const code = Number(value);
  const wanted = value === undefined ? (row) => codeOf(row) >= 0 : (row) => codeOf(row) === code;
  const title = value === undefined ? any : code < 0 ? none : one(names[code]);
  return { key, title, members: rows.fitted.filter(wanted), order };
}

// The groups, classes and so on whose names hold the text, since a legend has room for only some.
function findLists(rows, text) {
  const wanted = text.toLowerCase();
  const numbered = ["island", "cluster"];
  const columns = ["group", "predicted", "label", ...numbered, ...rows.ownColumns.map((c) => c.key)];
  const tiers = [[], []];
  for (const column of columns) {
    const { one } = kindOfList(rows, column);
    rows.categories[column]?.names.forEach((name, code) => {
      const title = one(name);
      const lower = (numbered.includes(column) ? title : name).toLowerCase();
      const isExact = lower === wanted || title.toLowerCase() === wanted;
      if (isExact || (!numbered.includes(column) && lower.includes(wanted)))
        tiers[isExact ? 0 : 1].push({ key: `${column}:${code}`, title });
    });
  }
  return tiers.flat().slice(0, MAX_FOUND_LISTS);
}

// Near ids are only offered: they are not picked out on the map, and Enter does not take one.
function searchList(rows, text) {
  const order = { name: "best match", rank: () => 0, note: (row) => brief(rows, row) };
  const matches = findRows(rows, text);
  const title = counted(matches.length, "row matches", "rows match");
  const found = { title, heading: title, order, lists: findLists(rows, text) };
  if (matches.length) return { ...found, members: matches, hint: "Enter picks the first." };
  if (found.lists.length) return { ...found, heading: "No id matches", members: [] };
  const members = nearRows(rows, text);
  const hint = members.length ? "These ids come nearest." : "No id comes near, either.";
  return { ...found, title: "Near " + text, members, hint, onlyOffered: true };
}
