//! The indexes by which a signal finds its pods without looking at any other. None is stored.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included, Unbounded};

use super::heard::{Causes, Heard};
use super::pod::{Pod, Wait, possible_owners};
use crate::diagnosis::{Awaited, SAME_OCCASION};
use crate::engine::knowledge::ScaleUpEnded;
use crate::model::{Group, Id, Name, Time};

const FIRST: Id = Id(0);
const LAST: Id = Id(u64::MAX);
/// Keys of the requests that name no decision: all of them, and those that name no group either.
const ANY_GROUP: Id = Id(0);
const NO_GROUP: Id = Id(1);

/// All that decides where a pod stands in the indexes, but its name and namespace, which stay.
pub(super) struct Place {
    workload: Id,
    controller: Option<Name>,
    wait: Wait,
    heard: Heard,
    awaited: Option<Awaited>,
}

impl Place {
    pub(super) fn of(pod: &Pod) -> Self {
        Self {
            workload: pod.workload().id(),
            controller: pod.controller().cloned(),
            wait: pod.own_wait(),
            heard: pod.heard(),
            awaited: pod.case().awaited(),
        }
    }
}

/// Pods under a key, in the order of a value.
#[derive(Default)]
struct Sorted<T>(BTreeSet<(Id, T, Id)>);

impl<T: Copy + Ord> Sorted<T> {
    fn set(&mut self, entry: (Id, T, Id), is_present: bool) {
        if is_present {
            self.0.insert(entry);
        } else {
            self.0.remove(&entry);
        }
    }

    /// Both ends count.
    fn between(&self, key: Id, from: T, to: T) -> impl Iterator<Item = Id> {
        let rest = self.0.range((key, from, FIRST)..);
        rest.take_while(move |entry| **entry <= (key, to, LAST)).map(|(_, _, pod)| *pod)
    }

    /// The key's least value, or with `after` its least above that.
    fn next_value(&self, key: Id, least: T, after: Option<T>) -> Option<T> {
        let start = after.map_or(Included((key, least, FIRST)), |it| Excluded((key, it, LAST)));
        let (found, value, _) = self.0.range((start, Unbounded)).next()?;
        (*found == key).then_some(*value)
    }
}

#[derive(Default)]
pub(super) struct Lookup {
    began_by_namespace: Sorted<Time>,
    began_by_workload: Sorted<Time>,
    first_seen_by_workload: Sorted<Time>,
    /// A pod whose controller is not known stands under each that its name allows.
    heard_by_controller: Sorted<Heard>,
    /// By the decision that a pod awaits, or else by the groups of its request.
    requested: Sorted<Time>,
}

impl Lookup {
    pub(super) fn insert(&mut self, id: Id, pod: &Pod) {
        let place = &Place::of(pod);
        self.set_wait(id, pod, place, true);
        self.set_heard(id, pod, place, true);
        self.set_request(id, place, true);
    }

    pub(super) fn remove(&mut self, id: Id, pod: &Pod) {
        let place = &Place::of(pod);
        self.set_wait(id, pod, place, false);
        self.set_heard(id, pod, place, false);
        self.set_request(id, place, false);
    }

    pub(super) fn relocate(&mut self, id: Id, pod: &Pod, from: &Place) {
        let to = &Place::of(pod);
        let has_moved = from.workload != to.workload;
        if has_moved || from.wait != to.wait {
            self.set_wait(id, pod, from, false);
            self.set_wait(id, pod, to, true);
        }
        if has_moved || from.controller != to.controller || from.heard != to.heard {
            self.set_heard(id, pod, from, false);
            self.set_heard(id, pod, to, true);
        }
        if from.awaited != to.awaited {
            self.set_request(id, from, false);
            self.set_request(id, to, true);
        }
    }

    fn set_wait(&mut self, id: Id, pod: &Pod, place: &Place, is_present: bool) {
        let (namespace, workload) = (Id::of(&[&pod.workload().namespace]), place.workload);
        self.began_by_namespace.set((namespace, place.wait.began, id), is_present);
        self.began_by_workload.set((workload, place.wait.began, id), is_present);
        self.first_seen_by_workload.set((workload, place.wait.first_seen, id), is_present);
    }

    fn set_heard(&mut self, id: Id, pod: &Pod, place: &Place, is_present: bool) {
        let owners = match &place.controller {
            Some(controller) => [Some(controller.as_str()), None, None],
            None => possible_owners(pod.name()),
        };
        for owner in owners.into_iter().flatten() {
            self.heard_by_controller.set((place.workload.with(owner), place.heard, id), is_present);
        }
    }

    fn set_request(&mut self, id: Id, place: &Place, is_present: bool) {
        let Some(Awaited { decision, time, groups }) = &place.awaited else { return };
        let keys = match decision {
            Some(decision) => vec![*decision],
            None if groups.is_empty() => vec![ANY_GROUP, NO_GROUP],
            None => groups.iter().map(Group::id).chain([ANY_GROUP]).collect(),
        };
        for key in keys {
            self.requested.set((key, *time, id), is_present);
        }
    }

    pub(super) fn in_namespace(&self, namespace: &str, began_by: Time) -> Vec<Id> {
        self.began_by_namespace.between(Id::of(&[namespace]), Time::MIN, began_by).collect()
    }

    /// The workload's pods that began to wait in this span, with both its ends.
    pub(super) fn began(&self, workload: Id, from: Time, to: Time) -> impl Iterator<Item = Id> {
        self.began_by_workload.between(workload, from, to)
    }

    pub(super) fn first_seen_from(&self, workload: Id, from: Time) -> impl Iterator<Item = Id> {
        self.first_seen_by_workload.between(workload, from, Time::MAX)
    }

    /// The pods under this owner's name to which a refusal with these causes is news.
    pub(super) fn yet_to_hear(
        &self,
        workload: Id,
        owner: &str,
        causes: Causes,
        time: Time,
    ) -> Vec<Id> {
        let (index, key) = (&self.heard_by_controller, workload.with(owner));
        let (mut pods, mut done) = (Vec::new(), None);
        let least = Heard { causes: Causes::default(), until: Time::MIN };
        while let Some(heard) = index.next_value(key, least, done) {
            let until = if heard.causes.contains(causes) { time } else { Time::MAX };
            pods.extend(index.between(key, heard, Heard { until, ..heard }));
            done = Some(Heard { until: Time::MAX, ..heard });
        }
        pods
    }

    /// The pods whose open requests the result may answer. Some come twice.
    pub(super) fn awaiting(&self, ended: &ScaleUpEnded) -> Vec<Id> {
        let of_key = |key| self.requested.between(key, Time::MIN, Time::MAX);
        let Some((decision, time, groups)) = ended.decision() else {
            return ended.groups().iter().map(Group::id).flat_map(of_key).collect();
        };
        let groupless = if groups.is_empty() { ANY_GROUP } else { NO_GROUP };
        let keys = groups.iter().map(Group::id).chain([groupless]);
        let nearby = |key| self.requested.between(key, time - SAME_OCCASION, time + SAME_OCCASION);
        of_key(decision).chain(keys.flat_map(nearby)).collect()
    }
}
