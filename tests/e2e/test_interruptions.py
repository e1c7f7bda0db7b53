import contextlib
import json
import os
import re
import resource
import signal
import time

import pytest
from harness import (
    AS_ROOT,
    MPIRUN,
    ROOT,
    SHARED_MEMORY,
    SIM,
    execute,
    fault,
    needs_simulator,
    shakedown,
    simulate,
    strict_json,
    wait_for,
    write_scenario,
)
from jobs import job_of, processes_of, records_in, signal_all, signal_rank

pytestmark = needs_simulator


def journalled(out):
    records = records_in(out)
    return [record for record in records if record["type"] == "result" and record["status"] == "measured"]


@contextlib.contextmanager
def long_job(folder):
    """Two hosts of two ranks, well into a run that would pass. Ranks 1 and 3 own no GPU."""
    arguments = ("--suite", "copy,soak", "--duration", "60s", "--deadline", "2s", "--out", folder / "out")
    environment = {**os.environ, **AS_ROOT, **write_scenario(folder, hosts=2, gpus=1)}
    with job_of(folder, [*MPIRUN, "-n", "4", SIM, "run", *arguments], environment) as job:
        wait_for(lambda: len(journalled(folder / "out")) >= 44)
        yield job


def recovered(out):
    done = shakedown("report", out, "--format", "json")
    report = strict_json(done.stdout)
    assert done.returncode in (1, 3)
    assert sum(result["status"] == "measured" for result in report["results"]) == len(journalled(out)) >= 44
    assert strict_json((out / "report.json").read_text()) == report
    return report


@pytest.mark.parametrize("rank", [0, 3])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_losing_a_rank_leaves_no_pass_no_stray_worker_and_every_result(tmp_path, rank, number):
    with long_job(tmp_path) as job:
        signal_rank(tmp_path, rank, number)
        assert job.wait(30) != 0
    assert strict_json((tmp_path / "out/report.json").read_text())["verdict"] != "pass"
    failures = [finding for finding in recovered(tmp_path / "out")["findings"] if finding["severity"] == "fail"]
    if (rank, number) == (3, signal.SIGSTOP):
        assert [(finding["host"], finding["kind"]) for finding in failures] == [("node2", "hang")]
        assert "rank 3" in failures[0]["message"] and "during soak" in failures[0]["message"]
    else:
        assert failures == []


def test_ctrl_c_is_incomplete_and_blames_nothing(tmp_path):
    with long_job(tmp_path) as job:
        job.send_signal(signal.SIGINT)
        assert job.wait(30) != 0
    assert recovered(tmp_path / "out")["verdict"] == "incomplete"


def test_a_journal_cut_anywhere_gives_every_whole_result_and_no_pass(tmp_path):
    run = simulate(tmp_path, "--suite", "copy", gpus=1)
    whole = (run.directory / "journal.jsonl").read_bytes()
    for length in [*range(whole.index(b"\n") + 1, len(whole) - 2, 1499), len(whole) - 2]:
        (run.directory / "journal.jsonl").write_bytes(whole[:length])
        done = shakedown("report", run.directory, "--format", "json")
        assert done.returncode == 3
        assert sum(result["status"] == "measured" for result in strict_json(done.stdout)["results"]) >= len(
            journalled(run.directory)
        )


def test_a_damaged_line_that_hid_a_failure_is_no_pass(tmp_path):
    run = simulate(
        tmp_path, "--suite", "copy", "--filter", "to_gpu._by_sm$", gpus=2, faults=[fault("node1", "gpu1", "corrupt")]
    )
    journal = run.directory / "journal.jsonl"
    journal.write_text(journal.read_text().replace('"fault":"corrupt"', '"fault":"cor\0'))
    assert shakedown("report", run.directory).returncode == 3


def test_a_journal_of_a_newer_version_is_refused(tmp_path):
    (tmp_path / "journal.jsonl").write_text('{"type":"run","version":2}\n')
    done = shakedown("report", tmp_path)
    assert done.returncode == 2 and "newer Shakedown" in done.stderr


