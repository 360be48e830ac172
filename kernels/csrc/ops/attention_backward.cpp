// The gradients of attention, in two passes. The first goes through the edges by target, and finds
// the gradients of the scores and of all that belongs to a target or an edge. The second goes
// through them by source. So no two threads write the same row.
#include <nanobind/stl/array.h>
#include <nanobind/stl/tuple.h>

#include <algorithm>

#include "attention.h"
#include "binding.h"
#include "huge_pages.h"
#include "traversal.h"

namespace speedgate {
namespace {

// Adds each edge's row to that of its target, counted from the part's first.
Temporary sum_by_target(const Part& part, const Matrix& rows) {
  const auto sources = scratch<int32_t>(rows.rows + kLookahead);
  std::iota(sources.get(), sources.get() + rows.rows + kLookahead, 0);
  Temporary sums(rows, part.groups.count, rows.columns);
  SPEEDGATE_KERNEL(reduce_rows)(
      rows, {0, sums.rows, 0, part.groups.offsets, sources.get(), nullptr}, {Reduce::sum, 0}, sums);
  return sums;
}

// The gradients of GAT's term `vector . x[row]`, for the part's rows.
void add_gat_gradients(const Part& part, const Matrix& grad_scores, const Matrix& x,
                       const Matrix& vector, const Matrix& grad_x, const Matrix& grad_vector) {
  const Temporary sums = sum_by_target(part, grad_scores);
  for_each_run_of_rows(sums.rows, [&](const Pairs& pairs, int64_t row) {
    const int64_t first = part.groups.first + row;
    const Pairs reversed{pairs.targets, pairs.sources, nullptr, pairs.size};
    const auto add = SPEEDGATE_KERNEL(add_heads);
    add({rows_from(x, first), pairs}, rows_from(sums, row), grad_vector);
    add({vector, reversed}, rows_from(sums, row), rows_from(grad_x, first));
  });
}

struct Backward {
  void by_target(const Part& part) const {
    const Temporary grads = in.dot(part, *in.value, in.score == Score::dot, grad);
    in.drop(part, grads);
    if (in.score == Score::given) return part.write(grads, grad_scores);
    if (grad_weights) update_items(grads, part.read(*grad_weights), std::plus{});
    const Temporary own_weights = part.read(weights);
    SPEEDGATE_KERNEL(softmax_gradient_rows)(part.groups, own_weights, grads);

    if (out.query) part.clear(*out.query);
    if (in.score == Score::gat) gat_by_target(part, grads);
    if (in.score == Score::gatv2) gatv2_by_target(part, grads);
    if (in.score == Score::dot) dot_by_target(part, grads, own_weights);
    part.write(grads, grad_scores);
  }

  void gat_by_target(const Part& part, const Matrix& grads) const {
    scale_by_leaky_relu(grads, in.gat_sums(part), in.factor);
    if (!in.target_vector) return;
    add_gat_gradients(part, grads, *in.query, *in.target_vector, *out.query,
                      target_vector.of(part.share));
  }

  void gatv2_by_target(const Part& part, const Matrix& grads) const {
    in.for_each_piece(part, *in.value, true, [&](const Piece& piece) {
      const Temporary extra(grad, piece.features ? piece.features->rows : 0, grad.columns);
      SPEEDGATE_KERNEL(gatv2_gradients)(
          {piece.messages, *in.query, in.source_vector->data, in.factor},
          rows_from(grads, piece.first), *out.query, source_vector.of(part.share).data,
          piece.features ? extra.data : nullptr);
      if (piece.features) through_projection(part, piece.first, *piece.features, extra);
    });
  }

  void dot_by_target(const Part& part, const Matrix& grads, const Matrix& own_weights) const {
    update_items(grads, grads, [scale = in.factor]<class F>(F item, F) { return item * F(scale); });
    in.add(part, *in.key, true, grads, *out.query);
    if (!in.edge_features) return;
    in.drop(part, own_weights);
    in.for_each_piece(part, grad, false, [&](const Piece& piece) {
      const int64_t size = piece.messages.pairs.size;
      const Pairs to_edges{piece.messages.pairs.targets, kCounting.data(), nullptr, size};
      const auto extra = Temporary::zeros(grad, size, grad.columns);
      SPEEDGATE_KERNEL(add_heads)({*in.query, to_edges}, rows_from(grads, piece.first), extra);
      SPEEDGATE_KERNEL(add_heads)({grad, to_edges}, rows_from(own_weights, piece.first), extra);
      const auto features =
          Temporary::gathered(*in.edge_features, part.positions + piece.first, size);
      through_projection(part, piece.first, features, extra);
    });
  }

