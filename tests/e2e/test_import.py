"""`import` and `compare` on other tools' logs."""

import csv
import json
import re

import pytest
from evidence import PAIRWISE, PEERS, import_logs, pair_log, validate
from harness import CORPUS, needs_corpus, shakedown

SLOW_PAIRS = {(1, 4), (2, 3), (2, 6), (4, 6), (4, 9), (11, 12), (13, 16), (13, 17)}
FAILED_PAIRS = {(5, 16), (7, 16)}
TRUNCATED_PAIRS = {(2, 8), (3, 8), (8, 9)}
CASES = CORPUS.parent / "cases"

needs_cases = pytest.mark.skipif(not CASES.is_dir(), reason=f"no logs at {CASES}")


def pair_of(item):
    return tuple(sorted(int(item[end].split("-")[1]) for end in ("host", "peer")))


def values_of(run):
    return [result["value"] for result in run.results(status="measured")]


@pytest.fixture(scope="module")
def campaign(tmp_path_factory):
    return import_logs(tmp_path_factory.mktemp("campaign"), *sorted(PAIRWISE.glob("*.log")))


@needs_corpus
def test_a_real_campaign_names_its_slow_pairs_and_no_host(campaign):
    slow = [finding for finding in campaign.report["findings"] if finding["kind"] == "slow"]
    assert campaign.code == 1
    assert all(finding["peer"] and finding["severity"] == "fail" for finding in slow)
    assert sorted(map(pair_of, slow)) == sorted(SLOW_PAIRS)


@needs_corpus
def test_a_real_campaign_reports_its_failed_and_truncated_runs(campaign):
    assert sorted(map(pair_of, campaign.results(status="failed"))) == sorted(FAILED_PAIRS)
    assert sorted(map(pair_of, campaign.results(status="not_run"))) == sorted(TRUNCATED_PAIRS)
    assert {pair_of(f) for f in campaign.findings("fail") if f["kind"] == "crash"} == FAILED_PAIRS


@needs_corpus
def test_every_row_of_a_real_campaign_keeps_its_value(campaign):
    rows = [row for log in sorted(PAIRWISE.glob("*.log")) for row in nccl_rows(log)]
    assert [(r["size_bytes"], r["value"]) for r in campaign.results(status="measured")] == rows


def nccl_rows(log):
    """(size, out-of-place bus bandwidth), which in every layout here is the sixth word from the end."""
    rows = re.findall(r"^(?: 0:)? *(\d+) +\d+ +(?:float|double) .*?(\S+)(?: +\S+){5} *$", log.read_text(), re.MULTILINE)
    return [(int(size), float(busbw)) for size, busbw in rows if size != "0"]


@needs_corpus
@pytest.mark.parametrize(
    ("name", "code", "hosts", "last"),
    [
        ("2n-allgather-nccl-info", 0, 2, "all_gather_8ranks_8GiB"),
        ("8xv100-six-runs-p2p-on-off", 0, 1, "all_reduce_2ranks_on_06_0b_32MiB_run2"),
        ("alps-8n-gh200-healthy", 0, 8, "all_reduce_32ranks_4GiB"),
        ("h100-2n-first-test-fails", 1, 2, "sendrecv_8ranks_16GiB"),
        ("old-layout-8xa100-allgather", 0, 1, "all_gather_or_alltoall_8ranks_8GiB"),
        ("old-layout-8xa100-allreduce", 0, 1, "all_reduce_8ranks_8GiB"),
        ("old-layout-8xa100-reduce", 0, 1, "reduce_8ranks_8GiB"),
        ("polaris-128n-allreduce-tcp-fallback", 0, 128, "all_reduce_512ranks_1GiB"),
        ("polaris-128n-launch-failure", 1, 1, "collective"),
        ("polaris-8n-allreduce-healthy", 0, 8, "all_reduce_32ranks_1GiB"),
        ("polaris-8n-allreduce-tcp-fallback", 0, 8, "all_reduce_32ranks_1GiB"),
        ("polaris-8n-alltoall-network-timeouts", 0, 8, "alltoall_32ranks_1GiB"),
        ("sophia-2n-allreduce-healthy", 0, 2, "all_reduce_16ranks_1GiB"),
    ],
)
def test_real_nccl_tests_logs(tmp_path, name, code, hosts, last):
    log = PEERS / "nccl-tests" / f"{name}.log"
    # A name that gives nothing away: the collective must come from the content.
    (tmp_path / "job.out").write_bytes(log.read_bytes())
    run = import_logs(tmp_path, tmp_path / "job.out")
    assert (run.code, len(run.report["hosts"]), run.report["results"][-1]["name"]) == (code, hosts, last)
    assert [(r["size_bytes"], r["value"]) for r in run.results(status="measured")] == nccl_rows(log)
    assert len(run.results(status="failed")) == code
    validate(run.report)


