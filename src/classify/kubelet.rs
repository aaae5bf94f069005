//! The kubelet's own log, which repeats a pod's errors unthrottled and says when it is ready.

use super::signs::Subject;
use super::{Emitter, Owner, resource_labels, uid};
use crate::entry::LogEntry;
use crate::message::kubelet::{self, KubeletNews};
use crate::model::{Involved, Mode};
use crate::rules::proof;

pub(crate) fn classify(entry: &LogEntry<'_>, emitter: &mut Emitter<'_>) {
    let Some(line) = kubelet::log_line(entry.journal_line()) else { return };
    let node = resource_labels(entry).map_or("", |labels| &labels.node_name);
    emitter.learn_mode(Mode::from_node_name(node));
    let involved =
        Involved { kind: "Pod", name: line.pod, uid: uid(line.uid), node, ..Involved::default() };
    let (workload, _) = emitter.workload_of_pod(line.namespace, line.pod, Owner::Unknown);
    let pod = Subject { workload, involved };
    match line.news {
        KubeletNews::Ready => pod.emit_proof(proof::CONTAINER_READY, emitter),
        KubeletNews::Errors(errors) => {
            for error in &errors {
                let subject = pod.with_container(&error.container);
                subject.emit_kubelet_error(&error.code, &error.text, emitter);
            }
        }
    }
}
