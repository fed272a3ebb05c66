// Finding rows by their ids.

const MAX_NEAR_LENGTH = 60;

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

const bare = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, "");

// The fewest letters to add, drop or change for `text` to be found within `id` (Sellers 1980).
function editsToFind(text, id, edits) {
  for (let i = 0; i <= text.length; i++) edits[i] = i;
  let fewest = text.length;
  for (let j = 0; j < id.length; j++) {
    const letter = id.charCodeAt(j);
    for (let i = 1, diagonal = 0; i <= text.length; i++) {
      const changed = diagonal + (text.charCodeAt(i - 1) === letter ? 0 : 1);
      diagonal = edits[i];
      edits[i] = Math.min(changed, edits[i] + 1, edits[i - 1] + 1);
    }
    fewest = Math.min(fewest, edits[text.length]);
  }
  return fewest;
}

// The ids that come nearest to the text, spaces, punctuation and accents aside, if at most a third
// of it is wrong.
function nearRows(rows, text) {
  const wanted = bare(text);
  if (!wanted || wanted.length > MAX_NEAR_LENGTH) return [];
  rows.bareIds ??= rows.ids.map(bare);
  const edits = new Uint8Array(wanted.length + 1);
  let [nearest, fewest] = [[], Math.floor(wanted.length / 3)];
  rows.bareIds.forEach((id, row) => {
    const needed = editsToFind(wanted, id, edits);
    if (needed < fewest) [nearest, fewest] = [[], needed];
    if (needed === fewest) nearest.push(row);
  });
  return nearest;
}
