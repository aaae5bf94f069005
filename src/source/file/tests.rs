//! Framing, positions and pipes. `tests/product/formats.rs` follows whole exports to incidents.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use tokio::sync::mpsc;

use super::documents::Documents;
use super::frames::{Frames, Splitter};
use super::lines::Lines;
use super::yaml::Yaml;
use super::*;
use crate::source::{Positions, Records};

/// Each record without its white space, or the place of an invalid one and why it is.
fn describe(records: &dyn Records) -> Vec<String> {
    let mut found = Vec::new();
    let mut visit = |mark, record: Result<&[u8], _>| {
        found.push(match record {
            Ok(bytes) => String::from_utf8_lossy(bytes).split_whitespace().collect(),
            Err(invalid) => {
                format!("{}: {invalid}", records.locate(mark).rsplit('/').next().unwrap())
            }
        });
    };
    records.for_each(&mut visit).unwrap();
    found
}

/// Reads up to `batches` batches, and keeps their positions as a store does.
fn read(path: &Path, positions: &mut Positions, batches: usize) -> Vec<String> {
    let reader = FileReader::open(&[path.display().to_string()]).unwrap().resuming(positions);
    let mut found = Vec::new();
    for batch in reader.take(batches).map(Result::unwrap) {
        found.extend(describe(&*batch.records.unwrap()));
        positions.extend(batch.positions);
    }
    found
}

