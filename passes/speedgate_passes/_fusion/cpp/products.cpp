// Multiplies batches of float matrices, a block of the right operand at a time. It follows
// panels.h.

namespace {

// The size of a block, which stays in the L2 cache, and the rows of the left operand that are
// copied at a time.
constexpr int64 kDepth = 256, kWidth = 32 * kStep, kHeight = 8 * kRows;

struct Product {
  Batch result, bias, left, right;  // The optional bias has contiguous rows.
  int64 batches, rows, depth, columns;
};

// The columns of a transposed operand are far apart, and would evict each other. So each kRows of
// its rows are copied to a strip of their own, column by column.
void pack_strips(float* strips, Matrix from, int64 height, int64 depth) {
  for (int64 k = 0; k < depth; ++k) {
    int64 r = 0;
    for (; from.row == 1 && r + kRows <= height; r += kRows) {
      __builtin_prefetch(&from(r, k + 8));
      __builtin_memcpy(strips + r * kDepth + k * kRows, &from(r, k), 4 * kRows);
    }
    for (; r < height; ++r) strips[(r - r % kRows) * kDepth + k * kRows + r % kRows] = from(r, k);
  }
}

void multiply_part(Matrix result, Matrix bias, Matrix left, Matrix right, int64 height, int64 depth,
                   int64 width, float* room) {
  float* strips = room + kDepth * kWidth;
  const int64 blocks = (depth + kDepth - 1) / kDepth;
  for (int64 c = 0; c < width; c += kWidth) {
    const int64 columns = least(kWidth, width - c);
    for (int64 block = 0; block < blocks; ++block) {
      const int64 k = depth * block / blocks, length = depth * (block + 1) / blocks - k;
      const Panels panels(room, right.from(k, c), length, columns);
      for (int64 r = 0; r < height; r += kHeight) {
        const int64 rows = least(kHeight, height - r);
        const Matrix own = result.from(r, c), start = (block ? result : bias).from(r, c);
        if (left.column == 1) {
          multiply_block(own, start, left.from(r, k), panels, rows, length, columns);
          continue;
        }
        pack_strips(strips, left.from(r, k), rows, length);
        for (int64 i = 0; i < rows; i += kRows) {
          multiply_block(own.from(i, 0), start.from(i, 0), {strips + i * kDepth, 1, kRows}, panels,
                         least(kRows, rows - i), length, columns);
        }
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

extern "C" int multiply(const Product& p, int threads) {
  const int64 floats = kDepth * (kWidth + kHeight);
  return with_room(threads, floats, [&](int64 thread, int64 team, float* room) {
    // Whole products are shared out if that is even enough. Otherwise each is cut for the team.
    const int64 parts = p.batches % team == 0 || p.batches >= 8 * team ? 1 : team;
    const int64 down = row_parts(p, parts), across = parts / down, tasks = p.batches * parts;
    for (int64 task = tasks * thread / team; task < tasks * (thread + 1) / team; ++task) {
      const int64 n = task / parts, i = task % parts / across, j = task % across;
      const int64 r = boundary(p.rows, kRows, i, down), c = boundary(p.columns, kStep, j, across);
      multiply_part(p.result(0, n).from(r, c), p.bias(0, n).from(r, c), p.left(0, n).from(r, 0),
                    p.right(0, n).from(0, c), boundary(p.rows, kRows, i + 1, down) - r, p.depth,
                    boundary(p.columns, kStep, j + 1, across) - c, room);
    }
  });
}
