//! stallwatch reads a GKE fleet's Cloud Logging export and says which workloads are stalled, why,
//! and what to change.
//!
//! The product's interface is its command line, its pipeline file and its JSON. The library
//! exposes only the command line's entry point.

#![warn(unreachable_pub)]

mod backtest;
mod capacity;
mod catalog;
mod classify;
mod cli;
mod client;
mod clock;
mod demo;
mod diagnosis;
mod doctor;
mod engine;
mod entry;
mod explain;
#[cfg(test)]
mod fixtures;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
mod message;
mod model;
mod pipeline;
mod policy;
mod report;
mod review;
mod rules;
mod silence;
mod sink;
mod source;
#[cfg(feature = "stages")]
pub mod stages;
mod store;
mod telemetry;
mod web;
mod wire;

pub use cli::main;
