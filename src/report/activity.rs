//! What went on around the incidents, summed as it is observed, in bounded memory.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::clocks::ClusterClocks;
use super::coverage::Coverage;
use super::slots::Slots;
use crate::model::{Cause, ClusterRef, Group, Name, Observation, Time};

/// How many scale-ups, and how many changes, are kept one by one.
const MAX_LISTED: usize = 1_000;

type Cluster = Arc<ClusterRef>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Activity {
    /// Steps in the number of pending pods: up where a wait begins, down where it ends.
    pub(super) pending: Slots<(Cluster, Cause)>,
    /// Pods that got a node, by the seconds that they waited.
    pub(super) scheduled: Slots<(Cluster, u64)>,
    /// Pods that started, by the seconds that it took. Every healthy pod is here, so its slots are
    /// wider and its seconds rounder, and the charts' columns do not follow its width.
    #[serde(default)]
    pub(super) started: Slots<(Cluster, u64), 16>,
    /// Finished scale-ups, by whether they failed.
    pub(super) outcomes: Slots<(Cluster, bool)>,
    pub(super) scale_ups: BTreeSet<ScaleUp>,
    pub(super) changes: BTreeSet<Change>,
    /// Counts the changes that are no longer listed too.
    #[serde(default)]
    pub(super) changed: Slots<Cluster>,
    /// Only the service has it: a replay sees all of its span.
    #[serde(default)]
    pub coverage: Coverage,
    /// How far an earlier run has counted each cluster's waits.
    #[serde(skip)]
    counted_to: foldhash::HashMap<Cluster, Time>,
    /// Only the service has them. They are here because replicas share their activity.
    #[serde(default)]
    pub clocks: ClusterClocks,
    /// The clusters whose kubelets' events do not arrive. As with the clocks, only in the service.
    #[serde(default)]
    pub without_kubelet_events: BTreeSet<Cluster>,
    /// When old activity was last forgotten.
    pruned_at: Time,
    /// If it is set, it stands for every cluster in the sums.
    #[serde(skip)]
    whole_fleet: Option<Cluster>,
}

/// Sorts in the order of being forgotten: successes before failures, and old before new.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct ScaleUp {
    has_failed: bool,
    pub ended: Time,
    pub began: Time,
    pub cluster: Cluster,
    pub groups: Arc<[Group]>,
    pub failure: Option<Cause>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Change {
    pub time: Time,
    pub cluster: Cluster,
    pub text: Name,
}

impl Activity {
    pub(crate) const KEPT_FOR: Duration = Duration::from_hours(7 * 24);

    /// Its sums do not tell clusters apart, which makes them few and quick to add to.
    pub(crate) fn of_whole_fleet() -> Self {
        Self { whole_fleet: Some(Arc::default()), ..Self::default() }
    }

    /// For a new run, whose engines begin at their last commit. That may be before this was saved,
    /// and the waits in between must not count twice.
    pub(crate) fn resumed(mut self) -> Self {
        if let Some(watermark) = self.coverage.end() {
            self.counted_to = self.clocks.times_at(watermark).collect();
        }
        self
    }

    pub(crate) fn observe(&mut self, observations: &[Observation]) {
        for observation in observations {
            self.observe_one(observation);
        }
        self.trim_lists();
    }

    /// Adds what was observed elsewhere, of other projects.
    pub(crate) fn merge(&mut self, other: Self) {
        self.pending.merge(other.pending);
        self.scheduled.merge(other.scheduled);
        self.started.merge(other.started);
        self.outcomes.merge(other.outcomes);
        self.changed.merge(other.changed);
        self.coverage.merge(other.coverage);
        self.scale_ups.extend(other.scale_ups);
        self.changes.extend(other.changes);
        self.without_kubelet_events.extend(other.without_kubelet_events);
        self.clocks.merge(other.clocks);
        self.trim_lists();
    }

