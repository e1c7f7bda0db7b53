import itertools
import shlex

import pytest
from harness import BUILD, execute, fault, shakedown, simulate, strict_json, write_scenario

COLLECTIVES = {"all_reduce", "all_gather", "reduce_scatter", "broadcast", "reduce", "alltoall", "sendrecv"}


def test_every_collective_runs_in_each_host_and_over_all_with_nccl_tests_formulas(tmp_path):
    run = simulate(tmp_path, "--suite", "nccl", "--size", "100000", hosts=3, gpus=2)
    assert (run.code, run.report["findings"]) == (0, [])
    assert {result["name"] for result in run.results(host="node2", peer=None)} == {
        f"{name}_in_host" for name in COLLECTIVES
    }
    factors = {
        result["details"]["collective"]: result["value"] / result["details"]["algorithm_gb_per_s"]
        for result in run.results(host=None)
    }
    split = dict.fromkeys(("all_gather", "reduce_scatter", "alltoall"), 5 / 6)
    assert factors == pytest.approx({"all_reduce": 10 / 6, "broadcast": 1, "reduce": 1, "sendrecv": 1, **split})
    table = run.format("nccl-tests")
    assert table.count("# Avg bus bandwidth") == 3 * 7 + 3 + 7 and table.startswith("# simulated")


def test_one_gpu_has_no_collective_unless_ranks_share_it(tmp_path):
    alone = simulate(tmp_path / "a", "--suite", "nccl", gpus=1)
    assert {result["status"] for result in alone.results()} == {"not_applicable"}
    assert alone.code == 3
    shared = simulate(tmp_path / "b", "--suite", "nccl", "--test-ranks-per-gpu", 3, gpus=1)
    assert shared.code == 0
    assert all(
        result["details"]["ranks_share_a_gpu"] and result["details"]["ranks"] == 3 for result in shared.results()
    )


def test_full_sweeps_the_sizes(tmp_path):
    run = simulate(tmp_path, "--suite", "nccl", "--profile", "full", "--size", "8K", gpus=3)
    assert run.code == 0
    sizes = [
        result["size_bytes"]
        for result in run.results(status="measured")
        if result["name"].startswith("alltoall_in_host_at")
    ]
    assert sizes == [8, 32, 128, 512, 2048, 8192]


@pytest.mark.parametrize(
    "planted", [("slow_nic", 0.5), ("slow_nic", 0.92), ("pcie_width", 8), ("port_down", None), ("missing", None)]
)
def test_a_bad_nic_is_named_alone(tmp_path, planted):
    run = simulate(
        tmp_path, "--suite", "nccl,rails,network", hosts=4, gpus=2, faults=[fault("node3", "nic0", *planted)]
    )
    assert [(host, part) for host, part, _ in run.failures] == [("node3", "nic0")]
    assert [host["verdict"] for host in run.report["hosts"]] == ["pass", "pass", "fail", "pass"]


@pytest.mark.parametrize(
    ("allowed", "unmeasured"), [("mlx5_0", {"rail1_sendrecv"}), ("^mlx5_0:1", {"rail0_sendrecv"}), ("mlx5", set())]
)
def test_an_adapter_that_nccl_may_not_use_does_not_pass_on_anothers_figure(tmp_path, allowed, unmeasured):
    run = simulate(tmp_path, "--suite", "rails", hosts=2, gpus=2, env={"NCCL_IB_HCA": allowed})
    left_out = run.results(status="not_run")
    assert {result["name"] for result in left_out} == unmeasured
    assert all("NCCL_IB_HCA keeps NCCL off mlx5_" in result["reason"] for result in left_out)
    assert (run.report["verdict"], run.failures) == ("incomplete" if unmeasured else "pass", [])


def test_rails_are_tuned_in_workers_of_their_own_and_held_to_their_adapters(tmp_path):
    arguments = ("--suite", "nccl,rails", "--filter", "sendrecv_over_all|rail")
    run = simulate(tmp_path, *arguments, hosts=2, gpus=2, env={"NCCL_DEBUG": "INFO", "NCCL_IB_HCA": "mlx5"})
    assert (run.code, run.report["findings"]) == (0, [])
    assert 13 < run.results(name="sendrecv_over_all_hosts")[0]["value"] < 15
    assert [rail["value"] > 44 for rail in run.results(suite="rails")] == [True, True]
    assert "Using [0]mlx5_1:1/IB [RO]" in run.output


