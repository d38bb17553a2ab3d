// Charts are SVG with positions in percent, so they print and stretch while their text keeps its size.
const HEIGHT = 104;
const TOP_VALUES = 6;

const shareAt = (series, at) => (series.counts[at] ?? 0) / (series.total || 1);
const greatestShare = (chart) => Math.max(...chart.series.map((one) => Math.max(...one.counts) / (one.total || 1)));
const heightOf = (share) => HEIGHT * (1 - share);

// A long text at an end of the axis must not stick out of its card.
function anchorOf(share, text) {
  if ((share > 0.96 && text.length > 4) || (share > 0.7 && text.length > 12)) return "last";
  return share < 0.3 && text.length > 12 ? "first" : "";
}

function countAt(chart, series, at) {
  if (series.counts[at] === null) return "–";
  return (chart.estimated ? "≈ " : "") + whole(series.counts[at]);
}

const percentAt = (series, at) => (series.counts[at] === null ? "–" : percent(shareAt(series, at)));

function countsTable(chart, title, label) {
  const titles = chart.series.flatMap((one) => [chart.series.length > 1 ? keyed(one.side, report.sides[one.side]) : "count", "share"]);
  const cells = (at) => chart.series.flatMap((one) => [countAt(chart, one, at), percentAt(one, at)]);
  const made = table([title, ...titles], chart.labels.map((text, at) => [label(text), ...cells(at)]));
  return Object.assign(made, { className: "frame long", tabIndex: 0 });
}

// The frame of a chart with `steps` positions. The pointer, a touch or the arrow keys choose one, which is read out.
function plot({ title, steps, xTicks, yTicks, marks, describe, resting }) {
  const cursor = shape("rect", { class: "cursor", y: 0, height: HEIGHT, width: 0 });
  const grid = yTicks.map(([share, text]) => [
    shape("line", { class: "grid", x1: 0, x2: "100%", y1: heightOf(share), y2: heightOf(share) }),
    shape("text", { class: "y", x: -6, y: heightOf(share) + 4 }, text),
  ]);
  const axis = xTicks.map(([share, text]) => [
    shape("line", { class: "axis", x1: along(share), x2: along(share), y1: HEIGHT, y2: HEIGHT + 4 }),
    shape("text", { class: `x ${anchorOf(share, text)}`, x: along(share), y: HEIGHT + 17 }, text),
  ]);
  const base = shape("line", { class: "axis", x1: 0, x2: "100%", y1: HEIGHT, y2: HEIGHT });
  const svg = shape("svg", { width: "100%", height: HEIGHT + 22, "aria-hidden": true }, cursor, grid, marks, base, axis);
  const readout = element("p", { className: "readout", ariaLive: "polite" }, resting);
  const ariaLabel = `${title}. The arrow keys read its values.`;
  const made = element("div", { className: "plot", tabIndex: 0, role: "group", ariaLabel }, readout, svg);
  made.style.setProperty("--margin", `${Math.max(4, ...yTicks.map(([, text]) => text.length)) + 1}ch`);

  let chosen = 0;
  function choose(at) {
    chosen = Math.max(0, Math.min(steps - 1, at));
    cursor.setAttribute("x", along(chosen / steps));
    cursor.setAttribute("width", along(1 / steps));
    readout.textContent = describe(chosen);
  }
  svg.onpointermove = svg.onpointerdown = (event) => {
    const { left, width } = svg.getBoundingClientRect();
    choose(Math.floor(((event.clientX - left) / width) * steps));
  };
  svg.onpointerleave = made.onblur = (event) => {
    if (event.pointerType === "touch") return;
    cursor.setAttribute("width", 0);
    readout.replaceChildren();
    filled(readout, [resting]);
  };
  made.onfocus = () => choose(chosen);
  made.onkeydown = (event) => {
    const to = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: steps - 1 }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    choose(to);
  };
  return made;
}

function histogram(chart) {
  const steps = chart.labels.length;
  const most = greatestShare(chart);
  const top = [0.02, 0.04, 0.06, 0.1, 0.16, 0.2, 0.3, 0.4, 0.6, 0.8].find((share) => share >= most) ?? 1;
  const gap = steps < 8 ? 0.3 : 0.14;
  const width = (1 - gap) / steps / chart.series.length;
  const bars = chart.series.map((series, place) =>
    series.counts.map((count, at) => {
      const height = count ? Math.max(1.5, (HEIGHT * shareAt(series, at)) / top) : 0;
      const x = along((at + gap / 2) / steps + place * width);
      const tail = chart.tails.includes(at) ? " tail" : "";
      return shape("rect", { class: `bar side${series.side}${tail}`, x, width: along(width), y: HEIGHT - height, height });
    }),
  );
  const [middle, median] = chart.median ?? [];
  const line = median && shape("line", { class: "median", x1: along(middle), x2: along(middle), y1: -3, y2: HEIGHT });
  const tails = chart.tails.map((at) => chart.labels[at]).join(" and ");
  const made = plot({
    title: chart.title,
    steps,
    xTicks: chart.ticks,
    yTicks: [0, 0.5, 1].map((share) => [share, percent(share * top)]),
    marks: [bars, line],
    describe: (at) => `${chart.labels[at]}: ${chart.series.map((one) => `${countAt(chart, one, at)} (${percentAt(one, at)})`).join(" / ")}`,
    resting: [
      element("span", {}, chart.title),
      median && element("span", { className: "key dashed" }, `median ${median}`),
      tails && element("span", { className: `key tail side${chart.series[0].side}` }, tails),
    ],
  });
  return box("chart histogram", made, fold("counts", "As a table", () => countsTable(chart, "range", String)));
}

