//! Warden's denials.

use serde_json::json;

use super::check;
use super::story::*;
use crate::model::Observation;

const TOO_LOW: (&str, &str) = (
    "autogke-pod-limit-constraints",
    "Total cpu requests for workload 'web' is lower than the Autopilot minimum required of '250m'.",
);

fn denied_apply(end: i64, principal: &str) -> Story {
    Story::lasting(end)
        .request(0, "patch", "deployments/web", principal)
        .denied(&warden(PRIVILEGED, principal))
        .clone()
}

#[test]
fn a_denial_fires_at_once_and_a_persons_own_is_only_information() {
    check(&denied_apply(HOUR, PERSON), &["0s fired info warden_denied web"]);
    for robot in [ROBOT, "ci@p.iam.gserviceaccount.com"] {
        check(&denied_apply(HOUR, robot), &["0s fired warning warden_denied web"]);
    }
}

#[test]
fn a_dry_run_is_counted_and_neither_fires_nor_resolves() {
    let dry_run = || json!({"command.gke.io/dryRun": "All"});
    let outcome = check(denied_apply(HOUR, ROBOT).with("/labels", dry_run()), &[]);
    assert!(
        outcome
            .observations
            .iter()
            .any(|seen| matches!(seen, Observation::Denied { dry_run: true, .. }))
    );
    let mut story = denied_apply(HOUR, ROBOT);
    check(
        story.request(60, "patch", "deployments/web", ROBOT).with("/labels", dry_run()),
        &["0s fired warning warden_denied web"],
    );
}

#[test]
fn it_ends_with_a_write_or_the_deletion_of_its_object() {
    let fired = "0s fired warning warden_denied web";
    let then = |verb, object| denied_apply(HOUR, ROBOT).request(60, verb, object, ROBOT).clone();
    check(&then("patch", "deployments/web"), &[fired, "1m admitted warden_denied web"]);
    check(&then("delete", "deployments/web"), &[fired, "1m deleted warden_denied web"]);
    check(&then("patch", "deployments/api"), &[fired]);
    check(then("patch", "deployments/web").denied("the object has been modified"), &[fired]);
}

#[test]
fn denied_pods_are_admitted_by_a_pod_of_the_same_or_a_new_owner() {
    let fired = "0s fired warning warden_denied web";
    let old = |number| Pod::of_replica_set("web", "7f9c6d5b44", number);
    let story =
        || Story::lasting(5 * MINUTE).scheduled(-HOUR, &old(1)).pod_denied(0, &web(1)).clone();
    check(story().scheduled(60, &old(2)).request(70, "patch", "deployments/web", PERSON), &[fired]);
    check(story().scheduled(60, &web(2)), &[fired, "1m admitted warden_denied web"]);
    check(
        story().unschedulable(60, &Pod::of_replica_set("web", "c4d5f6b7x8", 1), CPU),
        &[fired, "1m admitted warden_denied web"],
    );
    check(
        story().request(60, "delete", "deployments/web", PERSON),
        &[fired, "1m deleted warden_denied web"],
    );
}

#[test]
fn denied_pods_of_a_deployment_turn_critical_and_each_try_counts_once() {
    let mut story = Story::lasting(20 * MINUTE);
    story.repeat(0, 10 * MINUTE, |story, at| story.pod_denied(at, &web(1)));
    let outcome =
        check(&story, &["0s fired warning warden_denied web", "15m critical warden_denied web"]);
    assert_eq!(
        outcome
            .observations
            .iter()
            .filter(|seen| matches!(seen, Observation::Denied { .. }))
            .count(),
        3
    );
    assert_eq!(
        outcome
            .windows
            .iter()
            .flat_map(|bucket| &bucket.counts)
            .map(|count| count.count)
            .sum::<u64>(),
        3
    );

    check(Story::lasting(HOUR).pod_denied(0, &web(1)), &["0s fired warning warden_denied web"]);
}

#[test]
fn a_denial_of_automation_outlasts_the_usual_silence() {
    check(
        denied_apply(HOUR, PERSON).heartbeats(0, HOUR),
        &["0s fired info warden_denied web", "45m went_silent warden_denied web"],
    );
    let mut story = denied_apply(25 * HOUR, ROBOT);
    story
        .policy("[[rule]]\nmatch = { cause = 'logs_missing' }\nmute = true")
        .heartbeats(0, 2 * HOUR);
    check(&story, &["0s fired warning warden_denied web", "1d went_silent warden_denied web"]);
}

#[test]
fn an_update_that_undoes_autopilots_adjustment_is_told_apart() {
    let resources = |cpu| json!({"containers": [{"name": "app", "requests": {"cpu": cpu}}]});
    let annotation =
        json!({"input": resources("200m"), "output": resources("250m"), "modified": true})
            .to_string();
    let adjusted = json!({"kind": "CronJob", "metadata": {"annotations": {"autopilot.gke.io/resource-adjustment": annotation}}});
    let story = |adjusted_object, verb, violation| {
        let mut story = Story::lasting(MINUTE);
        story
            .request(-100 * 24 * HOUR, "create", adjusted_object, PERSON)
            .with("/protoPayload/response", adjusted.clone());
        story.request(0, verb, "cronjobs/web", PERSON).denied(&warden(violation, PERSON)).clone()
    };
    let outcome = check(
        &story("cronjobs/web", "patch", TOO_LOW),
        &["0s fired info warden_reapply_denied web"],
    );
    assert_eq!(
        outcome.incident().finding.adjustment.as_ref().unwrap().output[0].requests["cpu"],
        "250m"
    );
    for plain in [
        story("cronjobs/api", "patch", TOO_LOW),
        story("cronjobs/web", "create", TOO_LOW),
        story("cronjobs/web", "patch", PRIVILEGED),
    ] {
        check(&plain, &["0s fired info warden_denied web"]);
    }
}

#[test]
fn authorizer_denials_group_by_principal_and_constraint() {
    let text = "leases is forbidden: GKE Warden authz [denied by managed-namespaces-limitation]: the namespace \"kube-system\" is managed";
    let mut story = Story::lasting(5 * MINUTE);
    story
        .request(0, "create", "leases/a", ROBOT)
        .denied(text)
        .request(0, "create", "configmaps/b", ROBOT)
        .denied(text);
    story
        .request(20, "create", "leases/a", ROBOT)
        .denied(text)
        .request(30, "create", "leases/a", PERSON)
        .denied(text);
    check(&story, &["0s fired warning warden_denied b,a", "30s fired info warden_denied a"]);
}
