// Lays a plan out in layers from left to right, after Sugiyama: rank the tasks, give long edges a waypoint in each
// layer that they cross, order each layer to cut crossings, then straighten the edges.

/** @typedef {{ id: string, needs: string[] }} Item */
/** @typedef {{ x: number, y: number }} Point */
/** @typedef {{ from: string, to: string, points: Point[] }} Edge The points are the centres of its cells. */
/** @typedef {{ width: number, height: number, places: Map<string, Point>, edges: Edge[] }} Layout */
/**
 * A task or a waypoint.
 * @typedef {Point & { layer: number, height: number, before: Cell[], after: Cell[] }} Cell
 */

export const NODE = { width: 184, height: 48 };
const GAP = { x: 40, y: 12 };
const SWEEPS = 8;
const MOST_STARTS = 24;
/** Cells times starts. */
const UNTANGLING_BUDGET = 1000;
const ASPECT_RATIO = 2.4;

/**
 * @param {Item[]} items
 * @returns {Layout}
 */
export function layOut(items) {
  const needs = directNeeds(items);
  /** @type {Map<string, Cell>} */
  const cells = new Map();
  const cellOf = (/** @type {string} */ id) => /** @type {Cell} */ (cells.get(id));
  for (const [id, layer] of rank(needs)) cells.set(id, newCell(layer, NODE.height));

  /** @type {Edge[]} */
  const edges = [];
  for (const [to, sources] of needs) {
    // Edges into one task share their waypoints, which keeps a large plan's picture small.
    const trunk = [cellOf(to)];
    for (const from of sources) {
      const length = cellOf(to).layer - cellOf(from).layer;
      while (trunk.length < length) trunk.push(link(newCell(cellOf(to).layer - trunk.length, 0), trunk.at(-1)));
      edges.push({ from, to, points: [link(cellOf(from), trunk[length - 1]), ...trunk.slice(0, length).reverse()] });
    }
  }
  const groups = connected(items.map(({ id }) => cellOf(id)));
  return { ...pack(groups.map(arrange)), places: cells, edges };
}

/**
 * Each task's needs, less those that are unknown, close a cycle, or follow from its other needs.
 * @param {Item[]} items
 * @returns {Map<string, string[]>} Needs come before their dependents.
 */
function directNeeds(items) {
  const known = new Map(items.map(({ id, needs }, at) => [id, { needs, bit: 1n << BigInt(at), ancestors: 0n }]));
  /** @type {Map<string, string[]>} */
  const direct = new Map();
  const entered = new Set();
  /** @param {string} id */
  const visit = (id) => {
    const task = known.get(id);
    if (!task || entered.has(id)) return;
    entered.add(id);
    task.needs.forEach(visit);
    const met = [...new Set(task.needs)].filter((need) => direct.has(need));
    const implied = met.reduce((all, need) => all | (known.get(need)?.ancestors ?? 0n), 0n);
    const bitOf = (/** @type {string} */ need) => known.get(need)?.bit ?? 0n;
    task.ancestors = met.reduce((all, need) => all | bitOf(need), implied);
    direct.set(
      id,
      met.filter((need) => !(implied & bitOf(need))),
    );
  };
  for (const { id } of items) visit(id);
  return direct;
}

/**
 * A task goes just after its last need or, if it has none, just before its first dependent.
 * @param {Map<string, string[]>} needs
 */
function rank(needs) {
  /** @type {Map<string, number>} */
  const layers = new Map();
  /** @type {Map<string, number>} */
  const latest = new Map();
  for (const [id, sources] of needs) {
    const layer = sources.reduce((deepest, need) => Math.max(deepest, (layers.get(need) ?? 0) + 1), 0);
    layers.set(id, layer);
    for (const need of sources) latest.set(need, Math.min(latest.get(need) ?? Infinity, layer - 1));
  }
  for (const [id, layer] of latest) if (layers.get(id) === 0) layers.set(id, layer);
  return layers;
}

/** @type {(layer: number, height: number) => Cell} */
const newCell = (layer, height) => ({ layer, height, x: 0, y: 0, before: [], after: [] });

/**
 * @param {Cell} from
 * @param {Cell | undefined} to
 */
function link(from, to) {
  if (to) from.after.push(to);
  to?.before.push(from);
  return from;
}

/**
 * The groups of cells that edges join, the largest first.
 * @param {Cell[]} cells
 */
function connected(cells) {
  const seen = new Set();
  const groups = [];
  for (const first of cells) {
    if (seen.has(first)) continue;
    const group = new Set([first]);
    for (const cell of group) for (const next of [...cell.after, ...cell.before]) group.add(next);
    for (const cell of group) seen.add(cell);
    groups.push([...group]);
  }
  return groups.sort((a, b) => b.length - a.length);
}

