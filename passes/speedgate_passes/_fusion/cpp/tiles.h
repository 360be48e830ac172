// Walks tensors of any shape and strides in tiles, and hands each tile to a generated loop. The
// loops thus see only rows that are contiguous or constant, and one compiled loop serves every
// layout. It follows plan.h.

namespace {

struct Tiling {
  int64 buffered, width, height;  // A buffer's elements, and a full tile's.
  int64 across, down, tiles;
};

struct View {
  char* data;
  int64 column, row;
};

template <int kSize>
void copy_items(View to, View from, int64 height, int64 width) {
  for (int64 r = 0; r < height; ++r, to.data += to.row, from.data += from.row) {
#pragma GCC unroll 4
    for (int64 c = 0; c < width; ++c) {
      __builtin_memcpy(to.data + c * to.column, from.data + c * from.column, kSize);
    }
  }
}

void copy(View to, View from, int64 height, int64 width, int64 item_size) {
  // Going down the columns finishes each cache line of a transposed operand before the next.
  if (height > 4 && (width <= 4 || most(to.column, from.column) > most(to.row, from.row))) {
    to = {to.data, to.row, to.column}, from = {from.data, from.row, from.column};
    const int64 rows = height;
    height = width, width = rows;
  }
  (item_size == 4   ? copy_items<4>
   : item_size == 8 ? copy_items<8>
                    : copy_items<1>)(to, from, height, width);
}

// Repeats each row's only element over a vector.
template <class Item>
void spread_items(char* to, View from, int64 height) {
  using V = Vector<Item, kVectorBytes / sizeof(Item)>;
  for (int64 r = 0; r < height; ++r) {
    store(to + r * kVectorBytes, 0, splat<V>(*reinterpret_cast<Item*>(from.data + r * from.row)));
  }
}

void spread(char* to, View from, int64 height, int64 item_size) {
  (item_size == 4   ? spread_items<int>
   : item_size == 8 ? spread_items<int64>
                    : spread_items<char>)(to, from, height);
}

void run_tile(const Loop& loop, char* const* origins, const Tiling& tiling, int64 tile,
              char* buffers) {
  const int64 count = loop.operands;
  const int64 left = tile % tiling.across * tiling.width,
              top = tile / tiling.across % tiling.down * tiling.height;
  const int64 width = least(tiling.width, loop.sizes[0] - left);
  const int64 height = least(tiling.height, loop.sizes[1] - top);
  // Rows that are shorter than a vector are laid end to end.
  const bool joined = width < loop.lanes;
  const bool spreads = height * kVectorBytes <= tiling.buffered * 8;
  char *rows[count], *homes[count];
  int64 steps[count], masks[count];
  for (int64 k = 0; k < count; ++k) {
    const Operand& operand = loop.operand(k);
    const int64 size = operand.item_size, column = operand.strides[0], row = operand.strides[1];
    char* home = origins[k] + left * column + top * row;
    for (int64 d = 2, rest = tile / tiling.across / tiling.down; d < loop.rank;
         rest /= loop.sizes[d++]) {
      home += rest % loop.sizes[d] * operand.strides[d];
    }
    char* buffer = buffers + k * tiling.buffered * 8;
    homes[k] = home, rows[k] = buffer, masks[k] = -1;
    if (column == size && (!joined || (row == width * size && height * width >= loop.lanes))) {
      rows[k] = home, steps[k] = row;
    } else if (k < loop.inputs && column == 0 && (row == 0 || (!joined && spreads))) {
      spread(buffer, {home, 0, row}, row ? height : 1, size);
      steps[k] = row ? kVectorBytes : 0, masks[k] = 0;
    } else {
      steps[k] = width * size;
      if (k >= loop.inputs) continue;
      if (height * width < loop.lanes) __builtin_memset(buffer, 0, 64);
      copy({buffer, size, steps[k]}, {home, column, row}, height, width, size);
    }
  }
  loop.body(rows, steps, masks, joined ? 1 : height,
            joined ? most(height * width, loop.lanes) : width, loop.in_place);
  for (int64 k = loop.inputs; k < count; ++k) {
    if (rows[k] == homes[k]) continue;
    const Operand& operand = loop.operand(k);
    const View home = {homes[k], operand.strides[0], operand.strides[1]};
    copy(home, {rows[k], operand.item_size, steps[k]}, height, width, operand.item_size);
  }
}

Tiling plan_tiles(const Loop& loop) {
  const int64 columns = loop.sizes[0], rows = loop.sizes[1];
  bool strided = false;
  for (int64 k = 0; k < loop.operands; ++k) {
    const Operand& operand = loop.operand(k);
    strided |= operand.strides[0] != 0 && operand.strides[0] != operand.item_size;
  }
  // The buffers live on the stack, and together take about 64 KiB at most.
  const int64 buffered = most(least(8192 / loop.operands, 1024) / 16 * 16, 16);
  int64 width, height;
  if (strided || columns < loop.lanes) {
    // A transposed operand needs tiles that are tall as well as wide, to use all of a cache line.
    width = least(columns, most(buffered / least(rows, 32) / 16 * 16, 16));
    height = buffered / width;
  } else {
    width = least(columns, 4096);
    height = least(4096 / width, buffered * 8 / kVectorBytes);
  }
  const int64 across = (columns + width - 1) / width, down = (rows + height - 1) / height;
  int64 tiles = across * down;
  for (int64 d = 2; d < loop.rank; ++d) tiles *= loop.sizes[d];
  return {buffered, width, height, across, down, tiles};
}

// Runs one thread's share of the tiles. `origins` has the first element of each operand.
void run_tiles(const Loop& loop, char* const* origins, int64 thread, int64 threads) {
  const Tiling tiling = plan_tiles(loop);
  auto* buffers =
      static_cast<char*>(__builtin_alloca_with_align(loop.operands * tiling.buffered * 8, 512));
  const int64 end = tiling.tiles * (thread + 1) / threads;
  for (int64 tile = tiling.tiles * thread / threads; tile < end; ++tile) {
    run_tile(loop, origins, tiling, tile, buffers);
  }
}

}  // namespace
