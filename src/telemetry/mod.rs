//! Metrics, through the OpenTelemetry SDK. It does not know how verdicts are reached.

use std::time::Duration;

use serde::Deserialize;

use crate::model::{Census, EntryCounts, Name, Observation, Time};

/// The `[telemetry]` table of a pipeline file.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TelemetrySettings {}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TelemetryError(pub String);

/// The pipeline's own delays.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Latency {
    /// A batch's arrival to its commit.
    BatchToCommit,
    /// One write to the store.
    Commit,
    /// An alert's commit to its delivery.
    Delivery,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    /// Batches that wait for a worker or for their commit.
    Batches,
    /// Signals that wait for the watermark.
    ReorderBuffer,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DeliveryOutcome {
    Delivered,
    Retried,
    Parked,
}

/// Every method may be called from any thread, and is called per batch, not per entry.
pub struct Telemetry {}

impl Telemetry {
    /// Must be called within the tokio runtime.
    pub fn start(_settings: &TelemetrySettings) -> Result<Self, TelemetryError> {
        Ok(Self {})
    }

    pub fn count_entries(&self, _counts: EntryCounts) {}
    pub fn count_late_signals(&self, _count: u64) {}
    pub fn count_evicted_keys(&self, _count: u64) {}
    pub fn count_store_failure(&self) {}
    pub fn count_delivery(&self, _sink: &str, _outcome: DeliveryOutcome) {}
    pub fn observe(&self, _observations: &[Observation]) {}
    /// Replaces what was published for this project.
    pub fn publish(&self, _project: &Name, _census: Census) {}
    /// The source's last progress mark, and the watermark. Their ages are taken when metrics are read.
    pub fn set_progress(&self, _mark: Time, _watermark: Time) {}
    pub fn set_queue_depth(&self, _queue: Queue, _depth: u64) {}
    pub fn set_outbox_depth(&self, _sink: &str, _depth: u64) {}
    pub fn record_latency(&self, _latency: Latency, _took: Duration) {}

    /// The percentiles of each distribution that has samples, a line each, for the closing summary.
    pub fn percentile_lines(&self) -> Vec<String> {
        Vec::new()
    }

    /// Pushes the final values. It blocks, for a few seconds at most.
    pub fn shutdown(&self) {}
}
