"""How a member's error, death or slow start reaches the report. tests/unit/runner_test.cpp has the rules."""

import json

import pytest
from harness import fault, simulate

ONE_COLLECTIVE = ("--suite", "nccl", "--filter", "^all_reduce_in_host$")


def first_result(run):
    """As the journal has it, with its suspects."""
    records = map(json.loads, (run.directory / "journal.jsonl").read_text().splitlines())
    return next(record for record in records if record["type"] == "result")


def suspects_of(result):
    return [(suspect["host"], suspect["part"]) for suspect in result["suspects"]]


@pytest.mark.parametrize(("planted", "cause"), [("throws", "a simulated bug"), ("killed_for_memory", "lack of memory")])
@pytest.mark.parametrize(
    ("arguments", "during"),
    [(("--suite", "copy", "--filter", "cpu_to_gpu._by_dma"), ""), (ONE_COLLECTIVE, "collectives")],
    ids=["alone", "in-a-collective"],
)
def test_a_bug_or_a_lack_of_memory_is_incomplete_and_drains_nothing(tmp_path, planted, cause, arguments, during):
    run = simulate(tmp_path, *arguments, hosts=2, gpus=2, faults=[fault("node2", "gpu1", planted, during=during)])
    assert (run.code, run.failures) == (3, [])
    assert [host["verdict"] for host in run.report["hosts"]] == ["pass", "incomplete"]
    reasons = [result["reason"] for result in run.results(status="not_run")]
    assert reasons and all(cause in reason for reason in reasons)
    assert "scontrol" not in run.format("drain")


def test_nccl_may_take_longer_than_the_deadline_to_start(tmp_path):
    faults = [fault("*", "*", "slow_nccl_start", 4)]
    run = simulate(tmp_path, *ONE_COLLECTIVE, "--deadline", "3s", gpus=2, faults=faults)
    assert (run.code, run.failures) == (0, [])


def test_a_start_that_never_ends_is_a_hang_that_names_the_phase(tmp_path):
    faults = [fault("*", "*", "slow_nccl_start", 600)]
    run = simulate(tmp_path, *ONE_COLLECTIVE, "--deadline", "1s", gpus=2, faults=faults)
    assert run.code == 1
    assert first_result(run)["reason"] == "no result in 3.0 s, while connecting through NCCL"


def test_gpus_that_fail_alike_are_all_suspects(tmp_path):
    run = simulate(tmp_path, *ONE_COLLECTIVE, gpus=4, faults=[fault("node1", "*", "crash", during="collectives")])
    assert suspects_of(first_result(run)) == [(0, f"gpu{index}") for index in range(4)]


def test_wrong_data_on_a_rail_makes_both_ends_suspects(tmp_path):
    faults = [fault("node2", "gpu0", "corrupt", during="collectives")]
    run = simulate(tmp_path, "--suite", "rails", hosts=2, gpus=1, faults=faults)
    assert suspects_of(first_result(run)) == [(0, "gpu0"), (1, "gpu0")]


def test_a_failed_nvls_bind_is_one_setup_warning_and_no_failure(tmp_path):
    arguments = ("--suite", "nccl", "--filter", "^all_(reduce|gather)_in_host$")
    run = simulate(tmp_path, *arguments, hosts=2, gpus=2, faults=[fault("node2", "*", "nvls_bind_fails")])
    assert (run.code, run.failures) == (3, [])
    (warning,) = [finding for finding in run.findings("warn") if "NVLS" in finding["message"]]
    assert (warning["kind"], warning["host"]) == ("setup", "node2") and "NCCL_NVLS_ENABLE=0" in warning["fix"]
    assert [result["host"] for result in run.results(status="not_run")] == ["node2", "node2"]
