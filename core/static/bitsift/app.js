// Behaviour that every page shares. Markup opts in with data attributes.
"use strict";

const toast = document.getElementById("toast");
let toastTimer;

function say(text, seconds) {
  clearTimeout(toastTimer);
  (document.querySelector("dialog[open]") ?? document.body).append(toast); // Or a dialog would cover it.
  toast.textContent = text;
  toast.hidden = false;
  if (seconds) toastTimer = setTimeout(() => (toast.hidden = true), seconds * 1000);
}

document.addEventListener("htmx:sendError", () => say(toast.dataset.offline));
document.addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  const refusal = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  say(refusal ? xhr.responseText : toast.dataset.failed, 8);
});
document.addEventListener("htmx:beforeOnLoad", (event) => {
  const { xhr, requestConfig } = event.detail;
  if (toast.textContent === toast.dataset.offline || toast.querySelector("a")) toast.hidden = true;
  const typedIn = requestConfig.verb !== "get" || requestConfig.elt.matches("form[method=post] :is(input, div)");
  if (typedIn && signedOut(xhr.getResponseHeader("HX-Redirect"))) event.preventDefault();
});

// Going to the sign-in page would lose what has been typed, so it is offered in another tab.
function signedOut(redirect) {
  const offer = document.getElementById("signed-out").content.cloneNode(true);
  if (!redirect?.startsWith(offer.querySelector("a").getAttribute("href"))) return false;
  say("");
  toast.append(offer);
  return true;
}

// Signing in changes the CSRF token, and a page that was open before must send the new one.
function renewToken(form) {
  const token = document.cookie.match(/(?:^|; )bitsift_csrf=(\w+)/)?.[1];
  if (token && form?.elements.csrfmiddlewaretoken) form.elements.csrfmiddlewaretoken.value = token;
  return token;
}
document.addEventListener("submit", ({ target }) => renewToken(target), true);
document.addEventListener("htmx:confirm", ({ target }) => renewToken(target.closest("form")));
document.addEventListener("htmx:configRequest", ({ detail: { headers } }) => {
  headers["X-CSRFToken"] = renewToken() ?? headers["X-CSRFToken"];
});

// data-no-enter marks the button of a form that Enter in a field must not submit.
document.addEventListener("keydown", (event) => {
  const field = event.key === "Enter" && !event.isComposing && event.target.closest("input, #column-days");
  if (field?.form?.querySelector("[data-no-enter]")) event.preventDefault();
});

// data-copy="selector" copies the text of each match, one a line.
async function copy(button) {
  const lines = [...document.querySelectorAll(button.dataset.copy)].map((e) => e.textContent);
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(lines.join("\n"));
  } else {
    // The clipboard API needs HTTPS or localhost, and many installations have neither.
    const area = Object.assign(document.createElement("textarea"), { value: lines.join("\n") });
    button.after(area);
    area.select();
    document.execCommand("copy");
    area.remove();
    button.focus();
  }
  say(button.dataset.copied, 2);
}

document.addEventListener("click", ({ target }) => {
  const copier = target.closest("[data-copy]");
  if (copier) copy(copier);
  if (target.closest("[data-close]")) target.closest("dialog").close();
  for (const menu of document.querySelectorAll("details[data-menu][open]")) {
    if (target.isConnected && !menu.contains(target)) menu.open = false;
  }
});

// <details data-menu> is a drop-down. Its search box takes the focus, and arrows move through it.
document.addEventListener(
  "toggle",
  ({ target }) => target.matches("details[data-menu][open]") && target.querySelector("input")?.focus(),
  true,
);
document.addEventListener("focusin", ({ target }) => {
  for (const menu of document.querySelectorAll("details[data-menu][open]")) {
    if (target.matches(":focus-visible") && !menu.contains(target)) menu.open = false;
  }
});
document.addEventListener("keydown", (event) => {
  const menu = event.target.closest("details[data-menu][open]");
  if (!menu || event.isComposing) return;
  const stops = [...menu.querySelectorAll("input:not([type=hidden]), button, a")];
  const at = stops.indexOf(event.target);
  if (event.key === "Escape") {
    menu.open = false;
    menu.querySelector("summary").focus();
  } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    stops[at + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
  } else if (event.key === "Enter" && event.target.type === "search") {
    // The list must answer what was typed, not what stood there a moment ago.
    const list = menu.querySelector("[data-search]");
    if (list?.dataset.search === event.target.value.trim()) list.querySelector("button, a")?.click();
    else if (menu.matches(".finder")) return; // Its form leads to the page of results.
  } else {
    return;
  }
  event.preventDefault();
});

// "/" opens the search, unless it is being typed. Ctrl-K or ⌘K always does.
document.addEventListener("keydown", (event) => {
  const finder = document.querySelector(".finder");
  const held = event.ctrlKey || event.metaKey;
  const typing = event.target.closest("input, textarea, select");
  if (!finder || !(held ? event.key === "k" : event.key === "/" && !typing)) return;
  event.preventDefault();
  finder.open = true;
  finder.querySelector("input").focus();
});

htmx.onLoad((root) => {
  // A URL ending in #start follows the data-start link once, as soon as there is one.
  const start = location.hash === "#start" && root.querySelector("a[data-start]");
  if (start) {
    history.replaceState(history.state, "", location.pathname);
    start.click();
  }
});

// data-browser-zone preselects the browser's time zone in a <select>.
for (const select of document.querySelectorAll("select[data-browser-zone]")) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  if ([...select.options].some((option) => option.value === zone)) select.value = zone;
}

// The address may have changed since the page was drawn, and be too long for Django to redirect to.
document.addEventListener("submit", (event) => {
  if (!event.target.matches(".language")) return;
  event.preventDefault();
  const body = new FormData(event.target, event.submitter);
  fetch(event.target.action, { method: "POST", body, redirect: "manual" }).then(
    () => location.replace(location.pathname + location.search),
    () => say(toast.dataset.offline),
  );
});
