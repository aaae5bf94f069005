//! One open incident: how it gathers what its members show.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::{
    Adjustment, Cause, ClusterRef, Evidence, Fact, Facts, Finding, Group, HeldWorkload, Id,
    Incident, Name, Reason, Resolution, Scope, Severity, Time, Workload,
};

const MOST_REASONS: usize = 32;
const MOST_EVIDENCE: usize = 12;
const MOST_GROUPS: usize = 32;
/// Facts that describe a setting as it stands, so that a later value replaces an earlier one.
const CURRENT_FACTS: [Fact; 5] =
    [Fact::ClusterLimit, Fact::PoolMax, Fact::SetBy, Fact::SetAt, Fact::Tally];

/// What one pod or condition has to say to an incident.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Testimony {
    pub cause: Cause,
    pub scope: Scope,
    pub workload: Option<Arc<Workload>>,
    pub since: Time,
    pub inferred: bool,
    pub reasons: Vec<Reason>,
    pub facts: Facts,
    pub groups: Vec<Group>,
    pub evidence: Vec<Evidence>,
    pub adjustment: Option<Adjustment>,
}

impl Testimony {
    pub fn new(cause: Cause, scope: Scope, workload: Option<Arc<Workload>>, since: Time) -> Self {
        let (reasons, facts, groups, evidence) = Default::default();
        Self {
            cause,
            scope,
            workload,
            since,
            inferred: false,
            reasons,
            facts,
            groups,
            evidence,
            adjustment: None,
        }
    }

    /// The key of the incident that it belongs to, within its cluster.
    pub fn key(&self) -> Id {
        incident_key(self.cause, &self.scope)
    }
}

pub fn incident_key(cause: Cause, scope: &Scope) -> Id {
    let key = Id::of(&[cause.id()]);
    match scope {
        Scope::Cluster => key,
        Scope::Workload(workload) => {
            key.with(&workload.namespace).with(&workload.kind).with(&workload.name)
        }
        Scope::Principal { principal, constraint } => key.with(principal).with(constraint),
        Scope::Threshold(group) => group.values().fold(key, |key, value| key.with(value)),
    }
}

/// Why a member left.
#[derive(Debug, Clone)]
pub struct Departure {
    pub resolution: Resolution,
    pub as_of: Time,
    pub evidence: Option<Evidence>,
    pub superseded_by: Option<Name>,
}

impl Departure {
    pub fn new(resolution: Resolution, as_of: Time, evidence: Option<Evidence>) -> Self {
        Self { resolution, as_of, evidence, superseded_by: None }
    }
}

#[derive(Serialize, Deserialize)]
pub struct OpenIncident {
    /// With the severity that has been announced.
    pub incident: Incident,
    pub due_severity: Severity,
    pub members: u32,
    pub groups: Vec<Group>,
    /// How many transitions it has had.
    pub sequence: u32,
    pub announced_at: Time,
    pub unannounced: Vec<Arc<Workload>>,
    /// The best way in which a member has left so far.
    pub outcome: Option<Resolution>,
    pub last_departure: Time,
    pub closing_evidence: Option<Evidence>,
    pub superseded_by: Option<Name>,
}

impl OpenIncident {
    pub fn new(
        cluster: &Arc<ClusterRef>,
        testimony: &Testimony,
        severity: Severity,
        fired_at: Option<Time>,
    ) -> Self {
        let identity = cluster.id().with_bytes(&testimony.key().0.to_le_bytes());
        let id = fired_at.map_or(identity, |time| identity.with_number(time.micros()));
        let finding = Finding {
            inferred: testimony.inferred,
            ..Finding::new(testimony.cause, Arc::clone(cluster))
        };
        Self {
            incident: Incident {
                id: format!("{:016x}", id.0).into(),
                scope: testimony.scope.clone(),
                finding,
                severity,
                labels: Default::default(),
                started_at: testimony.since,
                fired_at,
                resolved_at: None,
                resolution: None,
                evidence: Vec::new(),
            },
            due_severity: severity,
            members: 0,
            groups: Vec::new(),
            sequence: 0,
            announced_at: Time::MIN,
            unannounced: Vec::new(),
            outcome: None,
            last_departure: fired_at.unwrap_or(testimony.since),
            closing_evidence: None,
            superseded_by: None,
        }
    }

