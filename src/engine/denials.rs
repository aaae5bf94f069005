//! Warden's denials, and the proof that one is over.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cluster::{Applied, Cluster, Context};
use super::conditions::{Condition, Kind};
use super::open_incident::Testimony;
use crate::model::{
    Adjustment, Cause, Denial, DenialOrigin, Fact, Id, Name, ObjectRef, Observation, Resolution,
    Scope, Signal, Time, Verb, Workload, Write,
};
use crate::policy::Timing;

/// A controller's denied request is logged twice within this span: by the API server, and as an event.
const ECHO_WITHIN: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub struct Denied {
    /// As of the latest denial.
    object: ObjectRef,
    verb: Verb,
    pub by_automation: bool,
    /// The entries of one origin whose echoes have not come: when the last was, and how many.
    unpaired: Option<(DenialOrigin, Time, u32)>,
}

impl Denied {
    pub fn escalates_at(&self, condition: &Condition, timing: &Timing) -> Time {
        let serves =
            condition.testimony.workload.as_ref().is_some_and(|workload| workload.serves());
        if serves && self.object.kind == "Pod" {
            condition.testimony.since + timing.escalate
        } else {
            Time::MAX
        }
    }

    fn pair(&mut self, origin: DenialOrigin, time: Time) -> Applied {
        let recent = self.unpaired.take().filter(|(_, last, _)| last.distance(time) <= ECHO_WITHIN);
        match recent {
            Some((other, last, count)) if other != origin => {
                self.unpaired = (count > 1).then(|| (other, last, count - 1));
                Applied::Echo
            }
            _ => {
                self.unpaired =
                    Some((origin, time, recent.map_or(1, |(_, _, count)| count.saturating_add(1))));
                Applied::News
            }
        }
    }
}

impl Cluster {
    pub fn note_denial(
        &mut self,
        signal: &Signal,
        denial: &Denial,
        context: &mut Context<'_>,
    ) -> Applied {
        let applied = match &signal.workload {
            Some(workload) if !denial.dry_run => self.add_denial(signal, denial, workload, context),
            _ => Applied::News,
        };
        let mut constraints: Vec<&Name> =
            signal.reasons.iter().filter_map(|reason| reason.code.as_ref()).collect();
        constraints.sort_unstable();
        constraints.dedup();
        for constraint in constraints.into_iter().filter(|_| applied == Applied::News) {
            let (cluster, dry_run) = (&self.meta.name, denial.dry_run);
            context.observe(|| Observation::Denied {
                cluster: Arc::clone(cluster),
                time: signal.time,
                constraint: constraint.clone(),
                dry_run,
            });
        }
        applied
    }

    fn add_denial(
        &mut self,
        signal: &Signal,
        denial: &Denial,
        workload: &Arc<Workload>,
        context: &mut Context<'_>,
    ) -> Applied {
        let adjustment = self.undone_adjustment(denial, workload, context.now);
        let cause =
            if adjustment.is_some() { Cause::WardenReapplyDenied } else { Cause::WardenDenied };
        let scope = if denial.by_authorizer {
            let constraint =
                signal.reasons.iter().find_map(|reason| reason.code.clone()).unwrap_or_default();
            Scope::Principal { principal: denial.principal.clone(), constraint }
        } else {
            Scope::Workload(Arc::clone(workload))
        };
        let testimony = Testimony::new(cause, scope, Some(Arc::clone(workload)), signal.time);
        // A workload and its pods can both be denied, and different things prove that each is over.
        let id =
            testimony.key().with_bytes(&workload.id().0.to_le_bytes()).with(&denial.object.kind);
        let (object, verb) = (denial.object.clone(), denial.verb);
        let start = || {
            (Kind::Denied(Denied { object, verb, by_automation: false, unpaired: None }), testimony)
        };

        let condition = self.add_to_condition(id, signal, start);
        let Kind::Denied(denied) = &mut condition.kind else { return Applied::News };
        let applied = denied.pair(denial.origin, signal.time);
        let owner = denial.object.owner.clone().or(denied.object.owner.take());
        (denied.object, denied.verb) = (ObjectRef { owner, ..denial.object.clone() }, denial.verb);
        denied.by_automation |=
            denial.origin == DenialOrigin::Event || is_automation(&denial.principal);
        condition.testimony.facts.add(Fact::Principal, denial.principal.clone());
        condition.testimony.adjustment = adjustment;
        self.review_condition(id, context);
        applied
    }

