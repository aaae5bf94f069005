//! One cluster: its parts, the timers that have them reviewed, and its stored records.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::blackouts::Heard;
use super::clock::ClusterClock;
use super::conditions::{health, thresholds};
use super::knowledge::{KubeletWord, LatestWord, Limits};
use super::liveness::Liveness;
use super::parts::Parts;
use super::state::{Changes, ComputeLog, Interner, Target, Timers, Windows, kind};
use super::step::{Review, Step, Surroundings};
use crate::diagnosis::Failure;
use crate::model::codec::{self, CodecError};
use crate::model::{
    Cause, ClusterCensus, ClusterRef, Incident, Mode, RecordKey, Signal, Time, WindowBucket,
};
use crate::policy::Timing;

const SWEEP_EVERY: Duration = Duration::from_secs(10 * 60);
const RECENT_SIGNALS: Duration = Duration::from_secs(4 * 60);

/// The cluster's own record, which holds the little that its parts keep outside their tables.
#[derive(Serialize, Deserialize)]
struct ClusterRecord<L, W, S, K> {
    name: Arc<ClusterRef>,
    mode: Mode,
    #[serde(flatten)]
    liveness: L,
    #[serde(flatten)]
    latest_word: W,
    settings: S,
    /// `None` if an earlier version stored the cluster.
    kubelets: Option<K>,
}

pub(crate) struct Cluster {
    name: Arc<ClusterRef>,
    mode: Mode,
    record_changed: bool,
    parts: Parts,
    windows: Windows,
    timers: Timers,
    /// Deadlines on the log clock.
    silences: Timers,
    swept_at: Time,
}

/// Signals.
impl Cluster {
    pub(crate) fn new(name: Arc<ClusterRef>, durable: bool) -> Self {
        Self {
            name,
            mode: Mode::Unknown,
            record_changed: true,
            parts: Parts::new(durable),
            windows: Windows::new(durable),
            timers: Timers::default(),
            silences: Timers::default(),
            swept_at: Time::MIN,
        }
    }

    pub(crate) fn name(&self) -> &Arc<ClusterRef> {
        &self.name
    }

    pub(crate) fn step<'a>(
        &self,
        now: Time,
        compute: &'a ComputeLog,
        surroundings: &'a mut Surroundings,
    ) -> Step<'a> {
        let own = (Arc::clone(&self.name), self.mode, self.parts.liveness.log_clock());
        Step::new(now, own, compute, surroundings)
    }

    /// Returns whether the signal is to be counted, which the second entry of one occurrence is not.
    pub(crate) fn apply(&mut self, signal: &Signal, step: &mut Step<'_>) -> bool {
        self.record_changed = true;
        self.mode = self.mode.merge(signal.mode);
        step.mode = self.mode;
        self.run_log_clock(signal.time, step);
        let is_countable = self.parts.route(signal, step);
        self.mode = step.mode;
        self.set_timers(step);
        self.assert_members();
        is_countable
    }

    pub(crate) fn note_compute_error(&mut self, error: &Arc<Failure>, now: Time) {
        if self.parts.knowledge.groups.note_compute_error(error, now) {
            self.record_changed = true;
            self.parts.incidents.note_failure(error, now);
        }
    }

    pub(crate) fn count_in_window(&mut self, signal: &Signal, cause: Cause) {
        self.windows.count(signal.time, signal.workload.as_ref(), cause);
    }

    pub(crate) fn count_toward_thresholds(
        &mut self,
        signal: &Signal,
        cause: Cause,
        step: &mut Step<'_>,
    ) {
        for testimony in thresholds::testimonies(step.policy, signal, cause, &self.name) {
            let condition = thresholds::count(&mut self.parts.conditions, testimony, signal, step);
            self.review(Target::Condition(condition), step);
        }
    }

    pub(crate) fn expect_heartbeat(&mut self, now: Time) {
        if self.parts.liveness.expect_heartbeat(now) {
            self.record_changed = true;
            self.timers.wake_by(Target::Heartbeat, now);
        }
    }
}

/// Deadlines.
impl Cluster {
    /// If not, `run_timers` would do nothing.
    pub(crate) fn has_work_before(&self, limit: Time) -> bool {
        self.has_deadline_before(limit) || limit.since(self.swept_at) >= SWEEP_EVERY
    }

    pub(crate) fn has_deadline_before(&self, limit: Time) -> bool {
        self.timers.has_any_before(limit)
    }

