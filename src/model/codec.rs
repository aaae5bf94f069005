//! The versioned bytes of signals and of engine state: a version byte, then MessagePack.

use std::borrow::Borrow;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Signal;

const VERSION: u8 = 1;

#[derive(Debug, thiserror::Error)]
pub enum CodecError {
    #[error("it is in format version {0}, and this stallwatch reads up to {VERSION}: upgrade")]
    Newer(u8),
    #[error("it is of kind {0}, which this stallwatch does not know: upgrade")]
    UnknownKind(u8),
    #[error("it is empty")]
    Empty,
    #[error("it is damaged: {0}")]
    Damaged(#[from] rmp_serde::decode::Error),
    #[error("it cannot be encoded: {0}")]
    Unwritable(#[from] rmp_serde::encode::Error),
}

/// Signals are many and short-lived, so their fields go by position.
pub fn encode_signals<S: Borrow<Signal> + Serialize>(signals: &[S]) -> Result<Vec<u8>, CodecError> {
    let mut bytes = vec![VERSION];
    rmp_serde::encode::write(&mut bytes, signals)?;
    Ok(bytes)
}

pub fn decode_signals(bytes: &[u8]) -> Result<Vec<Signal>, CodecError> {
    decode(bytes)
}

/// State outlives releases, so its fields go by name: a new one only needs a default.
pub fn encode_record<T: Serialize>(record: &T) -> Result<Vec<u8>, CodecError> {
    let mut bytes = vec![VERSION];
    rmp_serde::encode::write_named(&mut bytes, record)?;
    Ok(bytes)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, CodecError> {
    match bytes.split_first() {
        Some((&version, _)) if version > VERSION => Err(CodecError::Newer(version)),
        Some((_, body)) => Ok(rmp_serde::from_slice(body)?),
        None => Err(CodecError::Empty),
    }
}
