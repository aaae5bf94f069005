//! `stallwatch classify`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use super::Failure;
use crate::pipeline::{Classified, InvalidReporter, Rules, Worker};
use crate::source::file::FileReader;
use crate::wire::{self, SignalJson};

/// Print one JSON signal a line, in the order of the input and with its duplicates
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  stallwatch classify export.jsonl | jq -r '.reasons[].cause' | sort | uniq -c"
)]
pub(crate) struct Arguments {
    /// Files, folders or globs; `-` is standard input
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<String>,
    /// Use this pipeline file's patterns and groups
    #[arg(long, value_name = "FILE")]
    pipeline: Option<PathBuf>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let rules = Rules::load(arguments.pipeline.as_deref()).map_err(Failure::job)?;
    let reporter = InvalidReporter::default();
    let (mut worker, mut classified) =
        (Worker::new(rules.policy, &reporter, false), Classified::default());
    let mut output = BufWriter::new(io::stdout().lock());
    for batch in FileReader::open(&arguments.sources).map_err(Failure::job)? {
        let Some(records) = batch.map_err(Failure::job)?.records else { continue };
        worker.classify(&*records, &mut classified).map_err(Failure::job)?;
        for signal in classified.signals.drain(..) {
            wire::json::write(&mut output, &SignalJson::from(&signal))?;
            output.write_all(b"\n")?;
        }
        output.flush()?;
    }
    Ok(())
}
