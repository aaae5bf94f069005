//! `stallwatch replay`.

mod gaps;
mod output;
mod progress;
mod reports;
mod sources;

use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::ValueEnum;

use self::reports::{Files, Reports};
use super::Failure;
use crate::clock;
use crate::model::{Name, Observation, Span, Time};
use crate::pipeline::Trial;
use crate::pipeline::replay::{Replay, Selection};
use crate::report::{Routing, write_markdown, write_timeline};

/// Turn history into incidents. Nothing is sent anywhere
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stallwatch replay downloaded-logs.json --report outage.html
  stallwatch replay 'export/*.jsonl.gz' --from 2026-03-01 --to 2026-03-02 --cluster shop
  stallwatch replay last-month/ --pipeline pipeline.toml    # what would have paged?
  stallwatch replay logging://example-prod --from 6h
  gcloud logging read \"$(stallwatch sink-filter)\" --freshness=1d | stallwatch replay -")]
pub struct Arguments {
    /// Files, folders or globs; `-` for standard input; gs://BUCKET/PREFIX, logging://PROJECT or
    /// kafka://HOST:PORT/TOPIC
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<String>,
    /// How to print the incidents
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    files: Files,
    /// Leave out entries before this: RFC 3339, a date in UTC, or a while ago, such as 2h
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<Time>,
    /// Leave out entries from this time on
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<Time>,
    /// Only this cluster; may be repeated
    #[arg(long, value_name = "NAME")]
    cluster: Vec<Name>,
    /// Only incidents that hold up this namespace; may be repeated
    #[arg(long, value_name = "NAME")]
    namespace: Vec<Name>,
    /// Use this pipeline file's policy and catalogue, and show which of its sinks each incident would
    /// have reached
    #[arg(long, value_name = "FILE")]
    pipeline: Option<PathBuf>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroUsize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
    /// To paste into a postmortem
    Markdown,
}

fn parse_time(text: &str) -> Result<Time, String> {
    let absolute = text.parse().or_else(|_| format!("{text}T00:00:00Z").parse());
    absolute.or_else(|_| text.parse::<Span>().map(|ago| clock::now() - ago.0)).map_err(|_| {
        "write a time with its zone (2026-03-01T10:00:00Z), a date (2026-03-01), or a while ago (2h)".to_owned()
    })
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { from, to, workers, .. } = *arguments;
    if from.zip(to).is_some_and(|(from, to)| from >= to) {
        return Err(Failure::Usage("--from must be before --to".into()));
    }
    arguments.files.check(&arguments.sources)?;
    let Trial { rules, sinks, sink_names } =
        Trial::load(arguments.pipeline.as_deref()).map_err(Failure::job)?;
    let selection = Selection {
        from,
        to,
        clusters: arguments.cluster.clone(),
        namespaces: arguments.namespace.clone(),
    };
    let batches = sources::open(arguments, &rules)?;
    let reports = Reports::new(&arguments.files, &selection, arguments.format != Format::Json);
    let observe = |observations: &[Observation]| reports.observe(observations);
    let observer = reports.needs_observations().then_some(&observe as _);
    let replay = Replay { rules: &rules, selection: &selection, sinks: &sinks, workers, observer };
    let history = replay.run(batches).map_err(Failure::job)?;
    gaps::report(&history, &rules.policy);
    let routing = Routing::new(sink_names, &history.timeline);
    // The files come first, since a closed pipe ends the command.
    let overview = reports.finish(&history, &routing)?;

    let mut stdout = BufWriter::new(io::stdout().lock());
    match arguments.format {
        Format::Text => {
            overview.iter().try_for_each(|it| write_timeline(it, &mut stdout))?;
            output::text(&history, &routing, &mut stdout)?;
        }
        Format::Json => output::json(&history, &routing, &mut stdout)?,
        Format::Markdown => overview.iter().try_for_each(|it| write_markdown(it, &mut stdout))?,
    }
    Ok(stdout.flush()?)
}
