//! Instants of log time.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

const MICROS_PER_SECOND: i64 = 1_000_000;

/// Microseconds since the Unix epoch, the finest unit that every export format keeps.
///
/// Arithmetic saturates, so that no timestamp in a log can overflow it.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) struct Time(i64);

impl Time {
    pub(crate) const MIN: Self = Self(i64::MIN);
    pub(crate) const MAX: Self = Self(i64::MAX);

    pub(crate) const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub(crate) const fn from_seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(MICROS_PER_SECOND))
    }

    /// As people write one: RFC 3339, or a date for the start of that day in UTC.
    pub(crate) fn from_date_or_time(text: &str) -> Option<Self> {
        text.parse().or_else(|_| format!("{text}T00:00:00Z").parse()).ok()
    }

    pub(crate) const fn micros(self) -> i64 {
        self.0
    }

    /// Whole seconds, which is all that Kubernetes Events record.
    pub(crate) const fn seconds(self) -> i64 {
        self.0.div_euclid(MICROS_PER_SECOND)
    }

    /// The start of the minute that holds this instant.
    #[must_use]
    pub(crate) const fn minute(self) -> Self {
        Self(self.0.saturating_sub(self.0.rem_euclid(60 * MICROS_PER_SECOND)))
    }

    /// The start of the day in UTC that holds this instant.
    #[must_use]
    pub(crate) const fn day(self) -> Self {
        Self(self.0.saturating_sub(self.0.rem_euclid(86_400 * MICROS_PER_SECOND)))
    }

    /// The first instant after this one.
    #[must_use]
    pub(crate) const fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// How long after `earlier` this is; zero if it is not after it.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }

    /// How far apart two instants are, whichever comes first.
    pub(crate) fn distance(self, other: Self) -> Duration {
        Duration::from_micros(self.0.abs_diff(other.0))
    }
}

fn micros(duration: Duration) -> i64 {
    i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(micros(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(micros(duration)))
    }
}

impl From<jiff::Timestamp> for Time {
    fn from(timestamp: jiff::Timestamp) -> Self {
        Self(timestamp.as_microsecond())
    }
}

impl From<Time> for jiff::Timestamp {
    fn from(time: Time) -> Self {
        Self::from_microsecond(time.0).unwrap_or(if time.0 < 0 { Self::MIN } else { Self::MAX })
    }
}

impl FromStr for Time {
    type Err = jiff::Error;

    /// Reads RFC 3339.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match read_as_logged(text.as_bytes()) {
            Some(time) => Ok(time),
            None => text.parse::<jiff::Timestamp>().map(Self::from),
        }
    }
}

/// The one spelling that Logging writes, `2026-03-01T10:00:00.123Z`, sooner than by jiff.
fn read_as_logged(text: &[u8]) -> Option<Time> {
    const DAYS_BEFORE_MONTH: [i64; 13] =
        [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];

    let text = text.strip_suffix(b"Z")?;
    let [century, _, year, _, _, month, ..] = pairs_of_digits(text.first_chunk()?, b"0000-00-")?;
    let [day, ..] = pairs_of_digits(text.get(8..)?.first_chunk()?, b"00T00:00")?;
    let [hour, _, _, minute, _, _, second, _] =
        pairs_of_digits(text.get(11..)?.first_chunk()?, b"00:00:00")?;
    let micros = match text.get(19..)? {
        [] => 0,
        [b'.', digits @ ..] if (1..=9).contains(&digits.len()) => micros_of_fraction(digits)?,
        _ => return None,
    };
    let (year, month) = (century * 100 + year, month as usize);
    // In these years, every fourth is a leap year. jiff decides on a 29th of February.
    let month_began = *DAYS_BEFORE_MONTH.get(month.checked_sub(1)?)?;
    let is_usual = (1970..2100).contains(&year)
        && (1..=DAYS_BEFORE_MONTH.get(month)? - month_began).contains(&day)
        && (hour < 24 && minute < 60 && second < 60);
    let leap_days = (year - if month > 2 { 1968 } else { 1969 }) / 4;
    let days = (year - 1970) * 365 + leap_days + month_began + day - 1;
    let seconds = ((days * 24 + hour) * 60 + minute) * 60 + second;
    is_usual.then_some(Time(seconds * MICROS_PER_SECOND + micros))
}

fn micros_of_fraction(digits: &[u8]) -> Option<i64> {
    let (micros, finer) = digits.split_at_checked(6).unwrap_or((digits, &[]));
    let padded = match *micros {
        [a, b, c, d, e, f] => [a, b, c, d, e, f, b'0', b'0'],
        _ => std::array::from_fn(|at| micros.get(at).copied().unwrap_or(b'0')),
    };
    let [high, _, middle, _, low, ..] = pairs_of_digits(&padded, b"00000000")?;
    finer.iter().all(u8::is_ascii_digit).then_some((high * 100 + middle) * 100 + low)
}

/// For each place, the number of two digits that starts there. `shape` has a `0` wherever the text
/// must have a digit. All eight bytes are worked on at once.
#[inline(always)]
fn pairs_of_digits(text: &[u8; 8], shape: &[u8; 8]) -> Option<[i64; 8]> {
    let digits = u64::from_le_bytes(*text) ^ u64::from_le_bytes(*shape);
    // Adding this sets the top bit of a byte that is over 9, or for a separator over 0.
    let margins = u64::from_le_bytes(shape.map(|byte| if byte == b'0' { 0x76 } else { 0x7f }));
    let has_shape = (digits | digits.wrapping_add(margins)) & u64::from_le_bytes([0x80; 8]) == 0;
    has_shape.then(|| (digits * 10 + (digits >> 8)).to_le_bytes().map(i64::from))
}

impl fmt::Display for Time {
    /// Writes RFC 3339 in UTC. A precision, as in `{:.0}`, sets the digits of the fraction.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        jiff::Timestamp::from(*self).fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quick_reading_agrees_with_jiff() {
        let (mut random, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..50_000 {
            let time = jiff::Timestamp::new(random.i64(-1 << 28..5 << 30), random.i32(0..1 << 29));
            let mut text = format!("{:.*}", random.usize(..10), time.unwrap()).into_bytes();
            for _ in 0..random.usize(..3) {
                let at = random.usize(..text.len());
                text[at] = b"0123456789-:.TZ +"[random.usize(..17)];
            }
            let text = str::from_utf8(&text).unwrap();
            let expected = text.parse::<jiff::Timestamp>().ok().map(Time::from);
            assert_eq!(text.parse::<Time>().ok(), expected, "{text}");
            read += usize::from(read_as_logged(text.as_bytes()).is_some());
        }
        assert!(read > 15_000, "{read}");
    }
}
