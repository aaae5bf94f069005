//! Each sink's tables: its cursor in the outbox, its notes and its queue of messages.

use std::collections::BTreeMap;

use rusqlite::{Connection, Row};

use super::fault::Fault;
use super::incidents;
use crate::model::Time;
use crate::store::{OutboxEntry, Parked, Parking, Plan, Queued};
use crate::wire::{Alert, Message};

/// For each sink.
const MOST_PARKED: i64 = 10_000;

/// The alerts that sink `?1` has yet to plan.
const UNREAD: &str = "FROM sinks
    CROSS JOIN alerts ON alerts.position > cursor
    CROSS JOIN incidents ON incidents.id = incident
    WHERE name = ?1 AND (alerts.position > joined_after OR (is_latest AND resolved_at IS NULL))";

/// A sink that is left out keeps its rows, so that it can close its pages if it comes back.
pub fn attach(connection: &Connection, sinks: &[&str]) -> Result<(), Fault> {
    let end = incidents::last_position(connection)?;
    connection.execute("UPDATE sinks SET is_attached = FALSE", [])?;
    for sink in sinks {
        connection.execute(
            "INSERT INTO sinks VALUES (?1, TRUE, ?2, 0)
             ON CONFLICT DO UPDATE SET is_attached = TRUE",
            (sink, end),
        )?;
    }
    Ok(())
}

pub fn notes(connection: &Connection, sink: &str) -> Result<BTreeMap<String, String>, Fault> {
    Ok(connection
        .prepare("SELECT key, json FROM notes WHERE sink = ?1")?
        .query_map([sink], |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect::<Result<_, _>>()?)
}

pub fn unread(
    connection: &Connection,
    sink: &str,
    limit: usize,
) -> Result<Vec<OutboxEntry>, Fault> {
    let mut statement = connection.prepare_cached(&format!(
        "SELECT alerts.position, max(cursor, joined_after), alerts.committed_at, json,
                resolved_at IS NOT NULL
         {UNREAD} ORDER BY alerts.position LIMIT ?2"
    ))?;
    let mut follows = connection.prepare_cached(
        "SELECT 1 FROM incidents WHERE id = ?1 AND (resolved_at IS NULL OR position > ?2)",
    )?;
    let mut rows = statement.query((sink, limit as i64))?;
    let mut entries: Vec<OutboxEntry> = Vec::new();
    while let Some(row) = rows.next()? {
        let position = unsigned(row, 0)?;
        let previous = unsigned(row, 1)?.max(entries.last().map_or(0, |entry| entry.position));
        let alert: Alert = serde_json::from_str(&row.get::<_, String>(3)?)?;
        let successor_follows = match &alert.superseded_by {
            Some(successor) => follows.exists((successor.as_str(), position.cast_signed()))?,
            None => false,
        };
        entries.push(OutboxEntry {
            position,
            committed_at: Time::from_micros(row.get(2)?),
            alert,
            successor_follows,
            has_ended: row.get(4)?,
            dropped_before: position.saturating_sub(previous + 1),
        });
    }
    Ok(entries)
}

pub fn save_plan(connection: &Connection, sink: &str, plan: &Plan) -> Result<(), Fault> {
    if let Some(cursor) = plan.cursor {
        connection
            .prepare_cached("UPDATE sinks SET cursor = ?2 WHERE name = ?1")?
            .execute((sink, cursor.cast_signed()))?;
    }
    let mut note = connection.prepare_cached("REPLACE INTO notes VALUES (?1, ?2, ?3)")?;
    let mut forget = connection.prepare_cached("DELETE FROM notes WHERE sink = ?1 AND key = ?2")?;
    for (key, json) in &plan.notes {
        match json {
            Some(json) => note.execute((sink, key, json))?,
            None => forget.execute((sink, key))?,
        };
    }
    let mut enqueue = connection
        .prepare_cached("INSERT INTO messages VALUES (NULL, ?1, ?2, ?3, ?4, NULL, NULL, ?5)")?;
    for Message { key, thread, body } in &plan.messages {
        unpark(connection, sink, thread)?;
        enqueue.execute((sink, key, thread, plan.since.micros(), body))?;
    }
    Ok(())
}

pub fn queued(connection: &Connection, sink: &str, limit: usize) -> Result<Vec<Queued>, Fault> {
    Ok(connection
        .prepare_cached(
            "SELECT key, thread, body, id, since FROM messages
             WHERE sink = ?1 AND refusal IS NULL ORDER BY id LIMIT ?2",
        )?
        .query_map((sink, limit as i64), |row| {
            let since = Time::from_micros(row.get(4)?);
            Ok(Queued { message: message(row)?, id: unsigned(row, 3)?, since })
        })?
        .collect::<Result<_, _>>()?)
}

pub fn dequeue(connection: &Connection, ids: &[u64]) -> Result<(), Fault> {
    let mut delete = connection.prepare_cached("DELETE FROM messages WHERE id = ?1")?;
    for id in ids {
        delete.execute([id.cast_signed()])?;
    }
    Ok(())
}

pub fn park(connection: &Connection, id: u64, refusal: &str, now: Time) -> Result<Parking, Fault> {
    let id = id.cast_signed();
    let parked = connection.execute(
        "UPDATE messages
         SET parked_at = ?3, refusal = iif(id = ?1, ?2, 'waits behind one that was refused')
         WHERE id >= ?1 AND (sink, thread) = (SELECT sink, thread FROM messages WHERE id = ?1)",
        (id, refusal, now.micros()),
    )?;
    let dropped = connection.execute(
        "DELETE FROM messages WHERE id IN (
            SELECT id FROM messages
            WHERE refusal IS NOT NULL AND sink = (SELECT sink FROM messages WHERE id = ?1)
            ORDER BY id DESC LIMIT -1 OFFSET ?2)",
        (id, MOST_PARKED),
    )?;
    Ok(Parking { parked: parked as u64, dropped: dropped as u64 })
}

