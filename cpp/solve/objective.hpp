// What the solver maximizes: l* = l + penalty · log|I|.
#pragma once

#include "solve/problem.hpp"
#include "solve/tuning.hpp"

namespace steadfit {

constexpr double kFirthPenalty = 0.5;

// The objective at one θ.
struct Point : Expansion {
  Vector theta;
  double value = -kInfinity;
  Vector gradient;
  Matrix root;                    // upper triangular, with root · rootᵀ = information⁻¹
  double predictor_variance = 0;  // as in PenaltyGradient
  double within_variance = 0;
  std::shared_ptr<const LevelLayout> layout;

  // False where l overflows or I is not positive definite.
  bool valid() const { return value > -kInfinity; }
  bool has_mild_penalty() const { return predictor_variance < tuning::kMildVariance; }
  // The part of the predictor variance that a search in many directions must answer for. A level's
  // own part can hide a maximum only along that level.
  double searched_variance() const { return layout ? within_variance : predictor_variance; }

  // I · step; and Cᵀ · gradient and C · whitened, for some C with C Cᵀ = I⁻¹.
  Vector information_times(const Vector& step) const;
  Vector whitened(const Vector& gradient) const;
  Vector unwhitened(const Vector& whitened) const;
  // The same point with its information and root over all parameters.
  Point dense() const;
};

class Objective {
 public:
  Objective(const Coordinates& coordinates, Information kind)
      : coordinates_(coordinates), kind_(kind) {}
  virtual ~Objective() = default;
  virtual Point at(const Vector& theta) = 0;
  // Whether each point's information is the exact derivative of its score.
  virtual bool has_observed_information() const = 0;

  const Coordinates& coordinates() const { return coordinates_; }
  Information information_kind() const { return kind_; }  // the likelihood's

 private:
  const Coordinates& coordinates_;
  Information kind_;
};

// The exact objective. With a penalty of 0 it is the log-likelihood.
class Penalized final : public Objective {
 public:
  Penalized(std::shared_ptr<Likelihood> likelihood, const Coordinates& coordinates,
            Information kind, double penalty)
      : Objective(coordinates, kind), likelihood_(std::move(likelihood)), penalty_(penalty) {}
  // The problem must outlive it.
  Penalized(const Problem& problem, double penalty)
      : Penalized(problem.likelihood(), problem.coordinates(), problem.information_kind(),
                  penalty) {}
  // Its points are by levels, if the problem has them.
  static Penalized by_levels(const Problem& problem, double penalty);
  // Shares the workspace of `other`, and so its thread.
  Penalized(const Penalized& other, double penalty)
      : Penalized(other.likelihood_, other.coordinates(), other.information_kind(), penalty) {}

  Point at(const Vector& theta) override { return at(theta, nullptr); }
  // The same with the penalty's gradient and the variances of a nearby point, if one is given.
  Point at(const Vector& theta, const Point* nearby);
  bool has_observed_information() const override {
    return information_kind() == Information::kObserved;
  }
  std::vector<LevelPeak> level_peaks(const Point& point);
  double penalty() const { return penalty_; }
  Likelihood& likelihood() const { return *likelihood_; }

 private:
  std::shared_ptr<Likelihood> likelihood_;
  double penalty_;
};

// An O(np) stand-in for the exact objective near an anchor: the exact l, but the anchor's
// information and a penalty that is linear. It only finds starting points for the exact one.
class FixedInformation final : public Objective {
 public:
  FixedInformation(const Penalized& exact, const Point& anchor)
      : Objective(exact.coordinates(), exact.information_kind()),
        likelihood_(exact.likelihood()),
        anchor_(anchor) {}

  Point at(const Vector& theta) override;
  bool has_observed_information() const override { return false; }

 private:
  Likelihood& likelihood_;
  const Point& anchor_;
};

}  // namespace steadfit
