#include "models/cox/sparse_likelihood.hpp"

#include "base/linalg.hpp"
#include "base/row_variances.hpp"
#include "base/sparse_columns.hpp"
#include "models/cox/efron.hpp"
#include "models/cox/likelihood.hpp"
#include "models/glm/level_peaks.hpp"
#include "solve/tuning.hpp"

namespace steadfit {
namespace {

// A diagonal entry of the information may be this much smaller than the terms that it is left of.
constexpr double kMostCancelledInformation = 1e4;
constexpr Index kBatchesBetweenCheckpoints = 1024;

struct Batch {
  Span steps;
  double events = 0;      // d
  double m2 = 0, m3 = 0;  // if its steps add a group of tied events
  double keep = 1;        // K
  double alpha = 0, beta = 0;
};

class SparseCoxLikelihood final : public Likelihood {
 public:
  SparseCoxLikelihood(const Cox& model, bool by_levels)
      : model_(model),
        design_(model.design()),
        columns_(*design_.sparse()),
        rows_(model.risk_sets().rows_at_risk()),
        sweep_(model.risk_sets()),
        eta_(allocate<Vector>(rows_)) {
    const Levels& levels = columns_.levels();
    if (by_levels && levels.count() >= tuning::kFewestLevels) {
      layout_ = std::make_shared<LevelLayout>(LevelLayout{levels.columns, levels.rest, 0});
    }
  }

  Expansion expand(const Vector& theta, Derivatives derivatives) override {
    model_.predict(theta, eta_);
    if (rows_ == 0 || !sweep_.run(eta_)) return {};
    Vector residual(sweep_.steps()), last_share(sweep_.steps());
    weights_.find(sweep_, sweep_.whole(), eta_, residual.data(), last_share.data());
    Expansion expansion{weights_.loglik, sum_of_rows(by_row(residual)), {}};
    if (derivatives == Derivatives::kScore) return expansion;
    theta_ = theta;
    cut_batches();
    sum_batches();
    uses_sweep_ = !find_information(expansion.information);
    if (!uses_sweep_) return expansion;
    if (!careful_) careful_.emplace(model_);
    return careful_->expand(theta, derivatives);
  }

  PenaltyGradient penalty_gradient(const Matrix& root) override {
    const RowVariances variances(design_, root);
    PenaltyGradient result = uses_sweep_ ? careful_->penalty_gradient(root) : find_trace(variances);
    if (!layout_) return result;
    result.layout = layout_;
    result.within_variance = within_variance(variances.covariance());
    return result;
  }

  // A level's share P of each risk set acts as a logistic mean, with the information P(1 − P).
  std::vector<LevelPeak> level_peaks(const Vector& theta, double penalty) override {
    if (theta != theta_) expand(theta, Derivatives::kInformation);
    const Index count = layout_->levels.size() + 1;
    Eigen::ArrayXd weight = Eigen::ArrayXd::Zero(count), most = weight;
    for_each_state([&](const Batch& batch, const Eigen::ArrayXd& share) {
      weight += batch.events * share * (1 - share);
      most = most.max(share);
    });
    std::vector<LevelPeak> peaks;
    for (Index g = 0; g < count; ++g) {
      if (weight[g] > tuning::kHeaviestBentLevel || 2 * most[g] < tuning::kLeastSlopeRange)
        continue;
      std::vector<double> log_odds, events;
      for_each_state([&](const Batch& batch, const Eigen::ArrayXd& share) {
        if (!(share[g] > 0 && share[g] < 1)) return;
        log_odds.push_back(std::log(share[g] / (1 - share[g])));
        events.push_back(batch.events);
      });
      const Index states = events.size();
      if (states < 2) continue;
      const GlmOutcome outcome{&family_named("binomial", "logit"),
                               Vector::Zero(states),
                               Vector::Map(events.data(), states),
                               {},
                               false};
      add_level_peaks(g, Vector::Map(log_odds.data(), states), outcome, penalty, peaks);
    }
    return peaks;
  }