pub fn depth(connection: &Connection, sink: &str) -> Result<u64, Fault> {
    let sql = format!(
        "SELECT (SELECT count(*) {UNREAD})
              + (SELECT count(*) FROM messages WHERE sink = ?1 AND refusal IS NULL)"
    );
    Ok(connection.prepare_cached(&sql)?.query_row([sink], |row| unsigned(row, 0))?)
}

pub fn parked(connection: &Connection) -> Result<Vec<Parked>, Fault> {
    Ok(connection
        .prepare(
            "SELECT key, thread, body, sink, parked_at, refusal FROM messages
             WHERE refusal IS NOT NULL ORDER BY id",
        )?
        .query_map([], |row| {
            Ok(Parked {
                message: message(row)?,
                sink: row.get(3)?,
                parked_at: Time::from_micros(row.get(4)?),
                refusal: row.get(5)?,
            })
        })?
        .collect::<Result<_, _>>()?)
}

pub fn unpark(connection: &Connection, sink: &str, thread: &str) -> Result<(), Fault> {
    connection
        .prepare_cached(
            "UPDATE messages SET parked_at = NULL, refusal = NULL
             WHERE sink = ?1 AND thread = ?2 AND refusal IS NOT NULL",
        )?
        .execute((sink, thread))?;
    Ok(())
}

pub fn discard(connection: &Connection, sink: &str, thread: &str) -> Result<(), Fault> {
    let sql = "DELETE FROM messages WHERE sink = ?1 AND thread = ?2 AND refusal IS NOT NULL";
    connection.execute(sql, (sink, thread))?;
    Ok(())
}

/// From a row's first three columns.
fn message(row: &Row) -> rusqlite::Result<Message> {
    Ok(Message { key: row.get(0)?, thread: row.get(1)?, body: row.get(2)? })
}

fn unsigned(row: &Row, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::cast_unsigned)
}
