import re

from harness import ROOT


def test_modules_include_only_what_the_architecture_page_allows():
    table = re.findall(r"^\| `(?:src/)?(\w+)` \|.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    allowed = {module: set(re.findall(r"`(\w+)`", uses)) | {module} for module, uses in table}
    folders = [*(path for path in (ROOT / "src").iterdir() if path.is_dir()), ROOT / "topology", ROOT / "kernels"]
    for folder in folders:
        text = "".join(path.read_text() for path in folder.rglob("*") if path.suffix in (".cpp", ".hpp", ".cu", ".cuh"))
        assert set(re.findall(r'#include "(\w+)/', text)) <= allowed[folder.name], folder.name
        assert "<mpi.h>" not in text or folder.name in ("run", "cli")
