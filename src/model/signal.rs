//! What one log entry tells the engine.
//!
//! These types are stored by position: see `codec` before you change one.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    Cause, ClusterRef, Evidence, Group, Id, LeadKind, Machines, Mode, Name, Proof, Reasons, Spec,
    Time, Trouble, Workload,
};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Signal {
    pub time: Time,
    pub insert_id: Name,
    /// Which of its entry's signals this is. The entry is counted by its part 0.
    pub part: u16,
    /// Equal for duplicates of one entry, and for nothing else.
    pub key: Id,
    pub cluster: Arc<ClusterRef>,
    /// What the entry gives away about the cluster's mode.
    pub mode: Mode,
    pub workload: Option<Arc<Workload>>,
    pub reasons: Reasons,
    /// The entry in one line, for an alert's evidence.
    pub text: Name,
    pub kind: SignalKind,
    pub arrival: Arrival,
}

/// How an entry reached Cloud Logging.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Arrival {
    /// From its time to its `receiveTimestamp`, in whole seconds. Zero if that is not known.
    pub delay: u32,
    /// An event of a series is written long after its timestamp, however prompt the export is.
    pub is_in_series: bool,
    /// Its timestamp was in the future, and its time is not that.
    pub was_moved: bool,
}

impl Signal {
    /// An entry's time is at most this long after it was received.
    pub(crate) const MOST_AHEAD: Duration = Duration::from_secs(60);

    /// When Cloud Logging received its entry, or its own time if that is later or not known.
    pub(crate) fn received(&self) -> Time {
        self.time + Duration::from_secs(self.arrival.delay.into())
    }

    /// Moves its time back, if that is too far after a moment at which it had been received.
    pub(crate) fn was_received_by(&mut self, now: Time) {
        if self.time > now + Self::MOST_AHEAD {
            (self.time, self.arrival.was_moved) = (now + Self::MOST_AHEAD, true);
            match &mut self.kind {
                SignalKind::Pod(pod, _) => pod.since = pod.since.min(self.time),
                SignalKind::Trouble(trouble) => trouble.since = trouble.since.min(self.time),
                _ => {}
            }
        }
        let most = u32::try_from(now.since(self.time).as_secs()).unwrap_or(u32::MAX);
        self.arrival.delay = self.arrival.delay.min(most);
    }
    /// The order in which signals apply, whatever the order in which they came.
    pub(crate) fn order(&self, other: &Self) -> Ordering {
        self.time
            .cmp(&other.time)
            .then_with(|| self.kind.rank().cmp(&other.kind.rank()))
            .then_with(|| self.insert_id.cmp(&other.insert_id))
            .then_with(|| (self.part, self.key).cmp(&(other.part, other.key)))
    }

