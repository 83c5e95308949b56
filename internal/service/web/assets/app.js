"use strict";

// The keyboard, and the guard against labelling a sample unseen.

function targetOf(key) {
  const page = { n: "a[rel=next]", p: "a[rel=prev]" }[key];
  return document.querySelector(`[data-key="${CSS.escape(key)}"]`) ?? (page && document.querySelector(page));
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.activeElement.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  const step = { j: 1, k: -1 }[event.key];
  const rows = [...document.querySelectorAll("a.row")];
  const target = step ? rows[rows.indexOf(document.activeElement) + step] : targetOf(event.key);
  // A key held down must not confirm one sample after another.
  if (!target || (event.repeat && !step)) return;
  event.preventDefault();
  if (step || target.matches("input")) target.focus();
  else target.click();
});

// A label leads to the next sample, where a second press or click would land. So that page takes none until there has been a pause.
const lookingTime = 1500;
if (document.getElementById("notice")) {
  let readyAt = performance.now() + lookingTime;
  document.getElementById("one-key")?.addEventListener("submit", (event) => {
    if (performance.now() >= readyAt) return;
    event.preventDefault();
    readyAt = performance.now() + lookingTime;
    document.getElementById("too-soon").hidden = false;
  });
}
