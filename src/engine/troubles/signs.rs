//! A sign of a trouble: which trouble it belongs to, and what it says of the others.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::open::{OpenTrouble, Verdict};
use super::place::{Place, object_key, peers_key};
use super::proofs::{self, Proved};
use super::table::Troubles;
use crate::engine::incidents::Incidents;
use crate::engine::step::Step;
use crate::engine::testimony::{Departure, incident_key};
use crate::model::{
    Evidence, Fact, Id, Name, Reason, Resolution, Scope, Signal, Time, Trouble, Workload,
};
use crate::rules::{IncidentScope, Member, Stage};

/// A sign, with what the rest of the cluster knows about it.
pub(crate) struct TroubleSign<'a> {
    pub signal: &'a Signal,
    pub trouble: &'a Trouble,
    pub stage: &'a Stage,
    pub workload: &'a Arc<Workload>,
    /// False if something shows that no trouble of this stage begins here.
    pub may_start: bool,
    /// When it was first written, if that was before the cluster's log begins.
    pub began_unseen: Option<Time>,
    /// The latest kill by the kernel on its node.
    pub kernel_kill: Option<&'a Evidence>,
}

pub(crate) fn note_sign(
    troubles: &mut Troubles,
    sign: &TroubleSign<'_>,
    incidents: &mut Incidents,
    step: &mut Step<'_>,
) {
    let TroubleSign {
        signal,
        trouble: Trouble { stage: stage_name, involved, sustains, .. },
        stage,
        workload,
        ..
    } = *sign;
    let involved = &involved.get();
    let place = Place::new(stage_name, stage.member, workload, involved);
    let verdict =
        signal.reasons.first().map(|reason| verdict_of(reason, *sustains, workload, step));
    if verdict.as_ref().is_some_and(|verdict| verdict.cause.is_benign()) {
        for id in troubles.ids_under(place.holder, |it| it.place().stage == place.stage) {
            troubles.end(id, Departure::proved_by(Resolution::Recovered, signal), incidents, step);
        }
        return;
    }
    proofs::prove(
        troubles,
        &Proved { name: stage_name, signal, workload, involved },
        incidents,
        step,
    );
    let is_explained = tell_other_stages(troubles, sign, &place, step);

    let mut id = place.holder.with(stage_name).with(&place.part);
    if let Some(verdict) = verdict.as_ref().filter(|_| stage.one_per_cause) {
        id = id.with_bytes(&incident_key(verdict.cause, &verdict.scope).0.to_le_bytes());
    }
    if troubles.get(id).is_none_or(OpenTrouble::is_pod_gone) {
        // A sign with no cause of its own keeps a trouble alive, and starts none.
        let Some(verdict) = verdict.as_ref().filter(|_| sign.may_start) else { return };
        start(troubles, id, place, verdict, sign, step);
    }
    let Some(open) = troubles.edit(id, step) else { return };
    if let Some(verdict) = verdict {
        open.weigh(verdict, step);
    }
    open.add_words(signal);
    let pod = (stage.member == Member::Workload)
        .then(|| involved.uid.unwrap_or(Id::of(&[involved.name])));
    open.add_sign(signal.time, pod, is_explained, stage, step);
    if let Some(cause) = stage.kernel_kills_mean
        && open.weigh_kill(sign.kernel_kill, signal.time)
        && let Some(kill) = sign.kernel_kill
        && !step.policy.table.own_causes().contains(&cause)
    {
        open.infer(verdict_of(&Reason::new(cause, ""), false, workload, step), kill, step);
    }
}

/// Starts a trouble, or carries on that of a pod which is gone.
fn start(
    troubles: &mut Troubles,
    id: Id,
    place: Place,
    verdict: &Verdict,
    sign: &TroubleSign<'_>,
    step: &mut Step<'_>,
) {
    // A StatefulSet's new pod has the old one's name, and so its trouble has the old one's id.
    let of_same_name = troubles.get(id).map(|_| id);
    let gone = peers_key(sign.workload, &place.stage, &place.part, true);
    let predecessor = of_same_name.or_else(|| troubles.under(gone).next().map(|(id, _)| id));
    let trouble = match predecessor.and_then(|earlier| troubles.take(earlier, step)) {
        Some(mut trouble) => {
            trouble.pass_to(place);
            trouble
        }
        None if troubles.len() >= step.policy.max_pending_pods => return step.count_untracked(),
        None => {
            let mut trouble =
                OpenTrouble::new(place, sign.workload, verdict, sign.signal.time, step);
            trouble.backdate(sign.began_unseen.unwrap_or(Time::MAX));
            Box::new(trouble)
        }
    };
    troubles.insert(id, trouble, step);
}

/// Keeps alive the holder's troubles that this sign is also a sign of. Returns whether one of the
/// holder's troubles explains it.
fn tell_other_stages(
    troubles: &mut Troubles,
    sign: &TroubleSign<'_>,
    place: &Place,
    step: &mut Step<'_>,
) -> bool {
    let (policy, involved) = (step.policy, &sign.trouble.involved.get());
    let is_related = |other: &OpenTrouble| {
        !other.is_pod_gone() && other.place().is_about(other.stage(policy).member, involved)
    };
    let is_kept_alive =
        |other: &OpenTrouble| other.stage(policy).kept_alive_by.contains(&place.stage);
    for id in troubles.ids_under(place.holder, |other| is_related(other) && is_kept_alive(other)) {
        if let Some(other) = troubles.edit(id, step) {
            other.add_sign(sign.signal.time, None, false, other.stage(policy), step);
        }
    }
    let mut others = troubles.under(place.holder);
    others
        .any(|(_, other)| is_related(other) && sign.stage.yields_to.contains(&other.place().stage))
}

fn verdict_of(
    reason: &Reason,
    sustains: bool,
    workload: &Arc<Workload>,
    step: &Step<'_>,
) -> Verdict {
    let rule = step.policy.table.cause(reason.cause);
    let scope = rule.map(|rule| rule.scope).unwrap_or_default();
    let mut shared: BTreeMap<Name, Name> = BTreeMap::new();
    for name in rule.iter().flat_map(|rule| &rule.shared_by) {
        if let Some(value) = Fact::named(name).and_then(|fact| reason.facts.first(fact)) {
            shared.insert(name.clone(), value.clone());
        }
    }
    if scope == IncidentScope::Namespace {
        shared.insert("namespace".into(), workload.namespace.clone());
    }
    let scope = if !shared.is_empty() {
        Scope::Shared(shared)
    } else if scope == IncidentScope::Workload && !workload.name.is_empty() {
        Scope::Workload(Arc::clone(workload))
    } else {
        Scope::Cluster
    };
    Verdict {
        cause: reason.cause,
        scope,
        rank: (!sustains).then(|| rule.map_or(0, |rule| rule.rank)),
    }
}

/// Gives a claim's trouble to the workload that uses the claim. Returns its stage and last sign.
pub(crate) fn note_claim_used<'a>(
    troubles: &mut Troubles,
    claim: &str,
    workload: &Arc<Workload>,
    step: &mut Step<'a>,
) -> Option<(&'a Stage, Time)> {
    let holder = object_key(&workload.namespace, "PersistentVolumeClaim", claim);
    let (id, trouble) =
        troubles.under(holder).find(|(_, it)| it.workload().kind == "PersistentVolumeClaim")?;
    let found = (trouble.stage(step.policy), trouble.last_sign().time);
    troubles.rekey(id, step, |trouble| trouble.give_to(workload));
    Some(found)
}
