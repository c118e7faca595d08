//! CNTK's LMSequenceWriter.

use std::num::NonZeroUsize;

use ctcgraph::corpus::Matrix;
use ctcgraph::formats::ClassVocabulary;
use ctcgraph::pipeline::LmSequenceWriter;

use crate::common::{Scratch, outside_data};
use crate::{assert_fails, options};

const VOCABULARY: &str = "  2\t1.5\tsat\t3\n0 9 the 0\r\n1 4 cat 1\n";

fn vocabulary(text: &str) -> ctcgraph::Result<ClassVocabulary> {
    ClassVocabulary::read(Scratch::new().write("vocab", text), options().text_encoding())
}

/// The last column is beyond the vocabulary.
fn scores() -> Matrix<f32> {
    Matrix::new(3, 4, vec![0.1, 0.7, 0.2, 9.0, -0.0, 0.0, -1.0, 9.0, -2.0, 0.5, 0.5, 9.0]).unwrap()
}

#[test]
fn ids_are_the_stated_indices() {
    let words = vocabulary(VOCABULARY).unwrap();
    assert_eq!(
        (words.id("sat"), words.count(2), words.class(2), words.num_classes()),
        (Some(2), Some(1.5), Some(3), 4)
    );
    assert_fails(vocabulary("0 1 a 0\n2 1 b 0"), &["vocab:2:", "without a gap"]);
    assert_fails(vocabulary("0 1 a 0\n0 1 b 0"), &["vocab:2:", "both `a` and `b`"]);
    assert_fails(vocabulary("0 1 a 0\n1 1 a 0"), &["vocab:", "`a` is listed twice"]);
    assert_fails(vocabulary("a\n"), &["vocab:1:", "index count word class"]);

    let Some(path) = outside_data("htk/cntk/ptb_vocab.txt") else { return };
    let ptb = ClassVocabulary::read(path, options().text_encoding()).unwrap();
    assert_eq!(
        (ptb.words().len(), ptb.id("<unk>"), ptb.count(0)),
        (10_000, Some(1), Some(50770.0))
    );
}

#[test]
fn the_command_prints_what_cntk_would() {
    let (dir, mut bytes) = (Scratch::new(), Vec::new());
    scores().write_npy(&mut bytes).unwrap();
    dir.write("m.npy", bytes);
    dir.write("vocab", VOCABULARY);
    let run = |flags| dir.ctcgraph(&format!("nbest --vocab vocab m.npy {flags}")).clean();
    assert_eq!(run(""), "cat the cat \n");
    assert_eq!(run("-n 2"), "cat sat cat sat \n");
    assert_eq!(run("-n 9"), "cat sat the sat cat sat the \n");
    assert_eq!(
        run("-n 2 --json"),
        "{\"key\":\"m\",\"words\":[[\"cat\",\"sat\"],[],[\"cat\",\"sat\"]]}\n"
    );
    dir.write("m.txt", "a [ 1 2 ]\nb [ 1 2 3\n 1 nan 3 ]\n");
    let ran = dir.ctcgraph("nbest --vocab vocab m.txt");
    assert!(ran.stderr.contains("only 2 of the 3 words"));
    ran.fails(&["m.txt:", "`b` has NaN in row 1, column 1"]);
}

#[test]
fn outputs_are_written_in_the_order_of_their_names_and_may_share_a_file() {
    let (dir, mut writer) = (Scratch::new(), LmSequenceWriter::default());
    for (name, file, n) in [("Z", "out/both", 1), ("a", "out/./both", 2), ("m", "out/deep/own", 1)]
    {
        writer
            .add_output(
                name,
                dir.path(file),
                vocabulary(VOCABULARY).unwrap(),
                NonZeroUsize::new(n).unwrap(),
            )
            .unwrap();
    }
    assert_eq!((writer.warnings("<unk>").count(), writer.warnings("cat").count()), (3, 0));
    writer.write(&[("z", &scores()), ("A", &scores())]).unwrap();
    let close = Matrix::new(1, 3, vec![1.0_f64, 1.0, 1.0 + 1e-12]).unwrap();
    writer.write(&[("m", &close), ("Z", &close)]).unwrap();
    assert_fails(writer.write(&[("q", &close)]), &["no output named `q`"]);
    writer.commit().unwrap();
    assert_eq!(dir.read("out/both"), "cat sat cat sat \ncat the cat \nsat \n");
    assert_eq!(dir.read("out/deep/own"), "sat \n");
}
