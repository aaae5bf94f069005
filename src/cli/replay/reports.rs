//! The outputs that need more than the incidents: the timeline, the HTML report and OpenMetrics.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::{Failure, gaps};
use crate::capacity;
use crate::model::{Observation, Observing};
use crate::pipeline::replay::{History, NameFilter, Selection};
use crate::report::{self, Activity, Backfill, Overview, Routing};

#[derive(clap::Args)]
pub(crate) struct Files {
    /// Also write a report with charts: one HTML file, which works offline
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Also write the counts by the minute, for `promtool tsdb create-blocks-from openmetrics`
    #[arg(long, value_name = "FILE")]
    openmetrics: Option<PathBuf>,
}

impl Files {
    /// Finds a wrong path before a long replay, not after it.
    pub(crate) fn check(&self, sources: &[String]) -> Result<(), Failure> {
        let mut taken: Vec<PathBuf> = sources.iter().map(|it| resolved(it.as_ref())).collect();
        for path in self.report.iter().chain(&self.openmetrics) {
            let (whole, shown) = (resolved(path), path.display());
            if taken.contains(&whole) {
                let problem = format!("{shown} is named twice, and writing it would destroy it");
                return Err(Failure::Usage(problem));
            }
            if whole.is_dir() || !whole.parent().is_some_and(Path::is_dir) {
                let problem = format!("cannot write {shown}: name a file in a folder that exists");
                return Err(Failure::Job(problem));
            }
            taken.push(whole);
        }
        Ok(())
    }
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned())
}

/// Gathers observations for the outputs that were asked for, and no others.
pub(crate) struct Reports<'a> {
    files: &'a Files,
    selection: &'a Selection,
    activity: Option<Mutex<Activity>>,
    backfill: Option<Mutex<Backfill>>,
}

impl<'a> Reports<'a> {
    /// `printed` is an empty activity that is detailed enough for standard output, if that needs one.
    pub(crate) fn new(
        files: &'a Files,
        selection: &'a Selection,
        printed: Option<Activity>,
    ) -> Self {
        let activity = if files.report.is_some() { Some(Activity::default()) } else { printed };
        let activity = activity.map(Mutex::new);
        let backfill = files.openmetrics.is_some().then(Mutex::default);
        Self { files, selection, activity, backfill }
    }

    pub(crate) fn wants(&self) -> Observing {
        match (&self.backfill, &self.activity) {
            (Some(_), _) => Observing::Counts,
            (None, Some(_)) => Observing::Activity,
            (None, None) => Observing::Nothing,
        }
    }

    pub(crate) fn observe(&self, observations: &[Observation]) {
        let namespaces = &self.selection.namespaces;
        let selected: Vec<_>;
        let observations = if namespaces.is_empty() {
            observations
        } else {
            selected = observations.iter().filter(|it| concerns(it, namespaces)).cloned().collect();
            &selected
        };
        if let Some(activity) = &self.activity {
            activity.lock().unwrap_or_else(PoisonError::into_inner).observe(observations);
        }
        if let Some(backfill) = &self.backfill {
            backfill.lock().unwrap_or_else(PoisonError::into_inner).observe(observations);
        }
    }

    /// Writes the files, and returns what was observed for the overview.
    pub(crate) fn finish(self, history: &History, routing: &Routing) -> Result<Activity, Failure> {
        let activity = self.activity.unwrap_or_default();
        let activity = activity.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Some(path) = &self.files.report {
            let overview = report_overview(history, self.selection, &activity, routing);
            let page = report::report_page(&overview).map_err(Failure::job)?;
            write_file(path, |file| file.write_all(page.as_bytes()))?;
        }
        if let Some((path, backfill)) = self.files.openmetrics.as_ref().zip(self.backfill) {
            let backfill = backfill.into_inner().unwrap_or_else(PoisonError::into_inner);
            write_file(path, |file| backfill.write(history.span, &history.incidents, file))?;
        }
        Ok(activity)
    }
}

/// What the HTML and the Markdown show.
pub(crate) fn report_overview<'h>(
    history: &'h History,
    selection: &Selection,
    activity: &Activity,
    routing: &Routing,
) -> Overview<'h> {
    let mut overview = Overview::of_most_pressing(history.span, &history.incidents, activity);
    for note in gaps::notes(history, selection) {
        overview.note(note);
    }
    overview.set_capacity(capacity::table(&history.attempts));
    overview.add_history(&history.incidents, &history.timeline, routing);
    overview
}

/// What happens to a whole cluster concerns every namespace in it.
fn concerns(observation: &Observation, namespaces: &NameFilter) -> bool {
    match observation {
        Observation::Counted { workload: Some(workload), .. }
        | Observation::Waited { workload, .. }
        | Observation::Scheduled { workload, .. }
        | Observation::Started { workload, .. } => namespaces.allows(&workload.namespace),
        _ => true,
    }
}

fn write_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<(), Failure> {
    let written = File::create(path).map(BufWriter::new).and_then(|mut file| {
        write(&mut file)?;
        file.flush()
    });
    written.map_err(|error| Failure::Job(format!("cannot write {}: {error}", path.display())))?;
    tracing::info!("wrote {}", path.display());
    Ok(())
}
