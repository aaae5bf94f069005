//! What ends troubles: proofs, deletions, and pods that get in.

use super::open::OpenTrouble;
use super::place::{
    holder_key, namespace_key, object_key, owner_key, part_of, peers_key, workload_key,
};
use super::table::Troubles;
use crate::engine::incidents::Incidents;
use crate::engine::step::Step;
use crate::engine::testimony::Departure;
use crate::model::{Evidence, Id, Involved, ObjectRef, Resolution, Signal, Time, Workload};
use crate::rules::{Member, proof};

/// A proof, or a sign that counts as one under its stage's name.
#[derive(Clone, Copy)]
pub(crate) struct Proved<'a> {
    pub name: &'a str,
    pub signal: &'a Signal,
    pub workload: &'a Workload,
    pub involved: &'a Involved<'a>,
}

impl Proved<'_> {
    /// A proof carries no text, since nearly all are about healthy pods.
    fn evidence(&self) -> Evidence {
        let mut evidence = self.signal.evidence();
        if evidence.text.is_empty() {
            let Involved { kind, name, container, .. } = self.involved;
            let (what, separator) =
                (self.name.replace('_', " "), if container.is_empty() { "" } else { " " });
            evidence.text = format!("{kind} {name}: {what}{separator}{container}").into();
        }
        evidence
    }
}

pub(crate) fn prove(
    troubles: &mut Troubles,
    proved: &Proved<'_>,
    incidents: &mut Incidents,
    step: &mut Step<'_>,
) {
    if troubles.is_empty() {
        return;
    }
    let (Proved { name, workload, involved, signal }, policy) = (*proved, step.policy);
    let is_about = |it: &OpenTrouble| it.place().is_about(it.stage(policy).member, involved);
    let holders = [Member::Object, Member::Workload, Member::Node, Member::Cluster];
    let mut keys = holders.map(|member| holder_key(member, workload, involved)).to_vec();
    // What is proved of a controller is proved of its pods, and of what it could not create.
    // A creation is frequent, and says nothing of the pods that exist.
    if involved.kind != "Pod" && name != proof::CREATED && policy.table.stage(name).is_none() {
        keys.push(owner_key(&workload.namespace, involved.owner_name()));
    }
    let is_taken = |it: &OpenTrouble| it.stage(policy).ending(name).is_some();
    for key in keys {
        for id in troubles.ids_under(key, |it| is_taken(it) && is_about(it)) {
            end_by(troubles, id, name, proved.evidence(), involved.kind == "Pod", incidents, step);
        }
    }
    if name == proof::CONTAINER_STARTED {
        let pod = holder_key(Member::Object, workload, involved);
        for id in troubles
            .ids_under(pod, |it| it.stage(policy).kernel_kills_mean.is_some() && is_about(it))
        {
            if let Some(trouble) = troubles.edit(id, step) {
                trouble.note_container_started(signal.time);
            }
        }
    }
    if involved.kind == "Pod" && troubles.has_any_of(workload) {
        note_pod_passed(troubles, proved, incidents, step);
    }
}

/// A pod has got past a stage in which others of its workload are, or were until they were deleted.
fn note_pod_passed(
    troubles: &mut Troubles,
    proved: &Proved<'_>,
    incidents: &mut Incidents,
    step: &mut Step<'_>,
) {
    for (stage_name, stage) in step.policy.table.stages() {
        let Some(ending) =
            stage.ending(proved.name).filter(|it| it.resolution == Resolution::Started)
        else {
            continue;
        };
        let part = part_of(stage.member, proved.involved);
        let departure =
            || Departure::new(ending.resolution, proved.signal.time, Some(proved.evidence()));
        for id in troubles.ids_under(peers_key(proved.workload, stage_name, part, true), |_| true) {
            troubles.end(id, departure(), incidents, step);
        }
        // A rollout starts the new pod before it deletes the old one.
        let peer = troubles.under(peers_key(proved.workload, stage_name, part, false)).next();
        if let Some((_, peer)) =
            peer.filter(|(_, peer)| peer.place().owner != proved.involved.owner_name())
            && let Some(member) = peer.member()
        {
            incidents.note_outcome(member, departure());
        }
    }
}

/// Ends the trouble as its stage says for this proof, unless the proof is older than its last sign.
fn end_by(
    troubles: &mut Troubles,
    id: Id,
    proof: &str,
    evidence: Evidence,
    is_about_its_pod: bool,
    incidents: &mut Incidents,
    step: &mut Step<'_>,
) {
    let Some(trouble) = troubles.get(id) else { return };
    let (time, last_sign) = (evidence.time, trouble.last_sign().time);
    let mut endings = trouble.stage(step.policy).ends.iter().filter(|ending| ending.proof == proof);
    let ending = endings.find(|it| {
        (trouble.had_success() || !it.after_success)
            && (trouble.membership().is_some() || !it.once_fired)
    });
    let Some(ending) = ending.filter(|_| last_sign.seconds() <= time.seconds()) else { return };

    let may_have_a_successor = is_about_its_pod
        && trouble.place().is_of_a_pod
        && ending.resolution == Resolution::Deleted
        && !trouble.membership().is_some_and(|key| incidents.has_better_outcome_than_deleted(key));
    if may_have_a_successor {
        let wait = step.policy.timing.successor;
        troubles.rekey(id, step, |it| it.close_after(wait, ending.resolution, evidence, true));
    } else if let Some(quiet_for) = ending.quiet_for {
        let is_after_first_sign = trouble.first_sign().seconds() < time.seconds();
        let Some(trouble) = troubles.edit(id, step) else { return };
        if is_after_first_sign {
            trouble.note_success();
        }
        // Within one second a failure wins.
        if last_sign.seconds() < time.seconds() {
            trouble.close_after(quiet_for.0, ending.resolution, evidence, false);
        }
    } else {
        troubles.end(id, Departure::new(ending.resolution, time, Some(evidence)), incidents, step);
    }
}