/**
 * Places one group, with its top left corner at the origin.
 * @param {Cell[]} cells
 */
function arrange(cells) {
  /** @type {Cell[][]} */
  let layers = [];
  for (const cell of cells) (layers[cell.layer] ??= []).push(cell);
  layers = untangled(layers);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const layer of sweep % 2 ? layers : layers.toReversed()) {
      settle(layer, ({ before, after, y }) => middleOf([...before, ...after]) ?? y);
    }
  }
  const top = cells.reduce((least, { y, height }) => Math.min(least, y - height / 2), Infinity);
  for (const cell of cells) {
    cell.x = cell.layer * (NODE.width + GAP.x) + NODE.width / 2;
    cell.y -= top;
  }
  const height = cells.reduce((most, cell) => Math.max(most, cell.y + cell.height / 2), 0);
  return { cells, width: layers.length * (NODE.width + GAP.x), height: height + GAP.y };
}

/**
 * Sorts each layer by where its neighbours are, back and forth, and keeps the order with the fewest crossings. That
 * can get stuck, so a small graph starts again from other orders.
 * @param {Cell[][]} layers
 */
function untangled(layers) {
  const starts = Math.min(MOST_STARTS, Math.ceil(UNTANGLING_BUDGET / layers.flat().length));
  /** @type {(layer: Cell[], place: (cell: Cell) => number) => void} */
  const sort = (layer, place) => {
    for (const cell of layer) cell.y = place(cell);
    stack(layer.sort((a, b) => a.y - b.y));
  };
  let best = { layers, crossings: Infinity };
  // The same plan must always look the same.
  let seed = 1;
  const random = () => (seed = (seed * 48271) % 0x7fffffff);
  for (let sweep = 0; sweep < starts * SWEEPS && best.crossings > 0; sweep++) {
    if (sweep % SWEEPS === 0) for (const layer of layers) sort(layer, sweep ? random : () => 0);
    for (const layer of sweep % 2 ? layers.toReversed() : layers) {
      sort(layer, (cell) => middleOf(sweep % 2 ? cell.after : cell.before) ?? cell.y);
    }
    const crossings = layers.reduce((sum, layer) => sum + crossingsAfter(layer), 0);
    if (crossings < best.crossings) best = { layers: layers.map((layer) => [...layer]), crossings };
  }
  best.layers.forEach(stack);
  return best.layers;
}

/** @param {Cell[]} layer */
const stack = (layer) => settle(layer, () => 0);

/** @param {Cell[]} cells */
const middleOf = (cells) => (cells.length ? cells.reduce((sum, { y }) => sum + y, 0) / cells.length : undefined);

/** @param {Cell[]} layer */
function crossingsAfter(layer) {
  /** @type {Map<number, number>} How many of the edges so far end at each height. */
  const ends = new Map();
  let crossings = 0;
  for (const { after } of layer) {
    for (const { y } of after) for (const [end, edges] of ends) if (end > y) crossings += edges;
    for (const { y } of after) ends.set(y, (ends.get(y) ?? 0) + 1);
  }
  return crossings;
}

/**
 * Moves each cell as near to its wish as order and spacing allow. Cells that would overlap move as one block.
 * @param {Cell[]} layer
 * @param {(cell: Cell) => number} wish
 */
function settle(layer, wish) {
  /** @type {{ size: number, sum: number }[]} */
  const blocks = [];
  let stacked = 0;
  for (const cell of layer) {
    const offset = stacked + cell.height / 2;
    const block = { size: 1, sum: wish(cell) - offset };
    for (let last; (last = blocks.at(-1)) && last.sum / last.size > block.sum / block.size; blocks.pop()) {
      block.size += last.size;
      block.sum += last.sum;
    }
    blocks.push(block);
    cell.y = offset;
    stacked += cell.height + GAP.y;
  }
  let next = 0;
  for (const { size, sum } of blocks)
    for (const cell of layer.slice(next, (next += size))) cell.y += Math.round(sum / size);
}

/**
 * Puts the groups in rows, so that the whole has about the shape of a wide panel.
 * @param {ReturnType<typeof arrange>[]} groups
 */
function pack(groups) {
  const area = groups.reduce((sum, { width, height }) => sum + width * height, 0);
  const limit = groups.reduce((widest, { width }) => Math.max(widest, width), Math.sqrt(area * ASPECT_RATIO));
  let [x, y, width, height] = [0, 0, GAP.x, GAP.y];
  for (const group of groups) {
    if (x + group.width > limit) [x, y] = [0, height];
    for (const cell of group.cells) [cell.x, cell.y] = [cell.x + x, cell.y + y];
    x += group.width;
    [width, height] = [Math.max(width, x), Math.max(height, y + group.height)];
  }
  return { width: width - GAP.x, height: height - GAP.y };
}
