// A host's NUMA nodes, PCIe switches, GPUs and adapters, with each finding on the part or link that it names.

const UNKNOWN_NODE = 1e9;

// "pcie", "peer" or "network" for a link of the finding's part, or "part" for the part itself.
function siteOf(finding) {
  if (!["slow", "link_state", "errors", "flaky"].includes(finding.kind)) return "part";
  const message = messageOf(finding);
  if (finding.kind !== "slow" && /NVLink/.test(message)) return "peer";
  if (finding.kind !== "slow" && /PCIe/.test(message)) return "pcie";
  const resource = finding.results.length ? testOf(finding.results[0]).resource : "none";
  return { pcie: "pcie", peer_link: "peer", nic: "network", network: "network" }[resource] ?? "part";
}

// One column for each GPU, with its nearest adapter beside it, and one for each other adapter.
function columnsOf(host) {
  const spare = new Map(host.nics.map((nic) => [nic.index, nic]));
  const columns = host.gpus.map((gpu, at) => {
    const nic = spare.get(gpu.nic);
    spare.delete(gpu.nic);
    return { gpu, nic, identity: host.identities[at] ?? [] };
  });
  columns.push(...[...spare.values()].map((nic) => ({ nic })));
  for (const column of columns) {
    const device = column.gpu ?? column.nic;
    // A root port and a switch's two ports lie above any device behind a switch.
    Object.assign(column, { numa: device.numa ?? UNKNOWN_NODE, pciSwitch: device.bridges.length >= 3 ? device.bridges[1] : undefined });
  }
  const place = (column) => [column.numa, column.gpu ? column.gpu.index : 1e9];
  columns.sort((one, other) => place(one)[0] - place(other)[0] || place(one)[1] - place(other)[1]);
  for (const node of host.nodes) {
    const isNamed = host.findings.some((finding) => finding.part === `numa${node.id}`);
    if ((node.cores > 0 || isNamed) && !columns.some((column) => column.numa === node.id)) columns.push({ numa: node.id });
  }
  let x = 0;
  for (const column of columns) {
    column.left = x;
    column.width = column.gpu && column.nic ? 142 : column.gpu ? 96 : column.nic ? 72 : 170;
    column.gpuX = x + (column.nic ? 42 : 48);
    column.nicX = x + column.width - (column.gpu ? 31 : 36);
    x += column.width;
  }
  return columns;
}

// Neighbouring columns with the same key.
function spansOf(columns, keyOf) {
  const spans = [];
  for (const column of columns) {
    if (!spans.length || spans.at(-1).key !== keyOf(column)) spans.push({ key: keyOf(column), left: column.left, width: 0 });
    spans.at(-1).width += column.width;
  }
  return spans.filter((span) => span.key !== undefined);
}

