// Keeps #board current by firing "poll" at #poll, and shows who moved.
"use strict";

(() => {
  const EVERY_MS = 1000;
  const AFTER_FAILURE_MS = 2000;
  const ARROW_MS = 5000;
  const HOLD_MS = 10000;
  const board = document.getElementById("board");
  const poll = document.getElementById("poll");
  const calm = matchMedia("(prefers-reduced-motion: reduce)");
  const moves = new Map(); // By viewer: how many ranks they last moved, and when.
  let before = new Map();
  let timer;
  let askedAt = 0;
  let asking = false;
  let pressed = false;
  let touchedAt = 0;

  function askIn(ms) {
    clearTimeout(timer);
    timer = setTimeout(ask, ms);
  }

  function ask() {
    if (document.hidden || asking) return;
    asking = true;
    askedAt = performance.now();
    htmx.trigger(poll, "poll");
  }

  // Replacing the board now would lose a click or a selection. A forgotten one must not freeze it.
  function inUse() {
    const selection = getSelection();
    const selected = !selection.isCollapsed && board.contains(selection.anchorNode);
    return (pressed || selected) && performance.now() - touchedAt < HOLD_MS;
  }

  function survey() {
    const rows = [...board.querySelectorAll("[data-viewer]")].map((row) => {
      const given = row.querySelector(".given").textContent;
      const rank = Number(row.dataset.rank.replaceAll(",", ""));
      return [row.dataset.viewer, { row, given, rank, box: row.getBoundingClientRect() }];
    });
    return new Map(rows);
  }

  function showChanges() {
    const now = performance.now();
    for (const [viewer, move] of moves) if (now - move.at > ARROW_MS) moves.delete(viewer);
    for (const [viewer, { row, given, rank, box }] of survey()) {
      const old = before.get(viewer);
      if (old && old.rank !== rank) moves.set(viewer, { by: old.rank - rank, at: now });
      const move = moves.get(viewer);
      if (move) {
        const arrow = row.querySelector(".move");
        arrow.textContent = `${move.by > 0 ? "▲" : "▼"}${Math.abs(move.by)}`;
        arrow.classList.toggle("up", move.by > 0);
        const fading = [{ opacity: 1 }, { opacity: 1, offset: 0.8 }, { opacity: 0 }];
        arrow.animate(fading, ARROW_MS).currentTime = now - move.at;
      }
      if (calm.matches || box.bottom < 0 || box.top > innerHeight) continue;
      if (!old || old.given !== given) row.classList.add("changed");
      if (old?.row.tagName === row.tagName && old.rank !== rank) {
        const from = `${old.box.left - box.left}px ${old.box.top - box.top}px`;
        const zIndex = Number(rank) < Number(old.rank) ? [2, 2] : [1, 1]; // Climbers pass in front.
        row.animate({ translate: [from, "0 0"], zIndex }, { duration: 450, easing: "ease-in-out" });
      }
    }
  }

  // htmx fires the events of a swap at its target, where those of the board's buttons bubble too.
  board.addEventListener("htmx:beforeSwap", ({ target, detail }) => {
    if (target !== board) return;
    if (inUse()) detail.shouldSwap = false;
    if (detail.shouldSwap) before = survey();
  });
  board.addEventListener("htmx:afterSwap", ({ target }) => target === board && showChanges());

  poll.addEventListener("htmx:afterRequest", ({ detail: { successful } }) => {
    asking = false;
    document.body.toggleAttribute("data-lost", !successful);
    askIn(successful ? askedAt + EVERY_MS - performance.now() : AFTER_FAILURE_MS);
  });
  document.addEventListener("visibilitychange", () => askIn(0));
  board.addEventListener("pointerdown", ({ button }) => {
    pressed = button === 0;
    touchedAt = performance.now();
  });
  for (const end of ["pointerup", "pointercancel", "blur"]) addEventListener(end, () => (pressed = false));
  askIn(EVERY_MS);

  // A big screen shows all its rows at once, in as many columns as make them largest.
  const wall = document.querySelector(".screen");
  function fit() {
    const layouts = [1, 2, 3, 4].map((columns) => {
      const rows = Math.ceil(wall.dataset.rows / columns);
      const size = Math.min(innerHeight / (2.5 * Math.max(rows, 10) + 3), innerWidth / (22 * columns));
      return { columns, rows, size };
    });
    const { columns, rows, size } = layouts.reduce((best, each) => (each.size > best.size ? each : best));
    for (const [name, value] of Object.entries({ columns, rows, size: `${size}px` })) wall.style.setProperty(`--${name}`, value);
  }
  if (wall) {
    fit();
    addEventListener("resize", fit);
  }
})();
