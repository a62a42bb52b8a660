// Groups rows by a small whole-number key, in linear time.
#pragma once

#include <numeric>

#include "base/memory.hpp"
#include "base/task.hpp"

namespace steadfit {

// Key k has the items from position first[k] up to first[k + 1].
struct Buckets {
  Indices items;  // in the order of their keys, and otherwise as they came
  Indices first;  // with one spare entry at the end
};

// 0 … count − 1, without storing them.
inline auto first_integers(Index count) {
  return Indices::NullaryExpr(count, [](Index i) { return int(i); });
}

// key(item) is below `keys`.
template <class Items, class Key>
Buckets counting_sort(const Items& items, Index keys, const Key& key) {
  checkpoint();
  Buckets sorted{allocate<Indices>(items.size()), allocate<Indices>(keys + 2)};
  sorted.first.setZero();
  for (const int item : items) ++sorted.first[key(item) + 2];
  std::partial_sum(sorted.first.begin(), sorted.first.end(), sorted.first.begin());
  for (const int item : items) sorted.items[sorted.first[key(item) + 1]++] = item;
  return sorted;
}

}  // namespace steadfit
