//! The tables that a restart resumes from: the journal's segments, positions and the checkpoint.

use rusqlite::{Connection, OptionalExtension};

use super::fault::Fault;
use crate::model::Record;
use crate::store::journal::{Journal, Segment, Tail};
use crate::store::{Commit, Resume};

/// The oldest segment after the one with this number.
pub fn segment_after(connection: &Connection, number: i64) -> Result<Option<Segment>, Fault> {
    let stored = connection
        .prepare_cached(
            "SELECT number, bytes FROM segments WHERE number > ?1 ORDER BY number LIMIT 1",
        )?
        .query_row([number], |row| Ok((row.get(0)?, row.get(1)?)))
        .optional()?;
    Ok(stored.map(|(number, bytes)| Segment::from_stored(number, bytes)).transpose()?)
}

pub fn read_journal(connection: &Connection) -> Result<Journal, Fault> {
    let (mut journal, mut last) = (Journal::default(), 0);
    while let Some(segment) = segment_after(connection, last)? {
        journal.note_appended(&segment);
        last = segment.number;
    }
    Ok(journal)
}

/// Returns what was appended and how many bytes were removed, for the journal to note once the
/// transaction has committed.
pub fn write_records(
    connection: &Connection,
    journal: &Journal,
    records: &[Record],
) -> Result<(Tail, u64), Fault> {
    let mut tail = journal.tail();
    let (to_clean, mut cleaned) = (journal.bytes_to_clean(records), 0);
    while cleaned < to_clean
        && let Some(oldest) = segment_after(connection, 0)?
    {
        journal.rescue(&oldest, &mut tail);
        let mut delete = connection.prepare_cached("DELETE FROM segments WHERE number = ?1")?;
        delete.execute([oldest.number])?;
        cleaned += oldest.size();
    }
    records.iter().for_each(|record| tail.push(record));
    let mut insert = connection.prepare_cached("INSERT INTO segments VALUES (?1, ?2)")?;
    for segment in &tail.segments {
        insert.execute((segment.number, segment.to_stored()))?;
    }
    Ok((tail, cleaned))
}

pub fn write_resume(connection: &Connection, commit: &Commit) -> Result<(), Fault> {
    let mut set_position = connection.prepare_cached("REPLACE INTO positions VALUES (?1, ?2)")?;
    for position in &commit.positions {
        set_position.execute(position)?;
    }
    let mut set_checkpoint = connection.prepare_cached("REPLACE INTO checkpoint VALUES (1, ?1)")?;
    set_checkpoint.execute([&commit.checkpoint])?;
    Ok(())
}

pub fn read_resume(connection: &Connection) -> Result<Resume, Fault> {
    let positions = connection
        .prepare("SELECT key, value FROM positions")?
        .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect::<Result<_, _>>()?;
    let checkpoint =
        connection.query_row("SELECT bytes FROM checkpoint", [], |row| row.get(0)).optional()?;
    Ok(Resume { positions, checkpoint })
}
