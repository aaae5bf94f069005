//! Entries through the classifier.
