//! Generates the reference part of docs/causes.md, and fails when the file has drifted from it.

use std::fs;

use super::catalog;
use crate::catalog::{Catalog, Topic};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/causes.md");
const MARKER: &str = "<!-- The rest is generated from config/catalog. -->\n";

fn section(topics: &[Topic], catalog: &Catalog) -> String {
    let entries: String = topics.iter().map(|topic| entry(*topic, catalog)).collect();
    format!("\n## {}\n{entries}", topics[0].section)
}

fn entry(topic: Topic, catalog: &Catalog) -> String {
    let (id, meaning, cause) = (topic.id, topic.meaning, topic.cause);
    let advice = topic.advice(catalog);
    let cause_link =
        if topic.is_cause() { String::new() } else { format!(" Cause: [`{cause}`](#{cause}).") };
    let heading = format!("\n### `{id}`\n\n{meaning}{cause_link}\n");
    if !topic.is_cause() && advice.fix == Topic::find(cause.id()).unwrap().advice(catalog).fix {
        return heading;
    }
    let actor = advice.actor.in_words();
    format!("{heading}\nWho acts: {actor}. {}\n\n```text\n{}\n```\n", advice.outlook, advice.fix)
}

#[test]
fn the_manual_matches_the_catalogue() {
    let catalog = catalog();
    let found = fs::read_to_string(PATH).unwrap();
    let (introduction, _) = found.split_once(MARKER).unwrap();
    let topics = Topic::all();
    let sections = topics.chunk_by(|one, next| one.section == next.section);
    let reference: String = sections.map(|topics| section(topics, &catalog)).collect();
    let wanted = format!("{introduction}{MARKER}{reference}");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PATH, wanted).unwrap();
        return;
    }
    assert!(found == wanted, "docs/causes.md is stale: UPDATE_DOCS=1 cargo test --lib catalog");
}
