// The tables follow the settings, and then the charts follow the tables.
const headings = (table) => [...table.querySelectorAll("th[data-key]")];
const LIMITS = {state_bytes: "MB of state", train_flops: "GFLOPs of training"};

function sort(heading, sign) {
  const body = heading.closest("table").tBodies[0];
  const cell = (row) => row.cells[heading.cellIndex];
  const missing = (row) => Number(cell(row).dataset.value === undefined);
  const compare = (a, b) =>
    missing(a) ? cell(a).textContent.localeCompare(cell(b).textContent) : cell(a).dataset.value - cell(b).dataset.value;
  body.append(...[...body.rows].sort((a, b) => missing(a) - missing(b) || sign * compare(a, b)));
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
}

// Each test that a row must pass, by the words for it.
function conditions() {
  const tests = new Map(), privilege = control("privilege").value;
  const names = control("method").value.toLowerCase().split(",").map((name) => name.trim()).filter(Boolean);
  if (names.length) {
    const named = (row) => names.some((name) => row.dataset.method.toLowerCase().includes(name));
    tests.set(`a name with "${names.join('" or "')}" in it`, named);
  }
  if (privilege !== "*") {
    const words = privilege ? `the privilege of ${privilege.replaceAll("_", " ")}` : "no privilege";
    tests.set(words, (row) => row.dataset.privileges.split(" ").includes(privilege));
  }
  for (const [key, unit] of Object.entries(LIMITS).filter(([key]) => control(key).value !== "")) {
    const most = control(key).valueAsNumber;
    // The table across scenarios has no costs. A cost counts as it is shown.
    const cost = (row) => Number(DATA.rows[row.id].figures[""][key]?.[0].toFixed(DATA.measures[key].digits));
    tests.set(`at most ${most} ${unit}`, (row) => !row.id || cost(row) <= most);
  }
  if (control("mine").checked) tests.set("a run of yours", (row) => !row.id || row.matches(".mine"));
  return tests;
}

function filter() {
  const tests = conditions();
  for (const row of all("tr[data-method]")) row.hidden = ![...tests.values()].every((test) => test(row));
  for (const section of all("section:has(table)")) {
    section.hidden = !section.querySelector("tr[data-method]:not([hidden])");
    document.querySelector(`nav a[href="#${section.id}"]`).parentNode.hidden = section.hidden;
  }
  const hidden = all("section[hidden]").length, words = [...tests.keys()].join(" and ");
  const some = `${hidden} of the tables ${hidden > 1 ? "are" : "is"} hidden, as no row there has ${words}.`;
  control("nothing").hidden = !hidden;
  control("nothing").textContent = hidden < all("section:has(table)").length ? some : `No row has ${words}.`;
}

function showMetric() {
  const chosen = control("metric").selectedOptions[0];
  for (const table of all(".board")) {
    for (const heading of headings(table).filter((one) => "extra" in one.dataset)) {
      for (const row of table.rows) row.cells[heading.cellIndex].hidden = heading.dataset.key !== chosen.value;
    }
    const heading = headings(table).find((one) => one.dataset.key === chosen.value);
    sort(heading ?? headings(table)[0], !heading || "lower" in chosen.dataset ? 1 : -1);
    if (heading) table.parentNode.scrollLeft = heading.offsetLeft + heading.offsetWidth - table.parentNode.clientWidth;
    const absent = table.closest("section").querySelector(".absent");
    absent.hidden = Boolean(heading || !chosen.value);
    absent.textContent = `These runs have no ${chosen.textContent.replace(" %", "")}, so they stand as they are ranked.`;
  }
}

function showScorer() {
  for (const table of all(".board")) {
    for (const row of table.tBodies[0].rows) {
      const figures = JSON.parse(row.dataset.scorers)[control("scorer").value || row.dataset.scorer];
      for (const heading of headings(table).filter((one) => [...DATA.openSet, "scorer"].includes(one.dataset.key))) {
        const cell = row.cells[heading.cellIndex], [text, value] = figures?.[heading.dataset.key] ?? ["-", null];
        cell.textContent = text;
        if (value === null) delete cell.dataset.value;
        else cell.dataset.value = value;
        if (text === "-") cell.title = DATA.noScorer;
        else cell.removeAttribute("title");
      }
    }
    const sorted = table.querySelector("th[aria-sort]");
    if (sorted) sort(sorted, sorted.getAttribute("aria-sort") === "ascending" ? 1 : -1);
  }
}

for (const heading of headings(document)) {
  heading.title = DATA.meanings[heading.dataset.key] ?? "";
  heading.addEventListener("click", () => sort(heading, heading.getAttribute("aria-sort") === "ascending" ? -1 : 1));
}
// A phone has no pointer to show a title under.
document.addEventListener("click", ({target}) => {
  if (!target.matches("td[title]")) return;
  control("why").querySelector("p").textContent = target.title;
  control("why").showPopover();
});
function button(name, text, action) {
  return Object.assign(document.createElement("button"), {className: name, textContent: text, onclick: action});
}
// What the rows of a table share is in the page only once.
for (const about of all("section .about")) {
  const command = about.querySelector("pre");
  command.append(` ${about.closest("section").dataset.flags}`.trimEnd());
  about.addEventListener("beforetoggle", () => {
    for (const [, quoted] of command.textContent.matchAll(/ --set ((?:'[^']*'|"'"|\S)+)/g)) {
      const [, key, value] = quoted.replace(/'([^']*)'|"(')"/g, "$1$2").match(/([^=]*)=(.*)/s);
      const line = (tag, textContent) => Object.assign(document.createElement(tag), {textContent});
      about.querySelector("dl").append(line("dt", key), line("dd", value));
    }
  }, {once: true});
  about.prepend(button("close", "Close", () => about.hidePopover()));
  command.after(button("copy", "Copy", ({target}) => {
    getSelection().selectAllChildren(command);
    navigator.clipboard?.writeText(command.textContent).then(() => (target.textContent = "Copied"), () => {});
  }));
}
for (const id of ["method", "privilege", "mine", ...Object.keys(LIMITS)]) control(id).addEventListener("input", filter);
control("metric").addEventListener("input", showMetric);
control("scorer").addEventListener("input", showScorer);
control("controls").addEventListener("input", refreshCharts);
control("settings").open = matchMedia("(min-width: 900px)").matches;
new ResizeObserver(() => document.body.style.setProperty("--settings", `${control("settings").offsetHeight}px`))
  .observe(control("settings"));
refreshCharts();
