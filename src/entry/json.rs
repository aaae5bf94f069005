//! A JSON reader for the common case, which spends next to nothing on unwanted values.
//!
//! Most of an entry is `managedFields` and pod specs that nobody reads. serde_json checks them byte
//! by byte, and builds each struct on the stack before it moves it. This passes over them with
//! `scan`, and fills structs where they stand. It gives up on anything wrong or unusual, and
//! serde_json then has the last word.
//!
//! Each step takes the unread text and returns what it leaves, or `None` to give up. That keeps the
//! position in registers. The steps for a text and a skipped field are never inlined: with a copy
//! for each field, one entry runs through more code than the instruction cache holds.

use std::borrow::Cow;

use serde::Deserialize;

use super::scan;

/// Below serde_json's own limit, so that it decides what is too deep.
const DEPTH_LIMIT: u8 = 100;

/// What can be read into its default value. It must come out as serde_json would have it.
pub(crate) trait Fill<'a> {
    /// `depth` is the number of objects and lists that the value lies in.
    fn fill(&mut self, json: &'a str, depth: u8) -> Option<&'a str>;
}

pub(crate) trait Parse<'a>: Fill<'a> + Deserialize<'a> + Default {}

impl<'a, T: Fill<'a> + Deserialize<'a> + Default> Parse<'a> for T {}

/// Declares structs that both readers know, with each field's key. Any field may be absent.
///
/// Other keys are passed over. Those after `..` are in nearly every such object, and a known key is
/// passed sooner than one whose end must be searched for.
macro_rules! objects {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident<'a> {$(
            $(#[$field_attribute:meta])*
            $key:literal => $field_visibility:vis $field:ident: $type:ty,
        )* $(.. $($usual_key:literal),+)?}
    )*) => {$(
        #[derive(Default, serde::Deserialize)]
        #[serde(default, bound(deserialize = "'de: 'a"))]
        $(#[$attribute])*
        $visibility struct $name<'a> {$(
            $(#[$field_attribute])*
            #[serde(rename = $key)]
            $field_visibility $field: $type,
        )*}

        impl<'a> $crate::entry::json::Fill<'a> for $name<'a> {
            fn fill(&mut self, json: &'a str, depth: u8) -> Option<&'a str> {
                use $crate::entry::json as reader;
                #[allow(non_camel_case_types)]
                enum Field { $($field,)* }
                // A bit for each that has been read: serde_json refuses a repeated key.
                let mut read = 0_u32;
                reader::items(json, *b"{}", depth, |json| {
                    let (field, value) = $(
                        if let Some(value) = reader::after_key(json, concat!('"', $key, "\":")) {
                            (Field::$field, value)
                        } else
                    )* $($(
                        if let Some(value) = reader::after_key(json, concat!('"', $usual_key, "\":")) {
                            return reader::skip(value);
                        } else
                    )+)? if let Some(rest) = reader::skip_plain_field(json) {
                        return Some(rest);
                    } else {
                        let (key, value) = reader::any_key(json)?;
                        match &*key {
                            $($key => (Field::$field, value),)*
                            _ => return reader::skip(value),
                        }
                    };
                    match field {
                        $(Field::$field => {
                            reader::mark_once(&mut read, const { 1 << Field::$field as u32 })?;
                            self.$field.fill(value, depth + 1)
                        })*
                    }
                })
            }
        }
    )*};
}
pub(crate) use objects;

#[inline]
pub(crate) fn parse<'a, T: Parse<'a>>(json: &'a str) -> Result<T, serde_json::Error> {
    let mut value = T::default();
    parse_into(json, &mut value).map(|()| value)
}

/// `value` starts as its default. After an error it holds any part of the text.
#[inline]
pub(crate) fn parse_into<'a, T: Parse<'a>>(
    json: &'a str,
    value: &mut T,
) -> Result<(), serde_json::Error> {
    #[cold]
    fn slowly<'a, T: Parse<'a>>(json: &'a str, value: &mut T) -> Result<(), serde_json::Error> {
        serde_json::from_str(json).map(|read| *value = read)
    }
    if fill_from_all(json, value) { Ok(()) } else { slowly(json, value) }
}

