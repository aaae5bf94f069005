//! The Kafka source: signing in, the bridge's records, sharing a group, and what it says when wrong.

use base64::prelude::{BASE64_STANDARD, Engine};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use serde_json::json;

use crate::bus::{Bus, KafkaTopic, PARTITIONS, TIMEOUT};
use crate::rig::receiver::Receiver;
use crate::rig::service::Service;
use crate::rig::{wait_for, wait_until};
use crate::services::{address, unique};
use crate::story::{self, SILENCE_IS_EXPECTED};

/// How many records the group has committed.
pub fn committed(topic: &KafkaTopic, group: &str) -> i64 {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", &topic.brokers).set("group.id", group);
    let mut list = TopicPartitionList::new();
    list.add_partition_range(&topic.name, 0, PARTITIONS - 1);
    let consumer: BaseConsumer = config.create().unwrap();
    // A new broker has no coordinator at first.
    let ask = || consumer.committed_offsets(list.clone(), TIMEOUT).ok();
    let offsets = wait_for("the group's offsets", ask).to_topic_map().into_values();
    offsets.map(|offset| if let Offset::Offset(next) = offset { next } else { 0 }).sum()
}

/// Expects both `check --connect` and `run` to fail, and to say all of `words`.
pub fn assert_refused(source: &str, words: &[&str]) -> String {
    let service = Service::new(source);
    let refuse = |arguments: &[&str]| {
        let output = service.run_beside(arguments);
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(1), "{said}");
        assert!(words.iter().all(|word| said.contains(word)), "{arguments:?} said: {said}");
        said
    };
    refuse(&["check", "pipeline.toml", "--connect"]) + &refuse(&["run", "pipeline.toml"])
}

/// The keys for the broker's TLS listener, in any table that names Kafka.
pub fn sign_in(password: &str) -> String {
    let (certificate, user) = (address("kafka_certificate"), address("kafka_user"));
    format!(
        "properties.security.protocol = 'SASL_SSL'\nproperties.ssl.ca.location = '{certificate}'\n\
         properties.sasl.mechanism = 'PLAIN'\nproperties.sasl.username = '{user}'\n\
         properties.sasl.password = '{password}'\n"
    )
}

pub fn secure_source(topic: &KafkaTopic, password: &str) -> String {
    let source = topic.plain_source("reader").replace(&topic.brokers, &address("kafka_sasl_ssl"));
    source + &sign_in(password)
}

fn foreign_entries(count: usize) -> Vec<String> {
    vec![json!({"logName": "projects/p/logs/stdout"}).to_string(); count]
}

#[test]
fn the_bridges_four_shapes_are_read_over_tls_and_sasl_and_committed() {
    let topic = KafkaTopic::create();
    let entries = story::scenario("quota-behind-backoff");
    let wrap = |(index, entry): (usize, &String)| {
        let text = BASE64_STANDARD.encode(entry);
        let structure =
            json!({"message": text, "logging.googleapis.com/timestamp": "2026-03-01T10:00:00Z"});
        match index % 5 {
            0 => entry.clone(),
            1 => structure.to_string(),
            2 => json!(text).to_string(),
            3 => json!({"schema": {"type": "struct"}, "payload": structure}).to_string(),
            _ => json!({"schema": {"type": "bytes"}, "payload": text}).to_string(),
        }
    };
    topic.publish(&["no entry".into()]);
    topic.publish(&Vec::from_iter(entries.iter().enumerate().map(wrap)));
    let source = secure_source(&topic, &address("kafka_password"));
    let mut service = Service::new(&format!("{source}{SILENCE_IS_EXPECTED}"));

    let checked = service.run_beside(&["check", "pipeline.toml", "--connect"]);
    assert!(String::from_utf8(checked.stdout).unwrap().contains("has 3 partitions"));
    assert_eq!(committed(&topic, &topic.group("reader")), 0);

    service.start();
    let expected = story::fired_in_replay(&entries, &[]);
    wait_until("the same incidents", || story::fired(&service.list("incidents")) == expected);
    service.signal("TERM");
    assert_eq!(service.exit_code(), Some(0));
    assert_eq!(committed(&topic, &topic.group("reader")), entries.len() as i64 + 1);
    assert!(service.log().contains(&format!("topic {} partition 0 offset 0 is not", topic.name)));
}

#[test]
fn what_is_wrong_is_named_and_no_password_is_shown() {
    let topic = KafkaTopic::create();
    let source = topic.plain_source("reader");
    assert_refused(
        &source.replace(&topic.name, "lgos"),
        &["has no topic lgos", "create the topic"],
    );
    let said = [
        assert_refused(&secure_source(&topic, "hunter2"), &["cannot sign in to Kafka", "sasl."]),
        assert_refused(
            &format!("{source}properties.sasl.pasword = 'hunter2'"),
            &["`sasl.pasword`"],
        ),
    ];
    assert!(!said.concat().contains("hunter2"));
    let unsafe_property = format!("{source}properties.enable.auto.offset.store = true");
    assert_refused(&unsafe_property, &["must stay false"]);

    let nobody = Receiver::down();
    let brokers = nobody.url("").replace("http://", "");
    let unreachable = format!("cannot reach Kafka at {brokers}");
    assert_refused(
        &source.replace(&topic.brokers, &brokers),
        &[&unreachable, "Connection refused"],
    );
}

#[test]
fn partitions_that_come_back_from_another_member_are_read_from_our_own_offsets() {
    let topic = KafkaTopic::create();
    let [mut first, mut second] = [(); 2].map(|()| Service::new(&topic.plain_source("shared")));
    topic.publish(&foreign_entries(30));
    first.start();
    wait_until("the first records", || first.metric("entries_total") == 30.0);
    wait_until("their commit", || committed(&topic, &topic.group("shared")) == 30);

    second.start();
    wait_until("a share", || second.log().contains("reading 1 of the 3 partitions"));
    topic.publish(&foreign_entries(30));
    wait_until("the records to be shared", || {
        [first.metric("entries_total"), second.metric("entries_total")] == [50.0, 10.0]
    });
    second.signal("TERM");
    assert_eq!(second.exit_code(), Some(0));
    wait_until("what the other had read", || first.metric("entries_total") == 60.0);
}

#[test]
fn transaction_markers_aborted_records_and_tombstones_hold_nothing_up() {
    let topic = KafkaTopic::create();
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", &topic.brokers).set("transactional.id", unique("bridge"));
    let producer: BaseProducer = config.create().unwrap();
    producer.init_transactions(TIMEOUT).unwrap();
    let entry = &foreign_entries(1)[0];
    for is_committed in [true, false] {
        producer.begin_transaction().unwrap();
        let record = || BaseRecord::<str, String>::to(&topic.name).partition(0).key("key");
        producer.send(record().payload(entry)).unwrap();
        producer.send(record()).unwrap();
        producer.flush(TIMEOUT).unwrap();
        let end =
            if is_committed { Producer::commit_transaction } else { Producer::abort_transaction };
        end(&producer, TIMEOUT).unwrap();
    }

    let mut service = Service::new(&format!("lateness = '1h'\n{}", topic.source("reader")));
    service.start();
    wait_until("the watermark to follow the clock", || {
        (3_600.0..3_603.0).contains(&service.metric("watermark_age_seconds"))
    });
    assert_eq!(service.metric("entries_total"), 1.0);
}
