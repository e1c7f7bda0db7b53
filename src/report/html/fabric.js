// The fabric: all of it at a glance, and one switch with its cables. page_fabric.cpp wrote the data.

const byName = (one, other) => byNaturalOrder(one.name, other.name);
const tail = (name, letters) => (name.length > letters ? `…${name.slice(1 - letters)}` : name);

// A node is a host of the run, or one that only the fabric shows. A unit is the leaves that share hosts.
const fabric = data.fabric && (() => {
  const nodes = [...hosts, ...data.fabric.otherHosts.map((name) => ({ name }))];
  const NO_NAME = "(no name)";
  const unknownNode = () => ({ name: NO_NAME });
  const switches = data.fabric.switches.map(([name, level, unit, on]) =>
    ({ name, level, unit, nodes: on.map((index) => nodes[index] ?? unknownNode()), up: new Map(), down: new Map() }));
  data.fabric.switches.forEach(([, , , , cables], index) => {
    for (const [above, count] of cables) {
      switches[index].up.set(switches[above], count);
      switches[above].down.set(switches[index], count);
    }
  });
  const units = [...groupBy(switches.filter((one) => one.level === 0).sort(byName), (leaf) => leaf.unit).values()]
    .map((leaves) => ({ leaves, nodes: [], name: leaves[0].name + (leaves.length > 1 ? ` +${leaves.length - 1}` : "") }));
  const named = new Set(nodes);
  for (const unit of [...units].sort((one, other) => other.leaves.length - one.leaves.length)) {
    for (const node of unit.leaves.flatMap((leaf) => leaf.nodes)) {
      if (node.unit || !named.has(node)) continue;
      node.unit = unit;
      unit.nodes.push(node);
    }
    unit.nodes.sort(byName);
  }
  units.forEach((unit, index) => (unit.index = index));

  // `at` is the marked switch, or a marked cable's upper end; `from` is that cable's lower end.
  const marks = data.fabric.marks.filter((mark) => findings[mark.finding]).map((mark) => ({
    ...mark, finding: findings[mark.finding], at: switches[mark.at], from: switches[mark.below] ?? nodes[mark.node],
  }));
  for (const mark of marks.filter((one) => one.node < 0)) {
    mark.from = mark.at?.nodes.find((node) => !named.has(node) && node.name === NO_NAME) ?? unknownNode();
    mark.from.name = mark.name.split(" port ")[0];
  }
  for (const mark of marks) {
    mark.finding.mark = mark;
    const unit = mark.isLeaf && !mark.at && mark.finding.kind === "missing" && hosts.find((host) => host.affectedBy.includes(mark.finding))?.unit;
    if (!unit) continue;
    mark.at = { name: mark.name, level: 0, isAbsent: true, nodes: [], up: new Map(), down: new Map() };
    unit.leaves = [...unit.leaves, mark.at].sort(byName);
  }
  for (const mark of marks) if (mark.at && !mark.from) mark.at.mark ??= mark;
  return { ...data.fabric, switches, units, marks };
})();

function describeSwitch(one) {
  const cables = (neighbours) => [...neighbours.values()].reduce((sum, count) => sum + count, 0);
  if (one.isAbsent) return `${one.name}: absent`;
  return `${one.name}: ` + [one.nodes.length && countOf(one.nodes.length, fabric.knowsCables ? "adapter" : "host"),
    ...(fabric.knowsCables ? [one.down.size && countOf(cables(one.down), "downlink"), one.up.size && countOf(cables(one.up), "uplink")]
      : [one.down.size && `${one.down.size} below`])].filter(Boolean).join(", ");
}

// Where everything goes: a row for each upper tier, and under them a column for each unit.
function fabricLayout(width) {
  const [ROW, NODE, MOST_COLUMNS, MOST_IN_ROW] = [17, 8, 32, 128];
  const boxes = new Map();
  const captions = [];
  let y = 0;
  const tiers = [...groupBy(fabric.switches.filter((one) => one.level > 0), (one) => one.level)].sort(([one], [other]) => other - one);
  for (const [level, tier] of tiers) {
    const rows = Math.ceil(tier.length / MOST_IN_ROW);
    const perRow = Math.ceil(tier.length / rows);
    const slot = Math.min(160, width / perRow);
    captions.push([y + 10, `${level === 1 ? "Spines" : `Tier ${level + 1}`}: ${tier.length}`]);
    y += 18;
    tier.sort(byName).forEach((one, at) => boxes.set(one, {
      x: (width - slot * perRow) / 2 + Math.floor(at / rows) * slot + 1, y: y + (at % rows) * ROW, width: slot - (slot > 40 ? 6 : 2), height: ROW - 2 }));
    y += rows * ROW + 44;
  }
  const perBand = Math.min(fabric.units.length, MOST_COLUMNS);
  const slot = Math.min(160, width / perBand);
  const across = Math.floor((slot - 4) / NODE);
  captions.push([y + 10, `Leaves: ${fabric.switches.filter((one) => one.level === 0).length}`]);
  for (let first = 0; first < fabric.units.length; first += perBand) {
    const band = fabric.units.slice(first, first + perBand);
    y += 18;
    const hostsY = y + Math.max(...band.map((unit) => unit.leaves.length)) * ROW + 8;
    band.forEach((unit, column) => {
      const x = (width - slot * perBand) / 2 + column * slot + 2;
      unit.leaves.forEach((leaf, row) => boxes.set(leaf, { x, y: y + row * ROW, width: slot - 5, height: ROW - 2 }));
      unit.nodes.forEach((node, at) => boxes.set(node, { x: x + (at % across) * NODE, y: hostsY + Math.floor(at / across) * NODE, width: NODE - 1, height: NODE - 1 }));
    });
    y = hostsY + Math.max(...band.map((unit) => Math.ceil(unit.nodes.length / across))) * NODE;
  }
  return { boxes, captions, height: y + 4, isOneBand: fabric.units.length <= perBand };
}

