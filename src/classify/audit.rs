//! The Kubernetes audit log: denials, admitted writes, bindings and deletions.

use std::sync::Arc;

use super::object::Object;
use super::request::Request;
use super::signs::Subject;
use super::{Emitter, Owner, labels, listed, refusal, spec, status, uid};
use crate::entry::schema::AuditLog;
use crate::entry::{LogEntry, is_status_write};
use crate::message::{self, Statement, StatementKind};
use crate::model::{
    Cause, Denial, DenialOrigin, LeadKind, Mode, Name, PodRef, PodSign, Reason, Reasons,
    SignalKind, Verb, Workload, Write,
};
use crate::rules::proof;

/// Written all the time, and never by way of mending a denial.
const CHATTER: [&str; 6] =
    ["leases", "events", "endpoints", "endpointslices", "configmaps", "nodes"];

pub(crate) fn classify(entry: &LogEntry<'_>, log: &AuditLog<'_>, emitter: &mut Emitter<'_>) {
    let request = Request::new(log);
    let dry_run = entry.labels.as_ref().is_some_and(|labels| !labels.dry_run.is_empty());
    if let Some(error) = request.error() {
        if let Some(statement) = message::denial(&error) {
            emit_denial(&request, statement, dry_run, emitter);
        } else if (request.verb, request.subresource) == ("create", "")
            && !CHATTER.contains(&request.plural)
        {
            refusal::classify(&request, &error, dry_run, emitter);
        }
        return;
    }
    if dry_run {
        return;
    }
    match (request.plural, request.subresource, request.verb) {
        ("pods", "binding", "create") => emit_binding(&request, emitter),
        ("pods", "", "delete") | ("pods", "eviction", "create") => {
            emit_deletion(&request, request.name, &Object::parse(log.response), emitter);
        }
        ("pods", "", "deletecollection") => emit_bulk_deletion(&request, emitter),
        (_, "scale", "update" | "patch") if !request.is_by_the_system() => {
            emit_scale(&request, emitter)
        }
        (_, "status", _) if is_status_write(log.method_name.as_bytes()) => {
            status::classify(&request, emitter);
        }
        ("nodes", "", "update" | "patch") => emit_node_upkeep(&request, emitter),
        (plural, "", _) if !CHATTER.contains(&plural) => emit_write(&request, emitter),
        _ => {}
    }
}

fn emit_denial(
    request: &Request<'_>,
    statement: Statement,
    dry_run: bool,
    emitter: &mut Emitter<'_>,
) {
    let StatementKind::Denied { by_authorizer, principal } = statement.kind else { return };
    emitter.learn_mode(statement.mode);
    let body = Object::parse(request.log.request);
    let (object, workload) = request.object(&body, emitter);
    let principal =
        if request.principal().is_empty() { principal } else { request.principal().into() };
    let trial = if dry_run { " (dry run)" } else { "" };
    let text = format!(
        "{} of a {} by {principal} was denied{trial}: {}",
        request.verb,
        object.kind,
        listed(&statement.reasons)
    );
    let denial = Denial {
        object,
        verb: request.verb(),
        principal,
        origin: DenialOrigin::Audit,
        by_authorizer,
        dry_run,
        on_adjustable_resources: statement.reasons.iter().any(is_adjustable),
        adjustment: body.adjustment(),
        requested: body.resources(),
    };
    emitter.emit(
        SignalKind::Denied(Box::new(denial)),
        Some(workload),
        statement.reasons.into(),
        text.into(),
    );
}

/// Autopilot raises a request that is too low and fills in limits. It refuses one that is too high,
/// or too low for anti-affinity, at creation as well.
pub(crate) fn is_adjustable(violation: &Reason) -> bool {
    violation.code.as_deref() == Some("autogke-pod-limit-constraints")
        && !violation.text.contains("higher than")
        && !violation.text.contains("anti affinity")
}

fn emit_binding(request: &Request<'_>, emitter: &mut Emitter<'_>) {
    let binding = Object::parse(request.log.request);
    let node = binding.target.as_ref().map_or("", |target| &target.name);
    emitter.learn_mode(Mode::from_node_name(node));
    let name = if request.name.is_empty() { binding.name() } else { request.name };
    let (workload, provenance) = emitter.workload_of_pod(request.namespace, name, Owner::Unknown);
    let pod = PodRef {
        name: name.into(),
        uid: uid(binding.uid()),
        controller: None,
        provenance,
        since: emitter.time,
    };
    let (reasons, text) = (
        Arc::clone(&emitter.shared.scheduled),
        emitter.text(&["pod ", name, " was bound to ", node]),
    );
    emitter.emit(SignalKind::Pod(pod, PodSign::Scheduled), Some(workload), reasons, text);
}

fn emit_deletion(request: &Request<'_>, name: &str, body: &Object<'_>, emitter: &mut Emitter<'_>) {
    status::emit_last_status(request, name, body, emitter);
    let owner = body.owner();
    let (workload, provenance) = emitter.workload_of_pod(request.namespace, name, owner);
    let pod = PodRef {
        name: name.into(),
        uid: uid(body.uid()),
        controller: owner.name(),
        provenance,
        since: emitter.time,
    };
    let sign = PodSign::Deleted { bound: body.is_bound(), placeholder: body.is_placeholder() };
    let text = emitter.text(&["pod ", name, " was deleted by ", request.principal()]);
    emitter.emit(SignalKind::Pod(pod, sign), Some(workload), emitter.no_reasons(), text);
}

