// Passes over many rows. The rows are cut into chunks that depend on the data's shape alone, and
// the chunks' results are combined in order, so that any number of threads gives the same bits.
#pragma once

#include <algorithm>
#include <utility>

#include "base/task.hpp"
#include "base/tiles.hpp"

namespace steadfit {

// Chunks are few and tall, so that a width × width sum for each takes less memory than the rows.
class Chunks {
 public:
  Chunks(Index rows, Index width) : rows_(rows) {
    constexpr Index kMostChunks = 64, kFewestRows = 1024;
    const Index wanted = std::max({kFewestRows, 8 * width, divide_up(rows, kMostChunks)});
    height_ = divide_up(wanted, kTileRows) * kTileRows;
  }

  Index size() const { return divide_up(rows_, height_); }
  Span operator[](Index c) const { return {c * height_, std::min(height_, rows_ - c * height_)}; }

 private:
  Index rows_, height_;
};

// Rough times of a pass, in nanoseconds, which tell whether threads pay.
inline double linear_pass_time(Index rows, Index width) { return rows * (3 + 0.3 * width); }
inline double gram_pass_time(Index rows, Index width) {
  return linear_pass_time(rows, width) + 0.02 * rows * width * width;
}

inline Index tile_count(Span chunk) { return divide_up(chunk.count, kTileRows); }

inline Span tile_of(Span chunk, Index tile) {
  constexpr Index kTilesBetweenCheckpoints = 16;
  if ((tile + 1) % kTilesBetweenCheckpoints == 0) checkpoint();
  const Index first = chunk.first + tile * kTileRows;
  return {first, std::min(kTileRows, chunk.end() - first)};
}

template <class Body>
void for_each_tile(Span chunk, const Body& body) {
  for (Index tile = 0; tile < tile_count(chunk); ++tile) body(tile_of(chunk, tile));
}

// Calls body(tile) for all tiles, in no fixed order.
template <class Body>
void parallel_tiles(const Chunks& chunks, double nanoseconds, const Body& body) {
  if (chunks.size() == 1) return for_each_tile(chunks[0], body);
  parallel_for(chunks.size(), nanoseconds, [&](Index c, int) { for_each_tile(chunks[c], body); });
}

template <class RowMajor>
Tile tile_at(const RowMajor& matrix, Span rows) {
  return Tile(matrix.data() + rows.first * matrix.cols(), rows.count, matrix.cols());
}

template <class Values>
auto slice(Values& values, Span span) {
  return values.segment(span.first, span.count).array();
}

// The sum of term(item, worker) over the items, in their order. `count` is at least 1.
template <class Term>
auto parallel_sum(Index count, double nanoseconds, const Term& term) {
  using Sum = decltype(term(Index{0}, 0));
  if (count == 1) return term(0, 0);
  std::vector<Sum> terms(count);
  parallel_for(count, nanoseconds,
               [&](Index item, int worker) { terms[item] = term(item, worker); });
  for (Index item = 1; item < count; ++item) terms[0] += terms[item];
  return std::move(terms[0]);
}

}  // namespace steadfit
