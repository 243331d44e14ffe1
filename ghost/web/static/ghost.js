// What every view shares: toasts, forms sent in place, and live regions.
// After each change in the database, `document` gets a "ghost:change" event, and after each
// region that is swapped, "ghost:swap" bubbles from the new one.

const PULSE_MS = 1000;
const GONE = "Ghost does not answer. Is “ghost serve” running?";

export function toast(text, { bad = false, undo } = {}) {
  const box = document.createElement("div");
  box.className = bad ? "toast bad" : "toast";
  if (bad) box.setAttribute("role", "alert");
  const words = document.createElement("span");
  words.textContent = text;
  const close = document.createElement("button");
  close.className = "quiet";
  close.textContent = "×";
  close.setAttribute("aria-label", "Dismiss");
  close.addEventListener("click", () => box.remove());
  box.append(words, close);
  if (undo) {
    const button = document.createElement("button");
    button.textContent = "Undo";
    button.addEventListener("click", async () => {
      box.remove();
      await post(undo, {}).then(
        ({ message }) => toast(message),
        (error) => toast(error.message, { bad: true }),
      );
      refresh().catch(() => {}); // the next pulse reports it
    });
    close.before(button);
  }
  const toasts = document.getElementById("toasts");
  toasts.append(box);
  if (toasts.children.length > 3) toasts.firstElementChild.remove();
  if (!bad) setTimeout(() => box.remove(), 6000);
}

// Resolves to the Response, or throws an Error whose message is for the user.
export async function request(address, options = {}) {
  let response;
  try {
    response = await fetch(address, { headers: { accept: "application/json" }, ...options });
  } catch (error) {
    throw error.name === "AbortError" ? error : new Error(GONE);
  }
  if (response.ok) return response;
  if (response.status === 401) location.reload(); // the token was renewed: nothing stays on the screen
  const answer = await response.json().catch(() => ({}));
  const words = answer.error ?? `Ghost answered ${response.status} ${response.statusText}.`;
  throw Object.assign(new Error(words), { status: response.status });
}

export async function post(address, fields) {
  return (await request(address, { method: "POST", body: new URLSearchParams(fields) })).json();
}

// Live regions

const served = new Map(); // each region as it last came, before any script or person touched it
const regions = () => [...document.querySelectorAll("[id][data-live]")];
let revision = document.documentElement.dataset.revision;
let refreshed = Date.now();
let latest = 0;
let behind = []; // regions that were in use when they changed
let away = false;
let lost = ""; // why there is nothing at this address any more

function isInUse(region) {
  const selection = getSelection();
  const active = document.activeElement;
  return (
    (!selection.isCollapsed && selection.containsNode(region, true)) ||
    (region.contains(active) && active.matches("textarea, select, input:not([type=checkbox])")) ||
    region.querySelector("form[aria-busy=true], [data-in-use]") !== null
  );
}

// What tells a control from the others, also after rows have come and gone.
function key(element) {
  const row = element.closest("[id]").id;
  const form = element.form;
  const target = form ? [form.getAttribute("action"), ...new FormData(form).values()] : [];
  const own = element.matches("details") ? element.querySelector("summary") : element;
  return element.id || JSON.stringify([row, element.tagName, element.href, own?.textContent, target]);
}

function swap(old, fresh) {
  const focused = old.contains(document.activeElement) && key(document.activeElement);
  const open = new Map([...old.querySelectorAll("details")].map((d) => [key(d), d.open]));
  old.replaceWith(fresh);
  for (const d of fresh.querySelectorAll("details")) d.open = open.get(key(d)) ?? d.open;
  if (focused) {
    const controls = [...fresh.querySelectorAll("a, button, summary, input, [tabindex]")];
    const again = controls.find((control) => key(control) === focused);
    if (!again) fresh.tabIndex = -1;
    (again ?? fresh).focus({ preventScroll: true });
  }
  fresh.dispatchEvent(new CustomEvent("ghost:swap", { bubbles: true }));
}

export async function refresh() {
  if (!regions().length) return;
  const mine = ++latest;
  let [html, why] = ["", ""];
  try {
    html = await (await request(location.href)).text();
  } catch (error) {
    if (error.status !== 400 && error.status !== 404) throw error;
    why = error.message;
  }
  if (mine !== latest) return;
  const page = new DOMParser().parseFromString(html, "text/html");
  refreshed = Date.now();
  behind = [];
  lost = why;
  document.title = lost ? "Ghost" : page.title;
  for (const region of regions()) {
    if (lost) {
      region.replaceChildren(); // what was forgotten must not stay on the screen
      served.delete(region.id);
    }
    const fresh = page.getElementById(region.id);
    if (!fresh || fresh.outerHTML === served.get(region.id)) continue;
    if (isInUse(region)) {
      behind.push(region);
    } else {
      served.set(region.id, fresh.outerHTML);
      swap(region, fresh);
    }
  }
}

function warn(text) {
  const banner = document.getElementById("offline");
  if (banner.textContent !== text) banner.textContent = text; // or a screen reader repeats it
  banner.hidden = !text;
}

async function pulse() {
  try {
    if (document.hidden) return;
    const now = (await (await request("/pulse")).json()).revision;
    const changed = now !== revision || away;
    // Once a minute at least, for the sake of "5 min ago".
    const seconds = Math.min(60, ...regions().map((region) => Number(region.dataset.live) || 60));
    if (changed) document.dispatchEvent(new CustomEvent("ghost:change"));
    const isFreed = behind.some((region) => !isInUse(region));
    if (changed || isFreed || Date.now() - refreshed >= seconds * 1000) await refresh();
    revision = now;
    away = false;
    warn(lost);
  } catch (error) {
    away = true;
    warn(error.message);
  } finally {
    setTimeout(pulse, PULSE_MS);
  }
}

for (const region of regions()) served.set(region.id, region.outerHTML);
if (revision) setTimeout(pulse, PULSE_MS);

// Forms. "ghost:sent" bubbles from one that was accepted. A view that handles its own calls
// preventDefault.

document.addEventListener("submit", async (event) => {
  const form = event.target;
  // A selection would keep the outcome from showing.
  if (form.closest("[data-live]")) getSelection().removeAllRanges();
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (form.ariaBusy === "true" || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  const fields = new FormData(form, event.submitter);
  form.ariaBusy = "true";
  try {
    const { message, go, undo } = await post(form.getAttribute("action"), fields);
    form.dispatchEvent(new CustomEvent("ghost:sent", { bubbles: true }));
    if (go) {
      sessionStorage.setItem("toast", JSON.stringify({ message, undo }));
      location.assign(go);
    } else if (message) {
      toast(message, { undo });
    }
  } catch (error) {
    toast(error.message, { bad: true });
  }
  form.ariaBusy = null;
  refresh().catch(() => {}); // the next pulse reports it
});

// By the second half of a double click, a refresh may have put another action under the pointer.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form.action")) event.preventDefault();
});

const carried = JSON.parse(sessionStorage.getItem("toast"));
sessionStorage.removeItem("toast");
if (carried) toast(carried.message, { undo: carried.undo });

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])")) return;
  event.preventDefault();
  const box = document.querySelector("input[type=search]");
  if (box) box.focus();
  else location.assign("/memory");
});
