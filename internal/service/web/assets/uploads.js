"use strict";

// Sends files, and keeps the rows of queued samples up to date. Names are only ever set as text.

const chooser = document.getElementById("files");
const uploads = document.getElementById("uploads");
const counts = { chosen: 0, stored: 0, refused: 0 };
let lastUpload = Promise.resolve();

function sending() {
  return counts.stored + counts.refused < counts.chosen;
}

function showCounts() {
  const refused = counts.refused > 0 ? `, ${counts.refused} not accepted` : "";
  uploads.hidden = false;
  uploads.querySelector("h2").textContent = `${counts.stored} of ${counts.chosen} files stored${refused}`;
}

// send resolves to the file's hash. fetch cannot report the progress of an upload.
function send(file, progress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", "/samples");
    request.setRequestHeader("X-Csrf-Token", document.querySelector("meta[name=csrf]").content);
    request.upload.onprogress = (event) => (progress.value = event.loaded / event.total);
    request.onloadend = () => {
      if (request.status === 0) reject(new Error("The file could not be read or sent."));
      else if (request.status === 403 || new URL(request.responseURL).pathname === "/login") reject(new Error("Log in again."));
      else if (request.status !== 200) reject(new Error(request.responseText));
      else resolve(request.responseText);
    };
    const body = new FormData();
    body.append("file", file);
    request.send(body);
  });
}

// enqueue gives a file its row at once, and sends it after those before it.
function enqueue(file) {
  const row = uploads.querySelector("tbody").insertRow();
  const name = row.insertCell();
  name.className = "name";
  const link = name.appendChild(document.createElement("a"));
  link.textContent = file.name;
  const state = row.insertCell();
  state.colSpan = 4;
  const progress = state.appendChild(document.createElement("progress"));
  progress.value = 0;
  counts.chosen++;
  lastUpload = lastUpload.then(async () => {
    try {
      const hash = await send(file, progress);
      link.href = `/samples/${hash}`;
      link.className = "row";
      row.dataset.queued = hash;
      state.textContent = "queued";
      counts.stored++;
    } catch (error) {
      state.textContent = "not accepted";
      const reason = name.appendChild(document.createElement("p"));
      reason.className = "warning";
      reason.textContent = error.message;
      counts.refused++;
    }
    showCounts();
    if (counts.chosen === 1 && counts.stored === 1) location.assign(link.href);
  });
  showCounts();
}

chooser?.addEventListener("change", () => {
  [...chooser.files].forEach(enqueue);
  chooser.value = ""; // so that the same file can be chosen again
});

// On every page, since a browser would otherwise open or save a dropped sample.
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    if (kind === "drop" && chooser) [...event.dataTransfer.files].forEach(enqueue);
  });
}

// Leaving the page would end the uploads. Links open in a new tab meanwhile, and the browser asks before anything else leaves.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (link && chooser) link.target = sending() ? "_blank" : "";
});
window.addEventListener("beforeunload", (event) => {
  if (sending()) event.preventDefault();
});

// refresh leaves the first cell alone, which has the name and may have the focus. It reports whether the sample is analysed.
async function refresh(row) {
  const response = await fetch(`/samples/${row.dataset.queued}/row`, { redirect: "error" });
  if (!response.ok) return false;
  const parsed = document.createElement("template");
  parsed.innerHTML = await response.text();
  const fresh = parsed.content.querySelector("tr");
  if (fresh.dataset.queued) return false;
  [...row.cells].slice(1).forEach((cell) => cell.remove());
  row.append(...[...fresh.cells].slice(1));
  delete row.dataset.queued;
  return true;
}

// refreshRows waits the longer, the more rows it asked about in vain.
async function refreshRows() {
  let pause = 1000;
  for (const row of document.querySelectorAll("tr[data-queued]")) {
    const analysed = await refresh(row).catch(() => false);
    if (!analysed) pause += 100;
  }
  setTimeout(refreshRows, pause);
}

if (chooser) refreshRows();