fn fill_from_all<'a>(json: &'a str, value: &mut impl Fill<'a>) -> bool {
    value.fill(json, 0).is_some_and(|rest| after_space(rest).is_empty())
}

#[inline(always)]
fn after_space(json: &str) -> &str {
    #[cold]
    fn trim(json: &str) -> &str {
        json.trim_start_matches([' ', '\n', '\r', '\t'])
    }
    if json.as_bytes().first().is_some_and(|byte| *byte <= b' ') { trim(json) } else { json }
}

/// Passes that mark, if it is the next thing but for white space.
#[inline(always)]
fn after(json: &str, mark: u8) -> Option<&str> {
    json.strip_prefix(char::from(mark)).or_else(|| after_space(json).strip_prefix(char::from(mark)))
}

/// Passes this key with its quotes and colon, if it is the very next thing.
#[inline(always)]
pub(crate) fn after_key<'a>(json: &'a str, key: &str) -> Option<&'a str> {
    // The first letter alone rules out most keys, and a row of such tests compiles to one jump.
    if json.as_bytes().get(1) == key.as_bytes().get(1) { json.strip_prefix(key) } else { None }
}

#[inline(always)]
pub(crate) fn mark_once(marks: &mut u32, mark: u32) -> Option<()> {
    (*marks & mark == 0).then(|| *marks |= mark)
}

/// Reads a string without escapes, if one is the very next thing.
#[inline(always)]
pub(crate) fn plain_string(json: &str) -> Option<(&str, &str)> {
    let json = json.strip_prefix('"')?;
    let (text, rest) = json.split_at_checked(scan::string_stop(json.as_bytes(), 0)?)?;
    Some((text, rest.strip_prefix('"')?))
}

pub(crate) fn string(json: &str) -> Option<(Cow<'_, str>, &str)> {
    let json = after_space(json);
    if let Some((text, rest)) = plain_string(json) {
        return Some((Cow::Borrowed(text), rest));
    }
    let (quoted, rest) = json.split_at_checked(string_length(json)?)?;
    let text = unescape_quotes(quoted).or_else(|| serde_json::from_str(quoted).ok())?;
    Some((Cow::Owned(text), rest))
}

#[inline(always)]
fn string_length(json: &str) -> Option<usize> {
    json.starts_with('"').then(|| scan::string_end(json.as_bytes(), 1))?
}

/// A string whose only escapes are quotes, as in most of the kubelet's messages.
fn unescape_quotes(quoted: &str) -> Option<String> {
    let (mut text, mut rest) = (String::with_capacity(quoted.len()), quoted.get(1..)?);
    loop {
        let (plain, stop) = rest.split_at_checked(scan::string_stop(rest.as_bytes(), 0)?)?;
        text.push_str(plain);
        if stop == "\"" {
            return Some(text);
        }
        rest = stop.strip_prefix("\\\"")?;
        text.push('"');
    }
}

/// Passes a field whose key has no escape and no space around it. Any other key may yet be wanted.
#[inline(never)]
pub(crate) fn skip_plain_field(json: &str) -> Option<&str> {
    let stop = json.starts_with('"').then(|| scan::string_stop(json.as_bytes(), 1))??;
    skip(json.get(stop..)?.strip_prefix("\":")?)
}

/// Reads a key and its colon.
#[cold]
pub(crate) fn any_key(json: &str) -> Option<(Cow<'_, str>, &str)> {
    let (key, rest) = string(json)?;
    Some((key, after(rest, b':')?))
}

/// Reads a number, `true`, `false` or `null`, or whatever stands in their place, as text.
fn word(json: &str) -> Option<(&str, &str)> {
    let json = after_space(json);
    let in_word = |byte: &u8| matches!(byte, b'0'..=b'9' | b'a'..=b'z' | b'E' | b'+' | b'-' | b'.');
    json.split_at_checked(json.bytes().take_while(in_word).count())
}

/// Reads a number, `true`, `false` or `null`.
pub(crate) fn scalar<'a, T: Deserialize<'a>>(json: &'a str) -> Option<(T, &'a str)> {
    let (word, rest) = word(json)?;
    Some((serde_json::from_str(word).ok()?, rest))
}

