"""The simulator's figures and faults are those of real hardware. What the judge makes of them is tested elsewhere."""

import statistics
import time

import pytest
from harness import (
    CORPUS,
    REAL,
    SIM,
    execute,
    fault,
    needs_corpus,
    needs_simulator,
    simulate,
    strict_json,
    write_scenario,
)

pytestmark = needs_simulator
HOST_COPY = "cpu_to_gpu0_by_dma_under_numa0"
RAIL = 46.4  # 93% of 400 Gbit/s.


def near(value):
    return pytest.approx(value, rel=0.01)


def measure(folder, suites, names, *arguments, **scenario):
    run = simulate(folder, "--suite", suites, "--filter", names, *arguments, **{"noise": 0, **scenario})
    assert run.code in (0, 1, 3), run.output
    return run


def by_name(run):
    return {result["name"]: result["value"] for result in run.results(retest_of=None)}


def by_pair(run, name):
    """Keyed by the hosts' numbers: "13" for node1 and node3."""
    return {
        "".join(sorted(result["host"][-1] + result["peer"][-1])): result
        for result in run.results(name=name, retest_of=None)
    }


def speeds_by_pair(run, name):
    return {pair: result["value"] for pair, result in by_pair(run, name).items()}


@needs_corpus
@pytest.mark.parametrize("profile", ["quick", "full"])
def test_it_plans_the_real_binarys_tests_at_their_sizes(profile):
    def steps(binary):
        machine = ("--topology", CORPUS / "topologies/xe8640-4xh100-snc4.xml", "--hosts", 3)
        suites = ("--suite", "copy,memory,gemm,nccl,rails,network,health", "--profile", profile)
        return strict_json(execute(binary, "plan", *machine, *suites, "--json").stdout)["steps"]

    assert steps(SIM) == steps(REAL) != []


@pytest.mark.parametrize(
    ("platform", "host_copy", "pair_copy", "bf16_peak"),
    [
        ("hgx-h100", 55.3, 396, 989),
        ("hgx-a100", 27.7, 276, 312),
        ("hgx-b200", 55.3, 780, 2250),
        ("pcie-h100", 55.3, 55.3, 756),
    ],
)
def test_copies_and_products_reach_the_published_figures(tmp_path, platform, host_copy, pair_copy, bf16_peak):
    names = f"{HOST_COPY}|gpu0_to_gpu1_write_by_dma|bf16_on_gpu0"
    run = measure(tmp_path, "copy,gemm", names, platform=platform, gpus=2)
    figures = by_name(run)
    assert (figures[HOST_COPY], figures["gpu0_to_gpu1_write_by_dma"]) == (near(host_copy), near(pair_copy))
    assert 0.7 < figures["bf16_on_gpu0"] / bf16_peak < 0.8
    copy, product = (run.results(name=name)[0] for name in (HOST_COPY, "bf16_on_gpu0"))
    assert copy["size_bytes"] == copy["details"]["payload_bytes"] == 2**29
    assert copy["stats"]["median_s"] == near(2**29 / host_copy / 1e9)
    assert (product["details"]["n"], product["details"]["flops"]) == (8192, 2 * 8192**3)


def test_a_small_copy_is_mostly_start_up(tmp_path):
    (result,) = measure(tmp_path, "copy", HOST_COPY, "--size", "4K", gpus=1).results()
    assert result["stats"]["median_s"] == near(2e-6 + 4096 / 55.3e9)


def test_collectives_in_a_host_reach_the_published_figures(tmp_path):
    assert by_name(measure(tmp_path, "nccl", "^(all|sendrecv|reduce_scatter)")) == {
        "all_reduce_in_host": near(470),
        "all_gather_in_host": near(345),
        "reduce_scatter_in_host": near(345),
        "alltoall_in_host": near(332),
        "sendrecv_in_host": near(361),
        "all_reduce_in_host_at_1MiB": near(63.5),  # 25 of its 29 us are start-up.
    }


def test_traffic_between_hosts_is_bounded_by_the_nics(tmp_path):
    names = "(all_reduce|alltoall|sendrecv)_over|rail0|mpi_bandwidth"
    assert by_name(measure(tmp_path, "nccl,rails,network", names, hosts=2, gpus=2)) == {
        "rail0_sendrecv": near(RAIL),
        "mpi_bandwidth": near(47.8),
        "all_reduce_over_all_hosts": near(0.92 * 2 * 50),
        "sendrecv_over_all_hosts": near(14),
        "alltoall_over_all_hosts": near(46.8 * 3 / 2),  # One of a GPU's three peers is in its own host.
        "all_reduce_over_all_hosts_at_1MiB": near(17.1),  # 75 of its 92 us are start-up.
    }


