// On a phone, a table that is too wide becomes a list, in which each figure has its heading.
// A box with data-ticks="NAME" ticks all the boxes of that name.

const narrow = matchMedia("(max-width: 48rem)");

function headings(table) {
  const names = [];
  for (const row of table.tHead?.rows ?? []) {
    let at = 0;
    for (const cell of row.cells) {
      const text = cell.textContent.replace(/\?\s*$/, "").trim();
      for (let span = 0; span < cell.colSpan; span++, at++) {
        names[at] = [names[at], text].filter(Boolean).join(" ");
      }
    }
  }
  return names;
}

function fit() {
  const tables = [...document.querySelectorAll(".scroller > table")];
  for (const table of tables) table.classList.remove("stacked");
  if (!narrow.matches) return;
  for (const table of tables.filter((each) => each.offsetWidth > each.parentNode.clientWidth + 1)) {
    const names = headings(table);
    for (const cell of table.querySelectorAll("tbody td")) {
      cell.dataset.heading = cell.textContent.trim() || cell.firstElementChild ? (names[cell.cellIndex] ?? "") : "-";
    }
    table.classList.add("stacked");
  }
}

document.addEventListener("change", ({ target }) => {
  if (!target.dataset.ticks) return;
  for (const box of target.form.querySelectorAll(`[name="${target.dataset.ticks}"]`)) {
    box.checked = target.checked;
  }
});

let width = innerWidth;
// A phone's address bar resizes the window at every scroll.
addEventListener("resize", () => width !== (width = innerWidth) && fit());
document.addEventListener("refreshed", fit);
document.addEventListener("toggle", ({ target }) => target.matches("details") && fit(), true);
fit();
