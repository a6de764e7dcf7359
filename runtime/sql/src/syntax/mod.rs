//! Spark SQL's text, as sqlparser's syntax tree.

mod dialect;
mod forms;
mod precedence;
mod tokens;

use rillway_core::{Error, Result};
use sqlparser::ast;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Span, Token, TokenWithSpan};

use dialect::Spark;
pub use forms::plain_call;

/// With the planner's stack, these keep every walk of a tree from overflowing.
const MOST_BYTES: usize = 1 << 20;
const MOST_TOKENS: usize = 100_000;
const MOST_NESTING: usize = 200;

pub fn parse_query(sql: &str) -> Result<Box<ast::Query>> {
    parse(sql, |parser| parser.parse_query())
}

/// One expression, with its alias if it has one.
pub fn parse_expression(sql: &str) -> Result<ast::SelectItem> {
    parse(sql, |parser| parser.parse_select_item())
}

fn parse<T>(sql: &str, read: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Result<T> {
    let too_long = || {
        Error::invalid(format!("the SQL is longer than 1 MiB or {MOST_TOKENS} tokens. Split it into views."))
    };
    if sql.len() > MOST_BYTES {
        return Err(too_long());
    }
    let tokens = tokens::tokenize(sql).map_err(refusal)?;
    if tokens.len() > MOST_TOKENS {
        return Err(too_long());
    }
    if nesting_of(&tokens) > MOST_NESTING {
        return Err(refusal(ParserError::RecursionLimitExceeded));
    }
    let last = tokens.last().map(|token| token.span.start);
    // The end of the text has no place of its own.
    let refusal = |error| match (error, last) {
        (ParserError::ParserError(message), Some(last)) if message.ends_with("found: EOF") => {
            refusal(ParserError::ParserError(format!("{message} after the token{last}")))
        }
        (error, _) => refusal(error),
    };
    // The parser takes up to three levels for one of the text's.
    let mut parser =
        Parser::new(&Spark).with_recursion_limit(3 * MOST_NESTING + 10).with_tokens_with_locations(tokens);
    let tree = read(&mut parser).map_err(refusal)?;
    while parser.consume_token(&Token::SemiColon) {}
    parser.expect_token(&Token::EOF).map_err(refusal)?;
    Ok(tree)
}

/// Of brackets and CASE. The parser's own count would often show as a syntax error, since it tries alternatives.
fn nesting_of(tokens: &[TokenWithSpan]) -> usize {
    let (mut depth, mut deepest, mut is_member) = (0usize, 0, false);
    for TokenWithSpan { token, .. } in tokens {
        match (token, tokens::keyword_of(token)) {
            (Token::Word(_), _) if is_member => {}
            (Token::LParen | Token::LBracket, _) | (_, Keyword::CASE) => depth += 1,
            (Token::RParen | Token::RBracket, _) | (_, Keyword::END) => depth = depth.saturating_sub(1),
            _ => {}
        }
        (deepest, is_member) = (deepest.max(depth), *token == Token::Period);
    }
    deepest
}

fn refusal(error: ParserError) -> Error {
    Error::invalid(match error {
        ParserError::RecursionLimitExceeded => {
            format!("the SQL is nested more than {MOST_NESTING} deep. Split it into views.")
        }
        ParserError::TokenizerError(message) | ParserError::ParserError(message) => {
            format!("syntax error. {message}")
        }
    })
}

/// Says where in the SQL an error arose.
pub fn located(error: Error, span: Span) -> Error {
    match span.start.line {
        0 => error,
        line => error.at(format_args!("line {line}, column {}", span.start.column)),
    }
}

pub fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{what} is not supported."))
}

pub fn parts_of(name: &ast::ObjectName) -> Vec<&str> {
    name.0.iter().filter_map(|part| Some(part.as_ident()?.value.as_str())).collect()
}
