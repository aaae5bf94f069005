//! A cluster's incident as one team sees it: with its own workloads and no other's.

use std::collections::HashSet;

use super::route::Route;
use super::text;
use crate::wire::{Alert, WorkloadJson};

/// Removes the workloads that the route does not own, and the text that names them.
pub fn narrow(alert: &mut Alert, route: &Route) {
    let incident = &mut alert.incident;
    alert.new_workloads.retain(|workload| route.owns(workload, incident));
    let (own, others): (Vec<_>, Vec<_>) = std::mem::take(&mut incident.workloads)
        .into_iter()
        .partition(|workload| route.owns(workload, incident));
    incident.workloads = own;
    if others.is_empty() {
        return;
    }

    // A summary says who waits, and after a colon why.
    let strangers = Strangers::new(&others, &incident.workloads);
    let why = incident.summary.split_once(": ").map_or(incident.summary.as_str(), |(_, why)| why);
    let why = if strangers.are_named_in(why) { incident.cause.id() } else { why };
    let verb = if incident.workloads.len() == 1 { "is" } else { "are" };
    incident.summary = match text::workload_names(&incident.workloads, 3).as_str() {
        "" => why.to_owned(),
        who => format!("{who} {verb} held up by an incident of the whole cluster: {why}"),
    };

    // A fix's first line is its advice. The commands below it may be about one workload.
    let lines = incident.fix.lines().enumerate();
    let kept = lines.filter(|(number, line)| *number == 0 || !strangers.are_named_in(line));
    incident.fix = kept.map(|(_, line)| line).collect::<Vec<_>>().join("\n");
    incident.evidence.retain(|evidence| !strangers.are_named_in(&evidence.text));
    for values in incident.details.values_mut() {
        values.retain(|value| !strangers.are_named_in(value));
    }
}

/// The workloads of other teams, as text names them and their pods.
struct Strangers<'a> {
    others: HashSet<(&'a str, &'a str)>,
    own: HashSet<(&'a str, &'a str)>,
}

impl<'a> Strangers<'a> {
    fn new(others: &'a [WorkloadJson], own: &'a [WorkloadJson]) -> Self {
        let name = |workload: &'a WorkloadJson| (&*workload.namespace, &*workload.name);
        Self { others: others.iter().map(name).collect(), own: own.iter().map(name).collect() }
    }

    /// Looks for `namespace/name`, which for a pod goes on with `-suffix`. A bare name is not
    /// enough: a workload may be called `nodes` or `quota`.
    fn are_named_in(&self, text: &str) -> bool {
        let is_in_name = |character: char| character.is_alphanumeric() || "-/.".contains(character);
        let words = text.split(|character| !is_in_name(character));
        words.filter_map(|word| word.trim_end_matches('.').split_once('/')).any(
            |(namespace, name)| {
                let stems =
                    std::iter::successors(Some(name), |name| Some(name.rsplit_once('-')?.0));
                stems
                    .take_while(|stem| !self.own.contains(&(namespace, stem)))
                    .any(|stem| self.others.contains(&(namespace, stem)))
            },
        )
    }
}
