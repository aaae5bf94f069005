//! The autoscaler's visibility entries: whole, in part, or only a messageId.

use std::collections::BTreeMap;

use super::context::subject_of;
use super::fragments;
use super::outline::Field;
use super::paste::{LONGEST_MESSAGE, Paste, pattern};
use super::sighting::{Seen, Sighting, Subject, When, merge_reasons};
use crate::message::{self, Statement, StatementKind};
use crate::model::{Cause, Fact, Group, Mode, Reason, Time};

/// The autoscaler lists no more pods, groups or nodes than this in one entry.
const MOST_LISTED: usize = 50;

pattern!(MESSAGE_ID = r"\b(?:no\.scale\.(?:up|down)|scale\.(?:up|down)\.error)(?:\.[a-z0-9]+)+");
pattern!(
    DECISION = r#"\b(increasedMigs|triggeringPods|nodesToBeRemoved|nodePoolCreated|nodePoolDeleted)["']?:"#
);
pattern!(
    BETWEEN_PARAMETERS = r#"["']\s*,\s*["']|["'],?\s+(?:[0-9]+:\s*)["']|"\s*\n\s*"|\n\s*-\x20"#
);
// The console shows a list that is folded away by its length.
pattern!(NO_PARAMETERS = r"^\s*(?:\[\s*[0-9]*\s*\]|$)");
pattern!(AROUND_PARAMETER = r#"^[\s\[]*(?:-\x20|[0-9]+:\s)?\s*["']?|["']?[\s,]*(?:\][\s,]*)?$"#);

pub fn read(paste: &mut Paste<'_>) -> Vec<Sighting> {
    let mut reader = Reader::default();
    for found in DECISION.find_iter(paste.all()) {
        reader.read_decision(paste, found.start());
    }
    let ids: Vec<_> = MESSAGE_ID.find_iter(paste.all()).collect();
    let is_field = |at| paste.outline().at(at).is_some_and(|field| field.key() == "messageId");
    // Beside a real entry, an id in prose or in a query adds nothing to it.
    let has_fields = ids.iter().any(|id| is_field(id.start()));
    for id in ids.iter().filter(|id| !has_fields || is_field(id.start())) {
        reader.read_id(paste, id.start(), id.as_str());
    }
    reader.parameters.into_iter().for_each(|range| paste.claim(range));
    reader.sightings.into_values().collect()
}

#[derive(Default)]
struct Reader {
    /// By entry, kind and subject, so that all that one entry says of a pod is one statement.
    sightings: BTreeMap<(usize, u8, crate::model::Name), Sighting>,
    pods_of_decision: BTreeMap<String, Vec<Subject>>,
    parameters: Vec<std::ops::Range<usize>>,
}

impl Reader {
    fn read_decision(&mut self, paste: &Paste<'_>, position: usize) -> Option<()> {
        let field = paste.outline().at(position)?;
        let decision = field.parent()?;
        let items = |key| decision.get(key).into_iter().flat_map(Field::children).take(MOST_LISTED);
        let said = |kind, cause, text| Statement::new(kind, vec![Reason::new(cause, text)]);
        match field.key() {
            "increasedMigs" | "triggeringPods" => {
                let pods: Vec<_> =
                    items("triggeringPods").map(|it| subject_of(it, "Pod")).collect();
                let mut request =
                    said(StatementKind::Requested, Cause::ScaleUpInProgress, "decided to scale up");
                items("increasedMigs").for_each(|item| add_group(&mut request, item.get("mig")));
                if let Some(id) = decision.nearest("eventId").and_then(Field::word) {
                    self.pods_of_decision.insert(id.into(), pods.clone());
                }
                self.add(field, pods, &request);
            }
            "nodesToBeRemoved" => {
                let nodes = items("nodesToBeRemoved").filter_map(|item| item.get("node"));
                for node in nodes.map(|node| subject_of(node, "Node")) {
                    let mut removal =
                        said(StatementKind::Note, Cause::ScaledDown, "decided to scale down");
                    add_fact(&mut removal, Fact::Node, &node.name);
                    self.add(field, vec![node], &removal);
                }
            }
            "nodePoolCreated" => {
                let created = said(
                    StatementKind::GroupGrowing,
                    Cause::ScaleUpInProgress,
                    "created a node pool",
                );
                self.add(field, Vec::new(), &created);
            }
            "nodePoolDeleted" => {
                self.add(
                    field,
                    Vec::new(),
                    &said(StatementKind::Note, Cause::ScaledDown, "deleted a node pool"),
                );
            }
            _ => {}
        }
        Some(())
    }

    fn read_id(&mut self, paste: &Paste<'_>, position: usize, id: &str) -> Option<()> {
        let field = paste.outline().at(position)?;
        let message = field.parent().filter(|_| field.key() == "messageId");
        let range = message.and_then(|message| message.get("parameters")).map(Field::range);
        let range = range.map(|it| it.start..it.end.min(it.start + LONGEST_MESSAGE));
        let parameters = match range.clone() {
            Some(range) => parameters(paste.slice(range)),
            None => quoted_clauses(paste, position, id),
        };
        self.parameters.extend(range);
        let reasons =
            message::message_id(id, &parameters.iter().map(String::as_str).collect::<Vec<_>>());
        let holder = message.and_then(Field::parent);

        let (kind, subjects) = if id.starts_with("no.scale.up.") {
            (StatementKind::Refused, refused_pods(field))
        } else if id.starts_with("scale.up.") {
            let decision = holder.and_then(|result| result.word_at("eventId"));
            match decision.and_then(|it| self.pods_of_decision.get(it)).filter(|it| !it.is_empty())
            {
                Some(pods) => (StatementKind::Failed, pods.clone()),
                None => (StatementKind::GroupFailed, Vec::new()),
            }
        } else {
            let node = holder.and_then(|holder| holder.get("node"));
            (StatementKind::Note, node.map(|it| subject_of(it, "Node")).into_iter().collect())
        };
        let mut statement = Statement::new(kind, reasons);
        let urls = parameters.iter().filter(|it| it.contains("/instanceGroups/"));
        statement.groups.extend(urls.map(|url| Group::from_url(url)));
        add_group(
            &mut statement,
            holder.and_then(|it| it.get("mig").or_else(|| it.get("node.mig"))),
        );
        for node in subjects.iter().filter(|subject| subject.kind == "Node") {
            add_fact(&mut statement, Fact::Node, &node.name);
        }
        self.add(field, subjects, &statement);
        Some(())
    }

    fn add(&mut self, field: Field<'_>, mut subjects: Vec<Subject>, statement: &Statement) {
        let payloads = ["decision", "resultInfo", "noDecisionStatus", "noScaleUp"];
        let entry = field.lineage().find(|it| payloads.contains(&it.key())).map_or(0, Field::start);
        let seconds = ["decideTime", "measureTime"]
            .into_iter()
            .find_map(|it| field.nearest(it)?.word()?.parse().ok());
        let seen = Seen {
            last: seconds.map(Time::from_seconds).map_or(When::Unstated, When::At),
            ..Seen::default()
        };
        if subjects.is_empty() {
            subjects.push(Subject::default());
        }
        for (index, subject) in subjects.into_iter().enumerate() {
            let kind = match statement.kind {
                StatementKind::Requested => 0,
                StatementKind::Refused => 1,
                StatementKind::Failed | StatementKind::GroupFailed => 2,
                _ => 3,
            };
            let empty = Statement::new(statement.kind.clone(), Vec::new());
            let known = (self.sightings.entry((entry, kind, subject.name.clone())))
                .or_insert_with(|| Sighting::new(field.start() + index, subject, seen, empty));
            merge_reasons(&mut known.statement.reasons, &statement.reasons);
            let room = MOST_LISTED.saturating_sub(known.statement.groups.len());
            known.statement.groups.extend(statement.groups.iter().take(room).cloned());
            let modes = statement.groups.iter().map(|group| Mode::from_node_name(&group.name));
            known.statement.mode = modes.fold(known.statement.mode, Mode::merge);
        }
    }
}

/// A reason inside a pod group is that group's. One above them is every group's.
fn refused_pods(field: Field<'_>) -> Vec<Subject> {
    if let Some(pod) = field.nearest("podGroup.samplePod") {
        return vec![subject_of(pod, "Pod")];
    }
    let groups = field.nearest("unhandledPodGroups").into_iter().flat_map(Field::children);
    let pods = groups.take(MOST_LISTED).filter_map(|group| group.get("podGroup.samplePod"));
    pods.map(|pod| subject_of(pod, "Pod")).collect()
}

/// The items of a list in JSON, in YAML or as the console shows it.
fn parameters(list: &str) -> Vec<String> {
    if NO_PARAMETERS.is_match(list) {
        return Vec::new();
    }
    let items = BETWEEN_PARAMETERS.split(list.trim()).map(|item| {
        // A bracket of the list's own is one that the item did not open.
        let keeps_bracket = item.trim_start_matches(['[', ' ', '\n']).contains('[');
        let bare = AROUND_PARAMETER.replace_all(item, "");
        let closed = if keeps_bracket && !bare.contains(']') { "]" } else { "" };
        bare.split_whitespace().collect::<Vec<_>>().join(" ") + closed
    });
    items.collect()
}

/// Prose gives the parameters that hold an id's cause somewhere after it on its line.
fn quoted_clauses(paste: &Paste<'_>, position: usize, id: &str) -> Vec<String> {
    let line = paste.slice(position..position + LONGEST_MESSAGE).lines().next();
    let line =
        line.filter(|_| id.ends_with("mig.skipped") || id.ends_with("mig.failing.predicate"));
    let clauses = line.and_then(fragments::first_list).map(message::clauses).unwrap_or_default();
    clauses.into_iter().map(|reason| reason.text.into()).collect()
}

fn add_group(statement: &mut Statement, mig: Option<Field<'_>>) {
    let Some(mig) = mig else { return };
    let part = |key| mig.word_at(key).unwrap_or_default().into();
    let group = Group { name: part("name"), zone: part("zone"), pool: part("nodepool") };
    add_fact(statement, Fact::NodePool, &group.pool);
    add_fact(statement, Fact::Zone, &group.zone);
    statement.groups.push(group);
}

fn add_fact(statement: &mut Statement, fact: Fact, value: &str) {
    statement.reasons.iter_mut().for_each(|reason| reason.facts.add(fact, value));
}