def test_results_say_what_nccl_chose_and_the_users_own_log_still_appears(tmp_path):
    no_gpudirect = ("sh", "-c", '[ $OMPI_COMM_WORLD_RANK = 0 ] || export NCCL_NET_GDR_LEVEL=LOC; exec "$0" "$@"')
    arguments = ("--suite", "nccl,rails", "--filter", "all_reduce_in_host$|rail")
    run = simulate(tmp_path, *arguments, hosts=2, gpus=2, wrapper=no_gpudirect, env={"NCCL_DEBUG": "INFO"})
    inside = run.results(name="all_reduce_in_host")[0]["details"]
    assert (inside["transports"], inside["algorithm"], inside["protocol"]) == (["P2P"], "RING", "SIMPLE")
    rail = run.results(name="rail1_sendrecv")[0]["details"]
    assert (rail["transports"], rail["without_gpudirect"]) == (["NET/IB"], ["node2"])
    assert "algorithm" not in rail
    assert any("on node2, NCCL's rails went through host memory" in f["message"] for f in run.findings("warn"))
    assert "[receive] via NET/IB" in run.output and "-> Algo" not in run.output


def test_a_suspect_is_measured_again_with_good_partners(tmp_path):
    run = simulate(tmp_path, "--suite", "rails", hosts=5, gpus=1, faults=[fault("node2", "nic0", "slow_nic", 0.8)])
    retests = [result for result in run.results() if result["retest_of"] is not None]
    assert run.failures == [("node2", "nic0", "slow")]
    assert len({result["peer"] for result in retests if result["host"] == "node2"}) > 1


def test_two_hosts_are_not_enough_to_say_whose_nic_is_slow(tmp_path):
    run = simulate(tmp_path, "--suite", "rails", hosts=2, gpus=4, faults=[fault("node2", "nic1", "slow_nic", 0.5)])
    (finding,) = run.findings("fail")
    assert (finding["host"], finding["peer"]) == ("node1", "node2") and "not enough evidence" in finding["message"]
    assert [host["verdict"] for host in run.report["hosts"]] == ["incomplete", "incomplete"]
    assert "scontrol" not in run.format("drain")


@pytest.mark.parametrize(
    ("planted", "during"),
    [("hang", ""), ("crash", ""), ("corrupt", "collectives"), ("crash", "collectives"), ("segfault", "collectives")],
)
def test_a_gpu_that_spoils_a_collective_is_named_and_the_run_goes_on_without_it(tmp_path, planted, during):
    run = simulate(
        tmp_path,
        "--suite",
        "nccl",
        "--deadline",
        "3s",
        hosts=2,
        gpus=3,
        faults=[fault("node2", "gpu1", planted, during=during)],
    )
    assert run.failures == [("node2", "gpu1", planted.replace("segfault", "crash"))]
    assert len(run.results(status="timed_out")) == (planted == "hang")
    assert run.results(name="alltoall_over_all_hosts", status="measured")[0]["details"]["left_out"] == ["node2 gpu1"]
    assert [host["verdict"] for host in run.report["hosts"]] == ["pass", "fail"]
    assert planted != "hang" or "node2 gpu1 never arrived" in run.findings("fail")[0]["message"]


@pytest.mark.parametrize("planted", ["corrupt", "corrupts_sent_data"])
def test_wrong_data_in_collectives_is_traced_to_its_source_by_pairs(tmp_path, planted):
    faults = [fault("node1", "gpu1", planted, during="collectives")]
    run = simulate(tmp_path, "--suite", "nccl", "--filter", "all_reduce", gpus=3, faults=faults)
    assert run.failures == [("node1", "gpu1", "corrupt")]
    assert [result["name"] for result in run.results(status="measured")] == ["all_reduce_in_host_on_gpu0_gpu2"]


@pytest.mark.timed
def test_a_gpu_that_hangs_inside_a_collective_is_found_by_pairs(tmp_path):
    run = simulate(
        tmp_path,
        "--suite",
        "nccl",
        "--deadline",
        "1s",
        gpus=4,
        faults=[fault("node1", "gpu2", "hang", during="collectives")],
    )
    assert run.failures == [("node1", "gpu2", "hang")]
    assert len(run.results(status="timed_out", retest_of=None)) == 1


def test_a_network_error_is_reported_as_such_and_not_as_a_hang(tmp_path):
    faults = [fault("node2", "nic0", "port_drops_collectives")]
    run = simulate(tmp_path, "--suite", "rails", hosts=4, gpus=1, faults=faults)
    assert [(host, kind) for host, _, kind in run.failures] == [("node2", "crash")]
    assert "NET/IB" in run.findings("fail")[0]["message"] and not run.results(status="timed_out")