@needs_corpus
def test_what_a_log_admits_beside_its_table_is_a_warning(tmp_path):
    timeouts = import_logs(tmp_path / "a", PEERS / "nccl-tests" / "polaris-8n-alltoall-network-timeouts.log")
    assert any("3 network timeouts" in finding["message"] for finding in timeouts.findings("warn"))
    six = import_logs(tmp_path / "b", PEERS / "nccl-tests" / "8xv100-six-runs-p2p-on-off.log")
    assert [f["results"] for f in six.findings("warn") if "P2P_DISABLE" in f["message"]] == [[1], [3], [5]]


@needs_corpus
@pytest.mark.parametrize("name", ["8xv100-d2d-read-ce.log", "8xv100-d2d-bidir-ce.log", "8gpu-readme-excerpt.txt"])
def test_healthy_peer_matrices_have_no_finding_even_with_two_link_speeds(tmp_path, name):
    run = import_logs(tmp_path, PEERS / "nvbandwidth" / name)
    assert (run.code, run.report["findings"]) == (0, [])


@needs_corpus
@pytest.mark.parametrize("log", sorted((PEERS / "nvbandwidth").glob("*")), ids=lambda log: log.name)
def test_real_nvbandwidth_logs_keep_every_figure(tmp_path, log):
    if log.suffix == ".json":
        testcases = json.loads(log.read_text())["nvbandwidth"]["testcases"]
        cells = [cell for case in testcases for row in case.get("bandwidth_matrix", []) for cell in row]
    else:
        cells = [
            cell for row in re.findall(r"^ ?\d+ +(.*[./].*)$", log.read_text(), re.MULTILINE) for cell in row.split()
        ]
    run = import_logs(tmp_path, log)
    assert values_of(run) == [float(cell) for cell in cells if cell not in ("N/A", "0.00")]
    assert len([r for r in run.report["results"] if "waived" in (r["reason"] or "")]) == log.read_text().count("Waived")
    assert not run.results(status="not_run")
    # Its figures were edited by hand, and are far apart.
    assert run.code == 0 or "fixture" in log.name
    validate(run.report)


@needs_corpus
@pytest.mark.parametrize(
    "log", [PEERS / "superbench" / "gpu-copy.log", *CORPUS.parent.glob("seeds/002*")], ids=lambda log: log.name
)
def test_real_gpu_copy_logs_come_back_out_as_they_went_in(tmp_path, log):
    run = import_logs(tmp_path, log)
    assert run.code == 0
    assert run.format("superbench").splitlines() == [line for line in log.read_text().splitlines() if "_by_" in line]
    validate(run.report)


@needs_corpus
def test_compare_flags_a_real_fallback_to_tcp(tmp_path):
    healthy, fallback = (
        import_logs(tmp_path / name, PEERS / "nccl-tests" / f"polaris-8n-allreduce-{name}.log").directory
        for name in ("healthy", "tcp-fallback")
    )
    worse = shakedown("compare", healthy, fallback)
    assert worse.returncode == 1
    assert re.search(r"Slower \(1\)\n.*all_reduce_32ranks_1GiB +36.06 -> +5.98 GB/s +-83.4%", worse.stdout)
    assert shakedown("compare", fallback, healthy).returncode == 0


