use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, Int32Array, RecordBatch, StringArray, UInt32Array};
use arrow::compute::take_record_batch;
use rillway_core::take;

fn batch_with(lengths: [Option<usize>; 6]) -> RecordBatch {
    let texts = lengths.iter().zip("aébçd€".chars());
    let texts: StringArray =
        texts.map(|(length, letter)| Some(letter.to_string().repeat((*length)?))).collect();
    let bytes: BinaryArray =
        lengths.iter().zip(1u8..).map(|(length, byte)| Some(vec![byte; (*length)?])).collect();
    let columns: [ArrayRef; 3] =
        [Arc::new(texts), Arc::new(bytes), Arc::new(Int32Array::from_iter_values(0..6))];
    RecordBatch::try_from_iter(["text", "bytes", "number"].into_iter().zip(columns)).unwrap()
}

#[test]
fn the_rows_are_those_that_arrow_takes() {
    let whole =
        [[0; 6], [1; 6], [9; 6], [40; 6], [3, 9, 9, 9, 9, 9], [31, 32, 33, 0, 1, 2], [1, 1, 70, 1, 1, 1]];
    let with_nulls = [[None; 6], [Some(2), None, Some(35), Some(0), None, Some(2)]];
    for lengths in whole.map(|lengths| lengths.map(Some)).into_iter().chain(with_nulls) {
        let all = batch_with(lengths);
        for batch in [all.slice(1, 5), all] {
            for places in [vec![], vec![4], vec![0, 1, 2, 3, 4], vec![2, 0, 3, 3]] {
                let expected = take_record_batch(&batch, &UInt32Array::from(places.clone())).unwrap();
                let taken = take::rows(&batch, places).unwrap();
                taken.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
                assert_eq!(taken, expected, "{lengths:?}");
            }
        }
    }
}

#[test]
fn rows_with_no_columns_are_counted() {
    let batch = batch_with([Some(1); 6]).project(&[]).unwrap();
    assert_eq!(take::rows(&batch, vec![1, 5]).unwrap().num_rows(), 2);
}
