//! `stallwatch explain`, from a pipe and from files.

use crate::support::stallwatch;

const EVENTS: &str = "\
Warning  FailedScheduling   2m (x3979 over 4d3h)  default-scheduler   0/3 nodes are available: 3 Insufficient cpu.
Normal   NotTriggerScaleUp  85s                   cluster-autoscaler  pod didn't trigger scale-up: 2 node(s) didn't match node selector
";

#[test]
fn the_first_three_lines_say_what_is_wrong_whether_to_wait_and_what_to_do() {
    let json = stallwatch(&["explain", "--format", "json"], EVENTS).json();
    let part = |name: &str| json["verdicts"][0][name].as_str().unwrap();
    let text = stallwatch(&["explain", "-"], EVENTS).stdout;
    let summary = format!("{} [node_selector_mismatch]", part("summary"));
    let first_lines: Vec<_> = text.lines().take(3).collect();
    assert_eq!(first_lines, [&summary, part("outlook"), part("fix").lines().next().unwrap()]);
    assert!(text.contains("x3979 over 4d3h"), "{text}");

    let reasons = json["verdicts"][0]["reasons"].as_array().unwrap();
    let causes: Vec<_> = reasons.iter().map(|reason| reason["cause"].as_str().unwrap()).collect();
    assert_eq!(causes, ["node_selector_mismatch", "insufficient_cpu"]);
}

#[test]
fn a_file_reads_the_same_in_any_encoding() {
    let marked = format!("\u{feff}{EVENTS}");
    let expected = stallwatch(&["explain"], EVENTS).stdout;
    let file = tempfile::NamedTempFile::new().unwrap();
    for bytes in [
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.clone().into_bytes(),
        [b"caf\xe9\n", EVENTS.as_bytes()].concat(),
    ] {
        std::fs::write(file.path(), bytes).unwrap();
        assert_eq!(stallwatch(&["explain", file.path().to_str().unwrap()], "").stdout, expected);
    }
}

#[test]
fn text_that_is_not_ours_is_no_failure() {
    let text = "pods \"a\" is forbidden: violates PodSecurity \"baseline:latest\"";
    let outcome = stallwatch(&["explain"], text);
    assert_eq!(outcome.code, Some(0));
    assert!(outcome.stdout.starts_with("Found nothing of GKE's"), "{}", outcome.stdout);
    let json = stallwatch(&["explain", "--format", "json"], text).json();
    assert_eq!(json, serde_json::json!({"verdicts": []}));
}

#[test]
fn a_missing_file_is_named() {
    let outcome = stallwatch(&["explain", "absent.txt"], "");
    assert_eq!(outcome.code, Some(1));
    assert!(outcome.stderr.contains("cannot read absent.txt"), "{}", outcome.stderr);
}

#[test]
fn neither_a_patch_nor_a_control_character_is_printed() {
    let text = r#"Error from server (GKE Warden constraints violations): error when applying patch:
{"spec":{"containers":[{"name":"a","env":[{"name":"KEY","value":"hunter2"}]}]}}
admission webhook "gkepolicy.common-webhooks.networking.gke.io" denied the request: {"[denied by a]":["bell\u0007"]}
To generate an allowlist for this workload: hunter2"#;
    let printed = stallwatch(&["explain"], text).stdout;
    assert!(printed.contains("bell"), "{printed}");
    assert!(!printed.contains("hunter2") && !printed.contains('\u{7}'), "{printed}");
}
