"""Copies that run at once in a host's worker. tests/unit/packing_test.cpp has the rules."""

import json
import time

import pytest
from harness import SIM, execute, fault, needs_simulator, simulate, strict_json, write_scenario

pytestmark = needs_simulator

ONE_WAY_DMA = ("--suite", "copy", "--filter", r"^(cpu|gpu\d)_to_(cpu|gpu\d(_write)?)_by_dma")


def step_sizes(run):
    records = map(json.loads, (run.directory / "journal.jsonl").read_text().splitlines())
    return [record["count"] for record in records if record["type"] == "start"]


def test_copies_read_the_same_in_company_as_alone(tmp_path):
    together = simulate(tmp_path / "all", *ONE_WAY_DMA, noise=0)
    assert together.code == 0 and len(step_sizes(together)) < len(together.results()) / 2
    for name in ("cpu_to_gpu0_by_dma_under_numa1", "gpu2_to_gpu5_write_by_dma"):
        alone = simulate(tmp_path / name, "--suite", "copy", "--filter", name, noise=0)
        assert together.results(name=name)[0]["value"] == pytest.approx(alone.results()[0]["value"], rel=1e-3)


def test_a_suspect_is_measured_again_alone(tmp_path):
    run = simulate(tmp_path, *ONE_WAY_DMA, faults=[fault("node1", "gpu5", "slow_nvlink", 0.8)])
    assert run.failures == [("node1", "gpu5", "slow")]
    retests = [result["name"] for result in run.results() if result["retest_of"] is not None]
    assert retests and all("gpu5" in name for name in retests)
    assert set(step_sizes(run)[-len(retests) :]) == {1}


@pytest.mark.parametrize("planted", ["crash", "segfault"])
def test_a_gpu_that_takes_the_worker_down_costs_the_others_no_result(tmp_path, planted):
    run = simulate(tmp_path, *ONE_WAY_DMA, faults=[fault("node1", "gpu5", planted, during="peer_copies")])
    assert run.failures == [("node1", "gpu5", "crash")]
    assert all("gpu5" in result["name"] for result in run.results() if result["status"] != "measured")


@pytest.mark.parametrize(("platform", "count"), [("hgx-h100", 2 + 4 + 4), ("hgx-a100", 0)])
def test_the_full_profile_tries_the_bulk_engine_where_there_is_one(tmp_path, platform, count):
    env = write_scenario(tmp_path, platform=platform, gpus=2)
    for profile, wanted in (("quick", 0), ("full", count)):
        plan = strict_json(execute(SIM, "plan", "--json", "--suite", "copy", "--profile", profile, env=env).stdout)
        assert sum("_by_tma" in task["name"] for step in plan["steps"] for task in step["tasks"]) == wanted


def test_a_bulk_copy_is_checked_like_any_other(tmp_path):
    arguments = ("--suite", "copy", "--profile", "full", "--filter", "_by_tma")
    assert simulate(tmp_path / "good", *arguments, gpus=2).code == 0
    lossy = simulate(tmp_path / "bad", *arguments, gpus=2, faults=[fault("node1", "gpu1", "lost_copy")])
    assert lossy.failures == [("node1", "gpu1", "corrupt")]


@pytest.mark.parametrize(("seconds_left", "warnings"), [(1, 1), (3600, 0)])
def test_a_job_that_ends_before_the_run_would_is_warned_of_once(tmp_path, seconds_left, warnings):
    env = {"SLURM_JOB_END_TIME": str(int(time.time()) + seconds_left)}
    run = simulate(tmp_path, *ONE_WAY_DMA, env=env)
    assert (run.code, run.output.count("the job's time limit ends in")) == (0, warnings)
