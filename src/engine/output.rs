//! What the engine is asked to keep, and what it gives back.

use std::time::Duration;

use crate::model::{Attempt, EntryCounts, Observation, Observing, Transition};

/// What an engine keeps beside its incidents, and its limits.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Options {
    /// Track what changes, for `Engine::save`.
    pub durable: bool,
    pub windows: bool,
    pub observations: Observing,
    /// How far the watermark is behind the source's progress.
    pub lateness: Duration,
    /// Beyond it, the clocks are forced on.
    pub most_buffered_signals: usize,
    /// One advance releases about this many signals, deals with as many deadlines, and gives about a
    /// tenth as many transitions.
    pub slice: usize,
}

impl Options {
    /// It keeps nothing but its incidents.
    pub(crate) const PLAIN: Self = Self {
        durable: false,
        windows: false,
        observations: Observing::Nothing,
        lateness: Duration::ZERO,
        most_buffered_signals: 500_000,
        slice: 10_000,
    };
}

#[derive(Debug, Default)]
pub(crate) struct Output {
    /// Those of one cluster are in order.
    pub transitions: Vec<Transition>,
    pub observations: Vec<Observation>,
    pub attempts: Vec<Attempt>,
    /// The entries whose signals were applied, or found to be duplicates.
    pub counts: EntryCounts,
    pub late_signals: u64,
    /// Entries whose timestamps were in the future, and were moved back.
    pub moved_entries: u64,
    /// Signals that left a full reorder buffer before their cluster's clock allowed.
    pub forced_signals: u64,
    pub evicted_keys: u64,
    /// Signals of pods that found their cluster's table full. They are counted, and no more.
    pub untracked_signals: u64,
}
