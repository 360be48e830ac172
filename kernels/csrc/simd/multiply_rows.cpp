#include "simd/kernels.h"
#include "simd/rows.h"

namespace speedgate {
namespace {

// A block of the result stays in the registers: 24 of AVX-512's 32, or 12 of the others' 16.
constexpr int kRows = 6;
constexpr int kVectors = kIsa == Isa::avx512 ? 4 : 2;
// This many rows of a tile of `b` stay in the first level of cache.
constexpr int64_t kDepth = kIsa == Isa::avx512 ? 128 : 256;

// Prefetches the rows that follow a matrix, which the next call will take, in `steps` equal steps.
class NextRows {
 public:
  NextRows(const Matrix& matrix, int64_t steps) {
    const int64_t bytes = matrix.rows * matrix.columns * matrix.item_bytes;
    next_ = static_cast<const char*>(matrix.data) + bytes;
    step_ = bytes / steps;
  }

  SPEEDGATE_INLINE void step() {
    prefetch(next_, step_);
    next_ += step_;
  }

 private:
  const char* next_;
  int64_t step_;
};

// Adds a @ b, or a.T @ b, to `out`. With `overwrites`, adds it to the row `bias` or to 0 instead.
template <class F, int Lanes, bool Transposed>
void multiply(const Matrix& a, const Matrix& b, const Matrix& out, bool overwrites, const F* bias) {
  using V = Vector<F, Lanes>;
  const int64_t row_step = Transposed ? 1 : a.columns, depth_step = Transposed ? a.columns : 1;
  const int64_t rows = out.rows, columns = out.columns;
  const auto count = [](int64_t size, int64_t each) { return size ? (size + each - 1) / each : 1; };
  const int64_t blocks =
      count(rows, kRows) * count(columns, kVectors * Lanes) * count(b.rows, kDepth);
  NextRows next_a(a, blocks), next_b(b, blocks);

  for (int64_t done = 0; done < b.rows; done += kDepth, overwrites = false) {
    const int64_t depth = b.rows - done < kDepth ? b.rows - done : kDepth;
    for_each_tile<F, Lanes, kVectors>(columns, [&]<int Count>(Tile<Lanes, Count> tile) {
      // In place, rows of a power of two in width would compete for a few of the cache's sets.
      V factors[kDepth][Count];
      for (int64_t k = 0; k < depth; ++k) {
        const F* const row = static_cast<const F*>(b.data) + (done + k) * columns;
        SPEEDGATE_UNROLL
        for (int v = 0; v < Count; ++v) factors[k][v] = load<Lanes>(row + tile[v]);
      }
      for (int64_t first = 0; first < rows; first += kRows) {
        next_a.step();
        if (Transposed) next_b.step();
        F* const sums = static_cast<F*>(out.data) + first * columns;
        const F* left[kRows];
        V totals[kRows][Count];
        SPEEDGATE_UNROLL
        for (int i = 0; i < kRows; ++i) {
          // Past the last row, a block repeats that row.
          const int64_t row = first + i < rows ? first + i : rows - 1;
          left[i] = static_cast<const F*>(a.data) + row * row_step + done * depth_step;
          if (!Transposed) tile.prefetch_from(sums + i * columns);
          SPEEDGATE_UNROLL
          for (auto& total : totals[i]) total = V{};
        }
#pragma GCC unroll 4
        for (int64_t k = 0; k < depth; ++k) {
          SPEEDGATE_UNROLL
          for (int i = 0; i < kRows; ++i) {
            const auto item = broadcast<Lanes>(left[i][k * depth_step]);
            SPEEDGATE_UNROLL
            for (int v = 0; v < Count; ++v) {
              totals[i][v] = multiply_add(item, factors[k][v], totals[i][v]);
            }
          }
        }
        SPEEDGATE_UNROLL
        for (int v = 0; v < Count; ++v) {
          // The last vector must leave out the columns that it steps back over.
          const auto is_new = lane_numbers<F, Lanes>() >= F(tile.first + v * Lanes - tile[v]);
          const V start = bias ? load<Lanes>(bias + tile[v]) : V{};
          SPEEDGATE_UNROLL
          for (int i = 0; i < kRows; ++i) {
            if (first + i >= rows) continue;
            F* const sum = sums + i * columns + tile[v];
            if (overwrites) {
              store<Lanes>(sum, start + totals[i][v]);
            } else {
              store<Lanes>(sum, is_new ? load<Lanes>(sum) + totals[i][v] : load<Lanes>(sum));
            }
          }
        }
      }
    });
  }
}

template <bool Transposed>
void multiply(const Matrix& a, const Matrix& b, const Matrix& out, bool overwrites,
              const void* bias) {
  with_float_or_double(out.dtype, [&]<class F>(F) {
    with_lanes<kLanes<F>>(out.columns, [&]<int Lanes>() {
      multiply<F, Lanes, Transposed>(a, b, out, overwrites, static_cast<const F*>(bias));
    });
  });
}

}  // namespace

template <>
void multiply_rows<kIsa>(const Matrix& a, const Matrix& b, const void* bias, const Matrix& out) {
  multiply<false>(a, b, out, true, bias);
}

template <>
void add_product<kIsa>(const Matrix& a, const Matrix& b, const Matrix& out) {
  multiply<false>(a, b, out, false, nullptr);
}

template <>
void add_transposed_product<kIsa>(const Matrix& a, const Matrix& b, const Matrix& out) {
  multiply<true>(a, b, out, false, nullptr);
}

}  // namespace speedgate
