"use strict";
// Draws the charts of each section from the report's JSON.

const report = JSON.parse(document.body.dataset.report);
const SCOPES = {
  one_core: ["CPU, one core", "#8a93a3"],
  all_cores: ["CPU, all cores", "#1d2430"],
  resident: ["GPU, data there", "#0a9a6c"],
  pinned: ["GPU, pinned memory", "#0b66c2"],
  ordinary: ["GPU, ordinary memory", "#d9660a"],
};
const PHASES = { upload: "#0b66c2", compute: "#0a9a6c", download: "#d9660a" };
const SPANS = { ...PHASES, kernels: PHASES.compute, "start-up": "#1d2430", allocation: "#a23bb5", waits: "#b9c0cc", "copies within the GPU": "#c9a400" };
// A new object each time, because Plotly writes into the axes that it is given.
const timeAxis = (more) => ({ tickformat: "~s", ticksuffix: "s", hoverformat: ".3s", ...more });

// Plotly's own ticks leave a short logarithmic axis with no numbers, or with bare digits.
function logAxis(values, unit, room = 1.25) {
  const [low, high] = [Math.min(...values) / room, Math.max(...values) * room].map(Math.log10);
  const steps = high - low > 3 ? [1] : high - low > 1 ? [1, 2, 5] : [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8];
  const tickvals = [];
  for (let power = Math.floor(low); power <= high; power++) tickvals.push(...steps.map((step) => step * 10 ** power));
  const label = (value) => {
    const group = Math.min(unit ? 0 : 4, Math.max(-3, Math.floor(Math.log10(value) / 3 + 1e-9)));
    return Number((value / 1000 ** group).toPrecision(2)) + ["n", "µ", "m", "", "k", "M", "G", "T"][group + 3] + unit;
  };
  return { type: "log", range: [low, high], tickvals, ticktext: tickvals.map(label) };
}

// Plotly reads tags in its labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const marked = (text, isPredicted) => plain(text) + (isPredicted ? " (predicted)" : "");
const groups = (items, key) => [...Map.groupBy(items, key)];
const ascending = (values) => [...new Set(values)].sort((a, b) => a - b).map(String);

function line(name, results, x, color) {
  return {
    name,
    x: results.map(x),
    y: results.map((result) => result.seconds.median),
    error_y: {
      array: results.map(({ seconds }) => seconds.high - seconds.median),
      arrayminus: results.map(({ seconds }) => seconds.median - seconds.low),
      thickness: 1,
      width: 2,
    },
    mode: "lines+markers",
    line: { color, dash: results[0].predicted ? "dash" : "solid" },
  };
}

function sizeChart(section, results) {
  const traces = groups(results, (result) => result.includes).map(([scope, some]) =>
    line(marked(SCOPES[scope][0], some[0].predicted), some, (result) => result.size, SCOPES[scope][1]));
  const shapes = section.break_even.filter((found) => found.high).map((found) => ({
    type: "rect", yref: "paper", y0: 0, y1: 1, x0: found.low ?? found.high / 1.2, x1: found.high,
    fillcolor: SCOPES[found.from][1], opacity: 0.18, line: { width: 0 },
  }));
  const title = "Time against size" + (shapes.length ? "; bands mark where the GPU starts to win" : "");
  const xaxis = { ...logAxis(results.map((result) => result.size), ""), title: { text: plain(section.size_unit) } };
  return [title, traces, { shapes, xaxis, yaxis: timeAxis(logAxis(results.flatMap(({ seconds }) => [seconds.low, seconds.high]), "s")) }];
}

// Phases differ by factors of thousands, so they stand side by side on a logarithmic axis.
function phaseChart(title, results) {
  const cpu = results.filter((result) => result.device === "cpu");
  const trips = results.filter((result) => ["pinned", "ordinary"].includes(result.includes));
  const label = (result) => marked(`${result.variant}, ${SCOPES[result.includes][0]}`, result.predicted);
  const bars = (name, all, x, color, offset, width) => {
    const some = all.filter((result) => x(result) > 0);
    return { name, type: "bar", orientation: "h", y: some.map(label), x: some.map(x), marker: { color }, offset, width };
  };
  const traces = [
    bars("CPU", cpu, (result) => result.seconds.median, SCOPES.all_cores[1], -0.25, 0.5),
    ...Object.entries(PHASES).map(([phase, color], i) => bars(phase, trips, (result) => result.phases[phase], color, 0.26 * i - 0.39, 0.26)),
    {
      name: "whole trip", mode: "markers", y: trips.map(label), x: trips.map((result) => result.seconds.median),
      marker: { symbol: "diamond", size: 10, color: "white", line: { width: 2, color: "#1d2430" } },
    },
  ];
  if (!trips.length) return [];
  const xaxis = timeAxis(logAxis(traces.flatMap((trace) => trace.x), "s", 2.5));
  return [[`Phases: ${title}`, traces, { barmode: "overlay", xaxis, yaxis: { autorange: "reversed", automargin: true } }]];
}