def test_two_way_copies_give_each_directions_speed(tmp_path):
    run = measure(tmp_path, "copy", "cpu_and_gpu0_by_dma_under_numa0|gpu0_and_gpu1_write", gpus=2)
    assert {
        result["name"]: [(way["from"], way["to"], way["gb_per_s"]) for way in result["details"]["directions"]]
        for result in run.results()
    } == {
        "cpu_and_gpu0_by_dma_under_numa0": [("numa0", "gpu0", near(55.3)), ("gpu0", "numa0", near(55.3))],
        "gpu0_and_gpu1_write_by_dma": [("gpu0", "gpu1", near(396)), ("gpu1", "gpu0", near(396))],
        "gpu0_and_gpu1_write_by_sm": [("gpu0", "gpu1", near(372)), ("gpu1", "gpu0", near(372))],
    }


def test_spread_gives_each_part_an_offset_that_lasts_and_follows_the_seed(tmp_path):
    def offsets(seed, name):
        run = measure(
            tmp_path / f"{seed}{name}", "copy", rf"^gpu(\d+)_to_gpu\1_by_{name}", gpus=16, spread=0.02, seed=seed
        )
        return [value / 1495 for value in by_name(run).values()]

    first = offsets(1, "dma")
    assert len(first) == 16 and 0.01 < statistics.stdev(first) < 0.03
    assert statistics.mean(first) == pytest.approx(1, abs=0.015)
    assert offsets(1, "sm") == pytest.approx(first, rel=1e-3)
    assert offsets(2, "dma") != pytest.approx(first, rel=1e-3)


def test_pairs_under_one_leaf_are_faster(tmp_path):
    run = measure(tmp_path, "rails", "rail0", hosts=4, gpus=1, fabric={"hosts_per_leaf": 2})
    assert speeds_by_pair(run, "rail0_sendrecv") == {
        **dict.fromkeys(("13", "14", "23", "24"), near(RAIL)),
        **dict.fromkeys(("12", "34"), near(1.03 * RAIL)),
    }


def test_a_slow_path_slows_only_what_crosses_it(tmp_path):
    faults = [fault("node1", "*", "slow_path", 0.5, peer="node3")]
    names = "rail0|mpi_bandwidth|(all_gather|alltoall)_over_all"
    run = measure(tmp_path, "nccl,rails,network", names, hosts=4, gpus=1, faults=faults)
    for name, healthy in (("rail0_sendrecv", RAIL), ("mpi_bandwidth", 47.8)):
        others = dict.fromkeys(("12", "14", "23", "24", "34"), near(healthy))
        assert speeds_by_pair(run, name) == {"13": near(healthy / 2), **others}
    # A ring joins only neighbours.
    figures = by_name(run)
    assert (figures["all_gather_over_all_hosts"], figures["alltoall_over_all_hosts"]) == (near(46.2), near(23.4))


def test_gpus_under_one_switch_divide_its_uplink_and_its_nic_only_when_both_are_busy(tmp_path):
    machine = {"hosts": 2, "gpus": 2, "gpus_per_switch": 2}
    names = f"{HOST_COPY}|cpu_to_gpu_all_by_dma|rail|all_gather_over"
    assert by_name(measure(tmp_path / "both", "copy,nccl,rails", names, **machine)) == {
        HOST_COPY: near(55.3),
        "cpu_to_gpu_all_by_dma": near(55.3),
        "all_gather_over_all_hosts": near(46.3),
        "rail0_sendrecv": near(23.3),
        "rail1_sendrecv": near(23.3),
    }
    assert by_name(measure(tmp_path / "one", "rails", "rail1", **machine)) == {"rail1_sendrecv": near(RAIL)}


@needs_corpus
def test_links_have_the_speeds_of_the_topology_file(tmp_path):
    p5 = str(CORPUS / "topologies/aws-p5-8xh100-no-cores.xml")
    run = measure(tmp_path, "copy,health", f"{HOST_COPY}|gpu0_health", topology=p5)
    assert by_name(run)[HOST_COPY] == near(13.8)
    hops = run.results(name="gpu0_health")[0]["details"]["telemetry"]["hops"]
    assert [hop["now"] for hop in hops] == [{"generation": 4, "width": 8}, {"generation": 5, "width": 16}]
    assert all(hop["now"] == hop["capable"] for hop in hops)


def test_a_gpu_that_corrupts_what_it_sends_keeps_and_receives_good_data(tmp_path):
    def wrong(name):
        run = measure(
            tmp_path / name, "copy", f"^{name}", gpus=2, faults=[fault("node1", "gpu1", "corrupts_sent_data")]
        )
        return run.results(retest_of=None)[0]["status"] == "failed"

    assert wrong("gpu1_to_gpu0_write_by_dma") and wrong("gpu1_to_cpu_by_dma_under_numa1")
    assert not wrong("gpu0_to_gpu1_write_by_dma") and not wrong("gpu1_to_gpu1_by_dma")


