"""Starting a job on hosts in network namespaces and under a real Slurm, with Open MPI and MPICH. It needs root."""

import re

import pytest
from harness import MPICH, REAL, ROOT, SIM, Run, execute, fault, needs_mpich, needs_simulator, wait_for, write_scenario
from test_clusters import CAP_GB_PER_S, NETNS, SLURM, bring_up

HOST_SUITES = ("--host-only", "--suite", "memory,network", "--filter", "triad|mpi_", "--size", "1MiB")
# The hosts share a kernel, so UCX would take them for one machine.
WITH_MPICH = {"SHAKEDOWN": str(MPICH), "UCX_TLS": "tcp,self"}


def assert_two_hosts_measured(run, mpi):
    assert run.code == 0 and "UCX" not in run.output, run.output
    assert [host["name"] for host in run.report["hosts"]] == ["node1", "node2"]
    assert {result["suite"] for result in run.results(status="measured")} == {"memory", "network"}
    assert run.report["run"]["versions"]["mpi"].startswith(mpi)
    values = [result["value"] for result in run.results(name="mpi_bandwidth")]
    assert values == pytest.approx([CAP_GB_PER_S] * len(values), rel=0.1)


@pytest.fixture
def hosts(tmp_path):
    environment = bring_up(NETNS, "NETNS_CLUSTER_DIR", tmp_path / "net", 2, "tc")
    execute(NETNS, "slow", "all", "400mbit", env=environment)
    yield {**environment, "SHAKEDOWN_RANKS_PER_HOST": "2"}
    execute(NETNS, "down", env=environment)


def launch(hosts, out, *arguments, **env):
    script = ROOT / "launch/shakedown-mpirun"
    command = [NETNS, "run", "--", script, *arguments, *HOST_SUITES, "--out", out]
    return Run(out, execute(*command, env={**hosts, **env}, timeout=60))


@pytest.mark.timed
def test_dockers_bridge_on_every_host_does_not_hang_open_mpi(hosts, tmp_path):
    bridge = "ip link add docker0 up type bridge && ip address add 172.17.0.1/16 dev docker0"
    for host in ("node1", "node2"):
        assert execute(NETNS, "exec", host, "sh", "-c", bridge, env=hosts).returncode == 0
    assert_two_hosts_measured(launch(hosts, tmp_path / "out", SHAKEDOWN=str(REAL)), "Open MPI")


@needs_mpich
@pytest.mark.timed
def test_a_build_with_mpich_runs_under_its_own_launcher(hosts, tmp_path):
    remote = {"HYDRA_LAUNCHER": "rsh", "HYDRA_LAUNCHER_EXEC": str(tmp_path / "net/rsh")}
    (tmp_path / "hosts").write_text("node1\r\nnode2\r\n")
    run = launch(hosts, tmp_path / "out", "--hostfile", tmp_path / "hosts", **WITH_MPICH, **remote)
    assert_two_hosts_measured(run, "MPICH")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return tmp_path_factory.mktemp("site")


@pytest.fixture(scope="module")
def slurm(site):
    """Two nodes with the manual's prolog, which tests simulated GPUs."""
    manual = (ROOT / "docs/accepting.md").read_text()
    settings, prolog = (
        re.sub("/etc/slurm|/var/log", str(site), re.search(rf"\n({start}.*?)```", manual, re.DOTALL)[1])
        for start in ("Prolog=", "#!/bin/sh")
    )
    simulated = f"env SHAKEDOWN={SIM} SHAKEDOWN_SCENARIO={site}/scenario.json TMPDIR={site} {ROOT}/launch"
    (site / "shakedown-prolog").write_text(prolog.replace("/opt/shakedown/bin", simulated))
    (site / "shakedown-prolog").chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLURM_CLUSTER_CONF", settings)
        environment = bring_up(SLURM, "SLURM_CLUSTER_DIR", site / "slurm", 2, "slurmctld")
    execute(NETNS, "slow", "all", "400mbit", env={"NETNS_CLUSTER_DIR": str(site / "slurm/net")})

    def run(*command, env=None, **options):
        return execute(SLURM, "run", "--", *command, env={**environment, **(env or {})}, **options)

    yield run
    execute(SLURM, "down", env=environment)


@needs_mpich
@pytest.mark.timed
def test_a_build_with_mpich_runs_under_sbatch_with_pmi2(slurm, tmp_path):
    # Not --wait, which looks only after 2, 10 and 42 s.
    command = ["sbatch", "--parsable", "--nodes=2", ROOT / "launch/shakedown.sbatch", *HOST_SUITES, "--out", "out"]
    done = slurm(*command, env={**WITH_MPICH, "SLURM_MPI_TYPE": "pmi2"}, cwd=tmp_path)
    wait_for(lambda: not slurm("squeue", "--noheader").stdout, 60)
    assert "ExitCode=0:0" in slurm("scontrol", "show", "job", done.stdout.strip()).stdout
    done.stdout = next(tmp_path.glob("*.log")).read_text()
    assert_two_hosts_measured(Run(tmp_path / "out", done), "MPICH")


@pytest.mark.parametrize(
    ("program", "given", "right"), [(REAL, "pmi2", "pmix"), pytest.param(MPICH, "pmix", "pmi2", marks=needs_mpich)]
)
def test_the_wrong_type_of_mpi_is_told_the_right_one(slurm, tmp_path, program, given, right):
    done = slurm("srun", "--nodes=2", f"--mpi={given}", program, "run", *HOST_SUITES, "--out", tmp_path / "out")
    assert done.returncode == 2 and f"SLURM_MPI_TYPE={right}" in done.stderr, done.stderr
    assert not (tmp_path / "out/journal.jsonl").exists()


@needs_simulator
def test_the_manuals_prolog_drains_a_node_only_for_a_failure(slurm, site):
    (site / "order.json").write_text('{"hosts": 64, "gpus_per_host": 2}')
    job = ["--nodelist=node2", "--output=/dev/null", "--no-requeue", "--wrap=true"]

    def last_line():
        return (site / "shakedown.log").read_text().splitlines()[-1]

    for faults, gpus, line in (
        ([], 2, ": pass"),
        ([fault("node1", "gpu0", "other_process")], 2, "gpu0 is left out: it is in use"),
        ([fault("node1", "gpu1", "corrupt")], 1, ": incomplete"),
    ):
        write_scenario(site, gpus=2, faults=faults)
        assert slurm("sbatch", "--wait", f"--gpus={gpus}", *job).returncode == 0
        assert line in last_line()
    assert slurm("sinfo", "--noheader", "--list-reasons").stdout == ""

    slurm("sbatch", "--gpus=2", *job)
    wait_for(lambda: slurm("sinfo", "--noheader", "--list-reasons", "--format=%N").stdout == "node2\n")
    assert "fail: gpu1 corrupt" in last_line()
    slurm("scontrol", "update", "NodeName=node2", "State=RESUME")
