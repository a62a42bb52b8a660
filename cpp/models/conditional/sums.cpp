#include "models/conditional/sums.hpp"

#include "base/task.hpp"
#include "models/conditional/one_case.hpp"

namespace steadfit {

SetTerms& SetEvaluator::operator()(const SetRows& set, Derivatives derivatives) {
  if (const double sign = softmax_sign(set)) {
    one_case_terms(set, sign, terms_);
  } else if (set.levels) {
    many_levels_.find_terms(set, derivatives, terms_);
  } else {
    many_.find_terms(set, derivatives, terms_);
  }
  return terms_;
}

SetExpansion::SetExpansion(Index columns, Derivatives derivatives)
    : derivatives_(derivatives), rows_(kTileRows, padded_width(columns)) {
  const Index gram_rows = derivatives == Derivatives::kInformation ? columns : 0;
  sums_ = {0, Vector::Zero(rows_.cols()), RowMatrix::Zero(gram_rows, rows_.cols())};
}

void SetExpansion::add(const SetRows& set, double weight) {
  const SetTerms& terms = (*this)(set, derivatives_);
  sums_.loglik += weight * terms.loglik;
  for (Index i = 0; i < set.x.count; ++i) {
    terms.write_centred(set.row(i), next_row(weight * terms.residual[i], weight * terms.weight[i]));
  }
  for (Index k = 0; k < terms.spreads; ++k) {
    const double* const spread = terms.spread.data() + k * set.x.width;
    std::copy_n(spread, set.x.width, next_row(0, weight * terms.spread_weight[k]));
  }
}

double* SetExpansion::next_row(double residual, double weight) {
  if (filled_ == kTileRows) flush();
  residual_[filled_] = residual;
  weight_[filled_] = weight;
  return rows_.data() + filled_++ * rows_.cols();
}

void SetExpansion::flush() {
  const Tile x = top_rows(rows_, std::exchange(filled_, 0));
  add_rows(x, residual_, sums_.score);
  if (sums_.gram.rows()) add_gram(x, weight_, sums_.gram, tile_after(x));
}

SetSums SetExpansion::take() {
  if (filled_) flush();
  const SetSums taken = sums_;
  sums_.loglik = 0;
  sums_.score.setZero();
  sums_.gram.setZero();
  return taken;
}

SetPenalty::SetPenalty(const InverseInformation& inverse)
    : inverse_(inverse),
      sum_{Vector::Zero(inverse.matrix.cols()), 0},
      rows_(kTileRows, inverse.matrix.cols()),
      slope_(kTileRows) {}

void SetPenalty::add(const SetRows& set, double weight) {
  const SetTerms& terms = (*this)(set, Derivatives::kInformation);
  if (set.levels) return many_levels_.add_penalty_gradient(terms, weight, inverse_, sum_);
  const double sign = softmax_sign(set);
  if (sign == 0) return many_.add_penalty_gradient(set, terms, weight, inverse_, sum_);
  for (Index i = 0; i < set.x.count; ++i) {
    if (set.repeats_of(i) == 0) continue;
    if (filled_ == kTileRows) flush();
    slope_[filled_] = sign * weight * terms.weight[i];
    terms.write_centred(set.row(i), rows_.data() + filled_++ * rows_.cols());
  }
}

void SetPenalty::flush() {
  const Tile x = top_rows(rows_, std::exchange(filled_, 0));
  const TileArray q = inverse_.variance(x);
  add_rows(x, q * slope_.head(x.rows()), sum_.trace);
  sum_.predictor_variance = std::max(sum_.predictor_variance, q.maxCoeff());
}

PenaltyGradient SetPenalty::take() {
  if (filled_) flush();
  return std::exchange(sum_, {Vector::Zero(rows_.cols()), 0});
}

}  // namespace steadfit
