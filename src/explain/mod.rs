//! Pasted text to verdicts, through `message` and the engine's diagnosis. It does no I/O.
//!
//! The text is cleaned, each reader finds its kind of message in it, and the sightings are then
//! judged by pod or object. No reader needs the text around a message to be whole or well formed.

mod adjustment;
mod clean;
mod compute;
mod context;
mod denials;
mod events;
mod fragments;
mod outline;
mod paste;
mod pods;
#[cfg(test)]
mod properties;
mod sighting;
mod status;
#[cfg(test)]
mod tests;
mod verdict;
mod visibility;

pub use sighting::Subject;
pub use verdict::{Repetition, Verdict};

use crate::model::{Cause, Fact, Mode};
use paste::Paste;

/// One verdict for each pod or object that the text has a message on, most pressing first.
pub fn explain(text: &str) -> Vec<Verdict> {
    let cleaned = clean::clean(text);
    let mut paste = Paste::new(&cleaned);

    // A reader claims the text of its messages, so that a later one does not read them again.
    let mut sightings = denials::read(&mut paste);
    sightings.extend(visibility::read(&mut paste));
    sightings.extend(events::read(&mut paste));
    let status = status::read(&mut paste);
    sightings.extend(status.sightings);
    sightings.extend(compute::read(&mut paste));
    sightings.extend(fragments::read(&paste, &sightings));
    adjustment::relate(&paste, &mut sightings);
    sightings.sort_by_key(|sighting| sighting.position);

    let stated = sightings.iter().map(|sighting| sighting.statement.mode);
    let mode = stated.fold(context::mode(&paste), Mode::merge);
    let mut verdicts = verdict::judge(sightings);
    for Verdict { finding, .. } in &mut verdicts {
        finding.mode = mode;
        if finding.cause == Cause::NodePoolMaxReached {
            status.full_groups.iter().for_each(|it| finding.facts.add(Fact::PoolMax, it.clone()));
        }
    }
    verdicts
}
