//! A replay's counts by the minute, as OpenMetrics that Prometheus can backfill.
//!
//! Names and labels are those of the live metrics, so that the same dashboard shows the past.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;

use foldhash::HashMap;

use crate::model::{Cause, ClusterRef, Observation, Time, Workload};
use crate::telemetry::table::{self, Definition, Kind, Metric};
use crate::wire::{IncidentJson, printable};

/// A steady value is repeated this often, since PromQL looks back five minutes for a sample.
const REPEAT_MINUTES: i64 = 4;
const RECENT_MINUTES: i64 = 5;

/// The live metrics cannot have this one: a scrape does not fall on the edge of a window.
const WINDOW_SIGNALS: Definition = Definition {
    name: "stallwatch.window_signals",
    kind: Kind::Gauge,
    unit: "{signal}",
    labels: &table::BY_WORKLOAD,
    help: "Signals in the one-minute window that ends at the sample's time.",
};

/// By how much a value changes at each minute since the epoch.
type Steps = BTreeMap<i64, i64>;
type Cluster = Arc<ClusterRef>;
type Source = (Cluster, Option<Arc<Workload>>, Cause);

/// It grows with the minutes in which each workload had something to count.
#[derive(Debug, Default)]
pub struct Backfill {
    signals: HashMap<Source, Steps>,
    pending: HashMap<Source, Steps>,
    scale_ups: HashMap<(Cluster, Option<Cause>), Steps>,
}

/// The sample that closes the window in which `time` falls.
fn window_end(time: Time) -> i64 {
    time.seconds().div_euclid(60) + 1
}

/// The first sample at or after `time`.
fn next_sample(time: Time) -> i64 {
    window_end(Time::from_micros(time.micros().saturating_sub(1)))
}

fn step(steps: &mut Steps, minute: i64, change: i64) {
    *steps.entry(minute).or_default() += change;
}

impl Backfill {
    pub fn observe(&mut self, observations: &[Observation]) {
        for observation in observations {
            match observation.clone() {
                Observation::Counted { cluster, time, workload, cause } => {
                    let steps = self.signals.entry((cluster, workload, cause)).or_default();
                    step(steps, window_end(time), 1);
                }
                Observation::Waited { cluster, workload, cause, from, to } if from < to => {
                    let steps = self.pending.entry((cluster, Some(workload), cause)).or_default();
                    step(steps, next_sample(from), 1);
                    step(steps, next_sample(to), -1);
                }
                Observation::ScaleUpEnded { cluster, ended, failure, .. } => {
                    let steps = self.scale_ups.entry((cluster, failure)).or_default();
                    step(steps, window_end(ended), 1);
                }
                _ => {}
            }
        }
    }

    /// `span` is the first and last time in the log.
    pub fn write(
        &self,
        span: Option<(Time, Time)>,
        incidents: &[IncidentJson],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        if let Some((first, last)) = span {
            // Counts are known to the end of the last window; what is waiting, only up to `last`.
            let minutes = (window_end(first) - 1, window_end(last));
            for family in self.counts() {
                family.write(minutes, out)?;
            }
            for family in self.levels(incidents) {
                family.write((minutes.0, next_sample(last) - 1), out)?;
            }
        }
        writeln!(out, "# EOF")
    }

    fn counts(&self) -> [Family; 4] {
        let mut window = Family::new(&WINDOW_SIGNALS);
        let mut recent = Family::new(Metric::RecentSignals.definition());
        let mut total = Family::new(Metric::Signals.definition());
        for ((cluster, workload, cause), counts) in &self.signals {
            let Workload { namespace, kind, name } =
                workload.as_deref().cloned().unwrap_or_default();
            total.add(cluster, &[&namespace, cause.id()], counts.clone());
            for (family, width) in [(&mut window, 1), (&mut recent, RECENT_MINUTES)] {
                let steps =
                    counts.iter().flat_map(|(&at, &count)| [(at, count), (at + width, -count)]);
                family.add(cluster, &[&namespace, &kind, &name, cause.id()], steps);
            }
        }
        let mut scale_ups = Family::new(Metric::ScaleUps.definition());
        for ((cluster, failure), counts) in &self.scale_ups {
            scale_ups.add(cluster, &[failure.map_or("succeeded", Cause::id)], counts.clone());
        }
        [window, recent, total, scale_ups]
    }

