// Sorts many rows by a wide key, on all threads.
#pragma once

#include <functional>

#include "base/types.hpp"

namespace steadfit {

// A row's key in the upper bits, and its number in the lower ones.
using Word = std::uint64_t;
using Words = Eigen::VectorX<Word>;

// How many bits it takes to write this.
constexpr int bit_length(Word value) { return value ? 1 + bit_length(value >> 1) : 0; }

// Writes the words of a tile of rows. It may be asked more than once.
using WordSource = std::function<void(Span rows, Word* words)>;
// The words in the order of their keys, and otherwise of their rows. No bit is above the key.
Words radix_sort(Index count, const WordSource& source, int first_key_bit, int key_bits);

// Ranks from 0. A value that is less than `tolerance` above the next smaller one shares its rank.
void find_ranks(const double* values, Index count, double tolerance, int* ranks);

}  // namespace steadfit
