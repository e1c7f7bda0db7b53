"""What the tests of reports and imports share."""

import json
import shutil
import subprocess
from collections import Counter, defaultdict

import jsonschema
import pytest
from harness import CORPUS, ROOT, Run, shakedown

PEERS = CORPUS / "peers"
PAIRWISE = PEERS / "nccl-tests" / "pairwise-17n-h100"
SCHEMA = json.loads((ROOT / "results" / "report.schema.json").read_text())

HOSTILE_NAMES = [
    "</script><script>document.title='owned'</script><!--",
    "a\"b'c, d; <img src=x onerror=alert(1)> &amp; ]]> {{data}}",
    "=cmd|' /C calc'!A0",
    "two\nlines\\n",
]


def validate(report):
    jsonschema.Draft202012Validator(SCHEMA).validate(report)


def import_logs(folder, *logs):
    return Run(folder / "out", shakedown("import", *logs, "--out", folder / "out"))


def pair_log(folder, host, peer, busbw):
    path = folder / f"{host}-{peer}.log"
    figures = f"{2**30 / busbw / 1e3:.1f}  {busbw:.2f}  {busbw:.2f}"
    path.write_text(
        "# Collective test starting: sendrecv_perf\n"
        "# nThread 1 nGpus 1 minBytes 1073741824 maxBytes 1073741824\n"
        "# Using devices\n"
        f"#  Rank  0 Group  0 Pid 1 on {host} device  0 [0000:1b:00] Test GPU\n"
        f"#  Rank  1 Group  0 Pid 2 on {peer} device  0 [0000:1b:00] Test GPU\n"
        "#  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong\n"
        f"  1073741824  268435456  float  sum  -1  {figures}  0  {figures}  N/A\n"
        "# Out of bounds values : 0 OK\n"
    )
    return path


def write_dump(folder, hosts, per_leaf=4, rails=2, spines=2, without=(), narrow=()):
    """A rail-optimised tree as ibnetdiscover prints it, with the simulator's GUIDs. The switches and adapters in
    `without` lose their first cable upwards, and those in `narrow` have it on one lane."""
    guids = {f"node{h + 1} mlx5_{r}": (h + 1) << 16 | r for h in range(hosts) for r in range(rails)}
    links = [(name, f"leaf{((guid >> 16) - 1) // per_leaf + 1}_{guid & 0xFFFF}") for name, guid in guids.items()]
    links += [(leaf, f"spine{s + 1}") for leaf in dict.fromkeys(leaf for _, leaf in links) for s in range(spines)]
    records, ports, seen = defaultdict(str), Counter(), set()

    def node(name):
        return f'"{"H" if " " in name else "S"}-{guids.setdefault(name, 1 << 40 | len(guids)):016x}"'

    for lower, upper in links:
        ports.update([lower, upper])
        is_first = lower not in seen
        seen.add(lower)
        rate = "1xNDR" if is_first and lower in narrow else "4xNDR"
        for near, far in () if is_first and lower in without else ((lower, upper), (upper, lower)):
            records[near] += f'[{ports[near]}] {node(far)}[{ports[far]}] # "{far}" lid 1 {rate}\n'
    path = folder / "fabric.txt"
    heads = {name: f'{"Ca 1" if " " in name else "Switch 255"} {node(name)} # "{name}"\n' for name in records}
    path.write_text("".join(heads[name] + lines for name, lines in records.items()))
    return path


def fabric_of(run):
    records = map(json.loads, (run.directory / "journal.jsonl").read_text().splitlines())
    return next((record for record in records if record["type"] == "fabric"), None)


def hosts_by_leaf(run):
    fabric = fabric_of(run)
    return sorted(
        (fabric["switches"][cable["to"]]["name"], fabric["adapters"][cable["from"]]["host"])
        for cable in fabric["cables"]
        if cable["from_adapter"] and "host" in fabric["adapters"][cable["from"]]
    )


def program(name, package):
    return shutil.which(name) or pytest.skip(f"{name} is not installed; Debian has it in {package}")


def check_with(command, text):
    checked = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120, check=False)
    assert (checked.returncode, checked.stderr) == (0, "")
