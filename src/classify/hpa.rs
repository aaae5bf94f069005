//! The decision log of GKE's horizontal pod autoscaler.

use super::Emitter;
use super::signs::Subject;
use crate::entry::json::objects;
use crate::entry::{Invalid, LogEntry, Text};
use crate::model::{Cause, Reason};

objects! {
    struct Recommendation<'a> {
        "hpa" => hpa: Text<'a>,
        "configuredSize" => configured_size: Text<'a>,
        "replicas" => replicas: Text<'a>,
        "topLevelLimit" => top_level_limit: Text<'a>,
        "normalization" => normalization: Option<Normalization<'a>>,
    }

    struct Normalization<'a> {
        "limitation" => limitation: Option<Limitation<'a>>,
    }

    struct Limitation<'a> {
        "reason" => reason: Text<'a>,
        "replicasBeforeLimitation" => wanted: Text<'a>,
        "scalingPolicy" => scaling_policy: Option<crate::entry::Raw<'a>>,
    }
}

pub(crate) fn classify(entry: &LogEntry<'_>, emitter: &mut Emitter<'_>) -> Result<(), Invalid> {
    let payload = entry.json_payload.as_ref();
    let Some(raw) = payload.and_then(|payload| payload.final_recommendation) else { return Ok(()) };
    let decision: Recommendation<'_> = raw.parse().map_err(|_| {
        Invalid::Malformed("a field of its finalRecommendation has the wrong type".into())
    })?;
    if let Some((namespace, name)) = decision.hpa.split_once('/')
        && decision.is_held_at_maximum()
    {
        let replicas = count(&decision.replicas).unwrap_or_default();
        let mut text = format!("held at its maximum of {replicas} replicas");
        if let Some(wanted) = decision.wanted() {
            text += &format!(", while its metrics ask for {wanted}");
        }
        let workload = emitter.workload_of(namespace, "HorizontalPodAutoscaler", name);
        Subject::of_workload(&workload).emit_cause(Reason::new(Cause::HpaAtMaximum, text), emitter);
    }
    Ok(())
}

impl Recommendation<'_> {
    fn limitation(&self) -> Option<&Limitation<'_>> {
        self.normalization.as_ref()?.limitation.as_ref()
    }

    fn wanted(&self) -> Option<u32> {
        count(&self.limitation()?.wanted)
    }

    /// Google does not document the words for a limit, so the numbers decide wherever the words do
    /// not name the maximum, the minimum or a limit on the rate of scaling.
    fn is_held_at_maximum(&self) -> bool {
        let (replicas, size) = (count(&self.replicas), count(&self.configured_size));
        let reason = self.limitation().map_or("", |limitation| &limitation.reason);
        let words = [&self.top_level_limit, reason].concat().to_lowercase().replace('_', "");
        let says = |parts: &[&str]| parts.iter().any(|part| words.contains(part));
        let is_cut = self.wanted().zip(replicas).map(|(wanted, replicas)| wanted > replicas);
        if says(&["max", "toomany"]) {
            return is_cut != Some(false);
        }
        let has_policy = self.limitation().is_some_and(|it| it.scaling_policy.is_some());
        if has_policy || says(&["min", "toofew", "scaleup", "scaledown", "policy"]) {
            return false;
        }
        let Some((replicas, size)) = replicas.zip(size) else { return false };
        match is_cut {
            Some(is_cut) => is_cut && replicas <= size,
            None => !matches!(&*self.top_level_limit, "" | "none") && replicas < size,
        }
    }
}

fn count(text: &str) -> Option<u32> {
    text.parse().ok()
}
