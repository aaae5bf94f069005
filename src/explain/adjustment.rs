//! Autopilot's changes to an object's resources, and the denied updates that would undo them.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::context::subject_of;
use super::outline::Field;
use super::paste::{Paste, pattern};
use super::sighting::{Seen, Sighting};
use crate::message::{Statement, StatementKind};
use crate::model::{Adjustment, Cause, ContainerResources, Fact, Mode, Name, Reason, thousandths};

const RESOURCE_CONSTRAINT: &str = "autogke-pod-limit-constraints";
const MOST_CONTAINERS: usize = 32;

pattern!(ANNOTATION = r#"autopilot\.gke\.io/resource-adjustment"?\s*[:=][\s"'|>-]*\{"#);
pattern!(CONTAINERS = r#""(?:containers|initContainers)"\s*:"#);

/// Marks the denials that undo an adjustment, and drops the warnings that those then account for.
pub fn relate(paste: &Paste<'_>, sightings: &mut Vec<Sighting>) {
    let annotations = annotations(paste);
    let is_warning = |it: &Sighting| {
        it.cause() == Cause::AutopilotAdjusted
            && it.statement.reasons.iter().any(|reason| reason.text.contains(" resource"))
    };
    let warnings = sightings.iter().filter(|it| is_warning(it));
    let mut adjusted: BTreeMap<Name, Option<&Adjustment>> =
        warnings.map(|it| (it.subject.name.clone(), None)).collect();
    adjusted.extend(annotations.iter().map(|it| (it.subject.name.clone(), it.undoes.as_ref())));

    let mut undone = BTreeSet::new();
    for denial in sightings.iter_mut() {
        let reasons = &denial.statement.reasons;
        let on_resources = reasons.iter().any(|it| it.code.as_deref() == Some(RESOURCE_CONSTRAINT));
        let Some(request) = denial.update.clone().filter(|_| on_resources) else { continue };
        // Where either side has no name, they are taken for one object if there is no other.
        let only = adjusted.first_key_value().filter(|(name, _)| {
            adjusted.len() == 1 && (name.is_empty() || denial.subject.name.is_empty())
        });
        if let Some((name, known)) = adjusted.get_key_value(&denial.subject.name).or(only) {
            let known = known.filter(|known| !known.output.is_empty()).cloned();
            denial.undoes = Some(known.unwrap_or_else(|| from_patch(paste, request, reasons)));
            undone.insert(name);
        }
    }
    sightings.retain(|it| !(is_warning(it) && undone.contains(&it.subject.name)));
    // Nearly every object on Autopilot has the annotation, so it is only news where nothing else is.
    if sightings.is_empty() {
        sightings.extend(annotations.iter().cloned());
    }
}

fn annotations(paste: &Paste<'_>) -> Vec<Sighting> {
    let annotations = ANNOTATION.find_iter(paste.all()).filter_map(|found| {
        let value = paste.outline().at(found.end() - 1)?;
        if value.word_at("modified") == Some("false") {
            return None;
        }
        let side = |key| value.get(key).map(pod_resources).unwrap_or_default();
        let adjustment = Adjustment { input: side("input"), output: side("output") };
        let subject = match value.lineage().find(|field| field.key() == "metadata") {
            Some(metadata) => {
                let kind = metadata.parent().and_then(|object| object.word_at("kind"));
                subject_of(metadata, kind.unwrap_or_default())
            }
            None => paste.headings().above(found.start()),
        };
        let reason = Reason::new(Cause::AutopilotAdjusted, "autopilot.gke.io/resource-adjustment");
        let statement = Statement {
            mode: Mode::Autopilot,
            ..Statement::new(StatementKind::Note, vec![reason])
        };
        let sighting = Sighting::new(found.start(), subject, Seen::default(), statement);
        Some(Sighting { undoes: Some(adjustment), ..sighting })
    });
    annotations.collect()
}

/// The containers of a pod spec, or of one side of the annotation.
fn pod_resources(pod: Field<'_>) -> Vec<ContainerResources> {
    let lists = ["containers", "initContainers"].into_iter().filter_map(|key| pod.get(key));
    let containers = lists.flat_map(|list| {
        list.children().take(MOST_CONTAINERS).filter_map(move |container| {
            let resources = container.get("resources").unwrap_or(container);
            let quantities = |key| {
                let fields = resources.get(key).into_iter().flat_map(Field::children).take(16);
                fields.filter_map(|it| Some((it.key().into(), it.word()?.into()))).collect()
            };
            Some(ContainerResources {
                name: container.word_at("name")?.into(),
                init: list.key() == "initContainers",
                requests: quantities("requests"),
                limits: quantities("limits"),
            })
        })
    });
    containers.collect()
}

/// What the patch asks for, and the least change to it that meets the violations' bounds.
fn from_patch(paste: &Paste<'_>, request: Range<usize>, violations: &[Reason]) -> Adjustment {
    // The patch's own containers come after any copy of the manifest in its annotations.
    let list = CONTAINERS.find_iter(paste.slice(request.clone())).last();
    let pod = list.and_then(|list| paste.outline().at(request.start + list.start())?.parent());
    let input = pod.map(pod_resources).unwrap_or_default();
    let mut output = input.clone();
    for violation in violations {
        raise_to_bound(&mut output, violation);
    }
    let wants_limits = |reason: &&Reason| reason.text.contains("limits");
    for violation in violations.iter().filter(wants_limits) {
        let named = violation.facts.first(Fact::Container);
        for container in output.iter_mut().filter(|it| Some(&it.name) == named) {
            container.limits.extend(container.requests.clone());
        }
    }
    Adjustment { input, output }
}

/// A bound on the pod's total is met as Autopilot meets it: the first container gets the extra.
fn raise_to_bound(containers: &mut [ContainerResources], violation: &Reason) -> Option<()> {
    let resource = violation.facts.first(Fact::Resource)?;
    let required = violation.facts.first(Fact::Required)?;
    let named = violation.facts.first(Fact::Container);
    let mut bound =
        containers.iter_mut().filter(|it| named.map_or(!it.init, |name| *name == it.name));
    let first = bound.next()?;
    let others: f64 = bound.filter_map(|it| thousandths(it.requests.get(resource)?)).sum();
    let share = thousandths(required)? - others;
    let value: Name = match resource.as_str() {
        _ if others == 0.0 || share <= 0.0 => required.clone(),
        "cpu" => format!("{share:.0}m").into(),
        _ => format!("{}Mi", (share / 1000.0 / 1024.0 / 1024.0).ceil()).into(),
    };
    if let Some(limit) =
        first.limits.get_mut(resource).filter(|it| thousandths(it) < thousandths(&value))
    {
        limit.clone_from(&value);
    }
    first.requests.insert(resource.clone(), value);
    Some(())
}