def test_a_disk_that_fills_is_no_pass_and_the_summary_keeps_the_results(tmp_path):
    # With fewer GPUs the page would be the first file to outgrow the limit, before anything is measured.
    environment = write_scenario(tmp_path, gpus=8)
    size = (simulate(tmp_path / "whole", "--suite", "copy", gpus=8).directory / "journal.jsonl").stat().st_size
    limit = size * 9 // 10
    done = execute(
        SIM,
        "run",
        "--suite",
        "copy",
        "--out",
        tmp_path / "out",
        env=environment,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert done.returncode == 3, done.stderr
    assert "cannot write" in done.stdout and "Inside a GPU" in done.stdout
    assert len(journalled(tmp_path / "out")) > 20
    assert shakedown("report", tmp_path / "out").returncode == 3


# The run must end before its first interim report, which would not fit either.
@pytest.mark.timed
def test_a_disk_that_fills_with_the_reports_leaves_one_verdict_and_report_mends_it(tmp_path):
    environment = write_scenario(tmp_path, gpus=4)
    whole = simulate(tmp_path / "whole", "--suite", "copy", gpus=4).directory
    limit = max((whole / name).stat().st_size for name in ("report.html", "report.json")) * 19 // 20
    assert (whole / "journal.jsonl").stat().st_size < limit
    full = {"env": environment, "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))}
    out = tmp_path / "out"

    def verdicts(done):
        stored = json.loads((out / "report.json").read_text())["verdict"]
        on_page = re.search(r"<title>.*?(pass|fail|incomplete)", (out / "report.html").read_text(), re.IGNORECASE)[1]
        return done.returncode, done.stdout.splitlines()[-1].split()[1].rstrip(".,:"), stored, on_page.lower()

    incomplete = (3, "INCOMPLETE", "incomplete", "incomplete")
    assert verdicts(execute(SIM, "run", "--suite", "copy", "--out", out, **full)) == incomplete
    # The launch scripts take their exit code from this.
    assert verdicts(shakedown("report", out, **full)) == incomplete
    assert verdicts(shakedown("report", out)) == (0, "PASS", "pass", "pass")
    assert sorted(path.name for path in out.iterdir()) == ["journal.jsonl", "report.html", "report.json"]


def in_flight(out):
    """The suite of the step that started last, or None before the first."""
    records = records_in(out)
    suites = {record["first"]: record["tests"][0]["suite"] for record in records if record["type"] == "plan"}
    started = [suites[record["first"]] for record in records if record["type"] == "start"]
    return started[-1] if started else None


# Each phase lasts far longer than a signal takes to arrive.
PHASES = {
    "start-up": ("--suite", "soak"),
    "copy": ("--suite", "copy,soak", "--size", "1M:9M:64K"),
    "gemm": ("--suite", "gemm,soak", "--profile", "full"),
    "nccl": ("--suite", "nccl,soak", "--size", "1M:9M:64K"),
    "soak": ("--suite", "memory,soak"),
    "network": ("--suite", "network", "--size", "64MiB", "--profile", "full"),
}


@pytest.mark.parametrize("phase", PHASES)
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["scancel", "ctrl-c"])
def test_a_stop_in_any_phase_is_incomplete_blames_nothing_and_keeps_every_result(tmp_path, phase, number):
    out = tmp_path / "out"
    # The network suite has to be made long by the number of pairs.
    hosts = 16 if phase == "network" else 4
    environment = {**os.environ, **write_scenario(tmp_path, hosts=hosts, gpus=2), "SHAKEDOWN": str(SIM)}
    command = [ROOT / "launch/shakedown-mpirun", *PHASES[phase], "--out", out]
    with job_of(tmp_path, command, {**environment, "SHAKEDOWN_RANKS_PER_HOST": str(hosts), **SHARED_MEMORY}) as job:
        wait_for(lambda: (out / "report.html").exists() if phase == "start-up" else in_flight(out) == phase)
        finished = len(journalled(out))
        # A terminal signals its foreground group, and Slurm every process of the job.
        if number == signal.SIGINT:
            os.killpg(job.pid, number)
        else:
            signal_all(tmp_path, number)
        assert job.wait(30) == 3
    report = strict_json((out / "report.json").read_text())
    assert report["verdict"] == "incomplete"
    assert sum(result["status"] == "measured" for result in report["results"]) == len(journalled(out)) >= finished


def test_an_mpirun_that_hangs_after_a_stop_is_ended(tmp_path):
    environment = {**os.environ, **write_scenario(tmp_path, gpus=1), "SHAKEDOWN": str(SIM), **SHARED_MEMORY}
    command = [ROOT / "launch/shakedown-mpirun", "--suite", "soak", "--out", tmp_path / "out"]
    with job_of(tmp_path, command, {**environment, "SHAKEDOWN_RANKS_PER_HOST": "1"}) as job:
        wait_for(lambda: in_flight(tmp_path / "out"))
        (mpirun,) = [pid for pid, words, _ in processes_of(tmp_path) if words[0] == b"mpirun"]
        os.kill(mpirun, signal.SIGSTOP)
        signal_rank(tmp_path, 0, signal.SIGTERM)
        assert job.wait(30) == 3


def draft_of(out, name):
    """Where rank 0 writes a report file before renaming it. A pipe there is a disk as slow as the test likes."""
    return out / f".report.{name}.{(out.parent / 'pid').read_text().strip()}"


@contextlib.contextmanager
def job_on_a_slow_disk(folder, *arguments):
    """Yields once rank 0's first reports are written, with the next report.json held up."""
    out = folder / "out"
    out.mkdir()
    hold = '[ $OMPI_COMM_WORLD_RANK != 0 ] || { mkfifo "$0/out/.report.html.$$"; echo $$ >"$0/p"; mv "$0/p" "$0/pid"; }'
    command = [*MPIRUN, "-n", "2", "sh", "-c", hold + '; exec "$@"', folder, SIM, "run", *arguments, "--out", out]
    with job_of(folder, command, {**os.environ, **AS_ROOT, **write_scenario(folder, hosts=2, gpus=1)}) as job:
        wait_for((out / "report.json").exists)
        os.mkfifo(draft_of(out, "json"))
        draft_of(out, "html").read_bytes()
        wait_for(lambda: '"type":"plan"' in (out / "journal.jsonl").read_text())
        yield job


def test_the_other_ranks_wait_while_rank_0_writes_to_a_slow_disk(tmp_path):
    with job_on_a_slow_disk(tmp_path, "--suite", "memory", "--deadline", "2s") as job:
        time.sleep(6)
        assert job.poll() is None
        draft_of(tmp_path / "out", "json").read_bytes()
        assert job.wait(30) == 0


def test_a_job_killed_while_it_writes_a_report_leaves_the_one_before_whole(tmp_path):
    with job_on_a_slow_disk(tmp_path, "--suite", "memory") as job:
        job.terminate()
        assert job.wait(30) != 0
    assert strict_json((tmp_path / "out/report.json").read_text())["verdict"] == "incomplete"


def test_details_of_the_wrong_type_are_refused_with_the_cause(tmp_path):
    journal = simulate(tmp_path, "--suite", "health", gpus=1).directory / "journal.jsonl"
    journal.write_text(journal.read_text().replace('"ecc_enabled":true', '"ecc_enabled":"yes"'))
    done = shakedown("report", journal.parent)
    assert done.returncode == 2 and "the journal holds a value" in done.stderr
