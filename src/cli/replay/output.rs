//! A replay's result as a text timeline, or as JSON.

use std::io::{self, Write};

use foldhash::HashMap;

use crate::cli::{counted, entries_line};
use crate::model::{Change, EntryCounts, Name, Resolution};
use crate::pipeline::replay::{History, Moment};
use crate::sink;
use crate::wire::{IncidentJson, printable};

pub fn json(history: &History, output: &mut impl Write) -> io::Result<()> {
    #[derive(serde::Serialize)]
    struct Summary {
        entries: u64,
        #[serde(flatten)]
        counts: EntryCounts,
    }
    #[derive(serde::Serialize)]
    struct Document<'a> {
        summary: Summary,
        incidents: &'a [IncidentJson],
    }
    let summary = Summary { entries: history.counts.entries(), counts: history.counts };
    serde_json::to_writer_pretty(
        &mut *output,
        &Document { summary, incidents: &history.incidents },
    )?;
    writeln!(output)
}

pub fn text(history: &History, output: &mut impl Write) -> io::Result<()> {
    let by_id: HashMap<&Name, &IncidentJson> =
        history.incidents.iter().map(|incident| (&incident.id, incident)).collect();
    for moment in &history.timeline {
        if let Some(incident) = by_id.get(&moment.incident) {
            writeln!(output, "{}", printable(&timeline_line(moment, incident)).replace('\n', " "))?;
        }
    }
    if !history.timeline.is_empty() {
        writeln!(output)?;
    }
    for incident in &history.incidents {
        writeln!(output, "{}\n", sink::text::incident(incident))?;
    }

    let count = |wanted: fn(&IncidentJson) -> bool| {
        history.incidents.iter().filter(|incident| wanted(incident)).count() as u64
    };
    let (fired, resolved) =
        (count(|one| one.fired_at.is_some()), count(|one| one.resolved_at.is_some()));
    write!(
        output,
        "{} fired, {resolved} resolved, {} still pending",
        counted(fired, "incident"),
        count(|one| one.fired_at.is_none())
    )?;
    if let Some((first, last)) = history.span {
        write!(output, ", from {first:.0} to {last:.0}")?;
    }
    writeln!(output, "\n{}", entries_line(history.counts))
}

fn timeline_line(moment: &Moment, incident: &IncidentJson) -> String {
    let what = match moment.change {
        Change::Fired => format!("fired ({})", moment.severity.id()),
        Change::Escalated => format!("now {}", moment.severity.id()),
        Change::Widened => "holds up more".to_owned(),
        Change::Resolved => format!("ended: {}", incident.resolution.map_or("", Resolution::id)),
    };
    let place = if incident.cluster.is_empty() { &incident.project } else { &incident.cluster };
    let who = match incident.workloads.as_slice() {
        [] => String::new(),
        [only] => format!("  {}/{}", only.namespace, only.name),
        several => format!("  {} workloads", several.len()),
    };
    format!("{:.0}  {what:18}  {}  {place}{who}", moment.time, incident.cause)
}
