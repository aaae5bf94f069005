//! Health, metrics and status over HTTP. It does not know how verdicts are reached.
