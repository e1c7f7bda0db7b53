// Elements and wording. Text from the run enters the page only as text nodes and attribute values.

const MARKS = { pass: "✓", fail: "✕", warn: "▲", incomplete: "?" };
const SHORT_STATUS = { failed: "failed", timed_out: "hung", not_run: "not run", not_applicable: "n/a" };

// `spec` is a tag and its classes, as in "td.number". Attributes may come before the children.
function build(create, spec, children) {
  const [tag, ...classes] = spec.split(".");
  const element = create(tag);
  if (classes.some(Boolean)) element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (name.startsWith("on")) element[name] = value;
      else if (value !== undefined) element.setAttribute(name, value);
    }
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}
const html = (spec, ...children) => build((tag) => document.createElement(tag), spec, children);
const svg = (spec, ...children) => build((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag), spec, children);

function drawing(width, height, label, ...children) {
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, width, style: `--width:${width}px`, role: "img", "aria-label": label }, children);
}

// Charts are drawn at the width that they get, since a scaled one has text too small to read.
const fitted = (width) => Math.max(240, Math.min(width, document.documentElement.clientWidth - (innerWidth > 820 ? 110 : 76)));

// What is too wide for the screen starts at its first mark.
const firstLayout = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (!target.clientWidth && target.isConnected) continue;
    firstLayout.unobserve(target);
    const mark = (target.querySelector(".box.marked, .cell.marked, td.marked") ?? target.querySelector(".marked"))?.getBoundingClientRect();
    const view = target.getBoundingClientRect();
    if (mark && mark.right > view.right) target.scrollLeft = mark.x + mark.width / 2 - view.x - (mark.width > 100 ? 0.5 : 0.65) * view.width;
  }
});

// A drawing's row names, in a group of the class "pinned", stay in view.
function scroller(content) {
  const pinned = content.querySelector(".pinned");
  const element = html("div.scroll", { onscroll: () => pinned?.setAttribute("transform", `translate(${element.scrollLeft})`) }, content);
  firstLayout.observe(element);
  return element;
}

const pinnedNames = (width, height, names) => svg("g.pinned", svg("rect", { x: -1, width, height }), names);

function card(title, subtitle, ...children) {
  return html("div.card", html("h3", title, subtitle && html("small", subtitle)), children);
}

function wide(element) {
  element?.classList.add("wide");
  return element;
}

// Draws its content when it is first opened.
function fold(title, open, render) {
  const element = html("details.fold", html("summary", title));
  element.fill = () => element.children.length > 1 || element.append(render());
  element.ontoggle = element.fill;
  if (open) element.fill();
  element.open = open;
  return element;
}

// As in prose.cpp, what is between backticks is code.
const prose = (text) => text.split(/`([^`]*)`/).map((piece, at) => (at % 2 ? html("code", piece) : piece));
const note = (...text) => html("p.note", text);
const badge = (tone, text = tone) => html(`span.badge.${tone}`, `${MARKS[tone]} ${text}`);
const countOf = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const byNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;
const hostLink = (host) => html("a", { href: `#host-${host.index + 1}` }, host.name);

function some(items, most = 4) {
  return items.slice(0, most).join(", ") + (items.length > most ? ` and ${items.length - most} more` : "");
}

function formatValue(value) {
  const size = Math.abs(value);
  if (Number.isNaN(size)) return "–";
  if (size >= 9999.5) return Number(value.toPrecision(4)).toLocaleString("en");
  return size === 0 ? "0" : value.toPrecision(size >= 10 ? 4 : 3);
}

const unitText = (unit) => ({ us: "µs", C: "°C" })[unit] ?? unit;

// A unit that is a plural word counts things, which come whole.
const numberIn = (value, unit) => (/^[a-z]{3,}s$/.test(unit) && value < 1e4 ? String(Number(value.toPrecision(4))) : formatValue(value));

function quantity(value, unit) {
  const seconds = value * { ns: 1e-9, us: 1e-6, ms: 1e-3 }[unit];
  return value >= 1e4 && seconds ? formatSeconds(seconds) : `${numberIn(value, unit)} ${unitText(unit)}`;
}

function formatGain(gain) {
  if (!Number.isFinite(gain)) return "";
  const percent = Math.abs(100 * gain).toFixed(1);
  return `${percent === "0.0" ? "" : gain < 0 ? "−" : "+"}${percent}%`;
}

function formatBytes(bytes) {
  const power = Math.max(0, Math.min(3, Math.floor(Math.log2(bytes) / 10)));
  return `${Number((bytes / 1024 ** power).toPrecision(4))} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

function formatSeconds(seconds) {
  const [scale, unit] = [[3600, "h"], [60, "min"], [1, "s"], [1e-3, "ms"], [1e-6, "µs"]].find(([least]) => seconds >= 2 * least) ?? [1e-9, "ns"];
  return `${Number((seconds / scale).toPrecision(4))} ${unit}`;
}

function placeOf(result) {
  const members = groupOf(result).hosts;
  return members.length > 2 ? countOf(members.length, "host") : members.map((host) => host.name).join(" ↔ ");
}

function labelOf(result) {
  const parts = groupOf(result).hosts.length === 1 ? testOf(result).parts.filter((part) => part.startsWith("gpu")) : [];
  return [placeOf(result), parts.length <= 2 ? parts.join("–") : ""].join(" ").trim();
}

function kindName(kind) {
  return kind.test.like + (kind.test.bytes ? `, ${formatBytes(kind.test.bytes)}` : "");
}

// fail, warn or incomplete for a result that needs attention; otherwise undefined.
function toneOf(result) {
  const status = outcomes.get(result)?.[0];
  if (status === "not_run") return "incomplete";
  return findingOf.get(result)?.severity ?? (status && status !== "not_applicable" ? "fail" : undefined);
}

const markedClass = (tone) => (tone ? `.marked.${tone}` : "");

function shortText(result, withUnit = false) {
  const tone = toneOf(result);
  const text = outcomes.has(result) ? SHORT_STATUS[outcomes.get(result)[0]] : (withUnit ? quantity : numberIn)(values[result], testOf(result).unit);
  return tone ? `${MARKS[tone]} ${text}` : text;
}

function longText(result) {
  if (outcomes.has(result)) return `${SHORT_STATUS[outcomes.get(result)[0]]}: ${outcomes.get(result)[1]}`;
  const gain = formatGain(gainOf(result));
  return `${quantity(values[result], testOf(result).unit)}${gain && ` (${gain} in speed against the median of its peers)`}`;
}

const tooltipOf = (result) => `${placeOf(result)}: ${testOf(result).name}\n${longText(result)}`;

// A deeper colour is nearer the fastest of `results`. The scale is fixed, so that noise does not look like a pattern.
function heatScale(results) {
  const { least, most } = spreadOf(results.filter(isMeasured).map((result) => values[result]));
  return (result) => {
    const share = (testOf(result).lowerIsBetter ? least / values[result] : values[result] / most) || 0;
    return `rgb(var(--heat) / ${(0.04 + 0.3 * share ** 3).toFixed(2)})`;
  };
}
