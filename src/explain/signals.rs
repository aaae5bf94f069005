//! The signals of `classify` as sightings, with each scale-up's result joined to its decision.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::adjustment;
use super::budget::Budget;
use super::envelope::UNNAMED;
use super::sighting::{MessageSubject, RuleSign, Seen, Sighting, Update};
use super::snapshot::Snapshot;
use crate::message::{Statement, StatementKind};
use crate::model::{
    Denial, Fact, Family, Group, Id, Involved, Mode, ObjectRef, PodRef, PodSign, Provenance,
    Signal, SignalKind, Time, Verb, WorkloadNames,
};

/// A decision has a result for each error of each group, and the latest few say it all.
const MOST_RESULTS: usize = 8;
/// Far more than the requests for which there is room.
const MOST_DELIVERIES: usize = 1_000_000;

#[derive(Default)]
pub(crate) struct SignalReader {
    /// The errors of each decision. They wait, because gcloud prints the newest entry first.
    failures: BTreeMap<Id, Vec<Sighting>>,
    /// When the nodes of each decision came.
    deliveries: BTreeMap<Id, Time>,
    /// Refusals that name no pod.
    skips: Vec<Sighting>,
    adjustments: Vec<Sighting>,
    is_autopilot: bool,
    /// For the sightings that wait here.
    budget: Budget<64>,
}

