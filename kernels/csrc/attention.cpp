#include "attention.h"

#include <algorithm>
#include <vector>

#include "parallel.h"
#include "traversal.h"

namespace speedgate {
namespace {

// The projected features of this many edges stay in the cache.
constexpr int64_t kPiece = 64;
constexpr std::array<int32_t, kPiece + kLookahead> kZeros{};

// A part reads about half a megabyte of rows. A small graph still has a few, for the threads.
int64_t part_count(const Edges& edges, int64_t row_bytes) {
  const int64_t work = edges.size() + edges.targets.rows, bytes = work * (row_bytes + 64);
  const int64_t parts = std::max(bytes >> 19, std::min<int64_t>(bytes >> 16, 8));
  return std::max<int64_t>(std::min(parts, work), 1);
}

// Sums the pieces of a long row in float64, so that its last terms are not lost to rounding.
class LongRow {
 public:
  explicit LongRow(const Matrix& out) : out_(out) {}

  void add(const Piece& piece, const Matrix& weights) {
    Messages messages = piece.messages;
    if (messages.pairs.targets[0] != row_) finish();
    row_ = messages.pairs.targets[0];
    messages.pairs.targets = kZeros.data();
    const auto sum = Temporary::zeros(out_, 1, out_.columns);
    SPEEDGATE_KERNEL(add_heads)(messages, weights, sum);
    totals_.resize(out_.columns);
    update_items(sum, sum,
                 [total = totals_.data()](auto item, auto) mutable { return *total++ += item; });
  }

  void finish() {
    if (totals_.empty()) return;
    const Matrix row = rows_in(out_, {row_, row_ + 1});
    update_items(row, row,
                 [total = totals_.data()](auto item, auto) mutable { return item + *total++; });
    totals_.clear();
  }

