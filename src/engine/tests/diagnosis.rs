//! The diagnosis table, row by row, and which pod a sign is about.

use serde_json::json;

use super::story::*;
use super::{check, run_in_order};
use crate::model::{Cause, Fact, Mode};

const QUOTA: &str = "GCE quota exceeded";

fn nap(id: &str) -> serde_json::Value {
    json!({"napFailureReasons": [message(&format!("no.scale.up.nap.pod.{id}"), &["us-central1-a"])]})
}

#[test]
fn a_request_is_silent_until_it_is_slow() {
    let mut story = Story::lasting(11 * MINUTE);
    story.unschedulable(0, &web(1), CPU).triggered(10, &web(1), "a").triggered(310, &web(1), "a");
    check(&story, &["10m10s fired warning scale_up_slow web"]);
}

#[test]
fn slowness_counts_from_the_first_request_since_a_failure_or_refusal() {
    let mut story = Story::lasting(13 * MINUTE);
    story.triggered(0, &web(1), "a");
    check(
        story.clone().failed(60, &web(1), QUOTA).triggered(120, &web(1), "b"),
        &["12m fired warning scale_up_slow web"],
    );
    check(
        story.refused(60, &web(1), CPU).triggered(70, &web(1), "b"),
        &["11m10s fired warning scale_up_slow web"],
    );
}

#[test]
fn a_retry_after_a_failure_that_fired_is_not_slow() {
    let job = Pod::of("Job", "sync", 1);
    let mut story = Story::lasting(30 * MINUTE);
    story.triggered(0, &job, "a").failed(30, &job, QUOTA).triggered(6 * MINUTE, &job, "a");
    check(&story, &["5m fired warning quota_exceeded sync"]);
}

#[test]
fn within_a_second_failure_beats_request_which_beats_refusal() {
    let mut story = Story::lasting(6 * MINUTE);
    story
        .refused(0, &web(1), SELECTOR)
        .with("/timestamp", json!("2026-03-01T10:00:00.9Z"))
        .triggered(0, &web(1), "a");
    check(&story, &[]);
    story
        .decision(0, "d", "a", &[&web(1)])
        .with("/timestamp", json!("2026-03-01T10:00:00.8Z"))
        .failed(0, &web(1), QUOTA);
    check(&story, &["5m fired warning quota_exceeded web"]);
}

#[test]
fn each_refusal_has_its_verdict_and_hold() {
    let taint = "9 node(s) had untolerated taint {gpu: yes}";
    for (reasons, verdict) in [
        (
            "1 max node group size reached, 1 pod has unbound immediate PersistentVolumeClaims",
            "2m fired warning volume_claim_unbound",
        ),
        (
            &format!("{BACKOFF}, 1 persistentvolumeclaim \"data\" not found"),
            "2m fired warning volume_claim_missing",
        ),
        (
            &format!("{BACKOFF}, 1 max cluster cpu, memory limit reached"),
            "2m fired warning cluster_limit_reached",
        ),
        (
            &format!("{BACKOFF}, 1 skipped due to capacity constraints"),
            "5m fired warning zone_stockout",
        ),
        (&format!("{BACKOFF}, 3 max node group size reached"), "5m fired warning scale_up_backoff"),
        (
            &format!("{SELECTOR}, 1 not ready for scale-up, 1 max node group size reached"),
            "2m fired warning node_pool_max_reached",
        ),
        (&format!("{SELECTOR}, 1 not ready for scale-up"), "2m fired warning node_pool_not_ready"),
        (&format!("{taint}, {SELECTOR}"), "2m fired warning node_selector_mismatch"),
        (&format!("{taint}, {SELECTOR}, 1 Insufficient memory"), "2m fired warning pod_too_large"),
        (
            &format!("{CPU}, 1 node(s) had volume node affinity conflict"),
            "2m fired warning volume_node_affinity_conflict",
        ),
        ("3 were too far from the moon", "5m fired warning unknown"),
        ("", "10m fired warning insufficient_cpu"),
    ] {
        let mut story = Story::lasting(11 * MINUTE);
        check(
            story.unschedulable(0, &web(1), CPU).refused(8, &web(1), reasons),
            &[&format!("{verdict} web")],
        );
    }
}

