// Zooms into a flame graph's boxes, and marks those whose names contain a text.

const SLACK = 0.0001; // The boxes' places are rounded.

const place = (box) => ["row", "left", "width"].map((name) => Number(box.style.getPropertyValue(`--${name}`)));

function zoom(graph, chosen) {
  const [row, start, span] = chosen ? place(chosen) : [0, 0, 1];
  graph.style.setProperty("--start", start);
  graph.style.setProperty("--span", span);
  for (const box of graph.children) {
    const [own, left, width] = place(box);
    box.hidden = left + width < start + SLACK || left > start + span - SLACK;
    box.classList.toggle("caller", own < row);
    box.tabIndex = width / span < 0.02 ? -1 : 0;
  }
}

// The share of a call in the marked boxes. One that lies under another is not counted again.
function markedShare(graph) {
  let [marked, whole, end] = [0, 0, 0];
  for (const box of graph.children) {
    const [row, left, width] = place(box);
    if (row === 0) whole += width;
    if (box.classList.contains("found") && left > end - SLACK) [marked, end] = [marked + width, left + width];
  }
  return `${((100 * marked) / whole).toFixed(1)}%`;
}

for (const panel of document.querySelectorAll(".flames")) {
  const graphs = [...panel.querySelectorAll(".flame")];
  const [reset, details] = [panel.querySelector("[data-reset]"), panel.querySelector(".details")];
  const describe = ({ target }) => target.dataset.name && (details.textContent = target.title);
  for (const graph of graphs) {
    graph.addEventListener("pointerover", describe);
    graph.addEventListener("focusin", describe);
    graph.addEventListener("click", (event) => {
      if (!describe(event)) return;
      zoom(graph, event.target);
      reset.hidden = false;
    });
  }
  reset.addEventListener("click", () => {
    for (const graph of graphs) zoom(graph, null);
    reset.hidden = true;
  });
  panel.querySelector("[type=search]").addEventListener("input", ({ target }) => {
    const text = target.value.trim().toLowerCase();
    panel.classList.toggle("searching", Boolean(text));
    for (const box of panel.querySelectorAll("[data-name]")) {
      box.classList.toggle("found", Boolean(text) && box.dataset.name.toLowerCase().includes(text));
    }
    details.textContent = text ? `The matches take ${graphs.map(markedShare).join(" before, and ")} of a call.` : "";
  });
}
