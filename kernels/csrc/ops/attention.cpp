// The forward pass of attention: scores, their softmax over each target's edges, and the sum.
#include "attention.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/tuple.h>

#include "binding.h"
#include "huge_pages.h"

namespace speedgate {
namespace {

Temporary scores_of(const Attention& in, const Part& part) {
  if (in.score == Score::given) return part.read(*in.edge_scores);
  if (in.score == Score::gat) {
    auto scores = in.gat_sums(part);
    scale_by_leaky_relu(scores, scores, in.factor);
    return scores;
  }
  if (in.score == Score::dot) {
    auto scores = in.dot(part, *in.key, true, *in.query);
    update_items(scores, scores, [scale = in.factor]<class F>(F dot, F) { return dot * F(scale); });
    return scores;
  }
  Temporary scores(*in.value, part.pairs.size, in.heads);
  in.for_each_piece(part, *in.value, true, [&](const Piece& piece) {
    SPEEDGATE_KERNEL(gatv2_scores)({piece.messages, *in.query, in.source_vector->data, in.factor},
                                   rows_from(scores, piece.first));
  });
  return scores;
}

// `weights` receives the softmax, before dropout. Given scores leave it alone.
void attention(const Operands::Tensors& operands, const EdgeTensors& edges, Score score,
               int64_t heads, double factor, const Matrix& out, const Matrix& weights,
               int threads) {
  const Attention in(operands, edges, score, heads, factor, out, threads);
  require(score == Score::given || in.fits(weights, in.edges.size(), heads),
          "the weights do not fit the edges");
  prefer_huge_pages(out);
  prefer_huge_pages(weights);
  for_each_part(in.edges, row_bytes(out), threads, [&](const Part& part) {
    const Temporary scores = scores_of(in, part);
    if (score != Score::given) {
      SPEEDGATE_KERNEL(softmax_rows)(part.groups, scores);
      part.write(scores, weights);
    }
    in.drop(part, scores);
    part.clear(out);
    in.add(part, *in.value, score == Score::dot, scores, out);
  });
}

const Binding binding([](nanobind::module_& module) {
  nanobind::enum_<Score>(module, "Score")
      .value("given", Score::given)
      .value("gat", Score::gat)
      .value("gatv2", Score::gatv2)
      .value("dot", Score::dot);
  module.def("attention", &attention, WithoutGil());
});

}  // namespace
}  // namespace speedgate
