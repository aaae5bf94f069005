//! Which alerts a sink takes.

use std::collections::BTreeMap;

use crate::catalog::Actor;
use crate::model::{Cause, Name, Severity};
use crate::policy::Globs;
use crate::wire::{IncidentJson, WorkloadJson};

/// An incident must pass every key that is set.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Route {
    pub(super) severities: Option<Vec<Severity>>,
    pub(super) actors: Option<Vec<Actor>>,
    pub(super) cause: Option<Globs>,
    pub(super) project: Option<Globs>,
    pub(super) cluster: Option<Globs>,
    pub(super) namespace: Option<Globs>,
    pub(super) labels: BTreeMap<Name, Globs>,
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
            && self.cause.as_ref().is_none_or(|globs| globs.allow(Some(cause.id())))
    }

    /// Whether it picks workloads by naming them, as a team's route does.
    pub(super) fn is_a_teams(&self) -> bool {
        self.namespace.iter().chain(self.labels.values()).any(Globs::names_some)
    }

    /// Whether it leaves out every project, cluster or workload but those that it names.
    pub(super) fn is_local(&self) -> bool {
        self.is_a_teams() || self.project.iter().chain(&self.cluster).any(Globs::names_some)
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
        let has_label = |(key, globs): (&Name, &Globs)| {
            let (own, incidents) = (labels.get(key), incident.labels.get(key));
            globs.allow(own.or(incidents).map(Name::as_str))
                // The team that a cluster belongs to sees all that its incidents hold up.
                || (globs.names_some() && globs.allow(incidents.map(Name::as_str)))
        };
        allows(&self.namespace, namespace) && self.labels.iter().all(has_label)
    }
}

fn allows(globs: &Option<Globs>, value: Option<&Name>) -> bool {
    globs.as_ref().is_none_or(|globs| globs.allow(value.map(Name::as_str)))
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
