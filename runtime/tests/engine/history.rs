use std::time::Duration;

use rillway::api::history::History;
use rillway::api::{BatchSummary, StageLoad, Unread};

fn batch(rows: u64, busy_millis: [u64; 2]) -> BatchSummary {
    let stage = |millis| {
        let busy = Duration::from_millis(millis);
        StageLoad { rows, busy: busy / 2, busiest: busy, blocked: Duration::ZERO }
    };
    let (stages, duration) = (busy_millis.map(stage).into(), Duration::from_millis(250));
    BatchSummary { input_rows: rows, duration, stages, ..BatchSummary::default() }
}

#[test]
fn batches_are_merged_into_samples_and_rates_fall_to_zero_without_input() {
    let mut history = History::default();
    history.start_run(10_000);
    for second in 11..=12 {
        history.end_batch(&batch(100, [50, 200]), second * 1000);
    }
    let sample = &history.samples[0];
    assert_eq!((sample.batches, sample.input_rate, sample.processing_rate), (2, 100.0, Some(400.0)));
    assert_eq!(
        (history.stages[1].busy, history.stages[1].busiest, history.busiest_stage()),
        (0.1, 0.2, Some(1))
    );

    history.end_trigger(14_000);
    assert_eq!((history.samples[1].input_rate, history.busiest_stage()), (0.0, None));

    // The next trigger may be an hour away.
    history.end_batch(&batch(5, [9, 1]), 14_500);
    history.catch_up(17_000);
    assert_eq!((history.samples[2].input_rate, history.busiest_stage()), (10.0, Some(0)));

    (10..1000).for_each(|sample| history.end_trigger(sample * 2000));
    assert_eq!(history.samples.len(), 300);
}

#[test]
fn a_flood_of_warnings_leaves_the_failure() {
    let mut history = History::default();
    history.notice("out of memory", true, 0);
    (0..500).for_each(|time| history.notice(&format!("é{}", time / 2).repeat(3000), false, time));
    assert_eq!((history.notices.len(), history.notices[0].message.as_str()), (50, "out of memory"));
    assert!(history.notices.iter().skip(1).all(|notice| notice.count == 2 && notice.message.len() <= 4096));
}

#[test]
fn each_source_that_can_tell_counts_alike_in_the_share_read() {
    let mut history = History::default();
    let bytes = |amount| Unread { source: 0, amount, is_in_bytes: true };
    let records = |source, amount| Unread { source, amount, is_in_bytes: false };
    history.find_input(vec![bytes(1_000_000), records(1, 10), records(3, 0)]);
    assert_eq!(history.share_read(), Some(0.0));
    history.read_on(0, 7, 250_000);
    history.read_on(1, 5, 0);
    assert_eq!((history.share_read(), history.totals.rows_in_hand), (Some(0.375), 12));
    let unread = vec![bytes(500_000), records(1, 0), records(3, 0)];
    history.end_batch(&BatchSummary { unread, ..batch(1, [1, 1]) }, 0);
    assert_eq!((history.share_read(), history.totals.rows_in_hand), (Some(0.75), 0));
}
