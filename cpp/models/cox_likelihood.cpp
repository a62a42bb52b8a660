#include "models/cox_likelihood.hpp"

#include "base/memory.hpp"
#include "base/unroll.hpp"

namespace steadfit {
namespace {

// e = x − x̄, then x̄ ← κ x̄ + π x, for each row in turn and a few packs of columns.
template <int Packs>
void run_mean(const double* x, const double* keep, const double* share, Index rows, Index width,
              double* mean, double* e) {
  Pack running[Packs];
  unroll<Packs>([&](int k) { running[k] = pack_at(mean + k * kLanes); });
  for (Index i = 0; i < rows; ++i, x += width, e += width) {
    const double kept = keep[i], shared = share[i];
    unroll<Packs>([&](int k) {
      const Pack value = pack_at(x + k * kLanes);
      pack_at(e + k * kLanes) = value - running[k];
      running[k] = kept * running[k] + shared * value;
    });
  }
  unroll<Packs>([&](int k) { pack_at(mean + k * kLanes) = running[k]; });
}

// What the backward recurrence needs and gives, for the steps of one tile.
struct Feedback {
  TileArray keep, omega, pull;  // κ, ω and κπq
  TileArray overlap;            // z · F
};

// trace −= κπq F, then F ← κ F + ω z, for the rows of `part` from last to first.
template <int Packs>
void run_feedback(const double* z, Span part, Index width, Feedback& steps, double* feedback,
                  double* trace) {
  Pack f[Packs], pulled[Packs];
  unroll<Packs>([&](int k) {
    f[k] = pack_at(feedback + k * kLanes);
    pulled[k] = pack_at(trace + k * kLanes);
  });
  for (Index i = part.end() - 1; i >= part.first; --i) {
    Pack dot = Pack::Zero();
    unroll<Packs>([&](int k) {
      const Pack value = pack_at(z + i * width + k * kLanes);
      dot += value * f[k];
      pulled[k] -= steps.pull[i] * f[k];
      f[k] = steps.keep[i] * f[k] + steps.omega[i] * value;
    });
    steps.overlap[i] += dot.sum();
  }
  unroll<Packs>([&](int k) {
    pack_at(feedback + k * kLanes) = f[k];
    pack_at(trace + k * kLanes) = pulled[k];
  });
}

}  // namespace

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

// Finds H, the residuals and the ties. Returns l.
double CoxLikelihood::weigh_steps() {
  const RiskSets& sets = model_.risk_sets();
  const Index steps = sweep_.steps();
  if (seen_.size() < steps) {
    seen_ = allocate<Vector>(sweep_.keep().size());
    residual_ = allocate<Vector>(sweep_.keep().size());
  }
  seen_.head(steps).setZero();
  residual_.head(steps).setZero();
  ties_.clear();

  CompensatedSum loglik;
  for (Index t = 0; t < Index(sets.times.size()); ++t) {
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
      if (mark.rest > 0) {
        ties_.push_back(tie);
        seen_[mark.before - 1] += seen_before;
      }
    }
    seen_[mark.after - 1] = time.weight - seen_before;
    for (Index row = time.first_event, step = mark.before; row < time.end; ++row, ++step) {
      residual_[step] = sets.weight_of(row);
      term += sets.weight_of(row) * (eta_[row] - mark.log_total);
    }
    loglik += term;
  }

  double seen = 0, next_keep = 0;
  for (Index step = steps - 1; step >= 0; --step) {
    seen_[step] = seen = seen_[step] + next_keep * seen;
    residual_[step] -= sweep_.share()[step] * seen;
    next_keep = sweep_.keep()[step];
  }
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
  bool in_tie = false;
  for (Index k = tile_count(chunk.steps) - 1; k >= 0; --k) {
    const Span tile = tile_of(chunk.steps, k);
    mean = chunk.tile_means.row(k);
    deviate(rows_of(tile, scratch), tile.first, tile, mean, e);
    const Tile z = whiten(top_rows(e, tile.count), root, whitened);
    const TileArray keep = slice(sweep_.keep(), tile), share = slice(sweep_.share(), tile);
    const TileArray q = (keep == 0).select(0.0, squared_norms(z));  // a first row has no mean
    Feedback steps{keep, omega(tile), keep * share * q, TileArray::Zero(tile.count)};
    for (Index end = tile.end(); end > tile.first;) {  // down to each edge of a tied group in turn
      const Index edge = tie < 0 ? -1 : in_tie ? ties[tie].before : ties[tie].after;
      const Index first = std::max(edge, tile.first);
      in_blocks<5>(width_ / kLanes, [&](Index pack, auto packs) {
        const Index j = pack * kLanes;
        run_feedback<decltype(packs)::value>(z.data() + j, {first - tile.first, end - first},
                                             width_, steps, &feedback[j], &sums.trace[j]);
      });
      end = first;
      if (end > edge) continue;
      feedback += (in_tie ? 1 : -1) * ties[tie].m2 * moves.row(tie).transpose();
      tie -= in_tie;
      in_tie = !in_tie;
    }
    add_rows(z, steps.omega * (keep - share) * q - 2 * keep * share * steps.overlap, sums.trace);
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
  const double *keep = sweep_.keep().data() + part.first,
               *share = sweep_.share().data() + part.first;
  in_blocks<6>(width_ / kLanes, [&](Index pack, auto packs) {
    const Index at = (part.first - first_step) * width_ + pack * kLanes;
    run_mean<decltype(packs)::value>(x.data() + at, keep, share, part.count, width_,
                                     &mean[pack * kLanes], e.data() + at);
  });
}

TileArray CoxLikelihood::omega(Span tile) const {
  return slice(sweep_.keep(), tile) * slice(sweep_.share(), tile) * slice(seen_, tile);
}

}  // namespace steadfit
