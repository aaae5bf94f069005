//! The suite that every store passes, and what only a state file must do.

use std::path::PathBuf;

use super::*;
use crate::model::{Cause, Id, RecordKey, Resolution, Severity};
use crate::sink::sample::Story;
use crate::wire::{Message, Status};

fn on_file(path: &Path) -> StoreSettings {
    StoreSettings { url: format!("sqlite://{}", path.display()), ..StoreSettings::default() }
}

fn new_file() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state.db");
    (folder, path)
}

fn on_every_store(check: impl Fn(&dyn Store)) {
    let (_folder, path) = new_file();
    for settings in [StoreSettings::default(), on_file(&path)] {
        let max_outbox = NonZeroU32::new(5).unwrap();
        check(open(&StoreSettings { max_outbox, ..settings }).unwrap().as_ref());
    }
}

fn record(id: u64, value: Option<Vec<u8>>) -> Record {
    Record { key: RecordKey { project: "p".into(), table: 7, cluster: Id(1), id: Id(id) }, value }
}

fn loaded(store: &dyn Store) -> BTreeMap<RecordKey, Vec<u8>> {
    let mut records = BTreeMap::new();
    let mut visit = |record: Record| {
        assert!(records.insert(record.key, record.value.unwrap()).is_none());
        Ok(())
    };
    store.load(&mut visit).unwrap();
    records
}

fn commit_alerts(store: &dyn Store, day: u64, alerts: &[Alert]) {
    let now = Time::default() + Duration::from_hours(24 * day);
    store.commit(&Commit { alerts: alerts.to_vec(), now, ..Commit::default() }).unwrap();
}

fn unread(store: &dyn Store, sink: &str) -> Vec<String> {
    store.read_outbox(sink, 100).unwrap().into_iter().map(|entry| entry.alert.key).collect()
}

fn story(id: &str) -> Story {
    Story::new(id, Cause::PodTooLarge, &["erp/api"])
}

fn enqueue(store: &dyn Store, keys: &[&str]) {
    let message =
        |key: &&str| Message { key: (*key).into(), thread: key[..1].into(), body: "{}".into() };
    let messages = keys.iter().map(message).collect();
    store.save_plan("s", &Plan { messages, ..Plan::default() }).unwrap();
}

fn queued(store: &dyn Store) -> Vec<String> {
    store.queued("s", 100).unwrap().into_iter().map(|queued| queued.message.key).collect()
}

#[test]
fn commits_apply_in_order() {
    on_every_store(|store| {
        assert!(store.load(&mut |_| Ok(())).unwrap().checkpoint.is_none());
        let first =
            vec![record(1, Some(vec![1])), record(2, Some(vec![2])), record(3, Some(vec![]))];
        let second =
            vec![record(1, None), record(2, None), record(2, Some(vec![4])), record(9, None)];
        for (records, key, mark) in [(first, "a", 1), (second, "b", 2)] {
            let positions = BTreeMap::from([(key.to_owned(), mark.to_string())]);
            let commit = Commit { records, positions, checkpoint: vec![mark], ..Commit::default() };
            store.commit(&commit).unwrap();
        }
        assert_eq!(Vec::from_iter(loaded(store).into_values()), [vec![4], vec![]]);
        let resume = store.load(&mut |_| Ok(())).unwrap();
        assert_eq!(Vec::from_iter(resume.positions.into_values()), ["1", "2"]);
        assert_eq!(resume.checkpoint, Some(vec![2]));
    });
}

#[test]
fn incidents_are_filtered_and_paged() {
    on_every_store(|store| {
        let mut b =
            Story::new("b", Cause::QuotaExceeded, &["erp-2/api", "shop/web"]).at("q", "l", "c");
        let mut c = story("c");
        let alerts = [
            story("a").fired(),
            b.fired(),
            c.fired(),
            b.escalated(),
            c.resolved(Resolution::Deleted),
        ];
        commit_alerts(store, 0, &alerts);
        assert_eq!(store.incident("b").unwrap().as_ref(), alerts.get(3));
        assert_eq!(store.incident("z").unwrap(), None);

        let (all, at) = (IncidentQuery::default, |time: &str| time.parse().ok());
        for (query, expected) in [
            (all(), "cba"),
            (IncidentQuery { status: Some(Status::Firing), ..all() }, "ba"),
            (IncidentQuery { status: Some(Status::Resolved), ..all() }, "c"),
            (IncidentQuery { project: Some("q".into()), ..all() }, "b"),
            (IncidentQuery { cluster: Some("main".into()), ..all() }, "ca"),
            (IncidentQuery { namespace: Some("erp".into()), ..all() }, "ca"),
            (IncidentQuery { namespace: Some("shop".into()), ..all() }, "b"),
            (IncidentQuery { cause: Some(Cause::QuotaExceeded), ..all() }, "b"),
            (IncidentQuery { severity: Some(Severity::Warning), ..all() }, "ca"),
            (IncidentQuery { from: at("2026-03-01T11:00:00Z"), ..all() }, "ba"),
            (IncidentQuery { to: at("2026-03-01T09:00:00Z"), ..all() }, ""),
        ] {
            let (mut ids, mut query) = (String::new(), IncidentQuery { limit: 2, ..query });
            loop {
                let page = store.incidents(&query).unwrap();
                assert_eq!(page.total, expected.len() as u64, "{query:?}");
                ids.extend(page.incidents.iter().map(|alert| alert.incident.id.as_str()));
                let Some(next) = page.next else { break };
                query.after = Some(next);
            }
            assert_eq!(ids, expected, "{query:?}");
        }
    });
}

