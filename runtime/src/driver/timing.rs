//! How long a batch's phases take, and how long the driver pauses between looks for input.

use std::time::{Duration, Instant, SystemTime};

use rillway_core::Result;

use crate::api::Phases;

#[derive(Clone, Copy)]
pub struct BatchTimer {
    pub started: Instant,
    pub started_at: SystemTime,
    pub phases: Phases,
}

impl BatchTimer {
    pub fn start() -> Self {
        Self { started: Instant::now(), started_at: SystemTime::now(), phases: Phases::default() }
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }
}

pub async fn timed<T>(work: impl Future<Output = Result<T>>) -> Result<(T, Duration)> {
    let started = Instant::now();
    Ok((work.await?, started.elapsed()))
}

/// How long to pause before looking for input again. It is short after input and grows while there is none, up
/// to where looking takes a small share of the time.
#[derive(Clone, Copy, Default)]
pub struct Polling(Duration);

impl Polling {
    const SHORTEST: Duration = Duration::from_millis(5);
    const CHEAP_LONGEST: Duration = Duration::from_millis(100);
    const LONGEST: Duration = Duration::from_secs(1);
    const PAUSES_FOR_A_LOOK: u32 = 250;

    pub fn pause_after(&mut self, found_input: bool, look_took: Duration) -> Duration {
        let longest = (look_took * Self::PAUSES_FOR_A_LOOK).clamp(Self::CHEAP_LONGEST, Self::LONGEST);
        self.0 = if found_input { Self::SHORTEST } else { (self.0 * 5 / 4).clamp(Self::SHORTEST, longest) };
        self.0
    }
}
