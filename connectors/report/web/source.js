// Where answers come from. Both sources take `get(graph, part, name)` and `list(graph, part, query)`.

class Problem extends Error {
  constructor(status, { detail, url }) {
    super(detail);
    Object.assign(this, { status, url });
  }
}

function liveSource() {
  // Browsers resolve the paths "." and "..", however they are escaped. The server strips the space from a name.
  const step = name => encodeURIComponent(/^\.\.?$/.test(name) ? ` ${name}` : name);
  async function ask(path, query = {}) {
    const token = sessionStorage.getItem("token");
    const address = ["api/graphs", ...path.filter(each => each !== undefined).map(step)].join("/");
    const reply = await fetch(`${address}?${new URLSearchParams(query)}`, {
      headers: token ? { Authorization: `Bearer ${token}` } : {},
    });
    if (!reply.ok) throw new Problem(reply.status, await reply.json());
    return reply.json();
  }
  return {
    isLive: true,
    graphs: () => ask([], { limit: 200 }),
    get: (graph, part, name) => ask([graph, part, name]),
    list: (graph, part, query) => ask([graph, part], query),
  };
}

async function reportSource(packed) {
  const bytes = Uint8Array.from(atob(packed), each => each.charCodeAt(0));
  const contents = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  const missing = detail => new Problem(404, { detail });
  const graphs = new Map(
    contents.map(each => [
      each.graph.graph,
      {
        ...each,
        entries: new Map(each.lists.events.map(entry => [entry.event.id, entry])),
        events: new Map(Object.entries(each.events)),
        communities: new Map(Object.entries(each.communities)),
        nodes: new Map(each.nodes.map(node => [node.node, node])),
      },
    ]),
  );
  function of(graph) {
    if (!graphs.has(graph)) throw missing(`this report has no graph “${graph}”`);
    return graphs.get(graph);
  }
  function whole(held, part, { search = "", types = "", order, until }) {
    if (part === "nodes") {
      const text = search.trim().normalize().toLowerCase();
      const found = [...held.nodes.keys()].filter(name => name.toLowerCase().includes(text));
      return found.sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
    }
    if (order === "score") return held.ranked[types].map(id => held.entries.get(id));
    if (part !== "events") return held.lists[part];
    const isInTime = event => !until || Date.parse(event.time) <= Date.parse(until);
    return held.lists.events.filter(({ event }) => event.type.startsWith(types) && isInTime(event));
  }
  return {
    isLive: false,
    nodesLeftOut: graph => of(graph).nodes_left_out,
    graphs: async () => ({ items: contents.map(each => each.graph), total: contents.length }),
    async get(graph, part = "graph", name) {
      const held = of(graph);
      if (name === undefined) return held[part];
      const found = held[part].get(name) ?? (part === "events" && held.entries.get(name));
      if (!found) throw missing(`this report does not hold “${name}”: either there is no such thing, or it did not fit`);
      return found;
    },
    async list(graph, part, { offset = 0, limit, ...query }) {
      const all = whole(of(graph), part, query);
      return { items: all.slice(offset, offset + limit), total: all.length, next: offset + limit < all.length ? offset + limit : null };
    },
  };
}
