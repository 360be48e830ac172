// The forward pass of scatter, gather, aggregate, segment_reduce and spmm, and what prepares it.
#include <nanobind/stl/tuple.h>

#include <algorithm>

#include "binding.h"
#include "checks.h"
#include "eager.h"
#include "isa.h"
#include "parallel.h"
#include "propagation.h"
#include "traversal.h"

namespace nb = nanobind;

namespace speedgate {
namespace {

void forward(const Matrix& x, const std::optional<Matrix>& weights, const EdgeTensors& tensors,
             Reduce reduce, double empty, const Matrix& out, int threads) {
  propagate(x, Edges::between(x, out, tensors, weights), {reduce, empty}, out, threads);
}

// A list, or if `like` is given, the first column of an index expanded to its columns.
std::optional<Index> list_of(nb::handle object, const Layout* like) {
  if (object.is_none()) return {};
  Layout layout = layout_of(object);
  if (like && layout.ndim == like->ndim) {
    for (int d = 1; d < layout.ndim; ++d) {
      require(layout.shape[d] == like->shape[d] && layout.shape[d] > 0 &&
                  (layout.strides[d] == 0 || layout.shape[d] == 1),
              "not expanded");
    }
    layout.ndim = 1;
  }
  Index index;
  require(layout.ndim == 1 && borrow(layout, index), "not a list");
  return index;
}

// The whole of a call that needs no conversion and no gradient; None for any other. `rows` may be
// None for offsets, or for no targets. Only a plan's offsets, which have an order, may stop short.
nb::object shortcut(nb::handle x, nb::handle weights, nb::handle sources, nb::handle targets,
                    bool are_offsets, nb::handle order, nb::handle rows, Reduce reduce,
                    double empty) {
  if (!is_unobserved({x, weights, sources, targets, order})) return nb::none();
  return or_none([&]() -> nb::object {
    const Layout layout = layout_of(x);
    Matrix input, output;
    std::optional<Matrix> factors;
    if (!layout.ndim || !borrow(layout, input) || !holds_floats(input)) return nb::none();
    if (!weights.is_none() &&
        !(layout_of(weights).ndim == 1 && borrow(weights, factors.emplace()) &&
          factors->dtype == input.dtype && input.dtype != Dtype::bfloat16)) {
      return nb::none();
    }
    const Layout* like =
        !are_offsets && (sources.is_none() || targets.is_none()) ? &layout : nullptr;
    const auto from = list_of(sources, like), to = list_of(targets, like);
    require(from || to, "no edges");
    const int64_t implied = !to ? from->size : are_offsets ? to->size - 1 : -1;
    int64_t count = implied;
    require((rows.is_none() || (PyLong_CheckExact(rows.ptr()) && nb::try_cast(rows, count))) &&
                count >= 0 && count <= kMaxRows &&
                (implied < 0 || count == implied || !order.is_none()),
            "no such number of rows");

    const nb::object out = new_rows(x, count);
    require(borrow(out, output), "no output");
    const EdgeTensors tensors{from, to, are_offsets, list_of(order, nullptr)};
    const int threads = thread_count();
    {
      const nb::gil_scoped_release released;
      forward(input, factors, tensors, reduce, empty, output, threads);
    }
    return out;
  });
}

// Sorts the edges by target. Fills in their sources, the targets' offsets, and where each sorted
// edge came from.
void sort_edges(const Index& sources, const Index& targets, int64_t source_rows,
                const Matrix& sorted_sources, const Matrix& offsets, const Matrix& order,
                int threads) {
  require(order.dtype == Dtype::int32 && order.columns == 1 && rows_alike(order, offsets) &&
              rows_alike(order, sorted_sources) && sorted_sources.rows == order.rows &&
              sources.size == order.rows && offsets.rows > 0 && source_rows >= 0 &&
              source_rows <= kMaxRows,
          "the outputs do not fit the edges");
  const Matrix rows{nullptr, Dtype::other, 0, offsets.rows - 1, 0};
  const Edges edges = Edges::between(order, rows, {std::nullopt, targets, false, {}}, {});
  const auto checked = scratch<int32_t>(sources.size);
  const Ends listed{Ends::Kind::listed, source_rows, sources.size, sources};
  parallel_ranges(sources.size, 1 << 16, threads,
                  [&](Range range) { listed.read(range, checked.get() + range.begin); });

  int32_t* starts = static_cast<int32_t*>(offsets.data);
  for_each_group(edges, 0, threads, [&](const Groups& groups) {
    for (int64_t g = 0; g < groups.count; ++g) {
      starts[groups.first + g] = groups.first_edge + groups.offsets[g];
    }
    const int64_t size = groups.offsets[groups.count];
    std::copy_n(groups.sources, size, static_cast<int32_t*>(order.data) + groups.first_edge);
    SPEEDGATE_KERNEL(copy_rows)({checked.get(), Dtype::int32, 4, sources.size, 1},
                                {groups.sources, nullptr, nullptr, size}, groups.first_edge,
                                sorted_sources);
  });
  starts[rows.rows] = targets.size;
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

const Binding binding([](nb::module_& module) {
  const auto any = nb::arg().none();
  module.def("propagate", &forward, WithoutGil());
  module.def("propagate_shortcut", &shortcut, any, any, any, any, nb::arg(), any, any, nb::arg(),
             nb::arg());
  module.def("sort_edges", &sort_edges, WithoutGil());
  module.def("lengths_to_offsets", &lengths_to_offsets, WithoutGil());
});

}  // namespace
}  // namespace speedgate
