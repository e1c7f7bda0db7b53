"""Verdicts on the speeds in real clusters' logs."""

import pytest
from evidence import PEERS, import_logs
from harness import CORPUS, needs_corpus

pytestmark = needs_corpus

CASES = CORPUS.parent / "cases"


def imported(folder, path):
    return import_logs(folder, *(sorted(path.glob("*.log")) if path.is_dir() else [path]))


def slow_findings(run):
    return [finding for finding in run.report["findings"] if finding["kind"] == "slow"]


@pytest.mark.parametrize(
    "name",
    [
        "nccl-tests/pairwise-10n-h100-healthy",
        "nccl-tests/single-10n-h100-healthy",
        "nccl-tests/2n-allgather-nccl-info.log",
        "nccl-tests/alps-8n-gh200-healthy.log",
        "nccl-tests/old-layout-8xa100-allgather.log",
        "nccl-tests/old-layout-8xa100-allreduce.log",
        "nccl-tests/old-layout-8xa100-reduce.log",
        "nccl-tests/polaris-8n-allreduce-healthy.log",
        "nccl-tests/sophia-2n-allreduce-healthy.log",
        "nvbandwidth/4xrtx5090-waived.json",
        "nvbandwidth/4xt4.json",
        "nvbandwidth/8gpu-readme-excerpt.txt",
        "nvbandwidth/8xh800-full-healthy.log",
        "nvbandwidth/8xv100-d2d-bidir-ce.log",
        "nvbandwidth/8xv100-d2d-read-ce.log",
        "superbench/gpu-copy.log",
    ],
)
def test_healthy_hardware_passes_with_nothing_slow(tmp_path, name):
    run = imported(tmp_path, PEERS / name)
    assert (run.code, slow_findings(run)) == (0, [])


@pytest.mark.parametrize(
    ("path", "smaller_group"),
    [
        (PEERS / "nccl-tests/pairwise-17n-h100-two-islands", "(cnode2-005, cnode2-007, cnode2-008, cnode2-010,"),
        (CASES / "two-islands", "(n5, n6, n7)"),
    ],
    ids=["real", "small"],
)
def test_two_islands_give_one_finding_on_the_paths_between_them(tmp_path, path, smaller_group):
    run = imported(tmp_path, path)
    (finding,) = slow_findings(run)
    assert (run.code, finding["host"], finding["component"]["kind"]) == (1, None, "path")
    assert smaller_group in finding["message"]
    assert "fail" not in {host["verdict"] for host in run.report["hosts"]}


@pytest.mark.parametrize("name", ["two-levels", "faster-and-slower"])
def test_the_spread_of_healthy_hosts_gives_at_most_a_warning(tmp_path, name):
    run = imported(tmp_path, CASES / name)
    assert run.code == 0 and len(run.report["findings"]) <= 1


def test_a_collapse_of_one_test_is_a_finding(tmp_path):
    (finding,) = slow_findings(imported(tmp_path, CASES / "collapse"))
    assert finding["measured"] == pytest.approx(0.05)


def test_a_host_whose_runs_were_cut_short_with_three_partners_does_not_pass(tmp_path):
    run = imported(tmp_path, PEERS / "nccl-tests/pairwise-17n-h100")
    verdicts = {host["name"]: host["verdict"] for host in run.report["hosts"]}
    assert (verdicts["cnode2-008"], verdicts["cnode2-009"]) == ("incomplete", "pass")
