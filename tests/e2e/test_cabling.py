"""The fabric's way from a file or from Slurm into the journal and the verdict. Its rules are in the unit tests."""

import json
import os

import pytest
from evidence import hosts_by_leaf, import_logs, pair_log, validate, write_dump
from harness import MPIRUN, SHARED_MEMORY, SIM, Run, execute, shakedown, simulate, write_scenario

QUICK = ("--suite", "network", "--filter", "latency", "--host-only")
IN_A_JOB = {"SLURM_JOB_NUM_NODES": "2"}


def with_scontrol(folder, script):
    (folder / "scontrol").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "scontrol").chmod(0o755)
    return {**IN_A_JOB, "PATH": f"{folder}:{os.environ['PATH']}"}


def test_a_dump_alone_passes_or_names_its_fault(tmp_path):
    assert import_logs(tmp_path / "good", write_dump(tmp_path, hosts=8)).code == 0
    run = import_logs(tmp_path, write_dump(tmp_path, hosts=8, without=["leaf2_1"]))
    validate(run.report)
    (finding,) = run.findings("fail")
    assert (run.code, finding["host"], finding["component"]) == (1, None, {"kind": "leaf", "name": "leaf2_1"})
    assert finding["hosts"] == ["node5", "node6", "node7", "node8"]
    assert "scontrol update" not in run.format("drain")


def test_a_run_finds_its_nics_by_guid_and_its_report_needs_no_file(tmp_path):
    dump = write_dump(tmp_path, hosts=12, without=["leaf1_0", "leaf3_1"])
    dump.write_text(dump.read_text().replace("node", "hypervisor"))
    run = simulate(tmp_path, *QUICK, "--fabric", dump, hosts=2, gpus=2)
    dump.unlink()
    report = json.loads(run.format("json"))
    found = [(f["severity"], f["component"]["name"], f["hosts"]) for f in report["findings"] if f["component"]]
    assert (run.code, found) == (1, [("fail", "leaf1_0", ["node1", "node2"]), ("warn", "leaf3_1", [])])


def test_a_run_in_a_slurm_job_asks_scontrol(tmp_path):
    env = with_scontrol(tmp_path, '[ -z "$SLURM_TOPO_LEN" ] && echo "SwitchName=s7 Level=0 Nodes=node[1-9]"')
    run = simulate(tmp_path, *QUICK, hosts=2, env={**env, "SLURM_TOPO_LEN": "10"})
    assert hosts_by_leaf(run) == [("s7", 0), ("s7", 1)]


def test_the_hosts_addresses_stand_in_for_an_scontrol_that_hangs(tmp_path):
    script = 'n=$((OMPI_COMM_WORLD_RANK + 1)); SLURM_TOPOLOGY_ADDR=top.s$n.node$n exec "$@"'
    env = {**with_scontrol(tmp_path, "sleep 600"), "SLURM_TOPOLOGY_ADDR_PATTERN": "switch.switch.node"}
    run = simulate(tmp_path, *QUICK, hosts=2, env=env, wrapper=("sh", "-c", script, "sh"))
    assert (run.code, hosts_by_leaf(run)) == (0, [("s1", 0), ("s2", 1)])


def test_imported_logs_list_the_hosts_that_the_file_lacks(tmp_path):
    (tmp_path / "topology.conf").write_text("SwitchName=s1 Nodes=a\n")
    run = import_logs(tmp_path, pair_log(tmp_path, "a", "b", 40), "--fabric", tmp_path / "topology.conf")
    assert any(finding["message"].endswith("lacks 1 host: b") for finding in run.findings("warn"))


def test_a_plan_takes_its_hosts_from_the_fabric(tmp_path):
    plan = json.loads(shakedown("plan", "--host-only", "--fabric", write_dump(tmp_path, hosts=8), "--json").stdout)
    assert [host["name"] for host in plan["hosts"]] == [f"node{number}" for number in range(1, 9)]
    assert "uplinks of each switch" in [check["name"] for check in plan["checks"]]


@pytest.mark.parametrize("command", ["run", "plan", "import"])
def test_a_bad_file_is_refused_with_its_line_and_nothing_is_written(tmp_path, command):
    (tmp_path / "bad.conf").write_text("SwitchName=s1 Nodes=a\nSwitchName=s2 Nodes=b[1-\n")
    logs = [pair_log(tmp_path, "a", "b", 40)] if command == "import" else []
    done = shakedown(command, *logs, "--fabric", tmp_path / "bad.conf", "--out", tmp_path / "out", env=SHARED_MEMORY)
    assert (done.returncode, (tmp_path / "out").exists()) == (2, False)
    assert "bad.conf, line 2: " in done.stderr


def test_a_run_goes_on_without_the_file_of_its_fabric(tmp_path):
    dump = write_dump(tmp_path, hosts=8, without=["leaf1_0"])
    first = simulate(tmp_path, *QUICK, "--fabric", dump, hosts=2, gpus=2)
    dump.unlink()
    journal = first.directory / "journal.jsonl"
    text = journal.read_text()
    journal.write_text(text[: text.index('{"type":"start"')])
    env = write_scenario(tmp_path, hosts=2, gpus=2)
    run = Run(first.directory, execute(*MPIRUN, "-n", 2, SIM, "run", "--resume", first.directory, env=env))
    assert (run.code, [finding["component"]["name"] for finding in run.findings("fail")]) == (1, ["leaf1_0"])


@pytest.mark.timed
def test_a_dump_of_10000_adapters_takes_at_most_two_seconds(tmp_path):
    dump = write_dump(tmp_path, hosts=1250, per_leaf=50, rails=8, spines=50, without=["leaf9_3"])
    before = os.times()
    run = import_logs(tmp_path, dump)
    after = os.times()
    assert [finding["component"]["name"] for finding in run.findings("fail")] == ["leaf9_3"]
    assert after.children_user + after.children_system - before.children_user - before.children_system < 2
