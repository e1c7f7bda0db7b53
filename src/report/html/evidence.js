// What opens under a finding, and over a clicked result.

// Tests between trays are named for their GPUs. One map of each kind shows the worst pair of every two trays.
const pairKey = (result) => (testOf(result).suite === "nvlink" ? testOf(result).like : `${testOf(result).suite} ${testOf(result).name}`);
const pairResults = groupBy(groups.filter((group) => group.hosts.length === 2).flatMap(resultsOf), pairKey);

function likeCard(result, focus) {
  const kind = kindOf(result);
  if (!kind || kind.results.length < 3 || !isMeasured(result)) return null;
  return card(`Against ${countOf(kind.results.length, "like result")}`, kindName(kind),
    histogram(kind, focus.filter((other) => kindOf(other) === kind)));
}

function evidenceOf(finding) {
  const { host, results } = finding;
  const topology = host && finding.part && topologyDrawing(host, [finding]);
  const links = [host, finding.peer].filter(Boolean).map((named) => [" ", html("span", "All results of ", hostLink(named), ".")]);
  const footer = note(html("a", { href: `#finding-${finding.number}` }, "Link to this finding"), ".", links);
  const cards = [topology && wide(card(host.name, host.cpu, topology)), finding.mark && fabricEvidence(finding.mark)];
  if (results.length) {
    const [first] = results;
    const timed = results.find((result) => findingOf.has(result) && kindOf(result)?.judged && isMeasured(result)) ?? first;
    const group = groupOf(timed);
    const { suite, cell: [table], name, unit } = testOf(timed);
    const neighbours = resultsOf(group).filter((result) => testOf(result).suite === suite);
    const sweep = sweeps.find((candidate) => candidate.includes(kindOf(timed)));
    cards.push(likeCard(timed, [timed, ...results]),
      table && group.hosts.length === 1 && gridCard(neighbours.filter((result) => testOf(result).cell[0] === table)),
      sweep && sweepCard(sweep, results, 540),
      seriesCards(results.filter((result) => data.series[result]).slice(0, 1), 540),
      card(testOf(first).name, testOf(first).suite, detailList(first, finding.part)),
      results.length > 1 && wide(card(`${countOf(finding.citedCount, "result")} behind this finding`, "", resultTable(results, 6))),
      group.hosts.length === 2 && pairResults.get(pairKey(timed)).length > 1 && wide(card(suite === "nvlink" ? pairKey(timed) : name, unit, pairMap(pairResults.get(pairKey(timed))))));
  } else if (!finding.mark) {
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
    html("div.stack", html("h3", testOf(result).name, html("small", testOf(result).suite)), detailList(result), likeCard(result, [result]),
      finding && html("p", badge(finding.severity), " ", findingLink(finding))));
  document.body.append(dialog);
  dialog.showModal();
}

function findingLink(finding) {
  const element = document.getElementById(`finding-${finding.number}`);
  const subject = `${finding.peer ? `${finding.host.name} ↔ ${finding.peer.name}` : finding.component || finding.part || finding.host?.name || "the run"}: `;
  return element ? html("a", { href: `#${element.id}` }, subject, element.querySelector(".message").textContent)
    : `${subject}${finding.kind}; report.json has the rest`;
}

for (const element of document.querySelectorAll(".finding")) {
  element.fill = () => element.children.length > 1 || element.append(evidenceOf(findings[element.id.split("-")[1] - 1]));
  element.ontoggle = element.fill;
  element.firstElementChild.onclick = (event) => {
    // Selecting a serial number to copy it is not a click.
    if (String(getSelection())) event.preventDefault();
    else element.fill();
  };
}

document.addEventListener("click", (event) => {
  const result = event.target.closest("[data-result]")?.dataset.result;
  if (result === undefined) return;
  event.preventDefault();
  showResult(Number(result));
});
