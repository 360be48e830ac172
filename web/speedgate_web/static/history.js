// Fits a history chart to the runs in view. On a series' page it also zooms and picks points,
// and keeps both in the address.

const TICK_PIXELS = 90;
const LABEL_PIXELS = 56;
const LEAST_SPAN = 0.02; // of the values, so that a flat series does not look rough
const FEW = 40;
const DOUBLE_MS = 400;
const DAY_MS = 86400000;

const picker = document.querySelector("#picker");
const views = new WeakMap();
const attached = new WeakSet();

let touched = false;
addEventListener("pointerdown", ({ pointerType }) => (touched = pointerType !== "mouse"), true);

const parameter = (name) => new URLSearchParams(location.search).get(name);
const iso = (date) => (date.length > 10 ? `${date.replace(" ", "T")}Z` : date);
const toNumber = (x) => (typeof x === "string" ? Date.parse(iso(x)) : x);

class View {
  constructor({ data, layout }) {
    this.width = layout.width - layout.margin.l - layout.margin.r;
    this.dated = layout.xaxis.type === "date";
    this.runs = layout.meta.runs.map(([id, x, tick, commit]) => {
      return { id, x, at: toNumber(x), tick: tick || `run ${id}`, commit };
    });
    this.byId = new Map(this.runs.map((run) => [String(run.id), run]));
    this.labels = layout.meta.labels;
    this.fixed = { annotations: layout.annotations, shapes: layout.shapes };
    this.panels = ["y", "y2"].flatMap((name) => {
      const key = name.replace("y", "yaxis");
      const traces = data.filter((trace) => trace.yaxis === name);
      return layout[key] ? [{ key, log: layout[key].type === "log", traces }] : [];
    });
  }

  // The first and the last run in view.
  ends() {
    const named = (picker && parameter("zoom")?.split("-").map((id) => this.byId.get(id))) || [];
    const [first, last] = named;
    return first?.at < last?.at ? named : [this.runs[0], this.runs.at(-1)];
  }

  // What depends on the zoom and the picked point, in the form that Plotly.relayout takes.
  settings() {
    const [from, to] = this.ends().map((run) => run.at);
    const pad = (to - from) * 0.015 || (this.dated ? DAY_MS : 1);
    const range = [from - pad, to + pad];
    const write = (at) => new Date(at).toISOString().slice(0, -1).replace("T", " ");
    const settings = {
      "xaxis.range": this.dated ? range.map(write) : range,
      annotations: [...this.fixed.annotations, ...this.stepLabels(from, to)],
      shapes: [...this.fixed.shapes, ...this.picked()],
    };
    if (this.dated) {
      settings["xaxis.nticks"] = Math.ceil(this.width / TICK_PIXELS);
    } else {
      const stride = Math.ceil((to - from + 1) / (this.width / TICK_PIXELS));
      const due = this.runs.filter(({ at }) => from <= at && at <= to && (to - at) % stride === 0);
      const ticks = new Map(due.map((run) => [run.at, run.tick]));
      settings["xaxis.tickvals"] = [...ticks.keys()];
      settings["xaxis.ticktext"] = [...ticks.values()];
    }
    for (const panel of this.panels) settings[`${panel.key}.range`] = extent(panel, from, to);
    return settings;
  }

  stepLabels(from, to) {
    const room = ((to - from) * LABEL_PIXELS) / this.width;
    const shown = [];
    for (const label of this.labels) {
      const at = toNumber(label.x);
      const crowded = shown.some((other) => Math.abs(toNumber(other.x) - at) < room);
      if (from <= at && at <= to && !crowded) shown.push(label);
    }
    const above = { yref: "paper", y: 1, yanchor: "bottom", xanchor: "center", showarrow: false };
    return shown.map((label) => ({ ...above, ...label }));
  }

  picked() {
    return ["base", "head"].flatMap((text) => {
      const x = picker && this.byId.get(parameter(text))?.x;
      const label = { text, textposition: "start", textangle: 0, xanchor: "left", yanchor: "bottom" };
      return x == null ? [] : [{ type: "line", yref: "paper", y0: 0, y1: 1, x0: x, x1: x, label }];
    });
  }
}

function extent({ traces, log }, from, to) {
  let [low, high] = [Infinity, -Infinity];
  for (const { x, y } of traces) {
    y.forEach((value, index) => {
      const at = toNumber(x[index]);
      if (value === null || at < from || at > to) return;
      [low, high] = [Math.min(low, value), Math.max(high, value)];
    });
  }
  if (low > high) return [0, 1];
  if (log) [low, high] = [Math.log10(low), Math.log10(high)];
  const least = log ? Math.log10(1 + LEAST_SPAN) : LEAST_SPAN * Math.max(-low, high) || 1;
  const pad = Math.max((high - low) * 0.06, (least - (high - low)) / 2);
  return [low - pad, high + pad];
}

// Links and forms that lead to another view of this page take the new state along.
function remember(changes) {
  const changed = (address) => {
    const url = new URL(address, location.href);
    for (const [name, value] of Object.entries(changes)) {
      if (value === null) url.searchParams.delete(name);
      else url.searchParams.set(name, value);
    }
    return url.pathname + url.search + url.hash;
  };
  history.replaceState(null, "", changed(location.href));
  for (const link of document.querySelectorAll("#looks a, #points .pager a")) {
    link.href = changed(link.href);
  }
  for (const [name, value] of Object.entries(changes)) {
    const field = document.querySelector(`#overlays [type=hidden][name=${name}]`);
    if (field) field.value = value ?? "";
  }
}

