//! The Python package, as a worker gets it. So nothing of Rillway's need be installed, and versions cannot differ.

use std::collections::BTreeMap;

macro_rules! sources {
    ($($module:literal)*) => {
        [$((concat!("rillway/", $module, ".py"), include_str!(concat!("../rillway/", $module, ".py")))),*]
    };
}

/// One line of Python that starts a worker.
pub fn boot_line() -> String {
    let sources = BTreeMap::from(sources!(
        "__init__" "_calls" "_codec" "_ddl" "_output" "_pyspark" "_unrolled" "_variable" "_visit"
        "async_state" "handle" "listener" "processor" "row" "state" "testing" "types"
        "_worker/__init__" "_worker/boot" "_worker/columns" "_worker/failures" "_worker/functions" "_worker/link"
        "_worker/listening" "_worker/loading" "_worker/main" "_worker/one_by_one" "_worker/packed" "_worker/processing"
        "_worker/requests" "_worker/sinks" "_worker/together" "_worker/waiting"
    ));
    // An object of strings is written the same in JSON and in Python.
    format!(
        "sources = {}; exec(sources['rillway/_worker/boot.py']); boot(sources)\n",
        serde_json::json!(sources)
    )
}
