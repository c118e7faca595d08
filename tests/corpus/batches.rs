//! Batches for training.

use std::collections::BTreeMap;

use ctcgraph::corpus::{Matrices, Splice};
use ctcgraph::pipeline::{
    Batch, Batches, Corpus, CorpusOptions, Position, SkipReason, Subsampling, Targets,
};
use ctcgraph::{GraphCompiler, SymbolTable, Tokenizer, TokenizerOptions};

use crate::common::{Scratch, fixture, read_json};
use crate::{assert_fails, htk, options, ramp};

fn compiler() -> GraphCompiler {
    let table = SymbolTable::from_symbols(["<blk>", "A", "B"]).unwrap();
    GraphCompiler::new(Tokenizer::new(table, &TokenizerOptions::default()).unwrap())
}

fn text_of(number: usize) -> &'static str {
    ["A", "AB", "BB"][number % 3]
}

/// Utterance `n` has the frames from `n` on of one archive.
fn files(lengths: &[usize]) -> Scratch {
    let dir = Scratch::new();
    dir.write("f.htk", htk(&ramp(0, 1000, 2)));
    let entry = |(n, length): (usize, &usize)| format!("{n}=.../f.htk[{n},{}]\n", n + length - 1);
    dir.write("scp", lengths.iter().enumerate().map(entry).collect::<String>());
    dir.write(
        "text",
        (0..lengths.len()).map(|n| format!("{n} {}\n", text_of(n))).collect::<String>(),
    );
    dir
}

fn open(dir: &Scratch, options: &CorpusOptions) -> ctcgraph::Result<Corpus> {
    Corpus::open(dir.path("scp"), dir.path("text"), compiler(), options)
}

fn keys(batches: Batches) -> Vec<Vec<String>> {
    batches.map(|batch| batch.unwrap().keys).collect()
}

fn spread(count: usize) -> Vec<usize> {
    (0..count).map(|n| 3 + n * 37 % 97).collect()
}

#[test]
fn a_batch_has_each_utterances_frames_padding_and_graph() {
    let lengths = spread(300);
    let dir = files(&lengths);
    let corpus = open(&dir, &CorpusOptions::default().max_frames(500).padding(-1.0)).unwrap();
    assert_eq!(corpus.warnings().count(), 0);
    let (mut real, mut padded) = (0, 0);
    for batch in corpus.batches(0).unwrap() {
        let Batch { keys, features, frames, dim, lengths: found, graphs, .. } = batch.unwrap();
        assert!(
            keys.len() * frames <= 500 && found.is_sorted_by(|a, b| a >= b) && found[0] == frames
        );
        assert_eq!(features.len(), keys.len() * frames * dim);
        let numbers: Vec<usize> = keys.iter().map(|key| key.parse().unwrap()).collect();
        for ((&n, length), row) in numbers.iter().zip(found).zip(features.chunks(frames * dim)) {
            let mut expected = ramp(n, lengths[n], 2).into_data();
            expected.resize(frames * dim, -1.0);
            assert_eq!((length, row), (lengths[n], &expected[..]));
            (real, padded) = (real + length, padded + frames);
        }
        let (ids, _) =
            compiler().encode(&numbers.into_iter().map(text_of).collect::<Vec<_>>()).unwrap();
        assert_eq!(graphs.to_fsas().unwrap(), compiler().compile(&ids).unwrap().to_fsas().unwrap());
    }
    assert_eq!(real, lengths.iter().sum::<usize>());
    assert!(padded < real * 11 / 10, "{padded} frames for {real}");
}

