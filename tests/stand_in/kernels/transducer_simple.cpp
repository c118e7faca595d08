#include "../device.h"

namespace {
#include "../../../src/score/transducer/cuda/simple.cu"

OFFER_FOR_REALS(simple_probabilities);
OFFER_FOR_REALS(simple_unigram);
OFFER_FOR_REALS(simple_unigram_probabilities);
OFFER_FOR_REALS(simple_mend);
OFFER_FOR_REALS(simple_scores);
OFFER_FOR_REALS(simple_shares);
OFFER_FOR_REALS(simple_gradient);
OFFER_FOR_REALS(simple_sum_unigram);
OFFER_FOR_REALS(simple_spread_unigram);
}  // namespace
