//! HTK, Kaldi and NumPy files, and scripts.

use std::fs;

use ctcgraph::corpus::{HtkFormat, Matrices, Matrix, ParameterKind, ScriptDialect};

use crate::common::{Scratch, fixture, outside_data};
use crate::{assert_close, assert_fails, htk, htk_as, options, ramp, read};

fn numbers(text: &str) -> Vec<f32> {
    text.split(' ').map(|number| number.parse().unwrap()).collect()
}

fn format(kind: &str) -> HtkFormat {
    HtkFormat::new(kind.parse().unwrap())
}

#[test]
fn every_parameter_file_reads_as_htk_printed_it() {
    let Some(root) = outside_data("htk") else { return };
    let table = fs::read_to_string(root.join("expected_features.tsv")).unwrap();
    assert_eq!(table.lines().count(), 33);
    for line in table.lines().skip(1) {
        let cells: Vec<_> = line.split('\t').collect();
        let [file, order, _, period, _, kind, frames, dim, _, _, first, last] = cells[..] else {
            panic!()
        };
        let matrices = Matrices::open(root.join(file), &options()).unwrap();
        let entry = &matrices.entries()[0];
        let (shape, matrix) = (entry.shape().unwrap(), entry.read::<f32>().unwrap());
        let found = [
            shape.period.unwrap() as usize,
            shape.kind.unwrap().code().into(),
            shape.frames,
            shape.dim,
        ];
        assert_eq!(found.map(|number| number.to_string()), [period, kind, frames, dim], "{file}");
        assert_close(matrix.row(0), &numbers(first), 1e-6);
        assert_close(matrix.row(shape.frames - 1), &numbers(last), 1e-6);
        assert!(
            entry
                .read::<f64>()
                .unwrap()
                .data()
                .iter()
                .copied()
                .eq(matrix.data().iter().map(|&v| f64::from(v)))
        );

        if !shape.kind.unwrap().to_string().contains("_C") {
            let same = HtkFormat::new(shape.kind.unwrap()).period(shape.period.unwrap());
            let written = htk_as(same.little_endian(order == "LE"), &matrix);
            assert!(written == fs::read(root.join(file)).unwrap(), "{file}");
        }
    }
}

#[test]
fn every_kaldi_matrix_reads_as_kaldi_decodes_it() {
    let Some(root) = outside_data("htk") else { return };
    let table = fs::read_to_string(root.join("expected_kaldi.tsv")).unwrap();
    assert_eq!(table.lines().count(), 31);
    for line in table.lines().skip(1) {
        let [file, key, token, rows, cols, first, last] = line.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!()
        };
        let archive = Matrices::open(root.join(file), &options()).unwrap();
        let matrix = archive.get(key).unwrap().read::<f32>().unwrap();
        assert_eq!([matrix.rows().to_string(), matrix.cols().to_string()], [rows, cols]);
        let tolerance = if token.starts_with('C') { 2e-5 } else { 1e-6 };
        assert_close(matrix.row(0), &numbers(first), tolerance);
        assert_close(matrix.row(matrix.rows() - 1), &numbers(last), tolerance);
    }
    let [text, binary] =
        ["feats_ascii.ark", "feats.ark"].map(|name| read(root.join("kaldi").join(name)).unwrap());
    assert_close(text.data(), binary.data(), 1e-6);

    let mut written = Vec::new();
    for key in ["ss-0880", "ss-0930"] {
        let matrix = read::<f64>(fixture(&format!("librivox/mfcc/{key}.mfc"))).unwrap();
        matrix.write_kaldi(key, &mut written).unwrap();
    }
    assert!(written == fs::read(root.join("librivox/kaldi/dm.ark")).unwrap());
}

