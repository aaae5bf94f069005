//! What one message says, with the specifics that it names.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Cause, Name};

/// The reasons of one message, shared by every pod that it is about.
pub type Reasons = Arc<[Reason]>;

/// One clause of a message, one messageId, or one Warden violation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    pub cause: Cause,
    /// Nodes for the scheduler, node groups for the autoscaler.
    pub count: Option<u32>,
    /// The machine's own identifier: a messageId, a constraint name or a Compute error code.
    pub code: Option<Name>,
    pub text: Name,
    pub facts: Facts,
}

impl Reason {
    pub fn new(cause: Cause, text: impl Into<Name>) -> Self {
        Self { cause, count: None, code: None, text: text.into(), facts: Facts::default() }
    }

    #[must_use]
    pub fn with_code(mut self, code: impl Into<Name>) -> Self {
        self.code = Some(code.into());
        self
    }

    #[must_use]
    pub fn with_fact(mut self, fact: Fact, value: impl Into<Name>) -> Self {
        self.facts.add(fact, value);
        self
    }

    /// Whether both say the same, perhaps of another number of nodes.
    pub fn says_the_same_as(&self, other: &Self) -> bool {
        self.cause == other.cause && self.code == other.code && self.text == other.text
    }
}

/// A kind of specific. Its snake_case name is how the catalogue's templates and alerts know it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    /// A Compute quota as the console names it: `CPUS`, `SSD_TOTAL_GB`.
    Quota,
    QuotaLimit,
    Region,
    Zone,
    Subnet,
    NodePool,
    /// The name of a managed instance group.
    Group,
    Node,
    /// A pod that keeps a node from being removed.
    Pod,
    /// `cpu`, `memory`, `nvidia.com/gpu`...
    Resource,
    /// `key=value`, or `key` alone.
    Taint,
    /// One entry of the workload's node selector, as `key=value`.
    NodeSelector,
    Claim,
    Gate,
    /// `namespace/name` of a ProvisioningRequest.
    ProvisioningRequest,
    CapacityQuota,
    /// One cluster-wide maximum, as `cpu=5`. Memory is in GiB.
    ClusterLimit,
    /// A pool's maximum number of nodes, as `pool=10`.
    PoolMax,
    /// Who last set the limit that was reached, and when (RFC 3339).
    SetBy,
    SetAt,
    Container,
    /// The quantity that was asked for, and the bound that Warden holds it to.
    Requested,
    Required,
    /// Who sent a denied request.
    Principal,
    /// What a messageId's parameters hold where no other kind fits, in their order. The
    /// catalogue's entry for the id gives each a name.
    Parameter,
    /// How many times it happened, in words for a threshold rule: `12 in 10m`.
    Tally,
}

/// Specifics by kind, each kind's values in the order in which they were added.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts(Vec<(Fact, Name)>);

impl Facts {
    /// No reader wants more of one kind, and a long incident must not grow without bound.
    const MOST_PER_KIND: usize = 16;

    /// Adds a value unless it is empty or already there. Parameters count by position, so all stay.
    pub fn add(&mut self, fact: Fact, value: impl Into<Name>) {
        let value = value.into();
        let is_news = !value.is_empty() && self.all(fact).all(|known| known != &value);
        if (is_news || fact == Fact::Parameter) && self.all(fact).count() < Self::MOST_PER_KIND {
            self.0.push((fact, value));
        }
    }

    /// Replaces every value of this kind.
    pub fn set(&mut self, fact: Fact, value: impl Into<Name>) {
        self.clear(fact);
        self.add(fact, value);
    }

    pub fn clear(&mut self, fact: Fact) {
        self.0.retain(|(kind, _)| *kind != fact);
    }

    /// Adds the other's values, except its parameters, which only make sense beside their id.
    pub fn merge(&mut self, other: &Self) {
        for (fact, value) in other.iter().filter(|(fact, _)| *fact != Fact::Parameter) {
            self.add(fact, value.clone());
        }
    }

    pub fn first(&self, fact: Fact) -> Option<&Name> {
        self.all(fact).next()
    }

    pub fn all(&self, fact: Fact) -> impl Iterator<Item = &Name> {
        self.iter().filter(move |(kind, _)| *kind == fact).map(|(_, value)| value)
    }

    pub fn by_kind(&self) -> BTreeMap<Fact, Vec<Name>> {
        self.iter().map(|(fact, _)| (fact, self.all(fact).cloned().collect())).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Fact, &Name)> {
        self.0.iter().map(|(fact, value)| (*fact, value))
    }
}
