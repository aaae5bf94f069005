//! A creation that the API server refused for a reason other than Warden's.

use std::sync::Arc;

use super::Emitter;
use super::fields::shortened;
use super::object::{Object, Owner};
use super::request::Request;
use super::signs::Subject;
use crate::model::{Fact, Involved, Name, Reason, SignalKind};
use crate::rules::{EventFields, EventMatch, stage_name};

/// Fields whose values may not leave a request, though the API server quotes them in its error.
const PRIVATE_FIELDS: [&str; 5] = [".env", ".args", ".command", "annotations", "httpHeaders"];

/// Reads the error as the `FailedCreate` that a controller would report it in.
pub(super) fn classify(
    request: &Request<'_>,
    error: &str,
    dry_run: bool,
    emitter: &mut Emitter<'_>,
) {
    let message = without_private_values(error);
    let event =
        EventFields { reason: "FailedCreate", kind: None, event_type: Some("Warning"), message };
    let Some(EventMatch { cause: Some(cause), stage: Some(stage), facts, .. }) =
        emitter.shared.policy.table.sign(&event)
    else {
        return;
    };
    if stage != stage_name::CREATE {
        return;
    }
    let body = Object::parse(request.log.request);
    let (object, workload) = request.object(&body, emitter);
    let principal = request.principal();
    let trial = if dry_run { " (dry run)" } else { "" };
    let text = format!("create of a {} by {principal} was refused{trial}: {message}", object.kind);
    let reason = Reason { facts, ..Reason::new(cause, shortened(message.into())) };
    let reason = reason.with_code(event.reason);

    if request.is_by_a_controller() && !dry_run {
        // A StatefulSet's claim names no controller, so only the StatefulSet's event can place it.
        if let Owner::Is(kind, name) = body.owner()
            && object.kind != "PersistentVolumeClaim"
        {
            let involved = Involved { kind, name, part: &object.kind, ..Involved::default() };
            let subject = Subject { workload, involved };
            subject.emit_trouble((stage, false), Some(reason), text.into(), emitter);
        }
        return;
    }
    let reason = reason.with_fact(Fact::Principal, principal);
    if request.is_by_a_service_account() && object.kind == "Pod" && !dry_run {
        let involved = Involved {
            kind: &object.kind,
            name: if object.name.is_empty() { &workload.name } else { &object.name },
            owner: object.owner.as_deref().unwrap_or_default(),
            part: &object.kind,
            ..Involved::default()
        };
        let stage = Name::new_static(stage_name::CREATE_BY_SERVICE_ACCOUNT);
        let subject = Subject { workload: Arc::clone(&workload), involved };
        subject.emit_trouble((stage, false), Some(reason), text.into(), emitter);
    } else {
        emitter.emit(SignalKind::Note, Some(workload), Arc::new([reason]), text.into());
    }
}

/// Cuts a validation error before the first value that is a private field's, or is a whole
/// structure, which may hold any field.
fn without_private_values(error: &str) -> &str {
    for (at, marker) in error.match_indices(" value: ") {
        let Some((head, value)) = error.split_at_checked(at + marker.len()) else { break };
        // The form is `<field>: Invalid value: <value>`, or the same with `Duplicate` or `Unsupported`.
        let field = head.rsplit(' ').nth(3).unwrap_or_default();
        let is_scalar = value.starts_with(|first: char| matches!(first, '"' | '-' | '0'..='9'));
        if !is_scalar || PRIVATE_FIELDS.iter().any(|private| field.contains(private)) {
            return head.trim_end_matches([':', ' ']);
        }
    }
    error
}
