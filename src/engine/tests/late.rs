//! Late logs and wrong clocks. Each cluster's entries reach a live service when a test says, and the
//! service must tell what a replay of them tells.

use serde_json::{Value, json};

use super::order::random_story;
use super::story::*;
use super::{LATENESS, OPTIONS, Outcome, Service, policy_of, run_in_order, signals_of};
use crate::engine::{Clocks, Engine, Options};
use crate::model::{Cause, Change, Signal, Time, Transition};

/// A service that commits every ten seconds of the wall clock.
struct Live {
    service: Service,
    /// Each signal with the second at which it arrives, latest first.
    arrivals: Vec<(i64, Signal)>,
    second: i64,
    /// The second at which each transition was told.
    told_at: Vec<i64>,
    random: fastrand::Rng,
}

fn second_of(time: Time) -> i64 {
    time.seconds() - START.seconds()
}

impl Live {
    /// `arrival` gives the second at which a signal arrives, from the one at which it was logged.
    fn new(story: &Story, mut arrival: impl FnMut(&Signal, i64) -> i64) -> Self {
        let service = Service::new(&story.policy);
        let signals = signals_of(&story.entries, &service.policy).into_iter();
        let mut arrivals: Vec<_> =
            signals.map(|it| (arrival(&it, second_of(it.time)), it)).collect();
        arrivals.sort_by_key(|(second, _)| -second);
        let second = arrivals.last().map_or(0, |(second, _)| second - 20);
        Self { service, arrivals, second, told_at: Vec::new(), random: fastrand::Rng::with_seed(7) }
    }

    fn run_to(&mut self, end: i64) -> &mut Self {
        while self.second < end {
            self.second += 10;
            while let Some((_, signal)) = self.arrivals.pop_if(|(at, _)| *at <= self.second) {
                self.service.engine.admit(signal);
            }
            self.service.advance(time(self.second) - LATENESS);
            self.told_at.resize(self.service.output.transitions.len(), self.second);
            if self.random.u8(..64) == 0 {
                self.service.restart();
            }
        }
        self
    }

    fn told(&self, cluster: &str, cause: Cause) -> Vec<(Change, i64)> {
        let told = self.service.output.transitions.iter().zip(&self.told_at);
        told.filter(|(it, _)| it.incident.finding.cluster.name == cluster)
            .filter(|(it, _)| it.incident.finding.cause == cause)
            .map(|(transition, second)| (transition.change, *second))
            .collect()
    }

    fn backlog(&self) -> Vec<&str> {
        self.service.engine.clusters_in_backlog().map(|cluster| cluster.name.as_str()).collect()
    }

    #[track_caller]
    fn assert_tells_what_replay_tells(&mut self, story: &Story) {
        let (live, replayed) = (self.service.outcome(), run_in_order(story));
        assert_eq!(without_missing_logs(&live), without_missing_logs(&replayed));
    }
}

fn without_missing_logs(outcome: &Outcome) -> Vec<&Transition> {
    let transitions = outcome.transitions.iter();
    transitions.filter(|it| it.incident.finding.cause != Cause::LogsMissing).collect()
}

const END: i64 = 3 * HOUR;

/// In each of two clusters: a pod that gets its node in time, and one that stalls for twenty minutes.
fn two_clusters() -> Story {
    let mut story = Story::lasting(END);
    for cluster in ["late", "prompt"] {
        story.place("p", cluster).heartbeats(0, END);
        story.refused(20 * MINUTE, &web(1), SELECTOR).scheduled(21 * MINUTE, &web(1));
        for minute in [30, 35, 40, 45] {
            story.refused(minute * MINUTE, &web(2), SELECTOR);
        }
        story.scheduled(50 * MINUTE, &web(2));
    }
    story
}

fn is_of_late_cluster(signal: &Signal) -> bool {
    signal.cluster.name == "late"
}