function fabricOverview(onChoose) {
  const [WIDTH, MOST_WIRES] = [Math.max(fitted(1150), Math.min(1150, 60 * fabric.units.length)), 3000];
  const { boxes, captions, height, isOneBand } = fabricLayout(WIDTH);
  const middle = (box) => (box.x + box.width / 2).toFixed(1);
  const wire = (lower, upper) => `M${middle(lower)} ${lower.y}L${middle(upper)} ${upper.y + upper.height}`;
  // Healthy cables are drawn once for each unit, or they would hide the rest.
  const wires = new Set([...(isOneBand ? fabric.units : []).map((unit) => [unit.leaves[0], unit.leaves]), ...fabric.switches.filter((one) => one.level > 0).map((one) => [one, [one]])]
    .flatMap(([start, members]) => members.flatMap((one) => [...one.up.keys()].filter((above) => above.level > one.level).map((above) => wire(boxes.get(start), boxes.get(above))))));
  // Traffic may show that a spine is at fault, and not which.
  const spineTone = fabric.marks.find((mark) => mark.isSpine && !mark.at)?.finding.severity;
  const shapeOf = ([one, box]) => {
    if (!one.up) {
      const square = svg(`rect.node${one.verdict ? `.${toneOfHost(one)}` : ""}`, box, svg("title", one.verdict ? `${one.name}: ${one.verdict}` : `${one.name}: not in this run`));
      return one.verdict ? svg("a", { href: `#host-${one.index + 1}`, tabindex: -1 }, square) : square;
    }
    const tone = one.mark?.finding.severity;
    const letters = Math.floor((box.width - (tone ? 16 : 4)) / 5.8);
    const isSuspect = !tone && one.level === 1 && spineTone;
    return svg("g.switch", { "data-switch": one.name, onclick: () => one.isAbsent || onChoose(one) },
      svg(`rect.box${one.isAbsent || isSuspect ? ".ghost" : ""}${markedClass(tone ?? (isSuspect || undefined))}`, { ...box, rx: 2 }), svg("title", describeSwitch(one)),
      svg(`text.middle.tiny${markedClass(tone)}`, { x: middle(box), y: box.y + 11 }, `${MARKS[tone] ?? ""} ${letters >= 7 ? tail(one.name, letters) : ""}`));
  };
  const cables = fabric.marks.filter((mark) => mark.at && mark.from).map((mark) => {
    const [upper, lower] = [boxes.get(mark.at), boxes.get(mark.from)];
    const ends = [upper, lower].filter(Boolean);
    return svg("g.switch", { onclick: () => onChoose(focusOf(mark)) }, svg("title", mark.name),
      lower && svg(`path.cable${markedClass(mark.finding.severity)}`, { d: wire(lower, upper) }),
      ends.map((box) => svg(`circle.cell${markedClass(mark.finding.severity)}`, { cx: middle(box), cy: box === upper ? box.y + box.height : box.y, r: 3 })));
  });
  // Boxes too small for a name get one beside them, where there is room.
  const taken = [];
  const labels = fabric.marks.filter((mark) => mark.at && boxes.get(mark.at).width < 60).map((mark) => {
    const named = mark.from && boxes.has(mark.from) ? mark.from : mark.at;
    const box = boxes.get(named);
    const [text, y] = [tail(named.name, 24), box.y + box.height / 2 + 4];
    const x = box.x + box.width + 7 * text.length < WIDTH ? box.x + box.width + 3 : box.x - 7 * text.length;
    if (taken.some(([left, right, row]) => Math.abs(row - y) < 12 && x < right && left < x + 7 * text.length)) return null;
    taken.push([x, x + 7 * text.length, y]);
    return svg(`text.halo${markedClass(mark.finding.severity)}`, { x, y, "pointer-events": "none" }, text);
  });
  return scroller(withKeys(drawing(WIDTH, height, "The fabric",
    wires.size <= MOST_WIRES && svg("path.mesh", { d: [...wires].join(""), opacity: wires.size > 300 ? 0.25 : 0.6 }),
    [...boxes].map(shapeOf), captions.map(([y, text]) => svg("text.halo", { x: 0, y }, text)), cables, labels), "[data-switch]"));
}

