// The forward pass of scatter, gather, aggregate, segment_reduce and spmm, and what prepares it.
#include <nanobind/stl/tuple.h>

#include <algorithm>

#include "binding.h"
#include "checks.h"
#include "propagation.h"
#include "sorting.h"

namespace speedgate {
namespace {

void forward(const Matrix& x, const std::optional<Matrix>& weights, const EdgeTensors& tensors,
             Reduce reduce, double empty, const Matrix& out, int threads) {
  propagate(x, Edges::between(x, out, tensors, weights), {reduce, empty}, out, threads);
}

// Fills in the CSR form of the edges, and where each of its edges came from.
void sort_edges(const Index& sources, const Index& targets, int64_t source_rows,
                const Matrix& offsets, const Matrix& sorted_sources, const Matrix& order,
                int threads) {
  const auto holds = [](const Matrix& matrix, int64_t size) {
    return matrix.dtype == Dtype::int32 && item_count(matrix) == size;
  };
  require(source_rows >= 0 && offsets.rows > 0 && holds(offsets, offsets.rows) &&
              holds(sorted_sources, sources.size) && holds(order, sources.size),
          "the outputs do not fit the edges");
  const auto rows = [](int64_t count) { return Matrix{nullptr, Dtype::other, 0, count, 0}; };
  const Edges sorted = sort_by_target(
      Edges::between(rows(source_rows), rows(offsets.rows - 1), {sources, targets, false, {}}, {}),
      true, threads);
  const auto copy = [](const Ends& from, const Matrix& to) {
    std::copy_n(from.numbers.get(), item_count(to), static_cast<int32_t*>(to.data));
  };
  copy(sorted.targets, offsets);
  copy(sorted.sources, sorted_sources);
  copy(sorted.weights.positions, order);
}

// Returns false unless no length is negative, and they add up to `total`.
bool lengths_to_offsets(const Index& lengths, int64_t total, const Matrix& out) {
  require(out.dtype == Dtype::int64 && item_count(out) == lengths.size + 1 && total >= 0,
          "the offsets do not fit the lengths");
  int64_t* offsets = static_cast<int64_t*>(out.data);
  const auto run = [&, size = lengths.size](const auto* entries) {
    int64_t sum = offsets[0] = 0;
    for (int64_t i = 0; i < size; ++i) {
      const int64_t length = entries[i];
      if (length < 0 || length > total - sum) return false;
      offsets[i + 1] = sum += length;
    }
    return sum == total;
  };
  return lengths.is_int64 ? run(static_cast<const int64_t*>(lengths.data))
                          : run(static_cast<const int32_t*>(lengths.data));
}

const Binding binding([](nanobind::module_& module) {
  module.def("propagate", &forward, WithoutGil());
  module.def("sort_edges", &sort_edges, WithoutGil());
  module.def("lengths_to_offsets", &lengths_to_offsets, WithoutGil());
});

}  // namespace
}  // namespace speedgate