impl SignalReader {
    /// `involved` is the object of the Event that gave the signal, and empty for any other entry.
    pub(crate) fn read(
        &mut self,
        signal: &Signal,
        involved: &MessageSubject,
        seen: Seen,
        position: usize,
    ) -> Option<Sighting> {
        self.is_autopilot |= signal.mode == Mode::Autopilot;
        let said = |kind, groups: &[Group]| {
            let (reasons, groups) = (signal.reasons.to_vec(), groups.to_vec());
            let statement = Statement { kind, reasons, groups, mode: signal.mode };
            let mut sighting = Sighting::new(position, involved.clone(), seen, statement);
            // Compute's errors name only a project, and kubectl's Events name nothing.
            let is_named = !matches!(signal.cluster.name.as_str(), "" | "unknown");
            sighting.cluster = is_named.then(|| Arc::clone(&signal.cluster));
            sighting
        };
        let sighting = match &signal.kind {
            SignalKind::Pod(pod, sign) => {
                let (kind, groups) = kind_of_sign(sign)?;
                return Some(of_pod(said(kind, groups), signal, pod, sign));
            }
            SignalKind::Denied(denial) => {
                let Denial { by_authorizer, principal, .. } = Denial::clone(denial);
                let kind = StatementKind::Denied { by_authorizer, principal };
                of_denial(said(kind, &[]), signal, denial)
            }
            SignalKind::Written(write) => {
                let subject = subject_of_request(signal, &write.object);
                let change = write.adjustment.clone()?;
                let change = adjustment::sighting(position, subject, change);
                if self.budget.admits(&change) {
                    self.adjustments.push(change);
                }
                return None;
            }
            SignalKind::Outcome { decision, .. } if signal.reasons.is_empty() => {
                if self.deliveries.len() < MOST_DELIVERIES {
                    self.deliveries.insert(*decision, signal.time);
                }
                return None;
            }
            SignalKind::Outcome { decision, groups } => {
                let failure = said(StatementKind::GroupFailed, groups);
                if self.budget.admits(&failure) {
                    self.failures.entry(*decision).or_default().push(failure);
                }
                return None;
            }
            SignalKind::GroupsSkipped => {
                let skip = said(StatementKind::Refused, &[]);
                if self.budget.admits(&skip) {
                    self.skips.push(skip);
                }
                return None;
            }
            SignalKind::ComputeError(group) => {
                said(StatementKind::GroupFailed, std::slice::from_ref(group))
            }
            SignalKind::GroupFailed(groups) => said(StatementKind::GroupFailed, groups),
            SignalKind::ScaleUp { groups, .. } => said(StatementKind::GroupGrowing, groups),
            SignalKind::AutoscalerHealthy => said(StatementKind::GroupGrowing, &[]),
            SignalKind::AutoscalerUnhealthy { lasting } => {
                said(StatementKind::Unhealthy { lasting: *lasting }, &[])
            }
            SignalKind::ScaleDownFailed { node } => {
                of_node(said(StatementKind::ScaleDownFailed, &[]), node)
            }
            SignalKind::NodeKept { node } | SignalKind::NodeRemoved { node, .. } => {
                of_node(said(StatementKind::Note, &[]), node)
            }
            SignalKind::Matched => {
                Sighting { rule: Some(RuleSign::Matched), ..said(StatementKind::Note, &[]) }
            }
            SignalKind::Trouble(trouble) => {
                let involved = trouble.involved.get();
                let (container, part) = (involved.container.into(), involved.part.into());
                let (stage, sustains) = (trouble.stage.clone(), trouble.sustains);
                let rule = Some(RuleSign::Trouble { stage, container, part, sustains });
                let sighting = Sighting { rule, ..said(StatementKind::Note, &[]) };
                return Some(of_involved(sighting, signal, &involved));
            }
            SignalKind::Proof(proof) => {
                let involved = proof.involved.get();
                let (container, part) = (involved.container.into(), involved.part.into());
                let rule = Some(RuleSign::Proof { name: proof.name.clone(), container, part });
                let sighting = Sighting { rule, ..said(StatementKind::Note, &[]) };
                return Some(of_involved(sighting, signal, &involved));
            }
            SignalKind::Note => {
                let first = signal.reasons.first()?;
                // A GitOps tool's report of a denial says in its own words what was denied.
                if first.cause.family() == Family::Admission {
                    return None;
                }
                let node = first.facts.first(Fact::Node).map_or("", |node| node);
                let mut sighting = of_node(said(StatementKind::Note, &[]), node);
                // A refused request has no Event to name its object.
                if let Some(workload) = &signal.workload
                    && first.facts.first(Fact::Principal).is_some()
                {
                    let WorkloadNames { namespace, kind, name } = workload.names();
                    sighting.subject = MessageSubject::new(namespace, kind, name);
                }
                sighting
            }
            SignalKind::Heartbeat
            | SignalKind::Tallied { .. }
            | SignalKind::ClaimUsed { .. }
            | SignalKind::KernelKill { .. }
            | SignalKind::Scaled { .. }
            | SignalKind::Labelled(_)
            | SignalKind::Spec(_)
            | SignalKind::Preempted(_)
            | SignalKind::Upkeep { .. }
            | SignalKind::PoolMade { .. }
            | SignalKind::NodesRequested { .. }
            | SignalKind::PodMade(_)
            | SignalKind::EventsLost
            | SignalKind::ClusterChange(_)
            | SignalKind::PodsDeleted { .. } => return None,
        };
        (!sighting.statement.reasons.is_empty()).then_some(sighting)
    }

    pub(crate) fn finish(mut self, snapshot: &mut Snapshot) {
        snapshot.left_out += self.budget.left_out();
        let mut failed_pods = Vec::new();
        for request in &mut snapshot.sightings {
            let Some(decision) = request.decision else { continue };
            request.delivered = self.deliveries.get(&decision).copied();
            let failures = self.failures.get_mut(&decision).into_iter().flatten();
            for failure in failures.rev().take(MOST_RESULTS) {
                if failure.statement.groups.is_empty() {
                    failure.statement.groups.clone_from(&request.statement.groups);
                }
                let mut own = Sighting { subject: request.subject.clone(), ..failure.clone() };
                own.statement.kind = StatementKind::Failed;
                // Even with no times, a result comes after its decision.
                own.position = own.position.max(request.position);
                failed_pods.push(own);
            }
        }
        snapshot.sightings.append(&mut failed_pods);
        // The group's failure also explains the backoff that other pods meet.
        snapshot.sightings.extend(self.failures.into_values().flatten());
        // As in the service, a skip that names no pod is no evidence on the pods of a log.
        let is_logged_pod = |it: &Sighting| it.is_about_pod() && it.cluster.is_some();
        if !snapshot.sightings.iter().any(is_logged_pod) {
            snapshot.sightings.append(&mut self.skips);
        }
        snapshot.adjustments.append(&mut self.adjustments);
        let mut clusters = snapshot.sightings.iter().filter_map(|it| it.cluster.as_ref());
        let first = clusters.next();
        if self.is_autopilot && clusters.all(|cluster| Some(cluster) == first) {
            snapshot.mode = Mode::Autopilot;
        }
    }
}

