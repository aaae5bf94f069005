//! Which pods are pending and which have ended, and so which pod a sign is about.

use std::collections::BTreeSet;
use std::time::Duration;

use super::heard::Causes;
use super::lookup::{Lookup, Place};
use super::pod::{Pod, cut_short};
use crate::engine::state::{Changes, Interner, KeyLog, Table, kind};
use crate::engine::step::Step;
use crate::model::codec::CodecError;
use crate::model::{Cause, Id, PodRef, Time, Workload};

/// A late signal cannot revive a pod that ended this recently.
const ENDED_PODS_KEPT_FOR: Duration = Duration::from_secs(3 * 60 * 60);
/// The autoscaler works from a snapshot, and may speak of a pod by name for this long after its end.
const NAME_LINGERS_FOR: Duration = Duration::from_secs(60);

#[cfg(test)]
thread_local! {
/// How often a pod was looked at, which is how tests measure work.
pub(crate) static POD_VISITS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

fn count_visits(_pods: usize) {
    #[cfg(test)]
    POD_VISITS.set(POD_VISITS.get() + _pods);
}

pub(crate) struct Roster {
    /// By namespace and name.
    pods: Table<Box<Pod>>,
    lookup: Lookup,
    /// When each name and each uid ended.
    ended: KeyLog<Time>,
}

/// A pod's key in the roster.
pub(crate) fn pod_key(workload: &Workload, pod: &str) -> Id {
    Id::of(&[&workload.namespace, pod])
}

impl Roster {
    pub(crate) fn new(durable: bool) -> Self {
        Self { pods: Table::new(durable), lookup: Lookup::default(), ended: KeyLog::new(durable) }
    }

    pub(crate) fn len(&self) -> usize {
        self.pods.len()
    }

    pub(crate) fn has_pods(&self) -> bool {
        !self.pods.is_empty()
    }

    pub(crate) fn get(&self, id: Id) -> Option<&Pod> {
        count_visits(1);
        self.pods.get(id).map(|pod| &**pod)
    }

    /// Changes a pod, and keeps the indexes true.
    pub(super) fn edit<T>(&mut self, id: Id, edit: impl FnOnce(&mut Pod) -> T) -> Option<T> {
        count_visits(1);
        let pod = self.pods.get_mut(id)?;
        let before = Place::of(pod);
        let result = edit(pod);
        self.lookup.relocate(id, pod, &before);
        Some(result)
    }

    /// No index goes by the verdict.
    pub(super) fn change_verdict(&mut self, id: Id, cause: Cause, step: &mut Step<'_>) {
        if let Some(pod) = self.pods.get_mut(id) {
            pod.change_verdict(cause, step);
        }
    }

    pub(super) fn lookup(&self) -> &Lookup {
        &self.lookup
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Id, &Pod)> {
        self.pods.iter().map(|(id, pod)| (id, &**pod))
    }

    /// Sorted.
    pub(crate) fn ids_where(&self, wanted: impl Fn(&Pod) -> bool) -> Vec<Id> {
        count_visits(self.len());
        self.pods.ids_where(|pod| wanted(pod))
    }

    /// The longest waiting first.
    pub(crate) fn ids_of(&self, workload: Id) -> impl Iterator<Item = Id> {
        self.lookup.began(workload, Time::MIN, Time::MAX)
    }

    pub(crate) fn insert(&mut self, id: Id, pod: Pod) {
        self.lookup.insert(id, &pod);
        self.pods.insert(id, Box::new(pod));
    }

    pub(crate) fn remove(&mut self, id: Id) -> Option<Box<Pod>> {
        let pod = self.pods.remove(id)?;
        self.lookup.remove(id, &pod);
        Some(pod)
    }

    /// The other pending pods of the sample pod's controller to which its refusal is news, sorted.
    pub(super) fn siblings(
        &self,
        named: &PodRef,
        workload: &Workload,
        causes: Causes,
        time: Time,
    ) -> Vec<Id> {
        let Some(controller) = &named.controller else { return Vec::new() };
        let sample = pod_key(workload, &named.name);
        let guessed = Workload::of_pod_name(&workload.namespace, &named.name).id();
        let labelled = self.get(sample).map(|pod| pod.workload().id());
        let workloads = BTreeSet::from_iter([workload.id(), guessed].into_iter().chain(labelled));
        let mut siblings = BTreeSet::new();
        for owner in BTreeSet::from([controller.as_str(), cut_short(controller)]) {
            for &workload in &workloads {
                siblings.extend(self.lookup.yet_to_hear(workload, owner, causes, time));
            }
        }
        let is_sibling =
            |id: &Id| *id != sample && self.get(*id).is_some_and(|pod| pod.belongs_to(controller));
        siblings.into_iter().filter(is_sibling).collect()
    }

    /// When the pod of this name or uid was last scheduled or deleted, if that is still remembered.
    pub(crate) fn ended_at(&self, key: Id, now: Time) -> Option<Time> {
        self.ended.get(key).filter(|ended| now.since(*ended) <= ENDED_PODS_KEPT_FOR)
    }

    /// Scheduling and deletion are final for a uid.
    pub(crate) fn has_ended(&self, id: Id, named: &PodRef, time: Time, now: Time) -> bool {
        let ended_at = |key: Id| self.ended_at(key, now);
        if named.uid.is_some_and(|uid| ended_at(uid).is_some()) {
            return true;
        }
        if self.pods.get(id).is_some() {
            return false;
        }
        match named.uid {
            None => ended_at(id).is_some_and(|ended| time <= ended + NAME_LINGERS_FOR),
            // A pod that ended under this name with no uid is this one, if this one already waited then.
            Some(_) => ended_at(without_uid(id))
                .is_some_and(|ended| named.since.seconds() < ended.seconds() || time <= ended),
        }
    }

    /// The pending pod that a deletion at this time is about.
    pub(crate) fn deleted_by(&self, id: Id, named: &PodRef, time: Time) -> Option<&Pod> {
        let pod = self.get(id)?;
        let began = pod.own_wait().began;
        let is_this_pod = match named.uid {
            Some(uid) => pod.uid().is_none_or(|it| it == uid) && self.ended.get(uid).is_none(),
            // Events have whole seconds, so a StatefulSet's new pod can seem older than the old
            // one's deletion.
            None => pod.workload().kind != "StatefulSet" || began.seconds() < time.seconds(),
        };
        (is_this_pod && began <= time).then_some(pod)
    }

    pub(crate) fn remember_end(&mut self, id: Id, uid: Option<Id>, time: Time, now: Time) {
        for key in [id, uid.unwrap_or(without_uid(id))] {
            if self.ended.get(key).is_none_or(|known| known < time) {
                self.ended.insert(key, time, now);
            }
        }
    }

    pub(crate) fn bring_back(&mut self, now: Time) {
        self.ended.bring_back(now);
        for id in self.ids_where(|_| true) {
            self.edit(id, |pod| pod.bring_back(now));
        }
    }

    pub(crate) fn sweep(&mut self, now: Time) {
        self.ended.expire_before(now - ENDED_PODS_KEPT_FOR);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.pods.is_empty() && self.ended.len() == 0
    }

    pub(crate) fn save(&mut self, changes: &mut Changes<'_>) -> Result<(), CodecError> {
        self.pods.save(kind::POD, changes)?;
        self.ended.save(kind::ENDED_PODS, changes)
    }

    pub(crate) fn load_pod(
        &mut self,
        id: Id,
        bytes: &[u8],
        interner: &mut Interner,
    ) -> Result<(), CodecError> {
        let pod = self.pods.load(id, bytes)?;
        pod.intern(interner);
        self.lookup.insert(id, pod);
        Ok(())
    }

    pub(crate) fn load_ended(&mut self, id: Id, bytes: &[u8]) -> Result<(), CodecError> {
        self.ended.load(id, bytes)
    }

    /// Call once every record is loaded.
    pub(crate) fn reindex(&mut self) {
        self.ended.reindex();
    }
}

/// The key under which a name is remembered to have ended with no uid known.
fn without_uid(name: Id) -> Id {
    name.with("")
}
