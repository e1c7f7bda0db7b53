// Charts, as SVG so that they print.

function niceTicks(least, most, count) {
  const rough = (most - least) / count || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.floor(least / step);
  return range(first, Math.max(2, Math.ceil(most / step) - first + 1)).map((index) => Number((index * step).toPrecision(12)));
}

const scaleOf = (from, to, start, end) => (value) => start + ((end - start) * (value - from)) / (to - from || 1);
const tickText = (value) => (Math.abs(value) >= 1e4 ? value.toLocaleString("en", { notation: "compact" }) : String(value));
const HUES = 8;

// lines: [{points, label, tone}]. band: [[x, least, most]]. xTicks: [[x, text]]. xText words an x for the readout.
function lineChart({ label, unit, lines, band = [], xTicks, xText, width: widest = 360 }) {
  const [width, height, left, right, top, bottom] = [fitted(widest), 190, 42, 22, 10, 22];
  const known = (points) => points.filter(([, y]) => !Number.isNaN(y));
  const points = known(lines.flatMap((line) => line.points).concat(band.map(([x, , most]) => [x, most])));
  if (!points.length) return note("No values were recorded.");
  const xs = spreadOf(points.map(([x]) => x));
  const ys = spreadOf(points.map(([, y]) => y));
  const yTicks = niceTicks(Math.min(0, ys.least), ys.most, 4);
  const toX = scaleOf(xs.least, xs.most, left, width - right);
  const toY = scaleOf(yTicks[0], yTicks.at(-1), height - bottom, top);
  const pathOf = (line) => known(line).map(([x, y], at) => `${at ? "L" : "M"}${toX(x).toFixed(1)} ${toY(y).toFixed(1)}`).join("")
    + (line.length === 1 ? `H${width - right}` : "");  // One point is the mean of the whole time.
  const classOf = (line) => markedClass(line.tone) || `.hue${lines.indexOf(line) % HUES}`;
  const nameOf = (line) => (line.tone ? `${MARKS[line.tone]} ${line.label}` : line.label);

  // The legend names the lines, where no label can lie across one, and gives their values under the pointer.
  const shownValues = lines.map(() => html("b"));
  const shownX = html("span.at");
  const cursor = svg("line.median", { y1: top, y2: height - bottom, visibility: "hidden" });
  const readOut = (pointer) => {
    const nearest = (list) => list.reduce((best, point) => (Math.abs(toX(point[0]) - pointer) < Math.abs(toX(best[0]) - pointer) ? point : best), list[0]);
    const [x] = nearest(points);
    for (const [name, value] of Object.entries({ x1: toX(x), x2: toX(x), visibility: "visible" })) cursor.setAttribute(name, value);
    shownX.textContent = `At ${xText(x)}${unit && `, in ${unitText(unit)}`}:`;
    lines.forEach((line, at) => (shownValues[at].textContent = formatValue(nearest(known(line.points))?.[1] ?? NaN)));
  };
  const chart = drawing(width, height, label,
    yTicks.map((y) => [svg("line.rule", { x1: left, x2: width - right, y1: toY(y), y2: toY(y) }),
      svg("text.end", { x: left - 6, y: toY(y) + 4 }, tickText(y))]),
    xTicks.filter(([x]) => x >= xs.least && x <= xs.most).map(([x, text]) => svg("text.middle", { x: toX(x), y: height - 5 }, text)),
    band.length > 0 && svg("path.band", { d: pathOf([...band.map(([x, least]) => [x, least]), ...band.map(([x, , most]) => [x, most]).reverse()]) }),
    [...lines.filter((line) => !line.tone), ...lines.filter((line) => line.tone)].map((line) =>
      svg(`path.trace${classOf(line)}`, { d: pathOf(line.points) }, svg("title", line.label))),
    cursor);
  const rest = () => {
    readOut(width);
    cursor.setAttribute("visibility", "hidden");
  };
  chart.onpointermove = chart.onpointerdown = (event) => {
    const box = chart.getBoundingClientRect();
    readOut(((event.clientX - box.x) * width) / box.width);
  };
  chart.onpointerleave = (event) => event.pointerType === "touch" || rest();
  rest();
  return [chart, html("div.legend", shownX, lines.map((line, at) => html(`span${classOf(line)}`, html("i"), nameOf(line), " ", shownValues[at])))];
}

// The kinds of one test at several sizes, smallest first.
const sweeps = [...groupBy(kinds.filter((kind) => kind.test.bytes && kind.results.length),
  (kind) => JSON.stringify([kind.test.like, kind.test.unit, kind.model])).values()]
  .filter((sweep) => sweep.length > 1)
  .map((sweep) => sweep.sort((one, other) => one.test.bytes - other.test.bytes));

// The median and range of peers against size, with a line for each marked one.
function sweepCard(sweep, focus = [...findingOf.keys()], width) {
  const MOST_MARKED = 12;
  const xOf = (kind) => Math.log2(kind.test.bytes);
  const pathKey = (result) => `${groupIndexes[result]} ${testOf(result).parts}`;
  const inSweep = new Set(sweep);
  const cited = focus.filter((result) => inSweep.has(kindOf(result)) && isMeasured(result) && !groupOf(result).aside);
  const marked = [...groupBy(cited, pathKey)].slice(0, MOST_MARKED).map(([key, [first]]) => ({
    label: labelOf(first),
    tone: toneOf(first),
    points: [...groupBy(resultsOf(groupOf(first)).filter((result) => inSweep.has(kindOf(result)) && pathKey(result) === key), kindOf)]
      .map(([kind, [result]]) => [xOf(kind), values[result]]).sort(([one], [other]) => one - other),
  }));
  const members = Math.max(...sweep.map((kind) => kind.count));
  const step = Math.ceil(sweep.length / (fitted(360) < 360 ? 4 : 5));
  const { like, unit } = sweep[0].test;
  return card(like, unitText(unit),
    lineChart({
      label: `${like} against size`,
      unit,
      width,
      xText: (x) => formatBytes(2 ** x),
      lines: [{ label: members > 1 ? "median" : placeOf(sweep[0].results[0]), points: sweep.map((kind) => [xOf(kind), kind.median]) }, ...marked],
      band: sweep.map((kind) => [xOf(kind), kind.least, kind.most]),
      xTicks: sweep.filter((_, at) => (sweep.length - 1 - at) % step === 0).map((kind) => [xOf(kind), formatBytes(kind.test.bytes)]),
    }),
    members > 1 && note((isOneHost ? "The median is the fleet's, and the band is this host's range." : `The band is the range of ${countOf(members, "result")}.`)));
}

