//! HTK's configuration files, and splicing.

use ctcgraph::corpus::{FeatureConfig, Matrices, Matrix, Splice};

use crate::common::{Scratch, fixture, outside_data};
use crate::{assert_close, assert_fails, htk, options, ramp, read};

fn convert(config: &str, features: impl AsRef<std::path::Path>) -> ctcgraph::Result<Matrix<f32>> {
    let config = FeatureConfig::read(Scratch::new().write("conf", config))?;
    let matrices = Matrices::open(features, &options())?;
    let (shape, matrix) =
        (config.shape(&matrices.entries()[0])?, config.apply(&matrices.entries()[0])?);
    assert_eq!((shape.frames, shape.dim), (matrix.rows(), matrix.cols()));
    Ok(matrix)
}

#[test]
fn htks_variants_follow_from_the_static_features() {
    let Some(variants) = outside_data("htk/librivox/variants") else { return };
    for (source, config, expected) in [
        ("mfcc_0", "TARGETKIND = MFCC_0_D_A", "mfcc_0_d_a"),
        ("mfcc_0.le", "target_kind=MFCC_0_D_A_T\nNATURALREADORDER = T", "mfcc_0_d_a_t"),
        ("mfcc_0", "TARGETKIND = MFCC_0_D_A_Z # centred", "mfcc_0_d_a_z"),
        ("mfcc_0_d_a", "TARGETKIND = ANON_0_D_A_Z", "mfcc_0_d_a_z"),
        (
            "mfcc_0",
            "HPARM: DELTAWINDOW = 3\nDELTAWINDOW = 9\nACCWINDOW = 4\nAcc-Window = 1\nTARGETKIND = MFCC_0_D_A",
            "mfcc_0_d_a.w3w1",
        ),
        ("mfcc_0_k", "DERIVWINDOWS = 3_1", "mfcc_0_d_a.w3w1"),
        ("mfcc_0", "TARGETKIND = \"MFCC_0_D\"\nSIMPLEDIFFS = T", "mfcc_0_d.simplediffs"),
        ("mfcc_e_0", "TARGETKIND = MFCC_E_0_Z", "mfcc_e_0_z"),
        ("mfcc_e_0", "TARGETKIND = MFCC_0_D_A", "mfcc_0_d_a"),
        ("mfcc_0_d_a_t", "TARGETKIND = MFCC_0", "mfcc_0"),
    ] {
        let [source, expected] =
            [source, expected].map(|name| variants.join(format!("{name}.htk")));
        assert_close(convert(config, source).unwrap().data(), read(expected).unwrap().data(), 5e-5);
    }
}

#[test]
fn mean_and_variance_files_give_what_htk_gives() {
    let config = std::fs::read_to_string(fixture("librivox/norm/cmvn.conf")).unwrap();
    let config = config.replace("norm/", &format!("{}/", fixture("librivox/norm").display()));
    let (source, expected) =
        (fixture("librivox/mfcc/ss-0880.mfc"), fixture("librivox/variants/mfcc_0_d_a_z.cmvn.htk"));
    let expected = read(expected).unwrap();
    assert_close(convert(&config, &source).unwrap().data(), expected.data(), 1e-5);
    let classes = config.replace("*/%%-*", "mfcc/%%[!a-z][0-9]*");
    assert_close(convert(&classes, &source).unwrap().data(), expected.data(), 1e-5);

    assert_fails(
        convert(&config.replace("%%-", "%%_"), &source),
        &["the mask `*/%%_*` does not match"],
    );
    assert_fails(
        convert(&config.replace("_D_A", "_D"), &source),
        &["cvn/ss", "39 values where 26"],
    );
    assert_fails(convert(&config.replace("%%-", "%?-"), &source), &["cmn/s"]);
}

