//! What the targets under fuzz/ call: a function for each of our parsers, which panics on a fault.
#![expect(clippy::unwrap_used, reason = "a panic is how a fuzzer learns of a fault")]

use std::io::Write;
use std::sync::{Arc, LazyLock};

use serde_json::Value;

use crate::classify::Classifier;
use crate::engine::{Engine, Options};
use crate::entry::{self, Decoder, LogEntry, Raw};
use crate::model::{Observing, Span, codec, thousandths};
use crate::pipeline::{self, Rules, Settings};
use crate::source::file::FileReader;
use crate::wire::VerdictJson;
use crate::{explain, message};

static RULES: LazyLock<Rules> = LazyLock::new(|| Rules::load(None).unwrap());

/// Our JSON parser reads what serde_json does, and passes over exactly one value.
pub fn json(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    let expected = serde_json::from_str::<Value>(text).ok();
    assert_eq!(entry::parse_json::<Value>(text), expected);
    if expected.is_some() {
        assert_eq!(entry::parse_json::<Raw<'_>>(text).unwrap().json(), text.trim_ascii());
    }
}

/// One record through the wrappers, the prefilter, the classifier, the codec and the engine.
pub fn entry(bytes: &[u8]) {
    entry::received_at(bytes);
    let mut signals = Vec::new();
    _ = Classifier::new(Arc::clone(&RULES.policy)).classify(bytes, &mut signals);
    assert_eq!(codec::decode_signals(&codec::encode_signals(&signals).unwrap()).unwrap(), signals);
    let options =
        Options { durable: true, windows: true, observations: Observing::Counts, ..Options::PLAIN };
    let mut engine = Engine::new(Arc::clone(&RULES.policy), options);
    signals.iter().for_each(|signal| engine.apply_in_order(signal));
    engine.save().unwrap();

    // A BigQuery row has other names, and so reads differently.
    if let Ok(expected) = serde_json::from_slice::<LogEntry<'_>>(bytes)
        && let Ok(Some((_, decoded))) = Decoder::new(|_| false).decode(bytes)
        && !expected.log_name.is_empty()
    {
        assert_eq!(decoded.log_name, expected.log_name);
        assert!(decoded == expected || entry::is_row(str::from_utf8(bytes).unwrap()));
    }
}

/// A file in any form that `replay` reads.
pub fn export(bytes: &[u8]) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    let reader = FileReader::open(&[file.path().display().to_string()]);
    let mut classifier = Classifier::new(Arc::clone(&RULES.policy));
    for records in reader.unwrap().filter_map(|batch| batch.ok()?.records) {
        _ = records.for_each(&mut |mark, record| {
            if record.and_then(|bytes| classifier.classify(bytes, &mut Vec::new())).is_err() {
                records.locate(mark);
            }
        });
    }
}

/// An Event's reason, a tab, and a message from the scheduler, the autoscaler, Compute or Warden.
pub fn message(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (reason, text) = text.split_once('\t').unwrap_or(("FailedScheduling", &text));
    message::event(reason, text);
    message::message_id(reason, &Vec::from_iter(text.split('\t')));
    message::scheduler_log(text);
    message::compute_error(text);
    message::denial(text);
    thousandths(text);
}

/// Text that someone pasted into `explain`.
pub fn paste(bytes: &[u8]) {
    for verdict in explain::explain(bytes, &RULES.policy).verdicts {
        VerdictJson::new(&verdict, &RULES.catalog);
    }
}

/// A pipeline file, with its variables and its durations.
pub fn pipeline(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    _ = text.parse::<Span>();
    _ = pipeline::file::parse::<Settings>(
        &text,
        &|name| (name.len() > 3).then(|| name.to_owned()),
        |_| (),
    );
}

/// Signals as the store, the sort spill and Kafka hold them.
pub fn signals(bytes: &[u8]) {
    if let Ok(signals) = codec::decode_signals(bytes) {
        let again = codec::decode_signals(&codec::encode_signals(&signals).unwrap()).unwrap();
        assert_eq!(again, signals);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_target_takes_the_demo_log() {
        use super::{entry, export, json, message, paste, pipeline, signals};
        for line in include_str!("../pipelines/demo.jsonl").lines().step_by(10) {
            for target in [json, entry, export, message, paste, pipeline, signals] {
                target(line.as_bytes());
            }
        }
    }
}
