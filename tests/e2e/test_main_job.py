import re
import time

import pytest
from harness import CORPUS, MPIRUN, REAL, Run, execute, fault, needs_corpus, shakedown, simulate

COPY = ("--suite", "copy", "--size", "1MiB")


def superbench_names(gpus, nodes):
    """The names of SuperBench's gpu_copy, worked out apart from the planner."""
    names = set()
    for engine in ("sm", "dma"):
        for word in ("to", "and"):
            for gpu in gpus:
                names.add(f"gpu{gpu}_{word}_gpu{gpu}_by_{engine}")
                for node in nodes:
                    names.add(f"cpu_{word}_gpu{gpu}_by_{engine}_under_numa{node}")
                    names.add(f"gpu{gpu}_{word}_cpu_by_{engine}_under_numa{node}")
                for peer in gpus:
                    if peer > gpu or (peer < gpu and word == "to"):
                        names |= {f"gpu{gpu}_{word}_gpu{peer}_{verb}_by_{engine}" for verb in ("write", "read")}
    return names


def measured(run, **wanted):
    return {result["name"] for result in run.results(status="measured", **wanted)}


def test_two_gpus_on_two_numa_nodes_give_all_52_superbench_names(tmp_path):
    run = simulate(tmp_path, *COPY, gpus=2, ranks=2)
    assert run.code == 0, run.output
    assert run.report["source"] == "simulated"
    assert len(superbench_names([0, 1], [0, 1])) == 52
    lines = [line.split() for line in run.format("superbench").splitlines() if not line.startswith("#")]
    assert superbench_names([0, 1], [0, 1]) <= {name for name, _ in lines}
    assert run.process.stdout.splitlines()[-1].startswith("Verdict: PASS (simulated)")
    assert "\x1b" not in run.output and "\r" not in run.process.stderr and " left, copy" in run.process.stderr


@needs_corpus
def test_every_name_of_a_real_gpu_copy_log_is_measured(tmp_path):
    log = (CORPUS / "peers/superbench/gpu-copy.log").read_text()
    names = {line.split()[0] for line in log.splitlines() if line.strip()}
    assert len(names) > 40
    assert names <= measured(simulate(tmp_path, *COPY, gpus=2))


@pytest.mark.timed
def test_four_hosts_of_eight_gpus_give_every_path(tmp_path):
    start = time.monotonic()
    run = simulate(tmp_path, *COPY, hosts=4, ranks=8)
    assert time.monotonic() - start < 20
    assert (run.code, run.report["findings"]) == (0, [])
    for host in run.report["hosts"]:
        assert superbench_names(range(8), [0, 1]) <= measured(run, host=host["name"])
    assert len({gpu["uuid"] for host in run.report["hosts"] for gpu in host["gpus"]}) == 32
    assert run.results(host="node3", name="cpu_to_gpu5_by_dma_under_numa1")[0]["details"]["page_nodes"] == [1]


def test_any_number_of_ranks_gives_the_same_results(tmp_path):
    runs = {
        ranks: simulate(tmp_path / str(ranks), "--suite", "copy,memory", gpus=2, ranks=ranks) for ranks in (1, 2, 5)
    }
    assert [run.code for run in runs.values()] == [0, 0, 0]
    assert measured(runs[1]) == measured(runs[2]) == measured(runs[5])
    assert [(gpu["numa"], gpu["rank"]) for gpu in runs[2].report["hosts"][0]["gpus"]] == [(0, 0), (1, 1)]
    (warning,) = runs[5].report["findings"]
    assert "5 ranks for 2 GPUs" in warning["message"]


@pytest.mark.parametrize(
    ("planted", "kind"),
    [("corrupt", "corrupt"), ("lost_copy", "corrupt"), ("crash", "crash"), ("segfault", "crash"), ("hang", "hang")],
)
def test_a_bad_gpu_is_named_and_the_others_are_still_measured(tmp_path, planted, kind):
    run = simulate(tmp_path, *COPY, "--deadline", "2s", hosts=2, gpus=3, faults=[fault("node2", "gpu1", planted)])
    assert run.code == 1
    assert run.failures == [("node2", "gpu1", kind)]
    assert [host["verdict"] for host in run.report["hosts"]] == ["pass", "fail"]
    assert superbench_names([0, 2], [0, 1]) | {"gpu_all_to_gpu_all_write_by_sm"} <= measured(run, host="node2")
    assert all(
        result["reason"] and result["value"] is None
        for result in run.report["results"]
        if result["status"] != "measured"
    )


def test_wrong_data_is_shown_with_both_uuids_the_offset_and_the_values(tmp_path):
    planted = fault("node1", "gpu1", "corrupt", during="peer_copies")
    run = simulate(tmp_path, *COPY, gpus=3, faults=[planted])
    assert run.failures == [("node1", "gpu1", "corrupt")]
    reason = run.results(name="gpu0_to_gpu1_write_by_dma")[0]["reason"]
    assert all(gpu["uuid"] in reason for gpu in run.report["hosts"][0]["gpus"][:2])
    assert re.search(r"1 of 1048576 bytes are wrong, the first at offset 11136: expected 0x.., read 0x..", reason)


