//! Writes the log. Each message that `ZEPI_LOG` selects is one line on stderr. UR's logger callback
//! gets the messages up to the level that it asked for.
//!
//! The formatting layers of `tracing-subscriber` keep thread-local buffers, and panic when a call
//! arrives after those are destroyed. So this module has its own subscriber, which keeps no state.

use std::collections::VecDeque;
use std::fmt::{Debug, Write as _};
use std::io::Write as _;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, RwLock};

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber, span};
use tracing_subscriber::filter::Targets;
use zepi_core::{Error, ErrorKind, trace};

use crate::front_end::FrontEnd;
use crate::guard::guard;

type Callback = Arc<dyn Fn(Level, &str) + Send + Sync>;

/// The caller's logger callback, and its level.
static LISTENER: RwLock<(Option<Callback>, LevelFilter)> = RwLock::new((None, LevelFilter::OFF));

// Set while the callback runs, so that the calls which it makes are not logged to it.
thread_local!(static LISTENING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });

/// Messages for the callback. Most are written under a lock, so they are delivered when a call of
/// [`logged`] is about to return. If there is no call for long, the oldest ones are dropped.
static UNDELIVERED: Mutex<VecDeque<(Level, String)>> = Mutex::new(VecDeque::new());
const MOST_UNDELIVERED: usize = 1 << 16;

fn undelivered() -> MutexGuard<'static, VecDeque<(Level, String)>> {
    UNDELIVERED.lock().unwrap_or_else(PoisonError::into_inner)
}

fn deliver() {
    if let (Some(callback), _) = listener()
        && !LISTENING.replace(true)
    {
        let messages = std::mem::take(&mut *undelivered());
        messages
            .iter()
            .for_each(|(level, line)| callback(*level, line));
        LISTENING.set(false);
        update_may_log();
    }
}

fn listener() -> (Option<Callback>, LevelFilter) {
    match LISTENER
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .clone()
    {
        (None, _) => (None, LevelFilter::OFF),
        set => set,
    }
}

fn change_listener(change: impl FnOnce(&mut (Option<Callback>, LevelFilter))) {
    start_log();
    change(&mut LISTENER.write().unwrap_or_else(PoisonError::into_inner));
    tracing::callsite::rebuild_interest_cache();
    update_may_log();
}

/// Sets the logger callback. It runs at the end of an entry point, with no lock held.
pub fn set_log_listener(callback: impl Fn(Level, &str) + Send + Sync + 'static) {
    change_listener(|listener| listener.0 = Some(Arc::new(callback)));
}

/// Sets the level of the logger callback. With `None`, the callback gets no message.
pub fn set_listener_level(level: Option<Level>) {
    change_listener(|listener| listener.1 = level.into());
}

/// The subscriber, with the filter for stderr.
struct Log(Targets);

impl Log {
    fn prints(&self, metadata: &Metadata) -> bool {
        self.0.would_enable(metadata.target(), metadata.level())
    }
}

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata) -> bool {
        self.prints(metadata) || *metadata.level() <= listener().1
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        let levels = self.0.iter().map(|(_, level)| level);
        levels
            .chain(self.0.default_level())
            .chain([listener().1])
            .max()
    }

    fn event(&self, event: &Event) {
        let mut line = format!(
            "{} {}:",
            event.metadata().level(),
            event.metadata().target()
        );
        event.record(&mut |_: &Field, value: &dyn Debug| _ = write!(line, " {value:?}"));
        // A message stays on one line, whatever the caller's text contains.
        let mut line = zepi_findings::printable(&line);
        let level = *event.metadata().level();
        if level <= listener().1 && !LISTENING.get() {
            let mut undelivered = undelivered();
            if undelivered.len() == MOST_UNDELIVERED {
                undelivered.pop_front();
            }
            undelivered.push_back((level, line.clone()));
            MAY_LOG.store(true, Relaxed);
        }
        if self.prints(event.metadata()) {
            line.push('\n');
            _ = std::io::stderr().write_all(line.as_bytes());
        }
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}

