#include "models/time_varying/time_varying.hpp"

#include <map>
#include <stdexcept>

#include "models/chains/shares.hpp"

namespace steadfit {
namespace {

VaryingColumns on_rows(const VaryingColumns& all, const Indices& rows) {
  return {all.columns, all.group(rows), all.of_group, all.of_row(rows, Eigen::placeholders::all)};
}

Vector shifts_by_column(const Design& design, const VaryingEffects& outcome) {
  Vector largest = Vector::Zero(design.cols());
  largest(outcome.shifted) = outcome.largest_shift;
  return largest;
}

}  // namespace

VaryingEffects::VaryingEffects(const SurvivalData& data, VaryingColumns unsorted, Ties ties)
    : RiskChains(data, ties), varying(on_rows(unsorted, sets.order)) {
  const RiskSets::Intervals at_risk = sets.intervals();
  const Buckets groups = counting_sort(first_integers(sets.rows_at_risk()), varying.of_group.rows(),
                                       [&](int i) { return varying.group[i]; });
  for (Index g = 0; g < varying.of_group.rows(); ++g) {
    const int first = groups.first[g], count = groups.first[g + 1] - first;
    if (count > 0) add_group(groups.items.segment(first, count), at_risk);
  }
  finish();

  shifted = varying.columns;
  shift = allocate<RowMatrix>(parts(), shifted.size());
  largest_shift.setZero(shifted.size());
  for (Index k = 0; k < parts(); ++k) {
    const int event = sets.times[part[k].time()].first_event;
    for (Index j = 0; j < shifted.size(); ++j) {
      shift(k, j) = varying.of_group(part[k].label, j) * varying.of_row(event, j);
      largest_shift[j] = std::max(largest_shift[j], std::abs(shift(k, j)));
    }
  }
}

// Rows that stay to the group's last time make one chain. Removing the others from it would cancel
// digits, so each of their intervals is cut at its roundest time. The pieces that meet at a cut
// make two chains, which grow towards it. A time is then in at most one chain for each of its bits.
void VaryingEffects::add_group(const Eigen::Ref<const Indices>& rows,
                               const RiskSets::Intervals& at_risk) {
  checkpoint();
  const int label = varying.group[rows[0]], end = at_risk.leaves(rows).maxCoeff();
  std::vector<Member> staying;
  std::map<int, std::pair<std::vector<Member>, std::vector<Member>>> cuts;
  for (const int i : rows) {
    const int first = at_risk.enters[i], last = at_risk.leaves[i] - 1;
    if (last + 1 == end) {
      staying.push_back({i, first});
      continue;
    }
    int cut = last + 1;
    while ((cut & (cut - 1)) > first) cut &= cut - 1;
    cuts[cut].first.push_back({i, first});
    if (cut <= last) cuts[cut].second.push_back({i, last});
  }
  add_chain(staying, end - 1, label);
  for (auto& [cut, sides] : cuts) {
    auto& [rising, falling] = sides;
    std::stable_sort(falling.begin(), falling.end(),
                     [](Member a, Member b) { return a.joins > b.joins; });
    add_chain(rising, cut - 1, label);
    add_chain(falling, cut, label);
  }
}

TimeVaryingCox::TimeVaryingCox(DesignPtr columns, std::shared_ptr<const VaryingEffects> outcome)
    : ChainModel(std::move(columns), outcome),
      outcome_(std::move(outcome)),
      coordinates_(design(), shifts_by_column(design(), *outcome_)) {}

ModelPtr TimeVaryingCox::with_design(DesignPtr design) const {
  return std::make_shared<TimeVaryingCox>(std::move(design), outcome_);
}

ModelPtr TimeVaryingCox::with_rows(const Indices& rows) const {
  const RiskSets& sets = outcome_->sets;
  auto outcome = std::make_shared<VaryingEffects>(sets.data_of(rows),
                                                  on_rows(outcome_->varying, rows), sets.ties);
  DesignPtr sorted = design().with_rows(rows(outcome->sets.order));
  return std::make_shared<TimeVaryingCox>(std::move(sorted), std::move(outcome));
}

std::unique_ptr<Shares> TimeVaryingCox::shares(const Vector& theta, const Matrix& root) const {
  return std::make_unique<ChainShares>(*this, theta, root);
}

}  // namespace steadfit
