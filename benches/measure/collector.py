"""The OpenTelemetry Collector as a peer: it parses the same entries, and counts them by cause.

It neither deduplicates nor tracks pods. It parses only what a substring search says may be ours.
"""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from fleet.entries import Json

from .bench import ROOT, Bench, BenchError, Log, per_cpu_second, report
from .running import Running

CAUSES = (
    r"(?P<cause>Insufficient \\w+|in backoff|max [a-z, ]+ reached|denied by [a-z-]+|selector|taint)"
)
KEYS = ("cluster", "namespace", "kind", "cause")


@dataclass(frozen=True)
class Input:
    receiver: Json
    processors: Json


def transform(*groups: Json) -> Json:
    return {"error_mode": "silent", "log_statements": list(groups)}


FIND_CAUSE = {
    "conditions": ['log.attributes["text"] != nil'],
    "statements": [
        f'set(log.attributes["cause"], ExtractPatterns(log.attributes["text"], "{CAUSES}")["cause"])'
    ],
}


def from_file(log: Log) -> Input:
    """The receiver's own operators spare it from copying each parsed entry into the pipeline."""
    may_be_ours = (
        'body contains "/logs/events" or body contains "autoscaler-visibility" '
        'or (body contains "%2Factivity" and not (body contains ".leases."))'
    )
    fields = {
        "cluster": "body.resource.labels.cluster_name",
        "namespace": "body.resource.labels.namespace_name",
        "kind": "body.jsonPayload?.reason ?? body.protoPayload?.methodName",
        "text": "body.jsonPayload?.message ?? body.protoPayload?.status?.message",
    }
    operators = [
        {"type": "router", "routes": [{"expr": may_be_ours, "output": "parse"}], "default": "drop"},
        {"type": "json_parser", "id": "parse", "parse_to": "body"},
        *(
            {"type": "add", "id": key, "field": f"attributes.{key}", "value": f"EXPR({value})"}
            for key, value in fields.items()
        ),
        {"type": "remove", "id": "drop", "field": "body"},
    ]
    settings = {"include": [str(log.path)], "start_at": "beginning", "include_file_name": False}
    return Input(
        {"file_log": settings | {"operators": operators}},
        {"batch": {}, "transform": transform(FIND_CAUSE)},
    )


def from_kafka(brokers: str, topic: str) -> Input:
    """Each record comes with a resource of its own, and is counted alone unless they are merged."""
    fields = [
        ("cluster", '["resource"]["labels"]["cluster_name"]'),
        ("namespace", '["resource"]["labels"]["namespace_name"]'),
        ("kind", '["jsonPayload"]["reason"]'),
        ("kind", '["protoPayload"]["methodName"]'),
        ("text", '["jsonPayload"]["message"]'),
        ("text", '["protoPayload"]["status"]["message"]'),
    ]
    parse = [
        "set(log.cache, ParseJSON(log.body))",
        *(
            f'set(log.attributes["{key}"], log.cache{path}) where log.cache{path} != nil'
            for key, path in fields
        ),
    ]
    settings = {
        "brokers": [brokers],
        "logs": {"topics": [topic], "encoding": "text"},
        "initial_offset": "earliest",
    }
    return Input(
        {"kafka": settings},
        {
            "batch": {},
            "groupbyattrs": {},
            "transform": transform({"statements": parse}, FIND_CAUSE),
        },
    )


def counts(path: Path) -> tuple[int, int]:
    """How many entries it has counted, and how many of them with a cause."""
    total = with_cause = 0
    if not path.exists():
        return 0, 0
    with path.open() as lines:
        requests = (json.loads(line) for line in lines if line.endswith("\n"))
        for resource in (one for request in requests for one in request["resourceMetrics"]):
            for point in resource["scopeMetrics"][0]["metrics"][0]["sum"]["dataPoints"]:
                labels = {one["key"]: one["value"] for one in point["attributes"]}
                total += int(point["asInt"])
                with_cause += int(point["asInt"]) * (labels["cause"].get("stringValue", "-") != "-")
    return total, with_cause


def compare(bench: Bench, log: Log, source: Input, our_cpu_seconds: float) -> None:
    program, folder = bench.folder / "collector", bench.scratch()
    subprocess.check_call(["go", "build", "-o", program, "."], cwd=ROOT / "benches/collector")
    attributes = [{"key": key, "default_value": "-"} for key in KEYS]
    logs = {"receivers": list(source.receiver), "processors": list(source.processors)}
    config = {
        "receivers": source.receiver,
        "processors": source.processors,
        "connectors": {"count": {"logs": {"entries": {"attributes": attributes}}}},
        "exporters": {"file": {"path": "counts.jsonl", "flush_interval": "200ms"}},
        "service": {
            "pipelines": {
                "logs": logs | {"exporters": ["count"]},
                "metrics": {"receivers": ["count"], "exporters": ["file"]},
            }
        },
    }
    (folder / "config.json").write_text(json.dumps(config))
    # It may use more memory to collect garbage less often.
    with Running([program, "--config=file:config.json"], folder, {"GOGC": "400"}) as peer:
        used = peer.cpu_seconds_until(lambda: counts(folder / "counts.jsonl")[0] >= log.entries)
    if counts(folder / "counts.jsonl")[1] == 0:
        raise BenchError("the Collector found no cause")
    ratio = used / our_cpu_seconds
    report("OpenTelemetry Collector", per_cpu_second(log.entries, used))
    report("our rate over the Collector's", f"{ratio:.1f}", "10", met=ratio >= 10)