function launchCharts(title, results) {
  const threads = ({ launch }) => launch.block[0] * launch.block[1] * launch.block[2];
  const family = ({ launch }) =>
    [launch.per_thread && `${launch.per_thread} a thread`, ...Object.entries(launch.parameters).map((pair) => pair.join("="))]
      .filter(Boolean).join(", ");
  const fastest = (some) => some.reduce((a, b) => (b.seconds.median < a.seconds.median ? b : a));
  const families = groups(results, family).sort((a, b) => fastest(a[1]).seconds.median - fastest(b[1]).seconds.median);
  const curves = families.slice(0, 8).map(([name, some]) =>
    line(plain(name) || "time", groups(some, threads).sort((a, b) => a[0] - b[0]).map(([, same]) => fastest(same)), threads));
  const xaxis = { type: "log", tickvals: ascending(results.map(threads)), title: { text: "threads in a block" } };
  const charts = [[`Block size: ${title}`, curves, { xaxis, yaxis: timeAxis({ rangemode: "tozero" }) }]];

  const isFlat = results.every(({ launch }) => launch.block[1] === 1);
  const across = ({ launch }) => String(launch.block[0]);
  const down = isFlat ? (result) => plain(family(result)) : ({ launch }) => String(launch.block[1]);
  const x = ascending(results.map(({ launch }) => launch.block[0]));
  const y = isFlat ? [...new Set(results.map(down))].sort() : ascending(results.map(({ launch }) => launch.block[1]));
  if (y.length < 3) return charts;
  const best = fastest(results).seconds.median;
  const z = y.map((row) => x.map((column) => {
    const same = results.filter((result) => across(result) === column && down(result) === row);
    return same.length ? fastest(same).seconds.median / best : null;
  }));
  const map = { type: "heatmap", x, y, z, zmin: 1, zmax: 3, colorscale: "Viridis", reversescale: true, texttemplate: "%{z:.2f}", hoverongaps: false };
  const axis = (text) => ({ type: "category", title: { text }, automargin: true, showgrid: false });
  return [...charts, ["Time over the best setting's", [map], { xaxis: axis("block width"), yaxis: axis(isFlat ? "" : "block height") }]];
}

function timelineChart(spans) {
  const isProgram = spans[0].streams === 0;
  const lane = ({ stream, streams }) => (stream < 0 ? "host" : isProgram ? `GPU, ${stream + 1}` : `${stream + 1} of ${streams}`);
  const traces = groups(spans, (span) => span.phase).map(([name, some]) => ({
    // The outline shows a bar that is thinner than a pixel.
    name, type: "bar", orientation: "h", marker: { color: SPANS[name], line: { color: SPANS[name], width: 2 } },
    y: some.map(lane), base: some.map((span) => span.start), x: some.map((span) => span.end - span.start),
  }));
  const yaxis = { type: "category", autorange: "reversed", title: { text: "stream" }, automargin: true };
  const title = isProgram ? "The program, from its start" : "Streams from pinned memory, by recorded events; a bar includes its wait for the link";
  return [title, traces, { barmode: "overlay", xaxis: timeAxis(), yaxis }];
}

function sharesChart(title, results) {
  const y = results.map((result, i) => `${i + 1}. ${plain(result.op.slice(0, 40))}`);
  const marker = { color: PHASES.upload, line: { color: PHASES.upload, width: 2 } };
  const bars = { type: "bar", orientation: "h", marker, y, x: results.map((result) => result.seconds.median) };
  return [title, [bars], { xaxis: timeAxis(), yaxis: { type: "category", autorange: "reversed", automargin: true } }];
}

function chartsOf(section, index) {
  const results = report.results.filter((result) => result.section === index && result.seconds.median !== null);
  const charts = section.timeline.length ? [timelineChart(section.timeline)] : [];
  for (const [title, some] of groups(results, (result) => result.table)) {
    if (some[0].size) charts.unshift(sizeChart(section, some));
    else if (some[0].share) charts.push(sharesChart(title, some));
    else if (some[0].launch) charts.push(...launchCharts(title, some));
    else if (!section.timeline.length) charts.push(...phaseChart(title, some));
  }
  return charts;
}

report.sections.forEach((section, index) => {
  const holder = document.querySelector(`#section-${index} .charts`);
  // The grid sizes its cells only once it knows how many there are.
  const charts = chartsOf(section, index).map((chart) => [holder.appendChild(document.createElement("div")), ...chart]);
  for (const [element, title, traces, layout] of charts) {
    const frame = {
      title: { text: plain(title), font: { size: 14 }, x: 0.01 },
      height: 370,
      margin: { l: 60, r: 10, t: 40, b: 40 },
      legend: { orientation: "h", y: -0.22, traceorder: "normal" },
    };
    Plotly.newPlot(element, traces, { ...frame, ...layout }, { responsive: true, displayModeBar: false });
  }
});
