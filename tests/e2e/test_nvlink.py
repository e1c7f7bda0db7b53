"""NVLink between hosts, from the workers to the reports. tests/unit/nvlink_test.cpp has the judge's rules."""

import shutil

import pytest
from harness import MPIRUN, REAL, SIM, Run, execute, fault, needs_simulator, shakedown, simulate, write_scenario

HAS_GPU = bool(shutil.which("nvidia-smi")) and execute("nvidia-smi", "-L").returncode == 0
ONE_WAY = ("--suite", "nvlink", "--filter", "write_by_dma|remote_gpus")


def rack(folder, *arguments, hosts=3, gpus=4, **scenario):
    return simulate(folder, *arguments, platform="gb200-nvl72", hosts=hosts, gpus=gpus, **scenario)


def engine_of(result):
    return result["name"].split("_by_")[1]


def verdicts(run):
    return "".join(host["verdict"][0].upper() for host in run.report["hosts"])


def test_a_whole_rack_passes(tmp_path):
    run = rack(tmp_path, "--suite", "nvlink", "--filter", "write_by_dma|read_by_sm", hosts=18)
    assert (run.code, run.report["findings"]) == (0, [])
    results = run.results(suite="nvlink", status="measured")
    assert len(results) == 6 * 36
    assert all(700 < result["value"] < 820 for result in results)


def test_nccl_takes_nvlink_inside_a_rack_and_rails_never_do(tmp_path):
    run = rack(
        tmp_path,
        *("--suite", "nccl,rails", "--filter", "all_reduce_over_2_hosts|rail0"),
        hosts=4,
        gpus=1,
        hosts_per_rack=3,
        env={"NCCL_MNNVL_ENABLE": "1"},
    )
    assert (run.code, run.report["findings"]) == (0, [])
    assert {r["value"] > 400 for r in run.results(suite="nccl")} == {True, False}
    assert all(r["value"] < 50 for r in run.results(suite="rails"))


@pytest.mark.parametrize(
    ("planted", "failure"),
    [
        (fault("node2", "gpu1", "nvlinks_down", 1), ("node2", "gpu1", "link_state")),
        (fault("node2", "*", "clique", 7), ("node2", None, "link_state")),
        (fault("node2", "*", "fabric_not_ready"), ("node2", None, "link_state")),
        (fault("node2", "gpu1", "corrupts_sent_data"), ("node2", "gpu1", "corrupt")),
        (fault("node2", "gpu1", "crash", during="peer_copies"), ("node2", "gpu1", "crash")),
        (fault("node2", "gpu1", "segfault", during="peer_copies"), ("node2", "gpu1", "crash")),
    ],
    ids=lambda value: value["fault"] if isinstance(value, dict) else "",
)
def test_a_fault_is_its_own_trays_alone(tmp_path, planted, failure):
    run = rack(tmp_path, *ONE_WAY, faults=[planted])
    assert (run.failures, verdicts(run)) == ([failure], "PFP")
    assert "(chassis SIMRACK000001, slot 2, tray 1)" in run.findings("fail")[0]["message"]


def test_an_owner_that_is_killed_costs_its_partners_nothing(tmp_path):
    killed = fault("node2", "gpu1", "killed_for_memory", during="peer_copies")
    run = rack(tmp_path, *ONE_WAY, gpus=2, faults=[killed])
    assert (run.code, verdicts(run), run.report["findings"]) == (3, "PIP", [])
    assert all(result["reason"].startswith("on node2 gpu1: ") for result in run.results(status="not_run"))


def test_a_link_that_every_gpu_lacks_drains_no_host(tmp_path):
    run = rack(tmp_path, *ONE_WAY, hosts=2, faults=[fault("*", "*", "nvlinks_down", 1)])
    [finding] = run.findings("fail")
    assert (run.code, finding["component"]["kind"], finding["hosts"]) == (1, "nvlink_domain", ["node1", "node2"])
    assert "scontrol" not in run.format("drain")
    assert 'component_kind="nvlink_domain"' in run.format("prometheus")


@pytest.mark.parametrize(("kind", "advice"), [("no_imex", "imex-channels"), ("imex_stopped", "nvidia-imex-ctl")])
def test_missing_imex_is_set_up(tmp_path, kind, advice):
    run = rack(tmp_path, *ONE_WAY, hosts=4, gpus=1, faults=[fault("node3", "*", kind)])
    [finding] = run.report["findings"]
    assert (run.code, verdicts(run), finding["host"], finding["kind"]) == (3, "PPIP", "node3", "setup")
    assert advice in finding["fix"]


@pytest.mark.parametrize(
    "program",
    [
        pytest.param(SIM, id="simulated", marks=needs_simulator),
        pytest.param(REAL, id="real", marks=pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")),
    ],
)
def test_two_ranks_on_one_gpu_copy_as_fast_as_one(tmp_path, program):
    env = {**write_scenario(tmp_path, gpus=1), "CUDA_VISIBLE_DEVICES": "0"}
    arguments = ("--suite", "copy,nvlink", "--filter", r"(gpu\d+)_to_\1|remote", "--test-nvlink", "fd")
    out = tmp_path / "out"
    run = Run(out, execute(*MPIRUN, "-n", 2, program, "run", *arguments, "--out", out, env=env))
    assert run.code == 0, run.output
    local = {engine_of(result): result["value"] for result in run.results(suite="copy")}
    shared = run.results(suite="nvlink", status="measured")
    assert len(shared) == 4
    assert all(result["value"] >= 0.95 * local[engine_of(result)] for result in shared)


def test_an_unknown_kind_of_handle_is_refused():
    done = shakedown("plan", "--test-nvlink", "ipc")
    assert (done.returncode, "give fd or fabric" in done.stderr) == (2, True)
