//! The store on SQLite, in a file or in memory: its connections and transactions.

mod fault;
mod file;
mod incidents;
mod queues;
mod state;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use self::fault::Fault;
use super::journal::Journal;
use super::{
    Commit, IncidentPage, IncidentQuery, OutboxEntry, Parked, ParkedMessages, Parking, Plan,
    Queued, Resume, Store, StoreError, StoreSettings,
};
use crate::model::{Record, Time};
use crate::wire::Alert;

pub struct SqliteStore {
    name: String,
    settings: StoreSettings,
    /// A file is read beside its writer, so that no query holds up a commit. The fields are dropped
    /// in this order: the last connection to close folds the log into the file.
    reader: Option<Mutex<Connection>>,
    writer: Mutex<Connection>,
    journal: Mutex<Journal>,
    lock: Option<File>,
}

/// What a transaction outlives once it returns.
#[derive(Clone, Copy)]
enum Survives {
    PowerLoss,
    /// Enough for a sink's progress: losing it only repeats messages.
    Crash,
}

impl SqliteStore {
    pub fn open(settings: &StoreSettings) -> Result<Self, StoreError> {
        let path = settings.file()?;
        let name = path.map_or_else(|| "the store in memory".to_owned(), name_of);
        Self::open_at(path, &name, settings).map_err(|fault| fault.of(&name))
    }

    fn open_at(path: Option<&Path>, name: &str, settings: &StoreSettings) -> Result<Self, Fault> {
        let lock = path.map(file::lock).transpose()?;
        let create = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        let mut writer = match path {
            Some(path) => file::connect(path, create)?,
            None => Connection::open_in_memory()?,
        };
        file::prepare(&mut writer)?;
        let reader = path.map(|path| file::connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY));
        Ok(Self {
            name: name.to_owned(),
            settings: settings.clone(),
            reader: reader.transpose()?.map(Mutex::new),
            journal: Mutex::new(state::read_journal(&writer)?),
            writer: Mutex::new(writer),
            lock,
        })
    }

    fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T, StoreError> {
        let connection = locked(self.reader.as_ref().unwrap_or(&self.writer));
        work(&connection).map_err(|fault| fault.of(&self.name))
    }

    fn write<T>(
        &self,
        survives: Survives,
        work: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, StoreError> {
        let mut connection = locked(&self.writer);
        let transact = || -> Result<T, Fault> {
            connection.execute_batch(match survives {
                Survives::PowerLoss => "PRAGMA synchronous = FULL",
                Survives::Crash => "PRAGMA synchronous = NORMAL",
            })?;
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let outcome = work(&transaction)?;
            transaction.commit()?;
            Ok(outcome)
        };
        transact().map_err(|fault| fault.of(&self.name))
    }
}

impl Store for SqliteStore {
    fn is_durable(&self) -> bool {
        self.lock.is_some()
    }

    fn load(
        &self,
        visit: &mut dyn FnMut(Record) -> Result<(), StoreError>,
    ) -> Result<Resume, StoreError> {
        let (journal, mut last) = (locked(&self.journal), 0);
        while let Some(segment) = self.read(|database| state::segment_after(database, last))? {
            journal.live_records(&segment).try_for_each(&mut *visit)?;
            last = segment.number;
        }
        self.read(state::read_resume)
    }

    fn commit(&self, commit: &Commit) -> Result<(), StoreError> {
        let mut journal = locked(&self.journal);
        let (appended, removed_bytes) = self.write(Survives::PowerLoss, |database| {
            state::write_resume(database, commit)?;
            for alert in &commit.alerts {
                incidents::append(database, alert, commit.now)?;
            }
            incidents::expire(database, &self.settings, commit.now)?;
            state::write_records(database, &journal, &commit.records)
        })?;
        journal.note_removed(removed_bytes);
        appended.segments.iter().for_each(|segment| journal.note_appended(segment));
        Ok(())
    }

    fn incidents(&self, query: &IncidentQuery) -> Result<IncidentPage, StoreError> {
        self.read(|database| incidents::matching(database, query))
    }

    fn incident(&self, id: &str) -> Result<Option<Alert>, StoreError> {
        self.read(|database| incidents::by_id(database, id))
    }

    fn attach_sinks(&self, sinks: &[&str]) -> Result<(), StoreError> {
        self.write(Survives::PowerLoss, |database| queues::attach(database, sinks))
    }

    fn notes(&self, sink: &str) -> Result<BTreeMap<String, String>, StoreError> {
        self.read(|database| queues::notes(database, sink))
    }

    fn read_outbox(&self, sink: &str, limit: usize) -> Result<Vec<OutboxEntry>, StoreError> {
        self.read(|database| queues::unread(database, sink, limit))
    }

    fn save_plan(&self, sink: &str, plan: &Plan) -> Result<(), StoreError> {
        // A page that was opened and then forgotten would never be closed.
        self.write(Survives::PowerLoss, |database| queues::save_plan(database, sink, plan))
    }

    fn queued(&self, sink: &str, limit: usize) -> Result<Vec<Queued>, StoreError> {
        self.read(|database| queues::queued(database, sink, limit))
    }

    fn dequeue(&self, ids: &[u64]) -> Result<(), StoreError> {
        self.write(Survives::Crash, |database| queues::dequeue(database, ids))
    }

    fn park(&self, id: u64, refusal: &str, now: Time) -> Result<Parking, StoreError> {
        self.write(Survives::Crash, |database| queues::park(database, id, refusal, now))
    }

    fn depth(&self, sink: &str) -> Result<u64, StoreError> {
        self.read(|database| queues::depth(database, sink))
    }
}

/// A connection that takes no lock and migrates nothing, for use beside the service.
pub struct Visitor {
    name: String,
    connection: Connection,
}

impl Visitor {
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        let name = name_of(path);
        let connect = || {
            if !path.exists() {
                return Err(Fault::Missing);
            }
            let connection = file::connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            if file::version(&connection)? == 0 { Err(Fault::Missing) } else { Ok(connection) }
        };
        Ok(Self { connection: connect().map_err(|fault| fault.of(&name))?, name })
    }
}

impl ParkedMessages for Visitor {
    fn list(&self) -> Result<Vec<Parked>, StoreError> {
        queues::parked(&self.connection).map_err(|fault| fault.of(&self.name))
    }

    fn resend(&self, sink: &str, thread: &str) -> Result<(), StoreError> {
        queues::unpark(&self.connection, sink, thread).map_err(|fault| fault.of(&self.name))
    }

    fn discard(&self, sink: &str, thread: &str) -> Result<(), StoreError> {
        queues::discard(&self.connection, sink, thread).map_err(|fault| fault.of(&self.name))
    }
}

fn name_of(path: &Path) -> String {
    format!("the state file {}", path.display())
}

/// A panic elsewhere rolls its transaction back, so what the mutex guards is still sound.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
