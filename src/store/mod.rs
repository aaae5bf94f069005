//! Where state, positions and the outbox are kept: a file per database. It knows no diagnosis.

use std::sync::Arc;

use serde::Deserialize;

use crate::model::{Record, Time};
use crate::wire::Alert;

/// The `[store]` table of a pipeline file.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoreSettings {
    pub url: String,
}

/// Its text names the store and says what to do.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct StoreError(pub String);

/// What is saved together, or not at all.
#[derive(Debug, Default)]
pub struct Commit {
    /// Engine state, buffered signals and duplicate keys. Applied in order.
    pub records: Vec<Record>,
    /// The source positions that changed.
    pub positions: std::collections::BTreeMap<String, String>,
    /// Appended to the outbox in order.
    pub alerts: Vec<Alert>,
    /// The pipeline's own bytes: its watermark and running time.
    pub checkpoint: Vec<u8>,
    /// The wall clock, by which old incidents are dropped.
    pub now: Time,
}

/// Where the last commit left off.
#[derive(Debug, Default)]
pub struct Resume {
    pub positions: std::collections::BTreeMap<String, String>,
    pub checkpoint: Option<Vec<u8>>,
}

/// Every call blocks, so async code makes it through `spawn_blocking`.
pub trait Store: Send + Sync {
    /// Whether anything outlives the process. If not, the pipeline spares itself the records.
    fn is_durable(&self) -> bool;

    /// Visits every record, in any order.
    fn load(
        &self,
        visit: &mut dyn FnMut(Record) -> Result<(), StoreError>,
    ) -> Result<Resume, StoreError>;

    /// After a failure, such as a full disk, the same commit may be tried again.
    fn commit(&self, commit: &Commit) -> Result<(), StoreError>;
}

pub fn open(settings: &StoreSettings) -> Result<Arc<dyn Store>, StoreError> {
    Err(StoreError(format!("no store at {}", settings.url)))
}
