//! The progress bar, which shows only on a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::source::file::FileReader;
use crate::source::{Batch, SourceError};

pub fn shown(mut files: FileReader) -> impl Iterator<Item = Result<Batch, SourceError>> + Send {
    let (bar, template) = match files.total_bytes() {
        Some(total) => (
            ProgressBar::new(total),
            "{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left",
        ),
        None => (ProgressBar::no_length(), "{spinner} {bytes}, {bytes_per_sec}"),
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    std::iter::from_fn(move || {
        let batch = files.next();
        bar.set_position(files.consumed_bytes());
        batch
    })
}
