//! Measures the JSON decoder alone, on one core, beside Arrow's.
//!
//! `cargo run --release --example decode_speed`. With `--json` it prints rows a second as JSON.

use std::error::Error;
use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::datatypes::{DataType, Schema};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rillway_connectors::formats::json::{JsonDecoder, JsonOptions};
use rillway_connectors::formats::{Decoder, Mode};
use rillway_core::{CHUNK_ROWS, text, types};

const SHAPES: [&str; 7] = ["plain", "sparse", "escaped", "shuffled", "nested", "nested-unused", "wide"];
const WIDE_EXTRA_COLUMNS: usize = 95;
const CHUNKS: usize = 4;
/// As a file is read.
const BLOCK_BYTES: usize = 128 << 10;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    let mut all = serde_json::Map::new();
    eprintln!("{:<14}{:>12}{:>12}{:>12}{:>12}", "million/s", "lines", "portable", "messages", "arrow-json");
    for shape in SHAPES {
        let [lines, portable, messages, arrow] = measure(shape)?;
        eprintln!(
            "{shape:<14}{}",
            [lines, portable, messages, arrow].map(|rate| format!("{:>12.2}", rate / 1e6)).concat()
        );
        let rates = serde_json::json!({"lines": lines, "portable": portable, "messages": messages, "arrow_json": arrow});
        all.insert(shape.to_owned(), rates);
    }
    if std::env::args().any(|argument| argument == "--json") {
        println!("{}", serde_json::Value::Object(all));
    }
    Ok(())
}

fn measure(shape: &str) -> Outcome<[f64; 4]> {
    let (schema, chunks) = (Arc::new(schema_of(shape)), generate(shape));
    // The plain rows' rates are the limits beside the benchmark's.
    let time = Duration::from_secs(if shape == "plain" { 5 } else { 1 });
    let columns: Vec<usize> = (0..schema.fields().len()).collect();
    let decoder = || JsonDecoder::new(&schema, &columns, &JsonOptions::new(Mode::FailFast, chrono_tz::UTC));
    let blocks: Vec<Vec<String>> = chunks.iter().map(|lines| blocks_of(lines)).collect();
    let by_lines = |mut decoder: JsonDecoder| {
        rate(&blocks, time, |blocks| {
            blocks.iter().try_for_each(|block| decoder.decode_lines(block.as_bytes(), &mut |_| Ok(())))?;
            Ok(black_box(decoder.finish()?).num_rows())
        })
    };
    let mut of_messages = decoder()?;
    let messages = rate(&chunks, time, |lines| {
        lines.iter().for_each(|message| drop(of_messages.decode_record(message.as_bytes())));
        Ok(black_box(of_messages.finish()?).num_rows())
    })?;
    let mut peer =
        arrow::json::ReaderBuilder::new(schema.clone()).with_batch_size(CHUNK_ROWS).build_decoder()?;
    let arrow = rate(&blocks, time, |blocks| {
        blocks.iter().try_for_each(|block| peer.decode(block.as_bytes()).map(drop))?;
        Ok(black_box(peer.flush()?).map_or(0, |batch| batch.num_rows()))
    })?;
    Ok([by_lines(decoder()?)?, by_lines(decoder()?.portable())?, messages, arrow])
}

fn schema_of(shape: &str) -> Schema {
    let mut fields = vec![
        types::field("ts", types::timestamp()),
        types::field("user_id", DataType::Int64),
        types::field("page", DataType::Utf8),
        types::field("country", DataType::Utf8),
        types::field("amount", DataType::Float64),
    ];
    match shape {
        "nested" => {
            let members = [
                ("os", DataType::Utf8),
                ("screen", types::array(DataType::Int64)),
                ("bot", DataType::Boolean),
            ];
            let members = members.into_iter().map(|(name, data_type)| types::field(name, data_type));
            fields.push(types::field("device", DataType::Struct(members.collect())));
        }
        "wide" => fields.extend((0..WIDE_EXTRA_COLUMNS).map(|index| {
            types::field(
                format!("field_{index}"),
                if index % 2 == 0 { DataType::Int64 } else { DataType::Utf8 },
            )
        })),
        _ => {}
    }
    Schema::new(fields)
}

fn generate(shape: &str) -> Vec<Vec<String>> {
    let mut random = StdRng::seed_from_u64(1);
    let mut line = |row: usize| {
        let slash = if shape == "escaped" { "\\/" } else { "/" };
        let mut members = vec![
            format!(
                r#""ts":"{}""#,
                text::iso_millis(1_704_067_200_000 + row as i64 / 10).trim_end_matches('Z')
            ),
            format!(r#""user_id":{}"#, random.random_range(0..1_000_000)),
            format!(r#""page":"{slash}item{slash}{}""#, random.random_range(0..1000)),
            format!(r#""country":"c{}""#, random.random_range(0..20)),
            format!(r#""amount":{:?}"#, f64::from(random.random_range(0..10_000)) / 100.0),
        ];
        match shape {
            "sparse" => members.retain(|_| random.random_bool(0.9)),
            "shuffled" => members.shuffle(&mut random),
            "nested" | "nested-unused" => {
                members.insert(2, format!(r#""device":{{"os":"linux","screen":[{row},1080],"bot":false}}"#))
            }
            "wide" => members.extend((0..WIDE_EXTRA_COLUMNS).map(|index| {
                let quote = if index % 2 == 0 { "" } else { "\"" };
                format!(r#""field_{index}":{quote}{}{quote}"#, random.random_range(0..100_000))
            })),
            _ => {}
        }
        format!("{{{}}}", members.join(","))
    };
    (0..CHUNKS).map(|chunk| (chunk * CHUNK_ROWS..(chunk + 1) * CHUNK_ROWS).map(&mut line).collect()).collect()
}

fn blocks_of(lines: &[String]) -> Vec<String> {
    lines.chunks(BLOCK_BYTES / lines[0].len()).map(|lines| lines.join("\n") + "\n").collect()
}

fn rate<T>(chunks: &[T], time: Duration, mut decode: impl FnMut(&T) -> Outcome<usize>) -> Outcome<f64> {
    let (started, mut rows) = (Instant::now(), 0);
    while started.elapsed() < time {
        rows += chunks.iter().map(&mut decode).sum::<Outcome<usize>>()?;
    }
    Ok(rows as f64 / started.elapsed().as_secs_f64())
}
