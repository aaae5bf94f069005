//! The rules of diagnosis and of incidents.
