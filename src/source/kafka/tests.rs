//! The reader against librdkafka's in-process broker, with the test in the pipeline's place.

use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::source::{Batch, Positions};

const TOPIC: &str = "logs";
const PATIENCE: Duration = Duration::from_secs(120);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(4);

struct Broker(MockCluster<'static, DefaultProducerContext>);

struct Running {
    batches: mpsc::Receiver<Batch>,
    stop: CancellationToken,
    task: JoinHandle<Result<Ending, SourceError>>,
}

impl Broker {
    fn start() -> Self {
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic(TOPIC, 1, 1).unwrap();
        Self(cluster)
    }

    fn client(&self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", self.0.bootstrap_servers()).clone()
    }

    fn publish(&self, values: &[&str]) {
        let producer: BaseProducer = self.client().create().unwrap();
        for value in values {
            producer.send(BaseRecord::<(), str>::to(TOPIC).payload(value)).unwrap();
        }
        producer.flush(PATIENCE).unwrap();
    }

    fn committed(&self, group: &str) -> Offset {
        let consumer: BaseConsumer = self.client().set("group.id", group).create().unwrap();
        let mut list = TopicPartitionList::new();
        list.add_partition(TOPIC, 0);
        consumer.committed_offsets(list, PATIENCE).unwrap().elements()[0].offset()
    }

    fn read(&self, group: &str, resume: Positions) -> Running {
        let (brokers, interval) = (self.0.bootstrap_servers(), MAX_POLL_INTERVAL.as_millis());
        let settings = format!(
            "brokers = ['{brokers}']\ntopic = '{TOPIC}'\ngroup = '{group}'\n[properties]\n\
             max.poll.interval.ms = {interval}\nsession.timeout.ms = {interval}\n\
             heartbeat.interval.ms = 500\nauto.commit.interval.ms = 100"
        );
        let (sender, batches) = mpsc::channel(1);
        let (stop, connected) = (CancellationToken::new(), watch::Sender::new(false));
        let outlet =
            Outlet { batches: sender, resume, is_shared: false, stop: stop.clone(), connected };
        Running {
            batches,
            stop,
            task: tokio::spawn(run(toml::from_str(&settings).unwrap(), outlet)),
        }
    }
}

impl Running {
    /// Acknowledges the bare marks before it.
    async fn next_records(&mut self) -> (Vec<String>, Batch) {
        let next = async {
            loop {
                let batch = self.batches.recv().await.unwrap();
                let Some(records) = &batch.records else {
                    batch.receipt.acknowledge();
                    continue;
                };
                let mut values = Vec::new();
                let mut keep = |_, value: Result<&[u8], _>| {
                    values.push(String::from_utf8_lossy(value.unwrap()).into_owned());
                };
                records.for_each(&mut keep).unwrap();
                return (values, batch);
            }
        };
        tokio::time::timeout(PATIENCE, next).await.unwrap()
    }

    async fn stop(self) {
        self.stop.cancel();
        drop(self.batches);
        assert_eq!(self.task.await.unwrap().unwrap(), Ending::Stopped);
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn only_the_finished_prefix_is_committed_and_the_store_beats_the_group() {
    let broker = Broker::start();
    let mut running = broker.read("first", Positions::new());
    let mut batches = Vec::new();
    for value in ["acknowledged", "dropped", "acknowledged too"] {
        broker.publish(&[value]);
        batches.push(running.next_records().await.1);
    }
    let [first, second, third] = batches.try_into().ok().unwrap();
    drop(second.receipt);
    first.receipt.acknowledge();
    third.receipt.acknowledge();
    running.stop().await;
    assert_eq!(broker.committed("first"), Offset::Offset(1));

    let mut resumed = broker.read("second", second.positions);
    assert_eq!(resumed.next_records().await.0, ["acknowledged too"]);
    resumed.stop().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_full_pipeline_costs_neither_membership_nor_a_record() {
    let broker = Broker::start();
    let mut running = broker.read("group", Positions::new());
    broker.publish(&["before"]);
    let (_, held) = running.next_records().await;

    // Bare marks fill the channel, and the reader has to wait for longer than it may go unpolled.
    tokio::time::sleep(MAX_POLL_INTERVAL * 2).await;
    broker.publish(&["while paused"]);
    held.receipt.acknowledge();
    let committed = async {
        while broker.committed("group") != Offset::Offset(1) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(PATIENCE, committed).await.expect("only a member can commit");
    assert_eq!(running.next_records().await.0, ["while paused"]);
    running.stop().await;
}