    /// The adjustment that a denied update would have undone, with what the update asked for.
    fn undone_adjustment(
        &self,
        denial: &Denial,
        workload: &Workload,
        now: Time,
    ) -> Option<Adjustment> {
        if denial.verb != Verb::Update || !denial.on_adjustable_resources {
            return None;
        }
        let known = self
            .adjustment_of(workload, &denial.object.name, now)
            .or(denial.adjustment.as_ref())?;
        let asks_for_resources =
            denial.requested.iter().any(|container| !container.requests.is_empty());
        let input = if asks_for_resources { &denial.requested } else { &known.input };
        Some(Adjustment { input: input.clone(), output: known.output.clone() })
    }

    pub fn note_write(&mut self, signal: &Signal, write: &Write, context: &mut Context<'_>) {
        let Some(workload) = &signal.workload else { return };
        let written = &write.object;
        if write.verb == Verb::Delete {
            let is_the_workload = written.kind == workload.kind && written.name == workload.name;
            if is_the_workload {
                self.memories.remove(workload.id());
            }
            let is_gone = |denied: &Denied, _: Time| {
                is_the_workload
                    || (denied.object.kind == written.kind && denied.object.name == written.name)
                    || (written.kind == workload.kind
                        && denied.object.owner.as_ref() == Some(&written.name))
            };
            return self.end_denials(workload, Resolution::Deleted, signal, context, is_gone);
        }
        self.remember_write(workload, write, context);
        match &written.owner {
            Some(owner) if written.kind == "Pod" => {
                if write.verb == Verb::Create {
                    self.note_pod_admitted(signal, workload, owner, signal.time, context);
                }
            }
            _ => self.end_denials(workload, Resolution::Admitted, signal, context, |denied, _| {
                denied.object.kind == written.kind
            }),
        }
    }

    /// A pod exists that was made no later than `began`, so its spec got past Warden.
    pub fn note_pod_admitted(
        &mut self,
        signal: &Signal,
        workload: &Workload,
        owner: &str,
        began: Time,
        context: &Context<'_>,
    ) {
        let has_generations = matches!(workload.kind.as_str(), "Deployment" | "CronJob" | "Job")
            && owner != workload.name;
        let first_seen = has_generations
            .then(|| self.owner_first_seen(workload.id(), owner, began, context.now));
        if self.conditions.is_empty() {
            return;
        }
        self.end_denials(
            workload,
            Resolution::Admitted,
            signal,
            context,
            |denied, denied_since| {
                let denied_owner = denied.object.owner.as_ref().unwrap_or(&denied.object.name);
                // After a denied update the old spec stays, and its pods prove nothing.
                let is_same_owner = (denied_owner == owner || workload.kind == "Pod")
                    && denied.verb != Verb::Update;
                began > denied_since
                    && (is_same_owner
                        || first_seen.is_some_and(|first_seen| first_seen > denied_since))
            },
        );
    }

    fn end_denials(
        &mut self,
        workload: &Workload,
        resolution: Resolution,
        proof: &Signal,
        context: &Context<'_>,
        is_over: impl Fn(&Denied, Time) -> bool,
    ) {
        let is_ended = |id: &Id| match self.conditions.get(*id) {
            Some(Condition { kind: Kind::Denied(denied), testimony, .. }) => {
                is_over(denied, testimony.since)
            }
            Some(Condition { kind: Kind::Matched, .. }) => resolution == Resolution::Deleted,
            _ => false,
        };
        for id in self.conditions_by_workload.of(workload.id()).filter(is_ended).collect::<Vec<_>>()
        {
            self.end_condition(id, resolution, proof, context);
        }
    }
}

/// A Kubernetes component or service account, a Google service account, or a federated workload.
fn is_automation(principal: &str) -> bool {
    principal.starts_with("system:")
        || principal.starts_with("serviceAccount:")
        || principal.ends_with(".gserviceaccount.com")
        || principal.contains(".svc.id.goog")
        || principal.contains("/workloadIdentityPools/")
}
