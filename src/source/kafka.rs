//! A Kafka topic, read as a member of a consumer group.

mod connect;
mod ends;
mod group;
mod history;
mod progress;
mod reader;
mod records;
mod shared;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Deserializer};
use tokio::sync::oneshot;

pub use self::history::History;
pub use self::shared::{Membership, Record, SharedTopic};
use super::{Ending, Outlet, SourceError};
use crate::client::kafka::{Auth, Properties};
use crate::policy::OneOrMore;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KafkaSettings {
    /// `host:port`, with commas between them.
    #[serde(deserialize_with = "text_or_list")]
    pub brokers: String,
    pub topic: String,
    #[serde(default = "default_group")]
    pub group: String,
    pub auth: Option<Auth>,
    #[serde(default)]
    pub properties: Properties,
}

pub fn text_or_list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    OneOrMore::<String>::deserialize(deserializer).map(|brokers| brokers.0.join(","))
}

fn default_group() -> String {
    "stallwatch".into()
}

pub async fn run(settings: KafkaSettings, outlet: Outlet) -> Result<Ending, SourceError> {
    let runtime = tokio::runtime::Handle::current();
    on_own_thread(move || reader::run(&settings, outlet, runtime)).await?;
    Ok(Ending::Stopped)
}

pub async fn probe(settings: KafkaSettings) -> Result<String, SourceError> {
    on_own_thread(move || connect::probe(&settings)).await
}

/// librdkafka's calls block. The runtime would wait at its end for one of its own blocking threads.
async fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, SourceError> + Send + 'static,
) -> Result<T, SourceError> {
    let (sender, outcome) = oneshot::channel();
    spawn("kafka", move || drop(sender.send(work())))?;
    outcome.await.map_err(|_| SourceError("the Kafka reader failed".into()))?
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), SourceError> {
    match std::thread::Builder::new().name(name.into()).spawn(work) {
        Ok(_) => Ok(()),
        Err(error) => Err(SourceError(format!("cannot start a thread for Kafka: {error}"))),
    }
}
