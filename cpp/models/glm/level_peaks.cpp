#include "models/glm/level_peaks.hpp"

#include "solve/tuning.hpp"

namespace steadfit {
namespace {

// The shifts, in steps of the grid, that bring one of the rows near a predictor of 0.
std::vector<double> shifts_to_try(const Vector& eta) {
  using namespace tuning;
  std::vector<double> centres{0}, shifts;
  for (const double value : eta) centres.push_back(std::round(-value / kPeakGridStep));
  const auto is_nearer = [](double a, double b) {
    return std::pair(std::abs(a), a) < std::pair(std::abs(b), b);
  };
  std::sort(centres.begin(), centres.end(), is_nearer);
  centres.erase(std::unique(centres.begin(), centres.end()), centres.end());
  centres.resize(std::min(centres.size(), kMostPeakCentres));
  for (const double centre : centres) {
    for (int k = -kPeakGridReach; k <= kPeakGridReach; ++k) shifts.push_back(centre + k);
  }
  std::sort(shifts.begin(), shifts.end());
  shifts.erase(std::unique(shifts.begin(), shifts.end()), shifts.end());
  return shifts;
}

// The level's part of the objective, and its slope, once its predictors are shifted.
std::pair<double, double> own_objective(const Vector& eta, const GlmOutcome& outcome, double shift,
                                        double penalty) {
  double loglik = 0, score = 0, weight = 0, slope = 0;
  for_each_tile({0, eta.size()}, [&](Span tile) {
    const RowTerms terms = outcome.terms(tile, slice(eta, tile) + shift);
    loglik += terms.loglik.sum();
    score += terms.score.sum();
    weight += terms.weight.sum();
    slope += terms.slope.sum();
  });
  return {loglik + penalty * std::log(weight), score + penalty * slope / weight};
}

}  // namespace

void add_level_peaks(Index level, const Vector& eta, const GlmOutcome& outcome, double penalty,
                     std::vector<LevelPeak>& peaks) {
  const auto [here, slope] = own_objective(eta, outcome, 0, penalty);
  std::vector<LevelPeak> grid{{level, 0, -kInfinity}};
  for (const double steps : shifts_to_try(eta)) {
    const double shift = steps * tuning::kPeakGridStep;
    const double value = own_objective(eta, outcome, shift, penalty).first;
    grid.push_back({level, shift, value - here - slope * shift});
  }
  grid.push_back(grid.front());
  for (std::size_t k = 1; k + 1 < grid.size(); ++k) {
    const bool is_peak = grid[k].gain > grid[k - 1].gain && grid[k].gain >= grid[k + 1].gain;
    if (is_peak && grid[k].shift != 0) peaks.push_back(grid[k]);
  }
}

}  // namespace steadfit
