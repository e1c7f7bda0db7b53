// The sections under the findings.

const toneOfHost = (host) => (host.verdict === "pass" && host.findings.some((finding) => finding.severity === "warn") ? "warn" : host.verdict);

function fillSection(id, ...content) {
  const section = document.getElementById(id);
  section.append(html("div.stack", content));
  section.hidden = false;
}

function hostTiles() {
  const MOST_NAMED = 160;
  const tileOf = (host, named) => html(`a.tile.${toneOfHost(host)}`, { href: `#host-${host.index + 1}`, title: `${host.name}: ${host.verdict}` },
    html("b", MARKS[toneOfHost(host)]), named && host.name);
  const longest = Math.min(28, Math.max(...hosts.map((host) => host.name.length)));
  const named = (list) => html("div.tiles", { style: `--tile:${38 + 7 * longest}px` }, list.map((host) => tileOf(host, true)));
  const tiles = html("div.stack");
  const show = (search) => {
    const matches = (host) => [host.name, ...host.identities.flat(), ...host.guids].some((text) => text.toLowerCase().includes(search));
    const list = search ? hosts.filter(matches) : hosts;
    const notable = list.filter((host) => toneOfHost(host) !== "pass");
    if (!list.length) tiles.replaceChildren(note("No host matches."));
    else if (list.length <= MOST_NAMED) tiles.replaceChildren(named(list));
    else tiles.replaceChildren(named(notable.length <= MOST_NAMED ? notable : []), html("div.tiles.dense", list.map((host) => tileOf(host, false))));
  };
  show("");
  const WORDS = { fail: "fail", incomplete: "incomplete", warn: "pass with warnings", pass: "pass" };
  const byTone = groupBy(hosts, toneOfHost);
  const affected = hosts.filter((host) => [...host.affectedBy, ...host.findings.filter(({ peer }) => peer)].some(({ severity }) => severity === "fail")).length;
  return html("div.card.stack", html("div.controls",
    Object.keys(WORDS).filter((tone) => byTone.has(tone)).map((tone) => badge(tone, `${byTone.get(tone).length} ${WORDS[tone]}`)),
    hosts.length > 8 && html("input", { type: "search", placeholder: "Host, serial, UUID or GUID", "aria-label": "Find a host", style: "margin-left:auto", size: 26,
      oninput: (event) => show(event.target.value.trim().toLowerCase()) })), tiles,
  affected > 0 && note(`A fault between hosts affects ${countOf(affected, "host")}. It fails the run, and none of those hosts.`));
}

function spreadCard() {
  const tones = new Map([...findingOf].reverse().filter(([result]) => isMeasured(result)).map(([result, { severity }]) => [kindOf(result), severity]));
  const worstOf = (kind) => (kind.test.lowerIsBetter ? kind.most : kind.least);
  const shortfall = (kind) => Math.abs(worstOf(kind) / kind.median - 1) || 0;
  const compared = kinds.filter((kind) => kind.judged && kind.count >= 3 && kind.results.length > 0)
    .sort((one, other) => tones.has(other) - tones.has(one) || shortfall(other) - shortfall(one));
  if (!compared.length) return null;
  return card("Against peers", "the widest gaps first", listTable(
    ["Test", "Peers.number", "Median.number", "Worst.number", "Speed.number", "Range.tight", "Worst at"],
    compared.map((kind) => () => {
      const worst = kind.results.find((result) => values[result] === worstOf(kind));
      return [kindName(kind), kind.count.toLocaleString("en"), quantity(kind.median, kind.test.unit),
        html(`td.number${markedClass(toneOf(worst))}`, shortText(worst, true)), formatGain(gainOf(worst)), rangeBar(kind, tones.get(kind)),
        resultButton(worst, labelOf(worst))];
    }), 10), findingOf.size > 0 && note("A median leaves out the results that a finding faults."));
}