/// A deletion gives none: whoever pastes a deleted pod's entries still asks what held it up.
fn kind_of_sign(sign: &PodSign) -> Option<(StatementKind, &[Group])> {
    Some(match sign {
        PodSign::Unschedulable => (StatementKind::Unschedulable, &[]),
        PodSign::Requested { groups, .. } => (StatementKind::Requested, groups),
        PodSign::Failed => (StatementKind::Failed, &[]),
        PodSign::Refused { skipped, .. } => (StatementKind::Refused, skipped),
        PodSign::Queued => (StatementKind::Queued, &[]),
        PodSign::Scheduled => (StatementKind::Scheduled, &[]),
        PodSign::Deleted { .. } => return None,
    })
}

fn of_pod(mut sighting: Sighting, signal: &Signal, pod: &PodRef, sign: &PodSign) -> Sighting {
    fn known(name: &str) -> &str {
        if name == UNNAMED { "" } else { name }
    }
    let workload = signal.workload.as_deref().cloned().unwrap_or_default();
    sighting.subject = MessageSubject::new(known(&workload.namespace), "Pod", known(&pod.name));
    if pod.provenance != Provenance::NamePattern && workload.kind != "Pod" {
        sighting.subject.owner = Some((workload.kind.clone(), workload.name.clone()));
    }
    match sign {
        PodSign::Requested { decision, .. } => sighting.decision = *decision,
        PodSign::Refused { for_controller: true, .. } => {
            sighting.for_pods_of.clone_from(&pod.controller);
        }
        // An Event's and a binding's text ends with the node.
        PodSign::Scheduled => {
            let node = signal.text.rsplit_once(" to ").map(|(_, node)| node);
            if let Some(node) = node.filter(|node| !node.contains(' '))
                && let Some(reason) = sighting.statement.reasons.first_mut()
            {
                reason.facts.add(Fact::Node, node);
            }
        }
        _ => {}
    }
    sighting
}

/// An entry that is no Event has named no object yet.
fn of_involved(mut sighting: Sighting, signal: &Signal, involved: &Involved<'_>) -> Sighting {
    if let Some(workload) = signal.workload.as_ref().filter(|_| sighting.subject.name.is_empty()) {
        sighting.subject = MessageSubject::new(&workload.namespace, involved.kind, involved.name);
        if involved.kind == "Pod" && !involved.owner.is_empty() {
            sighting.subject.owner = Some((workload.kind.clone(), workload.name.clone()));
        }
    }
    sighting
}

fn of_node(mut sighting: Sighting, node: &str) -> Sighting {
    if !node.is_empty() {
        sighting.subject = MessageSubject::new("", "Node", node);
    }
    sighting
}

fn of_denial(mut sighting: Sighting, signal: &Signal, denial: &Denial) -> Sighting {
    if sighting.subject.name.is_empty() {
        sighting.subject = subject_of_request(signal, &denial.object);
    }
    if denial.verb == Verb::Update {
        sighting.update = Some(Update { requested: denial.requested.clone(), is_whole: true });
        sighting.undoes = denial.adjustment.clone().filter(|_| denial.on_adjustable_resources);
    }
    sighting
}

/// A pod that was denied before it had a name goes by its workload.
fn subject_of_request(signal: &Signal, object: &ObjectRef) -> MessageSubject {
    let workload = signal.workload.as_deref().cloned().unwrap_or_default();
    if object.name.is_empty() {
        return MessageSubject::new(&workload.namespace, &workload.kind, &workload.name);
    }
    let mut subject = MessageSubject::new(&workload.namespace, &object.kind, &object.name);
    if object.owner.is_some() {
        subject.owner = Some((workload.kind.clone(), workload.name.clone()));
    }
    subject
}