    fn levels(&self, incidents: &[IncidentJson]) -> [Family; 2] {
        let mut pending = Family::new(Metric::PendingPods.definition());
        for ((cluster, workload, cause), steps) in &self.pending {
            let namespace = workload.as_ref().map_or("", |workload| &workload.namespace);
            pending.add(cluster, &[namespace, cause.id()], steps.clone());
        }
        let mut open = Family::new(Metric::OpenIncidents.definition());
        for incident in incidents {
            let edges = [(incident.fired_at, 1), (incident.resolved_at, -1)].into_iter();
            let steps = edges.map_while(|(time, change)| Some((next_sample(time?), change)));
            let values = [incident.cause.id(), incident.severity.id()];
            open.add(&super::incident::cluster_of(incident), &values, steps);
        }
        [pending, open]
    }
}

/// One metric's series, by their labels as they are written.
struct Family {
    definition: &'static Definition,
    series: BTreeMap<String, Steps>,
}

impl Family {
    fn new(definition: &'static Definition) -> Self {
        Self { definition, series: BTreeMap::new() }
    }

    fn add(
        &mut self,
        cluster: &ClusterRef,
        values: &[&str],
        more: impl IntoIterator<Item = (i64, i64)>,
    ) {
        let place = [cluster.project.as_str(), &cluster.location, &cluster.name];
        let pairs = self.definition.labels.iter().zip(place.iter().chain(values));
        let labels = pairs.filter(|(_, value)| !value.is_empty()).map(|(label, value)| {
            let value = printable(value).replace('\\', r"\\").replace('"', "\\\"");
            format!("{}=\"{}\"", label.prometheus_name(), value.replace('\n', r"\n"))
        });
        let steps = self.series.entry(labels.collect::<Vec<_>>().join(",")).or_default();
        more.into_iter().for_each(|(minute, change)| step(steps, minute, change));
    }

    fn write(&self, minutes: (i64, i64), out: &mut dyn Write) -> io::Result<()> {
        let name = self.definition.prometheus_name();
        let family = name.trim_end_matches("_total");
        writeln!(out, "# TYPE {family} {}", self.definition.kind.id())?;
        writeln!(out, "# HELP {family} {}", self.definition.help)?;
        for (labels, steps) in &self.series {
            for (minute, value) in samples(steps, minutes) {
                writeln!(out, "{name}{{{labels}}} {value} {}", minute * 60)?;
            }
        }
        Ok(())
    }
}

/// A sample on both sides of each change, and repeats between them unless the value is zero.
fn samples(steps: &Steps, (first, last): (i64, i64)) -> Vec<(i64, i64)> {
    let mut samples = Vec::new();
    let mut value: i64 = steps.range(..=first).map(|(_, change)| change).sum();
    let mut since = first;
    let changes =
        steps.iter().filter(|&(at, change)| (first + 1..=last).contains(at) && *change != 0);
    for (&minute, &change) in changes.chain([(&(last + 1), &0)]) {
        let before = minute - 1;
        if value != 0 {
            let repeats = (since..before).step_by(REPEAT_MINUTES as usize);
            samples.extend(repeats.map(|at| (at, value)));
        } else if since != first && since < before {
            samples.push((since, 0));
        }
        let is_idle_to_the_end = value == 0 && change == 0 && (since == first || since < before);
        if since <= before && !is_idle_to_the_end {
            samples.push((before, value));
        }
        (since, value) = (minute, value + change);
    }
    samples
}
