// One event, community or node in full.

const NAMES_AT_ONCE = 1000;
const attributeCells = (scene, attributes) => scene.graph.attributes.map(name => (Object.hasOwn(attributes, name) ? attributes[name] : ""));

async function nameList(scene, key, title, members) {
  const listed = await growingNames(scene, key, NAMES_AT_ONCE, given(members.map(each => each.node).sort(byName)));
  return [html("h3", {}, title), listed.element];
}

async function sideOf(scene, found, side, title) {
  const groups = Map.groupBy(found.members, member => member[side]);
  const present = found.parties.filter(party => party[`size_${side}`]);
  const lists = present.map(({ community, [`shared_${side}`]: shared }) => {
    const members = groups.get(community);
    const heading = [communityLink(scene, community, shared), `: ${counted(members.length, "member")}`, shared.length > 0 && ` (${traits(shared)})`];
    return nameList(scene, `${side} ${community}`, heading, members);
  });
  return html("section", { "data-side": side }, html("h2", {}, title), present.length ? await Promise.all(lists) : hint("No members."));
}

async function eventView(scene, id) {
  const found = await scene.source.get(scene.name, "events", id);
  const { event, members, parties } = found;
  const title = headline(event);
  const top = [
    html("h2", {}, title),
    dates(scene, event),
    html("p", { class: "lead" }, found.description),
    event.evidence === 0 && hint("The stream is not known to have changed then: more evidence has shown this, or redrawn a boundary."),
  ];
  if (!members?.length) {
    const reason = members === undefined ? "Its member lists did not fit into this report." : members === null ? "The moves of that time are no longer kept." : "It concerns no listed members.";
    const named = event.nodes ?? event.members ?? [];
    const links = [...found.communities.map(each => communityLink(scene, each)), ...named.map(node => nodeLink(scene, node))];
    return { title, body: [top, hint(reason, links.length > 0 && " The event names these:"), html("div", { class: "names" }, links)] };
  }
  const own = event.size !== undefined && parties[0];
  const listedSize = own && (["community.death", "ring.end"].includes(event.type) ? own.size_before : own.size_after);
  const passages = [...Map.groupBy(members.filter(each => each.before !== each.after), each => JSON.stringify([each.before, each.after])).values()];
  passages.sort((a, b) => b.length - a.length);
  const moved = await growing(scene, "moved", 8, given(passages), html("div", { class: "sides" }), some => {
    const { before, after } = some[0];
    const words = !before ? ["joined ", communityLink(scene, after)] : !after ? ["left ", communityLink(scene, before)] : ["went from ", communityLink(scene, before), " to ", communityLink(scene, after)];
    const holder = html("div");
    nameList(scene, `from ${before} to ${after}`, [`${number(some.length)} `, words], some).then(parts => holder.append(...parts));
    return holder;
  });
  const ends = endsOf(found.ties_before, found.ties_after);
  const order = (one, other) => (a, b) => byName(a[one] ?? "~", b[one] ?? "~") || byName(a[other] ?? "~", b[other] ?? "~") || byName(a.node, b.node);
  const dots = (side, other) =>
    members.filter(each => ends.has(each.node)).sort(order(side, other))
      .map(each => ({ node: each.node, group: each[side], colour: scene.colours.ofNode(each.attributes, each.before ?? each.after) }));
  const ties = async (side, other, heading) =>
    html("section", {}, html("h2", {}, heading), await tieSection(scene, `ties ${side}`, dots(side, other), found[`ties_${side}`]));
  const rows = () => members.map(each => [each.node, each.before, each.after, ...attributeCells(scene, each.attributes)]);
  const cells = party => [communityLink(scene, party.community, party.shared_after), ...[party.size_before, party.joined, party.left, party.size_after].map(number)];
  return {
    title,
    body: [
      top,
      (await growingTable(scene, "parties", 12, given(parties), ["Community", "Before", "Joined", "Left", "After"], cells)).element,
      own && listedSize !== event.size && hint(`The event counts ${counted(event.size, "firm member")}, present or not. These lists are of those who were listed at the times given.`),
      html("p", {}, download(`${event.type}-${id}`, ["node", "before", "after", ...scene.graph.attributes], rows)),
      html("div", { class: "sides" }, found.ties_before && (await ties("before", "after", "Their ties before")), await ties("after", "before", found.ties_before ? "Their ties since it began" : "Their ties")),
      passages.length > 0 && [html("h2", {}, "Who moved"), moved.element],
      html("div", { class: "sides" }, await sideOf(scene, found, "before", `Members before, as of ${scene.clock(found.before_at)}`), await sideOf(scene, found, "after", `Members after, as of ${scene.clock(event.time)}`)),
    ],
  };
}