#[test]
fn absolute_energy_can_be_suppressed() {
    let source = fixture("librivox/mfcc/ss-0880.mfc");
    let [full, suppressed] = ["MFCC_0_D", "MFCC_0_D_N"]
        .map(|kind| convert(&format!("TARGETKIND={kind}"), &source).unwrap());
    assert_eq!(suppressed.row(5), [&full.row(5)[..12], &full.row(5)[13..]].concat());
}

#[test]
fn impossible_conversions_and_idle_keys_are_named() {
    let source = fixture("librivox/mfcc/ss-0880.mfc");
    assert_fails(convert("TARGETKIND = PLP_0", &source), &["MFCC_0 cannot be converted to PLP_0"]);
    assert_fails(convert("TARGETKIND = MFCC_E", &source), &["no such energy"]);
    assert_fails(convert("\nDELTAWINDOW = 0", &source), &["conf:2:", "a window"]);
    assert_fails(convert("TARGETKIND MFCC", &source), &["conf:1:", "KEY = value"]);
    let dir = Scratch::new();
    let empty = FeatureConfig::read(dir.write("conf", "# nothing")).unwrap();
    assert!(empty.warnings()[0].to_string().ends_with("conf: the file holds no settings"));
    let config =
        FeatureConfig::read(dir.write("conf", "TARGETKIND = MFCC\nNumCeps = 12\n")).unwrap();
    assert!(
        matches!(config.warnings(), [only] if only.to_string().ends_with("conf:2: `NumCeps` has no effect here"))
    );
}

#[test]
fn extensions_take_real_neighbours_and_then_repeat_the_edge() {
    let dir = Scratch::new();
    dir.write("f.htk", htk(&ramp(0, 5, 1)));
    let extended =
        convert("STARTFRMEXT = 2\nENDFRMEXT = 3", dir.write_rooted("s", "a=$/f.htk[1,2]"));
    assert_eq!(extended.unwrap().data(), [0.0, 0.0, 1.0, 2.0, 3.0, 4.0, 4.0]);
}

#[test]
fn splicing_follows_nervs_three_formulas() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..200 {
        let (rows, dim, n, rearrange) =
            (rng.usize(1..9), rng.usize(1..5), rng.usize(..5), rng.bool());
        let (x, trim, span) = (ramp(0, rows, dim), rng.usize(..=rows / 2), 2 * n + 1);
        let y = |i: usize, j: usize| x.row((i + j / dim).saturating_sub(n).min(rows - 1))[j % dim];
        let z = |i, j| if rearrange { y(i, j / span + j % span * dim) } else { y(i, j) };
        let expected: Vec<_> =
            (trim..rows - trim).flat_map(|i| (0..dim * span).map(move |j| z(i, j))).collect();
        let spliced =
            Splice::default().expand(n, n).rearrange(rearrange).trim(trim).apply(&x).unwrap();
        assert_eq!((spliced.cols(), spliced.data()), (dim * span, &expected[..]));
    }
    assert_fails(Splice::default().trim(2).apply(&ramp(0, 3, 1)), &["2 rows cannot be trimmed"]);
    assert_fails(Splice::default().expand(usize::MAX, 1).apply(&ramp(0, 3, 1)), &["too wide"]);
}

#[test]
fn a_configuration_may_include_another() {
    let (dir, source) = (Scratch::new(), fixture("librivox/mfcc/ss-0880.mfc"));
    let include = |path: std::path::PathBuf| format!("#include \"{}\"\n", path.display());
    let common = include(dir.write("common", "TARGETKIND = MFCC_0_D\nDELTAWINDOW = 9\n"));
    assert_eq!(
        convert(&format!("#include the deltas\n{common}DELTAWINDOW = 3"), &source).unwrap(),
        convert("TARGETKIND = MFCC_0_D\nDELTAWINDOW = 3", &source).unwrap()
    );
    let looped = dir.write("loop", include(dir.path("loop")));
    assert_fails(FeatureConfig::read(looped), &["loop:1:", "include itself"]);
    assert_fails(convert("VARSCALEFN =", &source), &["conf:1:", "expected a path"]);
}
