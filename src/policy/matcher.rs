//! Which alerts a rule is about.

use serde::Deserialize;

use super::Globs;
use crate::model::{Cause, ClusterRef, Name, Workload};

/// What a rule is matched against.
#[derive(Debug, Clone, Copy)]
pub struct Subject<'a> {
    pub cause: Cause,
    pub cluster: &'a ClusterRef,
    pub pools: &'a [Name],
    pub workload: Option<&'a Workload>,
}

/// A `match` table. Every key that it has must match.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Matcher {
    pub(super) cause: Option<Globs>,
    project: Option<Globs>,
    location: Option<Globs>,
    cluster: Option<Globs>,
    pub(super) node_pool: Option<Globs>,
    namespace: Option<Globs>,
    workload: Option<Globs>,
    kind: Option<Globs>,
}

impl Matcher {
    pub fn matches(&self, subject: &Subject<'_>) -> bool {
        let allows = |globs: &Option<Globs>, value: Option<&str>| {
            globs.as_ref().is_none_or(|globs| globs.allow(value))
        };
        let Subject { cause, cluster, pools, workload } = subject;
        allows(&self.cause, Some(cause.id()))
            && allows(&self.project, Some(&cluster.project))
            && allows(&self.location, Some(&cluster.location))
            && allows(&self.cluster, Some(&cluster.name))
            && allows(&self.namespace, workload.map(|workload| workload.namespace.as_str()))
            && allows(&self.workload, workload.map(|workload| workload.name.as_str()))
            && allows(&self.kind, workload.map(|workload| workload.kind.as_str()))
            && self
                .node_pool
                .as_ref()
                .is_none_or(|globs| globs.allow_among(pools.iter().map(Name::as_str)))
    }
}
