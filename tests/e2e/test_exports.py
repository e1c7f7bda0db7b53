"""csv, junit, prometheus, the JSON Schema, and `compare` on Shakedown's own runs."""

import copy
import csv
import io
import re
from xml.etree import ElementTree

import jsonschema
import pytest
from evidence import HOSTILE_NAMES, SCHEMA, check_with, import_logs, pair_log, program, validate
from harness import ROOT, Run, fault, shakedown, simulate, strict_json

COPIES = ("--suite", "copy", "--filter", "^cpu_to_gpu._by_dma")


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    faults = [fault(HOSTILE_NAMES[0], "gpu3", "slow_pcie", 0.5), fault(HOSTILE_NAMES[3], "gpu1", "corrupt")]
    return simulate(tmp_path_factory.mktemp("hostile"), *COPIES, hosts=4, names=HOSTILE_NAMES, faults=faults)


def test_csv_has_every_result_and_no_formula(hostile):
    rows = list(csv.DictReader(io.StringIO(hostile.format("csv"))))
    assert {row["host"] for row in rows} == {"'" + name if name.startswith("=") else name for name in HOSTILE_NAMES}
    assert [(row["name"], row["status"], float(row["value"]) if row["value"] else None) for row in rows] == [
        (result["name"], result["status"], result["value"]) for result in hostile.report["results"]
    ]
    assert {row["kind"] for row in rows if row["severity"] == "fail"} == {"slow", "corrupt"}
    assert {row["source"] for row in rows} == {"simulated"}


def test_both_tables_give_the_checks_of_report_json(hostile):
    checks, omissions = hostile.report["checks"], hostile.report["not_checked"]
    rows = list(csv.DictReader(io.StringIO(hostile.format("checks-csv"))))
    assert [(row["name"], row["outcome"]) for row in rows] == [
        *((check["name"], check["outcome"]) for check in checks),
        *((entry["what"], "not_checked") for entry in omissions),
    ]
    assert {"pass", "fail", "not_checked"} <= {row["outcome"] for row in rows}
    held = 0
    for row, result in zip(csv.DictReader(io.StringIO(hostile.format("csv"))), hostile.report["results"], strict=True):
        if result["check"] is not None:
            held += 1
            assert (row["against"], float(row["margin"])) == (checks[result["check"]]["against"], result["margin"])
    assert held > 0


def test_the_verdict_of_a_few_tests_states_its_scope(hostile):
    assert "copy" in hostile.report["scope"]
    assert hostile.report["scope"] in hostile.format("text").splitlines()[-1]


def test_a_slow_rail_fails_the_run_and_drains_nobody(tmp_path):
    faults = [fault(f"node{number}", "nic1", "slow_nic", 0.5) for number in (1, 2, 3, 4)]
    run = simulate(tmp_path, "--suite", "rails", hosts=4, gpus=4, faults=faults)
    validate(run.report)
    (finding,) = run.findings("fail")
    assert (run.code, finding["host"], finding["component"]["kind"], len(finding["hosts"])) == (1, None, "rail", 4)
    assert "scontrol" not in run.format("drain")
    assert [s.get("name") for s in ElementTree.fromstring(run.format("junit")) if s.get("failures") != "0"] == [
        "shakedown"
    ]
    check_with([program("promtool", "prometheus"), "check", "metrics"], run.format("prometheus"))


def test_junit_fails_the_bad_hosts_and_keeps_their_names(hostile):
    text = hostile.format("junit")
    root = ElementTree.fromstring(text)
    assert "simulated" in root.get("name")
    assert [(suite.get("name"), suite.get("failures") != "0") for suite in root] == [
        *zip(HOSTILE_NAMES, [True, False, False, True], strict=True),
        ("shakedown", True),
    ]
    for suite in root:
        counted = [len(suite.findall(path)) for path in ("testcase", "*/failure", "*/error", "*/skipped")]
        assert counted == [int(suite.get(key)) for key in ("tests", "failures", "errors", "skipped")]
    check_with([program("xmllint", "libxml2-utils"), "--noout", "-"], text)


def test_junit_is_not_green_for_an_incomplete_run(tmp_path):
    log = pair_log(tmp_path, "a", "b", 45)
    log.write_text(log.read_text().split("# Out of bounds")[0])
    root = ElementTree.fromstring(import_logs(tmp_path, log).format("junit"))
    assert {error.get("type") for error in root.iter("error")} == {"incomplete", "not_run"}


