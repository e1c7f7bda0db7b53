"""The simulator's switches, under mpirun. The judge's rules for them are in tests/unit/uplinks_test.cpp."""

import pytest
from harness import SIM, execute, fault, needs_simulator, shakedown, simulate, write_scenario

pytestmark = needs_simulator

FLEET = {"hosts": 6, "gpus": 2, "spread": 0.005}


def fabric(routing="adaptive"):
    return {"hosts_per_leaf": 2, "uplinks": 2, "routing": routing}


def cabling(folder, **scenario):
    return execute(SIM, "cabling", env=write_scenario(folder, **scenario))


def run_with_dump(folder, *arguments, **scenario):
    dump = folder / "fabric.txt"
    dump.write_text(cabling(folder, **scenario).stdout)
    return simulate(folder, *arguments, "--fabric", dump, **scenario)


def components(run):
    return sorted((f["component"]["kind"], f["component"]["name"], f["hosts"]) for f in run.findings("fail"))


def test_the_cabling_is_a_dump_that_passes_whatever_faults_are_planted(tmp_path):
    faults = [{"switch": "leaf2_1", "fault": "uplinks_down", "value": 1}]
    dump = tmp_path / "fabric.txt"
    dump.write_text(cabling(tmp_path, hosts=12, fabric={"hosts_per_leaf": 4, "uplinks": 4}, faults=faults).stdout)
    assert dump.read_text().count("\nSwitch\t") == 3 * 8 + 4
    imported = shakedown("import", dump, "--out", tmp_path / "out")
    assert imported.returncode == 0, imported.stdout + imported.stderr


def test_healthy_hashed_routes_pass_with_their_uplinks_checked(tmp_path):
    run = run_with_dump(tmp_path, "--suite", "uplinks", fabric=fabric("ecmp"), **FLEET)
    assert (run.code, run.report["findings"]) == (0, []), run.output
    checks = [check for check in run.report["checks"] if check["name"] == "uplinks/leaf_to_leaf"]
    assert [(check["against"], check["count"]) for check in checks] == [("peers", 12), ("derived", 12)]
    assert not [item for item in run.report["not_checked"] if "uplinks" in item["what"]]


def test_a_lost_uplink_and_a_slow_switch_are_named_and_no_host_is_drained(tmp_path):
    faults = [
        {"switch": "leaf2_1", "fault": "uplinks_down", "value": 1},
        {"switch": "leaf3_0", "fault": "slow_switch", "value": 0.5},
    ]
    run = run_with_dump(tmp_path, "--suite", "uplinks", fabric=fabric(), faults=faults, **FLEET)
    assert run.code == 1, run.output
    assert components(run) == [("leaf", "leaf2_1", ["node3", "node4"]), ("leaf", "leaf3_0", ["node5", "node6"])]
    assert "scontrol" not in run.format("drain")


def test_the_soak_loads_the_nics_and_a_bad_one_costs_only_its_own_host(tmp_path):
    faults = [fault("node2", "nic1", "port_errors"), fault("node3", "nic0", "corrupts_sent_data")]
    arguments = ("--suite", "soak", "--duration", "1s", "--size", "64K")
    run = simulate(tmp_path, *arguments, hosts=3, gpus=2, fabric=fabric(), faults=faults)
    assert [host["verdict"] for host in run.report["hosts"]] == ["pass", "fail", "fail"], run.output
    assert [(host, kind) for host, _, kind in run.failures] == [("node2", "errors"), ("node3", "corrupt")]
    (healthy,) = run.results(host="node1", name="soak_nic0_nic1")
    assert healthy["value"] == pytest.approx(49, rel=0.05)
    assert [result["status"] for result in run.results(name="soak")] == ["measured"] * 3


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        ({}, "the scenario has no fabric"),
        ({"fabric": {"hosts_per_leaf": 2, "routing": "static"}}, "use adaptive or ecmp"),
        (
            {"fabric": fabric(), "faults": [{"switch": "leaf9_0", "fault": "slow_switch", "value": 0.5}]},
            "there is no switch leaf9_0",
        ),
        (
            {"fabric": fabric(), "faults": [{"switch": "leaf1_0", "fault": "uplinks_down", "value": 3}]},
            "uplinks_down is out of range",
        ),
    ],
)
def test_a_wrong_fabric_is_refused(tmp_path, scenario, words):
    refused = cabling(tmp_path, **scenario)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert words in refused.stderr
