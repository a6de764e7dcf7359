use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::DataType::*;
use arrow::datatypes::{Schema, SchemaRef};
use chrono_tz::Tz;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rillway_connectors::formats::csv::{CsvDecoder, CsvOptions, CsvWriteOptions, CsvWriter};
use rillway_connectors::formats::{Decoder, Fate, Flaw, Mode};
use rillway_core::types;
use serde_json::{Value, json};

use crate::support::*;

fn csv(schema: &Schema, columns: &[usize], map: Value) -> CsvDecoder {
    let options = CsvOptions::new(Mode::Permissive, Tz::UTC).with(&options("options", map)).unwrap();
    CsvDecoder::new(schema, columns, &options).unwrap()
}

fn whole(schema: &Schema, map: Value) -> CsvDecoder {
    csv(schema, &Vec::from_iter(0..schema.fields().len()), map)
}

fn read(decoder: &mut CsvDecoder, text: &str) -> (Vec<String>, Vec<Flaw>) {
    decoder.begin_file("a.csv", true);
    let (batch, flaws) = decode(decoder, text);
    (json_rows(&batch), flaws)
}

fn strings() -> SchemaRef {
    schema(&[("a", Utf8), ("b", Utf8), ("c", Utf8), ("d", Utf8)])
}

/// Each line of the file is a random record, and Spark 4.3's fields for it under each of these options. It has no
/// record with `"\` or the like of `" a"` after an opening quote, which Spark garbles in other ways than we do,
/// and none with a blank last field after one, which Spark may trim to an empty string instead of a null.
#[test]
fn quotes_and_escapes_are_read_as_in_spark() {
    let trim = json!({"ignoreLeadingWhiteSpace": true, "ignoreTrailingWhiteSpace": true});
    let mut wrong = Vec::new();
    for (index, map) in [json!({}), json!({"escape": "\""}), trim].into_iter().enumerate() {
        let mut decoder = whole(&strings(), merged(map, json!({"nullValue": "N"})));
        for line in include_str!("csv_quoting.jsonl").lines() {
            let recorded: Value = serde_json::from_str(line).unwrap();
            decoder.decode_record(recorded[0].as_str().unwrap().as_bytes());
            let batch = decoder.finish().unwrap();
            let ours: Value = batch
                .columns()
                .iter()
                .map(|column| column.as_string::<i32>().iter().next().unwrap())
                .collect();
            if ours != recorded[index + 1] {
                wrong.push(format!(
                    "options {index}: {} gave {ours}, not {}",
                    recorded[0],
                    recorded[index + 1]
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn values_fit_their_types_as_in_spark() {
    for (data_type, text, expected) in [
        (Int32, "+1", Some("1")),
        (Int32, " 1", None),
        (Int32, "1.0", None),
        (Int8, "128", None),
        (Float64, " 1.5 ", Some("1.5")),
        (Float64, "Inf", Some("\"Infinity\"")),
        (Float64, "inf", None),
        (Float32, "1d", Some("1.0")),
        (Boolean, "TRUE", Some("true")),
        (Boolean, "1", None),
        (Date32, "2025-1-1", Some("\"2025-01-01\"")),
        (Decimal128(9, 1), "\"1,000.55\"", Some("1000.6")),
        (Decimal128(9, 1), " 1.5", None),
        (types::timestamp(), "2025-01-01 10:00:00+01:00", Some("\"2025-01-01T09:00:00.000Z\"")),
        (types::timestamp(), "1748772000", None),
    ] {
        let (rows, flaws) = read(&mut whole(&schema(&[("v", data_type)]), json!({})), text);
        assert_eq!(rows, [expected.map_or("{}".to_owned(), |value| format!("{{\"v\":{value}}}"))], "{text}");
        assert_eq!(flaws.len(), usize::from(expected.is_none()), "{text}");
    }
}

#[test]
fn options_change_what_a_record_means() {
    let columns = schema(&[("a", Utf8), ("b", Float64), ("c", Date32)]);
    let map = json!({
        "sep": "||", "quote": "'", "comment": "#", "nullValue": "NA", "emptyValue": "none", "nanValue": "?",
        "dateFormat": "dd/MM/yyyy",
    });
    let (rows, flaws) =
        read(&mut whole(&columns, map), "# note\n'x||y'||?||03/02/2025\r\n \n''||NA||\na|b||1||NA");
    assert_eq!(
        rows,
        [r#"{"a":"x||y","b":"NaN","c":"2025-02-03"}"#, r#"{"a":"none"}"#, r#"{"a":"a|b","b":1.0}"#]
    );
    assert_eq!(flaws, []);
}

#[test]
fn infinities_and_local_times_may_be_spelled_otherwise() {
    let columns = schema(&[("a", Float64), ("b", Float32), ("c", types::timestamp_ntz())]);
    let map = json!({
        "positiveInf": "up", "negativeInf": "down", "timestampNTZFormat": "dd/MM/yyyy HH:mm",
        "timeZone": "Asia/Tokyo",
    });
    let (rows, flaws) = read(&mut whole(&columns, map), "up,down,03/02/2025 04:05");
    assert_eq!(rows, [r#"{"a":"Infinity","b":"-Infinity","c":"2025-02-03T04:05:00.000"}"#]);
    assert_eq!(flaws, []);
}

#[test]
fn ragged_records_are_malformed_only_if_every_column_is_read_but_are_always_counted() {
    let columns = schema(&[("a", Int32), ("b", Utf8), ("c", Utf8)]);
    let (text, map) = ("1,a\n2,b,c\n3,b,c,d\n", json!({"mode": "DROPMALFORMED"}));
    for (used, rows, fate) in [(&[0, 1, 2][..], 1, Fate::Dropped), (&[1], 3, Fate::Tolerated)] {
        let (kept, flaws) = read(&mut csv(&columns, used, map.clone()), text);
        assert_eq!(kept.len(), rows);
        assert_eq!(
            flaws.iter().map(|flaw| (flaw.offset, flaw.fate)).collect::<Vec<_>>(),
            [(0, fate), (10, fate)]
        );
    }
}

#[test]
fn a_likely_misreading_names_the_option_that_mends_it() {
    let columns = schema(&[("id", Int32), ("name", Utf8), ("day", Date32)]);
    for (header, text, advice) in [
        (true, "ID,Name,DAY\n1,a,2025-01-01", ""),
        (true, "id;name;day\n1;a;2025-01-01", "`sep: \";\"`"),
        (false, "1\ta\t2025-01-01", "`sep: \"\\t\"`"),
        (false, "id,name,day\n1,a,2025-01-01", "`header`"),
        (true, "Sales\n\nid,name,day\n1,a,2025-01-01", "`skipRows: 2`"),
        (true, "name,id,day\n1,2,2025-01-01", "by position"),
        (false, "1,a,01/02/2025", "`dateFormat`"),
        (false, "1,a,45670", "count of days"),
        (false, ",,", "only separators"),
        (false, " 1,a,2025-01-01", "`ignoreLeadingWhiteSpace`"),
        (false, "NULL,a,2025-01-01", "`nullValue`"),
        (false, "1,\"a \"\"b\"\" c\",2025-01-01", "`escape: '\"'`"),
        (false, "1,\"a\nb\",2025-01-01", "`multiLine`"),
    ] {
        let mut decoder = whole(&columns, json!({"header": header}));
        let flaws = read(&mut decoder, text).1;
        let said: String =
            decoder.take_advice().into_iter().chain(flaws.into_iter().map(|flaw| flaw.cause)).collect();
        assert!(said.contains(advice) && said.is_empty() == advice.is_empty(), "{text}: {said}");
    }
}

#[test]
fn a_decimal_comma_is_pointed_out() {
    let columns = schema(&[("price", Decimal128(9, 2))]);
    for (text, doubtful) in
        [("1,5", true), ("1.200,250", true), ("0,125", true), ("1,200", false), ("1,200.5", false)]
    {
        let (mut csv, mut json) =
            (whole(&columns, json!({"sep": ";"})), decoder(&columns, Mode::FailFast, Tz::UTC));
        assert_eq!(csv.decode_record(text.as_bytes()), None);
        assert_eq!(json.decode_record(json!({"price": text}).to_string().as_bytes()), None);
        assert_eq!(
            (csv.take_advice().is_some(), json.take_advice().is_some()),
            (doubtful, doubtful),
            "{text}"
        );
    }
}

fn written(batch: &RecordBatch, map: Value) -> Vec<String> {
    let options = CsvWriteOptions::new(&options("options", map), Tz::UTC).unwrap();
    let writer = CsvWriter::new(batch, &options).unwrap();
    let row = |row| {
        let mut text = String::new();
        writer.write_row(row, &mut text);
        text
    };
    (0..batch.num_rows()).map(row).collect()
}

#[test]
fn rows_are_written_as_in_spark() {
    let texts = batch(
        &strings(),
        r##"{"a":" x ","b":"","d":"a\"b"}
{"a":"#a","b":"a\\b","c":"a\\,\"b","d":"#a"}"##,
    );
    assert_eq!(written(&texts, json!({})), [r#"x,"",,"a\"b""#, r##""#a",a\b,"a\\,\"b",#a"##]);
    assert_eq!(written(&texts, json!({"quoteAll": true, "escape": "\""}))[0], r#""x","","","a""b""#);
    assert_eq!(written(&texts, json!({"escapeQuotes": false}))[0], r#"x,"",,a"b"#);
    let local = batch(&schema(&[("a", types::timestamp_ntz())]), r#"{"a":"2025-02-03 04:05:00"}"#);
    let map = json!({"timestampNTZFormat": "d.M.yyyy HH:mm", "timeZone": "Asia/Tokyo"});
    assert_eq!(written(&local, map), ["3.2.2025 04:05"]);
    let others =
        schema(&[("a", Float64), ("b", types::timestamp()), ("c", types::array(Int32)), ("d", Date32)]);
    let others = batch(&others, r#"{"a":1e10,"b":"2025-01-01 10:00:00","c":[1,null],"d":"2025-02-03"}"#);
    assert_eq!(
        written(&others, json!({"dateFormat": "d.M.yyyy"})),
        [r#"1.0E10,2025-01-01T10:00:00.000Z,"[1,]",3.2.2025"#]
    );
}

#[test]
fn random_bytes_under_random_options_give_a_row_or_a_flaw_and_never_a_panic() {
    let pieces: [&[u8]; 22] = [
        b",",
        b",",
        b";",
        b"||",
        b"\"",
        b"\"",
        b"'",
        b"\\",
        b" ",
        b"\t",
        b"\r",
        b"\n",
        b"\0",
        b"1",
        b"-",
        b"e999",
        b".",
        b"2025-01-01",
        b"a",
        "é".as_bytes(),
        "世".as_bytes(),
        b"\xff",
    ];
    let kinds =
        [Utf8, Utf8, Binary, Int8, Int64, Float32, Boolean, Decimal128(5, 2), Date32, types::timestamp()];
    let mut random = StdRng::seed_from_u64(7);
    for _ in 0..300 {
        let mut pick = |choices: &[&'static str]| *choices.choose(&mut random).unwrap();
        let map = json!({
            "sep": pick(&[",", ";", "||", "\\t", " ", "é", "\\\\"]),
            "quote": pick(&["\"", "'", ""]),
            "escape": pick(&["\\", "\"", "", ","]),
            "mode": pick(&["PERMISSIVE", "DROPMALFORMED", "FAILFAST"]),
            "multiLine": pick(&["true", "false"]),
            "ignoreLeadingWhiteSpace": pick(&["true", "false"]),
            "ignoreTrailingWhiteSpace": pick(&["true", "false"]),
        });
        let mut kind = || kinds.choose(&mut random).unwrap().clone();
        let columns = schema(&[("a", kind()), ("_corrupt_record", Utf8), ("b", kind()), ("c", kind())]);
        let used: Vec<usize> = (0..4).filter(|_| random.random_bool(0.7)).collect();
        let (mut decoder, mut kept) = (csv(&columns, &used, map), 0);
        for _ in 0..50 {
            let length = random.random_range(0..14);
            let record: Vec<u8> =
                (0..length).flat_map(|_| pieces.choose(&mut random).unwrap().to_vec()).collect();
            let fate = decoder.decode_record(&record).map(|flaw| flaw.fate);
            kept += usize::from(!matches!(fate, Some(Fate::Dropped | Fate::Refused)));
        }
        let batch = decoder.finish().unwrap();
        assert_eq!((batch.num_rows(), batch.num_columns()), (kept, used.len()));
        batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
    }
}
