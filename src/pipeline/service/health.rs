//! Whether the service is ready: its source is connected, and no write is failing.

use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::pipeline::PipelineError;
use crate::telemetry::Telemetry;

const RETRY_EVERY: Duration = Duration::from_millis(500);
/// A finite job that cannot commit ends after this many tries, and resumes when it is run again.
const TRIES_OF_A_FINITE_JOB: u32 = 6;

#[derive(Default)]
pub struct Health {
    pub connected: watch::Sender<bool>,
    troubles: watch::Sender<usize>,
}

/// The service is not ready while one exists.
pub struct Trouble<'a>(&'a Health);

impl Health {
    pub fn set_connected(&self, connected: bool) {
        self.connected.send_if_modified(|state| std::mem::replace(state, connected) != connected);
    }

    /// Many threads meet the same outage, and only the first tells of it.
    pub fn trouble(&self, error: &dyn std::fmt::Display) -> Trouble<'_> {
        self.troubles.send_modify(|troubles| {
            *troubles += 1;
            if *troubles == 1 {
                tracing::error!("{error}. Nothing is acknowledged until writing works again");
            }
        });
        Trouble(self)
    }

    /// No write can be skipped without losing something, so each is tried until it works.
    pub fn insist<T, E: std::fmt::Display>(
        &self,
        telemetry: &Telemetry,
        (stop, is_finite): (&CancellationToken, bool),
        mut write: impl FnMut() -> Result<T, E>,
    ) -> Result<T, PipelineError> {
        let (mut trouble, mut tries) = (None, 0);
        loop {
            let error = match write() {
                Ok(outcome) => {
                    trouble.into_iter().for_each(Trouble::mend);
                    return Ok(outcome);
                }
                Err(error) => error,
            };
            tries += 1;
            telemetry.count_store_failure();
            if stop.is_cancelled() || (is_finite && tries >= TRIES_OF_A_FINITE_JOB) {
                return Err(PipelineError(format!(
                    "{error}. What was not committed is read again at the next start"
                )));
            }
            trouble.get_or_insert_with(|| self.trouble(&error));
            std::thread::sleep(RETRY_EVERY);
        }
    }

    pub fn readiness(&self) -> watch::Receiver<bool> {
        let (mut connected, mut troubles) = (self.connected.subscribe(), self.troubles.subscribe());
        let (sender, receiver) = watch::channel(false);
        tokio::spawn(async move {
            loop {
                let is_connected = *connected.borrow_and_update();
                sender.send_replace(*troubles.borrow_and_update() == 0 && is_connected);
                let changed = tokio::select! {
                    changed = connected.changed() => changed,
                    changed = troubles.changed() => changed,
                };
                if changed.is_err() {
                    return sender.send_replace(false);
                }
            }
        });
        receiver
    }
}

impl Trouble<'_> {
    pub fn mend(self) {
        if *self.0.troubles.borrow() == 1 {
            tracing::info!("writing works again");
        }
    }
}

impl Drop for Trouble<'_> {
    fn drop(&mut self) {
        self.0.troubles.send_modify(|troubles| *troubles -= 1);
    }
}
