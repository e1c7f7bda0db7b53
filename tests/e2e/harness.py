"""Runs the built binaries as a user would. SHAKEDOWN_BUILD names the build directory."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SHAKEDOWN_BUILD", ROOT / "build")).resolve()
REAL = BUILD / "shakedown"
SIM = BUILD / "shakedown-sim"
MPICH = BUILD / "shakedown-mpich"
CORPUS = Path(os.environ.get("SHAKEDOWN_CORPUS", ROOT.parent / "shared" / "data")).resolve()

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason=f"no data at {CORPUS}; set SHAKEDOWN_CORPUS")
needs_simulator = pytest.mark.skipif(not SIM.exists(), reason="the simulator needs CUDA and nccl.h")
needs_mpich = pytest.mark.skipif(not MPICH.exists(), reason="MPICH was not found when this was built")

# Shared memory only, so that a test never touches the machine's network. mpirun's pause before it kills
# ranks is left at its default where a test is about signals.
MPIRUN = ["mpirun", "--oversubscribe", "--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
SHARED_MEMORY = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def is_sanitized():
    start = REAL.read_bytes()[:65536]
    return b"libasan" in start or b"libtsan" in start


def strict_json(text):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def wait_for(condition, seconds=30):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def execute(*command, env=None, timeout=300, **options):
    return subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **AS_ROOT, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        check=False,
        **options,
    )


def shakedown(*arguments, **options):
    """The real binary, with no launcher."""
    return execute(REAL, *arguments, **options)


@dataclass
class Run:
    directory: Path
    process: subprocess.CompletedProcess

    @property
    def code(self):
        return self.process.returncode

    @property
    def output(self):
        return self.process.stdout + self.process.stderr

    @cached_property
    def report(self):
        return strict_json((self.directory / "report.json").read_text())

    def results(self, **wanted):
        return [r for r in self.report["results"] if all(r[key] == value for key, value in wanted.items())]

    def findings(self, severity):
        return [f for f in self.report["findings"] if f["severity"] == severity]

    @property
    def failures(self):
        """(host, part, kind) of each failing finding."""
        return sorted(((f["host"], f["part"], f["kind"]) for f in self.findings("fail")), key=str)

    def format(self, name, *arguments):
        return shakedown("report", self.directory, "--format", name, *arguments).stdout


def fault(host, part, kind, value=None, **more):
    return {"host": host, "part": part, "fault": kind, **({} if value is None else {"value": value}), **more}


def write_scenario(folder, **scenario):
    """Returns the environment that selects it."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "scenario.json"
    path.write_text(json.dumps({"platform": "hgx-h100", "hosts": 1, "noise": 0.01, "seed": 1, **scenario}))
    return {"SHAKEDOWN_SCENARIO": str(path)}


def simulate(folder, *arguments, ranks=None, env=None, wrapper=(), **scenario):
    """`shakedown-sim run ARGUMENTS` under mpirun, with one rank for each host unless told otherwise."""
    if not SIM.exists():
        pytest.skip("the simulator needs CUDA and nccl.h")
    env = {**write_scenario(folder, **scenario), "OMPI_MCA_odls_base_sigkill_timeout": "0", **(env or {})}
    out = folder / "out"
    count = ranks or scenario.get("hosts", 1)
    return Run(out, execute(*MPIRUN, "-n", count, *wrapper, SIM, "run", *arguments, "--out", out, env=env))
