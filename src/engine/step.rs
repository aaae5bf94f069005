//! What a part of a cluster may use while it deals with one signal or deadline.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::clock::SourceProgress;
use super::output::{Options, Output};
use super::slice::Slice;
use super::state::{ComputeLog, Target};
use crate::model::{
    Attempt, ClusterRef, Id, Mode, Observation, Observing, ReviewDetail, Time, Transition, Workload,
};
use crate::policy::Policy;

/// What all of an engine's clusters read, and where they write.
pub(crate) struct Surroundings {
    pub policy: Arc<Policy>,
    pub options: Options,
    pub source: SourceProgress,
    /// How long the service has run, as a time since the epoch.
    pub running: Time,
    /// When, in progress, an entry last arrived that was over a day old.
    pub history_arrived: Time,
    pub output: Output,
    /// Proofs are too many to remember, but the copies of one are applied one after another.
    pub last_proof: Option<Id>,
    slice: Slice,
    /// Empty between steps. It is here so that no step allocates one.
    reviews: Vec<(Target, Review)>,
}

impl Surroundings {
    pub(crate) fn new(policy: Arc<Policy>, options: Options) -> Self {
        Self {
            policy,
            options,
            source: SourceProgress { watermark: Time::MIN, lateness: options.lateness },
            running: Time::default(),
            history_arrived: Time::MIN,
            output: Output::default(),
            last_proof: None,
            slice: Slice::UNLIMITED,
            reviews: Vec::new(),
        }
    }

    pub(crate) fn begin_slice(&mut self) {
        self.slice = Slice::new(self.options.slice, self.output.transitions.len());
    }

    pub(crate) fn work_in_slice(&self) -> usize {
        self.slice.work()
    }

    pub(crate) fn count_released(&mut self, was_forced: bool) {
        self.slice.count_signal();
        self.output.forced_signals += u64::from(was_forced);
    }

    pub(crate) fn is_slice_full(&self) -> bool {
        self.slice.is_full_of_signals() || self.slice.is_full_with(self.output.transitions.len())
    }
}

/// When something last gave evidence, in log time and on its cluster's log clock.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sign {
    pub time: Time,
    pub log_clock: Time,
}

/// What a part says of a target once it has done all that is due for it.
#[must_use]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Review {
    Gone,
    /// Look at it again by this time. `Time::MAX` leaves it until a signal changes it.
    Again(Time),
}

impl Review {
    /// The same, but due no later than this.
    pub(crate) fn by(self, deadline: Time) -> Self {
        match self {
            Self::Gone => Self::Gone,
            Self::Again(known) => Self::Again(known.min(deadline)),
        }
    }
}

pub(crate) struct Step<'a> {
    /// The time of the signal or deadline at hand, or the cluster's clock if a signal is late.
    pub now: Time,
    /// Whether the signal at hand came after the clock had passed it.
    pub is_late: bool,
    pub watermark: Time,
    pub policy: &'a Policy,
    pub cluster: Arc<ClusterRef>,
    pub mode: Mode,
    pub log_clock: Time,
    pub compute: &'a ComputeLog,
    /// Up to here, the waits of pending pods have been observed already.
    pub waits_observed_to: Time,
    observes: Observing,
    slice: &'a mut Slice,
    output: &'a mut Output,
    reviews: &'a mut Vec<(Target, Review)>,
}

impl<'a> Step<'a> {
    pub(crate) fn new(
        now: Time,
        (cluster, mode, log_clock): (Arc<ClusterRef>, Mode, Time),
        compute: &'a ComputeLog,
        surroundings: &'a mut Surroundings,
    ) -> Self {
        let Surroundings { policy, options, source, output, slice, reviews, .. } = surroundings;
        Self {
            now,
            is_late: false,
            watermark: source.watermark,
            slice,
            policy,
            cluster,
            mode,
            log_clock,
            compute,
            waits_observed_to: Time::MIN,
            observes: options.observations,
            output,
            reviews,
        }
    }

    pub(crate) fn sign_at(&self, time: Time) -> Sign {
        Sign { time, log_clock: self.log_clock }
    }

    pub(crate) fn observe(&mut self, observation: impl FnOnce(Arc<ClusterRef>) -> Observation) {
        if self.observes != Observing::Nothing {
            self.output.observations.push(observation(Arc::clone(&self.cluster)));
        }
    }

    pub(crate) fn is_for_review(&self) -> bool {
        self.observes == Observing::Review
    }

    pub(crate) fn observe_for_review(&mut self, workload: &Arc<Workload>, detail: ReviewDetail) {
        if self.is_for_review() {
            let workload = Arc::clone(workload);
            self.observe(|cluster| Observation::ForReview { cluster, workload, detail });
        }
    }

    pub(crate) fn report_attempt(&mut self, attempt: Attempt) {
        self.output.attempts.push(attempt);
    }

    pub(crate) fn emit(&mut self, transition: Transition) {
        self.output.transitions.push(transition);
    }

    pub(crate) fn count_deadline(&mut self) {
        self.slice.count_deadline();
    }

    pub(crate) fn is_full_of_deadlines(&self) -> bool {
        self.slice.is_full_of_deadlines()
    }

    pub(crate) fn is_full_of_transitions(&self) -> bool {
        self.slice.is_full_with(self.output.transitions.len())
    }

    /// A signal found its table full.
    pub(crate) fn count_untracked(&mut self) {
        self.output.untracked_signals += 1;
    }

    pub(crate) fn reviewed(&mut self, target: Target, review: Review) {
        self.reviews.push((target, review));
    }

    /// The target needs a review at this instant, after the instant's signals.
    pub(crate) fn changed(&mut self, target: Target) {
        self.reviewed(target, Review::Again(self.now));
    }

    pub(crate) fn gone(&mut self, target: Target) {
        self.reviewed(target, Review::Gone);
    }

    /// For the cluster, which sets the timers. They come in the order in which they were given.
    pub(crate) fn take_reviews(&mut self) -> impl Iterator<Item = (Target, Review)> {
        self.reviews.drain(..)
    }
}
