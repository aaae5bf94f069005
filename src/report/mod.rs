//! Incidents and activity as people read them. It does not know how verdicts are reached.

mod activity;
mod slots;

pub use activity::Activity;