#[test]
fn ranks_get_equally_many_batches_and_share_every_utterance() {
    let mut rng = fastrand::Rng::with_seed(6);
    for _ in 0..40 {
        let (count, world, budget) = (rng.usize(1..40), rng.usize(1..7), rng.usize(20..600));
        let dir = files(&spread(count));
        let (mut seen, mut sizes, mut repeated) = (BTreeMap::<_, usize>::new(), Vec::new(), 0);
        for rank in 0..world {
            let corpus =
                open(&dir, &CorpusOptions::default().max_frames(budget).shard(rank, world))
                    .unwrap();
            let batches = corpus.batches(3).unwrap();
            repeated = batches.repeated();
            let batches = keys(batches);
            assert!(batches.len() == corpus.num_batches(3) && !batches.iter().any(Vec::is_empty));
            sizes.extend(batches.iter().map(|batch| (rank, batch.len())));
            batches.concat().into_iter().for_each(|key| *seen.entry(key).or_default() += 1);
        }
        assert!(
            (0..world)
                .all(|rank| sizes.iter().filter(|size| size.0 == rank).count() * world
                    == sizes.len())
        );
        assert_eq!((seen.len(), seen.values().sum::<usize>()), (count, count + repeated));
        assert!(repeated == 0 || sizes.iter().all(|size| size.1 == 1));
    }
}

#[test]
fn the_order_depends_on_seed_and_epoch_but_not_on_threads() {
    let dir = files(&spread(100));
    let base = CorpusOptions::default().max_frames(300);
    let run =
        |options: CorpusOptions, epoch| keys(open(&dir, &options).unwrap().batches(epoch).unwrap());
    let expected = run(base.clone().threads(0), 0);
    for threads in [1, 3, 100] {
        assert_eq!(run(base.clone().threads(threads), 0), expected);
    }
    assert_ne!(run(base.clone().seed(1), 0), expected);
    assert!(run(base.clone(), 1).iter().any(|batch| !expected.contains(batch)));
    assert_eq!(run(base.clone().shuffle(false), 0), run(base.shuffle(false), 1));
}

#[test]
fn a_saved_position_resumes_with_the_next_batch() {
    let dir = files(&spread(100));
    let options = CorpusOptions::default().max_frames(300).seed(5).shard(1, 2);
    let corpus = open(&dir, &options).unwrap();
    let all = keys(corpus.batches(2).unwrap());
    for taken in [0, 3, all.len()] {
        let mut batches = corpus.batches(2).unwrap();
        assert_eq!(batches.by_ref().take(taken).count(), taken);
        let saved: Position =
            serde_json::from_str(&serde_json::to_string(&batches.position()).unwrap()).unwrap();
        assert_eq!(keys(open(&dir, &options).unwrap().resume(&saved).unwrap()), all[taken..]);
    }
    let stored: Position = read_json(fixture("formats/position.v1.json"));
    assert_eq!(keys(corpus.resume(&stored).unwrap()), all[3..]);
    for other in [options.clone().seed(6), options.clone().max_frames(400), options.shard(0, 1)] {
        assert_fails(open(&dir, &other).unwrap().resume(&stored), &["another corpus"]);
    }
}

#[test]
fn workers_take_a_ranks_batches_in_turn() {
    let dir = files(&spread(100));
    let corpus = open(&dir, &CorpusOptions::default().max_frames(300).shard(0, 2)).unwrap();
    let all: Vec<_> = corpus.batches(0).unwrap().map(Result::unwrap).collect();
    for worker in 0..3 {
        let own = corpus.for_worker(worker, 3).unwrap();
        let from = |first: usize| all[first + worker..].iter().step_by(3).map(|b| b.keys.clone());
        assert!(from(0).eq(keys(own.batches(0).unwrap())));
        assert!(from(2).eq(keys(own.resume(&all[1].position).unwrap())));
    }
    assert_eq!(corpus.for_worker(99, 100).unwrap().batches(0).unwrap().count(), 0);
    let unsharded = open(&dir, &CorpusOptions::default().max_frames(300)).unwrap();
    let epoch = unsharded.epoch(0, 0, 2).unwrap();
    assert_eq!((epoch.len(), &epoch.batch(4).unwrap().keys), (all.len(), &all[4].keys));
    assert_eq!(epoch.position(5), all[4].position);
    assert_fails(epoch.batch(all.len()), &["there is no batch"]);
    assert_fails(corpus.for_worker(3, 3), &["no worker 3"]);
}

