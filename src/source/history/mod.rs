//! Past entries that are kept elsewhere: a sink's bucket, the Logging API, or a Kafka topic.

mod api;
mod bucket;
mod layout;
mod logging;

use super::{Batch, Positions, Progress, Receipt, Records, SourceError, SourceSettings, kafka};
use crate::model::Time;

/// The times that are asked for. A reader may also give entries from around them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Period {
    pub from: Option<Time>,
    pub to: Option<Time>,
}

/// How much a reader has handed out, and of how much.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Bytes { read: u64, total: u64 },
    Entries { read: u64, total: Option<u64> },
}

/// A reader of one kind of history.
pub(super) trait Pages: Send {
    /// `None` at the end.
    fn next_page(&mut self) -> Result<Option<Box<dyn Records>>, SourceError>;

    fn extent(&self) -> Extent;
}

/// Whether this names something for a [`RemoteReader`], and no file.
pub fn is_remote(address: &str) -> bool {
    let is_scheme = |scheme: &str| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
    address.split_once("://").is_some_and(|(scheme, _)| is_scheme(scheme))
}

/// The batches at an address. It blocks, so it may not be used on a thread of the runtime.
pub struct RemoteReader {
    pages: Box<dyn Pages>,
    has_ended: bool,
}

impl RemoteReader {
    /// A Kafka topic signs in as `pipeline_source` does, if that names the same brokers.
    pub fn open(
        address: &str,
        period: Period,
        logging_filter: &str,
        pipeline_source: Option<&SourceSettings>,
    ) -> Result<Self, SourceError> {
        let (scheme, path) = address.split_once("://").unwrap_or_default();
        let pages: Box<dyn Pages> = match scheme {
            "gs" => Box::new(bucket::Reader::open(path, period)?),
            "logging" => Box::new(logging::Reader::open(path, period, logging_filter)?),
            "kafka" => Box::new(kafka::History::open(path, period, pipeline_source)?),
            // The rest of an unknown address may hold a secret.
            _ => {
                return Err(SourceError(format!(
                    "cannot read from {scheme}://. History is read from files, gs://BUCKET/PREFIX, \
                     logging://PROJECT and kafka://HOST:PORT/TOPIC"
                )));
            }
        };
        Ok(Self { pages, has_ended: false })
    }

    pub fn extent(&self) -> Extent {
        self.pages.extent()
    }
}

impl Iterator for RemoteReader {
    type Item = Result<Batch, SourceError>;

    /// Ends after an error.
    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended {
            return None;
        }
        let page = self.pages.next_page().transpose();
        self.has_ended = !matches!(page, Some(Ok(_)));
        Some(page?.map(|records| Batch {
            records: Some(records),
            progress: Progress::LatestEntry,
            positions: Positions::new(),
            receipt: Receipt::default(),
        }))
    }
}