// options: [[text, render]]. `onPick` hears of the user's own choices.
function chooser(label, options, first, onPick) {
  const view = html("div.stack");
  const select = html("select", { "aria-label": label, autocomplete: "off", onchange: () => pick(select.selectedIndex) }, options.map(([text]) => html("option", text)));
  const choose = (index) => {
    select.selectedIndex = index;
    view.replaceChildren(...[options[index][1]()].flat(Infinity).filter(Boolean));
  };
  const pick = (index) => {
    choose(index);
    onPick?.(index);
  };
  choose(first);
  const step = (by) => () => pick((select.selectedIndex + by + options.length) % options.length);
  const controls = html("div.controls", select,
    options.length > 1 && [html("button", { onclick: step(-1), "aria-label": "Previous" }, "‹"), html("button", { onclick: step(1), "aria-label": "Next" }, "›")]);
  return { choose, elements: [controls, view] };
}

function pairSection() {
  const tests = [...pairResults.values()];
  const rank = tests.map((results) => results.filter((result) => findingOf.has(result)).length + (results.some((result) => testOf(result).judged) ? 0.5 : 0));
  const render = (results) => () => html("div.cards",
    wide(card(testOf(results[0]).name, unitText(testOf(results[0]).unit), pairMap(results))),
    wide(card("Worst pairs", "", resultTable(worstFirst(results), 5, { withName: false }))));
  const textOf = (results) => `${MARKS[toneOf(results.find((result) => findingOf.has(result)))] ?? ""} ${pairKey(results[0])}`;
  return chooser("Test", tests.map((results) => [textOf(results), render(results)]), rank.indexOf(Math.max(...rank))).elements;
}

function withPartners(host) {
  const shortfall = (result) => (toneOf(result) ? -10 : 0) + (testOf(result).judged ? -2 : 0) + (gainOf(result) || 0);
  const results = host.pairs.flatMap(resultsOf).sort((one, other) => shortfall(one) - shortfall(other));
  return results.length > 0 && fold(["with other hosts", html("small", countOf(results.length, "result"))], true,
    () => card("The worst first", "", resultTable(results, 8)));
}

function partsTable(host) {
  const code = (text) => text && html("code", text);
  return listTable(["Part.tight", "Model", "PCI.tight", "Serial or device", "UUID or GUID"], [
    ...host.gpus.map((gpu, at) => () => {
      const [uuid, serial] = host.identities[at] ?? [];
      return [`gpu${gpu.index}`, gpu.unseen ? `${gpu.model} (${gpu.unseen})` : gpu.model, code(gpu.pci), code(serial), code(uuid)];
    }),
    ...host.nics.map((nic, at) => () => [`nic${nic.index}`, nic.model, code(nic.pci), code(nic.device), code(host.guids[at])])], 64);
}

function hostView(host) {
  const listed = (list) => list.slice(0, 30).map((finding) => html("div", badge(finding.severity), " ", findingLink(finding)));
  const between = [...host.findings.filter((finding) => finding.peer), ...host.affectedBy];
  return [html("div.card.stack",
    html("h3", badge(host.verdict), " ", host.name, html("small", host.cpu)),
    listed(host.findings.filter((finding) => !finding.peer)),
    between.length > 0 && [html("p.between", `${between.length === 1 ? "This finding lies" : "These findings lie"} between hosts, and ${between.length === 1 ? "does" : "do"} not fail this one:`),
      listed(between)],
    topologyDrawing(host), host.noGpuReason && note(prose(host.noGpuReason)),
    host.gpus.length + host.nics.length > 0 && fold(html("small", "Serial numbers and addresses"), isOneHost, () => partsTable(host))),
  suiteFolds(host.groups.flatMap(resultsOf)), withPartners(host)];
}