    fn observe_one(&mut self, observation: &Observation) {
        match observation {
            &Observation::Waited { ref cluster, cause, began, from, to, .. } => {
                let grace_ends = (began + Observation::GRACE).max(from).min(to);
                self.add_wait(cluster, Cause::ScaleUpInProgress, from, grace_ends);
                self.add_wait(cluster, cause, grace_ends, to);
            }
            Observation::Started { cluster, time, waited, .. } => {
                self.started.add(
                    time.seconds(),
                    (self.summed_as(cluster), rough(waited.as_secs())),
                    1,
                );
            }
            Observation::Scheduled { cluster, time, waited, .. } => {
                let key = (self.summed_as(cluster), coarse(waited.as_secs()));
                self.scheduled.add(time.seconds(), key, 1);
            }
            &Observation::ScaleUpEnded { ref cluster, ref groups, began, ended, failure } => {
                self.outcomes.add(ended.seconds(), (self.summed_as(cluster), failure.is_some()), 1);
                let (cluster, groups) = (Arc::clone(cluster), Arc::clone(groups));
                let has_failed = failure.is_some();
                self.scale_ups.insert(ScaleUp {
                    has_failed,
                    ended,
                    began,
                    cluster,
                    groups,
                    failure,
                });
            }
            Observation::Changed { cluster, time, text } => {
                let change =
                    Change { time: *time, cluster: Arc::clone(cluster), text: text.clone() };
                if self.changes.insert(change) {
                    self.changed.add(time.seconds(), self.summed_as(cluster), 1);
                }
            }
            _ => {}
        }
    }

    fn summed_as(&self, cluster: &Cluster) -> Cluster {
        Arc::clone(self.whole_fleet.as_ref().unwrap_or(cluster))
    }

    fn add_wait(&mut self, cluster: &Cluster, cause: Cause, from: Time, to: Time) {
        let from = self.counted_to.get(cluster).map_or(from, |counted| from.max(*counted));
        if from < to {
            self.pending.add(from.seconds(), (self.summed_as(cluster), cause), 1);
            self.pending.add(to.seconds(), (self.summed_as(cluster), cause), -1);
        }
    }

    /// The finest that the charts' sums can be told apart, in seconds.
    pub(super) fn slot_width(&self) -> i64 {
        let of_pods = self.pending.width().max(self.scheduled.width());
        of_pods.max(self.outcomes.width()).max(self.changed.width())
    }

    /// Lets a service that runs for months keep its recent days in detail.
    pub(crate) fn forget_old(&mut self, now: Time) {
        if now.since(self.pruned_at) < Duration::from_hours(1) {
            return;
        }
        self.pruned_at = now;
        let cutoff = now - Self::KEPT_FOR;
        let mut still_waiting = foldhash::HashMap::<_, i64>::default();
        for (key, step) in self.pending.take_before(cutoff.seconds()) {
            *still_waiting.entry(key).or_default() += step;
        }
        for (key, pods) in still_waiting.into_iter().filter(|(_, pods)| *pods != 0) {
            self.pending.add(cutoff.seconds(), key, pods);
        }
        self.scheduled.take_before(cutoff.seconds());
        self.started.take_before(cutoff.seconds());
        self.outcomes.take_before(cutoff.seconds());
        self.changed.take_before(cutoff.seconds());
        self.coverage.forget_before(cutoff);
        self.scale_ups.retain(|scale_up| scale_up.ended >= cutoff);
        self.changes.retain(|change| change.time >= cutoff);
    }

    fn trim_lists(&mut self) {
        while self.scale_ups.len() > MAX_LISTED {
            self.scale_ups.pop_first();
        }
        while self.changes.len() > MAX_LISTED {
            self.changes.pop_first();
        }
    }
}

/// Exact below 1,000, and above it rounded to three significant digits.
fn coarse(seconds: u64) -> u64 {
    let step = 10_u64.pow(seconds.checked_ilog10().unwrap_or(0).saturating_sub(2));
    seconds.saturating_add(step / 2) / step * step
}

/// Exact below 32, and above it rounded up to five significant bits, so that a pod's start never
/// seems to come before its node.
fn rough(seconds: u64) -> u64 {
    let step = 1_u64 << seconds.checked_ilog2().unwrap_or(0).saturating_sub(4);
    seconds.div_ceil(step).saturating_mul(step)
}
