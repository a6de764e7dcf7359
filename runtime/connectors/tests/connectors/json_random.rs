use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType::{self, *};
use arrow::datatypes::{Decimal128Type, Float32Type, Float64Type, Int64Type, TimestampMicrosecondType};
use chrono_tz::Tz;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rillway_connectors::formats::{Decoder, Mode};
use rillway_core::text;
use rillway_core::types::{array, map, timestamp};
use serde_json::{Value, json};

use crate::json_rules::{CASES, every_type};
use crate::support::{decode, decoder, json_rows, schema, structure};

fn random_text(random: &mut StdRng) -> String {
    let alphabet =
        ['a', 'b', 'c', ' ', '"', '\\', '\'', '/', '\n', '\0', '\u{7f}', 'é', '¢', '世', '😀', '{', ','];
    let letters = if random.random_bool(0.6) { 4 } else { alphabet.len() };
    (0..random.random_range(0..40)).map(|_| alphabet[random.random_range(0..letters)]).collect()
}

fn random_type(random: &mut StdRng, depth: u32) -> DataType {
    match random.random_range(0..if depth == 0 { 5 } else { 8 }) {
        0 => Boolean,
        1 => Int32,
        2 => Int64,
        3 => Float64,
        4 => Utf8,
        5 => array(random_type(random, depth - 1)),
        6 => map(Utf8, random_type(random, depth - 1)),
        _ => random_struct(random, depth - 1),
    }
}

fn random_struct(random: &mut StdRng, depth: u32) -> DataType {
    let names: Vec<String> =
        (0..random.random_range(1..6)).map(|index| format!("{}{index}", random_text(random))).collect();
    structure(&names.iter().map(|name| (name.as_str(), random_type(random, depth))).collect::<Vec<_>>())
}

/// A value to write, and what must be read from it.
fn random_value(random: &mut StdRng, kind: &DataType) -> (Value, Value) {
    let same = |value: Value| (value.clone(), value);
    let member = |random: &mut StdRng, kind| {
        if random.random_bool(0.1) { same(Value::Null) } else { random_value(random, kind) }
    };
    match kind {
        Boolean => same(json!(random.random::<bool>())),
        Int32 => same(json!(random.random::<i32>() >> random.random_range(0..32))),
        Int64 => same(json!(random.random::<i64>() >> random.random_range(0..64))),
        Float64 if random.random() => same(json!(f64::from(random.random::<i32>()) / 100.0)),
        Float64 => same(json!(random.random::<f64>() * 10f64.powi(random.random_range(-30..30)))),
        Utf8 => same(json!(random_text(random))),
        List(element) => {
            let (written, read): (Vec<_>, Vec<_>) =
                (0..random.random_range(0..4)).map(|_| member(random, element.data_type())).unzip();
            (written.into(), read.into())
        }
        Map(entry, _) => {
            let Struct(pair) = entry.data_type() else { unreachable!() };
            let (mut written, mut read) = (json!({}), json!({}));
            for _ in 0..random.random_range(0..4) {
                let key = random_text(random);
                (written[&key], read[&key]) = member(random, pair[1].data_type());
            }
            (written, read)
        }
        Struct(fields) => {
            let (mut written, mut read) = (Vec::new(), json!({}));
            for field in fields {
                let (value, expected) = member(random, field.data_type());
                if !value.is_null() || random.random() {
                    written.push((field.name().clone(), value));
                }
                if !expected.is_null() {
                    read[field.name()] = expected;
                }
                if random.random_bool(0.1) {
                    let unused = random_type(random, 1);
                    written.push((random_text(random), random_value(random, &unused).0));
                }
            }
            if random.random_bool(0.2) {
                written.shuffle(random);
            }
            (Value::Object(written.into_iter().collect()), read)
        }
        other => unreachable!("{other}"),
    }
}

