//! The user's threshold rules: a sliding sum of one-minute buckets for each rule and group.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::cluster::{Cluster, Context};
use super::conditions::{Condition, Kind};
use super::open_incident::{Departure, Testimony};
use crate::model::{Cause, ClusterRef, Fact, Id, Name, Resolution, Scope, Signal, Time};
use crate::policy::{Dimension, Policy, Subject};

#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    by_minute: BTreeMap<Time, u64>,
    pub is_over: bool,
}

/// A signal that counts toward a rule.
pub struct Hit {
    /// The cluster that the sum, and its incident, belong to. Unless the rule groups by cluster, it
    /// is the project as a whole.
    pub home: Arc<ClusterRef>,
    testimony: Testimony,
}

pub fn hits(policy: &Policy, signal: &Signal, cause: Cause) -> Vec<Hit> {
    let reasons = signal.reasons.iter().filter(|reason| reason.cause == cause);
    let pools: Vec<Name> =
        reasons.flat_map(|reason| reason.facts.all(Fact::NodePool)).cloned().collect();
    let (cluster, workload) = (&signal.cluster, signal.workload.as_deref());
    let subject = Subject { cause, cluster, pools: &pools, workload };
    let value_of = |dimension: &Dimension| -> Option<(&str, Name)> {
        Some(match dimension {
            Dimension::Project | Dimension::Cluster => return None,
            Dimension::Location => ("location", cluster.location.clone()),
            Dimension::Namespace => ("namespace", workload?.namespace.clone()),
            Dimension::Workload => ("workload", workload?.name.clone()),
            Dimension::Kind => ("kind", workload?.kind.clone()),
            Dimension::Cause => ("counted_cause", cause.id().into()),
        })
    };
    let rules = policy.thresholds.iter().filter(|rule| rule.matcher.matches(&subject));
    rules
        .map(|rule| {
            let group = rule
                .group_by
                .iter()
                .filter_map(value_of)
                .map(|(key, value)| (key.into(), value))
                .collect();
            let home = if rule.group_by.contains(&Dimension::Cluster) {
                Arc::clone(cluster)
            } else {
                Arc::new(ClusterRef::whole_project(cluster.project.clone()))
            };
            let workload =
                signal.workload.clone().filter(|_| rule.group_by.contains(&Dimension::Workload));
            Hit {
                home,
                testimony: Testimony::new(
                    rule.cause,
                    Scope::Threshold(group),
                    workload,
                    signal.time,
                ),
            }
        })
        .collect()
}

impl Cluster {
    pub fn count_toward_threshold(&mut self, hit: Hit, signal: &Signal, context: &mut Context<'_>) {
        let id = hit.testimony.key();
        let condition = self
            .add_to_condition(id, signal, || (Kind::Threshold(Tally::default()), hit.testimony));
        if let Kind::Threshold(tally) = &mut condition.kind {
            *tally.by_minute.entry(signal.time.minute()).or_default() += 1;
        }
        self.review_condition(id, context);
    }

    /// Moves a threshold's window up to now, and returns when its next bucket drops out.
    pub fn slide_threshold(&mut self, id: Id, context: &Context<'_>) -> Time {
        let now = context.now;
        if !self
            .conditions
            .get(id)
            .is_some_and(|condition| matches!(condition.kind, Kind::Threshold(_)))
        {
            return Time::MAX;
        }
        let Some(Condition { kind: Kind::Threshold(tally), testimony, has_fired, .. }) =
            self.conditions.get_mut(id)
        else {
            return Time::MAX;
        };
        let rule = context.policy.thresholds.iter().find(|rule| rule.cause == testimony.cause);
        tally.by_minute.retain(|minute, _| rule.is_some_and(|rule| *minute + rule.window.0 > now));
        let (Some(rule), Some(&oldest)) = (rule, tally.by_minute.keys().next()) else {
            let resolution =
                if rule.is_some() { Resolution::Recovered } else { Resolution::Deleted };
            self.drop_condition(id, Departure::new(resolution, now, None), context);
            return Time::MAX;
        };

        let sum: u64 = tally.by_minute.values().sum();
        let was_over = std::mem::replace(&mut tally.is_over, sum >= rule.count.get());
        testimony.facts.set(Fact::Tally, format!("{sum} in {}", rule.window));
        testimony.evidence.retain(|evidence| evidence.time >= oldest);
        if !was_over {
            testimony.since = now;
        }
        if !tally.is_over && std::mem::take(has_fired) {
            let key = testimony.key();
            self.leave(key, Departure::new(Resolution::Recovered, now, None), context);
        }
        oldest + rule.window.0
    }
}
