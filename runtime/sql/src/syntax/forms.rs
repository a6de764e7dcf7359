//! Calls and literals that have a grammar of their own, such as `TRIM(BOTH 'x' FROM s)`.

use sqlparser::ast::{
    CastKind, DataType, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList,
    FunctionArguments, Ident, ObjectName, TrimWhereField, TypedString, Value,
};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Word};

use super::precedence::PREDICATE;

type Parsed<T = Expr> = Result<T, ParserError>;

const LITERAL_TYPES: [&str; 4] = ["DATE", "TIMESTAMP", "TIMESTAMP_LTZ", "TIMESTAMP_NTZ"];
const INTERVAL_FIELDS: [&str; 7] = ["YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND", "TO"];

/// The parser stands before `word (`. None if that is an ordinary call.
pub fn call(parser: &mut Parser, word: Word) -> Option<Parsed> {
    let inside: fn(&mut Parser, Ident) -> Parsed = match word.value.to_uppercase().as_str() {
        "CAST" => |parser, _| cast(parser, CastKind::Cast),
        "TRY_CAST" => |parser, _| cast(parser, CastKind::TryCast),
        "EXISTS" if !starts_query(&parser.peek_nth_token_ref(2).token) => |parser, name| {
            let first = parser.parse_expr()?;
            with_more_arguments(parser, name, vec![first])
        },
        "EXTRACT" => extract,
        "OVERLAY" => |parser, name| worded(parser, name, &[Keyword::PLACING, Keyword::FROM, Keyword::FOR]),
        "POSITION" => position,
        "STRUCT" => |parser, _| structure(parser),
        "SUBSTR" | "SUBSTRING" => |parser, name| worded(parser, name, &[Keyword::FROM, Keyword::FOR]),
        "TRIM" => trim,
        _ => return None,
    };
    let name = word.into_ident(parser.next_token().span);
    parser.advance_token();
    Some(inside(parser, name).and_then(|call| parser.expect_token(&Token::RParen).map(|_| call)))
}

/// The parser stands before `word 'text'`.
pub fn typed_literal(parser: &mut Parser, word: &Word, text: String) -> Option<Expr> {
    is_among(word, &LITERAL_TYPES).then(|| {
        let span = parser.next_token().span.union(&parser.next_token().span);
        Expr::TypedString(TypedString {
            data_type: type_spelled(word.value.clone()),
            value: Value::SingleQuotedString(text).with_span(span),
            uses_odbc_syntax: false,
        })
    })
}

fn is_among(word: &Word, words: &[&str]) -> bool {
    word.quote_style.is_none() && words.iter().any(|known| known.eq_ignore_ascii_case(&word.value))
}

pub fn starts_query(token: &Token) -> bool {
    matches!(token, Token::Word(word) if is_among(word, &["SELECT", "WITH", "VALUES", "FROM"]))
}

fn type_spelled(text: String) -> DataType {
    DataType::Custom(ObjectName::from(vec![Ident::new(text)]), Vec::new())
}

fn cast(parser: &mut Parser, kind: CastKind) -> Parsed {
    let value = parser.parse_expr()?;
    parser.expect_keyword_is(Keyword::AS)?;
    cast_to_next_type(parser, kind, value)
}

/// The type is only gathered here. It is read by the same code as a manifest's `schema`.
pub fn cast_to_next_type(parser: &mut Parser, kind: CastKind, value: Expr) -> Parsed {
    let first = parser.next_token();
    let Token::Word(word) = &first.token else { return parser.expected("a type", first) };
    let mut text = word.value.clone();
    if is_among(word, &["INTERVAL"]) {
        while matches!(&parser.peek_token_ref().token, Token::Word(word) if is_among(word, &INTERVAL_FIELDS))
        {
            text += &format!(" {}", parser.next_token());
        }
    }
    let has_parts = match parser.peek_token_ref().token {
        Token::Lt | Token::Neq => is_among(word, &["ARRAY", "MAP", "STRUCT"]),
        ref other => *other == Token::LParen,
    };
    let mut depth = 0;
    while has_parts && parser.peek_token_ref().token != Token::EOF {
        let spelled = match parser.next_token().token {
            Token::Word(word) if word.quote_style.is_some() => {
                format!(" `{}`", word.value.replace('`', "``"))
            }
            Token::Word(word) => format!(" {word}"),
            Token::SingleQuotedString(_) => " ''".to_owned(),
            other => {
                let symbol = other.to_string();
                depth +=
                    symbol.matches(['<', '(']).count() as i64 - symbol.matches(['>', ')']).count() as i64;
                symbol
            }
        };
        text += &spelled;
        if depth <= 0 {
            break;
        }
    }
    Ok(Expr::Cast { kind, expr: Box::new(value), data_type: type_spelled(text), format: None })
}

