"use strict";

// upload sends files one by one, and then shows them. Names are only ever set as text.
async function upload(files) {
  const list = document.getElementById("uploads");
  const hashes = [];
  for (const file of files) {
    const item = list.appendChild(document.createElement("li"));
    item.textContent = `${file.name}: sending`;
    const body = new FormData();
    body.append("file", file);
    try {
      const headers = { "X-Csrf-Token": document.querySelector("meta[name=csrf]").content };
      const response = await fetch("/samples", { method: "POST", body, headers });
      const text = await response.text();
      if (response.redirected || response.status === 403) throw new Error("log in again");
      if (!response.ok) throw new Error(text);
      hashes.push(text);
      item.textContent = `${file.name}: stored`;
    } catch (error) {
      item.textContent = `${file.name}: not accepted: ${error.message}`;
      item.className = "warning";
    }
  }
  if (hashes.length > 0 && hashes.length === files.length) {
    location.assign(hashes.length === 1 ? `/samples/${hashes[0]}` : "/samples");
  }
}

const chooser = document.getElementById("files");
chooser?.addEventListener("change", () => upload([...chooser.files]));

// On every page, since a browser would otherwise open or save a dropped sample.
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    if (kind === "drop" && chooser) upload([...event.dataTransfer.files]);
  });
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.activeElement.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const step = { j: 1, k: -1 }[event.key];
  const rows = [...document.querySelectorAll("a.row")];
  const target = step ? rows[rows.indexOf(document.activeElement) + step] : document.querySelector(`[data-key="${CSS.escape(event.key)}"]`);
  // A key held down must not confirm one sample after another.
  if (!target || (event.repeat && !step)) return;
  event.preventDefault();
  if (step || target.matches("input")) target.focus();
  else target.click();
});
