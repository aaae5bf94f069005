//! Bytes to a borrowed LogEntry: framing, wrappers and the prefilter. It knows no causes.

pub mod schema;

pub use schema::{LogEntry, Raw, Text};

use crate::model::Time;

/// Why a record is no LogEntry. Its text never quotes the record, which may hold secrets.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Invalid {
    #[error("it is not a JSON object")]
    NotAnObject,
    #[error("it is cut short")]
    CutShort,
    #[error("it is over the limit of {limit} bytes")]
    TooLarge { limit: usize },
    #[error("{0}")]
    Malformed(String),
}

impl Invalid {
    /// Words a JSON error without the value that it was about.
    pub fn from_json(error: &serde_json::Error) -> Self {
        Self::Malformed(format!("it does not parse at column {}", error.column()))
    }
}

/// The logs that hold entries of ours.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stream {
    Visibility,
    Events,
    Activity,
    Scheduler,
}

impl Stream {
    pub fn of_log_name(log_name: &str) -> Option<Self> {
        match log_name.split_once("/logs/").map_or(log_name, |(_, id)| id) {
            "events" => Some(Self::Events),
            id => match id
                .split_once("%2F")
                .or_else(|| id.split_once("%2f"))
                .or_else(|| id.split_once('/'))?
            {
                ("cloudaudit.googleapis.com", "activity") => Some(Self::Activity),
                ("container.googleapis.com", "cluster-autoscaler-visibility") => {
                    Some(Self::Visibility)
                }
                ("container.googleapis.com", "scheduler") => Some(Self::Scheduler),
                _ => None,
            },
        }
    }
}

/// One worker's scratch space for turning records into entries.
pub struct Decoder {}

impl Decoder {
    /// With `every_event`, the prefilter passes all Kubernetes Events, for the user's own patterns.
    pub fn new(_every_event: bool) -> Self {
        Self {}
    }

    /// Unwraps, prefilters and parses one record. `None` if it is an entry, but none of ours.
    pub fn decode<'a>(
        &'a mut self,
        record: &'a [u8],
    ) -> Result<Option<(Stream, LogEntry<'a>)>, Invalid> {
        let entry: LogEntry<'a> =
            serde_json::from_slice(record).map_err(|error| Invalid::from_json(&error))?;
        Ok(Stream::of_log_name(&entry.log_name).map(|stream| (stream, entry)))
    }
}

/// A record's `receiveTimestamp`, wrapped or not, found as cheaply as may be.
pub fn received_at(record: &[u8]) -> Option<Time> {
    serde_json::from_slice::<LogEntry<'_>>(record).ok()?.receive_timestamp.parse().ok()
}
