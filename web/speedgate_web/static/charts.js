// Draws each [data-figure] with Plotly, in the page's colours and at its width.

const CONFIG = {
  showSendToCloud: false,
  displaylogo: false,
  modeBarButtons: [["toImage"]],
};
const narrow = matchMedia("(max-width: 48rem)");
const dark = matchMedia("(prefers-color-scheme: dark)");
const drawn = new WeakMap();
let loading;

// The script weighs megabytes, so it waits until there is something to draw.
function loadPlotly(src) {
  loading ??= new Promise((resolve) => {
    const script = Object.assign(document.createElement("script"), { src });
    script.onload = () => resolve(true);
    script.onerror = () => {
      loading = undefined;
      resolve(false);
    };
    document.head.append(script);
  });
  return loading;
}

function paint({ data, layout }) {
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(`--${name}`);
  for (const trace of data) {
    for (const part of [trace.marker, trace.line, trace.error_x, trace.error_y]) {
      if (part) part.color = colour(trace.meta);
    }
  }
  const font = { family: style.fontFamily, size: narrow.matches ? 11 : 12, color: colour("plain") };
  const axis = { gridcolor: colour("rule"), automargin: true };
  layout.template = {
    layout: {
      font,
      paper_bgcolor: colour("paper"),
      plot_bgcolor: colour("paper"),
      xaxis: axis,
      yaxis: axis,
      hoverlabel: { font, bgcolor: colour("panel"), bordercolor: colour("muted"), align: "left" },
      modebar: { bgcolor: "transparent", color: colour("muted"), activecolor: colour("plain") },
      shapedefaults: { line: { color: colour("muted"), width: 1.5 } },
    },
  };
}

// On a phone there is no room beside a row for its label, so the label goes above it.
function fitRows(layout) {
  layout.height = layout.margin.t + layout.margin.b + (layout.meta.rows + 0.5) * (narrow.matches ? 36 : 22);
  if (narrow.matches) {
    const above = { xref: "paper", x: 0, xanchor: "left", yshift: 15, showarrow: false };
    const { tickvals, ticktext } = layout.yaxis;
    const bgcolor = layout.template.layout.paper_bgcolor;
    layout.annotations.push(...tickvals.map((y, row) => ({ ...above, bgcolor, y, text: ticktext[row] })));
    layout.yaxis.showticklabels = false;
  } else {
    layout.yaxis.ticklabelstandoff = 8;
  }
}

async function draw(holder) {
  if (!(await loadPlotly(holder.dataset.plotly))) return;
  const state = [holder.clientWidth, dark.matches, holder.dataset.figure].join();
  if (drawn.get(holder) === state) return;
  drawn.set(holder, state);
  const figure = JSON.parse(holder.dataset.figure);
  paint(figure);
  if (figure.layout.meta?.rows) fitRows(figure.layout);
  figure.layout.width = holder.clientWidth;
  await Plotly.react(holder.firstElementChild, figure.data, figure.layout, CONFIG);
}

function drawAll() {
  document.querySelectorAll("[data-figure]").forEach(draw);
}

document.addEventListener("refreshed", drawAll);
dark.addEventListener("change", drawAll);
addEventListener("resize", drawAll);
drawAll();
