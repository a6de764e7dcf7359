//! Runs users' Python code in worker processes, so the engine links no interpreter. The workers' side is in
//! `rillway/_worker`, which the program carries within it.
//!
//! A task's functions and sinks share one worker, and each processor has its own. A worker ends with its thread.

mod code;
mod frame;
mod function;
mod process;
mod processor;
mod rows;
mod sources;
mod task;
mod worker;

pub use code::{Code, Role, Setting};
pub use function::PythonFunction;
pub use processor::PythonProcessor;
pub use task::{TaskScope, inspect, request};