#[test]
fn the_scheduler_alone_gives_the_check_that_got_furthest() {
    for (reasons, verdict) in [
        ("8 node(s) were unschedulable, 1 node(s) had untolerated taint(s)", "untolerated_taint"),
        (
            &format!("{SELECTOR}, 1 node(s) didn't have free ports for the requested pod ports"),
            "host_port_conflict",
        ),
        (&format!("{CPU}, 3 Insufficient memory"), "insufficient_memory"),
        (&format!("2 Insufficient memory, {CPU}"), "insufficient_cpu"),
        (
            &format!("{CPU}, 1 node(s) didn't match pod topology spread constraints"),
            "topology_spread_unsatisfied",
        ),
        (
            "1 node(s) didn't match pod anti-affinity rules, 1 cannot allocate all claims",
            "device_claim_unsatisfied",
        ),
        (
            &format!("{SELECTOR}. preemption: 0/9 nodes are available: {CPU}"),
            "node_selector_mismatch",
        ),
        ("9 were too far from the moon", "unknown"),
    ] {
        check(
            Story::lasting(11 * MINUTE).unschedulable(0, &web(1), reasons),
            &[&format!("10m fired warning {verdict} web")],
        );
    }
}

#[test]
fn an_old_pod_is_watched_for_five_minutes_before_the_scheduler_alone_is_believed() {
    let job = Pod::of("Job", "sync", 1);
    let mut story = Story::lasting(6 * MINUTE);
    story
        .unschedulable(0, &job, CPU)
        .with("/jsonPayload/metadata/creationTimestamp", json!(time(-HOUR).to_string()));
    assert_eq!(
        check(&story, &["5m fired warning insufficient_cpu sync"]).incident().started_at,
        time(-HOUR)
    );
    check(story.refused(60, &job, SELECTOR), &["1m30s fired warning node_selector_mismatch sync"]);
}

#[test]
fn auto_provisioning_reasons() {
    let disabled = json!({"napFailureReason": message("no.scale.up.nap.disabled", &[])});
    let story = || Story::lasting(11 * MINUTE).unschedulable(0, &web(1), CPU).clone();
    let invalid = nap("machine.family.unknown");
    check(
        story().no_scale_up(5, &web(1), skipped("a", "max node group size reached"), invalid),
        &["2m fired warning node_request_invalid web"],
    );
    check(
        story().no_scale_up(5, &web(1), json!({}), nap("zonal.resources.exceeded")),
        &["5m fired warning auto_provisioning_blocked web"],
    );
    check(
        story().no_scale_up(5, &web(1), disabled, json!({})),
        &["10m fired warning insufficient_cpu web"],
    );
    let paused = json!({"reason": message("no.scale.up.in.backoff", &[])});
    check(
        story().triggered(5, &web(1), "a").no_scale_up(20, &web(1), paused, json!({})),
        &["10m5s fired warning scale_up_slow web"],
    );
}

#[test]
fn backoff_is_explained_by_the_pods_failure_then_its_groups_then_the_clusters() {
    let mut story = Story::lasting(6 * MINUTE);
    story.error(-900, "x", "ip.space.exhausted", "a").error(-600, "y", "out.of.resources", "b");
    check(story.refused(0, &web(1), BACKOFF), &["5m fired warning zone_stockout inferred web"]);
    story.no_scale_up(2, &web(1), skipped("a", "in backoff after failed scale-up"), json!({}));
    check(&story, &["5m fired warning ip_space_exhausted web"]);
    check(story.failed(-60, &web(1), QUOTA), &["4m fired warning quota_exceeded web"]);
}

#[test]
fn a_failure_explains_for_three_hours() {
    let story =
        |age: i64| Story::lasting(6 * MINUTE).error(-age, "x", "quota.exceeded", "a").clone();
    check(
        story(3 * HOUR).refused(0, &web(1), BACKOFF),
        &["5m fired warning quota_exceeded inferred web"],
    );
    check(
        story(3 * HOUR + 1).refused(0, &web(1), BACKOFF),
        &["5m fired warning scale_up_backoff web"],
    );
    check(
        story(HOUR).no_scale_up(0, &web(1), json!({}), nap("zonal.resources.exceeded")),
        &["5m fired warning quota_exceeded inferred web"],
    );
    check(
        story(HOUR).refused(0, &web(1), SELECTOR),
        &["2m fired warning node_selector_mismatch web"],
    );
}

#[test]
fn a_refusal_with_its_reasons_throttled_away_does_not_hide_the_failure() {
    let mut story = Story::lasting(11 * MINUTE);
    story.unschedulable(0, &web(1), CPU).failed(40, &web(1), QUOTA).no_scale_up(
        50,
        &web(1),
        json!({}),
        json!({}),
    );
    check(&story, &["5m fired warning quota_exceeded web"]);
}

#[test]
fn refusals_merge_within_ten_minutes_and_since_the_latest_request() {
    let job = Pod::of("Job", "sync", 1);
    let mut story = Story::lasting(12 * MINUTE);
    story.refused(0, &job, "1 max node group size reached");
    check(
        story.clone().refused(600, &job, SELECTOR),
        &["2m fired warning node_pool_max_reached sync"],
    );
    check(
        story.clone().refused(601, &job, SELECTOR),
        &[
            "2m fired warning node_pool_max_reached sync",
            "10m31s fired warning node_selector_mismatch sync",
            "10m31s superseded node_pool_max_reached sync",
        ],
    );
    check(
        story.triggered(10, &job, "a").refused(20, &job, SELECTOR),
        &["2m fired warning node_selector_mismatch sync"],
    );
}

