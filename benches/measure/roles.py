"""What an entry costs a classifier, and a signal a correlator, its topic and PostgreSQL."""

import os
import re
import subprocess
from pathlib import Path

from .bench import Bench, BenchError, per_cpu_second, report
from .running import Service
from .streams import kafka_backlog, kafka_source

TOPIC = "signals"
# A partition that has been read to its end counts as now.
CAUGHT_UP_SECONDS = 10


def logged_bytes(bench: Bench) -> int:
    """How much PostgreSQL has written to its write-ahead log."""
    psql = [bench.server("postgres_psql"), f"{bench.server('postgres_admin')}/postgres", "-XAtc"]
    return int(subprocess.check_output([*psql, "SELECT pg_current_wal_lsn() - '0/0'"]))


def database_cpu_seconds(bench: Bench) -> float:
    """Of the server and its sessions, those that have ended included."""
    server = (bench.servers_folder / "postgres/process").read_text().split()[0]
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if server in (path.parent.name, fields[1]):
            ticks += sum(map(int, fields[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def measure(bench: Bench) -> None:
    """One after the other, so that neither waits for the other's work."""
    log = bench.log("filtered")
    source, signals = kafka_backlog(bench, "entries", log), kafka_source(bench, TOPIC)
    del signals["type"]
    stateless = {"[signals]": signals, "[store]": None, "[[sink]]": None}
    shared = {
        "[signals]": signals,
        "[store]": {"url": f"{bench.server('postgres_admin')}/postgres"},
    }
    logged, served = logged_bytes(bench), database_cpu_seconds(bench)

    with Service(bench, source, role="classifier", tables=stateless) as classifier:
        classifier.wait_until(classifier.is_ready)
        classifying = classifier.cpu_seconds_until(
            lambda: (
                classifier.total("stallwatch_batch_duration_seconds_count") > 0
                and classifier.total("stallwatch_source_lag_seconds") < CAUGHT_UP_SECONDS
            )
        )
        rest = log.entries - classifier.total("stallwatch_entries_total")
        with Service(bench, None, role="correlator", tables=shared) as correlator:
            correlating = correlator.cpu_seconds_until(
                lambda: correlator.total("stallwatch_entries_total") >= rest
            )
            peaks = [service.mebibytes("VmHWM") for service in (classifier, correlator)]
            logged, served = logged_bytes(bench) - logged, database_cpu_seconds(bench) - served
    log.check([one for one in correlator.incidents() if one["cause"] != "logs_missing"])

    written = re.search(r"(\d+) signals written", (classifier.folder / "log").read_text())
    if not written:
        raise BenchError("the classifier did not say how many signals it wrote")
    count = int(written[1])
    files = bench.servers_folder.glob(f"kafka/data/{TOPIC}-*/*.log")
    print(f"two roles on Kafka and PostgreSQL, filtered: {log}; {count:,} signals")
    report("classifier", per_cpu_second(log.entries, classifying))
    report("correlator", f"{count / correlating:,.0f} signals per CPU second")
    report("PostgreSQL", f"{count / served:,.0f} signals per CPU second")
    report("the topic", f"{sum(file.stat().st_size for file in files) / count:.0f} bytes a signal")
    report("PostgreSQL's write-ahead log", f"{logged / count:.0f} bytes a signal")
    report("peak memory of each role", f"{peaks[0]:.0f} MiB, {peaks[1]:.0f} MiB")
