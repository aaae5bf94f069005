//! A JSON deserializer for the common case, which spends next to nothing on unwanted values.
//!
//! Most of an entry is `managedFields` and pod specs that nobody reads. serde_json checks them byte
//! by byte; this passes over them with `scan`. It gives up on anything wrong or unusual, and
//! serde_json then has the last word.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::scan;

/// The name under which a newtype asks for its value's JSON text.
pub const RAW: &str = "stallwatch::Raw";

/// Below serde_json's own limit, so that it decides what is too deep.
const DEPTH_LIMIT: u8 = 100;

pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, serde_json::Error> {
    parse_common(json).or_else(|GaveUp| serde_json::from_str(json))
}

#[inline]
pub fn parse_common<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, GaveUp> {
    let mut parser = Parser { json, at: 0, depth: 0 };
    let value = T::deserialize(&mut parser);
    if parser.peek().is_ok() { Err(GaveUp) } else { value }
}

#[derive(Debug, thiserror::Error)]
#[error("the JSON is wrong or unusual")]
pub struct GaveUp;

impl de::Error for GaveUp {
    fn custom<T: fmt::Display>(_message: T) -> Self {
        Self
    }
}

struct Parser<'de> {
    json: &'de str,
    at: usize,
    depth: u8,
}

impl<'de> Parser<'de> {
    /// Moves to the next byte that is not white space.
    #[inline(always)]
    fn peek(&mut self) -> Result<u8, GaveUp> {
        loop {
            match *self.json.as_bytes().get(self.at).ok_or(GaveUp)? {
                byte @ b'!'.. => return Ok(byte),
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                control => return Ok(control),
            }
        }
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Result<(), GaveUp> {
        if self.json.as_bytes().get(self.at) != Some(&byte) && self.peek()? != byte {
            return Err(GaveUp);
        }
        self.at += 1;
        Ok(())
    }

    #[inline(always)]
    fn take_until(&mut self, end: usize) -> Result<&'de str, GaveUp> {
        let start = std::mem::replace(&mut self.at, end);
        self.json.get(start..end).ok_or(GaveUp)
    }

    /// Reads the string whose opening quote has been passed.
    #[inline(always)]
    fn string<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, GaveUp> {
        let stop = scan::string_stop(self.json.as_bytes(), self.at).ok_or(GaveUp)?;
        if self.json.as_bytes().get(stop) != Some(&b'"') {
            return visitor.visit_string(self.escaped_string(stop)?);
        }
        let text = self.take_until(stop)?;
        self.at += 1;
        visitor.visit_borrowed_str(text)
    }

    #[cold]
    fn escaped_string(&mut self, first_escape: usize) -> Result<String, GaveUp> {
        let end = scan::string_end(self.json.as_bytes(), first_escape).ok_or(GaveUp)?;
        self.at -= 1;
        serde_json::from_str(self.take_until(end)?).map_err(|_| GaveUp)
    }

    /// The text of a number, `true`, `false` or `null`, or of whatever stands in their place.
    fn word(&mut self) -> Result<&'de str, GaveUp> {
        let rest = self.json.as_bytes().get(self.at..).ok_or(GaveUp)?;
        let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        self.take_until(self.at + rest.iter().take_while(in_word).count())
    }

    fn scalar<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, GaveUp> {
        match self.word()? {
            "null" => visitor.visit_unit(),
            "true" => visitor.visit_bool(true),
            "false" => visitor.visit_bool(false),
            word => {
                let number: serde_json::Number = word.parse().map_err(|_| GaveUp)?;
                number.deserialize_any(visitor).map_err(|_| GaveUp)
            }
        }
    }

    #[inline]
    fn skip(&mut self) -> Result<(), GaveUp> {
        let json = self.json.as_bytes();
        self.at = match self.peek()? {
            b'"' => scan::string_end(json, self.at + 1).ok_or(GaveUp)?,
            b'{' | b'[' => scan::container_end(json, self.at).ok_or(GaveUp)?,
            _ => return self.scalar(de::IgnoredAny).map(drop),
        };
        Ok(())
    }

    #[inline(always)]
    fn items(&mut self, close: u8) -> Result<Items<'_, 'de>, GaveUp> {
        if self.depth == DEPTH_LIMIT {
            return Err(GaveUp);
        }
        (self.at, self.depth) = (self.at + 1, self.depth + 1);
        Ok(Items { parser: self, close, first: true })
    }

    #[inline(always)]
    fn leave(&mut self, close: u8) -> Result<(), GaveUp> {
        self.depth -= 1;
        self.expect(close)
    }

    #[inline(always)]
    fn object<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, GaveUp> {
        let value = visitor.visit_map(self.items(b'}')?);
        self.leave(b'}')?;
        value
    }

    fn array<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, GaveUp> {
        let value = visitor.visit_seq(self.items(b']')?);
        self.leave(b']')?;
        value
    }
}

impl<'de> Deserializer<'de> for &mut Parser<'de> {
    type Error = GaveUp;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, GaveUp> {
        match self.peek()? {
            b'"' => {
                self.at += 1;
                self.string(visitor)
            }
            b'{' => self.object(visitor),
            b'[' => self.array(visitor),
            _ => self.scalar(visitor),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, GaveUp> {
        if self.peek()? == b'{' { self.object(visitor) } else { Err(GaveUp) }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, GaveUp> {
        if self.peek()? != b'n' {
            return visitor.visit_some(self);
        }
        if self.word()? == "null" { visitor.visit_none() } else { Err(GaveUp) }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, GaveUp> {
        if name != RAW {
            return visitor.visit_newtype_struct(self);
        }
        self.peek()?;
        let start = self.at;
        self.skip()?;
        visitor.visit_borrowed_str(self.json.get(start..self.at).ok_or(GaveUp)?)
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, GaveUp> {
        self.skip()?;
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map enum identifier
    }
}

/// The items of an array, or the fields of an object.
struct Items<'p, 'de> {
    parser: &'p mut Parser<'de>,
    close: u8,
    first: bool,
}

impl Items<'_, '_> {
    #[inline(always)]
    fn has_next(&mut self) -> Result<bool, GaveUp> {
        let byte = self.parser.peek()?;
        if byte == self.close {
            return Ok(false);
        }
        if !std::mem::take(&mut self.first) {
            self.parser.expect(b',')?;
        }
        Ok(true)
    }
}

impl<'de> SeqAccess<'de> for Items<'_, 'de> {
    type Error = GaveUp;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, GaveUp> {
        if self.has_next()? { seed.deserialize(&mut *self.parser).map(Some) } else { Ok(None) }
    }
}

impl<'de> MapAccess<'de> for Items<'_, 'de> {
    type Error = GaveUp;

    #[inline(always)]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, GaveUp> {
        if !self.has_next()? {
            return Ok(None);
        }
        self.parser.expect(b'"')?;
        seed.deserialize(Key(self.parser)).map(Some)
    }

    #[inline(always)]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, GaveUp> {
        self.parser.expect(b':')?;
        seed.deserialize(&mut *self.parser)
    }
}

/// A key whose opening quote has been passed.
struct Key<'p, 'de>(&'p mut Parser<'de>);

impl<'de> Deserializer<'de> for Key<'_, 'de> {
    type Error = GaveUp;

    #[inline(always)]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, GaveUp> {
        self.0.string(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier
        ignored_any
    }
}
