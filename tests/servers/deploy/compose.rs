//! The Compose file, and what it would run, without a Docker engine.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Child, Command};

use serde_json::Value;

use crate::bus::KafkaTopic;
use crate::programs::{read, root, run, tool};
use crate::prometheus::promtool;
use crate::rig::service::{BINARY, Service};
use crate::rig::wait_until;
use crate::services::{OwnServer, get_json};
use crate::support;

fn services() -> Value {
    let mut compose = Command::new(tool("docker-compose"));
    compose.args(["-f", "docker/compose.yaml", "config", "--format", "json"]).current_dir(root());
    run(&mut compose).parse::<Value>().unwrap()["services"].take()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

#[test]
fn the_compose_file_is_valid_and_publishes_only_on_loopback() {
    let services = services();
    for name in ["kafka", "demo", "stallwatch", "prometheus", "alertmanager", "grafana"] {
        assert!(services[name].is_object(), "{name}");
    }
    for service in services.as_object().unwrap().values() {
        assert!(items(&service["ports"]).all(|port| port["host_ip"] == "127.0.0.1"), "{service}");
        for mount in items(&service["volumes"]).filter(|mount| mount["type"] == "bind") {
            assert!(Path::new(mount["source"].as_str().unwrap()).exists(), "{mount}");
        }
    }
    run(promtool().args(["check", "config", "--syntax-only", "docker/prometheus.yml"]));
}

struct Demo(Child);

impl Drop for Demo {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}

#[test]
fn its_demo_and_pipeline_put_the_stuck_workloads_in_alertmanager() {
    let (services, topic) = (services(), KafkaTopic::create());
    let alertmanager = OwnServer::start("alertmanager");
    let words = |name: &str| items(&services[name]["command"]).map(|it| it.as_str().unwrap());
    let destination = format!("{}/{}", topic.brokers, topic.name);
    let arguments = words("demo").map(|word| word.replace("kafka:9092/gke-logs", &destination));
    let _demo = Demo(support::command().args(arguments).spawn().unwrap());

    let history: u64 = words("await-history").last().unwrap().parse().unwrap();
    wait_until("the demo's history", || {
        let source = format!("kafka://{destination}");
        let replay = support::stallwatch(&["replay", &source, "--format", "json"], "").json();
        replay["summary"]["entries"].as_u64() >= Some(history)
    });
    let mut service = Service::new("");
    let pipeline = read("docker/pipeline.toml").replace("[web]", "[web]\nlisten = '127.0.0.1:0'");
    // Other tests are in the default group.
    let pipeline = pipeline.replace("[source]", &format!("[source]\ngroup = '{}'", topic.name));
    std::fs::write(service.path("pipeline.toml"), pipeline).unwrap();
    service.start_as(Command::new(BINARY).args(["run", "pipeline.toml"]).envs([
        ("KAFKA_BROKERS", &topic.brokers),
        ("KAFKA_TOPIC", &topic.name),
        ("ALERTMANAGER_URL", &alertmanager.address()),
    ]));

    wait_until("the alerts", || {
        let alerts = get_json(&format!("{}/api/v2/alerts", alertmanager.address()), &[]);
        let causes = items(&alerts).map(|alert| alert["labels"]["cause"].as_str().unwrap());
        let stuck = ["cluster_limit_reached", "node_selector_mismatch", "quota_exceeded"];
        BTreeSet::from_iter(causes).is_superset(&stuck.into())
    });
    assert_eq!(service.metric("late_signals_total"), 0.);
}
