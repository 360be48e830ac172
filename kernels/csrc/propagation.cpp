#include "propagation.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "batches.h"
#include "checks.h"
#include "huge_pages.h"
#include "isa.h"
#include "traversal.h"

namespace speedgate {
namespace {

constexpr int64_t kStretch = kMostCounted;

// Combines each edge straight into `out`, on one thread.
void accumulate(const Matrix& x, const Edges& edges, Reducer reducer, const Matrix& out) {
  const bool needs_counts = reducer.kind != Reduce::sum && reducer.kind != Reduce::prod;
  const auto counts = needs_counts ? scratch<int32_t>(out.rows) : nullptr;
  SPEEDGATE_KERNEL(start_rows)(reducer.kind, counts.get(), out);
  // Rows of their own need no list: each stretch counts them afresh, in its part of `x`.
  const bool are_own = edges.sources.kind == Ends::Kind::own && !edges.weights;
  const Edges read = are_own ? edges.reversed() : edges;
  EdgeBuffer buffer(kStretch);
  for (int64_t begin = 0; begin < edges.size(); begin += kStretch) {
    Pairs pairs = buffer.read(read, {begin, std::min(begin + kStretch, edges.size())}, !are_own);
    Matrix part = x;
    if (are_own) {
      pairs = {kCounting.data(), pairs.sources, nullptr, pairs.size};
      part = rows_from(x, begin);
    }
    SPEEDGATE_KERNEL(accumulate_rows)(part, pairs, reducer.kind, counts.get(), out);
  }
  if (needs_counts) SPEEDGATE_KERNEL(finish_rows)(reducer, counts.get(), out);
}

// The sum of one number for each edge. Here a pass that copies the index would add a quarter to the
// time, so each entry is checked as it is used.
template <class T, class Entry>
void add_numbers(const T* x, const Entry* index, int64_t size, T* out, uint64_t rows) {
  constexpr int64_t kAhead = 32;
  std::fill_n(out, rows, 0);
  const auto find = [=](int64_t i) {
    const uint64_t row = index[i];
    if (row >= rows) throw std::out_of_range("an index is out of range");
    return out + row;
  };
  const auto add = [=](int64_t i, T* total) { *total += x[i]; };
  const int64_t most = std::max<int64_t>(size - kAhead, 0);
  in_batches(most, find, [=](int64_t i, T* total) {
    // That entry is not checked yet, but a prefetch cannot fault.
    const auto later = reinterpret_cast<uintptr_t>(out) + index[i + kAhead] * sizeof(T);
    __builtin_prefetch(reinterpret_cast<void*>(later));
    add(i, total);
  });
  for (int64_t i = most; i < size; ++i) add(i, find(i));
}

// Whether some row may have more than kLongRow edges. Counting them all would take as long as a
// narrow sum, so this counts one edge in 256. Such a row then has 256 samples or more on average,
// and the chance that it has less than half of that is under 1e-18.
bool may_have_long_row(const Ends& targets) {
  constexpr int64_t kSpacing = 256, kFewest = kLongRow / kSpacing / 2;
  if (targets.edges <= kLongRow) return false;
  const int64_t samples = targets.edges / kSpacing;
  // Rows share counters, but so few of them that a count seldom errs by much.
  const int bits = std::bit_width<uint64_t>(samples / 4);
  std::vector<uint8_t> counts(size_t{1} << bits);
  constexpr uint64_t kScramble = 0x9e3779b97f4a7c15;
  bool found = false;
  in_batches(
      samples,
      [&](uint64_t i) {
        // Evenly spaced samples could miss a row that recurs at the same spacing.
        const uint64_t row = targets.offset(i * kSpacing + (i * i * kScramble >> 56));
        return row * kScramble >> (64 - bits);
      },
      [&](int64_t, uint64_t counter) { found |= ++counts[counter] == kFewest; });
  return found;
}

// Sorting is repaid by threads, and by not reading the output. Both ways combine a row's edges in
// the same order, so they give the same bits.
bool needs_sorting(const Matrix& x, const Edges& edges, Reduce reduce, const Matrix& out,
                   int threads) {
  // Without it the totals are kept in the output, so that must be precise enough.
  if (x.dtype == Dtype::bfloat16) return true;
  const int64_t cores = std::min(threads, 8);
  const bool is_out_of_cache = out.rows * row_bytes(out) * cores >= 8 << 20;
  const bool is_wide = row_bytes(x) * cores >= 256 && edges.size() * row_bytes(x) >= 3 << 19;
  if (is_wide || (is_out_of_cache && edges.size() >= out.rows)) return true;
  const bool is_sum = reduce == Reduce::sum || reduce == Reduce::mean;
  return is_sum && x.dtype == Dtype::float32 && may_have_long_row(edges.targets);
}

}  // namespace

void propagate(const Matrix& x, const Edges& edges, Reducer reducer, const Matrix& out,
               int threads) {
  require(rows_alike(x, out), "the input and the output differ in type or width");
  prefer_huge_pages(out);
  if (x.columns == 0) {
    // There is nothing to compute, but a bad index is still an error.
    return for_each_stretch(edges, true, 0, threads, [](const Pairs&, Range) {});
  }
  if (edges.targets.kind == Ends::Kind::own && !edges.weights) {
    return for_each_stretch(edges, false, row_bytes(x), threads,
                            [&](const Pairs& pairs, Range range) {
                              SPEEDGATE_KERNEL(copy_rows)(x, pairs, range.begin, out);
                            });
  }
  require(holds_floats(x), "there is no kernel for this type");
  if (edges.targets.kind == Ends::Kind::listed &&
      !needs_sorting(x, edges, reducer.kind, out, threads)) {
    const Index& index = edges.targets.index;
    if (x.columns == 1 && x.dtype == Dtype::float32 && index.is_int64 &&
        reducer.kind == Reduce::sum && edges.sources.kind == Ends::Kind::own && !edges.weights) {
      return add_numbers(static_cast<const float*>(x.data), static_cast<const int64_t*>(index.data),
                         index.size, static_cast<float*>(out.data), out.rows);
    }
    return accumulate(x, edges, reducer, out);
  }
  for_each_group(edges, row_bytes(x), threads, [&](const Groups& groups) {
    SPEEDGATE_KERNEL(reduce_rows)(x, groups, reducer, out);
  });
}

}  // namespace speedgate
