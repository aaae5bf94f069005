//! Finds the servers that `tests/services` started.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use reqwest::blocking::Client;
use serde_json::Value;
use tempfile::TempDir;

use crate::rig::service::Service;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const FOLDER_VARIABLE: &str = "STALLWATCH_SERVICES";

pub static HTTP: LazyLock<Client> = LazyLock::new(|| Client::builder().no_proxy().build().unwrap());

fn shared_folder() -> PathBuf {
    std::env::var_os(FOLDER_VARIABLE)
        .map_or_else(|| Path::new(ROOT).join("target/services"), PathBuf::from)
}

/// One of the values that `tests/services up` prints. Each begins with its server's name.
///
/// Under `tests/services test`, which stops it in the end, the server is started if need be.
pub fn address(name: &str) -> String {
    let (folder, server) = (shared_folder(), server_of(name));
    let is_up = folder.join(server).join("addresses.json").exists();
    if !is_up && std::env::var_os(FOLDER_VARIABLE).is_some() {
        run_script(&folder, "up", server);
    }
    address_in(&folder, name)
}

fn server_of(name: &str) -> &str {
    name.split('_').next().unwrap()
}

fn run_script(folder: &Path, command: &str, server: &str) {
    let mut script = Command::new(Path::new(ROOT).join("tests/services"));
    let output = script.args([command, server]).env(FOLDER_VARIABLE, folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn address_in(folder: &Path, name: &str) -> String {
    let server = server_of(name);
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

/// Has Prometheus scrape the service, and returns its `instance` label.
pub fn scrape(service: &mut Service, name: &str) -> String {
    let (target, file) = (service.address(), format!("{}/{name}", address("prometheus_targets")));
    std::fs::write(&file, serde_json::json!([{"targets": [target]}]).to_string()).unwrap();
    std::fs::rename(&file, format!("{file}.json")).unwrap();
    target
}

/// A server that one test has to itself, and may kill.
pub struct OwnServer {
    name: &'static str,
    folder: TempDir,
}

impl OwnServer {
    pub fn start(name: &'static str) -> Self {
        Self::start_with(name, |_| {})
    }

    /// `prepare` gets the folder for the server's data, which does not exist yet.
    pub fn start_with(name: &'static str, prepare: impl FnOnce(&Path)) -> Self {
        std::fs::create_dir_all(shared_folder()).unwrap();
        let server = Self { name, folder: tempfile::tempdir_in(shared_folder()).unwrap() };
        prepare(&server.folder.path().join(name).join("data"));
        server.restart();
        server
    }

    pub fn address(&self) -> String {
        self.named_address(self.name)
    }

    pub fn named_address(&self, name: &str) -> String {
        address_in(self.folder.path(), name)
    }

    pub fn kill(&self) {
        run_script(self.folder.path(), "kill", self.name);
    }

    /// On the same ports, and with the same data.
    pub fn restart(&self) {
        run_script(self.folder.path(), "up", self.name);
    }
}

impl Drop for OwnServer {
    fn drop(&mut self) {
        self.kill();
    }
}
