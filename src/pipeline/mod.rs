//! The pipeline file, and the wiring from source to sinks. It neither parses nor diagnoses.

mod delivery;
pub mod file;
pub mod replay;
mod requirements;
pub mod service;
mod trial;
mod worker;

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use toml::de::DeTable;

pub use trial::Trial;
pub use worker::{Classified, InvalidReporter, Worker};

use self::service::{Role, SignalsSettings};
use crate::catalog::{self, Catalog};
use crate::model::{Id, Name, Span};
use crate::policy::{Policy, PolicySettings};
use crate::sink::dead_letter::DeadLetterSettings;
use crate::sink::{self, SinkSettings};
use crate::source::SourceSettings;
use crate::store::StoreSettings;
use crate::telemetry::TelemetrySettings;
use crate::web::WebSettings;

/// Its text says what went wrong, where, and what to do.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct PipelineError(String);

impl PipelineError {
    fn of(error: impl std::fmt::Display) -> Self {
        Self(error.to_string())
    }
}

/// A pipeline file as it is written.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    role: Option<Role>,
    workers: Option<NonZeroUsize>,
    #[serde(default = "default_lateness")]
    lateness: Span,
    #[serde(default = "default_max_duplicate_keys")]
    max_duplicate_keys: usize,
    /// A file that is only for `replay --pipeline` needs none.
    source: Option<SourceSettings>,
    signals: Option<SignalsSettings>,
    #[serde(default)]
    pub store: StoreSettings,
    #[serde(default, rename = "sink")]
    pub sinks: Vec<SinkSettings>,
    #[serde(default)]
    policy: PolicySettings,
    #[serde(default)]
    catalog: catalog::Overrides,
    #[serde(default)]
    telemetry: TelemetrySettings,
    web: Option<WebSettings>,
    pub dead_letter: Option<DeadLetterSettings>,
}

fn default_lateness() -> Span {
    Span(Duration::from_secs(30))
}

fn default_max_duplicate_keys() -> usize {
    1_000_000
}

/// What decides and words the incidents. `run` and `replay` share it, and a reload replaces it.
#[derive(Clone)]
pub struct Rules {
    pub policy: Arc<Policy>,
    pub catalog: Arc<Catalog>,
}

impl Rules {
    fn new(policy: &PolicySettings, catalog: &catalog::Overrides) -> Result<Self, PipelineError> {
        Ok(Self {
            policy: Arc::new(Policy::new(policy).map_err(PipelineError::of)?),
            catalog: Arc::new(Catalog::new(catalog).map_err(PipelineError::of)?),
        })
    }

    /// Those of a pipeline file, else the built-in ones.
    pub fn load(path: Option<&Path>) -> Result<Self, PipelineError> {
        Ok(Trial::load(path)?.rules)
    }
}

/// A pipeline file, checked as far as it can be without opening anything.
pub struct Pipeline {
    pub settings: Settings,
    pub rules: Rules,
}

impl Pipeline {
    pub fn load(path: &Path) -> Result<Self, PipelineError> {
        Self::load_edited(path, |_| {})
    }

    fn load_edited(path: &Path, edit: fn(&mut DeTable<'_>)) -> Result<Self, PipelineError> {
        let name = path.display();
        let text = std::fs::read_to_string(path).map_err(|error| {
            PipelineError(format!("cannot read the pipeline file {name}: {error}"))
        })?;
        let settings: Settings = file::parse(&text, &|variable| std::env::var(variable).ok(), edit)
            .map_err(|problem| PipelineError(format!("{name}{problem}")))?;
        let in_file = |error: &dyn std::fmt::Display| PipelineError(format!("{name}: {error}"));
        sink::names(&settings.sinks).map_err(|error| in_file(&error))?;
        settings.store.is_shared().map_err(|error| in_file(&error))?;
        let rules =
            Rules::new(&settings.policy, &settings.catalog).map_err(|error| in_file(&error))?;
        Ok(Self { settings, rules })
    }
}

/// One worker for each core, unless the user says otherwise.
pub fn worker_count(wanted: Option<NonZeroUsize>) -> usize {
    const MOST: usize = 256;
    wanted.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from).min(MOST)
}

/// Which of `shards` a project belongs to. Nothing that is stored depends on it.
fn shard_of(project: &Name, shards: usize) -> usize {
    (Id::of(&[project]).0 % shards.max(1) as u64) as usize
}
