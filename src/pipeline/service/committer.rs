//! The committing thread: batches through the engine, into one commit, and only then acknowledged.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Summary;
use super::shards::{Checkpoint, Shards};
use super::workers::InFlight;
use crate::clock;
use crate::engine::Output;
use crate::model::{Change, EntryCounts, Signal, Time, codec};
use crate::pipeline::delivery::Notifier;
use crate::pipeline::{PipelineError, Rules};
use crate::report::Activity;
use crate::sink::dead_letter::{DeadLetter, DeadLetters};
use crate::source::{Positions, Progress, Receipt};
use crate::store::{Commit, Store};
use crate::telemetry::{Latency, Queue, Telemetry};
use crate::wire::Alert;

/// How long a batch waits for others to share its commit.
const GROUP_WAITS_FOR: Duration = Duration::from_millis(50);
const MOST_SIGNALS_PER_GROUP: usize = 16 * 1024;
const CENSUS_EVERY: Duration = Duration::from_secs(2);
/// A live source whose progress is older than this, beyond `lateness`, is working off a backlog.
const BACKLOG_FROM: Duration = Duration::from_secs(2 * 60);
const RETRY_EVERY: Duration = Duration::from_millis(500);
/// A finite job that cannot commit ends after this many tries, and resumes when it is run again.
const TRIES_OF_A_FINITE_JOB: u32 = 6;

/// The batches of one commit.
#[derive(Default)]
struct Group {
    signals: Vec<Vec<Signal>>,
    signal_count: usize,
    counts: EntryCounts,
    rejected: Vec<DeadLetter>,
    positions: Positions,
    receipts: Vec<Receipt>,
    /// Of the batches that had records.
    arrivals: Vec<Instant>,
    earliest: Option<Time>,
}

pub struct Committer {
    pub shards: Arc<Mutex<Shards>>,
    pub checkpoint: Checkpoint,
    pub store: Arc<dyn Store>,
    pub telemetry: Arc<Telemetry>,
    pub activity: Option<Arc<Mutex<Activity>>>,
    pub dead_letters: Option<DeadLetters>,
    pub notifier: Notifier,
    pub rules: watch::Receiver<Rules>,
    pub store_works: watch::Sender<bool>,
    pub stop: CancellationToken,
    pub lateness: Duration,
    pub is_finite: bool,
    pub mark: Option<Time>,
    pub last_commit: Instant,
    pub summary: Summary,
}

