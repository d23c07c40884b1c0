// The charts, with BokehJS. One is drawn only when it comes into view.
const control = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const SYMBOLS = {circle: "●", square: "■", diamond: "◆", triangle: "▲", inverted_triangle: "▼", plus: "✚", star: "★", hex: "⬢", triangle_pin: "△", square_pin: "✖", circle_y: "⊛"};
const DASHES = {solid: "", dashed: "6", dotted: "2 4", dotdash: "2 4 6 4", dashdot: "6 4 2 4"};

// The figures or the curves of a row that hold `metric`.
function under(id, part, metric) {
  const scorer = DATA.openSet.includes(metric) ? control("scorer").value || control(id).dataset.scorer || null : "";
  return DATA.rows[id][part][scorer] ?? {};
}

// The chosen metric if the chart can show it, and otherwise its own.
function metricOf(chart) {
  const ids = chart.series.flatMap((one) => one.rows), part = chart.kind === "points" ? "figures" : "curves";
  const has = (metric) => ids.some((id) => Object.values(DATA.rows[id][part]).some((values) => metric in values));
  const wanted = chart.kind === "first" ? [] : [control("metric").value, chart.metric];
  return [...wanted, "final_accuracy", "prequential_accuracy", "mse"].find(has) ?? chart.metric;
}

// Each series that the filter leaves, with its points.
function shown(chart, metric) {
  const pointsOf = (one) => one.x.flatMap((x, i) => {
    const id = one.rows[chart.kind === "points" ? i : 0], row = control(id);
    const curve = under(id, "curves", metric)[chart.kind === "first" ? "first" : metric];
    const [y, spread = 0] = chart.kind === "points" ? under(id, "figures", metric)[metric] ?? [] : [curve?.[i], 0];
    const hollow = row.matches(".privileged, .unranked");
    return row.hidden || y === undefined || y === null ? [] : [{x: chart.log && !x ? 1 : x, y, spread, hollow}];
  });
  return chart.series.map((one) => ({...one, points: pointsOf(one)})).filter((one) => one.points.length);
}

function source(items, columns) {
  const data = Object.fromEntries(Object.entries(columns).map(([name, of]) => [name, items.map(of)]));
  return new Bokeh.ColumnDataSource({data});
}

function plot(chart, series, {unit, digits}) {
  const field = (name) => ({field: name}), marks = series.flatMap((one) => one.points.map((at) => ({...one, ...at})));
  const figure = Bokeh.Plotting.figure({
    height: 320, sizing_mode: "stretch_width", tools: "box_zoom,reset", x_axis_type: chart.log ? "log" : "linear",
    x_axis_label: new Bokeh.PlainText({text: chart.xLabel}), y_axis_label: new Bokeh.PlainText({text: unit}),
  });
  figure.toolbar.logo = null;
  if (matchMedia("(pointer: coarse)").matches) figure.toolbar.active_drag = null;  // so that the page still scrolls
  const xs = [...new Set(marks.map((one) => one.x))], axis = figure.below[0];
  if (!chart.log && xs.every(Number.isInteger)) axis.ticker = new Bokeh.BasicTicker({min_interval: 1, num_minor_ticks: 0});
  if (chart.log) axis.formatter = new Bokeh.BasicTickFormatter({use_scientific: false});
  axis.major_label_overrides = new Map(chart.words.map((text, i) => [i, new Bokeh.PlainText({text})]));
  const look = {color: (one) => one.color, name: (one) => one.name};
  const lines = figure.multi_line({
    xs: field("xs"), ys: field("ys"), line_color: field("color"), line_dash: field("dash"), line_width: field("width"),
    hover_line_width: 5, hover_line_color: field("color"),
    source: source(series, {
      ...look, dash: (one) => one.dash, width: (one) => (one.own ? 3.5 : 1.5),
      xs: (one) => one.points.map((at) => at.x), ys: (one) => one.points.map((at) => at.y),
    }),
  });
  const points = source(marks, {
    ...look, x: (one) => one.x, y: (one) => one.y, low: (one) => one.y - one.spread, high: (one) => one.y + one.spread,
    marker: (one) => one.marker, fill: (one) => (one.hollow ? 0 : 0.45),
    size: (one) => (chart.kind === "points" ? 11 : 6) + 4 * one.own,
    text: (one) => one.y.toFixed(digits) + (one.spread ? ` ± ${one.spread.toFixed(digits)}` : ""),
  });
  figure.segment({x0: field("x"), x1: field("x"), y0: field("low"), y1: field("high"), color: field("color"), source: points});
  const dots = figure.scatter({
    x: field("x"), y: field("y"), marker: field("marker"), size: field("size"), color: field("color"),
    fill_alpha: field("fill"), source: points,
  });
  figure.add_tools(
    new Bokeh.HoverTool({renderers: [lines], tooltips: "@name", line_policy: "interp", attachment: "above", visible: false}),
    new Bokeh.HoverTool({renderers: [dots], tooltips: "@name: @text", attachment: "below", visible: false}),
  );
  return figure;
}

// A finger cannot hover, and is wider than a mark. So a tap names the nearest mark under the chart.
function nameOnTap(view, output) {
  view.model.on_event("tap", ({sx, sy}) => {
    const {x, y, name, text} = view.model.renderers.at(-1).data_source.data, {x_scale, y_scale} = view.frame;
    const distances = name.map((_, i) => Math.hypot(x_scale.compute(x[i]) - sx, y_scale.compute(y[i]) - sy));
    const nearest = distances.indexOf(Math.min(...distances));
    output.textContent = `${name[nearest]}: ${text[nearest]}`;
  });
}

function draw(element) {
  const {chart, series, metric} = element.wanted, earlier = element.view;
  const area = element.querySelector(".chart"), output = element.querySelector("output");
  element.wanted = null;
  element.view = (async () => {
    (await earlier)?.remove();
    area.textContent = series.length ? "" : "No row that the settings leave has this figure.";
    output.textContent = "";
    if (!series.length) return null;
    const view = await Bokeh.Plotting.show(plot(chart, series, DATA.measures[metric]), area);
    nameOnTap(view, output);
    return view;
  })();
}

const watcher = new IntersectionObserver((entries) => {
  for (const {target, isIntersecting} of entries) if (isIntersecting && target.wanted) draw(target);
}, {rootMargin: "300px"});

function refreshCharts() {
  for (const element of all("[data-chart]")) {
    const chart = DATA.charts[element.dataset.chart], metric = metricOf(chart), series = shown(chart, metric);
    element.wanted = {chart, series, metric};
    element.querySelector("figcaption").textContent = `${chart.prefix ?? ""}${DATA.measures[metric].name} ${chart.title}`;
    element.querySelector(".legend").replaceChildren(...series.map((one) => {
      const entry = document.createElement("span");
      entry.innerHTML = `<svg width="44" height="16" fill="${one.color}"><path d="M0 8h44" stroke="${one.color}" stroke-width="2"
        stroke-dasharray="${DASHES[one.dash]}"/><text x="22" y="13" text-anchor="middle">${SYMBOLS[one.marker]}</text></svg>`;
      entry.append(one.name);
      return entry;
    }));
    watcher.unobserve(element);
    watcher.observe(element);
  }
}
