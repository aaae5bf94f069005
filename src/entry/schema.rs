//! The fields of a LogEntry that some classifier reads, borrowed from its bytes.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use serde::Deserialize;
use serde::de::{self, Deserializer, Visitor};
use serde_json::value::RawValue;

use super::json::{self, Fill, Parse, objects};

objects! {
    #[derive(Debug, PartialEq)]
    pub(crate) struct LogEntry<'a> {
        "logName" => pub log_name: Text<'a>,
        "insertId" => pub insert_id: Text<'a>,
        "timestamp" => pub timestamp: Text<'a>,
        "receiveTimestamp" => pub receive_timestamp: Text<'a>,
        "resource" => pub resource: Option<Resource<'a>>,
        "labels" => pub labels: Option<Labels<'a>>,
        "operation" => pub operation: Option<Operation<'a>>,
        "split" => pub split: Option<Split<'a>>,
        "textPayload" => pub text_payload: Text<'a>,
        "jsonPayload" => pub json_payload: Option<JsonPayload<'a>>,
        "protoPayload" => pub proto_payload: Option<AuditLog<'a>>,
        .. "severity"
    }

    #[derive(Debug, PartialEq)]
    pub(crate) struct Resource<'a> {
        "labels" => pub labels: Option<ResourceLabels<'a>>,
        .. "type"
    }

    #[derive(Debug, PartialEq)]
    pub(crate) struct ResourceLabels<'a> {
        "project_id" => pub project_id: Text<'a>,
        "location" => pub location: Text<'a>,
        "zone" => pub zone: Text<'a>,
        "cluster_name" => pub cluster_name: Text<'a>,
        "namespace_name" => pub namespace_name: Text<'a>,
        "pod_name" => pub pod_name: Text<'a>,
        "node_name" => pub node_name: Text<'a>,
        "nodepool_name" => pub nodepool_name: Text<'a>,
    }

    #[derive(Debug, PartialEq)]
    pub(crate) struct Labels<'a> {
        "logging.gke.io/top_level_controller_type" => pub controller_kind: Text<'a>,
        "logging.gke.io/top_level_controller_name" => pub controller_name: Text<'a>,
        "command.gke.io/dryRun" => pub dry_run: Text<'a>,
        .. "authorization.k8s.io/decision", "authorization.k8s.io/reason"
    }

    #[derive(Debug, PartialEq)]
    pub(crate) struct Operation<'a> {
        "id" => pub id: Text<'a>,
        "first" => pub first: Option<bool>,
        "last" => pub last: Option<bool>,
    }

    #[derive(Debug, PartialEq)]
    pub(crate) struct Split<'a> {
        "uid" => pub uid: Text<'a>,
    }

    /// A Kubernetes Event, a line of the scheduler's or the kubelet's log, or an autoscaler's decision.
    #[derive(Debug, PartialEq)]
    pub(crate) struct JsonPayload<'a> {
        "reason" => pub reason: Text<'a>,
        "type" => pub event_type: Text<'a>,
        "message" => pub message: Text<'a>,
        "metadata" => pub metadata: Option<EventMetadata<'a>>,
        "involvedObject" => pub involved_object: Option<InvolvedObject<'a>>,
        "source" => pub source: Option<EventSource<'a>>,
        "reportingComponent" => pub reporting_component: Text<'a>,
        "firstTimestamp" => pub first_timestamp: Text<'a>,
        "series" => pub series: Option<Raw<'a>>,

        "status" => pub status: Option<Raw<'a>>,
        "decision" => pub decision: Option<Raw<'a>>,
        "resultInfo" => pub result_info: Option<Raw<'a>>,
        "noDecisionStatus" => pub no_decision_status: Option<Raw<'a>>,

        "MESSAGE" => pub journal_message: Text<'a>,
        "finalRecommendation" => pub final_recommendation: Option<Raw<'a>>,
        "atomicRecommendation" => pub atomic_recommendation: Option<Raw<'a>>,
        .. "apiVersion", "eventTime", "kind", "lastTimestamp", "reportingInstance"
    }

    #[derive(Debug, PartialEq)]
    pub(crate) struct EventMetadata<'a> {
        "uid" => pub uid: Text<'a>,
        "resourceVersion" => pub resource_version: Text<'a>,
        "creationTimestamp" => pub creation_timestamp: Text<'a>,
        .. "managedFields", "name", "namespace"
    }

    #[derive(Debug, PartialEq)]
    pub(crate) struct InvolvedObject<'a> {
        "kind" => pub kind: Text<'a>,
        "namespace" => pub namespace: Text<'a>,
        "name" => pub name: Text<'a>,
        "uid" => pub uid: Text<'a>,
        "fieldPath" => pub field_path: Text<'a>,
        .. "apiVersion", "resourceVersion"
    }

    #[derive(Debug, PartialEq)]
    pub(crate) struct EventSource<'a> {
        "component" => pub component: Text<'a>,
        "host" => pub host: Text<'a>,
    }

    #[derive(Debug, PartialEq)]
    pub(crate) struct AuditLog<'a> {
        "methodName" => pub method_name: Text<'a>,
        "resourceName" => pub resource_name: Text<'a>,
        "authenticationInfo" => pub authentication_info: Option<AuthenticationInfo<'a>>,
        "status" => pub status: Option<Status<'a>>,
        "request" => pub request: Option<Raw<'a>>,
        "response" => pub response: Option<Raw<'a>>,
        "metadata" => pub metadata: Option<Raw<'a>>,
        .. "@type", "authorizationInfo", "requestMetadata", "serviceName"
    }

    #[derive(Debug, PartialEq)]
    pub(crate) struct AuthenticationInfo<'a> {
        "principalEmail" => pub principal_email: Text<'a>,
        "principalSubject" => pub principal_subject: Text<'a>,
    }

    #[derive(Debug, PartialEq)]
    pub(crate) struct Status<'a> {
        "code" => pub code: Text<'a>,
        "message" => pub message: Text<'a>,
        "details" => pub details: Option<Raw<'a>>,
    }
}

