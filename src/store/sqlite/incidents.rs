//! Alerts and the incidents that they describe: appending, expiry and queries.

use std::collections::BTreeSet;

use rusqlite::{Connection, OptionalExtension, ToSql, params};

use super::fault::Fault;
use crate::model::{Cause, Severity, Time};
use crate::store::{IncidentPage, IncidentQuery, StoreSettings};
use crate::wire::{Alert, Status};

pub fn append(connection: &Connection, alert: &Alert, now: Time) -> Result<(), Fault> {
    let incident = &alert.incident;
    connection
        .prepare_cached(
            "UPDATE alerts SET is_latest = FALSE
             WHERE position = (SELECT position FROM incidents WHERE id = ?1)",
        )?
        .execute([incident.id.as_str()])?;
    let position = connection
        .prepare_cached("INSERT INTO alerts VALUES (NULL, ?1, TRUE, ?2, ?3)")?
        .insert((incident.id.as_str(), now.micros(), serde_json::to_string(alert)?))?;

    let of_workloads = incident.workloads.iter().map(|workload| &workload.namespace);
    let namespaces: BTreeSet<_> = of_workloads.chain(incident.subject.get("namespace")).collect();
    let resolved_at = (alert.status == Status::Resolved)
        .then(|| incident.resolved_at.unwrap_or(alert.changed_at));
    connection
        .prepare_cached("REPLACE INTO incidents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
        .execute(params![
        incident.id.as_str(),
        position,
        now.micros(),
        incident.project.as_str(),
        incident.cluster.as_str(),
        serde_json::to_string(&namespaces)?,
        incident.cause.id(),
        incident.severity.id(),
        incident.started_at.micros(),
        incident.fired_at.unwrap_or(alert.changed_at).micros(),
        resolved_at.map(Time::micros),
    ])?;
    Ok(())
}

pub fn last_position(connection: &Connection) -> Result<i64, Fault> {
    let sql = "SELECT coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'alerts'), 0)";
    Ok(connection.prepare_cached(sql)?.query_row([], |row| row.get(0))?)
}

/// Removes what every sink has read or has fallen too far behind to read, except the latest alert
/// of each incident that is open or recent.
pub fn expire(connection: &Connection, settings: &StoreSettings, now: Time) -> Result<(), Fault> {
    let end = last_position(connection)?;
    let slowest: Option<i64> = connection
        .prepare_cached("SELECT min(cursor) FROM sinks WHERE is_attached")?
        .query_row([], |row| row.get(0))?;
    let unneeded = slowest.unwrap_or(end).max(end - i64::from(settings.max_outbox.get()));
    connection
        .prepare_cached("DELETE FROM alerts WHERE NOT is_latest AND position <= ?1")?
        .execute([unneeded])?;

    let expired: Vec<i64> = connection
        .prepare_cached(
            "DELETE FROM incidents
             WHERE resolved_at IS NOT NULL AND committed_at < ?1 AND position <= ?2
             RETURNING position",
        )?
        .query_map([(now - settings.retention.0).micros(), unneeded], |row| row.get(0))?
        .collect::<Result<_, _>>()?;
    for position in expired {
        connection.prepare_cached("DELETE FROM alerts WHERE position = ?1")?.execute([position])?;
    }
    Ok(())
}

pub fn by_id(connection: &Connection, id: &str) -> Result<Option<Alert>, Fault> {
    let json: Option<String> = connection
        .prepare_cached("SELECT json FROM incidents JOIN alerts USING (position) WHERE id = ?1")?
        .query_row([id], |row| row.get(0))
        .optional()?;
    Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
}

const FILTERS: &str = "(?1 IS NULL OR (resolved_at IS NULL) = ?1)
    AND (?2 IS NULL OR project = ?2)
    AND (?3 IS NULL OR cluster = ?3)
    AND (?4 IS NULL OR ?4 IN (SELECT value FROM json_each(namespaces)))
    AND (?5 IS NULL OR cause = ?5)
    AND (?6 IS NULL OR severity = ?6)
    AND (?7 IS NULL OR resolved_at IS NULL OR resolved_at >= ?7)
    AND (?8 IS NULL OR started_at <= ?8)";

pub fn matching(connection: &Connection, query: &IncidentQuery) -> Result<IncidentPage, Fault> {
    let filters: &[&dyn ToSql] = params![
        query.status.map(|status| status == Status::Firing),
        query.project.as_deref(),
        query.cluster.as_deref(),
        query.namespace.as_deref(),
        query.cause.map(Cause::id),
        query.severity.map(Severity::id),
        query.from.map(Time::micros),
        query.to.map(Time::micros),
    ];
    let total: i64 = connection
        .prepare_cached(&format!("SELECT count(*) FROM incidents WHERE {FILTERS}"))?
        .query_row(filters, |row| row.get(0))?;

    // One more than was asked for tells whether another page follows.
    let limit = i64::try_from(query.limit.saturating_add(1)).unwrap_or(i64::MAX);
    let mut incidents: Vec<Alert> = connection
        .prepare_cached(&format!(
            "SELECT json FROM incidents JOIN alerts USING (position)
             WHERE {FILTERS} AND (?9 IS NULL
                OR (fired_at, id) < (SELECT fired_at, id FROM incidents WHERE id = ?9))
             ORDER BY fired_at DESC, id DESC LIMIT ?10"
        ))?
        .query_and_then(
            [filters, params![query.after.as_deref(), limit]].concat().as_slice(),
            |row| Ok(serde_json::from_str(&row.get::<_, String>(0)?)?),
        )?
        .collect::<Result<_, Fault>>()?;
    let has_more = incidents.len() > query.limit;
    incidents.truncate(query.limit);
    let next = incidents.last().filter(|_| has_more).map(|alert| alert.incident.id.clone());
    Ok(IncidentPage { incidents, total: total.cast_unsigned(), next })
}
