//! A new topic on Kafka or on the Pub/Sub emulator, and the `[source]` table that reads it.

use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, client::DefaultClientContext};
use serde_json::json;

use crate::services::{HTTP, address, unique};

pub const PARTITIONS: i32 = 3;
pub const TIMEOUT: Duration = Duration::from_secs(120);

pub trait Bus {
    /// Returns when the server has them.
    fn publish(&self, records: &[String]);

    /// Each reader gets every record. On Pub/Sub, that is from the first call on.
    fn source(&self, reader: &str) -> String;
}

pub struct KafkaTopic {
    pub brokers: String,
    pub name: String,
    producer: FutureProducer,
    published: AtomicI32,
}

impl KafkaTopic {
    pub fn create() -> Self {
        Self::create_at(address("kafka"))
    }

    pub fn create_at(brokers: String) -> Self {
        let name = unique("logs");
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &brokers);
        let admin: AdminClient<DefaultClientContext> = config.create().unwrap();
        let topic = NewTopic::new(&name, PARTITIONS, TopicReplication::Fixed(1));
        let options = AdminOptions::new().operation_timeout(Some(TIMEOUT));
        let created = futures::executor::block_on(admin.create_topics([&topic], &options));
        created.unwrap().remove(0).unwrap();
        config.set("enable.idempotence", "true").set("compression.type", "zstd");
        Self { producer: config.create().unwrap(), brokers, name, published: AtomicI32::new(0) }
    }

    /// Round robin over the partitions, as the bridge does. `stamp` gives a record's timestamp.
    pub fn publish_stamped(&self, records: &[String], stamp: impl Fn(&str) -> Option<i64>) {
        let send = |value: &String| {
            let partition = self.published.fetch_add(1, Ordering::Relaxed) % PARTITIONS;
            let mut record =
                FutureRecord::<(), _>::to(&self.name).payload(value).partition(partition);
            record.timestamp = stamp(value);
            self.producer.send_result(record).unwrap()
        };
        for delivery in Vec::from_iter(records.iter().map(send)) {
            futures::executor::block_on(delivery).unwrap().unwrap();
        }
    }

    pub fn group(&self, reader: &str) -> String {
        format!("{}-{reader}", self.name)
    }

    /// Without `properties`, so that the caller can add some.
    pub fn plain_source(&self, reader: &str) -> String {
        let (Self { brokers, name, .. }, group) = (self, self.group(reader));
        format!(
            "[source]\ntype = 'kafka'\nbrokers = '{brokers}'\ntopic = '{name}'\ngroup = '{group}'\n"
        )
    }
}

impl Bus for KafkaTopic {
    fn publish(&self, records: &[String]) {
        self.publish_stamped(records, |_| None);
    }

    /// A fixed member id lets a restarted service take over without waiting out the session.
    fn source(&self, reader: &str) -> String {
        format!("{}properties.group.instance.id = 'only'\n", self.plain_source(reader))
    }
}

pub struct PubsubTopic {
    pub endpoint: String,
    id: String,
}

impl PubsubTopic {
    pub fn create() -> Self {
        let topic = Self { endpoint: format!("http://{}", address("pubsub")), id: unique("logs") };
        let url = format!("{}/v1/{}", topic.endpoint, topic.name());
        HTTP.put(url).json(&json!({})).send().unwrap().error_for_status().unwrap();
        topic
    }

    fn name(&self) -> String {
        format!("projects/test/topics/{}", self.id)
    }

    /// Creates it, unless it is there.
    pub fn subscription(&self, reader: &str) -> String {
        let name = format!("projects/test/subscriptions/{}-{reader}", self.id);
        let request = HTTP.put(format!("{}/v1/{name}", self.endpoint));
        let status = request.json(&json!({"topic": self.name()})).send().unwrap().status();
        assert!(matches!(status.as_u16(), 200 | 409), "{status}");
        name
    }
}

impl Bus for PubsubTopic {
    fn publish(&self, records: &[String]) {
        let url = format!("{}/v1/{}:publish", self.endpoint, self.name());
        for some in records.chunks(100) {
            let messages =
                some.iter().map(|record| json!({"data": BASE64_STANDARD.encode(record)}));
            let request = HTTP.post(&url).json(&json!({"messages": Vec::from_iter(messages)}));
            request.send().unwrap().error_for_status().unwrap();
        }
    }

    fn source(&self, reader: &str) -> String {
        format!(
            "[source]\ntype = 'pubsub'\nsubscription = '{}'\nendpoint = '{}'\nack_deadline = '10s'\n",
            self.subscription(reader),
            self.endpoint
        )
    }
}
