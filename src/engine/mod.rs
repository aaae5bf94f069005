//! Signals and time in, transitions out. It knows no clock, no I/O and no JSON.
//!
//! An [`Engine`] holds projects, and a project holds clusters. A cluster routes each signal and
//! deadline to its parts, each of which owns its state.

mod admission;
mod attempts;
mod blackouts;
mod clock;
mod cluster;
mod conditions;
mod fleet;
mod incidents;
mod knowledge;
mod lane;
mod leads;
mod lifecycle;
mod liveness;
mod output;
mod parts;
mod pending;
mod project;
mod scheduling;
mod slice;
mod state;
mod step;
mod testimony;
mod troubles;

pub(crate) use blackouts::{Blackouts, Heard};
pub(crate) use fleet::{Clocks, Engine, Restorer};
pub(crate) use output::{Options, Output};

#[cfg(test)]
mod tests;
