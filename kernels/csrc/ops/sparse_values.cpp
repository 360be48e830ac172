// Moves values between a dense tensor and the entries of a compressed sparse one.
#include <cstring>
#include <utility>

#include "binding.h"
#include "grid.h"
#include "huge_pages.h"
#include "isa.h"
#include "parallel.h"

namespace speedgate {
namespace {

constexpr const char* kMalformed = "an offset or an index of the sparse tensor is out of range";

// Takes the places of some entries, and moves their values one way or the other.
using Move = void (*)(const Grid&, const Matrix& values, const Place*, int64_t count);

// Each index is read once, so the one that was checked is the one that is used, whatever another
// thread writes meanwhile.
int64_t read_once(const Index& index, int64_t i) {
  if (index.is_int64) return static_cast<const volatile int64_t*>(index.data)[i];
  return static_cast<const volatile int32_t*>(index.data)[i];
}

void prefetch(const void* data, Range bytes) {
  for (int64_t at = bytes.begin; at < bytes.end; at += 64) {
    __builtin_prefetch(static_cast<const char*>(data) + at);
    // GCC takes a function that only prefetches for one with no effect, and deletes its calls.
    asm volatile("");
  }
}

// The entries of a sparse tensor whose sizes have been checked, and whose indices are checked as
// they are met. A line is a row of cells, or a column if the columns are compressed.
class Entries {
 public:
  Entries(const Grid& grid, const Index& compressed, const Index& plain, const Matrix& values,
          bool by_column)
      : grid_(grid),
        compressed_(compressed),
        plain_(plain),
        values_(values),
        by_column_(by_column) {
    lines_ = by_column ? grid.columns : grid.rows;
    length_ = by_column ? grid.rows : grid.columns;
    entries_ = grid.batches ? plain.size / grid.batches : 0;
    require(multiply_to(std::array{grid.batches, lines_ + 1}, compressed.size) &&
                grid.batches * entries_ == plain.size &&
                multiply_to(std::array{plain.size, grid.height, grid.span},
                            item_count(values) * values.item_bytes),
            "the indices and the values must fit the dense tensor");
    for (int64_t batch = 0; batch < grid.batches; ++batch) {
      require(offset(batch, 0) == 0 && offset(batch, lines_) == entries_, kMalformed);
    }
  }

  // Moves every entry. Each line belongs to one task, which keeps the order of its entries. Returns
  // whether the indices of every line ascend.
  bool move_all(Move move, bool clears, int threads) const {
    const int64_t all_lines = grid_.batches * lines_;
    if (all_lines == 0) return true;
    const int64_t cell_bytes = grid_.height * grid_.span, dense_bytes = length_ * cell_bytes;
    const int64_t sparse_bytes = 16 + entries_ / lines_ * (cell_bytes + 16);
    const auto clear = [&](Range lines) {
      if (dense_bytes == 0) return;
      std::memset(grid_.data + lines.begin * dense_bytes, 0,
                  (lines.end - lines.begin) * dense_bytes);
    };
    // Rows are cleared just before they are filled, while they are in the cache.
    const bool clears_rows = clears && !by_column_;
    if (clears && by_column_) {
      parallel_ranges(all_lines, items_per_task(dense_bytes), threads, clear);
    }
    int64_t grain = items_per_task(clears_rows ? dense_bytes + sparse_bytes : sparse_bytes);
    // Neighbouring columns share cache lines.
    if (by_column_) grain = std::max(grain, 256 / std::max<int64_t>(grid_.span, 4));
    const auto walk =
        plain_.is_int64 ? &Entries::move_lines<int64_t> : &Entries::move_lines<int32_t>;
    std::atomic<bool> ascends = true;
    parallel_ranges(all_lines, grain, threads, [&](Range lines) {
      if (clears_rows) clear(lines);
      if (!(this->*walk)(lines, move)) ascends = false;
    });
    return ascends;
  }

 private:
  static constexpr int kGroup = 64, kPlaces = 256, kTurn = 32, kFewRows = 256;

  int64_t offset(int64_t batch, int64_t line) const {
    return read_once(compressed_, batch * (lines_ + 1) + line);
  }

  // How far a group of lines advances together. Walking one whole column at a time would lose each
  // cache line before the next column needs it, so a turn covers about kTurn entries of each.
  int64_t stretch() const {
    return by_column_ ? length_ / (entries_ / lines_ / kTurn + 1) + 1 : length_;
  }

  // The hardware follows neither a column nor the entries of so many lines at once.
  void prefetch_tile(int64_t batch, Range rows, Range columns) const {
    const int64_t bytes = std::min<int64_t>((columns.end - columns.begin) * grid_.span, 512);
    for (int64_t y = rows.begin * grid_.height; y < rows.end * grid_.height; ++y) {
      const int64_t cell = (batch * grid_.rows * grid_.height + y) * grid_.columns + columns.begin;
      prefetch(grid_.data, {cell * grid_.span, cell * grid_.span + bytes});
    }
  }

  template <class I>
  void prefetch_turn(int64_t entry) const {
    const int64_t begin = entry + kTurn, end = std::min(begin + kTurn, plain_.size);
    const int64_t index_bytes = sizeof(I), cell_bytes = grid_.height * grid_.span;
    prefetch(plain_.data, {begin * index_bytes, end * index_bytes});
    if (cell_bytes <= 16) prefetch(values_.data, {begin * cell_bytes, end * cell_bytes});
  }

