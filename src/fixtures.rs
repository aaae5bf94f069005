//! The files of what each release stored, for the tests of modules that may not touch files.

use std::fs;
use std::io::Write as _;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/state");

pub(crate) fn versions() -> Vec<String> {
    let entries = fs::read_dir(FOLDER).unwrap().map(|entry| entry.unwrap());
    let folders = entries.filter(|entry| entry.path().is_dir());
    folders.map(|folder| folder.file_name().into_string().unwrap()).collect()
}

pub(crate) fn bytes(version: &str, name: &str) -> Vec<u8> {
    fs::read(format!("{FOLDER}/{version}/{name}")).unwrap()
}

pub(crate) fn text(version: &str, name: &str) -> String {
    String::from_utf8(bytes(version, name)).unwrap()
}

/// It fails if the file exists, since a release's state is never written again.
pub(crate) fn create(version: &str, name: &str, bytes: &[u8]) {
    fs::File::create_new(format!("{FOLDER}/{version}/{name}")).unwrap().write_all(bytes).unwrap();
}
