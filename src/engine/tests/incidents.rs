//! Holds, membership, resolution and severity of the incidents of pending pods.

use serde_json::json;

use super::story::*;
use super::{check, run_in_order};

const FULL: &str = "1 max node group size reached";
const STOCKOUT: &str = "GCE out of resources";

fn job(number: u32) -> Pod {
    Pod::of("Job", "sync", number)
}

#[test]
fn one_that_ends_while_pending_is_not_reported_and_one_that_has_not_is_listed() {
    let mut story = Story::lasting(100);
    let outcome = check(story.refused(0, &web(1), SELECTOR), &[]);
    assert_eq!(
        outcome.open.iter().map(|open| (open.started_at, open.fired_at)).collect::<Vec<_>>(),
        [(time(0), None)]
    );
    story.end = HOUR;
    assert!(check(story.scheduled(120, &web(1)), &[]).open.is_empty());
}

#[test]
fn holds_run_per_pod() {
    let mut story = Story::lasting(HOUR);
    for number in 0..10 {
        let began = i64::from(number) * 60;
        story.refused(began, &web(number), FULL).scheduled(began + 100, &web(number));
    }
    check(&story, &[]);
}

#[test]
fn a_clusters_incident_lists_every_workload_and_others_are_per_workload() {
    let api = Pod::of_deployment("api", 1);
    let story = |reasons| {
        Story::lasting(10 * MINUTE).refused(0, &web(1), reasons).refused(10, &api, reasons).clone()
    };
    check(
        &story(SELECTOR),
        &[
            "2m fired warning node_selector_mismatch web",
            "2m10s fired warning node_selector_mismatch api",
        ],
    );
    check(
        story(FULL).scheduled(200, &web(1)).scheduled(300, &api),
        &[
            "2m fired warning node_pool_max_reached web",
            "2m30s widened node_pool_max_reached api,web",
            "5m scheduled node_pool_max_reached api,web",
        ],
    );
}

/// Builds that each wait for three minutes, with this gap between them.
fn builds(gap: i64) -> Story {
    let mut story = Story::lasting(HOUR);
    for number in 0..3 {
        let (pod, began) = (Pod::bare("build", number), i64::from(number) * (180 + gap));
        story.failed(began, &pod, STOCKOUT).deleted(began + 180, &pod);
    }
    story
}

#[test]
fn the_hold_runs_on_across_pods_that_are_deleted_unscheduled() {
    let outcome = check(
        &builds(10),
        &["5m fired warning zone_stockout build", "14m20s deleted zone_stockout build"],
    );
    assert_eq!(
        (outcome.incident().started_at, outcome.incident().finding.workloads[0].pods),
        (time(0), 2)
    );
    check(
        &builds(300),
        &["8m30s fired warning zone_stockout build", "24m deleted zone_stockout build"],
    );
    check(&builds(301), &[]);
}

#[test]
fn a_scheduled_pod_breaks_the_streak() {
    check(
        builds(10).scheduled(185, &Pod::bare("build", 7)).scheduled(375, &Pod::bare("build", 8)),
        &[],
    );
    check(
        builds(10).scheduled(600, &Pod::bare("build", 7)),
        &["5m fired warning zone_stockout build", "10m scheduled zone_stockout build"],
    );
}

#[test]
fn a_new_attempt_does_not_end_an_incident_and_another_cause_does() {
    let mut story = Story::lasting(30 * MINUTE);
    story.failed(0, &job(1), STOCKOUT).triggered(400, &job(1), "b");
    check(&story, &["5m fired warning zone_stockout sync"]);
    let outcome = check(
        story.failed(500, &job(1), "IP space exhausted"),
        &[
            "5m fired warning zone_stockout sync",
            "8m50s fired warning ip_space_exhausted sync",
            "8m50s superseded zone_stockout sync",
        ],
    );
    assert_eq!(
        outcome.transitions[2].superseded_by.as_ref(),
        Some(&outcome.transitions[1].incident.id)
    );
    assert!(
        outcome.transitions[2]
            .incident
            .evidence
            .iter()
            .any(|evidence| evidence.text.contains(STOCKOUT))
    );
}

#[test]
fn a_workload_may_be_in_several_incidents() {
    let mut story = Story::lasting(10 * MINUTE);
    story.refused(0, &job(1), FULL).refused(10, &job(2), SELECTOR);
    check(
        &story,
        &[
            "2m fired warning node_pool_max_reached sync",
            "2m10s fired warning node_selector_mismatch sync",
        ],
    );
}

#[test]
fn it_resolves_by_the_best_way_in_which_a_pod_left() {
    let fired = "2m fired warning node_selector_mismatch sync";
    let story =
        || Story::lasting(HOUR).refused(0, &job(1), SELECTOR).refused(0, &job(2), SELECTOR).clone();
    check(story().deleted(200, &job(1)), &[fired]);
    check(
        story().scheduled(200, &job(1)).deleted(300, &job(2)),
        &[fired, "5m scheduled node_selector_mismatch sync"],
    );
    check(
        story().deleted(200, &job(1)).scheduled(300, &job(2)),
        &[fired, "5m scheduled node_selector_mismatch sync"],
    );
    check(
        story().deleted(200, &job(1)).deleted(300, &job(2)),
        &[fired, "10m deleted node_selector_mismatch sync"],
    );
    check(
        story().deleted(200, &job(1)).deleted(300, &job(2)).refused(400, &job(3), FULL),
        &[
            fired,
            "7m10s fired warning node_pool_max_reached sync",
            "7m10s superseded node_selector_mismatch sync",
        ],
    );
}

