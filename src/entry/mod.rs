//! Bytes to a borrowed LogEntry: wrappers, the prefilter, the parse, and other exports' shapes.
//! It knows no causes.

mod convert;
mod decoder;
pub mod json;
mod prefilter;
mod scan;
pub mod schema;
mod tally;
#[cfg(test)]
mod tests;
mod wrapper;

use serde_json::error::Category;

pub use convert::{Columns, entries_of_event, is_bare_event};
pub use decoder::{Decoder, received_at};
pub use schema::{LogEntry, Raw, Text};
pub use tally::LogTally;
#[cfg(any(fuzzing, test))]
pub use {convert::is_row, json::parse_common as parse_json};

/// The keys under which the Logging API, kubectl and Pub/Sub put a reply's list of records.
pub const LIST_KEYS: [&str; 3] = ["entries", "items", "receivedMessages"];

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
        let place = match error.line() {
            1 => format!("at column {}", error.column()),
            line => format!("on its line {line}"),
        };
        match error.classify() {
            Category::Eof => Self::CutShort,
            Category::Data => {
                Self::Malformed(format!("a field is repeated or has the wrong type {place}"))
            }
            Category::Syntax | Category::Io => {
                Self::Malformed(format!("it does not parse as JSON {place}"))
            }
        }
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
    /// The slash in an id is percent-encoded, unless some tool has decoded it.
    pub fn of_log_id(log_id: &[u8]) -> Option<Self> {
        fn after<'a>(service: &str, log_id: &'a [u8]) -> Option<&'a [u8]> {
            match log_id.strip_prefix(service.as_bytes())? {
                [b'%', b'2', b'F' | b'f', name @ ..] | [b'/', name @ ..] => Some(name),
                _ => None,
            }
        }
        if log_id == b"events" {
            return Some(Self::Events);
        }
        match after("container.googleapis.com", log_id) {
            Some(b"cluster-autoscaler-visibility") => Some(Self::Visibility),
            Some(b"scheduler") => Some(Self::Scheduler),
            _ => (after("cloudaudit.googleapis.com", log_id)? == b"activity")
                .then_some(Self::Activity),
        }
    }
}

/// The `<id>` of `projects/<project>/logs/<id>`.
fn log_id(log_name: &[u8]) -> &[u8] {
    let mut parts = log_name.splitn(3, |byte| *byte == b'/');
    parts.nth(2).and_then(|rest| rest.strip_prefix(b"logs/")).unwrap_or(log_name)
}
