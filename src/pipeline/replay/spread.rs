//! Which partition of a replay a cluster's signals go to.

use std::sync::Arc;

use foldhash::HashMap;

use crate::model::{ClusterRef, Id};
use crate::pipeline::shard_of;
use crate::policy::Policy;

/// Enough for the threads of the second phase to share the work evenly, and for the signals of one
/// to stay in a core's own cache.
pub(crate) const PARTITIONS: usize = 256;
/// Each of them gets a copy of the project's Compute errors and preemptions.
const PARTITIONS_PER_PROJECT: usize = 4;

/// A project's clusters lie in a few neighbouring partitions, so that one project can use several
/// threads. It does not depend on the number of threads, and so neither does any result.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Spread {
    per_project: usize,
}

impl Spread {
    /// A threshold may count across clusters, and then they must stay together.
    pub(crate) fn new<'a>(mut policies: impl Iterator<Item = &'a Policy>) -> Self {
        let are_independent = policies.all(|policy| policy.thresholds.is_empty());
        Self { per_project: if are_independent { PARTITIONS_PER_PROJECT } else { 1 } }
    }

    pub(crate) fn partition_of(self, cluster: &ClusterRef) -> usize {
        let offset = cluster.id().0 % self.per_project as u64;
        (shard_of(&cluster.project, PARTITIONS) + offset as usize) % PARTITIONS
    }

    /// Those that may hold a cluster of the same project.
    pub(crate) fn partitions_around(
        self,
        cluster: &ClusterRef,
    ) -> impl Iterator<Item = usize> + use<> {
        let first = shard_of(&cluster.project, PARTITIONS);
        (first..first + self.per_project).map(|number| number % PARTITIONS)
    }
}

/// The clusters that have given signals, each with its partition.
pub(crate) struct Placements {
    spread: Spread,
    known: HashMap<Id, (Arc<ClusterRef>, usize)>,
}

impl Placements {
    pub(crate) fn new(spread: Spread) -> Self {
        Self { spread, known: HashMap::default() }
    }

    pub(crate) fn spread(&self) -> Spread {
        self.spread
    }

    pub(crate) fn place(&mut self, cluster: &Arc<ClusterRef>) -> usize {
        let new = || (Arc::clone(cluster), self.spread.partition_of(cluster));
        self.known.entry(cluster.id()).or_insert_with(new).1
    }

    pub(crate) fn into_clusters(self) -> impl Iterator<Item = Arc<ClusterRef>> {
        self.known.into_values().map(|(cluster, _)| cluster)
    }
}
