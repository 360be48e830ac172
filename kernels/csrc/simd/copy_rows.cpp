#include "batches.h"
#include "simd/kernels.h"
#include "simd/rows.h"

namespace speedgate {
namespace {

// A plain memcpy would be split into vectors of 16 bytes on some targets.
template <int Bytes>
SPEEDGATE_INLINE inline void copy_bytes(const char* from, char* to) {
  constexpr int kPart = Bytes < kVectorBytes ? Bytes : kVectorBytes;
  SPEEDGATE_UNROLL
  for (int part = 0; part < Bytes; part += kPart) {
    const auto bits = read_as<Vector<uint8_t, kPart>>(from + part);
    __builtin_memcpy(to + part, &bits, kPart);
  }
}

// Copies rows in pieces of Piece bytes, of which the last may overlap the one before it.
template <int Piece, bool Prefetches>
void copy_pieces(const char* x, int64_t bytes, Pairs pairs, char* out) {
  if (bytes == Piece) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < pairs.size; ++i) {
      if (Prefetches && Piece >= 16)
        prefetch<Piece>(x + pairs.sources[i + kLookahead] * int64_t{Piece});
      copy_bytes<Piece>(x + pairs.sources[i] * int64_t{Piece}, out + i * Piece);
    }
    return;
  }
  const int64_t ahead = lookahead(bytes);
  for (int64_t i = 0; i < pairs.size; ++i, out += bytes) {
    const char* row = x + pairs.sources[i] * bytes;
    const char* later = x + pairs.sources[i + ahead] * bytes;
    const auto copy = [&](int64_t byte) SPEEDGATE_INLINE {
      if (Prefetches) prefetch<Piece>(later + byte);
      copy_bytes<Piece>(row + byte, out + byte);
    };
#pragma GCC unroll 4
    for (int64_t byte = 0; byte < bytes - Piece; byte += Piece) copy(byte);
    copy(bytes - Piece);
    if (Prefetches) prefetch<1>(later + bytes - 1);
  }
}

template <class Entry>
bool narrow(const Entry* __restrict entries, int64_t size, Entry rows, int32_t* __restrict out) {
  // The sign bit of either term marks a bad entry, which lets the loop be vectorised.
  using Bits = std::make_unsigned_t<Entry>;
  Bits bad = 0;
#pragma GCC unroll 4
  for (int64_t i = 0; i < size; ++i) {
    const Bits entry = entries[i];
    bad |= entry | (Bits(rows - 1) - entry);
    out[i] = static_cast<int32_t>(entry);
  }
  return Entry(bad) >= 0;
}

}  // namespace

template <>
bool narrow_index<kIsa>(const Index& index, Range range, int64_t rows, int32_t* out) {
  const auto run = [&]<class Entry>(const Entry* entries) {
    return narrow(entries + range.begin, range.end - range.begin, Entry(rows), out);
  };
  return index.is_int64 ? run(static_cast<const int64_t*>(index.data))
                        : run(static_cast<const int32_t*>(index.data));
}

template <>
void copy_rows<kIsa>(const Matrix& x, const Pairs& pairs, int64_t first, const Matrix& out) {
  const int64_t bytes = x.columns * x.item_bytes;
  with_lanes<kCacheLine>(bytes, [&]<int Piece>() {
    const auto copy =
        is_worth_prefetching(x) ? copy_pieces<Piece, true> : copy_pieces<Piece, false>;
    copy(static_cast<const char*>(x.data), bytes, pairs,
         static_cast<char*>(out.data) + first * bytes);
  });
}

template <>
void place_rows<kIsa>(const Matrix& x, const int32_t* places, const Matrix& out) {
  const int64_t bytes = x.columns * x.item_bytes, size = x.rows, ahead = lookahead(bytes);
  const char* const from = static_cast<const char*>(x.data);
  char* const to = static_cast<char*>(out.data);
  with_lanes<kCacheLine>(bytes, [=]<int Piece>() {
    in_batches<4>(
        size, [=](int64_t i) { return to + places[i] * bytes; },
        [=](int64_t i, char* row) {
          prefetch(to + places[i + ahead] * bytes, bytes);
          for (int64_t byte = 0; byte < bytes - Piece; byte += Piece) {
            copy_bytes<Piece>(from + i * bytes + byte, row + byte);
          }
          copy_bytes<Piece>(from + (i + 1) * bytes - Piece, row + bytes - Piece);
        });
  });
}

}  // namespace speedgate
