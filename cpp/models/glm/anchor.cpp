#include "models/glm/anchor.hpp"

#include <random>

#include "models/glm/carriers.hpp"
#include "models/glm/series.hpp"

namespace steadfit {
namespace {

// W is interpolated at so many values of η, this far apart.
constexpr int kNodes = 9;
constexpr double kNodeSpacing = 0.2;

double node(int index) { return (index - kNodes / 2) * kNodeSpacing; }

// The derivatives at 0 of the polynomial that is 1 at this node and 0 at the others.
Vector derivatives_of_basis(int index) {
  Vector coefficients = Vector::Unit(kNodes, 0);
  for (int other = 0; other < kNodes; ++other) {
    if (other == index) continue;
    for (int k = kNodes - 1; k >= 0; --k) {
      const double lower = k ? coefficients[k - 1] : 0;
      coefficients[k] = (lower - node(other) * coefficients[k]) / (node(index) - node(other));
    }
  }
  for (int k = 2; k < kNodes; ++k) coefficients.tail(kNodes - k) *= k;
  return coefficients;
}

}  // namespace

RowTerms shifted_terms(const GlmOutcome& outcome, Span tile, const TileArray& shift) {
  return outcome.terms(tile, slice(outcome.offset, tile) + shift);
}

GlmAnchor::GlmAnchor(const Glm& model, const Vector& theta) : outcome_(model.outcome()) {
  z.resize(model.rows(), model.design().width());
  for (Vector* values : {&weight, &score, &outcome_.offset}) values->resize(rows());
  const Vector padded_theta = padded(theta);
  RowMatrix scratch(kTileRows, z.cols());
  for_each_tile({0, rows()}, [&](Span tile) {
    z.middleRows(tile.first, tile.count) = model.design().tile(tile, scratch);
    slice(outcome_.offset, tile) = model.predictors(tile, padded_theta);
    const RowTerms terms = model.terms(tile, padded_theta);
    slice(weight, tile) = terms.weight;
    slice(score, tile) = terms.score;
  });
}

std::unique_ptr<Extension> GlmAnchor::with_carriers(const TaylorModel& taylor,
                                                    const Carriers& carriers) const {
  return std::make_unique<GlmCarriers>(*this, taylor, carriers);
}

std::unique_ptr<Extension> GlmAnchor::with_column(const TaylorModel& taylor,
                                                  const ResidualColumn& column) const {
  return as_series(glm_series(*this, taylor, column), *this, taylor, column.missing);
}

MovedRows GlmAnchor::moved(const int* rows, const TileArray& shift) const {
  TileArray eta(shift.size()), y(shift.size()), prior(shift.size());
  for (Index i = 0; i < shift.size(); ++i) {
    eta[i] = outcome_.offset[rows[i]] + shift[i];
    y[i] = outcome_.y[rows[i]];
    prior[i] = outcome_.weight.size() ? outcome_.weight[rows[i]] : 1;
  }
  const Outcomes outcomes(y.data(), y.size());
  const RowTerms terms = outcome_.family->terms(eta, outcomes);
  return {prior * terms.score, prior * terms.weight,
          outcome_.family->squared_scores(eta, outcomes, terms).of_pseudo};
}

// The derivatives come from a polynomial through nearby values, so a family need not state them.
const std::vector<GlmAnchor::SeriesTile>& GlmAnchor::series_tiles() const {
  std::call_once(differentiated_, [&] {
    std::vector<Vector> factors;
    for (int index = 0; index < kNodes; ++index) factors.push_back(derivatives_of_basis(index));
    std::mt19937 bits;
    std::vector<RowMatrix> signs(kProbes, RowMatrix(z.cols(), z.cols()));
    for (RowMatrix& matrix : signs) {
      for (double& entry : matrix.reshaped()) entry = bits() % 2 ? 1 : -1;
    }
    RowMatrix scratch(kTileRows, z.cols());
    series_tiles_.reserve(tile_count({0, rows()}));
    for (Index first = 0; first < rows(); first += kTileRows) {  // a checkpoint could throw
      const Span tile{first, std::min(kTileRows, rows() - first)};
      Eigen::ArrayXXd table = Eigen::ArrayXXd::Zero(tile.count, SeriesTile::ColsAtCompileTime);
      for (int index = 0; index < kNodes; ++index) {
        const TileArray shift = TileArray::Constant(tile.count, node(index));
        const TileArray value = shifted_terms(outcome_, tile, shift).weight;
        for (int k = 0; k < kDerivatives; ++k) table.col(k) += factors[index][k] * value;
      }
      table.col(kVariance) = squared_norms(tile_at(z, tile));
      table.col(kScore) = slice(score, tile);
      for (int k = 0; k < kProbes; ++k) {
        kernels.set_product({&z(first, 0), tile.count, z.cols(), 1}, raw_rows(signs[k]),
                            scratch.data(), z.cols());
        table.col(kFirstProbe + k) =
            table.col(1) * dot_rows(tile_at(z, tile), top_rows(scratch, tile.count));
      }
      series_tiles_.emplace_back(SeriesTile::Zero()).topRows(tile.count) = table.cast<float>();
    }
  });
  return series_tiles_;
}

}  // namespace steadfit
