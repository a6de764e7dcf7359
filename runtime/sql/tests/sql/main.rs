#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod collections;
mod comparing;
mod ddl;
mod dialect;
mod planning;
mod recorded;
mod registry;
mod support;
mod text;
