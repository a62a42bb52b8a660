#include "models/cox/likelihood.hpp"

#include "base/memory.hpp"

namespace steadfit {
namespace {

// Writes the product before each factor, and returns the one after all.
EIGEN_DONT_INLINE double running_product(double product, const double* factors, Index count,
                                         double* before) {
  for (Index i = 0; i < count; ++i) {
    before[i] = product;
    product *= factors[i];
  }
  return product;
}

void fetch_row(const Tile& all, Index row) {
  constexpr Index kCacheLine = 8;
  const double* const first = all.data() + row * all.cols();
  for (Index j = 0; j < all.cols(); j += kCacheLine) Eigen::internal::prefetch(first + j);
  if (all.cols() > 0) Eigen::internal::prefetch(first + all.cols() - 1);
}

}  // namespace

CoxLikelihood::CoxLikelihood(const Cox& model)
    : model_(model),
      width_(model.design().width()),
      sweep_(model.risk_sets(), width_),
      eta_(allocate<Vector>(model.risk_sets().rows_at_risk())),
      chunks_(sweep_.parts().size()) {}

void CoxLikelihood::provide_scratch(double nanoseconds) {
  while (int(scratch_.size()) < worker_count(chunks_.size(), nanoseconds)) {
    scratch_.emplace_back(width_);
  }
}

// The sum of term(chunk, scratch), for a term that takes O(p²) time a step.
template <class Term>
auto CoxLikelihood::over_chunks(const Term& term) {
  const double time = gram_pass_time(sweep_.steps(), width_);
  provide_scratch(time);
  return parallel_sum(chunks_.size(), time,
                      [&](Index c, int worker) { return term(chunks_[c], scratch_[worker]); });
}

Expansion CoxLikelihood::expand(const Vector& theta, Derivatives derivatives) {
  const Vector padded_theta = padded(theta);
  const RiskSweep::Visitor visitor{
      [&](Span rows) { model_.predict(rows, padded_theta, eta_); },
      [this](Index part, int worker) { sum_score(part, scratch_[worker]); },
      2 * linear_pass_time(eta_.size(), width_)};
  provide_scratch(visitor.nanoseconds);
  if (eta_.size() == 0 || !sweep_.run(eta_, visitor)) return {};

  CompensatedSum loglik;
  Vector score = Vector::Zero(width_);
  double later_events = 0;
  for (auto chunk = chunks_.rbegin(); chunk != chunks_.rend(); ++chunk) {
    loglik += chunk->loglik;
    score += chunk->score - later_events * chunk->mean;
    chunk->later_events = later_events;
    later_events = chunk->passed_on(later_events);
  }
  Expansion expansion{loglik.value(), score.head(theta.size()), {}};
  if (derivatives == Derivatives::kScore) return expansion;

  Vector mean = Vector::Zero(width_);
  for (Chunk& chunk : chunks_) {
    chunk.mean.swap(mean);
    mean += chunk.keep * chunk.mean;
  }
  if (omega_.size() < sweep_.steps()) omega_ = allocate<Vector>(sweep_.keep().size());
  const RowMatrix gram =
      over_chunks([&](Chunk& chunk, Scratch& scratch) { return sum_information(chunk, scratch); });
  Vector feedback = Vector::Zero(width_);
  for (auto chunk = chunks_.rbegin(); chunk != chunks_.rend(); ++chunk) {
    chunk->feedback.swap(feedback);
    feedback += chunk->keep * chunk->feedback;
  }
  expansion.information = symmetric(gram);
  return expansion;
}

PenaltyGradient CoxLikelihood::penalty_gradient(const Matrix& root) {
  const RowMatrix padded_root = padded(root);
  const PenaltyGradient sums = over_chunks([&](const Chunk& chunk, Scratch& scratch) {
    return sum_penalty_gradient(chunk, padded_root, scratch);
  });
  Vector trace = sums.trace.head(root.cols());  // whitened: rootᵀ times the trace wanted
  root.triangularView<Eigen::Upper>().transpose().solveInPlace(trace);
  return {std::move(trace), sums.predictor_variance};
}

void CoxLikelihood::sum_score(Index part, Scratch& scratch) {
  Chunk& chunk = chunks_[part];
  const Span steps = sweep_.parts()[part].steps;
  for (Vector* values : {&scratch.residual, &scratch.last_share}) {
    if (values->size() < steps.count) values->resize(steps.count);
  }
  chunk.find(sweep_, sweep_.parts()[part], eta_, scratch.residual.data(),
             scratch.last_share.data());
  chunk.score.setZero(width_);
  chunk.mean.setZero(width_);
  const bool has_successor = &chunk != &chunks_.back();
  for_each_tile(steps, [&](Span tile) {
    const Tile x = rows_of(chunk, tile, +1, scratch);
    add_rows(x, &scratch.residual[tile.first - steps.first], chunk.score);
    if (has_successor) add_rows(x, &scratch.last_share[tile.first - steps.first], chunk.mean);
  });
}

RowMatrix CoxLikelihood::sum_information(Chunk& chunk, Scratch& scratch) {
  const std::vector<Tie>& ties = chunk.ties;
  const Index tie_count = ties.size();
  chunk.find_omega(sweep_, chunk.later_events, &omega_[chunk.steps.first]);
  chunk.tie_moves.resize(tie_count, width_);
  RowMatrix gram = RowMatrix::Zero(model_.design().cols(), width_), &e = scratch.deviations;
  Vector mean = chunk.mean;
  chunk.feedback.setZero(width_);
  chunk.tile_means.resize(tile_count(chunk.steps), width_);
  const bool feeds_back = &chunk != &chunks_.front();
  double keep = 1, keep_before_tie = 1;  // Π κ since the chunk's start
  Index tie = 0;
  bool in_tie = false;

  for (Index k = 0; k < tile_count(chunk.steps); ++k) {
    const Span tile = tile_of(chunk.steps, k);
    const Tile x = rows_of(chunk, tile, +1, scratch);
    chunk.tile_means.row(k) = mean;
    TileArray kept(tile.count);
    for (Index step = tile.first; step < tile.end();) {  // up to each edge of a tied group in turn
      const Index edge = tie == tie_count ? tile.end() + 1
                         : in_tie         ? ties[tie].after
                                          : ties[tie].before;
      const Span part{step - tile.first, std::min(edge, tile.end()) - step};
      recur(kernels.recur_forwards, x, &sweep_.keep()[tile.first], &sweep_.share()[tile.first],
            part, mean, e);
      if (feeds_back) {
        keep = running_product(keep, &sweep_.keep()[step], part.count, &kept[part.first]);
      }
      step += part.count;
      if (step < edge) continue;
      auto move = chunk.tie_moves.row(tie).transpose();
      if (in_tie) {
        move = mean - move;
        chunk.feedback += (keep_before_tie - keep) * ties[tie++].m2 * move;
      } else {
        move = mean;
        keep_before_tie = keep;
      }
      in_tie = !in_tie;
    }
    const auto omega = slice(omega_, tile);
    add_gram(top_rows(e, tile.count), &omega_[tile.first], gram, tile_after(x));
    if (feeds_back) add_rows(top_rows(e, tile.count), kept * omega, chunk.feedback);
  }

  for_each_tile({0, tie_count}, [&](Span tile) {
    const auto m2 = [&](Index i) { return ties[tile.first + i].m2; };
    add_gram(tile_at(chunk.tie_moves, tile), TileArray::NullaryExpr(tile.count, m2), gram);
  });
  return gram;
}

// Works on whitened vectors z = rootᵀe, so that every product with A is a dot product.
PenaltyGradient CoxLikelihood::sum_penalty_gradient(const Chunk& chunk, const RowMatrix& root,
                                                    Scratch& scratch) const {
  PenaltyGradient sums{Vector::Zero(width_), 0};
  RowMatrix &e = scratch.deviations, &whitened = scratch.whitened;
  const std::vector<Tie>& ties = chunk.ties;
  const Index tie_count = ties.size();
  RowMatrix moves(tie_count, width_);
  for_each_tile({0, tie_count}, [&](Span tile) {
    const Tile z = whiten(tile_at(chunk.tie_moves, tile), root, whitened);
    const auto m3 = [&](Index i) { return ties[tile.first + i].m3; };
    add_rows(z, TileArray::NullaryExpr(tile.count, m3) * squared_norms(z), sums.trace);
    moves.middleRows(tile.first, tile.count) = z;
  });

  Vector mean, feedback = root.transpose().lazyProduct(chunk.feedback.head(root.rows()));
  Index tie = tie_count - 1;
  bool in_tie = false;
  for (Index k = tile_count(chunk.steps) - 1; k >= 0; --k) {
    const Span tile = tile_of(chunk.steps, k);
    mean = chunk.tile_means.row(k);
    const Tile x = rows_of(chunk, tile, -1, scratch);
    const double *keep = &sweep_.keep()[tile.first], *share = &sweep_.share()[tile.first];
    const double* omega = &omega_[tile.first];
    recur(kernels.recur_forwards, x, keep, share, {0, tile.count}, mean, e);
    const Tile z = whiten(top_rows(e, tile.count), root, whitened, tile_before(x));
    for (Index end = tile.end(); end > tile.first;) {  // down to each edge of a tied group in turn
      const Index edge = tie < 0 ? -1 : in_tie ? ties[tie].before : ties[tie].after;
      const Index first = std::max(edge, tile.first);
      recur(kernels.recur_backwards, z, keep, omega, {first - tile.first, end - first}, feedback,
            e);
      end = first;
      if (end > edge) continue;
      feedback += (in_tie ? 1 : -1) * ties[tie].m2 * moves.row(tie).transpose();
      tie -= in_tie;
      in_tie = !in_tie;
    }
    const Tile F = top_rows(e, tile.count);  // written over the deviations
    const TileArray overlap = dot_rows(z, F);
    TileArray q = squared_norms(z), along_z(tile.count), along_F(tile.count);
    for (Index i = 0; i < tile.count; ++i) {
      q[i] = keep[i] == 0 ? 0 : q[i];  // a first row has no mean
      along_z[i] = omega[i] * (keep[i] - share[i]) * q[i] - 2 * keep[i] * share[i] * overlap[i];
      along_F[i] = -keep[i] * share[i] * q[i];
    }
    add_rows(z, along_z, sums.trace);
    add_rows(F, along_F, sums.trace);
    sums.predictor_variance = std::max(sums.predictor_variance, q.maxCoeff());
  }
  return sums;
}

// The rows that these steps add or remove. Those that leave lie anywhere in memory, so the rows of
// the next tile in this direction are fetched meanwhile.
Tile CoxLikelihood::rows_of(const Chunk& chunk, Span tile, int direction, Scratch& scratch) const {
  const Design& design = model_.design();
  if (sweep_.in_row_order()) return design.tile(tile, scratch.gathered);
  const Index next = tile.first + direction * kTileRows;
  const Index end = std::min(next + kTileRows, chunk.steps.end());
  if (next >= chunk.steps.first && !design.sparse()) {
    const Tile all = design.all_rows();
    for (Index step = next; step < end; ++step) fetch_row(all, sweep_.row(step));
  }
  return design.gather(sweep_.rows(), tile, scratch.gathered);
}

}  // namespace steadfit
