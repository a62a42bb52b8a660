// What a sample of the rows saves in a fit to large data: the first passes, and the last.
#pragma once

#include "solve/newton.hpp"

namespace steadfit {

struct Pilot {
  Vector start;
  ProblemPtr sample{};  // null if a sample was no guide, and the start is the problem's own
};

// A fit to the sample, improved by O(np) steps on all the rows.
Pilot pilot_fit(const Problem& problem, Penalized& objective);

// As maximize(), from the pilot's start. Under a penalty, the last steps need fewer passes.
Maximum maximize_after_pilot(Penalized& objective, const Problem& sample, Point start,
                             const Tolerance& tolerance);

}  // namespace steadfit
