"""A delivery from its first run to its sign-off. tests/unit/signoff_test.cpp has the rules."""

import csv
import fcntl
import io
import json
import shutil

import pytest
from evidence import validate
from harness import Run, fault, shakedown, simulate, strict_json
from test_released import assert_satisfies_the_schema

TESTS = ("--suite", "copy,nccl,rails,health", "--filter", "cpu_to_gpu._by_dma|all_reduce|rail|health")
RETESTED = ["node2", "node3", "node5"]


def sign_off(out, *runs, options=()):
    return Run(out, shakedown("signoff", *(run.directory for run in runs), "--out", out, *options))


def gpu_of(run, host, index):
    return next(one for one in run.report["hosts"] if one["name"] == host)["gpus"][index]


@pytest.fixture(scope="module")
def order(tmp_path_factory):
    path = tmp_path_factory.mktemp("order") / "order.json"
    path.write_text(json.dumps({"hosts": 6, "gpus_per_host": 2}))
    return path


@pytest.fixture(scope="module")
def first(tmp_path_factory, order):
    faults = [
        fault("node2", "gpu0", "pcie_width", 8),
        fault("node3", "gpu1", "corrupt"),
        fault("node5", "nic1", "slow_nic", 0.5),
    ]
    run = simulate(tmp_path_factory.mktemp("first"), *TESTS, "--expect", order, hosts=6, gpus=2, faults=faults)
    assert run.failures == [("node2", "gpu0", "link_state"), ("node3", "gpu1", "corrupt"), ("node5", "nic1", "slow")]
    return run


def retest(folder, order, *swaps):
    run = simulate(folder, *TESTS, "--expect", order, "--partial", hosts=3, names=RETESTED, gpus=2, faults=swaps)
    assert run.code == 0, run.output
    return run


@pytest.fixture(scope="module")
def swapped(tmp_path_factory, order):
    return retest(tmp_path_factory.mktemp("swapped"), order, fault("node3", "gpu1", "identity", 9000))


def test_a_delivery_passes_after_repairs_a_swap_and_a_retest_of_those_hosts(tmp_path, first, swapped, released):
    final = sign_off(tmp_path / "final", first, swapped)
    assert (final.code, final.report["findings"]) == (0, []), final.output
    assert [host["verdict"] for host in final.report["hosts"]] == ["pass"] * 6
    assert gpu_of(final, "node3", 1)["uuid"] == gpu_of(swapped, "node3", 1)["uuid"] != gpu_of(first, "node3", 1)["uuid"]
    for result in final.results(suite="copy"):
        assert result["run"] == str((swapped if result["host"] in RETESTED else first).directory)
    validate(final.report)
    assert_satisfies_the_schema(final.report, released)

    assert final.format("json") == (final.directory / "report.json").read_text()
    assert final.format("text") == final.process.stdout
    assert f"Joins {first.directory}" in final.process.stdout and str(swapped.directory) in final.format("html")
    rows = csv.DictReader(io.StringIO(final.format("csv")))
    assert {row["run"] for row in rows} == {str(first.directory), str(swapped.directory)}
    formats = next(line for line in shakedown("list").stdout.splitlines() if line.startswith("Formats: "))
    for name in formats.removeprefix("Formats: ").split(", "):
        # Some formats need a suite that these runs lack.
        printed, alone = (shakedown("report", run.directory, "--format", name) for run in (final, swapped))
        assert printed.returncode == alone.returncode, name


def test_a_delivery_fails_when_the_corrupt_gpu_was_only_moved(tmp_path, order, first):
    node3_gpu1, node5_gpu0 = 2 * 64 + 1, 4 * 64
    moves = fault("node3", "gpu1", "identity", node5_gpu0), fault("node5", "gpu0", "identity", node3_gpu1)
    moved = retest(tmp_path / "moved", order, *moves)
    final = sign_off(tmp_path / "final", first, moved)
    assert (final.code, final.failures) == (1, [("node5", "gpu0", "corrupt")])
    assert gpu_of(first, "node3", 1)["uuid"] in final.findings("fail")[0]["message"]
    assert [line.count("node5") for line in final.format("drain").splitlines() if "scontrol update" in line] == [1]

    comparison = strict_json(shakedown("compare", first.directory, moved.directory, "--format", "json").stdout)
    assert [line.split(":")[0] for line in comparison["remaining"]] == ["node3 gpu1"]
    assert "is at node5 gpu0" in comparison["remaining"][0]
    assert any(line.startswith("node2 gpu0") for line in comparison["cleared"])


def test_the_retest_alone_is_not_the_order(tmp_path, swapped):
    final = sign_off(tmp_path / "final", swapped)
    assert (final.code, final.failures) == (1, [(None, None, "missing")])


def test_runs_that_cannot_be_joined_are_refused_and_nothing_is_written(tmp_path, first, swapped):
    def refusal(*directories):
        done = shakedown("signoff", *directories, "--out", tmp_path / "final")
        assert done.returncode == 2 and not (tmp_path / "final").exists()
        return done.stderr

    assert "named twice" in refusal(first.directory, f"{first.directory}/.")
    assert "cannot read" in refusal(first.directory, tmp_path)
    running = shutil.copytree(swapped.directory, tmp_path / "running")
    with (running / "journal.jsonl").open() as journal:
        fcntl.flock(journal, fcntl.LOCK_EX)
        assert "still going on" in refusal(first.directory, running)
    taken = shakedown("signoff", first.directory, "--out", running)
    assert taken.returncode == 2 and "already holds a run" in taken.stderr


@pytest.mark.parametrize("name", ["cut-short", "faulty-fleet", "h100-quick", "healthy-fleet", "soak"])
def test_a_sign_off_of_one_released_run_has_its_verdicts(tmp_path, released, name):
    stored = Run(released / name, None)
    final = sign_off(tmp_path / "final", stored)
    assert (final.report["verdict"], final.failures) == (stored.report["verdict"], stored.failures)
    assert [host["verdict"] for host in final.report["hosts"]] == [host["verdict"] for host in stored.report["hosts"]]
    validate(final.report)


def test_a_report_that_was_judged_again_says_by_what(tmp_path, swapped):
    other = tmp_path / "lenient.json"
    other.write_text("{}")
    for name in ("text", "html", "json", "junit", "drain"):
        assert "lenient.json" in swapped.format(name, "--expect", other), name
        assert "udged again" not in swapped.format(name).replace("_", " "), name


def test_prometheus_names_each_parts_identity(first):
    lines = first.format("prometheus").splitlines()
    gpus = [line for line in lines if line.startswith("shakedown_gpu_info")]
    gpu = gpu_of(first, "node3", 1)
    (line,) = [line for line in gpus if 'host="node3",part="gpu1"' in line]
    assert len(gpus) == 12 and line.endswith(f'uuid="{gpu["uuid"]}",serial="{gpu["facts"]["serial"]}"}} 1')
    assert len({line.split("guid=")[1] for line in lines if line.startswith("shakedown_nic_info")}) == 12
