// An outcome in levels, and what a model of it must say. With K levels a row has K − 1 linear
// predictors, so the parameters φ are not the coefficients of the design's columns.
#pragma once

#include "models/model.hpp"

namespace steadfit {

struct LevelOutcome {
  LevelOutcome(Index levels, Indices codes, Vector weights, Vector offsets)
      : levels(levels),
        y(std::move(codes)),
        weight(std::move(weights)),
        offset(std::move(offsets)),
        totals(Vector::Zero(levels)) {
    for (Index i = 0; i < y.size(); ++i) totals[y[i]] += weight.size() ? weight[i] : 1;
  }

  Index levels;
  Indices y;      // from 0
  Vector weight;  // weights × frequencies, all positive; empty if all are 1
  Vector offset;  // empty if all are 0
  Vector totals;  // the weight of each level

  TileArray weights(Span tile) const {
    if (weight.size()) return slice(weight, tile);
    return TileArray::Ones(tile.count);
  }
  double mean_offset() const { return offset.size() ? offset.mean() : 0; }
  LevelOutcome of_rows(const Indices& rows) const {
    return {levels, y(rows), optional_rows(weight, rows), optional_rows(offset, rows)};
  }
};

// What a parameter multiplies, and in which linear predictor.
struct Role {
  static constexpr Index kAll = -1;
  Index column, predictor;
};

// For one level and a tile of rows.
struct LevelTerms {
  TileArray probability;
  RowMatrix score;  // ∂ log(probability) / ∂φ, padded
};

class LinkLikelihood : public Likelihood {
 public:
  // penalty_gradient(), from the information with a factor eliminated and the root of its rest.
  virtual PenaltyGradient penalty_gradient_by_levels(const LevelInformation& information,
                                                     const Matrix& root) {
    return penalty_gradient(information.dense_root(root));
  }
};

class LevelLink {
 public:
  virtual std::vector<Role> roles(Index levels, Index columns) const = 0;
  // The parameter behind each of the user's.
  virtual Indices user_order(Index levels, Index columns) const = 0;
  // What an upper triangular map of the columns' coefficients does to φ. It is triangular too.
  virtual Matrix on_parameters(Index levels, const Matrix& on_columns) const = 0;

  virtual Information information_kind() const = 0;
  virtual CurvatureBound curvature_bound() const = 0;
  virtual Vector start(const Design& design, const LevelOutcome& outcome) const = 0;
  // Its arguments must outlive it.
  virtual std::unique_ptr<LinkLikelihood> likelihood(const Design& design,
                                                     const LevelOutcome& outcome) const = 0;
  // For sandwiches: the terms of every level.
  virtual std::vector<LevelTerms> terms(const Design& design, const LevelOutcome& outcome,
                                        Span tile, const Vector& phi) const = 0;
  // Orthonormal columns for the directions that the penalty acts on, in the coordinates that an
  // upper triangular root of I⁻¹ whitens. It is empty if the penalty acts on all.
  virtual Matrix penalized_directions(Index levels, const Matrix& root) const = 0;
  // Whether one row with a parameter of its own could give the objective two peaks.
  virtual bool bends_with_one_row(Index levels, const Vector& phi) const = 0;

 protected:
  ~LevelLink() = default;
};

const LevelLink& multinomial_link();
const LevelLink& ordinal_link();

}  // namespace steadfit