/// The stall of `two_clusters`, told this many seconds after it would be with no delay.
fn stall_told(delay: i64) -> [(Change, i64); 3] {
    [(Change::Fired, 32), (Change::Escalated, 45), (Change::Resolved, 50)]
        .map(|(change, minute)| (change, minute * MINUTE + 40 + delay))
}

#[test]
fn a_steady_lag_delays_its_own_clusters_alerts_and_is_no_backlog() {
    let story = two_clusters();
    let mut live =
        Live::new(&story, |signal, at| at + if is_of_late_cluster(signal) { 1_200 } else { 0 });
    for minute in 0..90 {
        assert_eq!(live.run_to(minute * MINUTE).backlog(), [""; 0]);
    }
    live.assert_tells_what_replay_tells(&story);
    assert_eq!(live.told("prompt", Cause::NodeSelectorMismatch), stall_told(0));
    assert_eq!(live.told("late", Cause::NodeSelectorMismatch), stall_told(1_190));
    assert_eq!(live.told("late", Cause::LogsMissing), []);
    assert_eq!(live.service.output.late_signals, 0);
    let (_, census) = live.service.engine.censuses().next().unwrap();
    let mut lags = Vec::from_iter(
        census.clusters.iter().map(|it| (it.cluster.name.as_str(), it.lag.as_secs())),
    );
    lags.sort_unstable();
    assert_eq!(lags, [("late", 1_190), ("prompt", 0)]);
}

#[test]
fn an_outage_freezes_the_clock_and_its_backlog_plays_in_order() {
    let story = two_clusters();
    for spread in [1, 300] {
        let mut random = fastrand::Rng::with_seed(1);
        let mut live = Live::new(&story, |signal, at| {
            let is_held_up = is_of_late_cluster(signal) && (600..2 * HOUR).contains(&at);
            if is_held_up { 2 * HOUR + random.i64(0..spread) } else { at }
        });
        assert_eq!(live.run_to(2 * HOUR - 10).told("late", Cause::NodeSelectorMismatch), []);
        assert_eq!(live.told("late", Cause::LogsMissing), [(Change::Fired, 24 * MINUTE + 40)]);
        assert_eq!(live.run_to(2 * HOUR + 5 * MINUTE).backlog(), ["late"]);
        assert_eq!(live.run_to(2 * HOUR + 20 * MINUTE).backlog(), [""; 0]);
        live.assert_tells_what_replay_tells(&story);
        assert_eq!(live.told("prompt", Cause::NodeSelectorMismatch), stall_told(0));

        let transitions = live.service.output.transitions.iter();
        let missing = Vec::from_iter(
            transitions.filter(|it| it.incident.finding.cause == Cause::LogsMissing),
        );
        let [_, resolved] = missing[..] else { panic!("{missing:?}") };
        assert!(resolved.incident.resolved_at >= Some(time(2 * HOUR) - LATENESS), "{resolved:?}");
    }
}

#[test]
fn one_stream_that_lags_is_learned_and_then_is_no_backlog() {
    let mut story = two_clusters();
    story.place("p", "late");
    for minute in 0..180 {
        story.scheduled(minute * MINUTE, &Pod::bare("build", minute as u32));
    }
    let is_event = |signal: &Signal| signal.workload.is_some();
    let mut live = Live::new(&story, |it, at| {
        at + if is_of_late_cluster(it) && is_event(it) { 660 } else { 0 }
    });
    assert_eq!(live.run_to(40 * MINUTE).backlog(), [""; 0]);
    live.run_to(90 * MINUTE).assert_tells_what_replay_tells(&story);
}

