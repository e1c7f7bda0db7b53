#!/usr/bin/python3
"""Times `shakedown report` on a large fleet, made by repeating the hosts of a small run.

tests/bench/report_scale.py SMALL_RUN_DIR [--hosts 104 1024] [--formats text json html] [--keep DIR]
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def line_of(record: Record) -> str:
    return json.dumps(record, separators=(",", ":"), ensure_ascii=False) + "\n"


class Repeater:
    """Rewrites a journal so that each host, and each task on one or two hosts, appears `copies` times."""

    def __init__(self, records: list[Record], copies: int) -> None:
        self.records = records
        self.copies = copies
        self.hosts = [record for record in records if record["type"] == "host"]
        self.new_tasks: list[range] = []

    def lines(self) -> Iterator[str]:
        yield line_of(self.records[0])
        yield from self.inventory()
        for record in self.records:
            if record["type"] == "plan":
                yield line_of(self.plan(record))
            elif record["type"] == "result":
                yield from self.results(record)
            elif record["type"] == "end":
                yield line_of(record)

    def inventory(self) -> Iterator[str]:
        ranks = [record for record in self.records if record["type"] == "rank"]
        for copy in range(self.copies):
            for index, host in enumerate(self.hosts):
                gpus = [{**gpu, "uuid": f"{gpu['uuid'][:-4]}{copy:04x}"} for gpu in host.get("gpus", [])]
                own = [rank + copy * len(ranks) for rank in host["ranks"]]
                yield line_of({**host, "name": f"node{copy * len(self.hosts) + index + 1}", "gpus": gpus, "ranks": own})
        for copy in range(self.copies):
            for rank in ranks:
                host_number = rank["host"] + copy * len(self.hosts)
                yield line_of({**rank, "rank": rank["rank"] + copy * len(ranks), "host": host_number})

    def plan(self, record: Record) -> Record:
        first = self.new_tasks[-1].stop if self.new_tasks else 0
        tasks: list[list[int]] = []
        for test, *hosts in record["tasks"]:
            copies = [[host + copy * len(self.hosts) for host in hosts] for copy in range(self.copies)]
            if len(hosts) > 2:
                copies = [[host for copy in copies for host in copy]]
            self.new_tasks.append(range(first + len(tasks), first + len(tasks) + len(copies)))
            tasks += [[test, *copy] for copy in copies]
        retests = [
            pair
            for again, task in record.get("retests", [])
            for pair in zip(self.new_tasks[again], self.new_tasks[task], strict=False)
        ]
        return {**record, "first": first, "tasks": tasks, "retests": retests}

    def results(self, record: Record) -> Iterator[str]:
        before, after = line_of({**record, "task": "@"}).rsplit('"@"', 1)
        for copy, task in enumerate(self.new_tasks[record["task"]]):
            if "suspects" in record:
                suspects = [{**one, "host": one["host"] + copy * len(self.hosts)} for one in record["suspects"]]
                yield line_of({**record, "task": task, "suspects": suspects})
            else:
                yield f"{before}{task}{after}"


def repeat_run(source: Path, target: Path, hosts: int) -> tuple[int, int]:
    """Writes a journal of about `hosts` hosts, and returns how many hosts and results it has."""
    with (source / "journal.jsonl").open() as journal:
        records = [json.loads(line) for line in journal]
    small = sum(record["type"] == "host" for record in records)
    repeater = Repeater(records, max(1, round(hosts / small)))
    target.mkdir(parents=True, exist_ok=True)
    with (target / "journal.jsonl").open("w") as journal:
        journal.writelines(repeater.lines())
    return repeater.copies * small, repeater.new_tasks[-1].stop


def measure(output: Path, *command: str | Path) -> str:
    with output.open("w") as file:
        start = time.monotonic()
        process = subprocess.Popen(command, stdout=file)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
    if os.waitstatus_to_exitcode(status) not in (0, 1, 3):
        raise SystemExit(f"{' '.join(map(str, command))} failed")
    return (
        f"{seconds:6.2f} s ({usage.ru_utime + usage.ru_stime:5.2f} s of CPU), {usage.ru_maxrss / 1024:4.0f} MiB, "
        f"{os.path.getsize(output) / 1e6:7.2f} MB written"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--hosts", type=int, nargs="+", default=[104, 1024])
    parser.add_argument("--formats", nargs="+", default=["text", "json", "html"])
    parser.add_argument("--binary", type=Path, default=Path("build/shakedown"))
    parser.add_argument("--keep", type=Path, help="leave the large runs in this directory")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for wanted in arguments.hosts:
            run = (arguments.keep or Path(scratch)) / str(wanted)
            hosts, results = repeat_run(arguments.run, run, wanted)
            print(f"{hosts} hosts, {results} results, {os.path.getsize(run / 'journal.jsonl') / 1e6:.0f} MB of journal")
            # The first report also writes report.json and report.html, as after a killed run.
            for label, name in [("rebuild", "text"), *((name, name) for name in arguments.formats)]:
                figures = measure(run / f"output.{name}", arguments.binary, "report", run, "--format", name)
                print(f"  {label:10} {figures}", flush=True)


if __name__ == "__main__":
    main()
