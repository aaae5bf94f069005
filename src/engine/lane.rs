//! A cluster with its clock, and the signals that wait for that clock.

use std::sync::Arc;

use super::blackouts::Heard;
use super::clock::{ClusterClock, Position, SourceProgress};
use super::cluster::Cluster;
use super::conditions::thresholds;
use super::output::Options;
use super::state::{BufferedSignal, Changes, ComputeLog, Interner, SignalQueue, kind};
use super::step::{Step, Surroundings};
use crate::diagnosis::Failure;
use crate::model::codec::{self, CodecError};
use crate::model::{
    Cause, ClusterCensus, ClusterRef, Incident, Observation, Observing, Reason, RecordKey, Signal,
    SignalKind, Time, WindowBucket,
};
use crate::policy::Timing;

pub(crate) struct Lane {
    cluster: Cluster,
    clock: ClusterClock,
    /// Whether the clock has news for the store, even if no row has.
    clock_changed: bool,
    /// Whether a deadline has been dealt with since the clock was stored.
    has_reviewed: bool,
    /// Where the stored rows stand. `None` until there are any.
    rows_at: Option<Position>,
    /// False for a cluster that was stored before clusters had clocks, until it resumes.
    has_own_clock: bool,
    queue: SignalQueue,
    /// Up to here, the waits of its pending pods have been observed.
    waits_observed_to: Time,
}

/// Arrivals, and how far the clock may go.
impl Lane {
    pub(crate) fn new(name: Arc<ClusterRef>, durable: bool) -> Self {
        Self {
            cluster: Cluster::new(name, durable),
            clock: ClusterClock::new(),
            clock_changed: true,
            has_reviewed: false,
            rows_at: None,
            has_own_clock: false,
            queue: SignalQueue::default(),
            waits_observed_to: Time::MIN,
        }
    }

    pub(crate) fn name(&self) -> &Arc<ClusterRef> {
        self.cluster.name()
    }

    pub(crate) fn clock(&self) -> &ClusterClock {
        &self.clock
    }

    pub(crate) fn queue(&self) -> &SignalQueue {
        &self.queue
    }

    /// No signal from before this is still to be applied, unless the cluster has an outage.
    pub(crate) fn next_signal_from(&self, watermark: Time) -> Time {
        self.queue.next_time().unwrap_or(Time::MAX).min(watermark - self.clock.lag())
    }

    pub(crate) fn is_late(&self, time: Time) -> bool {
        time < self.clock.applied_to()
    }

    pub(crate) fn note_arrival(
        &mut self,
        signal: &Signal,
        before: SourceProgress,
        surroundings: &mut Surroundings,
    ) {
        let (source, timing) = (surroundings.source, &surroundings.policy.timing);
        self.clock.note_arrival(signal, before, source, timing);
        self.clock_changed = true;
        if source.is_long_past(signal.time, timing) {
            surroundings.history_arrived = source.time();
        }
    }

    pub(crate) fn enqueue(&mut self, buffered: BufferedSignal) {
        self.queue.push(buffered);
    }

    pub(crate) fn dequeue(&mut self) -> Option<BufferedSignal> {
        self.clock_changed = true;
        self.queue.pop()
    }

    pub(crate) fn target(&mut self, surroundings: &Surroundings) -> Time {
        // A pause in a quiet cluster's history is not its end, while that of others still comes.
        let others = if self.queue.len() > 0 { surroundings.history_arrived } else { Time::MIN };
        self.clock.target(surroundings.source, others, &surroundings.policy.timing)
    }
}

