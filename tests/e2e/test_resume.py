"""`run --resume`, and the launch script's own use of it, on simulated hosts."""

import json
import os
import random
import signal
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import (
    AS_ROOT,
    MPIRUN,
    ROOT,
    SHARED_MEMORY,
    SIM,
    Run,
    execute,
    fault,
    needs_simulator,
    shakedown,
    simulate,
    wait_for,
    write_scenario,
)
from jobs import job_of, records_in, signal_all, signal_rank

pytestmark = needs_simulator


def resume(folder, *arguments, ranks=None, **scenario):
    env = {**write_scenario(folder, **scenario), "OMPI_MCA_odls_base_sigkill_timeout": "0"}
    command = [*MPIRUN, "-n", ranks or scenario.get("hosts", 1), SIM, "run", "--resume", folder / "out", *arguments]
    return Run(folder / "out", execute(*command, env=env))


def cut_copy(run, folder, length):
    (folder / "out").mkdir(parents=True)
    (folder / "out/journal.jsonl").write_bytes((run.directory / "journal.jsonl").read_bytes()[:length])
    return folder


def offset_of(run, text):
    return (run.directory / "journal.jsonl").read_bytes().index(text.encode())


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def essence(run):
    keys = ("name", "host", "peer", "status", "value", "reason", "retest_of")
    findings = [{**finding, "results": sorted(finding["results"])} for finding in run.report["findings"]]
    verdicts = [host["verdict"] for host in run.report["hosts"]]
    return run.code, verdicts, findings, [[result[key] for key in keys] for result in run.report["results"]]


def test_a_run_cut_anywhere_resumes_to_the_results_and_findings_of_an_uncut_run(tmp_path):
    faults = [fault("node2", "gpu1", "slow_pcie", 0.5), fault("node3", "gpu0", "crash", during="collectives")]
    scenario = {"hosts": 3, "gpus": 2, "noise": 0, "faults": faults}
    chosen = ("--suite", "copy,nccl,rails", "--filter", "^cpu_to_gpu._by_dma|^all_reduce_[a-z2_]*$|^rail")
    whole = simulate(tmp_path, *chosen, "--size", "64MiB", "--no-telemetry", **scenario)
    assert [failure[:2] for failure in whole.failures] == [("node2", "gpu1"), ("node3", "gpu0")]
    assert any(result["retest_of"] is not None for result in whole.report["results"])
    text = (whole.directory / "journal.jsonl").read_bytes()
    first, measuring, last = text.index(b"\n") + 1, offset_of(whole, '{"type":"ready"'), len(text) - 1
    chance = random.Random(14)
    # The inventory and plan are most of the bytes, and cuts among them are all much alike.
    lengths = [chance.randrange(first, measuring) for _ in range(10)]
    lengths += [chance.randrange(measuring, last) for _ in range(90)]
    lengths[::4] = [text.rindex(b"\n", 0, length) + 1 for length in lengths[::4]]

    def check(number):
        resumed = resume(cut_copy(whole, tmp_path / str(number), lengths[number]), **scenario)
        assert essence(resumed) == essence(whole), (lengths[number], resumed.output)
        ended = [record["task"] for record in records_in(resumed.directory) if record["type"] == "result"]
        assert sorted(ended) == list(range(len(whole.report["results"])))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(len(lengths))))


@pytest.fixture(scope="module")
def four_hosts(tmp_path_factory):
    chosen = ("--suite", "copy,nccl,rails,health", "--filter", "^cpu_to_gpu._by_dma|^all_reduce|^rail|health")
    run = simulate(tmp_path_factory.mktemp("whole"), *chosen, hosts=4, gpus=2)
    assert run.code == 0, run.output
    return run


def cut_early(run, folder):
    return cut_copy(run, folder, offset_of(run, '{"type":"result"'))


def test_hosts_may_come_in_another_order_and_with_more_ranks(four_hosts, tmp_path):
    folder = cut_early(four_hosts, tmp_path)
    faults = [fault("node1", "gpu1", "slow_pcie", 0.5)]
    run = resume(folder, ranks=8, hosts=4, gpus=2, names=["node4", "node2", "node3", "node1"], faults=faults)
    assert run.failures == [("node1", "gpu1", "slow")], run.output
    assert [launch["ranks"] for launch in run.report["run"]["resumed"]] == [8]


def test_a_host_left_out_is_incomplete_and_the_rest_are_judged_together(four_hosts, tmp_path):
    run = resume(cut_early(four_hosts, tmp_path), hosts=3, gpus=2)
    assert (run.code, [host["verdict"] for host in run.report["hosts"]]) == (3, ["pass"] * 3 + ["incomplete"])
    (together,) = run.results(name="all_reduce_over_all_hosts", status="measured")
    assert together["hosts"] == ["node1", "node2", "node3"] and together["check"] is not None


