//! Opens what the arguments name, here or elsewhere, before any of it is read.

use std::path::Path;

use super::progress;
use crate::classify::sink_filter;
use crate::cli::Failure;
use crate::pipeline::replay::Selection;
use crate::pipeline::{Pipeline, Trial};
use crate::source::file::FileReader;
use crate::source::history::{self, Period, RemoteReader};
use crate::source::{Batch, SourceError};

/// `filter` is what to ask the Logging API for.
pub(crate) fn open(
    sources: &[String],
    selection: &Selection,
    pipeline: Option<&Path>,
    filter: &str,
) -> Result<impl Iterator<Item = Result<Batch, SourceError>> + Send + use<>, Failure> {
    let (addresses, paths): (Vec<_>, Vec<_>) =
        sources.iter().cloned().partition(|source| history::is_remote(source));
    let files = (!paths.is_empty()).then(|| FileReader::open(&paths));
    let files = files.transpose().map_err(Failure::job)?;

    // Only Kafka signs in with what the pipeline file says, and so needs its variables.
    let reads_kafka = addresses.iter().any(|address| address.starts_with("kafka://"));
    let pipeline = pipeline.filter(|_| reads_kafka);
    let pipeline = pipeline.map(Pipeline::load).transpose().map_err(Failure::job)?;
    let pipeline_source = pipeline.as_ref().and_then(|pipeline| pipeline.settings.source().ok());
    let period = Period { from: selection.from, to: selection.to };
    let open = |address: &String| RemoteReader::open(address, period, filter, pipeline_source);
    let remote: Vec<_> =
        addresses.iter().map(open).collect::<Result<_, _>>().map_err(Failure::job)?;

    let files = files.into_iter().flat_map(progress::of_files);
    Ok(files.chain(remote.into_iter().flat_map(progress::of_remote)))
}

/// What any of the policies reads. After the base, which all share, each line is a clause by itself.
pub(super) fn filter_for_all(trials: &[Trial]) -> String {
    let mut filters = trials.iter().map(|trial| sink_filter(&trial.rules.policy));
    let mut all = filters.next().unwrap_or_default();
    for filter in filters {
        let added: String = filter.split_inclusive('\n').filter(|it| !all.contains(it)).collect();
        all += &added;
    }
    all
}
