//! What recordings cannot show: messages, limits and properties.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use rillway_core::{ErrorKind, Result};
use rillway_sql::batch;

fn run(sql: &str) -> Result<RecordBatch> {
    batch::query(sql, &[], chrono_tz::UTC)
}

fn failure(expression: &str) -> String {
    run(&format!("SELECT {expression}")).unwrap_err().to_string()
}

#[test]
fn an_ansi_error_names_its_twin() {
    for (expression, twin) in [
        ("2147483647 + 1", "try_add"),
        ("-2147483648 - 1", "try_subtract"),
        ("100Y * 2Y", "try_multiply"),
        ("1.5 / 0", "try_divide"),
        ("1 % 0", "try_mod"),
        ("CAST('x' AS INT)", "try_cast"),
        ("CAST(1e30 AS BIGINT)", "try_cast"),
    ] {
        assert!(failure(expression).contains(twin), "{}", failure(expression));
    }
}

#[test]
fn an_overflow_names_the_operation_that_was_written() {
    assert!(failure("abs(-2147483648)").contains("`abs` does not fit in INT. Cast"));
    assert!(failure("-(-2147483647 - 1)").contains("`-` does not fit in INT. Cast"));
}

#[test]
fn an_aggregate_out_of_place_is_the_users_mistake() {
    let error = run("VALUES (max(1))").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidQuery);
    assert!(error.to_string().contains("is an aggregate, which cannot stand"), "{error}");
}

#[test]
fn each_random_call_draws_for_itself_and_an_alias_shares_the_draw() {
    let count = |sql: String| run(&sql).unwrap().column(0).as_primitive::<Int64Type>().value(0);
    let rows = "(SELECT explode(sequence(1, 20)) AS k)";
    for (a, b) in [
        ("uuid()", "uuid()"),
        ("rand()", "rand()"),
        ("rand(1)", "rand(2)"),
        ("shuffle(sequence(1, 30))", "shuffle(sequence(1, 30))"),
    ] {
        for pairs in [
            format!("SELECT {a} a, {b} b FROM {rows} GROUP BY k"),
            format!("SELECT max({a}) a, max({b}) b FROM {rows} GROUP BY k"),
            format!("SELECT {a} a, {b} b FROM {rows} GROUP BY a, b"),
        ] {
            assert_eq!(count(format!("SELECT count_if(a <> b) FROM ({pairs})")), 20, "{pairs}");
        }
    }
    for (is_wrong, query) in [
        ("count(*) <> count(DISTINCT a)", "SELECT floor(rand() * 20) a FROM rows GROUP BY a"),
        ("any(a <> b OR c <> a || a)", "SELECT uuid() a, a b, a || b c FROM rows"),
        ("any(a <> b OR c <> d)", "SELECT shuffle(sequence(1, 30)) a, shuffle(a) c, a b, c d FROM rows"),
        ("any(a <> b)", "SELECT transform(array(k), x -> rand()) a, a b FROM rows"),
        ("count_if(a >= 0.5) > 0", "SELECT rand() a FROM rows GROUP BY k HAVING a < 0.5"),
        ("collect_list(a) <> sort_array(collect_list(a))", "SELECT rand() a FROM rows ORDER BY a LIMIT 19"),
        ("any(n <> 1)", "SELECT floor(rand() * 5) a, count(DISTINCT k * 0) n FROM rows GROUP BY a"),
        ("count_if(a <> 1) > 0", "SELECT avg(if(rand() < 0.5, 1, NULL)) a FROM rows GROUP BY k % 4"),
    ] {
        let query = query.replace("rows", rows);
        assert_eq!(count(format!("SELECT bigint({is_wrong}) FROM ({query})")), 0, "{query}");
    }
}

#[test]
fn a_raised_error_carries_its_message() {
    assert!(failure("raise_error('no ' || 'stock')").contains("no stock"));
    assert!(failure("assert_true(1 > 2)").contains("'(1 > 2)' is not true"));
}

#[test]
fn a_syntax_error_says_where_it_is() {
    assert!(failure("1,\n  'open").contains("Unterminated string at Line: 2, Column: 3"));
    assert!(failure("1 /* open").contains("Unterminated comment"));
}

