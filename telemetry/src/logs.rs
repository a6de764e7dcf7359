//! Takes `tracing`'s events to standard error and to the collector. Each is cleaned once, before it goes anywhere.

use std::cell::RefCell;
use std::io::IsTerminal;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use opentelemetry::logs::{LogRecord, Logger, LoggerProvider, Severity};
use opentelemetry_sdk::logs::{SdkLogger, SdkLoggerProvider};
use parking_lot::Mutex;
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use crate::line::{Fields, Format, Line};
use crate::variable;

const FILTER_VARIABLE: &str = "RILLWAY_LOG";
const FORMAT_VARIABLE: &str = "RILLWAY_LOG_FORMAT";
/// For what a filter does not name. The Delta kernel logs each error that it returns.
const BASE_FILTER: &str = "warn,delta_kernel=off";
const DEFAULT_FILTER: &str = "rillway=info";
/// The exporters complain at each try while a collector is away.
const COMPLAINT_INTERVAL: Duration = Duration::from_secs(300);

pub struct Settings {
    /// Takes secrets out of a text.
    pub clean: fn(&str) -> String,
    /// Writes whole lines to standard error.
    pub write: fn(&str),
}

struct Output {
    settings: Settings,
    format: Format,
}

type Watcher = Arc<dyn Fn(&Line) + Send + Sync>;

static OUTPUT: OnceLock<Output> = OnceLock::new();
static LOGGER: OnceLock<SdkLogger> = OnceLock::new();
static WATCHER: Mutex<Option<Watcher>> = Mutex::new(None);
static OF_PROCESS: Mutex<Fields> = Mutex::new(Vec::new());
thread_local! {
    static OF_THREAD: RefCell<Fields> = const { RefCell::new(Vec::new()) };
}

/// Sets a field of all that this process logs and traces from now on. A process has one query and one run at a time.
pub fn describe_process(name: &'static str, value: impl ToString) {
    let mut fields = OF_PROCESS.lock();
    fields.retain(|(other, _)| *other != name);
    fields.push((name, value.to_string()));
}

/// Adds a field to all that this thread logs and traces.
pub fn describe_thread(name: &'static str, value: impl ToString) {
    OF_THREAD.with_borrow_mut(|fields| fields.push((name, value.to_string())));
}

/// Has each warning told to `watcher` too, and no longer to an earlier one.
pub fn watch_warnings(watcher: impl Fn(&Line) + Send + Sync + 'static) {
    *WATCHER.lock() = Some(Arc::new(watcher));
}

/// Tells why the process ends, whatever the filter: to a person as `for_people`, and else as a line of the log.
pub fn last_words(cause: &str, for_people: &str) {
    let Some(Output { settings, format }) = OUTPUT.get() else { return };
    let message = (settings.clean)(cause);
    let line = Line { time: SystemTime::now(), level: Level::ERROR, message, fields: context() };
    (settings.write)(&if *format == Format::Json {
        line.render(*format)
    } else {
        (settings.clean)(for_people)
    });
    export(&line);
}

pub(crate) fn context() -> Fields {
    let mut fields = OF_PROCESS.lock().clone();
    // Another of the thread's variables may log while it is being destroyed.
    let _ = OF_THREAD.try_with(|own| fields.extend(own.borrow().iter().cloned()));
    fields
}

pub(crate) fn export_to(provider: &SdkLoggerProvider) {
    let _ = LOGGER.set(provider.logger("rillway"));
}

