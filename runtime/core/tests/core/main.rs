#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod key_group;
mod options;
mod row;
mod take;
mod text;
