// The sandwiches of sandwich_clusters.hpp, where effects are absorbed. They and their degrees of
// freedom equal those of the model with an indicator for each level.
#pragma once

#include "inference/sandwich_clusters.hpp"

namespace steadfit {

// Whether each level of each factor lies in one cluster. The effects then leave a cluster's
// adjustment as it is without them.
bool lie_within_clusters(const AbsorbedEffects& effects, const Clusters& clusters);

ClusterMeat absorbed_cluster_meat(const AbsorbedEffects& effects, const Clusters& clusters,
                                  double power, const RowMatrix& contrasts, Index block);

}  // namespace steadfit
