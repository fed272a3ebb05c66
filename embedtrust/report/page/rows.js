// The rows, unpacked from what _map_data.py wrote: one for each line of the results, in order.

const ARRAYS = { f8: Float64Array, i4: Int32Array };

async function unpack({ dtype, bytes }) {
  const text = atob(bytes);
  const compressed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) compressed[i] = text.charCodeAt(i);
  const stream = new Response(compressed).body.pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());

  const width = ARRAYS[dtype].BYTES_PER_ELEMENT;
  const length = planes.length / width;
  const woven = new Uint8Array(planes.length);
  for (let plane = 0; plane < width; plane++) {
    for (let i = 0; i < length; i++) woven[i * width + plane] = planes[plane * length + i];
  }
  return new ARRAYS[dtype](woven.buffer);
}

async function unpackEach(columns, read = unpack) {
  const unpacked = Object.entries(columns).map(async ([name, column]) => [
    name,
    await read(column),
  ]);
  return Object.fromEntries(await Promise.all(unpacked));
}

async function loadRows() {
  const data = JSON.parse(byId("data").textContent);
  const [numbers, categories, fitted, added, neighbors, band] = await Promise.all([
    unpackEach(data.numbers),
    unpackEach(data.categories, async (column) => ({
      ...column,
      codes: await unpack(column.codes),
    })),
    ...[data.fitted, data.added, data.neighbors, data.band].map((array) => array && unpack(array)),
  ]);
  const axes = data.dimensions.map((name) => numbers[name]);
  const onMap = new Uint8Array(data.ids.names.length).fill(1);
  for (const axis of axes) axis.forEach((value, row) => (onMap[row] &= Number.isFinite(value)));
  const isPlaced = (row) => onMap[row] === 1;
  const nameOf = (column, row) => categories[column]?.names[categories[column].codes[row]];
  // A status is a list of words, the last of which may have details after a colon.
  const statuses = categories.status.names.map((text) =>
    text === "ok" ? [] : text.split(":")[0].split(";"),
  );
  const statusOf = (row) => statuses[categories.status.codes[row]] ?? [];
  const labelled = fitted.filter((row) => categories.label?.codes[row] >= 0);
  return {
    ...data,
    ids: data.ids.names,
    idCells: data.ids.cells,
    numbers,
    categories,
    coordinates: (band ? [...axes, band] : axes).map((axis) =>
      axis.map((value, row) => (onMap[row] ? value : NaN)),
    ),
    all: Int32Array.from(onMap.keys()),
    fitted,
    added,
    placed: fitted.filter(isPlaced),
    circled: labelled.length <= data.maxCircledRows ? labelled : [],
    suggested: fitted.filter((row) => numbers.suggestion_rank?.[row] >= 0),
    statusWords: [...new Set(statuses.flat())],
    isPlaced,
    nameOf,
    statusOf,
    is: (row, word) => statusOf(row).includes(word),
    isBroken: (row) => nameOf("broken", row) === "True",
    probability: (row, name) => numbers["p_" + name]?.[row],
    neighborsOf: (row) =>
      [...neighbors.subarray(row * data.nNeighbors, (row + 1) * data.nNeighbors)].filter(
        (other) => other >= 0,
      ),
  };
}

// Distance on the map, in all its dimensions: that is where the scores were taken.
function mapDistances(rows, from) {
  const squares = new Float64Array(rows.ids.length);
  for (const axis of rows.coordinates.slice(0, rows.dimensions.length)) {
    for (let row = 0; row < squares.length; row++) squares[row] += (axis[row] - axis[from]) ** 2;
  }
  return squares.map(Math.sqrt);
}
