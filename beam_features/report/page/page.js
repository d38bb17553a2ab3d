const CARDS_AT_ONCE = 40;
const FINDINGS_AT_FIRST = 8;
const FEATURES_AT_FIRST = 8;
const PERIODS_AT_FIRST = 14;
const LEVELS = ["Problem", "Check", "Note"];
const collator = new Intl.Collator("en", { numeric: true });
const ORDERS = {
  given: () => 0,
  attention: (a, b) => a.rank - b.rank,
  name: (a, b) => collator.compare(a.name, b.name),
  missing: (a, b) => b.missing - a.missing,
  drift: (a, b) => (b.drift ?? -1) - (a.drift ?? -1),
};
const { cards, findings } = report;
const plain = (text) => text.normalize("NFKC").toLowerCase();
const badge = (level) => element("span", { className: `badge level${level}` }, LEVELS[level]);
const featuresOf = (card) => card.features.map((index) => report.features[index]);
let matching = [];

for (const card of cards) Object.assign(card, { findings: [], rank: findings.length });
findings.forEach((finding, rank) => {
  const card = cards[finding.card];
  card?.findings.push(finding);
  if (card) card.rank = Math.min(card.rank, rank);
});

function figures({ heads, groups }) {
  const titles = () => report.sides.length > 1 && ["", ...heads.map(([side, name]) => (side === null ? name : keyed(side, name)))];
  return box("figures", groups.map((rows) => table(titles(), rows)));
}

function body(one) {
  const charts = box("charts", one.charts.map(chartOf), one.remarks.map(caption));
  return [box("body", figures(one.figures), charts), one.trends.length > 0 && box("trends", one.trends.map(trend))];
}

function feature(one) {
  const title = [element("bdi", { className: "name" }, one.name), " ", quiet(one.kind)];
  return fold("feature", title, () => body(one));
}

function features(all) {
  const first = all.length > FEATURES_AT_FIRST + 1 ? FEATURES_AT_FIRST : all.length;
  const rest = all.length > first && fold("counts", `${whole(all.length - first)} more`, () => all.slice(first).map(feature));
  return box("features", caption(all.length > 1 ? "Features" : "Feature"), box("", all.slice(0, first).map(feature), rest));
}

function missingMeter(share) {
  const part = (className, width) => shape("rect", { class: className, width: along(width), height: 6 });
  const svg = shape("svg", { width: 72, height: 6, "aria-hidden": true }, part("track", 1), part("gap", share && Math.max(share, 0.02)));
  return element("span", { className: "meter" }, share ? `${percent(share)} missing` : quiet("none missing"), svg);
}

function article(card) {
  const drift = card.drift >= 0.005 && element("span", { className: "chip" }, `drift ${card.drift.toFixed(2)}`);
  const name = element("h3", {}, element("bdi", {}, card.name));
  return element(
    "article",
    { tabIndex: -1, className: card.findings.length ? `level${card.findings[0].level}` : "" },
    box("title", name, quiet(card.kind), drift, missingMeter(card.missing)),
    card.findings.map(({ level, text }) => element("p", { className: "finding" }, badge(level), element("span", {}, text))),
    body(card),
    card.features.length > 0 && features(featuresOf(card)),
  );
}

// Only some cards are made at a time, so the page is as quick with any number of columns.
function showCards(count) {
  const shown = find("#cards").childElementCount;
  filled(find("#cards"), matching.slice(shown, count).map((card) => (card.article ??= article(card))));
  const left = matching.length - find("#cards").childElementCount;
  find("#more").hidden = !left;
  find("#more").textContent = `Show ${whole(Math.min(left, 5 * CARDS_AT_ONCE))} more of ${whole(left)}`;
}

function words(one) {
  const labels = one.charts.flatMap((chart) => (chart.ticks ? [] : chart.labels));
  return [one.name, one.kind, one.keys, labels, featuresOf(one).map(words)].flat().join("\n");
}

// A match in the name comes before one in a feature or a value.
function search() {
  const wanted = plain(find("#search").value.trim());
  const closeness = (card) => (plain(card.name) === wanted) + plain(card.name).includes(wanted);
  matching = cards.filter((card) => !wanted || (card.words ??= plain(words(card))).includes(wanted));
  matching.sort(ORDERS[find("#order").value]);
  if (wanted) matching.sort((a, b) => closeness(b) - closeness(a));
  find("#count").textContent = (wanted ? `${whole(matching.length)} of ` : "") + report.counted;
  find("#cards").replaceChildren();
  showCards(CARDS_AT_ONCE);
}

