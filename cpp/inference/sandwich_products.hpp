// Products of the small matrices that each cluster needs. A general product would spend most of
// its time repacking them. Both sides of every result are whole packs long.
#pragma once

#include "base/tiles.hpp"

namespace steadfit {

// out = a · b
void set_product(const RowMatrix& a, const RowMatrix& b, RowMatrix& out);

// out += aᵀ · b
void add_inner_product(const Tile& a, const Tile& b, RowMatrix& out);

}  // namespace steadfit
