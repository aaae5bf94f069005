//! Which alerts a rule is about.

use serde::{Deserialize, Deserializer, de};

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
            globs.as_ref().is_none_or(|globs| value.is_some_and(|value| globs.matches(value)))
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
                .is_none_or(|globs| pools.iter().any(|pool| globs.matches(pool)))
    }
}

/// One glob, or a list of which any may match.
#[derive(Debug, Clone)]
pub struct Globs(pub(super) Vec<glob::Pattern>);

impl Globs {
    fn matches(&self, value: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(value))
    }
}

impl<'de> Deserialize<'de> for Globs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "a glob, or a list of globs")]
        enum Written {
            One(String),
            Several(Vec<String>),
        }
        let texts = match Written::deserialize(deserializer)? {
            Written::One(text) => vec![text],
            Written::Several(texts) => texts,
        };
        let compile = |text: &String| {
            glob::Pattern::new(text)
                .map_err(|error| de::Error::custom(format!("`{text}` is no glob: {}", error.msg)))
        };
        texts.iter().map(compile).collect::<Result<_, _>>().map(Self)
    }
}