/// Moving the clock.
impl Lane {
    fn step<'a>(
        &self,
        now: Time,
        compute: &'a ComputeLog,
        surroundings: &'a mut Surroundings,
    ) -> Step<'a> {
        let mut step = self.cluster.step(now, compute, surroundings);
        step.waits_observed_to = self.waits_observed_to;
        step
    }

    /// Deals with the deadlines and Compute errors from before `time`. Returns false if the slice
    /// filled up first.
    pub(crate) fn run_to(
        &mut self,
        time: Time,
        compute: &ComputeLog,
        surroundings: &mut Surroundings,
    ) -> bool {
        for error in compute.errors.between(self.clock.applied_to(), time) {
            if !self.run_timers(error.time, compute, surroundings) {
                return false;
            }
            self.cluster.note_compute_error(error, error.time);
        }
        self.run_timers(time, compute, surroundings)
    }

    fn run_timers(
        &mut self,
        time: Time,
        compute: &ComputeLog,
        surroundings: &mut Surroundings,
    ) -> bool {
        let time = time.max(self.clock.now());
        if !self.cluster.has_work_before(time) {
            self.clock.reach(time);
            return true;
        }
        self.has_reviewed |= self.cluster.has_deadline_before(time);
        let mut step = self.step(time, compute, surroundings);
        let is_done = self.cluster.run_timers(&mut step);
        if is_done {
            self.clock.reach(step.now);
        } else {
            self.clock.reach_through(step.now);
            // The deadlines may have changed no row, and a restart must still go on from here.
            self.clock_changed = true;
        }
        is_done
    }

    /// The signals of `time` come next. Call `run_to` first.
    pub(crate) fn enter(&mut self, time: Time, compute: &ComputeLog) {
        for error in compute.errors.between(self.clock.applied_to(), time.next()) {
            self.cluster.note_compute_error(error, time);
        }
        self.clock.reach_through(time);
    }

    /// An error from a time that the clock has passed applies at once.
    pub(crate) fn note_new_error(&mut self, error: &Arc<Failure>) {
        if self.is_late(error.time) {
            self.cluster.note_compute_error(error, self.clock.now());
        }
    }

    /// Applies a signal as of the clock. What it adds to its project's thresholds goes to `tallied`.
    pub(crate) fn apply(
        &mut self,
        signal: &Signal,
        is_late: bool,
        compute: &ComputeLog,
        tallied: &mut Vec<Signal>,
        surroundings: &mut Surroundings,
    ) {
        let Options { windows, observations, .. } = surroundings.options;
        let counts = observations == Observing::Counts;
        let mut step = self.step(self.clock.now(), compute, surroundings);
        step.is_late = is_late;
        if let SignalKind::Tallied { cause, .. } = signal.kind {
            return self.cluster.count_toward_thresholds(signal, cause, &mut step);
        }
        if !self.cluster.apply(signal, &mut step) {
            return;
        }
        if !(windows || counts) && step.policy.thresholds.is_empty() {
            return;
        }
        for cause in distinct_causes(&signal.reasons) {
            if windows {
                self.cluster.count_in_window(signal, cause);
            }
            if counts {
                let (time, workload) = (signal.time, signal.workload.clone());
                step.observe(|cluster| Observation::Counted { cluster, time, workload, cause });
            }
            if !step.policy.thresholds.is_empty() {
                self.cluster.count_toward_thresholds(signal, cause, &mut step);
                tallied.extend(thresholds::for_project(step.policy, signal, cause));
            }
        }
    }

    /// A clock that waits for its cluster's logs must not keep anyone from hearing that they are missing.
    pub(crate) fn watch_heartbeat(
        &mut self,
        compute: &ComputeLog,
        surroundings: &mut Surroundings,
    ) {
        // A signal that waits may be the cluster's deletion.
        let next_signal = self.queue.next_time().unwrap_or(Time::MAX);
        let due_to =
            self.clock.heartbeats_due_to(surroundings.source).map(|it| it.min(next_signal));
        if let Some(due_to) = due_to.filter(|due_to| *due_to > self.clock.now()) {
            let mut step = self.step(due_to, compute, surroundings);
            self.cluster.watch_heartbeat(&mut step);
        }
    }

    pub(crate) fn expect_heartbeat(&mut self, now: Time) {
        self.cluster.expect_heartbeat(now);
    }

    pub(crate) fn wake_all(&mut self) {
        self.cluster.wake_all(self.clock.now());
    }

    /// Sets the clock back to `now`, and forgets what it knew of arrivals.
    pub(crate) fn bring_back(&mut self, now: Time, timing: &Timing) {
        let now = now.min(self.clock.now());
        self.cluster.bring_back(now);
        self.clock = self.cluster.clock_at(now, timing);
        (self.clock_changed, self.waits_observed_to) = (true, now);
        self.wake_all();
    }
}

