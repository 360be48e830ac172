#include "simd/cells.h"

#include "simd/vector.h"

namespace speedgate {
namespace {

// Memory sets the pace of a scan, so AVX-512 shares the code of AVX2.
constexpr int kBytes = kIsa == Isa::baseline ? 16 : 32;
using Bits = Vector<uint64_t, kBytes / 8>;

// The hardware stops prefetching at the end of each page. Any address is harmless, but is formed as
// an integer since it may lie past the tensor.
[[gnu::always_inline]] inline void prefetch_next_page(const char* from) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(from) + 4096));
}

int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

uint64_t low_bits(int64_t count) { return count < 64 ? (uint64_t{1} << count) - 1 : ~uint64_t{0}; }

// One bit for each lane of 1 or 4 bytes: whether it is zero.
template <class Lane>
uint32_t zero_lanes(Bits bits) {
  using Lanes = Vector<Lane, kBytes / sizeof(Lane)>;
  const auto is_zero = read_as<Lanes>(&bits) == 0;
#ifdef __AVX2__
  if constexpr (sizeof(Lane) == 1) return _mm256_movemask_epi8(read_as<__m256i>(&is_zero));
  return _mm256_movemask_ps(read_as<__m256>(&is_zero));
#else
  // The product adds up the bytes of a word in its top byte.
  const auto sum = [](uint64_t word) { return word * 0x0101010101010101 >> 56; };
  if constexpr (sizeof(Lane) == 1) {
    const Bits weights = read_as<Bits>(&is_zero) & 0x8040201008040201;
    return sum(weights[0]) | sum(weights[1]) << 8;
  } else {
    const auto lanes = is_zero & Vector<int32_t, 4>{1, 2, 4, 8};
    const Bits weights = read_as<Bits>(&lanes);
    return sum(weights[0] | weights[1]);
  }
#endif
}

bool any(Bits bits) {
#ifdef __AVX2__
  return !_mm256_testz_si256(read_as<__m256i>(&bits), read_as<__m256i>(&bits));
#else
  return bits[0] | bits[1];
#endif
}

// One bit for each of 64 lanes: whether it meets the mask.
template <class Lane>
uint64_t mark_lanes(const char* from, uint64_t mask) {
  constexpr int lanes = kBytes / sizeof(Lane);
  uint64_t zeros = 0;
  for (int i = 0; i < 64 / lanes; ++i) {
    if (i * kBytes % 64 == 0) prefetch_next_page(from + i * kBytes);
    zeros |= uint64_t{zero_lanes<Lane>(read_as<Bits>(from + i * kBytes) & mask)} << i * lanes;
  }
  return ~zeros;
}

// Bit i of the result is bit 2i or bit 2i + 1.
uint64_t merge_pairs(uint64_t bits) {
  bits = (bits | bits >> 1) & 0x5555555555555555;
  bits = (bits | bits >> 1) & 0x3333333333333333;
  bits = (bits | bits >> 2) & 0x0f0f0f0f0f0f0f0f;
  bits = (bits | bits >> 4) & 0x00ff00ff00ff00ff;
  bits = (bits | bits >> 8) & 0x0000ffff0000ffff;
  return (bits | bits >> 16) & 0xffffffff;
}

// Marks up to 64 spans that are shorter than a vector, and leaves noise in the bits past `count`.
// Reads whole groups of 64 lanes.
template <class Lane>
uint64_t mark_narrow(const char* from, int64_t count, int64_t span, uint64_t mask) {
  int lanes = span / sizeof(Lane);
  if (lanes == 1) return mark_lanes<Lane>(from, mask);
  uint64_t words[kBytes], seen = 0;
  for (int i = 0; i < lanes; ++i) {
    words[i] = i * 64 < count * lanes ? mark_lanes<Lane>(from + i * 64 * sizeof(Lane), mask) : 0;
    seen |= words[i];
  }
  if (!seen) return 0;
  for (; lanes % 2 == 0; lanes /= 2) {
    for (int i = 0; i < lanes / 2; ++i) {
      words[i] = merge_pairs(words[2 * i]) | merge_pairs(words[2 * i + 1]) << 32;
    }
  }
  if (lanes == 1) return words[0];
  // Dividing by a product is exact here, since 64 * lanes * lanes < 2^16.
  const uint32_t reciprocal = (1 << 16) / lanes + 1;
  uint64_t marks = 0;
  for (int i = 0; i < lanes; ++i) {
    for (uint64_t word = words[i]; word; word &= word - 1) {
      marks |= uint64_t{1} << ((i * 64 + __builtin_ctzll(word)) * reciprocal >> 16);
    }
  }
  return marks;
}

