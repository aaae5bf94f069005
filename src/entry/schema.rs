//! The fields of a LogEntry that some classifier reads, borrowed from its bytes.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};
use serde_json::value::RawValue;

use super::json;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct LogEntry<'a> {
    pub log_name: Text<'a>,
    pub insert_id: Text<'a>,
    pub timestamp: Text<'a>,
    pub receive_timestamp: Text<'a>,
    pub resource: Option<Resource<'a>>,
    pub labels: Option<Labels<'a>>,
    pub operation: Option<Operation<'a>>,
    pub split: Option<Split<'a>>,
    pub text_payload: Text<'a>,
    pub json_payload: Option<JsonPayload<'a>>,
    pub proto_payload: Option<AuditLog<'a>>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Resource<'a> {
    pub labels: Option<ResourceLabels<'a>>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct ResourceLabels<'a> {
    pub project_id: Text<'a>,
    pub location: Text<'a>,
    pub zone: Text<'a>,
    pub cluster_name: Text<'a>,
    pub namespace_name: Text<'a>,
    pub pod_name: Text<'a>,
    pub nodepool_name: Text<'a>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Labels<'a> {
    #[serde(rename = "logging.gke.io/top_level_controller_type")]
    pub controller_kind: Text<'a>,
    #[serde(rename = "logging.gke.io/top_level_controller_name")]
    pub controller_name: Text<'a>,
    #[serde(rename = "command.gke.io/dryRun")]
    pub dry_run: Text<'a>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Operation<'a> {
    pub id: Text<'a>,
    pub first: Option<bool>,
    pub last: Option<bool>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Split<'a> {
    pub uid: Text<'a>,
}

/// A Kubernetes Event, a line of the scheduler's log, or a visibility event.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct JsonPayload<'a> {
    pub reason: Text<'a>,
    pub message: Text<'a>,
    pub metadata: Option<EventMetadata<'a>>,
    pub involved_object: Option<InvolvedObject<'a>>,
    pub source: Option<EventSource<'a>>,
    pub reporting_component: Text<'a>,
    pub first_timestamp: Text<'a>,

    pub status: Option<Raw<'a>>,
    pub decision: Option<Raw<'a>>,
    pub result_info: Option<Raw<'a>>,
    pub no_decision_status: Option<Raw<'a>>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct EventMetadata<'a> {
    pub uid: Text<'a>,
    pub resource_version: Text<'a>,
    pub creation_timestamp: Text<'a>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct InvolvedObject<'a> {
    pub kind: Text<'a>,
    pub namespace: Text<'a>,
    pub name: Text<'a>,
    pub uid: Text<'a>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct EventSource<'a> {
    pub component: Text<'a>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct AuditLog<'a> {
    pub method_name: Text<'a>,
    pub resource_name: Text<'a>,
    pub authentication_info: Option<AuthenticationInfo<'a>>,
    pub status: Option<Status<'a>>,
    pub request: Option<Raw<'a>>,
    pub response: Option<Raw<'a>>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", bound(deserialize = "'de: 'a"))]
pub struct AuthenticationInfo<'a> {
    pub principal_email: Text<'a>,
    pub principal_subject: Text<'a>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Status<'a> {
    pub code: Text<'a>,
    pub message: Text<'a>,
    pub details: Option<Raw<'a>>,
}

/// A scalar as text. It is empty when absent or null; proto3 JSON writes numbers both ways, so a
/// number reads as its digits.
#[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Text<'a>(Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Text<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextVisitor)
    }
}

struct TextVisitor;

impl<'de> Visitor<'de> for TextVisitor {
    type Value = Text<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Text(Cow::Borrowed(text)))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        self.visit_string(text.to_owned())
    }

    fn visit_string<E: de::Error>(self, text: String) -> Result<Self::Value, E> {
        Ok(Text(Cow::Owned(text)))
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self::Value, E> {
        self.visit_borrowed_str(if value { "true" } else { "false" })
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        self.visit_string(number.to_string())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        self.visit_string(number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Self::Value, E> {
        self.visit_string(number.to_string())
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(Text::default())
    }
}

/// A JSON value that is skipped until some classifier needs it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Raw<'a>(&'a str);

impl<'a> Raw<'a> {
    pub fn parse<T: Deserialize<'a>>(self) -> Result<T, serde_json::Error> {
        json::parse(self.0)
    }

    /// The value's JSON text, for a search that spares a parse.
    pub fn json(self) -> &'a str {
        self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(json::RAW, RawVisitor)
    }
}

struct RawVisitor;

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    /// Our own parser knows the name, and hands over the value's text.
    fn visit_borrowed_str<E: de::Error>(self, json: &'de str) -> Result<Self::Value, E> {
        Ok(Raw(json))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Self::Value, D::Error> {
        <&RawValue>::deserialize(inner).map(|raw| Raw(raw.get()))
    }
}
