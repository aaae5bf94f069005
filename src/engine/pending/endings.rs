//! How a wait ends: the pod is scheduled, deleted, replaced, or goes silent.

use std::sync::Arc;

use super::pod::Pod;
use super::streaks::Growth;
use super::{Admitted, Deletion, Pending, Sighting, pod_key};
use crate::diagnosis::Basis;
use crate::engine::incidents::Incidents;
use crate::engine::knowledge::Knowledge;
use crate::engine::state::Target;
use crate::engine::step::Step;
use crate::engine::testimony::{Departure, Joiner, Member};
use crate::model::{
    Cause, Evidence, Id, Involved, Observation, Provenance, Resolution, ReviewDetail, Severity,
    Signal, Time, Workload,
};

impl Pending {
    pub(crate) fn note_scheduled(
        &mut self,
        seen: Sighting<'_>,
        knowledge: &Knowledge,
        incidents: &mut Incidents,
        step: &mut Step<'_>,
    ) -> Option<Admitted> {
        let (id, time) = (seen.id, seen.signal.time);
        let departure = || Departure::proved_by(Resolution::Scheduled, seen.signal);
        if self.roster.has_ended(id, seen.pod, time, step.now) {
            // A binding names no owner, and the event that follows it does.
            if seen.pod.provenance > Provenance::NamePattern {
                self.streaks.end(seen.workload.id(), &departure(), incidents, step);
            }
            return None;
        }
        if !self.make_way(id, seen, knowledge, incidents, step) {
            return None;
        }
        self.learn_owner(id, seen, step);
        let known = self.roster.get(id).map(Pod::uid);
        self.roster.remember_end(id, known.flatten().or(seen.pod.uid), time, step.now);
        if known.is_some() {
            self.schedule(id, departure(), incidents, step);
            return None;
        }
        self.streaks.end(seen.workload.id(), &departure(), incidents, step);
        step.observe_for_review(seen.workload, ReviewDetail::ScheduledAtOnce);
        Some(Admitted(time))
    }

    /// `bound` if the pod had a node by then, `placeholder` if its priority was negative.
    pub(crate) fn note_deleted(
        &mut self,
        seen: Sighting<'_>,
        (bound, placeholder): (bool, bool),
        knowledge: &Knowledge,
        incidents: &mut Incidents,
        step: &mut Step<'_>,
    ) {
        let (id, time) = (seen.id, seen.signal.time);
        let known = self.roster.deleted_by(id, seen.pod, time).map(Pod::uid);
        self.roster.remember_end(id, known.flatten().or(seen.pod.uid), time, step.now);
        if known.is_none() {
            return;
        }
        self.learn_owner(id, seen, step);
        let is_replaced = |pod: &Pod| {
            knowledge.workloads.has_replaced_pod(
                pod.workload(),
                seen.pod,
                pod.own_wait().began,
                step.now,
            )
        };
        if bound {
            self.schedule(id, Departure::new(Resolution::Scheduled, time, None), incidents, step);
        } else if self.roster.get(id).is_some_and(is_replaced) {
            // A rollout schedules the new pod before it deletes the old, so no successor is to come.
            if let Some(member) = self.remove(id, time, step).and_then(|pod| pod.member()) {
                incidents.leave(
                    member,
                    Departure::proved_by(Resolution::Scheduled, seen.signal),
                    step,
                );
            }
        } else {
            let deletion = Deletion::Logged { placeholder };
            self.delete(id, deletion, seen.signal.evidence(), knowledge, incidents, step);
        }
    }

    /// After an uncertain deletion, a pod that gives another sign simply continues the streak.
    pub(crate) fn note_all_deleted(
        &mut self,
        signal: &Signal,
        namespace: &str,
        certain: bool,
        knowledge: &Knowledge,
        incidents: &mut Incidents,
        step: &mut Step<'_>,
    ) {
        let deletion =
            if certain { Deletion::Logged { placeholder: false } } else { Deletion::Presumed };
        for id in self.roster.lookup().in_namespace(namespace, signal.time) {
            let uid = self.roster.get(id).and_then(Pod::uid);
            self.delete(id, deletion, signal.evidence(), knowledge, incidents, step);
            if certain {
                self.roster.remember_end(id, uid, signal.time, step.now);
            }
        }
    }

    /// The pod's kubelet has spoken of it.
    pub(crate) fn note_has_node(
        &mut self,
        workload: &Workload,
        pod: &Involved<'_>,
        time: Time,
        incidents: &mut Incidents,
        step: &mut Step<'_>,
    ) {
        if !self.roster.has_pods() {
            return;
        }
        let (id, uid) = (pod_key(workload, pod.name), pod.uid);
        // A StatefulSet's old pod has the same name.
        if self.roster.get(id).is_some_and(|pod| uid.is_some() && pod.uid() == uid) {
            self.roster.remember_end(id, uid, time, step.now);
            self.schedule(id, Departure::new(Resolution::Scheduled, time, None), incidents, step);
        }
    }

