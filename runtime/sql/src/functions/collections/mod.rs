//! Functions of arrays, maps and structs, and of their JSON and CSV text.

mod access;
mod arguments;
mod formats;
mod generators;
pub mod higher_order;
mod join;
mod json_path;
pub mod lambda;
mod lookup;
mod maps;
mod order;
mod reshape;
mod schema;
mod sequence;
mod sets;
pub mod structs;

pub use access::{member_of, subscript};
pub use reshape::{concat, reverse};

use super::Builtin;

pub(super) const FAMILY: &[&[Builtin]] = &[
    formats::FUNCTIONS,
    generators::FUNCTIONS,
    higher_order::FUNCTIONS,
    join::FUNCTIONS,
    json_path::FUNCTIONS,
    lookup::FUNCTIONS,
    maps::FUNCTIONS,
    order::FUNCTIONS,
    reshape::FUNCTIONS,
    sequence::FUNCTIONS,
    sets::FUNCTIONS,
    structs::FUNCTIONS,
];