function topologyDrawing(host, shown = host.findings) {
  const columns = columnsOf(host);
  if (!columns.length) return null;
  const nodes = spansOf(columns, (column) => column.numa);
  const switches = spansOf(columns, (column) => column.pciSwitch);
  const gpus = columns.filter((column) => column.gpu);
  const hasDevices = columns.some((column) => column.gpu || column.nic);
  const [nodeBottom, switchTop, switchBottom] = [34, 52, 70];
  const deviceTop = (switches.length ? switchBottom : nodeBottom) + 44;
  const deviceBottom = deviceTop + 46;
  const fabricTop = deviceBottom + 44;
  const width = columns.at(-1).left + columns.at(-1).width;

  const own = shown.filter((finding) => finding.host === host && !finding.peer);
  const findingAt = (part, site) => own.find((finding) => finding.part === part && (!site || siteOf(finding) === site));
  const box = (style, part, x, y, wide, tall, ...lines) => {
    const tone = findingAt(part)?.severity;
    return [svg(`rect.box${style}${markedClass(tone)}`, { x, y, width: wide, height: tall, rx: 5 }),
      lines.filter(Boolean).map((line, at, all) => svg(`text.middle${at ? ".tiny" : `.strong${markedClass(tone)}`}`,
        { x: x + wide / 2, y: y + tall / 2 + 4 + 14 * at - 7 * (all.length - 1) }, !at && tone ? `${MARKS[tone]} ${line}` : line))];
  };
  const wire = (x, from, to, finding, text) => [svg(`path.wire${markedClass(finding?.severity)}`, { d: `M${x} ${from}V${to}` }),
    finding && svg(`text.middle.halo${markedClass(finding.severity)}`, { x, y: (from + to) / 2 + 4 }, `${MARKS[finding.severity]} ${text}`)];

  const onSwitch = gpus.filter(({ gpu }) => gpu.peers?.nvswitch);
  const direct = gpus.flatMap((from) => Object.entries(from.gpu.peers ?? {}).filter(([kind]) => kind.startsWith("nvlink"))
    .flatMap(([kind, peers]) => gpus.filter((to) => to.left > from.left && peers.includes(to.gpu.index)).map((to) => ({ from, to, kind }))));
  const peerFinding = ({ gpu }) => findingAt(`gpu${gpu.index}`, "peer");
  const arc = ({ from, to, kind }) => {
    const depth = deviceBottom + 24 + (70 * (to.gpuX - from.gpuX)) / width;
    return svg(`path.wire${markedClass((peerFinding(from) ?? peerFinding(to))?.severity)}`,
      { d: `M${from.gpuX} ${deviceBottom}C${from.gpuX} ${depth} ${to.gpuX} ${depth} ${to.gpuX} ${deviceBottom}` }, svg("title", kind));
  };
  const devices = ({ gpu, nic, gpuX, nicX, pciSwitch, identity }) => {
    const top = pciSwitch ? switchBottom : nodeBottom;
    const [gpuPart, nicPart] = [`gpu${gpu?.index}`, `nic${nic?.index}`];
    const peers = gpu && findingAt(gpuPart, "peer");
    return [
      gpu && svg("g", { "data-part": gpuPart }, svg("title", [gpu.model, gpu.pci, ...identity].filter(Boolean).join("\n")),
        wire(gpuX, top, deviceTop, findingAt(gpuPart, "pcie"), "PCIe"),
        gpu.peers?.nvswitch ? wire(gpuX, deviceBottom, fabricTop, peers, "NVLink") : peers && wire(gpuX, deviceBottom, deviceBottom + 36, peers, "peer links"),
        box(gpu.unseen ? ".ghost" : ".gpu", gpuPart, gpuX - 39, deviceTop, 78, 46, gpuPart, gpu.unseen ?? gpu.pci.replace(/^0000:/, ""))),
      nic && svg("g", { "data-part": nicPart }, svg("title", [nic.model, nic.pci].join("\n")),
        wire(nicX, top, deviceTop + 4, findingAt(nicPart, "pcie"), "PCIe"),
        wire(nicX, deviceBottom - 4, deviceBottom + (findingAt(nicPart, "network") ? 36 : 10), findingAt(nicPart, "network"), "network"),
        box("", nicPart, nicX - 26, deviceTop + 4, 52, 38, nicPart, nic.device.slice(0, 9)))];
  };
  const nodeBox = (span) => {
    const node = host.nodes.find(({ id }) => id === span.key);
    return box("", `numa${span.key}`, span.left + 3, 1, span.width - 6, nodeBottom - 1,
      span.key === UNKNOWN_NODE ? "host" : `numa${span.key}${node && span.width >= 170 ? ` · ${countOf(node.cores, "core")} · ${node.gib} GiB` : ""}`);
  };
  const fabric = () => {
    const left = onSwitch[0].gpuX - 39;
    return box("", undefined, left, fabricTop, onSwitch.at(-1).gpuX + 39 - left, 24, "NVSwitch");
  };
  const height = !hasDevices ? nodeBottom + 2 : onSwitch.length ? fabricTop + 26 : direct.length ? deviceBottom + 76 : deviceBottom + 40;
  return scroller(drawing(width, height, `Topology of ${host.name}`,
    direct.map(arc), columns.map(devices), nodes.map(nodeBox), onSwitch.length > 0 && fabric(),
    switches.map((span) => [wire(span.left + span.width / 2, nodeBottom, switchTop),
      svg("rect.box", { x: span.left + 3, y: switchTop, width: span.width - 6, height: switchBottom - switchTop, rx: 4 }, svg("title", span.key)),
      svg("text.middle.tiny", { x: span.left + span.width / 2, y: switchBottom - 5 }, "PCIe switch")])));
}
