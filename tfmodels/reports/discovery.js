const [search, broader, shown, table, atlas] = ["search", "broader", "shown", "all", "atlas"].map(id => document.getElementById(id));
const rows = [...table.tBodies[0].rows];
const fold = text => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function filter() {
  const words = fold(search.value).split(/\s+/).filter(Boolean);
  const has = element => words.every(word => fold(element.textContent).includes(word));
  for (const row of rows) {
    row.hidden = !has(row) || !["", row.dataset.broader].includes(broader.value);
    const more = row.querySelector("details");
    if (more) more.open = words.length > 0 && has(more) && !has(row.cells[0]);
  }
  shown.textContent = `${rows.filter(row => !row.hidden).length} of ${rows.length} topics`;
}
search.oninput = broader.onchange = filter;
filter();

for (const button of table.querySelectorAll("th button")) {
  button.onclick = () => {
    const heading = button.parentNode, cell = row => row.cells[heading.cellIndex];
    const numeric = "value" in cell(rows[0]).dataset, was = heading.getAttribute("aria-sort");
    const sign = (was ? was === "ascending" : numeric) ? -1 : 1;
    const compare = (a, b) => numeric ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent);
    table.tBodies[0].append(...[...rows].sort((a, b) => sign * compare(cell(a), cell(b))));
    table.querySelector("[aria-sort]").removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  };
}

// A link to a topic must find it, whatever has been searched for.
for (const link of document.querySelectorAll("a[href^='#topic-']")) {
  link.onclick = () => { search.value = broader.value = ""; filter(); };
}

const whole = atlas.getAttribute("viewBox");
atlas.onclick = event => {
  const region = !atlas.classList.contains("zoomed") && event.target.closest(".region");
  atlas.classList.toggle("zoomed", Boolean(region));
  if (!region) return atlas.setAttribute("viewBox", whole);
  const {x, y, width, height} = region.getBBox(), [, , across, down] = whole.split(" ");
  const scale = Math.max((width + 20) / across, (height + 50) / down);
  atlas.setAttribute("viewBox", [x + (width - scale * across) / 2, y - 10 + (height - scale * down) / 2, scale * across, scale * down].join(" "));
};