/// The pod was deleted, or has failed for good.
pub(crate) fn note_pod_gone(
    troubles: &mut Troubles,
    signal: &Signal,
    namespace: &str,
    pod: &str,
    incidents: &mut Incidents,
    step: &mut Step<'_>,
) {
    if !troubles.is_empty() {
        for id in troubles.ids_under(object_key(namespace, "Pod", pod), |it| it.place().is_of_a_pod)
        {
            end_by(troubles, id, proof::DELETED, signal.evidence(), true, incidents, step);
        }
    }
}

pub(crate) fn note_object_deleted(
    troubles: &mut Troubles,
    signal: &Signal,
    workload: &Workload,
    deleted: &ObjectRef,
    incidents: &mut Incidents,
    step: &mut Step<'_>,
) {
    let namespace = &workload.namespace;
    let mut keys = vec![object_key(namespace, &deleted.kind, &deleted.name)];
    if deleted.is(workload) {
        keys.push(workload_key(workload));
    } else if matches!(deleted.kind.as_str(), "Job" | "ReplicaSet") {
        keys.push(owner_key(namespace, &deleted.name));
    }
    for key in keys {
        prove_all_under(troubles, key, proof::DELETED, signal, incidents, step);
    }
}

pub(crate) fn note_namespace_deleted(
    troubles: &mut Troubles,
    signal: &Signal,
    namespace: &str,
    incidents: &mut Incidents,
    step: &mut Step<'_>,
) {
    prove_all_under(troubles, namespace_key(namespace), proof::DELETED, signal, incidents, step);
}

/// A proof that the engine draws from a signal about the workload as a whole.
pub(crate) fn prove_of_workload(
    troubles: &mut Troubles,
    proof: &str,
    signal: &Signal,
    workload: &Workload,
    incidents: &mut Incidents,
    step: &mut Step<'_>,
) {
    for (name, _) in step.policy.table.stages().filter(|(_, stage)| stage.ending(proof).is_some()) {
        for part in ["", "Pod", "PersistentVolumeClaim"] {
            prove_all_under(
                troubles,
                peers_key(workload, name, part, false),
                proof,
                signal,
                incidents,
                step,
            );
        }
    }
}

fn prove_all_under(
    troubles: &mut Troubles,
    key: Id,
    proof: &str,
    signal: &Signal,
    incidents: &mut Incidents,
    step: &mut Step<'_>,
) {
    for id in troubles.ids_under(key, |_| true) {
        end_by(troubles, id, proof, signal.evidence(), false, incidents, step);
    }
}

/// A pod that shows that something was created.
pub(crate) struct MadePod<'a> {
    pub workload: &'a Workload,
    pub owner: &'a str,
    /// The pod was made no later than this.
    pub began: Time,
    /// `None` if the workload owns its pods itself.
    pub owner_first_seen: Option<Time>,
}

/// `is_replaced` tells a ReplicaSet from which a newer one has taken over.
pub(crate) fn note_pod_made(
    troubles: &mut Troubles,
    signal: &Signal,
    pod: &MadePod<'_>,
    is_replaced: impl Fn(&str) -> bool,
    incidents: &mut Incidents,
    step: &mut Step<'_>,
) {
    if !troubles.has_any_of(pod.workload) {
        return;
    }
    let is_newer_than = |time: Time| pod.owner_first_seen.is_some_and(|seen| seen > time);
    let mut made = Vec::new();
    for (name, _) in
        step.policy.table.stages().filter(|(_, it)| it.ending(proof::CREATED).is_some())
    {
        let peers = |part| peers_key(pod.workload, name, part, false);
        made.extend(troubles.ids_under(peers(""), |_| true));
        for part in ["Job", "ReplicaSet"] {
            made.extend(troubles.ids_under(peers(part), |it| is_newer_than(it.last_sign().time)));
        }
        if pod.workload.kind == "Deployment" {
            let is_old =
                |it: &OpenTrouble| is_newer_than(it.first_sign()) || is_replaced(&it.place().owner);
            made.extend(troubles.ids_under(peers("Pod"), is_old));
        }
    }
    for kind in ["ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ReplicationController"] {
        let controller = object_key(&pod.workload.namespace, kind, pod.owner);
        made.extend(troubles.ids_under(controller, |it| it.place().part == "Pod"));
    }
    for id in made {
        end_by(
            troubles,
            id,
            proof::CREATED,
            Evidence { time: pod.began, ..signal.evidence() },
            false,
            incidents,
            step,
        );
    }
}
