//! Finds the servers that `tests/services` started.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use reqwest::blocking::Client;
use serde_json::Value;
use tempfile::TempDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const FOLDER_VARIABLE: &str = "STALLWATCH_SERVICES";

pub static HTTP: LazyLock<Client> = LazyLock::new(|| Client::builder().no_proxy().build().unwrap());

fn shared_folder() -> PathBuf {
    std::env::var_os(FOLDER_VARIABLE)
        .map_or_else(|| Path::new(ROOT).join("target/services"), PathBuf::from)
}

/// One of the values that `tests/services up` prints.
pub fn address(name: &str) -> String {
    address_in(&shared_folder(), name)
}

fn address_in(folder: &Path, name: &str) -> String {
    let server = name.split('_').next().unwrap();
    let text = std::fs::read_to_string(folder.join(server).join("addresses.json"))
        .unwrap_or_else(|_| panic!("{server} is not running: run `tests/services up {server}`"));
    serde_json::from_str::<Value>(&text).unwrap()[name].as_str().unwrap().to_owned()
}

pub fn get_json(url: &str, query: &[(&str, &str)]) -> Value {
    HTTP.get(url).query(query).send().unwrap().error_for_status().unwrap().json().unwrap()
}

/// Tests share the servers, which may also have served earlier runs.
pub fn unique(name: &str) -> String {
    format!("{name}-{:08x}", fastrand::u32(..))
}

/// A broker that one test has to itself, and may kill.
pub struct OwnBroker(TempDir);

impl OwnBroker {
    pub fn start() -> Self {
        std::fs::create_dir_all(shared_folder()).unwrap();
        let broker = Self(tempfile::tempdir_in(shared_folder()).unwrap());
        broker.restart();
        broker
    }

    pub fn address(&self) -> String {
        address_in(self.0.path(), "kafka")
    }

    pub fn kill(&self) {
        self.run("kill");
    }

    pub fn restart(&self) {
        self.run("up");
    }

    fn run(&self, command: &str) {
        let mut script = Command::new(Path::new(ROOT).join("tests/services"));
        let output = script.args([command, "kafka"]).env(FOLDER_VARIABLE, self.0.path()).output();
        let output = output.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

impl Drop for OwnBroker {
    fn drop(&mut self) {
        self.kill();
    }
}
