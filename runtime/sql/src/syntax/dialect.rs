//! sqlparser's Spark dialect, with what it lacks.

use sqlparser::ast::{CastKind, Expr, Interval, UnaryOperator, Value};
use sqlparser::dialect::{Dialect, Precedence, SparkSqlDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::forms;
use super::precedence::{PREDICATE, SHIFT, SUM, UNARY};
use super::tokens::keyword_of;
use crate::expr::MOST_DEPTH;

const INTERVAL_UNITS: [&str; 9] =
    ["year", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond"];

#[derive(Debug)]
pub struct Spark;

macro_rules! supported {
    ($($feature:ident),* $(,)?) => {
        $(fn $feature(&self) -> bool { true })*
    };
}

impl Dialect for Spark {
    supported!(
        supports_bang_not_operator,
        supports_bitwise_shift_operators,
        supports_comment_optimizer_hint,
        supports_cte_without_as,
        supports_filter_during_aggregation,
        supports_group_by_expr,
        supports_group_by_with_modifier,
        supports_lambda_functions,
        supports_left_associative_joins_without_parens,
        supports_order_by_all,
        supports_select_item_multi_column_alias,
        supports_select_wildcard_except,
        supports_values_as_table_factor,
        supports_window_function_null_treatment_arg,
    );

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '`'
    }

    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_'
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        match parser.peek_tokens() {
            // The sign belongs to the literal, so that -2147483648 is an INT.
            [Token::Minus, Token::Number(digits, _)] => {
                let span = parser.next_token().span.union(&parser.next_token().span);
                Some(Ok(Expr::Value(Value::Number(format!("-{digits}"), false).with_span(span))))
            }
            [Token::Tilde, _] => {
                parser.advance_token();
                let operand = parser.parse_subexpr(UNARY).map(Box::new);
                Some(operand.map(|expr| Expr::UnaryOp { op: UnaryOperator::BitwiseNot, expr }))
            }
            // sqlparser expects a subquery after NOT EXISTS, and it may be the function.
            [Token::Word(not), Token::Word(next)]
                if [not.keyword, next.keyword] == [Keyword::NOT, Keyword::EXISTS]
                    && !forms::starts_query(&parser.peek_nth_token_ref(3).token) =>
            {
                parser.advance_token();
                let operand = parser.parse_subexpr(self.prec_value(Precedence::UnaryNot)).map(Box::new);
                Some(operand.map(|expr| Expr::UnaryOp { op: UnaryOperator::Not, expr }))
            }
            [Token::Word(word), _] if word.keyword == Keyword::INTERVAL => Some(parse_interval(parser)),
            [Token::Word(word), Token::LParen] if word.quote_style.is_none() => forms::call(parser, word),
            [Token::Word(word), Token::SingleQuotedString(text)] => {
                forms::typed_literal(parser, &word, text).map(Ok)
            }
            _ => None,
        }
    }

    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        precedence: u8,
    ) -> Option<Result<Expr, ParserError>> {
        // These two copy their left side, which would take long in a chain that is too deep anyway.
        if (parser.peek_token_ref().token == Token::DoubleColon || parser.peek_keyword(Keyword::DIV))
            && is_too_deep(left)
        {
            return Some(Err(ParserError::RecursionLimitExceeded));
        }
        if parser.consume_token(&Token::DoubleColon) {
            return Some(forms::cast_to_next_type(parser, CastKind::DoubleColon, left.clone()));
        }
        SparkSqlDialect.parse_infix(parser, left, precedence)
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        match parser.peek_token_ref().token {
            Token::StringConcat => Some(Ok(SUM)),
            // `x NOT NULL` is other dialects' spelling.
            Token::Word(_)
                if [0, 1].map(|ahead| keyword_of(&parser.peek_nth_token_ref(ahead).token))
                    == [Keyword::NOT, Keyword::NULL] =>
            {
                Some(Ok(0))
            }
            Token::ShiftLeft | Token::ShiftRight | Token::CustomBinaryOperator(_) => Some(Ok(SHIFT)),
            _ => None,
        }
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            Precedence::Between | Precedence::Like | Precedence::Is => PREDICATE,
            other => SparkSqlDialect.prec_value(other),
        }
    }
}

fn is_too_deep(chain: &Expr) -> bool {
    let mut links = std::iter::successors(Some(chain), |link| match link {
        Expr::BinaryOp { left: inner, .. } | Expr::Cast { expr: inner, .. } => Some(&**inner),
        _ => None,
    });
    links.nth(MOST_DEPTH as usize).is_some()
}

/// Gathers any spelling of an interval into one string, such as `1 hour 30 minutes`.
fn parse_interval(parser: &mut Parser) -> Result<Expr, ParserError> {
    let keyword = parser.next_token();
    let is_unit = |token: &Token| {
        matches!(token, Token::Word(word) if word.quote_style.is_none()
            && INTERVAL_UNITS.contains(&word.value.to_lowercase().trim_end_matches('s')))
    };
    let mut words = Vec::new();
    loop {
        let (amount, length) = match parser.peek_tokens() {
            [Token::SingleQuotedString(text), _] if words.is_empty() => (text, 1),
            [Token::Number(text, _) | Token::SingleQuotedString(text), unit] if is_unit(&unit) => (text, 1),
            [
                sign @ (Token::Minus | Token::Plus),
                Token::Number(text, _) | Token::SingleQuotedString(text),
            ] if is_unit(&parser.peek_nth_token(2).token) => (format!("{sign}{text}"), 2),
            _ => break,
        };
        (0..length).for_each(|_| parser.advance_token());
        words.push(amount);
        if !is_unit(&parser.peek_token_ref().token) {
            break;
        }
        words.push(parser.next_token().to_string());
        if parser.parse_keyword(Keyword::TO) {
            words.extend(["TO".to_owned(), parser.next_token().to_string()]);
            break;
        }
    }
    Ok(match keyword.token {
        // Not a literal, so a column of that name.
        Token::Word(word) if words.is_empty() => Expr::Identifier(word.into_ident(keyword.span)),
        _ => Expr::Interval(Interval {
            value: Box::new(Expr::Value(Value::SingleQuotedString(words.join(" ")).with_span(keyword.span))),
            leading_field: None,
            leading_precision: None,
            last_field: None,
            fractional_seconds_precision: None,
        }),
    })
}