 private:
  Matrix out_;
  int64_t row_ = -1;
  std::vector<double> totals_;
};

}  // namespace

int64_t share_count(const Edges& edges, int64_t row_bytes) {
  return std::min<int64_t>(part_count(edges, row_bytes), 128);
}

void for_each_part(const Edges& edges, int64_t row_bytes, int threads,
                   const std::function<void(const Part&)>& visit) {
  const int64_t parts = part_count(edges, row_bytes), shares = share_count(edges, row_bytes);
  parallel_for(shares, threads, [&](int64_t share) {
    for (int64_t part = parts * share / shares; part < parts * (share + 1) / shares; ++part) {
      visit_part(edges, part, parts, [&](const Groups& groups) {
        const int64_t size = groups.offsets[groups.count];
        EdgeBuffer buffer(size);
        const Pairs ends = buffer.read({edges.weights.positions, edges.targets, edges.range, {}},
                                       {groups.first_edge, groups.first_edge + size}, true);
        visit({groups, {groups.sources, ends.targets, nullptr, size}, ends.sources, share});
      });
    }
  });
}

void for_each_run_of_rows(int64_t rows, const std::function<void(const Pairs&, int64_t)>& visit) {
  for (int64_t first = 0; first < rows; first += kPiece) {
    visit({kCounting.data(), kZeros.data(), nullptr, std::min(kPiece, rows - first)}, first);
  }
}

Attention::Attention(const Operands::Tensors& tensors, const EdgeTensors& edge_tensors, Score score,
                     int64_t heads, double factor, const Matrix& out, int threads)
    : Operands(tensors), score(score), heads(heads), factor(factor) {
  require(value.has_value(), "the values are missing");
  edges = Edges::between(*value, out, edge_tensors, {});
  require(!query || uses_query(), "this score takes no query");
  if (!query) query = value;
  check(out);
  if (score != Score::gat) return;
  source_scores_.emplace(*value, value->rows, heads);
  const int64_t grain = std::max<int64_t>((256 << 10) / row_bytes(*value), 1);
  parallel_ranges(value->rows, grain, threads, [&](Range range) {
    score_nodes(*value, range.begin, *source_vector, rows_in(*source_scores_, range));
  });
}

bool Attention::fits(const Matrix& matrix, int64_t rows, int64_t columns) const {
  return matrix.dtype == value->dtype && matrix.rows == rows && matrix.columns == columns;
}

void Attention::check(const Matrix& out) const {
  const int64_t columns = value->columns, size = edges.size();
  const auto allows = [&](const std::optional<Matrix>& matrix, int64_t rows, int64_t width) {
    return !matrix || fits(*matrix, rows, width);
  };
  require((value->dtype == Dtype::float32 || value->dtype == Dtype::float64) && heads > 0 &&
              columns > 0 && columns % heads == 0 && rows_alike(*value, out),
          "the values do not fit the heads or the output");
  require(edges.sources.kind == Ends::Kind::listed && edges.targets.kind == Ends::Kind::compressed,
          "the edges are not sorted");
  require((!uses_query() || fits(*query, out.rows, columns)) && allows(key, value->rows, columns) &&
              allows(source_vector, 1, columns) && allows(target_vector, 1, columns),
          "an operand does not fit the nodes");
  const int64_t depth = edge_features ? edge_features->columns : 1;
  require(allows(edge_scores, size, heads) && allows(dropout, size, heads) && depth > 0 &&
              allows(edge_features, size, depth) && allows(projection, depth, columns) &&
              !edge_features == !projection,
          "an operand does not fit the edges");
  const bool is_gat = score == Score::gat, is_gatv2 = score == Score::gatv2;
  require(key.has_value() == (score == Score::dot) &&
              source_vector.has_value() == (is_gat || is_gatv2) && (is_gat || !target_vector) &&
              (is_gat || edge_scores.has_value() == (score == Score::given)) &&
              (is_gatv2 || key || !edge_features),
          "the operands do not fit the score");
}

void Attention::for_each_piece(const Part& part, const Matrix& x, bool projected,
                               const std::function<void(const Piece&)>& visit) const {
  for (int64_t first = 0; first < part.pairs.size; first += kPiece) {
    const int64_t size = std::min(kPiece, part.pairs.size - first);
    const Pairs pairs{part.pairs.sources + first, part.pairs.targets + first, nullptr, size};
    if (!projected || !edge_features) {
      visit({{x, pairs}, first, nullptr});
      continue;
    }
    const auto features = Temporary::gathered(*edge_features, part.positions + first, size);
    const auto extra = Temporary::product(features, *projection);
    visit({{x, pairs, extra.data}, first, &features});
  }
}

Temporary Attention::dot(const Part& part, const Matrix& x, bool projected,
                         const Matrix& other) const {
  Temporary products(x, part.pairs.size, heads);
  for_each_piece(part, x, projected, [&](const Piece& piece) {
    SPEEDGATE_KERNEL(dot_heads)(piece.messages, other, rows_from(products, piece.first));
  });
  return products;
}

void Attention::add(const Part& part, const Matrix& x, bool projected, const Matrix& weights,
                    const Matrix& out) const {
  LongRow long_row(out);
  for_each_piece(part, x, projected, [&](const Piece& piece) {
    const Pairs& pairs = piece.messages.pairs;
    const Matrix own_weights = rows_from(weights, piece.first);
    if (pairs.targets[0] == pairs.targets[pairs.size - 1]) return long_row.add(piece, own_weights);
    SPEEDGATE_KERNEL(add_heads)(piece.messages, own_weights, out);
  });
  long_row.finish();
}

// `out` becomes the dot products of `vector` with the rows of `x` from `first` on.
void Attention::score_nodes(const Matrix& x, int64_t first, const Matrix& vector,
                            const Matrix& out) const {
  for_each_run_of_rows(out.rows, [&](const Pairs& pairs, int64_t row) {
    SPEEDGATE_KERNEL(dot_heads)({rows_from(x, first + row), pairs}, vector, rows_from(out, row));
  });
}

Temporary Attention::gat_sums(const Part& part) const {
  auto sums = Temporary::gathered(*source_scores_, part.pairs.sources, part.pairs.size);
  if (target_vector) {
    const Temporary by_target(*value, part.groups.count, heads);
    score_nodes(*query, part.groups.first, *target_vector, by_target);
    const auto rows = scratch<int32_t>(part.pairs.size + kLookahead);
    std::transform(part.pairs.targets, part.pairs.targets + part.pairs.size + kLookahead,
                   rows.get(), [&](int32_t target) { return target - part.groups.first; });
    update_items(sums, Temporary::gathered(by_target, rows.get(), part.pairs.size), std::plus{});
  }
  if (edge_scores) update_items(sums, part.read(*edge_scores), std::plus{});
  return sums;
}

void Attention::drop(const Part& part, const Matrix& rows) const {
  if (dropout) update_items(rows, part.read(*dropout), std::multiplies{});
}

}  // namespace speedgate