#[test]
fn a_resolved_incident_expires_once_it_is_old_and_delivered() {
    on_every_store(|store| {
        store.attach_sinks(&["s"]).unwrap();
        commit_alerts(store, 0, &[story("open").fired(), story("a").resolved(Resolution::Deleted)]);
        commit_alerts(store, 2, &[story("b").resolved(Resolution::Deleted)]);
        let kept = || ["open", "a", "b"].map(|id| store.incident(id).unwrap().is_some());
        commit_alerts(store, 31, &[]);
        assert_eq!(kept(), [true, true, true]);
        store.save_plan("s", &Plan { cursor: Some(3), ..Plan::default() }).unwrap();
        commit_alerts(store, 31, &[]);
        assert_eq!(kept(), [true, false, true]);
    });
}

#[test]
fn each_sink_reads_at_its_own_pace_and_a_new_one_starts_with_what_is_open() {
    on_every_store(|store| {
        store.attach_sinks(&["fast", "slow"]).unwrap();
        let (mut a, mut b) = (story("a"), story("b"));
        commit_alerts(store, 0, &[a.fired(), b.fired(), b.escalated(), a.superseded_by("b")]);
        let entries = store.read_outbox("fast", 100).unwrap();
        let hindsight = entries.iter().map(|entry| (entry.has_ended, entry.successor_follows));
        assert!(hindsight.eq([(true, false), (false, false), (false, false), (true, true)]));

        let notes = vec![
            ("x".into(), Some("1".into())),
            ("y".into(), Some("2".into())),
            ("x".into(), None),
        ];
        store.save_plan("fast", &Plan { cursor: Some(4), notes, ..Plan::default() }).unwrap();
        store.attach_sinks(&["fast", "slow", "new"]).unwrap();
        commit_alerts(store, 0, &[]);
        assert_eq!(unread(store, "fast"), [""; 0]);
        assert_eq!(unread(store, "slow"), ["a-1", "b-1", "b-2", "a-2"]);
        assert_eq!(unread(store, "new"), ["b-2"]);
        assert_eq!(store.read_outbox("new", 1).unwrap()[0].dropped_before, 0);
        assert_eq!(["fast", "slow", "new"].map(|sink| store.depth(sink).unwrap()), [0, 4, 1]);
        assert_eq!(store.notes("fast").unwrap(), BTreeMap::from([("y".into(), "2".into())]));
    });
}

#[test]
fn a_full_outbox_counts_what_it_drops_and_keeps_each_incidents_latest() {
    on_every_store(|store| {
        store.attach_sinks(&["dead"]).unwrap();
        let mut a = story("a");
        commit_alerts(store, 0, &[a.fired(), a.escalated(), a.resolved(Resolution::Scheduled)]);
        commit_alerts(store, 0, &["b", "c", "d", "e", "f"].map(|id| story(id).fired()));
        assert_eq!(unread(store, "dead"), ["a-3", "b-1", "c-1", "d-1", "e-1", "f-1"]);
        let entries = store.read_outbox("dead", 2).unwrap();
        assert_eq!([entries[0].dropped_before, entries[1].dropped_before], [2, 0]);
    });
}

#[test]
fn a_refusal_parks_its_thread_until_the_thread_has_news() {
    on_every_store(|store| {
        enqueue(store, &["a1", "b1", "a2", "c1"]);
        let ids: Vec<_> = store.queued("s", 9).unwrap().iter().map(|queued| queued.id).collect();
        let parking = store.park(ids[0], "400", Time::default()).unwrap();
        assert_eq!(parking, Parking { parked: 2, dropped: 0 });
        store.dequeue(&ids[1..2]).unwrap();
        assert_eq!(queued(store), ["c1"]);
        enqueue(store, &["a3"]);
        assert_eq!(queued(store), ["a1", "a2", "c1", "a3"]);
    });
}

