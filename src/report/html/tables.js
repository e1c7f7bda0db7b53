// Tables. They come from each test's cell, and know nothing of its suite.

// Marked results first, then the slowest.
function worstFirst(results) {
  const ORDER = { fail: 0, warn: 1, incomplete: 2 };
  const speedOf = (result) => (testOf(result).lowerIsBetter ? -values[result] : values[result]) || 0;
  return results.map((result) => [ORDER[toneOf(result)] ?? (isMeasured(result) ? 3 : 4), speedOf(result), result])
    .sort((one, other) => one[0] - other[0] || one[1] - other[1]).map((item) => item[2]);
}

// A heading is "Text" or "Text.class". A cell is a <td> or its content.
function listTable(headings, rows, most = 25) {
  const columns = headings.map((heading) => heading.split("."));
  const rowOf = (cells) => html("tr", cells().map((content, at) => {
    const cell = content?.tagName === "TD" ? content : html(`td.${columns[at][1] ?? ""}`, content);
    cell.dataset.label = columns[at][0];  // A phone shows it beside the value.
    return cell;
  }));
  const body = html("tbody");
  const more = html("button", { onclick: () => extend(500) });
  const extend = (count) => {
    body.append(...rows.slice(body.rows.length, body.rows.length + count).map(rowOf));
    more.parentElement.hidden = body.rows.length === rows.length;
    more.previousSibling.textContent = `${body.rows.length} of ${rows.length.toLocaleString("en")} are shown. `;
  };
  more.append("Show more");
  const table = html("div",
    html("div.scroll", html("table.list", html("thead", html("tr", columns.map(([text, style]) => html(`th.${style ?? ""}`, text)))), body)),
    note(html("span"), more));
  extend(most);
  return table;
}

const resultButton = (result, text) => html("a", { href: "#", "data-result": result }, text);

function resultTable(results, most, { withName = true } = {}) {
  const withPlace = !withName || new Set(results.map(placeOf)).size > 1;
  const keep = (place, name, ...rest) => [...(withPlace ? [place] : []), ...(withName ? [name] : []), ...rest];
  return listTable(keep("Where.names", "Test", "Result.number", "Peers’ median.number", "Speed.number"), results.map((result) => () => {
    const aside = groupOf(result).aside && ` (${groupOf(result).aside})`;
    const gain = gainOf(result);
    return keep(withName ? placeOf(result) : [resultButton(result, labelOf(result)), aside],
      [resultButton(result, testOf(result).name), aside, outcomes.has(result) && note(prose(outcomes.get(result)[1]))],
      html(`td.number${markedClass(toneOf(result))}`, shortText(result, true)),
      Number.isNaN(gain) ? "" : quantity(kindOf(result).median, testOf(result).unit), formatGain(gain));
  }), most);
}