/// An ordinary call, of `args` and of those that follow after commas.
fn with_more_arguments(parser: &mut Parser, name: Ident, mut args: Vec<Expr>) -> Parsed {
    while parser.consume_token(&Token::Comma) {
        args.push(parser.parse_expr()?);
    }
    let args = args.into_iter().map(|arg| FunctionArg::Unnamed(FunctionArgExpr::Expr(arg))).collect();
    Ok(plain_call(ObjectName::from(vec![name]), args))
}

/// A call with no clauses.
pub fn plain_call(name: ObjectName, args: Vec<FunctionArg>) -> Expr {
    let list = FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() };
    Expr::Function(Function {
        name,
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(list),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// A call in which `words` may stand for the commas.
fn worded(parser: &mut Parser, name: Ident, words: &[Keyword]) -> Parsed {
    let mut args = vec![parser.parse_expr()?];
    for word in words {
        if !parser.parse_keyword(*word) {
            break;
        }
        args.push(parser.parse_expr()?);
    }
    with_more_arguments(parser, name, args)
}

fn extract(parser: &mut Parser, name: Ident) -> Parsed {
    match parser.peek_tokens() {
        [Token::Word(field), Token::Word(from)] if from.keyword == Keyword::FROM => {
            let span = parser.next_token().span;
            parser.advance_token();
            let field = Expr::Value(Value::SingleQuotedString(field.value).with_span(span));
            let source = parser.parse_expr()?;
            with_more_arguments(parser, name, vec![field, source])
        }
        _ => worded(parser, name, &[Keyword::FROM]),
    }
}

fn position(parser: &mut Parser, mut name: Ident) -> Parsed {
    let mut args = vec![parser.parse_subexpr(PREDICATE)?];
    if parser.parse_keyword(Keyword::IN) {
        "locate".clone_into(&mut name.value);
        args.push(parser.parse_expr()?);
    }
    with_more_arguments(parser, name, args)
}

fn structure(parser: &mut Parser) -> Parsed {
    let member = |parser: &mut Parser| {
        let value = parser.parse_wildcard_expr()?;
        // AS is optional.
        if parser.parse_keyword(Keyword::AS) || matches!(parser.peek_token_ref().token, Token::Word(_)) {
            return Ok(Expr::Named { expr: Box::new(value), name: parser.parse_identifier()? });
        }
        Ok(value)
    };
    Ok(Expr::Struct { values: parser.parse_comma_separated0(member, Token::RParen)?, fields: Vec::new() })
}

fn trim(parser: &mut Parser, name: Ident) -> Parsed {
    let side = match parser.parse_one_of_keywords(&[Keyword::BOTH, Keyword::LEADING, Keyword::TRAILING]) {
        Some(Keyword::LEADING) => Some(TrimWhereField::Leading),
        Some(Keyword::TRAILING) => Some(TrimWhereField::Trailing),
        other => other.map(|_| TrimWhereField::Both),
    };
    let mut characters = None;
    if !parser.parse_keyword(Keyword::FROM) {
        let first = parser.parse_expr()?;
        if side.is_none() && !parser.peek_keyword(Keyword::FROM) {
            return with_more_arguments(parser, name, vec![first]);
        }
        parser.expect_keyword_is(Keyword::FROM)?;
        characters = Some(Box::new(first));
    }
    let expr = Box::new(parser.parse_expr()?);
    Ok(Expr::Trim { trim_where: side, trim_what: characters, expr, trim_characters: None })
}