@needs_corpus
def test_a_platforms_floor_applies_to_an_imported_all_reduce(tmp_path):
    run = import_logs(tmp_path, PEERS / "nccl-tests" / "old-layout-8xa100-allreduce.log")
    assert [shakedown("report", run.directory, "--expect", name).returncode for name in ("hgx-a100", "hgx-h100")] == [
        0,
        1,
    ]


def test_a_host_that_is_slow_with_every_partner_is_named(tmp_path):
    logs = [pair_log(tmp_path, f"n{a}", f"n{b}", 20 if 3 in (a, b) else 45) for b in range(8) for a in range(b)]
    run = import_logs(tmp_path, *logs)
    assert [(f["host"], f["peer"], f["kind"]) for f in run.findings("fail")] == [("n3", None, "slow")]
    assert run.report["source"] == "imported"
    assert run.format("json") == (run.directory / "report.json").read_text()


def test_a_slow_link_of_unknown_kind_only_warns(tmp_path):
    log = tmp_path / "copy.log"
    log.write_text("".join(f"cpu_to_gpu{gpu}_by_dma_under_numa0 {13 if gpu == 2 else 26}\n" for gpu in range(8)))
    run = import_logs(tmp_path, log)
    assert run.code == 0
    assert [(f["host"], f["part"], f["kind"]) for f in run.findings("warn")] == [("copy", "gpu2", "slow")]


def test_a_table_too_wide_to_print_is_left_to_the_csv(tmp_path):
    log = tmp_path / "copy.log"
    log.write_text("".join(f"gpu{gpu}_to_gpu{gpu + 1}_write_by_sm 50\n" for gpu in range(101)))
    assert "has 101 columns; see --format csv" in import_logs(tmp_path, log).output


def test_a_truncated_log_is_incomplete(tmp_path):
    log = pair_log(tmp_path, "a", "b", 45)
    log.write_text(log.read_text().split("# Out of bounds")[0])
    assert import_logs(tmp_path, log).code == 3


def outcome_of(run):
    return run.code, {host["name"]: host["verdict"] for host in run.report["hosts"]}


def test_nccl_refusing_its_settings_fails_nobody(tmp_path):
    logs = [pair_log(tmp_path, *pair, 45) for pair in ("ab", "ac", "bc")]
    for log in logs:
        error = f"{log.name[0]}: Test NCCL failure common.cu:390 'invalid usage (run with NCCL_DEBUG=WARN) / '\n"
        log.write_text(log.read_text().split("  1073741824  268")[0] + error)
    run = import_logs(tmp_path, *logs)
    assert outcome_of(run) == (3, dict.fromkeys("abc", "incomplete"))
    assert [(f["kind"], f["results"]) for f in run.report["findings"] if "NCCL" in f["fix"]] == [("setup", [0, 1, 2])]
    validate(run.report)


def test_a_multinode_error_fails_its_own_host(tmp_path):
    log = tmp_path / "job.log"
    log.write_text(
        "nvbandwidth Version: v0.8\n"
        "Process 0 (tray1): device 0: Test GPU (00000008:01:00)\n"
        "Process 1 (tray2): device 0: Test GPU (00000008:01:00)\n"
        "Running multinode_device_to_device_memcpy_read_ce.\n"
        "[CUDA_ERROR_UNKNOWN] unknown error in expression f(x) on tray2, rank = 1 in g() : a.cpp:70\n"
    )
    assert outcome_of(import_logs(tmp_path, log)) == (1, {"tray1": "incomplete", "tray2": "fail"})


