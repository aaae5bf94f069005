//! A headless Chromium, driven by WebDriver.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::services::{HTTP, address};

/// With these it connects to nothing but the pages that it is given.
const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    // The browser then ends with its driver, however that ends.
    "--remote-debugging-pipe",
];
/// The key under which WebDriver gives an element's id.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub struct Browser {
    session: String,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut flags = FLAGS.map(String::from).to_vec();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        flags.extend(["--window-size=1360,1000", "--disable-dev-shm-usage"].map(String::from));
        // Chromium's sandbox refuses to start as root.
        let is_root = profile.path().metadata().unwrap().uid() == 0;
        flags.extend(is_root.then(|| "--no-sandbox".to_owned()));
        let capabilities = json!({"capabilities": {"alwaysMatch": {
            "goog:chromeOptions": {"binary": address("chromium_program"), "args": flags},
            "goog:loggingPrefs": {"browser": "ALL"},
        }}});
        let sessions = format!("{}/session", address("chromium_driver"));
        let reply = post(&sessions, &capabilities);
        let session = format!("{sessions}/{}", reply["sessionId"].as_str().unwrap());
        Self { session, _profile: profile }
    }

    pub fn open(&self, url: &str) {
        self.post("url", json!({"url": "about:blank"}));
        self.post("url", json!({"url": url}));
    }

    pub fn url(&self) -> String {
        self.evaluate("location.href").as_str().unwrap().to_owned()
    }

    /// As a mouse does, so it fails for what is hidden or covered.
    pub fn click(&self, selector: &str) {
        self.post(&format!("element/{}/click", self.find(selector)), json!({}));
    }

    pub fn type_in(&self, selector: &str, keys: &str) {
        self.post(&format!("element/{}/value", self.find(selector)), json!({"text": keys}));
    }

    /// The text of each match that can be seen, with its white space collapsed.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let script = format!(
            "[...document.querySelectorAll({})].filter((node) => node.checkVisibility())\
             .map((node) => (node.innerText ?? node.textContent).replace(/\\s+/g, ' ').trim())",
            Value::from(selector)
        );
        serde_json::from_value(self.evaluate(&script)).unwrap()
    }

    pub fn text(&self, selector: &str) -> String {
        self.texts(selector).join(" | ")
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// A command of the DevTools protocol.
    pub fn devtools(&self, command: &str, parameters: Value) {
        self.post("goog/cdp/execute", json!({"cmd": command, "params": parameters}));
    }

    /// Nothing was logged since the last call: no exception, failed request or refused script.
    #[track_caller]
    pub fn assert_console_is_empty(&self) {
        assert_eq!(self.post("se/log", json!({"type": "browser"})), json!([]));
    }

    fn find(&self, selector: &str) -> String {
        let found = self.post("element", json!({"using": "css selector", "value": selector}));
        found[ELEMENT].as_str().unwrap().to_owned()
    }

    fn post(&self, command: &str, body: Value) -> Value {
        post(&format!("{}/{command}", self.session), &body)
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(HTTP.delete(&self.session).send());
    }
}

fn post(url: &str, body: &Value) -> Value {
    let patience = std::time::Duration::from_mins(3);
    let response = HTTP.post(url).json(body).timeout(patience).send().unwrap();
    let status = response.status();
    let value = response.json::<Value>().unwrap()["value"].take();
    assert!(status.is_success(), "{url} with {body}: {}", value["message"]);
    value
}
