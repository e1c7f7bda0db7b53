"""Runs the tools that the peer benchmarks compare."""

import os
import subprocess
import sys


def output_of(*command: str, timeout: int, accepted: tuple[int, ...] = (0,)) -> str:
    """Runs on the first visible GPU, and ends the benchmark on any other exit code."""
    first_gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": first_gpu}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=timeout, check=False)
    if done.returncode not in accepted:
        sys.exit(f"{' '.join(command)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout
