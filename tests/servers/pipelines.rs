//! The files in `pipelines/` work as they are shipped, with the variables that they name.

use std::process::Command;

use crate::bus::{Bus, KafkaTopic, PubsubTopic};
use crate::rig::service::{BINARY, Service};
use crate::rig::wait_until;
use crate::services::address;
use crate::story::{self, minutes};

fn check(shipped: &str, bus: &dyn Bus, variables: &[(&str, &str)]) {
    let scenario = story::scenario("selector-never-matches");
    bus.publish(&story::retold(&scenario, "example-prod", story::now() - minutes(12), 1));
    let mut service = Service::new("");
    // The default port may be taken.
    let pipeline = format!("{shipped}\n[web]\nlisten = '127.0.0.1:0'\n");
    std::fs::write(service.path("pipeline.toml"), pipeline).unwrap();
    let mut command = Command::new(BINARY);
    service.start_as(command.args(["run", "pipeline.toml"]).envs(variables.iter().copied()));

    let printed = || std::fs::read_to_string(service.path("stdout.log")).unwrap();
    wait_until("the alert", || printed().contains("node_selector_mismatch"));
    assert_eq!(service.get("/readyz").0, 200);
    service.signal("TERM");
    assert_eq!(service.exit_code(), Some(0));
    assert!(service.path("stallwatch.db").exists());
    assert!(!service.log().contains("warning"), "{}", service.log());
}

#[test]
fn the_kafka_pipeline_prints_an_alert() {
    let topic = KafkaTopic::create();
    let group = topic.group("shipped");
    let variables =
        [("KAFKA_BROKERS", &*topic.brokers), ("KAFKA_TOPIC", &topic.name), ("KAFKA_GROUP", &group)];
    check(include_str!("../../pipelines/kafka.toml"), &topic, &variables);
}

#[test]
fn the_pubsub_pipeline_prints_an_alert() {
    let topic = PubsubTopic::create();
    let (subscription, emulator) = (topic.subscription("shipped"), address("pubsub"));
    let variables = [("PUBSUB_SUBSCRIPTION", &*subscription), ("PUBSUB_EMULATOR_HOST", &emulator)];
    check(include_str!("../../pipelines/pubsub.toml"), &topic, &variables);
}
