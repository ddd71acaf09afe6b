// The communities as bands through time, and under them the evidence for a change of phase.

const SYMBOLS = { birth: "●", death: "✕", resurgence: "★", merge: "◆", split: "◇", growth: "▴", contraction: "▾" };
const CEILING = 6; // thresholds, above which strength is drawn at the top edge
const GAP = 0.02; // of the width, left of a stretch without events

function interpolate(value, from, to) {
  const place = Math.min(Math.max(from.findLastIndex(each => each <= value), 0), from.length - 2);
  return to[place] + ((value - from[place]) / (from[place + 1] - from[place] || 1)) * (to[place + 1] - to[place]);
}

// Times as shares of the whole width, and back.
function axisOf(timeline) {
  const times = [timeline.start, ...timeline.gaps.flat(), timeline.end].map(Date.parse);
  const steps = times.slice(1).map((time, place) => (place % 2 ? 0 : time - times[place]));
  const busy = steps.reduce((sum, step) => sum + step) || 1;
  const places = [0];
  steps.forEach((step, place) => places.push(places.at(-1) + (place % 2 ? GAP : step / busy)));
  const shares = places.map(place => place / places.at(-1));
  return { share: time => interpolate(Date.parse(time), times, shares) };
}

function rowsOf(bands) {
  const peaks = [];
  for (const band of bands) peaks[band.row] = Math.max(peaks[band.row] ?? 1, ...band.sizes);
  const largest = Math.max(...peaks);
  const thickest = Math.min(Math.max(330 / peaks.reduce((sum, peak) => sum + Math.sqrt(peak / largest), 0), 16), 36);
  const thickness = size => (size ? Math.max(thickest * Math.sqrt(size / largest), 3) : 0);
  let bottom = 30;
  const centres = peaks.map(peak => {
    const height = Math.max(thickness(peak), 11) + 5;
    return (bottom += height) - height / 2;
  });
  return { centres, thickness, bottom: bottom + 6 };
}

function drawBands(scene, x, rows) {
  const { bands, ribbons, marks, end } = scene.timeline;
  const bandOf = new Map(bands.map(band => [band.community, band]));
  const centre = id => rows.centres[bandOf.get(id).row];
  const passages = ribbons.map(({ window_start, source, target, nodes }) => {
    const [at, from, to] = [x(window_start), centre(source), centre(target)];
    const style = { stroke: scene.colours.ofCommunity(source), "stroke-width": 0.6 * rows.thickness(nodes), opacity: 0.4, fill: "none" };
    const words = `${scene.clock(window_start)}: ${counted(nodes, "node")} went from ${source} to ${target}`;
    return svg("path", { class: "ribbon", d: `M${at - 14},${from}C${at},${from} ${at},${to} ${at + 14},${to}`, ...style }, svg("title", {}, words));
  });
  const areas = bands.map(({ community, times, sizes, shared }) => {
    const edges = [...times, end].map(x);
    const side = sign => sizes.flatMap((size, at) => [at, at + 1].map(edge => `${edges[edge]},${centre(community) + (sign * rows.thickness(size)) / 2}`));
    const words = `${community}: up to ${counted(Math.max(...sizes), "member")}. ${traits(shared)}`;
    const area = svg("polygon", { points: [...side(-1), ...side(1).reverse()].join(" "), fill: scene.colours.ofCommunity(community) });
    return svg("a", { class: "band", href: address(scene.name, { community }), tabindex: -1 }, svg("title", {}, words), area);
  });
  // Marks come in rising order of score, and one that would overprint a stronger one waits for a closer look.
  const placed = [];
  for (const mark of marks.toReversed()) {
    const [at, level] = [x(mark.window_start), centre(mark.community)];
    if (!placed.some(each => each.level === level && Math.abs(each.at - at) < 10)) placed.push({ mark, at, level });
  }
  const symbols = placed.map(({ mark, at, level }) =>
    svg(
      "a",
      { href: address(scene.name, { event: mark.event }), tabindex: -1 },
      svg("title", {}, `${scene.clock(mark.window_start)}: ${mark.description}`),
      svg("text", { class: "mark", x: at, y: level + 5, "text-anchor": "middle" }, SYMBOLS[mark.type.split(".")[1]]),
    ),
  );
  return [passages, areas, symbols];
}

function drawPhases(scene, x, left, bottom) {
  const { phases, end } = scene.timeline;
  return phases.map((phase, place) => {
    const [from, to] = [x(phase.started_at), x(phase.ended_at ?? end)];
    const name = phase.phase + (phase.repeats ? ` = ${phase.repeats}` : "");
    const at = Math.max(from, left);
    const parts = [
      svg("title", {}, `${name} from ${scene.clock(phase.started_at)}`),
      phase.event && svg("path", { d: `M${from},4V${phases.length > 40 ? 26 : bottom}`, stroke: "var(--alarm)", opacity: 0.8 }),
      to - at > 7 * name.length + 6 && svg("text", { x: at + 4, y: 18 }, name),
    ];
    return [
      place % 2 === 1 && svg("rect", { x: from, width: Math.max(to - from, 0), y: 4, height: bottom - 4, fill: "var(--shade)" }),
      phase.event ? svg("a", { href: address(scene.name, { event: phase.event }), tabindex: -1 }, parts) : svg("g", {}, parts),
    ];
  });
}

