#!/usr/bin/env python3
"""Runs Shakedown's nccl suite and nccl-tests in turn with ranks that share one GPU, and prints ratios.

The ranks talk over loopback, so this checks the method and not a fabric. It compares the time of one collective,
as the slowest rank sees it, and exits 1 if any differs by more than 10%.

Ranks take turns on the GPU, so a collective lasts a whole number of time slices. Two things change that number from
launch to launch, in either tool:
- Whether the sockets empty NCCL's buffer within a slice depends on the host's load. A small buffer mostly does.
- A launch of three ranks is fast or up to twice as slow throughout, most likely as their turns follow the ring's order
  or oppose it. So the fastest launch of each tool is compared.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import commands

output_of = partial(commands.output_of, timeout=300)

TOLERANCE = 0.10
# By the number of ranks. About half the launches of three are slow, and each tool needs one that is not.
LAUNCHES = {2: 3, 3: 8}


def run_shakedown(binary: str, ranks: int, size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        options = f"--suite nccl --filter in_host$ --test-ranks-per-gpu {ranks} --size {size}".split()
        output_of(binary, "run", *options, "--out", folder)
        results = json.loads((Path(folder) / "report.json").read_text())["results"]
    for result in results:
        if result["details"]["ranks"] != ranks or not result["details"].get("ranks_share_a_gpu"):
            sys.exit(f"{result['name']} is not marked as {ranks} ranks that share a GPU: {result['details']}")
    return {result["details"]["collective"]: result["value"] for result in results}


def run_nccl_tests(binary: Path, ranks: int, size: int) -> float:
    launch = f"mpirun --allow-run-as-root --oversubscribe --bind-to none -n {ranks}".split()
    own_host = 'NCCL_HOSTID=rank$OMPI_COMM_WORLD_RANK exec "$0" "$@"'
    options = f"-b {size} -e {size} -w 5 -n 20 --check 0 --average 3".split()
    with tempfile.TemporaryDirectory() as folder:
        # Its table has two decimals, which is too few at these speeds.
        out = Path(folder) / "out.json"
        output_of(*launch, "sh", "-c", own_host, str(binary), *options, "--output_file", str(out))
        return float(json.loads(out.read_text(), strict=False)["results"][0]["out_of_place"]["bus_bw"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shakedown", default="build/shakedown")
    parser.add_argument("--nccl-tests", type=Path, required=True, help="its build folder; built with MPI=1")
    parser.add_argument("--ranks", type=int, nargs="+", choices=LAUNCHES, default=list(LAUNCHES))
    parser.add_argument("--size-mib", type=int, default=3)
    parser.add_argument("--buffer-mib", type=int, default=1, help="NCCL_BUFFSIZE for both tools; NCCL's own is 4")
    given = parser.parse_args()
    os.environ.update(
        NCCL_SOCKET_IFNAME="lo",
        NCCL_IB_DISABLE="1",
        NCCL_TESTS_DEVICE="0",
        NCCL_BUFFSIZE=str(given.buffer_mib << 20),
    )
    size = given.size_mib << 20

    ratios = []
    print(f"{'best bus GB/s':16}{'ranks':>6}{'shakedown':>11}{'nccl-tests':>12}{'ratio':>7}   every launch")
    for ranks in given.ranks:
        pairs: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for _ in range(LAUNCHES[ranks]):
            for name, value in run_shakedown(given.shakedown, ranks, size).items():
                pairs[name].append((value, run_nccl_tests(given.nccl_tests / f"{name}_perf", ranks, size)))
        for name, both in pairs.items():
            ours, theirs = (max(side) for side in zip(*both, strict=True))
            ratios.append(ours / theirs)
            launches = " | ".join(" ".join(f"{value:.2f}" for value in side) for side in zip(*both, strict=True))
            print(f"{name:16}{ranks:6}{ours:11.3f}{theirs:12.3f}{ratios[-1]:7.2f}   {launches}", flush=True)
    return 0 if all(abs(ratio - 1) <= TOLERANCE for ratio in ratios) else 1


if __name__ == "__main__":
    sys.exit(main())
