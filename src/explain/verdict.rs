//! Sightings to verdicts: their order in time, one verdict for each subject, the most pressing first.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::pods;
use super::sighting::{Sighting, Subject, When, merge_reasons};
use crate::message::StatementKind;
use crate::model::{Cause, Fact, Family, Finding, HeldWorkload, Id, Name, Reason, Time};

/// Only the latest failures can explain a pod, and each pod is held against all that are kept.
const MOST_FAILURES: usize = 64;

pub type Dated = (Time, Sighting);

#[derive(Debug, Clone)]
pub struct Verdict {
    pub finding: Finding,
    pub subject: Subject,
    /// The scheduler's reasons, where the autoscaler's word on new nodes outranks them.
    pub set_aside: Vec<Reason>,
    /// How long it has gone on: the longest run of each kind of event.
    pub repetitions: Vec<Repetition>,
    /// The paste holds no word from the autoscaler, which may yet add a node.
    pub rests_on_scheduler_alone: bool,
    position: usize,
}

/// What kubectl shows as `x3979 over 4d3h`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Repetition {
    /// The event's reason.
    pub event: &'static str,
    pub count: Option<u32>,
    pub over: Duration,
}

impl Verdict {
    pub(super) fn new(
        cause: Cause,
        subject: Subject,
        mut reasons: Vec<Reason>,
        position: usize,
    ) -> Self {
        let mut finding = Finding::new(cause, Arc::default());
        reasons.sort_by_key(|reason| reason.cause != cause);
        let own = reasons.iter().filter(|reason| reason.cause == cause);
        own.for_each(|reason| finding.facts.merge(&reason.facts));
        finding.reasons = reasons;
        finding.workloads.extend(subject.workload().map(|workload| HeldWorkload {
            workload: Arc::new(workload),
            pods: u32::from(subject.kind == "Pod" && cause.family() != Family::Admission),
            labels: BTreeMap::new(),
        }));
        Self {
            finding,
            subject,
            set_aside: Vec::new(),
            repetitions: Vec::new(),
            rests_on_scheduler_alone: false,
            position,
        }
    }

    pub(super) fn note_repetition(&mut self, sighting: &Sighting) {
        let Some(over) = sighting.seen.over else { return };
        let event = match sighting.statement.kind {
            StatementKind::Unschedulable => "FailedScheduling",
            StatementKind::Requested => "TriggeredScaleUp",
            StatementKind::Refused => "NotTriggerScaleUp",
            StatementKind::Failed => "FailedScaleUp",
            StatementKind::Queued => "IgnoredInScaleUp",
            StatementKind::GroupFailed => "ScaleUpFailed",
            StatementKind::ScaleDownFailed => "ScaleDownFailed",
            StatementKind::Unhealthy { .. } => "ClusterUnhealthy",
            StatementKind::Denied { .. } => "FailedCreate",
            _ => return,
        };
        let repetition = Repetition { event, count: sighting.seen.count, over };
        match self.repetitions.iter_mut().find(|known| known.event == event) {
            Some(known) if known.over < over => *known = repetition,
            Some(_) => {}
            None => self.repetitions.push(repetition),
        }
    }

    /// Lower is more pressing.
    fn rank(&self) -> (u8, Option<Cause>) {
        let cause = self.finding.cause;
        match cause.family() {
            Family::Admission => (0, None),
            Family::Benign => (5, Some(cause)),
            Family::Unknown => (4, None),
            Family::ScaleDown => (3, None),
            _ if self.rests_on_scheduler_alone => (2, None),
            // Backoff only says that something else went wrong first.
            _ => (1, (cause == Cause::ScaleUpBackoff).then_some(cause)),
        }
    }
}

/// `sightings` are in the order of their lines.
pub fn judge(sightings: Vec<Sighting>) -> Vec<Verdict> {
    let (dated, now) = date(sightings);
    let (of_pods, mut others): (Vec<_>, Vec<_>) =
        dated.into_iter().partition(|(_, it)| it.is_about_pod());
    let is_failure = |(_, it): &&Dated| it.statement.kind == StatementKind::GroupFailed;
    let mut failures: Vec<Dated> = others.iter().filter(is_failure).cloned().collect();
    failures.sort_by_key(|(time, _)| *time);
    failures.drain(..failures.len().saturating_sub(MOST_FAILURES));

    // That a group began to grow is old news beside a pod's own request, or a failure.
    let has_request =
        of_pods.iter().any(|(_, it)| it.statement.kind != StatementKind::Unschedulable);
    if has_request || !failures.is_empty() {
        others.retain(|(_, it)| it.statement.kind != StatementKind::GroupGrowing);
    }

    let pods = pods::group(of_pods).into_iter();
    let mut verdicts: Vec<_> = pods.filter_map(|pod| pods::judge(pod, &failures, now)).collect();
    let pod_count = verdicts.len();
    for other in judge_others(others.into_iter().map(|(_, sighting)| sighting)) {
        // What is wrong with the cluster adds its details to the pods that it holds up.
        let cause = other.finding.cause;
        let is_cluster_wide = cause.is_per_cluster() && cause.family() != Family::ScaleDown;
        let pods = verdicts.iter_mut().take(if is_cluster_wide { pod_count } else { 0 });
        let held_up = pods.filter(|pod| pod.finding.cause == cause);
        if held_up.map(|pod| pod.finding.facts.merge(&other.finding.facts)).count() == 0 {
            verdicts.push(other);
        }
    }
    verdicts.sort_by_key(|verdict| (verdict.rank(), verdict.position));
    // Context is no verdict, so it stands beside the one before it where there is one.
    verdicts.dedup_by(|next, kept| {
        let reasons = &next.finding.reasons;
        let is_context = !reasons.is_empty() && reasons.iter().all(|it| it.cause.is_context());
        if is_context && next.subject.name.is_empty() {
            merge_reasons(&mut kept.finding.reasons, reasons);
        }
        is_context && next.subject.name.is_empty()
    });
    verdicts
}

