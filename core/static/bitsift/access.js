// What a page load gives for free and htmx takes away: a sign of waiting, a place for the focus,
// and word to screen readers that something changed.
"use strict";

(() => {
  const SLOW_MS = 2000;
  const POLLS = "[hx-trigger^=every], [hx-trigger=poll]";
  const STOPS = "a[href], button, input, select, textarea, summary, [tabindex='0']";
  const voice = document.getElementById("announce");

  // An open dialog silences the rest of the page, so it has a live region of its own.
  function announce(text) {
    (document.querySelector("dialog[open] > [aria-live]") ?? voice).textContent = text;
  }

  // In what htmx brings, data-announce is read out, and data-count="selector" says how many match.
  document.addEventListener("htmx:afterSettle", ({ target }) => {
    const told = target.querySelector("[data-announce], .empty");
    const list = target.closest("[data-count]");
    if (list) announce(voice.dataset.found.replace("#", list.querySelectorAll(list.dataset.count).length));
    else if (told && !target.matches("#board")) announce(told.dataset.announce || told.innerText);
  });

  const waits = new Set();
  let slow;

  function wait(reason, on) {
    if (on) waits.add(reason);
    else waits.delete(reason);
    document.documentElement.toggleAttribute("data-busy", waits.size > 0);
    clearTimeout(slow);
    if (waits.size) slow = setTimeout(() => announce(voice.dataset.working), SLOW_MS);
    else for (const region of document.querySelectorAll("[aria-live]")) {
      if (region.textContent === voice.dataset.working) region.textContent = "";
    }
  }

  document.addEventListener("htmx:beforeSend", ({ target, detail: { xhr } }) => {
    if (target.matches(POLLS)) return;
    wait(xhr, true);
    xhr.addEventListener("loadend", () => wait(xhr, false));
  });
  addEventListener("submit", (event) => event.defaultPrevented || wait("page", true));
  // The page stays if the visitor stops the load, and may return as it was by Back.
  window.navigation?.addEventListener("navigateerror", () => wait("page", false));
  addEventListener("pageshow", () => wait("page", false));

  const stopsIn = (region, selector) => [...region.querySelectorAll(selector)].filter(
    (stop) => stop.matches(STOPS) && !stop.disabled && stop.tabIndex >= 0 && stop.checkVisibility(),
  );

  // htmx restores the focus by id. Failing that, it goes to whatever took the control's place.
  document.addEventListener("htmx:beforeSwap", () => {
    const focused = document.activeElement;
    const places = [];
    for (let region = focused; (region = region.parentElement?.closest("[id]")); ) {
      places.push([region.getAttribute("id"), stopsIn(region, focused.localName).indexOf(focused)]);
    }
    queueMicrotask(() => {
      if (focused.isConnected || document.activeElement !== document.body) return;
      for (const [id, index] of places) {
        const region = document.getElementById(id);
        const alike = region ? stopsIn(region, focused.localName) : [];
        const heir = alike[index] ?? alike.at(-1) ?? (region && stopsIn(region, STOPS)[0]);
        if (heir) return heir.focus({ preventScroll: true });
      }
    });
  });

  // Each step of a dialog replaces the last, so the browser forgets what opened the first.
  let opener;
  document.addEventListener("htmx:beforeRequest", ({ target, detail }) => {
    if (detail.target.id === "dialog" && !target.closest("dialog")) opener = target;
  });
  document.addEventListener(
    "close",
    () => {
      if (!opener || document.querySelector("dialog[open]")) return;
      const redrawn = `[hx-get="${CSS.escape(opener.getAttribute("hx-get"))}"]`;
      const heir = opener.isConnected ? opener : document.querySelector(redrawn);
      (heir ?? document.querySelector("main")).focus();
    },
    true,
  );

  // A <dialog data-show> opens as it arrives. With no field to fill it starts at its heading, so
  // that a second Enter deletes nothing.
  htmx.onLoad((dialog) => {
    if (!dialog.matches("dialog[data-show]:not([open])")) return;
    dialog.showModal();
    if (!document.activeElement.matches("[autofocus], input, select, textarea")) dialog.querySelector("h1").focus();
    dialog.querySelector("[aria-invalid]")?.focus();
    dialog.querySelector("#dialog-error")?.scrollIntoView({ block: "center" });
  });

  // On a phone, menus and tabs scroll sideways.
  for (const current of document.querySelectorAll("nav [aria-current=page]")) {
    const nav = current.closest("nav");
    const { left, width } = current.getBoundingClientRect();
    nav.scrollLeft = left + width / 2 - innerWidth / 2;
  }
})();
