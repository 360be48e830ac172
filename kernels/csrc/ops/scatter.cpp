#include <algorithm>
#include <vector>

#include "binding.h"
#include "groups.h"
#include "huge_pages.h"
#include "isa.h"

namespace speedgate {
namespace {

// Sorting costs about as much per entry as adding up a few cache lines, and is repaid by threads.
// Both ways combine a row's entries in the same order, so they give the same bits.
bool needs_sorting(const Matrix& src, int threads) {
  // accumulate_rows keeps its totals in the output, so that must exist and be precise enough.
  if (src.dtype == Dtype::bfloat16 || src.columns == 0) return true;
  return row_bytes(src) * std::min(threads, 8) >= 256 && src.rows * row_bytes(src) >= 2 << 20;
}

void scatter(const Matrix& src, const Index& index, Reduce reduce, const Matrix& out, int threads) {
  prefer_huge_pages(out);
  if (needs_sorting(src, threads)) {
    reduce_groups(src, SortedIndex(index, out.rows, threads).groups(), reduce, out, threads);
    return;
  }
  const bool needs_counts = reduce != Reduce::sum && reduce != Reduce::prod;
  std::vector<int32_t> counts(needs_counts ? out.rows : 0);
  const auto kernel = with_active_isa([]<Isa isa>() { return &accumulate_rows<isa>; });
  if (!kernel(src, index, reduce, counts.data(), out)) reject_index(index, out.rows);
}

const Binding binding([](nanobind::module_& module) {
  module.def("scatter", &scatter, nanobind::call_guard<nanobind::gil_scoped_release>());
});

}  // namespace
}  // namespace speedgate
