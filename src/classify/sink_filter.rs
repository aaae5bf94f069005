//! The Cloud Logging filter that selects what the classifiers read.

use crate::policy::Policy;

const FILTER: &str = include_str!("../../config/sink-filter.txt");

/// The built-in filter, and a clause for each of the user's patterns.
pub fn sink_filter(policy: &Policy) -> String {
    let mut filter = FILTER.to_owned();
    for pattern in &policy.patterns {
        filter += "OR (log_id(\"events\")";
        for (field, expression) in [("reason", &pattern.reason), ("message", &pattern.message)] {
            if let Some(expression) = expression {
                // Logging hands a quoted expression to RE2 as it is, but for the quotes in it.
                filter += &format!(
                    " AND jsonPayload.{field}=~\"{}\"",
                    expression.0.as_str().replace('"', "\\\"")
                );
            }
        }
        filter += ")\n";
    }
    filter
}