// The switch whose own drawing shows a mark best.
const focusOf = (mark) => (mark.from?.up ? mark.from : mark.at);

// How many cables most switches beside this one have to each switch above.
function usualUplinks(one) {
  const peers = [...new Set([...one.up.keys()].flatMap((above) => [...above.down.keys()]))].filter((peer) => peer.level === one.level);
  const uppers = new Set(peers.flatMap((peer) => [...peer.up.keys()]));
  return new Map([...uppers].map((above) => [above, Math.ceil(spreadOf(peers.map((peer) => peer.up.get(above) ?? 0)).median)]));
}

function switchDrawing(one) {
  const [WIDTH, MOST_IN_ROW] = [1100, 72];
  const tone = one.mark?.finding.severity;
  const usual = one.mark?.finding.kind === "missing" ? usualUplinks(one) : new Map();
  const markOf = (other) => fabric.marks.find((mark) => (mark.at === one && mark.from === other) || (mark.at === other && mark.from === one));
  const marked = fabric.marks.filter((mark) => mark.at === one && mark.from).map((mark) => mark.from);
  const chosen = (items) => [...new Set(items)].sort((left, right) => !markOf(left) - !markOf(right)).slice(0, MOST_IN_ROW).sort(byName);
  const rows = [chosen([...one.up.keys(), ...[...usual.keys()].filter((above) => usual.get(above))]),
    chosen([...one.down.keys(), ...marked, ...one.nodes])];
  const depthOf = (row) => (row.length ? 5.8 * Math.min(24, Math.max(...row.map((other) => other.name.length))) * 0.72 + 100 : 4);
  const [centre, height] = [depthOf(rows[0]), depthOf(rows[0]) + 26 + depthOf(rows[1])];
  const side = (row, isAbove) => row.map((other, at) => {
    const slot = Math.min(70, (WIDTH - 200) / row.length);
    const x = WIDTH / 2 + (at + 0.5 - row.length / 2) * slot;
    const [start, end] = isAbove ? [centre, centre - 80] : [centre + 26, centre + 106];
    const [count, wanted] = [(isAbove ? one.up : one.down).get(other) ?? 0, isAbove ? usual.get(other) : 0];
    const mark = markOf(other);
    const own = mark?.finding.severity ?? (count < wanted ? tone : undefined);
    const text = mark?.ports ? `ports ${mark.ports.join("–")}` : count < wanted ? `${count} of ${wanted}` : mark ? "missing" : count > 1 && slot > 24 && `×${count}`;
    return [svg(`path.wire${markedClass(own)}`, { d: `M${WIDTH / 2 + (x - WIDTH / 2) * 0.2} ${start}L${x} ${end}` }),
      svg(own ? `circle.cell${markedClass(own)}` : "circle.dot", { cx: x, cy: end, r: 4 }),
      svg(`text.tiny${markedClass(own)}`, { transform: `translate(${x + 3} ${end + (isAbove ? -7 : 12)}) rotate(${isAbove ? -45 : 45})` }, tail(other.name, 24)),
      text && svg(`text.middle.halo.tiny${markedClass(own)}`, { x: x - (x - WIDTH / 2) * 0.2, y: end + (isAbove ? 24 : -17) }, own ? `${MARKS[own]} ${text}` : text)];
  });
  return scroller(drawing(WIDTH, height, `The cables of ${one.name}`, side(rows[0], true), side(rows[1], false),
    svg(`rect.box${markedClass(tone)}`, { x: WIDTH / 2 - 130, y: centre, width: 260, height: 26, rx: 4 }),
    svg(`text.middle.strong${markedClass(tone)}`, { x: WIDTH / 2, y: centre + 17 }, `${MARKS[tone] ?? ""} ${tail(one.name, 34)}`)));
}

const switchCard = (one) => card(describeSwitch(one), "", switchDrawing(one));

function fabricEvidence(mark) {
  const focus = focusOf(mark);
  return wide(focus && !focus.isAbsent ? switchCard(focus) : card("The fabric", "", fabricOverview(() => {})));
}

function fabricSection() {
  const closeUp = html("div");
  const choose = (one) => closeUp.replaceChildren(switchCard(one));
  const first = fabric.marks.map(focusOf).find((one) => one && !one.isAbsent);
  if (first) choose(first);
  return [card(`From ${fabric.origin}`, "", fabricOverview(choose),
    note("Each column is a unit: its leaves, and under them its hosts, coloured as under Fleet. ✕ fails, ▲ warns, and a dashed box is absent or suspected. Click a switch for its cables.",
      !fabric.knowsCables && " This is Slurm's view, which need not show the real spines or cables.")), closeUp];
}
