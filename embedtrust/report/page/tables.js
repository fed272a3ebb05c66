// A table that does not fit says so, since many browsers show no scroll bar.

function announceOverflow(frame) {
  const hint = frame.previousElementSibling;
  new ResizeObserver(() => {
    const table = frame.querySelector("table");
    const { left, top } = table.getBoundingClientRect();
    const beyond = (parts, side, edge) =>
      [...parts].filter((part) => part.getBoundingClientRect()[side] > edge + 1).length;
    const columns = beyond(table.rows[0].cells, "right", left + frame.clientWidth);
    const below = beyond(table.tBodies[0].rows, "bottom", top + frame.clientHeight);
    const hidden = [
      columns && "sideways for " + counted(columns, "more column", "more columns"),
      below && "down for " + counted(below, "more line", "more lines"),
    ].filter(Boolean);
    hint.textContent = hidden.length ? `Scroll the table ${hidden.join(", and ")}.` : "";
  }).observe(frame);
}