#[test]
fn what_serde_json_writes_is_read_and_written_back() {
    for seed in 0..100 {
        let random = &mut StdRng::seed_from_u64(seed);
        let kind = random_struct(random, 2);
        let Struct(fields) = &kind else { unreachable!() };
        let mut decoder = decoder(&arrow::datatypes::Schema::new(fields.clone()), Mode::FailFast, Tz::UTC);
        let (written, expected): (Vec<_>, Vec<_>) = (0..40).map(|_| random_value(random, &kind)).unzip();
        let parsed = |batch| {
            json_rows(&batch).iter().map(|row| serde_json::from_str(row).unwrap()).collect::<Vec<Value>>()
        };

        let (batch, flaws) =
            decode(&mut decoder, written.iter().map(|value| format!("{value}\n")).collect::<String>());
        assert_eq!((parsed(batch), flaws), (expected.clone(), vec![]), "seed {seed}");
        for value in &written {
            assert_eq!(decoder.decode_record(format!("{value:#}").as_bytes()), None, "seed {seed}");
        }
        assert_eq!(parsed(decoder.finish().unwrap()), expected, "seed {seed}");
    }
}

fn mutated(random: &mut StdRng, line: &[u8]) -> Vec<u8> {
    const BYTES: &[u8] = b"{}[]\",:\\ u0123456789.-eEtn\t\0\xc3\xff";
    let mut line = line.to_vec();
    for _ in 0..random.random_range(0..3) {
        let (at, byte) = (random.random_range(0..=line.len()), *BYTES.choose(random).unwrap());
        match random.random_range(0..8) {
            0 => line.truncate(at),
            1..4 => line.insert(at, byte),
            _ => drop(line.splice(at..line.len().min(at + 1), random.random::<bool>().then_some(byte))),
        }
    }
    line
}

#[test]
fn a_damaged_line_never_touches_its_neighbours() {
    let schema = every_type();
    let originals: Vec<&str> = CASES.trim().lines().map(|case| case.split_once(" =>").unwrap().0).collect();
    let mut shared = decoder(&schema, Mode::Permissive, Tz::UTC);
    for seed in 0..40 {
        let random = &mut StdRng::seed_from_u64(seed);
        let lines: Vec<Vec<u8>> = originals.iter().map(|line| mutated(random, line.as_bytes())).collect();
        let (mut expected, mut flawed) = (Vec::new(), 0);
        for line in &lines {
            let (batch, flaws) = decode(&mut decoder(&schema, Mode::Permissive, Tz::UTC), line);
            expected.extend(json_rows(&batch));
            flawed += flaws.len();
        }
        let (batch, flaws) = decode(&mut shared, lines.join(&b'\n'));
        batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
        assert_eq!((json_rows(&batch), flaws.len()), (expected, flawed), "seed {seed}");
    }
}

