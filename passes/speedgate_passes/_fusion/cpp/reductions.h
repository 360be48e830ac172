// Sums, maxima and minima of the rows or the columns of a contiguous block. It follows plan.h.

namespace {

enum Operation { kSum, kMax, kMin };

// With kProducts, the elements are the products of those of two operands.
template <Operation kOperation, class S, bool kProducts>
struct Reduction {
  using V = Vector<S, kVectorBytes / sizeof(S)>;
  static constexpr int64 kStep = kLanes<V>;
  // Floats are added in runs of limited length, and the runs in double, so that the error does not
  // grow with the size.
  static constexpr int64 kRowRun = 64 * kStep, kColumnRun = 32;
  static constexpr double kStart =
      kOperation == kSum ? 0 : (kOperation == kMax ? -1 : 1) * __builtin_inf();

  template <class T>
  INLINE T combine(T a, T b) {
    if constexpr (kOperation == kSum)
      return a + b;
    else if constexpr (sizeof(T) > 8)
      return kOperation == kMax ? fused::maximum(a, b) : fused::minimum(a, b);
    else
      return b != b || (kOperation == kMax ? b > a : b < a) ? b : a;
  }

  template <class T>
  INLINE S combine_lanes(T x) {
    if constexpr (sizeof(T) > 16) {
      union {
        T whole;
        Vector<S, kLanes<T> / 2> halves[2];
      } parts = {x};
      return combine_lanes(combine(parts.halves[0], parts.halves[1]));
    } else if constexpr (kLanes<T> == 4) {
      x = combine(x, T{x[2], x[3], x[0], x[1]});
      return combine(x, T{x[1], x[0], x[3], x[2]})[0];
    } else {
      return combine(x, T{x[1], x[0]})[0];
    }
  }

  struct Elements {
    const S *first, *second;

    Elements operator+(int64 n) const { return {first + n, second + n}; }
    void operator+=(int64 n) { *this = *this + n; }
    S operator[](int64 n) const { return kProducts ? first[n] * second[n] : first[n]; }
  };

  INLINE Elements elements(const Loop& loop, char* const* origins) {
    return {reinterpret_cast<S*>(origins[0]), reinterpret_cast<S*>(origins[loop.inputs - 1])};
  }

  INLINE V at(Elements data) {
    const V x = load<V>(reinterpret_cast<const char*>(data.first), 0);
    return kProducts ? x * load<V>(reinterpret_cast<const char*>(data.second), 0) : x;
  }

  INLINE S of_run(Elements data, int64 count) {
    if (count < kStep) {
      S total = kStart;
      for (int64 i = 0; i < count; ++i) total = combine(total, data[i]);
      return total;
    }
    V even = at(data), odd = splat<V>(kStart);
    int64 i = kStep;
    for (; i + 2 * kStep <= count; i += 2 * kStep) {
      odd = combine(odd, at(data + i)), even = combine(even, at(data + i + kStep));
    }
    if (i + kStep <= count) odd = combine(odd, at(data + i)), i += kStep;
    if (i < count) {
      const V last = replace_first(at(data + (count - kStep)), i + kStep - count, splat<V>(kStart));
      even = combine(even, last);
    }
    return combine_lanes(combine(even, odd));
  }

  static double of_long_row(Elements data, int64 count) {
    double total = kStart;
    for (int64 i = 0; i < count; i += kRowRun) {
      total = combine<double>(total, of_run(data + i, least(kRowRun, count - i)));
    }
    return total;
  }

  static void rows(const Loop& loop, char* const* origins) {
    Elements data = elements(loop, origins);
    auto* results = reinterpret_cast<S*>(origins[loop.inputs]);
    const int64 width = loop.sizes[0], height = loop.sizes[1];
    const S divisor = loop.divisor;
    for (int64 r = 0; r < height; ++r, data += width) {
      results[r] = (width <= kRowRun ? of_run(data, width) : S(of_long_row(data, width))) / divisor;
    }
  }

  // Adds kCount vectors of columns, from a run of rows, to their totals.
  template <int kCount>
  INLINE void column_run(Elements data, int64 width, int64 height, double* totals) {
    V sums[kCount];
#pragma GCC unroll 4
    for (int k = 0; k < kCount; ++k) sums[k] = at(data + k * kStep);
    for (int64 r = 1; r < height; ++r) {
#pragma GCC unroll 4
      for (int k = 0; k < kCount; ++k) sums[k] = combine(sums[k], at(data + r * width + k * kStep));
    }
    using Wide = Vector<double, kVectorBytes / 8>;
    auto* place = reinterpret_cast<char*>(totals);
    for (int i = 0; i < kCount * kStep; i += kLanes<Wide>) {
      const auto part = load<Vector<S, kLanes<Wide>>>(reinterpret_cast<char*>(sums), i);
      store(place, i, combine(load<Wide>(place, i), convert<Wide>(part)));
    }
  }

  static void columns(const Loop& loop, char* const* origins, double* totals) {
    Elements data = elements(loop, origins);
    const int64 width = loop.sizes[0], height = loop.sizes[1];
    if (width == 1) {
      *totals = combine(*totals, of_long_row(data, height));
      return;
    }
    for (int64 top = 0; top < height; top += kColumnRun, data += kColumnRun * width) {
      const int64 run = least(kColumnRun, height - top);
      int64 c = 0;
      for (; c + 4 * kStep <= width; c += 4 * kStep)
        column_run<4>(data + c, width, run, totals + c);
      for (; c + kStep <= width; c += kStep) column_run<1>(data + c, width, run, totals + c);
      for (; c < width; ++c) {
        S total = data[c];
        for (int64 r = 1; r < run; ++r) total = combine(total, data[r * width + c]);
        totals[c] = combine<double>(totals[c], total);
      }
    }
  }

  static void start_columns(const Loop& loop, double* totals) {
    for (int64 c = 0; c < loop.sizes[0]; ++c) totals[c] = kStart;
  }

  static void finish_columns(const Loop& loop, char* result, const double* totals, int64 apart,
                             int64 threads) {
    for (int64 c = 0; c < loop.sizes[0]; ++c) {
      double total = totals[c];
      for (int64 t = 1; t < threads; ++t) total = combine(total, totals[t * apart + c]);
      reinterpret_cast<S*>(result)[c] = total / loop.divisor;
    }
  }

  static constexpr Reducer kReducer = {rows, start_columns, columns, finish_columns};
};

}  // namespace