function drawChart(scene, width, [from, to]) {
  const { timeline } = scene;
  const [axis, rows] = [axisOf(timeline), rowsOf(timeline.bands)];
  const titles = rows.centres.map((_, place) => timeline.bands.filter(band => band.row === place));
  const named = bands => {
    const value = bands[0].shared.find(each => each.attribute === scene.colours.attribute)?.value;
    return shortened(bands.map(band => band.community).join(", ") + (value ? ` · ${value}` : ""), width < 600 ? 9 : 18);
  };
  const left = Math.max(62, ...titles.map(bands => 7 * named(bands).length + 10));
  const x = time => +(left + ((axis.share(time) - from) / (to - from)) * (width - left - 2)).toFixed(1);
  const bottom = rows.bottom + 84;
  const top = Math.min(Math.max(1.5, ...timeline.levels.map(level => level.strength)), CEILING);
  const y = strength => bottom - (70 * Math.min(strength, top)) / top;
  const bars = reported => timeline.levels.filter(level => level.reported === reported).map(level => `M${x(level.start)},${bottom}V${y(level.strength)}H${Math.max(x(level.end), x(level.start) + 1)}V${bottom}`);

  const ticks = [];
  for (const { start } of timeline.levels) {
    const [at, text] = [x(start), scene.clock(start)];
    if (at >= left && at >= (ticks.at(-1)?.at ?? -Infinity) + 100 && at + 70 < width) ticks.push({ at, text });
  }
  const gaps = timeline.gaps.map(([start, end]) =>
    svg("rect", { x: x(start), width: x(end) - x(start), y: 24, height: bottom - 24, fill: "var(--paper)", opacity: 0.85, stroke: "var(--muted)", "stroke-dasharray": "3 3" },
      svg("title", {}, `No events from ${scene.clock(start)} to ${scene.clock(end)}`)),
  );
  const picture = svg(
    "svg",
    { width, height: bottom + 38, role: "img", "aria-label": "The communities through time" },
    svg("clipPath", { id: "plot" }, svg("rect", { x: left, width: width - left, height: bottom })),
    svg(
      "g",
      { "clip-path": "url(#plot)" },
      drawPhases(scene, x, left, bottom),
      drawBands(scene, x, rows),
      svg("path", { d: bars(false).join(""), fill: "var(--muted)", opacity: 0.5 }),
      svg("path", { d: bars(true).join(""), fill: "var(--alarm)" }),
      svg("path", { d: `M${left},${y(1)}H${width}`, stroke: "var(--alarm)", "stroke-dasharray": "5 4" }),
      gaps,
    ),
    titles.map((bands, place) =>
      svg("a", { href: address(scene.name, { community: bands.at(-1).community }) },
        svg("text", { class: "row", x: left - 6, y: rows.centres[place] + 4, "text-anchor": "end" }, named(bands))),
    ),
    svg("text", { x: left - 6, y: y(1) + 4, "text-anchor": "end" }, "threshold"),
    svg("path", { d: `M${left},${bottom}H${width}${ticks.map(({ at }) => `M${at},${bottom}v5`).join("")}`, stroke: "var(--muted)" }),
    ticks.map(({ at, text }) => text.split(" ").map((part, line) => svg("text", { class: "tick", x: at, y: bottom + 18 + 14 * line }, part))),
  );
  return { picture, left };
}

function timelineChart(scene) {
  const holder = html("div", { class: "chart", tabindex: 0, "data-key": "chart", "aria-label": "Chart: + and − zoom, the arrows move, 0 shows all" });
  let [range, left, pressedAt] = [scene.kept.get("range") ?? [0, 1], 0, null];
  function show(from, to) {
    const span = Math.min(Math.max(to - from, 0.002), 1);
    const start = Math.min(Math.max(from, 0), 1 - span);
    scene.kept.set("range", (range = [start, start + span]));
    const drawn = drawChart(scene, scene.width, range);
    left = drawn.left;
    holder.replaceChildren(drawn.picture);
  }
  const move = (from, to) => show(range[0] + from * (range[1] - range[0]), range[0] + to * (range[1] - range[0]));
  const actions = [
    ["+", "Zoom in", ["+", "="], () => move(0.25, 0.75)],
    ["−", "Zoom out", ["-"], () => move(-0.5, 1.5)],
    ["←", "Earlier", ["ArrowLeft"], () => move(-0.3, 0.7)],
    ["→", "Later", ["ArrowRight"], () => move(0.3, 1.3)],
    ["All", "Show all", ["0"], () => show(0, 1)],
  ];
  const shareAt = event => (event.clientX - holder.getBoundingClientRect().left - left) / (scene.width - left);
  fill(holder, {
    onkeydown(event) {
      const action = !(event.ctrlKey || event.metaKey || event.altKey) && actions.find(([, , keys]) => keys.includes(event.key));
      if (!action) return;
      event.preventDefault();
      action[3]();
      holder.focus();
    },
    // Only a mouse selects a stretch, so that a finger scrolls the page.
    onpointerdown: event => (pressedAt = event.pointerType === "mouse" ? shareAt(event) : null),
    onpointerup(event) {
      if (pressedAt !== null && Math.abs(shareAt(event) - pressedAt) > 0.015) move(...[pressedAt, shareAt(event)].sort((a, b) => a - b));
      pressedAt = null;
    },
    ondragstart: event => event.preventDefault(),
    ondblclick: () => show(0, 1),
  }, []);
  show(...range);
  const kinds = new Set(scene.timeline.marks.map(mark => mark.type.split(".")[1]));
  const { attribute, legend, ofValue } = scene.colours;
  return [
    html("div", { class: "legend" }, Object.entries(SYMBOLS).map(([kind, symbol]) => kinds.has(kind) && html("span", {}, `${symbol} ${kind}`))),
    attribute && html("div", { class: "legend" }, `Mostly ${attribute}:`, legend.map(value => html("span", {}, swatch(ofValue(value)), value)), html("span", {}, swatch(GREY), "mixed or unknown")),
    holder,
    html("div", { class: "tools" }, actions.map(([text, label, , onclick]) => html("button", { "aria-label": label, "data-key": label, onclick }, text))),
  ];
}
