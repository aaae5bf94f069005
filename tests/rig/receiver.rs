//! An HTTP server that stands in for a webhook's receiver, for PagerDuty and for Slack.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use tokio::net::TcpSocket;
use tokio::runtime::Runtime;

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
    pub at: Instant,
    pub reply: Reply,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reply {
    Accept,
    /// Its body quotes the request's path, as many servers' do.
    Status(u16),
    /// 429, with a `Retry-After` of this many seconds.
    SlowDown(u64),
    /// It takes the request and never answers.
    Hang,
}

struct Shared {
    requests: Vec<Request>,
    rule: Box<dyn FnMut(&Request) -> Reply + Send>,
}

pub struct Receiver {
    address: SocketAddr,
    socket: Option<TcpSocket>,
    shared: Arc<Mutex<Shared>>,
    runtime: Runtime,
}

impl Receiver {
    /// It accepts everything until it is told otherwise.
    pub fn start() -> Self {
        let mut receiver = Self::down();
        receiver.come_up();
        receiver
    }

    /// It has its port, and refuses connections until `come_up`.
    pub fn down() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let shared = Shared { requests: Vec::new(), rule: Box::new(|_| Reply::Accept) };
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        Self {
            address: socket.local_addr().unwrap(),
            socket: Some(socket),
            shared: Arc::new(Mutex::new(shared)),
            runtime: runtime.worker_threads(1).enable_all().build().unwrap(),
        }
    }

    pub fn come_up(&mut self) {
        let _entered = self.runtime.enter();
        let listener = self.socket.take().unwrap().listen(128).unwrap();
        let router = axum::Router::new().fallback(answer).with_state(Arc::clone(&self.shared));
        self.runtime.spawn(axum::serve(listener, router).into_future());
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn reply_with(&self, rule: impl FnMut(&Request) -> Reply + Send + 'static) {
        self.shared.lock().unwrap().rule = Box::new(rule);
    }

    /// Every request to a path, in order of arrival.
    pub fn requests(&self, path: &str) -> Vec<Request> {
        let shared = self.shared.lock().unwrap();
        shared.requests.iter().filter(|request| request.path == path).cloned().collect()
    }

    /// The bodies of the requests to a path that it accepted.
    pub fn accepted(&self, path: &str) -> Vec<Value> {
        let requests = self.requests(path);
        requests
            .iter()
            .filter(|request| request.reply == Reply::Accept)
            .map(Request::json)
            .collect()
    }
}

async fn answer(
    State(shared): State<Arc<Mutex<Shared>>>,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let path = uri.path().to_owned();
    let reply = {
        let mut request = Request { path, headers, body, at: Instant::now(), reply: Reply::Accept };
        let mut shared = shared.lock().unwrap();
        request.reply = (shared.rule)(&request);
        shared.requests.push(request.clone());
        request.reply
    };
    match reply {
        Reply::Accept => "ok".into_response(),
        Reply::Status(code) => {
            (StatusCode::from_u16(code).unwrap(), format!("cannot POST {uri}")).into_response()
        }
        Reply::SlowDown(seconds) => {
            (StatusCode::TOO_MANY_REQUESTS, [("retry-after", seconds.to_string())]).into_response()
        }
        Reply::Hang => std::future::pending().await,
    }
}
