#!/usr/bin/env python3
"""Times whole runs on the first GPU beside nvbandwidth's default run, and holds `plan`'s estimates to them.

Exits 1 if the default run takes over 0.35 of nvbandwidth's time, the copy suite over 0.12, or an estimate is off by
more than a quarter.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from commands import output_of

LAUNCHER = str(Path(__file__).resolve().parents[2] / "launch" / "shakedown-mpirun")
TARGETS = {"default": 0.35, "copy": 0.12}
ESTIMATE_WITHIN = 0.25


def seconds_of(*command: str) -> float:
    start = time.monotonic()
    # A host whose link is busy fails its floor, and its retests count.
    output_of(*command, timeout=600, accepted=(0, 1))
    return time.monotonic() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shakedown", default="build/shakedown")
    parser.add_argument("--nvbandwidth", required=True)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=TARGETS)
    given = parser.parse_args()
    os.environ["SHAKEDOWN"] = given.shakedown

    peer = seconds_of(given.nvbandwidth)
    print(f"nvbandwidth: {peer:.1f} s")
    is_met = True
    for name in [given.only] if given.only else TARGETS:
        options = [] if name == "default" else ["--suite", name]
        estimate = json.loads(output_of(given.shakedown, "plan", "--json", *options, timeout=600))["estimate_s"]
        with tempfile.TemporaryDirectory() as folder:
            times = [seconds_of(LAUNCHER, *options, "--out", f"{folder}/{run}") for run in range(given.runs)]
        took = statistics.median(times)
        print(
            f"{name}: {took:.2f} s ({min(times):.2f} to {max(times):.2f}), {took / peer:.3f} of nvbandwidth's time; "
            f"estimated at {estimate} s"
        )
        is_met &= took / peer <= TARGETS[name] and abs(estimate / took - 1) <= ESTIMATE_WITHIN
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
