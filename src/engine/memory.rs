//! What is remembered of a workload between its pods: its spec's traits, Autopilot's adjustment,
//! and the ReplicaSets or Jobs that it has had.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::cluster::{Cluster, Context};
use crate::model::{Adjustment, Id, Name, PodTraits, Time, Workload, Write};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const KEPT_FOR: Duration = DAY.saturating_mul(7);
/// A manifest may be applied again a year after it was first.
const SPEC_KEPT_FOR: Duration = DAY.saturating_mul(400);
const MOST_OWNERS: usize = 4;

#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    expires: Time,
    traits: PodTraits,
    /// With the name of the object, since several Jobs can be one workload.
    adjustment: Option<(Name, Adjustment)>,
    /// Its pods' latest direct owners, each with when it was first seen.
    owners: Vec<(Id, Time)>,
}

impl Memory {
    pub fn is_expired(&self, now: Time) -> bool {
        self.expires < now
    }
}

impl Cluster {
    fn memory(&self, workload: Id, now: Time) -> Option<&Memory> {
        self.memories.get(workload).filter(|memory| !memory.is_expired(now))
    }

    fn memory_mut(&mut self, workload: Id, keep_for: Duration, now: Time) -> &mut Memory {
        let memory = self.memories.get_or_insert_with(workload, Memory::default);
        if memory.is_expired(now) {
            *memory = Memory::default();
        }
        memory.expires = memory.expires.max(now + keep_for);
        memory
    }

    pub fn traits_of(&self, workload: &Workload, now: Time) -> Option<&PodTraits> {
        self.memory(workload.id(), now).map(|memory| &memory.traits)
    }

    pub fn adjustment_of(
        &self,
        workload: &Workload,
        object: &str,
        now: Time,
    ) -> Option<&Adjustment> {
        let (name, adjustment) = self.memory(workload.id(), now)?.adjustment.as_ref()?;
        (name == object).then_some(adjustment)
    }

    pub fn remember_write(&mut self, workload: &Workload, write: &Write, context: &Context<'_>) {
        let (id, now) = (workload.id(), context.now);
        let known = self.memory(id, now);
        let known_traits = known.map(|memory| memory.traits.clone()).unwrap_or_default();
        let mut traits = write.traits.clone().unwrap_or_else(|| known_traits.clone());
        // Only a pod has a priority. Its controller's template has just the name of a class.
        traits.placeholder |= known_traits.placeholder && write.object.kind != "Pod";

        let is_the_workload = write.object.kind == workload.kind && write.object.kind != "Pod";
        let tells_adjustment =
            is_the_workload && (write.adjustment.is_some() || write.traits.is_some());
        let adjustment =
            write.adjustment.clone().map(|adjustment| (write.object.name.clone(), adjustment));
        let adjusts = tells_adjustment
            && adjustment.as_ref() != known.and_then(|memory| memory.adjustment.as_ref());
        if !adjusts && traits == known_traits {
            return;
        }
        let keep_for =
            if is_the_workload && workload.kind != "Job" { SPEC_KEPT_FOR } else { KEPT_FOR };
        let memory = self.memory_mut(id, keep_for, now);
        memory.traits = traits;
        if adjusts {
            memory.adjustment = adjustment;
        }
        self.wake_pods_of(id, context);
    }

    pub fn note_placeholder(&mut self, workload: &Workload, context: &Context<'_>) {
        self.memory_mut(workload.id(), KEPT_FOR, context.now).traits.placeholder = true;
    }

    /// When this owner of the workload's pods was first seen, which may be `time`.
    pub fn owner_first_seen(&mut self, workload: Id, owner: &str, time: Time, now: Time) -> Time {
        let owner = Id::of(&[owner]);
        let known = self.memory(workload, now);
        let first_seen = known
            .and_then(|memory| memory.owners.iter().find(|(id, _)| *id == owner))
            .map(|(_, time)| *time);
        if first_seen.is_none()
            || known.is_some_and(|memory| memory.expires.since(now) < KEPT_FOR - DAY)
        {
            let owners = &mut self.memory_mut(workload, KEPT_FOR, now).owners;
            owners.extend(first_seen.is_none().then_some((owner, time)));
            owners.drain(..owners.len().saturating_sub(MOST_OWNERS));
        }
        first_seen.unwrap_or(time)
    }
}
