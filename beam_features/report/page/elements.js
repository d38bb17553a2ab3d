"use strict";

const report = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);

// Everything from the data goes through `element` or `shape`, which make text nodes of it.
function element(tag, properties, ...children) {
  return filled(Object.assign(document.createElement(tag), properties), children);
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return filled(made, children);
}

// A child may be a list of children, or nothing.
function filled(parent, children) {
  for (const child of children.flat(Infinity)) if (child) parent.append(child);
  return parent;
}

const box = (className, ...children) => element("div", { className }, children);
const quiet = (...children) => element("span", { className: "quiet" }, children);
const caption = (text) => element("p", { className: "caption" }, text);
const keyed = (side, text) => element("span", { className: `key side${side}` }, element("bdi", {}, text));
const grouping = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const whole = (count) => grouping.format(count);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const along = (share) => `${100 * share}%`;

// As `percent` in wording.py: only none reads as 0%, and only all as 100%.
function percent(share) {
  if (share > 0 && share < 0.0001) return "<0.01%";
  if (share > 0.9999 && share < 1) return "99.99%";
  return `${+(100 * share).toFixed(share < 0.01 || share > 0.99 ? 2 : 1)}%`;
}

// The first cell of each row is its heading. A table that is too wide scrolls inside its own frame.
function table(head, rows) {
  const line = ([first, ...rest]) =>
    element("tr", {}, element("th", { scope: "row" }, first), rest.map((cell) => element("td", {}, cell)));
  const titles = head && element("thead", {}, element("tr", {}, head.map((text) => element("th", { scope: "col" }, text))));
  return box("frame", element("table", {}, titles, element("tbody", {}, rows.map(line))));
}

// Its content is made when it is first opened, or when `unfold` is called on it.
function fold(className, title, make) {
  const details = element("details", { className }, element("summary", {}, title));
  details.unfold = () => {
    if (details.childElementCount === 1) filled(details, [make()]);
    details.open = true;
  };
  details.ontoggle = () => details.open && details.unfold();
  return details;
}