#[test]
fn compression_and_checksums_give_the_bytes_of_hcopy() {
    let plain = read(fixture("librivox/mfcc/ss-0880.mfc")).unwrap();
    for (name, little_endian) in [("mfcc_0_c_k.htk", false), ("mfcc_0_c_k.le.htk", true)] {
        let path = fixture("librivox/variants").join(name);
        let written = htk_as(format("MFCC_0_C_K").little_endian(little_endian), &plain);
        assert!(written == fs::read(&path).unwrap(), "{name}");
        assert_close(read(path).unwrap().data(), plain.data(), 1e-3);
    }
    assert_close(read(fixture("librivox/kaldi/cm.ark")).unwrap().data(), plain.data(), 0.3);
}

#[test]
fn kinds_parse_in_any_order_and_print_in_htks() {
    let kind: ParameterKind = "mfcc_0_Z_A_D".parse().unwrap();
    assert_eq!((kind.to_string().as_str(), kind.code()), ("MFCC_D_A_Z_0", 11014));
    assert_fails("MFCC_Q".parse::<ParameterKind>(), &["`MFCC_Q`"]);
    assert_eq!(ParameterKind::from_code(13), None);
}

/// The same matrix in every form that keeps it exactly.
fn exact_forms(matrix: &Matrix<f32>) -> Vec<Vec<u8>> {
    let wide = matrix.data().iter().map(|&value| f64::from(value)).collect();
    let wide = Matrix::new(matrix.rows(), matrix.cols(), wide).unwrap();
    let mut forms = vec![Vec::new(); 5];
    matrix.write_npy(&mut forms[0]).unwrap();
    wide.write_npy(&mut forms[1]).unwrap();
    matrix.write_kaldi("k", &mut forms[2]).unwrap();
    wide.write_kaldi("k", &mut forms[3]).unwrap();
    matrix.write_kaldi_text("k", &mut forms[4]).unwrap();
    for (kind, little_endian) in
        [("USER", false), ("PLP", true), ("FBANK_K", false), ("ANON_K", true)]
    {
        forms.push(htk_as(format(kind).little_endian(little_endian), matrix));
    }
    forms
}

#[test]
fn what_is_written_reads_back() {
    let (dir, mut rng) = (Scratch::new(), fastrand::Rng::with_seed(1));
    for _ in 0..40 {
        let (rows, cols) = (rng.usize(1..30), rng.usize(1..9));
        let mut random = |value: &mut dyn FnMut(&mut fastrand::Rng) -> f32| {
            Matrix::new(rows, cols, (0..rows * cols).map(|_| value(&mut rng)).collect()).unwrap()
        };
        let any = random(&mut |rng| (rng.f32() - 0.5) * 10_f32.powi(rng.i32(-20..20)));
        for bytes in exact_forms(&any) {
            assert_eq!(read::<f32>(dir.write("m", bytes)).unwrap(), any);
        }
        let whole = random(&mut |rng| rng.i16(..).into());
        for kind in ["WAVEFORM", "DISCRETE_K"] {
            assert_eq!(read::<f32>(dir.write("m", htk_as(format(kind), &whole))).unwrap(), whole);
        }
        let small = random(&mut |rng| 2.0 * rng.f32() - 1.0);
        for kind in ["IREFC", "LPC_C", "MELSPEC_C_K"] {
            assert_close(
                read(dir.write("m", htk_as(format(kind), &small))).unwrap().data(),
                small.data(),
                2e-5,
            );
        }
    }
    assert_fails(format("WAVEFORM").write(&ramp(40_000, 1, 1), Vec::new()), &["16 bits"]);
    assert_fails(ramp(0, 1, 1).write_kaldi("a b", Vec::new()), &["`a b`"]);
}