impl Committer {
    /// Returns when the workers have ended and all that they sent is committed.
    pub fn run(&mut self, queue: &Receiver<InFlight>) -> Result<(), PipelineError> {
        let mut last_census = None::<Instant>;
        if !self.is_finite {
            self.notifier.expect_backlog();
        }
        loop {
            match queue.recv_timeout(CENSUS_EVERY) {
                Ok(first) => self.commit_group(first, queue)?,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            self.telemetry.set_queue_depth(Queue::Batches, queue.len() as u64);
            if last_census.is_none_or(|last| last.elapsed() >= CENSUS_EVERY) {
                last_census = Some(Instant::now());
                self.publish_census();
            }
        }
    }

    /// At the end of a finite source no entry can be late, and the clock stops at the last one.
    pub fn finish(&mut self, is_exhausted: bool) -> Result<(), PipelineError> {
        if let Some(latest) = self.checkpoint.latest_entry.filter(|_| is_exhausted) {
            let watermark = latest.max(self.checkpoint.clocks.watermark).next();
            self.commit(Group::default(), watermark)?;
        }
        self.publish_census();
        Ok(())
    }

    fn commit_group(
        &mut self,
        first: InFlight,
        queue: &Receiver<InFlight>,
    ) -> Result<(), PipelineError> {
        let deadline = Instant::now() + GROUP_WAITS_FOR;
        let mut group = Group::default();
        let mut outcome = self.add(first, &mut group);
        while outcome.is_ok()
            && group.signal_count < MOST_SIGNALS_PER_GROUP
            && Instant::now() < deadline
        {
            let Ok(next) = queue.recv_deadline(deadline) else { break };
            outcome = self.add(next, &mut group);
        }
        let watermark = self.mark.map_or(Time::MIN, |mark| mark - self.lateness);
        self.commit(group, watermark)?;
        outcome
    }

    fn add(&mut self, in_flight: InFlight, group: &mut Group) -> Result<(), PipelineError> {
        let InFlight { batch, arrived, classified } = in_flight;
        if let Some(reply) = classified {
            let reply =
                reply.recv().map_err(|_| PipelineError::of("a worker thread has failed"))?;
            let classified = reply.map_err(PipelineError::of)?;
            let times = || classified.signals.iter().map(|signal| signal.time);
            self.checkpoint.latest_entry = self.checkpoint.latest_entry.max(times().max());
            group.earliest = times().chain(group.earliest).min();
            group.signal_count += classified.signals.len();
            group.signals.push(classified.signals);
            group.counts += classified.counts;
            group.rejected.extend(classified.rejected);
            group.arrivals.push(arrived);
        }
        self.mark = match batch.progress {
            Progress::Unchanged => self.mark,
            Progress::At(mark) => Some(mark),
            Progress::LatestEntry => self.checkpoint.latest_entry,
        };
        group.positions.extend(batch.positions);
        group.receipts.push(batch.receipt);
        Ok(())
    }

    fn commit(&mut self, group: Group, watermark: Time) -> Result<(), PipelineError> {
        if !group.rejected.is_empty() {
            self.persist(|committer| match &mut committer.dead_letters {
                Some(dead_letters) => {
                    dead_letters.write(&group.rejected).map_err(PipelineError::of)
                }
                None => Ok(()),
            })?;
        }
        let Rules { policy, catalog } = self.rules.borrow().clone();
        let before = self.checkpoint.clocks.watermark;
        let clocks = &mut self.checkpoint.clocks;
        clocks.watermark = before.max(watermark);
        clocks.running += std::mem::replace(&mut self.last_commit, Instant::now()).elapsed();
        let clocks = *clocks;

        let mut shards = self.lock_shards();
        shards.use_policy(&policy);
        let watching_since =
            if before > Time::MIN { Some(before) } else { group.earliest.or(self.mark) };
        watching_since.into_iter().for_each(|since| shards.expect_clusters(since));
        let (outputs, records): (Vec<Output>, Vec<_>) =
            shards.step(group.signals, clocks).map_err(PipelineError::of)?.into_iter().unzip();
        drop(shards);

        let mut transitions: Vec<_> =
            outputs.iter().flat_map(|output| &output.transitions).collect();
        transitions.sort_by_key(|transition| transition.time);
        let commit = Commit {
            records: records.into_iter().flatten().collect(),
            positions: group.positions,
            alerts: transitions.iter().map(|transition| Alert::new(transition, &catalog)).collect(),
            checkpoint: codec::encode_record(&self.checkpoint).map_err(PipelineError::of)?,
            now: clock::now(),
        };
        if !self.is_finite && commit.now.since(before) > self.lateness + BACKLOG_FROM {
            self.notifier.expect_backlog();
        }
        // A watermark that moved and changed nothing need not be stored, so an idle service writes nothing.
        if !(commit.records.is_empty() && commit.positions.is_empty() && commit.alerts.is_empty()) {
            let began = Instant::now();
            self.persist(|committer| committer.store.commit(&commit).map_err(PipelineError::of))?;
            self.telemetry.record_latency(Latency::Commit, began.elapsed());
        }

        group.receipts.into_iter().for_each(Receipt::acknowledge);
        let is_current = |mark: Time| commit.now.since(mark) <= self.lateness + BACKLOG_FROM;
        self.notifier
            .committed(clocks.watermark, self.is_finite || self.mark.is_some_and(is_current));
        group.arrivals.iter().for_each(|arrived| {
            self.telemetry.record_latency(Latency::BatchToCommit, arrived.elapsed())
        });
        self.measure(group.counts, &outputs);
        Ok(())
    }

    /// No write can be skipped without losing something, so each is tried until it works.
    fn persist(
        &mut self,
        write: impl Fn(&mut Self) -> Result<(), PipelineError>,
    ) -> Result<(), PipelineError> {
        for tries in 1.. {
            let Err(error) = write(self) else { break };
            self.telemetry.count_store_failure();
            if self.stop.is_cancelled() || (self.is_finite && tries >= TRIES_OF_A_FINITE_JOB) {
                return Err(PipelineError(format!(
                    "{error}. What was not committed is read again at the next start"
                )));
            }
            if self.store_works.send_replace(false) {
                tracing::error!("{error}. Nothing is acknowledged until writing works again");
            }
            std::thread::sleep(RETRY_EVERY);
        }
        if self.store_works.send_if_modified(|works| !std::mem::replace(works, true)) {
            tracing::info!("writing works again");
        }
        Ok(())
    }

    fn measure(&mut self, mut counts: EntryCounts, outputs: &[Output]) {
        for output in outputs {
            counts += output.counts;
            self.summary.late_signals += output.late_signals;
            self.telemetry.count_late_signals(output.late_signals);
            self.telemetry.count_evicted_keys(output.evicted_keys);
            self.telemetry.count_untracked_signals(output.untracked_signals);
            self.telemetry.observe(&output.observations);
            if let Some(activity) = &self.activity {
                activity
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .observe(&output.observations);
            }
            for transition in &output.transitions {
                self.summary.fired += u64::from(transition.change == Change::Fired);
                self.summary.resolved += u64::from(transition.change == Change::Resolved);
            }
        }
        self.summary.counts += counts;
        self.telemetry.count_entries(counts);
        if let Some(mark) = self.mark {
            self.telemetry.set_progress(mark, self.checkpoint.clocks.watermark);
        }
    }

    fn publish_census(&mut self) {
        let shards = self.lock_shards();
        for (project, census) in shards.engines.iter().flat_map(|engine| engine.censuses()) {
            self.telemetry.publish(project, census);
        }
        let buffered = shards.engines.iter().map(|engine| engine.buffered_signals() as u64).sum();
        drop(shards);
        self.telemetry.set_queue_depth(Queue::ReorderBuffer, buffered);
        self.summary.buffered_signals = buffered;
        if let Some(activity) = &self.activity {
            let now = self.checkpoint.clocks.watermark;
            activity.lock().unwrap_or_else(PoisonError::into_inner).forget_old(now);
        }
    }

    fn lock_shards(&self) -> MutexGuard<'_, Shards> {
        self.shards.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
