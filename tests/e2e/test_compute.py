"""The arrays, speedup, events and gemm suites, and their exports."""

import os
import sys

import pytest
from harness import REAL, Run, execute, fault, shakedown, simulate, strict_json

SUITES = "arrays,speedup,events,gemm"
OPERATIONS = "Sum Standard_Deviation Elementwise Array_Slicing Stencil FFT Matrix_Multiplication SVD".split()
EVENT_CALLS = ["EventCreate", "EventPool", "EventRecord", "EventQuery", "StreamWaitEvent", "EventDestroy"]
SPEEDUP_FIELDS = {
    *("name", "count", "mean_ns", "median_ns", "std_dev_ns", "min_ns", "max_ns", "p95_ns", "p99_ns", "cv"),
    *("mean_memory_bytes", "mean_gpu_utilization", "custom_stats"),
}


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("healthy"), "--suite", SUITES, "--profile", "full", "--size", "512K")


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    faults = [
        fault("node1", "gpu0", "corrupt"),
        fault("node1", "gpu3", "throttle", 0.7),
        fault("node1", "gpu5", "slow_hbm", 0.5),
    ]
    return simulate(tmp_path_factory.mktemp("faulty"), "--suite", SUITES, faults=faults)


@pytest.fixture(scope="module")
def host_only(tmp_path_factory):
    out = tmp_path_factory.mktemp("host") / "out"
    options = ("--host-only", "--suite", SUITES, "--profile", "full", "--size", "4MiB")
    return Run(out, shakedown("run", *options, "--out", out))


def value(run, name):
    (result, *_) = run.results(name=name)
    return result["value"]


def test_a_full_plan_has_every_result_at_its_real_size():
    plan = strict_json(shakedown("plan", "--host-only", "--suite", SUITES, "--profile", "full", "--json").stdout)
    names = {task["name"].rpartition("_on_")[0] for step in plan["steps"] for task in step["tasks"]}
    sides = (1000, 10000, 20000)
    arrays = {f"{name}_{side}x{1000 if name == 'SVD' else side}" for name in OPERATIONS for side in sides}
    cases = {f"matmul_{n}" for n in (128, 256, 512, 1024, 2048)} | {f"add_{n}" for n in ("1K", "64K", "1M", "16M")}
    assert names == arrays | cases


def test_the_cpu_side_runs_and_passes_without_a_gpu(host_only):
    assert host_only.code == 0, host_only.output
    arrays = host_only.results(suite="arrays")
    assert len(arrays) % 24 == 0 and arrays
    for result in arrays:
        if result["reason"] == "this build has no FFTW":
            continue
        details = result["details"]
        assert details["error"] <= details["tolerance"]
        assert details["samples"] >= 1
        assert details.get("gb_per_s", 0) > 0 or details["tflop_per_s"] > 0
    assert {r["details"]["samples"] for r in host_only.results(suite="speedup", status="measured")} == {30}


def test_cases_larger_than_size_say_so(host_only):
    skipped = host_only.results(suite="speedup", status="not_applicable")
    assert {r["name"].rpartition("_on_")[0] for r in skipped} == {"matmul_1024", "matmul_2048", "add_1M", "add_16M"}
    assert all("--size" in r["reason"] for r in skipped)


def test_healthy_gpus_pass_with_no_finding(healthy):
    assert healthy.code == 0, healthy.output
    assert healthy.report["findings"] == []
    for part, count in {"gpu7": 24, "numa1": 24}.items():
        assert len([r for r in healthy.results(suite="arrays") if r["name"].endswith(part)]) == count
    assert len(healthy.results(suite="events", status="measured")) == 8 * 14
    assert len(healthy.results(suite="gemm", status="measured")) == 8 * 7


def test_memory_bound_results_give_their_share_of_the_copy_bandwidth(faulty):
    for result in faulty.results(suite="arrays", status="measured"):
        details = result["details"]
        if "_on_gpu" in result["name"] and details["operation"] not in ("Matrix_Multiplication", "SVD"):
            assert details["gb_per_s"] == pytest.approx(details["moved_bytes"] / result["value"] / 1e3)
            assert details["share_of_copy"] == pytest.approx(1, abs=0.05)
            assert details["fits_in_l2"]
    assert "(fits in GPU L2)" in faulty.format("text")


def test_the_break_even_size_is_the_first_from_which_the_gpu_always_wins(tmp_path):
    run = simulate(tmp_path, "--suite", "speedup", "--size", "12MiB", "--filter", "^add.*gpu0$")
    cases = {"1K": 1024, "64K": 65536, "1M": 1048576}
    found = []
    for suffix in ("", "_with_transfers"):
        wins = {n: value(run, f"add_{case}{suffix}_on_gpu0") > 1 for case, n in cases.items()}
        from_then_on = [n for n in wins if all(won for later, won in wins.items() if later >= n)]
        found.append(value(run, f"add_break_even{suffix}_on_gpu0"))
        assert found[-1] == min(from_then_on, default=None)
    assert found == [1024, None]
    assert run.code == 0, run.output


@pytest.mark.timed
def test_a_product_too_slow_for_the_deadline_is_cut_short_and_says_so(tmp_path):
    options = ("--host-only", "--suite", "arrays", "--profile", "full", "--size", "1GiB", "--deadline", "15s")
    one_core = ("taskset", "-c", min(os.sched_getaffinity(0)))
    process = execute(*one_core, REAL, "run", *options, "--filter", "Multiplication_8192", "--out", tmp_path / "out")
    (result,) = Run(tmp_path / "out", process).results(suite="arrays")
    assert result["status"] == "measured", result["reason"]
    assert 0 < result["details"]["extrapolated_from_rows"] < 8192
    assert result["value"] > 4e6


