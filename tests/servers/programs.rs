//! Runs other people's programs on the checkout's files.

use std::path::Path;
use std::process::Command;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn read(path: &str) -> String {
    std::fs::read_to_string(root().join(path)).unwrap()
}

/// The path of a program that the harness fetches.
pub fn tool(name: &str) -> String {
    run(Command::new(root().join("tests/services")).args(["tool", name])).trim().to_owned()
}

/// Expects success, and returns the standard output.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{command:?}: {stdout}{stderr}");
    stdout
}

/// A copy of `deploy` and `config`, for programs that write beside what they read.
pub fn copy_of_deploy() -> tempfile::TempDir {
    let copy = tempfile::tempdir().unwrap();
    run(Command::new("cp").args(["-r", "deploy", "config"]).arg(copy.path()).current_dir(root()));
    copy
}

/// The code blocks of `docs/setup.md` that are in this language.
pub fn setup_examples(language: &str) -> Vec<String> {
    let page = read("docs/setup.md");
    let blocks = page.split("```").skip(1).step_by(2);
    blocks.filter_map(|block| block.strip_prefix(language)).map(String::from).collect()
}
