// The address alone says what is shown, so Back, a reload and a shared link all agree.

const POLL_MILLISECONDS = 2000;
const [main, home, chooser, status, search] = ["main", "#home", "#graphs select", "#status", "[role=search]"].map(each => document.querySelector(each));
const packed = document.querySelector("#contents");
const opened = packed ? reportSource(packed.textContent) : Promise.resolve(liveSource());
const [pageTitle, choices, keptByAddress] = [document.title, new Map(), new Map()];
let shown = {};
let latest = 0;

// An alert knows the type and time of its event, but not the id.
async function eventOfAlert(source, name, place) {
  const at = Number(place.get("at"));
  const until = at ? { until: new Date(1000 * at + 1).toISOString() } : {};
  const [entry] = (await source.list(name, "events", { types: place.get("type"), limit: 1, ...until })).items;
  if (!entry) throw new Problem(404, { detail: "that event is no longer kept" });
  return entry.event.id;
}

async function viewOf(source, place, drawn) {
  const graphs = await source.graphs();
  const name = place.get("graph") ?? graphs.items[0]?.graph;
  drawn.names = [...new Set([...graphs.items.map(each => each.graph), name])];
  if (name === undefined) return { body: hint(source.isLive ? "No window has closed on this worker yet." : "No window closed, so there is nothing to show.") };
  drawn.name = name;
  const graph = await source.get(name);
  if (place.has("type")) {
    drawn.event = await eventOfAlert(source, name, place);
    place.set("event", drawn.event);
  }
  const timeline = graph.as_of && (await source.get(name, "timeline"));
  if (!keptByAddress.has(drawn.hash)) keptByAddress.set(drawn.hash, new Map());
  const colours = coloursOf(timeline, choices.get("colour") ?? timeline?.bands.flatMap(band => band.shared)[0]?.attribute);
  const scene = { source, name, graph, timeline, colours, choices, clock: clockOf(graph), width: Math.max(main.clientWidth, 280), kept: keptByAddress.get(drawn.hash), redraw: draw };
  const views = { event: eventView, community: communityView, node: nodeView, search: searchView };
  const kind = Object.keys(views).find(each => place.has(each));
  const view = await (kind ? views[kind](scene, place.get(kind)) : overview(scene));
  drawn.stamp = JSON.stringify(graph);
  // A case is about the past, so it holds still under its reader.
  drawn.isStill = kind === "event";
  drawn.isOverview = !kind;
  return { ...view, body: [kind && html("p", {}, link(scene, {}, "← Overview")), view.body] };
}

function troubleView(problem) {
  if (problem.status === 401) {
    const field = html("input", { type: "password", "aria-label": "Token", pattern: "[!-~]+", required: "" });
    const onsubmit = event => {
      event.preventDefault();
      sessionStorage.setItem("token", field.value);
      draw();
    };
    const words = sessionStorage.getItem("token") ? "That token was refused." : "This page shows node names, so it needs the service's token.";
    return { body: html("form", { onsubmit }, html("p", {}, words), field, " ", html("button", {}, "Open")) };
  }
  const elsewhere = /^https?:\/\//.test(problem.url ?? "") && html("p", {}, html("a", { href: `${problem.url}/${location.hash}` }, "Open it there"));
  return { body: [html("p", { class: "lead problem" }, `Cannot show this: ${problem.message}.`), elsewhere] };
}

async function draw() {
  const [turn, drawn] = [++latest, { hash: location.hash, width: main.clientWidth, names: [] }];
  main.ariaBusy = "true";
  let view;
  try {
    view = await viewOf(await opened, new URLSearchParams(location.hash.slice(1)), drawn);
  } catch (problem) {
    if (!(problem instanceof Problem) && navigator.onLine && !/fetch|network|load failed/i.test(problem.message)) console.error(problem);
    view = troubleView(problem);
    drawn.isStill = problem.status === 401;
  }
  if (turn !== latest) return;
  if (drawn.event) history.replaceState(null, "", (drawn.hash = address(drawn.name, { event: drawn.event })));
  const [isNew, focused] = [drawn.hash !== shown.hash, document.activeElement?.dataset.key];
  if (isNew) keptByAddress.get(shown.hash)?.set("scroll", shown.scroll);
  shown = drawn;
  main.replaceChildren(html("div", {}, view.body));
  main.ariaBusy = "false";
  document.title = [view.title, drawn.names.length > 1 && drawn.name, pageTitle, "graphtide"].filter(Boolean).join(" · ");
  document.querySelector("#preface").hidden = !drawn.isOverview;
  chooser.parentElement.hidden = drawn.names.length < 2;
  chooser.replaceChildren(...drawn.names.map(name => html("option", { value: name, selected: name === drawn.name ? "" : null }, name)));
  home.href = drawn.name === undefined ? "#" : address(drawn.name);
  if (isNew) scrollTo(0, keptByAddress.get(drawn.hash)?.get("scroll") ?? 0);
  const target = isNew ? main : focused && [...main.querySelectorAll("[data-key]")].find(each => each.dataset.key === focused);
  if (target) target.focus({ preventScroll: true });
}

async function follow(source) {
  try {
    const stamp = shown.stamp && JSON.stringify(await source.get(shown.name));
    status.textContent = "Live";
    const isInUse = document.activeElement === chooser || !getSelection().isCollapsed;
    if (!document.hidden && !isInUse && !shown.isStill && main.ariaBusy === "false" && (!stamp || stamp !== shown.stamp)) await draw();
  } catch (problem) {
    if (problem instanceof Problem) await draw();
    else status.textContent = "Not connected: this may be out of date";
  }
  setTimeout(follow, POLL_MILLISECONDS, source);
}

history.scrollRestoration = "manual";
addEventListener("scroll", () => location.hash === shown.hash && (shown.scroll = scrollY));
addEventListener("hashchange", draw);
addEventListener("resize", () => shown.isOverview && main.clientWidth !== shown.width && draw());
chooser.addEventListener("change", () => (location.hash = address(chooser.value)));
search.addEventListener("submit", async event => {
  event.preventDefault();
  const [text, graph] = [search.elements[0].value.trim().normalize(), shown.name];
  if (!text || graph === undefined) return;
  const { items } = await (await opened).list(graph, "nodes", { search: text, limit: 2 });
  location.hash = address(graph, items.includes(text) || items.length === 1 ? { node: items.includes(text) ? text : items[0] } : { search: text });
});
draw().then(async () => (await opened).isLive && follow(await opened));
