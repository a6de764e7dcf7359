use std::time::Duration;

use arrow::array::TimestampMicrosecondArray;
use rillway_core::operator::Watermark;
use rillway_operators::event_time::{EventClock, EventTimes, QUIET_MARKS, Reached, STUCK_MARKS};

const AHEAD: Watermark = Watermark(490_000);

fn seconds(times: &[Option<i64>]) -> TimestampMicrosecondArray {
    times.iter().map(|time| time.map(|seconds| seconds * 1_000_000)).collect()
}

fn follow(clock: &mut EventClock, splits: &[&str]) {
    clock.follow(splits.iter().map(|split| split.to_string()).collect::<Vec<_>>().iter());
}

fn slow_at(end: i64, position: i64) -> Option<Reached<'static>> {
    Some(Reached { split: "slow", end, position })
}

/// The split `fast` is at `AHEAD`.
fn clock_with_slow_split() -> EventClock {
    let mut clock = EventClock::new(Duration::from_secs(10));
    follow(&mut clock, &["fast", "slow"]);
    clock.observe(&seconds(&[Some(500)]), Some("fast"));
    clock
}

#[test]
fn the_watermark_follows_the_slowest_split() {
    let mut clock = clock_with_slow_split();
    assert_eq!(clock.advance(), None);
    clock.observe(&seconds(&[Some(30), Some(20)]), Some("slow"));
    assert_eq!(clock.advance(), Some(Watermark(20_000)));
    clock.observe(&seconds(&[Some(25)]), Some("slow"));
    assert_eq!(clock.advance(), None);
}

#[test]
fn a_split_is_lifted_only_once_its_own_time_has_stood_still_between_marks() {
    let mut clock = clock_with_slow_split();
    // Not at the start, and not however many marks pass while its rows are waiting to be read.
    for (mark, time) in [(1, 20), (2, 30), (100, 40)] {
        clock.reach(slow_at(9, 9), mark, AHEAD);
        assert_eq!(clock.advance(), None);
        clock.observe(&seconds(&[Some(time)]), Some("slow"));
        assert_eq!(clock.advance(), Some(Watermark(time * 1000 - 10_000)));
        clock.reach(slow_at(9, 9), mark, AHEAD);
        clock.observe(&seconds(&[Some(time + 1)]), Some("slow"));
        clock.advance();
    }
    for mark in 200..200 + STUCK_MARKS {
        clock.reach(slow_at(9, 9), mark, AHEAD);
        // Its times may be coarse. But a producer whose clock is stuck must not hold all up for ever.
        clock.observe(&seconds(&[Some(41)]), Some("slow"));
        assert_eq!(clock.advance(), None);
    }
    clock.reach(slow_at(9, 9), 200 + STUCK_MARKS, AHEAD);
    assert_eq!(clock.advance(), Some(AHEAD));
}

#[test]
fn marks_that_one_chunk_passes_show_no_quiet_and_later_ones_do_though_rows_keep_coming() {
    let mut clock = clock_with_slow_split();
    clock.observe(&seconds(&[Some(20)]), Some("slow"));
    (0..50).for_each(|mark| clock.reach(slow_at(mark as i64, 50), mark, AHEAD));
    assert_eq!(clock.advance(), Some(Watermark(10_000)));
    // A filter takes these out before the clock.
    (50..=50 + QUIET_MARKS).for_each(|mark| clock.reach(slow_at(mark as i64, mark as i64 + 5), mark, AHEAD));
    assert_eq!(clock.advance(), Some(AHEAD));
}

#[test]
fn a_truncated_split_can_still_be_quiet() {
    let mut clock = clock_with_slow_split();
    clock.reach(slow_at(900, 1000), 0, AHEAD);
    (1..=2 + QUIET_MARKS).for_each(|mark| clock.reach(slow_at(5, 5), mark, AHEAD));
    assert_eq!(clock.advance(), Some(AHEAD));
}

#[test]
fn a_lifted_split_that_moves_again_holds_the_watermark_again() {
    let mut clock = clock_with_slow_split();
    (0..=QUIET_MARKS).for_each(|mark| clock.reach(slow_at(9, 9), mark, AHEAD));
    assert_eq!(clock.advance(), Some(AHEAD));
    clock.observe(&seconds(&[Some(900)]), Some("fast"));
    clock.observe(&seconds(&[Some(20)]), Some("slow"));
    clock.reach(slow_at(9, 9), QUIET_MARKS + 1, Watermark(890_000));
    assert_eq!(clock.advance(), None);
}

#[test]
fn a_task_holds_nothing_up_until_it_has_a_split() {
    let mut clock = EventClock::new(Duration::ZERO);
    follow(&mut clock, &[]);
    assert_eq!(clock.advance(), Some(Watermark::UNBOUNDED));
    follow(&mut clock, &["new"]);
    assert_eq!(clock.advance(), Some(Watermark::NONE));
}

#[test]
fn rows_of_no_split_are_counted_and_only_marks_move_their_watermark() {
    let mut clock = EventClock::new(Duration::ZERO);
    clock.observe(&seconds(&[None]), None);
    clock.observe(&seconds(&[Some(1), None, Some(5)]), None);
    assert_eq!(clock.advance(), None);
    assert_eq!(clock.end_epoch(), Some(EventTimes { min: 1000, max: 5000, sum: 6000.0, count: 2 }));
    assert_eq!(clock.end_epoch(), None);
    clock.reach(None, 0, AHEAD);
    assert_eq!(clock.advance(), Some(AHEAD));
}
