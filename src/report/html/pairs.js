// Heat maps of the tests between two hosts.

const unitOrder = (host) => host.unit?.index ?? Number.MAX_SAFE_INTEGER;

// Units against units, for a fleet whose hosts are too many to show. Each cell is its worst pair.
function unitMap(results) {
  const MOST_UNITS = 64;
  const worst = worstFirst(results).filter((result) => groupOf(result).hosts.every((host) => host.unit));
  const unitsOf = (result) => groupOf(result).hosts.map((host) => host.unit);
  const units = [...new Set(worst.flatMap(unitsOf))].slice(0, MOST_UNITS).sort((one, other) => one.index - other.index);
  if (units.length < 2) return null;
  const places = new Map(units.map((unit, place) => [unit, place]));
  const side = Math.min(22, Math.floor(800 / units.length));
  const margin = 12 + 6.2 * Math.max(...units.map((unit) => tail(unit.name, 24).length));
  const heatOf = heatScale(results);
  const cells = new Map();
  for (const result of worst.reverse()) {
    const [row, column] = unitsOf(result).map((unit) => places.get(unit));
    if (row !== undefined && column !== undefined) cells.set(row * MOST_UNITS + column, result).set(column * MOST_UNITS + row, result);
  }
  const cell = ([place, result]) => {
    const [x, y, tone] = [margin + (place % MOST_UNITS) * side, margin + Math.floor(place / MOST_UNITS) * side, toneOf(result)];
    const style = tone ? undefined : `fill:${isMeasured(result) ? heatOf(result) : "none"}`;
    return [svg(`rect.cell${markedClass(tone)}`, { x, y, width: side - 1, height: side - 1, rx: 2, style, "data-result": result }, svg("title", tooltipOf(result))),
      tone && svg(`text.on-cell.middle.tiny${markedClass(tone)}`, { x: x + (side - 1) / 2, y: y + side / 2 + 3 }, MARKS[tone])];
  };
  const end = margin + side * units.length;
  return [scroller(withKeys(drawing(end, end, "Heat map of leaves",
    svg("rect.blank", { x: margin, y: margin, width: end - margin - 1, height: end - margin - 1, rx: 2, opacity: 0.6 }),
    units.map((unit, place) => svg("text.tiny", { transform: `translate(${margin + (place + 0.5) * side + 3} ${margin - 6}) rotate(-90)` }, tail(unit.name, 24))),
    [...cells].map(cell),
    pinnedNames(margin, end, units.map((unit, place) => svg("text.end.tiny", { x: margin - 6, y: margin + (place + 0.5) * side + 3 }, tail(unit.name, 24))))))),
  note("Each cell is the worst pair between the hosts of two leaves, or of two units of leaves.")];
}

// Hosts against hosts. A large fleet is cut to the hosts of its worst pairs.
function pairMap(results) {
  const MOST_HOSTS = 64;
  const members = new Set();
  for (const result of worstFirst(results)) {
    const added = groupOf(result).hosts.filter((host) => !members.has(host));
    if (members.size + added.length <= MOST_HOSTS) added.forEach((host) => members.add(host));
  }
  const shown = [...members].sort((one, other) => unitOrder(one) - unitOrder(other) || one.index - other.index);
  const byUnit = fabric ? [...groupBy(shown, (host) => host.unit)] : [];
  const places = new Map(shown.map((host, place) => [host, place]));
  const labelled = shown.length <= 18;
  const [across, down] = labelled ? [shown.length <= 8 ? 64 : 46, 24] : Array(2).fill(Math.min(22, Math.floor(800 / shown.length)));
  const nameOf = (host) => (host.name.length > 20 ? `…${host.name.slice(-19)}` : host.name);
  const margin = 12 + 6.2 * Math.max(...shown.map((host) => nameOf(host).length));
  const top = labelled ? 0.72 * margin + 6 : margin;
  const heatOf = heatScale(results);
  const cells = new Map();
  // A pair measured one way only fills both of its cells. Marked results are placed last, to stay on top.
  for (const mirrored of [true, false]) {
    for (const result of worstFirst(results).reverse()) {
      const [row, column] = groupOf(result).hosts.map((host) => places.get(host));
      if (row !== undefined && column !== undefined) cells.set(mirrored ? `${column} ${row}` : `${row} ${column}`, result);
    }
  }
  const cell = ([place, result]) => {
    const [row, column] = place.split(" ").map(Number);
    const [x, y, tone] = [margin + column * across, top + row * down, toneOf(result)];
    const fill = tone ? undefined : `fill:${isMeasured(result) ? heatOf(result) : "none"}`;
    const text = !labelled ? MARKS[tone] : tone && !isMeasured(result) ? MARKS[tone] : shortText(result).replace(" ", "");
    return [svg(`rect.cell${markedClass(tone)}`, { x, y, width: across - 1, height: down - 1, rx: 2, style: fill, "data-result": result },
      svg("title", tooltipOf(result))),
    text && svg(`text.on-cell.middle.tiny${markedClass(tone)}`, { x: x + (across - 1) / 2, y: y + down / 2 + 3 }, text)];
  };
  const allHosts = new Set(results.flatMap((result) => groupOf(result).hosts)).size;
  const [right, bottom] = [margin + across * shown.length, top + down * shown.length];
  const divider = ([unit, [first, ...rest]]) => {
    const place = places.get(first);
    return [place > 0 && svg("path.divider", { d: `M${margin} ${top + place * down - 0.5}H${right}M${margin + place * across - 0.5} ${top}V${bottom}` }),
      svg("text.tiny.unit", { x: right + 6, y: top + (place + (rest.length + 1) / 2) * down + 3 }, tail(unit?.name ?? "not in the fabric", 24))];
  };
  return [allHosts > shown.length && fabric && unitMap(results), scroller(withKeys(drawing(right + (fabric ? 150 : labelled ? 30 : 0), top + down * shown.length, "Heat map of host pairs",
    svg("rect.blank", { x: margin, y: top, width: across * shown.length - 1, height: down * shown.length - 1, rx: 2, opacity: 0.6 }),
    shown.map((host, place) =>
      svg("text.tiny", { transform: `translate(${margin + (place + 0.5) * across + (labelled ? -4 : 3)} ${top - 6}) rotate(${labelled ? -45 : -90})` }, nameOf(host))),
    [...cells].map(cell), byUnit.map(divider),
    pinnedNames(margin - 3, bottom, shown.map((host, place) => svg("text.end.tiny", { x: margin - 6, y: top + (place + 0.5) * down + 3 }, nameOf(host))))))),
  note("A deeper blue is faster; ✕ fails, ▲ warns, ? did not finish. An empty cell is a pair that was not tested. ",
    fabric && "Hosts are grouped by their leaves. ",
    allHosts > shown.length && `Of ${countOf(allHosts, "host")}, these are the ${shown.length} with the worst pairs.`)];
}
