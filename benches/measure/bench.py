"""What every measurement needs: the programs, the logs, a stopwatch and a way to print."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fleet import logs
from fleet.entries import Json

ROOT = Path(__file__).resolve().parents[2]
Command = Sequence[str | Path]


class BenchError(Exception):
    """A program failed, or gave a wrong result."""


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_mebibytes: float
    output: str


def on_cores(count: int, command: Command) -> Command:
    cores = sorted(os.sched_getaffinity(0))[:count]
    return ["taskset", "--cpu-list", ",".join(map(str, cores)), *command]


def timed(command: Command, cores: int = 2) -> Usage:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        process = subprocess.Popen(on_cores(cores, command), stdout=output, stderr=errors)
        _, status, used = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise BenchError(f"{command[0]} failed:\n{errors.read()[-2000:]}")
        return Usage(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, output.read())


def report(what: str, figure: str, target: str = "", *, met: bool = True) -> None:
    verdict = f"target {target}: {'met' if met else 'MISSED'}" if target else ""
    print(f"  {what:44}{figure:34}{verdict}".rstrip(), flush=True)


@dataclass(frozen=True)
class Log:
    path: Path
    entries: int
    planted: list[Json]

    def __str__(self) -> str:
        size = f"{self.path.stat().st_size / 1e6:,.0f} MB"
        return f"{size}, {self.entries:,} entries, {len(self.planted)} planted incidents"

    def check(self, replayed: str) -> None:
        """Exactly the planted incidents fire, and every entry is accounted for."""

        def name(incident: Json, workloads: list[str]) -> str:
            return f"{incident['cluster']} {incident['cause']} {sorted(workloads)}"

        result = json.loads(replayed)
        fired = sorted(
            name(one, ["{namespace}/{kind}/{name}".format(**held) for held in one["workloads"]])
            for one in result["incidents"]
            if one["fired_at"]
        )
        planted = sorted(name(one, one["workloads"]) for one in self.planted)
        if fired != planted:
            raise BenchError(
                f"{self.path}: {len(fired)} incidents fired for {len(planted)} planted; "
                f"only on one side: {sorted(set(fired) ^ set(planted))[:10]}"
            )
        if (result["summary"]["entries"], result["summary"]["invalid"]) != (self.entries, 0):
            raise BenchError(f"{self.path}: {self.entries} entries counted as {result['summary']}")


@dataclass
class Bench:
    folder: Path
    megabytes: int
    rounds: int
    duckdb_peer: Path

    @cached_property
    def _built(self) -> dict[str, Path]:
        cargo = ["cargo", "build", "--release", "--bins", "--bench", "yardsticks"]
        printed = subprocess.check_output(
            [*cargo, "--message-format=json-render-diagnostics"], cwd=ROOT
        )
        messages = [json.loads(line) for line in printed.splitlines()]
        programs = [message for message in messages if message.get("executable")]
        return {program["target"]["name"]: Path(program["executable"]) for program in programs}

    @property
    def stallwatch(self) -> Path:
        return self._built["stallwatch"]

    @property
    def yardsticks(self) -> Path:
        return self._built["yardsticks"]

    def log(self, mix: str, times: int = 1) -> Log:
        """Generated once for each size and each version of the generator."""
        sources = b"".join(path.read_bytes() for path in sorted(ROOT.glob("benches/fleet/*.py")))
        version, megabytes = hashlib.sha256(sources).hexdigest()[:8], self.megabytes * times
        path = self.folder / f"{mix}-{megabytes}-{version}.jsonl"
        if not logs.expectation_of(path).exists():
            print(f"generating {path}", file=sys.stderr)
            logs.write_fleet(path, mix, megabytes, seed=1)
        expected = json.loads(logs.expectation_of(path).read_text())
        return Log(path, expected["entries"], expected["fired"])

    def replay(self, log: Log, cores: int = 2) -> Usage:
        usage = timed([self.stallwatch, "replay", "--format", "json", log.path], cores)
        log.check(usage.output)
        return usage
