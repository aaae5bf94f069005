//! One request in the Kubernetes audit log: who sent it, what it is about, and how it ended.

use std::sync::{Arc, LazyLock};

use memchr::memmem::Finder;

use super::Emitter;
use super::controllers::queued_kind;
use super::object::{Object, Owner};
use crate::entry::schema::AuditLog;
use crate::model::{ObjectRef, Verb, Workload};

/// Kinds as `resourceName` spells them, for entries that have no body.
const KINDS: [(&str, &str); 19] = [
    ("pods", "Pod"),
    ("deployments", "Deployment"),
    ("replicasets", "ReplicaSet"),
    ("statefulsets", "StatefulSet"),
    ("daemonsets", "DaemonSet"),
    ("jobs", "Job"),
    ("cronjobs", "CronJob"),
    ("horizontalpodautoscalers", "HorizontalPodAutoscaler"),
    ("persistentvolumeclaims", "PersistentVolumeClaim"),
    ("services", "Service"),
    ("serviceaccounts", "ServiceAccount"),
    ("configmaps", "ConfigMap"),
    ("secrets", "Secret"),
    ("leases", "Lease"),
    ("namespaces", "Namespace"),
    ("roles", "Role"),
    ("rolebindings", "RoleBinding"),
    ("clusterroles", "ClusterRole"),
    ("clusterrolebindings", "ClusterRoleBinding"),
];

/// The accounts in `kube-system` that report a refusal in an event. The sink filter has the same list.
const CONTROLLERS: [&str; 7] =
    ["replicaset", "replication", "statefulset", "daemon-set", "job", "cronjob", "deployment"];

pub(super) struct Request<'a> {
    pub log: &'a AuditLog<'a>,
    pub verb: &'a str,
    pub namespace: &'a str,
    pub plural: &'a str,
    pub name: &'a str,
    pub subresource: &'a str,
}

impl<'a> Request<'a> {
    /// Reads `<group>/<version>[/namespaces/<namespace>]/<plural>[/<name>[/<subresource>]]`.
    pub(super) fn new(log: &'a AuditLog<'a>) -> Self {
        let mut parts = split_at_slashes(&log.resource_name).skip(2);
        let mut next = || parts.next().unwrap_or_default();
        let (first, second, third, fourth, fifth) = (next(), next(), next(), next(), next());
        let (namespace, plural, name, subresource) = match (first, third) {
            ("namespaces", "" | "finalize" | "status") => ("", first, second, third),
            ("namespaces", _) => (second, third, fourth, fifth),
            _ => ("", first, second, third),
        };
        let mut method = log.method_name.rsplit(['.']);
        let verb = method.next().unwrap_or_default();
        let named_by_method = method.next().filter(|part| matches!(*part, "binding" | "eviction"));
        Self {
            log,
            verb,
            namespace,
            plural,
            name,
            subresource: named_by_method.unwrap_or(subresource),
        }
    }

    pub(super) fn verb(&self) -> Verb {
        match self.verb {
            "create" => Verb::Create,
            "update" | "patch" => Verb::Update,
            "delete" => Verb::Delete,
            _ => Verb::Other,
        }
    }

    pub(super) fn principal(&self) -> &str {
        self.log.authentication_info.as_ref().map_or("", |info| {
            if info.principal_email.is_empty() {
                &info.principal_subject
            } else {
                &info.principal_email
            }
        })
    }

    /// Whether Kubernetes or GKE itself sent it. The sink filter has the same list.
    pub(super) fn is_by_the_system(&self) -> bool {
        let Some(name) = self.principal().strip_prefix("system:") else { return false };
        let mut parts = name.split(':');
        match (parts.next(), parts.next()) {
            (Some("serviceaccount"), Some(namespace)) => {
                matches!(namespace, "kube-system" | "gke-gmp-system" | "gmp-system")
                    || namespace.starts_with("gke-managed-")
            }
            (Some("node"), _) | (_, None) => true,
            _ => false,
        }
    }

    /// Whether one of Kubernetes' own workload controllers sent it.
    pub(super) fn is_by_a_controller(&self) -> bool {
        let account = self.principal().strip_prefix("system:serviceaccount:kube-system:");
        let name = account.and_then(|account| account.strip_suffix("-controller"));
        name.is_some_and(|name| CONTROLLERS.contains(&name))
            || self.principal() == "system:kube-controller-manager"
    }

    /// Whether a service account sent it, of Kubernetes or of Google Cloud.
    pub(super) fn is_by_a_service_account(&self) -> bool {
        let principal = self.principal();
        principal.starts_with("system:serviceaccount:")
            || principal.ends_with(".gserviceaccount.com")
    }

    /// The error, if the request failed. It may have no text.
    pub(super) fn error(&self) -> Option<String> {
        let status = self.log.status.as_ref();
        let message = status.map_or("", |status| &status.message);
        let has_code = status.is_some_and(|status| !matches!(&*status.code, "" | "0"));
        if message.contains("denied") || message.contains("authz") {
            return Some(message.to_owned());
        }
        static FAILURE: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("\"Failure\""));
        let says_failure = |json: &str| FAILURE.find(json.as_bytes()).is_some();
        if !has_code && !self.log.response.is_some_and(|body| says_failure(body.json())) {
            return None;
        }
        let response = Object::parse(self.log.response);
        let text = if response.message.is_empty() { message } else { &response.message };
        (has_code || response.is_status()).then(|| text.to_owned())
    }

    /// The object, and the workload that it is or belongs to.
    pub(super) fn object(
        &self,
        body: &Object<'_>,
        emitter: &mut Emitter<'_>,
    ) -> (ObjectRef, Arc<Workload>) {
        let known_kind =
            KINDS.iter().find(|(plural, _)| *plural == self.plural).map(|(_, kind)| *kind);
        let body_kind =
            Some(&*body.kind).filter(|kind| !matches!(*kind, "" | "Status" | "DeleteOptions"));
        // A custom resource's entry has no body, and the deletion of a queued one must find it.
        let queued_kind = || queued_kind(self.plural.strip_suffix('s')?);
        let kind = known_kind.or(body_kind).or_else(queued_kind).unwrap_or(self.plural);
        let name = if self.name.is_empty() { body.name() } else { self.name };
        let prefix = body
            .metadata
            .as_ref()
            .map_or("", |metadata| metadata.generate_name.trim_end_matches('-'));
        let name_or_prefix = if name.is_empty() { prefix } else { name };

        let owner = body.owner();
        let workload = match (kind, owner) {
            ("Pod", _) => emitter.workload_of_pod(self.namespace, name_or_prefix, owner).0,
            ("Job", Owner::Is(kind @ "CronJob", owner))
            | ("ReplicaSet", Owner::Is(kind @ "Deployment", owner)) => {
                emitter.workload_of(self.namespace, kind, owner)
            }
            _ => emitter.workload_of(self.namespace, kind, name_or_prefix),
        };
        (ObjectRef { kind: kind.into(), name: name.into(), owner: owner.name() }, workload)
    }
}

/// `str::split` is slow on parts this short.
fn split_at_slashes(path: &str) -> impl Iterator<Item = &str> {
    let mut start = 0;
    path.as_bytes().split(|byte| *byte == b'/').filter_map(move |bytes| {
        let part = path.get(start..start + bytes.len());
        start += bytes.len() + 1;
        part
    })
}