  // From the gradient of a piece's projected features to those of the two factors.
  void through_projection(const Part& part, int64_t first, const Matrix& features,
                          const Matrix& grad_extra) const {
    SPEEDGATE_KERNEL(add_transposed_product)(features, grad_extra, projection.of(part.share));
    if (!out.edge_features) return;
    const auto rows = Temporary::product(grad_extra, *transposed_projection);
    SPEEDGATE_KERNEL(place_rows)(rows, part.positions + first, *out.edge_features);
  }

  // Here the part's targets are the sources of the original edges.
  void by_source(const Part& part) const {
    const Temporary own_weights = part.read(weights);
    in.drop(part, own_weights);
    if (!query_is_value) part.clear(*out.value);
    in.add(part, grad, false, own_weights, *out.value);
    if (in.score == Score::given) return;

    const Temporary grads = part.read(grad_scores);
    if (in.score == Score::gat) {
      add_gat_gradients(part, grads, *in.value, *in.source_vector, *out.value,
                        source_vector.of(part.share));
    } else if (in.score == Score::gatv2) {
      in.for_each_piece(part, *in.query, true, [&](const Piece& piece) {
        SPEEDGATE_KERNEL(gatv2_gradients)(
            {piece.messages, *in.value, in.source_vector->data, in.factor},
            rows_from(grads, piece.first), *out.value, nullptr, nullptr);
      });
    } else {
      part.clear(*out.key);
      in.add(part, *in.query, false, grads, *out.key);
    }
  }

  const Attention& in;
  const Operands& out;
  // If so, the first pass starts the values' gradient with that of the queries.
  bool query_is_value;
  Matrix grad, weights, grad_scores;
  std::optional<Matrix> grad_weights, transposed_projection;
  SharedSum source_vector, target_vector, projection;
};

// Every operand needs room for its gradient, except the dropout factors, the edge features and
// the edge scores. With given scores, the values need none either.
void check_gradients(const Attention& in, const Operands::Tensors& operands,
                     const Operands::Tensors& gradients) {
  constexpr size_t kScores = 5, kFeatures = 6, kDropout = 8;
  for (size_t i = 0; i < operands.size(); ++i) {
    const auto &operand = operands[i], &gradient = gradients[i];
    const bool is_optional =
        i == kScores || i == kFeatures || i == kDropout || in.score == Score::given;
    require(gradient ? operand && in.fits(*gradient, operand->rows, operand->columns)
                     : !operand || is_optional,
            "a gradient does not fit its operand");
    if (gradient) prefer_huge_pages(*gradient);
  }
}

// `weights` is what the forward pass wrote, and `grad_weights` its gradient, if it has one.
void backward(const Matrix& grad, const std::optional<Matrix>& grad_weights, const Matrix& weights,
              const Operands::Tensors& operands, const std::optional<Matrix>& transposed_projection,
              const EdgeTensors& edges, const EdgeTensors& reversal, Score score, int64_t heads,
              double factor, const Operands::Tensors& gradients, int threads) {
  const Attention in(operands, edges, score, heads, factor, grad, threads);
  const Edges reversed = Edges::between(grad, *in.value, reversal, {});
  const int64_t size = in.edges.size(), bytes = row_bytes(grad);
  require(reversed.size() == size && reversed.targets.kind == Ends::Kind::compressed,
          "the reversed edges do not fit");
  require(in.fits(weights, size, heads) && (!grad_weights || in.fits(*grad_weights, size, heads)),
          "the weights do not fit the edges");
  require(!in.projection || (transposed_projection &&
                             in.fits(*transposed_projection, grad.columns, in.projection->rows)),
          "the transposed projection does not fit");
  check_gradients(in, operands, gradients);

  Operands out(gradients);
  const bool query_is_value = !out.query && in.uses_query();
  if (query_is_value) out.query = out.value;
  const bool is_given = score == Score::given;
  const Temporary spare(grad, out.edge_scores || is_given ? 0 : size, heads);
  const int64_t shares = std::max(share_count(in.edges, bytes), share_count(reversed, bytes));
  const Backward pass{in,
                      out,
                      query_is_value,
                      grad,
                      weights,
                      out.edge_scores.value_or(spare),
                      grad_weights,
                      transposed_projection,
                      {out.source_vector, shares},
                      {out.target_vector, shares},
                      {out.projection, shares}};
  if (out.edge_scores || !is_given) {
    for_each_part(in.edges, bytes, threads, [&](const Part& part) { pass.by_target(part); });
  }
  if (out.value) {
    for_each_part(reversed, bytes, threads, [&](const Part& part) { pass.by_source(part); });
  }
  for (const auto* sum : {&pass.source_vector, &pass.target_vector, &pass.projection})
    sum->finish();
}

const Binding binding([](nanobind::module_& module) {
  module.def("attention_backward", &backward, WithoutGil());
});

}  // namespace
}  // namespace speedgate
