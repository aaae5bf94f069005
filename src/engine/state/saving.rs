//! When a project's rows are saved.
//!
//! Most commits store only a project's new signals and its clocks, and a restart applies those
//! signals to the older rows again. That gives the same state only if each of them applied in its
//! turn, and it must tell no sink of anything twice. So whatever else happens makes the rows due.

use std::time::Duration;

use crate::model::{Id, Name, Time};

/// These bound what a restart has to apply again, and what one commit has to write.
const EVERY: Duration = Duration::from_secs(5);
const MOST_WORK: usize = 10_000;

pub(crate) struct Saving {
    /// How far its periods are shifted, so that projects take turns.
    shift: Duration,
    /// The period of running time in which the rows were last saved. `None` if they are due.
    saved_in: Option<u128>,
    /// The signals applied and the deadlines dealt with since then.
    work: usize,
}

impl Saving {
    pub(crate) fn new(project: &Name) -> Self {
        let shift = EVERY * u32::from(Id::of(&[project]).0 as u8) / 256;
        Self { shift, saved_in: None, work: 0 }
    }

    pub(crate) fn make_due(&mut self) {
        self.saved_in = None;
    }

    pub(crate) fn count_work(&mut self, work: usize) {
        self.work += work;
    }

    /// Whether the rows are to be saved now. If so, they count as saved.
    pub(crate) fn take_turn(&mut self, running: Time) -> bool {
        let period = (running.since(Time::default()) + self.shift).as_micros() / EVERY.as_micros();
        let is_due = self.saved_in != Some(period) || self.work >= MOST_WORK;
        if is_due {
            (self.saved_in, self.work) = (Some(period), 0);
        }
        is_due
    }
}
