// Building elements and wording numbers. Strings only ever become text nodes, never markup.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const count = (number) => number.toLocaleString("en");
const decimal = (number) => number.toFixed(3);

// Rounding must not turn "nearly" into "all" or "none".
function percent(share, digits = 0) {
  const step = 10 ** -digits;
  const bounded = Math.min(Math.max(100 * share, step), 100 - step);
  const sign = 100 * share < step ? "<" : 100 * share > 100 - step ? ">" : "";
  return sign + bounded.toFixed(digits) + "%";
}
