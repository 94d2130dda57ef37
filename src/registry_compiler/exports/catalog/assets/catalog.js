// registry-compiler catalog. Every page is whole without this: it adds searching and two conveniences.
"use strict";
document.documentElement.classList.add("scripted");

// `order-lookup`, `order_lookup` and "Order lookup" are one name, and accents do not count.
function fold(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/[-_]/g, " ");
}

function matcher(query) {
  const words = query.split(/\s+/).map(fold);
  return (folded) => words.every((word) => folded.includes(word));
}

// The address holds the filters, so a view can be shared and the back button returns to it.
function watchFilters(form, apply) {
  const controls = [...form.querySelectorAll("[name]")];
  const given = new URLSearchParams(location.search);
  for (const control of controls) control.value = given.get(control.name) ?? "";
  const values = () => Object.fromEntries(controls.map((control) => [control.name, control.value]));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    apply(values());
    const query = String(new URLSearchParams(Object.entries(values()).filter(([, value]) => value)));
    history.replaceState(null, "", location.pathname + (query && `?${query}`));
  });
  apply(values());
}

function filterRows(form) {
  const rows = [...document.getElementById(form.dataset.filters).tBodies[0].rows];
  const texts = [];
  const textOf = (row, index) => (texts[index] ??= fold(`${row.textContent} ${row.dataset.words ?? ""}`));
  watchFilters(form, ({ q, ...choices }) => {
    const matches = matcher(q);
    const chosen = Object.entries(choices).filter(([, value]) => value);
    let shown = 0;
    rows.forEach((row, index) => {
      const fits = chosen.every(([name, value]) => row.dataset[name] === value) && (!q || matches(textOf(row, index)));
      if (row.hidden === fits) row.hidden = !fits;
      shown += fits;
    });
    const tally = `${shown.toLocaleString("en")} of ${rows.length.toLocaleString("en")} ${form.dataset.noun}`;
    form.querySelector("output").value = q || chosen.length ? tally : "";
  });
}

addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("form[data-filters]").forEach(filterRows);
  for (const notice of document.querySelectorAll("[data-after]")) {
    notice.hidden = Date.now() < Date.parse(notice.dataset.after);
  }
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, select") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
  }
});
