//! Reads objects into the columns of a row or a struct.

use arrow::array::ArrayRef;
use arrow::datatypes::Fields;
use chrono_tz::Tz;
use rillway_core::{Result, types};

use super::column::Column;
use super::keys::{END, Keys};
use super::parser::{Parsed, Parser};
use crate::formats::TimeFormats;

pub struct Object {
    members: Vec<Member>,
    keys: Keys,
    rows: usize,
    /// Counts the objects begun. Unlike `rows`, it never goes back.
    serial: u64,
}

struct Member {
    column: Column,
    /// The serial of the last object that had this key.
    seen_in: u64,
}

impl Object {
    /// `prefix` goes before the members' names in messages.
    pub fn new(fields: &Fields, prefix: &str, zone: Tz, times: &TimeFormats) -> Result<Self> {
        let members = fields.iter().map(|field| {
            let path = format!("{prefix}{}", types::quoted(field.name()));
            Ok(Member { column: Column::new(field.data_type(), path, zone, times)?, seen_in: 0 })
        });
        let keys = Keys::new(fields.iter().map(|field| field.name().as_str()));
        Ok(Self { members: members.collect::<Result<_>>()?, keys, rows: 0, serial: 0 })
    }

    /// Adds a row, from just after the opening brace. After an error the caller truncates.
    pub fn read(&mut self, parser: &mut Parser, mut at: usize) -> Parsed {
        self.serial += 1;
        let (bytes, serial) = (parser.bytes(), self.serial);
        let (mut slot, mut missing) = (self.keys.start, self.members.len());
        loop {
            (slot, at) = self.keys.next(parser, slot, at)?;
            at = match self.members.get_mut(slot) {
                Some(member) if member.seen_in != serial => {
                    member.seen_in = serial;
                    missing -= 1;
                    match member.column.read_quickly(bytes, at) {
                        Some(end) => end,
                        None => member.read_or_null(parser, at)?,
                    }
                }
                Some(member) => member.read_again(parser, at, self.rows)?,
                None if slot == END => break,
                None => parser.skip_value(at)?,
            };
        }
        if missing > 0 {
            for member in self.members.iter_mut().filter(|member| member.seen_in != serial) {
                member.column.push_null();
            }
        }
        self.rows += 1;
        Ok(at)
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn width(&self) -> usize {
        self.members.len()
    }

    pub fn column_of(&mut self, key: &str, parser: &mut Parser) -> Option<usize> {
        Some(self.keys.slot_of(key.as_bytes(), parser)).filter(|slot| *slot < self.members.len())
    }

    pub fn column(&mut self, index: usize) -> &mut Column {
        &mut self.members[index].column
    }

    /// The caller has added as many values to every column.
    pub fn count_rows(&mut self, rows: usize) {
        self.rows += rows;
    }

    pub fn push_nulls(&mut self) {
        self.members.iter_mut().for_each(|member| member.column.push_null());
        self.rows += 1;
    }

    pub fn truncate(&mut self, rows: usize) {
        self.members.iter_mut().for_each(|member| member.column.truncate(rows));
        self.rows = rows;
    }

    pub fn finish(&mut self) -> Result<Vec<ArrayRef>> {
        self.rows = 0;
        self.members.iter_mut().map(|member| member.column.finish()).collect()
    }
}

impl Member {
    #[inline(never)]
    fn read_or_null(&mut self, parser: &mut Parser, at: usize) -> Parsed {
        let (stored, end) = self.column.read(parser, at)?;
        if !stored {
            self.column.push_null();
        }
        Ok(end)
    }

    /// Of a key's values, the last that fits wins.
    #[cold]
    fn read_again(&mut self, parser: &mut Parser, at: usize, row: usize) -> Parsed {
        let (stored, end) = self.column.read(parser, at)?;
        if stored {
            self.column.truncate(row);
            self.column.read(parser, at)?;
        }
        Ok(end)
    }
}
