//! One project: its clusters, each on its own clock, and what they share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::clock::{Position, SourceProgress};
use super::lane::Lane;
use super::state::{Changes, ComputeLog, Interner, KeyLog, Saving, Segments, kind};
use super::step::Surroundings;
use crate::diagnosis::FAILURE_EXPLAINS_FOR;
use crate::model::codec::CodecError;
use crate::model::{
    Census, ClusterRef, Group, Id, Incident, Lead, Name, Record, RecordKey, Signal, SignalKind,
    Time, WindowBucket,
};
use crate::policy::Timing;

/// Where a record belongs to no cluster.
const NO_CLUSTER: Id = Id(0);
/// In a sorted log, the copies of an entry are this close together.
const COPIES_WITHIN: Duration = Duration::from_secs(2 * 60 * 60);

/// Thresholds across clusters wait this long for the slowest of them.
const THRESHOLDS_WAIT_FOR: Duration = Duration::from_secs(60 * 60);

/// How far an advance takes the clocks.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Reach {
    /// Each as far as its own entries allow, and at least past the signals from before `forced_to`.
    OwnClocks { forced_to: Time },
    /// All to the watermark, since no more entries will come.
    Watermark,
}

pub(crate) struct Project {
    /// The project as a whole has a lane too, for Compute errors and for thresholds across clusters.
    whole: Arc<ClusterRef>,
    lanes: BTreeMap<Id, Lane>,
    /// Clusters that may have no lane here, and that a VM can still be named after.
    known_of: Vec<Arc<ClusterRef>>,
    arrivals: Vec<Signal>,
    /// What applied signals add to the thresholds of the project as a whole.
    tallied: Vec<Signal>,
    segments: Segments,
    saving: Saving,
    duplicate_keys: KeyLog<()>,
    compute: ComputeLog,
    durable: bool,
}

/// Signals and time.
impl Project {
    pub(crate) fn new(name: &Name, durable: bool) -> Self {
        Self {
            whole: Arc::new(ClusterRef::whole_project(name.clone())),
            lanes: BTreeMap::new(),
            known_of: Vec::new(),
            arrivals: Vec::new(),
            tallied: Vec::new(),
            segments: Segments::new(durable),
            saving: Saving::new(name),
            duplicate_keys: KeyLog::new(durable),
            compute: ComputeLog::new(durable),
            durable,
        }
    }

    pub(crate) fn admit(&mut self, signal: Signal) {
        self.arrivals.push(signal);
    }

    /// Puts what was admitted since the source was at `before` into its clusters' queues.
    pub(crate) fn take_in(&mut self, before: SourceProgress, surroundings: &mut Surroundings) {
        let mut arrivals = std::mem::take(&mut self.arrivals);
        // A copy that is delivered again says nothing of its cluster's lag.
        arrivals.retain(|signal| {
            let is_copy = !is_tallied(signal) && self.duplicate_keys.get(signal.key).is_some();
            surroundings.output.counts.duplicates += u64::from(is_copy && signal.part == 0);
            !is_copy
        });
        for signal in &arrivals {
            if let SignalKind::ComputeError(group) = &signal.kind {
                self.saving.make_due();
                if let Some(error) = self.compute.errors.add(signal, group) {
                    self.lanes.values_mut().for_each(|lane| lane.note_new_error(&error));
                }
            } else if let SignalKind::Preempted(group) = &signal.kind {
                self.saving.make_due();
                self.note_preemption(signal, group);
            } else {
                let lane = lane_of(&mut self.lanes, signal, &self.whole, self.durable);
                lane.note_arrival(signal, before, surroundings);
            }
        }
        self.enqueue(arrivals, surroundings);
    }

    pub(crate) fn know_of(&mut self, cluster: &Arc<ClusterRef>) {
        self.known_of.push(Arc::clone(cluster));
    }

    fn note_preemption(&mut self, signal: &Signal, group: &Group) {
        let clusters = self.lanes.values().map(Lane::name).chain(&self.known_of).map(|it| &**it);
        self.compute.preemptions.add(signal.key, signal.time, group, clusters);
    }

    /// A late signal applies at once, since the store takes whatever lies behind a clock as applied.
    fn enqueue(&mut self, signals: Vec<Signal>, surroundings: &mut Surroundings) {
        let mut late = Vec::new();
        for signal in signals {
            let lane = lane_of(&mut self.lanes, &signal, &self.whole, self.durable);
            if lane.is_late(signal.time) {
                late.push(signal);
            } else {
                lane.enqueue(self.segments.add(signal));
            }
        }
        late.sort_by(Signal::order);
        for signal in &late {
            self.saving.make_due();
            let lane = lane_of(&mut self.lanes, signal, &self.whole, self.durable);
            if is_news(signal, surroundings.running, &mut self.duplicate_keys, surroundings) {
                surroundings.output.late_signals += u64::from(!is_tallied(signal));
                lane.apply(signal, true, &self.compute, &mut self.tallied, surroundings);
            }
        }
    }

