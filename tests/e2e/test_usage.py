import os
import pty
import re
import shlex
import subprocess

import pytest
from harness import AS_ROOT, MPIRUN, REAL, ROOT, SHARED_MEMORY, execute, shakedown, strict_json

SMALL = ("--host-only", "--suite", "memory", "--size", "1MiB")


def test_help_version_and_list_need_no_driver():
    assert "report" in shakedown("--help").stdout
    assert re.match(r"shakedown \d+\.\d+\.\d+ \(.+\)\n", shakedown("--version").stdout)
    assert all(word in shakedown("list").stdout for word in ("copy", "soak", "superbench", "hgx-h100"))
    assert not re.search(r"libcuda|libnvidia|libnccl|libcublas", execute("ldd", REAL).stdout)


def test_the_help_starts_with_examples_and_the_man_page_has_them_and_every_option():
    manual = (ROOT / "docs/shakedown.1").read_text().replace("\\-", "-")
    overview = shakedown("--help").stdout
    assert overview.index("Examples:") < overview.index("--version")
    assert manual.index(".SH EXAMPLES") < manual.index(".SH SYNOPSIS")
    for command in ("run", "plan", "report", "compare", "signoff", "import", "baseline"):
        text = shakedown(command, "--help").stdout
        examples = re.findall(r"^ *(shakedown[ -][a-z].*)", text[: text.index("--help")], re.MULTILINE)
        assert examples and [line for line in examples if "[OPTIONS]" not in line and line not in manual] == []
        assert [flag for flag in re.findall(r"--[a-z-]+", text) if flag not in manual] == []


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        ("rnu", "the nearest is 'run'"),
        ("sign-off a b", "the nearest is 'signoff'"),
        ("help", "the nearest is '--help'"),
        ("benchmark", "no command 'benchmark'"),
        ("run --gpu=0", "the nearest is '--gpus'"),
        ("run --filter host_to_device_memcpy_ce", "--filter 'cpu_to_gpu[0-9]+_by_dma'"),
        ("run --duration 8:00", "8h00m or 8m00s"),
        ("run --format jsn", "no format 'jsn'"),
        ("run --gpus ''", "not a list of GPUs"),
        ("run --gpus 0,x", "'0,x' is not a list of GPUs"),
        ("run --gpus 0 --host-only", "drop one"),
    ],
)
def test_a_mistake_is_answered_with_what_was_probably_meant(tmp_path, arguments, hint):
    done = shakedown(*shlex.split(arguments), cwd=tmp_path)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert hint in done.stderr


def test_names_may_be_in_any_case_and_times_as_slurm_writes_them():
    usual = "--suite soak,memory --profile full --expect hgx-h100 --duration 90m"
    typed = "--suite SOAK,Memory --profile Full --expect HGX-H100 --duration 1:30:00"
    plans = [strict_json(shakedown("plan", "--json", *words.split()).stdout) for words in (usual, typed)]
    assert plans[0]["estimate_s"] == plans[1]["estimate_s"] > 5400
    assert plans[0]["checks"] == plans[1]["checks"]


def test_with_a_format_standard_output_holds_nothing_else(tmp_path):
    done = execute(
        ROOT / "launch/shakedown-mpirun",
        *SMALL,
        "--format=JSON",
        "--out",
        tmp_path,
        env={**SHARED_MEMORY, "SHAKEDOWN": str(REAL)},
    )
    assert (done.returncode, done.stdout) == (0, (tmp_path / "report.json").read_text())
    assert "Results are in" in done.stderr


def test_a_run_that_cannot_give_its_format_does_not_exit_0(tmp_path):
    done = shakedown("run", *SMALL, "--format", "indicators-json", "--out", tmp_path)
    assert (done.returncode, done.stdout) == (3, "") and "--suite indicators" in done.stderr


def test_the_shipped_binary_cannot_simulate():
    assert b"SHAKEDOWN_SCENARIO" not in REAL.read_bytes()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--sise", "1M"], "--sise"),
        (["--size", "1Gx"], "1Gx"),
        (["--deadline", "30"], "unit"),
        (["--profile", "fast"], "quick, full"),
        (["--suite", "memory,cpoy"], "no suite 'cpoy'"),
        (["--filter", "("], "regular expression"),
        (["--host-only", "--filter", "nothing"], "matches no test"),
        (["--host-only", "--suite", "copy"], "nothing to measure"),
        (["--expect", "hgx-h900"], "hgx-h100"),
        (["--bars", "/no/such/file"], "/no/such/file"),
    ],
)
def test_bad_input_gives_one_message_and_exit_2_and_leaves_nothing(tmp_path, arguments, cause):
    quick_end = {"OMPI_MCA_odls_base_sigkill_timeout": "0"}
    done = execute(*MPIRUN, "-n", 3, REAL, "run", *arguments, "--out", tmp_path / "out", env=quick_end)
    (message,) = [line for line in done.stderr.splitlines() if line.startswith("shakedown:")]
    assert done.returncode == 2
    assert cause in message and "Fix:" in message
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("body", "cause"),
    [('<object type="Misc">' * 500_000, "deeper than 64"), ("<!-- a -->" * 1_000_000, "no PU objects")],
    ids=["deep", "comments"],
)
def test_a_vast_topology_file_is_refused_at_once(tmp_path, body, cause):
    (tmp_path / "vast.xml").write_text(f'<topology version="2.0"><object type="Machine">{body}</object></topology>')
    done = shakedown("plan", "--topology", tmp_path / "vast.xml", env={"HWLOC_LIBXML": "0"}, timeout=10)
    assert done.returncode == 2 and cause in done.stderr


