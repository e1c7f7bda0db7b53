import json
import shlex

import pytest
from harness import (
    ROOT,
    SIM,
    execute,
    fault,
    is_sanitized,
    needs_simulator,
    shakedown,
    simulate,
    strict_json,
    write_scenario,
)

pytestmark = needs_simulator

LINKS = ("--suite", "copy,gemm,health", "--filter", "_to_.*by_dma|bf16|health")


def expectations(folder, **content):
    path = folder / f"expect-{len(list(folder.glob('expect-*')))}.json"
    path.write_text(json.dumps(content))
    return path


@pytest.mark.parametrize(
    ("planted", "kind", "says"),
    [
        (("pcie_width", 8), "link_state", "Gen5 x8 under load, Gen5 x16 expected"),
        (("pcie_gen", 4), "link_state", "Gen4 x16 under load"),
        (("bridge_width", 8), "link_state", "bridge 0000:21:00.0 runs Gen5 x8"),
        (("nvlinks_down", 1), "link_state", "17 of 18 NVLinks"),
        (("nvlinks_down", 18), "link_state", "0 of 18 NVLinks"),
        (("slow_pcie", 0.92), "slow", "measured again"),
        (("slow_nvlink", 0.92), "slow", "between GPUs"),
        (("slow_hbm", 0.85), "slow", "GPU memory"),
        (("throttle", 0.7), "throttled", "hardware_thermal"),
        (("missing",), "missing", "CUDA cannot see it"),
        (("ecc_errors",), "errors", "2 uncorrected ECC errors during the run"),
        (("replays",), "errors", "500 PCIe replays"),
        (("nvlink_errors",), "errors", "5000 NVLink CRC"),
        (("no_peer_access",), "link_state", "NVLink leads to gpu0, gpu1, gpu3, but CUDA gives no peer access"),
    ],
)
def test_one_fault_is_one_finding(tmp_path, planted, kind, says):
    run = simulate(tmp_path, *LINKS, gpus=4, faults=[fault("node1", "gpu2", *planted)])
    (finding,) = run.report["findings"]
    assert (run.code, run.failures) == (1, [("node1", "gpu2", kind)])
    assert says in finding["message"] and finding["fix"]


def test_wrong_data_is_told_at_once_and_the_printed_commands_show_each_fault_again(tmp_path):
    scenario = {"gpus": 4, "faults": [fault("node1", "gpu1", "slow_pcie", 0.9), fault("node1", "gpu2", "corrupt")]}
    run = simulate(tmp_path, "--suite", "copy", "--filter", "gpu2_to_gpu2|cpu_to_gpu._by_dma", **scenario)
    assert run.process.stderr.count("Found so far: FAIL node1 gpu2: wrong data in ") == 1
    commands = [line.split(": ", 1)[1] for line in run.process.stdout.splitlines() if "repeat on node1: " in line]
    assert len(commands) == len(run.failures) == 2
    for number, (command, found) in enumerate(zip(commands, run.findings("fail"), strict=True)):
        again = simulate(tmp_path / str(number), *shlex.split(command)[2:], **scenario)
        assert ("node1", found["part"], found["kind"]) in again.failures, again.output


def test_a_healthy_fleet_passes_every_suite_with_an_idle_link_and_remote_memory(tmp_path):
    run = simulate(tmp_path, hosts=2, gpus=2, ranks=4)
    assert (run.code, run.report["findings"]) == (0, [])
    assert len({result["suite"] for result in run.results(status="measured")}) == 13


def test_a_fleet_that_is_uniformly_wrong_fails_with_one_finding_for_each_host(tmp_path):
    for name, planted, kind in (
        ("a", ("pcie_width", 8), "link_state"),
        ("b", ("slow_pcie", 0.5), "slow"),
        ("c", ("nvlinks_down", 18), "link_state"),
        ("d", ("nvlinks_fitted", 0), "link_state"),
    ):
        run = simulate(tmp_path / name, *LINKS, hosts=2, gpus=4, faults=[fault("*", "*", *planted)])
        assert run.failures == [("node1", None, kind), ("node2", None, kind)]


