"""The screen suite's wiring. Its rules are in tests/unit/screen_test.cpp."""

import pytest
from harness import SIM, execute, fault, needs_simulator, shakedown, simulate, write_scenario

SCREEN = ("--suite", "screen")


def test_a_bad_sm_and_bad_memory_are_named_and_the_other_host_passes(tmp_path):
    faults = [fault("node1", "gpu1", "bad_sm", 17), fault("node2", "gpu0", "corrupt")]
    run = simulate(tmp_path, *SCREEN, hosts=3, gpus=2, faults=faults)
    assert (run.code, run.failures) == (1, [("node1", "gpu1", "corrupt"), ("node2", "gpu0", "corrupt")])
    in_sm, in_memory = (finding["message"] for finding in run.findings("fail"))
    assert "SM 17 gives wrong results in fp32" in in_sm
    assert "in the word at address 0x2b80" in in_memory
    assert [host["verdict"] for host in run.report["hosts"]] == ["fail", "fail", "pass"]


@pytest.mark.parametrize(
    ("flip", "code", "words"),
    [
        ("tensor_int8:131", 1, "SM 131 gives wrong results in tensor_int8"),
        ("memory:4096", 1, "bit 0 is wrong in the word at address 0x1000"),
        ("fp32:132", 3, "name one of 0-131"),
        ("memory:0x10000000000", 3, "beyond the memory"),
        ("tensor_fp8:0", 3, "name a unit that this GPU has"),
    ],
)
def test_a_flipped_bit_is_named_and_the_run_says_that_it_was_planted(tmp_path, flip, code, words):
    platform = "hgx-a100" if "fp8" in flip else "hgx-h100"
    run = simulate(tmp_path, *SCREEN, "--test-flip", flip, gpus=1, platform=platform)
    assert run.code == code
    assert words in " ".join(run.output.split())
    assert "planted by --test-flip" in run.process.stdout.splitlines()[-1]


@pytest.mark.parametrize(
    "arguments", [("--test-flip", "alu:1"), ("--test-flip", ""), ("--test-flip", "fp32:1", "--suite", "copy")]
)
def test_a_flip_that_cannot_work_is_refused(arguments):
    refused = shakedown("plan", *arguments)
    assert refused.returncode == 2
    assert "--test-flip" in refused.stderr


@needs_simulator
def test_a_scenario_cannot_name_an_sm_that_the_gpu_lacks(tmp_path):
    refused = execute(SIM, "plan", env=write_scenario(tmp_path, faults=[fault("node1", "gpu0", "bad_sm", 132)]))
    assert (refused.returncode, "from 0 to 131" in refused.stderr) == (2, True)
