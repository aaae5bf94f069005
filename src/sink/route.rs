//! Which alerts a sink takes.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use globset::{Glob, GlobMatcher};
use serde::de::value::{SeqAccessDeserializer, StrDeserializer};
use serde::{Deserialize, Deserializer, de};

use crate::catalog::Actor;
use crate::model::{Cause, Name, Severity};
use crate::wire::{IncidentJson, WorkloadJson};

/// An incident must pass every key that is set.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Route {
    pub(super) severities: Option<Vec<Severity>>,
    pub(super) actors: Option<Vec<Actor>>,
    pub(super) cause: Option<Patterns>,
    pub(super) project: Option<Patterns>,
    pub(super) cluster: Option<Patterns>,
    pub(super) namespace: Option<Patterns>,
    pub(super) labels: BTreeMap<Name, Patterns>,
}

impl Route {
    pub(super) fn takes(&self, incident: &IncidentJson) -> bool {
        let has_its_share = if incident.workloads.is_empty() {
            self.owns_parts(incident.subject.get("namespace"), &BTreeMap::new(), incident)
        } else {
            incident.workloads.iter().any(|workload| self.owns(workload, incident))
        };
        has_its_share
            && self.takes_kind(incident.severity, incident.cause, incident.actor)
            && allows(&self.project, Some(&incident.project))
            && allows(&self.cluster, Some(&incident.cluster))
    }

    pub(super) fn takes_kind(&self, severity: Severity, cause: Cause, actor: Actor) -> bool {
        self.severities.as_ref().is_none_or(|taken| taken.contains(&severity))
            && self.actors.as_ref().is_none_or(|taken| taken.contains(&actor))
            && self.cause.as_ref().is_none_or(|patterns| patterns.allow(Some(cause.id())))
    }

    /// Whether it picks workloads by naming them, as a team's route does.
    pub(super) fn is_a_teams(&self) -> bool {
        self.namespace.iter().chain(self.labels.values()).any(Patterns::names_some)
    }

    /// Whether it leaves out every project, cluster or workload but those that it names.
    pub(super) fn is_local(&self) -> bool {
        self.is_a_teams() || self.project.iter().chain(&self.cluster).any(Patterns::names_some)
    }

    pub(super) fn owns(&self, workload: &WorkloadJson, incident: &IncidentJson) -> bool {
        self.owns_parts(Some(&workload.namespace), &workload.labels, incident)
    }

    fn owns_parts(
        &self,
        namespace: Option<&Name>,
        labels: &BTreeMap<Name, Name>,
        incident: &IncidentJson,
    ) -> bool {
        let has_label = |(key, patterns): (&Name, &Patterns)| {
            let (own, incidents) = (labels.get(key), incident.labels.get(key));
            patterns.allow(own.or(incidents).map(Name::as_str))
                // The team that a cluster belongs to sees all that its incidents hold up.
                || (patterns.names_some() && patterns.allow(incidents.map(Name::as_str)))
        };
        allows(&self.namespace, namespace) && self.labels.iter().all(has_label)
    }
}

fn allows(patterns: &Option<Patterns>, value: Option<&Name>) -> bool {
    patterns.as_ref().is_none_or(|patterns| patterns.allow(value.map(Name::as_str)))
}

/// Globs, of which one must match. Those that start with `!` must not.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "OneOrMore<String>")]
pub struct Patterns {
    wanted: Vec<GlobMatcher>,
    unwanted: Vec<GlobMatcher>,
}

impl Patterns {
    fn allow(&self, value: Option<&str>) -> bool {
        let value = value.filter(|value| !value.is_empty());
        let any = |globs: &[GlobMatcher]| {
            value.is_some_and(|value| globs.iter().any(|glob| glob.is_match(value)))
        };
        (self.wanted.is_empty() || any(&self.wanted)) && !any(&self.unwanted)
    }

    fn names_some(&self) -> bool {
        !self.wanted.is_empty()
    }

    pub fn globs(&self) -> impl Iterator<Item = &GlobMatcher> {
        self.wanted.iter().chain(&self.unwanted)
    }
}

impl PartialEq for Patterns {
    fn eq(&self, other: &Self) -> bool {
        self.wanted.len() == other.wanted.len()
            && self.globs().map(GlobMatcher::glob).eq(other.globs().map(GlobMatcher::glob))
    }
}

impl TryFrom<OneOrMore<String>> for Patterns {
    type Error = String;

    fn try_from(texts: OneOrMore<String>) -> Result<Self, String> {
        let (mut wanted, mut unwanted) = (Vec::new(), Vec::new());
        for text in &texts.0 {
            let (list, glob) = match text.strip_prefix('!') {
                Some(glob) => (&mut unwanted, glob),
                None => (&mut wanted, text.as_str()),
            };
            let glob = Glob::new(glob)
                .map_err(|error| format!("`{text}` is no pattern: {}", error.kind()))?;
            list.push(glob.compile_matcher());
        }
        Ok(Self { wanted, unwanted })
    }
}

/// A string, or a list of at least one.
#[derive(Debug, Clone, PartialEq)]
pub struct OneOrMore<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMore<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrMoreVisitor(PhantomData)).map(Self)
    }
}

/// An untagged enum would do, but its error would not say which value is wrong.
struct OneOrMoreVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for OneOrMoreVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string, or a list of at least one")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
        T::deserialize(StrDeserializer::new(text)).map(|one| vec![one])
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
        let values = Vec::deserialize(SeqAccessDeserializer::new(list))?;
        if values.is_empty() { Err(de::Error::invalid_length(0, &self)) } else { Ok(values) }
    }
}

#[cfg(test)]
mod tests {
    use crate::model::Cause;
    use crate::sink::SinkSettings;
    use crate::sink::sample::Story;

    #[test]
    fn a_route_takes_what_passes_every_key() {
        let mut held = Story::new("a", Cause::QuotaExceeded, &["erp/api", "shop/web"]).fired();
        held.incident.labels.insert("team".into(), "platform".into());
        held.incident.workloads[1].labels.insert("team".into(), "retail".into());
        let bare = Story::new("b", Cause::LogsMissing, &[]).fired();
        for (keys, takes_held, takes_bare) in [
            ("", true, true),
            ("severity = 'critical'", false, false),
            ("severity = ['warning', 'critical']", true, true),
            ("actor = 'app_team'", false, false),
            ("actor = 'platform_team'\ncause = 'quota_*'", true, false),
            ("cause = '!logs_missing'", true, false),
            ("project = 'example-*'\ncluster = ['other', 'main']", true, true),
            ("project = ['example-*', '!*-prod']", false, false),
            ("namespace = 'erp'", true, false),
            ("namespace = '*'", true, false),
            ("namespace = ['!erp', '!shop']", false, true),
            ("labels.team = 'retail'", true, false),
            ("labels.team = 'platform'", true, false),
            ("labels.team = 'retail'\nnamespace = 'erp'", false, false),
            ("labels.team = ['!retail', '!platform']", false, true),
        ] {
            let sink: SinkSettings = toml::from_str(&format!("type = 'stdout'\n{keys}")).unwrap();
            let taken = [&held, &bare].map(|alert| sink.route.takes(&alert.incident));
            assert_eq!(taken, [takes_held, takes_bare], "{keys}");
        }
    }
}
