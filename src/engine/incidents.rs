//! The life of a cluster's incidents: members join and leave, and the changes are announced.
//!
//! Every transition comes from a timer, so that all that happens at one instant is told at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cluster::{Cluster, Context};
use super::open_incident::{Departure, OpenIncident, Testimony};
use super::timers::Target;
use crate::model::{
    Change, Fact, HeldWorkload, Id, Incident, Name, Resolution, Scope, Severity, Time, Transition,
};
use crate::policy::{Subject, Treatment};

/// A pod or a condition whose hold has passed, or would.
pub struct Member {
    pub testimony: Testimony,
    pub severity: Severity,
    pub pods: u32,
}

impl Cluster {
    pub fn treatment(&self, testimony: &Testimony, context: &Context<'_>) -> Treatment {
        self.with_subject(testimony, |subject| context.policy.treatment(subject))
    }

    fn with_subject<T>(&self, testimony: &Testimony, read: impl FnOnce(&Subject<'_>) -> T) -> T {
        let pools: Vec<Name> = testimony.facts.all(Fact::NodePool).cloned().collect();
        let workload = testimony.workload.as_deref();
        read(&Subject { cause: testimony.cause, cluster: &self.meta.name, pools: &pools, workload })
    }

    /// Adds a member to its incident, which fires if it is not firing yet. Returns the incident's id.
    pub fn join(&mut self, member: &Member, context: &mut Context<'_>) -> Name {
        let key = member.testimony.key();
        let mut open = match self.incidents.remove(key) {
            Some(open) => open,
            None => self.new_incident(member, Some(context.now), context),
        };
        self.add_member(&mut open, member, context);
        let id = open.incident.id.clone();
        self.incidents.insert(key, open);
        self.timers.wake_by(Target::Announcement(key), context.now);
        id
    }

    fn new_incident(
        &self,
        member: &Member,
        fired_at: Option<Time>,
        context: &Context<'_>,
    ) -> OpenIncident {
        let mut open =
            OpenIncident::new(&self.meta.name, &member.testimony, member.severity, fired_at);
        let is_one_workloads = matches!(member.testimony.scope, Scope::Workload(_));
        open.incident.labels = self.with_subject(&member.testimony, |subject| {
            context.policy.labels(&Subject {
                workload: subject.workload.filter(|_| is_one_workloads),
                ..*subject
            })
        });
        open
    }

    fn add_member(&self, open: &mut OpenIncident, member: &Member, context: &Context<'_>) {
        open.members = open.members.saturating_add(1);
        open.due_severity = open.due_severity.max(member.severity);
        open.absorb(&member.testimony);
        if let Some(workload) = &member.testimony.workload {
            let labels =
                self.with_subject(&member.testimony, |subject| context.policy.labels(subject));
            open.hold(HeldWorkload { workload: Arc::clone(workload), pods: member.pods, labels });
        }
    }

    /// Lets an incident learn more from a member that it already has.
    pub fn testify(&mut self, testimony: &Testimony) {
        self.incidents.update(testimony.key(), |open| open.absorb(testimony));
    }

    pub fn raise(&mut self, key: Id, severity: Severity, context: &Context<'_>) {
        if self.incidents.get(key).is_some_and(|open| open.due_severity < severity)
            && let Some(open) = self.incidents.get_mut(key)
        {
            open.due_severity = severity;
            self.timers.wake_by(Target::Announcement(key), context.now);
        }
    }

    pub fn leave(&mut self, key: Id, departure: Departure, context: &Context<'_>) {
        let Some(open) = self.incidents.get_mut(key) else { return };
        open.note_departure(departure);
        if open.members == 0 {
            self.timers.wake_by(Target::Resolution(key), context.now);
        }
    }

    pub fn announce(&mut self, key: Id, context: &mut Context<'_>) {
        let (now, mode) = (context.now, self.meta.mode);
        let Some(open) = self.incidents.get_mut(key) else { return };
        open.incident.finding.mode = mode;
        if open.sequence == 0 {
            emit(open, Change::Fired, context);
        }
        if open.due_severity > open.incident.severity {
            open.incident.severity = open.due_severity;
            emit(open, Change::Escalated, context);
        }
        if open.unannounced.is_empty() {
            return;
        }
        match open.announced_at + context.policy.timing.widen {
            due if due <= now => emit(open, Change::Widened, context),
            due => self.timers.wake_by(Target::Announcement(key), due),
        }
    }

    pub fn resolve_if_empty(&mut self, key: Id, context: &mut Context<'_>) {
        if self.incidents.get(key).is_none_or(|open| open.members > 0) {
            return;
        }
        let Some(mut open) = self.incidents.remove(key) else { return };
        self.timers.cancel(Target::Announcement(key));
        open.incident.finding.mode = self.meta.mode;
        open.incident.resolution = Some(open.outcome.unwrap_or(Resolution::WentSilent));
        open.incident.resolved_at = Some(open.last_departure);
        open.incident.evidence.extend(
            open.closing_evidence.take().filter(|last| !open.incident.evidence.contains(last)),
        );
        open.incident.evidence.sort_by_key(|evidence| evidence.time);
        emit(&mut open, Change::Resolved, context);
    }

    pub fn open_incidents(&self, context: &Context<'_>) -> Vec<Incident> {
        let mut pending: BTreeMap<Id, OpenIncident> = BTreeMap::new();
        for member in self.waiting_pods(context).chain(self.waiting_conditions(context)) {
            let key = member.testimony.key();
            if self.incidents.get(key).is_none() {
                let open =
                    pending.entry(key).or_insert_with(|| self.new_incident(&member, None, context));
                self.add_member(open, &member, context);
            }
        }
        let firing = self
            .incidents
            .ids_where(|_| true)
            .into_iter()
            .filter_map(|key| self.incidents.get(key));
        let mut all: Vec<Incident> =
            firing.chain(pending.values()).map(|open| open.incident.clone()).collect();
        all.iter_mut().for_each(|incident| incident.finding.mode = self.meta.mode);
        all
    }
}

fn emit(open: &mut OpenIncident, change: Change, context: &mut Context<'_>) {
    open.sequence = open.sequence.saturating_add(1);
    open.announced_at = context.now;
    let mut new_workloads = std::mem::take(&mut open.unannounced);
    new_workloads.sort();
    context.output.transitions.push(Transition {
        change,
        sequence: open.sequence,
        time: context.now,
        incident: open.incident.clone(),
        new_workloads,
        superseded_by: open.superseded_by.clone().filter(|_| change == Change::Resolved),
    });
}
