"""Prints the figures of docs/indicators.md: python3 tests/bench/indicators.py build/shakedown"""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

BARS = 64_799
Family = dict[str, Any]


def walk(count: int) -> Iterator[float]:
    generator = random.Random(1)
    price = 1000.0
    for _ in range(count):
        price += generator.gauss(0, 0.1)
        yield price


def save(path: Path, closes: Iterable[float]) -> list[str]:
    generator = random.Random(2)
    with path.open("w") as file:
        file.write("time,high,low,close\n")
        for bar, close in enumerate(closes):
            high = close + 0.02 + 0.1 * generator.random()
            low = close - 0.02 - 0.1 * generator.random()
            file.write(f"{bar},{high:.4f},{low:.4f},{close:.4f}\n")
    return ["--bars", str(path)]


def measure(binary: str, out: Path, options: list[str]) -> list[Family]:
    start = time.monotonic()
    run = [binary, "run", "--suite", "indicators", "--out", str(out), *options]
    subprocess.run(run, check=True, stdout=subprocess.DEVNULL)
    took = time.monotonic() - start
    report = [binary, "report", str(out), "--format", "indicators-json"]
    document = json.loads(subprocess.check_output(report))
    print(f"\n{out.name} on {document['model']}, whole run {took:.1f} s")
    families: list[Family] = document["families"]
    return families


def show(families: list[Family]) -> None:
    def micro(seconds: float | None) -> str:
        return "-" if seconds is None else f"{seconds * 1e6:.1f}"

    print("family\twarm us\tcold us\tto GPU us\tto host us\tMB\t1e9 values/s")
    for family in families:
        warm = family["warm"]
        print(
            family["family"],
            micro(warm["compute_seconds"]),
            micro(family["cold"]["compute_seconds"]),
            micro(warm["host_to_device_seconds"]),
            micro(warm["device_to_host_seconds"]),
            f"{(warm['max_gpu_memory_bytes'] or 0) / 1e6:.1f}",
            f"{family['warm_values_per_second'] / 1e9:.2f}",
            sep="\t",
        )
    print("all", micro(sum(f["warm"]["compute_seconds"] for f in families)), sep="\t")


def main(binary: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cases: dict[str, list[str]] = {
            "default": [],
            "walk": save(folder / "walk.csv", walk(BARS)),
            "walk-x10": save(folder / "long.csv", walk(10 * BARS)),
            "rising": save(folder / "rising.csv", (100 + n / 4 for n in range(BARS))),
            "cpu": ["--host-only"],
        }
        for case, options in cases.items():
            show(measure(binary, folder / case, options))


if __name__ == "__main__":
    main(sys.argv[1])
