//! Changes the characters of strings.

use std::collections::HashMap;

use arrow::datatypes::DataType::{self, Utf8};
use datafusion_common::ScalarValue;
use fancy_regex::Regex;
use rillway_core::{Error, Result};

use super::limits::check_size;
use super::search::parts;
use super::unit::Unit;
use crate::expr::Expr;
use crate::expr::rowwise::{Bytes, Inputs, Long, Text, any_null, build_text};
use crate::functions::{Builtin, Call, builtin, collections};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("char chr", 1..=1, |call| {
        call.map_to_text::<Long>(|code, out| {
            out.extend((code >= 0).then(|| char::from(code as u8)));
            Ok(true)
        })
    }),
    builtin("initcap", 1..=1, |call| rewrite(call, initcap)),
    builtin("lcase lower", 1..=1, |call| {
        call.coerce_all(&[Utf8])?.delegate(datafusion_functions::string::lower(), Utf8)
    }),
    builtin("mask", 1..=5, mask),
    builtin("quote", 1..=1, |call| {
        rewrite(call, |text, out| out.extend(["'", &text.replace('\'', r"\'"), "'"]))
    }),
    builtin("replace", 2..=3, replace),
    builtin("reverse", 1..=1, |call| match call.type_of(0) {
        DataType::List(_) => collections::reverse(call),
        DataType::Binary => Unit::Byte.map::<Bytes>(call, |bytes, out| {
            out.extend(bytes.iter().rev());
            Ok(())
        }),
        _ => rewrite(call, |text, out| out.extend(text.chars().rev())),
    }),
    builtin("soundex", 1..=1, |call| rewrite(call, soundex)),
    builtin("translate", 3..=3, translate),
    builtin("ucase upper", 1..=1, |call| {
        call.coerce_all(&[Utf8])?.delegate(datafusion_functions::string::upper(), Utf8)
    }),
];

fn rewrite(call: Call, write: impl Fn(&str, &mut String) + Send + Sync + 'static) -> Result<Expr> {
    call.map_to_text::<Text>(move |text, out| {
        write(text, out);
        Ok(true)
    })
}

/// Only a space ends a word.
fn initcap(text: &str, out: &mut String) {
    for word in text.split_inclusive(' ') {
        let Some(first) = word.chars().next() else { continue };
        push_title_case(first, out);
        // The whole word is lowered, since a sigma's form depends on the letters around it.
        out.extend(word.to_lowercase().chars().skip(first.to_lowercase().len()));
    }
}

fn push_title_case(c: char, out: &mut String) {
    match c {
        'Ǆ'..='ǆ' => out.push('ǅ'),
        'Ǉ'..='ǉ' => out.push('ǈ'),
        'Ǌ'..='ǌ' => out.push('ǋ'),
        'Ǳ'..='ǳ' => out.push('ǲ'),
        // Georgian has capitals, but starts no word with one.
        '\u{10d0}'..='\u{10ff}' => out.push(c),
        'ŉ' => out.extend(c.to_uppercase()),
        // Greek with an iota beneath.
        '\u{1f80}'..='\u{1faf}' => out.extend(char::from_u32(u32::from(c) | 8)),
        '\u{1fb3}' | '\u{1fbc}' | '\u{1fc3}' | '\u{1fcc}' | '\u{1ff3}' | '\u{1ffc}' => {
            out.extend(char::from_u32(u32::from(c) & !0xf | 0xc));
        }
        _ => {
            let mut capitals = c.to_uppercase();
            out.extend(capitals.next());
            out.extend(capitals.flat_map(char::to_lowercase));
        }
    }
}

fn mask(call: Call) -> Result<Expr> {
    let call = call.or_default(1, "X").or_default(2, "x").or_default(3, "n");
    let mut call = call.or_default(4, ScalarValue::Null).coerce_all(&[Utf8])?;
    let masks = (1..5).map(|index| match call.args[index].constant() {
        Some(ScalarValue::Utf8(None)) => Ok(None),
        Some(ScalarValue::Utf8(Some(mask))) if mask.chars().count() == 1 => Ok(mask.chars().next()),
        _ => Err(call.wants(index, "one constant character, or NULL")),
    });
    let masks = masks.collect::<Result<Vec<_>>>()?;
    let categories =
        [r"\p{Lu}", r"\p{Ll}", r"\p{Nd}"].map(|class| Regex::new(class).map_err(Error::internal));
    let categories = categories.into_iter().collect::<Result<Vec<_>>>()?;
    let category = move |c: char| match c {
        'A'..='Z' => Some(0),
        'a'..='z' => Some(1),
        '0'..='9' => Some(2),
        _ if c.is_ascii() => None,
        _ => categories.iter().position(|class| class.is_match(c.encode_utf8(&mut [0; 4])).unwrap_or(false)),
    };
    call.args.truncate(1);
    rewrite(call, move |text, out| {
        out.extend(text.chars().map(|c| masks[category(c).unwrap_or(3)].unwrap_or(c)))
    })
}

fn replace(call: Call) -> Result<Expr> {
    call.or_default(2, "").map_to_text::<(Text, Text, Text)>(|(text, old, new), out| {
        let mut kept = parts(text, old);
        out.extend(kept.next());
        for part in kept {
            out.extend([new, part]);
            check_size("replace", out.len())?;
        }
        Ok(true)
    })
}

fn soundex(text: &str, out: &mut String) {
    // For A to Z. A vowel, `0`, parts two equal codes; H and W, `-`, do not.
    const CODES: &[u8; 26] = b"0123012-02245501262301-202";
    let code = |byte: u8| match byte.to_ascii_uppercase() {
        letter @ b'A'..=b'Z' => CODES[usize::from(letter - b'A')],
        _ => b'0',
    };
    let Some(first) = text.bytes().next().filter(u8::is_ascii_alphabetic) else { return out.push_str(text) };
    let mut last = code(first);
    let codes = text.bytes().skip(1).map(code).filter(|code| *code != b'-');
    let sounds = codes.filter(|code| std::mem::replace(&mut last, *code) != *code && *code != b'0');
    out.push(char::from(first.to_ascii_uppercase()));
    out.extend(sounds.chain([b'0'; 3]).take(3).map(char::from));
}

fn translate(call: Call) -> Result<Expr> {
    call.coerce_all(&[Utf8])?.kernel(Utf8, |args| {
        let (read, nulls) = (<(Text, Text, Text)>::reader(args), any_null(args));
        let (mut table, mut made_for) = (HashMap::new(), ("", ""));
        build_text(0..args[0].len(), |row, out| {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                return Ok(false);
            }
            let (text, from, to) = read(row);
            if std::mem::replace(&mut made_for, (from, to)) != (from, to) {
                table.clear();
                let mut replacements = to.chars();
                for c in from.chars() {
                    table.entry(c).or_insert(replacements.next());
                }
            }
            out.extend(text.chars().filter_map(|c| table.get(&c).copied().unwrap_or(Some(c))));
            Ok(true)
        })
    })
}
