//! The signals that each release encoded, which every later one must decode to the same values.
//!
//! They are stored by position, so neighbouring fields of one type have different values here.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{decode_signals, encode_signals};
use crate::fixtures;
use crate::model::{
    Adjustment, Arrival, Cause, ClusterChange, ClusterRef, ContainerResources, Demand, Denial,
    DenialOrigin, Fact, Group, Id, Involved, LeadKind, Machines, Mode, ObjectRef, PodRef, PodSign,
    PodTraits, Proof, Provenance, Reason, Reasons, Signal, SignalKind, Spec, Time, Trouble, Verb,
    Workload, Write,
};

const FACTS: &str = "quota quota_limit region zone subnet node_pool group node pod resource taint \
    node_selector claim gate provisioning_request capacity_quota cluster_limit pool_max set_by \
    set_at container requested required principal parameter tally";
const FACTS_OF_THE_SECOND: &str = "image quota_family supply request_failure";

fn group() -> Group {
    Group { name: "gke-a-grp".into(), zone: "us-central1-a".into(), pool: "main".into() }
}

fn reasons(facts: &str) -> Reasons {
    let mut full = Reason::new(Cause::QuotaExceeded, "no quota").with_code("QUOTA_EXCEEDED");
    full.count = Some(300);
    for name in facts.split(' ') {
        let fact: Fact = serde_json::from_value(name.into()).unwrap();
        full.facts.add(fact, name);
    }
    Arc::new([full, Reason::new(Cause::named("licence_expired"), "a user's own")])
}

fn resources(cpu: &str) -> Vec<ContainerResources> {
    let requests = BTreeMap::from([("cpu".into(), cpu.into())]);
    let limits = BTreeMap::from([("memory".into(), "1Gi".into())]);
    vec![ContainerResources { name: "app".into(), init: true, requests, limits }]
}

fn pod_kinds() -> Vec<SignalKind> {
    let signs = [
        PodSign::Unschedulable,
        PodSign::Requested { decision: Some(Id(11)), groups: Arc::new([group()]) },
        PodSign::Requested { decision: None, groups: Arc::new([]) },
        PodSign::Failed,
        PodSign::Refused { skipped: Arc::new([group()]), for_controller: true },
        PodSign::Queued,
        PodSign::Scheduled,
        PodSign::Deleted { bound: true, placeholder: false },
    ];
    let pod = |provenance| PodRef {
        name: "web-1".into(),
        uid: (provenance != Provenance::NamePattern).then_some(Id(12)),
        controller: (provenance == Provenance::OwnerReference).then(|| "web-5bd8".into()),
        provenance,
        since: Time::from_seconds(1_772_359_000),
    };
    let pods = [Provenance::NamePattern, Provenance::OwnerReference, Provenance::OwnerLabel];
    let pods = pods.into_iter().cycle().map(pod);
    pods.zip(signs).map(|(pod, sign)| SignalKind::Pod(pod, sign)).collect()
}

fn request_kinds() -> Vec<SignalKind> {
    let object = ObjectRef { kind: "Pod".into(), name: "web-1".into(), owner: Some("web".into()) };
    let adjustment = Adjustment { input: resources("200m"), output: resources("250m") };
    let mut kinds = Vec::new();
    // Each turn sets another of the flags.
    for (turn, verb) in
        [Verb::Create, Verb::Update, Verb::Delete, Verb::Other].into_iter().enumerate()
    {
        let adjustment = (turn < 2).then(|| adjustment.clone());
        kinds.push(SignalKind::Denied(Box::new(Denial {
            object: object.clone(),
            verb,
            principal: "dev@example.com".into(),
            origin: if turn == 3 { DenialOrigin::Event } else { DenialOrigin::Audit },
            by_authorizer: turn == 0,
            dry_run: turn == 1,
            on_adjustable_resources: turn == 2,
            adjustment: adjustment.clone(),
            requested: resources("100m"),
        })));
        let traits = (turn < 3).then(|| PodTraits {
            placeholder: turn == 0,
            queues: turn == 1,
            node_selector: Box::new(["disk=ssd".into()]),
        });
        let object = ObjectRef { owner: None, ..object.clone() };
        kinds.push(SignalKind::Written(Box::new(Write { object, verb, adjustment, traits })));
    }
    kinds
}

fn cluster_kinds() -> Vec<SignalKind> {
    let change = |begins: bool| {
        SignalKind::ClusterChange(Box::new(ClusterChange {
            method: "UpdateCluster".into(),
            operation: begins.then_some(Id(21)),
            principal: "ops@example.com".into(),
            pool: "main".into(),
            limits: begins.then(|| vec!["cpu=5".into()]),
            pool_max: begins.then_some(300),
            begins,
            failed: !begins,
        }))
    };
    vec![
        SignalKind::Heartbeat,
        change(true),
        change(false),
        SignalKind::ComputeError(Box::new(group())),
        SignalKind::GroupFailed(vec![group()]),
        SignalKind::ScaleUp { decision: Id(22), groups: Arc::new([group()]), names_all_pods: true },
        SignalKind::Outcome { decision: Id(23), groups: vec![group()] },
        SignalKind::GroupsSkipped,
        SignalKind::PodsDeleted { namespace: "shop".into(), certain: true },
        SignalKind::NodeKept { node: "n1".into() },
        SignalKind::NodeRemoved { node: "n2".into(), decision: Some(Id(24)), finished: false },
        SignalKind::NodeRemoved { node: "n3".into(), decision: None, finished: true },
        SignalKind::ScaleDownFailed { node: "n4".into() },
        SignalKind::AutoscalerUnhealthy { lasting: true },
        SignalKind::AutoscalerHealthy,
        SignalKind::Matched,
        SignalKind::Note,
    ]
}