async function communityView(scene, id) {
  const found = await scene.source.get(scene.name, "communities", id);
  const title = { community: `Community ${found.id}`, ring: `Ring ${found.id.slice(5)}`, seed: `The community around ${found.id.slice(5)}` }[found.kind];
  const members = found.members.toSorted((a, b) => byName(a.node, b.node));
  const ends = endsOf(found.ties);
  const dots = members.filter(each => ends.has(each.node)).map(each => ({ node: each.node, colour: scene.colours.ofNode(each.attributes, found.id) }));
  const cells = each => [nodeLink(scene, each.node), each.joined_at ? when(scene, each.joined_at) : "not known", ...attributeCells(scene, each.attributes)];
  const listed = await growingTable(scene, "members", 100, given(members), ["Node", "Member since", ...scene.graph.attributes], cells);
  const verbs = { birth: "appeared", death: "ended", resurgence: "came back", split: "split from", merge: "merged into" };
  const step = each => [link(scene, { event: each.event }, when(scene, each.window_start)), [communityLink(scene, each.community), ` ${verbs[each.kind]} `, each.other && communityLink(scene, each.other)]];
  const traffic = each => [communityLink(scene, each.community), ...[each.count_out, each.amount_out, each.count_in, each.amount_in].map(number)];
  const rows = () => members.map(each => [each.node, found.id, each.joined_at, ...attributeCells(scene, each.attributes)]);
  const section = async (heading, items, header, toCells) =>
    items.length > 0 && [html("h2", {}, heading), (await growingTable(scene, heading, 8, given(items), header, toCells)).element];
  return {
    title,
    body: [
      html("h2", {}, swatch(scene.colours.ofCommunity(found.id, found.shared)), title),
      html(
        "p",
        { class: "lead" },
        found.ended_at ? `It ended in the window of ${scene.clock(found.ended_at)}. ` : `${counted(found.size, "member")}${found.as_of ? ` as of ${scene.clock(found.as_of)}` : ""}. `,
        found.born_at && `It appeared in the window of ${scene.clock(found.born_at)}. `,
        found.shared.length > 0 && `${traits(found.shared)}. `,
        found.confidence !== null && `Confidence ${found.confidence.toFixed(2)}. `,
        found.score !== null && `Last score ${found.score.toFixed(1)}.`,
      ),
      html("p", {}, download(found.id, ["node", "community", "joined_at", ...scene.graph.attributes], rows)),
      html(
        "div",
        { class: "sides" },
        html("section", {}, html("h2", {}, found.size ? "Members" : "Its last members"), members.length ? listed.element : hint("None are known.")),
        html("section", {}, html("h2", {}, "The ties that hold it together"), await tieSection(scene, "ties", dots, found.ties),
          await section("Neighbours", found.neighbours, ["Community", "Events out", "Sum out", "Events in", "Sum in"], traffic)),
      ),
      await section("Lineage", found.lineage.toReversed(), ["Window of", "Step"], step),
      await section("Latest events", found.events, ["Window of", "Event"], eventCells(scene)),
    ],
  };
}

async function nodeView(scene, name) {
  const found = await scene.source.get(scene.name, "nodes", name);
  const others = [...found.rings, ...found.seeds].map(each => communityLink(scene, each));
  const dots = [...endsOf(found.ties)].map(node => ({ node, colour: node === found.node ? scene.colours.ofNode(found.attributes, found.community) : GREY }));
  const rows = () => found.moves.map(each => [found.node, each.window_start, each.joined ? "joined" : "left", each.community]);
  const moves = found.moves.toReversed().map(each => [when(scene, each.window_start), [each.joined ? "joined " : "left ", communityLink(scene, each.community)]]);
  return {
    title: found.node,
    body: [
      html("h2", {}, found.node),
      html(
        "p",
        { class: "lead" },
        found.community ? ["In ", communityLink(scene, found.community), found.joined_at && ` since the window of ${scene.clock(found.joined_at)}`] : "In no community",
        others.length > 0 && [", and in ", spaced(others)],
        ".",
      ),
      hint(Object.entries(found.attributes).map(pair => pair.join(" ")).join(", ")),
      html(
        "div",
        { class: "sides" },
        html("section", {}, html("h2", {}, "Latest moves"), moves.length ? [table(["Window of", "Move"], moves), download(found.node, ["node", "window_start", "move", "community"], rows)] : hint("None are known.")),
        html("section", {}, html("h2", {}, "Ties"), await tieSection(scene, "ties", dots, found.ties)),
      ),
    ],
  };
}
