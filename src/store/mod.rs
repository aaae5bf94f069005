//! Where state, positions and the outbox are kept: a folder per database. It knows no diagnosis.

mod journal;
mod outbox;
mod query;
mod sqlite;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;

use crate::model::{Record, Span, Time};
use crate::wire::Alert;

pub use outbox::{OutboxEntry, Parked, ParkedMessages, Parking, Plan, Queued};
pub use query::{IncidentPage, IncidentQuery};

/// The `[store]` table of a pipeline file.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct StoreSettings {
    pub url: String,
    /// How long a resolved incident stays queryable.
    pub retention: Span,
    /// How many alerts a sink may fall behind. Of older ones, only each incident's latest is kept.
    pub max_outbox: NonZeroU32,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self {
            url: "memory".to_owned(),
            retention: Span(Duration::from_hours(30 * 24)),
            max_outbox: const { NonZeroU32::new(100_000).unwrap() },
        }
    }
}

impl StoreSettings {
    /// The state file, or `None` for the store in memory. It opens nothing.
    pub fn file(&self) -> Result<Option<&Path>, StoreError> {
        // Another database's URL may hold a password, so only its scheme is ever shown.
        let problem = match self.url.split_once("://") {
            None if self.url == "memory" => return Ok(None),
            Some(("sqlite", "")) => "names no file".to_owned(),
            Some(("sqlite", path)) => return Ok(Some(Path::new(path))),
            Some((scheme, _)) => format!("starts with `{scheme}://`, which is no known store"),
            None => "has no scheme".to_owned(),
        };
        Err(StoreError(format!(
            "the store's url {problem}: write \"sqlite://state.db\", or \"memory\" to keep nothing"
        )))
    }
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
    pub positions: BTreeMap<String, String>,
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
    pub positions: BTreeMap<String, String>,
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

    /// The latest alert of each incident that matches, the last to fire first.
    fn incidents(&self, query: &IncidentQuery) -> Result<IncidentPage, StoreError>;

    /// The latest alert of an incident.
    fn incident(&self, id: &str) -> Result<Option<Alert>, StoreError>;

    /// From now on the outbox is kept for these sinks. A new one starts with the open incidents.
    fn attach_sinks(&self, sinks: &[&str]) -> Result<(), StoreError>;

    /// What a sink has noted, by key.
    fn notes(&self, sink: &str) -> Result<BTreeMap<String, String>, StoreError>;

    /// The oldest alerts that a sink has yet to plan.
    fn read_outbox(&self, sink: &str, limit: usize) -> Result<Vec<OutboxEntry>, StoreError>;

    /// Saves all of it or none. A new message frees the parked ones of its thread to go before it.
    fn save_plan(&self, sink: &str, plan: &Plan) -> Result<(), StoreError>;

    /// The oldest of a sink's messages that are not parked.
    fn queued(&self, sink: &str, limit: usize) -> Result<Vec<Queued>, StoreError>;

    /// Forgets messages that were delivered.
    fn dequeue(&self, ids: &[u64]) -> Result<(), StoreError>;

    /// Parks a message and the later ones of its thread.
    fn park(&self, id: u64, refusal: &str, now: Time) -> Result<Parking, StoreError>;

    /// How many alerts and messages a sink has yet to deal with, the parked ones aside.
    fn depth(&self, sink: &str) -> Result<u64, StoreError>;
}

/// Opens the store for this process alone, and creates or migrates it if need be.
pub fn open(settings: &StoreSettings) -> Result<Arc<dyn Store>, StoreError> {
    Ok(Arc::new(sqlite::SqliteStore::open(settings)?))
}

/// Opens the parked messages of a store, whether or not a service is running on it.
pub fn open_parked(settings: &StoreSettings) -> Result<Box<dyn ParkedMessages>, StoreError> {
    let path = settings.file()?.ok_or_else(|| {
        StoreError(
            "this pipeline's store is in memory, where no other process can reach it: set \
             `url = \"sqlite://state.db\"` under [store]"
                .to_owned(),
        )
    })?;
    Ok(Box::new(sqlite::Visitor::open(path)?))
}