    /// Deals with every deadline before `step.now`, each as of its own time. If the slice fills up
    /// first, it returns false and leaves `step.now` at the last one.
    pub(crate) fn run_timers(&mut self, step: &mut Step<'_>) -> bool {
        let (limit, mut first) = (step.now, None);
        while let Some((deadline, target)) = self.timers.pop_before(limit) {
            step.now = deadline;
            let first = *first.get_or_insert(deadline);
            self.review(target, step);
            self.assert_members();
            step.count_deadline();
            if matches!(target, Target::Announcement(_) | Target::Resolution(_))
                && step.is_full_of_transitions()
            {
                return false;
            }
            // A restart looks at everything again as of the clock, so a slice must get past that.
            if step.is_full_of_deadlines()
                && deadline > first
                && !self.timers.has_any_before(deadline.next())
            {
                return false;
            }
        }
        step.now = limit;
        if limit.since(self.swept_at) >= SWEEP_EVERY {
            self.swept_at = limit;
            self.parts.pending.sweep(limit);
            self.parts.knowledge.sweep(limit);
            self.parts.incidents.profiles.sweep(limit);
            self.windows.expire(limit);
        }
        true
    }

    /// Deals with the deadlines of `logs_missing` alone, up to a `step.now` that is ahead of the clock.
    pub(crate) fn watch_heartbeat(&mut self, step: &mut Step<'_>) {
        let (limit, id) = (step.now, health::missing_logs_id());
        let targets = [
            Target::Heartbeat,
            Target::Condition(id),
            Target::Announcement(id),
            Target::Resolution(id),
        ];
        loop {
            let deadlines = targets.iter().filter_map(|it| Some((self.timers.deadline(*it)?, *it)));
            let Some((deadline, target)) = deadlines.min().filter(|(it, _)| *it < limit) else {
                return;
            };
            self.timers.cancel(target);
            step.now = deadline;
            self.review(target, step);
        }
    }

    fn review(&mut self, target: Target, step: &mut Step<'_>) {
        self.parts.review(target, step);
        // Its end may be the end of the wait for a heartbeat.
        self.record_changed |= target == Target::Condition(health::missing_logs_id());
        self.set_timers(step);
    }

    fn set_timers(&mut self, step: &mut Step<'_>) {
        let policy = step.policy;
        for (target, review) in step.take_reviews() {
            match review {
                Review::Gone => {
                    self.timers.cancel(target);
                    self.silences.cancel(target);
                }
                Review::Again(deadline) => {
                    self.timers.wake_by(target, deadline);
                    if let Some(deadline) = self.parts.silent_at(target, policy) {
                        self.silences.wake_by(target, deadline);
                    }
                }
            }
        }
    }

    /// Only the next entry shows whether the time before it was a pause or an outage, so silence is
    /// found out then, and dated back to when it was reached.
    fn run_log_clock(&mut self, time: Time, step: &mut Step<'_>) {
        if !self.parts.liveness.note_entry(time, step.policy.timing.logs_missing) {
            return;
        }
        step.log_clock = self.parts.liveness.log_clock();
        while let Some((_, target)) = self.silences.pop_before(step.log_clock) {
            let Some(deadline) = self.parts.silent_at(target, step.policy) else { continue };
            let as_of = time - step.log_clock.since(deadline);
            if deadline >= step.log_clock {
                self.silences.wake_by(target, deadline);
            } else {
                self.parts.lose(target, as_of, step);
            }
        }
    }

    /// Has everything reviewed, after a restore or a change of policy.
    pub(crate) fn wake_all(&mut self, now: Time) {
        for target in self
            .parts
            .pending
            .targets()
            .chain(self.parts.conditions.targets())
            .chain(self.parts.troubles.targets())
        {
            self.timers.wake_by(target, now);
            if let Target::Pod(_) | Target::Condition(_) | Target::Trouble(_) = target {
                self.silences.wake_by(target, Time::MIN);
            }
        }
        for target in self.parts.incidents.targets().chain([Target::Heartbeat]) {
            self.timers.wake_by(target, now);
        }
    }

    pub(crate) fn heard(&self, timing: &Timing) -> Option<Heard> {
        Some((Arc::clone(self.name()), self.parts.liveness.heard(timing.logs_missing)?))
    }

    /// A clock at `now` that knows of the entries which have been applied.
    pub(crate) fn clock_at(&self, now: Time, timing: &Timing) -> ClusterClock {
        let heartbeat = self.parts.liveness.heartbeat().filter(|it| !it.insert_id.is_empty());
        ClusterClock::at(now, self.parts.liveness.last_entry(), heartbeat.map(|it| it.time), timing)
    }

    /// Makes nothing that a deadline counts from later than `now`.
    pub(crate) fn bring_back(&mut self, now: Time) {
        self.parts.liveness.bring_back(now);
        self.parts.pending.bring_back(now);
        self.parts.conditions.bring_back(now);
        self.parts.troubles.bring_back(now);
        self.parts.knowledge.kubelets.bring_back(now);
        (self.record_changed, self.swept_at) = (true, Time::MIN);
    }

    fn assert_members(&self) {
        #[cfg(test)]
        {
            assert!(
                self.parts.incidents.counts_exactly(&self.parts.memberships()),
                "a count of members is wrong"
            );
        }
    }
}

/// Reading and storing.
impl Cluster {
    pub(crate) fn open_incidents(&self, step: &Step<'_>) -> Vec<Incident> {
        self.parts.open_incidents(step)
    }