#[test]
fn parked_messages_are_listed_resent_and_discarded_beside_the_service() {
    let (_folder, path) = new_file();
    assert!(open_parked(&on_file(&path)).err().unwrap().0.contains("does not exist yet"));
    let store = open(&on_file(&path)).unwrap();
    enqueue(store.as_ref(), &["a1", "b1"]);
    for queued in store.queued("s", 9).unwrap() {
        store.park(queued.id, "400", Time::default()).unwrap();
    }
    let parked = open_parked(&on_file(&path)).unwrap();
    assert_eq!(parked.list().unwrap().len(), 2);
    parked.resend("s", "a").unwrap();
    parked.discard("s", "b").unwrap();
    assert_eq!((queued(store.as_ref()), parked.list().unwrap()), (vec!["a1".into()], vec![]));
}

#[test]
fn under_churn_the_file_levels_off_and_reopens_with_the_same_records() {
    let (_folder, path) = new_file();
    let (mut random, mut expected, mut sizes) =
        (fastrand::Rng::with_seed(7), BTreeMap::new(), vec![]);
    for round in 0..6_u8 {
        let store = open(&on_file(&path)).unwrap();
        assert!(loaded(store.as_ref()) == expected, "round {round}");
        for _ in 0..20 {
            // Half of the keys are written only in the first round, and must survive all cleaning.
            let keys = if round == 0 { 0..400 } else { 200..400 };
            let mut churn = || {
                let value =
                    (random.u8(..4) > 0).then(|| vec![random.u8(..); random.usize(..8_000)]);
                record(random.u64(keys.clone()), value)
            };
            let records: Vec<_> = (0..100).map(|_| churn()).collect();
            for Record { key, value } in records.clone() {
                match value {
                    Some(value) => expected.insert(key, value),
                    None => expected.remove(&key),
                };
            }
            store.commit(&Commit { records, ..Commit::default() }).unwrap();
        }
        assert!(loaded(store.as_ref()) == expected, "round {round}");
        drop(store);
        sizes.push(path.metadata().unwrap().len());
    }
    assert!(sizes[5] < sizes[2] + sizes[2] / 5 && sizes[5] < 12 << 20, "{sizes:?}");
}

#[test]
fn a_file_in_use_is_refused_under_any_name() {
    let (folder, path) = new_file();
    let first = open(&on_file(&path)).unwrap();
    let link = folder.path().join("link.db");
    std::os::unix::fs::symlink(&path, &link).unwrap();
    for name in [&path, &link] {
        let error = open(&on_file(name)).err().unwrap().0;
        assert!(error.contains(&format!("{} is in use by another", name.display())), "{error}");
    }
    drop(first);
    open(&on_file(&link)).unwrap();
}

#[test]
fn a_newer_foreign_or_damaged_file_is_refused_and_left_as_it_is() {
    let sql = |sql: &'static str| {
        move |path: &Path| rusqlite::Connection::open(path).unwrap().execute_batch(sql).unwrap()
    };
    let edit = |edit: fn(&mut Vec<u8>)| {
        move |path: &Path| {
            let mut bytes = std::fs::read(path).unwrap();
            edit(&mut bytes);
            std::fs::write(path, bytes).unwrap();
        }
    };
    let flip_a_value = |bytes: &mut Vec<u8>| {
        let value = memchr::memmem::find(bytes, &[b'v'; 100]).unwrap();
        bytes[value] ^= 1;
    };
    type Harm<'a> = &'a dyn Fn(&Path);
    let cases: [(Harm<'_>, _); 6] = [
        (&sql("PRAGMA user_version = 99"), "has schema version 99"),
        (&sql("PRAGMA application_id = 0"), "another program's database"),
        (&edit(|bytes| *bytes = b"my notes".repeat(100)), "is damaged"),
        (&edit(|bytes| bytes.truncate(bytes.len() / 2)), "is damaged"),
        (&edit(|bytes| bytes[16_384..49_152].fill(0xff)), "is damaged"),
        (&edit(flip_a_value), "fails its checksum"),
    ];
    for (spoil, expected) in cases {
        let (_folder, path) = new_file();
        let records = vec![record(1, Some(vec![b'v'; 1_000]))];
        open(&on_file(&path)).unwrap().commit(&Commit { records, ..Commit::default() }).unwrap();
        spoil(&path);
        let before = std::fs::read(&path).unwrap();
        let error = open(&on_file(&path)).err().unwrap().0;
        assert!(error.contains(expected) && error.contains("state.db"), "{error}");
        assert!(std::fs::read(&path).unwrap() == before, "{error}");
    }
}

#[test]
fn a_wrong_url_is_explained_without_its_password() {
    for (url, expected) in [
        ("mysql://me:hunter2@db", "`mysql://`"),
        ("state.db", "sqlite://state.db"),
        ("sqlite://", "names no file"),
        ("sqlite://no/such/folder/state.db", "its folder must exist"),
    ] {
        let error =
            open(&StoreSettings { url: url.into(), ..StoreSettings::default() }).err().unwrap();
        assert!(error.0.contains(expected) && !error.0.contains("hunter2"), "{error}");
    }
}
