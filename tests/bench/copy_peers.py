#!/usr/bin/env python3
"""Runs Shakedown's copy suite, nvbandwidth and SuperBench's gpu_copy in turn on the first GPU, and prints ratios.

The host link is shared on many machines, and drifts by more than the tools differ. So they take one path at a time,
with ours between the two peers, and a ratio is the median over the rounds of ours to that round's peer. Rounds go on
until its 95% interval is within 0.5%, whatever the ratio. Exits 1 if a path is under 0.99 of either peer.
"""

import argparse
import json
import math
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import commands

output_of = partial(commands.output_of, timeout=600)

SIZE_MIB = 512
TARGET = 0.99
PRECISION = 0.005
LEAST_ROUNDS = 5
Figures = dict[str, float]
Series = dict[str, list[float]]  # One path's figure in each round, by tool.


@dataclass(frozen=True)
class Group:
    """Paths that are measured in one turn, and how to ask the peers for them."""

    paths: list[str]
    nvbandwidth_tests: dict[str, list[str]]  # By path. It gives each direction of a two-way copy apart.
    gpu_copy_runs: list[str]


def every_group() -> list[Group]:
    local = [f"gpu0_{ways}_gpu0_by_{engine}" for ways in ("to", "and") for engine in ("sm", "dma")]
    flags = "--dtod --sm_copy --dma_copy"
    groups = [Group(local, {"gpu0_to_gpu0_by_dma": ["device_local_copy"]}, [flags, flags + " --bidirectional"])]
    directions = (("cpu_to_gpu0", "host_to_device", "--htod"), ("gpu0_to_cpu", "device_to_host", "--dtoh"))
    for engine, suffix in (("dma", "memcpy_ce"), ("sm", "memcpy_sm")):
        for ends, test, flag in directions:
            path = f"{ends}_by_{engine}"
            groups.append(Group([path], {path: [f"{test}_{suffix}"]}, [f"{flag} --{engine}_copy"]))
        paths = [f"cpu_and_gpu0_by_{engine}", f"gpu0_and_cpu_by_{engine}"]
        tests = [f"{test}_bidirectional_{suffix}" for _, test, _ in directions]
        groups.append(Group(paths, dict.fromkeys(paths, tests), [f"--htod --dtoh --{engine}_copy --bidirectional"]))
    return groups


def best_over_numa_nodes(pairs: list[tuple[str, float]]) -> Figures:
    best: Figures = {}
    for name, value in pairs:
        path = name.split("_under_numa")[0]
        best[path] = max(value, best.get(path, 0))
    return best


def run_shakedown(binary: str, group: Group) -> Figures:
    with tempfile.TemporaryDirectory() as folder:
        pattern = "|".join(group.paths).replace("gpu0", "gpu[0-9]+")
        options = ("--suite", "copy", "--filter", pattern, "--size", f"{SIZE_MIB}MiB", "--out", folder)
        # A link that is slow for every tool fails its floor, and can still be compared.
        output_of(binary, "run", *options, accepted=(0, 1))
        report = json.loads((Path(folder) / "report.json").read_text())
    for result in report["results"]:
        if result["status"] != "measured":
            sys.exit(f"{result['name']}: {result['reason']}")
    part = f"gpu{report['hosts'][0]['gpus'][0]['index']}"
    # The peers get no second try.
    first_tries = [result for result in report["results"] if result["retest_of"] is None]
    return best_over_numa_nodes([(result["name"].replace(part, "gpu0"), result["value"]) for result in first_tries])


def run_nvbandwidth(binary: str, group: Group) -> Figures:
    names = sorted({name for names in group.nvbandwidth_tests.values() for name in names})
    lines = [line.split() for line in output_of(binary, "-b", str(SIZE_MIB), "-t", *names).splitlines()]
    sums = {words[1]: float(words[2]) for words in lines if words[:1] == ["SUM"]}
    return {path: sum(sums[name] for name in names) for path, names in group.nvbandwidth_tests.items()}


def run_gpu_copy(binary: str, group: Group) -> Figures:
    flags = f"--size {SIZE_MIB << 20} --num_warm_up 3 --num_loops 20".split()
    lines = "".join(output_of(binary, *flags, *choice.split()) for choice in group.gpu_copy_runs).splitlines()
    pairs = [(name, float(value)) for name, value in (line.split() for line in lines)]
    # It counts a copy inside one GPU twice, as a read and a write.
    return best_over_numa_nodes([(name, value if "cpu" in name else value / 2) for name, value in pairs])


def ratio_to_better_peer(series: Series) -> tuple[float, float]:
    """The median ratio, and half the width of its 95% interval, as in a notched box plot."""
    found = []
    for peer in series.keys() - {"shakedown"}:
        ratios = [ours / theirs for ours, theirs in zip(series["shakedown"], series[peer], strict=True)]
        low, middle, high = statistics.quantiles(ratios, n=4)
        found.append((middle, 1.58 * (high - low) / math.sqrt(len(ratios))))
    return min(found)


def measure(group: Group, tools: dict[str, Callable[[Group], Figures]], most_rounds: int) -> dict[str, Series]:
    by_path: dict[str, Series] = {path: defaultdict(list) for path in group.paths}
    order = list(tools)
    for rounds in range(1, most_rounds + 1):
        for tool in order:
            for path, value in tools[tool](group).items():
                by_path[path][tool].append(value)
        order.reverse()
        if rounds >= LEAST_ROUNDS and all(ratio_to_better_peer(one)[1] <= PRECISION for one in by_path.values()):
            break
    return by_path


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shakedown", default="build/shakedown")
    parser.add_argument("--nvbandwidth", required=True)
    parser.add_argument("--gpu-copy", required=True)
    parser.add_argument("--rounds", type=int, default=12, help="at most, for each path")
    parser.add_argument("--path", nargs="+", choices=[path for group in every_group() for path in group.paths])
    given = parser.parse_args()
    if given.rounds < LEAST_ROUNDS:
        parser.error(f"--rounds must be {LEAST_ROUNDS} or more, or the interval means nothing")
    tools: dict[str, Callable[[Group], Figures]] = {
        "nvbandwidth": partial(run_nvbandwidth, given.nvbandwidth),
        "shakedown": partial(run_shakedown, given.shakedown),
        "gpu_copy": partial(run_gpu_copy, given.gpu_copy),
    }

    print(f"{'median GB/s':22}" + "".join(f"{tool:>13}" for tool in tools) + "   ratio   95%  rounds  our spread")
    ratios = []
    for group in every_group():
        if given.path and not set(given.path) & set(group.paths):
            continue
        for path, series in measure(group, tools, given.rounds).items():
            ratio, interval = ratio_to_better_peer(series)
            ratios.append(ratio)
            ours = series["shakedown"]
            cells = [f"{statistics.median(series[tool]):13.1f}" if tool in series else f"{'-':>13}" for tool in tools]
            spread = max(ours) / min(ours) - 1
            print(f"{path:22}{''.join(cells)}{ratio:8.3f}{interval:6.3f}{len(ours):8}{spread:12.2%}", flush=True)
    return 0 if min(ratios) >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
