#include "models/cox_likelihood.hpp"

#include "base/memory.hpp"

namespace steadfit {

CoxLikelihood::CoxLikelihood(const Cox& model)
    : model_(model),
      width_(model.design().width()),
      sweep_(model.risk_sets()),
      eta_(allocate<Vector>(model.risk_sets().rows_at_risk())) {}

Expansion CoxLikelihood::expand(const Vector& theta, Derivatives derivatives) {
  model_.predict(theta, eta_);
  if (eta_.size() == 0 || !sweep_.run(eta_)) return {};
  const bool wants_information = derivatives == Derivatives::kInformation;
  Expansion expansion;
  expansion.loglik = weigh_steps();
  cut_chunks();
  expansion.score =
      parallel_sum(chunks_.size(), linear_pass_time(sweep_.steps(), width_), [&](Index c) {
        return sum_score(chunks_[c], wants_information);
      }).head(theta.size());
  if (!wants_information) return expansion;

  Vector mean = Vector::Zero(width_);
  for (Chunk& chunk : chunks_) {
    chunk.mean.swap(mean);
    mean += chunk.keep * chunk.mean;
  }
  tie_moves_.resize(ties_.size(), width_);
  const RowMatrix gram = parallel_sum(chunks_.size(), gram_pass_time(sweep_.steps(), width_),
                                      [&](Index c) { return sum_information(chunks_[c]); });
  Vector feedback = Vector::Zero(width_);
  for (auto chunk = chunks_.rbegin(); chunk != chunks_.rend(); ++chunk) {
    chunk->feedback.swap(feedback);
    feedback += chunk->keep * chunk->feedback;
  }
  expansion.information = symmetric_corner(gram, theta.size());
  return expansion;
}

Skew CoxLikelihood::skew(const Matrix& root) {
  const RowMatrix padded_root = padded(root);
  const Skew sums = parallel_sum(chunks_.size(), gram_pass_time(sweep_.steps(), width_),
                                 [&](Index c) { return sum_skew(chunks_[c], padded_root); });
  Vector trace = sums.trace.head(root.cols());  // whitened: rootᵀ times the trace wanted
  root.triangularView<Eigen::Upper>().transpose().solveInPlace(trace);
  return {std::move(trace), sums.reach};
}

// Finds H, the residuals and the ties, from the last step to the first. Returns l.
double CoxLikelihood::weigh_steps() {
  const RiskSets& sets = model_.risk_sets();
  if (seen_.size() < sweep_.steps()) {
    seen_ = allocate<Vector>(sweep_.keep().size());
    residual_ = allocate<Vector>(sweep_.keep().size());
  }
  ties_.clear();
  CompensatedSum loglik;
  double seen = 0;
  Index step = sweep_.steps();
  const auto retreat = [&](double event_weight) {
    --step;
    seen_[step] = seen;
    residual_[step] = event_weight - sweep_.share()[step] * seen;
    seen *= sweep_.keep()[step];
  };

  for (Index t = Index(sets.times.size()) - 1; t >= 0; --t) {
    const RiskSets::EventTime& time = sets.times[t];
    const RiskSweep::Mark& mark = sweep_.marks()[t];
    double term = 0, seen_before = 0;
    if (time.risk_rows > 1) {
      const double d = time.weight / time.risk_rows;
      Tie tie{mark.before, mark.after, 0, 0};
      double fractions = 1;  // one logarithm serves many rows
      for (int j = 1; j < time.risk_rows; ++j) {
        const auto [fraction, with, without] = EfronMixture(mark.rest, j, time.risk_rows);
        seen_before += d * without;
        tie.m2 += d * with * without;
        tie.m3 += d * with * without * (without - with);
        fractions *= fraction;
        if (fractions < 1e-280) term -= d * std::log(std::exchange(fractions, 1));
      }
      term -= d * std::log(fractions);
      if (mark.rest > 0) ties_.push_back(tie);
    }
    while (step > mark.after) retreat(0);
    seen += time.weight - seen_before;
    for (Index row = time.end - 1; row >= time.first_event; --row) {
      term += sets.weight_of(row) * (eta_[row] - mark.log_total);
      retreat(sets.weight_of(row));
    }
    seen += seen_before;
    loglik += term;
  }
  while (step > 0) retreat(0);
  std::reverse(ties_.begin(), ties_.end());
  return loglik.value();
}

// No cut falls inside a tied group.
void CoxLikelihood::cut_chunks() {
  Index count = 0, first_step = 0, first_tie = 0;
  for (const Span even : chunks_of(sweep_.steps(), width_)) {
    Index end_step = even.end(), end_tie = first_tie;
    if (end_step <= first_step) continue;
    for (; end_tie < Index(ties_.size()) && ties_[end_tie].before < end_step; ++end_tie) {
      end_step = std::max(end_step, ties_[end_tie].after);
    }
    if (count == Index(chunks_.size())) chunks_.emplace_back();
    Chunk& chunk = chunks_[count++];
    chunk.steps = {first_step, end_step - first_step};
    chunk.ties = {first_tie, end_tie - first_tie};
    first_step = end_step;
    first_tie = end_tie;
  }
  chunks_.resize(count);
}

Vector CoxLikelihood::sum_score(Chunk& chunk, bool with_mean) {
  Vector score = Vector::Zero(width_);
  RowMatrix scratch;
  chunk.mean.setZero(width_);
  chunk.keep = 1;
  with_mean = with_mean && chunks_.size() > 1;
  for_each_tile(chunk.steps, [&](Span tile) {
    const Tile x = rows_of(tile, scratch);
    add_rows(x, slice(residual_, tile), score);
    if (!with_mean) return;
    TileArray kept_share(tile.count);
    double keep = 1;
    for (Index i = tile.count - 1; i >= 0; --i) {
      kept_share[i] = keep * sweep_.share()[tile.first + i];
      keep *= sweep_.keep()[tile.first + i];
    }
    chunk.mean *= keep;
    chunk.keep *= keep;
    add_rows(x, kept_share, chunk.mean);
  });
  return score;
}

RowMatrix CoxLikelihood::sum_information(Chunk& chunk) {
  RowMatrix gram = RowMatrix::Zero(width_, width_), e(kTileRows, width_), scratch;
  Vector mean = chunk.mean;
  chunk.feedback.setZero(width_);
  chunk.tile_means.resize(tile_count(chunk.steps), width_);
  const bool feeds_back = &chunk != &chunks_.front();
  double keep = 1, keep_before_tie = 1;  // Π κ since the chunk's start
  Index tie = chunk.ties.first;
  bool in_tie = false;

  for (Index k = 0; k < tile_count(chunk.steps); ++k) {
    const Span tile = tile_of(chunk.steps, k);
    const Tile x = rows_of(tile, scratch);
    chunk.tile_means.row(k) = mean;
    TileArray kept(tile.count);
    for (Index step = tile.first; step < tile.end();) {  // up to each edge of a tied group in turn
      const Index edge = tie == chunk.ties.end() ? tile.end() + 1
                         : in_tie                ? ties_[tie].after
                                                 : ties_[tie].before;
      const Index end = std::min(edge, tile.end());
      deviate(x, tile.first, {step, end - step}, mean, e);
      for (; step < end; ++step) {
        kept[step - tile.first] = keep;
        keep *= sweep_.keep()[step];
      }
      if (step < edge) continue;
      auto move = tie_moves_.row(tie).transpose();
      if (in_tie) {
        move = mean - move;
        chunk.feedback += (keep_before_tie - keep) * ties_[tie++].m2 * move;
      } else {
        move = mean;
        keep_before_tie = keep;
      }
      in_tie = !in_tie;
    }
    const TileArray weight = omega(tile);
    add_gram(top_rows(e, tile.count), weight, gram);
    if (feeds_back) add_rows(top_rows(e, tile.count), kept * weight, chunk.feedback);
  }

  for_each_tile(chunk.ties, [&](Span tile) {
    const auto m2 = [&](Index i) { return ties_[tile.first + i].m2; };
    add_gram(tile_at(tie_moves_, tile), TileArray::NullaryExpr(tile.count, m2), gram);
  });
  return gram;
}

// Works on whitened vectors z = rootᵀe, so that every product with A is a dot product.
Skew CoxLikelihood::sum_skew(const Chunk& chunk, const RowMatrix& root) const {
  Skew sums{Vector::Zero(width_), 0};
  RowMatrix e(kTileRows, width_), whitened(kTileRows, width_), scratch;
  RowMatrix moves(chunk.ties.count, width_);
  for_each_tile(chunk.ties, [&](Span tile) {
    const Tile z = whiten(tile_at(tie_moves_, tile), root, whitened);
    const auto m3 = [&](Index i) { return ties_[tile.first + i].m3; };
    add_rows(z, TileArray::NullaryExpr(tile.count, m3) * squared_norms(z), sums.trace);
    moves.middleRows(tile.first - chunk.ties.first, tile.count) = z;
  });

  Vector mean, feedback = root.transpose() * chunk.feedback;
  const Tie* const ties = ties_.data() + chunk.ties.first;
  Index tie = chunk.ties.count - 1;
  for (Index k = tile_count(chunk.steps) - 1; k >= 0; --k) {
    const Span tile = tile_of(chunk.steps, k);
    mean = chunk.tile_means.row(k);
    deviate(rows_of(tile, scratch), tile.first, tile, mean, e);
    const Tile z = whiten(top_rows(e, tile.count), root, whitened);
    const TileArray keep = slice(sweep_.keep(), tile), share = slice(sweep_.share(), tile);
    const TileArray q = (keep == 0).select(0.0, squared_norms(z));  // a first row has no mean
    const TileArray weight = omega(tile), pull = keep * share * q;
    TileArray overlap(tile.count);  // eᵀA F
    for (Index i = tile.count - 1; i >= 0; --i) {
      const Index step = tile.first + i;
      if (tie >= 0 && step + 1 == ties[tie].after)
        feedback -= ties[tie].m2 * moves.row(tie).transpose();
      double *const trace = sums.trace.data(), *const carried = feedback.data();
      const double* const row = z.data() + i * width_;
      const double step_keep = keep[i], step_weight = weight[i], step_pull = pull[i];
      Pack dot = Pack::Zero();
      for (Index j = 0, width = width_; j < width; j += kLanes) {
        const Pack f = pack_at(carried + j), z_j = pack_at(row + j);
        dot += z_j * f;
        pack_at(trace + j) -= step_pull * f;
        pack_at(carried + j) = step_keep * f + step_weight * z_j;
      }
      overlap[i] = dot.sum();
      if (tie >= 0 && step == ties[tie].before) {
        feedback += ties[tie].m2 * moves.row(tie).transpose();
        --tie;
      }
    }
    add_rows(z, weight * (keep - share) * q - 2 * keep * share * overlap, sums.trace);
    sums.reach = std::max(sums.reach, q.maxCoeff());
  }
  return sums;
}

// The rows that these steps add or remove.
Tile CoxLikelihood::rows_of(Span tile, RowMatrix& scratch) const {
  const Design& design = model_.design();
  if (sweep_.in_row_order()) return design.tile(tile);
  scratch.resize(kTileRows, width_);
  for (Index i = 0; i < tile.count; ++i)
    scratch.row(i) = design.tile({sweep_.row(tile.first + i), 1});
  return top_rows(scratch, tile.count);
}

// Writes e = x − x̄ and advances x̄, for part of the steps of a tile that begins at `first_step`.
void CoxLikelihood::deviate(const Tile& x, Index first_step, Span part, Vector& mean,
                            RowMatrix& e) const {
  const Index width = width_;
  const double *keep = sweep_.keep().data(), *share = sweep_.share().data();
  const double* row = x.data() + (part.first - first_step) * width;
  double *deviation = e.data() + (part.first - first_step) * width, *running = mean.data();
  for (Index step = part.first; step < part.end(); ++step, row += width, deviation += width) {
    const double step_keep = keep[step], step_share = share[step];
    for (Index j = 0; j < width; j += kLanes) {
      const Pack value = pack_at(row + j), so_far = pack_at(running + j);
      pack_at(deviation + j) = value - so_far;
      pack_at(running + j) = step_keep * so_far + step_share * value;
    }
  }
}

TileArray CoxLikelihood::omega(Span tile) const {
  return slice(sweep_.keep(), tile) * slice(sweep_.share(), tile) * slice(seen_, tile);
}

}  // namespace steadfit
