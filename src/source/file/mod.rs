//! Files and standard input, in whatever form they were saved.
//!
//! A plain JSON Lines file is handed out as byte ranges, which the workers read in parallel
//! (`ranges`). Everything else is read in order and cut into records (`stream`).

mod csv_rows;
mod detect;
mod documents;
mod finite;
mod follow;
mod frames;
mod limits;
mod lines;
mod paths;
mod pipe;
mod position;
mod problems;
mod ranges;
mod reader;
mod stream;
#[cfg(test)]
mod tests;
mod yaml;

use serde::Deserialize;

use self::limits::{BATCH_BYTES, RECORD_LIMIT};
use self::problems::{unreadable, warn_cut_off};
pub(crate) use self::reader::FileReader;
pub(super) use self::stream::{Opened, Stream};
use super::{Ending, Outlet, SourceError};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FileSettings {
    pub(crate) paths: Vec<String>,
    /// Whether to wait for more lines and more files, as a live source.
    #[serde(default)]
    pub(crate) follow: bool,
}

pub(super) async fn run(settings: FileSettings, outlet: Outlet) -> Result<Ending, SourceError> {
    if settings.follow {
        follow::run(settings.paths, outlet).await
    } else {
        finite::run(&settings.paths, outlet).await
    }
}

pub(super) fn probe(settings: &FileSettings) -> Result<String, SourceError> {
    if settings.follow {
        return follow::probe(&settings.paths);
    }
    FileReader::open(&settings.paths)?;
    Ok(format!("found {}", settings.paths.join(", ")))
}
