//! Where state, positions and the outbox are kept: a folder per database. It knows no diagnosis.

mod journal;
mod outbox;
mod postgres;
mod query;
mod sqlite;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::Deserialize;

use crate::model::{Record, Span, Time};
use crate::wire::Alert;

pub use outbox::{OutboxEntry, Parked, ParkedMessages, Parking, Plan, Queued};
pub use postgres::{Database, Exhibit, Imported, Layout, Rearrangement, Tenure};
pub use query::{IncidentPage, IncidentQuery};

/// The `[store]` table of a pipeline file.
#[derive(Clone, PartialEq, Deserialize)]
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

impl fmt::Debug for StoreSettings {
    /// Leaves out the url, which may hold a password.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("StoreSettings").finish_non_exhaustive()
    }
}

enum Location<'a> {
    Memory,
    File(&'a Path),
    Postgres(Box<postgres::Address>),
}

impl StoreSettings {
    /// Whether several replicas can use it. It checks the url, and opens nothing.
    pub fn is_shared(&self) -> Result<bool, StoreError> {
        Ok(matches!(self.location()?, Location::Postgres(_)))
    }

    fn location(&self) -> Result<Location<'_>, StoreError> {
        // Another database's URL may hold a password, so only its scheme is ever shown.
        let problem = match self.url.split_once("://") {
            None if self.url == "memory" => return Ok(Location::Memory),
            Some(("sqlite", "")) => "names no file".to_owned(),
            Some(("sqlite", path)) => return Ok(Location::File(Path::new(path))),
            Some(("postgres" | "postgresql", _)) => {
                return Ok(Location::Postgres(Box::new(postgres::Address::parse(&self.url)?)));
            }
            Some((scheme, _)) if scheme.chars().all(|it| it.is_alphanumeric() || it == '+') => {
                format!("starts with `{scheme}://`, which is no known store")
            }
            _ => "has no scheme".to_owned(),
        };
        Err(StoreError(format!(
            "the store's url {problem}: write \"sqlite://state.db\", \
             \"postgres://USER:PASSWORD@HOST/DATABASE\", or \"memory\" to keep nothing"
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

pub type Visit<'a> = dyn FnMut(Record) -> Result<(), StoreError> + 'a;

/// Every call blocks, so async code makes it through `spawn_blocking`.
pub trait Store: Send + Sync {
    /// Whether anything outlives the process. If not, the pipeline spares itself the records.
    fn is_durable(&self) -> bool;

    /// Visits every record, in any order.
    fn load(&self, visit: &mut Visit<'_>) -> Result<Resume, StoreError>;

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

pub enum Opened {
    /// For this process alone. It has been created or migrated if need be.
    Alone(Arc<dyn Store>),
    /// Nothing of it is this process's yet.
    Shared(Database),
}

pub fn open(settings: &StoreSettings) -> Result<Opened, StoreError> {
    let path = match settings.location()? {
        Location::Memory => None,
        Location::File(path) => Some(path),
        Location::Postgres(address) => return Ok(Opened::Shared(Database::at(*address, settings))),
    };
    Ok(Opened::Alone(Arc::new(sqlite::SqliteStore::open(path, settings)?)))
}

/// For those who can use no other kind of store.
pub fn shared(settings: &StoreSettings) -> Result<Database, StoreError> {
    match settings.location()? {
        Location::Postgres(address) => Ok(Database::at(*address, settings)),
        _ => Err(StoreError(
            "this needs PostgreSQL: set `url = \"postgres://USER:PASSWORD@HOST/DATABASE\"` under \
             [store]"
                .to_owned(),
        )),
    }
}

/// Checks that a service could use the store, and changes nothing. Returns a line on what it found,
/// and how a shared store is divided.
pub fn probe(
    settings: &StoreSettings,
    wanted: Layout,
) -> Result<(String, Option<Layout>), StoreError> {
    match settings.location()? {
        Location::Memory => Ok(("the store is in memory, and keeps nothing".to_owned(), None)),
        Location::File(path) => Ok((sqlite::probe(path)?, None)),
        Location::Postgres(address) => Database::at(*address, settings).probe(wanted),
    }
}

/// Opens the parked messages of a store, whether or not a service is running on it.
pub fn open_parked(settings: &StoreSettings) -> Result<Box<dyn ParkedMessages>, StoreError> {
    match settings.location()? {
        Location::Memory => Err(StoreError(
            "this pipeline's store is in memory, where no other process can reach it: set \
             `url = \"sqlite://state.db\"` under [store]"
                .to_owned(),
        )),
        Location::File(path) => Ok(Box::new(sqlite::Visitor::open(path)?)),
        Location::Postgres(address) => Database::at(*address, settings).into_parked(),
    }
}

/// A transaction that a panic cut short is rolled back, so what the mutex guards is still sound.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
