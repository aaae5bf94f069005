//! Very many keys that expire oldest first, stored many to a record.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::table::{Changes, Table};
use crate::model::codec::CodecError;
use crate::model::{Id, Time};

/// The open chunk is written again at each commit, so it stays small.
const KEYS_PER_CHUNK: usize = 128;
const CHUNK_STAYS_OPEN: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
struct Chunk<V> {
    opened: Time,
    latest: Time,
    keys: Vec<(Id, V)>,
}

impl<V> Chunk<V> {
    fn add_if_open(&mut self, key: Id, value: V, now: Time) -> bool {
        let is_open = self.keys.len() < KEYS_PER_CHUNK && now.since(self.opened) < CHUNK_STAYS_OPEN;
        if is_open {
            self.latest = now;
            self.keys.push((key, value));
        }
        is_open
    }
}

pub(crate) struct KeyLog<V> {
    values: HashMap<Id, V>,
    chunks: Table<Chunk<V>>,
    /// The chunks' numbers, ascending.
    order: VecDeque<Id>,
}

impl<V: Copy + PartialEq + Serialize + DeserializeOwned> KeyLog<V> {
    pub(crate) fn new(durable: bool) -> Self {
        Self { values: HashMap::default(), chunks: Table::new(durable), order: VecDeque::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    pub(crate) fn get(&self, key: Id) -> Option<V> {
        self.values.get(&key).copied()
    }

    /// Returns whether this was news.
    pub(crate) fn insert(&mut self, key: Id, value: V, now: Time) -> bool {
        // Evicted keys leave marks that use up the map's room, and it would double for those alone.
        if self.values.len() == self.values.capacity() {
            self.refill(self.len() + self.len() / 4);
        }
        if self.values.insert(key, value) == Some(value) {
            return false;
        }
        let (last, mut is_added) = (self.order.back().copied(), false);
        if let Some(last) = last {
            self.chunks.update(last, |chunk| {
                is_added = chunk.add_if_open(key, value, now);
                is_added
            });
        }
        if !is_added {
            let next = Id(last.map_or(0, |id| id.0 + 1));
            self.order.push_back(next);
            self.chunks.insert(next, Chunk { opened: now, latest: now, keys: vec![(key, value)] });
        }
        true
    }

    /// When the oldest keys were added.
    pub(crate) fn oldest(&self) -> Option<Time> {
        self.chunks.get(*self.order.front()?).map(|chunk| chunk.latest)
    }

    /// Forgets some of the oldest keys, and returns how many.
    pub(crate) fn evict(&mut self) -> usize {
        let before = self.len();
        let chunk = self.order.pop_front().and_then(|id| self.chunks.remove(id));
        for (key, value) in chunk.into_iter().flat_map(|chunk| chunk.keys) {
            if self.get(key) == Some(value) {
                self.values.remove(&key);
            }
        }
        before - self.len()
    }

    pub(crate) fn expire_before(&mut self, limit: Time) {
        while self.oldest().is_some_and(|oldest| oldest < limit) {
            self.evict();
        }
    }

    /// Makes no key seem to have been added after `now`, since that would keep all later ones.
    pub(crate) fn bring_back(&mut self, now: Time) {
        for id in self.chunks.ids_where(|chunk| chunk.latest > now) {
            if let Some(chunk) = self.chunks.get_mut(id) {
                (chunk.opened, chunk.latest) = (now, now);
            }
        }
    }

    pub(crate) fn save(&mut self, table: u8, changes: &mut Changes<'_>) -> Result<(), CodecError> {
        self.chunks.save(table, changes)
    }

    pub(crate) fn load(&mut self, id: Id, bytes: &[u8]) -> Result<(), CodecError> {
        self.chunks.load(id, bytes).map(drop)
    }

    /// Call once every chunk is loaded.
    pub(crate) fn reindex(&mut self) {
        self.order = self.chunks.ids_where(|_| true).into();
        self.refill(0);
    }

    #[cold]
    fn refill(&mut self, room: usize) {
        self.values.clear();
        self.values.reserve(room);
        let chunks = self.order.iter().filter_map(|id| self.chunks.get(*id));
        self.values.extend(chunks.flat_map(|chunk| chunk.keys.iter().copied()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_steady_flow_of_keys_keeps_the_latest_in_the_same_room() {
        const KEPT: u64 = 20 * KEYS_PER_CHUNK as u64;
        let (mut log, mut first_room) = (KeyLog::new(false), None);
        for key in 0..200 * KEPT {
            assert!(log.insert(Id(key), (), Time::default()));
            if log.len() as u64 == KEPT + KEYS_PER_CHUNK as u64 {
                assert!(log.values.capacity() <= *first_room.get_or_insert(log.values.capacity()));
                assert_eq!(log.evict(), KEYS_PER_CHUNK);
            }
        }
        let known = (0..200 * KEPT).filter(|key| log.get(Id(*key)).is_some());
        assert!(known.eq(199 * KEPT..200 * KEPT));
    }
}
