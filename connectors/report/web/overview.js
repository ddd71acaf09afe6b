// The first view of a graph: what deserves attention, and then everything else.

function lead({ graph, clock, timeline }) {
  const count = type => graph.event_counts[type] ?? 0;
  const kinds = ["birth", "death", "resurgence", "merge", "split"].filter(kind => count(`community.${kind}`));
  const found = [counted(count("phase.change"), "phase change"), ...kinds.map(kind => counted(count(`community.${kind}`), kind)), counted(count("ring.found"), "ring")];
  const share = graph.nodes >= graph.members && graph.nodes ? `, of ${number(graph.nodes)} with recent ties (${percent(graph.members / graph.nodes)})` : "";
  const gaps = timeline?.gaps ?? [];
  return [
    graph.since &&
      html(
        "p",
        { class: "lead" },
        `${counted(graph.edge_events, "edge event")} in ${counted(graph.windows, "window")} of ${graph.window}, `,
        `from ${clock(graph.since)} to ${clock(graph.as_of)} (${graph.timezone}). Found: `,
        html("b", {}, joined(found)),
        ".",
      ),
    html(
      "p",
      { class: "now" },
      (graph.communities > 0 || !graph.seeds) &&
        `As of the last window, ${counted(graph.communities, "community holds", "communities hold")} ${counted(graph.members, "node")}${share}. `,
      graph.communities > 0 && graph.members < 0.7 * graph.nodes && "The rest have too few ties, or too scattered ones, to be placed, or have been absent for long. ",
      graph.since?.startsWith("1970-01-01") && "The input's times seem to count from zero, which is shown as 1970-01-01. ",
      graph.seeds > 0 && `${counted(graph.seeds, "seed is", "seeds are")} followed. `,
      gaps.length > 0 && gaps.length <= 2 && `There were no events ${joined(gaps.map(([start, end]) => `from ${clock(start)} to ${clock(end)}`))}.`,
      gaps.length > 2 && `${gaps.length} long stretches had no events.`,
    ),
  ];
}

async function attention(scene) {
  const cards = (key, types, step) =>
    growing(scene, key, step, asked(scene, "events", { types, order: "score" }), html("div", { class: "cards" }), entry => card(scene, entry));
  const [changes, rings] = await Promise.all([cards("changes", "community,phase", 6), cards("found rings", "ring", 3)]);
  return [
    html("h2", {}, "Changes"),
    changes.total ? [hint("Highest score first: the more nodes and the stronger the evidence, the higher. Open one to see who took part."), changes.element] : hint("Nothing has changed."),
    rings.total > 0 && [html("h2", {}, "Rings"), hint("A ring is a small group that has begun to deal with itself far more than its past explains. A score of 2 or more is strong."), rings.element],
  ];
}

function throughTime(scene) {
  const { timeline, graph } = scene;
  if (!timeline) return null;
  const choose = event => {
    scene.choices.set("colour", event.target.value);
    scene.redraw();
  };
  const options = ["", ...graph.attributes].map(name => html("option", { value: name, selected: name === (scene.colours.attribute ?? "") ? "" : null }, name || "community"));
  return [
    html("h2", {}, "Through time"),
    hint(
      timeline.bands.length ? "A community is a group of nodes that deal mostly with each other. Each is a band, thicker when it is larger, and a ribbon shows members moving. " : "No community was found. ",
      "A phase is a stretch in which the pattern of ties holds still, and a red line begins one. The bars below are the evidence for a new phase, red where it was found. ",
      timeline.levels.some(level => level.strength > 1 && !level.reported) && "A grey bar above the threshold came while its phase was too young to compare with, so it began no new one. ",
      timeline.gaps.length > 0 && "A dashed box stands for a stretch without events. ",
      timeline.left_out > 0 && `${counted(timeline.left_out, "smaller or quieter community has", "smaller or quieter communities have")} no band. `,
      timeline.start !== graph.since && `Moves before ${scene.clock(timeline.start)} are no longer kept. `,
    ),
    graph.attributes.length > 0 && html("label", { class: "tools" }, "Colour by ", html("select", { "data-key": "colour", onchange: choose }, options)),
    timelineChart(scene),
  ];
}

async function listings(scene) {
  const described = scene.graph.attributes.length > 0;
  const parts = [["communities", "Communities", "Confidence"], ["rings", "Rings", "Score"], ["seeds", "Seeds", "Confidence"]];
  return Promise.all(
    parts.filter(([part]) => scene.graph[part]).map(async ([part, title, figure]) => {
      const cells = ({ id, size, score, confidence, shared }) => [
        communityLink(scene, id, shared),
        number(size),
        score?.toFixed(1) ?? (confidence === null ? "" : confidence.toFixed(2)),
        ...(described ? [traits(shared)] : []),
      ];
      const header = ["Name", "Members", figure, ...(described ? ["They share"] : [])];
      const listed = await growingTable(scene, part, 12, asked(scene, part), header, cells);
      return [html("h2", {}, `${title} as of ${scene.graph.as_of ? scene.clock(scene.graph.as_of) : "the checkpoint"}`), listed.element];
    }),
  );
}

// Asked for only when it is opened, since it is the one costly answer.
function densitySection(scene) {
  const words = "The largest communities in this phase, placed by their ties alone. Distinct ones are separate peaks. A plane has room for only a few, so the rest gather in the middle.";
  const holder = html("div");
  const section = folded(scene, "Spectral density", hint(words), holder);
  section.addEventListener("toggle", async () => {
    if (!section.open || holder.firstChild) return;
    const points = await scene.source.get(scene.name, "embedding");
    holder.replaceChildren(html("div", {}, points.length ? densityPicture(scene, points) : hint("This phase holds too few ties.")));
  });
  return section;
}

async function overview(scene) {
  const [first, lists, events] = await Promise.all([
    attention(scene),
    listings(scene),
    growingTable(scene, "events", 50, asked(scene, "events"), ["Window of", "Event"], eventCells(scene)),
  ]);
  return {
    title: "",
    body: [
      lead(scene),
      first,
      throughTime(scene),
      lists,
      scene.graph.communities > 0 && densitySection(scene),
      events.total > 0 && folded(scene, `The last ${counted(events.total, "event")}, newest first`, events.element),
    ],
  };
}

async function searchView(scene, text) {
  const found = await growingNames(scene, "found", 100, asked(scene, "nodes", { search: text }));
  const leftOut = scene.source.nodesLeftOut?.(scene.name);
  return {
    title: "Search",
    body: [
      html("h2", {}, `${counted(found.total, "node matches", "nodes match")} “${text.trim()}”`),
      found.element,
      leftOut > 0 && hint(`${counted(leftOut, "node")} did not fit into this report.`),
    ],
  };
}
