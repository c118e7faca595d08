//! A few words of a list, for a message.

use std::fmt;

use crate::Excerpt;

/// The first few words of a list, and the number of the rest.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct WordSample {
    examples: Vec<String>,
    more: usize,
}

impl WordSample {
    /// `None` if there are no words.
    pub(crate) fn of<'a>(mut words: impl Iterator<Item = &'a str>) -> Option<Self> {
        const EXAMPLES: usize = 5;
        let examples: Vec<_> = words.by_ref().take(EXAMPLES).map(String::from).collect();
        (!examples.is_empty()).then(|| Self { examples, more: words.count() })
    }
}

impl fmt::Display for WordSample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let examples: Vec<_> = self.examples.iter().map(|word| Excerpt(word).to_string()).collect();
        f.write_str(&examples.join(", "))?;
        match self.more {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}
