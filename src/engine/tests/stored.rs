//! The records that each release wrote, which the engine must load without losing a field.
//!
//! Records hold Rust's field and variant names, and a renamed `Option` would load as `None` with no
//! error. So the engine writes every old record again, and the two are compared as plain MessagePack.
//! `tests/data/README.md` says how to add a release.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{OPTIONS, Service, policy_of, signals_of};
use crate::engine::state::REWRITE_LOADED;
use crate::engine::{Clocks, Engine, Restorer};
use crate::fixtures;
use crate::model::{Id, Name, Record, RecordKey, Time, codec};

/// The kind of record that holds signals. It is not MessagePack, and is never written twice.
const BUFFERED_SIGNALS: u8 = 13;

/// What a release's `records.zst` holds.
#[derive(Serialize, Deserialize)]
struct Fixture {
    clocks: Vec<u8>,
    /// The project, kind, cluster, id and bytes of each.
    records: Vec<(Name, u8, Id, Id, Vec<u8>)>,
}

struct Release {
    version: String,
    clocks: Vec<u8>,
    records: BTreeMap<RecordKey, Vec<u8>>,
}

impl Release {
    fn all() -> Vec<Self> {
        let all = Vec::from_iter(fixtures::versions().iter().map(|version| Self::read(version)));
        assert!(!all.is_empty());
        all
    }

    fn first() -> Self {
        Self::read("0.1.0")
    }

    fn read(version: &str) -> Self {
        let bytes = zstd::decode_all(fixtures::bytes(version, "records.zst").as_slice()).unwrap();
        let fixture: Fixture = codec::decode(&bytes).unwrap();
        let mut records = BTreeMap::new();
        for (project, table, cluster, id, bytes) in fixture.records {
            records.insert(RecordKey { project, table, cluster, id }, bytes);
        }
        Self { version: version.to_owned(), clocks: fixture.clocks, records }
    }

    fn restore(&self) -> Engine {
        let policy = fixtures::text(&self.version, "policy.toml");
        let mut restorer = Restorer::new(policy_of(&policy), OPTIONS);
        for (key, bytes) in &self.records {
            let loaded = restorer.load(&Record { key: key.clone(), value: Some(bytes.clone()) });
            loaded.unwrap_or_else(|error| panic!("{key:?}: {error}"));
        }
        restorer.finish(codec::decode(&self.clocks).unwrap()).unwrap()
    }

    /// Every record but the buffered signals.
    fn values(&self) -> impl Iterator<Item = (&RecordKey, Value)> {
        let named = self.records.iter().filter(|(key, _)| key.table != BUFFERED_SIGNALS);
        named.map(|(key, bytes)| (key, codec::decode(bytes).unwrap()))
    }
}

/// Any MessagePack that a record holds. JSON's values will not do, since some keys are numbers.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(untagged)]
enum Value {
    Nil,
    Bool(bool),
    Number(u64),
    Negative(i64),
    Text(String),
    List(Vec<Value>),
    Map(BTreeMap<Value, Value>),
}

impl Value {
    fn name(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            other => format!("{other:?}"),
        }
    }

    /// This value and all that are inside it.
    fn parts(&self) -> Vec<&Self> {
        let mut parts = vec![self];
        match self {
            Self::List(items) => parts.extend(items.iter().flat_map(Self::parts)),
            Self::Map(fields) => parts.extend(fields.values().flat_map(Self::parts)),
            _ => {}
        }
        parts
    }
}

/// Adds a line for each field of `old` that `new` lacks or has changed. `new` may have more.
fn find_losses(path: &str, old: &Value, new: &Value, losses: &mut BTreeSet<String>) {
    match (old, new) {
        (Value::Map(old), Value::Map(new)) => {
            for (key, old) in old {
                let path = format!("{path}.{}", key.name());
                match new.get(key) {
                    Some(new) => find_losses(&path, old, new, losses),
                    None => _ = losses.insert(format!("{path} is gone")),
                }
            }
        }
        (Value::List(old), Value::List(new)) if old.len() == new.len() => {
            for (old, new) in old.iter().zip(new) {
                find_losses(&format!("{path}[]"), old, new, losses);
            }
        }
        _ if old == new => {}
        _ => _ = losses.insert(format!("{path} was {old:?}, and is {new:?}")),
    }
}

