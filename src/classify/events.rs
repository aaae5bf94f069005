//! Kubernetes Events.

use std::sync::Arc;

use super::{Emitter, Owner, listed, resource_labels, uid};
use crate::entry::LogEntry;
use crate::entry::schema::JsonPayload;
use crate::message::{self, Statement, StatementKind};
use crate::model::{
    Cause, Denial, DenialOrigin, Group, Id, Mode, Name, ObjectRef, PodRef, PodSign, Provenance,
    Reason, Reasons, SignalKind, Time, Verb, Workload,
};
use crate::policy::Policy;

/// No cluster is older, so an earlier time on an Event is a zero value.
const KUBERNETES_BEGAN: Time = Time::from_seconds(1_400_000_000);

/// A message, read once for all the events that repeat it.
pub struct Reading {
    /// `None` for an event that only one of the user's patterns knows.
    kind: Option<StatementKind>,
    reasons: Reasons,
    groups: Arc<[Group]>,
    mode: Mode,
    text: Name,
}

impl Reading {
    fn new(reason: &str, text: &str, from_autoscaler: bool, policy: &Policy) -> Option<Self> {
        let plain = |kind, cause| Self {
            kind,
            reasons: Arc::new(
                [Reason::new(cause, super::shortened(text.into())).with_code(reason)],
            ),
            groups: Arc::new([]),
            mode: Mode::Unknown,
            text: text.into(),
        };
        match (message::event(reason, text), policy.cause_of_event(reason, text)) {
            (Some(statement), Some(_)) if statement.kind != StatementKind::Note => {
                Some(Self::of_statement(statement, reason, text, policy))
            }
            (_, Some(custom)) => Some(plain(None, custom)),
            (Some(statement), None) => Some(Self::of_statement(statement, reason, text, policy)),
            (None, None) => {
                from_autoscaler.then(|| plain(Some(StatementKind::Note), Cause::Unknown))
            }
        }
    }

    /// In a message of ours, the user's patterns name only the clauses that we do not know.
    pub fn of_statement(
        mut statement: Statement,
        reason: &str,
        text: &str,
        policy: &Policy,
    ) -> Self {
        for clause in statement.reasons.iter_mut().filter(|clause| clause.cause == Cause::Unknown) {
            clause.cause = policy.cause_of_event(reason, &clause.text).unwrap_or(Cause::Unknown);
        }
        let text = match statement.kind {
            StatementKind::Denied { .. } => {
                format!("{reason}: {}", listed(&statement.reasons)).into()
            }
            _ => text.into(),
        };
        Self {
            kind: Some(statement.kind),
            reasons: statement.reasons.into(),
            groups: statement.groups.into(),
            mode: statement.mode,
            text,
        }
    }

    pub fn reasons(&self) -> Reasons {
        Arc::clone(&self.reasons)
    }

    fn pod_sign(&self) -> Option<PodSign> {
        Some(match self.kind.as_ref()? {
            StatementKind::Unschedulable => PodSign::Unschedulable,
            StatementKind::Scheduled => PodSign::Scheduled,
            StatementKind::Requested => {
                PodSign::Requested { decision: None, groups: Arc::clone(&self.groups) }
            }
            StatementKind::Refused => {
                PodSign::Refused { skipped: Arc::clone(&self.groups), for_controller: false }
            }
            StatementKind::Failed => PodSign::Failed,
            StatementKind::Queued => PodSign::Queued,
            _ => return None,
        })
    }
}

/// The object that an event is about.
struct Involved<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    uid: &'a str,
}

impl<'a> Involved<'a> {
    fn of(entry: &'a LogEntry<'_>, event: &'a JsonPayload<'_>) -> Self {
        let labels = resource_labels(entry);
        let namespace = labels.map_or("", |labels| &labels.namespace_name);
        let pod = labels.map_or("", |labels| &labels.pod_name);
        match &event.involved_object {
            Some(object) if !object.name.is_empty() => Self {
                kind: if object.kind.is_empty() && !pod.is_empty() { "Pod" } else { &object.kind },
                namespace: if object.namespace.is_empty() { namespace } else { &object.namespace },
                name: &object.name,
                uid: &object.uid,
            },
            _ => Self {
                kind: if pod.is_empty() { "" } else { "Pod" },
                namespace,
                name: pod,
                uid: "",
            },
        }
    }
}

pub fn classify(entry: &LogEntry<'_>, emitter: &mut Emitter<'_>) {
    let Some(event) = &entry.json_payload else { return };
    let involved = Involved::of(entry, event);
    if let Some(metadata) = &event.metadata
        && !metadata.uid.is_empty()
        && !metadata.resource_version.is_empty()
    {
        emitter.identify_by(&[&metadata.uid, &metadata.resource_version]);
    }

    // Each of these names its pod, so none is worth remembering.
    if &*event.reason == "Scheduled" && involved.kind == "Pod" {
        let node = event.message.rsplit(' ').next().unwrap_or_default();
        emitter.learn_mode(Mode::from_node_name(node));
        let (workload, pod) = pod(entry, &involved, emitter.time, emitter);
        let reasons = Arc::clone(&emitter.shared.scheduled);
        return emitter.emit(
            SignalKind::Pod(pod, PodSign::Scheduled),
            Some(workload),
            reasons,
            Name::new(&*event.message),
        );
    }

    let Some(reading) = read(event, emitter) else { return };
    emitter.learn_mode(reading.mode);
    let (kind, workload) = match reading.pod_sign() {
        Some(sign) if involved.kind == "Pod" => {
            let (workload, pod) =
                pod(entry, &involved, waiting_since(event, emitter.time), emitter);
            (SignalKind::Pod(pod, sign), Some(workload))
        }
        _ => {
            (signal_kind(&reading, event, &involved), workload(entry, &involved, &reading, emitter))
        }
    };
    emitter.emit(kind, workload, reading.reasons(), reading.text.clone());
}

