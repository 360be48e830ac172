// Multiplies batches of float matrices with AVX-512. It follows vectors.h and threads.h.
//
// A block of the right operand is copied into panels that stay in the L2 cache. A few rows of the
// left operand then meet each panel in turn, with their results in registers.

namespace {

using V = Vector<float, 16>;
constexpr int kStep = kLanes<V>;
// The results in registers are kRows rows of kVectors vectors.
constexpr int kRows = 6, kVectors = 4, kPanel = kVectors * kStep;
// The size of a block of the right operand, and the rows of the left that are copied at a time.
constexpr int64 kDepth = 256, kWidth = 512, kHeight = 8 * kRows;

// The fields of Matrix and Product are those that products.py packs. Strides count elements.
struct Matrix {
  const float* data;
  int64 batch, row, column;

  Matrix from(int64 r, int64 c) const { return {data + r * row + c * column, batch, row, column}; }
};

struct Product {
  Matrix left, right;
  const float* bias;  // One for each column, or null.
  float* result;      // Contiguous.
  int64 batches, rows, depth, columns;
};

INLINE unsigned short first_lanes(int64 count) { return (1 << most(least(count, kStep), 0)) - 1; }

// Reads at most `count` floats, and fills the other lanes with zeros.
INLINE V read(const float* data, int64 count = kStep) {
  return __builtin_ia32_loadups512_mask(data, V{}, first_lanes(count));
}

INLINE void write(float* data, V x, int64 count = kStep) {
  __builtin_ia32_storeups512_mask(data, x, first_lanes(count));
}

// Each round interleaves the first half of the rows with the second.
template <int kRounds = 4>
INLINE void transpose(V (&square)[kStep]) {
  if constexpr (kRounds > 0) {
    V next[kStep];
#pragma GCC unroll 8
    for (int r = 0; r < 8; ++r) {
      const V a = square[r], b = square[r + 8];
      next[2 * r] = V{a[0], b[0], a[1], b[1], a[2], b[2], a[3], b[3],
                      a[4], b[4], a[5], b[5], a[6], b[6], a[7], b[7]};
      next[2 * r + 1] = V{a[8],  b[8],  a[9],  b[9],  a[10], b[10], a[11], b[11],
                          a[12], b[12], a[13], b[13], a[14], b[14], a[15], b[15]};
    }
    transpose<kRounds - 1>(next);
#pragma GCC unroll 16
    for (int r = 0; r < kStep; ++r) square[r] = next[r];
  }
}

// Copies a matrix to rows that are `apart` floats apart, and pads each to whole vectors.
void pack(float* to, int64 apart, Matrix from, int64 height, int64 width) {
  if (from.column == 1) {
    for (int64 r = 0; r < height; ++r) {
      for (int64 c = 0; c < width; c += kStep) {
        write(to + r * apart + c, read(from.from(r, c).data, width - c));
      }
    }
    return;
  }
  for (int64 c = 0; c < width; c += kStep) {
    int64 r = 0;
    for (; from.row == 1 && r + kStep <= height; r += kStep) {
      V square[kStep];
#pragma GCC unroll 16
      for (int i = 0; i < kStep; ++i) {
        square[i] = c + i < width ? read(from.from(r, c + i).data) : V{};
      }
      transpose(square);
#pragma GCC unroll 16
      for (int i = 0; i < kStep; ++i) write(to + (r + i) * apart + c, square[i]);
    }
    for (; r < height; ++r) {
      for (int64 i = c; i < c + kStep; ++i)
        to[r * apart + i] = i < width ? *from.from(r, i).data : 0;
    }
  }
}

// result = start + left * panel, for up to kRows rows and kCount vectors. `start` may be null.
template <int kCount>
void multiply_tile(Matrix left, const float* panel, Matrix start, float* result, int64 apart,
                   int64 height, int64 depth, int64 width) {
  V sums[kRows][kCount] = {};
  const float* rows[kRows];
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) rows[r] = left.from(least(r, height - 1), 0).data;
  for (int64 k = 0, at = 0; k < depth; ++k, at += left.column, panel += kPanel) {
#pragma GCC unroll 8
    for (int r = 0; r < kRows; ++r) {
      const V factor = splat<V>(rows[r][at]);
#pragma GCC unroll 4
      for (int v = 0; v < kCount; ++v) {
        const V right = load<V>(reinterpret_cast<const char*>(panel), v * kStep);
        asm("vfmadd231ps %2, %1, %0" : "+v"(sums[r][v]) : "v"(factor), "v"(right));
      }
    }
  }
  // Unrolled, because indexing `sums` with a variable would keep it out of the registers.
#pragma GCC unroll 8
  for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < kCount; ++v) {
      if (r >= height) return;
      const int64 c = v * kStep, count = v < kCount - 1 ? kStep : width - c;
      const V before = start.data ? read(start.data + r * start.row + c, count) : V{};
      write(result + r * apart + c, before + sums[r][v], count);
    }
  }
}