impl LogEntry<'_> {
    /// A line of a node's log. A table's column has its key in lower case.
    pub(crate) fn journal_line(&self) -> &str {
        match &self.json_payload {
            Some(payload) if payload.journal_message.is_empty() => &payload.message,
            Some(payload) => &payload.journal_message,
            None => &self.text_payload,
        }
    }
}

/// A scalar as text. It is empty when absent or null; proto3 JSON writes numbers both ways, so a
/// number reads as its digits.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Text<'a>(Cow<'a, str>);

impl Default for Text<'_> {
    fn default() -> Self {
        Self(Cow::Borrowed(""))
    }
}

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

impl<'a> Fill<'a> for Text<'a> {
    #[inline(never)]
    fn fill(&mut self, json: &'a str, _depth: u8) -> Option<&'a str> {
        #[cold]
        fn slowly<'a>(text: &mut Text<'a>, json: &'a str) -> Option<&'a str> {
            let string = json::string(json).map(|(string, rest)| (Text(string), rest));
            let rest;
            (*text, rest) = string.or_else(|| json::scalar(json))?;
            Some(rest)
        }
        match (json::plain_string(json), &mut self.0) {
            // It starts as borrowed. So nothing is dropped here, and no register is saved for that.
            (Some((text, rest)), Cow::Borrowed(place)) => {
                *place = text;
                Some(rest)
            }
            _ => slowly(self, json),
        }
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
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(crate) struct Raw<'a>(&'a str);

impl<'a> Raw<'a> {
    #[inline]
    pub(crate) fn parse<T: Parse<'a>>(self) -> Result<T, serde_json::Error> {
        json::parse(self.0)
    }

    /// By serde_json alone, for what is seldom read.
    pub(crate) fn deserialize<T: Deserialize<'a>>(self) -> Result<T, serde_json::Error> {
        serde_json::from_str(self.0)
    }

    /// The value's JSON text, for a search that spares a parse.
    pub(crate) fn json(self) -> &'a str {
        self.0
    }
}

impl<'a> Fill<'a> for Raw<'a> {
    fn fill(&mut self, json: &'a str, _depth: u8) -> Option<&'a str> {
        let rest;
        (self.0, rest) = json::raw(json)?;
        Some(rest)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(|raw| Self(raw.get()))
    }
}
