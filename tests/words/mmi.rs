//! LF-MMI graphs, held against k2's totals and rustfst's composition.

use ctcgraph::formats::{Format, GraphFormat};
use ctcgraph::{
    Arc, EPSILON, Fsa, GraphCompiler, MmiCompiler, NOT_FINAL, SymbolTable, TokenIds, Tokenizer,
    ctc_topo, lexicon_fsa,
};

use crate::common::{TOPOLOGIES, Unmapped, fixture, random_target, read_json, rustfst_compose};
use crate::lang_phone;
use crate::reference::*;

#[derive(serde::Deserialize)]
struct Totals {
    text: String,
    frames: usize,
    numerator: Option<f64>,
    denominator: f64,
}

#[test]
fn totals_equal_k2s() {
    let bigram = GraphFormat::new(Format::OpenFst).read(fixture("k2/lang_phone/P.fst.txt"));
    let mmi = MmiCompiler::new(lang_phone(), &bigram.unwrap()).unwrap();
    let denominator = mmi.denominator().unwrap().get(0).unwrap();
    let rows: Vec<Totals> = read_json(fixture("k2/lang_phone/mmi.json"));
    for (index, row) in rows.iter().enumerate() {
        let frames = log_probs(index, row.frames);
        let ids = mmi.compiler().encode(&[&row.text]).unwrap().0;
        let numerator = mmi.numerators(&ids).unwrap().get(0).unwrap();
        let expected = row.numerator.unwrap_or(f64::NEG_INFINITY);
        assert_close(total(&numerator, &frames, log_add), expected);
        assert_close(total(&denominator, &frames, log_add), row.denominator);
    }
}

#[test]
fn totals_equal_those_of_plain_composition() {
    let mut rng = fastrand::Rng::with_seed(4);
    let (mut accepted, mut refused) = (0, 0);
    for _ in 0..100 {
        let (vocabulary, words) = (random_vocabulary(&mut rng), random_words(&mut rng));
        let blank = vocabulary.blank();
        // Any acceptor with no ε: it may loop back to its start, and refuse some strings.
        let arcs = random_target(&mut rng, 12, CLASSES, blank).into_iter().map(|token| {
            (rng.u32(..3), Arc::new(token, token, rng.u32(..3)).with_score(-rng.f32()))
        });
        let model = Fsa::new(vec![-0.5, NOT_FINAL, -1.0], arcs).unwrap();
        let spelled =
            rustfst_compose(&lexicon_fsa(&vocabulary).unwrap(), &Fsa::linear(&words).unwrap());
        let spelled = without_epsilon(&spelled);

        let topology = rng.choice(TOPOLOGIES).unwrap();
        let denominator =
            rustfst_compose(&ctc_topo(topology, CLASSES as usize, blank).unwrap(), &model);
        let compiler = GraphCompiler::for_words(vocabulary, &Default::default()).unwrap();
        let mmi = MmiCompiler::new(compiler.topology(topology), &model).unwrap();
        let numerator = mmi.numerators(&TokenIds::from_lists(&[&words], 0).unwrap()).unwrap();
        let frames = random_frames(&mut rng, 9);
        let sum = |fsa: &Fsa| total(fsa, &frames, log_add);
        assert_close(sum(&mmi.denominator().unwrap().get(0).unwrap()), sum(&denominator));
        let (numerator, composed) =
            (numerator.get(0).unwrap(), rustfst_compose(&denominator, &spelled));
        assert_close(sum(&numerator), sum(&composed));
        assert_eq!(numerator.connect().unwrap().num_states(), numerator.num_states());
        *(if numerator.num_states() > 0 { &mut accepted } else { &mut refused }) += 1;
    }
    assert!(accepted > 50 && refused > 0, "{accepted} and {refused}");
}

fn of_letters(
    final_scores: &[f32],
    arcs: &[(u32, u32, u32, f32)],
) -> ctcgraph::Result<MmiCompiler> {
    let table = SymbolTable::from_symbols(["<blk>", "a", "b", "#0"]).unwrap();
    let compiler = GraphCompiler::new(Tokenizer::new(table, &Default::default()).unwrap());
    let arcs = arcs.iter().map(|&(source, next, label, score)| {
        (source, Arc::new(label, label, next).with_score(score))
    });
    MmiCompiler::new(compiler, &Fsa::new(final_scores.to_vec(), arcs).unwrap())
}

#[test]
fn of_several_epsilon_paths_the_best_stays() {
    let arcs =
        [(0, 2, 3, -4.0), (0, 1, EPSILON, -1.0), (1, 2, 0, -2.0), (2, 0, 3, -1.0), (2, 3, 1, -0.5)];
    let mmi = of_letters(&[NOT_FINAL, NOT_FINAL, NOT_FINAL, 0.0], &arcs).unwrap();
    let graphs = mmi.numerators(&mmi.compiler().encode(&["a", "b"]).unwrap().0).unwrap();
    let sums =
        graphs.to_fsas().unwrap().into_iter().map(|fsa| total(&fsa, &[vec![0.0; 3]], log_add));
    assert_eq!(sums.collect::<Vec<_>>(), [-3.5, f64::NEG_INFINITY]);
}

#[test]
fn a_bad_model_is_refused() {
    let error = |final_scores, arcs| of_letters(final_scores, arcs).err().unwrap().to_string();
    assert!(error(&[0.0], &[(0, 0, 9, 0.0)]).contains("the label 9, which the token table lacks"));
    assert!(error(&[NOT_FINAL], &[(0, 0, 1, 0.0)]).contains("accepts nothing"));
    assert!(error(&[0.0, 0.0], &[(0, 1, 3, 1.0), (1, 0, 3, 0.0)]).contains("cycle"));
}