    /// The workload's pods leave the incidents of these causes, which another one explains.
    pub(crate) fn supersede(
        &mut self,
        workload: Id,
        causes: &[Cause],
        departure: &Departure,
        incidents: &mut Incidents,
        step: &mut Step<'_>,
    ) {
        for id in Vec::from_iter(self.roster.ids_of(workload)) {
            let membership = self.roster.get(id).and_then(|pod| pod.membership());
            if let Some((_, key)) = membership.filter(|(cause, _)| causes.contains(cause)) {
                self.roster.edit(id, |pod| pod.leave_incident());
                incidents.leave(Member::of(key, workload), departure.clone(), step);
                step.changed(Target::Pod(id));
            }
        }
    }

    pub(super) fn schedule(
        &mut self,
        id: Id,
        departure: Departure,
        incidents: &mut Incidents,
        step: &mut Step<'_>,
    ) {
        let Some(pod) = self.remove(id, departure.as_of, step) else { return };
        step.observe(|cluster| Observation::Scheduled {
            cluster,
            workload: Arc::clone(pod.workload()),
            time: departure.as_of,
            waited: departure.as_of.since(pod.own_wait().began),
        });
        self.streaks.end(pod.workload().id(), &departure, incidents, step);
        if let Some(member) = pod.member() {
            incidents.leave(member, departure, step);
        }
    }

    /// The pod has given no evidence for too long.
    pub(crate) fn lose(
        &mut self,
        id: Id,
        as_of: Time,
        incidents: &mut Incidents,
        step: &mut Step<'_>,
    ) {
        let Some(pod) = self.remove(id, as_of, step) else { return };
        if let Some(member) = pod.member() {
            incidents.leave(member, Departure::went_silent(pod.last_sign().time, as_of), step);
        }
    }

    pub(super) fn delete(
        &mut self,
        id: Id,
        deletion: Deletion,
        evidence: Evidence,
        knowledge: &Knowledge,
        incidents: &mut Incidents,
        step: &mut Step<'_>,
    ) {
        let Some(pod) = self.remove(id, evidence.time, step) else { return };
        let workload = pod.workload().id();
        let growth = self.streaks.extend(&pod, evidence.time, step);
        self.wake_successors(workload, &growth, step);
        if let Some((_, key)) = pod.membership() {
            self.streaks.take_place(workload, key, &evidence, incidents, step);
        }

        let judgement = pod.judge(knowledge, step);
        let gave_up_on_its_node = deletion == (Deletion::Logged { placeholder: false })
            && judgement.basis == Basis::Requested
            && judgement.cause != Cause::QueuedForCapacity
            && pod.workload().runs_once();
        if !gave_up_on_its_node {
            return;
        }
        let cause = Cause::PodDeletedWhileWaiting;
        let treatment = pod.treatment(cause, knowledge, step);
        let since = self.streaks.wait_of(&pod, step).began;
        if step.now >= treatment.muted_until.max(since + treatment.hold.unwrap_or_default()) {
            let mut testimony = pod.testimony(cause, since, knowledge, step);
            testimony.evidence.push(evidence.clone());
            let (key, severity) = (testimony.key(), treatment.severity.unwrap_or(Severity::Info));
            incidents.join(&Joiner { testimony, severity, pods: 1 }, step);
            self.streaks.take_place(workload, key, &evidence, incidents, step);
        }
    }

    /// Wakes the pods whose waits the streak has lengthened. One that began before it keeps its own.
    fn wake_successors(&self, workload: Id, growth: &Growth, step: &mut Step<'_>) {
        let (lookup, (ended_at, ends_at)) = (self.roster.lookup(), growth.ends_at);
        let mut pods: Vec<Id> = lookup.began(workload, ended_at.next(), ends_at).collect();
        if let Some(began) = growth.began {
            pods.extend(lookup.began(workload, began.next(), ends_at));
        }
        if let Some(first_seen) = growth.first_seen {
            pods.extend(lookup.first_seen_from(workload, first_seen.next()));
        }
        for id in pods {
            step.changed(Target::Pod(id));
        }
    }

    fn remove(&mut self, id: Id, as_of: Time, step: &mut Step<'_>) -> Option<Box<Pod>> {
        let pod = self.roster.remove(id)?;
        step.gone(Target::Pod(id));
        self.streaks.note_successor_gone(pod.workload().id(), step);
        pod.observe_wait(as_of, step);
        Some(pod)
    }

    /// Drops every pod and streak, and tells no incident.
    pub(crate) fn clear(&mut self, as_of: Time, step: &mut Step<'_>) {
        for id in self.roster.ids_where(|_| true) {
            self.remove(id, as_of, step);
        }
        self.streaks.clear(step);
    }
}