def test_a_resumed_run_keeps_to_the_gpus_that_it_began_with(tmp_path):
    scenario = {"gpus": 4, "faults": [fault("node1", "gpu0", "slow_pcie", 0.3)]}
    chosen = ("--suite", "copy,health", "--filter", "by_dma|health", "--gpus", "GPU3,1")
    whole = simulate(tmp_path, *chosen, **scenario)
    folder = cut_early(whole, tmp_path / "cut")
    assert "--gpus differs" in resume(folder, "--gpus", "0", **scenario).output
    run = resume(folder, "--format", "text", **scenario)
    assert (run.code, run.report["findings"], run.process.stdout) == (0, [], run.format("text"))
    assert "only gpu1, gpu3" in run.process.stdout.splitlines()[-1]
    assert [result["name"] for result in run.results()] == [result["name"] for result in whole.results()]


def test_a_gpu_that_vanished_between_launches_fails(four_hosts, tmp_path):
    run = resume(cut_early(four_hosts, tmp_path), hosts=4, gpus=2, faults=[fault("node2", "gpu1", "missing")])
    assert run.failures == [("node2", "gpu1", "missing")]
    assert [host["verdict"] for host in run.report["hosts"]] == ["pass", "fail", "pass", "pass"]


@pytest.mark.parametrize(
    ("arguments", "scenario", "edit", "reason"),
    [
        ((), {"names": ["node1", "node2", "node3", "spare"]}, None, "spare is not a host of this run"),
        ((), {}, ('"uuid":"GPU-', '"uuid":"GPU-old'), "node1 gpu0 was replaced"),
        ((), {}, ('"commit":"', '"commit":"other'), "another build"),
        ((), {}, ('{"type":"rank"', "{damaged"), "damaged lines"),
        (("--suite", "memory"), {}, None, "--suite differs"),
        (("--expect", "hgx-h100"), {}, None, "--expect differs"),
        (("--out", "elsewhere"), {}, None, "different directories"),
    ],
)
def test_a_launch_that_does_not_fit_is_refused_and_changes_nothing(
    four_hosts, tmp_path, arguments, scenario, edit, reason
):
    out = cut_copy(four_hosts, tmp_path, offset_of(four_hosts, '{"type":"result"') + 20) / "out"
    if edit:
        (out / "journal.jsonl").write_text((out / "journal.jsonl").read_text().replace(*edit, 1))
    before = contents(out)
    run = resume(tmp_path, *arguments, hosts=4, gpus=2, **scenario)
    assert (run.code, run.output.count(reason), contents(out)) == (2, 1, before), run.output


def test_a_finished_run_is_refused(four_hosts):
    before = contents(four_hosts.directory)
    run = resume(four_hosts.directory.parent, hosts=4, gpus=2)
    assert (run.code, "is finished" in run.output, contents(run.directory)) == (2, True, before)


