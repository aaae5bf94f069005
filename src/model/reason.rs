//! What one message says, with the specifics that it names.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::value::StrDeserializer;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::kept_names::KeptNames;
use super::{Cause, Name};

/// The reasons of one message, shared by every pod that it is about.
pub(crate) type Reasons = Arc<[Reason]>;

/// One clause of a message, one messageId, or one Warden violation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Reason {
    pub cause: Cause,
    /// Nodes for the scheduler, node groups for the autoscaler.
    pub count: Option<u32>,
    /// The machine's own identifier: a messageId, a constraint name or a Compute error code.
    pub code: Option<Name>,
    pub text: Name,
    pub facts: Facts,
}

impl Reason {
    pub(crate) fn new(cause: Cause, text: impl Into<Name>) -> Self {
        Self { cause, count: None, code: None, text: text.into(), facts: Facts::default() }
    }

    #[must_use]
    pub(crate) fn with_code(mut self, code: impl Into<Name>) -> Self {
        self.code = Some(code.into());
        self
    }

    #[must_use]
    pub(crate) fn with_fact(mut self, fact: Fact, value: impl Into<Name>) -> Self {
        self.facts.add(fact, value);
        self
    }

    /// Whether it shows that the pod is tied to one node by name, as a DaemonSet's is. The scheduler
    /// then tries no other node, and says this of them all.
    pub(crate) fn is_of_untried_nodes(&self) -> bool {
        self.cause == Cause::NodeSelectorMismatch
            && (self.text.contains("satisfy plugin") || self.text.contains("prefilter result"))
    }

    /// Whether both say the same, perhaps of another number of nodes.
    pub(crate) fn says_the_same_as(&self, other: &Self) -> bool {
        self.cause == other.cause && self.code == other.code && self.text == other.text
    }
}

/// A kind of specific. Its snake_case name is how the catalogue's templates and alerts know it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(remote = "Self", rename_all = "snake_case")]
pub(crate) enum Fact {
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
    /// A rule's capture that is called like none of the others.
    Capture(CaptureName),
    /// The machine or GPU family of a quota that is kept for each: `C4`, `NVIDIA_H100`.
    QuotaFamily,
    /// `tpu` or `flex_start`: nodes that take longer to come than others.
    Supply,
    /// Why a ProvisioningRequest failed, in GKE's words.
    RequestFailure,
}

impl Fact {
    /// The fact with this name, else a capture's. `None` if no capture can have the name.
    ///
    /// The name is kept for the life of the process, so it must not come from a log.
    pub(crate) fn named(name: &str) -> Option<Self> {
        // serde's own error would write out every known name, and postcard's keeps no text.
        let known = Self::deserialize(StrDeserializer::<postcard::Error>::new(name));
        let is_name = name.starts_with(|first: char| first.is_alphabetic() || first == '_');
        known.ok().or_else(|| is_name.then(|| Self::Capture(CaptureName::of(name))))
    }

    /// The first part of a machine type, such as `n2`.
    pub(crate) fn machine_family() -> Self {
        Self::Capture(CaptureName("machine_family"))
    }

    /// A GPU's or a TPU's type, such as `nvidia-l4`.
    pub(crate) fn accelerator() -> Self {
        Self::Capture(CaptureName("accelerator"))
    }

    /// The name of a capture's fact.
    pub(crate) fn capture_name(self) -> Option<&'static str> {
        match self {
            Self::Capture(CaptureName(name)) => Some(name),
            _ => None,
        }
    }
}

// JSON has facts as the keys of an object, so there a capture is its name alone. The stored forms
// keep the derived one, in which every other fact has the place and the name that it always had.
impl Serialize for Fact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.capture_name() {
            Some(name) if serializer.is_human_readable() => serializer.serialize_str(name),
            _ => Self::serialize(self, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Fact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return Self::deserialize(deserializer);
        }
        // Under `#[serde(flatten)]`, a stored form claims to be readable too.
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "the name of a fact")]
        enum Written {
            Name(Name),
            Stored { capture: CaptureName },
        }
        match Written::deserialize(deserializer)? {
            Written::Stored { capture } => Ok(Self::Capture(capture)),
            Written::Name(name) => Self::named(&name)
                .map_or_else(|| Self::deserialize(StrDeserializer::new(&name)), Ok),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(transparent)]
