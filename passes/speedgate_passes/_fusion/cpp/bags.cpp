// The gradient of an embedding bag's table. It follows operands.h and threads.h.

struct Bags {
  Batch table, grad, indices, offsets;  // The last two hold contiguous int64s.
  int64 rows, width, bags, offset_count, index_count, is_mean;
};

// Each thread owns a range of the table's rows and reads every index, so nothing needs sorting, and
// the order of additions is the same for any number of threads.
extern "C" int scatter_bags(const Bags& b, int threads) {
  using V = Vector<float, kVectorBytes / 4>;
  const auto* indices = reinterpret_cast<const int64*>(b.indices.data);
  const auto* offsets = reinterpret_cast<const int64*>(b.offsets.data);
  const Matrix table = b.table(0, 0), grad = b.grad(0, 0);
  in_parallel(threads, [&](int64 thread, int64 team) {
    const int64 first = b.rows * thread / team, last = b.rows * (thread + 1) / team;
    __builtin_memset(&table(first, 0), 0, 4 * (last - first) * b.width);
    for (int64 bag = 0; bag < b.bags; ++bag) {
      const int64 start = most(offsets[bag], 0);
      const int64 end =
          least(bag + 1 < b.offset_count ? offsets[bag + 1] : b.index_count, b.index_count);
      const float factor = b.is_mean ? 1.0f / (end - start) : 1;
      for (int64 at = start; at < end; ++at) {
        if (indices[at] < first || indices[at] >= last) continue;
        float *row = &table(indices[at], 0), *from = &grad(bag, 0);
        int64 c = 0;
        for (; grad.column == 1 && c + kLanes<V> <= b.width; c += kLanes<V>) {
          auto *to = reinterpret_cast<char*>(row), *source = reinterpret_cast<char*>(from);
          store(to, c, load<V>(to, c) + load<V>(source, c) * factor);
        }
        for (; c < b.width; ++c) row[c] += grad(bag, c) * factor;
      }
    }
  });
  return 0;
}