/// Spells the value of one key: mostly in the usual way, and now and then in one at the edge of it or past that.
fn spelling(random: &mut StdRng, usual: &str, odd_share: f64) -> String {
    const ODD: &str = r#"null true false tru 0 -0 00 01 -1 1. .5 1.50 0.1 1e3 1E-2 1234567 12345678 123456.7 1234.567
        0.000001 2147483648 9223372036854775807 9223372036854775808 99999.99 1.005 NaN "" "7" "a\"b" "\u00e9" "é" 'q'
        [] {} [1,{"a":"}"}] "2024-02-30T00:00:00" "2024-03-10T02:30:00" "2024-03-10T10:20:30.123456789+05:30""#;
    if random.random_bool(odd_share) {
        return (*ODD.split_whitespace().collect::<Vec<_>>().choose(random).unwrap()).to_owned();
    }
    let digits = random.random_range(1..8);
    let number = random.random_range(0..10u64.pow(digits));
    match usual {
        "whole" => number.to_string(),
        "long" => (random.random::<i64>() >> random.random_range(0..64)).to_string(),
        "real" => format!("{}.{:02}", number % 10_000, number % 100),
        "truth" => random.random::<bool>().to_string(),
        "time" => format!(r#""2024-03-10T0{}:59:{:02}.{number}""#, number % 4, number % 60),
        "nested" => format!(r#"{{"a":[{number},"]"]}}"#),
        _ => format!(r#""{}""#, "aé".repeat(random.random_range(0..30))),
    }
}

#[test]
fn lines_of_one_layout_are_read_together_as_each_is_alone() {
    let kinds = [
        ("whole", Int32),
        ("whole", Float64),
        ("long", Int64),
        ("real", Float32),
        ("real", Float64),
        ("real", Decimal128(6, 2)),
        ("truth", Boolean),
        ("time", timestamp()),
        ("text", Utf8),
        ("nested", Null),
    ];
    for seed in 0..120 {
        let random = &mut StdRng::seed_from_u64(seed);
        let keys: Vec<_> = (0..random.random_range(1..8))
            .map(|index| (format!("{}{index}", "k".repeat(index * index)), kinds.choose(random).unwrap()))
            .collect();
        let used = keys.iter().filter(|(_, (_, kind))| *kind != Null && random.random_bool(0.7));
        let fields = used.map(|(key, (_, kind))| (key.as_str(), kind.clone()));
        let schema =
            schema(&fields.chain([("absent", Int64), ("_corrupt_record", Utf8)]).collect::<Vec<_>>());
        let repeated = usize::from(random.random_bool(0.1));
        let (gap, end) = (*["", " "].choose(random).unwrap(), *["\n", "\r\n"].choose(random).unwrap());
        let odd_share = *[0.0, 0.01, 0.05].choose(random).unwrap();
        let line = |_| {
            let member = |(key, (usual, _)): &(String, &(&str, DataType))| {
                format!(r#""{key}":{gap}{}"#, spelling(random, usual, odd_share))
            };
            let line = format!(
                "{{{}}}",
                keys.iter().chain(&keys[..repeated]).map(member).collect::<Vec<_>>().join(&format!(",{gap}"))
            );
            let line =
                if random.random_bool(odd_share) { mutated(random, line.as_bytes()) } else { line.into() };
            // One byte that is no UTF-8 would have every line read alone.
            String::from_utf8_lossy(&line).into_owned() + end
        };
        let lines: Vec<String> = (0..300).map(line).collect();
        let mode = *[Mode::Permissive, Mode::DropMalformed].choose(random).unwrap();
        let fresh = || decoder(&schema, mode, chrono_tz::America::New_York);

        let (mut alone, mut rows, mut causes) = (fresh(), Vec::new(), Vec::new());
        let mut start = 0;
        for line in &lines {
            let (batch, flaws) = decode(&mut alone, line);
            rows.extend(json_rows(&batch));
            causes.extend(flaws.into_iter().map(|flaw| (start + flaw.offset, flaw.cause)));
            start += line.len();
        }
        for mut together in [fresh(), fresh().portable()] {
            let (batch, flaws) = decode(&mut together, lines.concat());
            batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
            assert_eq!(json_rows(&batch), rows, "seed {seed}");
            assert_eq!(
                flaws.into_iter().map(|flaw| (flaw.offset, flaw.cause)).collect::<Vec<_>>(),
                causes,
                "seed {seed}"
            );
        }
    }
}

#[test]
fn every_short_spelling_of_a_number_is_read_among_others_as_it_is_alone() {
    let mut spellings = vec![String::new()];
    for length in 0..5 {
        let longest = Vec::from_iter(spellings.iter().filter(|spelling| spelling.len() == length).cloned());
        spellings.extend(
            longest.iter().flat_map(|start| "09.:".chars().map(move |next| format!("{start}{next}"))),
        );
    }
    // These reach the word's last byte but one.
    spellings.extend(["1234567", "12345.6", "0.00001", "123456.", "1234567."].map(str::to_owned));
    // Two good lines follow each, or the stencil would stand aside.
    let lines = spellings.iter().flat_map(|spelling| ["1", spelling, "23"]);
    let lines = Vec::from_iter(lines.map(|number| format!("{{\"n\":{number}}}\n")));
    for column in [("n", Float64), ("n", Int64), ("other", Int64)] {
        let fresh = || decoder(&schema(std::slice::from_ref(&column)), Mode::DropMalformed, Tz::UTC);
        let mut alone = fresh();
        let rows = Vec::from_iter(lines.iter().flat_map(|line| json_rows(&decode(&mut alone, line).0)));
        for mut together in [fresh(), fresh().portable()] {
            assert_eq!(json_rows(&decode(&mut together, lines.concat()).0), rows, "{column:?}");
        }
    }
}

#[test]
fn the_grammar_is_serde_jsons() {
    let original = br#"{"a":[10,-2.5e3,{"b":"x\n\u00e9y"},[],{}],"c":true,"d":null,"e":0.25,"f":"long enough to fill a block"}"#;
    let random = &mut StdRng::seed_from_u64(0);
    let mut decoders = [schema(&[]), schema(&[("a", array(Utf8)), ("e", Float64), ("f", Utf8)])]
        .map(|schema| decoder(&schema, Mode::DropMalformed, Tz::UTC));
    for _ in 0..20_000 {
        let line = mutated(random, original);
        let valid = str::from_utf8(&line)
            .is_ok_and(|text| serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok());
        for decoder in &mut decoders {
            let accepted =
                decoder.decode_record(&line).is_none_or(|flaw| flaw.cause.starts_with("the field"));
            assert!(accepted == valid || !line.starts_with(b"{"), "{}", line.escape_ascii());
        }
    }
}

#[test]
fn quick_numbers_equal_careful_ones() {
    let random = &mut StdRng::seed_from_u64(0);
    let schema = schema(&[("d", Float64), ("f", Float32), ("l", Int64), ("x", Decimal128(20, 6))]);
    let mut decoder = decoder(&schema, Mode::Permissive, Tz::UTC);
    for _ in 0..10_000 {
        let mut number = (random.random::<i64>() >> random.random_range(0..64)).to_string();
        if random.random_bool(0.7) {
            number.push('.');
            number.extend((0..random.random_range(1..18)).map(|_| random.random_range('0'..='9')));
        }
        let (batch, _) =
            decode(&mut decoder, format!(r#"{{"d":{number},"f":{number},"l":{number},"x":{number}}}"#));
        assert_eq!(batch["d"].as_primitive::<Float64Type>().iter().next().unwrap(), number.parse().ok());
        assert_eq!(batch["f"].as_primitive::<Float32Type>().iter().next().unwrap(), number.parse().ok());
        assert_eq!(batch["l"].as_primitive::<Int64Type>().iter().next().unwrap(), number.parse().ok());
        assert_eq!(
            batch["x"].as_primitive::<Decimal128Type>().iter().next().unwrap(),
            text::parse_decimal(&number, 20, 6)
        );
    }
}

#[test]
fn quick_timestamps_equal_careful_ones() {
    let random = &mut StdRng::seed_from_u64(0);
    // Minutes at or in a change of clocks, one of them by 44.5 minutes.
    let minutes =
        ["2025-03-09T02:30", "2025-11-02 01:30", "1972-01-07T00:44", "2024-02-29T23:59", "0000-01-01T00:00"];
    for zone in [Tz::UTC, Tz::America__New_York, Tz::Africa__Monrovia] {
        let mut decoder = decoder(&schema(&[("ts", timestamp())]), Mode::Permissive, zone);
        for _ in 0..4000 {
            let fraction = ["", ".", ".5", ".123456", ".123456789"].choose(random).unwrap();
            let offset = ["", "", "Z", "+05:30", "-18:00", "+18:01"].choose(random).unwrap();
            let written = format!(
                "{}:{:02}{fraction}{offset}",
                minutes.choose(random).unwrap(),
                random.random_range(0..62)
            );
            let written = String::from_utf8_lossy(&mutated(random, written.as_bytes())).into_owned();
            let (batch, _) = decode(&mut decoder, json!({"ts": written}).to_string());
            let found = batch["ts"].as_primitive::<TimestampMicrosecondType>().iter().next().unwrap();
            assert_eq!(found, text::parse_timestamp(&written, zone), "{written} in {zone}");
        }
    }
}
