"""report.html, in a real browser."""

import json
import re
import sys
from collections import Counter

import pytest
from browser import chromium
from evidence import HOSTILE_NAMES, import_logs, pair_log, write_dump
from harness import ROOT, fault, shakedown, simulate

sys.path.append(str(ROOT / "tests" / "bench"))
from report_scale import repeat_run  # noqa: E402

COPIES = ("--suite", "copy", "--size", "256K:1M:x4", "--filter", "^(cpu_to_gpu.|gpu._to_gpu._write)_by_dma")


@pytest.fixture(scope="module")
def browser():
    with chromium() as page:
        yield page


@pytest.fixture
def page(browser):
    yield browser
    browser.emulate()
    browser.resize()
    assert browser.errors() == []
    assert [url for url in browser.requests() if not url.startswith("file:")] == []


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    faults = [fault(HOSTILE_NAMES[0], "gpu3", "slow_pcie", 0.5)]
    return simulate(tmp_path_factory.mktemp("page"), *COPIES, hosts=4, names=HOSTILE_NAMES, faults=faults)


@pytest.fixture(scope="module")
def soak(tmp_path_factory):
    faults = [
        fault("node1", "gpu0", "ecc_errors"),
        fault("node1", "gpu1", "nvlinks_down", 2),
        fault("node1", "gpu3", "slow_hbm", 0.3),
    ]
    arguments = ("--suite", "soak", "--duration", "1s", "--size", "64K")
    soak = simulate(tmp_path_factory.mktemp("soak"), *arguments, faults=faults)
    if not soak.results(status="measured"):
        pytest.skip("the soak needs NCCL's header")
    return soak