#[test]
fn a_compute_error_applies_to_a_late_cluster_on_its_clock_and_counts_once() {
    let mut story = Story::lasting(HOUR);
    story.place("p", "late").heartbeats(0, HOUR).triggered(600, &web(1), "a");
    story.quota_error(620, "a").failed(630, &web(1), "GCE quota exceeded").quota_error(1_500, "a");
    story.scheduled(1_400, &web(1));
    let mut live =
        Live::new(&story, |signal, at| at + if is_of_late_cluster(signal) { 1_200 } else { 0 });
    live.run_to(HOUR + 1_300).assert_tells_what_replay_tells(&story);
    assert_eq!(live.service.outcome().facts(crate::model::Fact::Quota), ["SSD_TOTAL_GB"]);
    assert_eq!(live.service.output.counts.classified, story.entries.len() as u64);
}

#[test]
fn history_that_is_fed_to_a_live_source_plays_once_it_stops_coming() {
    let story = two_clusters();
    let mut live = Live::new(&story, |_, at| 100 * HOUR + (END - at) / 200);
    live.run_to(100 * HOUR + 80).assert_tells_what_replay_tells(&story);
}

#[test]
fn a_pause_in_one_clusters_history_is_not_its_end_while_that_of_another_comes() {
    let story = two_clusters();
    let mut live = Live::new(&story, |signal, at| {
        let pause = if is_of_late_cluster(signal) && at > 20 * MINUTE + 30 { 35 } else { 0 };
        100 * HOUR + at / 200 + pause
    });
    live.run_to(100 * HOUR + 120).assert_tells_what_replay_tells(&story);
    assert_eq!(live.service.output.late_signals, 0);
}

#[test]
fn a_late_signal_must_stand_before_it_fires() {
    let denied_then = |admitted: bool| {
        let (mut service, mut story) = (Service::new(""), Story::lasting(0));
        service.feed(story.scheduled(600, &Pod::bare("build", 1))).commit(time(600));
        let mut late = Story::lasting(0);
        late.request(10, "patch", "deployments/web", PERSON).denied(&warden(PRIVILEGED, PERSON));
        service.feed(&late).commit(time(610)).restart();
        if admitted {
            service.feed(late.request(20, "patch", "deployments/web", PERSON));
        }
        service.commit(time(620)).commit(time(700)).outcome().lines()
    };
    assert_eq!(denied_then(false), ["10m30s fired info warden_denied web"]);
    assert_eq!(denied_then(true), [""; 0]);
}

#[test]
fn an_entry_is_at_most_a_minute_after_its_receipt_and_keeps_its_key() {
    let mut story = Story::lasting(0);
    for received in [0, 5] {
        story.scheduled(400 * 24 * HOUR, &web(1)).with("/insertId", json!("same"));
        story.with("/jsonPayload/metadata", Value::Null);
        story.with("/receiveTimestamp", json!(time(received).to_string()));
    }
    let mut service = Service::new("");
    assert_eq!(signals_of(&story.entries, &service.policy)[0].time, time(60));
    let output = &service.feed(&story).commit(time(100)).output;
    assert_eq!(
        (output.counts.classified, output.counts.duplicates, output.moved_entries),
        (1, 1, 1)
    );
}

#[test]
fn a_stored_clock_that_is_ahead_is_brought_back() {
    let (mut service, year) = (Service::new(""), 365 * 24 * HOUR);
    let mut wrong = Story::lasting(0);
    wrong.heartbeats(year, year).refused(year, &web(1), SELECTOR).scheduled(2 * year, &web(7));
    service.feed(&wrong).advance(time(year + 5)).restart();
    assert!(service.engine.bring_back(time(60), time(-30)));
    assert!(!service.engine.bring_back(time(60), time(-30)));
    service.clocks.watermark = time(-30);
    service.advance(time(-30)).restart();

    let mut story = Story::lasting(0);
    story.heartbeats(1, 1).refused(10, &web(1), SELECTOR);
    let lines = service.feed(&story).advance(time(20 * MINUTE)).outcome().lines();
    assert_eq!(
        lines,
        ["1m30s fired warning node_selector_mismatch web", "15m1s fired warning logs_missing"]
    );
}

