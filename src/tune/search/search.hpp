// Chooses which setting to try next, from the times of those tried so far.
#pragma once

#include <Eigen/Core>
#include <optional>
#include <random>
#include <vector>

namespace breakeven::tuning {

/// Bayesian optimisation. A Gaussian process models each setting's speed, learns from the times how
/// much each axis matters, and the setting with the greatest expected improvement goes next.
class Search {
 public:
  /// A point has a value on each axis. Only the order of an axis's values counts.
  Search(const std::vector<std::vector<double>>& points, std::uint64_t seed);

  /// The most promising of the untried points, the best first.
  std::vector<int> suggest(int count);

  /// With no time for a point that failed.
  void tell(int point, std::optional<double> seconds);

 private:
  Eigen::VectorXd similarity(const Eigen::MatrixXd& places, int point) const;
  Eigen::VectorXd standard_speeds() const;
  double log_posterior() const;
  void learn_weights();
  void absorb(int point);

  Eigen::MatrixXd places_;   ///< [point][axis], from 0 to 1
  Eigen::VectorXd weights_;  ///< of each axis in the distance between points
  std::vector<int> untried_;
  std::vector<int> tried_;
  std::vector<double> speeds_;
  Eigen::MatrixXd factor_;  ///< [point][tried]: covariances, solved against their Cholesky factor
  Eigen::VectorXd variance_;
  Eigen::Index absorbed_ = 0;
  size_t next_learning_ = 0;
};

}  // namespace breakeven::tuning
