//! Lists of globs, as policy and routes write them.

use std::fmt;
use std::marker::PhantomData;

use globset::GlobSet;
use serde::de::value::{SeqAccessDeserializer, StrDeserializer};
use serde::{Deserialize, Deserializer, de};

/// Globs, of which one must match. Those that start with `!` must not.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "OneOrMore<String>")]
pub(crate) struct Globs {
    wanted: Vec<Glob>,
    unwanted: Vec<Glob>,
}

#[derive(Debug, Clone)]
struct Glob {
    text: String,
    /// Unlike a single matcher, a set needs no regular expression for a name or a prefix, and does
    /// not panic on a glob that nests too deep.
    set: GlobSet,
}

impl Globs {
    pub(crate) fn allow(&self, value: Option<&str>) -> bool {
        self.allow_among(value.into_iter())
    }

    /// For what a subject may have several of: one must be wanted, and none unwanted.
    pub(crate) fn allow_among<'a>(&self, values: impl Iterator<Item = &'a str> + Clone) -> bool {
        let values = values.filter(|value| !value.is_empty());
        let any = |globs: &[Glob]| {
            values.clone().any(|value| globs.iter().any(|glob| glob.set.is_match(value)))
        };
        (self.wanted.is_empty() || any(&self.wanted)) && !any(&self.unwanted)
    }

    pub(crate) fn names_some(&self) -> bool {
        !self.wanted.is_empty()
    }

    /// The globs that match none of these, and so are probably misspelt.
    pub(crate) fn foreign_to<'a>(&'a self, values: &[&str]) -> Vec<&'a str> {
        let unmatched =
            self.all().filter(|glob| !values.iter().any(|value| glob.set.is_match(value)));
        unmatched.map(|glob| glob.text.as_str()).collect()
    }

    /// As they would be written.
    pub(crate) fn texts(&self) -> Vec<String> {
        let wanted = self.wanted.iter().map(|it| it.text.clone());
        wanted.chain(self.unwanted.iter().map(|it| format!("!{}", it.text))).collect()
    }

    /// The glob that matches this text and no other.
    pub(crate) fn literal(text: &str) -> String {
        let escape = |it: char| r"\*?[]{}!".contains(it).then_some('\\').into_iter().chain([it]);
        text.chars().flat_map(escape).collect()
    }

    fn all(&self) -> impl Iterator<Item = &Glob> {
        self.wanted.iter().chain(&self.unwanted)
    }
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.wanted.len() == other.wanted.len()
            && self.all().map(|it| &it.text).eq(other.all().map(|it| &it.text))
    }
}

impl TryFrom<OneOrMore<String>> for Globs {
    type Error = String;

    fn try_from(texts: OneOrMore<String>) -> Result<Self, String> {
        let (mut wanted, mut unwanted) = (Vec::new(), Vec::new());
        for text in &texts.0 {
            let (list, glob) = match text.strip_prefix('!') {
                Some(glob) => (&mut unwanted, glob),
                None => (&mut wanted, text.as_str()),
            };
            let set = globset::Glob::new(glob)
                .and_then(|glob| GlobSet::new([glob]))
                .map_err(|error| format!("`{text}` is no glob: {}", error.kind()))?;
            list.push(Glob { text: glob.to_owned(), set });
        }
        Ok(Self { wanted, unwanted })
    }
}

/// A string, or a list of at least one.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct OneOrMore<T>(pub Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMore<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrMoreVisitor(PhantomData)).map(Self)
    }
}

/// An untagged enum would do, but its error would not say which value is wrong.
struct OneOrMoreVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for OneOrMoreVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string, or a list of at least one")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
        T::deserialize(StrDeserializer::new(text)).map(|one| vec![one])
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
        let values = Vec::deserialize(SeqAccessDeserializer::new(list))?;
        if values.is_empty() { Err(de::Error::invalid_length(0, &self)) } else { Ok(values) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_matches_what_its_glob_alone_would() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut text = |parts: &[&'static str]| {
            String::from_iter((0..random.usize(1..5)).map(|_| parts[random.usize(..parts.len())]))
        };
        for _ in 0..400 {
            let glob = text(&["a", "b", "-", ".", "/", "*", "*", "?"]);
            let alone = globset::Glob::new(&glob).unwrap().compile_matcher();
            let globs = Globs::try_from(OneOrMore(vec![glob.clone()])).unwrap();
            let values = (0..200).map(|_| text(&["a", "b", "-", ".", "/"]));
            // A set takes these for a parent folder. No name or label in Kubernetes is one.
            for value in values.filter(|value| value != ".." && !value.ends_with("/..")) {
                assert_eq!(globs.allow(Some(&value)), alone.is_match(&value), "{glob} on {value}");
            }
        }
    }
}