 private:
  Vector by_row(const Vector& of_steps) const {
    if (sweep_.in_row_order()) return of_steps.head(rows_);
    Vector sums = Vector::Zero(rows_);
    for (Index step = 0; step < sweep_.steps(); ++step) sums[sweep_.row(step)] += of_steps[step];
    return sums;
  }

  Vector sum_of_rows(const Vector& weight) const {
    Vector sum = Vector::Zero(design_.width());
    for_each_tile({0, rows_}, [&](Span tile) { design_.add_rows(tile, slice(weight, tile), sum); });
    return sum.head(design_.cols());
  }

  void cut_batches() {
    const RiskSets& sets = model_.risk_sets();
    batches_.clear();
    const auto add = [&](Index end, double events, double m2, double m3) {
      const Index first = batches_.empty() ? 0 : batches_.back().steps.end();
      batches_.push_back({{first, end - first}, events, m2, m3});
    };
    for (std::size_t t = 0; t < sets.times.size(); ++t) {
      const RiskSets::EventTime& time = sets.times[t];
      const RiskSweep::Mark& mark = sweep_.marks()[t];
      if (time.risk_rows == 1 || mark.rest == 0) {
        add(mark.after, time.weight, 0, 0);
        continue;
      }
      const double each = time.weight / time.risk_rows;
      const EfronSums efron(mark.rest, time.risk_rows);
      add(mark.before, each * efron.without, 0, 0);
      add(mark.after, time.weight - each * efron.without, each * efron.m2, each * efron.m3);
    }

    share_.resize(sweep_.steps());
    Vector expected(sweep_.steps());
    double later_events = 0, later_squares = 0;  // what the next batch adds to H and to G
    for (auto batch = batches_.rbegin(); batch != batches_.rend(); ++batch) {
      const double H = batch->events + later_events, G = batch->events + later_squares;
      double keep = 1;
      for (Index step = batch->steps.end() - 1; step >= batch->steps.first; --step) {
        share_[step] = keep * sweep_.share()[step];
        expected[step] = share_[step] * H;
        keep *= sweep_.keep()[step];
      }
      batch->keep = keep;
      batch->alpha = G - batch->m2;
      batch->beta = G * keep + batch->m2 * (1 - keep);
      later_events = keep * H;
      later_squares = square(keep) * G - batch->m2 * square(1 - keep);
    }
    expected_ = by_row(expected);
  }

  // Each batch's s.
  void sum_batches() {
    const Design& dense = columns_.dense();
    const Tile x = dense.all_rows();
    sums_.first.assign(1, 0);
    sums_.column.clear();
    sums_.value.clear();
    std::vector<Index> place(design_.cols(), -1);  // of each column's latest entry
    for (const Batch& batch : batches_) {
      const Index first = sums_.first.back();
      for (const int column : columns_.dense_columns()) sums_.column.push_back(column);
      sums_.value.resize(sums_.column.size());
      for (Index step = batch.steps.first; step < batch.steps.end(); ++step) {
        const Index row = sweep_.row(step);
        const double share = share_[step];
        for (Index d = 0; d < dense.cols(); ++d) sums_.value[first + d] += share * x(row, d);
        columns_.entries().for_each(row, [&](int column, double value) {
          if (place[column] < first) {
            place[column] = sums_.column.size();
            sums_.column.push_back(column);
            sums_.value.push_back(0);
          }
          sums_.value[place[column]] += share * value;
        });
      }
      sums_.first.push_back(sums_.column.size());
    }
  }

