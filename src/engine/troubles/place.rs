//! What a trouble is about, and the keys under which signs and proofs find it.

use serde::{Deserialize, Serialize};

use crate::model::{Id, Involved, Name, Workload};
use crate::rules::Member;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Place {
    pub stage: Name,
    /// The pod or other object, workload, node or cluster that it is kept for.
    pub holder: Id,
    /// The container, the volume or the kind of object, if the stage keeps a trouble for each.
    pub part: Name,
    /// The pod's controller, or the controller that cannot create.
    pub owner: Name,
    pub is_of_a_pod: bool,
}

impl Place {
    pub(super) fn new(
        stage: &Name,
        member: Member,
        workload: &Workload,
        involved: &Involved<'_>,
    ) -> Self {
        Self {
            stage: stage.clone(),
            holder: holder_key(member, workload, involved),
            part: part_of(member, involved).into(),
            owner: involved.owner_name().into(),
            is_of_a_pod: involved.kind == "Pod"
                && matches!(
                    member,
                    Member::Container | Member::Volume | Member::Pod | Member::Object
                ),
        }
    }

    /// A sign or a proof that names no part is about all of them.
    pub(super) fn is_about(&self, member: Member, involved: &Involved<'_>) -> bool {
        let part = part_of(member, involved);
        self.part.is_empty() || part.is_empty() || self.part == part
    }
}

pub(super) fn part_of<'a>(member: Member, involved: &Involved<'a>) -> &'a str {
    match member {
        Member::Container => involved.container,
        Member::Volume | Member::Creation => involved.part,
        Member::Pod | Member::Object | Member::Workload | Member::Node | Member::Cluster => "",
    }
}

pub(super) fn holder_key(member: Member, workload: &Workload, involved: &Involved<'_>) -> Id {
    match member {
        Member::Cluster => Id(0),
        Member::Node => object_key("", "Node", involved.node),
        Member::Workload => workload.id(),
        _ => object_key(&workload.namespace, involved.kind, involved.name),
    }
}

pub(super) fn object_key(namespace: &str, kind: &str, name: &str) -> Id {
    Id::of(&[namespace, kind, name])
}

pub(super) fn owner_key(namespace: &str, owner: &str) -> Id {
    Id::of(&["owner", namespace, owner])
}

pub(super) fn workload_key(workload: &Workload) -> Id {
    workload.id().with("workload")
}

pub(super) fn namespace_key(namespace: &str) -> Id {
    Id::of(&["namespace", namespace])
}

/// The same trouble in all of a workload's pods: those that exist, or those that are `gone`.
pub(super) fn peers_key(workload: &Workload, stage: &str, part: &str, gone: bool) -> Id {
    workload.id().with(stage).with(part).with_number(gone.into())
}