def test_a_gpu_that_hangs_only_with_peers_is_named_by_two_partners(tmp_path):
    planted = fault("node1", "gpu2", "hang", during="peer_copies")
    run = simulate(tmp_path, *COPY, "--filter", "to_gpu._write_by_dma", "--deadline", "1s", gpus=4, faults=[planted])
    assert run.failures == [("node1", "gpu2", "hang")]
    assert len(run.results(status="timed_out")) == 2


@pytest.mark.parametrize("size", ["1", "4097"])
def test_any_byte_count_is_copied_and_checked(tmp_path, size):
    run = simulate(tmp_path, "--suite", "copy,memory", "--size", size, gpus=2, noise=0)
    assert run.code == 0, run.output
    assert run.results(name="gpu0_to_gpu1_read_by_sm")[0]["details"]["payload_bytes"] == int(size)


def test_large_host_copies_count_every_byte_that_they_move(tmp_path):
    run = simulate(tmp_path, "--suite", "copy", "--size", "16MiB", "--filter", "^cpu.*numa0", gpus=1, noise=0)
    values = {result["name"].removesuffix("_under_numa0"): result["value"] for result in run.results()}
    for engine in ("sm", "dma"):
        assert values[f"cpu_and_gpu0_by_{engine}"] == pytest.approx(2 * values[f"cpu_to_gpu0_by_{engine}"], rel=0.01)


def test_a_sweep_gives_each_size(tmp_path):
    run = simulate(tmp_path, "--suite", "copy", "--size", "64K:70K:2K", "--filter", "gpu0_to_gpu0_by_sm_at", gpus=1)
    assert measured(run) == {f"gpu0_to_gpu0_by_sm_at_{size}KiB" for size in (64, 66, 68, 70)}


def test_a_size_that_does_not_fit_is_recorded_and_is_no_pass(tmp_path):
    run = simulate(tmp_path, *COPY, gpus=2, faults=[fault("node1", "*", "memory_mib", 1)])
    assert (run.code, run.failures) == (3, [])
    assert "does not fit" in run.results(name="gpu1_to_gpu1_by_sm", status="not_run")[0]["reason"]


def test_too_little_lockable_memory_names_the_limit_and_keeps_the_other_results(tmp_path):
    run = simulate(tmp_path, *COPY, gpus=2, faults=[fault("*", "*", "lockable_kib", 64)])
    assert (run.code, run.failures) == (3, [])
    assert "ulimit -l" in run.results(name="cpu_to_gpu0_by_dma_under_numa0", status="not_run")[0]["reason"]
    assert {"gpu0_to_gpu0_by_sm", "gpu0_to_gpu1_write_by_dma"} <= measured(run)


def test_pages_on_the_wrong_node_are_not_reported_under_its_name(tmp_path):
    run = simulate(tmp_path, "--suite", "copy,memory", gpus=1, faults=[fault("node1", "numa1", "misplaced_pages")])
    assert run.code == 3
    assert not [name for name in measured(run) if "under_numa1" in name or "to_numa1" in name]
    assert "landed on node 0" in run.results(name="numa0_to_numa1_read")[0]["reason"]


def test_gpus_without_peer_access_are_not_measured_through_the_host(tmp_path):
    run = simulate(tmp_path, *COPY, gpus=2, faults=[fault("node1", "gpu1", "no_peer_access")])
    assert run.results(name="gpu0_to_gpu1_write_by_dma")[0]["status"] == "not_applicable"


def test_blocking_launches_turn_the_gate_off_and_say_so(tmp_path):
    run = simulate(tmp_path, *COPY, gpus=1, faults=[fault("node1", "gpu0", "blocking_launches")])
    assert run.code == 0
    assert run.results(name="gpu0_to_gpu0_by_sm")[0]["details"]["includes_launch_cost"]


def test_with_one_gpu_for_each_rank_both_run_and_the_pairs_name_the_fix(tmp_path):
    own_gpu = ("sh", "-c", 'CUDA_VISIBLE_DEVICES=$OMPI_COMM_WORLD_RANK exec "$0" "$@"')
    run = simulate(tmp_path, *COPY, gpus=2, ranks=2, wrapper=own_gpu)
    assert run.code == 3
    assert {"gpu0_to_gpu0_by_sm", "gpu1_to_gpu1_by_sm"} <= measured(run)
    assert "--gpu-bind=none" in run.results(name="gpu0_to_gpu1_write_by_sm", status="not_run")[0]["reason"]


