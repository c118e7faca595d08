// The table of gathered scores that alignment reads, and the plans that describe its columns.
#pragma once

#include "../../scores.cuh"

struct Utterance {
  u64 first_value;  // In Table::values, where it has a row of `columns` for each frame.
  u64 first_frame;  // Among the frames of all utterances.
  u64 first_work;   // The byte at which its part of the work area starts.
  u64 plan;         // In Table::words: the label of each column, and then a search's own arrays.
  u32 frames;
  u32 segment_len;
  u32 columns;
  u32 invalid;  // Set if a score that it uses is NaN or plus infinity.
};

struct Table {
  Scores scores;
  Utterance* utterances;
  const u32* words;
  double* values;
  double wildcard_penalty;
  u64 logits;
};

struct Array {
  const u32* at;
  u32 len;

  __device__ u32 operator[](u32 index) const { return at[index]; }
};

// Reads the arrays of a plan, each of which is preceded by its length.
struct PlanReader {
  const u32* at;

  __device__ Array next() {
    const Array array = {at + 1, *at};
    at += array.len + 1;
    return array;
  }
};