function unmeasuredTable() {
  const ORDER = ["failed", "timed_out", "not_run", "not_applicable"];
  const TONES = { failed: "fail", timed_out: "fail", not_run: "incomplete" };
  // A bad part fails dozens of tests, each with its own wording, and its finding says it once.
  const causeOf = (result) => (outcomes.get(result)[0] === "failed" && findingOf.get(result)) || outcomes.get(result);
  const rows = [...groupBy(outcomes.keys(), (result) => testOf(result).suite).values()]
    .flatMap((ofSuite) => [...groupBy(ofSuite, causeOf).values()]).map((results) => [outcomes.get(results[0]), results])
    .sort(([[one]], [[other]]) => ORDER.indexOf(one) - ORDER.indexOf(other));
  if (!rows.length) return html("p.empty", resultCount ? "Every planned result was measured." : "Nothing has been measured.");
  const distinct = (results, textOf) => [...new Set(results.map(textOf))];
  return html("div.card", listTable(["Suite.tight", "Status.tight", "Why", "Tests.names", "Where.names", "Results.number"], rows.map(([[status, reason], results]) => () => [
    testOf(results[0]).suite, TONES[status] ? badge(TONES[status], status.replace("_", " ")) : "not applicable",
    status === "failed" && findingOf.has(results[0]) ? findingLink(findingOf.get(results[0])) : prose(reason),
    some(distinct(results, (result) => testOf(result).name), 2), some(distinct(results, placeOf)), results.length.toLocaleString("en")])));
}

let hostChooser;
if (hosts.length) {
  const spread = spreadCard();
  if (spread || !isOneHost) fillSection("fleet", !isOneHost && hostTiles(), spread);
  const first = findings.find((finding) => finding.host)?.host.index ?? 0;
  hostChooser = chooser("Host", shownHosts.map((host) => [`${MARKS[toneOfHost(host)]} ${host.name}`, () => hostView(host)]), first,
    (index) => remember(`host-${index + 1}`));
  fillSection("host", hostChooser.elements);
}
if (fabric) fillSection("fabric", fabricSection());
if (pairResults.size && !isOneHost) fillSection("pairs", pairSection());
if (sweeps.length) {
  const bySuite = [...groupBy(sweeps, (sweep) => sweep[0].test.suite)];
  fillSection("curves", bySuite.map(([suite, list]) =>
    fold([suite, html("small", countOf(list.length, "curve"))], list.length <= 24, () => html("div.cards.small", list.map((sweep) => sweepCard(sweep))))));
}
const wideGroups = groups.filter((group) => group.hosts.length > 2);
if (wideGroups.length) {
  const textOf = (group) => `${countOf(group.hosts.length, "host")}: ${some([...new Set(group.hosts)].map((host) => host.name), 3)}${group.aside && ` (${group.aside})`}`;
  const sizes = wideGroups.map((group) => group.hosts.length);
  fillSection("collectives", chooser("Hosts", wideGroups.map((group) => [textOf(group), () => suiteFolds(resultsOf(group))]),
    sizes.indexOf(Math.max(...sizes))).elements);
}
fillSection("unmeasured", unmeasuredTable());

document.querySelector("nav").append(...[...document.querySelectorAll("section:not([hidden], #not-checked)")].map((section) =>
  html("a", { href: `#${section.id}` }, section.firstElementChild.textContent.split(" and ")[0])));

// Paper cannot be clicked, so it lists every finding, and then gives the evidence of the first ten.
const printedEvidence = html("section", { id: "printed-evidence" });
document.getElementById("findings").after(printedEvidence);
let openedForPrint = [];
addEventListener("beforeprint", () => {
  printedEvidence.replaceChildren(...findings.slice(0, 10).flatMap((finding) =>
    [html("h2", "Evidence: ", document.querySelector(`#finding-${finding.number} .subject`).textContent), evidenceOf(finding)]));
  openedForPrint = [...document.querySelectorAll("details:not(.finding, [open])")];
  for (const element of openedForPrint) {
    element.fill?.();
    element.open = true;
  }
});
addEventListener("afterprint", () => openedForPrint.forEach((element) => (element.open = false)));
