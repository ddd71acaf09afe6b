// Pictures of the graph itself: directed ties, and the spectral density.

const NAMED_DOTS = 44;

// `dots` lie round a circle in their order, each with its node, colour and group. An arrow is a tie.
function tiePicture(scene, dots, ties) {
  const isNamed = dots.length <= NAMED_DOTS;
  const radius = isNamed ? 130 : 170;
  let turn = 0;
  const turns = dots.map((dot, place) => (turn += place && dot.group !== dots[place - 1].group ? 1 + dots.length / 50 : 1));
  const whole = turn + (dots[0].group === dots.at(-1).group ? 0 : dots.length / 50);
  const angles = new Map(dots.map((dot, place) => [dot.node, (2 * Math.PI * turns[place]) / whole + Math.PI / 2]));
  const point = (angle, reach) => [reach * Math.cos(angle), reach * Math.sin(angle)].map(each => +each.toFixed(1));
  const colours = new Map(dots.map(dot => [dot.node, dot.colour]));
  const most = Math.max(...ties.heaviest.map(tie => tie.count));
  const arrows = ties.heaviest.map(({ source, target, count, amount }) => {
    const [[x1, y1], [x2, y2]] = [source, target].map(node => point(angles.get(node), radius - 6));
    // Bent to one side, so that the two directions of a pair do not hide each other.
    const bend = [0.3 * (x1 + x2) + 0.06 * (y2 - y1), 0.3 * (y1 + y2) - 0.06 * (x2 - x1)];
    const style = { stroke: colours.get(source), "stroke-width": 0.6 + (most > 1 ? 1.8 * Math.sqrt(count / most) : 0.4), opacity: 0.65, fill: "none" };
    return svg(
      "path",
      { class: "tie", d: `M${x1},${y1}Q${bend} ${x2},${y2}`, "marker-end": ties.directed && "url(#arrow)", ...style },
      svg("title", {}, `${source} ${ties.directed ? "→" : "–"} ${target}: ${counted(count, "event")}, sum ${number(amount)}`),
    );
  });
  const marks = dots.map(({ node, colour }) => {
    const angle = angles.get(node);
    const [[cx, cy], isLeft] = [point(angle, radius), Math.cos(angle) < 0];
    const transform = `translate(${point(angle, radius + 8)}) rotate(${(angle * 180) / Math.PI + (isLeft ? 180 : 0)})`;
    return svg(
      "a",
      { href: address(scene.name, { node }), tabindex: -1 },
      svg("title", {}, node),
      svg("circle", { cx, cy, r: isNamed ? 5 : 3, fill: colour }),
      isNamed && svg("text", { transform, dy: 4, "text-anchor": isLeft ? "end" : "start" }, shortened(node, 10)),
    );
  });
  const captions = isNamed ? [] : [...Map.groupBy(dots, dot => dot.group)].filter(([group, some]) => group && some.length > dots.length / 30);
  const head = { id: "arrow", viewBox: "0 0 8 6", refX: 7, refY: 3, markerWidth: 8, markerHeight: 6, markerUnits: "userSpaceOnUse", orient: "auto" };
  return svg(
    "svg",
    { class: "picture", viewBox: "-220 -210 440 420", width: 460, role: "img", "aria-label": "The heaviest ties" },
    svg("marker", head, svg("path", { d: "M0,0L8,3L0,6Z", fill: "var(--ink)" })),
    arrows,
    marks,
    captions.map(([group, some]) => {
      const [x, y] = point(angles.get(some[some.length >> 1].node), radius + 24);
      return svg("text", { x, y: y + 4, "text-anchor": "middle" }, shortened(group, 8));
    }),
  );
}

const endsOf = (...sides) => new Set(sides.flatMap(ties => ties?.heaviest.flatMap(tie => [tie.source, tie.target]) ?? []));

async function tieSection(scene, key, dots, ties) {
  if (!ties) return hint("No ties of that time are kept.");
  const span = `from ${scene.clock(ties.since)} to ${scene.clock(ties.until)}`;
  if (!ties.pairs) return hint(`There were none ${span}.`);
  const cells = tie => [nodeLink(scene, tie.source), nodeLink(scene, tie.target), number(tie.count), number(tie.amount)];
  const listed = await growingTable(scene, key, 5, given(ties.heaviest), ["From", "To", "Events", "Sum"], cells);
  return [
    hint(
      `${counted(ties.count, "event")} with a sum of ${number(ties.amount)} over ${counted(ties.pairs, "pair")}, ${span}. `,
      ties.pairs > ties.heaviest.length && `The ${ties.heaviest.length} heaviest are drawn. `,
      !ties.directed && "Lasting ties have no direction, and count once in each window in which they stand.",
    ),
    tiePicture(scene, dots, ties),
    listed.element,
  ];
}

function densityPicture(scene, points) {
  const [width, height] = [Math.min(scene.width, 720), 320];
  const scale = (values, size) => {
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return value => 30 + ((value - low) / (high - low || 1)) * (size - 60);
  };
  const [x, y] = [scale(points.map(each => each.x), width), scale(points.map(each => each.y), height)];
  const discs = (r, opacity) =>
    points.map(each => svg("circle", { cx: x(each.x), cy: y(each.y), r, opacity, fill: scene.colours.ofCommunity(each.community) }, svg("title", {}, each.community)));
  return [
    html("div", { class: "legend" }, [...new Set(points.map(each => each.community))].map(id => communityLink(scene, id))),
    svg("svg", { width, height, role: "img", "aria-label": "Spectral density" }, svg("g", { style: "filter:blur(8px)" }, discs(18, 0.08)), discs(2.5, 0.9)),
  ];
}
