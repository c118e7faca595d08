//! The stress digits of ARPAbet's vowels.

const ARPABET_VOWELS: [&str; 19] = [
    "AA", "AE", "AH", "AO", "AW", "AX", "AXR", "AY", "EH", "ER", "EY", "IH", "IX", "IY", "OW",
    "OY", "UH", "UW", "UX",
];

/// `AH` for `AH0`, if `unit` is an ARPAbet vowel with a stress digit.
pub(crate) fn without_stress(unit: &str) -> Option<&str> {
    let stem = unit.strip_suffix(['0', '1', '2'])?;
    ARPABET_VOWELS.iter().any(|vowel| vowel.eq_ignore_ascii_case(stem)).then_some(stem)
}