function label(text) {
  return text === "" ? quiet("(empty text)") : element("bdi", { className: "label", title: text }, text);
}

function topValues(chart) {
  const shown = chart.labels.slice(0, chart.labels.length > TOP_VALUES + 1 ? TOP_VALUES : undefined);
  const sum = (counts) => counts.reduce((a, b) => a + b, 0);
  const others = chart.series.map((series) => series.total - sum(series.counts.slice(0, shown.length)));
  const series = chart.series.map((one, place) => ({ ...one, counts: [...one.counts.slice(0, shown.length), others[place]] }));
  const most = greatestShare({ series });
  const thickness = 12 / series.length;
  const line = (name, at) => {
    const bars = series.map((one, place) => {
      const width = one.counts[at] ? along(Math.max(0.006, shareAt(one, at) / most)) : 0;
      const tail = at === shown.length ? " tail" : "";
      return shape("rect", { class: `bar side${one.side}${tail}`, y: place * thickness, height: thickness - 0.5, width });
    });
    const counts = series.length > 1 ? [] : [countAt(chart, series[0], at)];
    const svg = shape("svg", { width: "100%", height: 12, "aria-hidden": true }, bars);
    return [name, svg, ...counts, ...series.map((one) => percentAt(one, at))];
  };
  const lines = shown.map((text, at) => line(label(text), at));
  if (others.some((count) => count > 0)) lines.push(line(quiet("other values"), shown.length));
  const isCut = chart.labels.length > shown.length || shown.some((text) => text.length > 16);
  const isAll = chart.series.every((one) => sum(one.counts) >= one.total);
  const title = isAll ? `All ${counted(chart.labels.length, "value")}` : `The ${whole(chart.labels.length)} most frequent values`;
  const made = box(
    "chart values",
    caption(chart.title + (chart.estimated ? " (counts are estimates)" : "")),
    table(null, lines),
    isCut && fold("counts", title, () => countsTable(chart, "value", label)),
  );
  made.style.setProperty("--figures", lines[0].length - 2);
  return made;
}

const chartOf = (chart) => (chart.ticks ? histogram : topValues)(chart);

// A line is broken where a period has no value.
function trend({ title, lines, band, ticks, texts }) {
  const steps = report.periods.length;
  const point = (share, at) => `${at + 0.5},${heightOf(share)}`;
  const path = (shares) =>
    shares.map((share, at) => (share === null ? "" : `${shares[at - 1] == null ? "M" : "L"}${point(share, at)}h0`)).join("");
  const ranges = band.map((range, at) => (range ? `M${at},${heightOf(range[0])}h1V${heightOf(range[1])}h-1z` : ""));
  const stretched = shape(
    "svg",
    { viewBox: `0 0 ${steps} ${HEIGHT}`, preserveAspectRatio: "none", height: HEIGHT },
    shape("path", { class: "band side0", d: ranges.join("") }),
    lines.map(({ shares }, side) => shape("path", { class: `line side${side}`, "stroke-width": steps > 90 ? 1 : 1.75, d: path(shares) })).reverse(),
  );
  const dots = (steps > 40 ? [] : lines).map(({ shares }, side) =>
    shares.map((share, at) => share !== null && shape("circle", { class: `bar side${side}`, cx: along((at + 0.5) / steps), cy: heightOf(share), r: 2.5 })),
  );
  const longest = Math.max(...report.periods.map((name) => name.length));
  const marked = new Set([0, longest > 11 ? 0 : Math.floor((steps - 1) / 2), steps - 1]);
  const short = (name) => (name.length > 20 ? `${name.slice(0, 6)}…${name.slice(-13)}` : name);
  const made = plot({
    title,
    steps,
    xTicks: [...marked].map((at) => [(at + 0.5) / steps, short(report.periods[at])]),
    yTicks: ticks,
    marks: [stretched, dots.reverse()],
    describe: (at) => `${report.periods[at]}: ${texts[at]}`,
    resting: [element("span", {}, title), lines.map(({ name }, side) => name && keyed(side, name))],
  });
  return box("chart trend", made);
}
