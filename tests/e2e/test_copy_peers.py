"""The peer benchmark's own arithmetic, with scripts in the place of the three tools."""

import sys

import pytest
from harness import ROOT, execute

PATH = "cpu_to_gpu0_by_dma"
NEXT_FIGURE = '#!/bin/sh\nfigure=$(head -n 1 "$0.figures"); sed -i 1d "$0.figures"\n'
PRINTERS = {
    "nvbandwidth": "echo SUM host_to_device_memcpy_ce $figure",
    "gpu-copy": f"echo {PATH}_under_numa0 $figure",
    "shakedown": """for out; do :; done
cat > "$out/report.json" <<END
{"hosts": [{"gpus": [{"index": 2}]}], "results": [
 {"name": "cpu_to_gpu2_by_dma_under_numa0", "status": "measured", "retest_of": null, "value": $figure},
 {"name": "cpu_to_gpu2_by_dma_under_numa0", "status": "measured", "retest_of": 0, "value": 99}]}
END""",
}


def compare(folder, ours, nvbandwidth, gpu_copy):
    options = []
    for tool, figures in (("shakedown", ours), ("nvbandwidth", nvbandwidth), ("gpu-copy", gpu_copy)):
        (folder / tool).write_text(NEXT_FIGURE + PRINTERS[tool] + "\n")
        (folder / tool).chmod(0o755)
        (folder / f"{tool}.figures").write_text("".join(f"{figure}\n" for figure in figures))
        options += [f"--{tool}", folder / tool]
    done = execute(sys.executable, ROOT / "tests/bench/copy_peers.py", *options, "--path", PATH, "--rounds", "7")
    assert PATH in done.stdout, done.stderr
    ratio, _, rounds = done.stdout.splitlines()[-1].split()[4:7]
    return done.returncode, float(ratio), int(rounds)


@pytest.mark.parametrize(("nvbandwidth", "gpu_copy"), [(50, 40), (40, 50)])
def test_trailing_either_peer_fails_at_once_and_a_retest_does_not_help(tmp_path, nvbandwidth, gpu_copy):
    assert compare(tmp_path, [49] * 7, [nvbandwidth] * 7, [gpu_copy] * 7) == (1, 0.98, 5)


def test_drift_that_all_tools_see_cancels(tmp_path):
    link = [50, 30, 45, 55, 35, 40, 52]
    assert compare(tmp_path, link, link, link) == (0, 1, 5)


def test_noise_takes_every_round_even_when_we_lead(tmp_path):
    assert compare(tmp_path, [52, 60, 55, 51, 58, 54, 57], [50] * 7, [50] * 7) == (0, 1.1, 7)