#[test]
fn a_pod_groups_refusal_applies_to_every_pending_pod_of_its_controller() {
    let pods = [1, 2, 3].map(|number| Pod::of("Job", "sync", number).unlabelled());
    let mut story = Story::lasting(3 * MINUTE);
    for pod in pods.iter().chain([&Pod::of("Job", "sync-v2", 1).unlabelled(), &web(1)]) {
        story.unschedulable(0, pod, CPU);
    }
    story.no_scale_up(5, &pods[0], skipped("builders", "max node group size reached"), json!({}));
    let outcome = check(&story, &["2m fired warning node_pool_max_reached sync"]);
    let held = &outcome.incident().finding.workloads[0];
    assert_eq!((held.workload.kind.as_str(), held.pods), ("Job", 3));
    assert_eq!(outcome.facts(Fact::NodePool), ["builders"]);

    let mut story = Story::lasting(3 * MINUTE);
    story.unschedulable(0, &web(1), CPU).unschedulable(
        0,
        &Pod::of_replica_set("web", "7f9c6d5b44", 1),
        CPU,
    );
    story.no_scale_up(5, &web(1), skipped("a", "max node group size reached"), json!({}));
    assert_eq!(run_in_order(&story).incident().finding.workloads[0].pods, 1);
}

#[test]
fn a_result_reaches_the_pods_of_its_decision_named_or_not() {
    let other = Pod::of_deployment("api", 1);
    let mut story = Story::lasting(6 * MINUTE);
    story
        .triggered(0, &other, "a")
        .triggered(0, &Pod::of_deployment("elsewhere", 1), "b")
        .decision(0, "d", "a", &[&web(1)]);
    story.with("/jsonPayload/decision/scaleUp/triggeringPodsTotalCount", json!(51)).error(
        40,
        "d",
        "out.of.resources",
        "a",
    );
    let outcome = check(&story, &["5m fired warning zone_stockout api,web"]);
    assert_eq!(
        (outcome.facts(Fact::Zone), outcome.facts(Fact::NodePool)),
        (vec!["us-central1-a"], vec!["a"])
    );

    check(
        Story::lasting(6 * MINUTE).triggered(0, &web(1), "a").error(
            40,
            "unlogged",
            "brand.new",
            "a",
        ),
        &["5m fired warning scale_up_error web"],
    );
}

#[test]
fn a_compute_error_names_the_quota_whenever_it_comes() {
    for at in [20, 8 * MINUTE] {
        let mut story = Story::lasting(9 * MINUTE);
        story
            .decision(0, "d", "a", &[&web(1)])
            .error(40, "d", "quota.exceeded", "a")
            .quota_error(at, "a");
        let outcome = check(&story, &["5m fired warning quota_exceeded web"]);
        let facts = [Fact::Quota, Fact::QuotaLimit, Fact::Region].map(|fact| outcome.facts(fact));
        assert_eq!(facts, [["SSD_TOTAL_GB"], ["24"], ["us-central1"]]);
    }
    let mut story = Story::lasting(9 * MINUTE);
    story
        .decision(0, "d", "a", &[&web(1)])
        .error(40, "d", "quota.exceeded", "a")
        .quota_error(20, "another");
    assert!(run_in_order(&story).facts(Fact::Quota).is_empty());
}

#[test]
fn a_successful_result_ends_the_request() {
    let mut story = Story::lasting(HOUR);
    story
        .unschedulable(0, &web(1), CPU)
        .decision(5, "d", "a", &[&web(1)])
        .triggered(6, &web(1), "a")
        .success(120, "d");
    assert!(check(&story, &[]).open.is_empty());
    story.end = 11 * MINUTE;
    check(
        story.unschedulable(130, &web(1), SELECTOR),
        &["10m fired warning node_selector_mismatch web"],
    );
}

#[test]
fn a_pod_that_gives_no_sign_after_its_nodes_came_was_scheduled_as_of_then() {
    let mut story = Story::lasting(17 * MINUTE);
    story.failed(0, &web(1), QUOTA).decision(330, "d", "a", &[&web(1)]).success(420, "d");
    check(&story, &["5m fired warning quota_exceeded web", "7m scheduled quota_exceeded web"]);
    story.end -= 1;
    check(&story, &["5m fired warning quota_exceeded web"]);
}

