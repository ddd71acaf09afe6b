// What the views share. `scene` is one graph as of one window: its source, figures, clock, colours and the reader's choices.

const PALETTE = [
  "#4e79a7", "#f28e2b", "#59a14f", "#b07aa1", "#e15759", "#39a8a0", "#d4ac1e",
  "#9c755f", "#ff8fa3", "#6b6ecf", "#8ca252", "#3fb0e0", "#c2559c",
];
const GREY = "#8a949f";
// Past the palette, hues go round by the golden angle.
const colourAt = place => PALETTE[place] ?? `hsl(${(137.5 * place) % 360} ${place % 2 ? 65 : 40}% ${place % 3 ? 58 : 42}%)`;
const address = (graph, place = {}) => `#${new URLSearchParams({ graph, ...place })}`;

// A community keeps one colour everywhere: that of its row, or of the attribute's value that most of its members have.
function coloursOf(timeline, attribute) {
  const bands = new Map((timeline?.bands ?? []).map(band => [band.community, band]));
  const valueOf = shared => shared?.find(each => each.attribute === attribute)?.value;
  const values = [...new Set([...bands.values()].map(band => valueOf(band.shared)).filter(Boolean))].sort(byName);
  const legend = [...values];
  function ofValue(value) {
    if (value === undefined) return GREY;
    if (!values.includes(value)) values.push(value);
    return colourAt(values.indexOf(value));
  }
  function ofCommunity(id, shared) {
    if (!id) return GREY;
    if (attribute) return ofValue(valueOf(bands.get(id)?.shared ?? shared));
    const row = bands.get(id)?.row ?? [...id].reduce((sum, each) => (31 * sum + each.codePointAt(0)) % 9973, 0);
    return colourAt(row);
  }
  const ofNode = (attributes, id) => (attribute ? ofValue(attributes?.[attribute]) : ofCommunity(id));
  return { attribute, legend, ofValue, ofCommunity, ofNode };
}

const swatch = colour => html("span", { class: "swatch", style: `background:${colour}` });
const link = (scene, place, ...children) => html("a", { href: address(scene.name, place) }, children);
const nodeLink = (scene, node) => link(scene, { node }, node);
const when = (scene, time) => html("time", { datetime: time }, scene.clock(time));
const communityLink = (scene, community, shared) =>
  community ? link(scene, { community }, swatch(scene.colours.ofCommunity(community, shared)), community) : "none";
const row = cells => html("tr", {}, cells.map(cell => html("td", {}, cell)));
const tableOf = (header, body) =>
  html("div", { class: "scroll" }, html("table", {}, html("thead", {}, html("tr", {}, header.map(each => html("th", {}, each)))), body));
const table = (header, rows) => tableOf(header, html("tbody", {}, rows.map(row)));

// A list that says how much of it is shown, and stays as long as the reader made it when the page is drawn again.
async function growing(scene, key, step, fetchPage, container, draw, frame = each => each) {
  const count = html("span", { class: "hint" });
  const more = html("button", { "data-key": `more ${key}`, onclick: () => extend(Math.max(step, 24, shown)) }, "Show more");
  const footer = html("p", {}, more, " ", count);
  let shown = 0;
  async function extend(wanted) {
    const page = await fetchPage(shown, Math.min(wanted, 1000));
    fill(container, {}, page.items.map(draw));
    scene.kept.set(key, (shown += page.items.length));
    count.textContent = `${number(shown)} of ${number(page.total)}`;
    footer.hidden = shown >= page.total;
    return page.total;
  }
  const total = await extend(Math.max(step, scene.kept.get(key) ?? 0));
  return { total, element: html("div", { "data-list": key }, frame(container), footer) };
}
const asked = (scene, part, query = {}) => (offset, limit) => scene.source.list(scene.name, part, { ...query, offset, limit });
const given = items => async (offset, limit) => ({ items: items.slice(offset, offset + limit), total: items.length });
const growingTable = (scene, key, step, fetchPage, header, cells) =>
  growing(scene, key, step, fetchPage, html("tbody"), item => row(cells(item)), body => tableOf(header, body));
const growingNames = (scene, key, step, fetchPage) =>
  growing(scene, key, step, fetchPage, html("div", { class: "names" }), node => nodeLink(scene, node));

function folded(scene, title, ...children) {
  const key = `open ${title.replace(/[\d,]/g, "")}`;
  const remember = event => scene.kept.set(key, event.target.open);
  return html("details", { open: scene.kept.get(key) ? "" : null, ontoggle: remember }, html("summary", { "data-key": key }, title), children);
}

function headline(event) {
  const few = (names, count) => (count > 3 ? `${count} others` : joined(names));
  const words = {
    "community.birth": () => `${event.community} appeared`,
    "community.death": () => `${event.community} ended`,
    "community.resurgence": () => `${event.community} came back`,
    "community.merge": () => `${event.community} merged with ${few(event.absorbed, event.absorbed_count)}`,
    "community.split": () => `${event.community} split in ${event.part_count}`,
    "community.growth": () => `${event.community} grew`,
    "community.contraction": () => `${event.community} shrank`,
    "phase.change": () => `Phase ${event.phase} began${event.repeats ? `, as ${event.repeats} again` : ""}`,
    "phase.summary": () => `Phase ${event.phase} ended`,
    "seed.change": () => `The community around ${event.seed} changed`,
    "forecast.merge": () => "A merge is forecast",
    "forecast.split": () => "A split is forecast",
    "ring.found": () => `Ring ${event.ring} was found`,
    "ring.change": () => `Ring ${event.ring} changed`,
    "ring.end": () => `Ring ${event.ring} ended`,
  };
  return words[event.type]?.() ?? event.type;
}

function dates(scene, event) {
  const onset = event.evidence === 0 ? null : (event.changed_at ?? event.started_at);
  const isTold = event.type === "phase.change" || event.type === "ring.found"; // by its sentence
  const began = onset && !isTold && onset !== event.window_start ? `, began ${scene.clock(onset)}` : "";
  return html("time", { datetime: event.window_start }, `Found in the window of ${scene.clock(event.window_start)}${began}`);
}

const card = (scene, { event, description, score, transitions }) =>
  html(
    "a",
    { class: `card ${/^(phase|ring)/.test(event.type) ? "alarm" : ""}`, href: address(scene.name, { event: event.id }) },
    html("span", { class: "score" }, `score ${score.toFixed(1)}`),
    html("b", {}, headline(event)),
    dates(scene, event),
    description,
    Object.keys(transitions).length > 0 && ` With it came ${joined(Object.entries(transitions).map(([kind, count]) => counted(count, kind)))}.`,
  );
const eventCells = scene => entry => [when(scene, entry.event.window_start), link(scene, { event: entry.event.id }, entry.description)];
