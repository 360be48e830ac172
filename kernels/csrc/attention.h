// What the forward and backward passes of attention share. Both take the sorted edges one part at
// a time, and do every step for a part while its rows are in the cache.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "edges.h"
#include "temporary.h"

namespace speedgate {

// The score of one head of an edge from j to i, where p is edge_features @ projection, or zero.
enum class Score {
  given,  // edge_scores, which are the weights as they stand: there is no softmax.
  gat,    // leaky_relu(source_vector . value[j] + target_vector . query[i] + edge_scores)
  gatv2,  // source_vector . leaky_relu(value[j] + query[i] + p)
  dot,    // factor * query[i] . (key[j] + p); here the message is value[j] + p.
};

// The inputs, or their gradients, in the order of Operands in _attention.py.
struct Operands {
  using Tensors = std::array<std::optional<Matrix>, 9>;

  Operands(const Tensors& t)
      : value(t[0]),
        key(t[1]),
        query(t[2]),
        source_vector(t[3]),
        target_vector(t[4]),
        edge_scores(t[5]),
        edge_features(t[6]),
        projection(t[7]),
        dropout(t[8]) {}

  std::optional<Matrix> value, key, query, source_vector, target_vector, edge_scores, edge_features,
      projection, dropout;
};

// The edges into some consecutive rows.
struct Part {
  // Each edge's row of a matrix that is in the caller's order of edges.
  Temporary read(const Matrix& by_edge) const {
    return Temporary::gathered(by_edge, positions, pairs.size);
  }
  void write(const Matrix& rows, const Matrix& by_edge) const {
    SPEEDGATE_KERNEL(place_rows)(rows, positions, by_edge);
  }
  void clear(const Matrix& by_target) const { clear_rows(by_target, groups.first, groups.count); }

  Groups groups;
  Pairs pairs;
  const int32_t* positions;
  // The parts of one share are visited in order, by one thread.
  int64_t share;
};

// How many shares for_each_part makes. It does not depend on the number of threads, so neither do
// the bits of a sum that is kept for each share.
int64_t share_count(const Edges& edges, int64_t row_bytes);

void for_each_part(const Edges& edges, int64_t row_bytes, int threads,
                   const std::function<void(const Part&)>& visit);

// Lets the loops over edges work on rows. Calls `visit(pairs, first)` for short runs of the rows,
// with edges from each row of the run, counted from `first`, to row 0.
void for_each_run_of_rows(int64_t rows, const std::function<void(const Pairs&, int64_t)>& visit);

// A few edges of a part, starting with its edge `first`.
struct Piece {
  Messages messages;
  int64_t first;
  // The edges' features, if the messages include their projection.
  const Matrix* features;
};

// A checked problem. `query` is `value` if it was not given.
struct Attention : Operands {
  // `out` has a row for each target. `factor` is leaky_relu's slope, or the dot product's scale.
  Attention(const Operands::Tensors& tensors, const EdgeTensors& edge_tensors, Score score,
            int64_t heads, double factor, const Matrix& out, int threads);

  bool uses_query() const { return score == Score::gatv2 || score == Score::dot || target_vector; }

  // Whether the matrix has the operands' dtype, and this shape.
  bool fits(const Matrix& matrix, int64_t rows, int64_t columns) const;

  // The pieces' messages are rows of `x`, plus the projected edge features if `projected`.
  void for_each_piece(const Part& part, const Matrix& x, bool projected,
                      const std::function<void(const Piece&)>& visit) const;

  // The dot products of those messages with the targets' rows of `other`.
  Temporary dot(const Part& part, const Matrix& x, bool projected, const Matrix& other) const;

  // Adds those messages, times the weights, to the targets' rows of `out`.
  void add(const Part& part, const Matrix& x, bool projected, const Matrix& weights,
           const Matrix& out) const;

  // GAT's scores before their leaky_relu.
  Temporary gat_sums(const Part& part) const;

  // Multiplies the part's rows by its dropout factors, if there are any.
  void drop(const Part& part, const Matrix& rows) const;

  Edges edges;
  Score score;
  int64_t heads;
  double factor;

 private:
  void check(const Matrix& out) const;
  void score_nodes(const Matrix& x, int64_t first, const Matrix& vector, const Matrix& out) const;

  // For GAT: source_vector . value[j], for each source and head.
  std::optional<Temporary> source_scores_;
};

// Multiplies each item by the slope that leaky_relu has at the same item of `inputs`.
inline void scale_by_leaky_relu(const Matrix& items, const Matrix& inputs, double slope) {
  // A table, since a branch on the sign could not be predicted.
  const double slopes[] = {slope, 1};
  update_items(items, inputs,
               [&]<class F>(F item, F input) { return item * F(slopes[input > 0]); });
}

}  // namespace speedgate