def test_a_small_dev_shm_is_no_pass_and_no_reason_to_drain(tmp_path):
    run = simulate(tmp_path, "--suite", "nccl", "--filter", "all_reduce", gpus=2, faults=[fault("*", "*", "small_shm")])
    assert (run.code, run.failures) == (3, [])
    assert "enlarge /dev/shm" in run.results(status="not_run")[0]["reason"]


def test_a_site_that_makes_nccl_nonblocking_still_passes(tmp_path):
    run = simulate(tmp_path, "--suite", "nccl", "--filter", "all_reduce", gpus=2, env={"NCCL_COMM_BLOCKING": "0"})
    assert (run.code, run.report["findings"]) == (0, [])


@pytest.mark.skipif(not (BUILD / "gpu-tests-sim").exists(), reason="needs GoogleTest and the simulator")
def test_the_contract_tests_hold_on_cards_with_more_peers_than_cuda_allows(tmp_path):
    scenario = write_scenario(tmp_path, platform="pcie-h100", gpus=10, faults=[fault("*", "*", "nvlink_bridge", 12)])
    done = execute(BUILD / "gpu-tests-sim", "--gtest_filter=Peers.*:MultiGpu.*:Nvml.*", env=scenario)
    assert done.returncode == 0 and "[       OK ] Peers." in done.stdout, done.stdout


def test_a_setting_on_one_rank_and_one_that_turns_a_transport_off_are_reported(tmp_path):
    on_rank_1 = ("sh", "-c", '[ $OMPI_COMM_WORLD_RANK = 0 ] || export NCCL_TOPO_FILE=/x.xml; exec "$0" "$@"')
    run = simulate(tmp_path, "--suite", "rails", hosts=2, gpus=1, wrapper=on_rank_1, env={"NCCL_P2P_DISABLE": "1"})
    messages = {finding["host"]: finding["message"] for finding in run.findings("warn")}
    assert "NCCL_TOPO_FILE=/x.xml on rank 1: it differs between ranks" in messages["node2"]
    assert "NCCL_P2P_DISABLE=1 on every rank: it turns a transport off" in messages[None]


@pytest.mark.parametrize("hosts", [2, 3, 4, 7, 12, 33])
def test_pairs_run_in_disjoint_rounds(hosts):
    def rounds(profile):
        arguments = (
            "--host-only",
            "--suite",
            "network",
            "--filter",
            "bandwidth",
            "--hosts",
            hosts,
            "--profile",
            profile,
        )
        steps = strict_json(shakedown("plan", *arguments, "--json").stdout)["steps"]
        pairs = [[frozenset((task["host"], task["peer"])) for task in step["tasks"]] for step in steps]
        assert all(len(frozenset.union(*step)) == 2 * len(step) for step in pairs)
        return len(pairs), list(itertools.chain(*pairs))

    count, quick = rounds("quick")
    assert count <= 4 and len(set(quick)) == len(quick)
    assert all(sum(f"node{host + 1}" in pair for pair in quick) >= min(3, hosts - 1) for host in range(hosts))
    count, full = rounds("full")
    assert count <= hosts and len(set(full)) == len(full) == hosts * (hosts - 1) // 2


def test_drain_commands_name_one_node_each_whatever_the_hosts_are_called(tmp_path):
    names = ["good.example.org", "a,b", "x'; touch y\n#", "ALL", "fine"]
    faults = [fault(f"node{number}", "gpu0", "corrupt") for number in (1, 2, 3, 4)]
    run = simulate(tmp_path, "--suite", "copy", "--filter", "gpu0_to_gpu0", hosts=5, gpus=1, names=names, faults=faults)
    (command,) = [shlex.split(line) for line in run.format("drain").splitlines() if not line.startswith("#")]
    assert command[:4] == ["scontrol", "update", "NodeName=good", "State=DRAIN"]
    assert command[4].startswith("Reason=shakedown (simulated): gpu0 corrupt") and len(command) == 5


def test_the_first_member_to_finish_does_not_cut_the_others_off(tmp_path):
    run = simulate(tmp_path, "--suite", "soak", "--duration", "200ms", "--deadline", "10s", "--size", "64K")
    assert [result["status"] for result in run.results(name="soak")] == ["measured"]


def test_wrong_data_before_the_common_start_does_not_make_the_others_look_hung(tmp_path):
    arguments = ("--suite", "soak", "--duration", "20ms", "--deadline", "10s")
    run = simulate(tmp_path, *arguments, gpus=2, faults=[fault("node1", "gpu0", "corrupt")])
    assert run.failures == [("node1", "gpu0", "corrupt")]
