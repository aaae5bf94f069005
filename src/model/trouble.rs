//! What an event says of a trouble that the rule table defines.
//!
//! These types are stored by position: see `codec` before you change one.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Id, Name, Time};

/// The object that an event is about, in the namespace of its signal's workload.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Involved<'a> {
    pub kind: &'a str,
    pub name: &'a str,
    pub uid: Option<Id>,
    /// Empty if the event is about no single container.
    pub container: &'a str,
    /// The node that wrote the event, or that it is about. It may be empty.
    pub node: &'a str,
    /// The controller that the event names: a pod's, the Job that a queue holds, or a ReplicaSet that is scaled. It may be empty.
    pub owner: &'a str,
    /// The volume that the event is about, or the kind of object that a controller makes. It may be empty.
    pub part: &'a str,
}

impl<'a> Involved<'a> {
    /// The controller that the event is about: as logged, else by a pod's name, else the object itself.
    pub(crate) fn owner_name(&self) -> &'a str {
        match self.kind {
            _ if !self.owner.is_empty() => self.owner,
            "Pod" => self.name.rsplit_once('-').map_or("", |(owner, _)| owner),
            _ => self.name,
        }
    }
}

/// An `Involved` that a signal owns. Half of all signals have one, so its names share one allocation.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct PackedInvolved {
    names: Box<str>,
    /// Of each name but the last.
    lengths: [usize; 5],
    uid: Option<Id>,
}

impl PackedInvolved {
    /// All of its names, with nothing between them.
    pub(crate) fn text(&self) -> &str {
        &self.names
    }

    pub(crate) fn get(&self) -> Involved<'_> {
        let mut rest = &*self.names;
        let mut next = |length| {
            let name;
            (name, rest) = rest.split_at(length);
            name
        };
        let [kind, name, container, node, owner] = self.lengths;
        let (kind, name, container) = (next(kind), next(name), next(container));
        let (node, owner) = (next(node), next(owner));
        Involved { kind, name, uid: self.uid, container, node, owner, part: rest }
    }
}

impl From<Involved<'_>> for PackedInvolved {
    fn from(Involved { kind, name, uid, container, node, owner, part }: Involved<'_>) -> Self {
        let names = [kind, name, container, node, owner, part].concat().into();
        Self { names, lengths: [kind, name, container, node, owner].map(str::len), uid }
    }
}

impl Serialize for PackedInvolved {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.get().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for PackedInvolved {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Involved::deserialize(deserializer).map(Self::from)
    }
}

/// A sign of a trouble. The signal's first reason has its cause, and the captures as facts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trouble {
    pub stage: Name,
    pub involved: PackedInvolved,
    /// When the event was first written, which may be long before this entry.
    pub since: Time,
    /// It keeps a trouble alive. Its cause counts only until a sign names one.
    pub sustains: bool,
}

/// Something that ends troubles. An event is one proof, and a stage lists all that end it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Proof {
    pub name: Name,
    pub involved: PackedInvolved,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_keeps_each_name_in_its_place() {
        let (kind, name, node, part) = ("Pod", "wéb-1", "n", "déjà");
        for involved in [
            Involved::default(),
            Involved { kind, name, uid: Some(Id(7)), node, part, ..Involved::default() },
            Involved { container: name, owner: kind, ..Involved::default() },
        ] {
            assert_eq!(PackedInvolved::from(involved).get(), involved);
        }
    }
}
