// The kernels read rows, so a matrix that is stored by columns is copied first. torch does that on
// one thread, and can take longer over it than the kernel that follows.
#include <algorithm>
#include <cstring>

#include "binding.h"
#include "checks.h"
#include "huge_pages.h"
#include "parallel.h"

namespace speedgate {
namespace {

// Transposes four rows of four values.
template <class T>
void transpose_square(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  typedef T Row __attribute__((vector_size(4 * sizeof(T))));
  Row a, b, c, d;
  std::memcpy(&a, from, sizeof a);
  std::memcpy(&b, from + from_stride, sizeof a);
  std::memcpy(&c, from + 2 * from_stride, sizeof a);
  std::memcpy(&d, from + 3 * from_stride, sizeof a);
  // Written as two rounds of interleaving, which compilers recognise as shuffles.
  const Row ac_low{a[0], c[0], a[1], c[1]}, ac_high{a[2], c[2], a[3], c[3]};
  const Row bd_low{b[0], d[0], b[1], d[1]}, bd_high{b[2], d[2], b[3], d[3]};
  const auto write = [&](const Row& x, const Row& y, T* start) {
    const Row low{x[0], y[0], x[1], y[1]}, high{x[2], y[2], x[3], y[3]};
    std::memcpy(start, &low, sizeof low);
    std::memcpy(start + to_stride, &high, sizeof high);
  };
  write(ac_low, bd_low, to);
  write(ac_high, bd_high, to + 2 * to_stride);
}

template <class T>
void transpose_as(const Matrix& in, const Matrix& out, int threads) {
  const T* from = static_cast<const T*>(in.data);
  T* to = static_cast<T*>(out.data);
  const int64_t rows = in.rows, columns = in.columns;
  const int64_t grain = 64 * std::max<int64_t>(1024 / (rows + 1), 1);
  parallel_ranges(columns, grain, threads, [=](Range range) {
    constexpr int64_t kLine = 64 / sizeof(T);
    // A band of rows fills one cache line of each output row.
    for (int64_t top = 0; top < rows; top += kLine) {
      const int64_t bottom = std::min(top + kLine, rows);
      const int64_t square_bottom = bottom - (bottom - top) % 4;
      for (int64_t column = range.begin; column < range.end; column += 4) {
        const int64_t right = std::min(column + 4, range.end);
        int64_t row = top;
        for (; right == column + 4 && row < square_bottom; row += 4) {
          transpose_square(from + row * columns + column, columns, to + column * rows + row, rows);
        }
        for (; row < bottom; ++row) {
          for (int64_t c = column; c < right; ++c) to[c * rows + row] = from[row * columns + c];
        }
      }
    }
  });
}

void transpose(const Matrix& in, const Matrix& out, int threads) {
  require(
      holds_floats(in) && in.dtype == out.dtype && in.rows == out.columns && in.columns == out.rows,
      "the output is not shaped like the transpose");
  prefer_huge_pages(out);
  if (in.dtype == Dtype::float64) return transpose_as<double>(in, out, threads);
  if (in.dtype == Dtype::float32) return transpose_as<float>(in, out, threads);
  transpose_as<uint16_t>(in, out, threads);
}

const Binding binding([](nanobind::module_& module) {
  module.def("transpose", &transpose, WithoutGil());
});

}  // namespace
}  // namespace speedgate
