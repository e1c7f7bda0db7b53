"""Each runs on a simulated GPU, and on this host's first real one if it has any."""

import shutil

import pytest
from harness import REAL, SIM, Run, execute, needs_simulator, write_scenario

HAS_GPU = bool(shutil.which("nvidia-smi")) and execute("nvidia-smi", "-L").returncode == 0
LOCAL_COPIES = ("--suite", "copy", "--filter", r"(gpu\d+)_to_\1")


@pytest.fixture(
    params=[
        pytest.param(SIM, id="simulated", marks=needs_simulator),
        pytest.param(REAL, id="real", marks=pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")),
    ]
)
def run(request, tmp_path):
    def run_once(*arguments, **environment):
        out = tmp_path / f"out{len(list(tmp_path.iterdir()))}"
        environment = {**write_scenario(tmp_path, gpus=1), "CUDA_VISIBLE_DEVICES": "0", **environment}
        return Run(out, execute(request.param, "run", *arguments, "--out", out, env=environment))

    return run_once


@pytest.mark.parametrize("setting", [{"CUDA_MODULE_LOADING": "LAZY"}, {"CUDA_LAUNCH_BLOCKING": "1"}], ids=str)
def test_the_timers_gate_never_deadlocks(run, setting):
    done = run(*LOCAL_COPIES, "--deadline", "20s", **setting)
    assert {result["status"] for result in done.results()} == {"measured"}


def test_a_test_right_after_another_gets_the_same_verdict(run):
    gemm = ("--suite", "gemm", "--filter", "bf16")
    assert [run(*arguments).code for arguments in (gemm, LOCAL_COPIES, gemm)] == [0, 0, 0]


def test_the_gpu_is_found_by_its_uuid_or_a_prefix_of_it(run):
    uuid = run(*LOCAL_COPIES).report["hosts"][0]["gpus"][0]["uuid"]
    for mask in (uuid, uuid[:12]):
        done = run(*LOCAL_COPIES, CUDA_VISIBLE_DEVICES=mask)
        assert (done.code, [gpu["uuid"] for gpu in done.report["hosts"][0]["gpus"]]) == (0, [uuid])


def test_a_healthy_gpu_is_listened_to_and_raises_no_xid(run):
    done = run("--suite", "health")
    (check,) = (check for check in done.report["checks"] if check["name"] == "Xid errors")
    assert (done.code, done.report["xids"], check["count"]) == (0, [], 1)
    assert not [gap for gap in done.report["not_checked"] if "NVML" in gap["reason"]]
