//! Where alerts go: a file per outside system. It knows neither sources nor the store.