#[test]
fn an_ended_pod_stays_ended_but_its_name_may_return() {
    let pod = Pod::of("StatefulSet", "db", 0);
    let story =
        || Story::lasting(10 * MINUTE).unschedulable(0, &pod, CPU).scheduled(20, &pod).clone();
    let full = || skipped("a", "max node group size reached");
    check(story().refused(200, &pod, SELECTOR), &[]);
    check(story().no_scale_up(80, &pod, full(), json!({})), &[]);
    check(
        story().no_scale_up(81, &pod, full(), json!({})),
        &["3m21s fired warning node_pool_max_reached db"],
    );
    let reborn = Pod { uid: "second".into(), ..pod.clone() };
    check(
        story().refused(30, &reborn, SELECTOR).deleted(31, &pod),
        &["2m30s fired warning node_selector_mismatch db"],
    );
}

#[test]
fn system_pods_may_wait_for_a_first_node() {
    for (namespace, expected) in
        [("kube-system", 0), ("gke-gmp-system", 0), ("gmp-public", 0), ("shop", 1)]
    {
        let pod = Pod { namespace: namespace.into(), ..web(1) };
        let mut story = Story::lasting(11 * MINUTE);
        story.pod_event(0, &pod, "FailedScheduling", "no nodes available to schedule pods");
        assert_eq!(run_in_order(&story).open.len(), expected, "{namespace}");
    }
}

#[test]
fn placeholders_never_fire() {
    let story = || Story::lasting(HOUR).refused(1, &web(1), SELECTOR).clone();
    check(story().created(0, &web(1), json!({"priority": -5, "containers": []})), &[]);
    check(story().policy("[[rule]]\nmatch = { workload = 'web' }\nplaceholder = true"), &[]);
}

#[test]
fn deliberate_waiting_is_silent_and_a_broken_provisioning_request_is_not() {
    let job = Pod::of("Job", "train", 1);
    let event = |reason, state| {
        let text = format!(
            "Unschedulable pod ignored in scale-up loop, because it's consuming ProvisioningRequest shop/gpus that {state}."
        );
        Story::lasting(30 * MINUTE)
            .unschedulable(0, &job, CPU)
            .pod_event(5, &job, reason, &text)
            .clone()
    };
    check(event("IgnoredInScaleUp", "is in Accepted state").deleted(20 * MINUTE, &job), &[]);
    check(
        &event("MissingProvisioningRequest", "does not exist"),
        &["2m fired warning node_request_invalid train"],
    );
    check(
        &event("FailedProvisioningRequest", "is in Failed state"),
        &["5m fired warning scale_up_error train"],
    );

    let flex =
        json!({"nodeSelector": {"cloud.google.com/gke-flex-start": "true"}, "containers": []});
    check(Story::lasting(30 * MINUTE).created(0, &job, flex).triggered(5, &job, "a"), &[]);
}

#[test]
fn a_limit_comes_with_who_set_it_and_a_failed_change_is_taken_back() {
    let limits = |cpu| json!({"update": {"desiredClusterAutoscaling": {"resourceLimits": [{"resourceType": "cpu", "maximum": cpu}]}}});
    let mut story = Story::lasting(3 * MINUTE);
    story.gke_api(-600, "UpdateCluster", limits("5")).gke_api(-300, "UpdateCluster", limits("50"));
    story
        .gke_api(-290, "UpdateCluster", json!(null))
        .with("/operation", json!({"id": "op-300", "last": true}))
        .denied("no");
    let outcome = check(
        story.refused(0, &web(1), "1 max cluster cpu limit reached"),
        &["2m fired warning cluster_limit_reached web"],
    );
    let facts = [Fact::ClusterLimit, Fact::SetBy, Fact::SetAt].map(|fact| outcome.facts(fact));
    assert_eq!(facts, [["cpu=5"], ["ops@example.com"], ["2026-03-01T09:50:00Z"]]);
}

#[test]
fn the_other_reasons_and_the_clusters_mode_stay_in_the_alert() {
    let mut story = Story::lasting(3 * MINUTE);
    story.refused(0, &web(1), &format!("{SELECTOR}, 1 max node group size reached"));
    let finding = run_in_order(&story).incident().finding.clone();
    let causes: Vec<Cause> = finding.reasons.iter().map(|reason| reason.cause).collect();
    assert_eq!(
        (causes, finding.mode),
        (vec![Cause::NodePoolMaxReached, Cause::NodeSelectorMismatch], Mode::Unknown)
    );
    story.pod_event(
        0,
        &web(2),
        "Scheduled",
        "Successfully assigned shop/x to gk3-shop-pool-1-0a1b2c3d-h1ms",
    );
    assert_eq!(run_in_order(&story).incident().finding.mode, Mode::Autopilot);
}
