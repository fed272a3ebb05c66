// Building elements and wording numbers. Strings only ever become text nodes, never markup.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const paragraph = (...content) => element("p", {}, ...content);
const action = (text, onclick, properties = {}) =>
  element("button", { className: "link on-screen", onclick, ...properties }, text);
// Scripts can give the focus to the panel's heading, though Tab passes it by.
const heading = (text) => element("h3", { tabIndex: -1 }, text);

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const count = (number) => number.toLocaleString("en");
const counted = (number, one, many) => `${count(number)} ${number === 1 ? one : many}`;
const decimal = (number) => number.toFixed(3).replace("-0.000", "0.000");

// Rounding must not turn "nearly" into "all" or "none".
function percent(share, digits = 0) {
  const step = 10 ** -digits;
  const bounded = clamp(100 * share, step, 100 - step);
  const sign = 100 * share < step ? "<" : 100 * share > 100 - step ? ">" : "";
  return sign + bounded.toFixed(digits) + "%";
}