    /// Lists a workload, with this many more of its pods.
    pub fn hold(&mut self, held: HeldWorkload) {
        let workloads = &mut self.incident.finding.workloads;
        match workloads.binary_search_by(|known| known.workload.cmp(&held.workload)) {
            Ok(index) => workloads[index].pods = workloads[index].pods.saturating_add(held.pods),
            Err(index) => {
                self.unannounced.push(Arc::clone(&held.workload));
                workloads.insert(index, held);
            }
        }
    }

    /// Returns whether any of it was news.
    pub fn absorb(&mut self, testimony: &Testimony) -> bool {
        let Incident { finding, started_at, evidence, .. } = &mut self.incident;
        let mut changed =
            testimony.since < *started_at || (finding.inferred && !testimony.inferred);
        *started_at = testimony.since.min(*started_at);
        finding.inferred &= testimony.inferred;

        changed |= merge_reasons(&mut finding.reasons, &testimony.reasons, finding.cause);
        changed |= merge_evidence(evidence, &testimony.evidence);
        changed |= merge_facts(&mut finding.facts, &testimony.facts);
        if testimony.adjustment.is_some() && finding.adjustment != testimony.adjustment {
            finding.adjustment.clone_from(&testimony.adjustment);
            changed = true;
        }
        for group in &testimony.groups {
            if self.groups.len() < MOST_GROUPS
                && self.groups.iter().all(|known| known.name != group.name)
            {
                self.groups.push(group.clone());
                changed = true;
            }
        }
        changed
    }

    pub fn note_departure(&mut self, departure: Departure) {
        self.members = self.members.saturating_sub(1);
        self.last_departure = self.last_departure.max(departure.as_of);
        if self.outcome.is_none_or(|known| merit(departure.resolution) >= merit(known)) {
            self.outcome = Some(departure.resolution);
            self.superseded_by = departure.superseded_by;
            self.closing_evidence = departure.evidence.or(self.closing_evidence.take());
        }
    }

    /// Whether some member left in a way that outranks a deletion.
    pub fn has_better_outcome_than_deleted(&self) -> bool {
        self.outcome.is_some_and(|outcome| merit(outcome) > merit(Resolution::Deleted))
    }
}

fn merit(resolution: Resolution) -> u8 {
    match resolution {
        Resolution::WentSilent => 0,
        Resolution::Deleted => 1,
        Resolution::Superseded => 2,
        Resolution::Scheduled | Resolution::Admitted | Resolution::Recovered => 3,
    }
}

/// Keeps the reasons that give the incident's own cause at the front.
pub fn merge_reasons(known: &mut Vec<Reason>, new: &[Reason], cause: Cause) -> bool {
    let mut changed = false;
    for reason in new {
        if let Some(same) = known.iter_mut().find(|known| known.says_the_same_as(reason)) {
            changed |= merge_facts(&mut same.facts, &reason.facts);
        } else if known.len() < MOST_REASONS {
            let after_own =
                known.iter().rposition(|known| known.cause == cause).map(|index| index + 1);
            known.insert(
                after_own.filter(|_| reason.cause == cause).unwrap_or(known.len()),
                reason.clone(),
            );
            changed = true;
        }
    }
    changed
}

/// Keeps the first entry that said each thing. Once it is full, only its last place changes.
pub fn merge_evidence(known: &mut Vec<Evidence>, new: &[Evidence]) -> bool {
    let mut changed = false;
    for evidence in new {
        let is_full = known.len() >= MOST_EVIDENCE;
        let is_newer = known.last().is_none_or(|last| last.time < evidence.time);
        if known.iter().any(|known| known.text == evidence.text) || (is_full && !is_newer) {
            continue;
        }
        known.truncate(MOST_EVIDENCE - 1);
        known.insert(known.partition_point(|known| known.time <= evidence.time), evidence.clone());
        changed = true;
    }
    changed
}

fn merge_facts(known: &mut Facts, new: &Facts) -> bool {
    let is_known = |(fact, value): (Fact, &Name)| {
        fact == Fact::Parameter || known.all(fact).any(|known| known == value)
    };
    if new.iter().all(is_known) {
        return false;
    }
    let before = known.clone();
    CURRENT_FACTS
        .into_iter()
        .filter(|fact| new.first(*fact).is_some())
        .for_each(|fact| known.clear(fact));
    known.merge(new);
    *known != before
}
