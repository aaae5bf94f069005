//! Arguments, printing and exit codes. Each command has a file with its arguments and its `run`.

mod causes;

use std::io;
use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueEnum};

/// Tells you which GKE workloads are stalled, why, and what to change.
#[derive(Parser)]
#[command(name = "stallwatch", version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Browse what each cause, messageId and Warden constraint means, and its fix
    Causes(causes::Arguments),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// Why a command did not do its job.
#[derive(Debug, thiserror::Error)]
enum Failure {
    /// Exit code 1.
    #[error("{0}")]
    Job(String),
    /// Exit code 2.
    #[error("{0}")]
    Usage(String),
    /// Writing the result failed. A closed pipe ends quietly.
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

impl Failure {
    fn job(error: impl std::fmt::Display) -> Self {
        Self::Job(error.to_string())
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let outcome: Result<(), Failure> = match Arguments::parse().command {
        Command::Causes(arguments) => causes::run(&arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(failure) => {
            eprintln!("stallwatch: {}", crate::wire::printable(&failure.to_string()));
            ExitCode::from(if matches!(failure, Failure::Usage(_)) { 2 } else { 1 })
        }
    }
}
