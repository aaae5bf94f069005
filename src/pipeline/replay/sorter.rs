//! Sorts signals within partitions of clusters, on disk once they outgrow their share of memory.

use std::cmp::Ordering;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeSet, BinaryHeap};
use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::spread::{PARTITIONS, Placements, Spread};
use crate::model::{ClusterRef, Signal, SignalKind, codec};

/// Signals are held, written and read in blocks of so many. A merge holds one of each run.
const BLOCK_SIGNALS: usize = 64;
/// About what a signal's names and boxes take, beside its text.
const USUAL_HEAP_BYTES: usize = 80;

/// The signals of some clusters, and copies of those that concern every cluster of their projects.
#[derive(Default)]
pub(crate) struct Partition {
    number: usize,
    /// Every cluster of those projects, wherever its signals are.
    clusters: BTreeSet<Arc<ClusterRef>>,
    signals: usize,
    held: Vec<Vec<Signal>>,
    held_bytes: usize,
    spilled: Vec<Run>,
}

/// Sorted blocks on disk.
struct Run {
    file: Arc<File>,
    /// Each block's offset and length.
    blocks: std::vec::IntoIter<(u64, usize)>,
}

/// One worker's share of the signals.
pub(crate) struct Sorter {
    placements: Placements,
    partitions: Vec<Partition>,
    held_bytes: usize,
    /// It falls toward `least_bytes` as signals spill, since a long log needs memory for much else.
    most_bytes: usize,
    least_bytes: usize,
    /// Every spill is added to this one file, so that a long sort does not run out of descriptors.
    file: Option<Arc<File>>,
}

impl Sorter {
    pub(crate) fn new(spread: Spread, most_bytes: usize) -> Self {
        Self {
            placements: Placements::new(spread),
            partitions: partitions(),
            held_bytes: 0,
            most_bytes,
            least_bytes: most_bytes / 5 * 2,
            file: None,
        }
    }

    /// Takes all of the signals.
    pub(crate) fn append(&mut self, signals: &mut Vec<Signal>) -> io::Result<()> {
        let mut signals = signals.drain(..);
        // A signal is large, so it is looked at where it lies, and moved only to its block.
        while let Some(signal) = signals.as_slice().first() {
            let home = self.placements.place(&signal.cluster);
            let bytes = size_of::<Signal>() + USUAL_HEAP_BYTES + signal.text.len();
            if signal.kind.concerns_every_cluster() {
                let around = self.placements.spread().partitions_around(&signal.cluster);
                for number in around.filter(|number| *number != home) {
                    self.block_for_next(number, bytes).push(signal.clone());
                }
            }
            let block = self.block_for_next(home, bytes);
            if let Some(signal) = signals.next() {
                block.push(signal);
            }
        }
        while self.held_bytes > self.most_bytes {
            self.spill_largest()?;
        }
        Ok(())
    }

    fn block_for_next(&mut self, partition: usize, bytes: usize) -> &mut Vec<Signal> {
        self.held_bytes += bytes;
        self.partitions[partition].block_for_next(bytes)
    }

    /// Only one partition goes to disk, so that a log which nearly fits pays little.
    fn spill_largest(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(Arc::new(tempfile::tempfile()?)),
        };
        if let Some(largest) = self.partitions.iter_mut().max_by_key(|it| it.held_bytes) {
            let freed = largest.spill(file)?;
            self.held_bytes -= freed;
            self.most_bytes = self.most_bytes.saturating_sub(freed / 4).max(self.least_bytes);
        }
        Ok(())
    }

    /// Every worker's signals by partition, the largest last.
    pub(crate) fn combine(sorters: impl IntoIterator<Item = Self>) -> Vec<Partition> {
        let mut all = partitions();
        for sorter in sorters {
            let spread = sorter.placements.spread();
            for cluster in sorter.placements.into_clusters() {
                for number in spread.partitions_around(&cluster) {
                    all[number].clusters.insert(Arc::clone(&cluster));
                }
            }
            for (whole, part) in all.iter_mut().zip(sorter.partitions) {
                whole.signals += part.signals;
                whole.held.extend(part.held);
                whole.spilled.extend(part.spilled);
            }
        }
        all.sort_by_key(|partition| partition.signals);
        all
    }
}

fn partitions() -> Vec<Partition> {
    (0..PARTITIONS).map(|number| Partition { number, ..Partition::default() }).collect()
}

fn sorted(blocks: &[Vec<Signal>]) -> Vec<&Signal> {
    let mut index = Vec::with_capacity(blocks.len() * BLOCK_SIGNALS);
    index.extend(blocks.iter().flatten().map(|signal| (sort_key(signal), signal)));
    index.sort_unstable_by_key(|(key, _)| *key);
    for ties in index.chunk_by_mut(|one, next| one.0 == next.0) {
        ties.sort_unstable_by(|one, other| one.1.order(other.1));
    }
    index.into_iter().map(|(_, signal)| signal).collect()
}

/// The time, the rank and the insertId's first bytes, which settle most comparisons.
fn sort_key(signal: &Signal) -> i128 {
    let id = signal.insert_id.as_bytes();
    let padded = || std::array::from_fn(|at| id.get(at).copied().unwrap_or(0));
    let id = u64::from_be_bytes(id.first_chunk().copied().unwrap_or_else(padded)) >> 8;
    i128::from(signal.time.micros()) << 64 | i128::from(signal.kind.rank()) << 56 | i128::from(id)
}

