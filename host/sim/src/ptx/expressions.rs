//! Numbers, and constant expressions over them.

use super::lexer::{Cursor, Token};
use super::{Number, Parsed, refuse};

/// The binary operators, loosest first.
const PRECEDENCE: [&[&str]; 6] = [
    &["|"],
    &["^"],
    &["&"],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/"],
];

pub(super) fn literal(text: &str) -> Option<Number> {
    let integer = |digits: &str, radix| {
        u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok()
    };
    let (prefix, rest) = text.split_at_checked(2).unwrap_or_default();
    Some(match prefix {
        "0x" | "0X" => Number::Integer(integer(rest, 16)?),
        "0b" | "0B" => Number::Integer(integer(rest, 2)?),
        "0f" | "0F" if rest.len() == 8 => Number::Single(integer(rest, 16)? as u32),
        "0d" | "0D" if rest.len() == 16 => Number::Double(f64::from_bits(integer(rest, 16)?)),
        _ if text.contains(['.', 'e', 'E']) => Number::Double(text.parse().ok()?),
        _ => Number::Integer(integer(text, if text.starts_with('0') { 8 } else { 10 })?),
    })
}

impl Cursor<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Number> {
        self.binary(0)
    }

    pub(super) fn integer(&mut self) -> Parsed<u64> {
        let at = self.at;
        match self.expression()? {
            Number::Integer(value) => Ok(value),
            _ => refuse!(at, Invalid, "expected an integer"),
        }
    }

    /// An integer with no operators, for places where an operator would mean something else.
    pub(super) fn plain_integer(&mut self) -> Parsed<u64> {
        match literal(self.text) {
            Some(Number::Integer(value)) => self.advance().map(|_| value),
            _ => self.unexpected("an integer"),
        }
    }

    /// The `+4` or `-4` after a symbol, or 0.
    pub(super) fn offset(&mut self) -> Parsed<i64> {
        Ok(if matches!(self.text, "+" | "-") {
            self.integer()? as i64
        } else {
            0
        })
    }

    fn binary(&mut self, loosest: usize) -> Parsed<Number> {
        let mut left = self.unary()?;
        while self.token == Token::Punctuation
            && let Some(level) =
                (loosest..PRECEDENCE.len()).find(|&at| PRECEDENCE[at].contains(&self.text))
        {
            let (at, operator) = (self.at, self.advance()?);
            let (Number::Integer(a), Number::Integer(b)) = (left, self.binary(level + 1)?) else {
                refuse!(
                    at,
                    Unsupported,
                    "constant expressions over floats are not supported"
                );
            };
            left = Number::Integer(match operator {
                "|" => a | b,
                "^" => a ^ b,
                "&" => a & b,
                "<<" => a.unbounded_shl(b as u32),
                ">>" => (a as i64).unbounded_shr(b as u32) as u64,
                "+" => a.wrapping_add(b),
                "-" => a.wrapping_sub(b),
                "*" => a.wrapping_mul(b),
                _ if b == 0 => refuse!(at, Invalid, "division by zero"),
                _ => (a as i64).wrapping_div(b as i64) as u64,
            });
        }
        Ok(left)
    }

    fn unary(&mut self) -> Parsed<Number> {
        let at = self.at;
        if self.eat("(")? {
            let inner = self.nested(Self::expression)?;
            return self.expect(")").map(|()| inner);
        }
        if matches!(self.text, "+" | "-" | "~" | "!") {
            return Ok(match (self.advance()?, self.nested(Self::unary)?) {
                ("+", number) => number,
                ("-", Number::Integer(value)) => Number::Integer(value.wrapping_neg()),
                ("-", Number::Single(bits)) => Number::Single(bits ^ 1 << 31),
                ("-", Number::Double(value)) => Number::Double(-value),
                ("~", Number::Integer(value)) => Number::Integer(!value),
                (_, Number::Integer(value)) => Number::Integer(u64::from(value == 0)),
                (operator, _) => refuse!(at, Invalid, "`{operator}` needs an integer"),
            });
        }
        match literal(self.text).filter(|_| self.token == Token::Number) {
            Some(number) => self.advance().map(|_| number),
            None => self.unexpected("a number that fits 64 bits"),
        }
    }
}
