//! What each cause, messageId and constraint means, and its fix. It does no I/O.

mod browse;
mod compose;
mod entry;
mod overrides;
mod resources;
mod templates;
#[cfg(test)]
mod tests;
mod variables;

use serde::{Deserialize, Serialize};

pub use browse::Topic;
pub use overrides::Overrides;
use templates::Templates;
use variables::Variables;

use crate::model::{Cause, Finding};

/// Who has to act.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actor {
    AppTeam,
    PlatformTeam,
    Google,
    Nobody,
}

impl Actor {
    pub fn in_words(self) -> &'static str {
        match self {
            Self::AppTeam => "the app team",
            Self::PlatformTeam => "the platform team",
            Self::Google => "Google",
            Self::Nobody => "nobody",
        }
    }
}

/// Whether waiting helps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Waiting {
    Helps,
    MayHelp,
    DoesNotHelp,
}

impl Waiting {
    fn in_words(self) -> &'static str {
        match self {
            Self::Helps => "Waiting helps.",
            Self::MayHelp => "Waiting may help.",
            Self::DoesNotHelp => "Waiting will not help.",
        }
    }
}

/// A finding in words.
#[derive(Debug, Clone, PartialEq)]
pub struct Advice {
    /// One line: what is wrong, with its specifics.
    pub summary: String,
    pub waiting: Waiting,
    /// One line: whether to wait, and why.
    pub outlook: String,
    /// Its first line says what to do. Commands and manifest lines follow.
    pub fix: String,
    pub actor: Actor,
    /// For an inferred cause: what would confirm it.
    pub confirm: Option<String>,
    /// From the user's own entries.
    pub runbook: Option<String>,
    pub owner: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CatalogError(String);

pub struct Catalog {
    templates: Templates,
    overrides: Overrides,
}

impl Catalog {
    /// The built-in entries with the user's laid over them. Cheap when there are none.
    pub fn new(overrides: &Overrides) -> Result<Self, CatalogError> {
        let templates = Templates::new().map_err(|error| CatalogError(error.to_string()))?;
        overrides.check(&templates)?;
        Ok(Self { templates, overrides: overrides.clone() })
    }

    /// Never fails: where a template does, plainer words take its place.
    pub fn advise(&self, finding: &Finding) -> Advice {
        let variables = Variables::of(finding);
        let composed = compose::advice(&self.templates, finding, &variables);
        let mut advice = composed.unwrap_or_else(|error| {
            let (cause, error) = (finding.cause.id(), error.kind());
            tracing::warn!(cause, %error, "a built-in template failed");
            compose::plain(finding)
        });
        self.overrides.apply(&mut advice, finding, &self.templates, &variables);
        advice
    }
}

/// The cause of a built-in messageId. For an id whose parameters hold the real reasons, this is the
/// cause to use when there are none.
pub fn cause_of_message_id(message_id: &str) -> Option<Cause> {
    entry::MESSAGE_IDS.get(message_id).map(|entry| entry.cause)
}

/// Whether the catalogue has an entry for this Warden constraint.
pub fn knows_constraint(constraint: &str) -> bool {
    entry::CONSTRAINTS.contains_key(constraint)
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
