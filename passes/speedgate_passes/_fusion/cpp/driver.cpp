// Walks tensors of any shape and strides in tiles, on torch's threads, and hands each tile to a
// generated loop. The loops thus see only rows that are contiguous or constant, and one compiled
// loop serves every layout.

using int64 = __INT64_TYPE__;

// Operand k's element (r, c) is at rows[k] + r * steps[k] bytes + (c & masks[k]) elements.
using Body = void (*)(char** rows, const int64* steps, const int64* masks, int64 height,
                      int64 width);

// Filled in by the loader from the libraries that torch has loaded, where they have them. Linking
// to OpenMP instead might bring in a second runtime, with threads of its own.
extern "C" {
void (*import_GOMP_parallel)(void (*)(void*), void*, unsigned, unsigned);
int (*import_omp_get_thread_num)();
int (*import_omp_get_num_threads)();
int (*import_madvise)(void*, __SIZE_TYPE__, int);
}

namespace {

// The layouts of Operand and Loop are those that launch.py packs. Dimension 0 is the innermost.
struct Operand {
  int64 tensor, item_size;
  int64 strides[];  // In bytes.
};

struct Loop {
  Body body;
  int64 lanes, threaded, inputs, operands, rank;
  int64 sizes[];  // At least two; the operands follow, inputs first.

  const Operand& operand(int64 k) const {
    return *reinterpret_cast<const Operand*>(sizes + rank + k * (2 + rank));
  }
};

struct Job {
  const Loop& loop;
  char* const* tensors;
  int64 buffered, width, height;  // A buffer's elements, and a full tile's.
  int64 across, down, tiles;
};

int64 least(int64 a, int64 b) { return a < b ? a : b; }
int64 most(int64 a, int64 b) { return a > b ? a : b; }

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

// A loop reads up to four vectors from wherever it is in a row, even in a constant one.
constexpr int64 kSpread = 128;

// Repeats each row's only element over kSpread bytes.
template <class Item>
void spread_items(char* to, View from, int64 height) {
  typedef Item Lanes __attribute__((vector_size(32)));
  for (int64 r = 0; r < height; ++r) {
    Item item;
    __builtin_memcpy(&item, from.data + r * from.row, sizeof item);
    const Lanes lanes = Lanes{} + item;
    for (int64 at = 0; at < kSpread; at += sizeof lanes) {
      __builtin_memcpy(to + r * kSpread + at, &lanes, sizeof lanes);
    }
  }
}

void spread(char* to, View from, int64 height, int64 item_size) {
  (item_size == 4   ? spread_items<int>
   : item_size == 8 ? spread_items<int64>
                    : spread_items<char>)(to, from, height);
}

void run_tile(const Job& job, int64 tile, char* buffers) {
  const Loop& loop = job.loop;
  const int64 count = loop.operands;
  const int64 left = tile % job.across * job.width, top = tile / job.across % job.down * job.height;
  const int64 width = least(job.width, loop.sizes[0] - left);
  const int64 height = least(job.height, loop.sizes[1] - top);
  // Rows that are shorter than a vector are laid end to end.
  const bool joined = width < loop.lanes;
  const bool spreads = height * kSpread <= job.buffered * 8;
  char *rows[count], *homes[count];
  int64 steps[count], masks[count];
  for (int64 k = 0; k < count; ++k) {
    const Operand& operand = loop.operand(k);
    const int64 size = operand.item_size, column = operand.strides[0], row = operand.strides[1];
    char* home = job.tensors[operand.tensor] + left * column + top * row;
    for (int64 d = 2, rest = tile / job.across / job.down; d < loop.rank; rest /= loop.sizes[d++]) {
      home += rest % loop.sizes[d] * operand.strides[d];
    }
    char* buffer = buffers + k * job.buffered * 8;
    homes[k] = home, rows[k] = buffer, masks[k] = -1;
    if (column == size && (!joined || (row == width * size && height * width >= loop.lanes))) {
      rows[k] = home, steps[k] = row;
    } else if (k < loop.inputs && column == 0 && (row == 0 || (!joined && spreads))) {
      spread(buffer, {home, 0, row}, row ? height : 1, size);
      steps[k] = row ? kSpread : 0, masks[k] = 0;
    } else {
      steps[k] = width * size;
      if (k >= loop.inputs) continue;
      if (height * width < loop.lanes) __builtin_memset(buffer, 0, 64);
      copy({buffer, size, steps[k]}, {home, column, row}, height, width, size);
    }
  }
  loop.body(rows, steps, masks, joined ? 1 : height,
            joined ? most(height * width, loop.lanes) : width);
  for (int64 k = loop.inputs; k < count; ++k) {
    if (rows[k] == homes[k]) continue;
    const Operand& operand = loop.operand(k);
    const View home = {homes[k], operand.strides[0], operand.strides[1]};
    copy(home, {rows[k], operand.item_size, steps[k]}, height, width, operand.item_size);
  }
}

void run_share(const Job& job, int64 thread, int64 threads) {
  auto* buffers =
      static_cast<char*>(__builtin_alloca_with_align(job.loop.operands * job.buffered * 8, 512));
  const int64 end = job.tiles * (thread + 1) / threads;
  for (int64 tile = job.tiles * thread / threads; tile < end; ++tile) run_tile(job, tile, buffers);
}

Job plan_tiles(const Loop& loop, char* const* tensors) {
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
    width = least(columns, most(buffered / least(rows, 32) / 8 * 8, 8));
    height = buffered / width;
  } else {
    width = least(columns, 4096);
    height = least(4096 / width, buffered * 8 / kSpread);
  }
  const int64 across = (columns + width - 1) / width, down = (rows + height - 1) / height;
  int64 tiles = across * down;
  for (int64 d = 2; d < loop.rank; ++d) tiles *= loop.sizes[d];
  return {loop, tensors, buffered, width, height, across, down, tiles};
}