#[test]
fn deleting_a_running_pod_or_one_that_had_a_node_is_not_giving_up() {
    let mut story = Story::lasting(HOUR);
    story
        .triggered(0, &job(1), "a")
        .deleted(60, &job(1))
        .with("/protoPayload/response/spec/nodeName", json!("node-1"));
    check(story.deleted(70, &job(2)), &[]);
}

#[test]
fn deleting_a_namespace_deletes_its_pods() {
    let mut story = Story::lasting(HOUR);
    story.refused(0, &job(1), SELECTOR);
    story.request(
        200,
        "deletecollection",
        "pods",
        "system:serviceaccount:kube-system:namespace-controller",
    );
    check(
        &story,
        &[
            "2m fired warning node_selector_mismatch sync",
            "8m20s deleted node_selector_mismatch sync",
        ],
    );
}

#[test]
fn work_that_is_deleted_while_its_node_comes_is_reported() {
    let story = |pod: &Pod| Story::lasting(HOUR).triggered(0, pod, "a").deleted(60, pod).clone();
    for pod in [job(1), Pod::bare("sync", 1), Pod::of("CronJob", "sync", 1)] {
        check(
            &story(&pod),
            &[
                "1m fired info pod_deleted_while_waiting sync",
                "6m deleted pod_deleted_while_waiting sync",
            ],
        );
    }
    check(&story(&web(1)), &[]);
    check(story(&job(1)).refused(30, &job(1), SELECTOR), &[]);
}

#[test]
fn silence_counts_only_while_the_clusters_logs_arrive() {
    let mute = "[[rule]]\nmatch = { cause = 'logs_missing' }\nmute = true";
    let story = |end| Story::lasting(end).policy(mute).refused(0, &job(1), SELECTOR).clone();
    let fired = "2m fired warning node_selector_mismatch sync";
    check(story(HOUR).heartbeats(0, HOUR), &[fired, "45m went_silent node_selector_mismatch sync"]);
    check(
        story(3 * HOUR).heartbeats(0, 30 * MINUTE).heartbeats(2 * HOUR, 3 * HOUR),
        &[fired, "2h15m went_silent node_selector_mismatch sync"],
    );
    check(&story(25 * HOUR), &[fired, "1d went_silent node_selector_mismatch sync"]);
}

#[test]
fn severity_follows_harm() {
    let story = |pod: &Pod| {
        Story::lasting(20 * MINUTE)
            .repeat(0, 20 * MINUTE, |story, at| story.refused(at, pod, SELECTOR))
            .clone()
    };
    for pod in [web(1), Pod::of("StatefulSet", "web", 0)] {
        check(
            &story(&pod),
            &[
                "2m fired warning node_selector_mismatch web",
                "15m critical node_selector_mismatch web",
            ],
        );
    }
    check(&story(&job(1)), &["2m fired warning node_selector_mismatch sync"]);
}

#[test]
fn it_turns_critical_only_on_a_recent_sign_and_in_a_transition_of_its_own() {
    let mut story = Story::lasting(30 * MINUTE);
    check(story.refused(0, &web(1), SELECTOR), &["2m fired warning node_selector_mismatch web"]);
    check(
        story.unschedulable(20 * MINUTE, &web(1), CPU),
        &["2m fired warning node_selector_mismatch web", "20m critical node_selector_mismatch web"],
    );

    let mut story = Story::lasting(MINUTE);
    story
        .refused(0, &web(1), SELECTOR)
        .with("/jsonPayload/metadata/creationTimestamp", json!(time(-HOUR).to_string()));
    let outcome = check(
        &story,
        &[
            "30s fired warning node_selector_mismatch web",
            "30s critical node_selector_mismatch web",
        ],
    );
    assert_eq!(
        outcome.transitions.iter().map(|transition| transition.sequence).collect::<Vec<_>>(),
        [1, 2]
    );
}

#[test]
fn the_id_is_a_fixed_hash_of_place_cause_workload_and_time() {
    let id = |project, cluster, pod: &Pod, at, reasons| {
        run_in_order(Story::lasting(HOUR).place(project, cluster).refused(at, pod, reasons))
            .incident()
            .id
            .clone()
    };
    let base = id("p", "shop", &web(1), 0, SELECTOR);
    assert_eq!(base, "07bf09664401f9cf");
    assert_eq!(base, id("p", "shop", &web(2), 0, SELECTOR));
    assert_eq!(id("p", "shop", &web(1), 0, FULL), id("p", "shop", &job(1), 0, FULL));
    for other in [
        id("q", "shop", &web(1), 0, SELECTOR),
        id("p", "erp", &web(1), 0, SELECTOR),
        id("p", "shop", &job(1), 0, SELECTOR),
        id("p", "shop", &web(1), 1, SELECTOR),
        id("p", "shop", &web(1), 0, FULL),
    ] {
        assert_ne!(base, other);
    }
}