function refit(plot) {
  const view = views.get(plot);
  const base = view.byId.get(parameter("base"));
  const status = document.querySelector("#picked");
  status.hidden = !base;
  document.querySelector("#hint").hidden = Boolean(base);
  for (const button of document.querySelectorAll("#zooming button")) {
    button.hidden = button.id !== "zoom-in" && !parameter("zoom");
  }
  if (base) {
    const [run, commit] = status.querySelectorAll("a");
    run.href = status.dataset.run + base.id;
    run.textContent = `Run ${base.id}`;
    commit.textContent = base.commit?.slice(0, 10) ?? "";
    const name = encodeURIComponent(base.commit);
    if (status.dataset.commit) commit.href = status.dataset.commit.replaceAll("%7Bcommit%7D", name);
  }
  return Plotly.relayout(plot, view.settings());
}

function zoom(plot, from, to) {
  const { runs } = views.get(plot);
  const inside = runs.filter(({ at }) => from <= at && at <= to);
  const [first, last] = [inside[0], inside.at(-1)];
  if (inside.length === runs.length) {
    remember({ zoom: null, through: picker.dataset.through || null });
  } else if (first?.at < last?.at) {
    // Later runs would push the zoomed ones out of the range.
    const through = picker.dataset.through || picker.dataset.pin || null;
    remember({ zoom: `${first.id}-${last.id}`, through });
  }
  refit(plot);
}

// Make the view `scale` times as wide, and move it by `shift` times its width.
function adjust(plot, scale, shift) {
  const view = views.get(plot);
  const { runs } = view;
  const [first, last] = view.ends().map((run) => runs.indexOf(run));
  const span = Math.min(Math.max(Math.round((last - first) * scale), 1), runs.length - 1);
  const base = runs.indexOf(view.byId.get(parameter("base")));
  const middle = scale < 1 && first <= base && base <= last ? base : (first + last) / 2;
  const start = Math.round(middle - span / 2 + Math.sign(shift) * Math.ceil(Math.abs(shift) * span));
  const from = Math.min(Math.max(start, 0), runs.length - 1 - span);
  zoom(plot, runs[from].at, runs[from + span].at);
}

function pick(plot, id) {
  const { byId } = views.get(plot);
  const [base, head] = [byId.get(parameter("base")), byId.get(String(id))];
  if (base && head && base !== head) {
    // Along one line the earlier run is the base. Across lines, the first click says which.
    const together = ({ customdata: ids, yaxis }) =>
      yaxis === "y" && ids?.includes(base.id) && ids.includes(head.id);
    const swap = head.at < base.at && plot.data.some(together);
    const [first, second] = swap ? [head, base] : [base, head];
    location.assign(`${picker.action}?${new URLSearchParams({ base: first.id, head: second.id, q: picker.q.value })}`);
    return;
  }
  const chosen = head && base !== head ? String(head.id) : null;
  for (const radio of picker.querySelectorAll("[type=radio]")) {
    radio.checked = radio.name === "base" && radio.value === chosen;
  }
  remember({ base: chosen, head: null });
  refit(plot);
}

export function prepare(figure, plot) {
  const { data, layout } = figure;
  const view = new View(figure);
  views.set(plot, view);
  for (const [path, value] of Object.entries(view.settings())) {
    const [part, name] = path.split(".");
    if (name) layout[part][name] = value;
    else layout[part] = value;
  }
  for (const trace of data) {
    if (trace.yaxis !== "y3" && trace.marker && trace.x.length <= FEW) trace.marker.size = 6;
  }
  // On a touch screen, dragging scrolls the page.
  const zooms = picker && matchMedia("(pointer: fine)").matches;
  layout.dragmode = zooms ? "zoom" : false;
  layout.xaxis.fixedrange = !zooms;
  // On a phone the legend takes a row for every entry or two.
  if (layout.width < 600) layout.height += 12 * data.filter((trace) => trace.showlegend).length;
}

export function attach(plot) {
  if (!picker || attached.has(plot)) return;
  attached.add(plot);
  plot.on("plotly_relayout", (change) => {
    const ends = [change["xaxis.range[0]"], change["xaxis.range[1]"]];
    if (ends[0] !== undefined || ends[1] !== undefined) {
      zoom(plot, ...plot.layout.xaxis.range.map(toNumber));
    }
  });
  const unzoom = () => zoom(plot, -Infinity, Infinity);
  // Plotly first goes back to the range that it began with, which may be a zoomed one.
  plot.on("plotly_doubleclick", () => setTimeout(unzoom));
  // A tap is reported twice: as a touch, and as the click that the browser makes of it.
  let latest = {};
  plot.on("plotly_click", ({ points: [{ customdata: id }] }) => {
    const repeated = touched && id === latest.id && performance.now() - latest.at < DOUBLE_MS;
    latest = { id, at: performance.now() };
    if (!repeated) pick(plot, id);
  });
  for (const [id, scale, shift] of [["zoom-in", 0.5, 0], ["earlier", 1, -0.5], ["later", 1, 0.5]]) {
    document.getElementById(id).addEventListener("click", () => adjust(plot, scale, shift));
  }
  document.querySelector("#unzoom").addEventListener("click", unzoom);
  document.querySelector("#picked button").addEventListener("click", () => pick(plot, null));
  picker.addEventListener("change", ({ target }) => {
    remember({ [target.name]: target.value });
    refit(plot);
  });
  document.querySelector("#hint").hidden = document.querySelector("#zoom-in").hidden = false;
  if (parameter("base") || parameter("zoom")) refit(plot);
}
