"""Real MPI traffic between network namespaces, and a real Slurm. Both need root."""

import os
import shlex
import shutil
import subprocess
import time

import pytest
from evidence import hosts_by_leaf
from harness import REAL, ROOT, SIM, Run, execute, fault, needs_simulator, wait_for, write_scenario

NETNS = ROOT / "tests/cluster/netns-cluster"
SLURM = ROOT / "tests/cluster/slurm-cluster"
CAP_GB_PER_S = 0.05
# False alarms are a matter of odds: raise this for a longer trial.
HEALTHY_RUNS = int(os.environ.get("SHAKEDOWN_HEALTHY_RUNS", "1"))


def bring_up(script, variable, folder, count, needs, **settings):
    if os.geteuid() != 0 or execute("unshare", "--net", "--mount", "true").returncode != 0:
        pytest.skip("making network namespaces needs root")
    if not shutil.which(needs):
        pytest.skip(f"{needs} is not installed")
    environment = {variable: str(folder), **settings}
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


@pytest.mark.timed
def test_a_healthy_network_passes_with_every_pair_near_the_cap(hosts, tmp_path):
    for attempt in range(HEALTHY_RUNS):
        run = measure_network(hosts, tmp_path / str(attempt))
        assert run.code == 0, run.output
        values = [result["value"] for result in run.results(name="mpi_bandwidth", retest_of=None)]
        print(f"{min(values) * 8000:.0f} to {max(values) * 8000:.0f} Mbit/s")
        assert values == pytest.approx([CAP_GB_PER_S] * 9, rel=0.1)


@pytest.mark.timed
def test_one_slow_host_is_named_alone(hosts, tmp_path):
    execute(NETNS, "slow", "node4", "100mbit", env=hosts)
    run = measure_network(hosts, tmp_path / "out", "--size", "2MiB")
    assert (run.code, run.failures) == (1, [("node4", None, "slow")])
    assert run.findings("fail")[0]["peer"] is None


@pytest.mark.timed
def test_one_slow_pair_is_a_path_and_neither_host_is_blamed(hosts, tmp_path):
    execute(NETNS, "slow", "node2", "100mbit", "node5", env=hosts)
    run = measure_network(hosts, tmp_path / "out", "--profile", "full", "--size", "2MiB")
    assert [(finding["host"], finding["peer"]) for finding in run.findings("fail")] == [("node2", "node5")]
    assert (run.code, {host["verdict"] for host in run.report["hosts"]}) == (1, {"pass"})


def signal_ranks(hosts, host, name):
    """Each host has process ids of its own, so this reaches only what the test started there."""
    ranks = execute(NETNS, "exec", host, "pgrep", "-f", f"^{REAL} run", env=hosts).stdout.split()
    assert execute(NETNS, "exec", host, "kill", f"-{name}", *ranks, env=hosts).returncode == 0


def lose(hosts, host, how):
    execute(NETNS, "cut", host, env=hosts) if how == "cut" else signal_ranks(hosts, host, how)


def assert_only_these_fail(run, victims, count=6):
    verdicts = {host["name"]: host["verdict"] for host in run.report["hosts"]}
    assert verdicts == {f"node{n}": "fail" if f"node{n}" in victims else "pass" for n in range(1, count + 1)}
    assert (run.code, sorted(host for host, _, _ in run.failures)) == (1, sorted(victims))


# Between them these lose rank 0's host and another in each way, and lose two hosts at different times.
@pytest.mark.parametrize(
    "deaths",
    [
        [("node3", "KILL"), ("node1", "STOP")],
        [("node1", "KILL"), ("node4", "cut")],
        [("node1", "cut"), ("node5", "STOP")],
    ],
    ids=str,
)
@pytest.mark.timed
def test_one_command_fails_the_hosts_that_die_and_passes_the_others(hosts, tmp_path, deaths):
    deadline, launch = 4, 10
    out = tmp_path / "out"
    command = network_command(out, "--size", "1MiB", "--deadline", f"{deadline}s")
    job = subprocess.Popen(command, env={**os.environ, **hosts}, stdout=subprocess.DEVNULL)
    try:
        wait_for_text(out / "journal.jsonl", '"type":"start"')
        for number, (victim, how) in enumerate(deaths, 1):
            lose(hosts, victim, how)
            lost = time.monotonic()
            wait_for_text(out / "journal.jsonl", '"type":"ready"', number + 1)
            print(f"{victim} {how}: measuring again after {time.monotonic() - lost:.1f} s")
            assert time.monotonic() - lost < 2 * deadline + launch
        run = Run(out, subprocess.CompletedProcess(command, job.wait(120)))
    finally:
        job.kill()
    assert_only_these_fail(run, [victim for victim, _ in deaths])


