#include "simd/kernels.h"
#include "simd/rows.h"

namespace speedgate {
namespace {

// A block of the result stays in the registers: 24 of AVX-512's 32, or 12 of the others' 16.
constexpr int kRows = 6;
constexpr int kVectors = kIsa == Isa::avx512 ? 4 : 2;

// Calls `use(row, tile, totals)` with each tile of each row of a @ b, or of a.T @ b.
template <class F, int Lanes, bool Transposed, class Use>
void multiply(const Matrix& a, const Matrix& b, const Matrix& out, Use use) {
  const int64_t row_step = Transposed ? 1 : a.columns, depth_step = Transposed ? a.columns : 1;
  const int64_t rows = out.rows, columns = out.columns, depth = b.rows;
  for_each_tile<F, Lanes, kVectors>(columns, [&]<int Count>(Tile<Lanes, Count> tile) {
    for (int64_t first = 0; first < rows; first += kRows) {
      const F* left[kRows];
      Vector<F, Lanes> totals[kRows][Count];
      SPEEDGATE_UNROLL
      for (int i = 0; i < kRows; ++i) {
        // Past the last row, a block repeats that row.
        left[i] =
            static_cast<const F*>(a.data) + (first + i < rows ? first + i : rows - 1) * row_step;
        SPEEDGATE_UNROLL
        for (auto& total : totals[i]) total = Vector<F, Lanes>{};
      }
      const F* right = static_cast<const F*>(b.data);
      for (int64_t k = 0; k < depth * depth_step; k += depth_step, right += columns) {
        Vector<F, Lanes> factors[Count];
        SPEEDGATE_UNROLL
        for (int v = 0; v < Count; ++v) factors[v] = load<Lanes>(right + tile[v]);
        SPEEDGATE_UNROLL
        for (int i = 0; i < kRows; ++i) {
          const auto item = broadcast<Lanes>(left[i][k]);
          SPEEDGATE_UNROLL
          for (int v = 0; v < Count; ++v)
            totals[i][v] = multiply_add(item, factors[v], totals[i][v]);
        }
      }
      SPEEDGATE_UNROLL
      for (int i = 0; i < kRows; ++i) {
        if (first + i < rows)
          use(static_cast<F*>(out.data) + (first + i) * columns, tile, totals[i]);
      }
    }
  });
}

template <class Call>
void with_types(const Matrix& out, Call call) {
  with_float_or_double(out.dtype, [&]<class F>(F) {
    with_lanes<kLanes<F>>(out.columns, [&]<int Lanes>() { call.template operator()<F, Lanes>(); });
  });
}

}  // namespace

template <>
void multiply_rows<kIsa>(const Matrix& a, const Matrix& b, const void* bias, const Matrix& out) {
  with_types(out, [&]<class F, int Lanes>() {
    const F* const start = static_cast<const F*>(bias);
    const auto write = [=]<int Count>(F* row, Tile<Lanes, Count> tile,
                                      auto& totals) SPEEDGATE_INLINE {
      SPEEDGATE_UNROLL
      for (int v = 0; v < Count; ++v) {
        store<Lanes>(row + tile[v], start ? totals[v] + load<Lanes>(start + tile[v]) : totals[v]);
      }
    };
    multiply<F, Lanes, false>(a, b, out, write);
  });
}

template <>
void add_transposed_product<kIsa>(const Matrix& a, const Matrix& b, const Matrix& out) {
  with_types(out, [&]<class F, int Lanes>() {
    const auto lanes = lane_numbers<F, Lanes>();
    const auto add = [=]<int Count>(F* row, Tile<Lanes, Count> tile, auto& totals)
                         SPEEDGATE_INLINE {
                           SPEEDGATE_UNROLL
                           for (int v = 0; v < Count; ++v) {
                             // The last vector must leave out the columns that it steps back over.
                             const F repeated = tile.first + v * Lanes - tile[v];
                             const auto sum = load<Lanes>(row + tile[v]);
                             store<Lanes>(row + tile[v], lanes >= repeated ? sum + totals[v] : sum);
                           }
                         };
    multiply<F, Lanes, true>(a, b, out, add);
  });
}

}  // namespace speedgate
