//! Exports that reshape a LogEntry, turned back into one. None of this is on the hot path.

mod bigquery;
mod columns;
mod dates;
mod kubectl;

pub use bigquery::{entry_of_row, is_row, may_be_row};
pub use columns::Columns;
pub use kubectl::{entries_of_event, is_bare_event};