def test_every_test_that_computes_catches_a_corrupting_gpu(faulty):
    assert faulty.code == 1
    assert ("node1", "gpu0", "corrupt") in faulty.failures
    on_gpu0 = [r for r in faulty.report["results"] if r["name"].endswith("_on_gpu0")]
    assert on_gpu0
    assert [r["name"] for r in on_gpu0 if r["status"] == "measured" and "Event" not in r["name"]] == []


def test_a_throttled_gpu_fails_on_gemm_and_slow_memory_only_warns_on_arrays(faulty):
    assert value(faulty, "bf16_on_gpu3") == pytest.approx(0.7 * value(faulty, "bf16_on_gpu2"), rel=0.03)
    assert value(faulty, "Sum_64x64_on_gpu5") == pytest.approx(2 * value(faulty, "Sum_64x64_on_gpu2"), rel=0.05)
    assert {part for _, part, _ in faulty.failures} == {"gpu0", "gpu3"}
    assert ("gpu5", "slow") in {(finding["part"], finding["kind"]) for finding in faulty.findings("warn")}


def test_pytest_benchmark_compares_the_export(healthy, host_only, tmp_path):
    pytest.importorskip("pytest_benchmark")
    for name, run in {"old": healthy, "new": host_only}.items():
        (tmp_path / f"{name}.json").write_text(run.format("pytest-benchmark"))
    done = execute(sys.executable, "-m", "pytest_benchmark", "compare", "./old.json", "./new.json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "test_SVD[shape2-cupy] (old)" in done.stdout
    assert "test_Sum[shape0-numpy] (new)" in done.stdout


def test_the_exported_statistics_are_pytest_benchmarks_own(healthy, host_only):
    theirs = pytest.importorskip("pytest_benchmark.stats")
    for run in (healthy, host_only):
        for benchmark in strict_json(run.format("pytest-benchmark"))["benchmarks"]:
            expected = theirs.Stats()
            expected.data = benchmark["stats"]["data"]
            for field, wanted in expected.as_dict().items():
                assert benchmark["stats"][field] == pytest.approx(wanted, rel=1e-9, abs=1e-20), field


def test_exports_keep_the_familiar_names_and_add_each_other_device(healthy):
    names = [b["name"] for b in strict_json(healthy.format("pytest-benchmark"))["benchmarks"]]
    assert len(set(names)) == len(names)
    modules = ("cupy", "numpy")
    familiar = {f"test_{name}[shape{i}-{module}]" for name in OPERATIONS for i in range(3) for module in modules}
    assert familiar - {f"test_FFT[shape{i}-numpy]" for i in range(3)} <= set(names)
    assert "test_Sum[shape1-cupy-node1-gpu7]" in names

    events = {b["name"]: b for b in strict_json(healthy.format("google-benchmark"))["benchmarks"]}
    assert {f"BM_{call}<{timing}>" for call in EVENT_CALLS for timing in ("true", "false")} <= set(events)
    record = events["BM_EventRecord<true>/node1/gpu7"]
    assert record["items_per_second"] == pytest.approx(value(healthy, "EventRecord_timing_on_on_gpu7") * 1e6)
    assert record["time_unit"] == "us" and record["real_time"] > 0


def test_speedup_json_holds_each_case_with_its_speedup(healthy, host_only):
    on_gpu = strict_json(healthy.format("speedup-json"))["benchmarks"]["gpu_speedup_matmul_128³"]
    assert set(on_gpu) == SPEEDUP_FIELDS
    assert (on_gpu["count"], on_gpu["mean_memory_bytes"]) == (30, 196608)
    custom = on_gpu["custom_stats"]
    assert custom["speedup"] == pytest.approx(custom["cpu_time_us"] * 1e3 / on_gpu["median_ns"], rel=1e-5)
    assert custom["speedup_with_transfers"] < custom["speedup"]
    assert 0 < on_gpu["mean_gpu_utilization"] <= 100

    on_cpu = strict_json(host_only.format("speedup-json"))
    assert on_cpu["config"]["target_devices"] == ["cpu"]
    assert on_cpu["benchmarks"]["gpu_speedup_add_64K"]["mean_gpu_utilization"] is None
    assert on_cpu["end_time"] >= on_cpu["start_time"]


@pytest.mark.parametrize("name", ["pytest-benchmark", "google-benchmark", "speedup-json"])
def test_exports_say_that_a_run_was_simulated_and_how_it_ended(faulty, name):
    text = faulty.format(name)
    assert '"source": "simulated"' in text
    assert '"verdict": "fail"' in text


def test_another_gpu_never_stands_in_for_one_that_failed(faulty):
    arrays = strict_json(faulty.format("pytest-benchmark"))
    assert "test_Sum[shape0-cupy]" not in {b["name"] for b in arrays["benchmarks"]}
    assert any(line.startswith("Sum_64x64_on_gpu0 on node1") for line in arrays["shakedown"]["not_measured"])
    events = {b["name"]: b for b in strict_json(faulty.format("google-benchmark"))["benchmarks"]}
    assert events["BM_KernelLaunch"]["error_occurred"]
    assert "gpu_speedup_add_1K" not in strict_json(faulty.format("speedup-json"))["benchmarks"]
