// Unpacks what page_data.cpp wrote. A result is an index into the typed arrays here; there may be a million.

const data = JSON.parse(document.getElementById("data").textContent);

const MANTISSAS = 9000;
const LEAST_EXPONENT = -12;
const EXPONENTS = 30;
const ZERO_CODE = 2 * EXPONENTS * MANTISSAS;
const FIRST_OUTCOME_CODE = ZERO_CODE + 2;
const SCALES = Array.from({ length: 2 * EXPONENTS }, (_, slot) =>
  (slot < EXPONENTS ? 1 : -1) * 10 ** ((slot % EXPONENTS) + LEAST_EXPONENT - 3));

function codeAt(text, index) {
  let code = 0;
  for (let at = 3 * index; at < 3 * index + 3; at++) {
    const letter = text.charCodeAt(at);
    code = 90 * code + letter - 35 - (letter > 60) - (letter > 92);
  }
  return code;
}

function decode(code) {
  if (code >= ZERO_CODE) return code === ZERO_CODE ? 0 : NaN;
  return (1000 + (code % MANTISSAS)) * SCALES[Math.floor(code / MANTISSAS)];
}

function range(first, count) {
  return Array.from({ length: count }, (_, index) => first + index);
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

function spreadOf(numbers) {
  const sorted = Float64Array.from(numbers).sort();
  const last = sorted.length - 1;
  return { least: sorted[0], most: sorted[last], median: (sorted[last >> 1] + sorted[(last + 1) >> 1]) / 2 };
}

const hosts = data.hosts.map(([name, verdict, shape, identities, guids], index) => ({
  ...data.shapes[shape], index, name: name.replaceAll("\n", "\\n"), verdict, identities, guids, groups: [], pairs: [], findings: [], affectedBy: [],
}));
// On a page for one host, the second stands for all the others, and the medians are the whole fleet's.
const isOneHost = data.medians !== null;
const shownHosts = isOneHost ? hosts.slice(0, 1) : hosts;

const resultCount = data.groups.reduce((sum, group) => sum + data.layouts[group[1]].length, 0);
const testIndexes = new Uint32Array(resultCount);
const groupIndexes = new Uint32Array(resultCount);
const values = new Float64Array(resultCount);  // NaN where nothing was measured.
const outcomes = new Map();

// The results of one set of hosts. `aside` says why some are kept out of the medians.
const groups = [];
for (const [members, layout, codes, aside] of data.groups) {
  const tests = data.layouts[layout];
  const previous = groups.at(-1);
  const first = previous ? previous.first + previous.count : 0;
  const group = { hosts: members.map((index) => hosts[index]), first, count: tests.length, aside };
  tests.forEach((test, index) => {
    const code = codeAt(codes, index);
    testIndexes[first + index] = test;
    groupIndexes[first + index] = groups.length;
    values[first + index] = decode(code);
    if (code >= FIRST_OUTCOME_CODE) outcomes.set(first + index, data.outcomes[code - FIRST_OUTCOME_CODE]);
  });
  if (members.length === 1) group.hosts[0].groups.push(group);
  if (members.length === 2) group.hosts.forEach((host) => host.pairs.push(group));
  groups.push(group);
}

const testOf = (result) => data.tests[testIndexes[result]];
const groupOf = (result) => groups[groupIndexes[result]];
const resultsOf = (group) => range(group.first, group.count);
const isMeasured = (result) => !Number.isNaN(values[result]);

const messageOf = (finding) => (finding.message ??= document.querySelector(`#finding-${finding.number} .message`)?.textContent ?? "");
const startsWord = (text, word) => ` ${text.toLowerCase().replace(/[^a-z0-9]+/g, " ")} `.includes(` ${word.toLowerCase().replace(/[^a-z0-9]+/g, " ")}`);

// Whether a finding's message is about one of the soak's series.
function namesSeries(finding, name) {
  const title = name === "gemm" ? "bf16 GEMM" : name.startsWith("gemm ") ? `${name.slice(5)} GEMM` : name === "SM clock" ? name : `the ${name}`;
  return ["slow", "throttled", "link_state"].includes(finding.kind) && startsWord(messageOf(finding).replace(/power (limit|cap|brake)/g, ""), title);
}

// The gravest finding that faults each result; failures come first.
const findingOf = new Map();
const findings = data.findings.map(([severity, kind, host, part, peer, citedCount, results, component, affected, sound], index) => {
  const finding = { number: index + 1, severity, kind, host: hosts[host], part, peer: hosts[peer], citedCount, results, component, sound: new Set(sound) };
  for (const result of results) {
    // A soak's value is that of its first series, and the finding may be about another.
    const [heading] = (isMeasured(result) && testOf(result).suite === "soak" && data.series[result]?.[0]) || [];
    const isAtFault = heading === undefined ? !finding.sound.has(result) : namesSeries(finding, testOf(result).unit === "TFLOP/s" ? "gemm" : data.headings[heading].name);
    if (isAtFault && !findingOf.has(result)) findingOf.set(result, finding);
  }
  for (const named of [finding.host, finding.peer]) named?.findings.push(finding);
  for (const index of affected) hosts[index].affectedBy.push(finding);
  return finding;
});

// Peers, as the judge groups them: the same kind of test and size, on one model of GPU.
const kinds = [];
const kindIndexes = new Int32Array(resultCount).fill(-1);
{
  const byKey = new Map();
  const kindsByModel = new Map();
  for (const group of groups) {
    const model = group.hosts[0].gpus[0]?.model ?? "";
    if (!kindsByModel.has(model)) kindsByModel.set(model, []);
    const kindOfTest = kindsByModel.get(model);
    for (let result = group.first; result < group.first + group.count; result++) {
      const test = testOf(result);
      if (!test.like) continue;
      let kind = kindOfTest[testIndexes[result]];
      if (!kind) {
        const key = JSON.stringify([test.like, test.bytes, test.unit, model]);
        if (!byKey.has(key)) byKey.set(key, (kinds[kinds.length] = { index: kinds.length, test, model, results: [] }));
        kind = kindOfTest[testIndexes[result]] = byKey.get(key);
        kind.judged ||= test.judged;
      }
      kindIndexes[result] = kind.index;
      if (!group.aside && isMeasured(result)) kind.results.push(result);
    }
  }
  const ofFleet = new Map(data.medians?.map(([like, bytes, unit, count, median]) => [JSON.stringify([like, bytes, unit]), { count, median }]));
  for (const kind of kinds) {
    const spread = (results) => spreadOf(results.map((result) => values[result]));
    // Where many are slow, the median of all would say less than the findings do.
    const sound = kind.results.filter((result) => !findingOf.has(result));
    Object.assign(kind, spread(kind.results), { count: kind.results.length }, sound.length > 0 && sound.length < kind.results.length && { median: spread(sound).median },
      ofFleet.get(JSON.stringify([kind.test.like, kind.test.bytes, kind.test.unit])));
  }
}
const kindOf = (result) => kinds[kindIndexes[result]];

// The speed against the median of its peers: -0.5 for half as fast. NaN where there are too few.
function gainOf(result) {
  const kind = kindOf(result);
  if (!kind || kind.count < 3 || !(kind.median > 0) || groupOf(result).aside.startsWith("without")) return NaN;
  return (kind.test.lowerIsBetter ? kind.median / values[result] : values[result] / kind.median) - 1;
}

function seriesOf(result) {
  return (data.series[result] ?? []).map(([heading, codes]) => {
    const { interval, merged } = data.headings[heading];
    const points = range(0, codes.length / 3).map((at) => [at * merged * interval, decode(codeAt(codes, at))]);
    // A blank is an interval in which no round ended, not a break in the load.
    return { ...data.headings[heading], result, points: points.filter(([, value]) => !Number.isNaN(value)) };
  });
}