// The finding that faults one line of a soak. A host's all-reduce is the same on all its GPUs.
function findingOfLine({ result, name, gpu, nic }) {
  const part = gpu !== null ? `gpu${gpu}` : nic !== null ? `nic${nic}` : undefined;
  return groupOf(result).hosts[0].findings.find((finding) => (part === undefined ? finding.results.includes(result) : finding.part === part || !finding.part)
    && namesSeries(finding, name));
}

// One chart for each quantity in these lines.
function seriesCards(allLines, width) {
  return [...groupBy(allLines, (line) => `${line.name} ${line.unit}`).values()].map((lines) => {
    const end = Math.max(...lines.map((line) => line.points.at(-1)?.[0] ?? 0));
    const [scale, unit] = end >= 3 * 3600 ? [3600, "h"] : end >= 300 ? [60, "min"] : [1, "s"];
    const merged = Math.max(...lines.map((line) => line.merged));
    const nameOf = ({ result, gpu, nic }) => (gpu !== null ? `gpu${gpu}` : nic !== null ? `nic${nic}` : labelOf(result));
    return card(lines[0].name === "gemm" ? "gemm bf16" : lines[0].name, unitText(lines[0].unit),
      lineChart({
        label: `${lines[0].name} over time`,
        unit: lines[0].unit,
        width,
        lines: lines.map((line) => ({ points: line.points, tone: findingOfLine(line)?.severity, label: nameOf(line) })),
        xTicks: niceTicks(0, end / scale, 4).map((time) => [time * scale, `${time} ${unit}`]),
        xText: (time) => `${Number((time / scale).toPrecision(3))} ${unit}`,
      }),
      merged > 1 && note(`Points are means of up to ${merged} readings; report.json has them all.`));
  });
}

// Where some results stand among their peers.
function histogram(kind, focus) {
  const [width, height, margin, base, bins] = [fitted(540), 150, 20, 112, 60];
  const shown = focus.filter(isMeasured);
  const ticks = niceTicks(Math.min(0, kind.least || 0), Math.max(kind.most || 0, kind.median, ...shown.map((result) => values[result])) * 1.02, width < 400 ? 4 : 6);
  const toX = scaleOf(ticks[0], ticks.at(-1), margin, width - margin);
  const binWidth = (width - 2 * margin) / bins;
  const counts = new Array(bins).fill(0);
  for (const result of kind.results) counts[Math.min(bins - 1, Math.floor((toX(values[result]) - margin) / binWidth))]++;
  const tallest = Math.max(...counts);
  const anchor = (x) => (x > width - 110 ? ".end" : x < 110 ? "" : ".middle");
  const first = toX(values[shown[0]]);
  return drawing(width, height, `Histogram of ${kindName(kind)}`,
    counts.map((count, bin) => {
      const tall = Math.max(3, (72 * count) / tallest);
      return count > 0 && svg("rect.dot", { x: margin + bin * binWidth, y: base - tall, width: binWidth - 1, height: tall },
        svg("title", countOf(count, "result")));
    }),
    svg("line.rule", { x1: margin, x2: width - margin, y1: base, y2: base }),
    ticks.map((tick) => svg("text.middle", { x: toX(tick), y: base + 15 }, tickText(tick))),
    svg("text.middle", { x: width / 2, y: base + 33 }, unitText(kind.test.unit) + (kind.test.lowerIsBetter ? ", lower is better" : "")),
    svg("line.median", { x1: toX(kind.median), x2: toX(kind.median), y1: 18, y2: base }),
    svg(`text.strong${anchor(toX(kind.median))}`, { x: toX(kind.median), y: 12 }, `median ${formatValue(kind.median)}`),
    shown.slice(0, 50).map((result) => svg(`path.pin${markedClass(toneOf(result))}`, { d: `M${toX(values[result])} ${base}V47l-4-8h8l-4 8` })),
    shown.length > 0 && svg(`text.strong.halo${anchor(first)}${markedClass(toneOf(shown[0]))}`, { x: first, y: 33 },
      `${shortText(shown[0])} ${labelOf(shown[0])}`));
}

// The lowest to the highest of a kind, on one scale for all kinds: from half the median's speed to 25% over.
function rangeBar(kind, tone) {
  const toX = scaleOf(0.5, 1.25, 2, 178);
  const [from, to] = [kind.least, kind.most]
    .map((value) => toX(Math.min(1.25, Math.max(0.5, (kind.test.lowerIsBetter ? kind.median / value : value / kind.median) || 1))))
    .sort((one, other) => one - other);
  return drawing(180, 14, "Range of speeds around the median",
    svg("line.rule", { x1: 2, x2: 178, y1: 7, y2: 7 }),
    svg(tone ? `rect.cell${markedClass(tone)}` : "rect.dot", { x: from - 2, y: 3, width: to - from + 4, height: 8, rx: 2 }),
    svg("path.wire", { d: `M${toX(1)} 0V14` }));
}
