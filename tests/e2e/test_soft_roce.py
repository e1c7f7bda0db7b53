"""The rdma suite on the real libibverbs and the kernel's Soft-RoCE, in guests. tests/run fetches their kernel."""

import os

import pytest
from harness import BUILD, ROOT, execute, strict_json

KERNEL = os.environ.get("SHAKEDOWN_RDMA_KERNEL")
pytestmark = pytest.mark.skipif(
    not KERNEL or not (BUILD / "rdma-tests").exists(),
    reason="it needs libibverbs-dev, and SHAKEDOWN_RDMA_KERNEL set to a folder from tests/cluster/guest-kernel",
)
takes_minutes = pytest.mark.skipif(not os.environ.get("SHAKEDOWN_TWO_GUESTS"), reason="set SHAKEDOWN_TWO_GUESTS=1")


def boot(tmp_path_factory, job):
    folder = tmp_path_factory.mktemp("guests")
    done = execute(ROOT / "tests/cluster/rdma-guests", KERNEL, BUILD, folder, job, timeout=900)
    assert done.returncode == 0, done.stderr + (folder / "console1").read_text()
    return folder


@pytest.fixture(scope="module")
def one_guest(tmp_path_factory):
    return boot(tmp_path_factory, "one_guest")


@pytest.fixture(scope="module")
def two_guests(tmp_path_factory):
    return boot(tmp_path_factory, "two_guests")


def output_of(folder, name, code):
    output = (folder / f"{name}.log").read_text()
    assert int((folder / f"{name}.user").read_text()) == 1000
    assert int((folder / f"{name}.code").read_text()) == code, output
    return output


def report_of(folder, name, code):
    output_of(folder, name, code)
    return strict_json((folder / name / "report.json").read_text())


def measured(report):
    return [result["name"] for result in report["results"] if result["status"] == "measured" and result["value"] > 0]


def test_soft_roce_keeps_the_contract_that_the_fake_is_held_to(one_guest):
    output = output_of(one_guest, "contract", 0)
    assert "OK ] FlowTest.OneWrongByteIsCaught" in output
    assert "SKIPPED" not in output


def test_an_ordinary_user_passes_in_loopback_and_between_two_devices(one_guest):
    report = report_of(one_guest, "suite", 0)
    assert measured(report) == ["rdma_loopback_nic0", "rdma_loopback_nic1", "rdma_write_nic0_nic1"]
    # Entry 0 is the link-local address.
    assert {(r["details"]["gid_index"], r["details"]["traffic_class"]) for r in report["results"]} == {(1, 96)}


# Each guest's two virtio interfaces are nic0 and nic1, and its RDMA device is nic2.
@takes_minutes
def test_two_guests_pass(two_guests):
    kinds = ("loopback", "loopback", "write", "both_ways", "latency")
    assert measured(report_of(two_guests, "healthy", 0)) == [f"rdma_{kind}_nic2" for kind in kinds]


@takes_minutes
def test_a_link_that_is_cut_mid_run_is_named_within_one_deadline(two_guests):
    (finding,) = [f for f in report_of(two_guests, "cut", 1)["findings"] if f["severity"] == "fail"]
    assert "the link carries no data" in finding["message"]
    assert "guest1 nic2" in finding["message"]
    assert "guest2 nic2" in finding["message"]
    began, ended = (float((two_guests / f"cut.{moment}").read_text()) for moment in ("began", "ended"))
    print(f"the job ended {ended - began:.1f} s after the cut")
    assert ended - began < 60


@takes_minutes
def test_a_port_that_is_down_is_named(two_guests):
    (finding,) = [f for f in report_of(two_guests, "down", 1)["findings"] if f["severity"] == "fail"]
    assert (finding["host"], finding["part"], finding["message"]) == ("guest2", "nic2", "the port of rxe0 is DOWN")
