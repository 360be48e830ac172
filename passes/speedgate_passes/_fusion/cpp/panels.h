// Multiplies blocks of float matrices that fit the cache, with AVX2 or AVX-512. It follows
// operands.h and threads.h.
//
// The right operand is copied into narrow panels. A few rows of the left operand then meet each
// panel in turn, with their results in registers.

namespace {

using V = Vector<float, kVectorBytes / 4>;
constexpr int kStep = kLanes<V>;
// The results in registers are kRows rows of kVectors vectors. AVX-512 has twice the registers.
constexpr int kRows = 6, kVectors = kStep / 4, kPanel = kVectors * kStep;

INLINE int64 round_up(int64 size, int64 unit) { return (size + unit - 1) / unit * unit; }

INLINE V read(const float* data) { return load<V>(reinterpret_cast<const char*>(data), 0); }
INLINE void write(float* data, V x) { store(reinterpret_cast<char*>(data), 0, x); }

// These two touch only the first `count` floats. `read` fills the other lanes with zeros.
#ifdef __AVX512F__
INLINE unsigned short first_lanes(int64 count) { return (1 << least(count, kStep)) - 1; }
INLINE V read(const float* data, int64 count) {
  return __builtin_ia32_loadups512_mask(data, V{}, first_lanes(count));
}
INLINE void write(float* data, V x, int64 count) {
  __builtin_ia32_storeups512_mask(data, x, first_lanes(count));
}
#else
INLINE V read(const float* data, int64 count) {
  if (count >= kStep) return read(data);
  V x;
  asm("vmaskmovps %2, %1, %0"
      : "=x"(x)
      : "x"(replace_first(Bits<V>{}, count, ~Bits<V>{})), "m"(*reinterpret_cast<const V*>(data)));
  return x;
}
// AVX2's masked store is slower than this on AMD's processors.
INLINE void write(float* data, V x, int64 count) {
  if (count >= kStep) return write(data, x);
  const float* lanes = reinterpret_cast<const float*>(&x);
#pragma GCC unroll 4
  for (int part = kStep / 2; part; part /= 2) {
    if (count & part) __builtin_memcpy(data, lanes, 4 * part), data += part, lanes += part;
  }
}
#endif

template <int kFirst, int... kLane>
INLINE V interleave(V a, V b) {
  if constexpr (sizeof...(kLane) < kStep)
    return interleave<kFirst, kLane..., sizeof...(kLane)>(a, b);
  else
    return V{(kLane % 2 ? b : a)[kFirst + kLane / 2]...};
}

// Each round interleaves the first half of the rows with the second.
template <int kLeft = kStep>
INLINE void transpose(V (&square)[kStep]) {
  if constexpr (kLeft > 1) {
    V next[kStep];
#pragma GCC unroll 8
    for (int r = 0; r < kStep / 2; ++r) {
      next[2 * r] = interleave<0>(square[r], square[r + kStep / 2]);
      next[2 * r + 1] = interleave<kStep / 2>(square[r], square[r + kStep / 2]);
    }
    transpose<kLeft / 2>(next);
#pragma GCC unroll 16
    for (int r = 0; r < kStep; ++r) square[r] = next[r];
  }
}

// Copies a matrix to the rows of a panel, and pads each to whole vectors.
INLINE void pack(float* to, Matrix from, int64 height, int64 width) {
  if (from.column == 1) {
    for (int64 r = 0; r < height; ++r) {
      for (int64 c = 0; c < width; c += kStep) {
        write(to + r * kPanel + c, read(&from(r, c), width - c));
      }
    }
    return;
  }
  for (int64 c = 0; c < width; c += kStep) {
    int64 r = 0;
    for (; from.row == 1 && r + kStep <= height; r += kStep) {
      V square[kStep];
#pragma GCC unroll 16
      for (int i = 0; i < kStep; ++i) square[i] = c + i < width ? read(&from(r, c + i)) : V{};
      transpose(square);
#pragma GCC unroll 16
      for (int i = 0; i < kStep; ++i) write(to + (r + i) * kPanel + c, square[i]);
    }
    for (; r < height; ++r) {
      for (int64 i = c; i < c + kStep; ++i) to[r * kPanel + i] = i < width ? from(r, i) : 0;
    }
  }
}

// A right operand of `height` rows. It takes height * round_up(width, kPanel) floats.
struct Panels {
  float* data;
  int64 height;

