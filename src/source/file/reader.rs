//! Reads files and pipes one after another, each from its position to its end.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::detect::Format;
use super::paths::{self, Input};
use super::pipe::{Pipe, PipeControl};
use super::position::{Position, Reached};
use super::problems::{unreadable, warn_skipped};
use super::ranges::{self, Ranges};
use super::stream::{Opened, Stream};
use crate::source::{Batch, Positions, Progress, Receipt, Records, SourceError};

/// The batches of some files, folders and globs, in order. `-` is standard input.
pub(crate) struct FileReader {
    waiting: std::vec::IntoIter<Input>,
    current: Option<Reading>,
    /// It is set if the reader keeps positions. Each costs a few reads of the file.
    resume: Option<Positions>,
    total_bytes: Option<u64>,
    consumed_bytes: Arc<AtomicU64>,
    /// It is set if a service reads, which may be stopped.
    pipes: Option<PipeControl>,
}

struct Reading {
    input: Input,
    /// The file and its length when it was opened, unless it is a pipe.
    file: Option<(Arc<File>, u64)>,
    body: Body,
}

enum Body {
    Ranges(Ranges),
    Stream(Box<Stream>),
}

impl FileReader {
    /// Fails before anything is read if a path names nothing.
    pub(crate) fn open(paths: &[String]) -> Result<Self, SourceError> {
        let inputs = paths::expand(paths)?;
        Ok(Self {
            total_bytes: inputs.iter().map(|input| input.length).sum(),
            waiting: inputs.into_iter(),
            current: None,
            resume: None,
            consumed_bytes: Arc::default(),
            pipes: None,
        })
    }

    /// It goes on from these positions, and each batch has the one that it reaches.
    pub(super) fn resuming(self, positions: &Positions) -> Self {
        Self { resume: Some(positions.clone()), ..self }
    }

    /// After a stop it gives the rest of what a pipe has given, and nothing more.
    pub(super) fn ending_with(self, pipes: PipeControl) -> Self {
        Self { pipes: Some(pipes), ..self }
    }

    /// The size of all the files as they are stored. `None` if one of them is a pipe.
    pub(crate) fn total_bytes(&self) -> Option<u64> {
        self.total_bytes
    }

    /// How much of `total_bytes` has been handed out.
    pub(crate) fn consumed_bytes(&self) -> u64 {
        self.consumed_bytes.load(Ordering::Relaxed)
    }

    /// `None` if the input has nothing to give.
    fn begin(&self, input: &Input) -> io::Result<Option<Reading>> {
        let reading = |file, body| Some(Reading { input: input.clone(), file, body });
        let Some(path) = &input.path else {
            // `Stdin` has a buffer of its own, in which lines could be left behind.
            let stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
            return Ok(self.pipe(input, stdin)?.and_then(|body| reading(None, body)));
        };
        let file = Arc::new(File::open(path)?);
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Ok(self.pipe(input, file)?.and_then(|body| reading(None, body)));
        }

        let length = metadata.len();
        let saved = self.resume.as_ref().and_then(|positions| positions.get(&input.key()));
        let position = Position::restore(saved, &input.name, &file, length)?;
        if position.finished_at == Some(length) {
            self.consumed_bytes.fetch_add(length, Ordering::Relaxed);
            return Ok(None);
        }
        let is_lines = ranges::plain_format(&file, length)? == Some(Format::Lines);
        let body = if position.records.is_none() && is_lines {
            let consumed = self.consumed_bytes.clone();
            let unread = position.bytes..length;
            Some(Body::Ranges(Ranges::new(input.name.clone(), file.clone(), unread, consumed)))
        } else {
            self.stream(input, file.clone().take(length), position.records.unwrap_or(0))?
        };
        Ok(body.and_then(|body| reading(Some((file, length)), body)))
    }

    fn pipe(&self, input: &Input, bytes: impl Read + Send + 'static) -> io::Result<Option<Body>> {
        match &self.pipes {
            Some(control) => self.stream(input, Pipe::open(bytes, control.clone())?, 0),
            None => self.stream(input, bytes, 0),
        }
    }

    fn stream(
        &self,
        input: &Input,
        bytes: impl Read + Send + 'static,
        records_to_skip: u64,
    ) -> io::Result<Option<Body>> {
        let bytes = Metered { bytes, consumed: self.consumed_bytes.clone() };
        match Stream::open(input.name.clone(), bytes, records_to_skip)? {
            Opened::Known(stream) => Ok(Some(Body::Stream(stream))),
            Opened::Unknown(_) | Opened::Unreadable(_) if input.found_in_folder => {
                warn_skipped(&input.name);
                Ok(None)
            }
            Opened::Unknown(lines) => Ok(Some(Body::Stream(lines))),
            Opened::Unreadable(advice) => Err(io::Error::other(advice)),
        }
    }

    fn next_batch(&mut self) -> Result<Option<Batch>, SourceError> {
        loop {
            let is_in_pipe = self.current.as_ref().is_some_and(|reading| reading.file.is_none());
            if !is_in_pipe && self.pipes.as_ref().is_some_and(|pipes| pipes.stop.is_cancelled()) {
                return Ok(None);
            }
            if let Some(reading) = &mut self.current {
                match reading.next_batch(self.resume.is_some()) {
                    Ok(Some(batch)) => return Ok(Some(batch)),
                    Ok(None) => self.current = None,
                    Err(error) => return Err(unreadable(&reading.input.name, &error)),
                }
            }
            let Some(input) = self.waiting.next() else { return Ok(None) };
            self.current = self.begin(&input).map_err(|error| unreadable(&input.name, &error))?;
        }
    }
}

impl Reading {
    fn next_batch(&mut self, with_position: bool) -> io::Result<Option<Batch>> {
        let next: Option<(Box<dyn Records>, Reached)> = match &mut self.body {
            Body::Ranges(ranges) => ranges.next_batch()?,
            Body::Stream(stream) => stream.next_batch()?,
        };
        let Some((records, reached)) = next else { return Ok(None) };
        let mut positions = Positions::new();
        if with_position && let Some((file, length)) = &self.file {
            positions.insert(self.input.key(), Position::at(reached, file, *length)?.to_string());
        }
        let (progress, receipt) = (Progress::LatestEntry, Receipt::default());
        Ok(Some(Batch { records: Some(records), progress, positions, receipt, quiet_for: None }))
    }
}

impl Iterator for FileReader {
    type Item = Result<Batch, SourceError>;

    /// Ends after an error.
    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.next_batch();
        if batch.is_err() {
            (self.current, self.waiting) = (None, Vec::new().into_iter());
        }
        batch.transpose()
    }
}

struct Metered<R> {
    bytes: R,
    consumed: Arc<AtomicU64>,
}

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.consumed.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}