void multiply_block(Matrix left, const float* panels, Matrix start, float* result, int64 apart,
                    int64 height, int64 depth, int64 width) {
  constexpr decltype(&multiply_tile<1>) tiles[] = {multiply_tile<1>, multiply_tile<2>,
                                                   multiply_tile<3>, multiply_tile<4>};
  for (int64 r = 0; r < height; r += kRows) {
    for (int64 c = 0; c < width; c += kPanel) {
      const int64 columns = least(kPanel, width - c);
      tiles[(columns - 1) / kStep](left.from(r, 0), panels + c * depth,
                                   start.data ? start.from(r, c) : start, result + r * apart + c,
                                   apart, least(kRows, height - r), depth, columns);
    }
  }
}

// Computes `height` rows and `width` columns of one product, from `top` and `first` on.
void multiply_part(const Product& p, int64 batch, int64 top, int64 height, int64 first, int64 width,
                   float* panels) {
  Matrix left = p.left.from(top, 0), right = p.right.from(0, first);
  left.data += batch * left.batch, right.data += batch * right.batch;
  float* result = p.result + (batch * p.rows + top) * p.columns + first;
  float* strip = panels + kDepth * kWidth;
  const int64 blocks = (p.depth + kDepth - 1) / kDepth;
  for (int64 c = 0; c < width; c += kWidth) {
    const int64 columns = least(kWidth, width - c);
    for (int64 block = 0; block < blocks; ++block) {
      const int64 k = p.depth * block / blocks, depth = p.depth * (block + 1) / blocks - k;
      for (int64 at = 0; at < columns; at += kPanel) {
        pack(panels + at * depth, kPanel, right.from(k, c + at), depth,
             least(kPanel, columns - at));
      }
      for (int64 r = 0; r < height; r += kHeight) {
        const int64 rows = least(kHeight, height - r);
        Matrix part = left.from(r, k);
        if (part.column != 1) {
          // The columns of a transposed operand are far apart, and would evict each other.
          pack(strip, kHeight, {part.data, 0, part.column, part.row}, depth, rows);
          part = {strip, 0, 1, kHeight};
        }
        float* own = result + r * p.columns + c;
        const Matrix bias = {p.bias ? p.bias + first + c : nullptr, 0, 0, 1};
        multiply_block(part, panels, block ? Matrix{own, 0, p.columns, 1} : bias, own, p.columns,
                       rows, depth, columns);
      }
    }
  }
}

// Where part `index` of `parts` starts, if `size` is cut at multiples of `unit`.
int64 boundary(int64 size, int64 unit, int64 index, int64 parts) {
  return least(size, (size + unit - 1) / unit * index / parts * unit);
}

// Into how many ranges of rows to cut `parts` parts, so that each reads little of the operands.
int64 row_parts(const Product& p, int64 parts) {
  const auto reads = [&](int64 down) { return p.rows / down + p.columns * down / parts; };
  int64 best = parts;
  for (int64 down = parts - 1; down > 0; --down) {
    if (parts % down == 0 && reads(down) < reads(best)) best = down;
  }
  return best;
}

}  // namespace

// Returns 0, or 1 if there is no memory for the panels.
extern "C" int multiply(const Product* product, int threads) {
  const Product& p = *product;
  constexpr int64 kRoom = kDepth * (kWidth + kHeight);
  void* memory = __builtin_malloc(threads * kRoom * 4 + 64);
  if (!memory) return 1;
  auto* room = reinterpret_cast<float*>((reinterpret_cast<int64>(memory) + 63) & -64);
  in_parallel(threads, [&](int64 thread, int64 team) {
    // Whole products are shared out if that is even enough. Otherwise each is cut for the team.
    const int64 parts = p.batches % team == 0 || p.batches >= 8 * team ? 1 : team;
    const int64 down = row_parts(p, parts), across = parts / down, tasks = p.batches * parts;
    for (int64 task = tasks * thread / team; task < tasks * (thread + 1) / team; ++task) {
      const int64 i = task % parts / across, j = task % across;
      const int64 top = boundary(p.rows, kRows, i, down);
      const int64 first = boundary(p.columns, kStep, j, across);
      multiply_part(p, task / parts, top, boundary(p.rows, kRows, i + 1, down) - top, first,
                    boundary(p.columns, kStep, j + 1, across) - first, room + thread * kRoom);
    }
  });
  __builtin_free(memory);
  return 0;
}