@pytest.mark.parametrize(("nics", "rail"), [("*", "every rail"), ("nic2", "rail2")])
def test_a_rail_that_is_slow_on_every_host_is_one_finding_and_drains_nobody(tmp_path, nics, rail):
    run = simulate(tmp_path, "--suite", "rails", hosts=4, gpus=3, faults=[fault("*", nics, "slow_nic", 0.56)])
    (finding,) = run.report["findings"]
    assert (run.code, finding["host"], finding["component"]) == (1, None, {"kind": "rail", "name": rail})
    assert finding["hosts"] == ["node1", "node2", "node3", "node4"] and "GPUDirect" in finding["fix"]
    assert {host["verdict"] for host in run.report["hosts"]} == {"incomplete"}
    assert "scontrol" not in run.format("drain")


@pytest.mark.parametrize("part", ["gpu1", "nic1"])
def test_wrong_data_is_traced_to_its_sender(tmp_path, part):
    faults = [fault("node2", part, "corrupts_sent_data")]
    suites = ("--suite", "copy,nccl,rails", "--filter", "to_gpu._write_by_dma|all_reduce|rail")
    run = simulate(tmp_path, *suites, hosts=4, gpus=4, faults=faults)
    assert run.failures == [("node2", part, "corrupt")]
    assert [host["verdict"] for host in run.report["hosts"]] == ["pass", "fail", "pass", "pass"]


def test_a_collective_alone_finds_the_gpu_that_sends_wrong_data(tmp_path):
    run = simulate(tmp_path, "--suite", "nccl", gpus=4, faults=[fault("node1", "gpu2", "corrupts_sent_data")])
    assert run.failures == [("node1", "gpu2", "corrupt")]


def test_wrong_data_between_all_pcie_gpus_is_one_finding(tmp_path):
    faults = [fault("node1", "*", "corrupt", during="peer_copies")]
    run = simulate(tmp_path, "--suite", "copy", platform="pcie-h100", gpus=4, faults=faults)
    assert run.failures == [("node1", None, "corrupt")] and "IOMMU" in run.findings("fail")[0]["fix"]


def test_a_passing_slowdown_and_a_slow_start_are_retested_and_only_warn(tmp_path):
    faults = [fault("node1", "gpu1", "slowdown_blip"), fault("node1", "gpu1", "slow_at_first", 0.7)]
    run = simulate(tmp_path, *LINKS, gpus=4, faults=faults)
    assert (run.code, {finding["part"] for finding in run.findings("warn")}) == (0, {"gpu1"})


def test_slow_once_and_then_normal_is_flaky_and_only_warns(tmp_path):
    run = simulate(
        tmp_path,
        "--suite",
        "copy",
        "--filter",
        r"(gpu\d)_to_\1_by_dma",
        gpus=4,
        faults=[fault("node1", "gpu1", "slow_at_first", 0.7)],
    )
    assert run.code == 0
    assert [(finding["part"], finding["kind"]) for finding in run.report["findings"]] == [("gpu1", "flaky")]
    first, again = run.results(name="gpu1_to_gpu1_by_dma")
    assert first["value"] < 0.8 * again["value"]


def test_a_link_four_percent_slow_only_warns(tmp_path):
    run = simulate(tmp_path, *LINKS, gpus=4, noise=0.002, faults=[fault("node1", "gpu2", "slow_pcie", 0.96)])
    assert run.code == 0
    assert [(finding["part"], finding["kind"]) for finding in run.report["findings"]] == [("gpu2", "slow")]


def test_sm_copies_are_not_held_to_the_dma_floor(tmp_path):
    run = simulate(tmp_path, "--suite", "copy", "--filter", "cpu_to_gpu._by|to_cpu_by", gpus=4)
    journal = run.directory / "journal.jsonl"
    records = [json.loads(line) for line in journal.read_text().splitlines()]
    for engine, code in (("sm", 0), ("dma", 1)):
        for record in records:
            if record["type"] == "result" and record["name"].startswith("cpu_to") and f"_{engine}_" in record["name"]:
                record["value"] = 35.2
        journal.write_text("".join(json.dumps(record) + "\n" for record in records))
        assert shakedown("report", run.directory).returncode == code


