//! The pipeline file, and the wiring from source to sinks.

mod delivery;