fn emit_bulk_deletion(request: &Request<'_>, emitter: &mut Emitter<'_>) {
    if let Some(pods) = &Object::parse(request.log.response).items {
        return pods.iter().for_each(|pod| emit_deletion(request, pod.name(), pod, emitter));
    }
    let certain = request.principal().ends_with(":namespace-controller");
    let text = format!("pods in {} were deleted by {}", request.namespace, request.principal());
    emitter.emit_plain(
        SignalKind::PodsDeleted { namespace: request.namespace.into(), certain },
        text.into(),
    );
}

fn emit_scale(request: &Request<'_>, emitter: &mut Emitter<'_>) {
    let bodies = [request.log.response, request.log.request];
    if let Some(replicas) = bodies.into_iter().find_map(|body| Object::parse(body).replicas()) {
        let (_, workload) = request.object(&Object::default(), emitter);
        emit_replicas(request, Arc::clone(&workload), replicas, emitter);
        spec::emit_scaled(request, &workload, replicas, emitter);
    }
}

fn emit_node_upkeep(request: &Request<'_>, emitter: &mut Emitter<'_>) {
    let body = Object::parse(request.log.request);
    let operations = [
        ("UPGRADE_NODES", LeadKind::Upgrade, "upgraded"),
        ("REPAIR_NODES", LeadKind::Repair, "repaired"),
    ];
    let operation = body.current_operation();
    if let Some((_, kind, done)) =
        operations.into_iter().find(|(word, ..)| operation.contains(word))
        && !request.name.is_empty()
    {
        let (node, principal) = (Name::new(request.name), request.principal().into());
        let text = format!("node {node} is being {done}");
        emitter.emit_plain(SignalKind::Upkeep { kind, node, principal }, text.into());
    }
}

fn emit_replicas(
    request: &Request<'_>,
    workload: Arc<Workload>,
    replicas: u32,
    emitter: &mut Emitter<'_>,
) {
    // One ReplicaSet's count is not that of its Deployment.
    if matches!(request.plural, "deployments" | "statefulsets") {
        // A write of the whole object may leave the number as it was.
        let is_scaling = replicas == 0 || request.subresource == "scale";
        let how = if is_scaling { "was scaled to " } else { "was written with replicas=" };
        let text = format!("{workload} {how}{replicas} by {}", request.principal());
        emitter.emit(
            SignalKind::Scaled { replicas },
            Some(workload),
            emitter.no_reasons(),
            text.into(),
        );
    }
}

fn emit_write(request: &Request<'_>, emitter: &mut Emitter<'_>) {
    let (verb, principal) = (request.verb(), request.principal());
    if verb == Verb::Other || (verb == Verb::Update && request.is_by_the_system()) {
        return;
    }
    let text = Name::from(
        [request.verb, " of ", &request.log.resource_name, " by ", principal, " succeeded"]
            .concat(),
    );
    if (request.plural, verb) == ("namespaces", Verb::Delete) {
        return emitter.emit_plain(
            SignalKind::PodsDeleted { namespace: request.name.into(), certain: true },
            text,
        );
    }

    let response = Object::parse(request.log.response);
    // A patch is only part of the object, and says nothing of the rest.
    let has_response = response.metadata.is_some() && !response.is_status();
    let body = if has_response || request.verb == "patch" {
        response
    } else {
        Object::parse(request.log.request)
    };
    if body.has_autopilot_annotation() {
        emitter.learn_mode(Mode::Autopilot);
    }
    let (object, workload) = request.object(&body, emitter);
    let adjustment = body.adjustment().filter(|_| verb != Verb::Delete);
    let reasons: Reasons = match adjustment {
        Some(_) => {
            Arc::new([Reason::new(Cause::AutopilotAdjusted, "Autopilot adjusted the resources")])
        }
        None => emitter.no_reasons(),
    };
    // A pod's resources cannot be applied again, so nothing needs to remember them.
    let adjustment = adjustment.filter(|_| object.kind != "Pod");
    let is_bare_pod = object.kind == "Pod" && object.owner.is_none();
    let labelled = !emitter.shared.policy.labels_from.is_empty() && verb != Verb::Delete;
    let labelled = labelled.then(|| object.clone());
    // A pod, a ReplicaSet or a CronJob's Job only carries out its workload's spec.
    let has_own_spec = object.kind == workload.kind && object.kind != "Pod" && verb != Verb::Delete;
    let write = Write { object, verb, adjustment, traits: body.traits() };
    emitter.emit(SignalKind::Written(Box::new(write)), Some(Arc::clone(&workload)), reasons, text);
    if let Some(object) = labelled {
        labels::emit(&object, &workload, &body, emitter);
    }
    if verb != Verb::Delete {
        for claim in body.claim_names() {
            emitter.emit_claim_used(claim, "", Arc::clone(&workload));
        }
    }
    // No controller reports that such a pod got in after others were refused.
    if verb == Verb::Create && is_bare_pod && request.is_by_a_service_account() {
        Subject::of_workload(&workload).emit_proof(proof::CREATED, emitter);
    }
    // A workload that is created with no pods has ended no trouble.
    if let (Verb::Update, Some(replicas)) | (Verb::Create, Some(replicas @ 1..)) =
        (verb, body.replicas())
    {
        emit_replicas(request, Arc::clone(&workload), replicas, emitter);
    }
    if has_own_spec {
        spec::emit_written(request, &workload, &body, emitter);
    }
}
