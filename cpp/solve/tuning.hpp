// Every tuning constant of the solver, with its reason.
//
// Two quantities recur. The decrement is Newton's: the squared length of the next step, in standard
// errors. The predictor variance v is the largest variance of a linear predictor. It bounds the
// penalty's curvature relative to the information, and so measures how far the objective is from
// quadratic.
#pragma once

#include "base/types.hpp"

namespace steadfit::tuning {

// Below this v the penalty is a small and nearly quadratic part of the objective.
constexpr double kMildVariance = 1;

// ---- Newton's method (newton.cpp)

// Hard data need a few dozen steps, so this ends only runs that would never converge.
constexpr int kMostIterations = 400;
// A constraint leaves the gradient large, so its product with a tiny step is mostly rounding. The
// decrement is therefore at least the step's squared length divided by this.
constexpr double kLengthPerDecrement = 10;
// Linear predictors beyond this have larger rounding errors, so their moves count relatively.
constexpr double kLargePredictor = 100;
// A step that moves no predictor by more than this cannot be part of a divergence.
constexpr double kSmallMove = 1e-3;
// A decrement below the first that no longer falls to the second times the last is rounding noise.
constexpr double kNoiseDecrement = 1e-11, kLeastProgress = 0.5;
// A gain below half of this can vanish in the rounding of the objective, and fail the line search.
constexpr double kInvisibleDecrement = 1e-8;
// The exact step of a quadratic is repeated if it may have lost more than three digits.
constexpr double kMostAmplification = 1e3;

// Secant corrections. More pairs than this cost time and saved no steps.
constexpr std::size_t kMostSecantPairs = 12;
// Where the information changes by more than this share along a step, that swamps the correction.
constexpr double kMostInformationChange = 0.4;
// Powell's damping: a pair may take away at most this share of the curvature, so it stays positive.
constexpr double kMostCurvatureRemoved = 0.9;
// The pairs' mean relative excess of curvature is assumed in other directions, within these bounds.
constexpr double kLeastAssumedExcess = -0.5, kMostAssumedExcess = 1;

// Where a likelihood gives its exact curvature, steps use it below this decrement. Further out it
// can vanish or explode, and the information is the safer guide.
constexpr double kExactCurvatureDecrement = 1;
// This share of the information is added, so that a curvature lost in rounding still has a factor.
constexpr double kCurvatureRidge = 1e-10;

// The line search. Each trial at least halves the step, so this many leave 1e-9 of it.
constexpr int kMostTrials = 30;
// Armijo's condition: a step must gain this share of what its slope promises.
constexpr double kSufficientGain = 0.05;
// The objective's rounding error is kValueRounding × (kValueFloor + |value| + kRoundingPerPredictor
// × the largest predictor): a few hundred units in the last place of the terms that it sums.
constexpr double kValueRounding = 1e-13, kValueFloor = 100, kRoundingPerPredictor = 10;
// After a failed trial, predictors move by at most their size plus this, since exp may overflow.
constexpr double kSafeMove = 10;
// The next trial is at the top of a parabola, but within these shares of the last, as is usual.
constexpr double kLeastBacktrack = 0.1, kMostBacktrack = 0.5;
// A full step that leaves this share of the slope was too short, and grows by the factor.
constexpr double kSteepSlope = 0.75, kStepGrowth = 3;
// It grows to no more than about this many steps, and only if the slope is this far above rounding.
constexpr double kLongestStep = 1e3, kSlopeAboveRounding = 1e3;

// ---- The estimate (fit.cpp)

// The last step, which is added without being evaluated, is then 1e-5 standard errors long.
constexpr double kEstimateDecrement = 1e-10;
// While an estimate diverges each step moves some predictor by about 1, so a small move proves that
// it is finite. One row at most reaches the bound, so it is looser the more rows there are.
constexpr double kMovePerRow = 1e-12, kTightestMove = 1e-10, kLoosestMove = 3e-8;
// Past this v the information of an unpenalized fit nears its rounding error, and proves nothing.
constexpr double kDivergingVariance = 1e9;
// Under separation the weight gathers on a few rows, among which the columns may be collinear. With
// this variance inflation at the estimate five digits are lost, so it is refined on whitened ones.
constexpr double kInflationToRefine = 1e5;
// A start with at most this v and this decrement is near enough to need no comparison with the
// model's own.
constexpr double kNearStartVariance = 1e3, kNearStartDecrement = 100;

// ---- Large data (pilot.cpp)

// The pilot fit takes one row in this many, so that it costs about one pass over them all.
constexpr Index kPilotStride = 16;
// With fewer rows than these, plus so many for each parameter, its information is too noisy to use.
constexpr Index kFewestPilotRows = 500, kPilotRowsPerParameter = 25;
// Its sampling error dwarfs this decrement. Past this v it is separated, and no guide.
constexpr double kPilotDecrement = 0.05, kPilotVariance = 1e4;
// O(np) steps then go on to a decrement of kPilotTrust / v², within the bounds: the better the
// pilot's information, the more a last step that is not evaluated can be trusted.
constexpr double kPilotTrust = 2e-6, kTightestAfterPilot = 1e-3, kLoosestAfterPilot = 1;
// Over d standard errors the penalty's gradient changes by at most about v d, and mostly by a
// fiftieth of that. It is kept within this, which leaves a ray its 5e-5.
constexpr double kKeptGradientError = 3e-5;
// The sample's change in the information errs by at most about v d too, and mostly by a tenth of
// it.
constexpr double kSampledChange = 5e-6;
// A larger v comes from rare events or a rare group, where both are near their bounds. The gradient
// is then never kept, and the sample serves only for this v d.
constexpr double kSpreadVariance = 0.02, kSampledChangeOfFew = 1e-7;

// ---- Conditioning (conditioning.cpp, and the models' coordinates)

// A Gram matrix loses about as many digits as the variance inflation has.
constexpr double kHarmlessInflation = 1e4;
// A sparse parameter is combined with earlier ones if they give all but this share of its
// information. Past the inflation, which leaves seven digits, all are, whatever that costs.
constexpr double kLeastOwnShare = 1e-3, kMostSparseInflation = 1e9;
// Each round of whitening gains about six digits, so these cover all that a double has.
constexpr int kMostWhitenings = 5;
// The relative shift of the diagonal, for each parameter. It exceeds the information's rounding.
constexpr double kDiagonalShift = 1e-12;
// A column that differs from a combination of others by less than this, relative to the sizes of
// those involved, differs only by rounding.
constexpr double kColumnRounding = 1e-12;
// The rows' total weight counts as at least this, so that data with no information are dependent.
constexpr double kLeastTotalWeight = 1e-3;
// A column with less than this share in a dependent combination is there by rounding only.
constexpr double kLeastShareOfCombination = 1e-6;

// ---- The search for other maxima (search.cpp)

// A row that the penalty alone holds in place has a v of 2 or more, and in simulations no canonical
// model had a second maximum below that.
constexpr double kSearchVariance = 1.9;
// Other links have steeper tails, where such a row has any v. But under every link it moves the
// estimate by about 0.7 standard errors, so a pull of the penalty above the second calls for one.
constexpr double kSearchVarianceOtherLinks = 1, kSearchPull = 0.4;
// A sizeable group without events has a v just above 2, and a small one up to 6.
constexpr double kEmptyGroupVariance = 2.4, kSmallGroupVariance = 6, kLeastGroupVariance = 2;
// After this many unpenalized steps such a group's v is about e⁶⁰, well above the second constant,
// and the penalty's slope has changed by less than the third.
constexpr double kEmptyGroupSteps = 60, kEmptyGroupFarVariance = 1e20,
                 kEmptyGroupSlopeChange = 0.15;

// A restart stops at this decrement, which is enough to recognize a maximum that is known.
constexpr double kRestartDecrement = 1e-3;
// It is known if it is at most this much higher than one within this many standard errors.
constexpr double kSameHeight = 1e-3, kSameDistance = 0.1;
// Its last steps would only confirm that. So it is abandoned within this depth and these
// standard errors of a known maximum, if its next step leaves no more than the last share of the
// way there.
constexpr double kBasinDepth = 1, kBasinRadius = 1, kClosingIn = 0.7;
// Two carriers of a rare exposure can give maxima of exactly one height. Within this, they tie.
constexpr double kTiedHeight = 1e-8;
// A seed that cannot be evaluated moves halfway to the best maximum, at most this often.
constexpr int kMostRetreats = 3;
// A weak penalty lets the estimate run far out, past any dip that Firth's makes, and a strong one
// pulls it in. The maxima under these seed restarts.
constexpr double kWeakPenalty = 0.02, kMediumPenalty = 0.15, kStrongPenalty = 2;
// An outlier can hold a coefficient near 0 under even a weak penalty. The other maximum is then
// hundreds of standard errors further on, so one seed lies this many times as far again.
constexpr double kFarSeedFactor = 25;
// The ascent of the unpenalized likelihood ends after this many evaluations, or at this gain.
constexpr int kMostAscentEvaluations = 150;
constexpr double kNoGain = 1e-9;
// Its steps grow slowly, so as not to jump over a peak, and shrink quickly.
constexpr double kAscentGrowth = 1.5, kAscentShrinkage = 0.25;

// Random restarts come in opposite pairs, about this many standard errors away in each direction.
constexpr double kRestartDistance = 5;
// A full search has this many pairs under a constraint, where several maxima are far more common,
// and otherwise this many for each parameter, but at least the third.
constexpr double kConstrainedPairs = 24, kPairsPerParameter = 2, kFewestFullPairs = 6;
// With one maximum found, the search has this share of them. Where there are several there are
// often more, so it is multiplied by their number, up to the second constant, and has at least the
// third.
constexpr double kShareForOneMaximum = 0.5, kMostPairsFactor = 5, kFewestPairsForSeveral = 2;
// The search is full once the penalty bends the objective in one of this many directions.
constexpr double kDirectionsPerBentOne = 1.5;

// The curvature is probed in at most this many directions. They hold its extremes.
constexpr Index kMostDirections = 16;
// A probe is this long, over √(1 + v): short against the curvature's change, long against rounding.
constexpr double kProbeLength = 1e-4;
// The directions are complete once the curvature leads out of them by less than this, over √p.
constexpr double kLeastNewDirection = 0.03;
// A relative curvature below this is a saddle's, and not the probes' error.
constexpr double kSaddleCurvature = -1e-3;
// The step off a saddle, over √(1 + v), stays where the curvature that was probed still holds.
constexpr double kEscapeLength = 0.3;
// Each escape breaks one symmetry of the data, and few data have several.
constexpr int kMostEscapes = 8;

// A factor's levels (climb_levels, and the likelihoods by levels).

// With fewer, the whole information is as cheap.
constexpr Index kFewestLevels = 8;
// A level of more weight than this has too small a v for another peak. For logit that is
// kSearchVariance; under other links one row can weigh more.
constexpr double kHeaviestBentLevel = 1 / kSearchVariance, kHeaviestBentLevelOtherLinks = 2;
// Its part of the penalty bends upwards by the weighted variance of its rows' slopes of log W. For
// logit those are 1 − 2μ, so a range below 1 keeps all means on one side of ½ or near each other.
constexpr double kLeastSlopeRange = 0.9;
// A peak is as wide as a row's weight curve, about 3 in the predictor. The grid has this step, and
// so many steps on each side of so many rows. It misses a peak's height by less than the last.
constexpr double kPeakGridStep = 0.375, kPeakGridError = 0.05;
constexpr int kPeakGridReach = 8;
constexpr std::size_t kMostPeakCentres = 32;
// The other parameters can add about the variance within levels to a peak's gain, and as much again
// for each shift of this length.
constexpr double kShiftPerVariance = 4;
// Linked levels are scanned in clusters, which come apart where a comparison of two rows has the
// first variance. Their neighbours follow them, so one of up to twice a lone level's weight may
// have another peak, and the last stands in for the variance within levels.
constexpr double kClusterVariance = 1.5, kHeaviestCluster = 1, kLinkedGain = 0.5;
// Beyond so many linked levels a random restart seldom finds more than that scan, and costs far
// more.
constexpr Index kFullySearchedLevels = 32;
// One level's move seldom changes another's choice, and almost never twice.
constexpr int kMostLevelRounds = 4;

// ---- Constrained maxima (constrained.cpp)

// O(np) steps stop at this decrement, since the exact objective differs by about as much.
constexpr double kApproachDecrement = 1e-2;
// The last step's gain is predicted with a relative error of about v. So a decrement of
// kValueError / v leaves this error in the value.
constexpr double kValueError = 1e-7;
// That decrement stays within these. An expected information predicts the gain less well.
constexpr double kTightestDecrement = 1e-10, kLoosestDecrement = 1e-4, kLoosestIfExpected = 1e-7;
// In 10,000 constrained fits of hard data, no canonical model had a second maximum unless the moves
// that remained free had a v above 4. Other links bend more sharply.
constexpr double kHarmlessFreeVariance = 4, kHarmlessFreeVarianceOtherLinks = 1;
// A constraint that changes log v by less than this has left the uncertain rows as they were.
constexpr double kLeastVarianceChange = 0.3;
// Constrained directions count as known at this relative precision, which still has a factor.
constexpr double kNearlyKnown = 1e8;
// A constraint that cannot be reached in one jump moves there in stages. They start at a share of
// the way, grow after a success and shrink faster after a failure, until they are too short to
// arrive.
constexpr int kMostStages = 200;
constexpr double kFirstStage = 0.25, kStageGrowth = 2, kStageShrinkage = 0.25,
                 kShortestStage = 1e-9;
// A stage only starts the next, and so stops at this decrement.
constexpr double kStageDecrement = 1e-3;

// ---- Rays (ray.cpp, constrained.cpp)

// With fewer rows, or fewer rows × parameters², the exact route takes only milliseconds, and has
// more digits.
constexpr double kFewestRayRows = 8000, kLeastRayWork = 5e5;
// A ray is used where its signed root is estimated to be this accurate: half of the 1e-4 standard
// errors that the manual promises. Beyond the second, p-values underflow, and the error is
// relative.
constexpr double kRayError = 5e-5, kUnderflowRoot = 38;
// A ray reaches at least the usual limit, since a polynomial is poor beyond its data.
constexpr double kShortestRay = 2;
// A ray that would miss the profile by more standard errors than this is first aimed.
constexpr double kStraightRayMiss = 0.1;
// No ray is tried where a standard error moves some predictor by more than the first, since it
// would fail; nor past a move of the second, near which the logistic function's series diverges.
constexpr double kFastestRay = 0.3, kLongestRayMove = 3;
// The terms that a ray leaves out, for each unit of move. The third is a tenth of the bound 1/6!,
// and stands in where the quintic term happens to vanish. bench/ray_accuracy.py checks them.
constexpr double kSexticPerQuintic = 0.3, kCubicPerBend = 0.1, kSexticAtWorst = 1.0 / 7200;
// The rounding of the polynomial, relative to the log-likelihood.
constexpr double kRayRounding = 1e-15;
// Each round of solving for a limit gains at least a digit.
constexpr int kMostRayRounds = 20;
constexpr double kRaySettled = 1e-12;
// A summary needs at most three for each coefficient, so more are not kept.
constexpr Index kRaysForEachParameter = 4;

// ---- Profile limits (profile.cpp). The excess is the signed root of the deviance, less z.

// Bisection alone would need about 60 points, and hard data restart it a few times.
constexpr int kMostProfilePoints = 200;
// Each higher maximum found at a limit starts another branch, and hard data have a few.
constexpr int kMostBranches = 30;
// The last resort halves a bracket until the deviance is this near its cutoff, which puts the limit
// within about 1e-5 standard errors. So many halvings exhaust the digits of any bracket.
constexpr double kBisectedDeviance = 1e-5;
constexpr int kMostBisections = 60;
// It must be higher by the error of a value.
constexpr double kHigherBranch = kValueError;
// The last Newton step errs by about excess² √v standard errors, which must be below kLimitError.
// The bound on excess² stays between what rounding allows and what keeps that estimate valid.
constexpr double kLimitError = 1e-7, kTightestSquaredExcess = 1e-11, kLoosestSquaredExcess = 1e-4;
// A guess from O(np) steps is used if its excess is below the first. Below the second, the profile
// is so nearly cubic that the guess serves both limits.
constexpr double kUsableExcess = 0.5, kCubicExcess = 0.05;
// With a root of the deviance or a standardized slope below these, a point is a maximum, and their
// ratio is noise.
constexpr double kLevelRoot = 1e-3, kLevelSlope = 1e-4;
// With no bracket, a move is at most the first times the distance so far, or the second times the
// Wald limit's, which must itself be allowed.
constexpr double kMostExpansion = 2, kWaldMargin = 1.01;
// With a mild penalty the first points only guide the next, and stop at this decrement.
constexpr int kGuidingPoints = 2;
constexpr double kGuidingDecrement = 1e-3;
// Later ones stop at kRoughness × excess⁴, well below the next Newton step's error, or at this.
constexpr double kRoughness = 1e-3, kRoughestDecrement = 1e-4;
// After this many points, an excess that does not halve shows that Newton's steps have stalled.
constexpr int kPointsBeforeStall = 3;
constexpr double kStalledRatio = 0.5;
// After a failure the longest move is that move divided by the first, and grows by the second.
constexpr double kMoveDivisor = 3, kMoveGrowth = 2;
// A bracket whose width explains less than this share of the excess has closed on a jump between
// branches. The search then goes on from inside, by moves that raise the root by the second.
constexpr double kJumpShare = 1e-2, kRiseAfterJump = 0.2;
// A deviance may be negative by the first plus the second times the objective, through the
// tolerances and rounding alone.
constexpr double kDevianceError = 1e-4, kRelativeDevianceError = 1e-12;
// For sharing work among threads: a constrained fit takes about these passes and nanoseconds more.
constexpr double kPassesPerFit = 6, kFitOverhead = 1e4;

// A shape that is estimated beside the coefficients, as α = 1 / shape.

// Relative to α. The first estimate is only a start.
constexpr double kShapeTolerance = 1e-8, kFirstShapeTolerance = 0.1;
// Until the root is bracketed, α changes by the first factor, and then by at most the second.
constexpr double kShapeProbe = 1.01, kShapeGrowth = 8;
// Even the largest counts cannot tell a smaller α from 0.
constexpr double kLeastAlpha = 1e-20;
constexpr int kMostShapeSteps = 200;

// ---- Partitioned data (partitioned.cpp). Errors are bounds on the gradient's, in standard errors.

// The Taylor model answers up to the first error, of which a limit or a signed root has a quarter.
// The estimate must lie within the second.
constexpr double kModelError = 2e-4, kEstimateError = 2e-5;
// It finds starts for as long as log I changes by less than this.
constexpr double kGuidingMove = 1;
// Each partition returns 2p³ numbers for it, which is 4 MB at this size.
constexpr Index kMostModelledParameters = 64;
// With a larger rough v, its range is too short to pay for it.
constexpr double kModelledVariance = 0.5;
// A Newton step with a decrement of the first over √v, which moves no predictor by more than the
// second, ends within about a standard error of the estimate. The model is made there.
constexpr double kCentreDecrement = 30, kCentreMove = 0.5;
// If that is too far off it is made again, and each time the distance is about squared.
constexpr int kMostCentres = 3;
// Its information must be this near the identity for the bounds to hold.
constexpr double kMostMismatch = 0.5;

}  // namespace steadfit::tuning