#[test]
fn a_file_that_is_cut_or_damaged_is_never_read_short() {
    let (dir, matrix) = (Scratch::new(), ramp(1, 3, 2));
    let mut forms = exact_forms(&matrix);
    forms.push(htk_as(format("USER_C_K"), &matrix));
    forms.push(fs::read(fixture("librivox/kaldi/cm.ark")).unwrap()[..400].to_vec());
    let mut rng = fastrand::Rng::with_seed(2);
    for bytes in forms {
        for length in 0..bytes.strip_suffix(b"]\n").map_or(bytes.len(), |text| text.len() + 1) {
            assert!(
                read::<f32>(dir.write("m", &bytes[..length])).is_err(),
                "{:?}",
                &bytes[..length]
            );
        }
        for _ in 0..100 {
            let mut damaged = bytes.clone();
            damaged[rng.usize(..bytes.len())] = rng.u8(..);
            if let Ok(found) = read::<f32>(dir.write("m", &damaged)) {
                assert!(found.data().len() <= damaged.len());
            }
        }
    }
    let mut flipped = htk_as(format("USER_K"), &matrix);
    flipped[20] ^= 1;
    assert_fails(read::<f32>(dir.write("k.htk", flipped)), &["k.htk", "checksum"]);
}

#[test]
fn two_billion_frames_are_refused_from_the_size_of_the_file() {
    let (dir, frames) = (Scratch::new(), 2_000_000_000_u32);
    let huge_htk = [&frames.to_be_bytes(), &htk(&ramp(0, 1, 1000))[4..]].concat();
    let huge_kaldi = [b"k \0BFM \x04", &frames.to_le_bytes()[..], b"\x04\xe8\x03\0\0"].concat();
    let huge_npy = npy("<f4", "False", "2000000000, 1000", &[]);
    for bytes in [huge_htk, huge_kaldi, huge_npy] {
        assert_fails(read::<f32>(dir.write("m", bytes)), &["header implies 8000000000"]);
    }
    assert_fails(
        read::<f32>(dir.write("m", npy("<f8", "False", "9999999999999, 9999999999999", &[]))),
        &["header implies"],
    );
}

fn npy(dtype: &str, fortran: &str, shape: &str, values: &[u8]) -> Vec<u8> {
    let text =
        format!("{{'descr': '{dtype}', 'fortran_order': {fortran}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\0", &(text.len() as u16).to_le_bytes()[..], text.as_bytes(), values].concat()
}

#[test]
fn npy_files_may_have_any_order_and_width() {
    let dir = Scratch::new();
    let read = |bytes| read::<f32>(dir.write("m.npy", bytes));
    let by_columns = [1.0_f64, 4.0, 2.0, 5.0, 3.0, 6.0].map(f64::to_be_bytes).concat();
    let matrix = read(npy(">f8", "True", "2, 3", &by_columns)).unwrap();
    assert_eq!(matrix.row(1), [4.0, 5.0, 6.0]);
    let halves = [0x3c00_u16, 0xc100, 0xfc00, 0x0001].map(u16::to_le_bytes).concat();
    let matrix = read(npy("<f2", "False", "1, 2, 2", &halves)).unwrap();
    assert_eq!(matrix.data(), [1.0, -2.5, f32::NEG_INFINITY, 1.0 / 16_777_216.0]);
    assert_fails(read(npy("<i4", "False", "1, 1", &[0; 4])), &["m.npy", "<i4", "float32"]);
    assert_fails(read(npy("<f4", "False", "1,", &[0; 4])), &["(1,)", "(frames, columns)"]);

    let Some(path) = outside_data("speech/ss-0880.npy") else { return };
    let mut written = Vec::new();
    crate::read::<f32>(&path).unwrap().write_npy(&mut written).unwrap();
    assert!(written == fs::read(path).unwrap(), "NumPy writes other bytes");
}

