"""Real MPI traffic between network namespaces, and a real Slurm. Both need root."""

import os
import shutil
import subprocess
import time

import pytest
from harness import REAL, ROOT, SIM, Run, execute, fault, needs_simulator, wait_for, write_scenario

NETNS = ROOT / "tests/cluster/netns-cluster"
SLURM = ROOT / "tests/cluster/slurm-cluster"
CAP_GB_PER_S = 0.05
# False alarms are a matter of odds: raise this for a longer trial.
HEALTHY_RUNS = int(os.environ.get("SHAKEDOWN_HEALTHY_RUNS", "1"))


def bring_up(script, variable, folder, count, needs):
    if os.geteuid() != 0 or execute("unshare", "--net", "--mount", "true").returncode != 0:
        pytest.skip("making network namespaces needs root")
    if not shutil.which(needs):
        pytest.skip(f"{needs} is not installed")
    environment = {variable: str(folder)}
    started = execute(script, "up", count, env=environment)
    assert started.returncode == 0, started.stderr
    return environment


@pytest.fixture
def hosts(tmp_path):
    environment = bring_up(NETNS, "NETNS_CLUSTER_DIR", tmp_path / "net", 6, "tc")
    execute(NETNS, "slow", "all", "400mbit", env=environment)
    yield {**environment, "SHAKEDOWN": str(REAL), "SHAKEDOWN_RANKS_PER_HOST": "1"}
    execute(NETNS, "down", env=environment)


def network_command(out, *arguments):
    script = ROOT / "launch/shakedown-mpirun"
    return [NETNS, "run", "--", script, "--host-only", "--suite", "network", *arguments, "--out", out]


def measure_network(hosts, out, *arguments):
    return Run(out, execute(*network_command(out, *arguments), env=hosts))


def wait_for_text(path, text, count=1):
    wait_for(lambda: path.exists() and path.read_text().count(text) >= count, 60)


def test_a_healthy_network_passes_with_every_pair_near_the_cap(hosts, tmp_path):
    for attempt in range(HEALTHY_RUNS):
        run = measure_network(hosts, tmp_path / str(attempt))
        assert run.code == 0, run.output
        values = [result["value"] for result in run.results(name="mpi_bandwidth", retest_of=None)]
        print(f"{min(values) * 8000:.0f} to {max(values) * 8000:.0f} Mbit/s")
        assert values == pytest.approx([CAP_GB_PER_S] * 9, rel=0.1)


def test_one_slow_host_is_named_alone(hosts, tmp_path):
    execute(NETNS, "slow", "node4", "100mbit", env=hosts)
    run = measure_network(hosts, tmp_path / "out", "--size", "2MiB")
    assert (run.code, run.failures) == (1, [("node4", None, "slow")])
    assert run.findings("fail")[0]["peer"] is None


def test_one_slow_pair_is_a_path_and_neither_host_is_blamed(hosts, tmp_path):
    execute(NETNS, "slow", "node2", "100mbit", "node5", env=hosts)
    run = measure_network(hosts, tmp_path / "out", "--profile", "full", "--size", "2MiB")
    assert [(finding["host"], finding["peer"]) for finding in run.findings("fail")] == [("node2", "node5")]
    assert (run.code, {host["verdict"] for host in run.report["hosts"]}) == (1, {"pass"})


@pytest.mark.parametrize("victim", ["node3", "node1"])
def test_a_link_cut_mid_run_leaves_a_report_naming_that_host(hosts, tmp_path, victim):
    out = tmp_path / "out"
    command = network_command(out, "--profile", "full", "--deadline", "4s")
    job = subprocess.Popen(command, env={**os.environ, **hosts}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_for_text(out / "journal.jsonl", '"type":"result"', 3)
    execute(NETNS, "cut", victim, env=hosts)
    cut = time.monotonic()
    wait_for_text(out / "report.json", '"verdict": "fail"')
    assert time.monotonic() - cut < 2 * 4
    run = Run(out, subprocess.CompletedProcess(command, job.wait(30)))
    assert (run.code, run.failures) == (1, [(victim, None, "hang")])


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    environment = bring_up(SLURM, "SLURM_CLUSTER_DIR", tmp_path_factory.mktemp("slurm"), 4, "slurmctld")

    def run(*command, env=None, **options):
        return execute(SLURM, "run", "--", *command, env={**environment, **(env or {})}, **options)

    yield run
    execute(SLURM, "down", env=environment)


def submit(slurm, folder, options, arguments, launcher="srun", **scenario):
    environment = {
        **write_scenario(folder, hosts=4, gpus=2, **scenario),
        "SHAKEDOWN": str(SIM),
        "SHAKEDOWN_LAUNCHER": launcher,
    }
    script = ROOT / "launch/shakedown.sbatch"
    return slurm(
        "sbatch",
        "--parsable",
        "--nodes=4",
        "--gpus-per-node=2",
        *options,
        script,
        *arguments,
        env=environment,
        cwd=folder,
    )


@needs_simulator
@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_sbatch_gives_one_report_and_the_verdict_as_its_exit_code(slurm, tmp_path, launcher):
    for name, faults, code in (("good", [], 0), ("bad", [fault("node3", "gpu1", "corrupt")], 1)):
        done = submit(slurm, tmp_path / name, ["--wait"], ["--suite", "copy,network"], launcher, faults=faults)
        (report,) = (tmp_path / name).glob("shakedown-*/report.json")
        run = Run(report.parent, done)
        assert run.code == code, next((tmp_path / name).glob("*.log")).read_text()
        assert [len(host["gpus"]) for host in run.report["hosts"]] == [2] * 4

    assert slurm("sh", "-ec", run.format("drain")).returncode == 0
    drained = slurm("sinfo", "--noheader", "--list-reasons", "--Node", "--format=%N %E").stdout
    slurm("scontrol", "update", "NodeName=node3", "State=RESUME")
    assert drained.startswith("node3 shakedown (simulated): gpu1 corrupt") and drained.count("\n") == 1


@needs_simulator
@pytest.mark.parametrize(("launcher", "ending"), [("srun", "CANCELLED"), ("mpirun", "CANCELLED"), ("srun", "TIMEOUT")])
def test_a_job_that_slurm_ends_leaves_an_incomplete_report_with_the_finished_results(slurm, tmp_path, launcher, ending):
    job = submit(slurm, tmp_path, [], ["--suite", "memory,soak", "--duration", "5m"], launcher).stdout.strip()
    out = tmp_path / f"shakedown-{job}"
    wait_for_text(out / "journal.jsonl", '"type":"result"', 64)
    if ending == "CANCELLED":
        slurm("scancel", job)
    else:
        assert slurm("scontrol", "update", f"JobId={job}", "EndTime=now+2").returncode == 0
    # Slurm looks at time limits every 30 s.
    wait_for(lambda: not slurm("squeue", "--noheader").stdout, 90)
    assert f"JobState={ending}" in slurm("scontrol", "show", "job", job).stdout
    run = Run(out, subprocess.CompletedProcess([], 0))
    assert (run.report["verdict"], len(run.results(suite="memory", status="measured"))) == ("incomplete", 64)


def test_srun_without_pmix_is_told_the_right_command(slurm, tmp_path):
    done = slurm("srun", "--nodes=2", REAL, "run", "--host-only", "--out", tmp_path / "out")
    assert (done.returncode, done.stderr.count("srun -K --mpi=pmix")) == (2, 1)