fn read(event: &JsonPayload<'_>, emitter: &mut Emitter<'_>) -> Option<Arc<Reading>> {
    let source = event.source.as_ref().map_or("", |source| &source.component);
    let from_autoscaler = [source, &event.reporting_component].contains(&"cluster-autoscaler");
    let id = Id(from_autoscaler.into()).with(&event.reason).with(&event.message);
    let shared = &mut *emitter.shared;
    let make = || {
        Reading::new(&event.reason, &event.message, from_autoscaler, &shared.policy).map(Arc::new)
    };
    shared.statements.get(id, make)
}

fn waiting_since(event: &JsonPayload<'_>, time: Time) -> Time {
    let created = event.metadata.as_ref().map_or("", |metadata| &metadata.creation_timestamp);
    let written = [created, &event.first_timestamp].into_iter().filter(|text| !text.is_empty());
    written
        .filter_map(|text| text.parse().ok())
        .filter(|since| *since > KUBERNETES_BEGAN)
        .fold(time, Time::min)
}

fn pod(
    entry: &LogEntry<'_>,
    pod: &Involved<'_>,
    since: Time,
    emitter: &mut Emitter<'_>,
) -> (Arc<Workload>, PodRef) {
    let (workload, provenance) = match &entry.labels {
        Some(labels)
            if !labels.controller_kind.is_empty() && !labels.controller_name.is_empty() =>
        {
            (
                emitter.workload_of(
                    pod.namespace,
                    &labels.controller_kind,
                    &labels.controller_name,
                ),
                Provenance::OwnerLabel,
            )
        }
        _ => emitter.workload_of_pod(pod.namespace, pod.name, Owner::Unknown),
    };
    (
        workload,
        PodRef { name: pod.name.into(), uid: uid(pod.uid), controller: None, provenance, since },
    )
}

fn workload(
    entry: &LogEntry<'_>,
    involved: &Involved<'_>,
    reading: &Reading,
    emitter: &mut Emitter<'_>,
) -> Option<Arc<Workload>> {
    match involved.kind {
        "Pod" => Some(pod(entry, involved, emitter.time, emitter).0),
        "" => None,
        // The autoscaler reports on the cluster through these two.
        "Node" | "ConfigMap" if reading.kind.is_some() => None,
        kind => Some(emitter.workload_of(involved.namespace, kind, involved.name)),
    }
}

/// For any event that is no sign of a pending pod.
fn signal_kind(reading: &Reading, event: &JsonPayload<'_>, involved: &Involved<'_>) -> SignalKind {
    let involved_node = || Name::new(if involved.kind == "Node" { involved.name } else { "" });
    let Some(kind) = &reading.kind else { return SignalKind::Matched };
    match kind {
        StatementKind::GroupFailed => SignalKind::GroupFailed(reading.groups.to_vec()),
        StatementKind::GroupGrowing | StatementKind::Healthy => SignalKind::AutoscalerHealthy,
        StatementKind::Unhealthy { lasting } => {
            SignalKind::AutoscalerUnhealthy { lasting: *lasting }
        }
        StatementKind::ScaledDown { node, finished } => SignalKind::NodeRemoved {
            node: if node.is_empty() { involved_node() } else { node.clone() },
            decision: None,
            finished: *finished,
        },
        StatementKind::ScaleDownFailed => SignalKind::ScaleDownFailed { node: involved_node() },
        StatementKind::Denied { by_authorizer, principal } => {
            let Some(kind) = kind_created_by(involved.kind, &event.reason) else {
                // A GitOps tool's own report of a denial, which the audit log has under its real object.
                return SignalKind::Note;
            };
            SignalKind::Denied(Box::new(Denial {
                object: ObjectRef {
                    kind: kind.into(),
                    name: Name::default(),
                    owner: Some(involved.name.into()),
                },
                verb: Verb::Create,
                principal: principal.clone(),
                origin: DenialOrigin::Event,
                by_authorizer: *by_authorizer,
                dry_run: false,
                on_adjustable_resources: false,
                adjustment: None,
                requested: Vec::new(),
            }))
        }
        _ => SignalKind::Note,
    }
}

fn kind_created_by(controller: &str, reason: &str) -> Option<&'static str> {
    match controller {
        "CronJob" => Some("Job"),
        "Deployment" => Some("ReplicaSet"),
        "ReplicaSet" | "StatefulSet" | "DaemonSet" | "Job" | "ReplicationController" => Some("Pod"),
        _ => (reason == "FailedCreate").then_some("Pod"),
    }
}
