//! What each cause, messageId and constraint means, and its fix. It does no I/O.

mod entry;

use serde::{Deserialize, Serialize};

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

/// Whether waiting helps.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Waiting {
    Helps,
    MayHelp,
    DoesNotHelp,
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

/// The `[catalog]` table of a pipeline file: the user's additions and overrides.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Overrides {}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CatalogError(String);

pub struct Catalog {}

impl Catalog {
    /// The built-in entries with the user's laid over them. Cheap when there are none.
    pub fn new(_overrides: &Overrides) -> Result<Self, CatalogError> {
        Ok(Self {})
    }

    pub fn advise(&self, finding: &Finding) -> Advice {
        Advice {
            summary: finding.cause.to_string(),
            waiting: Waiting::MayHelp,
            outlook: String::new(),
            fix: finding.cause.to_string(),
            actor: Actor::AppTeam,
            confirm: None,
            runbook: None,
            owner: None,
        }
    }
}

/// The cause of a built-in messageId. For an id whose parameters hold the real reasons, this is the
/// cause to use when there are none.
pub fn cause_of_message_id(message_id: &str) -> Option<Cause> {
    entry::MESSAGE_IDS.get(message_id)?.cause
}

/// Whether the catalogue has an entry for this Warden constraint.
pub fn knows_constraint(constraint: &str) -> bool {
    entry::CONSTRAINTS.contains_key(constraint)
}
