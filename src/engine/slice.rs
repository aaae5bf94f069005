//! How much one advance may do, so that no commit has to hold all of a backlog or a storm.

pub(crate) struct Slice {
    /// It may release so many signals, and deal with as many deadlines.
    size: usize,
    /// What the output may hold in all.
    most_transitions: usize,
    signals: usize,
    deadlines: usize,
}

impl Slice {
    pub(crate) const UNLIMITED: Self =
        Self { size: usize::MAX, most_transitions: usize::MAX, signals: 0, deadlines: 0 };

    /// `transitions` is the number that the output holds already.
    pub(crate) fn new(size: usize, transitions: usize) -> Self {
        Self { size, most_transitions: transitions + size.div_ceil(10), ..Self::UNLIMITED }
    }

    pub(crate) fn count_signal(&mut self) {
        self.signals += 1;
    }

    pub(crate) fn count_deadline(&mut self) {
        self.deadlines += 1;
    }

    /// The signals and deadlines so far, each of which may have changed a row.
    pub(crate) fn work(&self) -> usize {
        self.signals + self.deadlines
    }

    pub(crate) fn is_full_of_signals(&self) -> bool {
        self.signals >= self.size
    }

    pub(crate) fn is_full_of_deadlines(&self) -> bool {
        self.deadlines >= self.size
    }

    pub(crate) fn is_full_with(&self, transitions: usize) -> bool {
        transitions >= self.most_transitions
    }
}
