// A button with data-copy="ID" copies the text of that hidden <textarea>. If the area has a
// data-source, its text is fetched from that address first.

const FEEDBACK_MS = 2500;

async function copy(area) {
  try {
    await navigator.clipboard.writeText(area.value);
    return true;
  } catch {
    // Plain HTTP has no clipboard API. The older command copies the selection, which must show.
    area.hidden = false;
    area.focus();
    area.select();
    area.hidden = document.execCommand("copy");
    return area.hidden;
  }
}

async function fill(area) {
  if (!area.dataset.source) return true;
  const response = await fetch(new URL(area.dataset.source, location.origin)).catch(() => null);
  if (response?.ok) area.value = await response.text();
  return response?.ok;
}

document.addEventListener("click", async ({ target: button }) => {
  if (!button.dataset?.copy) return;
  const area = document.getElementById(button.dataset.copy);
  button.dataset.label ??= button.textContent;
  button.style.minWidth = `${button.offsetWidth}px`;
  button.textContent = button.dataset.label;
  if (!(await fill(area))) {
    button.textContent = "It failed: try again";
  } else if (await copy(area)) {
    button.textContent = "Copied";
    button.focus();
    setTimeout(() => (button.textContent = button.dataset.label), FEEDBACK_MS);
  } else {
    button.textContent = "Copy the text below";
  }
});
