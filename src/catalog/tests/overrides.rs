//! The user's own entries.

use super::{assert_mentions, catalog, finding};
use crate::catalog::overrides::misspelled;
use crate::catalog::{Actor, Catalog};
use crate::message;
use crate::model::{Cause, Fact};

fn load(table: &str) -> Result<Catalog, String> {
    let overrides = toml::from_str(table).map_err(|error| error.to_string())?;
    Catalog::new(&overrides).map_err(|error| error.to_string())
}

#[test]
fn an_entry_replaces_only_what_it_sets() {
    let own = load(
        r#"[quota_exceeded]
           fix = "Ask for {{ quota }} in the capacity channel.\n{{ built_in }}"
           runbook = "https://wiki.example.com/{{ cluster }}"
           owner = "{{ labels.team }}"
           actor = "app_team""#,
    );
    let finding = finding(Cause::QuotaExceeded, &[], &[(Fact::Quota, "CPUS")]);
    let (advice, built_in) = (own.unwrap().advise(&finding), catalog().advise(&finding));
    assert_eq!(advice.summary, built_in.summary);
    assert_eq!(advice.fix, format!("Ask for CPUS in the capacity channel.\n{}", built_in.fix));
    assert_eq!(advice.runbook.as_deref(), Some("https://wiki.example.com/shop"));
    assert_eq!((advice.owner.as_deref(), advice.actor), (Some("ledger"), Actor::AppTeam));
}

#[test]
fn a_code_comes_before_its_cause_and_may_be_new() {
    let own = load(
        r#"node_request_invalid = { summary = "general", owner = "platform" }
           "no.scale.up.nap.ccc.not.found" = { summary = "no class {{ class }}" }
           "no.scale.up.brand.new" = { fix = "Call us." }
           image_stuck = { summary = "{{ who }} cannot pull", waiting = "helps" }"#,
    )
    .unwrap();
    let advise = |id| {
        let reasons = message::message_id(id, &["fast"]);
        own.advise(&finding(reasons[0].cause, &reasons, &[]))
    };
    let known = advise("no.scale.up.nap.ccc.not.found");
    assert_eq!((&*known.summary, known.owner.as_deref()), ("no class fast", Some("platform")));
    assert_eq!(advise("no.scale.up.brand.new").fix, "Call us.");
    let custom = own.advise(&finding(Cause::named("image_stuck"), &[], &[]));
    assert_eq!((&*custom.summary, &*custom.outlook), ("erp/backend cannot pull", "Waiting helps."));
}

#[test]
fn a_bad_entry_is_refused_at_load() {
    for (table, phrases) in [
        (r#"no_nodes.fix = "{% if %}""#, &["no_nodes", "fix", "syntax error"][..]),
        (r#"no_nodes.summary = "{% if quota %}{{ qouta }}{% endif %}""#, &["no variable `qouta`"]),
        (r#"no_nodes.owner = "{{ cluster | shout }}""#, &["owner", "shout"]),
        (r#"no_nodes.runbok = "x""#, &["runbok"]),
    ] {
        assert_mentions(&load(table).err().unwrap(), phrases);
    }
}

#[test]
fn only_a_slip_is_taken_for_a_built_in_id() {
    assert_eq!(misspelled("quota_exceded"), Some("quota_exceeded"));
    assert_eq!(misspelled("no.scale.up.nap.npc.not.found"), None);
    assert_eq!(misspelled("image_stuck"), None);
}

#[test]
fn a_template_that_fails_on_a_finding_leaves_the_built_in_words() {
    let own = load(r#"no_nodes.summary = "{{ cluster + 1 if cluster else 'none' }}""#).unwrap();
    let finding = finding(Cause::NoNodes, &[], &[]);
    assert_eq!(own.advise(&finding), catalog().advise(&finding));
}