@pytest.mark.parametrize(
    ("part", "suite", "name"),
    [
        ("gpu0", "rails", "rail0_sendrecv"),
        ("nic0", "rails", "rail0_sendrecv"),
        ("nic0", "nccl", "all_gather_over_all_hosts$"),
    ],
)
def test_wrong_data_from_a_sender_is_seen_by_its_receiver(tmp_path, part, suite, name):
    run = measure(tmp_path, suite, name, hosts=2, gpus=1, faults=[fault("node1", part, "corrupts_sent_data")])
    sender, receiver = (host["gpus"][0]["uuid"] for host in run.report["hosts"])
    reason = run.results(retest_of=None)[0]["reason"]
    assert "elements are wrong" in reason and receiver in reason and sender not in reason


def test_a_nic_that_corrupts_spoils_mpi_and_nothing_inside_its_host(tmp_path):
    faults = [fault("node1", "nic0", "corrupts_sent_data")]
    run = measure(tmp_path, "nccl,network", "all_reduce_in_host$|mpi_bandwidth", hosts=2, gpus=2, faults=faults)
    assert {result["status"] for result in run.results(suite="nccl")} == {"measured"}
    assert "from rank 0 arrived wrong" in run.results(name="mpi_bandwidth")[0]["reason"]


def test_a_fault_on_every_part_strikes_all_gpus_of_that_host_alone(tmp_path):
    faults = [fault("node2", "*", "slow_hbm", 0.5)]
    run = measure(tmp_path, "copy", r"^gpu(\d)_to_gpu\1_by_dma", hosts=2, gpus=2, faults=faults)
    for host, speed in (("node1", 1495), ("node2", 748)):
        assert [result["value"] for result in run.results(host=host, retest_of=None)] == [near(speed)] * 2


@pytest.mark.timed
def test_a_fault_can_begin_in_the_middle_of_a_run(tmp_path):
    faults = [fault("node1", "gpu0", "pcie_width", 4, after_s=2.5)]
    run = measure(tmp_path, "soak", "soak", "--duration", "3s", gpus=1, faults=faults)
    details = run.results(suite="soak")[0]["details"]
    lines = details.get("members", [details])[0]["series"]["lines"]
    (copies,) = (line["values"] for line in lines if line["name"] == "copy to GPU")
    assert (copies[0], copies[-1]) == (near(55.3), near(55.3 / 4))


def test_a_slow_nccl_start_costs_time_and_no_speed(tmp_path):
    start = time.monotonic()
    run = measure(tmp_path, "nccl", "sendrecv", gpus=2, faults=[fault("node1", "gpu1", "slow_nccl_start", 2)])
    assert time.monotonic() - start > 2
    assert by_name(run) == {"sendrecv_in_host": near(361)}


def test_a_failed_nvls_bind_has_nccls_words_and_its_workaround(tmp_path):
    broken = {"gpus": 2, "faults": [fault("node1", "*", "nvls_bind_fails")]}
    reason = measure(tmp_path / "on", "nccl", "sendrecv", **broken).results()[0]["reason"]
    assert "Failed to bind NVLink SHARP (NVLS) Multicast memory" in reason
    run = measure(tmp_path / "off", "nccl", "sendrecv", env={"NCCL_NVLS_ENABLE": "0"}, **broken)
    assert by_name(run) == {"sendrecv_in_host": near(361)}


@pytest.mark.parametrize(("planted", "words"), [("throws", "a simulated bug"), ("killed_for_memory", "kill")])
def test_a_worker_can_end_for_no_fault_of_its_gpu(tmp_path, planted, words):
    run = measure(tmp_path, "gemm", "bf16", gpus=2, faults=[fault("node1", "gpu1", planted)])
    assert words in run.results(name="bf16_on_gpu1")[0]["reason"].lower()
    assert by_name(run)["bf16_on_gpu0"] == near(758)


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        ({"spread": 5}, "spread is out of range"),
        ({"fabric": {"hosts_per_leaf": 0}}, "hosts_per_leaf is out of range"),
        ({"fabric": {"leaves": 2}}, "unknown key leaves"),
        ({"faults": [fault("node1", "*", "slow_path", 0.5)]}, "has a peer"),
        ({"faults": [fault("node1", "*", "slow_path", 0.5, peer="node9")]}, "there is no host node9"),
        ({"faults": [fault("node1", "gpu0", "crash", after_s=-1)]}, "after_s is negative"),
    ],
)
def test_a_bad_scenario_is_refused_with_its_cause(tmp_path, scenario, cause):
    done = execute(SIM, "plan", env=write_scenario(tmp_path, **scenario))
    assert done.returncode == 2 and cause in done.stderr
