//! The Kubernetes Events that a change of status is worth.

use rillway_crds::status::StreamingQueryStatus;

/// Steps that every start goes through.
const ROUTINE: [&str; 7] = [
    "StartingDriver",
    "Planning",
    "WaitingForSlots",
    "Starting",
    "WaitingForDriver",
    "DriverEnding",
    "CopyingFiles",
];
const NORMAL: [&str; 6] =
    ["Running", "Suspending", "Suspended", "Completed", "HandingOver", "StoppingOldDriver"];
/// In the message about an edit, it comes before the cause.
pub const OLD_RUN_DOWN: &str = "The old run is down: ";
/// The API server takes no longer note.
const MOST_NOTE_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub is_warning: bool,
    pub reason: String,
    pub note: String,
}

pub fn between(old: &StreamingQueryStatus, new: &StreamingQueryStatus) -> Vec<Notice> {
    let failure = new.last_failure.as_ref().filter(|_| new.last_failure != old.last_failure);
    let failure = failure.map(|failure| notice(&failure.reason, &failure.message));
    let change = new.conditions.first().filter(|ready| {
        let is_new = old.conditions.first().is_none_or(|old| {
            old.reason != ready.reason
                || (old.observed_generation != ready.observed_generation && old.message != ready.message)
        });
        is_new && !ROUTINE.contains(&ready.reason.as_str())
    });
    let change = change.map(|ready| notice(&ready.reason, &ready.message));
    let outage = outage_in(new).filter(|cause| outage_in(old) != Some(cause));
    failure.into_iter().chain(change).chain(outage.map(|cause| notice("OldRunDown", cause))).collect()
}

pub fn is_trouble(reason: &str) -> bool {
    !ROUTINE.contains(&reason) && !NORMAL.contains(&reason)
}

fn outage_in(status: &StreamingQueryStatus) -> Option<&str> {
    Some(status.conditions.first()?.message.split_once(OLD_RUN_DOWN)?.1)
}

fn notice(reason: &str, message: &str) -> Notice {
    let note = message[..message.floor_char_boundary(MOST_NOTE_BYTES)].to_owned();
    Notice { is_warning: !NORMAL.contains(&reason), reason: reason.to_owned(), note }
}
