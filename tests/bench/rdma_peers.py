#!/usr/bin/env python3
"""Compares the rdma suite with ib_write_bw on Soft-RoCE, turn about in one guest. It needs Debian's perftest."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

CLUSTER = Path(__file__).resolve().parents[1] / "cluster"
# The suite's test, and the device of perftest's server. Its client is on rxe0.
ROUTES = {"rdma_loopback_nic0": "rxe0", "rdma_write_nic0_nic1": "rxe1"}
LEAST_RATIO = 0.9


def suite_mb_per_s(report: Path, name: str) -> float:
    (result,) = (result for result in json.loads(report.read_text())["results"] if result["name"] == name)
    return 1000 * float(result["value"])


def perftest_mb_per_s(log: Path) -> float:
    """From the average, which perftest gives in MiB/s."""
    (row,) = (words for line in log.read_text().splitlines() if (words := line.split())[:1] == ["65536"])
    return float(row[3]) * 2**20 / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--kernel", type=Path, default=Path.home() / ".cache/shakedown-guest")
    options = parser.parse_args()
    subprocess.run([CLUSTER / "guest-kernel", options.kernel], check=True)
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([CLUSTER / "rdma-guests", options.kernel, options.build, folder, "beside_perftest"], check=True)
        for name, server in ROUTES.items():
            ours = [suite_mb_per_s(path, name) for path in sorted(Path(folder).glob("suite-*/report.json"))]
            theirs = [perftest_mb_per_s(path) for path in sorted(Path(folder).glob(f"perftest-{server}-*.log"))]
            ratios.append(statistics.median(one / other for one, other in zip(ours, theirs, strict=True)))
            print(f"{name}: the median ratio of {len(ours)} rounds is {ratios[-1]:.2f}")
            for tool, speeds in (("shakedown", ours), ("ib_write_bw", theirs)):
                print(f"  {tool:12} MB/s", *(f"{speed:6.1f}" for speed in speeds))
    return 0 if min(ratios) >= LEAST_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
