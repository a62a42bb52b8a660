#include "models/cox/cox.hpp"

#include "base/grouping.hpp"
#include "models/cox/anchor.hpp"
#include "models/cox/likelihood.hpp"
#include "models/cox/shares.hpp"
#include "models/cox/sparse_likelihood.hpp"

namespace steadfit {

std::shared_ptr<Cox> Cox::read(const std::vector<ColumnView>& columns, const SurvivalData& data,
                               Ties ties) {
  auto sets = std::make_shared<RiskSets>(data, ties);
  DesignPtr design =
      Design::read(columns, sets->rows(), Constant::kAbsorbed, positions_in(sets->order));
  return std::make_shared<Cox>(std::move(design), std::move(sets));
}

void Cox::predict(const Vector& theta, Vector& eta) const {
  const Vector padded_theta = padded(theta);
  const Index rows = eta.size(), width = design().width();
  parallel_tiles({rows, width}, linear_pass_time(rows, width),
                 [&](Span tile) { predict(tile, padded_theta, eta); });
}

void Cox::predict(Span tile, const Vector& padded_theta, Vector& eta) const {
  if (design().sparse()) {
    slice(eta, tile) = design().times(tile, padded_theta);
  } else {
    kernels.multiply(raw_rows(design().tile(tile)), padded_theta.data(), &eta[tile.first]);
  }
  if (sets_->offset.size()) slice(eta, tile) += slice(sets_->offset, tile);
}

std::unique_ptr<Likelihood> Cox::likelihood() const {
  if (design().sparse()) return sparse_cox_likelihood(*this, false);
  return std::make_unique<CoxLikelihood>(*this);
}

std::unique_ptr<Likelihood> Cox::likelihood_by_levels() const {
  return design().sparse() ? sparse_cox_likelihood(*this, true) : nullptr;
}

ModelPtr Cox::with_design(DesignPtr design) const {
  return std::make_shared<Cox>(std::move(design), sets_);
}

ModelPtr Cox::with_rows(const Indices& rows) const {
  auto sets = std::make_shared<RiskSets>(sets_->data_of(rows), sets_->ties);
  DesignPtr sorted = design().with_rows(rows(sets->order));
  return std::make_shared<Cox>(std::move(sorted), std::move(sets));
}

std::unique_ptr<Shares> Cox::shares(const Vector& theta, const Matrix& root) const {
  return std::make_unique<CoxShares>(*this, theta, root);
}

std::shared_ptr<const Anchor> Cox::anchor(const Vector& theta) const {
  return CoxAnchor::at(*this, sets_, theta);
}

}  // namespace steadfit
