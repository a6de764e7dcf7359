use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use rillway_core::{ErrorKind, row, types};

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Each has a value and then a null.
fn samples() -> Vec<(ArrayRef, &'static str)> {
    let second_null = || Some(vec![true, false].into());
    let ints: ArrayRef = Arc::new(Int32Array::from(vec![Some(1), None]));
    let entries = StructArray::from(vec![
        (
            Arc::new(arrow::datatypes::Field::new("key", DataType::Utf8, false)),
            Arc::new(StringArray::from(vec!["a", "b"])) as ArrayRef,
        ),
        (types::field("value", DataType::Int32), ints.clone()),
    ]);
    let DataType::Map(entry, _) = types::map(DataType::Utf8, DataType::Int32) else { unreachable!() };
    vec![
        (Arc::new(BooleanArray::from(vec![Some(true), None])), "0101"),
        (Arc::new(Int8Array::from(vec![Some(-1), None])), "017f"),
        (Arc::new(Int16Array::from(vec![Some(258), None])), "018102"),
        (ints.clone(), "0180000001"),
        (Arc::new(Int64Array::from(vec![Some(-2), None])), "017ffffffffffffffe"),
        (Arc::new(Float32Array::from(vec![Some(1.0), None])), "01bf800000"),
        (Arc::new(Float64Array::from(vec![Some(-2.0), None])), "014000000000000000"),
        (
            Arc::new(Decimal128Array::from(vec![Some(-1), None]).with_data_type(DataType::Decimal128(5, 2))),
            "017fffffffffffffffffffffffffffffff",
        ),
        (Arc::new(Date32Array::from(vec![Some(3), None])), "0180000003"),
        (
            Arc::new(TimestampMicrosecondArray::from(vec![Some(5), None]).with_data_type(types::timestamp())),
            "018000000000000005",
        ),
        (Arc::new(StringArray::from(vec![Some("é"), None])), "0102c3a9"),
        (Arc::new(BinaryArray::from(vec![Some(&[0u8][..]), None])), "010100"),
        (
            Arc::new(StructArray::new(
                vec![types::field("a", DataType::Int32)].into(),
                vec![ints.clone()],
                second_null(),
            )),
            "010180000001",
        ),
        (
            Arc::new(ListArray::new(
                types::field("element", DataType::Int32),
                OffsetBuffer::from_lengths([2, 0]),
                ints,
                second_null(),
            )),
            "0102018000000102",
        ),
        (
            Arc::new(MapArray::new(entry, OffsetBuffer::from_lengths([2, 0]), entries, second_null(), false)),
            "01020101016101800000010101016202",
        ),
    ]
}

/// Checkpoints hold these bytes. If this fails, the change has made every user's state unreadable.
#[test]
fn the_bytes_never_change() {
    for (array, expected) in samples() {
        let rows = row::encode_keys(std::slice::from_ref(&array), 2).unwrap();
        assert_eq!([hex(rows.value(0)), hex(rows.value(1))], [expected, "02"], "{}", array.data_type());
    }
}

#[test]
fn rows_decode_to_what_was_encoded_also_from_a_slice() {
    for (offset, rows) in [(0, 2), (1, 1), (0, 1)] {
        let mut columns: Vec<ArrayRef> =
            samples().into_iter().map(|(array, _)| array.slice(offset, rows)).collect();
        columns.push(Arc::new(NullArray::new(rows)));
        let types: Vec<DataType> = columns.iter().map(|column| column.data_type().clone()).collect();
        let encoded = row::encode_values(&columns, rows).unwrap();
        assert_eq!(row::decode(&types, encoded.iter().flatten()).unwrap(), columns);
    }
}

#[test]
fn equal_doubles_are_one_key_but_stay_apart_as_values() {
    let doubles: [ArrayRef; 1] = [Arc::new(Float64Array::from(vec![0.0, -0.0, f64::NAN, -f64::NAN]))];
    let (keys, values) = (row::encode_keys(&doubles, 4).unwrap(), row::encode_values(&doubles, 4).unwrap());
    assert_eq!((keys.value(0), keys.value(2)), (keys.value(1), keys.value(3)));
    assert_ne!(values.value(0), values.value(1));
}

#[test]
fn keys_sort_by_their_leading_time_with_nulls_last() {
    let times = [Some(i64::MIN), Some(-1), Some(0), Some(256), Some(i64::MAX), None];
    let keys =
        row::encode_keys(&[Arc::new(TimestampMicrosecondArray::from(times.to_vec()))], times.len()).unwrap();
    assert!(keys.iter().is_sorted());
    assert_eq!(keys.iter().flatten().map(row::leading_time).collect::<Vec<_>>(), times);
    assert_eq!(keys.value(3), row::time_prefix(256));
}

#[test]
fn a_row_of_other_types_is_refused() {
    for bytes in [&[][..], &[1, 0], &[3], &[1, 0, 0, 0, 0, 0]] {
        assert_eq!(
            row::decode(&[DataType::Int32], [bytes]).unwrap_err().kind(),
            ErrorKind::DamagedCheckpoint
        );
    }
}

#[test]
fn rows_are_listed_by_width_only_if_all_have_it() {
    let rows = BinaryArray::from_iter_values(["a", "bc", "de", "fgh"]);
    assert_eq!(row::each_of_width::<2>(&rows.slice(1, 2)), Some(&[*b"bc", *b"de"][..]));
    assert_eq!(row::each_of_width::<1>(&rows.slice(1, 2)), None);
    // These are two bytes long on average.
    assert_eq!(row::each_of_width::<2>(&rows), None);
    assert_eq!(row::each_of_width::<2>(&rows.slice(1, 3)), None);
}
