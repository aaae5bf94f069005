//! Scenarios, moved in time, and what `replay` makes of them.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::rig::fleet::START;
use crate::support::stallwatch;

#[expect(clippy::disallowed_methods, reason = "the service under test runs on the wall clock")]
pub fn now() -> Timestamp {
    Timestamp::now()
}

pub fn scenario(name: &str) -> Vec<String> {
    let path = format!("{}/tests/data/scenarios/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap().lines().map(String::from).collect()
}

pub fn timestamp(entry: &str) -> Timestamp {
    serde_json::from_str::<Value>(entry).unwrap()["timestamp"].as_str().unwrap().parse().unwrap()
}

/// The same story in another project, beginning at `start` and going `speed` times as fast.
pub fn retold(entries: &[String], project: &str, start: Timestamp, speed: i32) -> Vec<String> {
    static TIMES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(\d{4}-\d\d-\d\dT[\d:.]+Z)"|(Time":"?)(\d{10})"#).unwrap());
    let start = Timestamp::from_second(start.as_second()).unwrap();
    let moved = |time: Timestamp| start + time.duration_since(START) / speed;
    let replace = |found: &Captures<'_>| match found.get(1).map(|text| text.as_str()) {
        Some(text) if text.contains('.') => format!("\"{:.6}\"", moved(text.parse().unwrap())),
        // Kubernetes Events have whole seconds.
        Some(text) => format!("\"{:.0}\"", moved(text.parse().unwrap())),
        None => {
            let time = Timestamp::from_second(found[3].parse().unwrap()).unwrap();
            format!("{}{}", &found[2], moved(time).as_second())
        }
    };
    let retell =
        |entry: &String| TIMES.replace_all(entry, replace).replace("example-prod", project);
    entries.iter().map(retell).collect()
}

/// The `lateness` that puts a caught-up service's watermark at `watermark`, from where it moves
/// on with the clock. It lets a test release an old story piece by piece, with nothing late.
pub fn lateness_for(watermark: Timestamp) -> String {
    format!("lateness = '{}s'\n", now().duration_since(watermark).as_secs())
}

pub fn minutes(count: i64) -> SignedDuration {
    SignedDuration::from_mins(count)
}

/// What `replay --format json` prints.
pub fn replay(entries: &[String], flags: &[&str]) -> Value {
    stallwatch(&[&["replay", "-", "--format", "json"], flags].concat(), entries.join("\n")).json()
}

/// The incidents that fired, by id, with the fields that both `replay` and an alert have.
pub fn fired(incidents: &[Value]) -> Vec<Value> {
    const FIELDS: [&str; 9] = [
        "id",
        "cause",
        "severity",
        "workloads",
        "started_at",
        "fired_at",
        "resolved_at",
        "resolution",
        "summary",
    ];
    let shared = |incident: &Value| FIELDS.map(|field| (field, incident[field].clone()));
    let fired = incidents.iter().filter(|incident| !incident["fired_at"].is_null());
    let mut fired = Vec::from_iter(fired.map(|incident| Value::from_iter(shared(incident))));
    fired.sort_by_key(|incident| incident["id"].to_string());
    fired
}

pub fn fired_in_replay(entries: &[String], flags: &[&str]) -> Vec<Value> {
    fired(replay(entries, flags)["incidents"].as_array().unwrap())
}

/// A story's clusters fall silent at its end, which a live service goes on to notice.
pub const SILENCE_IS_EXPECTED: &str =
    "[[policy.rule]]\nmatch = { cause = 'logs_missing' }\nmute = true\n";
