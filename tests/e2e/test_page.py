"""report.html, in a real browser."""

import json
import re
import sys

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
    assert browser.errors() == []
    assert [url for url in browser.requests() if not url.startswith("file:")] == []


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    faults = [fault(HOSTILE_NAMES[0], "gpu3", "slow_pcie", 0.5)]
    return simulate(tmp_path_factory.mktemp("page"), *COPIES, hosts=4, names=HOSTILE_NAMES, faults=faults)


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
        finding["fix"],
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


def test_a_fault_between_hosts_has_evidence_and_shows_on_each_host_that_it_affects(page, tmp_path):
    logs = [pair_log(tmp_path, f"n{a}", f"n{b}", 24 if a // 4 == b // 4 else 6) for b in range(8) for a in range(b)]
    imported = import_logs(tmp_path, *logs)
    (finding,) = imported.findings("fail")
    page.open(imported.directory / "report.html", "#finding-1")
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
    assert page.all("h1")[0].text == "INCOMPLETE No host has reported yet"
    page.open(rewritten(run, tmp_path, lambda record: None if record["type"] in ("result", "end") else record))
    assert page.all("h1")[0].text == "INCOMPLETE 0 of 4 hosts pass"
    assert "in flight when the run ended" in page.all("#unmeasured")[0].text


def test_a_time_series_is_one_line_through_its_readings(page, run, tmp_path):
    series = {"interval_s": 2, "lines": [{"name": "gemm", "unit": "TFLOP/s", "values": [700, 690, None, 350, 0]}]}
    page.open(rewritten(run, tmp_path, lambda r: {**r, "details": {"series": series}} if r.get("task") == 0 else r))
    (line,) = page.all("#host svg[aria-label='gemm over time'] path.trace")
    assert re.sub(r"[^ML]", "", line.get_attribute("d")) == "MLLL"


def test_a_soak_has_a_line_for_each_gpu(page, tmp_path):
    soak = simulate(tmp_path, "--suite", "soak", "--duration", "1s", "--size", "64K")
    if not soak.results(status="measured"):
        pytest.skip("the soak needs NCCL's header")
    page.open(soak.directory / "report.html")
    assert page.texts("#host svg[aria-label='gemm over time'] path.trace") == [f"gpu{gpu}" for gpu in range(8)]


def test_a_slow_pair_is_marked_on_the_map_of_pairs(page, tmp_path):
    logs = [pair_log(tmp_path, f"n{a}", f"n{b}", 20 if (a, b) == (1, 4) else 45) for b in range(6) for a in range(b)]
    page.open(import_logs(tmp_path, *logs).directory / "report.html", "#finding-1")
    for section in ("#pairs", "#finding-1"):
        assert len(page.all(f"{section} rect.cell")) == 30
        assert [text[:8] for text in page.texts(f"{section} rect.cell.marked")] == ["n1 ↔ n4:"] * 2


def test_a_thousand_hosts_fit_a_small_page_and_can_be_searched(page, run, tmp_path):
    _, results = repeat_run(run.directory, tmp_path, 1024)
    shakedown("report", tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 1.5e6 + 4 * results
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
