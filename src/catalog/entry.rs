//! The built-in entries, read from `config/catalog` on first use.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::model::Cause;

#[derive(Debug, Deserialize)]
pub struct Entry {
    pub cause: Option<Cause>,
}

type Table = LazyLock<BTreeMap<String, Entry>>;

pub static MESSAGE_IDS: Table =
    LazyLock::new(|| parse(include_str!("../../config/catalog/message-ids.toml")));
pub static CONSTRAINTS: Table =
    LazyLock::new(|| parse(include_str!("../../config/catalog/constraints.toml")));

#[expect(clippy::expect_used, reason = "the text is built in")]
fn parse(text: &str) -> BTreeMap<String, Entry> {
    toml::from_str(text).expect("the built-in catalogue is valid")
}
