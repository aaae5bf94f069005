//! The word of controllers and kubelets, joined to what is known of the pod or claim that it is about.

use std::borrow::Cow;
use std::sync::Arc;

use super::incidents::Incidents;
use super::knowledge::{Knowledge, Leaving};
use super::pending::{Pending, Sighting, pod_key};
use super::step::Step;
use super::troubles::Troubles;
use super::troubles::proofs::{self, Proved};
use super::troubles::signs::{self, TroubleSign};
use crate::model::{
    Cause, Fact, Id, Involved, ObjectRef, Observation, Proof, Signal, Time, Trouble, Workload,
};
use crate::rules::{Member, Stage, proof};

/// The parts that one such signal can change.
pub(crate) struct Lifecycle<'a> {
    pub knowledge: &'a mut Knowledge,
    pub pending: &'a mut Pending,
    pub troubles: &'a mut Troubles,
    pub incidents: &'a mut Incidents,
}

impl Lifecycle<'_> {
    /// `first_entry` is where the cluster's log begins. `is_denied` if Warden holds up the workload.
    pub(crate) fn note_trouble(
        mut self,
        signal: &Signal,
        trouble: &Trouble,
        first_entry: Time,
        is_denied: bool,
        step: &mut Step<'_>,
    ) {
        let (now, involved) = (step.now, &trouble.involved.get());
        let Some(stage) = step.policy.table.stage(&trouble.stage) else { return };
        let workload = &self.workload_of(signal, involved, now);
        self.note_kubelet_spoke(signal, workload, involved, step);
        if self.is_afterword(signal, stage, workload, involved, now) {
            return;
        }
        let pod = pod_key(workload, involved.name);
        let is_running = stage.before_start
            && self.knowledge.kubelets.is_running(pod, self.pending.ended_at(pod, now), now);
        let is_explained = stage.only_if_unexplained
            && (is_denied
                || self.pending.has_pods_of(workload)
                || self.troubles.has_any_of(workload));
        let sign = TroubleSign {
            signal,
            trouble,
            stage,
            workload,
            may_start: !is_running && !is_explained,
            // An Event outlives a trouble, so its own age counts only where the log cannot tell.
            began_unseen: Some(trouble.since).filter(|since| *since < first_entry),
            kernel_kill: self.knowledge.kubelets.latest_kill(involved.node),
        };
        signs::note_sign(self.troubles, &sign, self.incidents, step);
        self.knowledge.claims.note_failure(workload, stage, signal.time);
        if stage.final_for_pod {
            self.note_pod_gone(signal, workload, involved.name, involved.uid, step);
        }
    }

    /// Whether the sign is about a pod that is going away, or a ReplicaSet that has been replaced.
    fn is_afterword(
        &mut self,
        signal: &Signal,
        stage: &Stage,
        workload: &Workload,
        involved: &Involved<'_>,
        now: Time,
    ) -> bool {
        if stage.member == Member::Creation {
            let owner = Some(involved.name.into());
            let refused = ObjectRef { kind: involved.part.into(), name: Default::default(), owner };
            let workloads = &mut self.knowledge.workloads;
            workloads.note_refusal(workload, &refused, signal.time, now);
            return workloads.has_replaced(workload, &refused, signal.time, now);
        }
        let Some(uid) = involved.uid.filter(|_| involved.kind == "Pod" && !stage.final_for_pod)
        else {
            return false;
        };
        let is_leaving = |how| self.knowledge.kubelets.is_leaving(uid, how, now);
        is_leaving(Leaving::Gone) || (stage.until_stopping && is_leaving(Leaving::Stopping))
    }

    pub(crate) fn note_proof(mut self, signal: &Signal, proof: &Proof, step: &mut Step<'_>) {
        let (name, involved) = (&proof.name, &proof.involved.get());
        let workload = &self.workload_of(signal, involved, step.now);
        self.note_kubelet_spoke(signal, workload, involved, step);
        let kubelets = &mut self.knowledge.kubelets;
        match (name.as_str(), involved.uid) {
            (proof::CONTAINER_STARTED, _) => {
                if let Some(first_sign) =
                    kubelets.note_started(pod_key(workload, involved.name), step.now)
                {
                    let (workload, time) = (Arc::clone(workload), signal.time);
                    step.observe(|cluster| Observation::Started {
                        cluster,
                        workload,
                        time,
                        waited: time.since(first_sign),
                    });
                }
            }
            (proof::POD_STOPPING, Some(uid)) => {
                kubelets.note_leaving(uid, Leaving::Stopping, step.now)
            }
            _ => {}
        }
        proofs::prove(
            self.troubles,
            &Proved { name, signal, workload, involved },
            self.incidents,
            step,
        );
    }

    /// A claim belongs to the workload that uses it, and a pod that only looks bare to its controller.
    fn workload_of<'s>(
        &self,
        signal: &'s Signal,
        involved: &Involved<'_>,
        now: Time,
    ) -> Cow<'s, Arc<Workload>> {
        let Some(logged) = &signal.workload else { return Cow::default() };
        let known = match involved.kind {
            "PersistentVolumeClaim" => {
                self.knowledge.claims.user(&logged.namespace, involved.name, now).cloned()
            }
            "Pod" => self.knowledge.workloads.controller_of(involved.name, logged, now),
            _ => None,
        };
        known.map_or(Cow::Borrowed(logged), Cow::Owned)
    }

    /// Only a pod that has a node has a kubelet, so this ends its wait if the binding was lost.
    fn note_kubelet_spoke(
        &mut self,
        signal: &Signal,
        workload: &Workload,
        involved: &Involved<'_>,
        step: &mut Step<'_>,
    ) {
        if involved.kind == "Pod" && !(involved.node.is_empty() && involved.container.is_empty()) {
            self.knowledge.kubelets.note_spoken();
            self.pending.note_has_node(workload, involved, signal.time, self.incidents, step);
        }
    }

    /// Call it before the pod's wait is ended.
    pub(crate) fn note_pod_scheduled(self, seen: Sighting<'_>, step: &mut Step<'_>) {
        let Sighting { signal, workload, .. } = seen;
        if let Some(first_sign) = self.pending.first_sign(seen, step.now) {
            self.knowledge.kubelets.note_bound(seen.id(), first_sign, signal.time);
        }
        if self.troubles.has_any_of(workload) {
            proofs::prove_of_workload(
                self.troubles,
                proof::POD_SCHEDULED,
                signal,
                workload,
                self.incidents,
                step,
            );
        }
    }

    /// The pod was deleted, or has failed for good.
    pub(crate) fn note_pod_gone(
        &mut self,
        signal: &Signal,
        workload: &Workload,
        pod: &str,
        uid: Option<Id>,
        step: &mut Step<'_>,
    ) {
        self.knowledge.kubelets.note_deleted(pod_key(workload, pod));
        if let Some(uid) = uid {
            self.knowledge.kubelets.note_leaving(uid, Leaving::Gone, step.now);
        }
        proofs::note_pod_gone(
            self.troubles,
            signal,
            &workload.namespace,
            pod,
            self.incidents,
            step,
        );
    }

    /// The scheduler names the claim that a pod waits for.
    pub(crate) fn note_claims_named(mut self, seen: Sighting<'_>, step: &mut Step<'_>) {
        for reason in
            seen.signal.reasons.iter().filter(|it| it.cause != Cause::DeviceClaimUnsatisfied)
        {
            for claim in reason.facts.all(Fact::Claim) {
                self.note_claim_used(claim, &seen.pod.name, seen.workload, step);
            }
        }
    }

    /// `pod` may be empty. If it is pending, its workload is known better than the entry can tell.
    pub(crate) fn note_claim_used(
        &mut self,
        claim: &str,
        pod: &str,
        logged: &Arc<Workload>,
        step: &mut Step<'_>,
    ) {
        let known = self.pending.workload_of(pod_key(logged, pod)).cloned();
        let known = known.or_else(|| self.knowledge.workloads.controller_of(pod, logged, step.now));
        let workload = known.as_ref().unwrap_or(logged);
        self.knowledge.claims.note_use(claim, workload, step.now);
        if let Some((stage, last_sign)) =
            signs::note_claim_used(self.troubles, claim, workload, step)
        {
            self.knowledge.claims.note_failure(workload, stage, last_sign);
        }
    }
}