#[test]
fn ranges_of_an_archive_equal_the_files_that_it_joins() {
    let archive = Matrices::open(fixture("librivox/chunk_dots.scp"), &options()).unwrap();
    for entry in archive.entries() {
        let whole = read::<f32>(fixture(&format!("librivox/mfcc/{}.mfc", entry.key())));
        assert_eq!(entry.read::<f32>().unwrap(), whole.unwrap());
    }
    let dir = Scratch::new();
    let compressed = fixture("librivox/variants/mfcc_0_c_k.le.htk");
    let part = read::<f32>(dir.write("s", format!("a={}[295,296]", compressed.display()))).unwrap();
    assert_eq!(part.data(), &read::<f32>(compressed).unwrap().data()[295 * 13..]);

    dir.write("f.htk", htk(&ramp(0, 3, 1)));
    let script = dir.write_rooted("s", "a=$/f.htk[1,4]{0.5}");
    assert_fails(read::<f32>(&script), &["s:1:", "frames 1 to 4"]);
    let tnet = Matrices::open(script, &options().scp_dialect(ScriptDialect::Tnet)).unwrap();
    assert_eq!(tnet.entries()[0].read::<f32>().unwrap().data(), [1.0, 2.0, 2.0, 2.0]);
    assert_eq!(tnet.entries()[0].weight(), 0.5);
}

#[test]
fn cntks_identifier_after_an_anonymous_header_is_passed_over() {
    let (dir, matrix) = (Scratch::new(), ramp(0, 2, 3));
    let plain = htk_as(format("ANON"), &matrix);
    assert_eq!(
        read::<f32>(dir.write("m", [&plain[..12], &[7; 16], &plain[12..]].concat())).unwrap(),
        matrix
    );
}

#[test]
fn kaldi_scripts_take_offsets_and_ranges_and_never_run_a_command() {
    let (dir, mut archive) = (Scratch::new(), Vec::new());
    ramp(0, 4, 3).write_kaldi("a", &mut archive).unwrap();
    let offset = archive.len() + 2;
    ramp(10, 2, 1).write_kaldi_text("b", &mut archive).unwrap();
    dir.write("my ark", archive);
    let read = |line: &str| read::<f32>(dir.write_rooted("feats.scp", line));
    assert_eq!(read(&format!("b $/my ark:{offset}")).unwrap(), ramp(10, 2, 1));
    assert_eq!(read("a\t$/my ark:2[2:6]").unwrap(), ramp(2, 2, 3));
    assert_eq!(read("a $/my ark:2[:,1:1]").unwrap().data(), [0.25, 1.25, 2.25, 3.25]);
    assert_fails(read("a $/my ark:2[2:7]"), &["feats.scp:1:", "frames 2 to 7"]);
    assert_fails(read("a $/my ark:2[:,1:3]"), &["columns 1 to 3 are not within the 3 columns"]);
    assert_fails(read("a $/my ark:1"), &["the matrix at byte 1"]);
    assert_fails(read("a touch $/ran |"), &["feats.scp:1:", "never run"]);
    assert!(!dir.path("ran").exists());
    assert_fails(
        crate::read::<f32>(dir.write("t", "a [\n 1 2\n 3 ]\n")),
        &["1 values in row 1, not 2"],
    );
}

#[test]
fn a_folder_lists_its_npy_files_by_name() {
    let dir = Scratch::new();
    for (at, name) in
        ["b.1.npy", "a/x.npy", "c%2Fd.npy", "._b.npy", "notes.txt"].into_iter().enumerate()
    {
        let mut bytes = Vec::new();
        ramp(at, 1, 1).write_npy(&mut bytes).unwrap();
        dir.write(&format!("p/{name}"), bytes);
    }
    let folder = Matrices::open(dir.path("p"), &options()).unwrap();
    assert_eq!(folder.entries().iter().map(|e| e.key()).collect::<Vec<_>>(), ["a/x", "b.1", "c/d"]);
    assert_eq!(folder.get("c/d").unwrap().read::<f64>().unwrap().data(), [2.0]);
    assert_eq!(folder.position("x"), None);
    assert_eq!(read::<f32>(dir.write_rooted("s", "k $/p/a/x.npy")).unwrap().data(), [1.0]);
}
