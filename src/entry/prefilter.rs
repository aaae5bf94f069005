//! Turns away, without parsing them, entries that cannot be ours.
//!
//! It searches for a few keys, and cannot tell how deep each one lies. So it rejects only when every
//! occurrence of a key agrees, and when no escape could hide one more.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::schema::LogEntry;
use super::stream::{Stream, log_id};

/// Reasons that the kubelet and the controllers give all day. Only a rule can want one.
const NOISE_REASONS: [&str; 20] = [
    "Pulling",
    "Pulled",
    "Created",
    "Started",
    "Killing",
    "Unhealthy",
    "BackOff",
    "ProbeWarning",
    "SandboxChanged",
    "SuccessfulAttachVolume",
    "SawCompletedJob",
    "SuccessfulRescale",
    "LeaderElection",
    "NodeHasSufficientMemory",
    "NodeHasNoDiskPressure",
    "NodeHasSufficientPID",
    "NodeAllocatableEnforced",
    "RegisteredNode",
    "Sync",
    "LoadBalancerNegNotReady",
];

/// Kubernetes resources whose audit entries matter only when the request was denied.
const NOISE_RESOURCES: [&[u8]; 6] =
    [b"leases", b"events", b"endpoints", b"endpointslices", b"configmaps", b"nodes"];

pub(crate) enum Screening<'a> {
    /// It shows no `logName`, so it may be a wrapper.
    Nameless,
    Parse,
    /// An entry of this log that is not ours.
    Reject {
        log_id: &'a [u8],
    },
}

pub(crate) struct Prefilter {
    /// Those of `NOISE_REASONS` that no rule reads.
    noise_reasons: Vec<&'static [u8]>,
    log_name: Finder<'static>,
    reason: Finder<'static>,
    method_name: Finder<'static>,
    /// A node's write with this annotation says that GKE is working on the node.
    node_operation: Finder<'static>,
    /// It has no quotes, since a BigQuery row escapes those of the response.
    message: Finder<'static>,
    /// Every denial by Warden, or by GKE's authorizer or webhooks, has one of these in a `message`.
    denials: [Finder<'static>; 2],
    /// Every line of the kubelet's that is read has one of these.
    kubelet_words: [Finder<'static>; 2],
}

impl Prefilter {
    pub(crate) fn new(is_read: impl Fn(&str) -> bool) -> Self {
        let unread = NOISE_REASONS.into_iter().filter(|reason| !is_read(reason));
        Self {
            noise_reasons: unread.map(str::as_bytes).collect(),
            log_name: Finder::new("\"logName\""),
            reason: Finder::new("\"reason\""),
            method_name: Finder::new("\"methodName\""),
            node_operation: Finder::new("gke-current-operation"),
            message: Finder::new("message"),
            denials: [Finder::new("denied"), Finder::new("GKE")],
            kubelet_words: [Finder::new("syncing"), Finder::new("probe")],
        }
    }

    pub(crate) fn judge<'a>(&self, record: &'a [u8]) -> Screening<'a> {
        let Some(key) = self.log_name.find(record) else { return Screening::Nameless };
        let rest = record.get(key + self.log_name.needle().len()..).unwrap_or_default();
        let Some(log_name) = plain_value(rest) else { return Screening::Parse };
        let log_id = log_id(log_name);
        let is_noise = match Stream::of_log_id(log_id) {
            None => true,
            Some(Stream::Events) => {
                all_values(&self.reason, record, |reason| self.noise_reasons.contains(&reason))
                    && !self.may_be_denial(record)
            }
            Some(Stream::Activity) => {
                let is_noise = |method: &[u8]| {
                    is_noise_method(method) && !self.may_be_node_operation(method, record)
                };
                all_values(&self.method_name, record, is_noise) && !self.may_be_denial(record)
            }
            Some(Stream::DataAccess) => {
                self.method_name.find(record).is_none()
                    || all_values(&self.method_name, record, |method| !is_status_write(method))
            }
            Some(Stream::SystemEvent) => {
                all_values(&self.method_name, record, |method| !is_preemption(method))
            }
            Some(Stream::Kubelet) => !self.has_kubelet_word(record),
            Some(Stream::Visibility | Stream::Scheduler | Stream::Hpa) => false,
        };
        if is_noise && self.log_name.find(rest).is_none() && !has_escaped_letter(record) {
            return Screening::Reject { log_id };
        }
        Screening::Parse
    }