def test_an_nccl_tests_table_that_stopped_short_does_not_end_in_ok(tmp_path):
    faults = [fault("node1", "gpu1", "crash", during="collectives")]
    table = simulate(tmp_path, "--suite", "nccl", "--filter", "^all_reduce", gpus=2, faults=faults).format("nccl-tests")
    assert "all_reduce_perf" in table
    assert "0 OK" not in table


def test_prometheus_holds_each_series_once_and_passes_promtool(hostile):
    text = hostile.format("prometheus")
    series = [line.rsplit(" ", 1)[0] for line in text.splitlines() if not line.startswith("#")]
    assert len(series) == len(set(series))
    assert all('source="simulated"' in line for line in series)
    assert sum(line.startswith("shakedown_result_value") for line in series) == len(hostile.results(status="measured"))
    failing = re.findall(
        r'^shakedown_host_verdict\{.*?host="((?:[^"\\]|\\.)*)",verdict="fail"\} 1$', text, re.MULTILINE
    )
    assert [strict_json(f'"{name}"') for name in failing] == [HOSTILE_NAMES[0], HOSTILE_NAMES[3]]
    check_with([program("promtool", "prometheus"), "check", "metrics"], text)


def test_bytes_that_are_not_text_spoil_no_format(tmp_path):
    log = pair_log(tmp_path, "a", "b", 45)
    log.write_bytes(log.read_bytes().replace(b" on a ", b" on a\xff\x07\xef\xbf\xbf "))
    run = import_logs(tmp_path, log)
    validate(run.report)
    check_with([program("xmllint", "libxml2-utils"), "--noout", "-"], run.format("junit"))
    check_with([program("promtool", "prometheus"), "check", "metrics"], run.format("prometheus"))


def test_names_cannot_break_the_lines_of_text_formats(hostile):
    for text in (hostile.format("text"), shakedown("compare", hostile.directory, hostile.directory).stdout):
        assert "two\\nlines" in text
        assert "two\nlines" not in text


def test_reports_follow_the_schema(hostile, tmp_path):
    jsonschema.Draft202012Validator.check_schema(SCHEMA)
    validate(hostile.report)
    real = Run(tmp_path / "real", shakedown("run", "--suite", "memory", "--size", "1MiB", "--out", tmp_path / "real"))
    assert real.report["source"] == "measured"
    validate(real.report)
    for path in (ROOT / "results").rglob("report.json"):
        validate(strict_json(path.read_text()))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda report: report.update(verdict="pass"),
        lambda report: report["results"][0].update(status="not_run"),
        lambda report: report["findings"][0].update(part="GPU 3"),
        lambda report: report["checks"][0].update(against="luck"),
        lambda report: report["hosts"][0]["gpus"][0].pop("pci"),
    ],
)
def test_the_schema_rejects_a_report_that_breaks_the_contract(hostile, spoil):
    report = copy.deepcopy(hostile.report)
    spoil(report)
    with pytest.raises(jsonschema.ValidationError):
        validate(report)


def test_compare_tells_noise_from_a_fault_and_a_repair(tmp_path):
    healthy = simulate(tmp_path / "healthy", *COPIES, hosts=2).directory
    again = simulate(tmp_path / "again", *COPIES, hosts=2, seed=2).directory
    broken = simulate(
        tmp_path / "broken", *COPIES, hosts=2, faults=[fault("node2", "gpu3", "slow_pcie", 0.8)]
    ).directory

    same = shakedown("compare", healthy, again)
    assert (same.returncode, same.stdout.splitlines()[-1]) == (0, "NO REGRESSION in 32 results")
    assert "simulated" in same.stdout

    worse = shakedown("compare", healthy, broken)
    assert worse.returncode == 1
    assert "New failures (1)\n  node2 gpu3: slow" in worse.stdout
    assert "Slower (2)\n  node2: copy cpu_to_gpu3_by_dma" in worse.stdout

    repaired = shakedown("compare", broken, healthy)
    assert repaired.returncode == 0
    assert "Cleared findings (1)\n  node2 gpu3: slow" in repaired.stdout
    assert "Faster (2)" in repaired.stdout


def test_compare_refuses_a_directory_without_a_run(hostile, tmp_path):
    refused = shakedown("compare", hostile.directory, tmp_path)
    assert refused.returncode == 2
    assert str(tmp_path) in refused.stderr
