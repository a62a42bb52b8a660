#include "models/conditional/stacked.hpp"

#include "models/shares.hpp"

namespace steadfit {
namespace {

Mask mask_of(Index rows, const Indices& listed) {
  Mask mask = Mask::Zero(rows);
  for (const int row : listed) mask[row] = true;
  return mask;
}

// The clusters of the copies, and their shares.
class CopiedClusterShares final : public ClusterShares {
 public:
  CopiedClusterShares(const Shares& of_copies, Clusters clusters)
      : clusters_(std::move(clusters)), shares_(of_copies.by_cluster(clusters_)) {}

  void prepare(Span clusters) override { shares_->prepare(clusters); }
  void read(Index cluster, ClusterShare& share) const override { shares_->read(cluster, share); }

 private:
  const Clusters clusters_;
  const std::unique_ptr<ClusterShares> shares_;
};

// A row has the sum of its copies' shares.
class StackedShares final : public Shares {
 public:
  StackedShares(const Stacked& model, const Vector& theta, const Matrix& root)
      : Shares(model),
        copies_(model.copies()),
        of_copies_(model.conditional()->shares(theta, root)) {}

  RowShares rows(Span tile, RowMatrix& scratch) const override {
    const Tile scores = top_rows(scratch, tile.count);
    const TileArray ones = TileArray::Ones(tile.count), none = TileArray::Zero(tile.count);
    RowShares sums{scores, ones, ones, none, scores, none};
    scratch.topRows(tile.count).setZero();
    RowMatrix of_one(kTileRows, scratch.cols());
    for (Index i = 0; i < tile.count; ++i) {
      const int* const first = &copies_.of_row.first[tile.first + i];
      for (Index k = 0; k < first[1] - first[0]; ++k) {
        const RowShares copy = of_copies_->rows({copies_.of_row.items[first[0] + k], 1}, of_one);
        scratch.row(i) += copy.score[0] * copy.direction;
        sums.leverage[i] += copy.leverage[0];
        if (k == Index(sums.more_pseudo.size()))
          sums.more_pseudo.push_back({RowMatrix::Zero(tile.count, scratch.cols()), none});
        sums.more_pseudo[k].direction.row(i) = copy.pseudo_direction;
        sums.more_pseudo[k].weight[i] = copy.pseudo[0];
      }
    }
    return sums;
  }

  std::unique_ptr<ClusterShares> by_cluster(const Clusters& clusters) const override {
    return std::make_unique<CopiedClusterShares>(
        *of_copies_, Clusters{clusters.of_row(copies_.original), clusters.count});
  }
  bool has_rank_one_rows() const override { return false; }

 private:
  const Copies& copies_;
  const std::unique_ptr<Shares> of_copies_;
};

}  // namespace

Copies::Copies(const Indices& group, const Indices& source)
    : grouping(group, mask_of(group.size(), source)),
      original(grouping.positions()(source)),
      of_row(counting_sort(first_integers(source.size()), group.size(),
                           [&](int copy) { return original[copy]; })) {}

// The copies' columns are the user's, once or several times over.
std::vector<Index> Stacked::coefficients_of(Index column) const {
  std::vector<Index> coefficients;
  for (Index j = column; j < size(); j += design().cols()) coefficients.push_back(j);
  return coefficients;
}

ProblemPtr Stacked::whitened(const Matrix& factor) const {
  return std::make_shared<Stacked>(design().shared_from_this(), copies_,
                                   as_model(conditional_->whitened(factor)));
}

ProblemPtr Stacked::subsample(const Indices& rows) const {
  const Mask listed = mask_of(this->rows(), rows);
  std::vector<int> theirs;
  for (int copy = 0; copy < copies_->original.size(); ++copy) {
    if (listed[copies_->original[copy]]) theirs.push_back(copy);
  }
  if (theirs.empty()) return conditional_;
  return conditional_->subsample(Indices::Map(theirs.data(), theirs.size()));
}

std::unique_ptr<Shares> Stacked::shares(const Vector& theta, const Matrix& root) const {
  return std::make_unique<StackedShares>(*this, theta, root);
}

void Stacked::refuse() { throw std::logic_error("this analysis cannot change stacked rows"); }

}  // namespace steadfit