#[test]
fn what_is_too_short_after_subsampling_is_left_out_and_counted() {
    let dir = files(&[7, 10, 15, 6, 11, 14, 50]);
    dir.write("scp", dir.read("scp") + "x=.../f.htk\n");
    let subsampling = Subsampling::by(4.try_into().unwrap()).losing(3);
    let options = CorpusOptions::default().subsampling(subsampling).max_frames(45).shuffle(false);
    let corpus = open(&dir, &options.splice(Splice::default().expand(1, 1))).unwrap();
    let skipped: Vec<_> =
        corpus.skipped().iter().map(|s| (s.key.as_str(), s.reason.clone())).collect();
    let short = |frames, needed| SkipReason::TooFewFrames { frames, needed };
    assert_eq!(
        skipped,
        [
            ("x", SkipReason::NoTranscript),
            ("1", short(1, 2)),
            ("3", short(0, 1)),
            ("5", short(2, 3))
        ]
    );
    let warnings: Vec<_> = corpus.warnings().map(|it| it.to_string()).collect();
    assert_eq!(
        warnings[0],
        "left out 4 of 8 utterances: 1 with no transcript, 3 with too few frames"
    );
    assert!(warnings[1].starts_with("1 utterances exceed the budget of 45"));
    let batches: Vec<_> =
        corpus.batches(0).unwrap().map(|b| b.map(|b| (b.output_lengths, b.dim)).unwrap()).collect();
    assert_eq!(batches, [(vec![11], 6), (vec![3, 2, 1], 6)]);
}

#[test]
fn faults_show_when_the_corpus_opens_or_in_their_own_batch() {
    let dir = files(&[5, 5]);
    assert_fails(open(&dir, &CorpusOptions::default().shard(2, 2)), &["no rank 2"]);
    let hundredth = Subsampling::by(100.try_into().unwrap());
    assert_fails(
        open(&dir, &CorpusOptions::default().subsampling(hundredth)),
        &["all 2 utterances"],
    );
    dir.write("scp", "0=.../f.htk\n1=.../g.htk\n");
    dir.write("g.htk", htk(&ramp(0, 5, 3)));
    assert_fails(open(&dir, &CorpusOptions::default()), &["scp:2:", "3 values", "2 values"]);
    dir.write("g.htk", htk(&ramp(0, 5, 2)));
    let corpus = open(&dir, &CorpusOptions::default().max_frames(1000).shuffle(false)).unwrap();
    dir.write("f.htk", htk(&ramp(0, 5, 2)));
    let mut batches = corpus.batches(0).unwrap();
    assert_fails(batches.next().unwrap(), &["scp:1:", "ends inside a matrix"]);
    assert_eq!(batches.next().unwrap().unwrap().keys, ["1"]);
}

#[test]
fn targets_over_matrices_keep_the_order_of_the_transcripts() {
    let dir = files(&[1]);
    let matrices = Matrices::open(
        dir.write("p", "s/a=.../f.htk[0,0]\nb=.../f.htk\nx=.../f.htk\n"),
        &options(),
    )
    .unwrap();
    let (text, compiler) = (dir.write("text", "b A\ny B\na ABAB\n"), compiler());
    let run = |script: Option<&std::path::Path>| {
        let mut targets =
            Targets::with_matrices(&compiler, &text, script, &matrices, &options()).unwrap();
        let batch = targets.next_batch().unwrap().unwrap();
        let summary = targets.finish().unwrap();
        (batch.keys.join(" "), batch.positions, summary.without_transcript, summary.without_matrix)
    };
    assert_eq!(run(None), ("b s/a".into(), vec![1, 0], 1, 1));
    assert_eq!(
        run(Some(&dir.write("scp", "a.wav\ny.wav\nd/b.wav\n"))),
        ("a d/b".into(), vec![0, 1], 0, 1)
    );
}

#[test]
fn a_position_outlives_a_move_of_the_corpus_but_not_a_new_order() {
    let (dir, options) = (files(&[5; 6]), CorpusOptions::default().max_frames(10));
    let position = open(&dir, &options).unwrap().epoch(0, 0, 1).unwrap().position(1);
    let script = dir.read("scp");
    let resume = |lines: Vec<String>| {
        dir.write("scp", lines.join("\n"));
        open(&dir, &options).unwrap().resume(&position)
    };
    assert_eq!(
        resume(script.lines().map(|line| format!("new/{line}")).collect()).unwrap().len(),
        2
    );
    assert_fails(resume(script.lines().rev().map(Into::into).collect()), &["another corpus"]);
}
