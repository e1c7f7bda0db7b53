// What opens under a finding, and over a clicked result.

// Tests between trays are named for their GPUs. One map of each kind shows the worst pair of every two trays.
const pairKey = (result) => (testOf(result).suite === "nvlink" ? testOf(result).like : `${testOf(result).suite} ${testOf(result).name}`);
const pairResults = groupBy(groups.filter((group) => group.hosts.length === 2).flatMap(resultsOf), pairKey);

function peersCard(result, focus) {
  const kind = kindOf(result);
  if (!kind || kind.count < 3 || !isMeasured(result)) return null;
  return card(`Among ${countOf(kind.count, "peer")}`, kindName(kind), histogram(kind, focus.filter((other) => kindOf(other) === kind)));
}

// A result that the finding faults, among its peers and its neighbours.
function speedCards(result, results) {
  const group = groupOf(result);
  const { suite, cell: [table] } = testOf(result);
  const neighbours = resultsOf(group).filter((other) => testOf(other).suite === suite && testOf(other).cell[0] === table);
  const sweep = sweeps.find((candidate) => candidate.includes(kindOf(result)));
  return [peersCard(result, [result, ...results]), table && group.hosts.length === 1 && neighbours.length > 1 && gridCard(neighbours), sweep && sweepCard(sweep, results, 540)];
}

function pairCard(result) {
  const { suite, name, unit } = testOf(result);
  const pairs = groupOf(result).hosts.length === 2 && !isOneHost ? pairResults.get(pairKey(result)) : [];
  return pairs.length > 1 && wide(card(suite === "nvlink" ? pairKey(result) : name, unitText(unit), pairMap(pairs)));
}

function evidenceOf(finding) {
  const { host, results } = finding;
  const topology = host && finding.part && topologyDrawing(host, [finding]);
  const links = [host, finding.peer].filter((named) => shownHosts.includes(named)).map((named) => [" ", html("span", "See all results of ", hostLink(named), ".")]);
  const footer = note(html("a", { href: `#finding-${finding.number}` }, "Link to this finding"), ".", links);
  const readings = readingsCard(finding);
  // A test that only read a counter has no figure to show.
  const faulted = results.filter((result) => toneOf(result) && !finding.sound.has(result));
  const shown = faulted.find((result) => kindOf(result)?.judged && isMeasured(result)) ?? faulted[0];
  const lines = host?.groups.flatMap(resultsOf).flatMap(seriesOf) ?? [];
  const named = new Set(lines.filter((line) => findingOfLine(line) === finding).map((line) => line.name));
  const cards = [readings, seriesCards(lines.filter((line) => named.has(line.name)), 1100).map(wide),
    topology && wide(card(host.name, host.cpu, topology)), finding.mark && fabricEvidence(finding.mark)];
  if (shown !== undefined && !data.series[shown]) cards.push(speedCards(shown, faulted));
  const detailed = shown ?? (readings || named.size ? undefined : results[0]);
  if (detailed !== undefined) cards.push(card(testOf(detailed).name, testOf(detailed).suite, detailList(detailed, finding.part)));
  if (faulted.length > 1) {
    const count = finding.citedCount - (results.length - faulted.length);
    cards.push(wide(card(`${countOf(count, "result")} behind this finding`, "", resultTable(faulted, 6))));
  }
  if (shown !== undefined) cards.push(pairCard(shown));
  if (!results.length && !finding.mark && !readings) {
    cards.push(wide(html("p.empty", "This finding rests on what was discovered about the hosts and the job, not on a measurement.")));
  }
  const grid = html("div.cards", cards);
  const halves = [...grid.querySelectorAll(":scope > :not(.wide)")];
  if (halves.length % 2) wide(halves.at(-1));
  return html("div.evidence", grid, footer);
}

function showResult(result) {
  const finding = findingOf.get(result);
  const dialog = html("dialog", { onclose: () => dialog.remove(), onclick: (event) => event.target.closest("a, button") && dialog.close() },
    html("button", "Close"),
    html("div.stack", html("h3", testOf(result).name, html("small", testOf(result).suite)), detailList(result), peersCard(result, [result]),
      finding && html("p", badge(finding.severity), " ", findingLink(finding))));
  document.body.append(dialog);
  dialog.showModal();
}

function findingLink(finding) {
  const element = document.getElementById(`finding-${finding.number}`);
  const subject = `${finding.peer ? `${finding.host.name} ↔ ${finding.peer.name}` : finding.component || finding.part || finding.host?.name || "the run"}: `;
  return element ? html("a", { href: `#${element.id}` }, subject, [...element.querySelector(".message").cloneNode(true).childNodes])
    : `${subject}${finding.kind}; report.json has the rest`;
}

for (const element of document.querySelectorAll(".finding")) {
  element.fill = () => element.children.length > 1 || element.append(evidenceOf(findings[element.id.split("-")[1] - 1]));
  element.ontoggle = element.fill;
  element.firstElementChild.onclick = (event) => {
    // Selecting a serial number to copy it is not a click.
    if (event.detail > 0 && String(getSelection())) return event.preventDefault();
    element.fill();
    remember(element.id, !element.open);
  };
}

document.addEventListener("click", (event) => {
  const result = event.target.closest("[data-result]")?.dataset.result;
  if (result === undefined) return;
  event.preventDefault();
  showResult(Number(result));
});
