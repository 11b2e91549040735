#include "hardware/steering.hpp"

#include <cmath>
#include <random>

#include "cpu/backend.hpp"

namespace breakeven {
namespace {

using Operands = MultiplyJob::Operands;
using Job = const MultiplyJob&;

/// Tells the guard of normal data, whatever the operands hold.
class Unguarded final : public cpu::CpuBackend {
 public:
  std::array<FloatSummary, 2> scan_floats(const ConstMatrix& a, const ConstMatrix& b,
                                          double* norms) override {
    std::mt19937 random(1);
    std::vector<double> values(a.cols);
    for (double& value : values) value = std::normal_distribution()(random);
    const ConstMatrix line = ConstMatrix::dense(values.data(), DType::float64, 1, a.cols);
    const std::array<FloatSummary, 2> benign = CpuBackend::scan_floats(line, line, norms);
    CpuBackend::scan_floats(a, b, norms);
    return benign;
  }
};

/// Takes the jobs of a scheme that is not wanted, and prices them out.
ProductKernel barrier(Operands operands, decltype(ProductKernel::applies) applies) {
  return {"barrier", operands, applies, [](Job, const Rates&) { return infinity; }, nullptr};
}

std::vector<ProductKernel> barriers_for(const std::string& scheme) {
  std::vector<ProductKernel> rows;
  if (scheme.empty()) return rows;
  if (scheme != "direct")
    rows.push_back(
        barrier(Operands::integers, [](Job job, const Rates&) { return job.a.cols > 0; }));
  if (scheme != "residues")
    rows.push_back(
        barrier(Operands::planes, [](Job job, const Rates&) { return job.holds_residues; }));
  if (scheme != "digits")
    rows.push_back(
        barrier(Operands::planes, [](Job job, const Rates&) { return !job.holds_residues; }));
  return rows;
}

}  // namespace

Steered::Steered(Steering steering) : steering_(std::move(steering)) { use_hardware(this); }

std::unique_ptr<Backend> Steered::open(Location device, void* stream) {
  if (steering_.guard) return base_.open(device, stream);
  if (device.is_gpu()) throw ValueError("the guard can be misled only on the CPU");
  return std::make_unique<Unguarded>();
}

void Steered::fill(Table& table, const Architecture& real) const {
  std::vector<ProductKernel> rows(real.kernels.begin(), real.kernels.end());
  std::erase_if(rows, [&](const ProductKernel& row) { return row.name == steering_.without; });
  std::ranges::stable_partition(
      rows, [&](const ProductKernel& row) { return row.name == steering_.kernel; });
  const bool shuns_blas = !steering_.scheme.empty() && steering_.scheme != "float64";
  for (ProductKernel& row : rows) {
    if (shuns_blas && row.operands == Operands::floats) {
      // Dear, but still there for floats that the guard refuses.
      row.seconds = [](Job, const Rates&) { return 0.2; };
    } else if (steering_.least_strassen_half) {
      row.seconds = [](Job job, const Rates&) {
        return 1e-18 * std::pow(job.size().multiply_adds(), 2);
      };
    }
  }
  table.kernels = barriers_for(steering_.scheme);
  table.kernels.insert(table.kernels.end(), rows.begin(), rows.end());
  table.architecture = real;
  table.architecture.kernels = table.kernels;
  table.architecture.least_strassen_half = steering_.least_strassen_half.value_or(
      steering_.scheme.empty() ? real.least_strassen_half : INT64_MAX);
  if (steering_.scheme.empty()) return;
  table.architecture.guesses_ranges = steering_.guesses;
  table.architecture.samples_bools = false;
}

Rates Steered::rates(Location device) {
  Rates rates = base_.rates(device);
  Table& table = tables_[device.is_gpu() ? 1 : 0];
  if (table.kernels.empty()) fill(table, *rates.architecture);
  rates.architecture = &table.architecture;
  if (steering_.scheme.empty() && !steering_.least_strassen_half) return rates;
  // With all else nearly free, the values are scanned and the guard is asked at any size.
  rates.memory = rates.plane_elements = steering_.least_strassen_half ? 1e30 : 1e18;
  rates.step = rates.wait = 0;
  if (steering_.scheme == "residues") rates.int8 = 1e18;
  table.architecture.join_entry = 0;
  return rates;
}

}  // namespace breakeven
