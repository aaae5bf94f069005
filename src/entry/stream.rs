//! The logs that hold entries of ours.

/// The logs that hold entries of ours.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stream {
    Visibility,
    Events,
    Activity,
    Scheduler,
    /// Only its status writes are read.
    DataAccess,
    Kubelet,
    Hpa,
    /// Only its preemptions are read.
    SystemEvent,
}

impl Stream {
    /// The slash in an id is percent-encoded, unless some tool has decoded it.
    pub(crate) fn of_log_id(log_id: &[u8]) -> Option<Self> {
        fn after<'a>(service: &str, log_id: &'a [u8]) -> Option<&'a [u8]> {
            match log_id.strip_prefix(service.as_bytes())? {
                [b'%', b'2', b'F' | b'f', name @ ..] | [b'/', name @ ..] => Some(name),
                _ => None,
            }
        }
        match log_id {
            b"events" => return Some(Self::Events),
            b"kubelet" => return Some(Self::Kubelet),
            _ => {}
        }
        match after("container.googleapis.com", log_id) {
            Some(b"cluster-autoscaler-visibility") => Some(Self::Visibility),
            Some(b"scheduler") => Some(Self::Scheduler),
            Some(b"hpa-controller") => Some(Self::Hpa),
            _ => match after("cloudaudit.googleapis.com", log_id)? {
                b"activity" => Some(Self::Activity),
                b"system_event" => Some(Self::SystemEvent),
                b"data_access" => Some(Self::DataAccess),
                _ => None,
            },
        }
    }
}

/// The `<id>` of `projects/<project>/logs/<id>`.
pub(crate) fn log_id(log_name: &[u8]) -> &[u8] {
    let mut slashes = memchr::memchr_iter(b'/', log_name);
    let after_project = slashes.next().and(slashes.next()).and_then(|slash| log_name.get(slash..));
    after_project.and_then(|rest| rest.strip_prefix(b"/logs/")).unwrap_or(log_name)
}