// Between parts it is a heat map.
function gridCard(results, title = testOf(results[0]).cell[0]) {
  const isPart = (name) => /^(gpu|numa|nic)\d+$/.test(name);
  const namesOn = (axis) => {
    const names = [...new Set(results.map((result) => testOf(result).cell[axis]))];
    return names.every(isPart) ? names.sort(byNaturalOrder) : names;
  };
  let [down, across] = [1, 2];
  // Eight GPUs by two NUMA nodes reads best lying down.
  const turned = namesOn(1).every(isPart) && !namesOn(2).some((name) => name.startsWith("gpu")) && namesOn(1).length > 2 * namesOn(2).length;
  if (turned) [down, across] = [2, 1];
  const [rows, columns] = [namesOn(down), namesOn(across)];
  const cells = groupBy(results, (result) => `${testOf(result).cell[down]}\n${testOf(result).cell[across]}`);
  const unitsOf = (list) => [...new Set(list.map((result) => testOf(result).unit))];
  const units = unitsOf(results);
  const inRow = groupBy(results, (result) => testOf(result).cell[down]);
  const isMatrix = rows.every(isPart) && columns.every(isPart);
  const isHeated = units.length === 1 && (rows.every(isPart) || columns.every(isPart));
  const inColumn = groupBy(results, (result) => testOf(result).cell[across]);
  const cellOf = (row, column) => {
    const sharers = worstFirst(cells.get(`${row}\n${column}`) ?? []);
    // Of several results in one cell, a marked one stands for them, or else the median.
    const result = sharers.length && toneOf(sharers[0]) ? sharers[0] : sharers[Math.max(0, sharers.filter(isMeasured).length - 1) >> 1];
    if (result === undefined) return html("td");
    const tone = toneOf(result);
    const peers = isMatrix ? results : columns.every(isPart) ? inRow.get(row) : inColumn.get(column);
    const style = isHeated && !tone && isMeasured(result) ? `background:${heatScale(peers)(result)}` : undefined;
    return html(`td${markedClass(tone) || (isMeasured(result) ? "" : ".absent")}`, { style, title: tooltipOf(result), "data-result": result },
      shortText(result, unitsOf(inRow.get(row)).length > 1));
  };
  const rowUnit = (row) => (units.length > 1 && unitsOf(inRow.get(row)).length === 1 && unitsOf(inRow.get(row))[0] ? ` (${unitText(unitsOf(inRow.get(row))[0])})` : "");
  const element = card(title, units.length === 1 && unitText(units[0]), scroller(withKeys(html("table.grid",
    html("thead", html("tr", html("th"), columns.map((column) => html("th", { scope: "col", style: `width:${100 / columns.length}%` }, column)))),
    html("tbody", rows.map((row) => html("tr", html("th", { scope: "row" }, row + rowUnit(row)), columns.map((column) => cellOf(row, column)))))))));
  const width = 7 * Math.max(...rows.map((row) => row.length)) + columns.reduce((sum, column) => sum + Math.max(52, 5 * column.length), 0);
  return width > 540 ? wide(element) : element;
}

// Every result of one set of hosts, by suite.
function suiteFolds(results) {
  return [...groupBy(results, (result) => testOf(result).suite)].map(([suite, members]) => {
    const tone = toneOf(worstFirst(members)[0]);
    const marked = members.filter((result) => toneOf(result) === tone).length;
    return fold([suite, html("small", countOf(members.length, "result")), tone && badge(tone, String(marked))], true, () => {
      const tables = groupBy(members, (result) => (groupOf(result).aside ? "" : testOf(result).cell[0]));
      const loose = tables.get("") ?? [];
      tables.delete("");
      const series = seriesCards(members.flatMap(seriesOf));
      return html("div.stack", series.length > 0 && html("div.cards.small", series),
        !series.length && members.some((result) => testOf(result).suite === "soak" && isMeasured(result)) && note("report.json has the time series."),
        html("div.cards", [...tables.values()].map((table) => gridCard(table)),
          loose.length > 0 && wide(card(tables.size ? "Other results" : "Results", "",
            resultTable([...loose.filter(toneOf), ...loose.filter((result) => !toneOf(result))], 12)))));
    });
  });
}

// What a result recorded beside its value.
function detailList(result, part) {
  const [{ members = [], ...details }, samples, median, variation] = data.details[result] ?? [{}];
  const named = members.filter((member) => `gpu${member.gpu}` === part);
  (named.length ? named : members).forEach(({ gpu, ...own }, at) => (details[gpu === undefined ? `member${at}` : `gpu${gpu}`] = own));
  const rounded = (_, value) => (typeof value === "number" && !Number.isInteger(value) ? Number(value.toPrecision(6)) : value);
  const flatten = (value, path) => (value?.constructor === Object || value?.[0]?.constructor === Object
    ? Object.entries(value).flatMap(([key, inner]) => flatten(inner, path ? `${path}.${key}` : key))
    : [[path, typeof value === "string" ? value : JSON.stringify(value, rounded)]]);
  const { bytes } = testOf(result);
  const items = [["where", placeOf(result)], ["result", longText(result)], bytes && ["size", formatBytes(bytes)],
    samples > 1 && ["samples", `${samples}, median ${formatSeconds(median)}, varying by ${(100 * variation).toFixed(1)}%`], ...flatten(details, "")];
  return [html("dl", items.filter(Boolean).map(([name, value]) => [html("dt", name), html("dd", prose(String(value)))])),
    !data.details[result] && !isOneHost && note("report.json has this result's samples and details.")];
}
