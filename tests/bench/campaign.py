#!/usr/bin/env python3
"""Plants seeded faults in simulated fleets, alone and two at a time, and counts how many the verdict names.

A fault is named if a failing finding has its host and part; one planted on a whole fleet, if every host has one.
Any other failing finding is a false alarm. Exits 1 under 99% named, or on any false alarm.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

VALUES: dict[str, list[float | None]] = {
    "pcie_width": [8, 4],
    "nvlinks_down": [1, 1, 2, 9, 18],
    "slow_pcie": [0.92, 0.92, 0.8, 0.5],
    "slow_nic": [0.92, 0.92, 0.75, 0.5],
    "pcie_gen": [4, 3],
    "slow_hbm": [0.92, 0.8, 0.5],
    "throttle": [0.85, 0.7, 0.5],
    "corrupt": [None],
    "crash": [None],
    "hang": [None],
    "missing": [None],
}
HOSTS = 4
# Small, to fit hundreds of fleets into minutes. Floors start at 1 MiB, so they get no credit here.
SIZE = "64KiB"
SUITES = "copy,gemm,nccl,rails,health,network"


@dataclass(frozen=True)
class Fault:
    host: str
    part: str
    fault: str
    value: float | None

    @property
    def label(self) -> str:
        where = "whole fleet, " if self.host == "*" else ""
        return f"{where}`{self.fault}`" + ("" if self.value is None else f" {self.value:g}")


def draw_fleets(count: int, gpus: int, chooser: random.Random) -> list[list[Fault]]:
    """Every kind takes its turn. Three fleets in four have two faults, on different GPUs or their NICs."""
    kinds = list(VALUES)
    fleets: list[list[Fault]] = []
    for number in range(count):
        places = chooser.sample([(host, gpu) for host in range(1, HOSTS + 1) for gpu in range(gpus)], 2)
        chosen = [kinds[number % len(kinds)], *([chooser.choice(kinds)] if number % 4 else [])]
        fleet = [
            Fault(f"node{host}", f"{'nic' if kind == 'slow_nic' else 'gpu'}{gpu}", kind, chooser.choice(VALUES[kind]))
            for kind, (host, gpu) in zip(chosen, places, strict=False)
        ]
        fleets.append([Fault("*", "*", "pcie_width", 8)] if number % 40 == 2 else fleet)
    return fleets


def failures_in(simulator: str, gpus: int, seed: int, faults: list[Fault]) -> set[tuple[str | None, str | None]]:
    planted = [{key: value for key, value in vars(fault).items() if value is not None} for fault in faults]
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder) / "scenario.json"
        scenario.write_text(json.dumps({"hosts": HOSTS, "gpus": gpus, "noise": 0.01, "seed": seed, "faults": planted}))
        launch = (
            f"mpirun --allow-run-as-root --oversubscribe --bind-to none --mca btl self,vader --mca pml ob1 -n {HOSTS}"
        )
        options = f"--mca odls_base_sigkill_timeout 0 --mca orte_tmpdir_base {folder} -x SHAKEDOWN_SCENARIO={scenario}"
        job = [simulator, "run", "--suite", SUITES, "--size", SIZE, "--deadline", "4s", "--out", f"{folder}/out"]
        subprocess.run([*launch.split(), *options.split(), *job], capture_output=True, timeout=600, check=False)
        report = json.loads((Path(folder) / "out/report.json").read_text())
    failing = [finding for finding in report["findings"] if finding["severity"] == "fail"]
    found = {(finding["host"], "path" if finding["peer"] else finding["part"]) for finding in failing}
    return found or (set() if report["verdict"] == "pass" else {(None, "incomplete")})


def places_of(fault: Fault) -> set[tuple[str | None, str | None]]:
    return {(f"node{host + 1}", None) for host in range(HOSTS)} if fault.host == "*" else {(fault.host, fault.part)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulator", default="build/shakedown-sim")
    parser.add_argument("--faulty", type=int, default=120, help="fleets with faults")
    parser.add_argument("--healthy", type=int, default=100, help="fleets without")
    parser.add_argument("--gpus", type=int, default=4, help="in each host")
    parser.add_argument("--jobs", type=int, default=1, help="fleets at once")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()

    fleets = draw_fleets(given.faulty, given.gpus, random.Random(given.seed)) + [[] for _ in range(given.healthy)]
    seeds = range(given.seed * 1000, given.seed * 1000 + len(fleets))
    planted: Counter[str] = Counter()
    named: Counter[str] = Counter()
    false_alarms: Counter[bool] = Counter()
    with ThreadPoolExecutor(given.jobs) as pool:
        outcomes = pool.map(lambda seed, fleet: failures_in(given.simulator, given.gpus, seed, fleet), seeds, fleets)
        for seed, fleet, found in zip(seeds, fleets, outcomes, strict=True):
            planted.update(fault.label for fault in fleet)
            named.update(fault.label for fault in fleet if places_of(fault) <= found)
            expected = {place for fault in fleet for place in places_of(fault)}
            false_alarms[bool(fleet)] += len(found - expected)
            if found != expected:
                print(f"seed {seed}: planted {fleet}, found {found}", flush=True)

    print("| Fault (simulated) | Planted | Named |\n|---|---|---|")
    for label in sorted(planted):
        print(f"| {label} | {planted[label]} | {named[label]} |")
    print(f"| all | {planted.total()} | {named.total()} |")
    print(f"False alarms in {given.faulty} faulty fleets: {false_alarms[True]}")
    print(f"False alarms in {given.healthy} healthy fleets: {false_alarms[False]}")
    return 0 if named.total() >= 0.99 * planted.total() and false_alarms.total() == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
