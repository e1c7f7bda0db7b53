"""Xids and the driver's readings, from a simulated GPU to the reports. Unit tests have the rules."""

import json

import pytest
from evidence import validate
from harness import Run, fault, needs_simulator, shakedown, simulate
from test_resume import cut_copy, offset_of, resume

pytestmark = needs_simulator

HEALTH = ("--suite", "health")


def xids_of(run):
    return sorted((xid["host"], xid["part"] or "", xid["xid"], bool(xid["text"])) for xid in run.report["xids"])


def unheard(run):
    return [gap["reason"] for gap in run.report["not_checked"] if "Xid" in gap["what"]]


FLEET = {"hosts": 3, "gpus": 2}
WITH_THE_LOG = [("node1", "", 20034, True), ("node1", "gpu0", 119, True), ("node2", "gpu1", 63, True)]
WITHOUT_IT = [("node3", "gpu0", 79, False), ("node3", "gpu1", 48, False)]


@pytest.fixture(scope="module")
def raised(tmp_path_factory):
    faults = [
        fault(host, part or "gpu1", "xid" if part else "sxid", xid) for host, part, xid, _ in WITH_THE_LOG + WITHOUT_IT
    ]
    faults.append(fault("node3", "*", "no_kernel_log"))
    return simulate(tmp_path_factory.mktemp("xids"), *HEALTH, ranks=6, faults=faults, **FLEET)


def test_each_xid_of_the_last_test_is_named_once_with_its_gpu_and_that_test(raised):
    validate(raised.report)
    assert xids_of(raised) == WITH_THE_LOG + WITHOUT_IT
    assert [(host, part) for host, part, _ in raised.failures] == [
        ("node1", "gpu0"),
        ("node1", None),
        ("node3", "gpu0"),
        ("node3", "gpu1"),
    ]
    assert [host["verdict"] for host in raised.report["hosts"]] == ["fail", "pass", "fail"]
    assert "Xid 48 (a memory error that ECC could not correct) during or after gpu1_health" in raised.output
    assert [reason.split(" (")[0] for reason in unheard(raised)] == ["on node3, the kernel log could not be read"]
    assert '<section id="xids">' in (raised.directory / "report.html").read_text()


def test_xids_outlive_a_resumption_and_a_sign_off_and_an_order_grades_them_anew(raised, tmp_path):
    resumed = resume(cut_copy(raised, tmp_path, offset_of(raised, '{"type":"end"')), **FLEET)
    assert (xids_of(resumed), resumed.failures) == (xids_of(raised), raised.failures)
    order = tmp_path / "order.json"
    order.write_text(json.dumps({"xids": {"63": "fail"}}))
    out = tmp_path / "signed"
    signed = Run(out, shakedown("signoff", resumed.directory, "--expect", order, "--out", out))
    assert xids_of(signed) == xids_of(raised)
    assert set(signed.failures) - set(raised.failures) == {("node2", "gpu1", "errors")}
    assert json.loads(signed.format("json"))["xids"] == signed.report["xids"]


def test_a_run_ends_though_nvml_sticks_and_still_has_the_kernel_log(tmp_path):
    run = simulate(tmp_path, *HEALTH, gpus=1, faults=[fault("*", "*", "nvml_sticks"), fault("*", "*", "xid", 120)])
    assert run.failures == [("node1", "gpu0", "errors")]
    assert [finding["kind"] for finding in run.findings("warn")] == ["hang"]
    assert unheard(run) == ["NVML stopped answering, so its events may be missing"]


def test_what_the_driver_and_the_kernel_say_of_a_part_reaches_its_finding(tmp_path):
    planted = {
        "gpu0": ("recovery_action", 1, "needs a reset"),
        "gpu1": ("sram_threshold", None, "SRAM"),
        "gpu2": ("fabric_health_mask", 0x1A9, "degraded"),
        "gpu3": ("nvlink_bit_errors", 3e-11, "3.0e-11"),
        "gpu4": ("nvlink_rate", 0.5, "26.6 GB/s"),
        "gpu5": ("aer_correctable", 500, "500 correctable"),
        "gpu6": ("repair_pending", None, "spare"),
        "nic7": ("aer_uncorrectable", 2, "2 uncorrectable"),
    }
    faults = [fault("node1", part, kind, value) for part, (kind, value, _) in planted.items()]
    findings = simulate(tmp_path, *HEALTH, platform="hgx-b200", faults=faults).report["findings"]
    assert sorted(finding["part"] for finding in findings) == sorted(planted)
    for finding in findings:
        assert planted[finding["part"]][2] in finding["message"]
