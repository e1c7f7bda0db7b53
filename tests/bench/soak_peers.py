#!/usr/bin/env python3
"""Runs `gpu_burn -tc`, Shakedown's soak and a plain bf16 loop in turn on one GPU, and prints their power and rates.

One nvidia-smi samples the power throughout. Each tool is credited with the readings from its first to its last above
half its own peak, which leaves out start-up and exit but no pause in between. It exits 1 unless the soak's median
power is 0.98 of gpu-burn's, and its bf16 rate 0.8 of the loop's.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from commands import output_of

LEAST_POWER = 0.98
LEAST_RATE = 0.8
SIDE = 8192


class PowerSampler:
    def __init__(self) -> None:
        gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
        command = ["nvidia-smi", "-i", gpu, "--query-gpu=power.draw", "--format=csv,noheader,nounits", "-lms", "100"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.watts: list[float] = []
        self.by_tool: dict[str, list[float]] = {}
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self) -> None:
        for line in self.process.stdout or []:
            self.watts.append(float(line))

    @contextmanager
    def during(self, tool: str) -> Iterator[None]:
        # The reading is a mean over the last second, so the tool before must have been quiet for that long.
        time.sleep(1.2)
        first = len(self.watts)
        yield
        watts = self.watts[first:]
        if not watts:
            sys.exit("nvidia-smi gives no power for this GPU")
        loaded = [at for at, reading in enumerate(watts) if reading > max(watts) / 2]
        self.by_tool[tool] = watts[loaded[0] : loaded[-1] + 1]


def run_soak(binary: Path, seconds: int, out: Path) -> dict[str, Any]:
    output_of(
        str(binary), "run", "--suite", "soak", "--duration", f"{seconds}s", "--out", str(out), timeout=seconds + 90
    )
    results = json.loads((out / "report.json").read_text())["results"]
    return next(result for result in results if result["name"] == "soak")


def run_plain_loop(seconds: int) -> float:
    """The same side and range of values as the soak's, since the power that a product draws depends on them."""
    torch = importlib.import_module("torch")
    a, b, c = (torch.empty(SIDE, SIDE, device="cuda", dtype=torch.bfloat16).uniform_(-1, 1) for _ in range(3))

    def loop_for(length: float) -> float:
        start, products = time.monotonic(), 0
        while time.monotonic() - start < length:
            for _ in range(100):
                torch.matmul(a, b, out=c)
            torch.cuda.synchronize()
            products += 100
        return 2 * SIDE**3 * products / (time.monotonic() - start) / 1e12

    loop_for(1)
    return loop_for(seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shakedown", type=Path, default=Path("build/shakedown"))
    parser.add_argument("--gpu-burn", type=Path, required=True, help="the binary, with compare.fatbin beside it")
    parser.add_argument("--seconds", type=int, default=50, help="of the soak; from 50 on, its rounds are full length")
    parser.add_argument("--peer-seconds", type=int, default=20)
    parser.add_argument("--out", type=Path, help="keeps the soak's run in this directory")
    arguments = parser.parse_args()

    sampler = PowerSampler()
    try:
        with sampler.during("gpu_burn -tc"):
            kernel = str(arguments.gpu_burn.with_name("compare.fatbin"))
            length = arguments.peer_seconds
            output_of(
                str(arguments.gpu_burn.resolve()), "-tc", "-c", kernel, "-stts", "1", str(length), timeout=length + 90
            )
        with sampler.during("soak"), tempfile.TemporaryDirectory() as scratch:
            soak = run_soak(arguments.shakedown.resolve(), arguments.seconds, arguments.out or Path(scratch))
        with sampler.during("plain bf16 loop"):
            plain = run_plain_loop(arguments.peer_seconds)
    finally:
        sampler.process.terminate()

    print(f"{'power, W':18}{'median':>8}{'mean':>8}{'10th percentile':>17}{'readings':>10}")
    for tool, watts in sampler.by_tool.items():
        low = statistics.quantiles(watts, n=10)[0]
        print(f"{tool:18}{statistics.median(watts):8.1f}{statistics.mean(watts):8.1f}{low:17.1f}{len(watts):10}")
    print(f"\nthe soak's series, over {soak['details']['memory_tested_bytes'] / 2**30:.0f} GiB of tested memory")
    for line in soak["details"]["series"]["lines"]:
        values = line["values"]
        print(f"{line['name']:18}{statistics.median(values):8.1f} {line['unit']:8} from {min(values)} to {max(values)}")
    power = statistics.median(sampler.by_tool["soak"]) / statistics.median(sampler.by_tool["gpu_burn -tc"])
    print(f"\nmedian power: {power:.3f} of gpu-burn's")
    print(f"bf16: {soak['value']:.1f} TFLOP/s, {soak['value'] / plain:.3f} of the plain loop's {plain:.1f}")
    return 0 if power >= LEAST_POWER and soak["value"] / plain >= LEAST_RATE else 1


if __name__ == "__main__":
    sys.exit(main())