#[test]
fn doubles_round_as_their_digits_read() {
    for places in [0, 1, 2, 5, 12] {
        // Every other value is as near to a half as a double can be.
        let sql = format!(
            "SELECT count(*), count_if(round(x, {places}) <> double(exact) OR CAST(x AS DECIMAL(38,{places})) <> exact)
             FROM (SELECT x, CAST(string(x) AS DECIMAL(38,{places})) AS exact FROM (
                 SELECT if(k % 2 = 0, randn(1) * pow(10, k % 19 - 4),
                           double(bigint(randn(2) * pow(10, k % 15)) || '5e-{}')) AS x
                 FROM (SELECT explode(sequence(1, 4000)) AS k)))",
            places + 1
        );
        let counts = run(&sql).unwrap();
        assert_eq!([0, 1].map(|index| counts.column(index).as_primitive::<Int64Type>().value(0)), [4000, 0]);
    }
}

#[test]
fn a_failure_under_many_conditions_is_not_tried_again_at_each() {
    let nested = (0..60).fold("1 / (k - 100) > 0".to_owned(), |inner, k| format!("k <> {k} AND ({inner})"));
    let error = run(&format!("SELECT {nested} FROM (SELECT explode(sequence(0, 100)) AS k)")).unwrap_err();
    assert!(error.to_string().contains("DIVIDE_BY_ZERO"), "{error}");
}

#[test]
fn nesting_is_limited_where_the_manual_says() {
    let nested =
        |open: &str, close: &str, depth| format!("SELECT {}1{}", open.repeat(depth), close.repeat(depth));
    for (open, close) in [("(", ")"), ("* FROM (SELECT ", ")"), ("CASE WHEN true THEN ", " END")] {
        run(&nested(open, close, 200)).unwrap();
        assert!(run(&nested(open, close, 201)).unwrap_err().to_string().contains("200 deep"), "{open}");
    }
}

#[test]
fn an_inline_table_needs_no_brackets_and_an_empty_grouping_set_has_its_row() {
    let first = |sql: &str| run(sql).unwrap().column(0).as_primitive::<Int64Type>().value(0);
    assert_eq!(
        first("SELECT sum(a) FROM VALUES (1, 'a'), (2, 'b') AS t(a, b) JOIN VALUES (2), (3) u(a) USING (a)"),
        2
    );
    assert_eq!(first("SELECT count(*) FROM VALUES (1) t(a) WHERE a > 1 GROUP BY GROUPING SETS (())"), 0);
}

#[test]
fn long_chains_are_refused() {
    for link in ["::int", " div 1", " + 1"] {
        assert!(failure(&format!("1{}", link.repeat(20_000))).contains("deep"), "{link}");
    }
}

#[test]
fn any_run_of_tokens_is_computed_or_refused() {
    let pieces: Vec<&str> =
        "1 . e - ' \" ` r x \\ /* */ é ( ) , :: < > >>> ! ~ | cast( trim( struct( extract( as from \
        in like any all not null array int 0.5 BD 'a' * case when end"
            .split(' ')
            .chain([" "; 8])
            .collect();
    let mut state = 7u64;
    let mut piece = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        pieces[(state >> 33) as usize % pieces.len()]
    };
    for length in (1..9).cycle().take(4000) {
        let sql = format!("SELECT {}", (0..length).map(|_| piece()).collect::<String>());
        if let Err(error) = run(&sql) {
            assert_ne!(error.kind(), ErrorKind::Internal, "{sql}: {error}");
        }
    }
}

#[test]
fn a_union_keeps_the_finer_units_of_a_later_interval() {
    let sql =
        "SELECT CAST(i AS STRING) FROM VALUES (INTERVAL 1 DAY), (INTERVAL 36 HOUR) t(i) ORDER BY i DESC";
    assert_eq!(
        run(sql).unwrap().column(0).as_string::<i32>().value(0),
        "INTERVAL '1 12:00:00' DAY TO SECOND"
    );
}

#[test]
fn a_quoted_function_is_the_same_function() {
    let rows = run("SELECT `count`(*) FROM VALUES (1, NULL), (2, 3) t(a, b)").unwrap();
    assert_eq!(rows.column(0).as_primitive::<Int64Type>().value(0), 2);
}