def test_noise_alone_fails_nothing(tmp_path):
    assert simulate(tmp_path, *LINKS, hosts=2, gpus=4, noise=0.1).code == 0


def test_slots_built_narrow_pass_with_their_own_profile_and_fail_without(tmp_path):
    narrow = expectations(tmp_path, pcie_width=8)
    run = simulate(tmp_path, *LINKS, "--expect", narrow, gpus=4, faults=[fault("*", "*", "pcie_width", 8)])
    assert (run.code, run.report["run"]["expectations"]) == (0, {"pcie_width": 8})
    narrow.unlink()
    assert shakedown("report", run.directory).returncode == 0
    assert shakedown("report", run.directory, "--expect", expectations(tmp_path, pcie_width=16)).returncode == 1
    assert strict_json((run.directory / "report.json").read_text())["verdict"] == "pass"


def test_twelve_nvlinks_pass_where_twelve_are_fitted(tmp_path):
    run = simulate(tmp_path, *LINKS, gpus=4, faults=[fault("*", "*", "nvlinks_fitted", 12)])
    assert run.code == 0
    assert "12 of 18 NVLinks" in run.format("text", "--expect", expectations(tmp_path, nvlinks=18))


@pytest.mark.parametrize("platform", ["hgx-a100", "hgx-h100", "hgx-h200"])
def test_each_platform_passes_its_own_file_and_fails_the_others(tmp_path, platform):
    run = simulate(
        tmp_path,
        "--suite",
        "copy,nccl",
        "--filter",
        "gpu[01]_to.*dma|cpu_to.*dma|all_reduce",
        "--expect",
        platform,
        platform=platform,
    )
    assert (run.code, run.report["findings"]) == (0, [])
    assert (
        shakedown("report", run.directory, "--expect", "hgx-h200" if platform != "hgx-h200" else "hgx-a100").returncode
        == 1
    )
    assert all(
        floor["source"] for floor in json.loads((ROOT / f"results/platforms/{platform}.json").read_text())["floors"]
    )