    /// Deals with the signals and deadlines that are due. Returns false if the slice filled up first.
    pub(crate) fn advance(&mut self, reach: Reach, surroundings: &mut Surroundings) -> bool {
        let (watermark, whole) = (surroundings.source.watermark, self.whole.id());
        let clusters = Vec::from_iter(self.lanes.keys().copied().filter(|id| *id != whole));
        let (mut is_done, told) = (true, surroundings.output.transitions.len());
        let work_before = surroundings.work_in_slice();
        for id in clusters {
            is_done &= self.advance_lane(id, None, reach, surroundings);
        }
        let tallied = std::mem::take(&mut self.tallied);
        let has_tallied = !tallied.is_empty();
        self.enqueue(tallied, surroundings);

        let clusters = || self.lanes.iter().filter(|(id, _)| **id != whole).map(|(_, lane)| lane);
        let oldest_clock = clusters().map(|lane| lane.clock().now()).fold(watermark, Time::min);
        let oldest_clock =
            oldest_clock.max(watermark - surroundings.policy.timing.went_silent_anyway);
        // History that waits to be played is older than that, and still needs its Compute errors.
        let waiting = clusters().filter_map(|lane| lane.queue().next_time());
        let oldest_clock = waiting.fold(oldest_clock, Time::min);
        let target = if surroundings.policy.thresholds.is_empty() {
            watermark
        } else {
            let slowest =
                clusters().map(|lane| lane.next_signal_from(watermark)).fold(watermark, Time::min);
            slowest.max(watermark - THRESHOLDS_WAIT_FOR)
        };
        is_done = is_done && self.advance_lane(whole, Some(target), reach, surroundings);
        if is_done {
            self.tidy(oldest_clock);
        }
        self.saving.count_work(surroundings.work_in_slice() - work_before);
        if has_tallied || surroundings.output.transitions.len() > told {
            self.saving.make_due();
        }
        is_done
    }

    /// Without `target`, the lane's own clock gives it.
    fn advance_lane(
        &mut self,
        id: Id,
        target: Option<Time>,
        reach: Reach,
        surroundings: &mut Surroundings,
    ) -> bool {
        let Self { lanes, tallied, segments, duplicate_keys, compute, .. } = self;
        let Some(lane) = lanes.get_mut(&id) else { return true };
        let (target, forced_to) = match reach {
            Reach::OwnClocks { forced_to } => {
                (target.unwrap_or_else(|| lane.target(surroundings)), forced_to)
            }
            Reach::Watermark => (surroundings.source.watermark, Time::MIN),
        };
        while let Some(time) = lane.queue().next_time().filter(|it| *it < target.max(forced_to)) {
            if surroundings.is_slice_full() || !lane.run_to(time, compute, surroundings) {
                return false;
            }
            lane.enter(time, compute);
            while lane.queue().next_time() == Some(time)
                && let Some(buffered) = lane.dequeue()
            {
                let signal = buffered.signal();
                if is_news(signal, surroundings.running, duplicate_keys, surroundings) {
                    lane.apply(signal, false, compute, tallied, surroundings);
                }
                surroundings.count_released(time >= target);
                segments.remove(buffered);
            }
        }
        let is_done = lane.run_to(target, compute, surroundings);
        if is_done {
            lane.watch_heartbeat(compute, surroundings);
        }
        is_done
    }

    /// Applies a signal now, for a caller that has sorted the project's signals itself.
    pub(crate) fn apply_in_order(&mut self, signal: &Signal, surroundings: &mut Surroundings) {
        let time = signal.time;
        if !matches!(signal.kind, SignalKind::Proof(_)) {
            self.duplicate_keys.expire_before(time - COPIES_WITHIN);
        }
        if !is_news(signal, time, &mut self.duplicate_keys, surroundings) {
            return;
        }
        self.share_in_order(signal, surroundings);
        let lane = lane_of(&mut self.lanes, signal, &self.whole, self.durable);
        lane.run_to(time, &self.compute, surroundings);
        lane.enter(time, &self.compute);
        lane.apply(signal, false, &self.compute, &mut self.tallied, surroundings);
        for tallied in std::mem::take(&mut self.tallied) {
            self.apply_in_order(&tallied, surroundings);
        }
    }