    pub(crate) fn observe_waits(&self, step: &mut Step<'_>) {
        self.parts.pending.observe_waits(step);
        self.parts.troubles.observe_stalls(step);
    }

    pub(crate) fn census(&self, now: Time) -> ClusterCensus {
        ClusterCensus {
            cluster: Arc::clone(&self.name),
            pending_pods: self.parts.pending.census(),
            troubles: self.parts.troubles.census(),
            lacks_kubelet_events: self.parts.knowledge.kubelets.are_silent(),
            firing_incidents: self.parts.incidents.census(),
            labelled_stalls: self.parts.incidents.labelled_stalls(),
            recent_signals: self.windows.sum_since(now - RECENT_SIGNALS),
            ..ClusterCensus::default()
        }
    }

    pub(crate) fn window_buckets(&self, now: Time) -> impl Iterator<Item = WindowBucket> {
        let bucket =
            |(minute, counts)| WindowBucket { cluster: Arc::clone(&self.name), minute, counts };
        self.windows.buckets(now).into_iter().map(bucket)
    }

    /// Whether nothing was left to know about it at its last sweep.
    pub(crate) fn is_forgotten(&self) -> bool {
        self.parts.liveness.is_over(self.swept_at)
            && self.parts.pending.is_empty()
            && self.parts.conditions.is_empty()
            && self.parts.troubles.is_empty()
            && self.parts.incidents.is_empty()
            && self.parts.knowledge.is_empty()
            && self.windows.is_empty()
    }

    pub(crate) fn save(&mut self, changes: &mut Changes<'_>) -> Result<(), CodecError> {
        if std::mem::take(&mut self.record_changed) {
            let record = ClusterRecord {
                name: Arc::clone(&self.name),
                mode: self.mode,
                liveness: &self.parts.liveness,
                latest_word: self.parts.knowledge.groups.latest_word(),
                settings: &self.parts.knowledge.limits,
                kubelets: Some(self.parts.knowledge.kubelets.word()),
            };
            changes.push(kind::CLUSTER, changes.cluster, Some(codec::encode_record(&record)?));
        }
        self.parts.pending.save(changes)?;
        self.parts.knowledge.save(changes)?;
        self.parts.conditions.save(changes)?;
        self.parts.troubles.save(changes)?;
        self.parts.incidents.save(changes)?;
        self.windows.save(changes)
    }

    pub(crate) fn load(
        &mut self,
        key: &RecordKey,
        bytes: &[u8],
        interner: &mut Interner,
    ) -> Result<(), CodecError> {
        match key.table {
            kind::CLUSTER => {
                let record: ClusterRecord<Liveness, LatestWord, Limits, KubeletWord> =
                    codec::decode(bytes)?;
                (self.name, self.mode, self.record_changed) = (record.name, record.mode, false);
                self.parts.liveness = record.liveness;
                self.parts.knowledge.limits = record.settings;
                self.parts.knowledge.kubelets.restore_word(record.kubelets.unwrap_or_default());
                self.parts.knowledge.groups.restore_latest_word(record.latest_word);
                Ok(())
            }
            kind::POD | kind::ENDED_PODS | kind::STREAK => {
                self.parts.pending.load(key, bytes, interner)
            }
            kind::MEMORY => self.parts.knowledge.workloads.load(key.id, bytes),
            kind::DECISION => self.parts.knowledge.decisions.load(key.id, bytes),
            kind::GROUP => self.parts.knowledge.groups.load(key.id, bytes),
            kind::OPERATION => self.parts.knowledge.operations.load(key.id, bytes),
            kind::POOL => self.parts.knowledge.pools.load(key.id, bytes),
            kind::SPEC => self.parts.knowledge.specs.load(key.id, bytes),
            kind::CONDITION => self.parts.conditions.load(key.id, bytes),
            kind::TROUBLE => self.parts.troubles.load(key.id, bytes, interner),
            kind::CLAIM => self.parts.knowledge.claims.load(key.id, bytes),
            kind::STARTING_POD | kind::LEAVING_PODS | kind::KERNEL_KILL => {
                self.parts.knowledge.kubelets.load(key, bytes)
            }
            kind::INCIDENT => self.parts.incidents.load(key.id, bytes, interner),
            kind::PROFILE => self.parts.incidents.profiles.load(key.id, bytes),
            kind::WINDOW => self.windows.load(key.id, bytes, interner),
            unknown => Err(CodecError::UnknownKind(unknown)),
        }
    }

    /// Call once every record is loaded.
    pub(crate) fn resume(&mut self, now: Time) {
        #[cfg(test)]
        if super::state::REWRITE_LOADED.get() {
            self.record_changed = true;
        }
        self.parts.pending.reindex();
        self.parts.knowledge.kubelets.reindex();
        let memberships = self.parts.memberships();
        self.parts.incidents.recount(&memberships);
        self.wake_all(now);
    }
}
