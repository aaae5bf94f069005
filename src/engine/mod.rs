//! Signals and time in, transitions out. It knows no clock, no I/O and no JSON.

mod diagnosis;
pub use diagnosis::{Case, Diagnosis, Explanation, Failure, Row};
