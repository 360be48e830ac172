#include "pointwise.h"

#include <algorithm>
#include <cstring>

#include "checks.h"
#include "huge_pages.h"
#include "parallel.h"

namespace speedgate {
namespace {

// Two operands' pieces fit in the first-level cache.
constexpr int64_t kPieceItems = 32 * kBlockItems;

// Every dimension of a walk at least doubles the count of items, which has 63 bits.
constexpr int kMaxRank = 63;

// A repeated item is written this many at a time, so a few too many may be.
constexpr int kFillItems = 16;

struct alignas(64) Buffer {
  char bytes[(kPieceItems + kFillItems) * sizeof(double)];
};

int64_t round_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

template <int Bytes>
void copy_run(char* to, const char* from, int64_t count, int64_t stride) {
  const int64_t bytes = count * Bytes;
  if (stride == 1 && bytes >= 16 && bytes <= 64) {
    // Four moves, which may overlap, cost less than a call.
    for (int64_t start = 0; start < 64; start += 16) {
      const int64_t at = std::min(start, bytes - 16);
      std::memcpy(to + at, from + at, 16);
    }
  } else if (stride == 1 && bytes > 64) {
    std::memcpy(to, from, bytes);
  } else if (stride == 0) {
    char items[kFillItems][Bytes];
    for (auto& item : items) std::memcpy(item, from, Bytes);
    for (int64_t i = 0; i < count; i += kFillItems)
      std::memcpy(to + i * Bytes, items, sizeof items);
  } else {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i)
      std::memcpy(to + i * Bytes, from + i * stride * Bytes, Bytes);
  }
}

// An operand whose walk is known to stay within its values and to give `size` items.
struct Source {
  Source(Operand operand, int64_t size)
      : data(static_cast<const char*>(operand.values.data)), item_bytes(operand.values.item_bytes) {
    int64_t room = item_count(operand.values) - 1, items = 1;
    const auto add = [&](int64_t length, int64_t stride) {
      require(rank < kMaxRank && length > 0 && length <= size / items, "a walk is too long");
      require(room >= 0 && stride >= 0 && (length == 1 || stride <= room / (length - 1)),
              "a walk leaves its operand");
      room -= (length - 1) * stride;
      items *= length;
      if (stride) period = items;
      lengths[rank] = length;
      strides[rank++] = stride;
    };
    if (operand.walk.empty()) add(size, room > 0);
    for (const auto& [length, stride] : operand.walk) add(length, stride);
    require(items == size, "a walk is too short");
  }

  const char* data;
  int item_bytes;
  int rank = 0;
  int64_t period = 1;  // The items start again after so many.
  int64_t lengths[kMaxRank];
  int64_t strides[kMaxRank];
};

// Gives pieces of an operand as consecutive items: in place if they are, or else copied.
class Reader {
 public:
  explicit Reader(const Source& source) : source_(source) {}

  // `count` items and then some of no meaning, `padded` in all. Only a last piece may be short.
  const void* read(int64_t begin, int64_t count, int64_t padded) {
    const int64_t phase = begin % source_.period;
    if (phase == buffered_phase_) return buffer_.bytes;
    int64_t place[kMaxRank], offset = 0, rest = phase;
    for (int d = 0; d < source_.rank; ++d) {
      place[d] = rest % source_.lengths[d];
      rest /= source_.lengths[d];
      offset += place[d] * source_.strides[d];
    }
    const int bytes = source_.item_bytes;
    if (source_.strides[0] == 1 && place[0] + padded <= source_.lengths[0]) {
      return source_.data + offset * bytes;
    }
    if (bytes == 2) copy<2>(place, offset, count);
    if (bytes == 4) copy<4>(place, offset, count);
    if (bytes == 8) copy<8>(place, offset, count);
    std::memset(buffer_.bytes + count * bytes, 0, (padded - count) * bytes);
    buffered_phase_ = phase;
    return buffer_.bytes;
  }

 private:
  template <int Bytes>
  void copy(int64_t* place, int64_t offset, int64_t count) {
    const auto& [data, item_bytes, rank, period, lengths, strides] = source_;
    const int64_t length = lengths[0], stride = strides[0];
    int64_t row = offset - place[0] * stride;
    for (int64_t done = 0, column = place[0]; done < count; column = 0) {
      const int64_t run = std::min(count - done, length - column);
      copy_run<Bytes>(buffer_.bytes + done * Bytes, data + (row + column * stride) * Bytes, run,
                      stride);
      done += run;
      for (int d = 1; d < rank; ++d) {
        row += strides[d];
        if (++place[d] < lengths[d]) break;
        row -= lengths[d] * strides[d];
        place[d] = 0;
      }
    }
  }

  const Source& source_;
  int64_t buffered_phase_ = -1;
  Buffer buffer_;
};

}  // namespace

int64_t pointwise_grain(int64_t size, int threads) {
  // Four pieces are about as much work as waking a thread.
  return round_up(std::max(4 * kPieceItems, size / (16 * std::max(threads, 1))), kPieceItems);
}

void run_pointwise(PointwiseLoop loop, Operand a, Operand b, double alpha, const Matrix& out,
                   int threads) {
  const int64_t size = item_count(out);
  if (size == 0) return;
  const Source first(a, size), second(b, size);
  prefer_huge_pages(out);
  parallel_ranges(size, pointwise_grain(size, threads), threads, [&](Range range) {
    Reader left(first), right(second);
    for (int64_t begin = range.begin; begin < range.end; begin += kPieceItems) {
      const int64_t count = std::min(kPieceItems, range.end - begin);
      const int64_t padded = round_up(count, kBlockItems);
      char* to = static_cast<char*>(out.data) + begin * out.item_bytes;
      Buffer tail;
      loop(left.read(begin, count, padded), right.read(begin, count, padded),
           padded == count ? to : tail.bytes, padded, alpha);
      if (padded != count) std::memcpy(to, tail.bytes, count * out.item_bytes);
    }
  });
}

}  // namespace speedgate
