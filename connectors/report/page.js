"use strict";
// Names come from the user's data, so they reach the page only through textContent.

const graphs = JSON.parse(document.getElementById("data").textContent);
const views = [...document.querySelectorAll("main")];
const MOST_MATCHES = 12;
const CONFIG = {
  responsive: true,
  displaylogo: false,
  modeBarButtons: [["toImage", "resetScale2d"]],
  doubleClick: "reset",
};

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

// Charts are drawn as they come into view, so a report with hundreds opens at once.
const drawers = new Map();
const watcher = new IntersectionObserver(
  (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => drawers.get(entry.target)()),
  { rootMargin: "600px" },
);
addEventListener("beforeprint", () => drawers.forEach((draw, chart) => chart.offsetParent && draw()));

function prepare(chart, view, number) {
  const { data, layout } = graphs[number].figures[chart.dataset.figure];
  const timed = chart.classList.contains("timed");
  let drawn;
  chart.style.height = `${layout.height}px`;
  drawers.set(chart, () => {
    drawn ??= Plotly.newPlot(chart, data, layout, { ...CONFIG, displayModeBar: timed && "hover" }).then(() => {
      if (timed) chart.on("plotly_relayout", () => zoomTogether(chart, view));
      chart.on("plotly_click", ({ points: [point] }) => {
        if (point.customdata !== undefined) location.hash = `change-${number}-${point.customdata}`;
      });
    });
    return drawn;
  });
  watcher.observe(chart);
}

async function zoomTogether(leader, view) {
  for (const chart of view.querySelectorAll(".timed")) {
    await drawers.get(chart)();
    const range = leader.layout.xaxis.range;
    if (chart.layout.xaxis.type === "date" && String(chart.layout.xaxis.range) !== String(range)) {
      await Plotly.update(chart, {}, { "xaxis.range": [...range] });
    }
  }
}

function matches(graph, query) {
  const lower = query.toLowerCase();
  const names = new Set(graph.moves.node.filter((name) => name.toLowerCase().includes(lower)));
  return names.has(query) ? [query] : [...names];
}

function stays(graph, name) {
  const { node, community, time } = graph.moves;
  const found = [];
  for (let row = node.indexOf(name); node[row] === name; row++) {
    const until = node[row + 1] === name ? graph.dates[time[row + 1]] : graph.end;
    found.push({ community: community[row], from: graph.dates[time[row]], until, words: graph.words[time[row]] });
  }
  return found;
}

async function trace(chart, graph, path) {
  await drawers.get(chart)();
  if (chart.data.at(-1)?.meta === "path") await Plotly.deleteTraces(chart, -1);
  if (!path.length) return;
  const height = (stay) => stay.community && (graph.lanes[stay.community] ?? graph.lanes.others);
  await Plotly.addTraces(chart, {
    meta: "path",
    x: path.flatMap((stay) => [stay.from, stay.until]),
    y: path.flatMap((stay) => [height(stay), height(stay)]),
    mode: "lines",
    line: { color: "black", width: 2.5 },
    hoverinfo: "skip",
    showlegend: false,
  });
}

function enableSearch(view, graph) {
  const input = view.querySelector(".search input");
  const output = view.querySelector(".found");
  let tracing = Promise.resolve();
  const choice = (name) =>
    Object.assign(element("button", name), { type: "button", onclick: () => search((input.value = name)) });

  function search(query) {
    const names = query ? matches(graph, query) : [];
    const path = names.length === 1 ? stays(graph, names[0]) : [];
    if (path.length) {
      const steps = path.map((stay) => `in ${stay.community ?? "no community"} from ${stay.words}`);
      output.replaceChildren(element("p", `${names[0]} was ${steps.join("; ")}.`));
    } else if (query && !names.length) {
      output.replaceChildren(element("p", "No node of that name was seen in a community."));
    } else {
      output.replaceChildren(...names.slice(0, MOST_MATCHES).map(choice));
    }
    tracing = tracing.then(() => trace(view.querySelector("[data-figure=alluvial]"), graph, path));
  }

  input.oninput = () => search(input.value);
  input.form.onsubmit = (event) => event.preventDefault();
}

views.forEach((view, number) => {
  view.querySelectorAll(".chart").forEach((chart) => prepare(chart, view, number));
  enableSearch(view, graphs[number]);
});

document.getElementById("graph")?.addEventListener("change", ({ target }) => {
  views.forEach((view, number) => (view.hidden = number !== target.selectedIndex));
});
