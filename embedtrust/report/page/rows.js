// The rows, unpacked from what _map_data.py wrote. New rows follow the fitted ones.

const ARRAYS = {
  f8: Float64Array,
  f4: Float32Array,
  i4: Int32Array,
  u2: Uint16Array,
};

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

async function unpackAll(value) {
  if (typeof value !== "object") return value;
  if (value.dtype) return unpack(value);
  for (const key of Object.keys(value)) value[key] = await unpackAll(value[key]);
  return value;
}

async function loadRows() {
  const { ids, islands, ...packed } = JSON.parse(byId("data").textContent);
  const rows = await unpackAll(packed);
  const all = Uint32Array.from(ids.keys());
  const isPlaced = (row) => !Number.isNaN(rows.coordinates[0][row]);
  const fitted = all.subarray(0, rows.nFitted);
  const labelled = fitted.filter((row) => rows.categories.label?.codes[row] >= 0);
  return {
    ...rows,
    ids,
    islands,
    all,
    fitted,
    isPlaced,
    placed: fitted.filter(isPlaced),
    added: all.subarray(rows.nFitted),
    circled: labelled.length <= rows.maxCircledRows ? labelled : [],
    nameOf: (category, row) =>
      rows.categories[category]?.names[rows.categories[category].codes[row]],
    probability: (row, column) => rows.probabilities[column][row] / rows.probabilitySteps,
    neighborsOf: (row) => [
      ...rows.neighbors.subarray(row * rows.nNeighbors, (row + 1) * rows.nNeighbors),
    ],
  };
}

// Exact matches come first, then ids that contain the text, whatever the letter case.
function findRows(rows, text) {
  const wanted = text.toLowerCase();
  const tiers = [[], [], []];
  rows.ids.forEach((id, row) => {
    const lower = id.toLowerCase();
    if (lower.includes(wanted)) tiers[id === text ? 0 : lower === wanted ? 1 : 2].push(row);
  });
  return tiers.flat();
}

// Distance on the map, in all its dimensions: that is where the scores were taken.
function mapDistances(rows, from) {
  const squares = new Float64Array(rows.ids.length);
  for (const axis of rows.coordinates.slice(0, rows.nDimensions)) {
    for (let row = 0; row < squares.length; row++) squares[row] += (axis[row] - axis[from]) ** 2;
  }
  return squares.map(Math.sqrt);
}
