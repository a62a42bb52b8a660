#include "base/grouping.hpp"

#include "base/counting_sort.hpp"

namespace steadfit {

Grouping::Grouping(const Indices& codes, const Mask& informative) {
  const int none = codes.size() ? codes.maxCoeff() + 1 : 0;
  Buckets sorted = counting_sort(first_integers(codes.size()), none + 1,
                                 [&](int row) { return informative[row] ? codes[row] : none; });
  order_ = std::move(sorted.items);
  int* const first = sorted.first.data();
  first_ = sorted.first.head(std::unique(first, first + none + 1) - first);
}

Indices positions_in(const Indices& order) {
  const Index rows = order.size();
  auto position = allocate<Indices>(rows);
  touch_pages(position.data(), rows * sizeof(int));
  parallel_tiles({rows, 1}, linear_pass_time(rows, 1), [&](Span tile) {
    for (Index k = tile.first; k < tile.end(); ++k) position[order[k]] = int(k);
  });
  return position;
}

std::vector<Span> Grouping::runs(Index fewest_rows) const {
  constexpr Index kMostRuns = 64, kFewestRows = 1024;
  const Index wanted = std::max({kFewestRows, fewest_rows, divide_up(rows(), kMostRuns)});
  std::vector<Span> runs;
  Index start = 0;
  do {
    const int* const next =
        std::lower_bound(&first_[start], &first_[count()], first_[start] + wanted);
    runs.push_back({start, next - &first_[start]});
    start = runs.back().end();
  } while (start < count());
  return runs;
}

}  // namespace steadfit
