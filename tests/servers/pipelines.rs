//! The files in `pipelines/` work as they are shipped, with the variables that they name.

use std::process::Command;

use crate::bus::{Bus, KafkaTopic, PubsubTopic};
use crate::replicas::{holds, new_database, replica, sum};
use crate::rig::service::{BINARY, Service};
use crate::rig::wait_until;
use crate::services::address;
use crate::story::{self, minutes};

fn start(shipped: &str, variables: &[(&str, &str)]) -> Service {
    let (mut service, mut command) = (replica(shipped), Command::new(BINARY));
    service.start_as(command.args(["run", "pipeline.toml"]).envs(variables.iter().copied()));
    service
}

fn printed(service: &Service) -> String {
    std::fs::read_to_string(service.path("stdout.log")).unwrap()
}

fn check(shipped: &str, bus: &dyn Bus, variables: &[(&str, &str)]) {
    let scenario = story::scenario("selector-never-matches");
    bus.publish(&story::retold(&scenario, "example-prod", story::now() - minutes(12), 1));
    let mut service = start(shipped, variables);
    wait_until("the alert", || printed(&service).contains("node_selector_mismatch"));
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

#[test]
fn replicas_of_both_roles_print_each_alert_once_and_count_each_entry_once() {
    const PROJECTS: usize = 8;
    let (logs, topic) = (PubsubTopic::create(), KafkaTopic::create());
    let variables = [
        ("PUBSUB_SUBSCRIPTION", &*logs.subscription("shipped")),
        ("PUBSUB_EMULATOR_HOST", &address("pubsub")),
        ("KAFKA_BROKERS", &topic.brokers),
        ("SIGNALS_TOPIC", &topic.name),
        ("SIGNALS_GROUP", &topic.group("shipped")),
        ("STALLWATCH_STORE", &new_database()),
    ];
    let (scenario, began) = (story::scenario("selector-never-matches"), story::now() - minutes(12));
    let retell = |number| story::retold(&scenario, &format!("shop-{number}"), began, 1);
    let mut entries = Vec::from_iter((0..PROJECTS).flat_map(retell));
    entries.retain(|entry| story::timestamp(entry) < began + minutes(11));
    logs.publish(&entries);
    let classifier = include_str!("../../pipelines/classifier.toml");
    let correlator = include_str!("../../pipelines/correlator.toml");
    let mut all = [classifier, classifier, correlator, correlator].map(|it| start(it, &variables));

    let alerts = |all: &[Service]| {
        String::from_iter(all.iter().map(printed)).matches("node_selector_mismatch").count()
    };
    wait_until("the alerts", || alerts(&all) >= PROJECTS);
    wait_until("both to have partitions", || {
        all[2..].iter_mut().all(|it| holds(it, "partition") > 0.0)
    });
    wait_until("the sums", || {
        sum(&mut all, "open_incidents") == PROJECTS as f64
            && sum(&mut all, "entries_total{outcome=\"classified\"") == entries.len() as f64
    });
    assert_eq!(all[0].get("/api/v1/incidents").0, 404);
    for service in &mut all {
        assert_eq!(service.get("/readyz").0, 200);
        service.signal("TERM");
        assert_eq!(service.exit_code(), Some(0));
        assert!(!service.log().contains("warning"), "{}", service.log());
    }
    assert_eq!(alerts(&all), PROJECTS);
}
