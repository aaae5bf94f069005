//! History to incidents: classify in parallel, sort, then run the engine over each partition.

mod selection;
mod sorter;
mod spread;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, PoisonError};

pub(crate) use selection::{Inventory, NameFilter, Selection};
use sorter::{Partition, Sorter};
use spread::Spread;

use super::{Classified, InvalidReporter, PipelineError, Rules, Worker, huge_pages, worker_count};
use crate::backtest::Forecast;
use crate::capacity;
use crate::engine::{Blackouts, Clocks, Engine, Heard, Options};
use crate::entry::LogTally;
use crate::model::{
    Attempt, Change, ClusterRef, EntryCounts, Incident, Name, Observation, Observing, Signal, Time,
    Transition,
};
use crate::report::{Moment, clusters_without_kubelet_events};
use crate::sink::SinkSettings;
use crate::source::{Batch, Records, SourceError, losses};
use crate::wire::{Alert, IncidentJson};

/// Of signals, over all workers.
const MOST_BYTES_IN_MEMORY: usize = 176 << 20;
const SIGNALS_BETWEEN_OUTPUTS: usize = 4096;

#[derive(Default)]
pub(crate) struct History {
    pub counts: EntryCounts,
    /// The times of the first and the last entry that gave a signal.
    pub span: Option<(Time, Time)>,
    /// In the order in which they fired, and then those still pending.
    pub incidents: Vec<IncidentJson>,
    pub timeline: Vec<Moment>,
    /// Only if some sink has pages to foretell. Each cluster's are in order.
    pub alerts: Vec<Alert>,
    /// In the order of their ends.
    pub attempts: Vec<Attempt>,
    pub logs: LogTally,
    /// The files that were skipped, or read only in part, in words.
    pub losses: Vec<String>,
    /// Entries of ours that the selection left out.
    pub unselected: u64,
    /// What there was to select from.
    pub inventory: Inventory,
    /// Signs of pods beyond `max_pending_pods`.
    pub untracked_signals: u64,
    /// Entries that were dated after their arrival, and were moved back.
    pub moved_entries: u64,
    /// The clusters whose kubelets' events were missing when the log ended.
    pub without_kubelet_events: BTreeSet<Arc<ClusterRef>>,
    pub missing_logs: MissingLogs,
}

/// What the engines say of missing logs, which is put together once all of them have finished.
#[derive(Default)]
pub(crate) struct MissingLogs {
    transitions: Vec<Transition>,
    open: Vec<Incident>,
    fleet: Vec<Heard>,
}

impl History {
    fn merge(&mut self, other: Self) {
        self.counts += other.counts;
        self.untracked_signals += other.untracked_signals;
        self.moved_entries += other.moved_entries;
        self.without_kubelet_events.extend(other.without_kubelet_events);
        self.unselected += other.unselected;
        self.inventory.merge(other.inventory);
        self.incidents.extend(other.incidents);
        self.timeline.extend(other.timeline);
        self.alerts.extend(other.alerts);
        self.missing_logs.transitions.extend(other.missing_logs.transitions);
        self.missing_logs.open.extend(other.missing_logs.open);
        self.missing_logs.fleet.extend(other.missing_logs.fleet);
        self.attempts.extend(other.attempts);
        self.logs.merge(&other.logs);
        other.span.into_iter().flat_map(<[Time; 2]>::from).for_each(|time| self.extend_span(time));
    }

    fn extend_span(&mut self, time: Time) {
        let (first, last) = self.span.unwrap_or((time, time));
        self.span = Some((first.min(time), last.max(time)));
    }

    /// Each incident is described as of its firing, since a replay is read afterwards.
    fn add_what_the_fleet_knows(&mut self) {
        self.attempts.sort_unstable_by_key(|attempt| (attempt.ended, attempt.id));
        for incident in &mut self.incidents {
            let Some(fired) = incident.fired_at else { continue };
            let Some((from, to)) = capacity::span_needed(incident, fired) else { continue };
            let later = &self.attempts[self.attempts.partition_point(|it| it.ended < from)..];
            capacity::annotate(incident, fired, later.iter().take_while(|it| it.ended <= to));
        }
    }

