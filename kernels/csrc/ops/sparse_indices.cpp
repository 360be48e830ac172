// Finds the cells of a dense tensor that are not all zero, as compressed sparse indices.
#include <numeric>
#include <string>

#include "binding.h"
#include "grid.h"
#include "huge_pages.h"
#include "isa.h"
#include "parallel.h"
#include "scratch.h"

namespace nb = nanobind;

namespace speedgate {
namespace {

int64_t words_for(int64_t bits) { return (bits + 63) / 64; }

// The tensor is read once, into a bitmap that nobody else can reach. Counting and listing both read
// that, so they agree even if another thread is writing to the tensor.
//
// A line is a row of cells, or a column if the columns are compressed.
class Pattern {
 public:
  Pattern(const Matrix& dense, const GridShape& shape, uint64_t mask, bool by_column, int threads)
      : threads_(threads) {
    const Grid grid = cut_into_cells(dense, shape);
    batches_ = grid.batches;
    lines_ = by_column ? grid.columns : grid.rows;
    require(!__builtin_mul_overflow(batches_, lines_, &all_lines_), "there are too many lines");
    starts_.resize(all_lines_ + size_t{1});
    if (item_count(dense) == 0) return;
    words_ = words_for(by_column ? grid.rows : grid.columns);
    mark(grid, mask);
    if (by_column) transpose(grid);
    const auto count = with_active_isa([]<Isa isa>() { return &count_bits<isa>; });
    parallel_ranges(all_lines_, items_per_task(words_ * 8), threads_,
                    [&](Range lines) { count(bitmap_.get(), words_, lines, starts_.data() + 1); });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  }

  // The count of each batch. Throws if they differ.
  int64_t entries() const {
    const int64_t first = all_lines_ ? starts_[lines_] : 0;
    for (int64_t batch = 1; batch < batches_; ++batch) {
      const int64_t count = starts_[(batch + 1) * lines_] - starts_[batch * lines_];
      if (count == first) continue;
      throw std::invalid_argument(
          "every batch must have the same number of entries, but batch 0 has " +
          std::to_string(first) + " and batch " + std::to_string(batch) + " has " +
          std::to_string(count));
    }
    return first;
  }

  void write(const Matrix& compressed, const Matrix& plain) const {
    require(multiply_to(std::array{batches_, lines_ + 1}, item_count(compressed)) &&
                item_count(plain) == starts_.back(),
            "the indices must fit the pattern");
    require(compressed.dtype == plain.dtype &&
                (plain.dtype == Dtype::int32 || plain.dtype == Dtype::int64),
            "the indices must both hold int32 or both int64");
    prefer_huge_pages(plain);
    if (plain.dtype == Dtype::int64) {
      write_as(static_cast<int64_t*>(compressed.data), static_cast<int64_t*>(plain.data));
    } else {
      write_as(static_cast<int32_t*>(compressed.data), static_cast<int32_t*>(plain.data));
    }
  }

 private:
  void mark(const Grid& grid, uint64_t mask) {
    const int64_t words = grid.batches * grid.rows * words_for(grid.columns);
    const int64_t word_bytes = std::min<int64_t>(grid.columns, 64) * grid.height * grid.span;
    bitmap_ = scratch<uint64_t>(words);
    const auto kernel = with_active_isa([]<Isa isa>() { return &mark_cells<isa>; });
    parallel_ranges(words, items_per_task(word_bytes), threads_,
                    [&](Range range) { kernel(grid, mask, range, bitmap_.get()); });
  }

  void transpose(const Grid& grid) {
    const int64_t across = words_for(grid.columns);
    auto columns = scratch<uint64_t>(all_lines_ * words_);
    const auto kernel = with_active_isa([]<Isa isa>() { return &transpose_bits<isa>; });
    parallel_ranges(batches_ * across, items_per_task(words_ * 64 * 8), threads_, [&](Range range) {
      for (int64_t i = range.begin; i < range.end; ++i) {
        const int64_t batch = i / across;
        kernel(&bitmap_[batch * grid.rows * across], grid.rows, grid.columns, i % across,
               &columns[batch * lines_ * words_]);
      }
    });
    bitmap_ = std::move(columns);
  }

  template <class I>
  void write_as(I* compressed, I* plain) const {
    for (int64_t batch = 0; batch < batches_; ++batch) {
      const int64_t* starts = &starts_[batch * lines_];
      for (int64_t line = 0; line <= lines_; ++line) *compressed++ = starts[line] - starts[0];
    }
    if (starts_.back() == 0) return;
    const int64_t line_bytes = (words_ + starts_.back() / all_lines_) * 8;
    parallel_ranges(all_lines_, items_per_task(line_bytes), threads_, [&](Range lines) {
      const uint64_t* next = &bitmap_[lines.begin * words_];
      I* out = plain + starts_[lines.begin];
      for (int64_t line = lines.begin; line < lines.end; ++line) {
        for (int64_t first = 0, end = words_ * 64; first < end; first += 64) {
          for (uint64_t word = *next++; word; word &= word - 1) {
            *out++ = first + __builtin_ctzll(word);
          }
        }
      }
    });
  }

  int threads_;
  int64_t batches_, lines_, all_lines_;
  // Each line has this many words of the bitmap.
  int64_t words_ = 0;
  Scratch<uint64_t> bitmap_;
  // The entries before each line, over all batches, and then their total.
  std::vector<int64_t> starts_;
};

const Binding binding([](nb::module_& module) {
  nb::class_<Pattern>(module, "Pattern")
      .def(nb::init<const Matrix&, const GridShape&, uint64_t, bool, int>(), WithoutGil())
      .def("entries", &Pattern::entries)
      .def("write", &Pattern::write, WithoutGil());
});

}  // namespace
}  // namespace speedgate
