//! The programs that `benches/run` measures stallwatch against, and feeds it with.
//!
//! ```text
//! read FILE                     find every line end, on two threads: the limit for any reader
//! create BROKERS TOPIC          make the topic
//! produce BROKERS TOPIC         send it the lines of standard input
//! produce BROKERS TOPIC RATE    ...so many a second, with each time in them set to the present
//! consume BROKERS TOPIC COUNT   fetch that many records and throw them away
//! ```

use std::error::Error;
use std::fs::File;
use std::io::{self, BufRead};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use futures::executor::block_on;
use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

const READ_BYTES: usize = 256 << 10;
const PARTITIONS: i32 = 4;
const ENTRIES_PER_PAUSE: u32 = 32;
const GENERATED_TIME: &[u8] = b"\"2026-0";
const PATIENCE: Duration = Duration::from_secs(60);

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["read", path] => read(&File::open(path)?),
        ["create", brokers, topic] => create(brokers, topic),
        ["produce", brokers, topic] => produce(brokers, topic, None),
        ["produce", brokers, topic, rate] => produce(brokers, topic, Some(rate.parse()?)),
        ["consume", brokers, topic, count] => consume(brokers, topic, count.parse()?),
        _ => {
            eprintln!("This is a part of benches/run.");
            Ok(())
        }
    }
}

fn read(file: &File) -> Outcome {
    let length = file.metadata()?.len();
    let count_lines = |first_offset: usize| -> io::Result<usize> {
        let (mut buffer, mut lines) = (vec![0; READ_BYTES], 0);
        for offset in (first_offset as u64..length).step_by(2 * READ_BYTES) {
            let size = file.read_at(&mut buffer, offset)?;
            lines += memchr::memchr_iter(b'\n', &buffer[..size]).count();
        }
        Ok(lines)
    };
    std::thread::scope(|scope| {
        let other = scope.spawn(|| count_lines(READ_BYTES));
        println!("{}", count_lines(0)? + other.join().map_err(|_| "a thread failed")??);
        Ok(())
    })
}

fn client(brokers: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", brokers);
    config
}

fn create(brokers: &str, topic: &str) -> Outcome {
    let admin: AdminClient<_> = client(brokers).create()?;
    let new_topic = NewTopic::new(topic, PARTITIONS, TopicReplication::Fixed(1));
    let created = block_on(admin.create_topics([&new_topic], &AdminOptions::new()))?;
    created.into_iter().try_for_each(|outcome| outcome.map(drop).map_err(|(_, code)| code.into()))
}

fn produce(brokers: &str, topic: &str, rate: Option<u32>) -> Outcome {
    let producer: BaseProducer = client(brokers).create()?;
    producer.client().fetch_metadata(Some(topic), PATIENCE)?;
    let began = Instant::now();
    for (number, line) in (0..).zip(io::stdin().lock().split(b'\n')) {
        let mut line = line?;
        if let Some(rate) = rate {
            if number % ENTRIES_PER_PAUSE == 0 {
                let due = began + Duration::from_secs(1) * number / rate;
                std::thread::sleep(due.saturating_duration_since(Instant::now()));
            }
            set_times_to_now(&mut line);
        }
        while producer.in_flight_count() > 50_000 {
            producer.poll(Duration::from_millis(5));
        }
        let record = BaseRecord::<(), _>::to(topic).payload(&line);
        producer.send(record).map_err(|(error, _)| error)?;
        producer.poll(Duration::ZERO);
    }
    Ok(producer.flush(PATIENCE)?)
}

/// Each time keeps its number of digits.
#[expect(clippy::disallowed_methods, reason = "the library's clock is private")]
fn set_times_to_now(line: &mut [u8]) {
    let now = format!("{:.9}", jiff::Timestamp::now());
    let starts: Vec<usize> = memchr::memmem::find_iter(line, GENERATED_TIME).collect();
    for start in starts {
        let time = line[start + 1..].iter_mut().take_while(|byte| **byte != b'Z');
        time.zip(now.bytes()).for_each(|(byte, new)| *byte = new);
    }
}

fn consume(brokers: &str, topic: &str, count: u64) -> Outcome {
    let consumer: BaseConsumer = client(brokers)
        .set("group.id", format!("bare-{}", std::process::id()))
        .set("auto.offset.reset", "earliest")
        .set("enable.auto.commit", "false")
        // The default waits a second whenever the queue is full.
        .set("fetch.queue.backoff.ms", "10")
        .create()?;
    consumer.subscribe(&[topic])?;
    for _ in 0..count {
        // A poll also returns, with nothing, after an event such as a rebalance.
        let mut polls = std::iter::repeat_with(|| consumer.poll(PATIENCE / 20)).take(20);
        polls.find_map(|polled| polled).ok_or("the topic has too few records")??;
    }
    Ok(())
}
