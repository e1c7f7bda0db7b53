"""The real binary, beside processes that take its cores."""

import json
import os
import subprocess

import pytest
from harness import REAL, Run, execute

CPUS = sorted(os.sched_getaffinity(0))[:2]


@pytest.fixture
def busy_cores():
    loops = [subprocess.Popen(["taskset", "-c", str(cpu), "sh", "-c", "while :; do :; done"]) for cpu in CPUS]
    yield
    for loop in loops:
        loop.kill()
        loop.wait()


def run_on_those_cores(out, *options):
    cpus = ",".join(map(str, CPUS))
    return Run(out, execute("taskset", "-c", cpus, REAL, "run", "--host-only", *options, "--out", out))


@pytest.mark.timed
def test_an_svd_on_busy_cores_is_not_taken_for_a_hang(tmp_path, busy_cores):
    run = run_on_those_cores(tmp_path, "--suite", "arrays", "--filter", "SVD", "--deadline", "10s")
    assert run.code == 0, run.output
    assert [result["details"]["threads"] for result in run.results(status="measured")] == [1]


@pytest.mark.timed
def test_memory_that_is_slow_only_on_busy_cores_leaves_the_host_incomplete(tmp_path, request):
    triad = ("--suite", "memory", "--filter", "triad")
    alone = run_on_those_cores(tmp_path / "alone", *triad).results(status="measured")[0]
    order = tmp_path / "order.json"
    order.write_text(json.dumps({"floors": [{"match": "memory/triad/*", "min": 0.9 * alone["value"]}]}))
    request.getfixturevalue("busy_cores")
    run = run_on_those_cores(tmp_path / "busy", *triad, "--expect", order)
    assert (run.code, run.failures) == (3, []), run.output
    assert any("other processes" in finding["message"] for finding in run.findings("warn"))
