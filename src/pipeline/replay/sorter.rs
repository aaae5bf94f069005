//! Sorts signals within partitions of projects, on disk once they outgrow their share of memory.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::model::{Name, Signal, Time, codec};
use crate::pipeline::shard_of;

/// Enough for the threads of the second phase to share the work evenly.
const PARTITIONS: usize = 64;
/// A merge holds one block of each run in memory.
const SIGNALS_PER_BLOCK: usize = 256;

/// The signals of some projects, in no order yet.
#[derive(Default)]
pub struct Partition {
    number: usize,
    in_memory: Vec<Vec<Signal>>,
    on_disk: Vec<Run>,
}

/// Sorted signals in a temporary file.
struct Run {
    file: Arc<File>,
    /// The offset and length of each block, the last first.
    blocks: Vec<(u64, usize)>,
    signals: usize,
}

/// One worker's share of the signals.
pub struct Sorter {
    held: Vec<Vec<Signal>>,
    held_count: usize,
    most_held: usize,
    runs: Vec<Vec<Run>>,
}

impl Sorter {
    pub fn new(most_held: usize) -> Self {
        let runs = std::iter::repeat_with(Vec::new).take(PARTITIONS).collect();
        Self { held: vec![Vec::new(); PARTITIONS], held_count: 0, most_held, runs }
    }

    pub fn push(&mut self, signal: Signal) -> io::Result<()> {
        self.held[shard_of(&signal.cluster.project, PARTITIONS)].push(signal);
        self.held_count += 1;
        if self.held_count > self.most_held { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        let mut file = Arc::new(tempfile::tempfile()?);
        let mut offset = 0;
        for (held, runs) in
            self.held.iter_mut().zip(&mut self.runs).filter(|(held, _)| !held.is_empty())
        {
            let signals = std::mem::take(held);
            let mut blocks = Vec::new();
            for block in sorted([&signals]).chunks(SIGNALS_PER_BLOCK) {
                let block: Vec<&Signal> = block.iter().map(|(_, signal)| *signal).collect();
                let bytes = codec::encode_signals(&block).map_err(io::Error::other)?;
                file.write_all(&bytes)?;
                blocks.push((offset, bytes.len()));
                offset += bytes.len() as u64;
            }
            blocks.reverse();
            runs.push(Run { file: Arc::clone(&file), blocks, signals: signals.len() });
        }
        self.held_count = 0;
        Ok(())
    }

    /// Every worker's signals by partition, the largest last.
    pub fn combine(sorters: impl IntoIterator<Item = Self>) -> Vec<Partition> {
        let mut partitions: Vec<Partition> =
            std::iter::repeat_with(Partition::default).take(PARTITIONS).collect();
        for sorter in sorters {
            for (partition, (held, runs)) in
                partitions.iter_mut().zip(sorter.held.into_iter().zip(sorter.runs))
            {
                partition.in_memory.push(held);
                partition.on_disk.extend(runs);
            }
        }
        partitions.iter_mut().enumerate().for_each(|(number, partition)| partition.number = number);
        partitions.sort_by_key(Partition::len);
        partitions
    }
}

/// Sorting references beside their times moves, and touches, far less than sorting the signals.
fn sorted<'a>(lists: impl IntoIterator<Item = &'a Vec<Signal>>) -> Vec<(Time, &'a Signal)> {
    let mut order: Vec<(Time, &Signal)> =
        lists.into_iter().flatten().map(|signal| (signal.time, signal)).collect();
    order.sort_unstable_by(|one, other| one.0.cmp(&other.0).then_with(|| one.1.order(other.1)));
    order
}

impl Partition {
    fn len(&self) -> usize {
        self.in_memory.iter().map(Vec::len).chain(self.on_disk.iter().map(|run| run.signals)).sum()
    }

    pub fn holds(&self, project: &Name) -> bool {
        shard_of(project, PARTITIONS) == self.number
    }

    pub fn visit_in_order(self, mut visit: impl FnMut(&Signal)) -> io::Result<()> {
        let mut in_memory =
            sorted(&self.in_memory).into_iter().map(|(_, signal)| signal).peekable();
        let mut cursors = BinaryHeap::new();
        for mut run in self.on_disk {
            let mut rest = Vec::new().into_iter();
            cursors.extend(run.next(&mut rest)?.map(|next| Box::new(Cursor { next, rest, run })));
        }
        while let Some(mut first) = cursors.peek_mut() {
            while let Some(signal) = in_memory.next_if(|signal| signal.order(&first.next).is_le()) {
                visit(signal);
            }
            visit(&first.next);
            let Cursor { next, rest, run } = &mut **first;
            match run.next(rest)? {
                Some(signal) => *next = signal,
                None => drop(PeekMut::pop(first)),
            }
        }
        in_memory.for_each(visit);
        Ok(())
    }
}

impl Run {
    fn next(&mut self, block: &mut std::vec::IntoIter<Signal>) -> io::Result<Option<Signal>> {
        if block.len() == 0
            && let Some((offset, length)) = self.blocks.pop()
        {
            let mut bytes = vec![0; length];
            self.file.read_exact_at(&mut bytes, offset)?;
            *block = codec::decode_signals(&bytes).map_err(io::Error::other)?.into_iter();
        }
        Ok(block.next())
    }
}

/// A place in a run. The one whose next signal comes first is the greatest, and so tops the heap.
struct Cursor {
    next: Signal,
    rest: std::vec::IntoIter<Signal>,
    run: Run,
}

impl Ord for Cursor {
    fn cmp(&self, other: &Self) -> Ordering {
        other.next.order(&self.next)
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
