//! `stallwatch run` in a folder of its own, to be started, asked, killed and started again.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use tempfile::TempDir;

use super::wait_for;

pub const BINARY: &str = env!("CARGO_BIN_EXE_stallwatch");
const LOG: &str = "stderr.log";

/// A source that reads `log.jsonl`, and then waits until `close_input`.
pub const FILE_SOURCE: &str = "[source]\ntype = 'file'\npaths = ['log.jsonl', '-']\n";

pub struct Service {
    folder: TempDir,
    child: Option<Child>,
    /// Where in the log the current run begins.
    log_start: usize,
}

impl Service {
    /// It is not started yet.
    pub fn new(pipeline: &str) -> Self {
        let service = Self { folder: tempfile::tempdir().unwrap(), child: None, log_start: 0 };
        service.configure(pipeline);
        service.append::<&str>("log.jsonl", &[]);
        service
    }

    /// Writes `pipeline.toml`, with a state file and a web server on a free port.
    pub fn configure(&self, pipeline: &str) {
        let tables = "[store]\nurl = 'sqlite://state.db'\n[web]\nlisten = '127.0.0.1:0'\n";
        fs::write(self.path("pipeline.new"), format!("{pipeline}\n{tables}")).unwrap();
        fs::rename(self.path("pipeline.new"), self.path("pipeline.toml")).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn append<S: AsRef<str>>(&self, name: &str, lines: &[S]) {
        let text: String = lines.iter().flat_map(|line| [line.as_ref(), "\n"]).collect();
        self.open(name).write_all(text.as_bytes()).unwrap();
    }

    /// A file of JSON Lines.
    pub fn read(&self, name: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.path(name)).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn start(&mut self) {
        self.start_as(Command::new(BINARY).args(["run", "pipeline.toml"]));
    }

    /// For a command that ends in running the service.
    pub fn start_as(&mut self, command: &mut Command) {
        assert!(self.child.is_none());
        self.log_start = self.log().len();
        command.current_dir(&self.folder).stdin(Stdio::piped());
        command.stdout(self.open("stdout.log")).stderr(self.open(LOG));
        self.child = Some(command.spawn().unwrap());
    }

    /// Another command, in the same folder.
    pub fn run_beside(&self, arguments: &[&str]) -> Output {
        Command::new(BINARY).args(arguments).current_dir(&self.folder).output().unwrap()
    }

    pub fn id(&self) -> u32 {
        self.child.as_ref().unwrap().id()
    }

    /// SIGKILL. The service must not have ended by itself.
    pub fn kill(&mut self) {
        self.assert_running();
        let mut child = self.child.take().unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
    }

    /// A signal by its name, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn write_input(&mut self, lines: &[String]) {
        let input = self.child.as_mut().unwrap().stdin.as_mut().unwrap();
        lines.iter().for_each(|line| writeln!(input, "{line}").unwrap());
    }

    pub fn close_input(&mut self) {
        self.child.as_mut().unwrap().stdin = None;
    }

    pub fn exit_code(&mut self) -> Option<i32> {
        let child = self.child.as_mut().unwrap();
        let status = wait_for("the service to end", || child.try_wait().unwrap());
        self.child = None;
        assert!(status.code().is_some(), "it ended by {status}");
        status.code()
    }

    /// Lets a file source reach its end, and expects success.
    pub fn finish(&mut self) {
        self.close_input();
        assert_eq!(self.exit_code(), Some(0));
    }

    /// The standard error of all its runs.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path(LOG)).unwrap_or_default()
    }

    /// The host and port of its web server.
    pub fn address(&mut self) -> String {
        static SERVING: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"serving http://(\S+)/").unwrap());
        wait_for("the web server", || {
            self.assert_running();
            Some(SERVING.captures(&self.log()[self.log_start..])?[1].to_owned())
        })
    }

    /// The status and body at a path of its web server.
    pub fn get(&mut self, path: &str) -> (u16, String) {
        static CLIENT: LazyLock<reqwest::blocking::Client> =
            LazyLock::new(|| reqwest::blocking::Client::builder().no_proxy().build().unwrap());
        let response = CLIENT.get(format!("http://{}{path}", self.address())).send().unwrap();
        (response.status().as_u16(), response.text().unwrap())
    }

    /// All of `incidents` or `windows`, from the API.
    pub fn list(&mut self, what: &str) -> Vec<Value> {
        let (mut all, mut after) = (Vec::new(), String::new());
        loop {
            let (status, body) = self.get(&format!("/api/v1/{what}?limit=1000{after}"));
            assert_eq!(status, 200, "{body}");
            let page: Value = serde_json::from_str(&body).unwrap();
            all.extend_from_slice(page[what].as_array().unwrap());
            let Some(next) = page["next"].as_str() else { return all };
            after = format!("&after={next}");
        }
    }

    /// The sum of the series whose lines start with this, less `stallwatch_`.
    pub fn metric(&mut self, start: &str) -> f64 {
        let (text, start) = (self.get("/metrics").1, format!("stallwatch_{start}"));
        let lines = text.lines().filter(|line| line.starts_with(&start));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }

    fn assert_running(&mut self) {
        assert_eq!(self.child.as_mut().unwrap().try_wait().unwrap(), None, "it has ended");
    }

    fn open(&self, name: &str) -> File {
        File::options().append(true).create(true).open(self.path(name)).unwrap()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            drop((child.kill(), child.wait()));
        }
        if std::thread::panicking() {
            eprintln!("--- the service's last run said:\n{}", &self.log()[self.log_start..]);
        }
    }
}