    pub(crate) fn evidence(&self) -> Evidence {
        Evidence { time: self.time, insert_id: self.insert_id.clone(), text: self.text.clone() }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum SignalKind {
    /// The autoscaler's periodic status.
    Heartbeat,
    ClusterChange(Box<ClusterChange>),
    /// Compute Engine could not create a VM. The signal's cluster is the whole project.
    ComputeError(Box<Group>),
    /// The autoscaler says that a scale-up failed, and names no pod.
    GroupFailed(Vec<Group>),
    /// A decision to add nodes. Each pod that it names has a signal of its own.
    ScaleUp {
        decision: Id,
        groups: Arc<[Group]>,
        names_all_pods: bool,
    },
    /// How a decision ended: well if the signal has no reasons.
    Outcome {
        decision: Id,
        groups: Vec<Group>,
    },
    /// The autoscaler skipped groups, and names no pod.
    GroupsSkipped,
    Pod(PodRef, PodSign),
    /// Every pod of a namespace, or those of them that a selector which is not logged matches.
    PodsDeleted {
        namespace: Name,
        certain: bool,
    },
    Denied(Box<Denial>),
    Written(Box<Write>),
    /// A pod or an annotation keeps this node from being removed.
    NodeKept {
        node: Name,
    },
    /// The autoscaler began, or finished, removing a node.
    NodeRemoved {
        node: Name,
        decision: Option<Id>,
        finished: bool,
    },
    ScaleDownFailed {
        node: Name,
    },
    /// `lasting` is for a state that holds until the autoscaler says otherwise.
    AutoscalerUnhealthy {
        lasting: bool,
    },
    AutoscalerHealthy,
    /// An event that one of the user's patterns matched.
    Matched,
    /// Counted, and nothing more.
    Note,
    Trouble(Box<Trouble>),
    Proof(Proof),
    /// Someone set the number of the workload's pods.
    Scaled {
        replicas: u32,
    },
    /// The workload's own event says that it made this pod.
    PodMade(PodRef),
    /// The cluster's event exporter has restarted, and may have skipped events.
    EventsLost,
    /// The engine's own copy of a signal, which counts toward its project's thresholds. It keeps the
    /// original's rank.
    Tallied {
        cause: Cause,
        rank: u8,
    },
    /// The signal's workload uses this claim. A StatefulSet's template gives it without the ordinal.
    /// `pod` is empty unless the workload is a guess from that pod's name.
    ClaimUsed {
        claim: Name,
        pod: Name,
    },
    /// The node's kernel killed a process for memory. It names no pod.
    KernelKill {
        node: Name,
    },
    /// Those of policy's `labels_from` that the signal's workload has now, or its namespace if the
    /// workload's kind is that.
    Labelled(Box<[(Name, Name)]>),
    /// What a write shows of the signal's workload, or of a ResourceQuota.
    Spec(Box<Spec>),
    /// A Spot VM of this group was taken back. The signal's cluster is the whole project.
    Preempted(Box<Group>),
    /// An upgrade or a repair began. `node` is empty for one of a pool or of the control plane.
    Upkeep {
        kind: LeadKind,
        node: Name,
        principal: Name,
    },
    PoolMade {
        pool: Name,
        machines: Machines,
    },
    /// How many nodes a decision asks of each of its groups.
    NodesRequested {
        decision: Id,
        nodes: Box<[u32]>,
    },
}

impl SignalKind {
    /// Whether it names no cluster, and any of its project's may read it.
    pub(crate) fn concerns_every_cluster(&self) -> bool {
        matches!(self, Self::ComputeError(_) | Self::Preempted(_))
    }

    /// Orders signals with equal timestamps: causes before their effects, endings last.
    pub(crate) fn rank(&self) -> u8 {
        match self {
            Self::Heartbeat | Self::ClusterChange(_) | Self::GroupsSkipped | Self::Note => 0,
            Self::Tallied { rank, .. } => *rank,
            Self::PodMade(_) | Self::ClaimUsed { .. } | Self::EventsLost => 0,
            Self::Preempted(_) | Self::Upkeep { .. } | Self::PoolMade { .. } => 0,
            Self::ComputeError(_) => 1,
            Self::ScaleUp { .. } | Self::NodesRequested { .. } => 2,
            Self::Spec(_) => 11,
            Self::Pod(_, PodSign::Unschedulable) => 3,
            Self::Pod(_, PodSign::Requested { .. } | PodSign::Queued) => 4,
            Self::Outcome { .. } | Self::GroupFailed(_) => 5,
            Self::Pod(_, PodSign::Failed) => 6,
            Self::Pod(_, PodSign::Refused { .. }) => 7,
            Self::Denied(_) | Self::Matched | Self::KernelKill { .. } => 8,
            Self::NodeKept { .. } | Self::ScaleDownFailed { .. } => 9,
            Self::AutoscalerUnhealthy { .. } => 10,
            Self::Written(_) | Self::NodeRemoved { .. } | Self::AutoscalerHealthy => 11,
            Self::Scaled { .. } | Self::Labelled(_) => 11,
            Self::Pod(_, PodSign::Scheduled) => 12,
            Self::Trouble(_) => 13,
            Self::Proof(_) => 14,
            Self::Pod(_, PodSign::Deleted { .. }) | Self::PodsDeleted { .. } => 15,
        }
    }
}

/// A pod in the namespace of its signal's workload.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct PodRef {
    pub name: Name,
    pub uid: Option<Id>,
    /// The name of the direct owner, such as a ReplicaSet, where the entry gives it.
    pub controller: Option<Name>,
    pub provenance: Provenance,
    /// The earliest moment at which the entry shows the pod waiting.
    pub since: Time,
}

impl PodRef {
    /// The name of its direct owner: as logged, else its own without the suffix.
    pub(crate) fn owner_name(&self) -> &str {
        let guessed = || self.name.rsplit_once('-').map_or("", |(owner, _)| owner);
        self.controller.as_deref().unwrap_or_else(guessed)
    }
}

/// How a pod's workload is known. A later variant corrects an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Provenance {
    NamePattern,
    OwnerReference,
    OwnerLabel,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum PodSign {
    /// The scheduler found no node.
    Unschedulable,
    Requested {
        decision: Option<Id>,
        groups: Arc<[Group]>,
    },
    Failed,
    /// `skipped` are the groups in backoff. `for_controller` extends it to the pod's siblings.
    Refused {
        skipped: Arc<[Group]>,
        for_controller: bool,
    },
    /// It waits on a live ProvisioningRequest.
    Queued,
    Scheduled,
    /// `bound` if it had a node by then, `placeholder` if its priority was negative.
    Deleted {
        bound: bool,
        placeholder: bool,
    },
}

/// What a pod's spec says about how it is meant to wait.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PodTraits {
    /// Its priority is negative: it only reserves room.
    pub placeholder: bool,
    /// It asks for flex-start or queued provisioning, and so expects a long wait.
    pub queues: bool,
    /// Each as `key=value`.
    pub node_selector: Box<[Name]>,
}