function goTo(card) {
  if (!card.article?.isConnected) {
    find("#search").value = card.name;
    search();
  }
  card.article.scrollIntoView();
  card.article.focus({ preventScroll: true });
}

function link(index, name) {
  if (index === null) return element("bdi", {}, name);
  const onclick = (event) => {
    event.preventDefault();
    goTo(cards[index]);
  };
  return element("a", { href: "#columns", onclick }, element("bdi", {}, name));
}

function showHeader() {
  document.title = `${report.title} · report`;
  filled(find("h1"), [element("bdi", {}, report.title), report.against && quiet(" against ", element("bdi", {}, report.against))]);
  filled(find("#totals"), report.totals.map(([name, text]) => box("", element("dt", {}, name), element("dd", {}, text))));
  filled(find("#notes"), report.notes.map((note) => element("p", {}, note)));
  find("#columns h2").textContent = report.heading;
  if (!report.bad_rows.length) find("#bad-rows").remove();
  const sections = [...document.querySelectorAll("section")];
  filled(find("nav"), sections.map((one) => element("a", { href: `#${one.id}` }, one.firstElementChild.textContent)));
  if (report.sides.length > 1) filled(find("#legend"), report.sides.map((name, side) => keyed(side, name)));
  if (cards.every((card) => card.drift === null)) find("option[value=drift]").remove();
}

function showFindings() {
  const item = ({ level, subject, card, text, advice }) =>
    element("li", {}, badge(level), element("strong", {}, link(card, subject)), element("span", {}, text, advice && [" ", quiet(advice)]));
  const list = (some) => element("ul", { className: "findings" }, some.map(item));
  const first = findings.length > FINDINGS_AT_FIRST + 2 ? FINDINGS_AT_FIRST : findings.length;
  const said = () => element("ul", {}, report.warnings.map((text) => element("li", {}, text)));
  filled(find("#attention .panel"), [
    findings.length ? list(findings.slice(0, first)) : element("p", { className: "fine" }, "Nothing needs attention."),
    findings.length > first && fold("rest", `${whole(findings.length - first)} more`, () => list(findings.slice(first))),
    report.warnings.length > 0 && fold("rest warnings", `The run printed ${counted(report.warnings.length, "warning")}`, said),
  ]);
}

function showRows() {
  const { head, rows, trends } = report.accounts;
  const all = () => table(head, rows);
  filled(find("#rows .panel"), [
    trends.length > 0 && box("trends", trends.map(trend)),
    rows.length > PERIODS_AT_FIRST ? fold("rest", "As a table", all) : all(),
  ]);
}

function showBadRows() {
  const example = ({ place, value }) => element("li", {}, value !== null && [element("code", {}, value), " "], quiet(element("bdi", {}, place)));
  const group = ({ column, card, cause, advice, count, examples }) =>
    element(
      "li",
      {},
      element("span", { className: "amount" }, counted(count, "row")),
      element("strong", {}, link(card, column)),
      box("", element("span", { className: "cause" }, cause), advice && [" ", quiet(advice)], element("ul", { className: "examples" }, examples.map(example))),
    );
  find("#bad-rows .panel")?.append(element("ul", { className: "findings" }, report.bad_rows.map(group)));
}

// Paper cannot be clicked, so it gets every card and every finding.
function unfoldForPaper() {
  const shown = find("#cards").childElementCount;
  const closed = [...document.querySelectorAll("details.rest:not([open])")];
  showCards(matching.length);
  for (const details of closed) details.unfold();
  window.onafterprint = () => {
    for (const details of closed) details.open = false;
    for (const extra of [...find("#cards").children].slice(shown)) extra.remove();
    showCards(shown);
  };
}

showHeader();
showFindings();
search();
showRows();
showBadRows();
find("#search").oninput = find("#order").onchange = search;
find("#more").onclick = () => {
  const shown = find("#cards").childElementCount;
  showCards(shown + 5 * CARDS_AT_ONCE);
  find("#cards").children[shown].focus({ preventScroll: true });
};
window.onbeforeprint = unfoldForPaper;
window.onkeydown = (event) => {
  if (event.key !== "/" || event.target === find("#search")) return;
  event.preventDefault();
  find("#search").focus();
};