/// Passes a value.
#[inline(never)]
pub(crate) fn skip(json: &str) -> Option<&str> {
    if json.starts_with('"') { json.get(string_length(json)?..) } else { skip_slowly(json) }
}

/// It is apart so that the way past a string saves no registers.
#[inline(never)]
fn skip_slowly(json: &str) -> Option<&str> {
    let json = after_space(json);
    match json.as_bytes().first()? {
        b'"' => json.get(string_length(json)?..),
        b'{' | b'[' => json.get(scan::container_end(json.as_bytes())?..),
        b'n' => json.strip_prefix("null"),
        b't' => json.strip_prefix("true"),
        b'f' => json.strip_prefix("false"),
        _ => scalar::<serde_json::Number>(json).map(|(_, rest)| rest),
    }
}

/// Reads a value as its JSON text.
pub(crate) fn raw(json: &str) -> Option<(&str, &str)> {
    let json = after_space(json);
    json.split_at_checked(json.len() - skip(json)?.len())
}

/// Reads an object or a list. `read` must pass one field or item.
#[inline(always)]
pub(crate) fn items<'a>(
    json: &'a str,
    [open, close]: [u8; 2],
    depth: u8,
    mut read: impl FnMut(&'a str) -> Option<&'a str>,
) -> Option<&'a str> {
    let mut json = after(json, open)?;
    if let Some(rest) = after(json, close) {
        return Some(rest);
    }
    if depth == DEPTH_LIMIT {
        return None;
    }
    loop {
        let rest = read(json)?;
        match after(rest, b',') {
            Some(next) => json = next,
            None => return after(rest, close),
        }
    }
}

impl<'a, T: Fill<'a> + Default> Fill<'a> for Option<T> {
    #[inline(always)]
    fn fill(&mut self, json: &'a str, depth: u8) -> Option<&'a str> {
        let json = after_space(json);
        match json.as_bytes().first()? {
            b'n' => json.strip_prefix("null"),
            _ => self.get_or_insert_with(T::default).fill(json, depth),
        }
    }
}

impl<'a, T: Fill<'a> + Default> Fill<'a> for Vec<T> {
    fn fill(&mut self, json: &'a str, depth: u8) -> Option<&'a str> {
        items(json, *b"[]", depth, |json| self.push_mut(T::default()).fill(json, depth + 1))
    }
}

impl<'a, T: Fill<'a>> Fill<'a> for Box<T> {
    fn fill(&mut self, json: &'a str, depth: u8) -> Option<&'a str> {
        (**self).fill(json, depth)
    }
}

impl<'a> Fill<'a> for bool {
    fn fill(&mut self, json: &'a str, _depth: u8) -> Option<&'a str> {
        let json = after_space(json);
        *self = json.starts_with('t');
        json.strip_prefix("true").or_else(|| json.strip_prefix("false"))
    }
}

/// Without serde_json's last word, so that the two can be compared.
#[cfg(any(fuzzing, test))]
pub(crate) fn parse_common<'a, T: Fill<'a> + Default>(json: &'a str) -> Option<T> {
    let mut value = T::default();
    fill_from_all(json, &mut value).then_some(value)
}

#[cfg(any(fuzzing, test))]
impl<'a> Fill<'a> for serde_json::Value {
    fn fill(&mut self, json: &'a str, depth: u8) -> Option<&'a str> {
        let (mut fields, mut list) = (serde_json::Map::new(), Vec::<Self>::new());
        let read_field = |json| {
            let (key, value) = any_key(json)?;
            fields.insert(key.to_string(), Self::Null);
            fields[&*key].fill(value, depth + 1)
        };
        let rest;
        (*self, rest) = match after_space(json).as_bytes().first()? {
            b'{' => items(json, *b"{}", depth, read_field).map(|rest| (fields.into(), rest))?,
            b'[' => list.fill(json, depth).map(|rest| (list.into(), rest))?,
            b'"' => string(json).map(|(text, rest)| (text.into(), rest))?,
            _ => scalar(json)?,
        };
        Some(rest)
    }
}
