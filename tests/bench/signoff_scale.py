#!/usr/bin/python3
"""Times `shakedown signoff` on three runs of a large fleet, made by repeating the hosts of small simulated ones.

tests/bench/signoff_scale.py [--hosts 1024] [--build build]
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from report_scale import measure, repeat_run

SMALL_FLEET = 4
# Oldest first: the whole quick profile with a fault in every fourth host, a soak, and the whole profile again.
RUNS: dict[str, tuple[list[str], list[dict[str, str | int]]]] = {
    "first": ([], [{"host": "node2", "part": "gpu3", "fault": "pcie_width", "value": 8}]),
    "soak": (["--suite", "soak,health", "--duration", "3s"], []),
    "again": ([], []),
}


def simulate(build: Path, out: Path, name: str) -> None:
    options, faults = RUNS[name]
    scenario = out.with_suffix(".json")
    scenario.write_text(json.dumps({"hosts": SMALL_FLEET, "noise": 0.01, "faults": faults}))
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
    command = [*mpirun, "-n", str(SMALL_FLEET), str(build / "shakedown-sim"), "run", *options, "--out", str(out)]
    environment = {**os.environ, "SHAKEDOWN_SCENARIO": str(scenario)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != (1 if faults else 0):
        raise SystemExit(f"the run {name} exited with {done.returncode}:\n{done.stdout}{done.stderr}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, nargs="+", default=[1024])
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument(
        "--keep", type=Path, help="leave the runs in this directory, and use the small ones found there"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder: Path = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in RUNS:
            if not (folder / name).exists():
                simulate(arguments.build, folder / name, name)
        for wanted in arguments.hosts:
            large = folder / str(wanted)
            shutil.rmtree(large, ignore_errors=True)
            for name in RUNS:
                hosts, results = repeat_run(folder / name, large / name, wanted)
                size = os.path.getsize(large / name / "journal.jsonl")
                print(f"{name}: {hosts} hosts, {results} results, {size / 1e6:.0f} MB of journal", flush=True)
            command = [arguments.build / "shakedown", "signoff", *(large / name for name in RUNS)]
            print("signoff:", measure(large / "output.text", *command, "--out", large / "signoff"))
            print((large / "output.text").read_text().splitlines()[-1])


if __name__ == "__main__":
    main()