/// Brings the signals' names and texts into the cache. They lie all over the heap, and the processor
/// waits for a row of such reads about as long as for one.
fn fetched<'a, 's>(signals: &'a [&'s Signal]) -> &'a [&'s Signal] {
    for signal in signals {
        let name = match &signal.kind {
            SignalKind::Pod(pod, _) => &pod.name,
            SignalKind::Proof(proof) => proof.involved.text(),
            _ => "",
        };
        std::hint::black_box([name, &signal.text].map(|text| text.bytes().next()));
    }
    signals
}

impl Partition {
    /// Counts a signal that takes about so many bytes, and returns the block with room for it.
    fn block_for_next(&mut self, bytes: usize) -> &mut Vec<Signal> {
        (self.signals, self.held_bytes) = (self.signals + 1, self.held_bytes + bytes);
        if self.held.last().is_none_or(|block| block.len() == BLOCK_SIGNALS) {
            self.held.push(Vec::with_capacity(BLOCK_SIGNALS));
        }
        let last = self.held.len() - 1;
        &mut self.held[last]
    }

    /// Moves what it holds to the end of the file. Returns how many bytes that frees.
    fn spill(&mut self, file: &Arc<File>) -> io::Result<usize> {
        let (held, mut writer) = (std::mem::take(&mut self.held), BufWriter::new(&**file));
        let (mut offset, mut blocks) = (writer.stream_position()?, Vec::new());
        for block in sorted(&held).chunks(BLOCK_SIGNALS).map(fetched) {
            let bytes = codec::encode_signals(block).map_err(io::Error::other)?;
            writer.write_all(&bytes)?;
            blocks.push((offset, bytes.len()));
            offset += bytes.len() as u64;
        }
        writer.flush()?;
        self.spilled.push(Run { file: Arc::clone(file), blocks: blocks.into_iter() });
        Ok(std::mem::take(&mut self.held_bytes))
    }

    pub(crate) fn number(&self) -> usize {
        self.number
    }

    pub(crate) fn clusters(&self) -> impl Iterator<Item = &Arc<ClusterRef>> {
        self.clusters.iter()
    }

    pub(crate) fn visit_in_order(self, mut visit: impl FnMut(&Signal)) -> io::Result<()> {
        let (has_spilled, held) = (!self.spilled.is_empty(), sorted(&self.held));
        let mut held = held.chunks(BLOCK_SIGNALS).flat_map(fetched).copied().peekable();
        let mut cursors = BinaryHeap::new();
        for mut run in self.spilled {
            cursors.extend(run.next_block()?.map(|unread| Cursor { unread, run }));
        }
        while let Some(mut first) = cursors.peek_mut() {
            if let Some(next) = first.unread.pop() {
                while let Some(earlier) = held.next_if(|signal| signal.order(&next).is_lt()) {
                    visit(earlier);
                }
                visit(&next);
            }
            if first.unread.is_empty() {
                match first.run.next_block()? {
                    Some(block) => first.unread = block,
                    None => drop(PeekMut::pop(first)),
                }
            }
        }
        held.for_each(visit);
        // A log that fits in memory is over in seconds, of which freeing it would take a tenth.
        if !has_spilled {
            std::mem::forget(self.held);
        }
        Ok(())
    }
}

impl Run {
    /// Its first signal comes last.
    fn next_block(&mut self) -> io::Result<Option<Vec<Signal>>> {
        let Some((offset, length)) = self.blocks.next() else { return Ok(None) };
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, offset)?;
        let mut signals = codec::decode_signals(&bytes).map_err(io::Error::other)?;
        signals.reverse();
        Ok(Some(signals))
    }
}

/// A place in a run. The one whose next signal comes first is the greatest, and so tops the heap.
struct Cursor {
    /// The rest of a block, with the next signal last. It is empty only while the cursor moves.
    unread: Vec<Signal>,
    run: Run,
}

impl Ord for Cursor {
    fn cmp(&self, other: &Self) -> Ordering {
        let signals = other.unread.last().zip(self.unread.last());
        signals.map_or(Ordering::Equal, |(others, own)| others.order(own))
    }
}

impl PartialOrd for Cursor {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Id, Time};

    #[test]
    fn held_and_spilled_signals_come_in_order() {
        let mut random = fastrand::Rng::with_seed(7);
        let ids = ["", "a", "a\0", "abcdefg", "abcdefg\0", "abcdefgh", "abcdefgz", "é"];
        let kinds = [SignalKind::Note, SignalKind::Heartbeat, SignalKind::Matched];
        let mut signals = Vec::from_iter((0..3_000).map(|number| Signal {
            arrival: Default::default(),
            time: Time::from_micros(random.i64(-2..2)),
            insert_id: ids[random.usize(..ids.len())].into(),
            part: random.u16(..3) * 127,
            key: Id(random.u64(..)),
            cluster: Arc::default(),
            mode: Default::default(),
            workload: None,
            reasons: Arc::new([]),
            text: "x".repeat(if number % 500 == 0 { 64 << 10 } else { 40 }).into(),
            kind: kinds[random.usize(..kinds.len())].clone(),
        }));
        let mut sorters =
            [usize::MAX, 50_000].map(|most| Sorter::new(Spread::new([].into_iter()), most));
        for signal in &signals {
            sorters[random.usize(..2)].append(&mut vec![signal.clone()]).unwrap();
        }
        let runs: usize = sorters[1].partitions.iter().map(|it| it.spilled.len()).sum();
        let sharing_the_file = Arc::strong_count(sorters[1].file.as_ref().unwrap()) - 1;
        assert!(runs > 8 && sharing_the_file == runs);
        let mut sorted = Vec::new();
        for partition in Sorter::combine(sorters) {
            partition.visit_in_order(|signal| sorted.push(signal.clone())).unwrap();
        }
        signals.sort_by(Signal::order);
        assert!(sorted == signals);
    }
}
