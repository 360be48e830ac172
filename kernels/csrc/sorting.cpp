// Two counting sorts, each small enough to stay in one core's cache. The first orders each chunk of
// the edges by bucket, which is a range of target rows. The second draws a bucket from all the
// chunks, orders it by row, and hands it straight to the kernel.
#include "sorting.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <span>

#include "batches.h"
#include "parallel.h"
#include "traversal.h"

namespace speedgate {
namespace {

constexpr int64_t kMostBuckets = 1024;

struct Unweighted {};

template <class Weight>
struct Entry {
  int32_t source;
  int32_t target;
  [[no_unique_address]] Weight weight;
};

template <class Weight>
class Sorter {
 public:
  Sorter(const Edges& edges, int64_t tasks, int threads) : edges_(edges) {
    const int64_t size = edges.size(), rows = edges.targets.rows;
    // More buckets would cut each chunk into runs too short to read quickly.
    const int64_t most =
        std::min<int64_t>(std::max<int64_t>(size >> 14, 64) + 16 * threads, kMostBuckets);
    shift_ = std::bit_width<uint64_t>(std::max<int64_t>(rows - 1, 0) / std::min(tasks, most));
    buckets = std::max<int64_t>((rows + (int64_t{1} << shift_) - 1) >> shift_, 1);
    const int64_t grain = std::clamp<int64_t>((size + threads - 1) / threads, 4 << 10, 16 << 10);
    chunks_ = (size + grain - 1) / grain;
    entries_ = scratch<Entry<Weight>>(size);
    bounds_ = scratch<int32_t>(chunks_ * (buckets + 1));
    parallel_ranges(size, grain, threads,
                    [&](Range range) { order_chunk(range, bounds_of(range.begin / grain)); });
  }

  void visit_bucket(int64_t bucket, const std::function<void(const Groups&)>& visit) const {
    const int64_t first = bucket << shift_;
    const int64_t count = std::min(edges_.targets.rows - first, int64_t{1} << shift_);
    const auto run = [&](int64_t chunk) {
      const int32_t* bounds = bounds_of(chunk) + bucket;
      return std::span(entries_.get() + bounds[0], entries_.get() + bounds[1]);
    };

    // Row r's counter is one place on, so that the counters add up to the offsets.
    const auto offsets = scratch<int32_t>(count + 1);
    int32_t* const counters = offsets.get() + 1;
    std::fill_n(offsets.get(), count + 1, 0);
    int64_t first_edge = 0, size = 0;
    for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
      first_edge += bounds_of(chunk)[bucket] - bounds_of(chunk)[0];
      size += run(chunk).size();
    }
    const auto ranks = scratch<int32_t>(size);
    int32_t* rank = ranks.get();
    for (int64_t chunk = 0; chunk < chunks_; rank += run(chunk++).size()) {
      if (chunk + 1 < chunks_) prefetch(std::as_bytes(run(chunk + 1)));
      const auto entries = run(chunk);
      in_batches(
          entries.size(), [=](int64_t i) { return entries[i].target - first; },
          [=](int64_t i, int64_t row) { rank[i] = counters[row]++; });
    }
    std::partial_sum(counters, counters + count, counters);

    const auto sources = scratch<int32_t>(size + kLookahead);
    const auto weights = kWeighted ? scratch<Weight>(size) : nullptr;
    rank = ranks.get();
    for (int64_t chunk = 0; chunk < chunks_; rank += run(chunk++).size()) {
      const auto entries = run(chunk);
      in_batches(
          entries.size(),
          [=, starts = offsets.get()](int64_t i) {
            return starts[entries[i].target - first] + rank[i];
          },
          [=, to = sources.get(), weighed = weights.get()](int64_t i, int32_t place) {
            to[place] = entries[i].source;
            if constexpr (kWeighted) weighed[place] = entries[i].weight;
          });
    }
    std::fill_n(sources.get() + size, kLookahead, 0);
    visit({first, count, first_edge, offsets.get(), sources.get(), weights.get()});
  }

  int64_t buckets;

 private:
  static constexpr bool kWeighted = !std::is_same_v<Weight, Unweighted>;

  // Unless it is inlined early, GCC sees a function without effects and drops the call.
  [[gnu::always_inline]] static void prefetch(std::span<const std::byte> bytes) {
    const size_t size = std::min<size_t>(bytes.size(), 2048);
    for (size_t byte = 0; byte < size; byte += 64) __builtin_prefetch(&bytes[byte]);
  }

  // Where each of the chunk's buckets starts among the entries, and where the last ends.
  int32_t* bounds_of(int64_t chunk) const { return bounds_.get() + chunk * (buckets + 1); }

  void order_chunk(Range range, int32_t* bounds) const {
    EdgeBuffer buffer(range.end - range.begin);
    const Pairs pairs = buffer.read(edges_, range, true);
    const int shift = shift_;
    Entry<Weight>* const entries = entries_.get();

    int32_t counters[kMostBuckets];
    std::fill_n(counters, buckets, 0);
    const auto ranks = scratch<int32_t>(pairs.size);
    int32_t* const rank = ranks.get();
    in_batches(
        pairs.size,
        [&](int64_t i) {
          // The second pass would otherwise miss the cache with each line that it starts.
          if (i % 4 == 0) __builtin_prefetch(entries + range.begin + i, 1);
          return pairs.targets[i] >> shift;
        },
        [&](int64_t i, int32_t bucket) { rank[i] = counters[bucket]++; });
    bounds[0] = range.begin;
    for (int64_t i = 0; i < buckets; ++i) bounds[i + 1] = bounds[i] + counters[i];

    in_batches(
        pairs.size, [&](int64_t i) { return bounds[pairs.targets[i] >> shift] + rank[i]; },
        [&](int64_t i, int32_t place) {
          Entry<Weight>& entry = entries[place];
          entry.source = pairs.sources[i];
          entry.target = pairs.targets[i];
          if constexpr (kWeighted) entry.weight = static_cast<const Weight*>(pairs.weights)[i];
        });
  }

  const Edges& edges_;
  int shift_;
  int64_t chunks_;
  Scratch<Entry<Weight>> entries_;
  Scratch<int32_t> bounds_;
};

}  // namespace

void for_each_sorted_group(const Edges& edges, int64_t tasks, int threads,
                           const std::function<void(const Groups&)>& visit) {
  const auto run = [&]<class Weight>(Weight) {
    const Sorter<Weight> sorter(edges, tasks, threads);
    parallel_for(sorter.buckets, threads, [&](int64_t i) { sorter.visit_bucket(i, visit); });
  };
  if (!edges.weights) return run(Unweighted{});
  edges.weights.is_double ? run(double{}) : run(float{});
}

}  // namespace speedgate
