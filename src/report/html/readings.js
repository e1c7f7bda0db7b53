// The counters and link states behind a finding, beside those of the host's other parts.

const LINK_READINGS = {
  pcie_link: "PCIe link under load", pcie_path: "slowest PCIe link on its way", nvlinks_up: "NVLinks up", port_state: "port state", port_rate: "port rate",
};
const ACRONYMS = { ecc: "ECC", pcie: "PCIe", nvlink: "NVLink", crc: "CRC", aer: "AER", c2c: "C2C", sram: "SRAM" };
const readingName = (name) => LINK_READINGS[name] ?? name.split("_").map((word) => ACRONYMS[word] ?? word).join(" ");

// Whether a finding is about this reading of its part. Its message names the counter, or quotes the state.
function isAbout(finding, name) {
  const own = data.readings[finding.host.index]?.[finding.part] ?? {};
  const value = own[name]?.at(-1);
  const message = messageOf(finding);
  if (value === undefined) return false;
  if (finding.kind === "errors") {
    const words = name.split("_").filter((word) => word !== "pending");
    return !LINK_READINGS[name] && value > 0 && words.every((word) => startsWord(message, word.slice(0, 5)));
  }
  if (finding.kind !== "link_state") return false;
  if (name === "nvlinks_up") return new RegExp(`\\b${value} of (its )?\\d+ NVLinks`).test(message);
  if (name === "port_state") return value !== "ACTIVE";
  if (name === "port_rate") return /\b[\d.]+ Gbit\/s/.exec(message)?.[0] === value;
  return /\bGen\d x\d+/.exec(message)?.[0] === value && (name === "pcie_link" || own.pcie_link?.[0] !== value);
}

function readingsCard(finding) {
  const parts = data.readings[finding.host?.index];
  const names = Object.keys(parts?.[finding.part] ?? {}).filter((name) => isAbout(finding, name));
  if (!names.length) return null;
  const columns = Object.keys(parts).filter((part) => part.slice(0, 3) === finding.part.slice(0, 3)).sort(byNaturalOrder);
  const cellOf = (name, part) => {
    const tone = finding.host.findings.find((other) => other.part === part && isAbout(other, name))?.severity;
    const text = [...new Set(parts[part][name] ?? ["–"])].map((value) => value.toLocaleString("en")).join(" → ");
    return html(`td${markedClass(tone)}`, tone ? `${MARKS[tone]} ${text}` : text);
  };
  return wide(card(finding.kind === "errors" ? "Error counters" : "Link state", finding.host.name,
    scroller(html("table.grid.readings",
      html("thead", html("tr", html("th"), columns.map((part) => html("th", { scope: "col", style: `width:${100 / columns.length}%` }, part)))),
      html("tbody", names.map((name) => html("tr", html("th", { scope: "row" }, readingName(name)), columns.map((part) => cellOf(name, part))))))),
    finding.kind === "errors" && note("An arrow leads from the count before the run to the count at its end.")));
}
