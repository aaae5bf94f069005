//! Log entries for the classifiers' tests, and their signals in a few words.

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use crate::classify::Classifier;
use crate::entry::Invalid;
use crate::model::{Involved, Signal, SignalKind};
use crate::policy::{Policy, PolicySettings};
use crate::wire::SignalJson;

pub(super) const SECRET: &str = "s3cret-value";

pub(super) fn entry(log: &str, key: &str, payload: Value) -> Value {
    let labels = json!({"project_id": "p", "location": "us-central1", "cluster_name": "shop"});
    json!({
        "insertId": "a",
        "logName": format!("projects/p/logs/{log}"),
        "timestamp": "2026-03-01T10:00:00Z",
        "resource": {"labels": labels},
        key: payload,
    })
}

pub(super) fn event(kind: &str, name: &str, reason: &str, message: &str) -> Value {
    let object = json!({"kind": kind, "namespace": "shop", "name": name});
    entry(
        "events",
        "jsonPayload",
        json!({"involvedObject": object, "reason": reason, "message": message}),
    )
}

pub(super) fn visibility(payload: Value) -> Value {
    entry("container.googleapis.com%2Fcluster-autoscaler-visibility", "jsonPayload", payload)
}

pub(super) fn scheduler(message: &str) -> Value {
    entry("container.googleapis.com%2Fscheduler", "jsonPayload", json!({"message": message}))
}

/// `log` holds the other fields of the payload.
pub(super) fn audit(method: &str, resource: &str, mut log: Value) -> Value {
    (log["methodName"], log["resourceName"]) = (method.into(), resource.into());
    log["authenticationInfo"] = json!({"principalEmail": "dev@example.com"});
    entry("cloudaudit.googleapis.com%2Factivity", "protoPayload", log)
}

pub(super) fn kubernetes(method: &str, object: &str, log: Value) -> Value {
    audit(&format!("io.k8s.core.v1.{method}"), &format!("core/v1/namespaces/shop/{object}"), log)
}

pub(super) fn failed_vm(name: &str, status: Value) -> Value {
    let resource = format!("projects/123/zones/us-central1-c/instances/{name}");
    let mut entry = audit("v1.compute.instances.insert", &resource, json!({"status": status}));
    entry["resource"]["labels"] = json!({"project_id": "p", "zone": "us-central1-c"});
    entry
}

pub(super) fn with(mut entry: Value, key: &str, value: Value) -> Value {
    entry[key] = value;
    entry
}

pub(super) fn classify(entry: &Value) -> Result<Vec<Signal>, Invalid> {
    static POLICY: LazyLock<Arc<Policy>> =
        LazyLock::new(|| Arc::new(Policy::new(&PolicySettings::default()).unwrap()));
    let policy = Arc::clone(&POLICY);
    let mut signals = Vec::new();
    Classifier::new(policy).classify(entry.to_string().as_bytes(), &mut signals).map(|()| signals)
}

/// Each expected signal is its name, its workload and its causes.
#[track_caller]
pub(super) fn check(entry: Value, expected: &[&str]) -> Vec<Signal> {
    let signals = classify(&entry).unwrap();
    let describe = |signal: &Signal| {
        let name = json!(SignalJson::from(signal))["signal"].as_str().unwrap().to_owned();
        let workload = signal.workload.iter().map(|it| format!("{}/{}", it.kind, it.name));
        let causes = signal.reasons.iter().map(|reason| reason.cause.to_string());
        [name].into_iter().chain(workload).chain(causes).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(signals.iter().map(describe).collect::<Vec<_>>(), expected);
    signals
}

pub(super) fn sent_by(principal: &str, mut entry: Value) -> Value {
    entry["protoPayload"]["authenticationInfo"]["principalEmail"] = principal.into();
    entry
}

/// A trouble is expected as its stage and cause, and a proof as its name, each with its place.
#[track_caller]
pub(super) fn check_places(entry: Value, expected: &[&str]) -> Vec<Signal> {
    let signals = classify(&entry).unwrap();
    assert_eq!(signals.iter().map(describe_place).collect::<Vec<_>>(), expected, "{entry}");
    signals
}

fn describe_place(signal: &Signal) -> String {
    let workload = signal.workload.as_deref().cloned().unwrap_or_default();
    let workload = format!("{}/{}", workload.kind, workload.name);
    let cause = signal.reasons.first().map_or("", |reason| reason.cause.id());
    let place = |it: &Involved<'_>| {
        let mut place = format!("{}/{} of {workload}", it.kind, it.name);
        let fields = [
            ("container", it.container),
            ("node", it.node),
            ("owner", it.owner),
            ("part", it.part),
        ];
        for (field, value) in fields.into_iter().filter(|(_, value)| !value.is_empty()) {
            place += &format!(" {field}={value}");
        }
        place
    };
    match &signal.kind {
        SignalKind::Trouble(it) if it.sustains => {
            format!("{} sustained {}", it.stage, place(&it.involved.get()))
        }
        SignalKind::Trouble(it) => format!("{} {cause} {}", it.stage, place(&it.involved.get())),
        SignalKind::Proof(it) => format!("{} {}", it.name, place(&it.involved.get())),
        SignalKind::ClaimUsed { claim, pod } => {
            format!("{claim} used by {workload} {pod}").trim_end().into()
        }
        SignalKind::KernelKill { node } => format!("kill on {node}"),
        SignalKind::Note => format!("note {cause}"),
        _ => "other".into(),
    }
}
