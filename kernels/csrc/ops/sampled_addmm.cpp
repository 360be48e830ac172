#include <algorithm>

#include "binding.h"
#include "checks.h"
#include "eager.h"
#include "huge_pages.h"
#include "isa.h"
#include "traversal.h"

namespace nb = nanobind;

namespace speedgate {
namespace {

// Each entry of `out` becomes `beta` times its value, plus `alpha` times the dot product of its row
// of `left` and its row of `right`. Values and `out` have the type that the kernels compute with.
// `columns_copy` gets the columns while they are in the cache.
void sampled_addmm(const Matrix& values, const Matrix& left, const Matrix& right,
                   const Index& offsets, const Index& columns, double beta, double alpha,
                   const Matrix& out, const std::optional<Matrix>& columns_copy, int threads) {
  require(holds_floats(left) && rows_alike(left, right) && left.columns > 0,
          "the factors differ in type or width");
  require(out.dtype == values.dtype && item_count(out) == item_count(values),
          "the output does not fit the values");
  Edges edges = Edges::between(right, left, {columns, offsets, true, {}}, values);
  edges.weights.values = nullptr;
  prefer_huge_pages(out);
  if (columns_copy) {
    require(item_count(*columns_copy) == columns.size &&
                columns_copy->dtype == (columns.is_int64 ? Dtype::int64 : Dtype::int32),
            "the copy does not fit the columns");
    prefer_huge_pages(*columns_copy);
  }

  const auto run = [&]<class T>(T scale, T factor) {
    for_each_stretch(edges, true, row_bytes(left), threads, [=](const Pairs& pairs, Range range) {
      const T* given = static_cast<const T*>(values.data) + range.begin;
      T* __restrict result = static_cast<T*>(out.data) + range.begin;
      if (columns_copy) {
        const int64_t bytes = columns_copy->item_bytes, start = range.begin * bytes;
        std::copy_n(static_cast<const char*>(columns.data) + start, pairs.size * bytes,
                    static_cast<char*>(columns_copy->data) + start);
      }
      SPEEDGATE_KERNEL(dot_rows)(right, pairs, true, Reduce::sum, left, result);
      // As in addmm, a beta of zero leaves the values out even if they are NaN.
      if (scale == 0) {
        for (int64_t i = 0; i < pairs.size; ++i) result[i] *= factor;
      } else {
        for (int64_t i = 0; i < pairs.size; ++i) result[i] = result[i] * factor + given[i] * scale;
      }
    });
  };
  edges.weights.is_double ? run(beta, alpha) : run(float(beta), float(alpha));
}

// The values and the columns of a result of that shape, if `mat2` is stored by columns and nothing
// needs converting or recording; otherwise None.
nb::object shortcut(nb::handle values, nb::handle mat1, nb::handle mat2, nb::handle offsets,
                    nb::handle columns, int64_t rows, int64_t width, nb::handle beta,
                    nb::handle alpha) {
  if (!is_unobserved({values, mat1, mat2, offsets, columns})) return nb::none();
  return or_none([&]() -> nb::object {
    Layout second = layout_of(mat2);
    if (second.ndim != 2 || layout_of(mat1).ndim != 2 || layout_of(values).ndim != 1 ||
        layout_of(offsets).ndim != 1 || layout_of(columns).ndim != 1) {
      return nb::none();
    }
    int64_t shape[] = {second.shape[1], second.shape[0]};
    int64_t strides[] = {second.strides[1], second.strides[0]};
    second.shape = shape;
    second.strides = strides;

    const auto read = [](nb::handle number, double& value) {
      return (PyFloat_CheckExact(number.ptr()) || PyLong_CheckExact(number.ptr())) &&
             nb::try_cast(number, value);
    };
    Matrix given, left, right, result, copy;
    Index starts, places;
    double scale, factor;
    if (!(borrow(values, given) && borrow(mat1, left) && borrow(second, right) &&
          borrow(offsets, starts) && borrow(columns, places) && read(beta, scale) &&
          read(alpha, factor) && given.dtype == left.dtype && given.dtype != Dtype::bfloat16 &&
          left.rows == rows && starts.size == rows + 1 && right.rows == width)) {
      return nb::none();
    }
    const nb::object out = new_rows(values, given.rows),
                     columns_copy = new_rows(columns, places.size);
    require(borrow(out, result) && borrow(columns_copy, copy), "no output");
    const int threads = thread_count();
    {
      const nb::gil_scoped_release released;
      sampled_addmm(given, left, right, starts, places, scale, factor, result, copy, threads);
    }
    return nb::make_tuple(out, columns_copy);
  });
}

const Binding binding([](nb::module_& module) {
  module.def("sampled_addmm", &sampled_addmm, WithoutGil());
  const auto any = nb::arg().none();
  module.def("sampled_addmm_shortcut", &shortcut, any, any, any, any, any, any, any, any, any);
});

}  // namespace
}  // namespace speedgate
