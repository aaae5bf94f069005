//! LogEntry to signals, a file per log stream. What it remembers only spares work: the same entry
//! always gives the same signals.

mod audit;
mod compute;
mod events;
mod gke_api;
mod object;
mod scheduler;
mod sink_filter;
mod visibility;

use std::sync::Arc;

use foldhash::HashMap;

pub use sink_filter::sink_filter;

use crate::entry::schema::ResourceLabels;
use crate::entry::{Decoder, Invalid, LogEntry, LogTally, Stream};
use crate::model::{
    Cause, ClusterRef, Id, Mode, Name, Provenance, Reason, Reasons, Signal, SignalKind, Time,
    Workload,
};
use crate::policy::Policy;

/// Kubernetes cuts an Event's message at about this length, and evidence needs no more.
const LONGEST_TEXT: usize = 1024;
const MOST_REMEMBERED: usize = 16 * 1024;

/// One worker's classifier.
pub struct Classifier {
    decoder: Decoder,
    shared: Shared,
}

/// Values that many signals share, so that each is made, and held in memory, once.
struct Shared {
    policy: Arc<Policy>,
    clusters: Memo<Arc<ClusterRef>>,
    workloads: Memo<Arc<Workload>>,
    statements: Memo<Option<Arc<events::Reading>>>,
    no_reasons: Reasons,
    scheduled: Reasons,
    in_progress: Reasons,
}

struct Memo<T>(HashMap<Id, T>);

impl<T: Clone> Memo<T> {
    fn new() -> Self {
        Self(HashMap::default())
    }

    fn get(&mut self, id: Id, make: impl FnOnce() -> T) -> T {
        if self.0.len() >= MOST_REMEMBERED {
            self.0.clear();
        }
        self.0.entry(id).or_insert_with(make).clone()
    }
}

impl Classifier {
    pub fn new(policy: Arc<Policy>) -> Self {
        Self {
            decoder: Decoder::new(!policy.patterns.is_empty()),
            shared: Shared {
                policy,
                clusters: Memo::new(),
                workloads: Memo::new(),
                statements: Memo::new(),
                no_reasons: Arc::new([]),
                scheduled: Arc::new([Reason::new(Cause::Scheduled, "Successfully assigned")]),
                in_progress: Arc::new([Reason::new(
                    Cause::ScaleUpInProgress,
                    "pod triggered scale-up",
                )]),
            },
        }
    }

    pub fn policy(&self) -> &Arc<Policy> {
        &self.shared.policy
    }

    pub fn logs(&self) -> &LogTally {
        self.decoder.tally()
    }

    /// Appends the record's signals: none if it is an entry, but not of ours.
    pub fn classify(&mut self, record: &[u8], signals: &mut Vec<Signal>) -> Result<(), Invalid> {
        let mut entry = None;
        let stream = self.decoder.decode_into(record, &mut entry)?;
        let (Some(stream), Some(entry)) = (stream, &entry) else { return Ok(()) };
        let first = signals.len();
        let mut emitter = Emitter::new(entry, record, &mut self.shared, signals)?;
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
            Stream::Activity => {
                classify_activity(entry, &mut emitter);
                Ok(())
            }
        };
        outcome.inspect_err(|_| signals.truncate(first))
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

fn resource_labels<'e, 'a>(entry: &'e LogEntry<'a>) -> Option<&'e ResourceLabels<'a>> {
    entry.resource.as_ref()?.labels.as_ref()
}

fn project_in(log_name: &str) -> Option<&str> {
    Some(log_name.strip_prefix("projects/")?.split_once('/')?.0)
}

/// Makes the signals of one entry.
struct Emitter<'a> {
    shared: &'a mut Shared,
    signals: &'a mut Vec<Signal>,
    cluster: Arc<ClusterRef>,
    cluster_id: Id,
    time: Time,
    insert_id: Name,
    key: Id,
    next_part: u16,
    mode: Mode,
}

