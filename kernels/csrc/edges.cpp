#include "edges.h"

#include <algorithm>
#include <numeric>

#include "batches.h"
#include "checks.h"
#include "isa.h"
#include "scratch.h"

namespace speedgate {
namespace {

// Python finds the entry and names it.
[[noreturn]] void reject() { throw std::out_of_range("an index or an offset is out of range"); }

void read_index(const Index& index, Range range, int64_t rows, int32_t* out) {
  if (!SPEEDGATE_KERNEL(narrow_index)(index, range, rows, out)) reject();
}

// Marks where each row starts and carries the marks forward, which needs no branch per row.
void expand(const Ends& ends, Range range, int32_t* out) {
  const int64_t first =
      ends.first_row_after([&](int64_t r) { return ends.offset(r) <= range.begin; });
  const int64_t last = ends.first_row_after([&](int64_t r) { return ends.offset(r) < range.end; });
  if (first < 1 || last < first) reject();
  const auto offsets = scratch<int32_t>(last - first + 1);
  ends.read_offsets({first, last}, offsets.get());
  if (first < last && (offsets[0] < range.begin || offsets[last - first - 1] >= range.end))
    reject();

  const int64_t size = range.end - range.begin;
  std::fill_n(out, size, 0);
  in_batches(
      last - first, [&](int64_t i) { return offsets[i] - range.begin; },
      [=](int64_t i, int64_t start) { out[start] = first + i; });
  int32_t current = first - 1;
#pragma GCC unroll 8
  for (int64_t i = 0; i < size; ++i) out[i] = current = std::max(current, out[i]);
}

template <class T>
const T* read_weights(const Weights& weights, Range range, const int32_t* sources, T* out) {
  const int64_t size = range.end - range.begin;
  const T* values = static_cast<const T*>(weights.values);
  const T* factors = static_cast<const T*>(weights.source_factors);
  if (!values) {
    for (int64_t i = 0; i < size; ++i) out[i] = factors[sources[i]];
    return out;
  }
  const T* in_order = values + range.begin;
  if (weights.positions.kind == Ends::Kind::listed) {
    const auto positions = scratch<int32_t>(size);
    weights.positions.read(range, positions.get());
    for (int64_t i = 0; i < size; ++i) out[i] = values[positions[i]];
    in_order = out;
  }
  if (!factors) return in_order;
  for (int64_t i = 0; i < size; ++i) out[i] = in_order[i] * factors[sources[i]];
  return out;
}

Ends listed_or_own(const std::optional<Index>& index, int64_t rows, int64_t edges) {
  require((index ? index->size : rows) == edges, "the ends differ in number");
  return {index ? Ends::Kind::listed : Ends::Kind::own, rows, edges, index.value_or(Index{})};
}

// The edges that the offsets cover, once all of them are checked.
Range covered(const Ends& ends) {
  if (ends.index.size < 1 || ends.index.size > ends.rows + 1) reject();
  constexpr int64_t kRows = 1024;
  int32_t offsets[kRows + 1];
  ends.read_offsets({0, 0}, offsets);
  Range range{offsets[0], offsets[0]};
  for (int64_t row = 0; row < ends.rows; row += kRows) {
    const int64_t count = std::min(kRows, ends.rows - row);
    ends.read_offsets({row, row + count}, offsets);
    range.end = offsets[count];
  }
  if (range.end < range.begin) reject();
  return range;
}

}  // namespace

void Ends::read(Range range, int32_t* out) const {
  if (range.begin == range.end) return;
  if (kind == Kind::listed) return read_index(index, range, rows, out);
  if (kind == Kind::compressed) return expand(*this, range, out);
  std::iota(out, out + (range.end - range.begin), static_cast<int32_t>(range.begin));
}

void Ends::read_offsets(Range range, int32_t* out) const {
  const Range given{std::min(range.begin, index.size - 1), std::min(range.end + 1, index.size)};
  const int64_t count = range.end - range.begin, copied = given.end - given.begin;
  read_index(index, given, edges + 1, out);
  std::fill(out + copied, out + count + 1, out[copied - 1]);
  int32_t falls = 0;
  for (int64_t i = 0; i < count; ++i) falls |= out[i + 1] - out[i];
  if (falls < 0) reject();
}

const void* Weights::read(Range range, const int32_t* sources, void* buffer) const {
  if (is_double) return read_weights(*this, range, sources, static_cast<double*>(buffer));
  return read_weights(*this, range, sources, static_cast<float*>(buffer));
}

Edges Edges::between(const Matrix& from, const Matrix& to, const EdgeTensors& tensors,
                     const std::optional<Matrix>& weights) {
  const auto& [sources, targets, are_offsets, order] = tensors;
  const int64_t size = sources ? sources->size : from.rows;
  require(std::max({size, from.rows, to.rows}) <= kMaxRows, "too many rows");
  require(targets || !are_offsets, "the offsets are missing");
  const bool is_double = from.dtype == Dtype::float64;
  require(!weights || (item_count(*weights) == size &&
                       weights->dtype == (is_double ? Dtype::float64 : Dtype::float32)),
          "the weights do not fit the edges");

  Edges edges{listed_or_own(sources, from.rows, size),
              are_offsets ? Ends{Ends::Kind::compressed, to.rows, size, *targets}
                          : listed_or_own(targets, to.rows, size),
              {0, size},
              {is_double, weights ? weights->data : nullptr, listed_or_own(order, size, size)}};
  if (are_offsets) {
    edges.range = covered(edges.targets);
    if (sources && edges.size() != size) reject();
  }
  return edges;
}

}  // namespace speedgate
