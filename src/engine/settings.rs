//! What people have done to a cluster through the GKE API: its limits, and its deletion.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cluster::{Cluster, Context};
use super::open_incident::{Departure, Testimony};
use crate::model::{
    Cause, ClusterChange, Evidence, Fact, Id, Mode, Name, Observation, Resolution, Signal, Time,
};

/// A cluster goes on logging while it is torn down. One that logs for longer has not been deleted.
const DELETION_TAKES: Duration = Duration::from_secs(60 * 60);

#[derive(Clone, Serialize, Deserialize)]
struct Setting {
    values: Vec<Name>,
    principal: Name,
    evidence: Evidence,
    operation: Option<Id>,
    /// What holds again if the operation fails.
    replaced: Option<Box<Setting>>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Settings {
    /// A pool's maximum by its name, and the cluster-wide limits under the empty name.
    limits: BTreeMap<Name, Setting>,
}

impl Settings {
    fn set(&mut self, name: Name, values: Vec<Name>, signal: &Signal, change: &ClusterChange) {
        if self.limits.get(&name).is_some_and(|known| known.evidence.time > signal.time) {
            return;
        }
        let replaced =
            self.limits.remove(&name).map(|known| Box::new(Setting { replaced: None, ..known }));
        let (principal, operation) = (change.principal.clone(), change.operation);
        self.limits.insert(
            name,
            Setting { values, principal, evidence: signal.evidence(), operation, replaced },
        );
    }

    fn undo(&mut self, operation: Id) {
        let undone: Vec<_> =
            self.limits.extract_if(.., |_, setting| setting.operation == Some(operation)).collect();
        self.limits.extend(
            undone.into_iter().filter_map(|(name, setting)| Some((name, *setting.replaced?))),
        );
    }

    /// Adds the limit that was reached, who set it and when.
    pub fn add_details(&self, testimony: &mut Testimony) {
        let (fact, names) = match testimony.cause {
            Cause::ClusterLimitReached if testimony.facts.first(Fact::CapacityQuota).is_some() => {
                return;
            }
            Cause::ClusterLimitReached | Cause::AutoProvisioningBlocked => {
                (Fact::ClusterLimit, vec![Name::default()])
            }
            Cause::NodePoolMaxReached => {
                (Fact::PoolMax, testimony.facts.all(Fact::NodePool).cloned().collect())
            }
            _ => return,
        };
        let settings = || names.iter().filter_map(|name| self.limits.get(name));
        for setting in settings() {
            setting.values.iter().for_each(|value| testimony.facts.add(fact, value.clone()));
            testimony.evidence.push(setting.evidence.clone());
        }
        if let Some(latest) = settings().max_by_key(|setting| setting.evidence.time) {
            testimony.facts.set(Fact::SetBy, latest.principal.clone());
            testimony.facts.set(Fact::SetAt, format!("{:.0}", latest.evidence.time));
        }
    }
}

impl Cluster {
    pub fn is_being_deleted(&self, time: Time) -> bool {
        self.meta.deleted_at.is_some_and(|deleted| time.since(deleted) <= DELETION_TAKES)
    }

    pub fn note_change(
        &mut self,
        signal: &Signal,
        change: &ClusterChange,
        context: &mut Context<'_>,
    ) {
        if change.begins || change.failed {
            let (cluster, time) = (&self.meta.name, signal.time);
            context.observe(|| Observation::Changed {
                cluster: Arc::clone(cluster),
                time,
                text: signal.text.clone(),
            });
        }
        match (change.method.as_str(), change.failed) {
            ("DeleteCluster", false) => return self.forget(signal, context),
            ("DeleteCluster", true) | ("CreateCluster", false) => self.meta.deleted_at = None,
            ("DeleteNodePool", false) if !change.pool.is_empty() => {
                _ = self.meta.settings.limits.remove(&change.pool)
            }
            _ => {}
        }
        let settings = &mut self.meta.settings;
        if change.failed {
            return change.operation.into_iter().for_each(|operation| settings.undo(operation));
        }
        if let Some(limits) = &change.limits {
            settings.set(Name::default(), limits.clone(), signal, change);
        }
        if let Some(nodes) = change.pool_max.filter(|_| !change.pool.is_empty()) {
            settings.set(
                change.pool.clone(),
                vec![format!("{}={nodes}", change.pool).into()],
                signal,
                change,
            );
        }
    }

    /// Ends every incident of a deleted cluster, and stops waiting for its logs.
    fn forget(&mut self, signal: &Signal, context: &mut Context<'_>) {
        for id in self.pods.ids_where(|_| true) {
            self.remove_pod(id, signal.time, context);
        }
        for id in self.streaks.ids_where(|_| true) {
            self.remove_streak(id);
        }
        for id in self.conditions.ids_where(|_| true) {
            self.remove_condition(id);
        }
        for key in self.incidents.ids_where(|_| true) {
            if let Some(open) = self.incidents.get_mut(key) {
                (open.members, open.outcome) = (1, None);
            }
            self.leave(
                key,
                Departure::new(Resolution::Deleted, signal.time, Some(signal.evidence())),
                context,
            );
            self.announce(key, context);
            self.resolve_if_empty(key, context);
        }
        self.memories.remove_where(|_| true);
        self.groups.remove_where(|_| true);
        let meta = &mut self.meta;
        (meta.deleted_at, meta.heartbeat, meta.latest_failure) = (Some(signal.time), None, None);
        (meta.mode, meta.settings) = (Mode::Unknown, Settings::default());
    }
}
