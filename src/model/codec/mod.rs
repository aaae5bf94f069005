//! The versioned bytes of engine state and of signals. Both begin with a version byte.

#[cfg(test)]
mod released;
mod signals;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::signals::{decode_signals, encode_signals};

const VERSION: u8 = 1;

#[derive(Debug, thiserror::Error)]
pub(crate) enum CodecError {
    #[error("it is in format version {0}, which this stallwatch is too old to read: upgrade")]
    Newer(u8),
    #[error("it is of kind {0}, which this stallwatch does not know: upgrade")]
    UnknownKind(u8),
    #[error("it is empty")]
    Empty,
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("it cannot be encoded: {0}")]
    Unwritable(String),
}

/// State outlives releases, so it is MessagePack with named fields: a new one only needs a default.
pub(crate) fn encode_record<T: Serialize>(record: &T) -> Result<Vec<u8>, CodecError> {
    let mut bytes = Vec::with_capacity(2048);
    bytes.push(VERSION);
    rmp_serde::encode::write_named(&mut bytes, record).map_err(unwritable)?;
    // A commit holds thousands, so each gets no more room than it needs.
    Ok(bytes.as_slice().to_vec())
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, CodecError> {
    rmp_serde::from_slice(after_version(bytes, VERSION)?).map_err(damaged)
}

fn after_version(bytes: &[u8], newest: u8) -> Result<&[u8], CodecError> {
    match bytes.split_first() {
        Some((&version, _)) if version > newest => Err(CodecError::Newer(version)),
        Some((_, body)) => Ok(body),
        None => Err(CodecError::Empty),
    }
}

#[cold]
fn damaged(error: impl ToString) -> CodecError {
    CodecError::Damaged(error.to_string())
}

#[cold]
fn unwritable(error: impl ToString) -> CodecError {
    CodecError::Unwritable(error.to_string())
}
