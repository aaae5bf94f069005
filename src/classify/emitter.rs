//! Makes the signals of one entry, and shares between them the values that repeat.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::HashMap;

use super::Owner;
use super::fields::{resource_labels, shortened};
use super::reading::Reading;
use crate::entry::schema::ResourceLabels;
use crate::entry::{Invalid, LogEntry};
use crate::model::{
    Arrival, Cause, ClusterRef, Id, Mode, Name, Provenance, Reason, Reasons, Signal, SignalKind,
    Time, Workload,
};
use crate::policy::Policy;

const MOST_REMEMBERED: usize = 16 * 1024;

/// Values that many signals share, so that each is made, and held in memory, once.
pub(crate) struct Shared {
    pub policy: Arc<Policy>,
    workloads: Memo<Arc<Workload>>,
    pub statements: Memo<Option<Arc<Reading>>>,
    no_reasons: Reasons,
    pub scheduled: Reasons,
    pub in_progress: Reasons,
    text: String,
}

impl Shared {
    pub(crate) fn new(policy: Arc<Policy>) -> Self {
        Self {
            policy,
            workloads: Memo::new(),
            statements: Memo::new(),
            no_reasons: Arc::new([]),
            scheduled: Arc::new([Reason::new(Cause::Scheduled, "Successfully assigned")]),
            in_progress: Arc::new([Reason::new(
                Cause::ScaleUpInProgress,
                "pod triggered scale-up",
            )]),
            text: String::new(),
        }
    }
}

/// The clusters that entries have named. An entry borrows its own for as long as it is classified.
pub(crate) struct Clusters(Memo<Arc<ClusterRef>>);

impl Clusters {
    pub(crate) fn new() -> Self {
        Self(Memo::new())
    }

    pub(crate) fn of(&mut self, entry: &LogEntry<'_>) -> &Arc<ClusterRef> {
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
        self.0.get((project, location, name), || Arc::new(ClusterRef::new(project, location, name)))
    }
}

/// It goes by the hash of a key, and keeps no key.
pub(crate) struct Memo<T> {
    values: HashMap<u64, T>,
    hasher: foldhash::quality::RandomState,
}

impl<T> Memo<T> {
    fn new() -> Self {
        Self { values: HashMap::default(), hasher: Default::default() }
    }

    pub(crate) fn get(&mut self, key: impl Hash, make: impl FnOnce() -> T) -> &T {
        if self.values.len() >= MOST_REMEMBERED {
            self.values.clear();
        }
        self.values.entry(self.hasher.hash_one(key)).or_insert_with(make)
    }
}

/// Makes the signals of one entry.
pub(crate) struct Emitter<'a> {
    pub shared: &'a mut Shared,
    signals: &'a mut Vec<Signal>,
    pub cluster: &'a Arc<ClusterRef>,
    pub time: Time,
    insert_id: &'a str,
    /// What tells the entry from others, with its timestamp as it was written.
    identity: (&'a [u8], Time),
    /// The hash of that, made when it is first needed, unless a classifier has a better one.
    key: Option<Id>,
    next_part: u16,
    mode: Mode,
    pub arrival: Arrival,
}

impl<'a> Emitter<'a> {
    pub(crate) fn new(
        entry: &'a LogEntry<'_>,
        record: &'a [u8],
        cluster: &'a Arc<ClusterRef>,
        shared: &'a mut Shared,
        signals: &'a mut Vec<Signal>,
    ) -> Result<Self, Invalid> {
        let timestamp =
            if entry.timestamp.is_empty() { &entry.receive_timestamp } else { &entry.timestamp };
        let written: Time = timestamp.parse().map_err(|_| {
            Invalid::Malformed("its timestamp is missing, or is not RFC 3339".into())
        })?;

        let received: Option<Time> = Some(&entry.receive_timestamp)
            .filter(|text| !text.is_empty())
            .and_then(|text| text.parse().ok());
        let time = received.map_or(written, |received| written.min(received + Signal::MOST_AHEAD));
        let delay = received.map_or(0, |received| received.since(time).as_secs());
        let arrival = Arrival {
            delay: u32::try_from(delay).unwrap_or(u32::MAX),
            is_in_series: entry.json_payload.as_ref().is_some_and(|event| event.series.is_some()),
            was_moved: time < written,
        };

        // Without an insertId, only equal bytes show that two entries are one.
        let identity = if entry.insert_id.is_empty() { record } else { entry.insert_id.as_bytes() };
        Ok(Self {
            shared,
            signals,
            cluster,
            time,
            insert_id: &entry.insert_id,
            identity: (identity, written),
            key: None,
            next_part: 0,
            mode: Mode::Unknown,
            arrival,
        })
    }

