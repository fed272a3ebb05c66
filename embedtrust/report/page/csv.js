// Rows as a file whose lines are those of results.csv. Python has made the cells of awkward text.

// Both languages write the fewest digits that read back exactly, but set them out differently.
function asPythonWrites(number) {
  if (Number.isNaN(number)) return "";
  if (!Number.isFinite(number)) return number < 0 ? "-inf" : "inf";
  if (number === 0) return Object.is(number, -0) ? "-0.0" : "0.0";
  if (Math.abs(number) < 1e-4 || Math.abs(number) >= 1e16)
    return number.toExponential().replace(/(?<=e[+-])\d$/, "0$&");
  return Number.isInteger(number) ? number.toFixed(1) : String(number);
}

function cellWriter(rows, column) {
  if (rows.numbers[column]) return (row) => asPythonWrites(rows.numbers[column][row]);
  const { names, cells, codes } = rows.categories[column];
  return (row) => cells[codes[row]] ?? names[codes[row]] ?? "";
}

function download(rows, members, title) {
  const { names, cells } = rows.headings;
  const writers = [
    (row) => rows.idCells[row] ?? rows.ids[row],
    ...names.slice(1).map((column) => cellWriter(rows, column)),
  ];
  const lines = [
    names.map((name, position) => cells[position] ?? name),
    ...Array.from(members, (row) => writers.map((write) => write(row)).join()),
  ];
  const href = URL.createObjectURL(new Blob([lines.join("\n"), "\n"], { type: "text/csv" }));
  const words = title.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? ["rows"];
  element("a", { href, download: words.join("_").slice(0, 60) + ".csv" }).click();
  // The browser reads the file later, and does not say when.
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
