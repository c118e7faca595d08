//! Making n-gram models: from a text, or from two models.
//!
//! A text becomes word ids, whose longest n-grams are sorted once. Each lower order follows from the one
//! above it in one pass. The orders are then smoothed and written from the lowest up, and only their
//! backoff weights are sorted again.

mod counts;
mod kneser_ney;
mod lexis;
mod mix;
mod options;
mod record;
mod sorted;
mod tape;
mod text_ids;
mod writer;

use std::io::Write;

use foldhash::HashSet;

pub(crate) use mix::write_mixture;
pub use options::EstimateOptions;

use super::{GrammarError, LmWarning, NgramLm};
use crate::{Place, Result};
use counts::{Pruning, count_all, count_longest};
use kneser_ney::{Discounts, Level};
use lexis::END;
use options::Memory;
use record::{Layout, with_limbs};
use sorted::Sorted;
use tape::Tape;
use text_ids::TextIds;
use writer::ArpaWriter;

/// Takes the lines of a text, and then writes its model.
pub(crate) struct Estimator {
    options: EstimateOptions,
    memory: Memory,
    text: TextIds,
    pruning: Pruning,
}

impl Estimator {
    pub(crate) fn new(options: EstimateOptions) -> Result<Self> {
        let pruning = Pruning { thresholds: options.thresholds()?, is_excluded: Vec::new() };
        let memory = Memory::new(options.memory);
        Ok(Self {
            text: TextIds::new(options.text.clone(), &memory.tapes),
            options,
            memory,
            pruning,
        })
    }

    pub(crate) fn add(
        &mut self,
        line: &str,
        starts_paragraph: bool,
        place: impl FnOnce() -> Place,
    ) -> Result<()> {
        self.text.add(line, starts_paragraph, place)
    }

    /// Must follow the last line.
    pub(crate) fn end_text(&mut self) -> Result<()> {
        let mut is_excluded = self.text.close()?;
        let words = is_excluded.iter_mut().zip(self.text.lexis.iter()).skip(END as usize + 1);
        if let Some(listed) = &self.options.words {
            let listed: HashSet<_> =
                listed.iter().map(|word| self.options.text.styled(word)).collect();
            words.for_each(|(is_excluded, word)| *is_excluded |= !listed.contains(word));
        }
        is_excluded.truncate(if is_excluded.contains(&true) { usize::MAX } else { 0 });
        self.pruning.is_excluded = is_excluded;
        Ok(())
    }

    pub(crate) fn write_arpa(
        self,
        out: &mut dyn Write,
        progress: &mut dyn FnMut(&str, f64),
    ) -> Result<Vec<LmWarning>> {
        let layout = Layout::new(self.options.order, self.text.lexis.len());
        let unspelled = LmWarning::of_unspelled(self.text.unspelled.iter());
        let fixed = with_limbs!(layout, write(self, &layout, out, progress))?;
        Ok(unspelled.into_iter().chain(fixed).collect())
    }

    pub(crate) fn into_model(self, progress: &mut dyn FnMut(&str, f64)) -> Result<NgramLm> {
        let mut arpa = Vec::new();
        let warnings = self.write_arpa(&mut arpa, progress)?;
        NgramLm::of_arpa(arpa, warnings)
    }
}

fn write<const L: usize>(
    Estimator { memory, text, ref pruning, .. }: Estimator,
    layout: &Layout,
    out: &mut dyn Write,
    progress: &mut dyn FnMut(&str, f64),
) -> Result<Option<LmWarning>> {
    let (lexis, words) = (&text.lexis, text.lexis.len());
    let longest = count_longest::<L>(text.ids, layout, memory.sorter(text.len + 2, 1), progress)?;
    let mut counts = count_all(longest, (layout, words), pruning, &memory.tapes, progress)?;
    if counts[0].kept <= END.into() {
        return Err(GrammarError::NoWordRemains.into());
    }
    // KenLM needs bigrams, even if there are none.
    while counts.pop_if(|top| top.kept == 0 && layout.order() > 2).is_some() && counts.len() > 2 {}
    let sizes: Vec<_> = counts.iter().map(|counts| counts.kept).collect();
    let mut writer = ArpaWriter::start(out, progress, (layout, lexis), &sizes)?;
    let (mut levels, mut fixed) = (Vec::new(), Vec::new());
    for (order, counts) in (1..).zip(counts) {
        let estimated = Discounts::estimate(counts.counts_of_counts);
        fixed.extend(estimated.is_none().then_some(order));
        levels.push(Level {
            order,
            counts,
            discounts: estimated.unwrap_or(Discounts::FIXED),
            layout,
            pruning,
        });
    }
    let (mut levels, mut lower) = (levels.into_iter().peekable(), Sorted::Held(Vec::new()));
    while let Some(level) = levels.next() {
        let backoffs = levels.peek().map(|next| next.backoffs(memory.sorter(level.counts.kept, 1)));
        let mut probabilities = Tape::new(&memory.tapes);
        let keep = backoffs.is_some().then_some(&mut probabilities);
        let backoffs = backoffs.unwrap_or(Ok(Sorted::Held(Vec::new())))?;
        writer.section(level.order, &backoffs, |section| {
            level.interpolate((&lower, words), section, keep)
        })?;
        lower = Sorted::of_tape(probabilities)?;
    }
    writer.finish()?;
    Ok((!fixed.is_empty()).then_some(LmWarning::FixedDiscounts { orders: fixed }))
}

impl NgramLm {
    /// Estimates an interpolated modified Kneser-Ney model of `texts`. Each is a sentence or, with a
    /// [tokenizer](crate::LmText::written_by), any number of them. See [`warnings`](Self::warnings).
    ///
    /// ```
    /// use ctcgraph::{EstimateOptions, NgramLm};
    ///
    /// let lm = NgramLm::estimate(["the cat sat", "the dog sat"], EstimateOptions::default())?;
    /// assert!(lm.score("the cat sat") > lm.score("sat the cat"));
    /// lm.write_arpa(std::io::sink())?;
    /// # Ok::<(), ctcgraph::Error>(())
    /// ```
    ///
    /// # Errors
    /// Fails if the options are invalid, a text holds `<s>` or `</s>`, no word remains, or a temporary
    /// file cannot be written.
    pub fn estimate<T: AsRef<str>>(
        texts: impl IntoIterator<Item = T>,
        options: EstimateOptions,
    ) -> Result<Self> {
        let mut estimator = Estimator::new(options)?;
        for (index, text) in texts.into_iter().enumerate() {
            estimator.add(text.as_ref(), true, || Place::Text { index, offset: 0 })?;
        }
        estimator.end_text()?;
        estimator.into_model(&mut |_, _| ())
    }

    /// The model with the n-grams and the words of both, whose probabilities are `weight` times this
    /// one's and the rest times the other's.
    ///
    /// # Errors
    /// Fails if the weight is not between 0 and 1, or if a model's n-grams cannot be listed: it is a
    /// KenLM binary of the probing kind, or its file is gone.
    pub fn interpolate(&self, other: &Self, weight: f64) -> Result<Self> {
        let (mut arpa, memory) = (Vec::new(), EstimateOptions::default().memory);
        let warning = write_mixture([self, other], weight, memory, &mut arpa, &mut |_, _| ())?;
        Self::of_arpa(arpa, warning.into_iter().collect())
    }
}
