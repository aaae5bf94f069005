//! A scenario in the present: from Kafka or Pub/Sub to Alertmanager, Prometheus and a Collector.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::bus::{Bus, KafkaTopic, PubsubTopic};
use crate::rig::service::Service;
use crate::rig::{wait_for, wait_until};
use crate::services::{address, get_json, scrape, unique};
use crate::story::{self, SILENCE_IS_EXPECTED};

const SPEED: i32 = 40;
/// The default timings that the scenario meets, at that speed.
const POLICY: &str = "[policy.timing]
hold_refused = '3s'
hold_failed = '7500ms'
hold_scheduler = '15s'
hold_first_seen = '7500ms'
settle = '750ms'
scale_up_slow = '15s'
assume_scheduled = '15s'
escalate = '22500ms'
escalate_sign = '15s'
widen = '750ms'
";

#[test]
fn from_kafka_with_otlp_over_grpc() {
    check(&KafkaTopic::create(), "grpc", &address("collector_grpc"));
}

#[test]
fn from_pubsub_with_otlp_over_http() {
    check(&PubsubTopic::create(), "http/protobuf", &address("collector_http"));
}

fn check(bus: &dyn Bus, protocol: &str, collector: &str) {
    let (project, alertmanager) = (unique("live"), address("alertmanager"));
    let mut service = Service::new(&format!(
        "lateness = '1s'\n{}{POLICY}{SILENCE_IS_EXPECTED}\
         [[sink]]\ntype = 'alertmanager'\nurl = '{alertmanager}'\n\
         [telemetry]\nendpoint = '{collector}'\nprotocol = '{protocol}'\ninterval = '1s'\n",
        bus.source("live")
    ));
    service.start();
    wait_until("the source to be ready", || service.get("/readyz").0 == 200);
    let target = scrape(&mut service, &project);

    // Entries that are published ahead of their time wait for it, so a slow machine makes none late.
    let start = story::now() + SignedDuration::from_secs(8);
    let entries = story::retold(&story::scenario("quota-behind-backoff"), &project, start, SPEED);
    bus.publish(&entries);
    let pipeline = service.path("pipeline.toml");
    let replayed = story::replay(&entries, &["--pipeline", pipeline.to_str().unwrap()]);
    let expected = story::fired(replayed["incidents"].as_array().unwrap());
    let [incident] = &expected[..] else { panic!("{expected:#?}") };
    assert_eq!([&incident["cause"], &incident["resolution"]], ["quota_exceeded", "scheduled"]);

    let filter = format!("project=\"{project}\"");
    let alerts = || get_json(&format!("{alertmanager}/api/v2/alerts"), &[("filter", &filter)]);
    let alert = wait_for("Alertmanager to show the alert", || alerts().get(0).cloned());
    assert_eq!(alert["labels"]["alertname"], "quota_exceeded");
    assert_eq!(alert["labels"]["incident"], incident["id"]);
    let open = format!("sum(stallwatch_open_incidents{{instance=\"{target}\"}})");
    wait_until("Prometheus to have the open incident", || {
        query(&open) == [(String::new(), 1)].into()
    });
    wait_until("the same incidents", || story::fired(&service.list("incidents")) == expected);
    wait_until("Alertmanager to show its end", || alerts() == json!([]));

    let signals = signals_by_cause(&entries);
    let counted = format!("sum by (cause) (stallwatch_signals_total{{instance=\"{target}\"}})");
    wait_until("Prometheus to have the counts", || query(&counted) == signals);
    wait_until("the Collector to have the counts", || pushed_signals(&project) == signals);
    let classified = replayed["summary"]["classified"].as_f64().unwrap();
    wait_until("every entry", || {
        service.metric("entries_total{outcome=\"classified\"") == classified
    });
    assert_eq!(service.metric("late_signals_total"), 0.0);
    service.signal("TERM");
    assert_eq!(service.exit_code(), Some(0));
}

/// The series' values, by their `cause`.
fn query(expression: &str) -> BTreeMap<String, u64> {
    let reply =
        get_json(&format!("{}/api/v1/query", address("prometheus")), &[("query", expression)]);
    let by_cause = |series: &Value| {
        let cause = series["metric"]["cause"].as_str().unwrap_or_default();
        (cause.to_owned(), series["value"][1].as_str().unwrap().parse().unwrap())
    };
    reply["data"]["result"].as_array().unwrap().iter().map(by_cause).collect()
}

/// Counted from what `classify` prints; the scenario has no duplicates.
fn signals_by_cause(entries: &[String]) -> BTreeMap<String, u64> {
    let mut counts = BTreeMap::new();
    for line in crate::support::stallwatch(&["classify", "-"], entries.join("\n")).stdout.lines() {
        let signal: Value = serde_json::from_str(line).unwrap();
        let causes = items(&signal["reasons"]).map(|reason| reason["cause"].as_str().unwrap());
        for cause in std::collections::BTreeSet::from_iter(causes) {
            *counts.entry(cause.to_owned()).or_default() += 1;
        }
    }
    assert!(counts.contains_key("quota_exceeded") && counts.contains_key("scheduled"));
    counts
}

/// The project's counts in the last push that the Collector wrote down.
fn pushed_signals(project: &str) -> BTreeMap<String, u64> {
    let output = std::fs::read_to_string(address("collector_output")).unwrap();
    let ours = output.lines().rev().filter(|line| line.contains(project));
    let push = ours.filter_map(|line| serde_json::from_str::<Value>(line).ok()).next();
    let push = push.unwrap_or_default();
    let scopes = items(&push["resourceMetrics"]).flat_map(|it| items(&it["scopeMetrics"]));
    let metrics = scopes.flat_map(|scope| items(&scope["metrics"]));
    let signals = metrics.filter(|metric| metric["name"] == "stallwatch.signals");
    let mut counts = BTreeMap::new();
    for point in signals.flat_map(|metric| items(&metric["sum"]["dataPoints"])) {
        let cause = items(&point["attributes"]).find(|it| it["key"] == "cause").unwrap();
        let count = point["asInt"].as_str().map(|text| text.parse().unwrap());
        let count: u64 = count.or_else(|| point["asDouble"].as_u64()).unwrap();
        *counts.entry(cause["value"]["stringValue"].as_str().unwrap().into()).or_default() += count;
    }
    counts
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
