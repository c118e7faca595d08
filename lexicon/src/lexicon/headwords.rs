//! Detects headwords that contain a space, from the spacing of the lexicon's lines.

use foldhash::HashSet;

use super::Pronunciation;

/// Tells `NEW YORK<tab>N UW Y AO R K` from a line whose units are spaced unevenly. A gap is wide if
/// it has a tab or several spaces.
#[derive(Default)]
pub(super) struct Gaps {
    /// The numbers of lines whose first separator is a tab, several spaces, or anything else.
    tabbed: usize,
    aligned: usize,
    narrow: usize,
    ambiguous: Vec<AmbiguousLine>,
}

/// A line with units on both sides of its first wide gap.
pub(super) struct AmbiguousLine {
    pub(super) line: u64,
    /// What comes before the gap.
    pub(super) headword: String,
    /// The number of fields before the gap that were parsed as units.
    units: usize,
    has_tab: bool,
}

impl Gaps {
    /// Records a trimmed line that has `leading` fields and then `units` units.
    pub(super) fn note(&mut self, line: u64, text: &str, leading: usize, units: usize) {
        let is_wide = |pair: &[u8]| matches!(pair, [b'\t', _] | [b' ', b' ' | b'\t']);
        // Most lines have no wide gap, and a branch-free scan confirms that faster.
        let pairs = text.bytes().zip(text.bytes().skip(1));
        let has_wide =
            pairs.fold(false, |any, (a, b)| any | (a == b'\t') | (a == b' ') & (b == b' '));
        let find = || text.as_bytes().windows(2).position(is_wide);
        let Some(gap) = has_wide.then(find).flatten() else {
            self.narrow += 1;
            return;
        };
        let (headword, rest) = text.split_at(gap);
        let has_tab = rest.trim_start_matches(' ').starts_with('\t');
        match headword.split(' ').count().saturating_sub(leading) {
            0 if has_tab => self.tabbed += 1,
            0 => self.aligned += 1,
            // Each word of a headword needs a unit after the gap.
            before if 2 * before >= units => self.narrow += 1,
            units => self.ambiguous.push(AmbiguousLine {
                line,
                headword: headword.into(),
                units,
                has_tab,
            }),
        }
    }

    /// The lines whose headword extends to the wide gap. If the file usually has such a gap after
    /// its headwords, little evidence is needed. Otherwise the fields before the gap must differ
    /// from the units of the other lines.
    pub(super) fn spaced_headwords(mut self, entries: &[Pronunciation]) -> Vec<AmbiguousLine> {
        if self.ambiguous.is_empty() {
            return self.ambiguous;
        }
        let certain_units = entries.iter().flat_map(|entry| {
            let found = self.ambiguous.binary_search_by_key(&entry.line, |d| Some(d.line));
            entry.units().skip(found.map_or(0, |at| self.ambiguous[at].units))
        });
        let known: HashSet<&str> = certain_units.collect();
        let longest = known.iter().map(|unit| unit.len()).max().unwrap_or(0);
        let Self { tabbed, aligned, narrow, .. } = self;
        self.ambiguous.retain(|line| {
            let fields = line.headword.rsplit(' ').take(line.units);
            let mut unknown = fields.filter(|field| !known.contains(field));
            match line.has_tab {
                true => tabbed > aligned + narrow || unknown.next().is_some(),
                false if aligned > tabbed + narrow => line.units == 1 || unknown.next().is_some(),
                false => unknown.any(|field| field.len() > longest),
            }
        });
        self.ambiguous
    }
}

/// Returns `NEW YORK` for `NEW YORK<tab>0.5<tab>N UW Y AO R K`, in a format whose second field must
/// be a probability.
pub(super) fn before_probability(line: &str) -> Option<&str> {
    let (headword, rest) = line.split_once('\t')?;
    let is_number = |field: &str| field.parse::<f64>().is_ok();
    let second = headword.split_ascii_whitespace().nth(1)?;
    (!is_number(second) && is_number(rest.split_ascii_whitespace().next()?)).then_some(headword)
}