    /// Lets the clusters read a signal that concerns them all. It passes over any other.
    pub(crate) fn share_in_order(&mut self, signal: &Signal, surroundings: &mut Surroundings) {
        let time = signal.time;
        if let SignalKind::Preempted(group) = &signal.kind {
            self.note_preemption(signal, group);
        }
        if let SignalKind::ComputeError(group) = &signal.kind {
            // An error may be dropped only once every cluster has read it.
            for lane in self.lanes.values_mut() {
                lane.run_to(time, &self.compute, surroundings);
            }
            self.tidy(time);
            if let Some(error) = self.compute.errors.add(signal, group) {
                self.lanes.values_mut().for_each(|lane| lane.note_new_error(&error));
            }
        }
    }

    fn tidy(&mut self, oldest_clock: Time) {
        self.compute.errors.expire_before(oldest_clock - FAILURE_EXPLAINS_FOR);
        self.compute.preemptions.expire_before(oldest_clock - Lead::KEPT_FOR);
        if !self.durable {
            self.lanes.retain(|_, lane| !lane.is_forgotten());
        }
    }

    pub(crate) fn expect(&mut self, cluster: &ClusterRef, now: Time) {
        let new = || Lane::new(Arc::new(cluster.clone()), self.durable);
        self.lanes.entry(cluster.id()).or_insert_with(new).expect_heartbeat(now);
    }

    pub(crate) fn wake_all(&mut self) {
        self.saving.make_due();
        self.lanes.values_mut().for_each(Lane::wake_all);
    }

    pub(crate) fn is_ahead_of(&self, time: Time) -> bool {
        self.lanes.values().any(|lane| lane.clock().is_ahead_of(time))
    }

    /// Sets back to the watermark every clock and waiting signal that is after `limit`.
    pub(crate) fn bring_back(&mut self, limit: Time, watermark: Time, timing: &Timing) {
        self.saving.make_due();
        // Every segment is written again, since an earlier clock would revive its applied signals.
        for lane in self.lanes.values_mut() {
            while let Some(buffered) = lane.dequeue() {
                let signal = buffered.signal();
                self.arrivals.push(Signal { time: signal.time.min(limit), ..signal.clone() });
                self.segments.remove(buffered);
            }
            if lane.clock().is_ahead_of(limit) {
                lane.bring_back(watermark, timing);
            }
        }
    }
}

/// Duplicate keys.
impl Project {
    pub(crate) fn duplicate_keys(&self) -> usize {
        self.duplicate_keys.len()
    }

    /// When, in running time, the oldest were added.
    pub(crate) fn oldest_key(&self) -> Option<Time> {
        self.duplicate_keys.oldest()
    }

    /// Forgets some of the oldest, and returns how many.
    pub(crate) fn evict_keys(&mut self) -> usize {
        self.duplicate_keys.evict()
    }

    pub(crate) fn expire_keys_before(&mut self, running: Time) {
        self.duplicate_keys.expire_before(running);
    }
}

/// Reading and storing.
impl Project {
    pub(crate) fn lanes(&self) -> impl Iterator<Item = &Lane> {
        self.lanes.values()
    }

    pub(crate) fn buffered_signals(&self) -> usize {
        self.arrivals.len() + self.lanes().map(|lane| lane.queue().len()).sum::<usize>()
    }

    pub(crate) fn open_incidents(&self, surroundings: &mut Surroundings) -> Vec<Incident> {
        self.lanes().flat_map(|it| it.open_incidents(&self.compute, surroundings)).collect()
    }

    pub(crate) fn observe_open_waits(&mut self, surroundings: &mut Surroundings) {
        for lane in self.lanes.values_mut() {
            lane.observe_open_waits(&self.compute, surroundings);
        }
    }

    pub(crate) fn census(&self, source: SourceProgress) -> Census {
        Census { clusters: self.lanes().map(|lane| lane.census(source)).collect() }
    }

    pub(crate) fn window_buckets(&self) -> impl Iterator<Item = WindowBucket> {
        self.lanes().flat_map(Lane::window_buckets)
    }

    /// Saves the rows if they are due, and otherwise only the new signals and the clocks.
    pub(crate) fn save(
        &mut self,
        running: Time,
        records: &mut Vec<Record>,
    ) -> Result<(), CodecError> {
        if !self.lanes().all(Lane::has_stored_rows) {
            self.saving.make_due();
        }
        if self.saving.take_turn(running) {
            return self.save_rows(records);
        }
        let mut changes = Changes { project: &self.whole.project, cluster: NO_CLUSTER, records };
        self.segments.save_all(&mut changes)?;
        self.lanes.iter_mut().try_for_each(|(id, lane)| {
            changes.cluster = *id;
            lane.save_clock(&mut changes)
        })
    }