def test_gpus_keep_their_numbers_and_sensors_under_any_visible_order(tmp_path):
    narrow = [fault("node1", "gpu3", "pcie_width", 8)]
    run = simulate(tmp_path / "a", *COPY, gpus=4, faults=narrow, env={"CUDA_VISIBLE_DEVICES": "3,1"})
    gpus = run.report["hosts"][0]["gpus"]
    assert [gpu["index"] for gpu in gpus] == [1, 3]
    assert run.failures == [("node1", "gpu3", "link_state")]
    assert "gpu0, gpu2 were hidden" in run.findings("warn")[0]["message"]

    by_prefix = simulate(tmp_path / "b", *COPY, gpus=4, env={"CUDA_VISIBLE_DEVICES": gpus[0]["uuid"][:12]})
    assert [gpu["uuid"] for gpu in by_prefix.report["hosts"][0]["gpus"]] == [gpus[0]["uuid"]]


def test_a_gpu_that_the_mask_lists_and_cuda_lacks_is_missing_and_not_hidden(tmp_path):
    lost = [fault("node1", "gpu1", "missing")]
    run = simulate(tmp_path, *COPY, gpus=3, faults=lost, env={"CUDA_VISIBLE_DEVICES": "0,1,2"})
    assert run.failures == [("node1", "gpu1", "missing")]


@pytest.mark.parametrize("mask", ["", "-1"])
def test_no_visible_gpu_is_incomplete(tmp_path, mask):
    run = simulate(tmp_path, "--suite", "copy,memory", gpus=2, env={"CUDA_VISIBLE_DEVICES": mask})
    assert (run.code, run.failures) == (3, [])
    assert "numa0_to_numa0_read" in measured(run)


def test_a_mig_slice_gets_no_whole_gpu_floor(tmp_path):
    run = simulate(
        tmp_path, *COPY, gpus=1, faults=[fault("node1", "gpu0", "mig"), fault("node1", "gpu0", "slow_hbm", 0.4)]
    )
    assert run.code == 0
    assert "MIG" in run.findings("warn")[0]["message"]


def test_hosts_are_told_apart_by_mpi_and_not_by_name(tmp_path):
    run = simulate(tmp_path, *COPY, hosts=4, gpus=1, names=["compute00000R", "compute000011", "twin", "twin"])
    assert [host["name"] for host in run.report["hosts"]] == ["compute00000R", "compute000011", "twin", "twin#2"]
    assert run.code == 0


@needs_corpus
def test_hosts_that_differ_each_get_their_own_paths(tmp_path):
    made_up = CORPUS / "topologies/made-up"
    names = ("sparse_numa", "nps4_memoryless", "gh200_like", "cgroup_far_socket")
    topology = {f"node{number}": str(made_up / f"{name}.xml") for number, name in enumerate(names, 1)}
    run = simulate(tmp_path, "--suite", "copy,memory", hosts=4, ranks=8, topology=topology)
    assert run.code == 0, run.output
    for host, gpus, nodes in (
        ("node1", [0, 1], [0, 8]),
        ("node2", [0, 1], [1, 2]),
        ("node3", [0], [0]),
        ("node4", [0], [0]),
    ):
        paths = {name for name in measured(run, host=host, suite="copy") if "latency" not in name and "all" not in name}
        assert paths == superbench_names(gpus, nodes)


def host_only(tmp_path, *launcher):
    out = tmp_path / "out"
    return Run(out, execute(*launcher, REAL, "run", "--host-only", "--suite", "memory", "--size", "1MiB", "--out", out))


def cpus_of(text):
    return {cpu for part in text.split(",") for cpu in range(int(part.split("-")[0]), int(part.split("-")[-1]) + 1)}


def test_mpiruns_own_binding_is_recorded_and_undone(tmp_path):
    bound = host_only(tmp_path / "a", *MPIRUN, "-n", 1, "--bind-to", "core").report["ranks"][0]
    free = host_only(tmp_path / "b", *MPIRUN, "-n", 1, "--bind-to", "none").report["ranks"][0]
    assert bound["cpus"] == free["cpus"]
    assert cpus_of(bound["inherited_cpus"]) <= cpus_of(free["inherited_cpus"])


def test_a_users_cpu_mask_is_never_widened_and_shared_cores_are_reported(tmp_path):
    run = host_only(tmp_path, "taskset", "-c", "0", *MPIRUN, "-n", 2, "--bind-to", "none")
    assert run.code == 0
    assert [rank["cpus"] for rank in run.report["ranks"]] == ["0", "0"]
    assert "2 ranks share 1 core" in run.findings("warn")[0]["message"]


def test_with_no_gpu_the_host_suites_run_and_the_verdict_is_incomplete(tmp_path):
    arguments = ("run", "--suite", "copy,memory", "--size", "1MiB", "--out", tmp_path)
    run = Run(tmp_path, shakedown(*arguments, env={"CUDA_VISIBLE_DEVICES": ""}))
    assert (run.code, run.report["verdict"], run.report["source"]) == (3, "incomplete", "measured")
    assert len(measured(run, suite="memory")) >= 4
    assert "--host-only" in run.results(suite="copy")[0]["reason"]