@pytest.fixture(scope="module")
def islands(tmp_path_factory):
    """Two groups of hosts with slow paths between them."""
    folder = tmp_path_factory.mktemp("islands")
    logs = [pair_log(folder, f"n{a}", f"n{b}", 24 if a // 4 == b // 4 else 6) for b in range(8) for a in range(b)]
    return import_logs(folder, *logs)


def page_of(directory, *arguments):
    path = directory / "page.html"
    path.write_text(shakedown("report", directory, "--format", "html", *arguments).stdout)
    return path


def open_finding(page, subject):
    """Returns its selector."""
    selector = f"#finding-{page.texts('.finding .subject b').index(subject) + 1}"
    page.click(f"{selector} .more")
    return selector


def rewritten(run, folder, change):
    """The page of `run` once `change` has edited or dropped each record of its journal."""
    records = map(change, map(json.loads, (run.directory / "journal.jsonl").read_text().splitlines()))
    (folder / "journal.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records if record))
    shakedown("report", folder)
    return folder / "report.html"


def test_the_first_screen_has_the_verdict_and_the_part_to_replace(page, run):
    page.open(run.directory / "report.html")
    assert page.requests() == [(run.directory / "report.html").as_uri()]
    assert page.all("h1")[0].text == "FAIL 3 of 4 hosts pass"
    assert "Simulated" in page.all("header")[0].text
    finding = run.findings("fail")[0]
    gpu = run.report["hosts"][0]["gpus"][3]
    card = page.all("#finding-1")[0]
    assert card.rect["y"] + card.rect["height"] < 600
    for text in (
        "gpu3",
        gpu["uuid"],
        gpu["facts"]["serial"],
        finding["fix"].replace("`", "")[1:],
        f"{finding['measured']:.2f} GB/s",
        f"{finding['expected']:.2f} GB/s",
    ):
        assert text in card.text
    assert page.texts("#run pre")[0] == run.report["run"]["command"]


def test_a_click_on_a_finding_shows_its_evidence(page, run):
    page.open(run.directory / "report.html")
    assert not page.all(".evidence")
    page.click("#finding-1 summary")
    cited = run.report["results"][run.findings("fail")[0]["results"][0]]
    assert cited["name"] in page.all("#finding-1 .evidence")[0].text
    assert len(page.all("#finding-1 .wire.marked")) == len(page.all("#finding-1 [data-part=gpu3] .wire.marked")) == 1
    assert "✕ PCIe" in page.texts("#finding-1 [data-part=gpu3] text")
    page.click("#finding-1 td.marked[data-result]")
    assert "cpu_to_gpu3_by_dma" in page.all("dialog")[0].text


def test_the_checks_start_with_those_that_failed_and_the_scope_is_beside_the_verdict(page, run):
    page.open(run.directory / "report.html")
    assert run.report["scope"] in page.all(".verdict")[0].text
    assert page.texts("#checks .badge")[0] == "✕ fail"
    page.click("#checks summary")
    rows = page.all("#checks details tbody tr")
    assert len(rows) == len(run.report["checks"]) and rows[-1].is_displayed()
    assert all(entry["what"] in page.all("#not-checked")[0].text for entry in run.report["not_checked"])


def test_a_fault_between_hosts_has_evidence_and_shows_on_each_host_that_it_affects(page, islands):
    (finding,) = islands.findings("fail")
    page.open(islands.directory / "report.html", "#finding-1")
    assert page.all("h1")[0].text == "FAIL 8 of 8 hosts pass; a fault lies between hosts"
    assert finding["component"]["name"] in page.all("#finding-1 .subject")[0].text
    assert page.all("#finding-1 rect.cell.marked")
    assert page.all("#host a[href='#finding-1']")


def test_a_link_opens_a_finding_or_a_host(page, run):
    page.open(run.directory / "report.html", "#finding-1")
    assert page.all("#finding-1 .evidence")[0].is_displayed()
    page.open(run.directory / "report.html", "#host-3")
    assert HOSTILE_NAMES[2] in page.texts("#host h3")[0]


def test_heat_maps_show_the_values_of_report_json(page, run):
    page.open(run.directory / "report.html", "#host-2")
    script = (
        "return [...document.querySelectorAll('#host td[data-result]')].map((cell) => [cell.title, cell.textContent])"
    )
    shown = {re.search(r": (\w+)\n", title)[1]: float(text) for title, text in page.driver.execute_script(script)}
    values = {result["name"]: result["value"] for result in run.results(host=HOSTILE_NAMES[1])}
    assert {name for name in values if "_at_" not in name} <= set(shown)
    assert all(value == float(f"{values[name]:.4g}") for name, value in shown.items())
    assert page.all("#curves path.trace")


def test_names_stay_text(page, run):
    page.open(run.directory / "report.html", "#finding-1")
    assert [text[1:] for text in page.texts("#fleet .tile")] == [name.replace("\n", "\\n") for name in HOSTILE_NAMES]
    assert (len(page.all("script")), page.all("img")) == (2, [])
    assert "owned" not in page.driver.title


def test_every_mark_is_a_symbol_as_well_as_a_colour(page, run):
    page.open(run.directory / "report.html", "#finding-1")
    marked = page.texts("td.marked, text.marked, .badge, .tile")
    assert len(marked) > 10
    assert all(text[0] in "✓✕▲?" for text in marked)


def test_it_follows_a_dark_theme_but_prints_light_and_with_its_evidence(page, run):
    page.open(run.directory / "report.html")

    def brightness():
        return int(re.search(r"\d+", page.all("body")[0].value_of_css_property("background-color"))[0])

    page.emulate(prefers_color_scheme="dark")
    assert brightness() < 50
    page.emulate("print", prefers_color_scheme="dark")
    assert brightness() == 255
    page.driver.execute_cdp_cmd("Page.printToPDF", {})
    assert page.all("#printed-evidence .wire.marked")[0].is_displayed()


def test_the_verdict_and_findings_need_no_script(run):
    visible = re.sub(r"<script.*?</script>", "", run.format("html"), flags=re.DOTALL)
    assert "3 of 4 hosts pass" in visible
    assert run.report["hosts"][0]["gpus"][3]["uuid"] in visible


def test_a_run_without_hosts_or_results_is_no_pass(page, run, tmp_path):
    page.open(rewritten(run, tmp_path, lambda record: record if record["type"] == "run" else None))
    assert page.all("h1")[0].text == "INCOMPLETE No host reported"
    page.open(rewritten(run, tmp_path, lambda record: None if record["type"] in ("result", "end") else record))
    assert page.all("h1")[0].text == "INCOMPLETE 0 of 4 hosts pass"
    assert "in flight when the run ended" in page.all("#unmeasured")[0].text


def test_a_time_series_is_one_line_through_its_readings(page, run, tmp_path):
    series = {"interval_s": 2, "lines": [{"name": "gemm", "unit": "TFLOP/s", "values": [700, 690, None, 350, 0]}]}
    page.open(rewritten(run, tmp_path, lambda r: {**r, "details": {"series": series}} if r.get("task") == 0 else r))
    (line,) = page.all("#host svg[aria-label='gemm over time'] path.trace")
    assert re.sub(r"[^ML]", "", line.get_attribute("d")) == "MLLL"


def test_a_soak_has_a_line_for_each_gpu(page, soak):
    page.open(soak.directory / "report.html")
    assert sorted(page.texts("#host svg[aria-label='gemm over time'] path.trace")) == [f"gpu{n}" for n in range(8)]


def test_a_slow_pair_is_marked_on_the_map_of_pairs(page, tmp_path):
    logs = [pair_log(tmp_path, f"n{a}", f"n{b}", 20 if (a, b) == (1, 4) else 45) for b in range(6) for a in range(b)]
    page.open(import_logs(tmp_path, *logs).directory / "report.html", "#finding-1")
    for section in ("#pairs", "#finding-1"):
        assert len(page.all(f"{section} rect.cell")) == 30
        assert [text[:8] for text in page.texts(f"{section} rect.cell.marked")] == ["n1 ↔ n4:"] * 2


def test_a_thousand_hosts_fit_a_small_page_and_can_be_searched(page, run, tmp_path):
    _, results = repeat_run(run.directory, tmp_path, 1024)
    shakedown("report", tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 1.7e6 + 4 * results
    page.open(tmp_path / "report.html", "#finding-200")
    assert page.all("h1")[0].text == "FAIL 768 of 1024 hosts pass"
    assert page.all("#finding-200 .evidence")[0].is_displayed()
    page.all("#fleet input")[0].send_keys("node1023")
    assert page.texts("#fleet .tile") == ["✓node1023"]


def test_the_fabric_of_1024_hosts_fits_a_screen_with_its_faults_marked(page, tmp_path):
    dump = write_dump(tmp_path, hosts=1024, per_leaf=32, spines=4, without=["leaf7_1"], narrow=["node900 mlx5_0"])
    page.open(import_logs(tmp_path, dump).directory / "report.html")
    overview = '#fabric svg[aria-label="The fabric"]'
    assert page.all(overview)[0].rect["height"] < 600
    assert len(page.all(f"{overview} .node")) == 1024
    assert page.texts(f"{overview} .box.marked + title") == ["leaf7_1: 32 adapters, 3 uplinks"]
    assert len(page.all(f"{overview} .cable.marked")) == 1
    assert page.texts(f"{overview} .halo.marked") == ["leaf7_1", "node900"]
    page.click("#finding-1 summary")
    assert page.texts("#finding-1 text.marked") == ["spine1", "✕ 0 of 1", "✕ leaf7_1"]
    page.click("[data-switch=leaf29_0]")
    assert page.texts('#fabric svg[aria-label="The cables of leaf29_0"] text.marked') == ["node900", "✕ ports 1–4"]


def test_the_heat_map_groups_hosts_by_leaf_and_a_switchs_name_stays_text(page, tmp_path):
    name = "</script><b>odd"
    (tmp_path / "topology.conf").write_text(f"SwitchName={name} Nodes=n[1,3]\nSwitchName=even Nodes=n[2,4]\n")
    logs = [pair_log(tmp_path, f"n{host}", f"n{host + 1}", 40) for host in range(1, 5)]
    page.open(import_logs(tmp_path, *logs, "--fabric", tmp_path / "topology.conf").directory / "report.html")
    assert page.texts("#pairs svg text.end") == ["n1", "n3", "n2", "n4", "n5"]
    assert page.texts("#pairs svg .unit") == [name, "even", "not in the fabric"]
    assert page.texts("#fabric .switch title") == [f"{name}: 2 hosts", "even: 2 hosts"]


def test_a_reload_shows_the_same_host_and_findings(page, released):
    page.open(page_of(released / "faulty-fleet"))

    def after_reload():
        page.driver.refresh()
        return page.texts("#host h3")[0].split()[2][:5], page.texts(".finding[open] .subject b")

    page.click("#host option:nth-child(4)")
    assert after_reload() == ("node4", [])
    page.click("#host [aria-label=Previous]")
    finding = open_finding(page, "node4 gpu0")
    page.click("nav a[href='#checks']")
    assert after_reload() == ("node3", ["node4 gpu0"])
    page.click(f"{finding} .more")
    assert after_reload() == ("node3", [])


def test_a_finding_on_a_counter_or_a_link_shows_that_reading_and_marks_nothing_else(page, released, soak):
    page.open(page_of(released / "faulty-fleet"))
    ecc, link = open_finding(page, "node4 gpu0"), open_finding(page, "node2 gpu1")
    assert page.texts(f"{ecc} .readings tbody tr > *") == ["ECC uncorrected", "✕ 0 → 2", "0"]
    assert page.texts(f"{ecc} td.marked") == ["✕ 0 → 2"] and "MHz" not in page.all(ecc)[0].text
    assert page.texts(f"{link} .readings td") == ["Gen5 x16", "✕ Gen5 x8"]
    page.click("#host option:nth-child(4)")
    assert page.texts("#host [title*=gpu0_health]") == ["1980"]

    page.open(soak.directory / "report.html")
    nvlinks, memory = open_finding(page, "node1 gpu1"), open_finding(page, "node1 gpu3")
    assert page.texts(f"{nvlinks} .readings tbody tr > *") == ["NVLinks up", "18", "✕ 16", *["18"] * 6]
    assert page.texts(f"{memory} [aria-label='memory test over time'] .trace.marked") == ["gpu3"]
    for series, marked in (("memory test", ["gpu3"]), ("SM clock", []), ("temperature", [])):
        assert page.all(f"#host [aria-label='{series} over time']")
        assert page.texts(f"#host [aria-label='{series} over time'] .trace.marked") == marked


def test_a_phone_shows_the_bad_part_and_whole_words_at_full_size(page, run, islands):
    page.resize(390)
    page.open(run.directory / "report.html", "#finding-1")
    assert page.run("return document.documentElement.scrollWidth") == 390
    for selector in ("#finding-1 .box.marked", "#finding-1 td.marked[data-result]"):
        assert any(box["left"] >= 0 and box["right"] <= 390 for box in page.boxes(selector)), selector
    scales = page.run(
        "return [...document.querySelectorAll('svg')].map((e) => e.clientWidth / e.viewBox.baseVal.width)"
    )
    assert min(scale for scale in scales if scale > 0) > 0.9
    assert all(box["width"] > 300 and box["height"] < 45 for box in page.boxes("#fleet td[data-label=Test]"))

    page.open(islands.directory / "report.html")
    assert page.run("const map = document.querySelector('#pairs .scroll'); map.scrollLeft = 999; return map.scrollLeft")
    assert [box["left"] > 0 for box in page.boxes("#pairs svg text.end")] == [True] * 8


def test_the_keyboard_reaches_every_cell_and_the_focus_follows_a_chosen_host(page, run, islands):
    page.open(run.directory / "report.html")
    page.run("document.querySelectorAll('#fleet .tile')[2].focus()")
    assert page.press("ENTER") == page.all("#host select")[0]
    assert HOSTILE_NAMES[2] in page.texts("#host h3")[0]
    focus = next(focus for focus in (page.press("TAB") for _ in range(12)) if focus.tag_name == "td")
    beside = page.press("ARROW_RIGHT")
    assert beside.rect["y"] == focus.rect["y"] and beside.rect["x"] > focus.rect["x"]
    page.press("ENTER")
    assert page.texts("dialog h3")[0].startswith(re.search(r": (\w+)\n", beside.get_attribute("title"))[1])
    assert page.press("ESCAPE") == beside

    page.open(islands.directory / "report.html")
    page.run("document.querySelector('#pairs [aria-label=Test]').focus()")
    assert any(page.press("TAB").tag_name == "rect" for _ in range(4))
    assert page.press("ARROW_DOWN").rect["y"] > page.press("ARROW_UP").rect["y"]
    page.press("ENTER")
    assert page.all("dialog")[0].is_displayed()


def test_hosts_that_pass_beside_a_fault_between_them_say_why_and_a_long_command_is_folded(page, islands, tmp_path):
    logs = [pair_log(tmp_path, f"n{a}", f"n{b}", 20 if (a, b) == (1, 4) else 45) for b in range(6) for a in range(b)]
    for imported in (islands, import_logs(tmp_path, *logs)):
        page.open(imported.directory / "report.html", "#host-2")
        assert page.all("h1")[0].text.endswith("hosts pass; a fault lies between hosts")
        assert "0warnings" in page.texts(".figures a") and "warnings" not in page.texts("#fleet .controls")[0]
        assert "It fails the run, and none of those hosts." in page.all("#fleet")[0].text
        assert page.texts("#host .between") == ["This finding lies between hosts, and does not fail this one:"]
        assert page.boxes("#run .command")[0]["height"] < 80
        assert page.texts("#run pre")[0] == imported.report["run"]["command"]


def test_a_killed_run_says_that_it_was_stopped_and_what_each_suite_lacks(page, released):
    page.open(page_of(released / "cut-short"))
    assert "The run was stopped before its end" in page.all(".verdict")[0].text
    lacking = Counter()
    for suite, count in zip(
        *(page.texts(f"#unmeasured [data-label={name}]") for name in ("Suite", "Results")), strict=True
    ):
        lacking[suite] += int(count)
    stored = json.loads((released / "cut-short" / "report.json").read_text())
    assert lacking == Counter(result["suite"] for result in stored["results"] if result["status"] != "measured")


def test_a_chart_names_its_lines_beside_it_and_gives_their_values_under_the_pointer(page, run, soak):
    page.open(run.directory / "report.html")
    chart = page.all("#curves svg:has(.trace.marked)")[0]
    legend = page.run("return arguments[0].nextSibling", chart)
    at_rest = legend.text
    page.point_at(chart, -130)
    assert at_rest.startswith("At 1 MiB, in GB/s:") and legend.text.startswith("At 256 KiB, in GB/s:")
    assert re.findall(r"median ([\d.]+)", legend.text) != re.findall(r"median ([\d.]+)", at_rest)
    assert not page.all("#curves svg text.marked")

    page.open(soak.directory / "report.html")
    names = page.texts("#host [aria-label='memory test over time'] + .legend span:has(i)")
    assert [name.split()[-2] for name in names] == [f"gpu{n}" for n in range(8)] and names[3].startswith("✕")


def test_figures_and_commands_read_as_people_write_them(page, released):
    page.open(page_of(released / "faulty-fleet"))
    assert "2 ports" in page.all("#host [title*=nic_health]")[0].get_attribute("title")
    assert page.run("return [quantity(32080, 'us'), quantity(3.5, 'us')]") == ["32.08 ms", "3.50 µs"]
    assert "`" not in page.all("main")[0].text and any("nvidia-smi" in code for code in page.texts(".fix code"))
    assert all(text.endswith(".") for text in page.texts(".message, .fix"))


def test_the_serial_numbers_include_the_nics_with_their_guids(page, run):
    page.open(run.directory / "report.html", "#host-2")
    page.click("#host .card .fold summary")
    page.run("")
    listed = page.texts("#host [data-label='UUID or GUID']")
    host = run.report["hosts"][1]
    assert listed == [gpu["uuid"] for gpu in host["gpus"]] + [nic["facts"]["guid"] for nic in host["nics"]]


@pytest.mark.parametrize("name", ["node2", "node3", "node4"])
def test_a_page_for_one_host_has_nothing_of_the_others(page, released, name):
    fleet = released / "faulty-fleet"
    report = json.loads(shakedown("report", fleet, "--format", "json").stdout)
    path = page_of(fleet, "--host", name)
    text = path.read_text()
    for host in report["hosts"]:
        words = [host["name"], *(nic["facts"]["guid"] for nic in host["nics"])]
        words += [word for gpu in host["gpus"] for word in (gpu["uuid"], gpu["facts"]["serial"])]
        assert [word in text for word in words] == [host["name"] == name] * len(words)
    # What node2's narrow link and node3's slow rail measured.
    assert bool(re.search(r"\b2[5-7]\.\d\d GB/s", text)) == (name == "node2")
    assert bool(re.search(r"\b2[34]\.\d\d GB/s", text)) == (name != "node4")

    page.open(path, "#finding-1")
    assert page.all("h1")[0].text == f"FAIL {name}"
    assert [subject.split()[0] for subject in page.texts(".subject b")] == [name]
    # The values are packed, so a search of the file would miss them.
    own = [r for r in report["results"] if name in (r["host"], r["peer"])]
    embedded = page.run("return groups.filter((g) => g.hosts.length <= 2).flatMap(resultsOf).map((r) => values[r])")
    assert len(own) - 12 <= len(embedded) <= len(own)
    assert (min(value for value in embedded if value > 20) > 40) == (name == "node4")


def test_a_page_for_one_host_keeps_its_peers_median_and_loses_their_names_and_addresses(page, run, tmp_path):
    own, *others = HOSTILE_NAMES
    page.open(page_of(run.directory, "--host", own), "#finding-1")
    assert "Among 32 peers" in page.all("#finding-1")[0].text and len(page.all("#host option")) == 1

    serial = run.report["hosts"][1]["gpus"][0]["facts"]["serial"]
    reason = f"no answer from {', '.join(others)} at 10.1.2.3:80 or fe80::1a2b, GPU {serial}; firmware 96.00.74.00.1"
    edited = rewritten(
        run, tmp_path, lambda r: {**r, "status": "not_run", "reason": reason} if r["type"] == "result" else r
    )
    path = page_of(edited.parent, "--host", own)
    assert not re.search(rf"onerror|calc'|calc&|lines\\+n|10\.1\.2\.3|fe80|{serial}", path.read_text())
    page.open(path)
    assert "firmware 96.00.74.00.1" in page.all("#unmeasured")[0].text
    refused = shakedown("report", run.directory, "--format", "html", "--host", "nobody")
    assert (refused.returncode, refused.stdout) == (2, "") and "no host 'nobody'" in refused.stderr
