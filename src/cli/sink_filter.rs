//! `stallwatch sink-filter`.

use std::io::{self, Write};
use std::path::PathBuf;

use super::Failure;
use crate::classify::sink_filter;
use crate::pipeline::Rules;

/// Print the Cloud Logging filter that selects what stallwatch reads
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  gcloud logging read \"$(stallwatch sink-filter)\" --freshness=1d --format=json > export.json"
)]
pub struct Arguments {
    /// Also select the events that this pipeline file's patterns match
    #[arg(long, value_name = "FILE")]
    pipeline: Option<PathBuf>,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let rules = Rules::load(arguments.pipeline.as_deref()).map_err(Failure::job)?;
    Ok(io::stdout().write_all(sink_filter(&rules.policy).as_bytes())?)
}
