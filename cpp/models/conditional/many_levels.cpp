#include "models/conditional/many_levels.hpp"

#include "base/chunks.hpp"

namespace steadfit {

// A state's number has its counts as digits, so a step adds the place value of its level.
void ManyLevels::list_steps(const SetRows& set) {
  const int levels = int(set.levels);
  counts_.assign(levels, 0);
  first_choice_.clear();  // of each observation
  for (int first = 0; first < set.x.count; first += levels) {
    for (int k = 0; k < levels; ++k) counts_[k] += int(set.cases[first + k]);
    first_choice_.insert(first_choice_.end(), Index(set.repeats_of(first)), first);
  }
  counted_.assign(levels, 0);
  steps_.clear();
  first_step_.assign(1, 0);
  for (int state = 0, placed = 0;; ++state) {
    for (int k = 0, place = 1; k < levels; place *= counts_[k++] + 1) {
      if (counted_[k] < counts_[k])
        steps_.push_back({state, state + place, first_choice_[placed] + k, 0});
    }
    first_step_.push_back(int(steps_.size()));
    int k = 0;
    for (; k < levels && counted_[k] == counts_[k]; ++k) placed -= std::exchange(counted_[k], 0);
    if (k == levels) return;
    ++counted_[k];
    ++placed;
  }
}

double ManyLevels::weigh_steps(const SetRows& set) {
  log_ways_.assign(states(), 0);
  for (Index state = states() - 2; state >= 0; --state) {
    Step *const first = &steps_[first_step_[state]], *const end =
                                                         steps_.data() + first_step_[state + 1];
    double highest = -kInfinity, total = 0;
    for (Step* step = first; step < end; ++step) {
      step->chance = set.eta[step->choice] + log_ways_[step->to];
      highest = std::max(highest, step->chance);
    }
    for (Step* step = first; step < end; ++step) {
      total += step->chance = std::exp(std::max(step->chance - highest, -kLargestExponent));
    }
    for (Step* step = first; step < end; ++step) step->chance /= total;
    log_ways_[state] = highest + std::log(total);
  }
  return log_ways_[0];
}

void ManyLevels::find_residuals(const SetRows& set, SetTerms& terms) {
  reached_.assign(states(), 0);
  reached_[0] = 1;
  terms.residual.head(set.x.count).setZero();
  for (const Step& step : steps_) {
    const double taken = reached_[step.from] * step.chance;
    reached_[step.to] += taken;
    terms.residual[step.choice] -= taken;
  }
  // The choice that was made has what the others lack, which keeps the digits of 1 − P.
  for (Index i = 0; i < set.x.count; ++i) {
    if (set.cases[i] == 0) continue;
    terms.residual[i] = 0;
    terms.residual[i] = -terms.residual.segment(i - i % set.levels, set.levels).sum();
  }
}

void ManyLevels::find_spreads(const SetRows& set, SetTerms& terms) {
  const Index width = set.x.width;
  terms.make_room_for_spreads(steps_.size());
  means_.assign(states() * width, 0);
  for (Index state = states() - 2; state >= 0; --state) {
    const Index first = first_step_[state], end = first_step_[state + 1];
    for (Index j = 0; j < width; j += kLanes) {
      Pack mean = Pack::Zero();
      for (Index k = first; k < end; ++k) {
        const Pack onwards = (pack_at(set.row(steps_[k].choice) + j) - pack_at(&terms.centre[j])) +
                             pack_at(&means_[steps_[k].to * width + j]);
        pack_at(&terms.spread(k, j)) = onwards;
        mean += steps_[k].chance * onwards;
      }
      for (Index k = first; k < end; ++k) pack_at(&terms.spread(k, j)) -= mean;
      pack_at(&means_[state * width + j]) = mean;
    }
    for (Index k = first; k < end; ++k) terms.spread_weight[k] = reached_[state] * steps_[k].chance;
  }
}

void ManyLevels::find_terms(const SetRows& set, Derivatives derivatives, SetTerms& terms) {
  checkpoint();
  terms.make_room(set);
  terms.weight.head(set.x.count).setZero();
  std::copy_n(set.row(0), set.x.width, terms.centre.data());
  list_steps(set);
  terms.loglik = kernels.dot(set.cases, set.eta, set.x.count) - weigh_steps(set);
  find_residuals(set, terms);
  if (derivatives == Derivatives::kInformation) find_spreads(set, terms);
}

void ManyLevels::add_penalty_gradient(const SetTerms& terms, double weight,
                                      const InverseInformation& inverse, PenaltyGradient& sum) {
  const Index width = terms.centre.size(), count = terms.spreads;
  const Tile d = top_rows(terms.spread, count);
  pulled_.resize(count * width);  // A d
  kernels.set_product({d.data(), count, width, 1}, raw_rows(inverse.matrix), pulled_.data(), width);
  const Tile pulled(pulled_.data(), count, width);
  Vector factors(count);  // on each d
  for_each_tile({0, count}, [&](Span tile) {
    slice(factors, tile) = dot_rows(tile_at(d, tile), tile_at(pulled, tile));
  });
  sum.predictor_variance = std::max(sum.predictor_variance, factors.maxCoeff());

  to_come_.assign(states(), 0);
  for (Index k = count - 1; k >= 0; --k) {
    factors[k] += to_come_[steps_[k].to];
    to_come_[steps_[k].from] += steps_[k].chance * factors[k];
  }
  means_.assign(states() * width, 0);  // f, times the chance of the state
  for (Index k = 0; k < count; ++k) {
    const Step& step = steps_[k];
    const double taken = terms.spread_weight[k];
    Pack overlap = Pack::Zero();
    for (Index j = 0; j < width; j += kLanes) {
      const Pack so_far = step.chance * pack_at(&means_[step.from * width + j]);
      overlap += so_far * pack_at(&pulled_[k * width + j]);
      pack_at(&means_[step.to * width + j]) += so_far + taken * pack_at(d.data() + k * width + j);
    }
    factors[k] = weight * (taken * factors[k] + 2 * overlap.sum());
  }
  add_rows(d, factors.data(), sum.trace);
}

}  // namespace steadfit
