//! Kubernetes Events.

use std::sync::Arc;

use super::controllers::{claim_in, kind_created, kind_made_by, queued_job};
use super::reading::{Meaning, Reading};
use super::signs::with_place;
use super::{Emitter, Owner, resource_labels, uid};
use crate::entry::LogEntry;
use crate::entry::schema::JsonPayload;
use crate::message::StatementKind;
use crate::message::text::word_after;
use crate::model::{
    Cause, Denial, DenialOrigin, Involved, Mode, Name, ObjectRef, PodRef, PodSign, Proof,
    Provenance, Reason, SignalKind, Time, Trouble, Verb, Workload,
};
use crate::rules::{EventFields, ProofMatch, stage_name};

/// No cluster is older, so an earlier time on an Event is a zero value.
const KUBERNETES_BEGAN: Time = Time::from_seconds(1_400_000_000);

/// The object that an event is about.
struct EventObject<'a> {
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    uid: &'a str,
}

impl<'a> EventObject<'a> {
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

    /// The kind and the name of the job, if this is a Kueue Workload.
    fn queued_job(&self) -> Option<(&'static str, &'a str)> {
        if self.kind == "Workload" { queued_job(self.name) } else { None }
    }

    /// With the container and the node that the event names. `part` is a rule's capture.
    fn involved(&self, event: &'a JsonPayload<'_>, part: &'a str) -> Involved<'a> {
        // The path is `spec.containers{app}`, or the same for an init or an ephemeral container.
        let path = event.involved_object.as_ref().map_or("", |object| &object.field_path);
        let container = path.split_once(['{']).and_then(|(_, name)| name.strip_suffix('}'));
        let host = event.source.as_ref().map_or("", |source| &source.host);
        Involved {
            kind: self.kind,
            name: self.name,
            uid: uid(self.uid),
            container: container.unwrap_or_default(),
            node: if self.kind == "Node" { self.name } else { host },
            owner: self.queued_job().map_or("", |(_, job)| job),
            part: kind_created(self.kind, &event.reason, &event.message).unwrap_or(part),
        }
    }
}

pub(crate) fn classify(entry: &LogEntry<'_>, emitter: &mut Emitter<'_>) {
    let Some(event) = &entry.json_payload else { return emit_exporter_restart(entry, emitter) };
    let involved = EventObject::of(entry, event);
    if let Some(metadata) = &event.metadata
        && !metadata.uid.is_empty()
        && !metadata.resource_version.is_empty()
    {
        emitter.identify_by(&[&metadata.uid, &metadata.resource_version]);
    }

    let fields = EventFields {
        reason: &event.reason,
        kind: Some(involved.kind),
        event_type: Some(&*event.event_type).filter(|it| !it.is_empty()),
        message: &event.message,
    };
    // Kueue gives the kubelet's reason when it lets a pod or a job go ahead.
    let is_kueues = fields.reason == "Started" && fields.message.starts_with("Admitted by ");
    let proof = if is_kueues { None } else { emitter.shared.policy.table.proof(&fields) };
    if fields.reason == "Scheduled" && involved.kind == "Pod" {
        emit_scheduled(entry, event, &involved, emitter);
    } else if proof.as_ref().is_none_or(|proof| proof.may_be_sign)
        && let Some(reading) = read(event, &fields, proof.is_some(), emitter)
    {
        emit_reading(entry, event, &involved, &reading, emitter);
    }
    emit_joins(event, &involved, emitter);
    // A pattern that matches a proof must not keep it from ending other troubles.
    if let Some(ProofMatch { name, owner, part, .. }) = proof {
        let mut place = involved.involved(event, &part);
        if !owner.is_empty() {
            place.owner = &owner;
        }
        let proof = Proof { name, involved: place.into() };
        let workload = troubled_workload(entry, &involved, emitter);
        emitter.emit(SignalKind::Proof(proof), workload, emitter.no_reasons(), Name::default());
    }
}

/// What the event ties together, or helps to explain, though it is no trouble itself.
fn emit_joins(event: &JsonPayload<'_>, object: &EventObject<'_>, emitter: &mut Emitter<'_>) {
    match (object.kind, &*event.reason) {
        ("StatefulSet" | "DaemonSet", "SuccessfulCreate") => {
            emit_pod_made(event, object, emitter);
            if let Some(claim) = claim_in(&event.message) {
                let workload = emitter.workload_of(object.namespace, object.kind, object.name);
                emitter.emit_claim_used(claim.into(), "", workload);
            }
        }
        ("PersistentVolumeClaim", "WaitForPodScheduled") => {
            let markers = ["waiting for pod ", "waiting for pods "];
            if let Some(pod) = markers.iter().find_map(|it| word_after(&event.message, it)) {
                let (workload, _) = emitter.workload_of_pod(object.namespace, pod, Owner::Unknown);
                emitter.emit_claim_used(object.name.into(), pod, workload);
            }
        }
        ("Node", "OOMKilling") => {
            let kill = SignalKind::KernelKill { node: object.name.into() };
            emitter.emit_plain(kill, Name::new(&*event.message));
        }
        _ => {}
    }
}

fn emit_exporter_restart(entry: &LogEntry<'_>, emitter: &mut Emitter<'_>) {
    if entry.text_payload.contains("Event exporter started watching") {
        let text = Name::new_static("the event exporter restarted, so some events may be missing");
        let reason = Reason::new(Cause::LogsMissing, text.clone());
        emitter.emit(SignalKind::EventsLost, None, Arc::new([reason]), text);
    }
}

/// The names of these controllers' pods look like those of bare pods.
fn emit_pod_made(event: &JsonPayload<'_>, owner: &EventObject<'_>, emitter: &mut Emitter<'_>) {
    let markers = [" Pod ", "Created pod: "];
    let Some(name) = markers.iter().find_map(|marker| word_after(&event.message, marker)) else {
        return;
    };
    let pod = PodRef {
        name: name.into(),
        uid: None,
        controller: Some(owner.name.into()),
        provenance: Provenance::OwnerReference,
        since: emitter.time,
    };
    let workload = emitter.workload_of(owner.namespace, owner.kind, owner.name);
    let text = Name::new(&*event.message);
    emitter.emit(SignalKind::PodMade(pod), Some(workload), emitter.no_reasons(), text);
}

/// Each of these names its pod, so none is worth remembering.
fn emit_scheduled(
    entry: &LogEntry<'_>,
    event: &JsonPayload<'_>,
    involved: &EventObject<'_>,
    emitter: &mut Emitter<'_>,
) {
    let node = event.message.rsplit([' ']).next().unwrap_or_default();
    emitter.learn_mode(Mode::from_node_name(node));
    let (workload, pod) = pod(entry, involved, emitter.time, emitter);
    let reasons = Arc::clone(&emitter.shared.scheduled);
    let kind = SignalKind::Pod(pod, PodSign::Scheduled);
    emitter.emit(kind, Some(workload), reasons, Name::new(&*event.message));
}

fn emit_reading(
    entry: &LogEntry<'_>,
    event: &JsonPayload<'_>,
    involved: &EventObject<'_>,
    reading: &Reading,
    emitter: &mut Emitter<'_>,
) {
    emitter.learn_mode(reading.mode);
    let mut reasons = reading.reasons();
    let (kind, workload) = match (&reading.meaning, reading.pod_sign()) {
        (_, Some(sign)) if involved.kind == "Pod" => {
            let (workload, pod) = pod(entry, involved, waiting_since(event, emitter.time), emitter);
            (SignalKind::Pod(pod, sign), Some(workload))
        }
        (Meaning::Statement(kind), _) => {
            // The autoscaler reports on the cluster through these two.
            let workload = match involved.kind {
                "Node" | "ConfigMap" => None,
                _ => workload(entry, involved, emitter),
            };
            (signal_kind(kind, reading, event, involved), workload)
        }
        (Meaning::Matched, _) => (SignalKind::Matched, workload(entry, involved, emitter)),
        (Meaning::Trouble { stage, sustains, container, part }, _) => {
            let mut place = involved.involved(event, part);
            // With no part, it is about nothing that holds up a pod.
            if stage == stage_name::CREATE
                && &*event.reason == "FailedCreate"
                && place.part.is_empty()
            {
                return;
            }
            // Old kubelets, and the rows that kubectl prints, name the container only in the message.
            if place.container.is_empty() && place.kind == "Pod" {
                place.container = container;
            }
            reasons = with_place(&reasons, &place);
            let trouble = Trouble {
                stage: stage.clone(),
                involved: place.into(),
                since: waiting_since(event, emitter.time),
                sustains: *sustains,
            };
            (SignalKind::Trouble(Box::new(trouble)), troubled_workload(entry, involved, emitter))
        }
    };
    emitter.emit(kind, workload, reasons, reading.text.clone());
}

fn read(
    event: &JsonPayload<'_>,
    fields: &EventFields<'_>,
    is_proof: bool,
    emitter: &mut Emitter<'_>,
) -> Option<Arc<Reading>> {
    let source = event.source.as_ref().map_or("", |source| &source.component);
    let from_autoscaler = [source, &event.reporting_component].contains(&"cluster-autoscaler");
    let shared = &mut *emitter.shared;
    let make = || Reading::new(fields, from_autoscaler, &shared.policy).map(Arc::new);
    // Proofs are many and their messages differ, so they would crowd out what is worth remembering.
    if is_proof {
        return make();
    }
    let parts = [fields.reason, fields.kind.unwrap_or_default(), &event.event_type, fields.message];
    shared.statements.get((parts, from_autoscaler), make).clone()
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
    pod: &EventObject<'_>,
    since: Time,
    emitter: &mut Emitter<'_>,
) -> (Arc<Workload>, PodRef) {
    let (workload, provenance) = pod_workload(entry, pod, emitter);
    (
        workload,
        PodRef { name: pod.name.into(), uid: uid(pod.uid), controller: None, provenance, since },
    )
}

fn pod_workload(
    entry: &LogEntry<'_>,
    pod: &EventObject<'_>,
    emitter: &mut Emitter<'_>,
) -> (Arc<Workload>, Provenance) {
    match &entry.labels {
        Some(labels)
            if !labels.controller_kind.is_empty() && !labels.controller_name.is_empty() =>
        {
            let (kind, name) = (&labels.controller_kind, &labels.controller_name);
            (emitter.workload_of(pod.namespace, kind, name), Provenance::OwnerLabel)
        }
        _ => emitter.workload_of_pod(pod.namespace, pod.name, Owner::Unknown),
    }
}

/// For a sign or a proof, a Kueue Workload stands for its job.
fn troubled_workload(
    entry: &LogEntry<'_>,
    involved: &EventObject<'_>,
    emitter: &mut Emitter<'_>,
) -> Option<Arc<Workload>> {
    match involved.queued_job() {
        Some(("Pod", pod)) => {
            Some(emitter.workload_of_pod(involved.namespace, pod, Owner::Unknown).0)
        }
        Some((kind, job)) => Some(emitter.workload_of(involved.namespace, kind, job)),
        None => workload(entry, involved, emitter),
    }
}

fn workload(
    entry: &LogEntry<'_>,
    involved: &EventObject<'_>,
    emitter: &mut Emitter<'_>,
) -> Option<Arc<Workload>> {
    match involved.kind {
        "Pod" => Some(pod_workload(entry, involved, emitter).0),
        "" => None,
        kind => Some(emitter.workload_of(involved.namespace, kind, involved.name)),
    }
}

/// For any statement that is no sign of a pending pod.
fn signal_kind(
    kind: &StatementKind,
    reading: &Reading,
    event: &JsonPayload<'_>,
    involved: &EventObject<'_>,
) -> SignalKind {
    let involved_node = || Name::new(if involved.kind == "Node" { involved.name } else { "" });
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
            let of_others = (&*event.reason == "FailedCreate").then_some("Pod");
            let Some(kind) = kind_made_by(involved.kind).or(of_others) else {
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
