// The form works without this. It loads a tool's or an organisation's choices in place, and keeps ticks in step.
"use strict";
const form = document.getElementById("binding");
const latest = {};

async function loadChoices(name) {
  const regions = `[data-depends="${name}"]`;
  const body = new URLSearchParams([...new FormData(form), ["step", "choices"]]);
  const request = (latest[name] = fetch(form.action, { method: "POST", body }).then((response) => response.text()));
  // What is typed into the old choices would be lost when the new ones come.
  for (const region of form.querySelectorAll(regions)) region.inert = true;
  const page = new DOMParser().parseFromString(await request.catch(() => ""), "text/html");
  if (latest[name] !== request) return;
  for (const region of form.querySelectorAll(regions)) {
    region.inert = false;
    region.replaceWith(page.getElementById(region.id) ?? region);
  }
}

const org = document.getElementById("org");
if (org) {
  // Only a known organisation has credentials, so most keystrokes change nothing.
  const known = () => [...org.list.options].find((option) => option.value === org.value.trim());
  let loaded = known();
  org.addEventListener("input", () => {
    if (known() !== loaded) loadChoices("org");
    loaded = known();
  });
}

form.addEventListener("change", ({ target }) => {
  if (target.name === "toolSlug") loadChoices("toolSlug");
  const only = form.querySelector(`[name="${CSS.escape(target.name)}.only"][type=radio][value=yes]`);
  if (only && target.checked) only.checked = true;
  if (target.name.endsWith(".only") && !target.value) {
    for (const box of target.closest(".field").querySelectorAll("[type=checkbox]")) box.checked = false;
  }
});
