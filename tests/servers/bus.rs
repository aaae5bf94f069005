//! A new topic on Kafka or on the Pub/Sub emulator, and the `[source]` table that reads it.

use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::Headers;
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use serde_json::{Value, json};

use crate::rig::receiver::Receiver;
use crate::rig::wait_until;
use crate::services::{HTTP, address, unique};

pub const PARTITIONS: i32 = 3;
pub const TIMEOUT: Duration = Duration::from_secs(120);

pub trait Bus {
    /// Returns when the server has them.
    fn publish(&self, records: &[String]);

    /// Each reader gets every record. On Pub/Sub, that is from the first call on.
    fn source(&self, reader: &str) -> String;

    /// Call between a reader's end and its next start.
    fn forget(&self, _reader: &str) {}
}

/// What a sink wrote to a topic.
pub struct Written {
    /// The record's key, or the ordering key.
    pub thread: String,
    /// The header or attribute of that name.
    pub key: String,
    pub body: Value,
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
        let topic = Self::missing(brokers);
        topic.make();
        topic
    }

    /// It has a name, and does not exist until `make`.
    pub fn missing(brokers: String) -> Self {
        let mut config = client(&brokers);
        config.set("enable.idempotence", "true").set("compression.type", "zstd");
        let producer = config.create().unwrap();
        Self { producer, brokers, name: unique("logs"), published: AtomicI32::new(0) }
    }

    pub fn make(&self) {
        let admin: AdminClient<DefaultClientContext> = client(&self.brokers).create().unwrap();
        let topic = NewTopic::new(&self.name, PARTITIONS, TopicReplication::Fixed(1));
        let options = AdminOptions::new().operation_timeout(Some(TIMEOUT));
        let created = futures::executor::block_on(admin.create_topics([&topic], &options));
        created.unwrap().remove(0).unwrap();
        self.wait_until_served(&admin, PARTITIONS);
    }

    pub fn grow_to(&self, partitions: usize) {
        let admin: AdminClient<DefaultClientContext> = client(&self.brokers).create().unwrap();
        let more = NewPartitions::new(&self.name, partitions);
        let options = AdminOptions::new().operation_timeout(Some(TIMEOUT));
        let grown = futures::executor::block_on(admin.create_partitions([&more], &options));
        grown.unwrap().remove(0).unwrap();
        self.wait_until_served(&admin, partitions.try_into().unwrap());
    }

    /// The controller confirms a partition before the broker serves it.
    fn wait_until_served(&self, admin: &AdminClient<DefaultClientContext>, partitions: i32) {
        let is_served = |partition| admin.inner().fetch_watermarks(&self.name, partition, TIMEOUT);
        wait_until("the topic", || (0..partitions).all(|partition| is_served(partition).is_ok()));
    }

    /// The keys of a table that writes to it.
    pub fn destination(&self) -> String {
        format!("type = 'kafka'\nbrokers = '{}'\ntopic = '{}'\n", self.brokers, self.name)
    }

    /// Its first records, in each partition's order.
    pub fn read(&self, count: usize) -> Vec<Written> {
        let consumer: BaseConsumer =
            client(&self.brokers).set("group.id", self.group("test")).create().unwrap();
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(&self.name, 0, PARTITIONS - 1);
        partitions.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&partitions).unwrap();
        let text = |bytes: Option<&[u8]>| String::from_utf8(bytes.unwrap().into()).unwrap();
        let next = || {
            let record = consumer.poll(TIMEOUT).unwrap().unwrap();
            let header = record.headers().unwrap().iter().find(|it| it.key == "key").unwrap();
            let body = text(record.payload()).parse().unwrap();
            Written { thread: text(record.key()), key: text(header.value), body }
        };
        std::iter::repeat_with(next).take(count).collect()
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

fn client(brokers: &str) -> ClientConfig {
    ClientConfig::new().set("bootstrap.servers", brokers).clone()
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
        let topic = Self::missing();
        topic.make();
        topic
    }

    /// It has a name, and does not exist until `make`.
    pub fn missing() -> Self {
        Self { endpoint: format!("http://{}", address("pubsub")), id: unique("logs") }
    }

    pub fn make(&self) {
        let url = format!("{}/v1/{}", self.endpoint, self.name());
        HTTP.put(url).json(&json!({})).send().unwrap().error_for_status().unwrap();
    }

    pub fn name(&self) -> String {
        format!("projects/test/topics/{}", self.id)
    }

    /// The keys of a table that writes to it.
    pub fn destination(&self) -> String {
        format!("type = 'pubsub'\ntopic = '{}'\nendpoint = '{}'\n", self.name(), self.endpoint)
    }

    /// Creates it, unless it is there.
    pub fn subscription(&self, reader: &str) -> String {
        self.subscribe(reader, &json!({"topic": self.name()}))
    }

    pub fn ordered_subscription(&self) -> String {
        self.subscribe("ordered", &json!({"topic": self.name(), "enableMessageOrdering": true}))
    }

    fn subscribe(&self, reader: &str, settings: &Value) -> String {
        let name = format!("projects/test/subscriptions/{}-{reader}", self.id);
        let request = HTTP.put(format!("{}/v1/{name}", self.endpoint));
        let status = request.json(settings).send().unwrap().status();
        assert!(matches!(status.as_u16(), 200 | 409), "{status}");
        name
    }

    /// Pulls and acknowledges until it has at least `count` messages.
    pub fn read(&self, subscription: &str, count: usize) -> Vec<Written> {
        let call = |method: &str, request: Value| -> Value {
            let url = format!("{}/v1/{subscription}:{method}", self.endpoint);
            HTTP.post(url)
                .json(&request)
                .send()
                .unwrap()
                .error_for_status()
                .unwrap()
                .json()
                .unwrap()
        };
        let (mut written, mut seen) = (Vec::new(), Vec::new());
        wait_until("the messages", || {
            let reply = call("pull", json!({"returnImmediately": true, "maxMessages": 1_000}));
            let Some(received) = reply["receivedMessages"].as_array() else { return false };
            let receipts = Vec::from_iter(received.iter().map(|it| &it["ackId"]));
            call("acknowledge", json!({"ackIds": receipts}));
            for message in received.iter().map(|it| &it["message"]) {
                if seen.contains(&message["messageId"]) {
                    continue;
                }
                seen.push(message["messageId"].clone());
                let text = |pointer| message.pointer(pointer).unwrap().as_str().unwrap().to_owned();
                let body = serde_json::from_slice(&BASE64_STANDARD.decode(text("/data")).unwrap());
                let (thread, key) = (text("/orderingKey"), text("/attributes/key"));
                written.push(Written { thread, key, body: body.unwrap() });
            }
            written.len() >= count
        });
        written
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

    /// The emulator (0.8.20) never notices that a stream's client has gone, and goes on leasing
    /// messages to it. Its streams do end when they find the subscription to be a push one, which
    /// they check many times a second. Nothing tells when they have.
    fn forget(&self, reader: &str) {
        let url = format!("{}/v1/{}:modifyPushConfig", self.endpoint, self.subscription(reader));
        let nobody = Receiver::down();
        let set = |settings: Value| {
            let request = HTTP.post(&url).json(&json!({"pushConfig": settings}));
            request.send().unwrap().error_for_status().unwrap();
        };
        set(json!({"pushEndpoint": nobody.url("/")}));
        std::thread::sleep(Duration::from_millis(400));
        set(json!({}));
    }
}
