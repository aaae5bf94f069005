//! Alerts on their way to stand-ins for a webhook, PagerDuty and Slack.

use std::collections::BTreeSet;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;

use crate::rig::fleet::{self, QUOTA, Stall};
use crate::rig::receiver::{Receiver, Reply};
use crate::rig::service::{FILE_SOURCE, Service};
use crate::rig::wait_until;

const ROUTING_KEY: &str = "0123456789abcdef0123456789abcdef";

/// A sink named after its path on the receiver.
fn sink(kind: &str, receiver: &Receiver, name: &str, keys: &str) -> String {
    let url = receiver.url(&format!("/{name}"));
    let key =
        if kind == "pagerduty" { format!("routing_key = '{ROUTING_KEY}'") } else { "".into() };
    format!("[[sink]]\ntype = '{kind}'\nname = '{name}'\nurl = '{url}'\n{key}\n{keys}\n")
}

fn log_of(stalls: &[Stall]) -> Vec<String> {
    // A last entry takes the watermark past all that happens.
    let last =
        Stall { start: fleet::START + Duration::from_mins(40), minutes: 0, ..Stall::new("z", "z") };
    fleet::in_time_order(stalls.iter().chain([&last]).flat_map(Stall::entries).collect())
}

fn started(sinks: &[String], stalls: &[Stall]) -> Service {
    let mut service = Service::new(&format!("{FILE_SOURCE}{}", sinks.concat()));
    service.append("log.jsonl", &log_of(stalls));
    service.start();
    service
}

fn field<'a>(bodies: &'a [Value], name: &str) -> Vec<&'a str> {
    bodies.iter().map(|body| body[name].as_str().unwrap()).collect()
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

const LIFE: [&str; 3] = ["fired", "escalated", "resolved"];

#[test]
fn a_stockout_across_twenty_clusters_pages_once_and_is_one_digest() {
    let receiver = Receiver::start();
    let stalls: Vec<_> = (0..20)
        .map(|number| Stall {
            start: fleet::START + Duration::from_secs(number * 10),
            ..Stall::new(&format!("project-{}", number / 2), &format!("cluster-{number}"))
        })
        .collect();
    let sinks = ["pagerduty", "slack", "webhook"].map(|kind| sink(kind, &receiver, kind, ""));
    started(&sinks, &stalls).finish();

    let events = receiver.accepted("/pagerduty");
    assert_eq!(BTreeSet::from_iter(field(&events, "routing_key")), [ROUTING_KEY].into());
    let pages = BTreeSet::from_iter(field(&events, "dedup_key"));
    assert_eq!(pages, ["stallwatch/zone_stockout/us-central1"].into());
    assert_eq!(field(&events, "event_action"), [&["trigger"; 20][..], &["resolve"]].concat());
    let last = &events[19]["payload"];
    assert!(last["summary"].as_str().unwrap().starts_with("zone_stockout (20 clusters"), "{last}");
    assert_eq!(last["severity"], "critical");

    assert_eq!(receiver.accepted("/webhook").len(), 60);
    let posts = receiver.accepted("/slack");
    assert!(posts.len() <= 12 && field(&posts, "text").last().unwrap().starts_with("Digest"));
}

#[test]
fn each_team_is_told_once_of_its_own_workloads() {
    let receiver = Receiver::start();
    let stalls = [("erp", 0), ("shop", 8)].map(|(namespace, minute)| Stall {
        namespace: namespace.to_owned(),
        failure: QUOTA,
        start: fleet::START + Duration::from_mins(minute),
        ..Stall::new("p", "main")
    });
    let routes = [
        ("all", "actor = 'platform_team'"),
        ("erp", "namespace = 'erp'"),
        ("shop", "namespace = 'shop'"),
    ];
    started(&routes.map(|(name, route)| sink("slack", &receiver, name, route)), &stalls).finish();

    let news = |posts: &[Value]| -> Vec<String> {
        field(posts, "text").iter().map(|text| text.split(' ').next().unwrap().into()).collect()
    };
    assert_eq!(news(&receiver.accepted("/all")), ["Firing", "Escalated", "Resolved"]);
    for (team, other) in [("erp", "shop"), ("shop", "erp")] {
        let posts = receiver.accepted(&format!("/{team}"));
        assert_eq!(news(&posts), ["Firing", "Resolved"]);
        for post in posts.iter().map(Value::to_string) {
            assert!(post.contains(&format!("{team}/web")) && !post.contains(other), "{post}");
        }
    }
}

