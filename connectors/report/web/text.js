// Elements and words. Users' text only ever becomes text nodes and attribute values.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== false && value !== undefined) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const hint = (...children) => html("p", { class: "hint" }, children);

const number = value => value.toLocaleString("en", { maximumFractionDigits: Math.abs(value) < 1 ? 4 : 2 });
const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
const percent = share => (share > 0 && share < 0.005 ? "under 1%" : `${Math.round(100 * share)}%`);
const shortened = (text, most) => ([...text].length > most ? `${[...text].slice(0, most - 1).join("")}…` : text);
const byName = new Intl.Collator("en", { numeric: true }).compare;
const joined = words => [words.slice(0, -1).join(", "), words.at(-1)].filter(Boolean).join(" and ");
const traits = shared => shared.map(each => `${percent(each.share)} ${each.attribute} ${each.value}`).join(", ");
const spaced = (items, between = ", ") => items.flatMap((item, place) => (place ? [between, item] : [item]));

// Times in the run's zone, with no more digits than its windows need.
function clockOf(graph) {
  const [, sign, hours, minutes] = graph.timezone.match(/([-+])(\d\d):(\d\d)$/) ?? [, "+", 0, 0];
  const shift = (sign === "-" ? -1 : 1) * (60 * hours + +minutes) * 60e3;
  const timeZone = /\d\d:\d\d$/.test(graph.timezone) ? "UTC" : graph.timezone;
  const format = new Intl.DateTimeFormat("sv", { timeZone, dateStyle: "short", timeStyle: "medium" });
  const isLong = /^\d+(d|w|mo|y)\b/.test(graph.window) || !/^\d/.test(graph.window);
  return time => {
    const instant = new Date(+new Date(time) + shift);
    const text = format.format(instant) + instant.toISOString().slice(-5, -1).replace(".000", "");
    return text.replace(isLong ? /( 00:00)?:00$/ : /:00$/, "");
  };
}

function download(name, header, rows) {
  // A spreadsheet would run a cell that begins as a formula does.
  const defused = value => (typeof value === "string" ? value.replace(/^(\s*[=+\-@]|[\t\r])/, "'$1") : value);
  const line = row => row.map(value => `"${String(defused(value) ?? "").replaceAll('"', '""')}"`).join(",");
  const save = () => {
    const href = URL.createObjectURL(new Blob([[header, ...rows()].map(line).join("\r\n"), "\r\n"], { type: "text/csv" }));
    html("a", { href, download: `${name.replace(/[^\w.-]+/g, "-")}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60e3);
  };
  return html("button", { onclick: save }, "Download as CSV");
}
