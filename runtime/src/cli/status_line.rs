//! What `rillway run` shows of its progress in a terminal: a line that is drawn again and again, and a summary.

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use rillway_core::{Result, terminal};
use rillway_crds::driver::DriverPhase;
use rillway_telemetry::line::printable;
use tokio::task::JoinHandle;

use super::{counted, process};
use crate::api::Monitor;
use crate::driver::Ending;

const REDRAW_INTERVAL: Duration = Duration::from_millis(125);
const STEPS: u64 = 1000;
const SPINNER: &str = "{spinner:.cyan} {elapsed:>3} {wide_msg}";
const BAR: &str = "{spinner:.cyan} {elapsed:>3} {bar:20.cyan/dim} {percent:>3}% {wide_msg}";

pub struct StatusLine {
    line: ProgressBar,
    monitor: Arc<Monitor>,
    drawing: JoinHandle<()>,
}

impl StatusLine {
    /// None unless standard error is a terminal.
    pub fn start(monitor: Arc<Monitor>) -> Option<Self> {
        let line = std::io::stderr().is_terminal().then(|| ProgressBar::new(STEPS))?;
        // Output redraws the line, which must have its style by then.
        draw(&line, &monitor);
        terminal::keep_below(line.clone());
        let (own_line, own_monitor) = (line.clone(), monitor.clone());
        let drawing = tokio::spawn(async move {
            loop {
                tokio::time::sleep(REDRAW_INTERVAL).await;
                draw(&own_line, &own_monitor);
            }
        });
        Some(Self { line, monitor, drawing })
    }

    pub async fn finish(self, ending: &Result<Ending>) {
        self.drawing.abort();
        let _ = self.drawing.await;
        self.line.finish_and_clear();
        let (totals, elapsed) = (self.monitor.history().totals, self.line.elapsed());
        let outcome = match ending {
            Ok(Ending::Completed) => "Completed in",
            Ok(Ending::Stopped) if totals.batches == 0 => "Stopped after",
            Ok(Ending::Stopped) => "Stopped at a checkpoint after",
            Err(_) if totals.batches > 0 => "Failed after",
            Err(_) => return,
        };
        let mut parts = vec![
            format!("{} read", counted(totals.input_rows, "row")),
            format!("{} written", HumanCount(totals.output_rows)),
            batches(totals.batches),
            rate(totals.input_rows as f64 / elapsed.as_secs_f64()),
        ];
        parts.extend(
            (totals.malformed_records > 0).then(|| counted(totals.malformed_records, "malformed record")),
        );
        parts.extend(
            (totals.late_rows > 0).then(|| format!("{} dropped as late", HumanCount(totals.late_rows))),
        );
        parts.extend((totals.failures > 0).then(|| counted(totals.failures, "failed run")));
        process::print_aside(&format!("{outcome} {:.1} s: {}.\n", elapsed.as_secs_f64(), parts.join(", ")));
    }
}

fn draw(line: &ProgressBar, monitor: &Monitor) {
    let status = monitor.status();
    let (totals, share, sample) = {
        let history = monitor.history();
        (history.totals, history.share_read(), history.samples.back().cloned())
    };
    if let Ok(style) = ProgressStyle::with_template(if share.is_some() { BAR } else { SPINNER }) {
        line.set_style(style.progress_chars("━╸━"));
    }
    line.set_position((share.unwrap_or(0.0) * STEPS as f64) as u64);
    let mut parts = vec![batches(totals.batches), counted(totals.input_rows + totals.rows_in_hand, "row")];
    if let Some(sample) = sample {
        let levels = sample.levels;
        parts.push(rate(sample.input_rate));
        parts.extend(levels.lag_records.map(|records| format!("lag {}", HumanCount(records))));
        parts.extend(levels.lag_bytes.map(|bytes| format!("{} unread", HumanBytes(bytes))));
        parts.extend(sample.latency_p99_ms.map(|millis| format!("p99 {millis:.1} ms")));
        parts.extend((levels.state_rows > 0).then(|| format!("state {}", HumanCount(levels.state_rows))));
    }
    line.set_message(match status.phase {
        DriverPhase::Running => parts.join(" · "),
        _ => printable(status.message.lines().next().unwrap_or_default()),
    });
    line.tick();
}

fn batches(count: u64) -> String {
    format!("{} batch{}", HumanCount(count), if count == 1 { "" } else { "es" })
}

fn rate(rows_per_second: f64) -> String {
    format!("{} rows/s", HumanCount(rows_per_second.round() as u64))
}
