"""shakedown-node-check, by hand and as a prolog."""

import time

import pytest
from harness import REAL, ROOT, SIM, execute, fault, needs_simulator, shakedown, write_scenario


def node_check(folder, *arguments, faults=(), gpus=2, env=()):
    """In a prolog's bare environment."""
    variables = {**write_scenario(folder, gpus=gpus, faults=list(faults)), "SHAKEDOWN": SIM, "TMPDIR": folder}
    words = [f"{name}={value}" for name, value in {**variables, **dict(env)}.items()]
    return execute("env", "-i", *words, ROOT / "launch/shakedown-node-check", *arguments)


def kept_runs(folder):
    return list(folder.glob("shakedown-check.*"))


@needs_simulator
def test_the_node_check_holds_a_host_to_the_order_but_not_to_its_host_count(tmp_path):
    order = tmp_path / "order.json"
    order.write_text('{"hosts": 64, "gpus_per_host": 2}')
    job = {"SLURM_JOB_NUM_NODES": 64, "SLURMD_NODENAME": "gpu-7.rack.example"}
    done = node_check(tmp_path, "--expect", order, env=job)
    assert (done.returncode, done.stdout, done.stderr) == (0, "shakedown (simulated): pass\n", "")

    done = node_check(tmp_path, "--prolog", "--expect", order, gpus=1, env=job)
    assert done.returncode == 1 and "2 expected" in done.stdout
    (kept,) = kept_runs(tmp_path)
    assert "NodeName=gpu-7.rack.example " in shakedown("report", kept / "run", "--format", "drain").stdout


@needs_simulator
def test_the_node_check_never_touches_a_busy_gpu_and_tests_the_others(tmp_path):
    # Any work on gpu0 would crash, and so fail the host.
    busy = [fault("node1", "gpu0", "other_process"), fault("node1", "gpu0", "crash")]
    done = node_check(tmp_path, "--prolog", faults=busy)
    assert (done.returncode, kept_runs(tmp_path)) == (0, [])
    assert "incomplete" in done.stdout and "gpu0 is left out: it is in use" in done.stdout
    assert node_check(tmp_path, faults=busy).returncode == 3
    done = node_check(tmp_path, "--prolog", faults=[*busy, fault("node1", "gpu1", "corrupt")])
    assert done.returncode == 1 and "gpu1 corrupt" in done.stdout


@needs_simulator
@pytest.mark.timed
def test_a_prolog_names_a_hung_gpu_before_nhc_gives_up(tmp_path):
    start = time.monotonic()
    done = node_check(tmp_path, "--prolog", faults=[fault("node1", "gpu3", "hang")], gpus=4)
    assert time.monotonic() - start < 25
    assert (done.returncode, done.stdout.count("\n"), done.stderr) == (1, 1, "")
    assert "fail: gpu3 hang" in done.stdout


@needs_simulator
def test_a_prolog_that_runs_out_of_time_says_so_and_drains_nothing(tmp_path):
    done = node_check(tmp_path, "--prolog", "--time-limit", "0:00:03", "--suite", "soak", gpus=1)
    assert done.returncode == 0 and "incomplete" in done.stdout and "limit of 3 s" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        (["--sise", "1M"], {}, "--sise"),
        (["--time-limit", "soon"], {}, "soon"),
        (["--format", "json"], {}, "takes no --format"),
        ([], {"SHAKEDOWN": "/no/such"}, "/no/such"),
        ([], {"TMPDIR": "/no/such"}, "/no/such"),
    ],
)
def test_a_prolog_that_is_set_up_wrongly_says_why_and_drains_nothing(tmp_path, arguments, env, cause):
    done = node_check(tmp_path, "--prolog", *arguments, env={"SHAKEDOWN": REAL, **env})
    assert done.returncode == 0 and cause in done.stdout + done.stderr


@needs_simulator
def test_the_line_for_nhc_has_no_apostrophe_to_break_its_drain_command(tmp_path):
    slow = [fault("node1", "gpu1", "slow_hbm", 0.5)]
    arguments = ("--suite", "copy", "--filter", "gpu1_to_gpu1")
    assert "'" in node_check(tmp_path, *arguments, faults=slow).stdout
    done = node_check(tmp_path, "--prolog", *arguments, faults=slow)
    assert done.returncode == 1 and "'" not in done.stdout