// Marks up to 64 spans of one to two vectors, for which skipping a span would cost more than it
// saves.
uint64_t mark_middling(const char* from, int64_t count, int64_t span, uint64_t mask) {
  uint64_t marks = 0;
  for (uint64_t bit = 1; count > 0; --count, bit <<= 1, from += span) {
    prefetch_next_page(from);
    const Bits seen = read_as<Bits>(from) | read_as<Bits>(from + span - kBytes);
    marks |= bit & -uint64_t{any(seen & mask)};
  }
  return marks;
}

// Marks those of the `wanted` spans, each at least a vector long, that meet the mask.
uint64_t mark_wide(const char* from, uint64_t wanted, int64_t span, uint64_t mask) {
  uint64_t marks = 0;
  for (; wanted; wanted &= wanted - 1) {
    const int cell = __builtin_ctzll(wanted);
    const char *next = from + cell * span, *last = next + span - kBytes;
    Bits seen = {};
    while (last - next >= 8 * kBytes && !any(seen & mask)) {
      for (int i = 0; i < 8; ++i, next += kBytes) seen |= read_as<Bits>(next);
    }
    if (last - next < 8 * kBytes) {
      for (; next < last; next += kBytes) seen |= read_as<Bits>(next);
      seen |= read_as<Bits>(last);
    }
    marks |= uint64_t{any(seen & mask)} << cell;
  }
  return marks;
}

// Calls `mark(from, count, wanted)` on each row of the cells of each word, in the order of memory.
template <class Mark>
void mark_words(const Grid grid, Range words, uint64_t* bitmap, Mark mark) {
  const int64_t per_row = (grid.columns + 63) / 64, pitch = grid.columns * grid.span;
  if (grid.height == 1 && grid.columns <= 32) {
    // Short rows follow one another in memory, so one call marks several.
    for (int64_t row = words.begin; row < words.end;) {
      const int64_t rows = least(64 / grid.columns, words.end - row), count = rows * grid.columns;
      uint64_t marks = mark(grid.data + row * pitch, count, low_bits(count));
      for (const int64_t end = row + rows; row < end; ++row, marks >>= grid.columns) {
        bitmap[row] = marks & low_bits(grid.columns);
      }
    }
    return;
  }
  int64_t row = words.begin / per_row, first = words.begin % per_row;
  for (; row * per_row < words.end; ++row, first = 0) {
    const int64_t last = least(per_row, words.end - row * per_row);
    for (int64_t y = 0; y < grid.height; ++y) {
      const char* from = grid.data + (row * grid.height + y) * pitch;
      for (int64_t i = first; i < last; ++i) {
        const int64_t count = least(64, grid.columns - i * 64);
        const uint64_t known = y ? bitmap[row * per_row + i] : 0, wanted = low_bits(count) & ~known;
        if (!wanted) continue;
        bitmap[row * per_row + i] =
            known | (wanted & mark(from + i * 64 * grid.span, count, wanted));
      }
    }
  }
}

template <class Lane>
void mark_narrow_words(const Grid& grid, uint64_t mask, Range words, uint64_t* bitmap) {
  const int64_t span = grid.span;
  const char* end = grid.data + grid.batches * grid.rows * grid.height * grid.columns * span;
  char padded[64 * kBytes];
  mark_words(grid, words, bitmap, [&](const char* from, int64_t count, uint64_t) {
    // A short word may read on into the next row, but not past the tensor.
    if (end - from < 64 * span) {
      __builtin_memset(padded, 0, 64 * span);
      from = static_cast<const char*>(__builtin_memcpy(padded, from, count * span));
    }
    return mark_narrow<Lane>(from, count, span, mask);
  });
}