/// Reading and storing.
impl Lane {
    pub(crate) fn open_incidents(
        &self,
        compute: &ComputeLog,
        surroundings: &mut Surroundings,
    ) -> Vec<Incident> {
        self.cluster.open_incidents(&self.step(self.clock.now(), compute, surroundings))
    }

    pub(crate) fn observe_open_waits(
        &mut self,
        compute: &ComputeLog,
        surroundings: &mut Surroundings,
    ) {
        self.cluster.observe_waits(&mut self.step(self.clock.now(), compute, surroundings));
        self.waits_observed_to = self.waits_observed_to.max(self.clock.now());
    }

    pub(crate) fn heard(&self, timing: &Timing) -> Option<Heard> {
        self.cluster.heard(timing)
    }

    pub(crate) fn census(&self, source: SourceProgress) -> ClusterCensus {
        let has_started = self.clock.now() > Time::MIN;
        let behind = has_started.then(|| source.watermark.since(self.clock.now()));
        let census = self.cluster.census(self.clock.now());
        ClusterCensus { lag: self.clock.lag(), behind: behind.unwrap_or_default(), ..census }
    }

    pub(crate) fn window_buckets(&self) -> impl Iterator<Item = WindowBucket> {
        self.cluster.window_buckets(self.clock.now())
    }

    pub(crate) fn is_forgotten(&self) -> bool {
        self.queue.len() == 0 && self.cluster.is_forgotten()
    }

    pub(crate) fn has_stored_rows(&self) -> bool {
        self.rows_at.is_some()
    }

    /// A clock that moved and changed nothing need not be stored.
    pub(crate) fn save(&mut self, changes: &mut Changes<'_>) -> Result<(), CodecError> {
        let before = changes.records.len();
        self.cluster.save(changes)?;
        (self.rows_at, self.has_reviewed) = (Some(self.clock.position()), false);
        self.clock_changed |= self.clock.set_rows_at(None) || changes.records.len() > before;
        if self.clock_changed { self.write_clock(changes) } else { Ok(()) }
    }

    /// Stores how far the clock has got, and leaves the rows as they were last saved.
    pub(crate) fn save_clock(&mut self, changes: &mut Changes<'_>) -> Result<(), CodecError> {
        if !(self.clock_changed || self.has_reviewed) {
            return Ok(());
        }
        self.clock.set_rows_at(self.rows_at);
        self.write_clock(changes)
    }

    fn write_clock(&mut self, changes: &mut Changes<'_>) -> Result<(), CodecError> {
        (self.clock_changed, self.has_reviewed) = (false, false);
        changes.push(kind::CLOCK, changes.cluster, Some(codec::encode_record(&self.clock)?));
        Ok(())
    }

    pub(crate) fn load(
        &mut self,
        key: &RecordKey,
        bytes: &[u8],
        interner: &mut Interner,
    ) -> Result<(), CodecError> {
        if key.table != kind::CLOCK {
            return self.cluster.load(key, bytes, interner);
        }
        (self.clock, self.clock_changed, self.has_own_clock) = (codec::decode(bytes)?, false, true);
        Ok(())
    }

    /// Call once every record is loaded, and before any signal is put back. If the rows were behind
    /// the clock, it goes back to them, and this returns how far it has to run again.
    pub(crate) fn resume(&mut self, surroundings: &Surroundings) -> Option<Position> {
        if !self.has_own_clock {
            let (watermark, timing) = (surroundings.source.watermark, &surroundings.policy.timing);
            self.clock = self.cluster.clock_at(watermark, timing);
        }
        self.waits_observed_to = self.target(surroundings);
        let reached = self.clock.rewind_to_rows();
        self.cluster.resume(self.clock.now());
        reached
    }

    pub(crate) fn put_back(&mut self, buffered: BufferedSignal, timing: &Timing) {
        if !self.has_own_clock {
            self.clock.note_entry(buffered.signal(), self.clock.now(), timing);
        }
        self.queue.push(buffered);
    }
}

fn distinct_causes(reasons: &[Reason]) -> impl Iterator<Item = Cause> {
    let causes = reasons.iter().map(|reason| reason.cause);
    causes.clone().enumerate().filter_map(move |(index, cause)| {
        causes.clone().take(index).all(|earlier| earlier != cause).then_some(cause)
    })
}