#[test]
fn a_full_buffer_forces_the_clocks_on_oldest_first() {
    let (policy, story) = (policy_of(""), two_clusters());
    let mut engine = Engine::new(policy.clone(), Options { most_buffered_signals: 20, ..OPTIONS });
    let mut signals = signals_of(&story.entries, &policy);
    signals.sort_by(Signal::order);
    let count = signals.len();
    for signal in signals {
        engine.admit(signal);
        assert!(engine.advance(Clocks::default()));
        assert!(engine.buffered_signals() <= 20);
    }
    let mut output = engine.take_output();
    assert_eq!(output.forced_signals, (count - engine.buffered_signals()) as u64);
    output.transitions.sort_by_key(|it| (it.time, it.incident.finding.cluster.clone()));
    assert_eq!(output.transitions, run_in_order(&story).transitions);
}

#[test]
fn slices_and_restarts_between_them_change_no_output() {
    for seed in 0..4 {
        let story = random_story(seed);
        let mut service = Service::new(&story.policy);
        service.options.slice = 3;
        service.restart().feed(&story).clocks.watermark = time(story.end).next();
        let mut slices = 0;
        while !service.engine.finish(service.clocks) {
            service.store().restart();
            slices += 1;
            assert!(slices < 10_000, "seed {seed} gets no further");
        }
        assert!(slices > 20);
        assert!(service.store().outcome() == run_in_order(&story), "seed {seed}");
    }
}

/// Each cluster has a lag of its own, and may have an outage whose backlog comes in any order.
fn check_late_delivery(seed: u64) {
    let mut story = random_story(seed);
    // In an outage, thresholds across clusters go on without the cluster. The manual says so.
    story.policy("[[threshold]]\ncause = 'busy'\ngroup_by = ['cluster']\nwindow = '3m'\ncount = 6");
    let times =
        story.entries.iter().map(|entry| entry["timestamp"].as_str().unwrap().parse().unwrap());
    let last = second_of(times.max().unwrap());
    let end = (last / 180 + 2) * 180;
    story.end = end;
    for (project, cluster) in [("p", "shop"), ("p", "erp"), ("q", "shop"), ("q", "erp")] {
        story.place(project, cluster).heartbeats(-360, end);
    }
    let mut random = fastrand::Rng::with_seed(seed);
    let lags = [0; 4].map(|_| random.choice([0, 90, 660, 1_800]).unwrap());
    let mut live = Live::new(&story, |signal, at| match signal.cluster.name.as_str() {
        "" => at,
        _ => at + lags[signal.cluster.id().0 as usize % 4] + random.i64(0..10),
    });
    live.run_to(story.end + 1_900);
    assert_eq!(live.service.output.late_signals, 0, "seed {seed}");
    let (live, replayed) = (live.service.outcome(), run_in_order(&story));
    let in_the_log = |outcome: &Outcome| -> Vec<Transition> {
        let transitions = without_missing_logs(outcome).into_iter();
        transitions.filter(|transition| transition.time < time(story.end)).cloned().collect()
    };
    assert!(in_the_log(&live) == in_the_log(&replayed), "seed {seed}");

    // The outage begins in the pause before the story, since its first minutes are an exception.
    let mut live = Live::new(&story, |signal, at| match signal.cluster.name.as_str() {
        "shop" if at > -360 => story.end + random.i64(0..300),
        _ => at,
    });
    live.run_to(story.end + 300).service.commit(time(story.end + 300));
    assert!(in_the_log(&live.service.outcome()) == in_the_log(&replayed), "seed {seed}, outage");
}

#[test]
fn late_delivery_changes_no_alert() {
    (0..3).for_each(check_late_delivery);
}

#[test]
#[ignore = "it takes minutes: cargo test --release --lib many_seeds -- --ignored"]
fn order_restarts_and_late_delivery_change_nothing_over_many_seeds() {
    for seed in 0..2_000 {
        let story = random_story(seed);
        assert!(run_in_order(&story) == super::run_disturbed(&story, seed), "seed {seed}");
        check_late_delivery(seed);
    }
}
