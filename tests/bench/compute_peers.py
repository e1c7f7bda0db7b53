#!/usr/bin/env python3
"""Run the compute suites on the first GPU, then CuPy, PyTorch and a plain event loop, and print both.

Arrays are timed on both sides by the host's clock, around one call and a wait for the GPU. Products are timed
by the GPU's clock, one at a time for a second, with a pass over the output between them.
"""

import argparse
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Result = dict[str, Any]


def run_shakedown(build: Path, suite: str, pattern: str, out: Path) -> list[Result]:
    command = [str(build / "shakedown"), "run", "--profile", "full", "--suite", suite, "--filter", pattern]
    done = subprocess.run([*command, "--out", str(out)], capture_output=True, text=True, check=False)
    if not (out / "report.json").exists():
        sys.exit(f"shakedown left no report:\n{done.stderr}")
    results: list[Result] = json.loads((out / "report.json").read_text())["results"]
    for result in results:
        if result["status"] != "measured":
            print(f"{result['name']}: {result['status']}: {result['reason']}")
    return [result for result in results if result["status"] == "measured" and result["name"].endswith("_on_gpu0")]


def median_of(once: Callable[[], float], least: int, most: int, warm_ups: int) -> float:
    """Samples for a second, as Shakedown does."""
    end = time.perf_counter() + 1
    for _ in range(warm_ups):
        once()
    samples: list[float] = []
    while len(samples) < least or (len(samples) < most and time.perf_counter() < end):
        samples.append(once())
    return statistics.median(samples)


def cupy_us(operation: str, rows: int, columns: int) -> float | None:
    cupy = importlib.import_module("cupy")
    calls: dict[str, Callable[[Any], object]] = {
        "Sum": cupy.sum,
        "Standard_Deviation": cupy.std,
        "Elementwise": lambda x: cupy.sin(x) ** 2 + cupy.cos(x) ** 2,
        "Array_Slicing": lambda x: x[::3].copy(),
        "FFT": cupy.fft.fft,
        "Matrix_Multiplication": lambda x: x.dot(x),
        "SVD": cupy.linalg.svd,
    }
    if operation not in calls:
        return None
    cupy.get_default_memory_pool().free_all_blocks()
    data = cupy.random.random((rows, columns))
    if operation == "FFT":
        data = cupy.exp(2j * cupy.pi * data)
    call, stream = calls[operation], cupy.cuda.get_current_stream()

    def once() -> float:
        start = time.perf_counter()
        call(data)
        stream.synchronize()
        return (time.perf_counter() - start) * 1e6

    once()
    return median_of(once, least=15, most=30, warm_ups=1)


def torch_tflop_per_s(precision: str, n: int) -> float:
    torch = importlib.import_module("torch")
    factor_type, product_type = {
        "fp64": (torch.float64, torch.float64),
        "fp32": (torch.float32, torch.float32),
        "tf32": (torch.float32, torch.float32),
        "fp16": (torch.float16, torch.float16),
        "bf16": (torch.bfloat16, torch.bfloat16),
        "fp8": (torch.float8_e4m3fn, torch.bfloat16),
        "int8": (torch.int8, torch.int32),
    }[precision]
    torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    largest = 127 if precision == "int8" else 1
    a, b = (
        (largest * (2 * torch.rand(n, n, device="cuda", dtype=torch.float64) - 1)).to(factor_type) for _ in range(2)
    )
    c = torch.empty(n, n, device="cuda", dtype=product_type)
    scale = torch.ones((), device="cuda")

    def multiply() -> None:
        if precision == "fp8":
            torch._scaled_mm(a, b.t(), scale, scale, out_dtype=c.dtype, out=c)
        elif precision == "int8":
            torch._int_mm(a, b.t(), out=c)
        else:
            torch.mm(a, b, out=c)

    multiply()
    first = c.clone()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def once() -> float:
        # The pass over the output outlasts the launch, so that stays out of the time, as behind a gate.
        c.copy_(first)
        c.fill_(-1 if precision == "int8" else float("nan"))
        start.record()
        multiply()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1e3

    return 2 * n**3 / 1e12 / median_of(once, least=5, most=2000, warm_ups=2)


def compare_arrays(results: list[Result]) -> None:
    print(f"\n{'arrays':36}{'GPU clock us':>14}{'of copy':>9}{'host clock us':>15}{'CuPy us':>12}{'speed':>9}")
    speeds: dict[int, list[float]] = {}
    for result in results:
        details = result["details"]
        share = f"{details['share_of_copy']:.0%}" if "share_of_copy" in details else "-"
        name = result["name"].removesuffix("_on_gpu0")
        line = f"{name:36}{result['value']:14.1f}{share:>9}{details['host_clock_us']:15.1f}"
        peer = cupy_us(details["operation"], details["rows"], details["columns"])
        if peer is not None:
            speeds.setdefault(details["rows"], []).append(peer / details["host_clock_us"])
            line += f"{peer:12.1f}{peer / details['host_clock_us']:8.3f}x"
        print(line)
    for side, ratios in speeds.items():
        print(f"side {side}: least {min(ratios):.3f}x, geometric mean {statistics.geometric_mean(ratios):.2f}x")


def compare_gemm(results: list[Result]) -> None:
    print(f"\n{'gemm':8}{'TFLOP/s':>10}{'PyTorch':>10}{'speed':>9}")
    for result in results:
        precision = result["details"]["precision"]
        peer = torch_tflop_per_s(precision, result["details"]["n"])
        print(f"{precision:8}{result['value']:10.1f}{peer:10.1f}{result['value'] / peer:8.3f}x")


def compare_events(measure: Callable[[str], list[Result]], build: Path) -> None:
    """These costs drift with the host's load, so the two sides take turns, and each gives its best."""
    ours: dict[str, list[float]] = {}
    plain: dict[str, list[float]] = {}
    for _ in range(5):
        for result in measure("events"):
            ours.setdefault(result["name"].removesuffix("_on_gpu0"), []).append(result["details"]["time_ns"])
        lines = subprocess.run([build / "event-loop"], capture_output=True, text=True, check=True).stdout
        for name, time_ns in map(str.split, lines.splitlines()):
            plain.setdefault(name, []).append(float(time_ns))
    print(f"\n{'events':28}{'ns a call':>10}{'worst':>8}{'plain loop':>12}{'worst':>8}{'speed':>9}")
    for name, times in ours.items():
        line = f"{name:28}{min(times):10.1f}{max(times):8.0f}"
        if name in plain:
            line += f"{min(plain[name]):12.1f}{max(plain[name]):8.0f}{min(plain[name]) / min(times):8.3f}x"
        print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"), help="holds shakedown and event-loop")
    parser.add_argument("--suite", choices=["events", "arrays", "gemm"], action="append", help="default: all")
    parser.add_argument("--filter", default="_on_gpu0$", help="passed on to shakedown")
    parser.add_argument("--out", type=Path, help="keep Shakedown's runs in this directory")
    options = parser.parse_args()
    build = options.build.resolve()
    if options.out:
        options.out.mkdir(parents=True, exist_ok=True)
    suites = options.suite or ["events", "arrays", "gemm"]
    with tempfile.TemporaryDirectory() as scratch:

        def measure(suite: str) -> list[Result]:
            out = tempfile.mkdtemp(prefix=f"{suite}-", dir=options.out or scratch)
            return run_shakedown(build, suite, options.filter, Path(out))

        if "events" in suites:
            compare_events(measure, build)
        if "arrays" in suites:
            compare_arrays(measure("arrays"))
        if "gemm" in suites:
            compare_gemm(measure("gemm"))


if __name__ == "__main__":
    main()
