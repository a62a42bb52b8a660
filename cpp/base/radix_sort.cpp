#include "base/radix_sort.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/chunks.hpp"
#include "base/memory.hpp"

namespace steadfit {
namespace {

// The first digit cuts many words into pieces that fit in the cache. It is short, since memory
// takes only a few streams of writes well. Later digits may be longer.
constexpr int kFirstDigitBits = 7, kMostDigitBits = 11;
constexpr Index kCachedWords = 1 << 14, kMostWordChunks = 32;
// Rough nanoseconds for each word: to read it in order, and to fetch or store it out of order.
constexpr double kReadTime = 1, kScatterTime = 3;

struct KeyDigit {
  int shift, bits;

  Index values() const { return Index{1} << bits; }
  Word of(Word word) const { return word >> shift & Word(values() - 1); }
};

void count_digits(KeyDigit digit, const Word* first, const Word* end, int* counts) {
  for (; first < end; ++first) ++counts[digit.of(*first)];
}

void distribute(KeyDigit digit, const Word* first, const Word* end, int* places, Word* to) {
  for (; first < end; ++first) to[places[digit.of(*first)]++] = *first;
}

// By the least significant digit first.
void sort_piece(Word* words, Index count, int first_bit, int bits) {
  const int passes = int(divide_up(bits, std::clamp(bit_length(count), 1, kMostDigitBits)));
  Words spare(count);
  Word *from = words, *to = spare.data();
  for (int pass = 0; pass < passes; ++pass, std::swap(from, to)) {
    const int digit_bits = int(divide_up(bits, passes));
    const KeyDigit digit{first_bit + pass * digit_bits, digit_bits};
    int places[1 << kMostDigitBits];
    std::fill_n(places, digit.values(), 0);
    count_digits(digit, from, from + count, places);
    std::exclusive_scan(places, places + digit.values(), places, 0);
    distribute(digit, from, from + count, places, to);
  }
  if (from != words) std::copy_n(from, count, words);
}

// A whole number that is ordered as the value is.
Word ordered_bits(double value) {
  constexpr Word kSign = Word{1} << 63;
  Word bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits & kSign ? ~bits : bits | kSign;
}

// The rows in the order of their values' leading bits, of which there are enough to tell most of
// them apart. The bits are spent on the range of a sample, less its zeros, which would stretch that
// over a thousand powers of two. Values beyond it share the first key or the last.
Words roughly_sorted(const double* values, Index count, int row_bits) {
  constexpr int kSpareBits = 9;
  constexpr Index kSampleSize = 1009;
  Word least = ~Word{0}, most = 0;
  for (Index i = 0; i < count; i += divide_up(count, kSampleSize)) {
    if (values[i] != 0) least = std::min(least, ordered_bits(values[i]) - 1);
    most = std::max(most, ordered_bits(values[i]) + 1);
  }
  least = std::min(least, most);
  const int range_bits = bit_length(most - least);
  const int key_bits = std::min({range_bits, row_bits + kSpareBits, 64 - row_bits});
  const auto source = [=](Span rows, Word* words) {
    std::transform(values + rows.first, values + rows.end(), words,
                   [=, row = Word(rows.first)](double value) mutable {
                     const Word key = std::clamp(ordered_bits(value), least, most) - least;
                     return key >> (range_bits - key_bits) << row_bits | row++;
                   });
  };
  return radix_sort(count, source, row_bits, key_bits);
}

}  // namespace

Words radix_sort(Index count, const WordSource& source, int first_key_bit, int key_bits) {
  auto words = allocate<Words>(count);
  if (count <= kCachedWords) {
    for_each_tile({0, count}, [&](Span tile) { source(tile, &words[tile.first]); });
    sort_piece(words.data(), count, first_key_bit, key_bits);
    return words;
  }
  const int first_bits =
      std::min({key_bits, kFirstDigitBits, bit_length(count / kCachedWords) + 2});
  const int other_bits = key_bits - first_bits;
  const KeyDigit digit{first_key_bit + other_bits, first_bits};
  const Index chunks = std::min<Index>(2 * (count / kCachedWords), kMostWordChunks);
  Eigen::MatrixXi places = Eigen::MatrixXi::Zero(digit.values(), chunks);  // of each chunk's words
  const auto over_chunks = [&](double time, const auto& body) {
    parallel_for(chunks, time * count, [&](Index c, int) {
      const Index first = c * count / chunks, end = (c + 1) * count / chunks;
      Indices own = places.col(c);  // or threads would write to one line of the cache
      for_each_tile({first, end - first}, [&](Span tile) {
        Word some[kTileRows];
        source(tile, some);
        body(some, some + tile.count, own.data());
      });
      places.col(c) = own;
    });
  };

  over_chunks(kReadTime,
              [&](Word* first, Word* end, int* seen) { count_digits(digit, first, end, seen); });
  for (int value = 0, place = 0; value < digit.values(); ++value) {
    for (Index c = 0; c < chunks; ++c) place += std::exchange(places(value, c), place);
  }
  touch_pages(words.data(), count * sizeof(Word));
  over_chunks(kScatterTime, [&](Word* first, Word* end, int* next) {
    distribute(digit, first, end, next, words.data());
  });
  const auto ends = places.col(chunks - 1);
  parallel_for(digit.values(), kScatterTime * count, [&](Index value, int) {
    const Index first = value ? ends[value - 1] : 0;
    sort_piece(words.data() + first, ends[value] - first, first_key_bit, other_bits);
  });
  return words;
}

void find_ranks(const double* values, Index count, double tolerance, int* ranks) {
  if (count == 0) return;
  touch_pages(ranks, count * sizeof(int));
  const int row_bits = bit_length(count);
  const Word row_mask = (Word{1} << row_bits) - 1;
  Words words = roughly_sorted(values, count, row_bits);
  const auto value_of = [=](Word word) { return values[word & row_mask]; };

  struct Piece {
    Word *first, *end;  // words with one key are in one piece
    double least, most;
    int ranks_before;
  };
  std::vector<Piece> pieces;
  for (Word *first = words.data(), *const end = first + count; first < end;) {
    Word* const last = first + std::min(kCachedWords / 2, end - first) - 1;
    pieces.push_back({first, std::upper_bound(last, end, *last | row_mask), 0, 0, 0});
    first = pieces.back().end;
  }

  // Each piece finishes its order, and then replaces its keys by ranks from 0.
  parallel_for(pieces.size(), kScatterTime * count, [&](Index p, int) {
    Word* const word = pieces[p].first;
    const Index size = pieces[p].end - word;
    Vector x(size);
    std::transform(word, word + size, x.data(), value_of);
    for (Index k = 1; k < size; ++k) {
      if (!(x[k] < x[k - 1])) continue;
      const auto has_other_key = [&](Index j) { return (word[j] ^ word[k]) > row_mask; };
      Index first = k - 1, end = k + 1;
      while (first > 0 && !has_other_key(first - 1)) --first;
      while (end < size && !has_other_key(end)) ++end;
      std::sort(word + first, word + end, [&](Word a, Word b) {
        return ordered_bits(value_of(a)) < ordered_bits(value_of(b));
      });
      std::transform(word + first, word + end, &x[first], value_of);
      k = end - 1;
    }
    Word rank = 0;
    for (Index k = 0; k < size; ++k) {
      rank += k > 0 && x[k] - x[k - 1] >= tolerance;
      word[k] = rank << row_bits | (word[k] & row_mask);
    }
    pieces[p].least = x[0];
    pieces[p].most = x[size - 1];
  });
  for (auto piece = pieces.begin() + 1; piece < pieces.end(); ++piece) {
    const Piece& last = piece[-1];
    piece->ranks_before =
        last.ranks_before + int(last.end[-1] >> row_bits) + (piece->least - last.most >= tolerance);
  }
  parallel_for(pieces.size(), kScatterTime * count, [&](Index p, int) {
    std::for_each(pieces[p].first, pieces[p].end, [=, before = pieces[p].ranks_before](Word word) {
      ranks[word & row_mask] = before + int(word >> row_bits);
    });
  });
}

}  // namespace steadfit
