//! A journal's segments as rows of a table.

use super::{Sql, values};
use crate::model::Record;
use crate::store::journal::{Journal, Segment, Tail};
use crate::store::{StoreError, Visit};

/// The statements on one journal's rows.
pub struct Segments {
    /// Gives the number and the bytes of the oldest segment after number `?1`.
    pub next: String,
    /// Takes a number and bytes.
    pub insert: String,
    /// Takes a number.
    pub delete: String,
}

/// What a transaction did to a journal, to be noted in it once that has committed.
pub struct Written {
    appended: Tail,
    removed_bytes: u64,
}

impl Written {
    pub fn note_in(self, journal: &mut Journal) {
        journal.note_removed(self.removed_bytes);
        self.appended.segments.iter().for_each(|segment| journal.note_appended(segment));
    }
}

impl Segments {
    fn after(&self, sql: &dyn Sql, number: i64) -> Result<Option<Segment>, StoreError> {
        let stored = sql.rows(&self.next, values![number])?.pop();
        let segment = stored.map(|(number, bytes)| Segment::from_stored(number, bytes));
        segment.transpose().map_err(|damage| sql.damaged(damage.to_string()))
    }

    pub fn read_journal(&self, sql: &dyn Sql) -> Result<Journal, StoreError> {
        let (mut journal, mut last) = (Journal::default(), 0);
        while let Some(segment) = self.after(sql, last)? {
            journal.note_appended(&segment);
            last = segment.number;
        }
        Ok(journal)
    }

    pub fn read_records(
        &self,
        sql: &dyn Sql,
        journal: &Journal,
        visit: &mut Visit<'_>,
    ) -> Result<(), StoreError> {
        let mut last = 0;
        while let Some(segment) = self.after(sql, last)? {
            journal.live_records(&segment).try_for_each(&mut *visit)?;
            last = segment.number;
        }
        Ok(())
    }

    pub fn write_records(
        &self,
        sql: &dyn Sql,
        journal: &Journal,
        records: &[Record],
    ) -> Result<Written, StoreError> {
        let mut tail = journal.tail();
        let (to_clean, mut cleaned) = (journal.bytes_to_clean(records), 0);
        while cleaned < to_clean
            && let Some(oldest) = self.after(sql, 0)?
        {
            journal.rescue(&oldest, &mut tail);
            sql.execute(&self.delete, values![oldest.number])?;
            cleaned += oldest.size();
        }
        records.iter().for_each(|record| tail.push(record));
        for segment in &tail.segments {
            let stored = segment.to_stored();
            sql.execute(&self.insert, values![segment.number, stored.as_slice()])?;
        }
        Ok(Written { appended: tail, removed_bytes: cleaned })
    }
}