def test_a_cut_run_of_the_release_opens_and_is_refused_as_another_builds(tmp_path):
    with tarfile.open(ROOT / "tests/data/released-b08f70d.tar.xz") as archive:
        (name,) = [name for name in archive.getnames() if name.endswith("faulty-fleet/journal.jsonl")]
        text = archive.extractfile(name).read()
    (tmp_path / "out").mkdir()
    (tmp_path / "out/journal.jsonl").write_bytes(text[: len(text) * 3 // 4])
    run = resume(tmp_path)
    assert (run.code, "another build" in run.output) == (2, True)
    assert contents(run.directory) == {"journal.jsonl": text[: len(text) * 3 // 4]}
    assert shakedown("report", run.directory).returncode in (1, 3)


def checkpoint_times(out):
    """Of the first host's GPUs that had one. Only that first checkpoint names its test."""
    checkpoints = [record for record in records_in(out) if record["type"] == "checkpoint" or record.get("checkpoint")]
    task = next((record["task"] for record in checkpoints if record.get("name") == "soak"), None)
    return [record["details"].get("elapsed_s", 0) for record in checkpoints if record["task"] == task]


def soaked_for(out):
    return max(checkpoint_times(out), default=0)


@pytest.mark.parametrize("faults", [[], [fault("node1", "gpu1", "rare_corruption", 20)]], ids=["healthy", "corrupt"])
def test_a_killed_soak_goes_on_for_the_time_that_it_has_left_and_keeps_what_it_found(tmp_path, faults):
    out = tmp_path / "out"
    environment = {**os.environ, **write_scenario(tmp_path, gpus=2, faults=faults)}
    with job_of(tmp_path, [SIM, "run", "--suite", "soak", "--duration", "6s", "--out", out], environment):
        wait_for(lambda: soaked_for(out) >= 1)
        alive = execute(SIM, "run", "--resume", out, env=environment)
        assert (alive.returncode, "still alive" in alive.stderr) == (2, True)
        wait_for(lambda: soaked_for(out) >= 3)
        signal_all(tmp_path, signal.SIGKILL)
    cut = json.loads(shakedown("report", out, "--format", "json").stdout)["results"]
    so_far, nic_story = (result["details"]["members"][0] for result in cut)
    nic_so_far = nic_story["series"]["lines"][0]["values"][:-1]
    assert so_far["elapsed_s"] > 2

    run = resume(tmp_path, gpus=2)
    assert (run.code, run.failures) == ((1, [("node1", "gpu1", "corrupt")]) if faults else (0, [])), run.output
    (soak,) = run.results(name="soak")
    story = soak["details"]["members"][0]
    assert 5.5 < story["elapsed_s"] < 6 + so_far["elapsed_s"]
    first_half = so_far["series"]["lines"][0]["values"][:-1]
    assert story["series"]["lines"][0]["values"][: len(first_half)] == first_half
    times = [time for time in checkpoint_times(out) if time]
    assert times == sorted(times)
    (nics,) = run.results(name="soak_nic0_nic1")
    assert nics["details"]["members"][0]["series"]["lines"][0]["values"][: len(nic_so_far)] == nic_so_far


@pytest.mark.parametrize("rank", [0, 2])
def test_the_script_names_the_host_of_a_killed_rank_and_gives_the_others_their_verdicts(tmp_path, rank):
    out = tmp_path / "out"
    environment = {**os.environ, **AS_ROOT, **write_scenario(tmp_path, hosts=4, gpus=1), **SHARED_MEMORY}
    environment |= {"SHAKEDOWN": str(SIM), "SHAKEDOWN_RANKS_PER_HOST": "4"}
    command = [ROOT / "launch/shakedown-mpirun", "--suite", "soak,rails,health", "--duration", "3s", "--out", out]
    with job_of(tmp_path, command, environment) as job:
        wait_for(lambda: soaked_for(out) > 0)
        signal_rank(tmp_path, rank, signal.SIGKILL)
        run = Run(out, subprocess.CompletedProcess(command, job.wait(60)))
    assert (run.code, run.failures) == (1, [(f"node{rank + 1}", None, "crash")])
    assert [host["verdict"] for host in run.report["hosts"]].count("pass") == 3
    assert sorted(path.name for path in out.iterdir()) == ["journal.jsonl", "report.html", "report.json"]


def test_under_a_bare_mpirun_a_killed_ranks_host_is_named_in_a_warning(tmp_path):
    out = tmp_path / "out"
    environment = {**os.environ, **AS_ROOT, **write_scenario(tmp_path, hosts=4, gpus=1)}
    with job_of(tmp_path, [*MPIRUN, "-n", "4", SIM, "run", "--suite", "soak", "--out", out], environment) as job:
        wait_for(lambda: any(record["type"] == "start" for record in records_in(out)))
        signal_rank(tmp_path, 2, signal.SIGKILL)
        job.wait(30)
    (finding,) = json.loads(shakedown("report", out, "--format", "json").stdout)["findings"]
    assert finding["message"].endswith("ranks died on node3") and "--resume" in finding["fix"]


def test_a_host_that_never_started_has_one_finding_in_every_format_until_a_later_run_tests_it(tmp_path):
    (tmp_path / "topology.conf").write_text("SwitchName=leaf Nodes=node[1-3]\n")
    (tmp_path / "order.json").write_text('{"hosts": 3, "gpus_per_host": 1}')
    chosen = ("--suite", "gemm,rails", "--fabric", tmp_path / "topology.conf", "--expect", tmp_path / "order.json")
    first = simulate(tmp_path / "first", *chosen, "--never-started", "node3", hosts=2, gpus=1)
    assert [(finding["host"], finding["kind"]) for finding in first.report["findings"]] == [("node3", "missing")]
    assert [host["verdict"] for host in first.report["hosts"]] == ["pass", "pass", "fail"]
    formats = shakedown("list").stdout.split("Formats: ")[1].splitlines()[0].split(", ")
    formats.remove("indicators-json")
    assert {shakedown("report", first.directory, "--format", name).returncode for name in formats} == {1}
    assert "node3" not in json.dumps([first.report["checks"], first.report["not_checked"]])
    assert "NodeName=node3" in first.format("drain")
    assert shakedown("signoff", first.directory, "--out", tmp_path / "alone").returncode == 1

    retest = simulate(tmp_path / "retest", *chosen, "--partial", hosts=2, gpus=1, names=["node2", "node3"])
    signed = shakedown("signoff", first.directory, retest.directory, "--out", tmp_path / "delivery")
    assert signed.returncode == 0, signed.stdout
