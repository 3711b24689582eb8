// Sends a user's edits in order, each until it is answered, and redraws only the rows that changed.
"use strict";

(() => {
  const PATIENCE_MS = 15000;
  const RETRY_MS = 1000;
  const DOUBLE_CLICK_MS = 500;
  const page = document.getElementById("user");
  const saving = document.getElementById("saving");
  const queue = [];
  const origins = new WeakMap(); // Each question or error, to the edit that raised it.
  let pressedAt = -Infinity;

  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const fieldsOf = (form) => [...form.querySelectorAll("input:not([type=hidden]), select, textarea")];

  page.addEventListener("submit", (event) => {
    const form = event.target;
    const card = form.closest("[data-edits]");
    if (!card) return;
    event.preventDefault();
    if (form.closest("[data-pending]")) return;
    // `randomUUID` needs HTTPS, which many installations lack.
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const edit = { form, card, key, body: new FormData(form), origin: origins.get(form) };
    for (const error of card.querySelectorAll("[data-refusal=error]")) error.remove();
    delete form.dataset.typed;
    if (form.matches("[data-adds]")) {
      for (const field of fieldsOf(form)) field.value = "";
      offerPicker();
    } else if (form.matches("[data-removes], [data-refusal]")) {
      edit.pending = form.closest("tr") ?? form;
      edit.pending.toggleAttribute("data-pending", true);
      pressedAt = performance.now();
    }
    if (queue.push(edit) === 1) work();
  });

  async function work() {
    let refused = false;
    while (queue.length) {
      saving.textContent = saving.dataset.saving;
      const answer = await send(queue[0]);
      // Nothing may slide under the second half of a double click.
      await sleep(pressedAt + DOUBLE_CLICK_MS - performance.now());
      if (!show(queue.shift(), answer)) refused = true;
    }
    saving.textContent = refused ? "" : saving.dataset.saved;
  }

  async function send({ body, key }) {
    const headers = { "HX-Request": "true", "HX-Current-URL": location.href, "Idempotency-Key": key };
    for (;;) {
      try {
        const signal = AbortSignal.timeout(PATIENCE_MS);
        const response = await fetch(location.href, { method: "POST", body, headers, signal });
        if (response.status <= 500 && response.status !== 429) return { response, text: await response.text() };
      } catch {
        // The edit may have been made. Its key keeps it from being made again.
      }
      saving.textContent = saving.dataset.retrying;
      await sleep(RETRY_MS);
    }
  }

  // Returns whether the edit was made.
  function show(edit, { response, text }) {
    edit.pending?.removeAttribute("data-pending");
    if (signedOut(response.headers.get("HX-Redirect"))) {
      giveBack(edit);
      return false;
    }
    toast.hidden = true;
    if (!response.ok) {
      const plain = response.headers.get("Content-Type")?.startsWith("text/plain");
      const textContent = plain ? text : toast.dataset.failed;
      const error = Object.assign(document.createElement("p"), { className: "error", role: "alert", textContent });
      error.dataset.refusal = "error";
      edit.card.append(error);
      giveBack(edit);
      return false;
    }
    const fresh = new DOMParser().parseFromString(text, "text/html");
    if (!fresh.getElementById("held")) {
      queue.length = 0;
      page.replaceChildren(...fresh.getElementById("user").children);
      return false;
    }
    const hadFocus = edit.card.contains(document.activeElement);
    if (edit.form.matches("[data-refusal]")) edit.form.remove();
    for (const list of page.querySelectorAll("[data-rows]")) redraw(list, fresh.getElementById(list.id));
    for (const id of ["segments", "kinds"]) document.getElementById(id).replaceWith(fresh.getElementById(id));
    const refusal = fresh.querySelector("[data-refusal]");
    if (refusal) refuse(edit, refusal);
    if (hadFocus && document.activeElement === document.body) edit.card.querySelector("h2").focus();
    return !refusal;
  }

  function refuse(edit, refusal) {
    for (const earlier of edit.card.querySelectorAll("[data-refusal]")) {
      if (earlier.textContent === refusal.textContent) earlier.remove();
    }
    origins.set(refusal, edit.origin ?? edit);
    edit.card.append(refusal);
    refusal.scrollIntoView({ block: "nearest" });
    if (refusal.dataset.refusal === "error") giveBack(edit.origin ?? edit);
  }

  // Puts what was typed back for mending, unless something else has been typed since.
  function giveBack({ form, body }) {
    if (form.matches(".value-edit")) form.dataset.typed = "";
    if (!form.matches("[data-adds]") || fieldsOf(form).some((field) => field.value)) return;
    for (const field of fieldsOf(form)) field.value = body.get(field.name);
    offerPicker();
  }

  function redraw(list, fresh) {
    const rows = [...fresh.children];
    const olds = new Map([...list.children].map((old) => [old.id, old]));
    for (const [id, old] of olds) if (!rows.some((row) => row.id === id)) old.remove();
    let previous;
    for (const row of rows) {
      const old = olds.get(row.id);
      if (old && old.dataset.shows === row.dataset.shows) {
        previous = old;
        continue;
      }
      if (old) replace(old, row);
      else if (previous) previous.after(row);
      else list.prepend(row);
      htmx.process(row);
      previous = row;
    }
  }

  // What has been typed and is not yet saved moves to the new row, and so does the focus.
  function replace(old, row) {
    const focused = old.contains(document.activeElement) && document.activeElement;
    const [was, form] = [old, row].map((each) => each.querySelector(".value-edit"));
    if (was && ("typed" in was.dataset || queue.some((edit) => edit.form === was))) {
      form.replaceWith(was);
      delete row.dataset.shows; // So that the next answer draws it afresh.
    }
    row.toggleAttribute("data-pending", old.hasAttribute("data-pending"));
    for (const edit of queue) if (edit.pending === old) edit.pending = row;
    old.replaceWith(row);
    if (focused) {
      const twin = `[aria-label="${CSS.escape(focused.ariaLabel)}"]`;
      (focused.isConnected ? focused : row.querySelector(twin))?.focus();
    }
  }

  page.addEventListener("click", (event) => {
    if (event.detail > 1 && event.target.closest(":is([data-removes], [data-refusal]) :is(button, .button)")) {
      return event.preventDefault();
    }
    const question = event.target.closest("[data-cancel]")?.closest("[data-refusal]");
    if (!origins.has(question)) return;
    event.preventDefault();
    if (question.hasAttribute("data-pending")) return;
    const edit = origins.get(question);
    question.remove();
    if (edit.form.matches(".value-edit:not([data-typed])")) edit.form.reset();
    else giveBack(edit);
    (fieldsOf(edit.form)[0] ?? edit.card.querySelector("h2")).focus();
  });

  // The value's field becomes the picker for the kind of attribute that is named beside it.
  function offerPicker() {
    const { attribute, value } = document.getElementById("attribute").form.elements;
    const kinds = JSON.parse(document.getElementById("kinds").dataset.kinds);
    const kind = kinds[attribute.value.trim().normalize("NFKC").toLowerCase()];
    value.type = kind === "date" && /^(\d{4}-\d\d-\d\d)?$/.test(value.value) ? "date" : "text";
    value.inputMode = kind === "number" ? "decimal" : "text";
  }

  // Enter saves a text as it does any other value, and Shift+Enter breaks the line.
  page.addEventListener("keydown", (event) => {
    // Safari ends a composition before its Enter, which only the key code tells.
    const composing = event.isComposing || event.keyCode === 229;
    if (event.key !== "Enter" || event.shiftKey || composing || !event.target.matches("textarea")) return;
    event.preventDefault();
    event.target.form.requestSubmit();
  });

  page.addEventListener("input", ({ target }) => {
    if (target.form) target.form.dataset.typed = "";
    if (!queue.length) saving.textContent = "";
    if (target.id === "attribute") offerPicker();
  });
  addEventListener("beforeunload", (event) => {
    if (queue.length || page.querySelector(".value-edit[data-typed]")) event.preventDefault();
  });
})();
