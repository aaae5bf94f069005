//! Decodes a record, and hands it to the file for its log stream.

use std::sync::Arc;

use super::emitter::{Clusters, Emitter, Shared};
use super::{audit, compute, events, gke_api, hpa, kubelet, scheduler, visibility};
use crate::entry::{Decoder, Invalid, LogEntry, LogTally, Stream, is_preemption, is_status_write};
use crate::model::{Arrival, ClusterRef, Signal, Time};
use crate::policy::Policy;

/// One worker's classifier.
pub(crate) struct Classifier {
    decoder: Decoder,
    clusters: Clusters,
    shared: Shared,
}

/// An entry that passed the prefilter, and what came of it.
pub(crate) struct SeenEntry<'a> {
    pub stream: Stream,
    pub entry: &'a LogEntry<'a>,
    /// The length of its record.
    pub bytes: usize,
    pub cluster: &'a ClusterRef,
    pub time: Time,
    pub arrival: Arrival,
    pub signals: &'a [Signal],
}

impl Classifier {
    pub(crate) fn new(policy: Arc<Policy>) -> Self {
        Self {
            decoder: Decoder::new(|reason| policy.table.reads_reason(reason)),
            clusters: Clusters::new(),
            shared: Shared::new(policy),
        }
    }

    pub(crate) fn policy(&self) -> &Arc<Policy> {
        &self.shared.policy
    }

    pub(crate) fn logs(&self) -> &LogTally {
        self.decoder.tally()
    }

    /// Appends the record's signals: none if it is an entry, but not of ours.
    pub(crate) fn classify(
        &mut self,
        record: &[u8],
        signals: &mut Vec<Signal>,
    ) -> Result<(), Invalid> {
        self.classify_and_show(record, signals, |_| {})
    }

    /// Also shows a valid entry that passed the prefilter, whether or not it gave a signal.
    pub(crate) fn classify_and_show(
        &mut self,
        record: &[u8],
        signals: &mut Vec<Signal>,
        show: impl FnOnce(&SeenEntry<'_>),
    ) -> Result<(), Invalid> {
        let mut entry = None;
        let stream = self.decoder.decode_into(record, &mut entry)?;
        let (Some(stream), Some(entry)) = (stream, &entry) else { return Ok(()) };
        let method = entry.proto_payload.as_ref().map_or("", |log| &log.method_name);
        if (stream == Stream::DataAccess && !is_status_write(method.as_bytes()))
            || (stream == Stream::SystemEvent && !is_preemption(method.as_bytes()))
        {
            return Ok(());
        }
        let (first, cluster) = (signals.len(), self.clusters.of(entry));
        let mut emitter = Emitter::new(entry, record, cluster, &mut self.shared, signals)?;
        let outcome = match stream {
            Stream::Visibility => visibility::classify(entry, &mut emitter),
            Stream::Events => {
                events::classify(entry, &mut emitter);
                Ok(())
            }
            Stream::Scheduler => {
                scheduler::classify(entry, &mut emitter);
                Ok(())
            }
            Stream::Kubelet => {
                kubelet::classify(entry, &mut emitter);
                Ok(())
            }
            Stream::Hpa => hpa::classify(entry, &mut emitter),
            Stream::Activity | Stream::DataAccess | Stream::SystemEvent => {
                classify_activity(entry, &mut emitter);
                Ok(())
            }
        };
        let Emitter { time, arrival, .. } = emitter;
        outcome.inspect_err(|_| signals.truncate(first))?;
        let (bytes, signals) = (record.len(), signals.get(first..).unwrap_or_default());
        show(&SeenEntry { stream, entry, bytes, cluster, time, arrival, signals });
        Ok(())
    }
}

/// Three services write to the activity log.
fn classify_activity(entry: &LogEntry<'_>, emitter: &mut Emitter<'_>) {
    let Some(log) = &entry.proto_payload else { return };
    if let Some(split) = entry.split.as_ref().filter(|split| !split.uid.is_empty()) {
        emitter.identify_by(&["split", &split.uid]);
    }
    if log.method_name.starts_with("google.container.") {
        gke_api::classify(entry, log, emitter);
    } else if !emitter.cluster.name.is_empty() {
        audit::classify(entry, log, emitter);
    } else if log.method_name.contains("compute.instances.") {
        compute::classify(entry, log, emitter);
    }
}