def test_an_unwritable_directory_gives_one_message(tmp_path):
    (tmp_path / "file").touch()
    done = execute(*MPIRUN, "-n", 2, REAL, "run", *SMALL, "--out", tmp_path / "file" / "out")
    assert (done.returncode, done.stderr.count("cannot write to")) == (2, 1)


def test_a_run_is_never_overwritten_even_by_one_that_starts_with_it(tmp_path):
    command = [REAL, "run", *SMALL, "--out", tmp_path]
    rivals = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for _ in range(3)]
    assert sorted(rival.wait() for rival in rivals) == [0, 2, 2]
    before = (tmp_path / "report.json").read_text()
    assert "already holds a run" in execute(*command).stderr
    assert (tmp_path / "report.json").read_text() == before == shakedown("report", tmp_path, "--format", "json").stdout


def test_a_suite_can_be_named_in_several_flags():
    plan = strict_json(
        shakedown("plan", "--host-only", "--hosts", 2, "--suite", "memory", "--suite", "network", "--json").stdout
    )
    assert {task["suite"] for step in plan["steps"] for task in step["tasks"]} == {"memory", "network"}


@pytest.fixture
def order(tmp_path):
    if strict_json(shakedown("plan", "--suite", "memory", "--json").stdout)["hosts"][0]["gpus"]:
        pytest.skip("this machine has a GPU")
    (tmp_path / "order.json").write_text('{"extends": "hgx-h100", "hosts": 6, "nic_gbit_per_s": 200}')
    return tmp_path / "order.json"


def test_without_a_gpu_a_plan_takes_its_hosts_and_limits_from_the_order(order):
    plan = strict_json(shakedown("plan", "--expect", order, "--json").stdout)
    assert [len(host["gpus"]) for host in plan["hosts"]] == [8] * 6
    limits = {(check["name"], check["against"]): check["limit"] for check in plan["checks"]}
    assert limits["copy/cpu_to_gpu/dma/local", "floor"] == 48
    assert limits["rails/sendrecv", "rated"] == pytest.approx(0.6 * 200 / 8)
    assert limits["gemm/bf16/8192", "rated"] > 100
    assert {check["outcome"] for check in plan["checks"]} == {None}
    assert limits["PCIe link width", "exact"] == 16
    assert not [entry for entry in plan["not_checked"] if "ECC" in entry["what"] or "PCIe" in entry["what"]]
    assert 60 < plan["estimate_s"] < 600
    assert re.search(r"copy/cpu_to_gpu/dma/local .* 48 GB/s +floor", shakedown("plan", "--expect", order).stdout)


def test_a_plan_for_one_of_the_ordered_hosts_says_what_it_cannot_check(order):
    plan = strict_json(shakedown("plan", "--expect", order, "--hosts", 1, "--json").stdout)
    assert len(plan["hosts"]) == 1
    assert any("rails" in entry["what"] for entry in plan["not_checked"])


def test_a_plan_has_the_host_names_of_the_order(order):
    order.write_text('{"extends": "hgx-a100", "host_names": ["gpu-a", "gpu-b"]}')
    plan = strict_json(shakedown("plan", "--expect", order, "--json").stdout)
    assert [host["name"] for host in plan["hosts"]] == ["gpu-a", "gpu-b"]


def test_a_plan_warns_of_a_floor_that_can_match_nothing(order):
    order.write_text('{"extends": "hgx-h100", "floors": [{"match": "nccl/allreduce/*", "min": 400}]}')
    (finding,) = strict_json(shakedown("plan", "--expect", order, "--json").stdout)["findings"]
    assert "nccl/allreduce/*" in finding["message"]


def test_a_vast_plan_says_that_its_checks_are_those_of_fewer_hosts(order):
    text = shakedown("plan", "--expect", order, "--hosts", 2048).stdout
    assert text.startswith("Plan for 2048 hosts") and "the checks of 64 hosts" in text
    assert "rails/sendrecv" in text


