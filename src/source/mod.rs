//! Where entries come from: a file per outside system. It knows neither sinks nor the store.

pub mod file;
pub mod history;
pub mod kafka;
mod pubsub;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::client::ClientError;
use crate::entry::Invalid;
use crate::model::Time;

/// A batch from the network closes at this size, at this count, or this long after it opened.
const BATCH_BYTES: usize = 1 << 20;
const BATCH_RECORDS: usize = 4_096;
const LINGER: Duration = Duration::from_millis(10);
/// How long a stopping source waits for the outside system to take its last acknowledgements.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

/// The `[source]` table of a pipeline file.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum SourceSettings {
    File(file::FileSettings),
    Kafka(kafka::KafkaSettings),
    Pubsub(pubsub::PubsubSettings),
}

/// A failure that needs an operator. Its text names the thing and says what to do.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SourceError(pub String);

impl From<ClientError> for SourceError {
    fn from(error: ClientError) -> Self {
        Self(error.0)
    }
}

/// How far a source has been read: its own keys, such as a partition or a path, and its own values.
pub type Positions = BTreeMap<String, String>;

pub type Visitor<'a> = dyn FnMut(u64, Result<&[u8], Invalid>) + 'a;

/// Some records of a source, which a worker thread reads.
pub trait Records: Send {
    /// Visits each record in order, with a mark by which `locate` finds it again.
    fn for_each(&self, visit: &mut Visitor<'_>) -> Result<(), SourceError>;

    /// Where a person finds the record: `export.jsonl line 12`. It may be slow.
    fn locate(&self, mark: u64) -> String;
}

/// Up to what time a source has handed over its entries, this batch included.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Progress {
    /// The source cannot vouch for any more than before.
    Unchanged,
    At(Time),
    /// The latest `timestamp` read so far. The wall clock plays no part.
    LatestEntry,
    /// Of a Kafka topic that is shared.
    ByPartition(PartitionMarks),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PartitionMarks {
    /// Names the topic among those of all clusters.
    pub topic: String,
    /// How many it had at the start.
    pub partitions: i32,
    /// Those that this process reads. None until it can vouch for anything.
    pub assigned: BTreeMap<i32, Option<Time>>,
}

/// Acknowledges a batch to its source. Dropping it instead leaves the batch to be delivered again.
#[derive(Default)]
pub struct Receipt(Option<Box<dyn FnOnce() + Send>>);

impl Receipt {
    /// `acknowledge` runs on the committing thread, so it must not block.
    pub fn new(acknowledge: impl FnOnce() + Send + 'static) -> Self {
        Self(Some(Box::new(acknowledge)))
    }

    pub fn acknowledge(self) {
        if let Some(acknowledge) = self.0 {
            acknowledge();
        }
    }
}

/// Batches are committed, and then acknowledged, in the order in which they were sent.
pub struct Batch {
    /// `None` for a bare progress mark.
    pub records: Option<Box<dyn Records>>,
    pub progress: Progress,
    /// The positions that changed, as they stand after this batch.
    pub positions: Positions,
    pub receipt: Receipt,
}

/// A source's ties to the pipeline.
pub struct Outlet {
    pub batches: mpsc::Sender<Batch>,
    /// The positions of the last commit.
    pub resume: Positions,
    /// Whether other processes are meant to read parts of the source.
    pub is_shared: bool,
    pub stop: CancellationToken,
    /// Whether the source is connected and delivering, or idle. `/readyz` shows it.
    pub connected: tokio::sync::watch::Sender<bool>,
}

impl Outlet {
    /// Wakes those who watch only when it changes.
    fn set_connected(&self, connected: bool) {
        self.connected.send_if_modified(|state| std::mem::replace(state, connected) != connected);
    }
}

/// Why a source has no more to give.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// A finite source was read to its end.
    Exhausted,
    Stopped,
}

/// Sends batches until the source ends or is stopped. It then drops the sender, and returns once
/// every receipt has been acknowledged or dropped and the outside system has been told.
pub async fn run(settings: SourceSettings, outlet: Outlet) -> Result<Ending, SourceError> {
    match settings {
        SourceSettings::File(settings) => file::run(settings, outlet).await,
        SourceSettings::Kafka(settings) => kafka::run(settings, outlet).await,
        SourceSettings::Pubsub(settings) => pubsub::run(settings, outlet).await,
    }
}

/// Checks that the source can be read, without consuming anything. Returns a line on what it found.
pub async fn probe(settings: &SourceSettings) -> Result<String, SourceError> {
    match settings {
        SourceSettings::File(settings) => {
            file::FileReader::open(&settings.paths, &Positions::new())?;
            Ok(format!("found {}", settings.paths.join(", ")))
        }
        SourceSettings::Kafka(settings) => kafka::probe(settings.clone()).await,
        SourceSettings::Pubsub(settings) => pubsub::probe(settings).await,
    }
}
