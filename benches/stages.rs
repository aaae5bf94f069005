//! Decode, classify and the engine, each on one thread: `cargo bench --features stages --bench stages`.

use std::error::Error;
use std::process::Command;
use std::time::Duration;

use criterion::{Criterion, Throughput};
use stallwatch::stages::Stages;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn Error>> {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(3))
        .configure_from_args();
    for mix in ["filtered", "firehose"] {
        let log = generate(mix)?;
        let stages = Stages::new(&log)?;
        let mut group = criterion.benchmark_group(mix);
        group.throughput(Throughput::Elements(log.lines().count() as u64));
        group.bench_function("decode", |bencher| bencher.iter(|| stages.decode()));
        group.bench_function("decode and classify", |bencher| bencher.iter(|| stages.classify()));
        if mix == "filtered" {
            group.bench_function("engine", |bencher| bencher.iter(|| stages.correlate()));
            group.bench_function("engine, durable", |bencher| {
                bencher.iter(|| stages.correlate_durably());
            });
        }
        group.finish();
    }
    criterion.final_summary();
    Ok(())
}

fn generate(mix: &str) -> Result<String, Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("log.jsonl");
    let mut generator = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/generate"));
    if !generator.args([mix, "--megabytes=40"]).arg(&path).status()?.success() {
        return Err("benches/generate failed".into());
    }
    Ok(std::fs::read_to_string(path)?)
}