def test_an_order_too_large_to_plan_is_refused_with_the_way_out(order):
    order.write_text('{"extends": "hgx-h100", "hosts": 100000}')
    done = shakedown("plan", "--expect", order, timeout=30)
    assert done.returncode == 2 and "--hosts" in done.stderr


def test_an_error_is_json_too_when_json_was_asked_for(tmp_path):
    for arguments in (("plan", "--json", "--hosts", "0"), ("report", tmp_path, "--format", "json")):
        done = shakedown(*arguments)
        assert done.returncode == 2
        assert "Fix:" in strict_json(done.stdout)["error"]


def test_tasks_that_would_each_run_alone_are_given_the_right_command(tmp_path):
    done = shakedown("run", *SMALL, "--out", tmp_path / "out", env={"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"})
    assert done.returncode == 2
    assert "srun -K --mpi=pmix" in done.stderr and "--suite memory" in done.stderr


def test_another_mpis_launcher_is_refused_and_unused_hosts_are_reported(tmp_path):
    foreign = shakedown("run", *SMALL, "--out", tmp_path / "a", env={"PMI_SIZE": "4", "PMI_RANK": "0"})
    assert foreign.returncode == 2 and "mpirun --bind-to none" in foreign.stderr
    unlaunched = shakedown("run", *SMALL, "--out", tmp_path / "b", env={"SLURM_JOB_NUM_NODES": "4"})
    assert "the Slurm job has 4 hosts, and this run covers 1" in unlaunched.stdout


def test_on_a_terminal_progress_is_one_redrawn_line(tmp_path):
    ours, theirs = pty.openpty()
    command = [*MPIRUN, "-n", "1", REAL, "run", *SMALL, "--out", tmp_path]
    environment = {**os.environ, **AS_ROOT, "TERM": "xterm"}
    subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=theirs, env=environment, check=True
    )
    os.set_blocking(ours, False)
    assert re.search(rb"\r\[1/\d+\] about .* left, memory.*\x1b\[K", os.read(ours, 65536))


def test_quickstart_never_runs_host_only_beside_a_gpu(tmp_path):
    device = tmp_path / "devices" / "0000:01:00.0"
    device.mkdir(parents=True)
    (device / "vendor").write_text("0x10de\n")
    (device / "class").write_text("0x030200\n")
    for name, body in (("apt-get", "exit 0"), ("sudo", 'exec "$@"'), ("apt-cache", "echo '  Candidate: 11.8.89-5'")):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    if os.path.exists("/usr/bin/nvcc"):
        pytest.skip("nvcc cannot be hidden from PATH here")
    machine = {
        "SHAKEDOWN_PCI_DEVICES": str(device.parent),
        "PATH": f"{tmp_path}:/usr/bin:/bin",
        "CUDA_HOME": str(tmp_path),
    }
    done = execute(ROOT / "launch/quickstart", env={**machine, "SHAKEDOWN_BUILD": str(tmp_path / "build")})
    assert done.returncode == 2
    assert "no CUDA Toolkit" in done.stderr and "cuda-downloads" in done.stderr


def test_the_stored_run_of_a_real_h100_opens_whole():
    stored = strict_json((ROOT / "results/h100/report.json").read_text())
    report = strict_json(shakedown("report", ROOT / "results/h100", "--expect", "hgx-h100", "--format", "json").stdout)
    assert stored["results"]
    for old, new in zip(stored["results"], report["results"], strict=True):
        assert {key for key in old if old[key] != new[key]} <= {"check", "margin"}


def test_an_install_works_after_it_is_moved(tmp_path):
    assert execute("cmake", "--install", REAL.parent, "--prefix", tmp_path / "first").returncode == 0
    moved = (tmp_path / "first").rename(tmp_path / "moved here")
    done = execute(moved / "bin/shakedown-mpirun", *SMALL, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1].startswith("Verdict: PASS")
    completion = moved / "share/bash-completion/completions/shakedown"
    complete = '. "$1"; COMP_WORDS=(shakedown run --suite copy,me); COMP_CWORD=3; _shakedown "$2"; echo $COMPREPLY'
    assert execute("bash", "-c", complete, "bash", completion, REAL).stdout == "copy,memory\n"


def test_a_duration_without_the_soak_is_warned_of_and_listed_as_not_checked(tmp_path):
    done = shakedown("run", *SMALL, "--duration", "8h", "--out", tmp_path / "out")
    assert "warning" in done.stderr and "soak" in done.stderr
    report = strict_json((tmp_path / "out" / "report.json").read_text())
    assert any(item["what"].startswith("--duration 8") for item in report["not_checked"])
