//! A story gives the same incidents in every form in which people save logs.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};

use crate::support::{Outcome, stallwatch};

const DEMO: &str = "pipelines/demo.jsonl";

fn entries_of(path: impl AsRef<Path>) -> Vec<Value> {
    let text = std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Replays a file whose name gives nothing away.
fn replay(content: impl AsRef<[u8]>) -> Outcome {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    stallwatch(&["replay", "--format", "json", file.path().to_str().unwrap()], "")
}

fn lines(entries: &[Value]) -> String {
    entries.iter().map(|entry| format!("{entry}\n")).collect()
}

fn indented(value: Value) -> String {
    serde_json::to_string_pretty(&value).unwrap()
}

fn each(entries: &[Value], reshape: impl Fn(&Value) -> Value) -> Vec<Value> {
    entries.iter().map(reshape).collect()
}

fn base64(entry: &Value) -> String {
    BASE64_STANDARD.encode(entry.to_string())
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// As Windows PowerShell's `>` writes it.
fn utf_16(text: &str) -> Vec<u8> {
    let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn yaml(entries: &[Value]) -> String {
    let document = |entry| format!("---\n{}", serde_saphyr::to_string(entry).unwrap());
    entries.iter().rev().map(document).collect()
}

fn csv(entries: &[Value], delimiter: u8, spell_time: fn(&str) -> String) -> String {
    fn flatten(path: &str, value: &Value, cells: &mut BTreeMap<String, String>) {
        match value {
            Value::Object(fields) => fields.iter().for_each(|(key, value)| {
                flatten(format!("{path}.{key}").trim_start_matches('.'), value, cells);
            }),
            Value::Null => {}
            Value::String(text) => drop(cells.insert(path.to_owned(), text.clone())),
            other => drop(cells.insert(path.to_owned(), other.to_string())),
        }
    }
    let mut rows = vec![BTreeMap::new(); entries.len()];
    for (entry, row) in entries.iter().zip(&mut rows) {
        flatten("", entry, row);
        row.insert("timestamp".to_owned(), spell_time(&row["timestamp"]));
    }
    let header: BTreeSet<&String> = rows.iter().flat_map(BTreeMap::keys).collect();
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    writer.write_record(&header).unwrap();
    for row in &rows {
        writer
            .write_record(header.iter().map(|name| row.get(*name).map_or("", |cell| cell)))
            .unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

fn bigquery(entry: &Value) -> Value {
    fn lowercased(value: &Value) -> Value {
        let column = |key: &str| key.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_");
        match value {
            Value::Object(fields) => {
                fields.iter().map(|(k, v)| (column(k), lowercased(v))).collect()
            }
            Value::Array(items) => items.iter().map(lowercased).collect(),
            Value::Number(number) => number.as_f64().into(),
            other => other.clone(),
        }
    }
    let mut row = json!({"textPayload": null, "operation": null, "httpRequest": null});
    for (key, value) in entry.as_object().unwrap() {
        match key.as_str() {
            "jsonPayload" | "labels" => row[key] = lowercased(value),
            "timestamp" | "receiveTimestamp" => {
                row[key] = value.as_str().unwrap().replace('T', " ").replace('Z', " UTC").into();
            }
            "protoPayload" => {
                let column = |(key, value): (&String, &Value)| match key.as_str() {
                    "request" | "response" => (format!("{key}Json"), value.to_string().into()),
                    _ => (key.clone(), value.clone()),
                };
                let columns: Map<_, _> = value.as_object().unwrap().iter().map(column).collect();
                row["protopayload_auditlog"] = columns.into();
            }
            _ => row[key] = value.clone(),
        }
    }
    row
}

fn forms(entries: &[Value]) -> Vec<(&'static str, Vec<u8>)> {
    let newest_first: Value = entries.iter().rev().cloned().collect();
    let (older, newer) = entries.split_at(entries.len() / 2);
    let pages = [json!({"entries": older, "nextPageToken": "a"}), json!({"entries": newer})];
    let pushed =
        each(entries, |entry| json!({"message": {"data": base64(entry)}, "subscription": "s"}));
    let pulled = each(entries, |entry| json!({"ackId": "a", "message": {"data": base64(entry)}}));
    let bridged =
        each(entries, |entry| json!({"schema": {}, "payload": {"message": base64(entry)}}));
    let dotted = |time: &str| {
        format!("{}.{}.{} {}", &time[8..10], &time[5..7], &time[..4], time[11..].replace('Z', ""))
    };
    let spreadsheet = format!("\u{feff}Outage;;\r\n;;\r\n{};;\r\n", csv(entries, b';', dotted));
    vec![
        ("CRLF and blank lines", lines(entries).replace('\n', "\r\n\r\n").into()),
        ("byte order mark", format!("\u{feff}{}", lines(entries)).into()),
        ("gcloud JSON", indented(newest_first.clone()).into()),
        ("gcloud JSON in UTF-16", utf_16(&indented(newest_first.clone()))),
        ("gcloud YAML", yaml(entries).into()),
        ("gcloud YAML in UTF-16", utf_16(&yaml(entries))),
        ("an array on one line", newest_first.to_string().into()),
        ("indented objects", entries.iter().cloned().map(indented).collect::<String>().into()),
        ("entries.list", indented(json!({"entries": entries})).into()),
        ("entries.list pages", lines(&pages).into()),
        ("CSV", csv(entries, b',', str::to_owned).into()),
        ("CSV from a spreadsheet", spreadsheet.into()),
        ("BigQuery", lines(&each(entries, bigquery)).into()),
        ("BigQuery as an array", indented(each(entries, bigquery).into()).into()),
        ("Pub/Sub push", lines(&pushed).into()),
        ("Pub/Sub pull", indented(json!({"receivedMessages": pulled})).into()),
        ("Kafka bridge", lines(&bridged).into()),
        ("gzip of two members", [gzip(&lines(older)), gzip(&lines(newer))].concat()),
        ("zstd", zstd::encode_all(lines(entries).as_bytes(), 1).unwrap()),
    ]
}

#[test]
fn every_form_gives_the_same_incidents() {
    let scenarios =
        ["quota-behind-backoff", "replicaset-pods-denied", "denials-that-are-not-incidents"];
    let scenarios = scenarios.map(|name| format!("tests/data/scenarios/{name}.jsonl"));
    for story in scenarios.iter().map(String::as_str).chain([DEMO]) {
        let entries = entries_of(story);
        let expected = replay(lines(&entries)).json();
        assert_ne!(expected["summary"]["classified"], 0);
        for (form, content) in forms(&entries) {
            let found = replay(content).json();
            assert_eq!(found["summary"], expected["summary"], "{story} as {form}");
            assert_eq!(found["incidents"], expected["incidents"], "{story} as {form}");
        }
    }
}

#[test]
fn a_folder_a_glob_and_a_pipe_give_the_same_incidents() {
    let (entries, folder) = (entries_of(DEMO), tempfile::tempdir().unwrap());
    let expected = replay(lines(&entries)).json();
    let (first, second) = entries.split_at(40);
    std::fs::create_dir(folder.path().join("later")).unwrap();
    std::fs::write(folder.path().join("a.log"), yaml(first)).unwrap();
    std::fs::write(folder.path().join("later/b.log"), gzip(&lines(second))).unwrap();
    std::fs::write(folder.path().join("notes.txt"), "Ask about the quota.\n").unwrap();

    let folder = folder.path().to_str().unwrap();
    for source in [folder, &format!("{folder}/**/*.log"), "-"] {
        let outcome = stallwatch(&["replay", "--format", "json", source], gzip(&yaml(&entries)));
        assert_eq!(outcome.json()["incidents"], expected["incidents"], "{source}");
        assert_eq!(outcome.json()["summary"], expected["summary"], "{source}");
        assert_eq!(outcome.stderr.contains("notes.txt"), source == folder, "{}", outcome.stderr);
    }
}

#[test]
fn kubectl_events_give_the_same_verdict_though_they_name_no_cluster() {
    let entries = entries_of("tests/data/scenarios/selector-never-matches.jsonl");
    // The API server keeps one Event for each pod and reason, and moves its last time on.
    let mut events = BTreeMap::<String, Value>::new();
    for event in entries.iter().map(|entry| &entry["jsonPayload"]).filter(|e| e["kind"] == "Event")
    {
        let key = format!("{} {}", event["involvedObject"]["name"], event["reason"]);
        let kept = events.entry(key).or_insert_with(|| event.clone());
        kept["firstTimestamp"] = kept["metadata"]["creationTimestamp"].clone();
        kept["lastTimestamp"] = event["lastTimestamp"].clone();
    }
    let events: Vec<Value> = events.into_values().collect();
    let list = json!({"apiVersion": "v1", "items": events, "kind": "List", "metadata": {}});

    let expected = replay(lines(&entries)).json();
    for content in [serde_saphyr::to_string(&list).unwrap(), indented(list), lines(&events)] {
        let found = replay(content).json();
        assert_eq!(found["incidents"].as_array().unwrap().len(), 1);
        for field in ["cause", "workloads", "started_at", "fired_at"] {
            assert_eq!(found["incidents"][0][field], expected["incidents"][0][field], "{field}");
        }
    }
}

#[test]
fn a_cut_off_file_gives_what_it_holds_and_a_warning() {
    let entries = entries_of(DEMO);
    let forms = forms(&entries).into_iter().chain([("JSON Lines", lines(&entries).into())]);
    // zstd gives nothing of a block until it has all of it, and the demo fills few blocks.
    for (form, content) in forms.filter(|(form, _)| *form != "zstd") {
        let outcome = replay(&content[..content.len() * 3 / 4]);
        let summary = &outcome.json()["summary"];
        assert!(
            summary["classified"].as_u64() > Some(entries.len() as u64 / 2),
            "{form}: {summary}"
        );
        assert!(summary["invalid"].as_u64() <= Some(1), "{form}: {summary}");
        assert!(outcome.stderr.contains("is cut off"), "{form}: {}", outcome.stderr);
    }
}

#[test]
fn yaml_from_a_ticket_loses_nothing_to_its_code_fence() {
    let entries = entries_of(DEMO);
    let fenced = replay(format!("```yaml\n{}```\n", yaml(&entries))).json();
    assert_eq!(fenced["summary"]["classified"], entries.len());
    assert_eq!(fenced["incidents"], replay(lines(&entries)).json()["incidents"]);
}

#[test]
fn a_table_without_its_messages_says_so() {
    let whole = csv(&entries_of(DEMO), b',', str::to_owned);
    assert_eq!(replay(&whole).stderr, "");
    let renamed = replay(whole.replacen("jsonPayload.message", "notes", 1));
    assert!(renamed.stderr.contains("has no column jsonPayload.message"), "{}", renamed.stderr);
}

#[test]
fn what_cannot_be_read_without_a_guess_says_why() {
    let entries = entries_of(DEMO);
    let cases: [(Vec<u8>, &str); 3] = [
        (
            csv(&entries, b',', |time| format!("03/01/2026 {}", &time[11..19])).into(),
            "line 2: the timestamp \"03/01/2026 10:00:00\" could have the day or the month first",
        ),
        (csv(&entries, b',', |time| time[..16].replace('T', " ")).into(), "has lost its seconds"),
        (b"PK\x03\x04".into(), "save it as CSV"),
    ];
    for (content, advice) in cases {
        let outcome = replay(content);
        assert_eq!(outcome.code, Some(1));
        assert!(outcome.stderr.contains(advice), "{}", outcome.stderr);
    }
}