fn read_all(content: impl AsRef<[u8]>) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log");
    std::fs::write(&path, content).unwrap();
    read(&path, &mut Positions::new(), usize::MAX)
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn numbered(numbers: std::ops::Range<usize>) -> Vec<String> {
    numbers.map(|number| format!(r#"{{"n":{number},"pad":"{}"}}"#, "x".repeat(500))).collect()
}

const A: &str = r#"{"a":1}"#;
const B: &str = r#"{"b":"]}\"["}"#;

const FRAMINGS: [(&str, &[&str]); 18] = [
    ("", &[]),
    ("[]", &[]),
    ("$A\r\n\r\n  $B", &[A, B]),
    ("junk\n$A\n", &["junk", A]),
    ("{\"cut\":\"sh\n$A\n", &["{\"cut\":\"sh", A]),
    ("$A$B", &[A, B]),
    ("$A,\n$B,\n", &[A, B]),
    ("[$A,7,\"x,\",$B]\n[$A]", &[A, "7", "\"x,\"", B, A]),
    ("WARNING: quota\n[\n  {\n    \"a\": 1\n  }\n]", &["WARNING:quota", A]),
    ("{\n\"a\": [\n{\n}\n]\n}\n$B", &[r#"{"a":[{}]}"#, B]),
    (r#"{"x":{"items":[1]},"entries":[$A,$B],"nextPageToken":"t"}{"entries":[$A]}"#, &[A, B, A]),
    ("{\"nextPageToken\":\"t\"}\n{\"entries\":[$A]}\n", &[A]),
    (r#"[{"entries":[$A]},{"entries":[$B]}]"#, &[A, B]),
    ("[$A,\n{\"b\":", &[A, "log line 2 (record 2): it is cut short"]),
    (
        "[\n {\n  \"x\": \"sh\n  \"y\": {\n  }\n },\n $A\n]",
        &["log line 2 (record 1): it is cut short", A],
    ),
    ("[\n {\n  \"x\": {\n },\n $A\n]", &["log line 2 (record 1): it is cut short", A]),
    (
        "---\na: 1\n---\r\n# nothing\n---\nb: '\n",
        &[A, "log line 6: it does not parse as YAML on its line 1"],
    ),
    ("---\na: 1\n---\ninsertId: a\nlogNa", &[A, "log line 4: it is cut short"]),
];

#[test]
fn records_are_found_whatever_holds_them() {
    for (text, expected) in FRAMINGS {
        let text = text.replace("$A", A).replace("$B", B);
        assert_eq!(read_all(&text), expected, "{text}");
        assert_eq!(read_all(gzip(&text)), expected, "gzip of {text}");
    }
}

#[test]
fn where_a_read_ends_changes_no_record() {
    let splitters: [fn() -> Box<dyn Splitter>; 3] =
        [|| Box::<Lines>::default(), || Box::<Documents>::default(), || Box::<Yaml>::default()];
    for ((text, _), splitter) in FRAMINGS.iter().flat_map(|case| splitters.map(|new| (case, new))) {
        let text = text.replace("$A", A).replace("$B", B);
        let split = |size| {
            let (mut splitter, mut frames) = (splitter(), Frames::default());
            text.as_bytes().chunks(size).for_each(|piece| splitter.feed(piece, &mut frames));
            let end = splitter.finish(&mut frames);
            let records: Vec<_> = frames.closed.into_iter().map(|f| (f.line, f.bytes)).collect();
            (frames.text, records, end)
        };
        assert_eq!(split(1), split(usize::MAX), "{text}");
    }
}

#[test]
fn an_oversized_record_is_located_and_harms_no_other() {
    let huge = format!(r#"{{"a":"{}"}}"#, "x".repeat(2 * RECORD_LIMIT));
    let records = [numbered(0..1000), vec![huge, A.to_owned()]].concat();
    let (lines, array) = (records.join("\n"), format!("[{}]", records.join(",\n")));
    for content in [gzip(&lines), lines.into_bytes(), array.into_bytes()] {
        let found = read_all(content);
        assert_eq!(found[..1000], records[..1000]);
        assert!(found[1000].starts_with("log line 1001") && found[1000].contains("over the limit"));
        assert_eq!(found[1001..], [A]);
    }
}

#[test]
fn a_restart_after_each_batch_neither_skips_nor_repeats() {
    let (records, folder) = (numbered(0..1500), tempfile::tempdir().unwrap());
    let (lines, array) = (records.join("\n"), format!("[{}]", records.join(",")));
    for content in [gzip(&lines), lines.into_bytes(), array.into_bytes()] {
        let (path, mut positions) = (folder.path().join("log"), Positions::new());
        std::fs::write(&path, content).unwrap();
        let runs: Vec<_> = (0..40).map(|_| read(&path, &mut positions, 1)).collect();
        assert!(!runs[1].is_empty(), "the file must take several batches");
        assert_eq!(runs.concat(), records);
    }
}

#[test]
fn a_file_that_grew_goes_on_and_one_that_was_replaced_starts_again() {
    let folder = tempfile::tempdir().unwrap();
    for mark in ["", "\u{feff}"] {
        let (path, mut positions) = (folder.path().join("log"), Positions::new());
        let mut restart_with = |content: String| {
            std::fs::write(&path, format!("{mark}{content}")).unwrap();
            read(&path, &mut positions, usize::MAX)
        };
        assert_eq!(restart_with(format!("{A}\n{{\"b\":")).len(), 2);
        assert_eq!(restart_with(format!("{A}\n{{\"b\":")), [""; 0]);
        assert_eq!(restart_with(format!("{A}\n{B}")), [B], "the line that was being written");
        assert_eq!(restart_with(format!("{A}\n{B}\n{A}\n")), [A]);
        assert_eq!(restart_with(format!("{B}\n{A}\n{A}\n{B}\n")), [B, A, A, B]);
        assert_eq!(restart_with(format!("{A}\n")), [A]);
    }
}

#[test]
fn a_slow_pipe_gives_each_whole_line_at_once() {
    let (reader, mut writer) = io::pipe().unwrap();
    write!(writer, "{A}\n{{\"b\":").unwrap();
    let Ok(Opened::Known(mut stream)) = Stream::open("pipe".into(), reader, 0) else { panic!() };
    assert_eq!(describe(&*stream.next_batch().unwrap().unwrap().0), [A]);
    writeln!(writer, "2}}").unwrap();
    assert_eq!(describe(&*stream.next_batch().unwrap().unwrap().0), [r#"{"b":2}"#]);
}

#[test]
fn a_slow_pipe_gives_each_csv_row_at_once() {
    let (reader, mut writer) = io::pipe().unwrap();
    let row = |id| format!("{id},projects/p/logs/events,2026-03-01T10:00:00Z,text\r\n");
    write!(writer, "insertId,logName,timestamp,jsonPayload.message\r\n{}sec", row("first"))
        .unwrap();
    let Ok(Opened::Known(mut stream)) = Stream::open("pipe".into(), reader, 0) else { panic!() };
    assert!(describe(&*stream.next_batch().unwrap().unwrap().0)[0].contains("first"));
    write!(writer, "{}", row("ond")).unwrap();
    assert!(describe(&*stream.next_batch().unwrap().unwrap().0)[0].contains("second"));
}

#[tokio::test]
async fn a_stop_takes_all_that_a_pipe_has_given_and_does_not_wait_for_more() {
    use std::os::fd::AsRawFd;

    let (reader, mut writer) = io::pipe().unwrap();
    writeln!(writer, "{A}").unwrap();
    let settings =
        FileSettings { paths: vec![format!("/dev/fd/{}", reader.as_raw_fd())], follow: false };
    let ((batches, mut received), stop) =
        (mpsc::channel(1), tokio_util::sync::CancellationToken::new());
    let connected = tokio::sync::watch::channel(false).0;
    let outlet = Outlet {
        batches,
        resume: Positions::new(),
        is_shared: false,
        stop: stop.clone(),
        connected,
    };
    let source = tokio::spawn(run(settings, outlet));
    assert!(received.recv().await.unwrap().positions.is_empty());
    write!(writer, "{A}\n{B}").unwrap();
    stop.cancel();
    let (mut found, mut quiet_for) = (Vec::new(), None);
    while let Some(batch) = received.recv().await {
        found.extend(batch.records.iter().flat_map(|records| describe(&**records)));
        quiet_for = batch.quiet_for;
    }
    assert_eq!(found, [A, B]);
    assert_eq!(quiet_for, Some(Duration::MAX));
    assert_eq!(source.await.unwrap().unwrap(), Ending::Stopped);
}

#[test]
fn paths_are_checked_first_and_all_their_bytes_are_counted() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name).display().to_string();
    std::fs::create_dir(at("deep")).unwrap();
    for (name, content) in [("a", A.into()), ("deep/b", gzip(B)), (".hidden", A.into())] {
        std::fs::write(at(name), content).unwrap();
    }
    for path in [at(""), at("*"), at("**/*")] {
        let mut reader = FileReader::open(&[path]).unwrap();
        let found = reader.by_ref().flat_map(|batch| describe(&*batch.unwrap().records.unwrap()));
        assert_eq!(found.collect::<Vec<_>>(), [A, B]);
        assert_eq!(reader.total_bytes(), Some(reader.consumed_bytes()));
    }
    for missing in [at("none"), at("*.none")] {
        let error = FileReader::open(&[at("a"), missing.clone()]).err().unwrap();
        assert!(error.to_string().contains(&missing), "{error}");
    }
}