    /// Replaces the entry's identity by one that also catches copies under another insertId.
    pub(crate) fn identify_by(&mut self, parts: &[&str]) {
        self.key = Some(parts.iter().fold(self.cluster.id(), |key, part| key.with(part)));
    }

    pub(crate) fn learn_mode(&mut self, mode: Mode) {
        self.mode = self.mode.merge(mode);
    }

    pub(crate) fn emit(
        &mut self,
        kind: SignalKind,
        workload: Option<Arc<Workload>>,
        reasons: Reasons,
        text: Name,
    ) {
        let (part, (identity, written)) = (self.next_part, self.identity);
        let key = *self
            .key
            .get_or_insert_with(|| Id(0).with_bytes(identity).with_number(written.micros()));
        self.next_part = part.saturating_add(1);
        self.signals.push(Signal {
            time: self.time,
            insert_id: self.insert_id.into(),
            part,
            key: if part == 0 { key } else { key.with_number(part.into()) },
            cluster: Arc::clone(self.cluster),
            mode: self.mode,
            workload,
            reasons,
            text: shortened(text),
            kind,
            arrival: self.arrival,
        });
    }

    /// For a signal that is about no workload and has no reasons.
    pub(crate) fn emit_plain(&mut self, kind: SignalKind, text: Name) {
        self.emit(kind, None, self.no_reasons(), text);
    }

    /// `pod` is empty unless the workload is a guess from that pod's name.
    pub(crate) fn emit_claim_used(&mut self, claim: Name, pod: &str, workload: Arc<Workload>) {
        let text = format!("{workload} uses the claim {claim}").into();
        let kind = SignalKind::ClaimUsed { claim, pod: pod.into() };
        self.emit(kind, Some(workload), self.no_reasons(), text);
    }

    /// Joins the parts of a text that many entries give, with one allocation.
    pub(crate) fn text(&mut self, parts: &[&str]) -> Name {
        let text = &mut self.shared.text;
        text.clear();
        parts.iter().for_each(|part| text.push_str(part));
        Name::new(text)
    }

    pub(crate) fn no_reasons(&self) -> Reasons {
        Arc::clone(&self.shared.no_reasons)
    }

    /// The workload that an object is, or belongs to.
    pub(crate) fn workload_of(&mut self, namespace: &str, kind: &str, name: &str) -> Arc<Workload> {
        self.share(namespace, Workload::above_object(kind, name), name)
    }

    /// A pod's workload from its direct owner, as kind and name, or from its own name if the entry
    /// does not tell whether it has one.
    pub(crate) fn workload_of_pod(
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
                (self.share(namespace, Workload::above_pod(pod), pod), Provenance::NamePattern)
            }
        }
    }

    fn share(
        &mut self,
        namespace: &str,
        (kind, name): (&str, &str),
        object: &str,
    ) -> Arc<Workload> {
        let is_grouped = matches!(kind, "Pod" | "Job");
        let group = if is_grouped { self.shared.policy.grouped_name(object) } else { None };
        let name = group.as_deref().unwrap_or(name);
        let make = || Arc::new(Workload::new(namespace, kind, name));
        Arc::clone(self.shared.workloads.get((namespace, kind, name), make))
    }
}

fn project_in(log_name: &str) -> Option<&str> {
    Some(log_name.strip_prefix("projects/")?.split_once('/')?.0)
}