@needs_cases
@pytest.mark.parametrize(
    ("logs", "code", "verdicts"),
    [
        ("hypercube/clean-g2.log", 0, {"n1": "pass"}),
        ("hypercube/wrong-values-g4.log", 0, {"n1": "pass"}),
        ("all-rank-zero/*", 3, {"n1": "incomplete"}),
        ("invalid-usage/*", 3, dict.fromkeys(["n1", "n2", "n3"], "incomplete")),
        ("shortened-ranks/*", 0, dict.fromkeys(["a1", "a2", "b1", "b4", "c1", "c16", "d1", "d32"], "pass")),
    ],
)
def test_logs_that_only_look_like_faults_fail_nobody(tmp_path, logs, code, verdicts):
    run = import_logs(tmp_path, *CASES.glob(logs))
    assert outcome_of(run) == (code, verdicts)
    assert logs.endswith("clean-g2.log") or any(f["kind"] == "setup" and f["results"] for f in run.findings("warn"))


def test_no_line_of_the_journal_grows_with_the_number_of_results(tmp_path):
    longest = []
    for hosts in (1000, 4000):
        log = tmp_path / f"{hosts}.log"
        log.write_text("".join(f"# host n{host}\ngpu0_to_gpu0_by_sm 700\n" for host in range(hosts)))
        run = import_logs(tmp_path / str(hosts), log)
        assert (run.code, len(values_of(run))) == (0, hosts)
        longest.append(max(map(len, (run.directory / "journal.jsonl").read_text().splitlines())))
    assert longest[1] < 1.1 * longest[0]


@needs_corpus
def test_the_tail_of_a_real_nvbandwidth_log_is_read(tmp_path):
    log = PEERS / "nvbandwidth" / "8xv100-d2d-bidir-ce.log"
    (tmp_path / "tail.log").write_text("memcpy CE" + log.read_text().split("memcpy CE", 1)[1])
    whole, tail = import_logs(tmp_path / "a", log), import_logs(tmp_path / "b", tmp_path / "tail.log")
    figures = [[(r["name"], r["value"]) for r in run.results(status="measured")] for run in (whole, tail)]
    assert (tail.code, figures[1]) == (0, figures[0])


def test_logs_that_name_no_host_are_told_apart_by_their_folders(tmp_path):
    logs = [tmp_path / host / "copy.log" for host in ("n1", "n2")]
    for log in logs:
        log.parent.mkdir()
        log.write_text("gpu0_to_gpu0_by_sm 700\n")
    run = import_logs(tmp_path, *logs, logs[0])
    assert [row["host"] for row in csv.DictReader(run.format("csv").splitlines())] == ["n1/copy", "n2/copy"]


def test_every_unusable_file_is_refused_by_name_and_nothing_is_written(tmp_path):
    causes = {"notes.txt": "holds no", "empty.log": "is empty", "old.gz": "is compressed", "logs": "is a directory"}
    causes["huge.log"] = "is larger than the limit of 1GiB"
    with (tmp_path / "huge.log").open("wb") as huge:
        huge.truncate(2**30 + 1)
    (tmp_path / "notes.txt").write_text("nvbandwidth and all_reduce_perf are on the list for Monday\n")
    (tmp_path / "empty.log").touch()
    (tmp_path / "old.gz").write_bytes(b"\x1f\x8b\x08\x00")
    (tmp_path / "logs").mkdir()
    run = import_logs(
        tmp_path, pair_log(tmp_path, "a", "b", 45), *(tmp_path / name for name in [*causes, "absent.log"])
    )
    assert run.code == 2
    assert all(f"{name} {cause}" in run.output for name, cause in causes.items())
    assert "absent.log" in run.output
    assert not run.directory.exists()


def test_import_never_overwrites_a_run(tmp_path):
    first = import_logs(tmp_path, pair_log(tmp_path, "a", "b", 45))
    assert import_logs(tmp_path, pair_log(tmp_path, "a", "b", 1)).code == 2
    assert values_of(first) == [45]