  // Returns whether it kept enough digits.
  bool find_information(Matrix& information) const {
    const Index size = design_.cols();
    RowMatrix gram = RowMatrix::Zero(size, design_.width());
    for_each_tile({0, rows_},
                  [&](Span tile) { design_.add_gram(tile, slice(expected_, tile), gram); });
    Vector terms = gram.diagonal().cwiseAbs(), mean = Vector::Zero(size), partner(size);
    Matrix half = Matrix::Zero(size, size);  // Q = half + halfᵀ
    for (Index k = 0; k < sums_.rows(); ++k) {
      if (k % kBatchesBetweenCheckpoints == 0) checkpoint();
      const Batch& batch = batches_[k];
      partner = batch.beta * mean;
      mean *= batch.keep;
      sums_.for_each(k, [&](int j, double s) {
        partner[j] += batch.alpha / 2 * s;
        mean[j] += s;
        terms[j] += std::abs(batch.alpha) * square(s);
      });
      sums_.for_each(
          k, [&](int j, double s) { kernels.add_scaled(s, partner.data(), size, &half(0, j)); });
    }
    information.resize(size, size);
    for (Index j = 0; j < size; ++j) {
      for (Index i = 0; i <= j; ++i) {
        information(i, j) = information(j, i) = gram(j, i) - half(i, j) - half(j, i);
      }
    }
    return (kMostCancelledInformation * information.diagonal().array() >= terms.array()).all();
  }

  // x · values for the rows of a batch's steps.
  template <class Body>
  void for_each_product(const Batch& batch, const Vector& values, const Body& body) const {
    const Indices& dense_columns = columns_.dense_columns();
    const Tile x = columns_.dense().all_rows();
    for (Index step = batch.steps.first; step < batch.steps.end(); ++step) {
      const Index row = sweep_.row(step);
      double product = 0;
      for (Index d = 0; d < dense_columns.size(); ++d)
        product += x(row, d) * values[dense_columns[d]];
      columns_.entries().for_each(row, [&](int j, double value) { product += value * values[j]; });
      body(step, row, product);
    }
  }

  // A step whose row has the share p of its batch's state adds  p (H q − 2 xᵀV − C) x  to the
  // trace. Here q = xᵀA x, V = A (α s + β x̄ + F) with F = β′s′ + K′F′, and C sums over later
  // states, as H does d, what makes these terms average 0 in each risk row.
  PenaltyGradient find_trace(const RowVariances& variances) const {
    const Matrix& covariance = variances.covariance();
    const Index size = design_.cols(), count = batches_.size();
    const auto add_covariances = [&](Index k, double factor, Vector& sum) {
      sums_.for_each(k, [&](int j, double s) { add_scaled(factor * s, covariance.col(j), sum); });
    };
    const auto overlap = [&](Index k, const Vector& values) {
      double sum = 0;
      sums_.for_each(k, [&](int j, double s) { sum += s * values[j]; });
      return sum;
    };
    Vector q(rows_), along(sweep_.steps()), centring = Vector::Zero(count);
    for_each_tile({0, rows_}, [&](Span tile) { slice(q, tile) = variances(tile); });

    double largest = 0, norm = 0, mean_q = 0;       // x̄ᵀA x̄, and the mean of q
    Vector mean = Vector::Zero(size), added(size);  // A x̄ and A s
    for (Index k = 0; k < count; ++k) {
      if (k % kBatchesBetweenCheckpoints == 0) checkpoint();
      const Batch& batch = batches_[k];
      const double K = batch.keep, before = mean_q - 2 * norm, last_norm = norm;
      added.setZero();
      add_covariances(k, 1, added);
      const double cross = overlap(k, mean), own = overlap(k, added);
      const double move = own - 2 * (1 - K) * cross + square(1 - K) * norm;  // ΔᵀA Δ
      norm = square(K) * norm + 2 * K * cross + own;
      mean_q *= K;
      for_each_product(batch, mean,
                       [&](Index step, Index, double product) { along[step] = product; });
      for_each_product(batch, added, [&](Index step, Index row, double product) {
        const double earlier = along[step];
        along[step] = batch.alpha * product + batch.beta * earlier;
        mean_q += share_[step] * q[row];
        largest = std::max(largest, q[row] - 2 * (K * earlier + product) + norm);
        if (K > 0) largest = std::max(largest, q[row] - 2 * earlier + last_norm);
      });
      mean = K * mean + added;
      const double after = mean_q - 2 * norm, tied = batch.m2 * (after - before);
      centring[k] += batch.events * after - tied + (batch.m2 - batch.m3) * move;
      if (k > 0) centring[k - 1] += tied + (batch.m2 + batch.m3) * move;
    }

    Vector feedback = Vector::Zero(size);  // A F
    double H = 0, C = 0;
    for (Index k = count - 1; k >= 0; --k) {
      if (k % kBatchesBetweenCheckpoints == 0) checkpoint();
      const Batch& batch = batches_[k];
      H += batch.events;
      C += centring[k];
      for_each_product(batch, feedback, [&](Index step, Index row, double product) {
        along[step] = share_[step] * (H * q[row] - 2 * (along[step] + product) - C);
      });
      H *= batch.keep;
      C *= batch.keep;
      feedback *= batch.keep;
      add_covariances(k, batch.beta, feedback);
    }
    return {sum_of_rows(by_row(along)), largest};
  }

