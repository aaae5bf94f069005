//! Hands files and pipes to the service, each from its position to its end.

use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio::time::timeout;

use super::pipe::PipeControl;
use super::reader::FileReader;
use crate::source::{Batch, CLOSE_TIMEOUT, Ending, Outlet, Progress, SourceError};

/// How often the pipeline hears for how long a pipe has been quiet.
const TICK: Duration = Duration::from_millis(500);

pub(super) async fn run(paths: &[String], outlet: Outlet) -> Result<Ending, SourceError> {
    let pipes = PipeControl::new(outlet.stop.clone());
    let reader = FileReader::open(paths)?.resuming(&outlet.resume).ending_with(pipes.clone());
    let (sender, batches) = mpsc::channel(1);
    // Opening a named pipe waits for its writer. The runtime would wait for one of its own
    // blocking threads at shutdown, and nobody waits for this one.
    std::thread::Builder::new()
        .name("file-reader".to_owned())
        .spawn(move || {
            let mut ended = reader.map(Some).chain([None]);
            ended.all(|batch| sender.blocking_send(batch).is_ok())
        })
        .map_err(|error| {
            SourceError::Internal(format!("cannot start a thread to read files: {error}"))
        })?;
    outlet.set_connected(true);

    let overdue = async {
        outlet.stop.cancelled().await;
        tokio::time::sleep(CLOSE_TIMEOUT).await;
    };
    tokio::select! {
        ending = forward(batches, &outlet, &pipes) => ending,
        () = overdue => Ok(Ending::Stopped),
    }
}

/// It goes on after a stop until the reader has ended, since a pipe cannot be read again.
async fn forward(
    mut batches: mpsc::Receiver<Option<Result<Batch, SourceError>>>,
    outlet: &Outlet,
    pipes: &PipeControl,
) -> Result<Ending, SourceError> {
    // It is set while the latest batch came from a pipe.
    let mut quiet_since: Option<Instant> = None;
    loop {
        let batch = match timeout(TICK, batches.recv()).await {
            Ok(Some(Some(batch))) => batch?,
            Ok(Some(None)) => break,
            Ok(None) => {
                return Err(SourceError::Internal("the thread that reads files has failed".into()));
            }
            Err(_) => match quiet_since {
                Some(since) => quiet_for(since.elapsed()),
                None => continue,
            },
        };
        let has_records = batch.records.is_some();
        let is_from_pipe = batch.positions.is_empty() && pipes.has_read();
        if outlet.batches.send(batch).await.is_err() {
            return Ok(Ending::Stopped);
        }
        if has_records {
            quiet_since = is_from_pipe.then(Instant::now);
        }
    }
    if !outlet.stop.is_cancelled() {
        return Ok(Ending::Exhausted);
    }
    if quiet_since.is_some() {
        // If the pipeline is gone, it reports its own failure.
        drop(outlet.batches.send(quiet_for(Duration::MAX)).await);
    }
    Ok(Ending::Stopped)
}

fn quiet_for(duration: Duration) -> Batch {
    Batch { quiet_for: Some(duration), ..Batch::mark(Progress::LatestEntry) }
}
