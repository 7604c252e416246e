"use strict";
// The page reads without this. It adds the choice of adapters, values on demand, and downloads.

const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
root.classList.add("scripts");

document.getElementById("theme").addEventListener("click", () => {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? preferred) === "dark" ? "light" : "dark";
});

// Menus and contents

document.addEventListener("click", ({ target }) => {
  for (const menu of all(".menu[open]")) {
    if (!menu.contains(target) || target.closest("a")) menu.open = false;
  }
});

document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  for (const menu of all(".menu[open]")) menu.open = false;
  showPoint(null);
});

function markCurrentSection() {
  const passed = all("h2").filter((heading) => heading.getBoundingClientRect().top < innerHeight / 3);
  const current = `#${passed.at(-1)?.id ?? "top"}`;
  for (const link of all("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === current ? "true" : null;
  }
}
addEventListener("scroll", markCurrentSection, { passive: true });
markCurrentSection();

function openLinkedPart() {
  const heading = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  heading?.closest(".more")?.setAttribute("open", "");
}
addEventListener("hashchange", openLinkedPart);
openLinkedPart();

addEventListener("beforeprint", () => {
  for (const part of all(".more")) part.open = true;
});

// Adapters

document.getElementById("adapters")?.addEventListener("change", () => {
  const chosen = new Set(all("#adapters :checked").map((box) => box.value));
  for (const element of all("[data-of]")) {
    element.hidden = !element.dataset.of.split(" ").some((id) => chosen.has(id));
  }
  for (const veil of all(".veil")) veil.classList.toggle("off", !chosen.has(veil.dataset.veils));
  for (const panels of all(".panels")) {
    panels.querySelector(".none").hidden = Boolean(panels.querySelector(".panel:not([hidden])"));
  }
  showPoint(null);
});

// Values of points

const tip = document.getElementById("tip");
const REACH = 48; // pixels within which a pointer or a finger means a point
let current = null;

function centre(point) {
  const box = point.getBoundingClientRect();
  return { x: box.left + box.width / 2, y: box.top + box.height / 2 };
}

function showPoint(point) {
  current?.classList.remove("current");
  current = point;
  tip.hidden = !point;
  if (!point) return;
  point.classList.add("current");
  tip.textContent = point.dataset.text;
  const { x, y } = centre(point);
  const left = Math.max(8, Math.min(x - tip.offsetWidth / 2, root.clientWidth - tip.offsetWidth - 8));
  tip.style.left = `${left + scrollX}px`;
  tip.style.top = `${y + scrollY + 16}px`;
}

function nearest(points, { clientX, clientY }) {
  const distances = points.map(centre).map(({ x, y }) => Math.hypot(x - clientX, y - clientY));
  const least = Math.min(...distances);
  return least <= REACH ? points[distances.indexOf(least)] : null;
}

for (const panel of all(".panel")) {
  const points = all(".point", panel);
  for (const point of points) {
    point.dataset.text = point.textContent;
    point.replaceChildren(); // or the browser would show its own tip as well
  }
  panel.tabIndex = 0;
  panel.role = "group";
  panel.ariaLabel = "Figure. The arrow keys read its values.";
  for (const type of ["pointermove", "pointerdown"]) {
    panel.addEventListener(type, (event) => showPoint(nearest(points, event)));
  }
  panel.addEventListener("pointerleave", ({ pointerType }) => {
    if (pointerType !== "touch") showPoint(null);
  });
  panel.addEventListener("focus", () => {
    if (panel.matches(":focus-visible")) showPoint(points[0] ?? null);
  });
  panel.addEventListener("blur", () => {
    if (points.includes(current)) showPoint(null);
  });
  panel.addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    showPoint(points.at((points.indexOf(current) + step) % points.length) ?? null);
  });
}

// Downloads

function csvField(cell) {
  // A spreadsheet would run text that starts like a formula.
  const text = cell.textContent.trim().replace(/^[=+\-@]/, "'$&");
  return `"${text.replaceAll('"', '""')}"`;
}

for (const table of all(".table")) {
  table.querySelector(".download").addEventListener("click", () => {
    const lines = all("tr:not([hidden])", table).map((row) => [...row.cells].map(csvField).join(","));
    const link = document.createElement("a");
    link.href = URL.createObjectURL(new Blob([`\ufeff${lines.join("\r\n")}\r\n`], { type: "text/csv" }));
    link.download = `${table.closest("section").querySelector("[id]").id}.csv`;
    link.click();
    URL.revokeObjectURL(link.href);
  });
}
