//! The service: source, workers, engine, store and sinks, started and stopped together.

mod committer;
mod control;
mod shards;
mod workers;

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use self::committer::Committer;
use self::control::Reloader;
use self::shards::Shards;
use self::workers::InFlight;
use super::delivery::Delivery;
use super::{Pipeline, PipelineError, worker_count};
use crate::model::EntryCounts;
use crate::sink::dead_letter::DeadLetters;
use crate::source::{self, Ending, Outlet, SourceSettings};
use crate::store::{self, Store};
use crate::telemetry::Telemetry;
use crate::{sink, web};

/// Cloud Run kills ten seconds after SIGTERM.
const STOPS_WITHIN: Duration = Duration::from_millis(7500);
const DRAIN_WHEN_STOPPED: Duration = Duration::from_secs(3);
const DRAIN_WHEN_FINISHED: Duration = Duration::from_secs(30);
const BATCHES_AWAITING_A_WORKER: usize = 4;

/// What one run did.
#[derive(Debug, Clone, Default)]
pub struct Summary {
    pub counts: EntryCounts,
    pub fired: u64,
    pub resolved: u64,
    pub late_signals: u64,
    /// Those that still wait for the watermark, and whose entries are therefore not counted yet.
    pub buffered_signals: u64,
    pub undelivered: u64,
    pub is_exhausted: bool,
    pub is_durable: bool,
    pub percentiles: Vec<String>,
}

/// Runs until a finite source ends, a signal stops it, or something needs an operator.
pub async fn run(path: &Path) -> Result<Summary, PipelineError> {
    let stop = CancellationToken::new();
    let overdue = async {
        stop.cancelled().await;
        tokio::time::sleep(STOPS_WITHIN).await;
    };
    tokio::select! {
        outcome = serve(path, &stop) => outcome,
        () = overdue => Err(PipelineError::of("stopping took too long. What was not committed is read again at the next start")),
    }
}

async fn serve(path: &Path, stop: &CancellationToken) -> Result<Summary, PipelineError> {
    let hangups = control::listen(stop)?;
    let text = std::fs::read(path).ok();
    let pipeline = Pipeline::load(path)?;
    let (settings, source) = (&pipeline.settings, pipeline.source()?.clone());
    sink::warnings(&settings.sinks).iter().for_each(|warning| tracing::warn!("{warning}"));
    let is_finite = matches!(source, SourceSettings::File(_));
    let workers = worker_count(settings.workers);

    let store = store::open(&settings.store).map_err(PipelineError::of)?;
    let (shards, checkpoint, resume) =
        Shards::restore(&*store, &pipeline.rules.policy, workers, settings.max_duplicate_keys)?;
    let shards = Arc::new(Mutex::new(shards));
    let telemetry = Arc::new(Telemetry::start(&settings.telemetry).map_err(PipelineError::of)?);
    let external_url = settings.web.as_ref().and_then(|web| web.external_url.clone());
    let delivery =
        Delivery::start(&settings.sinks, Arc::clone(&store), Arc::clone(&telemetry), external_url);
    let delivery = delivery.await.map_err(PipelineError::of)?;

    let (connected, store_works) = (watch::Sender::new(false), watch::Sender::new(true));
    let web_stop = CancellationToken::new();
    let _serves_until_the_end = web_stop.drop_guard_ref();
    let mut activity = None;
    if let Some(web) = settings.web.clone().or_else(|| (!is_finite).then(Default::default)) {
        let view =
            view(&telemetry, &store, &shards, both(connected.subscribe(), store_works.subscribe()));
        activity = Some(Arc::clone(&view.activity));
        let address = web::start(&web, view, web_stop.clone()).await.map_err(PipelineError::of)?;
        tracing::info!("serving http://{address}/");
    }

    let dead_letters = match &settings.dead_letter {
        Some(dead_letter) => Some(DeadLetters::open(dead_letter).await.map_err(PipelineError::of)?),
        None => None,
    };
    let rules = watch::Sender::new(pipeline.rules.clone());
    let (batches, waiting) = mpsc::channel(BATCHES_AWAITING_A_WORKER);
    let in_flight = workers::start(workers, waiting, rules.subscribe(), dead_letters.is_some())?;
    let committer = Committer {
        shards,
        checkpoint,
        store: Arc::clone(&store),
        telemetry: Arc::clone(&telemetry),
        activity,
        dead_letters,
        notifier: delivery.notifier(),
        rules: rules.subscribe(),
        store_works,
        stop: stop.clone(),
        lateness: settings.lateness.0,
        is_finite,
        mark: None,
        last_commit: Instant::now(),
        summary: Summary { is_durable: store.is_durable(), ..Summary::default() },
    };
    let outlet = Outlet { batches, resume, stop: stop.clone(), connected };
    let reloader = Reloader { path, text, running: settings, rules: &rules, delivery: &delivery };
    let outcome = tokio::select! {
        outcome = consume(source, outlet, committer, in_flight) => outcome,
        never = reloader.watch(hangups) => match never {},
    };

    let is_exhausted = outcome.as_ref().is_ok_and(|summary| summary.is_exhausted);
    let undelivered =
        delivery.finish(if is_exhausted { DRAIN_WHEN_FINISHED } else { DRAIN_WHEN_STOPPED }).await;
    let percentiles = telemetry.percentile_lines();
    blocking(move || telemetry.shutdown()).await?;
    outcome.map(|summary| Summary { undelivered, percentiles, ..summary })
}

/// Runs the source and the committer until both have ended.
async fn consume(
    source: SourceSettings,
    outlet: Outlet,
    mut committer: Committer,
    in_flight: crossbeam_channel::Receiver<InFlight>,
) -> Result<Summary, PipelineError> {
    let stop = outlet.stop.clone();
    let committing = async {
        let ended = blocking(move || committer.run(&in_flight).map(|()| committer)).await.flatten();
        ended.inspect_err(|_| stop.cancel())
    };
    let (ending, committer) = tokio::join!(source::run(source, outlet), committing);
    let mut committer = committer?;
    let is_exhausted = ending.map_err(PipelineError::of)? == Ending::Exhausted;
    blocking(move || {
        committer.finish(is_exhausted).map(|()| Summary { is_exhausted, ..committer.summary })
    })
    .await?
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, PipelineError> {
    tokio::task::spawn_blocking(work).await.map_err(PipelineError::of)
}

fn view(
    telemetry: &Arc<Telemetry>,
    store: &Arc<dyn Store>,
    shards: &Arc<Mutex<Shards>>,
    ready: watch::Receiver<bool>,
) -> web::View {
    let shards = Arc::clone(shards);
    let windows = Arc::new(move || {
        let shards = shards.lock().unwrap_or_else(PoisonError::into_inner);
        shards.engines.iter().flat_map(|engine| engine.window_buckets()).collect()
    });
    web::View {
        telemetry: Arc::clone(telemetry),
        store: Arc::clone(store),
        ready,
        windows,
        activity: Arc::default(),
    }
}

/// True while both are, and false once either's sender has gone.
fn both(mut one: watch::Receiver<bool>, mut other: watch::Receiver<bool>) -> watch::Receiver<bool> {
    let (sender, receiver) = watch::channel(false);
    tokio::spawn(async move {
        loop {
            sender.send_replace(*one.borrow_and_update() && *other.borrow_and_update());
            let changed = tokio::select! {
                changed = one.changed() => changed,
                changed = other.changed() => changed,
            };
            if changed.is_err() {
                return sender.send_replace(false);
            }
        }
    });
    receiver
}
