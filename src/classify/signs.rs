//! The signals of troubles and of proofs, whichever log they come from.

use std::sync::Arc;

use super::Emitter;
use super::fields::shortened;
use crate::message::kubelet::event_of_error;
use crate::model::{
    Cause, Fact, Involved, Name, Proof, Reason, Reasons, SignalKind, Trouble, Workload,
};
use crate::rules::EventFields;

/// The object that a sign or a proof is about, and its workload.
#[derive(Clone)]
pub(super) struct Subject<'a> {
    pub workload: Arc<Workload>,
    pub involved: Involved<'a>,
}

impl<'a> Subject<'a> {
    /// An object that is its own workload.
    pub(super) fn of_workload(workload: &'a Arc<Workload>) -> Self {
        let involved =
            Involved { kind: &workload.kind, name: &workload.name, ..Involved::default() };
        Self { workload: Arc::clone(workload), involved }
    }

    pub(super) fn with_container(&self, container: &'a str) -> Self {
        Self { involved: Involved { container, ..self.involved }, ..self.clone() }
    }

    pub(super) fn emit_proof(self, name: &'static str, emitter: &mut Emitter<'_>) {
        let proof = Proof { name: Name::new_static(name), involved: self.involved.into() };
        let reasons = emitter.no_reasons();
        emitter.emit(SignalKind::Proof(proof), Some(self.workload), reasons, Name::default());
    }

    /// With no reason, the sign keeps a trouble alive and starts none.
    pub(super) fn emit_trouble(
        self,
        (stage, sustains): (Name, bool),
        reason: Option<Reason>,
        text: Name,
        emitter: &mut Emitter<'_>,
    ) {
        let reasons = with_place(reason.as_slice(), &self.involved);
        let trouble =
            Trouble { stage, involved: self.involved.into(), since: emitter.time, sustains };
        emitter.emit(SignalKind::Trouble(Box::new(trouble)), Some(self.workload), reasons, text);
    }

    /// A sign of a cause that no event states, in that cause's own stage.
    pub(super) fn emit_cause(self, reason: Reason, emitter: &mut Emitter<'_>) {
        if let Some(stage) = built_in_stage(reason.cause, emitter) {
            let text = reason.text.clone();
            self.emit_trouble((stage, false), Some(reason), text, emitter);
        }
    }

    /// An error that the kubelet gives outside its events, read as the event that says the same.
    pub(super) fn emit_kubelet_error(self, code: &str, error: &str, emitter: &mut Emitter<'_>) {
        let Some((reason, message)) = event_of_error(code, error) else { return };
        let event = EventFields { reason, kind: Some("Pod"), event_type: None, message: &message };
        let Some(found) = emitter.shared.policy.table.sign(&event) else { return };
        // A pattern with no stage is about events alone.
        let Some(stage) = found.stage else { return };
        let text = shortened(message.into());
        let reason = found.cause.map(|cause| Reason {
            facts: found.facts,
            ..Reason::new(cause, text.clone()).with_code(reason)
        });
        self.emit_trouble((stage, found.sustains), reason, text, emitter);
    }
}

/// `None` if the user has a cause of their own with this id.
pub(super) fn built_in_stage(cause: Cause, emitter: &Emitter<'_>) -> Option<Name> {
    let table = &emitter.shared.policy.table;
    let rule = table.cause(cause).filter(|_| !table.own_causes().contains(&cause))?;
    Some(rule.stage.clone())
}

/// The same reasons, with the container and the node as facts.
pub(super) fn with_place(reasons: &[Reason], involved: &Involved<'_>) -> Reasons {
    let placed = reasons.iter().cloned().map(|reason| {
        reason.with_fact(Fact::Container, involved.container).with_fact(Fact::Node, involved.node)
    });
    placed.collect()
}
