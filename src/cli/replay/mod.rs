//! `stallwatch replay`.

mod arguments;
pub(super) mod gaps;
mod outcome;
mod output;
mod progress;
mod reports;
mod scope;
pub(super) mod sources;

use std::io::{self, BufWriter, Write};

pub(crate) use self::arguments::Arguments;
use self::arguments::Format;
use self::outcome::Outcome;
use self::reports::Reports;
pub(super) use self::scope::Scope;
use super::{Failure, counted};
use crate::model::{Observation, Severity};
use crate::pipeline::Trial;
use crate::pipeline::replay::{History, NameFilter, Observer, Replay, Selection, run_together};
use crate::report::Activity;

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let namespaces = NameFilter::new(&arguments.namespace).map_err(Failure::Usage)?;
    let selection = Selection { namespaces, ..arguments.scope.selection()? };
    arguments.files.check(&arguments.sources)?;
    let files = [arguments.pipeline.as_deref()].into_iter();
    let files = files.chain(arguments.compare.as_deref().map(Some));
    let trials: Vec<_> = files.map(Trial::load).collect::<Result<_, _>>().map_err(Failure::job)?;
    let pipeline = arguments.pipeline.as_deref();
    let filter = sources::filter_for_all(&trials);
    let batches = sources::open(&arguments.sources, &selection, pipeline, &filter)?;
    let printed_activity = arguments.compare.is_none().then(|| match arguments.format {
        Format::Json => Activity::of_whole_fleet(),
        Format::Text | Format::Markdown => Activity::default(),
    });
    let reports = Reports::new(&arguments.files, &selection, printed_activity);
    let observe = |observations: &[Observation]| reports.observe(observations);
    // The files are about --pipeline, which comes first.
    let mut observer = Some(Observer { wants: reports.wants(), observe: &observe });
    let replays = Vec::from_iter(trials.iter().map(|Trial { rules, sinks, .. }| Replay {
        rules,
        selection: &selection,
        sinks,
        workers: arguments.workers,
        observer: observer.take(),
    }));
    let histories = run_together(&replays, batches).map_err(Failure::job)?;
    let outcomes = Vec::from_iter(trials.iter().zip(histories).map(Outcome::new));
    let (new, old) = (&outcomes[0], outcomes.get(1));
    gaps::report(&new.history, &selection, &new.trial.rules.policy);
    // The files come first, since a closed pipe ends the command.
    let activity = reports.finish(&new.history, &new.routing)?;

    let mut stdout = BufWriter::new(io::stdout().lock());
    let printed = match old {
        Some(old) => new.print_comparison(old, arguments.format, &selection, &mut stdout),
        None => new.print(arguments, &selection, &activity, &mut stdout),
    };
    let found = arguments.fail_on.and_then(|least| found(&new.history, least));
    Failure::after_printing(printed.and_then(|()| stdout.flush()), found)
}

/// What `--fail-on` has found, if anything. An incident whose hold had not passed does not count.
fn found(history: &History, least: Severity) -> Option<String> {
    let fired = history.incidents.iter().filter(|incident| incident.fired_at.is_some());
    let count = fired.filter(|incident| incident.severity >= least).count() as u64;
    (count > 0).then(|| format!("--fail-on {} found {}", least.id(), counted(count, "incident")))
}