fn parse_filter(text: &str) -> Result<Targets, String> {
    let text = match zepi_settings::parse_switch(text) {
        Some(true) => "trace",
        Some(false) => "off",
        None => text,
    };
    let directives: Vec<_> = text
        .split(',')
        .map(str::trim)
        .filter(|directive| !directive.is_empty())
        .collect();
    let targets: Targets = directives
        .join(",")
        .parse()
        .map_err(|error| format!("{error}"))?;
    // A misspelt level would be parsed as a target, and nothing would be logged.
    match targets
        .iter()
        .find(|(target, _)| !target.starts_with("zepi"))
    {
        Some((target, _)) => Err(format!(
            "{target:?} is no level (error, warn, info, debug, trace) and no target (zepi…)"
        )),
        None => Ok(targets),
    }
}

fn start_log() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        _ = tracing::subscriber::set_global_default(Log(filter()));
        update_may_log();
    });
}

/// Returns the filter that the environment variables ask for.
fn filter() -> Targets {
    let asked = zepi_settings::text("ZEPI_LOG");
    let asked = asked.or_else(|| zepi_core::settings().log_calls.then(|| "trace".into()));
    let parse = |text: String| {
        let complain = |why: &String| {
            _ = writeln!(
                std::io::stderr(),
                "zepi: ZEPI_LOG={text:?} is ignored: {why}"
            )
        };
        parse_filter(&text).inspect_err(complain).ok()
    };
    asked.and_then(parse).unwrap_or_default()
}

/// This is true until the first call has read the environment variables. After that, it says
/// whether calls are logged or traced, or a message has yet to be delivered.
static MAY_LOG: AtomicBool = AtomicBool::new(true);

fn update_may_log() {
    let traced = trace::start();
    // libsycl always sets a callback for warnings, and that must not slow down every call.
    let logged = listener().1 >= Level::DEBUG || tracing::level_enabled!(Level::TRACE);
    let undelivered = undelivered();
    MAY_LOG.store(traced || logged || !undelivered.is_empty(), Relaxed);
}

/// Whether an entry point must go through [`logged`].
#[inline]
pub fn may_log() -> bool {
    MAY_LOG.load(Relaxed)
}

/// The body of an entry point that is not supported.
pub fn refuse<F: FrontEnd>(name: &'static str) -> F::Status {
    let refusal = || {
        guard::<F, ()>(name, || {
            Err(Error::new(
                ErrorKind::Unsupported,
                "zepi does not support this",
            ))
        })
    };
    logged::<F>(name, &refusal, &|_| Vec::new())
}

/// Runs `call`, and logs and traces it if that is enabled. `arguments` returns the text of the
/// call's arguments, and is passed whether the call succeeded.
pub fn logged<F: FrontEnd>(
    name: &'static str,
    call: &dyn Fn() -> F::Status,
    arguments: &dyn Fn(bool) -> Vec<String>,
) -> F::Status {
    start_log();
    zepi_trace::recorder().inspect(|recorder| recorder.begin_call(name));
    let status = call();
    if let Some(recorder) = zepi_trace::recorder() {
        recorder.end_call((status != F::SUCCESS).then(|| F::status_name(status)));
    }
    trace::after_call();
    tracing::trace!(target: "zepi::api", "{name}({}) -> {}", arguments(status == F::SUCCESS).join(", "), F::status_name(status));
    deliver();
    status
}

#[cfg(test)]
mod tests {
    use super::{Level, parse_filter};

    #[test]
    fn a_filter_picks_levels_by_target() {
        let filter = parse_filter(" WARN , zepi::ze=trace ").unwrap();
        assert!(filter.would_enable("zepi::ze", &Level::TRACE));
        assert!(!filter.would_enable("zepi::api", &Level::DEBUG));
    }

    #[test]
    fn a_misspelt_level_is_named() {
        assert!(
            parse_filter("tarce")
                .unwrap_err()
                .contains("\"tarce\" is no level")
        );
    }
}
