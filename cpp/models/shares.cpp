#include "models/cox_shares.hpp"
#include "models/glm_shares.hpp"

namespace steadfit {

std::unique_ptr<Shares> Shares::at(const Model& model, const Vector& theta, const Matrix& root) {
  if (const auto* cox = dynamic_cast<const Cox*>(&model)) {
    return std::make_unique<CoxShares>(*cox, theta, root);
  }
  return std::make_unique<GlmShares>(dynamic_cast<const Glm&>(model), theta, root);
}

}  // namespace steadfit
