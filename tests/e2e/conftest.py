import tarfile

import pytest
from harness import ROOT


@pytest.fixture
def released(tmp_path):
    """What release b08f70d stored. A copy for each test, since `report` may rewrite a run's report files."""
    with tarfile.open(ROOT / "tests/data/released-b08f70d.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    return tmp_path / "b08f70d"
