"""What release b08f70d stored must go on opening whole. The archive holds runs, an expectation file and the schema,
as that release wrote them."""

import json

import jsonschema
import pytest
from harness import fault, shakedown, simulate, strict_json

RUNS = ["cut-short", "faulty-fleet", "h100-quick", "h100-soak", "healthy-fleet", "imported", "soak"]
EXIT_CODES = {"pass": 0, "fail": 1, "incomplete": 3}


def assert_keeps(new, old, path):
    """`new` has all that `old` has, and perhaps more keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{path}.{key}"
            assert_keeps(new[key], value, f"{path}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), path
        for index, value in enumerate(old):
            assert_keeps(new[index], value, f"{path}[{index}]")
    else:
        assert new == old, path


def assert_satisfies_the_schema(report, released):
    jsonschema.Draft202012Validator(json.loads((released / "report.schema.json").read_text())).validate(report)


def blamed(report, severity):
    findings = [finding for finding in report["findings"] if finding["severity"] == severity]
    return {(finding["host"], finding["peer"], finding["part"], finding["kind"]) for finding in findings}


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_opens_with_every_figure_verdict_and_blamed_part(released, name):
    stored = json.loads((released / name / "report.json").read_text())
    done = shakedown("report", released / name, "--format", "json")
    assert done.returncode == EXIT_CODES[stored["verdict"]], done.stderr
    report = strict_json(done.stdout)
    assert_keeps(report, {key: value for key, value in stored.items() if key != "findings"}, name)
    assert blamed(report, "fail") == blamed(stored, "fail")
    assert blamed(report, "warn") >= blamed(stored, "warn")
    assert_satisfies_the_schema(report, released)
    last_line = shakedown("report", released / name).stdout.splitlines()[-1]
    assert last_line.startswith(f"Verdict: {stored['verdict'].upper()}")


def test_the_text_of_a_faulty_fleet_fits_on_a_screen_with_every_failure(released):
    lines = shakedown("report", released / "faulty-fleet").stdout.splitlines()
    assert len(lines) <= 60
    places = [line.split(" [")[0] for line in lines if line.startswith("FAIL ")]
    assert places == ["FAIL node2 gpu1", "FAIL node3 nic0 (mlx5_0)", "FAIL node4 gpu0"]


def test_a_stored_expectation_file_passes_the_run_that_it_came_from_and_its_floors_still_bite(released):
    path = released / "baseline.json"
    assert shakedown("report", released / "healthy-fleet", "--expect", path).returncode == 0
    baseline = json.loads(path.read_text())
    (floor,) = [floor for floor in baseline["floors"] if floor["match"] == "copy/cpu_to_gpu/dma/local"]
    floor["min"] *= 2
    path.write_text(json.dumps(baseline))
    assert shakedown("report", released / "healthy-fleet", "--expect", path).returncode == 1


def test_a_new_run_with_faults_in_a_host_and_on_a_rail_satisfies_the_released_schema(released, tmp_path):
    faults = [fault("node2", "gpu0", "pcie_width", 8), fault("*", "nic1", "slow_nic", 0.5)]
    arguments = ("--suite", "copy,nccl,rails,health", "--filter", "cpu_to_gpu._by_dma|all_reduce_over|rail|health")
    run = simulate(tmp_path / "new", *arguments, hosts=3, gpus=2, faults=faults)
    assert run.code == 1 and ("node2", "gpu0", "link_state") in run.failures
    assert_satisfies_the_schema(run.report, released)
