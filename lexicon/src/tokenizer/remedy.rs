//! Suggests a flag that would bring OOV units into the vocabulary.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::speller::Speller;
use crate::error::is_ideograph;
use crate::pieces::Splitter;
use crate::{Case, NormalForm, Punctuation, TokenizerOptions};

/// A change of options that may resolve OOV units.
pub(super) struct Remedy {
    change: fn(TokenizerOptions) -> TokenizerOptions,
    pub(super) flag: &'static str,
    /// The end of a message about one unit.
    pub(super) advice: &'static str,
}

macro_rules! remedy {
    ($flag:literal, $change:expr) => {
        Remedy { change: $change, flag: $flag, advice: concat!("but ", $flag, " would fix it") }
    };
}

static REMEDIES: [Remedy; 8] = [
    remedy!("--case upper", |o| o.case(Case::Upper)),
    remedy!("--case lower", |o| o.case(Case::Lower)),
    remedy!("--case keep", |o| o.case(Case::Keep)),
    remedy!("--normalize nfc", |o| o.normalize(NormalForm::Nfc)),
    remedy!("--normalize nfd", |o| o.normalize(NormalForm::Nfd)),
    remedy!("--normalize nfkc", |o| o.normalize(NormalForm::Nfkc)),
    remedy!("--special-tokens", |o| o.special_tokens(true)),
    remedy!("--punctuation drop", |o| o.punctuation(Punctuation::Drop)),
];

/// An OOV unit, its context, and its count.
pub(super) type Sample<'a> = (&'a str, &'a str, u64);

/// Tries each remedy on samples. It is ignored when the type that holds it is compared.
#[derive(Clone, Default)]
pub(super) struct Adviser(Option<Arc<Spellers>>);

struct Spellers {
    unchanged: Speller,
    /// One for each remedy, cached because building it takes a pass over the table.
    changed: [OnceLock<Speller>; REMEDIES.len()],
    splitter: Option<Splitter>,
}

impl Adviser {
    pub(super) fn new(speller: &Speller, splitter: Option<Splitter>) -> Self {
        let unchanged = speller.clone();
        Self(Some(Arc::new(Spellers { unchanged, changed: Default::default(), splitter })))
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self(self.0.or(other.0))
    }

    /// The first remedy that resolves most occurrences of `samples`, which are sorted by descending
    /// count.
    pub(super) fn remedy(&self, samples: &[Sample<'_>]) -> Option<&'static Remedy> {
        let Spellers { unchanged, changed, splitter } = self.0.as_deref()?;
        let total: u64 = samples.iter().map(|&(_, _, count)| count).sum();
        let is_unfixable = |&&(_, around, _): &&Sample<'_>| around.chars().all(is_ideograph);
        if 2 * samples.iter().filter(is_unfixable).map(|sample| sample.2).sum::<u64>() >= total {
            return None;
        }
        let fixes_most = |(remedy, changed): &(&Remedy, &OnceLock<Speller>)| {
            let changed = changed.get_or_init(|| unchanged.with_options(remedy.change));
            let (mut fixed, mut left) = (0, 0);
            for &(unit, around, count) in samples {
                let [before, after] =
                    [unchanged, changed].map(|s| s.unknown_in(around, splitter.as_ref()));
                let is_fixed = after.len() < before.len() && !after.iter().any(|u| u == unit);
                *(if is_fixed { &mut fixed } else { &mut left }) += count;
                if 2 * fixed > total || 2 * left >= total {
                    break;
                }
            }
            2 * fixed > total
        };
        REMEDIES.iter().zip(changed).find(fixes_most).map(|(remedy, _)| remedy)
    }
}

impl PartialEq for Adviser {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Adviser {}

impl fmt::Debug for Adviser {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Adviser")
    }
}
