//! What the status of a pod or of a Deployment says, in a status write or in a pod's deletion.

use std::sync::LazyLock;
use std::time::Duration;

use memchr::memmem::Finder;

use super::object::{ContainerStatus, Object, Owner};
use super::request::Request;
use super::signs::{Subject, built_in_stage};
use super::{Emitter, uid};
use crate::model::{Cause, Involved, Name, Reason, Time};
use crate::rules::proof;

/// A status keeps its last kill and its conditions for good, and every later write repeats them.
/// Only the write that follows this soon is news of one.
const NEWS_FOR: Duration = Duration::from_secs(60);
/// In a deletion, a kill this recent can still be part of a crash loop.
const LOOP_FOR: Duration = Duration::from_secs(15 * 60);

pub(super) fn classify(request: &Request<'_>, emitter: &mut Emitter<'_>) {
    match request.plural {
        "pods" => classify_pod(request, emitter),
        "deployments" => classify_deployment(request, emitter),
        _ => {}
    }
}

/// A kubelet's patch is logged with no response, and holds the containers only if one has changed.
fn classify_pod(request: &Request<'_>, emitter: &mut Emitter<'_>) {
    let body = Object::parse(request.log.request);
    let containers = body.container_statuses();
    if containers.is_empty() {
        return;
    }
    let node = request.principal().strip_prefix("system:node:").unwrap_or_default();
    let pod = pod(request, request.name, &body, node, emitter);
    for container in &containers {
        if container.is_ready() {
            pod.with_container(&container.name).emit_proof(proof::CONTAINER_READY, emitter);
            continue;
        }
        emit_memory_kill(&pod, container, NEWS_FOR, emitter);
        if let Some((code, error)) = container.waiting() {
            pod.with_container(&container.name).emit_kubelet_error(code, error, emitter);
        }
    }
}

/// The signs in the status of a pod that is being deleted.
pub(super) fn emit_last_status(
    request: &Request<'_>,
    name: &str,
    body: &Object<'_>,
    emitter: &mut Emitter<'_>,
) {
    static KILLED: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("OOMKilled"));
    if body.status_holds(&KILLED) {
        let pod = pod(request, name, body, body.node_name(), emitter);
        for container in &body.container_statuses() {
            emit_memory_kill(&pod, container, LOOP_FOR, emitter);
        }
    }
}

fn pod<'a>(
    request: &Request<'_>,
    name: &'a str,
    body: &'a Object<'_>,
    node: &'a str,
    emitter: &mut Emitter<'_>,
) -> Subject<'a> {
    let owner = body.owner();
    let involved = Involved {
        kind: "Pod",
        name,
        uid: uid(body.uid()),
        node,
        owner: if let Owner::Is(_, name) = owner { name } else { "" },
        ..Involved::default()
    };
    Subject { workload: emitter.workload_of_pod(request.namespace, name, owner).0, involved }
}

/// A kill counts if it is recent, or if the container is backing off after it.
fn emit_memory_kill(
    pod: &Subject<'_>,
    container: &ContainerStatus<'_>,
    recent: Duration,
    emitter: &mut Emitter<'_>,
) {
    let Some(end) = container.last_end().filter(|end| &*end.reason == "OOMKilled") else { return };
    let is_backing_off = container.waiting().is_some_and(|(code, _)| code == "CrashLoopBackOff");
    if is_backing_off || !is_older_than(&end.finished_at, recent, emitter.time) {
        let text = format!("container {} was OOMKilled", &*container.name);
        let reason = Reason::new(Cause::OutOfMemory, text).with_code("OOMKilled");
        pod.with_container(&container.name).emit_cause(reason, emitter);
    }
}

fn classify_deployment(request: &Request<'_>, emitter: &mut Emitter<'_>) {
    let body = Object::parse(request.log.response.or(request.log.request));
    let Some(progress) = body.condition("Progressing") else { return };
    let workload = emitter.workload_of(request.namespace, "Deployment", request.name);
    let subject = Subject::of_workload(&workload);
    if &*progress.status == "True" {
        return subject.emit_proof(proof::ROLLOUT_PROGRESSED, emitter);
    }
    if &*progress.reason != "ProgressDeadlineExceeded" || body.replicas() == Some(0) {
        return;
    }
    let text = if progress.message.is_empty() { &progress.reason } else { &progress.message };
    let text = super::fields::shortened(Name::new(&**text));
    if !is_older_than(&progress.last_update_time, NEWS_FOR, emitter.time) {
        let reason = Reason::new(Cause::RolloutStuck, text).with_code(&*progress.reason);
        subject.emit_cause(reason, emitter);
    } else if let Some(stage) = built_in_stage(Cause::RolloutStuck, emitter) {
        // The old condition is still there just after the real cause has been mended.
        subject.emit_trouble((stage, true), None, text, emitter);
    }
}

/// A time that is not given is not old.
fn is_older_than(time: &str, age: Duration, now: Time) -> bool {
    time.parse().is_ok_and(|time: Time| time + age < now)
}
