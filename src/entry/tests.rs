//! The fast paths against plain serde_json, and what each kind of record counts as.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use fastrand::Rng;
use serde_json::{Value, json};

use super::*;
use crate::classify::Classifier;
use crate::policy::{Policy, PolicySettings};

const EVENT: &str = r#"{"logName":"projects/p/logs/events","timestamp":"2026-03-01T10:00:00Z",
 "receiveTimestamp":"2026-03-01T10:00:02Z","insertId":"???>>>",
 "jsonPayload":{"reason":"FailedScheduling","involvedObject":{"kind":"Pod"}}}"#;

/// The names and values that the prefilter looks for, and the bytes that the scanner does.
const LOOK_ALIKES: [&str; 15] = [
    "logName",
    "reason",
    "methodName",
    "receiveTimestamp",
    "projects/p/logs/stdout",
    "projects/p/logs/events",
    "Pulled",
    "2030-01-01T00:00:00Z",
    "io.k8s.coordination.v1.leases.update",
    r#""logName":"projects/p/logs/stdout""#,
    r#"}]"{["#,
    r"\",
    r#"\\\""#,
    "é\n\u{1f600}\u{1}",
    "",
];

fn scenario_entries() -> Vec<Value> {
    let pattern = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/scenarios/*.jsonl");
    let logs = glob::glob(pattern).unwrap().map(|path| std::fs::read_to_string(path.unwrap()));
    let text: String = logs.map(Result::unwrap).collect();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn random_value(rng: &mut Rng, depth: u32) -> Value {
    let word = |rng: &mut Rng| LOOK_ALIKES[rng.usize(..LOOK_ALIKES.len())];
    match rng.u32(..if depth == 0 { 5 } else { 8 }) {
        0 => [json!(null), json!(true), json!(-3), json!(2.5e-7), json!(u64::MAX)][rng.usize(..5)]
            .clone(),
        1 => word(rng).repeat(rng.usize(..70)).into(),
        2..5 => word(rng).into(),
        5 => (0..rng.u32(..4)).map(|_| random_value(rng, depth - 1)).collect(),
        _ => (0..rng.u32(..4)).map(|_| (word(rng), random_value(rng, depth - 1))).collect(),
    }
}

/// Writes JSON in one of the many ways that mean the same.
struct Scrambler {
    rng: Rng,
    /// One character in this many is escaped, and one gap in this many has white space.
    rarity: u32,
    text: String,
}

impl Scrambler {
    fn write(seed: u64, value: &Value) -> String {
        let mut rng = Rng::with_seed(seed);
        let rarity = [3, 50, 1000, u32::MAX][rng.usize(..4)];
        let mut scrambler = Self { rng, rarity, text: String::new() };
        scrambler.value(value);
        scrambler.text
    }

    fn token(&mut self, token: &str) {
        while self.rng.u32(..self.rarity) == 0 {
            self.text.push([' ', '\t', '\r', '\n'][self.rng.usize(..4)]);
        }
        self.text.push_str(token);
    }

    fn string(&mut self, text: &str) {
        self.token("\"");
        for character in text.chars() {
            let escaped = self.rng.u32(..self.rarity) == 0;
            match character {
                '/' if escaped => self.text.push_str("\\/"),
                '"' | '\\' if !escaped => self.text.extend(['\\', character]),
                ' '.. if !escaped => self.text.push(character),
                _ => {
                    for unit in character.encode_utf16(&mut [0; 2]) {
                        let digits = [format!("{unit:04x}"), format!("{unit:04X}")];
                        self.text.extend(["\\u", &digits[self.rng.usize(..2)]]);
                    }
                }
            }
        }
        self.text.push('"');
    }

    fn value(&mut self, value: &Value) {
        let (brackets, items): (_, Vec<_>) = match value {
            Value::String(text) => return self.string(text),
            Value::Array(items) => (["[", "]"], items.iter().map(|item| (None, item)).collect()),
            Value::Object(fields) => {
                let mut fields: Vec<_> =
                    fields.iter().map(|(key, item)| (Some(key), item)).collect();
                self.rng.shuffle(&mut fields);
                (["{", "}"], fields)
            }
            scalar => return self.token(&scalar.to_string()),
        };
        self.token(brackets[0]);
        for (index, (key, item)) in items.into_iter().enumerate() {
            self.token(if index > 0 { "," } else { "" });
            if let Some(key) = key {
                self.string(key);
                self.token(":");
            }
            self.value(item);
        }
        self.token(brackets[1]);
    }
}

#[test]
fn entries_of_ours_decode_as_serde_json_reads_them_however_they_are_written() {
    let (entries, mut decoder) = (scenario_entries(), Decoder::new(|_| false));
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let mut entry = entries[rng.usize(..entries.len())].clone();
        let payload = if entry["jsonPayload"].is_null() { "protoPayload" } else { "jsonPayload" };
        entry["extra"] = random_value(&mut rng, 3);
        entry[payload]["extra"] = json!({
            LOOK_ALIKES[rng.usize(..4)]: LOOK_ALIKES[rng.usize(4..9)],
            "more": random_value(&mut rng, 3),
        });
        let text = Scrambler::write(seed, &entry);

        let expected: LogEntry<'_> = serde_json::from_str(&text).unwrap();
        assert_eq!(json::parse_common::<LogEntry<'_>>(&text).as_ref(), Some(&expected), "{text}");
        let decoded = decoder.decode(text.as_bytes()).unwrap();
        assert_eq!(decoded.map(|(_, entry)| entry), Some(expected), "seed {seed}: {text}");
        let received = entry["receiveTimestamp"].as_str().map(|time| time.parse().unwrap());
        assert_eq!(received_at(text.as_bytes()), received, "seed {seed}: {text}");
    }
}

/// Request bodies and visibility events are parsed only once a classifier asks for them.
#[test]
fn entries_give_the_same_signals_however_they_are_written() {
    let policy = Policy::new(&PolicySettings::default()).unwrap();
    let mut classifier = Classifier::new(policy.into());
    let mut signals_of = |text: String| {
        let mut signals = Vec::new();
        classifier.classify(text.as_bytes(), &mut signals).unwrap();
        signals
    };
    let (entries, mut compared) = (scenario_entries(), 0);
    for (seed, entry) in (0..3000).zip(entries.iter().cycle()) {
        let expected = signals_of(entry.to_string());
        assert_eq!(signals_of(Scrambler::write(seed, entry)), expected, "seed {seed}: {entry}");
        compared += expected.len();
    }
    assert!(compared > 2000);
}

#[test]
fn entries_of_other_logs_are_ignored_whatever_they_quote() {
    let (entries, mut decoder) = (scenario_entries(), Decoder::new(|_| false));
    for (seed, ours) in (0..1000).zip(entries.iter().cycle()) {
        let mut entry = json!({"logName": "projects/p/logs/stdout"});
        match seed % 2 {
            0 => entry["jsonPayload"] = ours.clone(),
            _ => entry["textPayload"] = ours.to_string().into(),
        }
        let text = Scrambler::write(seed, &entry);
        assert_eq!(decoder.decode(text.as_bytes()), Ok(None), "seed {seed}: {text}");
    }
}

#[test]
fn a_record_decodes_alike_after_a_streak_of_ours() {
    let (entries, mut warm) = (scenario_entries(), Decoder::new(|_| false));
    let ours = entries[0].to_string();
    for seed in 0..3000 {
        let mut rng = Rng::with_seed(seed);
        let mut entry = entries[rng.usize(..entries.len())].clone();
        match rng.u32(..7) {
            0 => entry["jsonPayload"]["reason"] = "Pulled".into(),
            1 => entry["protoPayload"]["methodName"] = "io.k8s.core.v1.nodes.patch".into(),
            2 => entry["jsonPayload"] = json!({"nested": {"reason": "Pulled"}}),
            3 => entry["logName"] = "projects/p/logs/stdout".into(),
            4 => entry["resource"] = random_value(&mut rng, 2),
            _ => {}
        }
        let mut text = if rng.bool() { Scrambler::write(seed, &entry) } else { entry.to_string() };
        if rng.u32(..5) == 0 {
            text.remove(text.floor_char_boundary(rng.usize(..text.len())));
        }
        (0..9).for_each(|_| assert!(warm.decode(ours.as_bytes()).unwrap().is_some()));
        assert_eq!(warm.decode(text.as_bytes()), Decoder::new(|_| false).decode(text.as_bytes()));
    }
}

#[test]
fn any_value_parses_and_is_skipped_as_by_serde_json() {
    for seed in 0..3000 {
        let value = random_value(&mut Rng::with_seed(seed), 4);
        let text = Scrambler::write(seed, &value);
        assert_eq!(json::parse_common::<Value>(&text).unwrap(), value, "{text}");
        assert_eq!(json::parse_common::<Raw<'_>>(&text).unwrap().json(), text.trim(), "{text}");
    }
}

#[test]
fn damaged_json_is_judged_as_by_serde_json_wherever_it_is_read() {
    for seed in 0..10_000 {
        let mut rng = Rng::with_seed(seed);
        let mut text = Scrambler::write(seed, &random_value(&mut rng, 3));
        let at = text.floor_char_boundary(rng.usize(..text.len()));
        match rng.u32(..3) {
            0 => drop(text.remove(at)),
            1 => text
                .insert(at, rng.choice("{}[],:\"\\0-e.\n\0".chars().collect::<Vec<_>>()).unwrap()),
            _ => text.truncate(at),
        }
        let expected = serde_json::from_str::<Value>(&text).ok();
        assert_eq!(json::parse_common::<Value>(&text), expected, "{text}");
    }
}

#[test]
fn a_denial_passes_the_prefilter_on_any_resource_however_it_is_written() {
    let denials = [
        "GKE Warden authz [denied by managed-namespaces-limitation]: the namespace is managed",
        "GKEAutopilot authz: the namespace \"kube-system\" is managed",
        "admission webhook \"gkepolicy.common-webhooks.networking.gke.io\" denied the request",
    ];
    for seed in 0..600 {
        let entry = json!({
            "logName": "projects/p/logs/cloudaudit.googleapis.com%2Factivity",
            "protoPayload": {
                "methodName": "io.k8s.coordination.v1.leases.update",
                "status": {"message": denials[seed as usize % denials.len()]},
            },
        });
        assert_eq!(outcome(&Scrambler::write(seed, &entry)), "Activity");
    }
}

fn outcome(record: &str) -> String {
    match Decoder::new(|_| false).decode(record.as_bytes()) {
        Ok(Some((stream, _))) => format!("{stream:?}"),
        Ok(None) => "ignored".to_owned(),
        Err(invalid) => invalid.to_string(),
    }
}

#[test]
fn each_record_is_ours_or_ignored_or_invalid() {
    let audit = |method| {
        let log = "projects/p/logs/cloudaudit.googleapis.com%2Factivity";
        json!({"logName": log, "protoPayload": {"methodName": method}}).to_string()
    };
    let cases = [
        (format!("\u{feff} {EVENT}\r"), "Events"),
        (EVENT.replace("projects/p", "organizations/1"), "Events"),
        (EVENT.replace("projects/p", "projects/logs"), "Events"),
        (EVENT.replace("events", "container.googleapis.com/scheduler"), "Scheduler"),
        (EVENT.replace("FailedScheduling", "Pulled"), "ignored"),
        (audit("io.k8s.coordination.v1.leases.update"), "ignored"),
        (audit("io.k8s.core.v1.nodes.status.patch"), "ignored"),
        (audit("io.k8s.core.v1.pods.status.patch"), "Activity"),
        (
            audit("io.k8s.core.v1.pods.status.patch").replace("activity", "data_access"),
            "DataAccess",
        ),
        (audit("io.k8s.core.v1.pods.get").replace("activity", "data_access"), "ignored"),
        (EVENT.replace("events", "kubelet"), "ignored"),
        (audit("io.k8s.core.v1.pods.binding.create"), "Activity"),
        (audit("io.k8s.core.v1.services.create"), "Activity"),
        (audit("google.container.v1.nodes.Update"), "Activity"),
        (
            r#"{"logName":"projects\/p\/logs\/stdout","jsonPayload":{"message":{}}}"#.into(),
            "ignored",
        ),
        (r#"{"jsonPayload":{"logName":"projects/p/logs/events"},"resource":7}"#.into(), "ignored"),
        (r#"{"logName":{"a":1}}"#.into(), "ignored"),
        (r#"{"message":"hello"}"#.into(), "ignored"),
        ("{}".into(), "ignored"),
        ("[1]".into(), "it is not a JSON object"),
        ("\"secret\"".into(), "it is not a JSON object"),
        (String::new(), "it is not a JSON object"),
        ("{secret}".into(), "it does not parse as JSON at column 2"),
        (r#"{"logName":"projects/p/logs/stdout","textPay"#.into(), "it is cut short"),
        (r#"{"logName":"projects/p/logs/events","labels":{}"#.into(), "it is cut short"),
        (
            r#"{"logName":"projects/p/logs/events","resource":"secret"}"#.into(),
            "a field is repeated or has the wrong type at column 55",
        ),
        (
            r#"{"message":{"data":"c2VjcmV0"},"subscription":"s"}"#.into(),
            "it is a Pub/Sub or Kafka envelope with no JSON object in its body",
        ),
    ];
    for (record, expected) in cases {
        assert_eq!(outcome(&record), expected, "{record}");
    }
}

#[test]
fn kubelet_events_pass_when_a_rule_reads_their_reason() {
    let pulled = EVENT.replace("FailedScheduling", "Pulled");
    assert!(Decoder::new(|reason| reason == "Pulled").decode(pulled.as_bytes()).unwrap().is_some());
}

#[test]
fn every_wrapper_gives_its_entry_and_time() {
    let data = BASE64_STANDARD.encode(EVENT);
    let bridged = json!({"message": data, "logging.googleapis.com/timestamp": "2026"});
    let message = json!({"data": data, "attributes": {}, "messageId": "1"});
    let wrappers = [
        serde_json::from_str(EVENT).unwrap(),
        json!(data),
        json!({"schema": {"type": "bytes"}, "payload": data}),
        json!({"schema": {"type": "struct", "fields": [{"field": "message"}]}, "payload": bridged}),
        json!({"message": message, "subscription": "projects/p/subscriptions/s"}),
        json!({"ackId": "a", "message": {"data": BASE64_URL_SAFE_NO_PAD.encode(EVENT)}}),
        json!({"message": {"data": EVENT}}),
        bridged,
        message,
    ];
    for record in wrappers.map(|wrapper| wrapper.to_string()) {
        let expected = (Stream::Events, serde_json::from_str(EVENT).unwrap());
        assert_eq!(
            Decoder::new(|_| false).decode(record.as_bytes()),
            Ok(Some(expected)),
            "{record}"
        );
        assert_eq!(received_at(record.as_bytes()), "2026-03-01T10:00:02Z".parse().ok(), "{record}");
    }
}

#[test]
fn a_nested_receive_time_is_not_the_entrys() {
    let record = EVENT.replacen('{', r#"{"extra":{"receiveTimestamp":"2030-01-01T00:00:00Z"},"#, 1);
    assert_eq!(received_at(record.as_bytes()), "2026-03-01T10:00:02Z".parse().ok());
    assert_eq!(received_at(b"junk"), None);
}

#[test]
fn the_tally_names_the_commonest_logs() {
    let mut tally = LogTally::default();
    assert_eq!(tally.to_string(), "no entries");
    for logs in [["stdout", "a%2Fb", "stdout"], ["events", "stdout", "a%2Fb"]] {
        let mut decoder = Decoder::new(|_| false);
        for record in logs.map(|log| EVENT.replace("events", log)) {
            decoder.decode(record.as_bytes()).unwrap();
        }
        decoder.decode(b"{}").unwrap();
        tally.merge(decoder.tally());
    }
    assert_eq!(
        tally.to_string(),
        "stdout (3), a/b (2), events (1) and records with no logName (2)"
    );
    assert!(tally.has(Stream::Events) && !tally.has(Stream::Activity));
}