// malloc maps a block of 32 MiB or more afresh each time, and faulting it in 4 KiB at a time costs
// more than the loop that fills it.
void prefer_huge_pages([[maybe_unused]] const Loop& loop, [[maybe_unused]] char* const* tensors) {
#ifdef __linux__
  constexpr int64 kHugePage = 2 << 20, kAdvice = 14;  // MADV_HUGEPAGE
  for (int64 k = loop.inputs; import_madvise && k < loop.operands; ++k) {
    int64 bytes = loop.operand(k).item_size;
    for (int64 d = 0; d < loop.rank; ++d) bytes *= loop.sizes[d];
    if (bytes < 16 * kHugePage) continue;
    const auto start = reinterpret_cast<int64>(tensors[loop.operand(k).tensor]);
    const int64 first = (start + kHugePage - 1) / kHugePage * kHugePage;
    import_madvise(reinterpret_cast<void*>(first), (start + bytes) / kHugePage * kHugePage - first,
                   kAdvice);
  }
#endif
}

}  // namespace

// `plan` is the number of loops, and then each Loop. `threads` is torch's count, passed in because
// OpenMP's own setting is per calling thread.
extern "C" void run(const int64* plan, char* const* tensors, int threads) {
  const bool has_pool =
      import_GOMP_parallel && import_omp_get_thread_num && import_omp_get_num_threads;
  for (int64 loops = *plan++; loops > 0; --loops) {
    const Loop& loop = *reinterpret_cast<const Loop*>(plan);
    Job job = plan_tiles(loop, tensors);
    prefer_huge_pages(loop, tensors);
    if (loop.threaded && job.tiles > 1 && threads > 1 && has_pool) {
      // The team is torch's size or absent: libgomp ends its spare threads whenever a team shrinks.
      const auto share = [](void* job) {
        run_share(*static_cast<Job*>(job), import_omp_get_thread_num(),
                  import_omp_get_num_threads());
      };
      import_GOMP_parallel(share, &job, threads, 0);
    } else {
      run_share(job, 0, 1);
    }
    plan = &loop.operand(loop.operands).tensor;
  }
}
