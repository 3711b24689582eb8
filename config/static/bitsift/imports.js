// The upload form: refuse a file that is too large before sending it, and show that one is on its way.
"use strict";

for (const form of document.querySelectorAll("form[data-upload]")) {
  const input = form.elements.file;
  const sending = (on) => {
    form.querySelector("progress").hidden = !on;
    form.querySelector("button").disabled = on;
  };
  input.addEventListener("change", () => {
    const tooLarge = input.files[0]?.size > Number(input.dataset.limit);
    input.setCustomValidity(tooLarge ? input.dataset.tooLarge : "");
    input.reportValidity();
  });
  form.addEventListener("submit", () => sending(true));
  addEventListener("pageshow", () => sending(false));
}
