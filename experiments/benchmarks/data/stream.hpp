#pragma once

#include <smlease/smlease.hpp>

#include <cstdint>

using Word = std::uint32_t;

/// One step of a generator, which kernels repeat to take as long as is wanted.
SMLEASE_HOST_DEVICE inline Word scrambled(Word word, int rounds) {
  for (int i = 0; i < rounds; ++i) word = (word ^ (word >> 7U)) * 1664525U + 1013904223U;
  return word;
}

/// Scrambles all of `in`, and keeps the first results, as many as `out` has room for. The two may be the same.
void scramble(smlease::CudaTask& task, int rounds, smlease::VectorView<const Word> in, smlease::VectorView<Word> out);