// Swaps the two quarters off the diagonal of every square of twice this side, then of smaller ones.
template <int Side>
void transpose_squares(uint64_t (&tile)[64]) {
  constexpr uint64_t left = ~uint64_t{0} / ((uint64_t{1} << Side) + 1);
  for (int square = 0; square < 64; square += 2 * Side) {
    for (int i = square; i < square + Side; ++i) {
      const uint64_t differences = (tile[i] >> Side ^ tile[i + Side]) & left;
      tile[i] ^= differences << Side;
      tile[i + Side] ^= differences;
    }
  }
  if constexpr (Side > 1) transpose_squares<Side / 2>(tile);
}

template <int Lanes, class T>
void add_lanes(char* to, const char* from) {
  T* total = reinterpret_cast<T*>(to);
  store<Lanes>(total, load<Lanes>(total) + load<Lanes>(reinterpret_cast<const T*>(from)));
}

template <class T>
void add_cells_of(const Grid grid, const char* values, const Place* places, int64_t count) {
  if (grid.height == 1 && grid.span == sizeof(T)) {
    for (int64_t i = 0; i < count; ++i) {
      add_lanes<1, T>(grid.data + places[i].dense, values + places[i].value);
    }
    return;
  }
  constexpr int wide = kLanes<T> * sizeof(T);
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t y = 0; y < grid.height; ++y) {
      char* to = grid.data + places[i].dense + y * grid.columns * grid.span;
      const char* from = values + places[i].value + y * grid.span;
      int64_t x = 0;
      for (; x + wide <= grid.span; x += wide) add_lanes<kLanes<T>, T>(to + x, from + x);
      if (x + wide / 2 <= grid.span) {
        add_lanes<kLanes<T> / 2, T>(to + x, from + x);
        x += wide / 2;
      }
      // The bound tells the compiler that this loop is too short to vectorise.
      for (int lane = 0; lane < kLanes<T> / 2 && x < grid.span; ++lane, x += sizeof(T)) {
        add_lanes<1, T>(to + x, from + x);
      }
    }
  }
}

}  // namespace

template <>
void mark_cells<kIsa>(const Grid& grid, uint64_t mask, Range words, uint64_t* bitmap) {
  if (grid.span >= kBytes) {
    mark_words(grid, words, bitmap,
               [=, span = grid.span](const char* from, int64_t count, uint64_t wanted) {
                 return span > 2 * kBytes ? mark_wide(from, wanted, span, mask)
                                          : mark_middling(from, count, span, mask);
               });
  } else if (grid.span % 4 == 0) {
    mark_narrow_words<uint32_t>(grid, mask, words, bitmap);
  } else {
    mark_narrow_words<uint8_t>(grid, mask, words, bitmap);
  }
}

template <>
void transpose_bits<kIsa>(const uint64_t* from, int64_t rows, int64_t columns, int64_t word,
                          uint64_t* to) {
  const int64_t from_words = (columns + 63) / 64, to_words = (rows + 63) / 64;
  const int64_t width = least(64, columns - word * 64);
  for (int64_t band = 0; band < to_words; ++band) {
    const int64_t height = least(64, rows - band * 64);
    uint64_t tile[64] = {};
    for (int64_t i = 0; i < height; ++i) tile[i] = from[(band * 64 + i) * from_words + word];
    transpose_squares<32>(tile);
    for (int64_t i = 0; i < width; ++i) to[(word * 64 + i) * to_words + band] = tile[i];
  }
}

template <>
void count_bits<kIsa>(const uint64_t* bitmap, int64_t words, Range rows, int64_t* counts) {
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    int64_t count = 0;
    for (int64_t i = 0; i < words; ++i) count += __builtin_popcountll(bitmap[row * words + i]);
    counts[row] = count;
  }
}

template <>
void add_cells<kIsa>(const Grid& grid, const Matrix& values, const Place* places, int64_t count) {
  const auto add = [&]<class T>(T) {
    add_cells_of<T>(grid, static_cast<const char*>(values.data), places, count);
  };
  // Unsigned sums wrap around, as torch's signed ones do.
  if (values.dtype == Dtype::int32) return add(uint32_t{});
  if (values.dtype == Dtype::int64) return add(uint64_t{});
  with_float_type(values.dtype, add);
}

}  // namespace speedgate
