//! Workloads, and what the names that Kubernetes generates say about them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::identified::{Identified, Names};
use super::{Id, Name};

/// A top controller, else a bare pod's name stem or a denied object.
pub(crate) type Workload = Identified<WorkloadNames>;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct WorkloadNames {
    pub namespace: Name,
    pub kind: Name,
    pub name: Name,
}

impl Names for WorkloadNames {
    fn hashed(&self) -> Id {
        Id::of(&[&self.namespace, &self.kind, &self.name])
    }
}

impl Workload {
    pub(crate) fn new(namespace: &str, kind: &str, name: &str) -> Self {
        WorkloadNames { namespace: namespace.into(), kind: kind.into(), name: name.into() }.into()
    }

    /// A namespace, where it has labels as a workload does.
    pub(crate) fn of_namespace(name: &str) -> Self {
        Self::new(name, "Namespace", name)
    }

    pub(crate) fn of_object(namespace: &str, kind: &str, name: &str) -> Self {
        let (kind, name) = Self::above_object(kind, name);
        Self::new(namespace, kind, name)
    }

    pub(crate) fn of_pod_name(namespace: &str, pod: &str) -> Self {
        let (kind, name) = Self::above_pod(pod);
        Self::new(namespace, kind, name)
    }

    /// The kind and name of the workload that an object is, or belongs to. Bare pods and Jobs group
    /// by name stem.
    pub(crate) fn above_object<'a>(kind: &'a str, name: &'a str) -> (&'a str, &'a str) {
        match kind {
            "ReplicaSet" => match last_part(name) {
                Some((base, hash)) if is_template_hash(hash) => ("Deployment", base),
                _ => (kind, name),
            },
            "Job" => match last_part(name) {
                Some((base, minute)) if is_schedule_minute(minute) => ("CronJob", base),
                _ => (kind, stem(name)),
            },
            "Pod" => (kind, stem(name)),
            _ => (kind, name),
        }
    }

    /// The best guess at them from a pod's name alone.
    pub(crate) fn above_pod(pod: &str) -> (&str, &str) {
        let owner = last_part(pod).filter(|(_, suffix)| suffix.len() == 5 && is_random(suffix));
        match owner.and_then(|(owner, _)| last_part(owner)) {
            Some((base, minute)) if is_schedule_minute(minute) => ("CronJob", base),
            Some((base, hash)) if hash.len() >= 8 && is_template_hash(hash) => ("Deployment", base),
            _ => ("Pod", stem(pod)),
        }
    }

    /// Whether its kind is one that is made anew for each run, often under a new name.
    pub(crate) fn is_short_lived(&self) -> bool {
        matches!(self.kind.as_str(), "Pod" | "Job")
    }

    /// Whether a pod that does not start means lost service.
    pub(crate) fn serves(&self) -> bool {
        matches!(self.kind.as_str(), "Deployment" | "StatefulSet")
    }

    /// Whether a deleted pod means work that was never done.
    pub(crate) fn runs_once(&self) -> bool {
        matches!(self.kind.as_str(), "Job" | "CronJob" | "Pod")
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.namespace.is_empty() {
            write!(formatter, "{}/", self.namespace)?;
        }
        formatter.write_str(&self.name)
    }
}

/// A name before and after its last dash. A plain loop beats `rsplit_once` on so few bytes.
fn last_part(name: &str) -> Option<(&str, &str)> {
    let dash = name.bytes().rposition(|byte| byte == b'-')?;
    Some((name.get(..dash)?, name.get(dash + 1..)?))
}

/// A name without its trailing parts that look generated: those with a digit, or with no vowel.
fn stem(mut name: &str) -> &str {
    while let Some((head, part)) = last_part(name) {
        let has_digit = part.bytes().any(|byte| byte.is_ascii_digit());
        let has_vowel = part.bytes().any(is_vowel);
        if head.is_empty() || (has_vowel && !has_digit) {
            break;
        }
        name = head;
    }
    name
}

/// Kubernetes draws generated suffixes from consonants and digits, so that they spell no word.
fn is_random(part: &str) -> bool {
    // A test that branched on each letter of a random name would be guessed wrong half of the time.
    const IS_DRAWN: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], b'0');
        while byte <= b'z' {
            table[byte as usize] = byte.is_ascii_digit() || (byte >= b'a' && !is_vowel(byte));
            byte += 1;
        }
        table
    };
    part.bytes().all(|byte| IS_DRAWN[usize::from(byte)])
}

const fn is_vowel(byte: u8) -> bool {
    matches!(byte, b'a' | b'e' | b'i' | b'o' | b'u' | b'y')
}

fn is_template_hash(part: &str) -> bool {
    (5..=10).contains(&part.len()) && is_random(part)
}

/// A CronJob names each Job for the minute since 1970 at which it was due.
fn is_schedule_minute(part: &str) -> bool {
    matches!(part.as_bytes(), [b'2'..=b'5', rest @ ..] if rest.len() == 7 && rest.iter().all(u8::is_ascii_digit))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn label(workload: &Workload) -> String {
        format!("{}/{}", workload.kind, workload.name)
    }

    #[test]
    fn pod_names_suggest_their_workload() {
        for (pod, expected) in [
            ("web-5bd88899d7-x2k4q", "Deployment/web"),
            ("api-v2-5bd88899d7-x2k4q", "Deployment/api-v2"),
            ("report-29012345-x2k4q", "CronJob/report"),
            ("build-wh49k", "Pod/build"),
            ("runner-abc12-project-7-concurrent-0", "Pod/runner-abc12-project-7-concurrent"),
            ("data-sync", "Pod/data-sync"),
            ("x2k4q", "Pod/x2k4q"),
        ] {
            assert_eq!(label(&Workload::of_pod_name("n", pod)), expected);
        }
    }

    #[test]
    fn owners_lead_to_their_top_controller() {
        for (kind, name, expected) in [
            ("ReplicaSet", "web-5bd88899d7", "Deployment/web"),
            ("ReplicaSet", "hand-made", "ReplicaSet/hand-made"),
            ("Job", "report-29012345", "CronJob/report"),
            ("Job", "migrate-v42", "Job/migrate"),
            ("StatefulSet", "pg-15", "StatefulSet/pg-15"),
        ] {
            assert_eq!(label(&Workload::of_object("n", kind, name)), expected);
        }
    }
}