#[test]
fn every_field_of_a_released_record_is_written_again_with_its_value() {
    for release in Release::all() {
        REWRITE_LOADED.set(true);
        let mut engine = release.restore();
        REWRITE_LOADED.set(false);
        let saved = engine.save().unwrap().into_iter();
        let written = BTreeMap::from_iter(saved.map(|record| (record.key, record.value)));

        let mut losses = BTreeSet::new();
        for (key, old) in release.values() {
            let Some(Some(bytes)) = written.get(key) else { panic!("{key:?} is gone") };
            let new = codec::decode(bytes).unwrap();
            find_losses(&format!("kind {}", key.table), &old, &new, &mut losses);
        }
        let clocks = codec::encode_record(&codec::decode::<Clocks>(&release.clocks).unwrap());
        let (old, new) = (codec::decode(&release.clocks), codec::decode(&clocks.unwrap()));
        find_losses("clocks", &old.unwrap(), &new.unwrap(), &mut losses);
        assert!(losses.is_empty(), "{}: {losses:#?}", release.version);
    }
}

#[test]
fn buffered_signals_that_had_not_applied_wait_again() {
    assert_eq!(Release::first().restore().buffered_signals(), 2);
}

#[test]
fn the_first_release_shows_every_kind_of_record_condition_and_scope() {
    let release = Release::first();
    let kinds = BTreeSet::from_iter(release.records.keys().map(|key| key.table));
    assert_eq!(kinds, BTreeSet::from_iter(1..=13));

    let variants_of = |field: &str| {
        let mut names = BTreeSet::new();
        for (_, record) in release.values() {
            for part in record.parts() {
                let Value::Map(fields) = part else { continue };
                match fields.get(&Value::Text(field.to_owned())) {
                    Some(Value::Map(variant)) => names.extend(variant.keys().map(Value::name)),
                    other => names.extend(other.map(Value::name)),
                }
            }
        }
        names
    };
    let conditions = "Denied NodeKept ScaleDownFailures Unhealthy LogsMissing Matched Threshold";
    for (field, variants) in
        [("kind", conditions), ("scope", "Cluster Workload Principal Threshold")]
    {
        let seen = variants_of(field);
        assert!(variants.split(' ').all(|variant| seen.contains(variant)), "{seen:?}");
    }
}

#[test]
fn the_second_release_shows_every_kind_of_record_that_it_added() {
    let release = Release::read("0.2.0");
    let kinds = BTreeSet::from_iter(release.records.keys().map(|key| key.table));
    assert_eq!(Vec::from_iter((14..=24).filter(|kind| !kinds.contains(kind))), [0; 0]);
}

#[test]
fn the_first_release_shows_every_field_with_a_value() {
    // A struct is known by the names of its fields.
    let mut has_value: BTreeMap<(String, Vec<Value>), bool> = BTreeMap::new();
    for (_, record) in Release::first().values() {
        for part in record.parts() {
            let Value::Map(fields) = part else { continue };
            for (name, value) in fields {
                let is_empty = match value {
                    Value::List(items) => items.is_empty(),
                    Value::Map(fields) => fields.is_empty(),
                    other => *other == Value::Nil,
                };
                let field = (name.name(), fields.keys().cloned().collect());
                *has_value.entry(field).or_default() |= !is_empty;
            }
        }
    }
    has_value.retain(|_, has_value| !*has_value);
    // No condition has groups, and an incident's record is deleted in the step that resolves it.
    assert_eq!(
        Vec::from_iter(has_value.keys().map(|(name, _)| name)),
        ["groups", "resolution", "resolved_at"]
    );
}

#[test]
#[ignore = "it writes a fixture, once for a release"]
fn write_this_versions_records() {
    let version = env!("CARGO_PKG_VERSION");
    let log = fixtures::text(version, "before.jsonl");
    let entries = Vec::from_iter(log.lines().map(|line| serde_json::from_str(line).unwrap()));

    let mut service = Service::new(&fixtures::text(version, "policy.toml"));
    let mut latest = Time::MIN;
    for signal in signals_of(&entries, &service.policy) {
        latest = latest.max(signal.time);
        service.engine.admit(signal);
    }
    service.clocks.running = Duration::from_millis(1500);
    service.advance(latest - Duration::from_secs(30));

    let clocks = codec::encode_record(&service.clocks).unwrap();
    let stored = service.stored.into_iter();
    let records = stored.map(|(key, bytes)| (key.project, key.table, key.cluster, key.id, bytes));
    let bytes = codec::encode_record(&Fixture { clocks, records: records.collect() }).unwrap();
    fixtures::create(version, "records.zst", &zstd::encode_all(bytes.as_slice(), 19).unwrap());
}
