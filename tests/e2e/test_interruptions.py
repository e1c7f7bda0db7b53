import contextlib
import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import (
    AS_ROOT,
    MPIRUN,
    SIM,
    execute,
    fault,
    needs_simulator,
    shakedown,
    simulate,
    strict_json,
    write_scenario,
)

pytestmark = needs_simulator


def processes_of(folder):
    """The live processes of the job whose scenario is in this folder, as (pid, arguments, environment)."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            environment = (entry / "environ").read_bytes().split(b"\0")
            if f"SHAKEDOWN_SCENARIO={folder}/scenario.json".encode() in environment:
                found.append((int(entry.name), (entry / "cmdline").read_bytes().split(b"\0"), environment))
    return found


def wait_for(condition, seconds=30):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def journalled(out):
    text = (out / "journal.jsonl").read_text() if (out / "journal.jsonl").exists() else ""
    records = [json.loads(line) for line in text.split("\n")[:-1]]
    return [record for record in records if record["type"] == "result" and record["status"] == "measured"]


@contextlib.contextmanager
def long_job(folder):
    """Two hosts of two ranks, well into a run that would pass. Ranks 1 and 3 own no GPU."""
    environment = {**os.environ, **AS_ROOT, **write_scenario(folder, hosts=2, gpus=1)}
    command = [
        *MPIRUN,
        "-n",
        "4",
        SIM,
        "run",
        "--suite",
        "copy,soak",
        "--duration",
        "60s",
        "--deadline",
        "2s",
        "--out",
        folder / "out",
    ]
    job = subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    try:
        wait_for(lambda: len(journalled(folder / "out")) >= 44)
        yield job
        wait_for(lambda: not processes_of(folder), 5)
    finally:
        for pid, _, _ in processes_of(folder):
            os.kill(pid, signal.SIGKILL)
        job.wait()


def signal_rank(folder, rank, number):
    wanted = f"OMPI_COMM_WORLD_RANK={rank}".encode()
    (pid,) = [pid for pid, words, environment in processes_of(folder) if wanted in environment and words[1] == b"run"]
    os.kill(pid, number)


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
    environment = write_scenario(tmp_path, gpus=4)
    size = (simulate(tmp_path / "whole", "--suite", "copy", gpus=4).directory / "journal.jsonl").stat().st_size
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
