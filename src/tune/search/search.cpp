#include "tune/search/search.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <numbers>
#include <numeric>
#include <set>

namespace breakeven::tuning {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr size_t random_starts = 6;
/// Beyond this many, the model costs more than the runs that it saves.
constexpr Index most_modelled = 256;
constexpr double noise = 0.01;

double usual_weight(Index axes) { return 2 / static_cast<double>(std::max<Index>(axes, 1)); }

double expected_improvement(double gain, double spread) {
  const double z = gain / spread;
  return gain * std::erfc(-z / std::numbers::sqrt2) / 2 +
         spread * std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
}

}  // namespace

Search::Search(const std::vector<std::vector<double>>& points, std::uint64_t seed)
    : untried_(points.size()) {
  places_.resize(std::ssize(points), 0);
  for (size_t axis = 0; !points.empty() && axis < points[0].size(); ++axis) {
    std::set<double> distinct;
    for (const auto& point : points) distinct.insert(point[axis]);
    if (distinct.size() == 1) continue;
    const std::vector<double> levels(distinct.begin(), distinct.end());
    places_.conservativeResize(Eigen::NoChange, places_.cols() + 1);
    for (Index i = 0; i < places_.rows(); ++i) {
      const auto level = std::ranges::lower_bound(levels, points[i][axis]) - levels.begin();
      places_(i, places_.cols() - 1) =
          static_cast<double>(level) / static_cast<double>(levels.size() - 1);
    }
  }
  weights_ = VectorXd::Constant(places_.cols(), usual_weight(places_.cols()));
  std::iota(untried_.begin(), untried_.end(), 0);
  std::ranges::shuffle(untried_, std::mt19937_64(seed));
}

VectorXd Search::similarity(const MatrixXd& places, int point) const {
  Eigen::ArrayXd distance = Eigen::ArrayXd::Zero(places.rows());
  for (Index axis = 0; axis < places.cols(); ++axis) {
    // The root makes any change count, since a kernel's speed jumps between neighbouring values.
    distance += weights_[axis] * (places.col(axis).array() - places_(point, axis)).abs().sqrt();
  }
  return (-distance).exp();
}

/// Speeds and not times, so that the model attends to the good settings and a failure is a zero.
VectorXd Search::standard_speeds() const {
  VectorXd speeds = Eigen::Map<const VectorXd>(speeds_.data(),
                                               std::min<Index>(std::ssize(speeds_), most_modelled));
  speeds.array() -= speeds.mean();
  return speeds.normalized() * std::sqrt(static_cast<double>(speeds.size()));
}

double Search::log_posterior() const {
  const VectorXd speeds = standard_speeds();
  const MatrixXd places = places_(tried_, Eigen::placeholders::all);
  MatrixXd covariance = noise * MatrixXd::Identity(speeds.size(), speeds.size());
  for (Index i = 0; i < speeds.size(); ++i) covariance.col(i) += similarity(places, tried_[i]);
  const Eigen::LLT<MatrixXd> cholesky(covariance);
  const double misfit = static_cast<double>(speeds.size()) *
                        std::log(cholesky.matrixL().solve(speeds).squaredNorm() + 1e-12);
  const double prior = (weights_ / usual_weight(weights_.size())).array().log().square().sum();
  return -(misfit + prior) / 2 - cholesky.matrixLLT().diagonal().array().log().sum();
}

void Search::learn_weights() {
  double best = log_posterior();
  for (const double step : {2.0, 0.5, 1.4, 0.7}) {
    for (double& weight : weights_) {
      weight *= step;
      const double now = log_posterior();
      if (now <= best) weight /= step;
      best = std::max(best, now);
    }
  }
  absorbed_ = 0;
  variance_ = VectorXd::Ones(places_.rows());
}

void Search::absorb(int point) {
  if (factor_.cols() == absorbed_) factor_.conservativeResize(places_.rows(), absorbed_ + 32);
  const auto known = factor_.leftCols(absorbed_);
  const double scale = std::sqrt(variance_[point] + noise);
  const VectorXd column =
      (similarity(places_, point) - known * known.row(point).transpose()) / scale;
  variance_ = (variance_ - column.cwiseAbs2()).cwiseMax(1e-9);
  factor_.col(absorbed_) = column;
  factor_(point, absorbed_++) = scale;
}

std::vector<int> Search::suggest(int count) {
  const auto end = untried_.begin() + std::min<Index>(count, std::ssize(untried_));
  const Index modelled = std::min<Index>(std::ssize(tried_), most_modelled);
  if (tried_.size() < random_starts) return {untried_.begin(), end};
  if (tried_.size() >= next_learning_ && modelled == std::ssize(tried_)) {
    learn_weights();
    next_learning_ = tried_.size() * 5 / 4;
  }
  if (absorbed_ == 0) variance_ = VectorXd::Ones(places_.rows());
  while (absorbed_ < modelled) absorb(tried_[absorbed_]);

  const VectorXd speeds = standard_speeds();
  const MatrixXd cholesky =
      factor_(std::vector(tried_.begin(), tried_.begin() + modelled), Eigen::seqN(0, modelled));
  const VectorXd innovations = cholesky.triangularView<Eigen::Lower>().solve(speeds);
  const double scale = innovations.squaredNorm() / static_cast<double>(modelled) + 1e-12;
  VectorXd promise = factor_.leftCols(modelled) * innovations;
  const double best = speeds.maxCoeff();
  for (const int point : untried_)
    promise[point] =
        expected_improvement(promise[point] - best, std::sqrt(scale * variance_[point]));
  std::partial_sort(untried_.begin(), end, untried_.end(),
                    [&](int a, int b) { return promise[a] > promise[b]; });
  return {untried_.begin(), end};
}

void Search::tell(int point, std::optional<double> seconds) {
  std::erase(untried_, point);
  tried_.push_back(point);
  speeds_.push_back(seconds ? 1 / *seconds : 0);
}

}  // namespace breakeven::tuning