  Panels(float* room, Matrix from, int64 height, int64 width) : data(room), height(height) {
    // Either way round, the operand is read along its contiguous dimension.
    const int64 step = from.column == 1 ? 8 : height;
    for (int64 r = 0; r < height; r += step) {
      for (int64 c = 0; c < width; c += kPanel) {
        pack(data + c * height + r * kPanel, from.from(r, c), least(step, height - r),
             least(kPanel, width - c));
      }
    }
  }
};

// For up to kRows rows and kCount vectors. A whole tile has all of those, and needs no checks.
template <int kCount, bool kWhole>
INLINE void multiply_tile(Matrix result, Matrix start, Matrix left, const float* panel,
                          int64 height, int64 depth, int64 width) {
  V sums[kRows][kCount] = {};
  const float* rows[kRows];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) rows[r] = &left(kWhole ? r : least(r, height - 1), 0);
#pragma GCC unroll 8
  for (int64 k = 0, at = 0; k < depth; ++k, at += left.column, panel += kPanel) {
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const V factor = splat<V>(rows[r][at]);
#pragma GCC unroll 4
      for (int v = 0; v < kCount; ++v) {
        asm("vfmadd231ps %2, %1, %0"
            : "+v"(sums[r][v])
            : "v"(factor), "v"(read(panel + v * kStep)));
      }
    }
  }
  // Unrolled, because indexing `sums` with a variable would keep it out of the registers.
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
    if (!kWhole && r >= height) return;
#pragma GCC unroll 4
    for (int v = 0; v < kCount; ++v) {
      const int64 c = v * kStep, count = kWhole || v < kCount - 1 ? kStep : width - c;
      if (start.data) sums[r][v] += read(start.data + r * start.row + c, count);
      write(result.data + r * result.row + c, sums[r][v], count);
    }
  }
}

template <int kCount = kVectors>
__attribute__((noinline)) void multiply_edge(Matrix result, Matrix start, Matrix left,
                                             const float* panel, int64 height, int64 depth,
                                             int64 width) {
  if constexpr (kCount > 1) {
    if (width <= (kCount - 1) * kStep) {
      return multiply_edge<kCount - 1>(result, start, left, panel, height, depth, width);
    }
  }
  multiply_tile<kCount, false>(result, start, left, panel, height, depth, width);
}

// result = start + left * right. `start` is optional. Its rows and the result's are contiguous.
__attribute__((noinline)) void multiply_block(Matrix result, Matrix start, Matrix left,
                                              Panels right, int64 height, int64 depth,
                                              int64 width) {
  result.column = start.column = 1;
  for (int64 r = 0; r < height; r += kRows) {
    for (int64 c = 0; c < width; c += kPanel) {
      const float* panel = right.data + c * right.height;
      const auto own = result.from(r, c), before = start.from(r, c), rows = left.from(r, 0);
      if (r + kRows <= height && c + kPanel <= width) {
        multiply_tile<kVectors, true>(own, before, rows, panel, kRows, depth, kPanel);
      } else {
        multiply_edge(own, before, rows, panel, height - r, depth, least(kPanel, width - c));
      }
    }
  }
}

// Calls share(thread, team, room) as `in_parallel` does, with `floats` floats of room for each
// thread. Returns 0, or 1 if there is no memory for them.
template <class Share>
int with_room(int threads, int64 floats, Share share) {
  floats = round_up(floats, 16);
  void* memory = __builtin_malloc(threads * floats * 4 + 64);
  if (!memory) return 1;
  auto* room = reinterpret_cast<float*>(round_up(reinterpret_cast<int64>(memory), 64));
  in_parallel(threads,
              [&](int64 thread, int64 team) { share(thread, team, room + thread * floats); });
  __builtin_free(memory);
  return 0;
}

}  // namespace
