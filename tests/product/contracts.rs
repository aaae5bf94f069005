//! Every scenario's alerts, against stand-ins that refuse what PagerDuty and Slack say they refuse.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::rig::fleet::{self, Stall};
use crate::rig::receiver::{Receiver, Reply, Request};
use crate::rig::service::{FILE_SOURCE, Service};

const HOSTILE: &str = "<!channel>\u{1b}[2J";

fn is_text(value: &Value, most: usize) -> bool {
    value.as_str().is_some_and(|text| (1..=most).contains(&text.chars().count()))
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn pagerduty_takes(request: &Request) -> bool {
    let event = request.json();
    let payload = &event["payload"];
    let is_trigger = event["event_action"] == "trigger"
        && is_text(&payload["summary"], 1_024)
        && is_text(&payload["source"], 255)
        && ["critical", "error", "warning", "info"].iter().any(|it| payload["severity"] == *it)
        && payload["timestamp"].as_str().is_some_and(|it| it.parse::<jiff::Timestamp>().is_ok())
        && payload["custom_details"].is_object()
        && items(&event["links"]).iter().all(|link| link["href"].is_string());
    request.body.len() <= 512_000
        && event["routing_key"].as_str().is_some_and(|key| key.len() == 32)
        && is_text(&event["dedup_key"], 255)
        && (is_trigger || event["event_action"] == "resolve")
}

fn slack_takes(request: &Request) -> bool {
    let message = request.json();
    let is_block = |block: &Value| match block["type"].as_str() {
        Some("header") => {
            block["text"]["type"] == "plain_text" && is_text(&block["text"]["text"], 150)
        }
        Some("section") => is_text(&block["text"]["text"], 3_000),
        Some("context") => {
            let elements = items(&block["elements"]);
            (1..=10).contains(&elements.len())
                && elements.iter().all(|element| is_text(&element["text"], 3_000))
        }
        _ => false,
    };
    let blocks = items(&message["blocks"]);
    is_text(&message["text"], 4_000) && blocks.len() <= 50 && blocks.iter().all(is_block)
}

#[test]
fn every_alert_keeps_to_the_contracts_and_log_text_stays_text() {
    let receiver = Receiver::start();
    receiver.reply_with(|request| match request.path.as_str() {
        _ if request.header("content-type") != "application/json" => Reply::Status(400),
        "/pagerduty" if pagerduty_takes(request) => Reply::Status(202),
        "/slack" if slack_takes(request) => Reply::Accept,
        _ => Reply::Status(400),
    });
    let (pagerduty, slack, key) =
        (receiver.url("/pagerduty"), receiver.url("/slack"), "k".repeat(32));
    let mut tables = format!(
        "{FILE_SOURCE}[[sink]]\ntype = 'stdout'\n[[sink]]\ntype = 'pagerduty'\nurl = '{pagerduty}'\n\
         routing_key = '{key}'\nseverity = ['info', 'warning', 'critical']\n"
    );
    // A channel for each project gets notices, and one for all of them gets a digest.
    for project in (0..14).map(|n| format!("example-{n}")).chain(["hostile".into(), "*".into()]) {
        tables += &format!("[[sink]]\ntype = 'slack'\nurl = '{slack}'\nproject = '{project}'\n");
    }
    let mut service = Service::new(&tables);
    let hostile = Stall { namespace: HOSTILE.repeat(40), ..Stall::new("hostile", HOSTILE) };
    service.append(
        "log.jsonl",
        &fleet::in_time_order([fleet::mixed(0, 0), hostile.entries()].concat()),
    );
    service.start();
    service.finish();

    let mut open_pages = BTreeSet::new();
    for request in receiver.requests("/pagerduty") {
        assert_eq!(request.reply, Reply::Status(202), "{}", request.body);
        let event = request.json();
        if event["event_action"] == "trigger" {
            open_pages.insert(event["dedup_key"].to_string());
        } else {
            assert!(open_pages.remove(&event["dedup_key"].to_string()), "{event}");
        }
    }
    assert!(!open_pages.is_empty());
    let posts = receiver.requests("/slack");
    assert!(posts.iter().all(|post| post.reply == Reply::Accept));
    let posts = String::from_iter(posts.into_iter().map(|post| post.body));
    assert!(posts.contains("Digest") && posts.contains("warden_reapply_denied in"));
    assert!(
        posts.contains("&lt;!channel&gt;") && !posts.contains("<!") && !posts.contains("u001b[")
    );
    let printed = std::fs::read_to_string(service.path("stdout.log")).unwrap();
    assert!(printed.contains("<!channel>") && !(printed + &service.log()).contains('\u{1b}'));
}
