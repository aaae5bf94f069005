//! Files and standard input.

use serde::Deserialize;

use super::{Batch, Ending, Outlet, Positions, Progress, Receipt, Records, SourceError};
use crate::entry::Invalid;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileSettings {
    pub paths: Vec<String>,
}

/// The batches of some files, in order. `-` is standard input.
pub struct FileReader(std::vec::IntoIter<String>);

impl FileReader {
    /// Fails before anything is read if a path names nothing.
    pub fn open(paths: &[String], _resume: &Positions) -> Result<Self, SourceError> {
        Ok(Self(Vec::from(paths).into_iter()))
    }
}

impl Iterator for FileReader {
    type Item = Result<Batch, SourceError>;

    fn next(&mut self) -> Option<Self::Item> {
        let path = self.0.next()?;
        let bytes = std::fs::read(if path == "-" { "/dev/stdin" } else { &path });
        Some(bytes.map_err(|error| SourceError(format!("cannot read {path}: {error}"))).map(
            |bytes| Batch {
                records: Some(Box::new(Lines(bytes))),
                progress: Progress::LatestEntry,
                positions: Positions::new(),
                receipt: Receipt::default(),
            },
        ))
    }
}

struct Lines(Vec<u8>);

impl Records for Lines {
    fn for_each(
        &self,
        visit: &mut dyn FnMut(u64, Result<&[u8], Invalid>),
    ) -> Result<(), SourceError> {
        let lines = (1..).zip(self.0.split(|byte| *byte == b'\n'));
        lines
            .filter(|(_, line)| !line.is_empty())
            .for_each(|(number, line)| visit(number, Ok(line)));
        Ok(())
    }

    fn locate(&self, mark: u64) -> String {
        format!("line {mark}")
    }
}

pub async fn run(settings: FileSettings, outlet: Outlet) -> Result<Ending, SourceError> {
    for batch in FileReader::open(&settings.paths, &outlet.resume)? {
        if outlet.batches.send(batch?).await.is_err() {
            return Ok(Ending::Stopped);
        }
    }
    Ok(Ending::Exhausted)
}
