//! What one project's alerts learn from the whole fleet's scale-ups, in `replay` and in the service.

use serde_json::{Value, json};

use crate::rig::service::{FILE_SOURCE, Service};
use crate::rig::wait_until;
use crate::rig::week::{App, Log};
use crate::support::stallwatch;

const CAPACITY: &str = "In the hour to 10:20 UTC, with the machine type not known: us-central1-a \
    failed 3 times in 2 clusters; us-central1-c delivered 9 min ago (only a hint: another pool, \
    whose machines may differ).";

/// What other clusters have seen, and then a stockout and a quota.
fn log() -> Log {
    let (mut log, other) = (Log::default(), App("q", "batch", "", ""));
    log.scale_up(0, other, 'a', 1, Some("out.of.resources"));
    log.scale_up(300, other, 'a', 1, Some("out.of.resources"));
    log.scale_up(640, other, 'c', 40, None);
    log.write(840, App("p", "shop", "front", "web"), "", json!({"cpu": "8"}));
    log.outage((900, 500), App("p", "shop", "front", "web"), &[1], 1, "out.of.resources");
    log.outage((900, 500), App("q", "lab", "ml", "train"), &[1], 1, "quota.exceeded");
    log
}

#[track_caller]
fn assert_told(incidents: &[Value]) {
    let of = |cause: &str| incidents.iter().find(|it| it["cause"] == cause).unwrap();
    assert_eq!(of("zone_stockout")["capacity"], CAPACITY);
    assert_eq!(of("zone_stockout")["changes"][0]["by"], "dev@example.com");
    assert_eq!(
        of("quota_exceeded")["changes"],
        json!([{
            "time": "2026-03-01T10:10:50Z", "kind": "neighbour", "by": "batch",
            "text": "in the same project and region, cluster batch added 40 nodes to main",
        }])
    );
}

fn rows(capacity: &Value) -> Vec<String> {
    let row = |it: &Value| {
        format!("{} {} {} {}", it["zone"], it["delivered"], it["stockouts"], it["other_failures"])
    };
    capacity.as_array().unwrap().iter().map(row).collect()
}

const ROWS: [&str; 2] = [r#""us-central1-a" 0 3 1"#, r#""us-central1-c" 1 0 0"#];

#[test]
fn a_replay_says_where_capacity_was_and_what_changed() {
    let json = stallwatch(&["replay", "-", "--format=json"], log().text()).json();
    assert_told(json["incidents"].as_array().unwrap());
    assert_eq!(rows(&json["capacity"]), ROWS);
    let totals = &json["totals"];
    assert_eq!(
        (&totals["scale_ups_succeeded"], &totals["scale_ups_failed"]),
        (&json!(1), &json!(4))
    );
    assert_eq!(totals["pending_pod_seconds"]["zone_stockout"], 470);
    assert_eq!(totals["time_to_schedule"]["max_seconds"], 500);
    assert_eq!(json["scale_ups"][2]["groups"][0]["zone"], "us-central1-c");

    let text = stallwatch(&["replay", "-"], log().text()).stdout;
    assert!(text.contains(&format!("  Capacity  {CAPACITY}\n")), "{text}");
    assert!(
        text.contains("  Changed   1m before it began, dev@example.com wrote Deployment front/web")
    );
    let markdown = stallwatch(&["replay", "-", "--format=markdown"], log().text()).stdout;
    assert!(markdown.contains("|us-central1-c|not known, pool main|1|0|"), "{markdown}");
}

#[test]
fn the_totals_are_the_same_when_a_report_keeps_clusters_apart() {
    let folder = tempfile::tempdir().unwrap();
    let report = folder.path().join("report.html");
    let replay = |flags: &[&str]| {
        stallwatch(&[&["replay", "-", "--format=json"], flags].concat(), log().text()).json()
    };
    assert_eq!(replay(&[]), replay(&["--report", report.to_str().unwrap()]));
}

#[test]
fn the_service_knows_it_from_its_store_after_a_restart() {
    let mut service =
        Service::new(&format!("{FILE_SOURCE}[[sink]]\ntype = 'file'\npath = 'alerts.jsonl'\n"));
    let lines = log().lines();
    let (earlier, later) = lines.split_at(6);
    service.append("log.jsonl", earlier);
    service.start();
    service.finish();
    service.append("log.jsonl", later);
    service.start();
    wait_until("both incidents", || service.list("incidents").len() == 2);

    let (status, body) = service.get("/api/v1/capacity?region=us-central1");
    assert_eq!(status, 200);
    assert_eq!(rows(&serde_json::from_str::<Value>(&body).unwrap()["capacity"]), ROWS);
    assert!(!service.get("/api/v1/capacity?region=europe-west1").1.contains("us-central1"));
    assert_eq!(service.get("/api/v1/capacity?zone=a").0, 400);
    assert!(service.get("/").1.contains("Where capacity is"));
    service.finish();
    assert_told(&service.read("alerts.jsonl"));
}
