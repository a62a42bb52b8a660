// Large uninitialized arrays. Faulting in fresh memory costs more than a pass over it.
#pragma once

#include <cstddef>

#include "base/types.hpp"

namespace steadfit {

void ask_for_huge_pages(void* start, std::size_t bytes);

// Writes a zero to each page, from all threads. Were they first to scatter values over fresh
// memory, all would meet the same pages at once, and each would clear them.
void touch_pages(void* start, std::size_t bytes);

template <class Array, class... Sizes>
Array allocate(Sizes... sizes) {
  Array array(sizes...);
  ask_for_huge_pages(array.data(), array.size() * sizeof(typename Array::Scalar));
  return array;
}

template <class Item>
std::vector<Item> reserved(std::size_t count) {
  std::vector<Item> items;
  items.reserve(count);
  ask_for_huge_pages(items.data(), count * sizeof(Item));
  return items;
}

// A copy that does not first read what it replaces, for more values than the cache will hold. Both
// places are aligned to 16 bytes, and the count is even.
void copy_past_cache(const double* from, Index count, double* to);

}  // namespace steadfit