#[test]
fn failing_sinks_delay_no_other_and_get_everything_in_order() {
    let (receiver, mut down) = (Receiver::start(), Receiver::down());
    let mut seen = BTreeSet::new();
    receiver.reply_with(move |request| {
        let is_first_try = seen.insert((request.path.clone(), request.body.clone()));
        match request.path.as_str() {
            "/broken" if is_first_try => Reply::Status(500),
            "/busy" if is_first_try => Reply::SlowDown(1),
            "/mute" if is_first_try => Reply::Hang,
            _ => Reply::Accept,
        }
    });
    let paths = ["broken", "busy", "mute", "sound"];
    let mut sinks = paths.map(|name| sink("webhook", &receiver, name, "timeout = '2s'")).to_vec();
    sinks.push(sink("webhook", &down, "down", ""));
    let mut service = started(&sinks, &[Stall::new("p", "main")]);

    for path in paths.map(|name| format!("/{name}")) {
        wait_until(&path, || receiver.accepted(&path).len() >= 3);
        let mut alerts = receiver.accepted(&path);
        alerts.dedup();
        assert_eq!(field(&alerts, "change"), LIFE);
    }
    let busy = receiver.requests("/busy");
    assert!(busy[1].at - busy[0].at >= Duration::from_secs(1), "it came before Retry-After");
    assert_eq!(busy[0].header("webhook-id"), busy[1].header("webhook-id"));
    wait_until("the gauge", || service.metric(r#"outbox_depth{sink="down"}"#) == 3.0);

    // What waits for a sink outlives the process.
    service.kill();
    down.come_up();
    service.start();
    service.finish();
    assert_eq!(field(&down.accepted("/down"), "change"), LIFE);
}

#[test]
fn a_refusal_is_parked_listed_and_sent_again_and_shows_no_secret() {
    let receiver = Receiver::start();
    receiver.reply_with(|_| Reply::Status(404));
    let url = receiver.url("/hunter2");
    let table = "[[sink]]\ntype = 'webhook'\nurl_file = 'url'\nsecret_file = 'secret'";
    let mut service = Service::new(&format!("{FILE_SOURCE}{table}"));
    service.append("url", &[&url]);
    service.append("secret", &[format!("whsec_{}", BASE64_STANDARD.encode([7; 32]))]);
    service.append("log.jsonl", &log_of(&[Stall::new("p", "main")]));
    service.start();

    wait_until("a refusal", || !receiver.requests("/hunter2").is_empty());
    let parked = |arguments: &[&str]| {
        let output = service.run_beside(&[&["parked", "pipeline.toml"], arguments].concat());
        assert!(output.status.success(), "{}", text(&output.stderr));
        text(&output.stdout).to_owned()
    };
    wait_until("three parked alerts", || parked(&["--format", "json"]).lines().count() == 3);
    let list = parked(&[]);
    assert!(list.contains("404 Not Found") && service.log().contains("stallwatch parked"));
    assert!(!list.contains("hunter2") && !service.log().contains("hunter2"));

    receiver.reply_with(|_| Reply::Accept);
    parked(&["--resend"]);
    wait_until("the alerts", || receiver.accepted("/hunter2").len() == 3);
    assert_eq!(field(&receiver.accepted("/hunter2"), "change"), LIFE);
    assert_eq!(parked(&["--format", "json"]), "");

    for request in receiver.requests("/hunter2") {
        let (id, timestamp) = (request.header("webhook-id"), request.header("webhook-timestamp"));
        let signer = Hmac::<sha2::Sha256>::new_from_slice(&[7; 32]).unwrap();
        let signature = request.header("webhook-signature").strip_prefix("v1,").unwrap();
        let signed = signer.chain_update(format!("{id}.{timestamp}.{}", request.body));
        signed.verify_slice(&BASE64_STANDARD.decode(signature).unwrap()).unwrap();
    }
}

#[test]
fn check_probes_without_sending_and_proves_each_route_when_asked() {
    let (receiver, down) = (Receiver::start(), Receiver::down());
    let kinds = ["pagerduty", "slack", "webhook"];
    let sinks = kinds.map(|kind| sink(kind, &receiver, kind, "severity = 'critical'")).concat();
    let service = Service::new(&format!("{FILE_SOURCE}{sinks}"));
    let sent = || kinds.map(|kind| receiver.requests(&format!("/{kind}")).len());

    let output = service.run_beside(&["check", "pipeline.toml", "--connect"]);
    let said = [text(&output.stdout), text(&output.stderr)].concat();
    assert!(output.status.success() && said.contains("no route takes warning or info"), "{said}");
    assert_eq!(sent(), [0; 3]);

    assert!(service.run_beside(&["check", "pipeline.toml", "--send-test"]).status.success());
    assert_eq!(sent(), [2; 3]);
    assert_eq!(field(&receiver.accepted("/pagerduty"), "event_action"), ["trigger", "resolve"]);

    service.configure(&format!("{FILE_SOURCE}{}", sink("slack", &down, "gone", "")));
    let output = service.run_beside(&["check", "pipeline.toml", "--send-test"]);
    let said = [text(&output.stdout), text(&output.stderr)].concat();
    assert!(
        output.status.code() == Some(1) && said.contains("`gone`: cannot be reached"),
        "{said}"
    );
}

#[test]
fn a_second_service_on_the_same_state_file_is_refused() {
    let receiver = Receiver::start();
    let mut first = started(&[sink("webhook", &receiver, "hook", "")], &[Stall::new("p", "main")]);
    wait_until("the alerts", || receiver.accepted("/hook").len() == 3);
    let second = first.run_beside(&["run", "pipeline.toml"]);
    assert_eq!(second.status.code(), Some(1));
    assert!(text(&second.stderr).contains("state.db is in use by another stallwatch"));
    first.finish();
    assert_eq!(field(&receiver.accepted("/hook"), "change"), LIFE);
}

#[test]
fn invalid_entries_are_kept_as_dead_letters() {
    let tables = "[dead_letter]\ntype = 'file'\npath = 'dead.jsonl'\n[[sink]]\ntype = 'stdout'";
    let mut service = Service::new(&format!("{FILE_SOURCE}{tables}"));
    let log = log_of(&[]);
    service.append("log.jsonl", &[&log[0], "no JSON", &log[1][..200], &log[1]]);
    service.start();
    service.finish();
    let letters = service.read("dead.jsonl");
    assert_eq!(field(&letters, "text"), ["no JSON", &log[1][..200]]);
    assert_eq!(field(&letters, "location"), ["log.jsonl line 2", "log.jsonl line 3"]);
    assert!(field(&letters, "cause").iter().all(|cause| !cause.is_empty()));
}

#[test]
fn a_closed_pipe_ends_the_demo_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut demo = crate::support::command();
    let output = demo.args(["run", "pipelines/demo.toml"]).stdout(writer).output().unwrap();
    assert!(output.status.success() && !text(&output.stderr).contains("error"), "{output:?}");
}

#[test]
fn a_changed_route_applies_without_a_restart_and_a_new_sink_does_not() {
    let receiver = Receiver::start();
    let pipeline = |keys| format!("{FILE_SOURCE}{}", sink("webhook", &receiver, "hook", keys));
    let mut service = Service::new(&pipeline("project = 'other'"));
    service.start();
    service.get("/livez");
    service.configure(&format!("{}[[sink]]\ntype = 'stdout'", pipeline("")));
    wait_until("the refusal", || service.log().contains("`stdout`: it is new"));
    service.configure(&pipeline("project = 'p'"));
    wait_until("the reload", || service.log().contains("reloaded the policy"));

    service.write_input(&log_of(&[Stall::new("p", "main"), Stall::new("other", "main")]));
    service.finish();
    assert_eq!(field(&receiver.accepted("/hook"), "project"), ["p"; 3]);
}

#[test]
fn sighup_reloads_the_policy_and_a_wrong_one_leaves_the_old_in_force() {
    let receiver = Receiver::start();
    let pipeline = |rule: &str| {
        format!("{FILE_SOURCE}{}[[policy.rule]]\n{rule}\n", sink("webhook", &receiver, "hook", ""))
    };
    let mut service = Service::new(&pipeline("match = { project = 'p' }\nmute = true"));
    service.start();
    service.get("/livez");
    service.signal("HUP");
    wait_until("a reload of the unchanged file", || service.log().contains("reloaded"));
    service.configure(&pipeline("match = { project = 'other' }\nmute = true"));
    wait_until("the second reload", || service.log().matches("reloaded").count() == 2);
    service.configure(&pipeline("match = { project = 'p' }\nmuet = true"));
    wait_until("the refusal", || service.log().contains("unknown key `muet`"));

    service.write_input(&log_of(&[Stall::new("p", "main"), Stall::new("other", "main")]));
    service.finish();
    assert_eq!(field(&receiver.accepted("/hook"), "project"), ["p"; 3]);
}

/// The service exits with 1 if stopping takes it more than 8 s.
#[test]
fn sigterm_does_not_wait_for_a_sink_that_hangs() {
    let receiver = Receiver::start();
    receiver.reply_with(|_| Reply::Hang);
    let hook = sink("webhook", &receiver, "hook", "timeout = '10m'");
    let mut service = started(&[hook], &[Stall::new("p", "main")]);
    wait_until("the first alert", || !receiver.requests("/hook").is_empty());
    service.signal("TERM");
    assert_eq!(service.exit_code(), Some(0));
    assert!(service.log().contains("not yet delivered"));

    receiver.reply_with(|_| Reply::Accept);
    service.start();
    service.finish();
    assert_eq!(field(&receiver.accepted("/hook"), "change"), LIFE);
}