def test_a_site_file_extends_a_platform_and_states_the_order(tmp_path):
    run = simulate(
        tmp_path, "--suite", "copy", "--filter", "cpu_to.*(dma|sm)_under", faults=[fault("*", "*", "slow_pcie", 0.82)]
    )
    assert run.code == 0
    assert "as the floor (Azure" in run.format("text", "--expect", "hgx-h100")
    lowered = expectations(tmp_path, extends="hgx-h100", floors=[{"match": "copy/cpu_to_gpu/dma/*", "min": 40}])
    assert shakedown("report", run.directory, "--expect", lowered).returncode == 0
    ordered = expectations(tmp_path, extends=lowered.name, hosts=2, gpus_per_host=10, nics_per_host=9)
    report = strict_json(run.format("json", "--expect", ordered))
    assert [finding["kind"] for finding in report["findings"]] == ["missing"] * 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"pcie_widht": 8}', "pcie_widht"),
        ('{"limits": {"link_fial": 0.1}}', "link_fial"),
        ('{"floors": [{"match": "x", "minimum": 1}]}', "minimum"),
        ('{"hosts": "4"}', "hosts"),
        ('{"limits": {"link_fail": 5}}', "0 to 1"),
        ('{"extends": "bad.json"}', "extends itself"),
        ('{"hosts": 4,}', "line 1"),
        ("[" * 1000, "deeper"),
        (" " * 2**21, "larger than"),
    ],
    ids=range(9),
)
def test_a_bad_expectation_file_is_refused(tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    done = shakedown("plan", "--host-only", "--expect", tmp_path / "bad.json")
    assert done.returncode == 2 and cause in done.stderr


def test_a_good_run_becomes_a_baseline_that_a_slower_fleet_fails(tmp_path):
    good = simulate(tmp_path / "good", *LINKS, gpus=4)
    baseline = tmp_path / "site.json"
    baseline.write_text(shakedown("baseline", good.directory).stdout)
    assert shakedown("report", good.directory, "--expect", baseline).returncode == 0
    slower = simulate(
        tmp_path / "slower", *LINKS, "--expect", baseline, gpus=4, faults=[fault("*", "*", "slow_hbm", 0.85)]
    )
    assert slower.failures == [("node1", None, "slow")]
    assert shakedown("baseline", slower.directory).returncode == 2


def test_another_process_is_no_pass_and_no_reason_to_drain(tmp_path):
    run = simulate(
        tmp_path,
        *LINKS,
        gpus=4,
        faults=[fault("node1", "gpu1", "other_process"), fault("node1", "gpu1", "slow_hbm", 0.5)],
    )
    (finding,) = run.report["findings"]
    assert (run.code, finding["part"]) == (3, "gpu1") and "other process" in finding["message"]


def test_what_cannot_be_read_is_unknown_and_no_pass(tmp_path):
    run = simulate(tmp_path, *LINKS, gpus=1, faults=[fault("node1", "*", "no_nvml")])
    assert run.code == 3
    assert "could not be read: PCIe link state" in run.findings("warn")[0]["message"]


def test_a_flapping_port_fails_and_other_firmware_warns(tmp_path):
    faults = [fault("node1", "nic0", "port_errors"), fault("node3", "gpu0", "old_vbios")]
    run = simulate(tmp_path, "--suite", "health", hosts=3, gpus=1, faults=faults)
    assert run.failures == [("node1", "nic0", "errors")]
    assert [finding["host"] for finding in run.findings("warn") if "VBIOS" in finding["message"]] == ["node3"]


@pytest.mark.parametrize("platform", ["hgx-a100", "hgx-b200"])
def test_nvlink_errors_are_read_where_each_generation_keeps_them(tmp_path, platform):
    faults = [fault("node1", "gpu1", "nvlink_errors")]
    run = simulate(tmp_path, "--suite", "health", platform=platform, gpus=2, faults=faults)
    assert (run.failures, run.findings("warn")) == ([("node1", "gpu1", "errors")], [])


def test_sleeping_nvlinks_and_one_report_of_a_slowdown_fail_nothing(tmp_path):
    faults = [fault("node1", "gpu0", "nvlinks_asleep"), fault("node1", "gpu1", "slowdown_blip")]
    run = simulate(tmp_path, "--suite", "health", platform="hgx-b200", gpus=2, faults=faults)
    assert run.code == 0
    assert [(finding["part"], finding["kind"]) for finding in run.report["findings"]] == [("gpu1", "throttled")]


@pytest.mark.parametrize("gpus", [3, 4])
def test_bridged_cards_pass_with_unused_links_and_a_partner_out_of_sight(tmp_path, gpus):
    run = simulate(tmp_path, *LINKS, platform="pcie-h100", gpus=gpus, faults=[fault("*", "*", "nvlink_bridge", 12)])
    assert (run.code, run.report["findings"]) == (0, [])
    bridged, apart = (run.results(name=f"gpu0_to_gpu{peer}_write_by_dma")[0]["value"] for peer in (1, 2))
    assert bridged > 4 * apart


def test_every_pair_of_ten_cards_is_measured_though_each_can_have_only_eight_peers(tmp_path):
    pairs = ("--suite", "copy", "--filter", r"gpu\d_to_gpu\d_write_by_sm", "--size", "4K")
    run = simulate(tmp_path, *pairs, platform="pcie-h100", gpus=10)
    assert (run.code, len(run.results(status="measured"))) == (0, 90)


def test_a_pcie_host_that_alone_lacks_peer_access_is_reported(tmp_path):
    faults = [fault("node2", "*", "no_peer_access")]
    run = simulate(tmp_path, "--suite", "health", platform="pcie-h100", hosts=3, gpus=2, faults=faults)
    (finding,) = run.report["findings"]
    assert (run.code, finding["host"]) == (0, "node2") and "PCIe peer access is off" in finding["message"]


def test_a_gpu_that_nvml_cannot_reach_does_not_hide_the_others_state(tmp_path):
    faults = [fault("node1", "gpu0", "no_nvml"), fault("node1", "gpu2", "ecc_errors")]
    assert simulate(tmp_path, "--suite", "health", gpus=3, faults=faults).failures == [("node1", "gpu2", "errors")]


def test_gpus_that_mig_hides_are_no_pass_and_no_reason_to_drain(tmp_path):
    faults = [fault("node1", "gpu0", "mig"), fault("node1", "gpu1", "missing")]
    run = simulate(tmp_path, "--suite", "health", gpus=2, faults=faults)
    (hidden,) = [finding for finding in run.findings("warn") if finding["part"] == "gpu1"]
    assert run.code == 3 and "MIG" in hidden["fix"]


def test_a_flapping_roce_port_fails_and_a_full_counter_is_no_pass(tmp_path):
    faults = [
        fault("node1", "nic0", "port_ethernet"),
        fault("node1", "nic0", "port_errors"),
        fault("node2", "nic0", "port_counters_full"),
        fault("node3", "nic0", "port_ethernet"),
    ]
    run = simulate(tmp_path, "--suite", "health", hosts=3, gpus=1, faults=faults)
    assert [host["verdict"] for host in run.report["hosts"]] == ["fail", "incomplete", "pass"]
    flapping, full = run.report["findings"]
    assert "carrier_down_count by 6" in flapping["message"] and "link_downed" in full["message"]


def test_a_nic_that_has_left_the_bus_fails_its_host(tmp_path):
    run = simulate(tmp_path, "--suite", "health", hosts=3, gpus=2, faults=[fault("node2", "nic1", "off_the_bus")])
    assert run.failures == [("node2", None, "missing")]


def test_the_node_check_gives_one_line(tmp_path):
    for faults, code, line in (
        ([], 0, "shakedown (simulated): pass"),
        ([fault("node1", "gpu1", "pcie_width", 8)], 1, "gpu1 link_state: PCIe"),
    ):
        environment = {
            **write_scenario(tmp_path, gpus=2, faults=faults),
            "SHAKEDOWN": str(SIM),
            "TMPDIR": str(tmp_path),
        }
        done = execute(ROOT / "launch/shakedown-node-check", env=environment)
        assert (done.returncode, done.stdout.count("\n"), done.stderr) == (code, 1, "")
        assert line in done.stdout


def test_a_slice_of_the_fault_campaign_names_every_fault():
    # These fleets have no hang to wait for, and a busy machine must not look like one.
    options = ("--faulty", 3, "--healthy", 1, "--deadline", "30s")
    # Under AddressSanitizer, they take about five minutes on two cores.
    timeout = 900 if is_sanitized() else 300
    done = execute(ROOT / "tests/bench/campaign.py", "--simulator", SIM, *options, timeout=timeout)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("platform", ["hgx-b200", "gh200", "gb200-nvl72", "aws-p5"])
def test_a_healthy_host_of_a_newer_platform_is_recognised_and_passes_its_file(tmp_path, platform):
    names = "gpu0_to|cpu_to_gpu0|fp32|fp64|screen_memory|all_reduce|health"
    arguments = ("--suite", "copy,gemm,screen,nccl,health", "--filter", names, "--size", "8GiB")
    run = simulate(tmp_path, *arguments, platform=platform)
    assert (run.code, run.report["findings"]) == (0, [])
    assert any(f"add --expect {platform}" in gap["reason"] for gap in run.report["not_checked"])
    ordered = json.loads(run.format("json", "--expect", platform))
    assert (ordered["verdict"], ordered["findings"]) == ("pass", [])
    assert shakedown("report", run.directory, "--expect", "hgx-h100").returncode == 1


def test_a_slow_c2c_link_is_named_and_one_pcie_lane_is_not(tmp_path):
    faults = [
        fault("node1", "gpu1", "slow_c2c", 0.7),
        fault("node2", "gpu0", "c2c_links_down", 1),
        fault("node2", "gpu3", "c2c_errors"),
    ]
    arguments = ("--suite", "copy,health", "--filter", "cpu_to_gpu._by_dma|health|gpu.$")
    run = simulate(tmp_path, *arguments, platform="gb200-nvl72", hosts=2, faults=faults)
    assert run.failures == [("node1", "gpu1", "slow"), ("node2", "gpu0", "link_state"), ("node2", "gpu3", "errors")]
    assert all("C2C" in found["message"] and "riser" not in found["fix"] for found in run.report["findings"])
    assert {result["name"][-5:] for result in run.results(suite="copy")} == {"numa0", "numa1"}