    fn put_in_order(&mut self) {
        self.incidents.sort_by_cached_key(|one| {
            (one.fired_at.unwrap_or(Time::MAX), one.started_at, one.id.clone())
        });
        let shown: foldhash::HashSet<&Name> =
            self.incidents.iter().map(|incident| &incident.id).collect();
        self.timeline.retain(|moment| shown.contains(&moment.incident));
        self.timeline
            .sort_by_cached_key(|moment| (moment.time, moment.incident.clone(), moment.sequence));
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Observer<'a> {
    pub wants: Observing,
    /// Called from several threads.
    pub observe: &'a (dyn Fn(&[Observation]) + Sync),
}

pub(crate) struct Replay<'a> {
    pub rules: &'a Rules,
    pub selection: &'a Selection,
    /// Their routes are tried, and nothing is sent.
    pub sinks: &'a [SinkSettings],
    pub workers: Option<NonZeroUsize>,
    pub observer: Option<Observer<'a>>,
}

/// One history for each replay, from one reading of the batches. Neighbours whose policies classify
/// alike also share the signals, and their sorting. All must have the same selection and workers.
pub(crate) fn run_together(
    replays: &[Replay<'_>],
    batches: impl Iterator<Item = Result<Batch, SourceError>> + Send,
) -> Result<Vec<History>, PipelineError> {
    run_within(MOST_BYTES_IN_MEMORY, replays, batches)
}

fn run_within(
    most_bytes: usize,
    replays: &[Replay<'_>],
    batches: impl Iterator<Item = Result<Batch, SourceError>> + Send,
) -> Result<Vec<History>, PipelineError> {
    let workers = worker_count(replays.first().and_then(|replay| replay.workers));
    let groups = replays.chunk_by(|one, next| one.rules.policy.classifies_like(&next.rules.policy));
    let groups = Vec::from_iter(groups);
    let (batches, reporter) = (Mutex::new(batches.fuse()), InvalidReporter::default());
    let quiet = InvalidReporter::quiet();
    huge_pages::allow(true);
    let mut read = in_parallel(workers, || {
        let mut readers = Vec::new();
        for group in &groups {
            let reporter = if readers.is_empty() { &reporter } else { &quiet };
            let sorter = Sorter::new(spread_for(group), most_bytes / workers / groups.len());
            readers.push(Reader::new(&group[0], reporter, sorter));
        }
        while let Some(batch) = take_next(&batches) {
            let Some(records) = batch.map_err(PipelineError::of)?.records else { continue };
            readers.iter_mut().try_for_each(|reader| reader.read(&*records))?;
        }
        Ok(Vec::from_iter(readers.into_iter().map(Reader::finish)).into_iter())
    })?;
    huge_pages::allow(false);
    let mut histories = Vec::new();
    for group in groups {
        histories.extend(correlate_all(
            group,
            read.iter_mut().filter_map(Iterator::next),
            workers,
        )?);
    }
    histories.iter_mut().take(1).for_each(|first| first.losses = losses::take());
    Ok(histories)
}

fn spread_for(replays: &[Replay<'_>]) -> Spread {
    Spread::new(replays.iter().map(|replay| &*replay.rules.policy))
}

/// One worker's share of the first phase.
struct Reader<'a> {
    worker: Worker<'a>,
    selection: &'a Selection,
    classified: Classified,
    part: History,
    sorter: Sorter,
}

impl<'a> Reader<'a> {
    fn new(replay: &Replay<'a>, reporter: &'a InvalidReporter, sorter: Sorter) -> Self {
        Self {
            worker: Worker::new(Arc::clone(&replay.rules.policy), reporter, false),
            selection: replay.selection,
            classified: Classified::default(),
            part: History::default(),
            sorter,
        }
    }

    fn read(&mut self, records: &dyn Records) -> Result<(), PipelineError> {
        let Self { worker, selection, classified, part, sorter } = self;
        worker.classify(records, classified).map_err(PipelineError::of)?;
        classified.signals.retain(|signal| {
            let is_taken = selection.takes(signal, &mut part.inventory);
            if is_taken {
                part.extend_span(signal.time);
            } else {
                part.unselected += u64::from(signal.part == 0);
            }
            is_taken
        });
        sorter.append(&mut classified.signals).map_err(cannot_sort)
    }

    fn finish(self) -> (History, Sorter) {
        let Self { worker, classified, mut part, sorter, .. } = self;
        part.counts = EntryCounts {
            ignored: classified.counts.ignored + part.unselected,
            ..classified.counts
        };
        part.logs.merge(worker.logs());
        (part, sorter)
    }
}

/// The second phase, for replays that share their signals. The first has what was noted in reading.
fn correlate_all(
    replays: &[Replay<'_>],
    read: impl Iterator<Item = (History, Sorter)>,
    workers: usize,
) -> Result<Vec<History>, PipelineError> {
    let blank = || Vec::from_iter(replays.iter().map(|_| History::default()));
    let (mut histories, mut sorters) = (blank(), Vec::new());
    for (part, sorter) in read {
        histories[0].merge(part);
        sorters.push(sorter);
    }
    let Some(span) = histories[0].span else { return Ok(histories) };

    let partitions = Mutex::new(Sorter::combine(sorters).into_iter().rev());
    let correlated = in_parallel(workers, || {
        let mut parts = blank();
        while let Some(partition) = take_next(&partitions) {
            correlate(replays, partition, span, &mut parts)?;
        }
        Ok(parts)
    })?;
    for parts in correlated {
        histories.iter_mut().zip(parts).for_each(|(history, part)| history.merge(part));
    }
    for (replay, history) in replays.iter().zip(&mut histories) {
        replay.note_missing_logs(history);
        history.span = Some(span);
        history.put_in_order();
        history.add_what_the_fleet_knows();
    }
    Ok(histories)
}

fn correlate(
    replays: &[Replay<'_>],
    partition: Partition,
    (first, last): (Time, Time),
    parts: &mut [History],
) -> Result<(), PipelineError> {
    let (spread, number) = (spread_for(replays), partition.number());
    let is_ours = |cluster: &ClusterRef| spread.partition_of(cluster) == number;
    let mut runs = Vec::new();
    for (replay, part) in replays.iter().zip(parts) {
        let observations = replay.observer.map_or(Observing::Nothing, |observer| observer.wants);
        let options = Options { observations, ..Options::PLAIN };
        let mut engine = Engine::new(Arc::clone(&replay.rules.policy), options);
        engine.expect_clusters(first, is_ours);
        partition.clusters().for_each(|cluster| engine.know_of(cluster));
        runs.push((replay, engine, part));
    }
    let mut applied = 0;
    let visit = |signal: &Signal| {
        applied += 1;
        let is_copy = signal.kind.concerns_every_cluster() && !is_ours(&signal.cluster);
        for (replay, engine, part) in &mut runs {
            if is_copy {
                engine.share_in_order(signal);
            } else {
                engine.apply_in_order(signal);
            }
            if applied % SIGNALS_BETWEEN_OUTPUTS == 0 {
                replay.collect(engine, part);
            }
        }
    };
    partition.visit_in_order(visit).map_err(cannot_sort)?;
    runs.into_iter().for_each(|(replay, engine, part)| replay.finish(engine, last, part));
    Ok(())
}

impl Replay<'_> {
    fn finish(&self, mut engine: Engine, last: Time, part: &mut History) {
        while !engine.finish(Clocks { watermark: last.next(), ..Clocks::default() }) {
            self.collect(&mut engine, part);
        }
        self.collect(&mut engine, part);
        self.observer.into_iter().for_each(|it| engine.observe_open_waits(it.observe));
        for incident in engine.open_incidents() {
            if Blackouts::concern(&incident) {
                part.missing_logs.open.push(incident);
            } else {
                self.keep(&incident, part);
            }
        }
        part.missing_logs.fleet.extend(engine.clusters_heard());
        for (_, census) in engine.censuses() {
            part.without_kubelet_events.extend(clusters_without_kubelet_events(&census));
        }
    }

    fn collect(&self, engine: &mut Engine, part: &mut History) {
        let output = engine.take_output();
        part.counts += output.counts;
        part.untracked_signals += output.untracked_signals;
        part.moved_entries += output.moved_entries;
        self.observer.into_iter().for_each(|it| (it.observe)(&output.observations));
        part.attempts.extend(output.attempts);
        for transition in output.transitions {
            if Blackouts::concern(&transition.incident) {
                part.missing_logs.transitions.push(transition);
            } else {
                self.note(&transition, part);
            }
        }
    }

    fn note_missing_logs(&self, history: &mut History) {
        let MissingLogs { mut transitions, open, fleet } =
            std::mem::take(&mut history.missing_logs);
        transitions.sort_by_cached_key(Transition::place_in_order);
        let mut blackouts = Blackouts::default();
        for transition in transitions {
            for told in blackouts.pass(transition, Some(&fleet), &self.rules.policy) {
                self.note(&told, history);
            }
        }
        for mut incident in open {
            blackouts.amend(&mut incident);
            self.keep(&incident, history);
        }
    }

    fn note(&self, transition: &Transition, part: &mut History) {
        let Transition { time, sequence, change, ref incident, .. } = *transition;
        let alert = (!self.sinks.is_empty()).then(|| Alert::new(transition, &self.rules.catalog));
        if change != Change::Updated {
            part.timeline.push(Moment {
                time: incident.resolved_at.unwrap_or(time),
                incident: incident.id.clone(),
                sequence,
                change,
                severity: incident.severity,
                superseded_by: transition.superseded_by.clone(),
                sinks: alert.iter().flat_map(|it| self.sinks_taking(&it.incident)).collect(),
            });
        }
        part.alerts.extend(alert.filter(|_| Forecast::needs_alerts(self.sinks)));
        if change == Change::Resolved {
            self.keep(incident, part);
        }
    }

    fn sinks_taking(&self, incident: &IncidentJson) -> impl Iterator<Item = usize> {
        let sinks = self.sinks.iter().enumerate();
        sinks.filter(|(_, sink)| sink.would_take(incident)).map(|(index, _)| index)
    }

    fn keep(&self, incident: &Incident, part: &mut History) {
        if self.selection.shows(incident) {
            part.incidents.push(IncidentJson::new(incident, &self.rules.catalog));
        }
    }
}

fn take_next<I: Iterator>(shared: &Mutex<I>) -> Option<I::Item> {
    shared.lock().unwrap_or_else(PoisonError::into_inner).next()
}

fn in_parallel<T: Send>(
    threads: usize,
    work: impl Fn() -> Result<T, PipelineError> + Sync,
) -> Result<Vec<T>, PipelineError> {
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(&work)).collect();
        let own = work();
        let joined = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        joined.chain([own]).collect()
    })
}

fn cannot_sort(error: std::io::Error) -> PipelineError {
    let folder = std::env::temp_dir();
    PipelineError::Failed(format!(
        "cannot sort in {}: {error}. Set TMPDIR to a folder with room",
        folder.display()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::file::FileReader;

    #[test]
    fn sorting_on_disk_changes_nothing() {
        let scenarios = [format!("{}/tests/data/scenarios/*.jsonl", env!("CARGO_MANIFEST_DIR"))];
        let (rules, selection) = (Rules::load(None).unwrap(), Selection::default());
        let replay = |workers, most_bytes| {
            let replay = Replay {
                rules: &rules,
                selection: &selection,
                sinks: &[],
                workers: NonZeroUsize::new(workers),
                observer: None,
            };
            let batches = FileReader::open(&scenarios).unwrap();
            let history = run_within(most_bytes, &[replay], batches).unwrap().remove(0);
            (history.counts, history.incidents, history.timeline)
        };
        let in_memory = replay(1, usize::MAX);
        assert!(in_memory.1.len() > 5);
        assert_eq!(replay(1, 60_000), in_memory);
        assert_eq!(replay(3, 12_000), in_memory);
    }
}
