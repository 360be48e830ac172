// The loops of attention, in float32 or float64. See kernels.h on linkage.
//
// A node's row holds its heads side by side. Scores and weights have a row for each edge, and a
// column for each head.
#pragma once

#include "simd/kernels.h"

namespace speedgate {

// What some edges carry: edge i has row sources[i] of `x`, plus row i of `extra` if that is there.
struct Messages {
  Matrix x;
  Pairs pairs;
  const void* extra = nullptr;
};

// Each score becomes the dot product of the message with the target's row of `other`.
template <Isa>
void dot_heads(const Messages& messages, const Matrix& other, const Matrix& scores);

// Adds each message, times its weights, to the target's row of `out`.
template <Isa>
void add_heads(const Messages& messages, const Matrix& weights, const Matrix& out);

// GATv2's score: the dot product of `vector` with leaky_relu(message + the target's row of
// `other`).
struct Gatv2 {
  Messages messages;
  Matrix other;
  const void* vector;
  double slope;
};

template <Isa>
void gatv2_scores(const Gatv2& inputs, const Matrix& scores);

// Adds to the gradients of `other` and of the vector, and writes that of the extra rows. The last
// two may be null.
template <Isa>
void gatv2_gradients(const Gatv2& inputs, const Matrix& grad_scores, const Matrix& grad_other,
                     void* grad_vector, void* grad_extra);

// How many items past its end softmax_rows may use of `scores`.
constexpr int64_t kSoftmaxPadding = 64;

// Turns scores into weights, in place: the softmax of each column, within each group's rows.
template <Isa>
void softmax_rows(const Groups& groups, const Matrix& scores);

// Turns the gradient of those weights into that of the scores, in place.
template <Isa>
void softmax_gradient_rows(const Groups& groups, const Matrix& weights, const Matrix& grad);

}  // namespace speedgate