    pub(crate) fn save_rows(&mut self, records: &mut Vec<Record>) -> Result<(), CodecError> {
        let mut changes = Changes { project: &self.whole.project, cluster: NO_CLUSTER, records };
        self.segments.save_waiting(&mut changes)?;
        self.duplicate_keys.save(kind::DUPLICATE_KEYS, &mut changes)?;
        self.compute.errors.save(&mut changes)?;
        self.compute.preemptions.save(&mut changes)?;
        for (id, lane) in &mut self.lanes {
            changes.cluster = *id;
            lane.save(&mut changes)?;
        }
        for (id, _) in self.lanes.extract_if(.., |_, lane| lane.is_forgotten()) {
            changes.cluster = id;
            changes.push(kind::CLUSTER, id, None);
            changes.push(kind::CLOCK, id, None);
        }
        Ok(())
    }

    pub(crate) fn load(
        &mut self,
        key: &RecordKey,
        bytes: &[u8],
        interner: &mut Interner,
    ) -> Result<(), CodecError> {
        match key.table {
            kind::BUFFERED_SIGNALS => self.segments.load(key.id, bytes),
            kind::DUPLICATE_KEYS => self.duplicate_keys.load(key.id, bytes)?,
            kind::COMPUTE_ERROR => self.compute.errors.load(key.id, bytes)?,
            kind::PREEMPTION => self.compute.preemptions.load(key.id, bytes)?,
            _ => {
                let unnamed = || Lane::new(Arc::default(), self.durable);
                self.lanes.entry(key.cluster).or_insert_with(unnamed).load(key, bytes, interner)?;
            }
        }
        Ok(())
    }

    /// Call once every record is loaded. A lane whose rows were behind its clock catches up with it.
    pub(crate) fn resume(&mut self, surroundings: &mut Surroundings) -> Result<(), CodecError> {
        self.duplicate_keys.reindex();
        let lanes = self.lanes.iter_mut();
        let behind =
            Vec::from_iter(lanes.filter_map(|(id, it)| Some((*id, it.resume(surroundings)?))));
        let was_applied = |signal: &Signal| match self.lanes.get(&home(signal, &self.whole).id()) {
            Some(lane) => lane.is_late(signal.time),
            None => signal.time < surroundings.source.watermark,
        };
        for buffered in self.segments.resume(was_applied)? {
            let signal = buffered.signal();
            if let SignalKind::ComputeError(group) = &signal.kind {
                self.compute.errors.add(signal, group);
            }
            let lane = lane_of(&mut self.lanes, signal, &self.whole, self.durable);
            lane.put_back(buffered, &surroundings.policy.timing);
        }
        for (id, Position { now, applied_to }) in behind {
            self.advance_lane(
                id,
                Some(now),
                Reach::OwnClocks { forced_to: applied_to },
                surroundings,
            );
            if let Some(lane) = self.lanes.get_mut(&id).filter(|_| applied_to > now) {
                lane.enter(now, &self.compute);
            }
        }
        Ok(())
    }
}

fn is_tallied(signal: &Signal) -> bool {
    matches!(signal.kind, SignalKind::Tallied { .. })
}

/// The cluster on whose clock a signal applies.
fn home<'a>(signal: &'a Signal, whole: &'a Arc<ClusterRef>) -> &'a Arc<ClusterRef> {
    if is_tallied(signal) { whole } else { &signal.cluster }
}

fn lane_of<'a>(
    lanes: &'a mut BTreeMap<Id, Lane>,
    signal: &Signal,
    whole: &Arc<ClusterRef>,
    durable: bool,
) -> &'a mut Lane {
    let name = home(signal, whole);
    lanes.entry(name.id()).or_insert_with(|| Lane::new(Arc::clone(name), durable))
}

/// Counts the signal's entry, and returns whether it is no duplicate. Its key is kept as of `now`.
fn is_news(
    signal: &Signal,
    now: Time,
    keys: &mut KeyLog<()>,
    surroundings: &mut Surroundings,
) -> bool {
    if is_tallied(signal) {
        return true;
    }
    let is_copy = match signal.kind {
        SignalKind::Proof(_) => surroundings.last_proof.replace(signal.key) == Some(signal.key),
        _ => !keys.insert(signal.key, (), now),
    };
    let (output, entries) = (&mut surroundings.output, u64::from(signal.part == 0));
    if is_copy {
        output.counts.duplicates += entries;
        return false;
    }
    output.counts.classified += entries;
    output.moved_entries += entries * u64::from(signal.arrival.was_moved);
    true
}
