// The means of the columns in the chains, in their parts, and in the risk sets that those make up.
#pragma once

#include "models/chains/model.hpp"

namespace steadfit {

class ChainMeans {
 public:
  // Both must outlive this.
  ChainMeans(const ChainModel& model, const ChainSweep& sweep);

  // e: each row that these steps add, less its chain's mean before it. The steps are one whole
  // tile, and `mean` is carried from the tile before.
  Tile step_deviations(Span steps, Vector& mean);
  // Keeps the means of the parts that end in the tile whose deviations were just found.
  void keep_parts(Span steps);
  // Once all are kept, turns them into the deviations below.
  void centre_parts();

  RowMatrix part_deviations;  // y: each part's shifted mean, less its set's point
  RowMatrix tie_moves;        // δ

 private:
  Tile rows_of(Span steps);

  const ChainModel& model_;
  const RiskChains& chains_;
  const ChainSweep& sweep_;
  const Index width_;
  RowMatrix gathered_, deviations_;
  const double* rows_ = nullptr;  // the last that were asked for
  Index next_part_ = 0;
};

}  // namespace steadfit