@pytest.mark.timed
def test_a_host_that_cannot_be_reached_and_one_that_never_joins_are_named(hosts, tmp_path):
    wrapper = tmp_path / "shakedown"
    wrapper.write_text(f'#!/bin/sh\n[ "$(uname -n) $1" != "node5 run" ] || exit 1\nexec {REAL} "$@"\n')
    wrapper.chmod(0o755)
    execute(NETNS, "cut", "node2", env=hosts)
    environment = {**hosts, "SHAKEDOWN": str(wrapper), "SHAKEDOWN_START_LIMIT": "4"}
    run = measure_network(environment, tmp_path / "out", "--size", "1MiB")
    assert_only_these_fail(run, ["node2", "node5"])


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    tree = "SwitchName=top Switches=s.[1-2]\nSwitchName=s.1 Nodes=node[1,3]\nSwitchName=s.2 Nodes=node[2,4]"
    folder = tmp_path_factory.mktemp("slurm")
    environment = bring_up(SLURM, "SLURM_CLUSTER_DIR", folder, 4, "slurmctld", SLURM_CLUSTER_TOPOLOGY=tree)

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
        assert hosts_by_leaf(run) == [("s.1", 0), ("s.1", 2), ("s.2", 1), ("s.2", 3)]

    assert slurm("sh", "-ec", run.format("drain")).returncode == 0
    drained = slurm("sinfo", "--noheader", "--list-reasons", "--Node", "--format=%N %E").stdout
    slurm("scontrol", "update", "NodeName=node3", "State=RESUME")
    assert drained.startswith("node3 shakedown (simulated): gpu1 corrupt") and drained.count("\n") == 1


@needs_simulator
@pytest.mark.parametrize(("launcher", "ending"), [("srun", "CANCELLED"), ("mpirun", "CANCELLED"), ("srun", "TIMEOUT")])
def test_a_job_that_slurm_ends_leaves_an_incomplete_report_with_the_finished_results(slurm, tmp_path, launcher, ending):
    limit = ["--time=3"] if ending == "TIMEOUT" else []
    job = submit(slurm, tmp_path, limit, ["--suite", "memory,soak", "--duration", "5m"], launcher).stdout.strip()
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
    log = next(tmp_path.glob("*.log")).read_text()
    assert ("submit it with a longer --time" in log) == bool(limit)
    (advice,) = [line for line in log.splitlines() if "To go on with it" in line]
    assert shlex.split(advice.split("with it: ")[1])[-3:] == [
        str(ROOT / "launch/shakedown.sbatch"),
        "--resume",
        str(out),
    ]


@needs_simulator
@pytest.mark.parametrize("launcher", ["srun", "mpirun"])
def test_a_slurm_job_outlives_a_node_whose_slurmd_is_killed(tmp_path, launcher):
    folder = tmp_path / "slurm"
    impatient = "SlurmdTimeout=3\nMessageTimeout=2"
    cluster = bring_up(SLURM, "SLURM_CLUSTER_DIR", folder, 6, "slurmctld", SLURM_CLUSTER_CONF=impatient)
    try:
        environment = {**cluster, **write_scenario(tmp_path, hosts=6, gpus=1), "SHAKEDOWN": str(SIM)}
        environment |= {"SHAKEDOWN_LAUNCHER": launcher, "SHAKEDOWN_RANKS_PER_HOST": "1"}
        out = tmp_path / "out"
        command = [SLURM, "run", "--", "sbatch", "--wait", "--nodes=6", ROOT / "launch/shakedown.sbatch"]
        command += ["--suite", "soak,rails", "--duration", "25s", "--out", out]
        job = subprocess.Popen(command, env={**os.environ, **environment}, cwd=tmp_path)
        wait_for_text(out / "journal.jsonl", '"checkpoint":true')
        slurmd = (folder / "spool/node4.pid").read_text().strip()
        execute(NETNS, "exec", "node4", "kill", "-KILL", slurmd, env={"NETNS_CLUSTER_DIR": str(folder / "net")})
        run = Run(out, subprocess.CompletedProcess(command, job.wait(150)))
    finally:
        execute(SLURM, "down", env=cluster)
    print(next(tmp_path.glob("*.log")).read_text())
    assert_only_these_fail(run, ["node4"])


def test_srun_without_pmix_is_told_the_right_command(slurm, tmp_path):
    done = slurm("srun", "--nodes=2", REAL, "run", "--host-only", "--out", tmp_path / "out")
    assert (done.returncode, done.stderr.count("srun -K --mpi=pmix")) == (2, 1)
