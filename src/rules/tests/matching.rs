//! Which rule an event meets, and what is derived from the rules.

use super::support::{CURSE, entry, example_of, policy, signals, warning};
use crate::catalog::{Catalog, Overrides};
use crate::classify::sink_filter;
use crate::model::{Cause, Fact, Finding, SignalKind};
use crate::policy::Policy;
use crate::rules::EventFields;
use crate::rules::built_in::proof_rules;

const DOOM: &str = r#"Image "a" is cursed for ever in us-central1-a"#;

/// Each signal in a few words.
fn read(policy_text: &str, entry: &str) -> Vec<String> {
    let describe = |signal: &crate::model::Signal| {
        let cause = signal.reasons.first().map_or("-", |reason| reason.cause.id());
        match &signal.kind {
            SignalKind::Trouble(it) if it.sustains => format!("sustains {}", it.stage),
            SignalKind::Trouble(it) => format!("{} {cause}", it.stage),
            SignalKind::Proof(it) => format!("proof {}", it.name),
            other => format!("{other:?} {cause}"),
        }
    };
    signals(&policy(policy_text), entry).iter().map(describe).collect()
}

#[test]
fn a_trouble_has_its_place_and_its_captures() {
    let combined = format!("(combined from similar events): {CURSE}");
    let signal = signals(&policy(""), &warning(0, "HexedTwice", &combined)).remove(0);
    let SignalKind::Trouble(trouble) = &signal.kind else { panic!("{signal:?}") };
    let involved = trouble.involved.get();
    assert_eq!((involved.container, involved.node), ("app", "node-1"));
    assert_eq!(signal.workload.unwrap().name, "web");
    assert_eq!(
        serde_json::to_string(&signal.reasons[0].facts.by_kind()).unwrap(),
        r#"{"node":["node-1"],"container":["app"],"image":["r.example/a:1"],"witch":["Circe"]}"#
    );
}

#[test]
fn the_highest_rank_wins_and_then_the_first_written() {
    assert_eq!(read("", &warning(0, "Cursed", CURSE)), ["image image_cursed"]);
    assert_eq!(read("", &warning(0, "Cursed", DOOM)), ["image image_doomed"]);
    assert!(read("", &warning(0, "Cursed", r#"Image "a" is cursed in jest"#)).is_empty());
}

#[test]
fn reason_kind_and_type_must_all_suit() {
    for (kind, event_type, reason) in
        [("Node", "Warning", "Cursed"), ("Pod", "Normal", "Cursed"), ("Pod", "Warning", "Curse")]
    {
        assert!(read("", &entry(0, kind, event_type, reason, CURSE)).is_empty());
    }
    let event = EventFields { reason: "Cursed", kind: None, event_type: None, message: CURSE };
    let found = policy("").table.sign(&event).unwrap();
    assert_eq!(found.cause, Some(Cause::ImageCursed));
}

#[test]
fn every_proof_and_back_off_matches_its_example() {
    let policy = policy("");
    for (name, rule) in proof_rules().unwrap() {
        let event = example_of(&rule);
        assert_eq!(policy.table.proof(&event).map(|it| it.name), Some(name), "{event:?}");
    }
    for rule in &policy.table.stage("image").unwrap().sustained_by {
        assert!(policy.table.sign(&example_of(rule)).unwrap().sustains);
        assert!(rule.otherwise.is_none_or(|cause| policy.table.cause(cause).is_some()));
    }
}

#[test]
fn a_proof_is_bare_and_survives_a_pattern_that_matches_it() {
    let pulled = entry(0, "Pod", "Normal", "Pulled", "Successfully pulled image");
    let signal = signals(&policy(""), &pulled).remove(0);
    assert!(signal.reasons.is_empty() && signal.text.is_empty());
    let pattern = "[[pattern]]\ncause = 'own'\nreason = 'Pulled'";
    assert_eq!(read(pattern, &pulled), ["Matched own", "proof container_pulled"]);
}

#[test]
fn a_users_pattern_wins_over_a_built_in_rule_of_any_rank() {
    let pattern = "[[pattern]]\ncause = 'own'\nmessage = 'cursed'\n";
    assert_eq!(read(pattern, &warning(0, "Cursed", DOOM)), ["Matched own"]);
    let ranked =
        format!("{pattern}[[pattern]]\ncause = 'b'\nmessage = 'ever'\nstage = 'image'\nrank = 1");
    assert_eq!(read(&ranked, &warning(0, "Cursed", DOOM)), ["image b"]);
}

#[test]
fn a_users_id_shadows_a_later_built_in_one() {
    let text = "[[pattern]]\ncause = 'image_cursed'\nreason = '^Mine$'";
    assert_eq!(read(text, &warning(0, "Mine", "x")), ["Matched image_cursed"]);
    assert!(read(text, &warning(0, "Cursed", CURSE)).is_empty());

    let shadowing = policy(text);
    assert!(shadowing.table.cause(Cause::ImageCursed).is_none());
    assert!(!sink_filter(&shadowing).contains("Hexed"));
    let summary = |policy: &Policy| {
        let catalog = Catalog::for_table(&Overrides::default(), &policy.table).unwrap();
        catalog.advise(&Finding::new(Cause::ImageCursed, Default::default())).summary
    };
    assert_eq!(summary(&shadowing), "An event matched the pattern image_cursed");
    assert_eq!(summary(&policy("")), "The pod cannot start: image is cursed");
}

#[test]
fn a_wrong_pattern_is_refused_with_its_fault() {
    let first = "[[pattern]]\ncause = 'own'\nreason = 'X'\n";
    for (rest, fault) in [
        ("stage = 'imagee'".to_owned(), "`imagee`, which does not exist: the stages are `"),
        ("stage = 'threshold'".to_owned(), "does not exist"),
        ("hold = '1m'".to_owned(), "needs a `stage` for its `hold`"),
        (format!("stage = 'image'\n{first}"), "disagree on its `stage`"),
        (format!("stage = 'image'\nrank = 1\n{first}stage = 'image'\nrank = 2"), "its `rank`"),
    ] {
        let error = Policy::new(&toml::from_str(&format!("{first}{rest}")).unwrap()).unwrap_err();
        assert!(error.to_string().contains(fault), "{error}");
    }
}

#[test]
fn the_sink_filter_has_each_rules_reason() {
    let filter = sink_filter(&policy(""));
    for part in [r#""Cursed""#, r#""Pulled""#, r#""BackOff""#, r#""Hexed""#] {
        assert!(filter.contains(part), "{part} in {filter}");
    }
    assert!(!filter.contains("is cursed"));
}

#[test]
fn a_message_is_found_in_loose_text() {
    let text = format!("é\n  Warning  Cursed  2m  kubelet  {CURSE}\r\nImage \"a\" is fine\n{DOOM}");
    let found = policy("").table.find_in_text(&text);
    let said: Vec<_> = found.iter().map(|(range, it)| (&text[range.clone()], it.cause)).collect();
    assert_eq!(said, [(CURSE, Some(Cause::ImageCursed)), (DOOM, Some(Cause::ImageDoomed))]);
    assert_eq!(found[1].1.facts.first(Fact::Zone).unwrap(), "us-central1-a");
}
