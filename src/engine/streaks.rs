//! A workload whose pods are deleted unscheduled, one after another.
//!
//! CI runners give up on a pod sooner than any hold passes. The streak carries the wait from each
//! pod to the next, and stands in for the deleted ones in their incidents.

use serde::{Deserialize, Serialize};

use super::cluster::{Cluster, Context};
use super::open_incident::{Departure, incident_key};
use super::pods::{Pod, Wait};
use super::timers::Target;
use crate::model::{Cause, Evidence, Id, Resolution, Scope, Time};

#[derive(Serialize, Deserialize)]
pub struct Streak {
    began: Time,
    first_seen: Time,
    last_deleted: Time,
    has_had_successor: bool,
    /// The incidents that it holds open, each with the deletion that it last stood in for.
    incidents: Vec<(Id, Option<Evidence>)>,
    /// The key of this workload's `pod_deleted_while_waiting`, which no other cause supersedes.
    gave_up_key: Id,
}

impl Streak {
    fn is_continued_by(&self, pod: &Pod, context: &Context<'_>) -> bool {
        pod.began <= self.last_deleted + context.policy.timing.successor
    }
}

impl Cluster {
    pub fn wait_of(&self, pod: &Pod, context: &Context<'_>) -> Wait {
        let streak =
            if self.streaks.is_empty() { None } else { self.streaks.get(pod.workload.id()) };
        match streak.filter(|streak| streak.is_continued_by(pod, context)) {
            Some(streak) => Wait {
                began: streak.began.min(pod.began),
                first_seen: streak.first_seen.min(pod.first_seen),
            },
            None => Wait { began: pod.began, first_seen: pod.first_seen },
        }
    }

    pub fn note_successor(&mut self, workload: Id) {
        self.streaks
            .update(workload, |streak| !std::mem::replace(&mut streak.has_had_successor, true));
    }

    pub fn extend_streak(&mut self, deleted: &Pod, time: Time, context: &Context<'_>) {
        let (id, wait) = (deleted.workload.id(), self.wait_of(deleted, context));
        let streak = self.streaks.get_or_insert_with(id, || Streak {
            began: Time::MAX,
            first_seen: Time::MAX,
            last_deleted: time,
            has_had_successor: false,
            incidents: Vec::new(),
            gave_up_key: incident_key(
                Cause::PodDeletedWhileWaiting,
                &Scope::Workload(deleted.workload.clone()),
            ),
        });
        let changes_holds = wait.began < streak.began
            || wait.first_seen < streak.first_seen
            || time > streak.last_deleted + context.policy.timing.successor;
        streak.began = streak.began.min(wait.began);
        streak.first_seen = streak.first_seen.min(wait.first_seen);
        streak.last_deleted = streak.last_deleted.max(time);
        if changes_holds {
            self.wake_pods_of(id, context);
        }
        self.wake_streak(id, context);
    }

    pub fn wake_pods_of(&mut self, workload: Id, context: &Context<'_>) {
        for pod in self.pods_by_workload.of(workload) {
            self.timers.wake_by(Target::Pod(pod), context.now);
        }
    }

    pub fn wake_streak(&mut self, workload: Id, context: &Context<'_>) {
        if self.streaks.get(workload).is_some() {
            self.timers.wake_by(Target::Streak(workload), context.now);
        }
    }

    /// A deleted pod leaves its incident, and the streak waits there for its successor. An incident
    /// that some pod has already left for a better reason waits only for pods known to be replaced.
    pub fn hand_to_streak(
        &mut self,
        pod: &Pod,
        key: Id,
        departure: Departure,
        context: &Context<'_>,
    ) {
        let has_better_outcome =
            self.incidents.get(key).is_some_and(|open| open.has_better_outcome_than_deleted());
        if let Some(streak) = self.streaks.get_mut(pod.workload.id()) {
            match streak.incidents.iter_mut().find(|(held, _)| *held == key) {
                Some((_, deletion)) => deletion.clone_from(&departure.evidence),
                None if streak.has_had_successor || !has_better_outcome => {
                    return streak.incidents.push((key, departure.evidence));
                }
                None => {}
            }
        }
        self.leave(key, departure, context);
    }

    /// A pod of the workload has fired in the incident `fired`, so the streak leaves the others.
    pub fn supersede_streak(
        &mut self,
        workload: Id,
        fired: Id,
        departure: &Departure,
        context: &Context<'_>,
    ) {
        let Some(streak) = self.streaks.get_mut(workload) else { return };
        let kept = [fired, streak.gave_up_key];
        let superseded: Vec<_> =
            streak.incidents.extract_if(.., |(key, _)| !kept.contains(key)).collect();
        for (key, _) in superseded {
            self.leave(key, departure.clone(), context);
        }
    }

    /// A pod of the workload was scheduled.
    pub fn end_streak(&mut self, workload: Id, departure: &Departure, context: &Context<'_>) {
        // Events have whole seconds, and a late one says nothing of the deletions after it.
        if self
            .streaks
            .get(workload)
            .is_none_or(|streak| departure.as_of.seconds() < streak.last_deleted.seconds())
        {
            return;
        }
        for (key, _) in self.remove_streak(workload) {
            self.leave(key, departure.clone(), context);
        }
    }

    pub fn review_streak(&mut self, workload: Id, context: &mut Context<'_>) {
        let Some(streak) = self.streaks.get(workload) else { return };
        let ends_at = streak.last_deleted + context.policy.timing.successor;
        if ends_at > context.now {
            return self.timers.wake_by(Target::Streak(workload), ends_at);
        }
        let is_successor =
            |id| self.pods.get(id).is_some_and(|pod| streak.is_continued_by(pod, context));
        if self.pods_by_workload.of(workload).any(is_successor) {
            return;
        }
        // Past its own deadline, only a successor that has now gone silent kept it going.
        let resolution =
            if ends_at < context.now { Resolution::WentSilent } else { Resolution::Deleted };
        for (key, deletion) in self.remove_streak(workload) {
            self.leave(key, Departure::new(resolution, context.now, deletion), context);
        }
    }

    pub fn remove_streak(&mut self, workload: Id) -> Vec<(Id, Option<Evidence>)> {
        self.timers.cancel(Target::Streak(workload));
        self.streaks.remove(workload).map(|streak| streak.incidents).unwrap_or_default()
    }
}