/// Gives each sighting a time, and says when the paste was made.
///
/// Rows of one age share a second, in which the table's own rule decides between their kinds. A
/// message with no time comes a second after the one above it.
fn date(sightings: Vec<Sighting>) -> (Vec<Dated>, Time) {
    let stamps = sightings.iter().filter_map(|sighting| match sighting.seen.last {
        When::At(time) => Some(time),
        _ => None,
    });
    let now = stamps.max().unwrap_or_default();
    let stated = |sighting: &Sighting| match sighting.seen.last {
        When::At(time) => Some(time.seconds()),
        When::Ago(age) => Some((now - age).seconds()),
        When::Unstated => None,
    };
    let undated_lead = sightings.iter().take_while(|it| stated(it).is_none()).count();
    let earliest =
        sightings.iter().filter_map(stated).min().unwrap_or(now.seconds() + i64::from(u32::MAX));
    let mut second = earliest.saturating_sub(i64::try_from(undated_lead).unwrap_or(i64::MAX) + 1);
    let dated = sightings.into_iter().zip(0_u64..).map(|(sighting, line)| {
        second = stated(&sighting).unwrap_or(second.saturating_add(1));
        (Time::from_seconds(second) + Duration::from_micros(line.min(999_999)), sighting)
    });
    (dated.collect(), now)
}

/// Denials, nodes and the cluster: nothing to weigh, only repeats to fold.
fn judge_others(sightings: impl Iterator<Item = Sighting>) -> Vec<Verdict> {
    let mut alike: BTreeMap<(Cause, Name, Name, Option<Id>), Vec<Sighting>> = BTreeMap::new();
    for mut sighting in sightings.filter(|it| !it.statement.reasons.is_empty()) {
        let cause = match sighting.cause() {
            Cause::WardenDenied if sighting.undoes.is_some() => Cause::WardenReapplyDenied,
            cause => cause,
        };
        if sighting.subject.kind == "ConfigMap" && cause.family() != Family::Admission
            || cause.is_per_cluster() && cause.family() != Family::ScaleDown
        {
            sighting.subject = Subject::default();
        }
        // Denials of objects that have no name are told apart by what they say.
        let Subject { namespace, name, .. } = &sighting.subject;
        let texts = sighting.statement.reasons.iter().map(|reason| &reason.text);
        let wording = (name.is_empty() && cause.family() == Family::Admission)
            .then(|| texts.fold(Id(0), |id, text| id.with(text)));
        alike.entry((cause, namespace.clone(), name.clone(), wording)).or_default().push(sighting);
    }
    let verdicts = alike.into_iter().filter_map(|((cause, ..), sightings)| fold(cause, &sightings));
    let mut verdicts: Vec<_> = verdicts.collect();
    // Prose that mentions a denial adds nothing to one that is quoted in full.
    let is_mention = |it: &Verdict| {
        let is_bare = |it: &Reason| it.code.as_ref().is_none_or(|code| *code == it.text);
        it.finding.cause == Cause::WardenDenied && it.finding.reasons.iter().all(is_bare)
    };
    if verdicts.iter().any(|it| it.finding.cause.family() == Family::Admission && !is_mention(it)) {
        verdicts
            .retain(|it| !is_mention(it) || it.finding.reasons.iter().any(|it| it.code.is_some()));
    }
    verdicts
}

fn fold(cause: Cause, sightings: &[Sighting]) -> Option<Verdict> {
    let mut reasons = Vec::new();
    let mut subject = Subject::default();
    for sighting in sightings {
        merge_reasons(&mut reasons, &sighting.statement.reasons);
        subject.complete_from(&sighting.subject);
    }
    let mut verdict = Verdict::new(cause, subject, reasons, sightings.first()?.position);
    let finding = &mut verdict.finding;
    finding.reasons.iter().for_each(|reason| finding.facts.merge(&reason.facts));
    if verdict.subject.kind == "Node" {
        finding.facts.add(Fact::Node, verdict.subject.name.clone());
    }
    let adjustments = sightings.iter().filter_map(|sighting| sighting.undoes.clone());
    finding.adjustment = adjustments.rev().find(|adjustment| !adjustment.output.is_empty());
    for sighting in sightings {
        if let StatementKind::Denied { principal, .. } = &sighting.statement.kind {
            verdict.finding.facts.add(Fact::Principal, principal.clone());
        }
        verdict.note_repetition(sighting);
    }
    Some(verdict)
}
