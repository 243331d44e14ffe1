// Search as you type. Without this script, the same form loads the same results as a page.

import { request, toast } from "./ghost.js";

const PAUSE_MS = 60;
const form = document.getElementById("search");
const box = form.elements.q;
const results = document.getElementById("results");
const hits = () => [...results.querySelectorAll(".hit")];
let timer;
let underWay;
let shown = wanted();
let hasFailed = false;

function wanted() {
  return String(new URLSearchParams([...new FormData(form)].filter(([, value]) => value)));
}

// Resolves to whether the results are now those of what is typed.
async function search() {
  clearTimeout(timer);
  underWay?.abort(); // which also rejects an answer that is half read
  const query = wanted();
  if (query === shown) return true;
  underWay = new AbortController();
  try {
    const response = await request(`/memory/results?${query}`, { signal: underWay.signal });
    const html = await response.text();
    if (query !== wanted()) return false;
    results.innerHTML = html; // rendered and escaped by the server, as on the first load
    shown = query;
    hasFailed = false;
    history.replaceState(null, "", query ? `/memory?${query}` : "/memory");
    const said = results.querySelector("[data-said]");
    document.getElementById("said").textContent = said?.textContent ?? "";
    return true;
  } catch (error) {
    if (error.name === "AbortError") return false;
    if (!hasFailed) toast(error.message, { bad: true });
    hasFailed = true;
    return false;
  }
}

form.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(search, PAUSE_MS);
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  search();
});

box.addEventListener("keydown", async (event) => {
  if (event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
  event.preventDefault();
  if (await search()) hits()[0]?.[event.key === "Enter" ? "click" : "focus"]();
});

results.addEventListener("keydown", (event) => {
  const all = hits();
  const at = all.indexOf(event.target);
  if (at < 0 || event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    (at + step < 0 ? box : all[at + step])?.focus();
  } else if (["Escape", "Backspace"].includes(event.key) || /^[^\s/]$/u.test(event.key)) {
    box.focus(); // the key then lands in the box
  }
});

box.setSelectionRange(box.value.length, box.value.length);
// What was typed before this script ran, or what the browser put back after Back.
if (box.value !== box.defaultValue) {
  shown = null;
  search();
}
