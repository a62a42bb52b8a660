#include "models/categories/categorical.hpp"

#include <stdexcept>

#include "base/linalg.hpp"
#include "models/categories/by_factor.hpp"
#include "models/glm/glm.hpp"
#include "solve/conditioning.hpp"
#include "solve/reparametrized.hpp"

namespace steadfit {
namespace {

// The columns, whitened if least squares would whiten them. Throws DependentColumns.
DesignPtr well_conditioned(const Design& design, const Vector& weight) {
  const auto outcome = std::make_shared<GlmOutcome>(GlmOutcome{
      &family_named("gaussian", "identity"), Vector::Zero(design.rows()), weight, {}, false});
  const ModelPtr model =
      as_model(conditioned(std::make_shared<Glm>(design.shared_from_this(), outcome)));
  return model->design().shared_from_this();
}

}  // namespace

std::shared_ptr<const Categorical> Categorical::gathered(const Indices& rows) const {
  auto outcome = std::make_shared<LevelOutcome>(outcome_->of_rows(rows));
  return std::make_shared<Categorical>(design().with_rows(rows), link_, std::move(outcome),
                                       coordinates_.to_link());
}

std::vector<Index> Categorical::coefficients_of(Index column) const {
  const std::vector<Role> roles = link_.roles(outcome_->levels, design().cols());
  const Indices order = link_.user_order(outcome_->levels, design().cols());
  std::vector<Index> coefficients;
  for (Index j = 0; j < order.size(); ++j) {
    if (roles[order[j]].column == column) coefficients.push_back(j);
  }
  return coefficients;
}

const Indices& Categorical::order() const {
  static const Indices kUnchanged;
  return kUnchanged;
}

ModelPtr Categorical::with_design(DesignPtr design) const {
  return std::make_shared<Categorical>(std::move(design), link_, outcome_);
}

std::unique_ptr<Likelihood> Categorical::likelihood() const {
  std::unique_ptr<Likelihood> in_phi = link_.likelihood(design(), *outcome_);
  if (!coordinates_.to_link().size()) return in_phi;
  return std::make_unique<Reparametrized>(std::move(in_phi), coordinates_.to_link());
}

std::unique_ptr<Likelihood> Categorical::likelihood_by_levels() const {
  return likelihood_by_factor(*this);
}

Vector Categorical::start() const {
  const Vector phi = link_.start(design(), *outcome_);
  const Matrix& to_link = coordinates_.to_link();
  return to_link.size() ? upper_inverse(to_link) * phi : phi;
}

// Any factor can be applied to the small matrices, but that saves no digits. Those are lost to
// collinear columns, so the first time the design is whitened as well.
ProblemPtr Categorical::whitened(const Matrix& factor) const {
  DesignPtr columns = design().shared_from_this();
  Matrix to_link = coordinates_.to_link();
  if (!to_link.size()) {
    columns = well_conditioned(design(), outcome_->weight);
    to_link = product(upper_inverse(link_.on_parameters(outcome_->levels, columns->whitening())),
                      link_.on_parameters(outcome_->levels, design().whitening()));
  }
  return std::make_shared<Categorical>(std::move(columns), link_, outcome_,
                                       product(to_link, upper_inverse(factor)));
}

// Whitening only the columns leaves a factor's parameters apart, so that they can be eliminated.
ProblemPtr Categorical::reconditioned(const Matrix& factor) const {
  if (!coordinates_.are_sparse()) return whitened(factor);
  return with_design(well_conditioned(design(), outcome_->weight));
}

NullFit Categorical::null_fit(const Vector&, const NullInputs&) const {
  throw std::logic_error("this analysis needs one linear predictor");
}

}  // namespace steadfit