/// Those that 0.2.0 added.
fn kinds_of_the_second() -> Vec<SignalKind> {
    let involved = Involved {
        kind: "Pod",
        name: "web-1",
        uid: Some(Id(31)),
        container: "app",
        node: "n5",
        owner: "web-5bd8",
        part: "data",
    };
    let since = Time::from_seconds(1_772_359_001);
    let trouble =
        Trouble { stage: "image".into(), involved: involved.into(), since, sustains: true };
    let pod = PodRef {
        name: "db-0".into(),
        uid: None,
        controller: Some("db".into()),
        provenance: Provenance::OwnerReference,
        since,
    };
    let spec = Spec {
        principal: "dev@example.com".into(),
        is_creation: true,
        generation: Some(32),
        is_whole: false,
        settings: vec![("replicas".into(), "3".into())],
        demand: Some(Demand { cpus: 0.5, gpus: 2.0 }),
    };
    let upkeep = |kind| SignalKind::Upkeep { kind, node: "n7".into(), principal: "gke".into() };
    let machines = Machines { family: "n2".into(), is_spot: Some(true) };
    vec![
        SignalKind::Trouble(Box::new(trouble)),
        SignalKind::Proof(Proof { name: "created".into(), involved: involved.into() }),
        SignalKind::Scaled { replicas: 33 },
        SignalKind::PodMade(pod),
        SignalKind::EventsLost,
        SignalKind::Tallied { cause: Cause::Scheduled, rank: 12 },
        SignalKind::ClaimUsed { claim: "data".into(), pod: "db-0".into() },
        SignalKind::KernelKill { node: "n6".into() },
        SignalKind::Labelled(Box::new([("team".into(), "shop".into())])),
        SignalKind::Spec(Box::new(spec)),
        SignalKind::Preempted(Box::new(group())),
        upkeep(LeadKind::Upgrade),
        upkeep(LeadKind::Repair),
        SignalKind::PoolMade { pool: "main".into(), machines },
        SignalKind::NodesRequested { decision: Id(34), nodes: Box::new([1, 300]) },
    ]
}

fn signals_of_the_first() -> Vec<Signal> {
    signals([cluster_kinds(), pod_kinds(), request_kinds()].concat(), FACTS)
}

fn signals_of_the_second() -> Vec<Signal> {
    let mut added = signals(kinds_of_the_second(), FACTS_OF_THE_SECOND);
    for (turn, signal) in (0..).zip(&mut added) {
        signal.arrival =
            Arrival { delay: turn * 50, is_in_series: turn == 1, was_moved: turn == 2 };
    }
    [signals_of_the_first(), added].concat()
}

/// The first signal has its values in its row. The others share theirs, through the header.
fn signals(kinds: Vec<SignalKind>, facts: &str) -> Vec<Signal> {
    let values = || {
        let cluster = ClusterRef::new("p", "us-central1", "c");
        (Arc::new(cluster), Arc::new(Workload::new("shop", "Deployment", "web")), reasons(facts))
    };
    let shared = values();
    let mut signals = Vec::new();
    for (number, kind) in (0..).zip(kinds) {
        let (cluster, workload, reasons) = if number == 0 { values() } else { shared.clone() };
        signals.push(Signal {
            arrival: Default::default(),
            time: Time::from_micros(1_772_359_200_000_001 + i64::from(number)),
            insert_id: format!("insert-{number}").into(),
            part: number,
            key: Id(u64::MAX - u64::from(number)),
            cluster,
            mode: [Mode::Unknown, Mode::Autopilot, Mode::Standard][usize::from(number % 3)],
            workload: (number % 2 == 0).then_some(workload),
            reasons,
            text: format!("entry {number}").into(),
            kind,
        });
    }
    signals
}

#[test]
fn every_released_signal_decodes_to_its_values() {
    for (version, expected) in
        [("0.1.0", signals_of_the_first()), ("0.2.0", signals_of_the_second())]
    {
        let decoded = decode_signals(&fixtures::bytes(version, "signals.bin")).unwrap();
        assert_eq!(decoded.len(), expected.len());
        for (decoded, expected) in decoded.iter().zip(&expected) {
            assert_eq!(decoded, expected);
        }
    }
}

#[test]
#[ignore = "it writes a fixture, once for a release"]
fn write_this_versions_signals() {
    let bytes = encode_signals(&signals_of_the_second()).unwrap();
    fixtures::create(env!("CARGO_PKG_VERSION"), "signals.bin", &bytes);
}
