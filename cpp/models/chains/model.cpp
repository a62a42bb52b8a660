#include "models/chains/model.hpp"

#include <stdexcept>

#include "base/grouping.hpp"
#include "models/chains/likelihood.hpp"
#include "models/null_fit.hpp"

namespace steadfit {

ChainModel::ChainModel(DesignPtr columns, std::shared_ptr<const RiskChains> chains)
    : Model(std::move(columns)),
      chains_(std::move(chains)),
      shift_rows_(RowMatrix::Zero(chains_->shifted.size(), design().width())) {
  if (!chains_->shifted.size()) return;
  shift_rows_.leftCols(design().cols()) =
      design().whitening()(chains_->shifted, Eigen::placeholders::all);
}

void ChainModel::predict(const Vector& theta, Vector& eta) const {
  const Vector padded_theta = padded(theta);
  const Vector& offset = chains_->sets.offset;
  if (!eta.size()) eta = allocate<Vector>(rows());
  parallel_tiles(design().chunks(), linear_pass_time(rows(), design().width()), [&](Span tile) {
    slice(eta, tile) = multiply(design().tile(tile), padded_theta);
    if (offset.size()) slice(eta, tile) += slice(offset, tile);
  });
}

void ChainModel::sweep(const Vector& theta, Vector& eta, ChainSweep& sweep) const {
  predict(theta, eta);
  sweep.run(eta, shift_rows_.leftCols(theta.size()).lazyProduct(theta));
}

std::unique_ptr<Likelihood> ChainModel::likelihood() const {
  return std::make_unique<ChainLikelihood>(*this);
}

NullFit ChainModel::null_fit(const Vector&, const NullInputs&) const {
  throw std::invalid_argument("this model has no law for its residuals");
}

DesignPtr sorted_design(const std::vector<ColumnView>& columns, const RiskSets& sets) {
  return Design::read(columns, sets.rows(), Constant::kAbsorbed, positions_in(sets.order));
}

}  // namespace steadfit
