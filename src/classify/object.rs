//! The Kubernetes objects in an audit entry's request and response.
//!
//! These bodies hold secrets. The fields named here are all that is ever read from them.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Owner;
use crate::entry::json::{self, objects};
use crate::entry::{Raw, Text};
use crate::model::{Adjustment, ContainerResources, Name, PodTraits};

/// Node selectors by which a pod asks to be queued for capacity.
const QUEUE_SELECTORS: [&str; 2] =
    ["cloud.google.com/gke-flex-start=true", "cloud.google.com/gke-queued=true"];

objects! {
    pub struct Object<'a> {
        "kind" => pub kind: Text<'a>,
        "metadata" => pub metadata: Option<Metadata<'a>>,
        "spec" => spec: Option<Spec<'a>>,
        /// Of a Binding.
        "target" => pub target: Option<Metadata<'a>>,
        /// Of a list.
        "items" => pub items: Option<Vec<Object<'a>>>,
        /// Of a Status.
        "message" => pub message: Text<'a>,
        "details" => pub details: Option<Metadata<'a>>,
    }

    pub struct Metadata<'a> {
        "name" => pub name: Text<'a>,
        "generateName" => pub generate_name: Text<'a>,
        "uid" => pub uid: Text<'a>,
        "ownerReferences" => owner_references: Option<Vec<OwnerReference<'a>>>,
        "annotations" => annotations: Option<Annotations<'a>>,
    }

    struct OwnerReference<'a> {
        "kind" => kind: Text<'a>,
        "name" => name: Text<'a>,
        "controller" => controller: Option<bool>,
    }

    struct Annotations<'a> {
        "autopilot.gke.io/resource-adjustment" => resource_adjustment: Text<'a>,
        "autopilot.gke.io/warden-version" => warden_version: Text<'a>,
    }

    struct Spec<'a> {
        "nodeName" => node_name: Text<'a>,
        "priority" => priority: Text<'a>,
        "nodeSelector" => node_selector: Option<Raw<'a>>,
        "containers" => containers: Option<Raw<'a>>,
        "initContainers" => init_containers: Option<Raw<'a>>,
        "template" => template: Option<Box<Object<'a>>>,
        "jobTemplate" => job_template: Option<Box<Object<'a>>>,
    }
}

/// A container of a pod spec, or of the adjustment annotation, which has no `resources` level.
#[derive(Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
struct Container<'a> {
    name: Text<'a>,
    requests: Quantities<'a>,
    limits: Quantities<'a>,
    resources: Option<Box<Container<'a>>>,
}

type Quantities<'a> = Option<BTreeMap<Text<'a>, Text<'a>>>;

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct AdjustmentAnnotation<'a> {
    input: Spec<'a>,
    output: Spec<'a>,
    modified: Option<bool>,
}

impl<'a> Object<'a> {
    /// A body that is absent, or that is no object (a JSON patch is a list), tells nothing.
    pub fn parse(body: Option<Raw<'a>>) -> Self {
        let mut object = Self::default();
        if let Some(body) = body.map(Raw::json).filter(|json| json.starts_with('{'))
            && json::parse_into(body, &mut object).is_err()
        {
            object = Self::default();
        }
        object
    }

    pub fn name(&self) -> &str {
        self.metadata.as_ref().map_or("", |metadata| &metadata.name)
    }

    pub fn uid(&self) -> &str {
        let metadata = if self.is_status() { &self.details } else { &self.metadata };
        metadata.as_ref().map_or("", |metadata| &metadata.uid)
    }

    pub fn is_status(&self) -> bool {
        &*self.kind == "Status"
    }

    pub fn owner(&self) -> Owner<'_> {
        let Some(metadata) = self.metadata.as_ref().filter(|_| !self.is_status()) else {
            return Owner::Unknown;
        };
        let mut references = metadata.owner_references.iter().flatten();
        match references
            .find(|reference| reference.controller != Some(false) && &*reference.kind != "Node")
        {
            Some(reference) => Owner::Is(&reference.kind, &reference.name),
            None if self.kind.is_empty() => Owner::Unknown,
            None => Owner::Nobody,
        }
    }

    pub fn is_bound(&self) -> bool {
        self.spec.as_ref().is_some_and(|spec| !spec.node_name.is_empty())
    }

    pub fn is_placeholder(&self) -> bool {
        self.pod_spec().is_some_and(|spec| spec.priority.starts_with('-'))
    }

    pub fn traits(&self) -> Option<PodTraits> {
        let selector: Quantities<'_> =
            self.pod_spec()?.node_selector.and_then(|raw| raw.deserialize().ok());
        let entries = selector.iter().flatten();
        let node_selector: Box<[Name]> =
            entries.map(|(key, value)| format!("{}={}", &**key, &**value).into()).collect();
        let queues = node_selector.iter().any(|entry| QUEUE_SELECTORS.contains(&entry.as_str()));
        Some(PodTraits { placeholder: self.is_placeholder(), queues, node_selector })
    }

    pub fn resources(&self) -> Vec<ContainerResources> {
        self.pod_spec().map(Spec::resources).unwrap_or_default()
    }

    pub fn has_autopilot_annotation(&self) -> bool {
        self.annotations().is_some_and(|found| {
            !found.resource_adjustment.is_empty() || !found.warden_version.is_empty()
        })
    }

    /// What Autopilot changed, if it changed anything.
    pub fn adjustment(&self) -> Option<Adjustment> {
        let text =
            Some(&self.annotations()?.resource_adjustment).filter(|text| !text.is_empty())?;
        let annotation: AdjustmentAnnotation<'_> = serde_json::from_str(text).ok()?;
        let adjustment = Adjustment {
            input: annotation.input.resources(),
            output: annotation.output.resources(),
        };
        (annotation.modified != Some(false) && adjustment.input != adjustment.output)
            .then_some(adjustment)
    }

    fn annotations(&self) -> Option<&Annotations<'a>> {
        self.metadata.as_ref()?.annotations.as_ref()
    }

    fn pod_spec(&self) -> Option<&Spec<'a>> {
        let spec = self.spec.as_ref()?;
        match spec.job_template.as_ref().or(spec.template.as_ref()) {
            Some(template) => template.pod_spec(),
            None => spec.containers.is_some().then_some(spec),
        }
    }
}

impl Spec<'_> {
    fn resources(&self) -> Vec<ContainerResources> {
        let owned = |quantities: &Quantities<'_>| {
            quantities
                .iter()
                .flatten()
                .map(|(name, quantity)| (Name::new(&**name), Name::new(&**quantity)))
                .collect()
        };
        let mut all = Vec::new();
        for (raw, init) in [(self.containers, false), (self.init_containers, true)] {
            let containers: Vec<Container<'_>> =
                raw.and_then(|raw| raw.deserialize().ok()).unwrap_or_default();
            all.extend(containers.iter().map(|container| {
                let resources = container.resources.as_deref().unwrap_or(container);
                let (requests, limits) = (owned(&resources.requests), owned(&resources.limits));
                ContainerResources { name: Name::new(&*container.name), init, requests, limits }
            }));
        }
        all
    }
}
