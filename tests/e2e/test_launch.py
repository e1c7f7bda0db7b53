"""The launch scripts, and what ranks do to get started."""

import json
import re
import resource
import shutil

import pytest
from harness import MPIRUN, REAL, ROOT, SHARED_MEMORY, execute, is_sanitized, shakedown

SMALL = ("--host-only", "--suite", "memory", "--filter", "triad", "--size", "1MiB")
ONE_RANK = {**SHARED_MEMORY, "SHAKEDOWN": str(REAL), "SHAKEDOWN_RANKS_PER_HOST": "1"}
SCRIPT = ROOT / "launch/shakedown-mpirun"


def program(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/bash\n{body}\n")
    path.chmod(0o755)
    return path


def test_mpiruns_reason_for_not_starting_is_shown(tmp_path):
    done = execute(SCRIPT, "--hostfile", "hsots", *SMALL, env=ONE_RANK, cwd=tmp_path)
    assert done.returncode == 3 and re.search(r"hostfile:?\s+hsots", done.stderr)


def test_a_windows_hostfile_and_an_output_folder_with_a_dash_work(tmp_path):
    (tmp_path / "hosts").write_text("# Ours\r\nlocalhost slots=1\r\n", encoding="utf-8-sig")
    done = execute(SCRIPT, "--hostfile=hosts", *SMALL, "--out=-x", env=ONE_RANK, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "-x/report.json").read_text())["verdict"] == "pass"


@pytest.fixture
def mpirun_gets(tmp_path):
    """Runs the script with an Open MPI outside the system's folders that only prints what it was given."""
    shows = 'echo "$0 $* excludes=${OMPI_MCA_btl_tcp_if_exclude:-} files=$(ulimit -Sn)"'
    reads = 'while (($# > 0)); do [[ $1 != --hostfile ]] || cat "$2"; shift; done'
    (tmp_path / "link").mkdir()
    (tmp_path / "link/mpirun").symlink_to(program(tmp_path / "ompi/bin/mpirun", f"{shows}\n{reads}"))
    path = f"{tmp_path}/link:{shutil.which('ompi_info').removesuffix('/ompi_info')}:/usr/bin:/bin"

    def launch(*arguments, **env):
        low_limit = ["bash", "-c", 'ulimit -Sn 64; exec "$@"', "bash"]
        return execute(*low_limit, SCRIPT, *arguments, env={**ONE_RANK, "PATH": path, **env}, cwd=tmp_path).stdout

    return launch


def test_mpirun_gets_what_other_hosts_need(mpirun_gets, tmp_path):
    (tmp_path / "hosts").write_text("a\r\nb slots=2\r\n", encoding="utf-16")
    got = mpirun_gets("--hostfile", "hosts", "--host=a,b", OFI_NCCL_PROTOCOL="RDMA", SHARP_COLL_LOG_LEVEL="3")
    assert got.startswith(f"{tmp_path}/ompi/bin/mpirun ") and got.endswith("\na\nb slots=2\n")
    assert all(words in got for words in ("-x OFI_NCCL_PROTOCOL", "-x SHARP_COLL_LOG_LEVEL", "--host a,b", "docker0"))
    assert int(re.search(r"files=(\d+)", got)[1]) > 64


def test_a_sites_own_choice_of_interfaces_stands(mpirun_gets, tmp_path):
    (tmp_path / ".openmpi").mkdir()
    (tmp_path / ".openmpi/mca-params.conf").write_text("btl_tcp_if_include = ib0\n")
    assert "excludes= " in mpirun_gets(HOME=str(tmp_path))


@pytest.mark.parametrize(("env", "wanted"), [({}, "pmix"), ({"SLURM_MPI_TYPE": "pmi2"}, "pmi2")])
def test_sbatch_honours_the_type_of_mpi(tmp_path, env, wanted):
    script = ROOT / "launch/shakedown.sbatch"
    program(tmp_path / "scontrol", f"echo '   Command={script}'")
    program(tmp_path / "srun", 'echo "$*"')
    job = {"SLURM_JOB_ID": "7", "SLURM_JOB_NUM_NODES": "2", "PATH": f"{tmp_path}:/usr/bin:/bin"}
    assert f" --mpi={wanted} " in execute("bash", script, env={**ONE_RANK, **job, **env}, cwd=tmp_path).stdout


def test_a_resumed_job_is_not_ended_for_the_abort_of_the_launch_before_it(tmp_path):
    journal = tmp_path / "out/journal.jsonl"
    journal.parent.mkdir()
    journal.write_text('{"type":"abort"}\n')
    # Rank 0 writes its first line just after the script has read the journal's last.
    program(tmp_path / "bin/tail", f"""/usr/bin/tail "$@"; echo '{{"type":"launch"}}' >>{journal}""")
    program(tmp_path / "bin/mpirun", f"[[ $* == *--resume* ]] && sleep 5 && touch {tmp_path}/survived")
    execute(SCRIPT, "--resume", "out", env={**ONE_RANK, "PATH": f"{tmp_path}/bin:/usr/bin:/bin"}, cwd=tmp_path)
    assert (tmp_path / "survived").exists()


def test_ranks_raise_a_low_limit_on_open_files(tmp_path):
    low_limit = ["bash", "-c", 'ulimit -Sn 8; exec "$@"', "bash"]
    done = execute(*MPIRUN, "-n", 2, *low_limit, REAL, "run", *SMALL, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        (["plan", "--host-only", "--hosts", 10240, "--profile", "full"], "limit of 4096"),
        (["import", "/dev/zero", "--out", "out"], "limit of 1GiB"),
        (["plan", "--host-only", "--suite", "indicators", "--bars", "/dev/zero"], "limit of 2GiB"),
        (["plan", "--host-only", "--suite", "indicators", "--bars", "bars.csv"], "limit of 20000000 bars"),
        (["plan", "--host-only", "--suite", "indicators", "--bars", "sparse.csv"], "limit of 512 MiB of memory"),
    ],
)
def test_vast_input_is_refused_with_its_limit_even_in_little_memory(tmp_path, arguments, limit):
    if is_sanitized():
        pytest.skip("a sanitizer needs terabytes of address space")
    if "bars.csv" in arguments:
        (tmp_path / "bars.csv").write_text("High,Low,Close\n" + "3,1,2\n" * 20_000_001)
    with (tmp_path / "sparse.csv").open("w") as sparse:
        sparse.truncate(1 << 30)
    done = shakedown(
        *arguments, cwd=tmp_path, timeout=30, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 29,) * 2)
    )
    (tmp_path / "bars.csv").unlink(missing_ok=True)
    assert done.returncode == 2 and limit in done.stderr, done.stderr
