"""Simulated jobs that a test watches and signals while they run."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

from harness import wait_for


def records_in(out):
    """The whole lines of a journal that may still be growing."""
    text = (out / "journal.jsonl").read_text() if (out / "journal.jsonl").exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def processes_of(folder):
    """The live processes of the job whose scenario is in this folder, as (pid, arguments, environment)."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            environment = (entry / "environ").read_bytes().split(b"\0")
            if f"SHAKEDOWN_SCENARIO={folder}/scenario.json".encode() in environment:
                found.append((int(entry.name), (entry / "cmdline").read_bytes().split(b"\0"), environment))
    return found


def signal_all(folder, number):
    for pid, _, _ in processes_of(folder):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


@contextlib.contextmanager
def job_of(folder, command, environment):
    """Starts a job, and afterwards checks that it left no process behind."""
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    # Tests that were started with `&` inherit an ignored SIGINT, which no script can trap.
    job = subprocess.Popen(["env", "--default-signal=INT", *command], env=environment, start_new_session=True, **quiet)
    try:
        yield job
        wait_for(lambda: not processes_of(folder), 5)
    finally:
        signal_all(folder, signal.SIGKILL)
        job.wait()


def signal_rank(folder, rank, number):
    wanted = f"OMPI_COMM_WORLD_RANK={rank}".encode()
    # A worker looks like its rank until it has been started.
    pid = min(pid for pid, words, environment in processes_of(folder) if wanted in environment and words[1] == b"run")
    os.kill(pid, number)
