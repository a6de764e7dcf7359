use std::time::Duration;

use chrono::DateTime;
use rillway_crds::checkpoint::Retain;
use rillway_storage::record::Kept;
use rillway_storage::retention::keep;

/// The minutes of the commits that are left, of one every ten minutes for two days.
fn kept_minutes(commits: usize, hours: u64) -> Vec<u64> {
    let mut kept = Vec::new();
    for minute in (0..=48 * 60).step_by(10) {
        let time = DateTime::from_timestamp(minute as i64 * 60, 0).unwrap();
        let retain = Retain { commits, duration: Duration::from_secs(hours * 3600) };
        keep(&mut kept, Kept { batch_id: minute, time, record: minute }, retain);
    }
    kept.iter().map(|kept| kept.batch_id).collect()
}

#[test]
fn the_last_commits_are_kept_and_the_first_of_each_recent_hour() {
    assert_eq!(kept_minutes(3, 4), [2700, 2760, 2820, 2860, 2870, 2880]);
    assert_eq!(kept_minutes(1, 0), [2880]);
    assert_eq!(kept_minutes(100, 24).len(), 100 + 7);
}
