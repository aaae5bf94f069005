//! Which commits write rows, and what a restart makes of those that did not.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};

use super::story::*;
use super::{Service, run_in_order};
use crate::engine::state::kind;
use crate::model::codec;

fn story() -> Story {
    Story::lasting(0)
}

fn another_pod_at(second: i64) -> Story {
    let mut story = story();
    story.scheduled(second, &web(2)).with("/jsonPayload/metadata/uid", json!("another"));
    story
}

/// A service whose cluster has been stored.
fn service() -> Service {
    let mut service = Service::new("");
    service.feed(story().heartbeats(0, 0)).commit(time(1));
    service
}

/// The kinds of record that differ after `change`.
fn kinds_written(service: &mut Service, change: impl FnOnce(&mut Service)) -> BTreeSet<u8> {
    let before = service.stored.clone();
    change(service);
    let keys = before.keys().chain(service.stored.keys());
    keys.filter(|key| before.get(key) != service.stored.get(key)).map(|key| key.table).collect()
}

#[test]
fn a_commit_with_nothing_to_tell_stores_only_signals_and_clocks() {
    let mut service = service();
    let written = kinds_written(&mut service, |service| {
        service.feed(story().refused(10, &web(1), SELECTOR)).commit(time(20));
    });
    assert_eq!(written, [kind::BUFFERED_SIGNALS, kind::CLOCK].into());

    let before = service.outcome();
    assert_eq!(before.open.len(), 1);
    assert_eq!(service.restart().commit(time(20)).outcome(), before);
}

/// A clock that lost this field would load, and the signals that its rows lack would never apply.
#[test]
fn a_clock_says_where_its_rows_stand_under_the_names_that_were_released() {
    let mut service = service();
    service.feed(story().refused(10, &web(1), SELECTOR)).commit(time(20));
    let (_, bytes) = service.stored.iter().find(|(key, _)| key.table == kind::CLOCK).unwrap();
    let clock: Value = codec::decode(bytes).unwrap();
    assert_eq!(clock["rows_at"], json!({"now": time(1), "applied_to": time(1)}));
    assert_eq!(clock["now"], json!(time(20)));
}

#[test]
fn a_signal_that_was_late_before_a_restart_is_late_after_it() {
    let mut service = service();
    service.feed(story().unschedulable(10, &web(1), CPU)).commit(time(20)).restart();
    service.feed(&another_pod_at(15)).commit(time(21));
    assert_eq!(service.output.late_signals, 1);
}

#[test]
fn rows_replace_the_signals_at_a_transition_a_late_signal_or_after_five_seconds() {
    let occasions: [fn(&mut Service); 3] = [
        |service| _ = service.commit(time(3 * MINUTE)),
        |service| _ = service.feed(&another_pod_at(5)).commit(time(21)),
        |service| {
            service.clocks.running += Duration::from_secs(5);
            service.commit(time(21));
        },
    ];
    for occasion in occasions {
        let mut service = service();
        service.feed(story().refused(10, &web(1), SELECTOR)).commit(time(20));
        assert!(kinds_written(&mut service, occasion).contains(&kind::POD));
        assert!(service.stored.keys().all(|key| key.table != kind::BUFFERED_SIGNALS));
    }
}

/// Otherwise a backlog that was read earlier would be written in one commit.
#[test]
fn rows_are_written_after_ten_thousand_signals_however_long_those_have_waited() {
    let (mut service, mut story) = (service(), story());
    (0..10_000).for_each(|number| _ = story.unschedulable(10, &web(number), CPU));
    service.feed(&story).commit(time(5));
    let written = kinds_written(&mut service, |service| _ = service.commit(time(11)));
    assert!(written.contains(&kind::POD));
}

#[test]
fn deadlines_are_dealt_with_in_slices_that_a_restart_does_not_hold_up() {
    let mut story = Story::lasting(3 * MINUTE);
    (0..40).for_each(|second| _ = story.refused(second, &web(second as u32), SELECTOR));
    let mut service = Service::new("");
    service.feed(&story).commit(time(41));
    service.options.slice = 4;
    service.restart().clocks.watermark = time(story.end).next();
    let mut slices = 1;
    while !service.engine.finish(service.clocks) {
        service.store().restart();
        slices += 1;
        assert!(slices < 200);
    }
    assert!(slices >= 10, "{slices}");
    assert_eq!(service.store().outcome().transitions, run_in_order(&story).transitions);
}
