//! `stallwatch causes`.

use crate::support::stallwatch;

#[test]
fn it_lists_causes_message_ids_and_constraints() {
    let outcome = stallwatch(&["causes"], "");
    assert_eq!(outcome.code, Some(0));
    for id in ["quota_exceeded", "no.scale.up.mig.skipped", "autogke-no-host-port"] {
        assert!(outcome.stdout.contains(&format!("\n  {id} ")), "{id}");
    }
}

#[test]
fn it_shows_an_entry_with_its_cause_and_fix() {
    let outcome = stallwatch(&["causes", "no.scale.up.nap.ccc.not.found"], "");
    assert_eq!(outcome.code, Some(0));
    for phrase in ["node_request_invalid", "the app team", "\n  kubectl get computeclasses\n"] {
        assert!(outcome.stdout.contains(phrase), "{}", outcome.stdout);
    }
}

#[test]
fn an_unknown_id_fails_with_the_nearest() {
    let outcome = stallwatch(&["causes", "quota_exceded"], "");
    assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(1), ""));
    assert!(outcome.stderr.contains("did you mean quota_exceeded?"), "{}", outcome.stderr);
}