    /// If not, the prefilter passes this entry of our logs.
    pub(crate) fn may_be_noise(&self, stream: Stream, entry: &LogEntry<'_>) -> bool {
        let (event, audit) = (entry.json_payload.as_ref(), entry.proto_payload.as_ref());
        match stream {
            Stream::Events => event.is_none_or(|event| {
                event.reason.is_empty() || self.noise_reasons.contains(&event.reason.as_bytes())
            }),
            Stream::Activity => audit.is_none_or(|audit| {
                audit.method_name.is_empty() || is_noise_method(audit.method_name.as_bytes())
            }),
            Stream::DataAccess => {
                audit.is_none_or(|audit| !is_status_write(audit.method_name.as_bytes()))
            }
            Stream::SystemEvent => {
                audit.is_none_or(|audit| !is_preemption(audit.method_name.as_bytes()))
            }
            Stream::Kubelet => !self.has_kubelet_word(entry.journal_line().as_bytes()),
            Stream::Visibility | Stream::Scheduler | Stream::Hpa => false,
        }
    }

    fn has_kubelet_word(&self, text: &[u8]) -> bool {
        self.kubelet_words.iter().any(|word| word.find(text).is_some())
    }

    fn may_be_node_operation(&self, method: &[u8], record: &[u8]) -> bool {
        resource_of(method) == b"nodes" && self.node_operation.find(record).is_some()
    }

    fn may_be_denial(&self, record: &[u8]) -> bool {
        let rest = self.message.find(record).and_then(|key| record.get(key..));
        rest.is_some_and(|rest| self.denials.iter().any(|word| word.find(rest).is_some()))
    }
}

/// Writers escape punctuation often, and letters (0x41 to 0x7a) as good as never.
pub(crate) fn has_escaped_letter(record: &[u8]) -> bool {
    static ESCAPE: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("\\u00"));
    // Many records have no backslash, and the search for one byte is twice as fast.
    let Some(rest) = memchr::memchr(b'\\', record).and_then(|first| record.get(first..)) else {
        return false;
    };
    ESCAPE.find_iter(rest).any(|escape| matches!(rest.get(escape + 4), Some(b'4'..=b'7')))
}

/// Whether the key occurs, and each time with a value that passes the test.
fn all_values(key: &Finder<'_>, mut record: &[u8], test: impl Fn(&[u8]) -> bool) -> bool {
    let mut occurs = false;
    while let Some(index) = key.find(record) {
        record = record.get(index + key.needle().len()..).unwrap_or_default();
        if !plain_value(record).is_some_and(&test) {
            return false;
        }
        occurs = true;
    }
    occurs
}

/// The string that follows a key, if it has no escapes.
pub(crate) fn plain_value(after_key: &[u8]) -> Option<&[u8]> {
    let value = after_key.trim_ascii_start().strip_prefix(b":")?.trim_ascii_start();
    let value = value.strip_prefix(b"\"")?;
    let (text, rest) = value.split_at_checked(super::scan::string_stop(value, 0)?)?;
    rest.starts_with(b"\"").then_some(text)
}

/// A method is `io.k8s.<group>.<version>.<plural>[.<subresource>].<verb>`.
fn resource_of(method: &[u8]) -> &[u8] {
    method.rsplit(|byte| *byte == b'.').nth(1).unwrap_or_default()
}

fn is_noise_method(method: &[u8]) -> bool {
    let resource = resource_of(method);
    let is_noise = if resource == b"status" {
        !is_status_write(method)
    } else {
        NOISE_RESOURCES.contains(&resource)
    };
    is_noise && method.starts_with(b"io.k8s.")
}

pub(crate) fn is_preemption(method: &[u8]) -> bool {
    method.ends_with(b"compute.instances.preempted")
}

/// Whether the method writes a status that is read.
pub(crate) fn is_status_write(method: &[u8]) -> bool {
    matches!(
        method,
        b"io.k8s.core.v1.pods.status.patch"
            | b"io.k8s.apps.v1.deployments.status.update"
            | b"io.k8s.apps.v1.deployments.status.patch"
    )
}
