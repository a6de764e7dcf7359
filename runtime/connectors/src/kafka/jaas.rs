//! Reads the Java client's `sasl.jaas.config`. No error quotes it, since it holds secrets.

use std::iter::Peekable;
use std::str::Chars;

const SHAPE: &str = r#"write it like `org.apache.kafka.common.security.plain.PlainLoginModule required username="u" password="p";`."#;

pub struct Login {
    /// The class's name without its package, which Databricks shades.
    pub module: String,
    pub options: Vec<(String, String)>,
}

pub fn parse(text: &str) -> Result<Login, String> {
    login(&mut text.chars().peekable()).ok_or_else(|| SHAPE.to_owned())
}

fn login(rest: &mut Peekable<Chars>) -> Option<Login> {
    let (class, flag) = (word(rest)?, word(rest)?.to_lowercase());
    ["required", "requisite", "sufficient", "optional"].contains(&flag.as_str()).then_some(())?;
    let mut options = Vec::new();
    while !matches!(after_space(rest), None | Some(';')) {
        let name = word(rest)?;
        after_space(rest);
        rest.next_if_eq(&'=')?;
        options.push((name, word(rest)?));
    }
    rest.next();
    after_space(rest)
        .is_none()
        .then(|| Login { module: class.rsplit('.').next().unwrap_or_default().to_owned(), options })
}

fn after_space(rest: &mut Peekable<Chars>) -> Option<char> {
    while rest.next_if(|next| next.is_whitespace()).is_some() {}
    rest.peek().copied()
}

fn word(rest: &mut Peekable<Chars>) -> Option<String> {
    after_space(rest);
    let Some(quote) = rest.next_if(|next| ['"', '\''].contains(next)) else {
        let bare: String =
            std::iter::from_fn(|| rest.next_if(|next| !next.is_whitespace() && !['=', ';'].contains(next)))
                .collect();
        return (!bare.is_empty()).then_some(bare);
    };
    let mut text = String::new();
    loop {
        text.push(match rest.next()? {
            end if end == quote => return Some(text),
            '\\' => match rest.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            },
            other => other,
        });
    }
}
