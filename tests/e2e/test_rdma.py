"""The rdma suite on the fake verbs. tests/unit/rdma_test.cpp has the rules, and test_soft_roce.py the real library."""

import pytest
from harness import fault, simulate


def rdma(folder, *arguments, **scenario):
    return simulate(folder, "--suite", "rdma", *arguments, **scenario)


def test_roce_takes_nccls_settings_and_a_gpu_without_dmabuf_takes_peermem(tmp_path):
    faults = [fault("*", "*", "port_ethernet"), fault("*", "gpu1", "no_dmabuf")]
    run = rdma(tmp_path, hosts=2, gpus=2, faults=faults, env={"NCCL_IB_TC": "106", "NCCL_IB_SL": "1"})
    assert (run.code, run.report["findings"]) == (0, [])
    assert len(run.results(status="measured")) == len(run.report["results"]) == 20
    writes = {result["name"]: result for result in run.results() if result["name"].startswith("rdma_write")}
    assert {name: result["details"]["memory"] for name, result in writes.items()} == {
        "rdma_write_nic0": "host",
        "rdma_write_nic1": "host",
        "rdma_write_nic0_gpu0": "dmabuf",
        "rdma_write_nic1_gpu1": "nvidia-peermem",
    }
    for result in writes.values():
        assert result["value"] == pytest.approx(49, rel=0.03)
        assert [result["details"][key] for key in ("gid_index", "traffic_class", "service_level")] == [3, 106, 1]


def test_an_adapter_a_cable_and_a_path_to_a_gpu_are_each_named(tmp_path):
    faults = [
        fault("node1", "nic0", "slow_nic", 0.92),
        fault("node2", "nic1", "slow_cable", 0.92),
        fault("node3", "gpu2", "slow_gpudirect", 0.92),
    ]
    run = rdma(tmp_path, "--filter", "loopback|write", hosts=4, gpus=3, faults=faults)
    assert run.failures == [("node1", "nic0", "slow"), ("node2", "nic1", "slow"), ("node3", "nic2", "slow")]
    causes = [finding["message"].split(" is slow")[0] for finding in run.findings("fail")]
    assert causes == [
        "the adapter mlx5_0",
        "the cable or switch port of mlx5_1",
        "the PCIe path between gpu2 and mlx5_2",
    ]


@pytest.mark.parametrize(
    ("part", "planted", "kind"),
    [
        ("nic0", "port_drops_packets", "crash"),
        ("nic0", "port_down", "link_state"),
        ("nic0", "corrupts_sent_data", "corrupt"),
        ("gpu0", "corrupts_sent_data", "corrupt"),
        ("gpu0", "crash", "crash"),
    ],
)
def test_a_broken_part_is_named_and_its_partners_pass(tmp_path, part, planted, kind):
    run = rdma(tmp_path, hosts=4, gpus=1, faults=[fault("node2", part, planted)])
    assert run.failures == [("node2", part, kind)]
    assert [host["verdict"] for host in run.report["hosts"]] == ["pass", "fail", "pass", "pass"]


@pytest.mark.parametrize(
    ("faults", "env", "words"),
    [
        ([fault("*", "*", "no_dmabuf"), fault("*", "*", "no_peermem")], {}, "modprobe nvidia-peermem"),
        ([], {"NCCL_IB_SL": "high"}, "NCCL_IB_SL must be a number from 0 to 15"),
    ],
)
def test_a_wrong_set_up_is_one_warning_and_fails_no_host(tmp_path, faults, env, words):
    run = rdma(tmp_path, "--filter", "loopback|write", hosts=2, gpus=1, faults=faults, env=env)
    (warning,) = run.report["findings"]
    assert (run.code, warning["kind"]) == (3, "setup")
    assert words in warning["message"] + warning["fix"]


def test_it_needs_no_gpu(tmp_path):
    run = rdma(tmp_path, "--host-only", hosts=2, gpus=1)
    assert run.code == 0
    assert {result["name"] for result in run.results(status="measured")} == {
        f"rdma_{kind}_nic0" for kind in ("loopback", "write", "both_ways", "latency")
    }