pub(crate) struct CaptureName(&'static str);

impl CaptureName {
    fn of(name: &str) -> Self {
        static NAMES: KeptNames = KeptNames::new();
        Self(NAMES.keep(name))
    }
}

impl<'de> Deserialize<'de> for CaptureName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Name::deserialize(deserializer).map(|name| Self::of(&name))
    }
}

/// Specifics by kind, each kind's values in the order in which they were added.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Facts(Vec<(Fact, Name)>);

impl Facts {
    /// No reader wants more of one kind, and a long incident must not grow without bound.
    const MOST_PER_KIND: usize = 16;

    /// Adds a value unless it is empty or already there. Parameters count by position, so all stay.
    pub(crate) fn add(&mut self, fact: Fact, value: impl Into<Name>) {
        let value = value.into();
        let is_news = !value.is_empty() && self.all(fact).all(|known| known != &value);
        if (is_news || fact == Fact::Parameter) && self.all(fact).count() < Self::MOST_PER_KIND {
            self.0.push((fact, value));
        }
    }

    /// Replaces every value of this kind.
    pub(crate) fn set(&mut self, fact: Fact, value: impl Into<Name>) {
        self.clear(fact);
        self.add(fact, value);
    }

    pub(crate) fn clear(&mut self, fact: Fact) {
        self.0.retain(|(kind, _)| *kind != fact);
    }

    /// Adds the other's values, except its parameters, which only make sense beside their id.
    pub(crate) fn merge(&mut self, other: &Self) {
        for (fact, value) in other.iter().filter(|(fact, _)| *fact != Fact::Parameter) {
            self.add(fact, value.clone());
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn first(&self, fact: Fact) -> Option<&Name> {
        self.all(fact).next()
    }

    pub(crate) fn all(&self, fact: Fact) -> impl Iterator<Item = &Name> {
        self.iter().filter(move |(kind, _)| *kind == fact).map(|(_, value)| value)
    }

    pub(crate) fn by_kind(&self) -> BTreeMap<Fact, Vec<Name>> {
        self.iter().map(|(fact, _)| (fact, self.all(fact).cloned().collect())).collect()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Fact, &Name)> {
        self.0.iter().map(|(fact, value)| (*fact, value))
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut Name> {
        self.0.iter_mut().map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::codec;

    #[test]
    fn a_capture_is_a_fact_in_every_form() {
        assert_eq!(Fact::named("node_pool"), Some(Fact::NodePool));
        let mut facts = Facts::default();
        for name in ["image", "zone", "capture"] {
            facts.add(Fact::named(name).unwrap(), "x");
        }
        let json = serde_json::to_string(&facts.by_kind()).unwrap();
        assert_eq!(json, r#"{"zone":["x"],"capture":["x"],"image":["x"]}"#);
        assert_eq!(serde_json::from_str::<BTreeMap<_, _>>(&json).unwrap(), facts.by_kind());
        assert_eq!(codec::decode::<Facts>(&codec::encode_record(&facts).unwrap()).unwrap(), facts);
        #[derive(Serialize, Deserialize)]
        struct Flattened {
            #[serde(flatten)]
            fields: BTreeMap<String, Facts>,
        }
        let record = Flattened { fields: BTreeMap::from([("facts".into(), facts.clone())]) };
        let stored = codec::encode_record(&record).unwrap();
        assert_eq!(codec::decode::<Flattened>(&stored).unwrap().fields, record.fields);
        let positional = postcard::to_allocvec(&facts).unwrap();
        assert_eq!(postcard::from_bytes::<Facts>(&positional).unwrap(), facts);
    }
}
