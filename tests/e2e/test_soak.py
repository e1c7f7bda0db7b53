"""The soak under mpirun. tests/unit/soak_judge_test.cpp has its rules."""

import pytest
from harness import fault, simulate

OTHER_PRECISIONS = {f"gemm {name}" for name in ("fp64", "fp32", "tf32", "fp16", "fp8", "int8")}


def soak(folder, duration, **scenario):
    return simulate(folder, "--suite", "soak", "--duration", duration, "--size", "256K", **scenario)


def told_early(run):
    """The severity and place of each finding that was printed while the soak ran."""
    lines = run.process.stderr.splitlines()
    return sorted(line.split(": ")[1] for line in lines if line.startswith("Found so far: "))


@pytest.mark.timed
def test_the_soak_finds_rare_corruption_and_drift_and_keeps_going(tmp_path):
    faults = [fault("node1", "gpu1", "rare_corruption", 199), fault("node2", "gpu0", "drift", 0.7)]
    run = soak(tmp_path, "4s", hosts=3, gpus=2, faults=faults)
    assert run.failures == [("node1", "gpu1", "corrupt"), ("node2", "gpu0", "slow")]
    assert told_early(run).count("FAIL node1 gpu1") == 1
    members = run.results(host="node1")[0]["details"]["members"]
    assert members[1]["wrong_checks"] > 1 and all(member["elapsed_s"] > 3.5 for member in members)
    lines = run.results(host="node3")[0]["details"]["series"]["lines"]
    assert {"gemm", "copy to GPU", "memory test", "all-reduce"} | OTHER_PRECISIONS <= {line["name"] for line in lines}


def test_slow_memory_and_a_slow_link_fail_their_gpus_and_are_told_once(tmp_path):
    faults = [fault("node1", "gpu1", "slow_hbm", 0.3), fault("node1", "gpu2", "slow_pcie", 0.3)]
    run = soak(tmp_path, "1s", gpus=4, noise=0, faults=faults)
    assert run.failures == [("node1", "gpu1", "slow"), ("node1", "gpu2", "slow")]
    assert told_early(run) == ["FAIL node1 gpu1", "FAIL node1 gpu2"]


@pytest.mark.timed
def test_a_link_that_narrows_halfway_fails(tmp_path):
    run = soak(tmp_path, "3s", gpus=1, faults=[fault("node1", "gpu0", "pcie_width", 4, after_s=2)])
    assert run.failures == [("node1", "gpu0", "link_state")]
    assert "x4 under load" in run.process.stderr


def test_wrong_data_in_a_host_copy_keeps_the_hosts_memory_among_the_suspects(tmp_path):
    run = soak(tmp_path, "200ms", gpus=1, faults=[fault("node1", "gpu0", "corrupts_sent_data")])
    (finding,) = run.findings("fail")
    assert finding["kind"] == "corrupt" and "gpu0 and numa0" in finding["message"] and "replaced" not in finding["fix"]


def test_an_sm_that_goes_wrong_once_the_gpu_is_hot_is_named(tmp_path):
    run = soak(tmp_path, "2s", gpus=1, faults=[fault("node1", "gpu0", "bad_sm", 17, after_s=1)])
    assert run.failures == [("node1", "gpu0", "corrupt")]
    assert "SM 17" in run.findings("fail")[0]["message"]


def test_a_gpu_without_fp8_soaks_in_the_other_precisions(tmp_path):
    run = soak(tmp_path, "200ms", gpus=1, platform="hgx-a100")
    assert [result["status"] for result in run.results(name="soak")] == ["measured"]


def test_a_hang_in_the_soak_costs_a_deadline_and_not_the_duration(tmp_path):
    arguments = ("--suite", "soak", "--duration", "8h", "--deadline", "1s")
    run = simulate(tmp_path, *arguments, gpus=2, faults=[fault("node1", "gpu1", "hang")])
    assert run.failures == [("node1", "gpu1", "hang")]