  // Listing places first leaves `move` a loop without branches, whose cache misses overlap.
  template <class I>
  bool move_lines(Range lines, Move move) const {
    const auto* plain = static_cast<const volatile I*>(plain_.data);
    const int64_t length = length_, cell_bytes = grid_.height * grid_.span;
    const int64_t row_step = grid_.columns * cell_bytes;
    const int64_t line_step = by_column_ ? grid_.span : row_step;
    const int64_t index_step = by_column_ ? row_step : grid_.span;
    const int64_t step = stretch();
    Place places[kPlaces];
    int64_t count = 0;
    bool ascends = true;
    for (int64_t next = lines.begin, group; next < lines.end; next += group) {
      const int64_t batch = next / lines_, first = next % lines_;
      group = std::min({int64_t{kGroup}, lines.end - next, lines_ - first});
      Range left[kGroup];
      for (int64_t i = 0, begin = offset(batch, first), end; i < group; ++i, begin = end) {
        end = offset(batch, first + i + 1);
        require(0 <= begin && begin <= end && end <= entries_, kMalformed);
        left[i] = {batch * entries_ + begin, batch * entries_ + end};
      }
      int64_t limit = 0;
      do {
        const int64_t reached = std::exchange(limit, limit + std::min(step, length - limit));
        if (by_column_ && step * grid_.height <= kFewRows) {
          prefetch_tile(batch, {reached, limit}, {first, first + group});
        }
        for (int64_t i = 0; i < group; ++i) {
          const int64_t start = batch * grid_.rows * row_step + (first + i) * line_step;
          auto [entry, end] = left[i];
          if (limit < length) prefetch_turn<I>(entry);
          for (int64_t previous = reached - 1; entry < end; ++entry) {
            const int64_t index = plain[entry];
            if (static_cast<uint64_t>(index) >= static_cast<uint64_t>(limit)) break;
            ascends &= std::exchange(previous, index) < index;
            places[count++] = {start + index * index_step, entry * cell_bytes};
            if (count == kPlaces) move(grid_, values_, places, std::exchange(count, 0));
          }
          // An index that stops even the last turn is negative or too large.
          require(entry == end || limit < length, kMalformed);
          left[i].begin = entry;
        }
      } while (limit < length);
    }
    move(grid_, values_, places, count);
    return ascends;
  }

  Grid grid_;
  Index compressed_, plain_;
  Matrix values_;
  bool by_column_;
  // Of one batch: its lines, the cells in each, and its entries.
  int64_t lines_, length_, entries_;
};

// Copies cells whose span is at least `Piece` bytes. A call to memcpy would cost more than a span.
template <bool ToDense, int Piece>
void copy_cells(const Grid& grid, const Matrix& values, const Place* places, int64_t count) {
  const int64_t height = grid.height, span = grid.span, pitch = grid.columns * span;
  const auto copy = [dense = grid.data, sparse = static_cast<char*>(values.data)](Place place,
                                                                                  int64_t x) {
    char *cell = dense + place.dense + x, *value = sparse + place.value + x;
    std::memcpy(ToDense ? cell : value, ToDense ? value : cell, Piece);
  };
  if (height == 1 && span == Piece) {
    for (int64_t i = 0; i < count; ++i) copy(places[i], 0);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    Place row = places[i];
    for (int64_t y = 0; y < height; ++y, row.dense += pitch, row.value += span) {
      copy(row, 0);
      if constexpr (Piece == 32) {
        for (int64_t x = Piece; x < span - Piece; x += Piece) copy(row, x);
      }
      copy(row, span - Piece);
    }
  }
}

void move_nothing(const Grid&, const Matrix&, const Place*, int64_t) {}

template <bool ToDense, int Piece = 32>
Move copier(int64_t span) {
  if constexpr (Piece == 0) {
    return move_nothing;
  } else {
    return span >= Piece ? copy_cells<ToDense, Piece> : copier<ToDense, Piece / 2>(span);
  }
}

void sparse_values(const Matrix& dense, const GridShape& shape, const Index& compressed,
                   const Index& plain, bool by_column, const Matrix& values, int threads) {
  const Grid grid = cut_into_cells(dense, shape);
  const Entries entries(grid, compressed, plain, values, by_column);
  prefer_huge_pages(values);
  entries.move_all(copier<false>(grid.span), false, threads);
}

// Values of Dtype::other are copied, not added. Returns false if that may have lost a duplicate.
bool sparse_to_dense(const Matrix& dense, const GridShape& shape, const Index& compressed,
                     const Index& plain, bool by_column, const Matrix& values, int threads) {
  require(values.dtype == dense.dtype, "the values must have the dense tensor's dtype");
  const Grid grid = cut_into_cells(dense, shape);
  const Entries entries(grid, compressed, plain, values, by_column);
  prefer_huge_pages(dense);
  if (values.dtype == Dtype::other) return entries.move_all(copier<true>(grid.span), true, threads);
  entries.move_all(with_active_isa([]<Isa isa>() { return &add_cells<isa>; }), true, threads);
  return true;
}

const Binding binding([](nanobind::module_& module) {
  module.def("sparse_values", &sparse_values, WithoutGil());
  module.def("sparse_to_dense", &sparse_to_dense, WithoutGil());
});

}  // namespace
}  // namespace speedgate