impl<'a> Emitter<'a> {
    fn new(
        entry: &LogEntry<'_>,
        record: &[u8],
        shared: &'a mut Shared,
        signals: &'a mut Vec<Signal>,
    ) -> Result<Self, Invalid> {
        let timestamp =
            if entry.timestamp.is_empty() { &entry.receive_timestamp } else { &entry.timestamp };
        let time: Time = timestamp.parse().map_err(|_| {
            Invalid::Malformed("its timestamp is missing, or is not RFC 3339".into())
        })?;

        let no_labels = ResourceLabels::default();
        let labels = resource_labels(entry).unwrap_or(&no_labels);
        let project = match &*labels.project_id {
            "" => project_in(&entry.log_name).unwrap_or_default(),
            project => project,
        };
        let name: &str = &labels.cluster_name;
        // The legacy `gke_cluster` resource has a zone in place of a location.
        let location: &str = if labels.location.is_empty() && !name.is_empty() {
            &labels.zone
        } else {
            &labels.location
        };
        let cluster_id = Id::of(&[project, location, name]);
        let cluster = shared.clusters.get(cluster_id, || {
            Arc::new(ClusterRef {
                project: project.into(),
                location: location.into(),
                name: name.into(),
            })
        });

        // Without an insertId, only equal bytes show that two entries are one.
        let identity = if entry.insert_id.is_empty() { record } else { entry.insert_id.as_bytes() };
        let key = Id(0).with_bytes(identity).with_number(time.micros());
        let insert_id = Name::new(&*entry.insert_id);
        Ok(Self {
            shared,
            signals,
            cluster,
            cluster_id,
            time,
            insert_id,
            key,
            next_part: 0,
            mode: Mode::Unknown,
        })
    }

    /// Replaces the entry's identity by one that also catches copies under another insertId.
    fn identify_by(&mut self, parts: &[&str]) {
        self.key = parts.iter().fold(self.cluster_id, |key, part| key.with(part));
    }

    fn learn_mode(&mut self, mode: Mode) {
        self.mode = self.mode.merge(mode);
    }

    fn emit(
        &mut self,
        kind: SignalKind,
        workload: Option<Arc<Workload>>,
        reasons: Reasons,
        text: Name,
    ) {
        let part = self.next_part;
        self.next_part = part.saturating_add(1);
        self.signals.push(Signal {
            time: self.time,
            insert_id: self.insert_id.clone(),
            part,
            key: if part == 0 { self.key } else { self.key.with_number(part.into()) },
            cluster: Arc::clone(&self.cluster),
            mode: self.mode,
            workload,
            reasons,
            text: shortened(text),
            kind,
        });
    }

    /// For a signal that is about no workload and has no reasons.
    fn emit_plain(&mut self, kind: SignalKind, text: Name) {
        self.emit(kind, None, self.no_reasons(), text);
    }

    fn no_reasons(&self) -> Reasons {
        Arc::clone(&self.shared.no_reasons)
    }

    /// The workload that an object is, or belongs to.
    fn workload_of(&mut self, namespace: &str, kind: &str, name: &str) -> Arc<Workload> {
        self.share(Workload::of_object(namespace, kind, name), name)
    }

    /// A pod's workload from its direct owner, as kind and name, or from its own name if the entry
    /// does not tell whether it has one.
    fn workload_of_pod(
        &mut self,
        namespace: &str,
        pod: &str,
        owner: Owner<'_>,
    ) -> (Arc<Workload>, Provenance) {
        match owner {
            Owner::Is(kind, name) => {
                (self.workload_of(namespace, kind, name), Provenance::OwnerReference)
            }
            Owner::Nobody => (self.workload_of(namespace, "Pod", pod), Provenance::OwnerReference),
            Owner::Unknown => {
                (self.share(Workload::of_pod_name(namespace, pod), pod), Provenance::NamePattern)
            }
        }
    }

    fn share(&mut self, mut workload: Workload, object_name: &str) -> Arc<Workload> {
        if matches!(workload.kind.as_str(), "Pod" | "Job")
            && let Some(name) = self.shared.policy.grouped_name(object_name)
        {
            workload.name = name;
        }
        self.shared.workloads.get(workload.id(), || Arc::new(workload))
    }
}

#[derive(Debug, Clone, Copy)]
enum Owner<'a> {
    Is(&'a str, &'a str),
    Nobody,
    Unknown,
}

impl Owner<'_> {
    fn name(self) -> Option<Name> {
        match self {
            Self::Is(_, name) => Some(name.into()),
            Self::Nobody | Self::Unknown => None,
        }
    }
}

fn shortened(text: Name) -> Name {
    match text.get(..text.floor_char_boundary(LONGEST_TEXT)) {
        Some(head) if head.len() < text.len() => format!("{head} ...").into(),
        _ => text,
    }
}

fn uid(text: &str) -> Option<Id> {
    (!text.is_empty()).then(|| Id::of(&[text]))
}

/// Some reasons in one line, as the autoscaler's events list them.
fn listed(reasons: &[Reason]) -> String {
    let clause = |reason: &Reason| match (reason.count, &reason.code) {
        (Some(count), _) => format!("{count} {}", reason.text),
        (None, Some(code)) if !reason.text.contains(code.as_str()) => {
            format!("[{code}] {}", reason.text)
        }
        (None, _) => reason.text.to_string(),
    };
    reasons.iter().map(clause).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests;