pub(crate) fn start(settings: Settings) {
    let wanted = variable(FORMAT_VARIABLE).map(|format| format.trim().to_lowercase());
    let is_watched = std::io::stderr().is_terminal() && variable("NO_COLOR").is_none();
    let format = match wanted.as_deref() {
        Some("json") => Format::Json,
        None if is_watched => Format::Terminal,
        _ => Format::Text,
    };
    let directives = variable(FILTER_VARIABLE).unwrap_or_else(|| DEFAULT_FILTER.to_owned());
    let chosen = filter_of(&directives);
    let is_filter_wrong = chosen.is_none();
    let filter = chosen.or_else(|| filter_of(DEFAULT_FILTER));
    let output = OUTPUT.get_or_init(|| Output { settings, format });
    let log = Log { output, next_complaint: Mutex::new(Instant::now()) };
    tracing_subscriber::registry().with(filter).with(log).init();
    // The usual hook would write past the cleaning.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!("{panic}\n{}", std::backtrace::Backtrace::capture())
    }));
    if let Some(other) = wanted.filter(|format| !matches!(format.as_str(), "json" | "text")) {
        tracing::warn!("{FORMAT_VARIABLE} is `{other}`. Set it to `text` or `json`.");
    }
    if is_filter_wrong {
        tracing::warn!(
            "{FILTER_VARIABLE} is `{directives}`. Set it to `error`, `warn`, `info`, `debug` or `off`, or like \
             `warn,rillway=debug`."
        );
    }
}

fn filter_of(directives: &str) -> Option<EnvFilter> {
    let directives: Vec<&str> = directives.split(',').map(str::trim).filter(|own| !own.is_empty()).collect();
    // Any other bare word would be taken for a module's name.
    let is_meant = |own: &&str| own.contains('=') || own.parse::<LevelFilter>().is_ok();
    directives.iter().all(is_meant).then_some(())?;
    EnvFilter::try_new(format!("{BASE_FILTER},{}", directives.join(","))).ok()
}

struct Log {
    output: &'static Output,
    next_complaint: Mutex<Instant>,
}

impl<S: Subscriber> Layer<S> for Log {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (mut line, target) = (self.read(event), event.metadata().target());
        let is_complaint = target.starts_with("opentelemetry") && line.level <= Level::WARN;
        if is_complaint && !self.admit_complaint(&mut line) {
            return;
        }
        (self.output.settings.write)(&line.render(self.output.format));
        // An export that logged would export for ever.
        if !is_complaint && (target.starts_with("rillway") || line.level <= Level::WARN) {
            export(&line);
        }
        let watcher = WATCHER.lock().clone().filter(|_| line.level == Level::WARN);
        watcher.inspect(|watcher| watcher(&line));
    }
}

impl Log {
    fn read(&self, event: &Event<'_>) -> Line {
        let (level, is_own) = (*event.metadata().level(), event.metadata().target().starts_with("rillway"));
        let mut line = Line { time: SystemTime::now(), level, message: String::new(), fields: context() };
        let mut details = String::new();
        event.record(&mut EachField(|name: &'static str, text: &str| {
            let text = (self.output.settings.clean)(text);
            match name {
                "message" => line.message = text,
                // Where an event of the `log` crate came from.
                _ if name.starts_with("log.") => {}
                _ if is_own => line.fields.push((name, text)),
                // A collector's may hold its password.
                "url" | "endpoint" => {}
                _ => details += &format!(" {name}={text}"),
            }
        }));
        line.message += if line.message.is_empty() { details.trim_start() } else { &details };
        line
    }

    fn admit_complaint(&self, line: &mut Line) -> bool {
        let mut next = self.next_complaint.lock();
        if Instant::now() < *next {
            return false;
        }
        (*next, line.level) = (Instant::now() + COMPLAINT_INTERVAL, Level::WARN);
        line.message = format!(
            "telemetry is being dropped, and the work goes on. Check the collector and the OTEL_* variables; \
             {FILTER_VARIABLE}=info,opentelemetry=debug says more. {}",
            line.message
        );
        true
    }
}

struct EachField<F>(F);

impl<F: FnMut(&'static str, &str)> Visit for EachField<F> {
    fn record_str(&mut self, field: &Field, value: &str) {
        (self.0)(field.name(), value);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn std::fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

fn export(line: &Line) {
    let Some(logger) = LOGGER.get() else { return };
    let mut record = logger.create_log_record();
    record.set_timestamp(line.time);
    record.set_severity_text(line.level.as_str());
    record.set_severity_number(match line.level {
        Level::ERROR => Severity::Error,
        Level::WARN => Severity::Warn,
        Level::INFO => Severity::Info,
        Level::DEBUG => Severity::Debug,
        Level::TRACE => Severity::Trace,
    });
    record.set_body(line.message.clone().into());
    record.add_attributes(line.fields.iter().cloned());
    logger.emit(record);
}
