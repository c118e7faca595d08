//! A training step in the caller's memory.

use ctcgraph::{
    AlignOptions, Criterion, Device, Emissions, HalfPrecision, LossOptions, Reduction, TokenIds,
    Topology, align,
};

use crate::caller::{Caller, Captured, make_current};
use crate::checks::criterion::{
    LENGTHS, SHAPE, TARGETS, assert_nan_in, assert_reduces, bad_targets, reference, scores,
};
use crate::checks::{assert_close, both_kernels, chains, narrow};
use crate::{GPU, last_gpu};

fn run(caller: &Caller, criterion: Criterion<'_>) -> (Vec<f64>, Vec<f64>) {
    let emissions = caller.emissions(caller.upload(&narrow(&scores())), SHAPE);
    let step = caller.plan(criterion, emissions, SHAPE);
    step.queue();
    caller.results(&step, SHAPE)
}

#[test]
#[ignore = "needs a CUDA driver"]
fn the_kernels_reduce_the_losses() {
    let caller = Caller::new();
    let graphs = chains(&TARGETS, Topology::Standard, 0, GPU);
    let targets = TokenIds::from_lists(&TARGETS, 0).unwrap();
    for criterion in [Criterion::of_graphs(&graphs), Criterion::of_targets(&targets)] {
        let criterion = criterion.unchecked_lengths(caller.integers(&LENGTHS, true));
        assert_reduces(criterion, |criterion| run(&caller, criterion));
    }

    let (none, shape) = (TokenIds::from_lists::<[u32; 0]>(&[], 0).unwrap(), [0, 6, 5]);
    let [sum, mean] = [Reduction::Sum, Reduction::Mean].map(|reduction| {
        let criterion = Criterion::of_targets(&none).reduction(reduction);
        let step = caller.plan::<f32>(criterion, caller.emissions(0, shape), shape);
        step.queue();
        caller.download::<f32>(step.losses, 1)[0]
    });
    assert!(sum == 0.0 && mean.is_nan());
}

#[test]
#[ignore = "needs a CUDA driver"]
fn bad_targets_give_nan_wherever_they_lie() {
    let caller = Caller::new();
    for (ids, width, lengths, bad) in bad_targets() {
        for is_wide in [None, Some(false), Some(true)] {
            let [ids, lengths, frames] = [&ids[..], &lengths, &LENGTHS]
                .map(|values| is_wide.map_or(values.into(), |wide| caller.integers(values, wide)));
            let criterion = Criterion::of_unchecked_targets(ids, width, lengths, 0);
            assert_nan_in(&bad, run(&caller, criterion.unchecked_lengths(frames)));
        }
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn half_and_bfloat16_are_read_and_written_in_place() {
    let half: fn(u16) -> f64 = |bits| {
        let magnitude = f32::from_bits(u32::from(bits & 0x7fff) << 13) * 2_f32.powi(112);
        f64::from(if bits >> 15 == 1 { -magnitude } else { magnitude })
    };
    let bfloat16: fn(u16) -> f64 = |bits| f32::from_bits(u32::from(bits) << 16).into();
    // The bits of the values from -0.25 to -4, and the rounding error of a gradient.
    let types = [
        (HalfPrecision::Float16, half, 0xb400..0xc400, 5e-4),
        (HalfPrecision::BFloat16, bfloat16, 0xbe80..0xc080, 4e-3),
    ];
    let (caller, mut rng) = (Caller::new(), fastrand::Rng::with_seed(27));
    for (precision, value, range, tolerance) in types {
        let bits: Vec<u16> = scores().iter().map(|_| rng.u16(range.clone())).collect();
        let scores: Vec<f64> = bits.iter().copied().map(value).collect();
        let lengths = LENGTHS.map(|length| length as usize);
        let emissions = caller.emissions(caller.upload(&bits), SHAPE).stored_as(precision);
        let emissions = emissions.with_lengths(&lengths).unwrap();
        let host = Emissions::new(&scores, SHAPE).unwrap().with_lengths(&lengths).unwrap();
        for graphs in both_kernels(chains(&TARGETS, Topology::Standard, 0, Device::Cpu)) {
            for logits in [false, true] {
                let options = LossOptions::default().logits(logits);
                let step = caller.plan(
                    Criterion::of_graphs(&graphs).options(options),
                    emissions.clone(),
                    SHAPE,
                );
                step.queue();
                let expected = reference(&scores, logits);
                assert_close(&caller.floats(step.losses, 4), &expected.0, 1e-5);
                let gradient = caller.download(step.gradient, bits.len()).into_iter().map(value);
                assert_close(&gradient.collect::<Vec<_>>(), &expected.1, tolerance);
            }
            let options = AlignOptions::default();
            assert_eq!(caller.align(&graphs, &emissions), align(&graphs, &host, options).unwrap());
        }
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn a_captured_step_reads_new_scores_and_targets_at_each_replay() {
    let (caller, zeros) = (Caller::new(), [0; 16]);
    let [ids, lengths] = [16, 4].map(|len| caller.upload::<i64>(&zeros[..len]));
    // SAFETY: they lie there for good.
    let [id_view, length_view] = [(ids, 16), (lengths, 4)]
        .map(|(address, len)| unsafe { ctcgraph::Integers::on_gpu(address, len, true) });
    let criterion = Criterion::of_unchecked_targets(id_view, Some(4), length_view, 0);
    let input = caller.upload(&vec![0.0_f32; scores().len()]);
    let step = caller.plan(
        criterion.unchecked_lengths(LENGTHS[..].into()),
        caller.emissions(input, SHAPE),
        SHAPE,
    );
    let captured = caller.capture(|| step.queue());

    caller.write(input, &narrow(&scores()));
    for (new_ids, _, new_lengths, bad) in bad_targets().into_iter().filter(|case| case.1.is_some())
    {
        caller.write(ids, &new_ids);
        caller.write(lengths, &new_lengths);
        captured.replay();
        assert_nan_in(&bad, caller.results(&step, SHAPE));
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn graphs_and_steps_may_be_dropped_while_work_on_them_is_queued_or_captured() {
    let caller = Caller::new();
    for is_captured in [false, true] {
        for graphs in both_kernels(chains(&TARGETS, Topology::Standard, 0, GPU)) {
            let emissions = caller.emissions(caller.upload(&narrow(&scores())), SHAPE);
            let criterion = Criterion::of_graphs(&graphs).unchecked_lengths(LENGTHS[..].into());
            let step = caller.plan::<f32>(criterion, emissions, SHAPE);
            let captured = is_captured.then(|| caller.capture(|| step.queue()));
            if !is_captured {
                step.queue();
            }
            let outputs = [(step.losses, 4), (step.gradient, scores().len())];
            drop((step, graphs));
            // This waits for the stream on which our memory is freed.
            chains(&[[1]], Topology::Standard, 0, GPU).get(0).unwrap();
            captured.iter().for_each(Captured::replay);
            let [losses, gradient] = outputs.map(|(address, len)| caller.floats(address, len));
            assert_nan_in(&[], (losses, gradient));
        }
    }
}

#[test]
#[ignore = "needs a CUDA driver"]
fn cuda_names_the_current_gpu() {
    assert_eq!("cuda".parse(), Ok(GPU));
    let Device::Cuda(last) = last_gpu() else { unreachable!() };
    make_current(last);
    assert_eq!("cuda".parse(), Ok(last_gpu()));
}