impl PodTraits {
    /// Whether a pod with this node selector asks to be queued for capacity.
    pub(crate) fn asks_to_queue(node_selector: &[Name]) -> bool {
        let selectors =
            ["cloud.google.com/gke-flex-start=true", "cloud.google.com/gke-queued=true"];
        node_selector.iter().any(|entry| selectors.contains(&entry.as_str()))
    }
}

/// The object of an API request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ObjectRef {
    pub kind: Name,
    /// Empty for a pod that was denied before it had a name.
    pub name: Name,
    /// The name of a pod's direct owner.
    pub owner: Option<Name>,
}

impl ObjectRef {
    /// Whether it is the workload itself, and not one of its parts.
    pub(crate) fn is(&self, workload: &Workload) -> bool {
        self.kind == workload.kind && self.name == workload.name
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Verb {
    Create,
    /// An update or a patch.
    Update,
    Delete,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum DenialOrigin {
    Audit,
    Event,
}

/// Warden refused a request. The violations are the signal's reasons.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Denial {
    pub object: ObjectRef,
    pub verb: Verb,
    pub principal: Name,
    pub origin: DenialOrigin,
    pub by_authorizer: bool,
    pub dry_run: bool,
    /// Some violation is of a kind that Autopilot mends by itself when it creates an object.
    pub on_adjustable_resources: bool,
    /// Autopilot's earlier adjustment, where the denied request itself carries it.
    pub adjustment: Option<Adjustment>,
    /// What the denied request asked for.
    pub requested: Vec<ContainerResources>,
}

/// A request that changed an object for real.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Write {
    pub object: ObjectRef,
    pub verb: Verb,
    pub adjustment: Option<Adjustment>,
    /// `None` if the entry does not hold the pod spec.
    pub traits: Option<PodTraits>,
}

/// The resources that a manifest asked for, and what Autopilot made of them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Adjustment {
    pub input: Vec<ContainerResources>,
    pub output: Vec<ContainerResources>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ContainerResources {
    pub name: Name,
    pub init: bool,
    pub requests: BTreeMap<Name, Name>,
    pub limits: BTreeMap<Name, Name>,
}

/// One of the two entries of a GKE API operation: its request, or its outcome.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClusterChange {
    /// `UpdateCluster`, `SetNodePoolAutoscaling`...
    pub method: Name,
    pub operation: Option<Id>,
    pub principal: Name,
    pub pool: Name,
    /// The cluster-wide maximums that the request sets, each as `cpu=5`.
    pub limits: Option<Vec<Name>>,
    pub pool_max: Option<u32>,
    /// Whether this entry holds the request.
    pub begins: bool,
    pub failed: bool,
}
