#include "edges.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "batches.h"
#include "checks.h"
#include "isa.h"

namespace speedgate {
namespace {

constexpr int64_t kMaxRows = std::numeric_limits<int32_t>::max() - 1024;

// Python finds the entry and names it.
[[noreturn]] void reject() { throw std::out_of_range("an index or an offset is out of range"); }

void read_index(const Index& index, Range range, int64_t rows, int32_t* out) {
  if (!SPEEDGATE_KERNEL(narrow_index)(index, range, rows, out)) reject();
}

// Marks where each row starts and carries the marks forward, which needs no branch per row.
void expand(const int32_t* offsets, int64_t rows, Range range, int32_t* out) {
  const int64_t size = range.end - range.begin;
  std::fill_n(out, size, 0);
  int32_t current = std::upper_bound(offsets, offsets + rows, range.begin) - offsets - 1;
  const int32_t* later = offsets + current + 1;
  in_batches(
      std::lower_bound(later, offsets + rows, range.end) - later,
      [=](int64_t i) { return later[i] - range.begin; },
      [=](int64_t i, int64_t start) { out[start] = current + 1 + i; });
  for (int64_t i = 0; i < size; ++i) out[i] = current = std::max(current, out[i]);
}

template <class T>
void read_weights(const Weights& weights, Range range, const int32_t* sources, T* out) {
  const int64_t size = range.end - range.begin;
  const T* values = static_cast<const T*>(weights.values);
  const T* factors = static_cast<const T*>(weights.source_factors);
  if (!values) {
    for (int64_t i = 0; i < size; ++i) out[i] = factors[sources[i]];
    return;
  }
  if (weights.positions.kind == Ends::Kind::own) {
    std::copy_n(values + range.begin, size, out);
  } else {
    const auto positions = scratch<int32_t>(size);
    weights.positions.read(range, positions.get());
    for (int64_t i = 0; i < size; ++i) out[i] = values[positions[i]];
  }
  for (int64_t i = 0; factors && i < size; ++i) out[i] *= factors[sources[i]];
}

Ends listed_or_own(const std::optional<Index>& index, int64_t rows, int64_t edges) {
  require((index ? index->size : rows) == edges, "the ends differ in number");
  return index ? Ends{Ends::Kind::listed, rows, *index} : Ends{Ends::Kind::own, rows};
}

}  // namespace

Ends Ends::compressed(const Index& given, int64_t rows, int64_t edges) {
  if (given.size < 1 || given.size > rows + 1) reject();
  const auto numbers = scratch<int32_t>(rows + 1);
  int32_t* offsets = numbers.get();
  read_index(given, {0, given.size}, edges + 1, offsets);
  std::fill(offsets + given.size, offsets + rows + 1, offsets[given.size - 1]);
  int32_t falls = 0;
  for (int64_t row = 0; row < rows; ++row) falls |= offsets[row + 1] - offsets[row];
  if (falls < 0) reject();
  return {Kind::compressed, rows, {}, numbers};
}

void Ends::read(Range range, int32_t* out) const {
  if (range.begin == range.end) return;
  if (kind == Kind::listed) return read_index(index, range, rows, out);
  if (kind == Kind::compressed) return expand(offsets.get(), rows, range, out);
  std::iota(out, out + (range.end - range.begin), static_cast<int32_t>(range.begin));
}

void Weights::read(Range range, const int32_t* sources, void* out) const {
  if (is_double) return read_weights(*this, range, sources, static_cast<double*>(out));
  read_weights(*this, range, sources, static_cast<float*>(out));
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
              are_offsets ? Ends::compressed(*targets, to.rows, size)
                          : listed_or_own(targets, to.rows, size),
              {0, size},
              {is_double, weights ? weights->data : nullptr, listed_or_own(order, size, size)}};
  if (are_offsets) {
    edges.range = {edges.targets.offsets[0], edges.targets.offsets[to.rows]};
    if (sources && edges.size() != size) reject();
  }
  return edges;
}

}  // namespace speedgate
