// A button with data-copy="ID" copies the text of that hidden <textarea>.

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

for (const button of document.querySelectorAll("[data-copy]")) {
  const label = button.textContent;
  let timer;
  button.hidden = false;
  button.setAttribute("aria-live", "polite");
  button.addEventListener("click", async () => {
    clearTimeout(timer);
    button.style.minWidth = `${button.offsetWidth}px`;
    if (await copy(document.getElementById(button.dataset.copy))) {
      button.textContent = "Copied";
      button.focus();
      timer = setTimeout(() => (button.textContent = label), FEEDBACK_MS);
    } else {
      button.textContent = "Copy the text below";
    }
  });
}
