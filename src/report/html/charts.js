// Charts, as SVG so that they print.

function niceTicks(least, most, count) {
  const rough = (most - least) / count || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.floor(least / step);
  return range(first, Math.max(2, Math.ceil(most / step) - first + 1)).map((index) => Number((index * step).toPrecision(12)));
}

const scaleOf = (from, to, start, end) => (value) => start + ((end - start) * (value - from)) / (to - from || 1);
const tickText = (value) => (Math.abs(value) >= 1e4 ? formatValue(value) : String(value));

// lines: [{points, label, tone, style}]. band: [[x, least, most]]. xTicks: [[x, text]].
function lineChart({ label, lines, band = [], xTicks, width = 360 }) {
  const [height, left, right, top, bottom] = [190, 42, 22, 10, 22];
  const points = lines.flatMap((line) => line.points).concat(band.map(([x, , most]) => [x, most])).filter(([, y]) => !Number.isNaN(y));
  if (!points.length) return note("No values.");
  const xs = spreadOf(points.map(([x]) => x));
  const ys = spreadOf(points.map(([, y]) => y));
  const yTicks = niceTicks(Math.min(0, ys.least), ys.most, 4);
  const toX = scaleOf(xs.least, xs.most, left, width - right);
  const toY = scaleOf(yTicks[0], yTicks.at(-1), height - bottom, top);
  const pathOf = (line) => line.filter(([, y]) => !Number.isNaN(y)).map(([x, y], at) => `${at ? "L" : "M"}${toX(x).toFixed(1)} ${toY(y).toFixed(1)}`).join("")
    + (line.length === 1 ? `H${width - right}` : "");  // One point is the mean of the whole time.

  const marked = lines.filter((line) => line.tone);
  const labelHeights = [];
  const labels = marked.map((line) => {
    const [x, y] = line.points.findLast(([, value]) => !Number.isNaN(value)) ?? [];
    const at = toY(y) + (toY(y) > height - bottom - 18 ? -16 : 14);
    if (x === undefined || labelHeights.some((other) => Math.abs(other - at) < 12)) return null;
    labelHeights.push(at);
    return svg(`text.end.halo${markedClass(line.tone)}`, { x: Math.max(toX(x), width / 2), y: at },
      `${MARKS[line.tone]} ${line.label}`);
  });
  return drawing(width, height, label,
    yTicks.map((y) => [svg("line.rule", { x1: left, x2: width - right, y1: toY(y), y2: toY(y) }),
      svg("text.end", { x: left - 6, y: toY(y) + 4 }, tickText(y))]),
    xTicks.filter(([x]) => x <= xs.most).map(([x, text]) => svg("text.middle", { x: toX(x), y: height - 5 }, text)),
    band.length > 0 && svg("path.band", { d: pathOf([...band.map(([x, least]) => [x, least]), ...band.map(([x, , most]) => [x, most]).reverse()]) }),
    [...lines.filter((line) => !line.tone), ...marked].map((line) =>
      svg(`path.${line.style ?? "trace"}${markedClass(line.tone)}`, { d: pathOf(line.points) }, svg("title", line.label))),
    labels,
    marked.length > labelHeights.length && svg("text.end", { x: width - right, y: top - 2 }, `${marked.length} marked`));
}

// The kinds of one test at several sizes, smallest first.
const sweeps = [...groupBy(kinds.filter((kind) => kind.test.bytes && kind.results.length),
  (kind) => JSON.stringify([kind.test.like, kind.test.unit, kind.model])).values()]
  .filter((sweep) => sweep.length > 1)
  .map((sweep) => sweep.sort((one, other) => one.test.bytes - other.test.bytes));

// The median and range of like results against size, with a line for each marked one.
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
  const members = Math.max(...sweep.map((kind) => kind.results.length));
  const step = Math.ceil(sweep.length / 5);
  const { like, unit } = sweep[0].test;
  return card(like, unit,
    lineChart({
      label: `${like} against size`,
      width,
      lines: [{ label: "median", points: sweep.map((kind) => [xOf(kind), kind.median]) }, ...marked],
      band: sweep.map((kind) => [xOf(kind), kind.least, kind.most]),
      xTicks: sweep.filter((_, at) => (sweep.length - 1 - at) % step === 0).map((kind) => [xOf(kind), formatBytes(kind.test.bytes)]),
    }),
    note(members > 1 ? `Median and range of ${countOf(members, "result")}: ` : `${placeOf(sweep[0].results[0])}: `,
      `${formatValue(sweep.at(-1).median)} ${unit} at ${formatBytes(sweep.at(-1).test.bytes)}.`));
}

// One chart for each quantity that the results recorded over time.
function seriesCards(results, width) {
  return [...groupBy(results.flatMap(seriesOf), (line) => `${line.name} ${line.unit}`).values()].map((lines) => {
    const end = Math.max(...lines.map((line) => line.points.at(-1)?.[0] ?? 0));
    const [scale, unit] = end >= 3 * 3600 ? [3600, "h"] : end >= 300 ? [60, "min"] : [1, "s"];
    const merged = Math.max(...lines.map((line) => line.merged));
    return card(lines[0].name, lines[0].unit,
      lineChart({
        label: `${lines[0].name} over time`,
        width,
        lines: lines.map(({ result, gpu, points }) => {
          const named = ({ part, results: cited }) => part === `gpu${gpu}` && cited.includes(result);
          const tone = gpu === null ? toneOf(result) : groupOf(result).hosts[0].findings.find(named)?.severity;
          return { points, tone, label: gpu === null ? labelOf(result) : `gpu${gpu}`, style: lines.length > 1 && !tone ? "trace.faint" : "trace" };
        }),
        xTicks: niceTicks(0, end / scale, 4).map((time) => [time * scale, `${time} ${unit}`]),
      }),
      merged > 1 && note(`Points are means of up to ${merged} readings; report.json has them all.`));
  });
}

// Where some results stand among all their like.
function histogram(kind, focus) {
  const [width, height, margin, base, bins] = [540, 150, 20, 112, 60];
  const shown = focus.filter(isMeasured);
  const ticks = niceTicks(Math.min(0, kind.least), Math.max(kind.most, ...shown.map((result) => values[result])) * 1.02, 6);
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
    svg("text.middle", { x: width / 2, y: base + 33 }, kind.test.unit + (kind.test.lowerIsBetter ? ", lower is better" : "")),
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
