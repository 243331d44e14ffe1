// Where a graph's nodes go. The same graph always gets the same picture.

const ROUNDS = 260;
const RING = 120;

// Sets x and y on each node. The first is the centre, and `aspect` is the frame's width by height.
export function layOut(nodes, edges, aspect) {
  const degree = nodes.map(() => 0);
  for (const { source, target } of edges) {
    degree[source]++;
    degree[target]++;
  }
  const radius = [0];
  for (let depth = 1; nodes.some((node) => node.depth === depth); depth++) {
    const ring = nodes.filter((node) => node.depth === depth);
    radius.push(Math.max(radius.at(-1) + RING, 42 * Math.sqrt(ring.length)));
    // Each starts beside the node that brought it in, so that few links have to cross.
    for (const node of ring) node.angle = angleOfParent(node, nodes, edges);
    ring.sort((a, b) => a.angle - b.angle);
    const first = ring[0].angle;
    ring.forEach((node, place) => (node.angle = first + (2 * Math.PI * place) / ring.length));
  }
  for (const node of nodes) {
    node.x = radius[node.depth] * Math.cos(node.angle ?? 0);
    node.y = radius[node.depth] * Math.sin(node.angle ?? 0);
  }
  for (let round = 0; round < ROUNDS; round++) {
    const heat = 1 - round / ROUNDS;
    const push = nodes.map(() => [0, 0]);
    const force = (a, b, strength) => {
      const [dx, dy] = [nodes[a].x - nodes[b].x || 0.1, nodes[a].y - nodes[b].y || 0.1];
      const length = Math.sqrt(dx * dx + dy * dy);
      const size = strength(length) / length;
      push[a][0] += dx * size;
      push[a][1] += dy * size;
      push[b][0] -= dx * size;
      push[b][1] -= dy * size;
    };
    const repel = (length) => 40000 / (length * length + 200);
    for (let a = 0; a < nodes.length; a++) for (let b = 0; b < a; b++) force(a, b, repel);
    for (const { source, target } of edges) {
      const stiffness = 0.1 / Math.min(degree[source], degree[target]);
      force(source, target, (length) => (RING * 0.8 - length) * stiffness);
    }
    nodes.forEach((node, number) => {
      if (!number) return;
      const [x, y] = push[number];
      const step = Math.min(1, (20 * heat) / (Math.hypot(x, y) || 1));
      node.x += x * step;
      node.y += y * step;
    });
  }
  const span = (axis) => Math.max(...nodes.map((n) => n[axis])) - Math.min(...nodes.map((n) => n[axis]));
  if (span("x") > span("y") !== aspect > 1) for (const n of nodes) [n.x, n.y] = [n.y, n.x];
  const stretch = Math.min(2, Math.max(0.5, (aspect * (span("y") || 1)) / (span("x") || 1)));
  for (const node of nodes) node.x *= stretch;
}

function angleOfParent(node, nodes, edges) {
  for (const { source, target } of edges) {
    const other = nodes[source] === node ? nodes[target] : nodes[target] === node && nodes[source];
    if (other && other.depth < node.depth) return other.angle ?? 0.3;
  }
  return 0;
}
