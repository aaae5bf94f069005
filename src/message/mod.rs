//! Scheduler, autoscaler and Warden text to reasons. It knows nothing of log entries.

use crate::model::{Group, Mode, Name, Reason};

/// What one message states.
#[derive(Debug, Clone, PartialEq)]
pub struct Statement {
    pub kind: StatementKind,
    /// In the message's order, with their facts. Never from the preemption tail.
    pub reasons: Vec<Reason>,
    /// The instance groups that it names.
    pub groups: Vec<Group>,
    pub mode: Mode,
}

#[derive(Debug, Clone, PartialEq)]
pub enum StatementKind {
    /// FailedScheduling.
    Unschedulable,
    /// One reason, `scheduled`.
    Scheduled,
    /// TriggeredScaleUp. One reason, `scale_up_in_progress`.
    Requested,
    /// NotTriggerScaleUp, whose list can be empty; or a missing ProvisioningRequest
    /// (`node_request_invalid`).
    Refused,
    /// FailedScaleUp, or a failed ProvisioningRequest (`scale_up_error`).
    Failed,
    /// A live ProvisioningRequest. One reason, `queued_for_capacity`.
    Queued,
    /// ScaleUpFailed, ScaleUpTimedOut, FailedToCreateNodeGroup and their kin, which name no pod.
    GroupFailed,
    /// ScaledUpGroup and its kin. One reason, `scale_up_in_progress`.
    GroupGrowing,
    /// The node is empty if the text does not name it. One reason, `scaled_down`.
    ScaledDown {
        node: Name,
        finished: bool,
    },
    ScaleDownFailed,
    /// `lasting` for GracefulDegradationStarted, which holds until `Healthy`.
    Unhealthy {
        lasting: bool,
    },
    Healthy,
    /// One reason for each violation, with the constraint as its code.
    Denied {
        by_authorizer: bool,
        principal: Name,
    },
    /// Ours, and only counted: Preempted, MaxNodesTotalReached, Autopilot's warnings and the like.
    Note,
}

/// Reads a Kubernetes Event by its `reason` and `message`. `None` if it is none of ours.
///
/// A reason of ours with a message that is not understood gives a reason of cause `unknown`.
pub fn event(_reason: &str, _message: &str) -> Option<Statement> {
    None
}

/// Reads an API error. `None` unless GKE's own admission control or authorizer wrote it.
pub fn denial(_text: &str) -> Option<Statement> {
    None
}

/// One line of the scheduler's own log.
#[derive(Debug, Clone, PartialEq)]
pub struct SchedulerLine {
    pub namespace: Name,
    pub pod: Name,
    /// `Unschedulable` or `Scheduled`.
    pub statement: Statement,
}

pub fn scheduler_log(_message: &str) -> Option<SchedulerLine> {
    None
}

/// The reasons of a visibility messageId, at least one, each with the id as its code and no count.
pub fn message_id(id: &str, _parameters: &[&str]) -> Vec<Reason> {
    vec![Reason::new(crate::model::Cause::Unknown, id).with_code(id)]
}

/// Whether this `no.scale.down.*` id blames a pod or an annotation, which someone can change.
pub fn blames_pod_or_annotation(_id: &str) -> bool {
    false
}

/// Reads Compute Engine's error codes and prose, with the quota, subnet and zone that they name.
/// `None` if the text names no error that we know.
pub fn compute_error(_text: &str) -> Option<Reason> {
    None
}