  // The largest variance of a row's predictor less its level's mean, by expected events.
  double within_variance(const Matrix& covariance) const {
    const Levels& levels = columns_.levels();
    const Index size = levels.rest.size(), width = padded_width(size);
    RowMatrix among_rest = RowMatrix::Zero(width, width), scratch(kTileRows, width);
    for (Index a = 0; a < size; ++a) {
      for (Index b = 0; b < size; ++b)
        among_rest(a, b) = covariance(levels.rest[a], levels.rest[b]);
    }
    RowMatrix means = RowMatrix::Zero(levels.count() + 1, width), centred, moved;
    Vector totals = Vector::Zero(means.rows());
    for_each_tile({0, rows_}, [&](Span tile) {
      const Tile x = columns_.rest(tile, scratch);
      for (Index i = 0, row = tile.first; i < tile.count; ++i, ++row) {
        totals[levels.of_row[row]] += expected_[row];
        means.row(levels.of_row[row]) += expected_[row] * x.row(i);
      }
    });
    means.array().colwise() /= totals.array().max(kLeastWeight);
    double largest = 0;
    for_each_tile({0, rows_}, [&](Span tile) {
      centred = columns_.rest(tile, scratch);
      for (Index i = 0; i < tile.count; ++i)
        centred.row(i) -= means.row(levels.of_row[tile.first + i]);
      set_product(centred, among_rest, moved);
      const TileArray q = dot_rows(top_rows(centred, tile.count), top_rows(moved, tile.count));
      largest = std::max(largest, q.maxCoeff());
    });
    return largest;
  }

  // Calls body(batch, each level's share of the risk set after it). The reference comes last.
  template <class Body>
  void for_each_state(const Body& body) const {
    const Levels& levels = columns_.levels();
    Eigen::ArrayXd share = Eigen::ArrayXd::Zero(levels.count() + 1);
    checkpoint();
    for (const Batch& batch : batches_) {
      share *= batch.keep;
      for (Index step = batch.steps.first; step < batch.steps.end(); ++step) {
        share[levels.of_row[sweep_.row(step)]] += share_[step];
      }
      body(batch, share);
    }
  }

  const Cox& model_;
  const Design& design_;
  const SparseColumns& columns_;
  const Index rows_;  // at risk
  std::shared_ptr<const LevelLayout> layout_;
  RiskSweep sweep_;
  Vector eta_;
  StepWeights weights_;
  // At the last point expanded with its information.
  Vector theta_;
  std::vector<Batch> batches_;
  SparseRows sums_;  // a row for each batch, in no order of the columns
  Vector share_;     // each step's share of its batch's state
  Vector expected_;  // each row's Σ πH
  bool uses_sweep_ = false;
  std::optional<CoxLikelihood> careful_;
};

}  // namespace

std::unique_ptr<Likelihood> sparse_cox_likelihood(const Cox& model, bool by_levels) {
  return std::make_unique<SparseCoxLikelihood>(model, by_levels);
}

}  // namespace steadfit
