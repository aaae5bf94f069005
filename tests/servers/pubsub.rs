//! The Pub/Sub source: flow control, broken streams, and what it says when wrong.

use std::process::Command;

use bytes::Bytes;
use serde_json::json;

use crate::bus::{Bus, PubsubTopic};
use crate::kafka::assert_refused;
use crate::pubsub_stand_in::{Fault, StandIn, UNAVAILABLE, UNKNOWN};
use crate::rig::fleet::Stall;
use crate::rig::receiver::Receiver;
use crate::rig::service::{BINARY, Service};
use crate::rig::wait_until;
use crate::services::{HTTP, address};
use crate::story::{self, minutes};

fn foreign_entry(length: usize) -> Bytes {
    json!({"logName": "projects/p/logs/stdout", "textPayload": "x".repeat(length)})
        .to_string()
        .into()
}

/// Runs the service until the stand-in has an acknowledgement for each message.
fn drain(stand_in: &StandIn, settings: &str, messages: Vec<Bytes>) -> Service {
    let count = messages.len();
    stand_in.subscription().waiting = messages.into();
    let mut service = Service::new(&format!("{}{settings}", stand_in.source()));
    service.start();
    wait_until("every acknowledgement", || stand_in.subscription().acknowledged == count);
    service
}

#[test]
fn waiting_for_commits_does_not_hold_back_a_backlog() {
    let stand_in = StandIn::start();
    // The one response that holds them is also over gRPC's usual limit of 4 MiB.
    let mut service = drain(&stand_in, "", vec![foreign_entry(200); 30_000]);
    assert_eq!(stand_in.subscription().most_outstanding, 30_000);
    wait_until("the count", || service.metric("entries_total") == 30_000.0);
}

#[test]
fn signals_that_wait_for_the_watermark_do_not_fill_flow_control() {
    let stand_in = StandIn::start();
    let start = story::now() + minutes(60);
    let stall = Stall { start, minutes: 200, ..Stall::new("project", "cluster") };
    let messages = stall.entries().into_iter().map(Bytes::from).collect();
    let mut service = drain(&stand_in, "max_outstanding_messages = 20", messages);
    assert_eq!(stand_in.subscription().most_outstanding, 20);
    wait_until("the buffer", || service.metric("queue_depth{queue=\"reorder_buffer\"") >= 202.0);
}

#[test]
fn streams_that_fail_end_or_stall_are_replaced() {
    let stand_in = StandIn::start();
    let faults = [Fault::End(UNAVAILABLE), Fault::End(UNKNOWN), Fault::End(0), Fault::Stall];
    stand_in.subscription().faults = faults.into();
    drain(&stand_in, "stall_timeout = '3s'", vec![foreign_entry(1); 10]);
    assert!(stand_in.subscription().streams > faults.len());
}

#[test]
fn idle_is_ready_and_moves_the_clock_but_down_does_neither() {
    let stand_in = StandIn::start();
    let source = format!("{}ack_deadline = '10s'\nstall_timeout = '5s'", stand_in.source());
    let mut service = Service::new(&format!("lateness = '1h'\n{source}"));
    let is_current = |service: &mut Service| {
        (3_600.0..3_603.0).contains(&service.metric("watermark_age_seconds"))
            && service.get("/readyz").0 == 200
    };
    service.start();
    wait_until("silence to count as now", || is_current(&mut service));
    assert!(!service.log().contains("Pub/Sub at"));

    stand_in.subscription().is_down = true;
    wait_until("the service to notice", || service.get("/readyz").0 == 503);
    wait_until("progress to fall behind", || service.metric("source_lag_seconds") > 4.0);
    wait_until("a warning", || service.log().contains("cannot reach Pub/Sub at"));
    stand_in.subscription().is_down = false;
    wait_until("silence to count again", || is_current(&mut service));
}

#[test]
fn the_emulator_variable_is_honoured_and_stopping_acknowledges() {
    let topic = PubsubTopic::create();
    let subscription = topic.subscription("reader");
    topic.publish(&story::scenario("normal-scale-up"));
    let mut service = Service::new(&format!(
        "[source]\ntype = 'pubsub'\nsubscription = '{subscription}'\nstreams = 2\n"
    ));
    let mut command = Command::new(BINARY);
    service.start_as(
        command.args(["run", "pipeline.toml"]).env("PUBSUB_EMULATOR_HOST", address("pubsub")),
    );
    wait_until("the entries", || service.metric("entries_total") == 23.0);
    service.signal("TERM");
    assert_eq!(service.exit_code(), Some(0));

    // The ack deadline has passed by now, since the entries waited for the watermark.
    let pull = HTTP.post(format!("{}/v1/{subscription}:pull", topic.endpoint));
    let left = pull.json(&json!({"returnImmediately": true, "maxMessages": 1})).send().unwrap();
    assert_eq!(left.json::<serde_json::Value>().unwrap(), json!({}));
}

#[test]
fn what_is_wrong_is_named() {
    let topic = PubsubTopic::create();
    let source = topic.source("reader");
    let missing = source.replace("-reader", "-raeder");
    assert_refused(
        &missing,
        &["has no subscription", "-raeder", "gcloud pubsub subscriptions create"],
    );

    let stand_in = StandIn::start();
    let checked =
        Service::new(&stand_in.source()).run_beside(&["check", "pipeline.toml", "--connect"]);
    assert_eq!((checked.status.code(), stand_in.subscription().streams), (Some(0), 0));
    stand_in.subscription().is_denied = true;
    assert_refused(&stand_in.source(), &["subscriptions/logs", "roles/pubsub.subscriber"]);

    let nobody = Receiver::down();
    let unreachable = format!("cannot reach Pub/Sub at {}", nobody.url(""));
    assert_refused(&source.replace(&topic.endpoint, &nobody.url("")), &[&unreachable, "refused"]);
}
