// Draws each [data-figure] with Plotly, in the page's colours and at its width.

const CONFIG = {
  showSendToCloud: false,
  displaylogo: false,
  modeBarButtons: [["toImage"]],
};
const CHARACTER_WIDTH = 0.61; // in ems, on average, in a wide font
const FILL_OPACITY = "26"; // follows a colour's six hexadecimal digits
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
    const tone = colour(trace.meta ?? "plain");
    for (const part of [trace.marker, trace.line, trace.error_x, trace.error_y, trace.textfont]) {
      if (part) part.color = tone;
    }
    if (trace.fill) trace.fillcolor = tone + FILL_OPACITY;
  }
  const font = { family: style.fontFamily, size: narrow.matches ? 11 : 12, color: colour("plain") };
  const axis = { gridcolor: colour("rule"), zerolinecolor: colour("rule"), automargin: true };
  layout.template = {
    layout: {
      font,
      paper_bgcolor: colour("paper"),
      plot_bgcolor: colour("paper"),
      xaxis: axis,
      yaxis: axis,
      hoverlabel: { font, bgcolor: colour("panel"), bordercolor: colour("muted"), align: "left" },
      modebar: { bgcolor: "transparent", color: colour("muted"), activecolor: colour("plain") },
      shapedefaults: { line: { color: colour("muted"), width: 1 }, fillcolor: colour("warn") + FILL_OPACITY },
    },
  };
}

// Shorten in the middle, since cases differ at the end. An HTML entity counts as one character.
function shorten(label, pixels, fontSize) {
  const characters = label.match(/&#?\w+;|./gsu) ?? [];
  const half = Math.floor(pixels / (fontSize * CHARACTER_WIDTH) / 2);
  if (characters.length <= 2 * half) return label;
  return [...characters.slice(0, half - 1), "…", ...characters.slice(-half)].join("");
}

// On a phone there is no room beside a row for its label, so the label goes above it.
function fitRows(layout) {
  const { margin, yaxis } = layout;
  const { font, paper_bgcolor: bgcolor } = layout.template.layout;
  const [rowHeight, room] = narrow.matches ? [36, layout.width] : [22, layout.width * 0.45];
  layout.height = margin.t + margin.b + (layout.meta.rows + 0.5) * rowHeight;
  yaxis.ticktext = yaxis.ticktext.map((label) => shorten(label, room, font.size));
  yaxis.ticklabelstandoff = 8;
  if (narrow.matches) {
    const above = { xref: "paper", x: 0, xanchor: "left", yshift: 15, showarrow: false, bgcolor };
    layout.annotations.push(...yaxis.ticktext.map((text, y) => ({ ...above, y, text })));
    yaxis.showticklabels = false;
  }
}

async function draw(holder) {
  const { plotly, script } = holder.dataset;
  const [loaded, extension] = await Promise.all([loadPlotly(plotly), script && import(script)]);
  // What is folded away has no width, and is drawn when it is unfolded.
  if (!loaded || !holder.clientWidth) return;
  const state = [holder.clientWidth, dark.matches, holder.dataset.figure].join();
  if (drawn.get(holder) === state) return;
  drawn.set(holder, state);
  const figure = JSON.parse(holder.dataset.figure);
  paint(figure);
  figure.layout.width = holder.clientWidth;
  if (figure.layout.meta?.rows) fitRows(figure.layout);
  const plot = holder.firstElementChild;
  extension?.prepare(figure, plot);
  await Plotly.react(plot, figure.data, figure.layout, CONFIG);
  extension?.attach(plot);
}

// A pause after each chart lets the page answer the reader while the others wait.
async function drawAll() {
  for (const holder of document.querySelectorAll("[data-figure]")) {
    await draw(holder).catch(reportError);
    await new Promise((resume) => setTimeout(resume));
  }
}

document.addEventListener("refreshed", drawAll);
document.addEventListener("toggle", drawAll, true);
dark.addEventListener("change", drawAll);
addEventListener("resize", drawAll);
drawAll();
