//! The frame shift that a Hugging Face model's configuration implies.

use serde::Deserialize;

/// The fields of `config.json` that say how the model subsamples its input.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Subsampling {
    model_type: String,
    conv_stride: Vec<f64>,
    subsampling_factor: Option<f64>,
    subsampling_conv_stride: Option<f64>,
    subsample_layers: Option<Vec<u32>>,
    add_adapter: bool,
    adapter_stride: Option<f64>,
    num_adapter_layers: Option<i32>,
    encoder_config: Option<Box<Self>>,
    audio_config: Option<Box<Self>>,
}

/// The settings of the feature extractor.
#[derive(Default, Deserialize)]
pub(super) struct Features {
    sampling_rate: Option<f64>,
    hop_length: Option<f64>,
    /// So many frames of 10 ms are stacked.
    stride: Option<f64>,
}

impl Subsampling {
    /// `None` for an architecture that is not known, since a guess would put every word at a wrong time.
    pub(super) fn frame_shift(&self, features: &Features) -> Option<f64> {
        let encoder =
            self.encoder_config.as_ref().or(self.audio_config.as_ref()).map_or(self, |it| it);
        let rate = features.sampling_rate?;
        let samples = match (&*self.model_type, features.hop_length) {
            ("wav2vec2-bert", _) => features.stride? * rate / 100.0,
            ("lasr_ctc", Some(hop)) => hop * encoder.subsampling_conv_stride?.powi(2),
            ("granite_speech5_ctc", Some(hop)) => {
                hop * 2_f64.powi(1 + encoder.subsample_layers.as_ref()?.len() as i32)
            }
            (_, Some(hop)) => hop * encoder.subsampling_factor?,
            // wav2vec2 and its kin convolve the samples themselves.
            (_, None) => encoder.conv_stride.iter().copied().reduce(|a, b| a * b)?,
        };
        let adapter = match self.add_adapter {
            true => self.adapter_stride?.powi(self.num_adapter_layers?),
            false => 1.0,
        };
        Some(samples * adapter / rate).filter(|seconds| (1e-7..=1e4).contains(seconds))
    }
}
