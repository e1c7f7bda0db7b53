#!/usr/bin/env python3
"""Plants seeded faults in simulated fleets, up to six at a time, and counts how many the verdict names.

A fault is named if a failing finding has its place: its host and part, its two hosts, or its rail. Any other failing
finding is a false alarm. Exits 1 under 99% named, on any false alarm, or if over 5% of the healthy fleets warn.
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
from typing import Any

ON_A_GPU: dict[str, list[float | None]] = {
    "pcie_width": [8, 4],
    "nvlinks_down": [1, 1, 2, 9, 18],
    "slow_pcie": [0.92, 0.92, 0.8, 0.5],
    "pcie_gen": [4, 3],
    "slow_hbm": [0.92, 0.8, 0.5],
    "slow_nvlink": [0.92, 0.8, 0.5],
    "throttle": [0.85, 0.7, 0.5],
    "corrupt": [None],
    "corrupts_sent_data": [None],
    "crash": [None],
    "hang": [None],
    "missing": [None],
}
ON_A_NIC: dict[str, list[float | None]] = {"slow_nic": [0.92, 0.92, 0.75, 0.5], "corrupts_sent_data": [None]}
KINDS = [*(("gpu", kind) for kind in ON_A_GPU), *(("nic", kind) for kind in ON_A_NIC), ("nic", "slow_nic")]
SUITES = "copy,gemm,nccl,rails,health,network"


@dataclass(frozen=True)
class Fault:
    label: str
    place: str  # As place_of gives it for the finding that names this fault.
    scenario: dict[str, Any]


class Saboteur:
    """Draws one fleet's faults. No two share a GPU or its NIC, so each has a finding of its own."""

    def __init__(self, hosts: int, gpus: int, chooser: random.Random) -> None:
        self.hosts, self.gpus, self.chooser = hosts, gpus, chooser
        self.free = [(host, gpu) for host in range(1, hosts + 1) for gpu in range(gpus)]
        chooser.shuffle(self.free)
        self.faults: list[Fault] = []

    def plant(self, host: int, part: str, kind: str, value: float | None, label: str) -> None:
        scenario: dict[str, Any] = {"host": f"node{host}", "part": part, "fault": kind}
        if value is not None:
            scenario["value"] = value
        self.faults.append(Fault(label, f"node{host} {part}", scenario))

    def on_a_part(self, device: str, kind: str) -> None:
        host, gpu = self.free.pop()
        value = self.chooser.choice((ON_A_GPU if device == "gpu" else ON_A_NIC)[kind])
        by_little = " by 8%" if value == 0.92 else ""
        self.plant(host, f"{device}{gpu}", kind, value, f"`{kind}` on a {device.upper()}{by_little}")

    def on_most_hosts(self) -> None:
        kind, value = self.chooser.choice([("slow_hbm", 0.8), ("slow_pcie", 0.85), ("slow_nvlink", 0.82)])
        slow = self.chooser.sample(range(1, self.hosts + 1), self.hosts * 3 // 4)
        for host in slow:
            scenario = {"host": f"node{host}", "part": "*", "fault": kind, "value": value}
            self.faults.append(Fault("all GPUs of most hosts slow", f"node{host}", scenario))

    def on_a_rail(self) -> None:
        gpu = self.chooser.randrange(self.gpus)
        self.free = [place for place in self.free if place[1] != gpu]
        scenario = {"host": "*", "part": f"nic{gpu}", "fault": "slow_nic", "value": 0.5}
        self.faults.append(Fault("a slow rail", f"rail{gpu}", scenario))

    def on_a_path(self) -> None:
        # The first round of pairs has the first host meet the last.
        scenario = {"host": "node1", "peer": f"node{self.hosts}", "fault": "slow_path", "value": 0.6}
        self.faults.append(Fault("`slow_path`", f"node1 to node{self.hosts}", scenario))


def draw_faults(number: int, hosts: int, gpus: int, chooser: random.Random) -> list[Fault]:
    saboteur = Saboteur(hosts, gpus, chooser)
    if number % 10 == 9:
        saboteur.on_most_hosts()
        return saboteur.faults
    if number % 10 == 4:
        saboteur.on_a_rail()
    if number % 10 == 7:
        saboteur.on_a_path()
    while len(saboteur.faults) < 1 + number % 6:
        saboteur.on_a_part(*chooser.choice(KINDS))
    return saboteur.faults


def place_of(finding: dict[str, Any]) -> str:
    if finding.get("component"):
        return str(finding["component"]["name"])
    if finding["peer"]:
        return f"{finding['host']} to {finding['peer']}"
    return f"{finding['host']} {finding['part'] or ''}".strip()


def simulate(given: argparse.Namespace, seed: int, faults: list[Fault]) -> tuple[set[str], bool]:
    """The places of the failing findings, and whether anything warned."""
    fleet = {"hosts": given.hosts, "gpus": given.gpus, "noise": 0.01, "spread": 0.005, "seed": seed}
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder) / "scenario.json"
        scenario.write_text(json.dumps({**fleet, "faults": [fault.scenario for fault in faults]}))
        launch = "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca btl self,vader --mca pml ob1"
        options = f"--mca odls_base_sigkill_timeout 0 --mca orte_tmpdir_base {folder} -x SHAKEDOWN_SCENARIO={scenario}"
        job = [given.simulator, "run", "--suite", SUITES, "--deadline", given.deadline, "--out", f"{folder}/out"]
        command = [*launch.split(), "-n", str(given.hosts), *options.split(), *job]
        subprocess.run(command, capture_output=True, timeout=600, check=False)
        report = json.loads((Path(folder) / "out/report.json").read_text())
    found = {place_of(finding) for finding in report["findings"] if finding["severity"] == "fail"}
    warned = any(finding["severity"] == "warn" for finding in report["findings"])
    return found or (set() if report["verdict"] == "pass" else {"incomplete"}), warned


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulator", default="build/shakedown-sim")
    parser.add_argument("--faulty", type=int, default=150, help="fleets with faults")
    parser.add_argument("--healthy", type=int, default=200, help="fleets without")
    parser.add_argument("--hosts", type=int, default=6, help="in each fleet; an even number")
    parser.add_argument("--gpus", type=int, default=4, help="in each host")
    parser.add_argument("--deadline", default="4s", help="what each hang costs; raise it on a busy machine")
    parser.add_argument("--jobs", type=int, default=1, help="fleets at once")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()

    chooser = random.Random(given.seed)
    fleets = [draw_faults(number, given.hosts, given.gpus, chooser) for number in range(given.faulty)]
    fleets += [[] for _ in range(given.healthy)]
    seeds = range(given.seed * 1000, given.seed * 1000 + len(fleets))
    planted: Counter[str] = Counter()
    named: Counter[str] = Counter()
    false_alarms: Counter[bool] = Counter()
    healthy_that_warn = 0
    with ThreadPoolExecutor(given.jobs) as pool:
        outcomes = pool.map(lambda seed, fleet: simulate(given, seed, fleet), seeds, fleets)
        for seed, fleet, (found, warned) in zip(seeds, fleets, outcomes, strict=True):
            planted.update(fault.label for fault in fleet)
            named.update(fault.label for fault in fleet if fault.place in found)
            expected = {fault.place for fault in fleet}
            false_alarms[bool(fleet)] += len(found - expected)
            healthy_that_warn += warned and not fleet
            if found != expected:
                print(f"seed {seed}: missed {expected - found}, also found {found - expected}, with", end=" ")
                print(json.dumps([fault.scenario for fault in fleet]), flush=True)

    print("| Fault (simulated) | Planted | Named |\n|---|--:|--:|")
    for label in sorted(planted):
        print(f"| {label} | {planted[label]} | {named[label]} |")
    print(f"| all | {planted.total()} | {named.total()} |")
    print(f"False alarms in {given.faulty} faulty fleets: {false_alarms[True]}")
    print(f"False alarms in {given.healthy} healthy fleets: {false_alarms[False]}, and {healthy_that_warn} warned")
    is_quiet = false_alarms.total() == 0 and healthy_that_warn <= 0.05 * given.healthy
    return 0 if named.total() >= 0.99 * planted.total() and is_quiet else 1


if __name__ == "__main__":
    sys.exit(main())
