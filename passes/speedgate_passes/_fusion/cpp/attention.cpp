// Scaled dot-product attention and its gradient. It follows maths.h and panels.h.
//
// A thread copies one head's keys and values into panels, and then takes the queries a block at a
// time, so that their scores never leave the cache.

namespace {

constexpr int64 kQueries = 12 * kRows;
constexpr float kInfinity = __builtin_inff();

// Each tensor is batch x heads x tokens x width, with contiguous rows. A head of the keys and
// values serves `group` heads of the queries. The mask is optional, and is added to the scores.
struct Attention {
  Batch query, key, value, mask, output, log_sums;
  Batch grad_output, grad_query, grad_key, grad_value;  // For the gradient only.
  int64 batches, key_heads, group, queries, keys, width, is_causal;
  double scale;

  int64 panel_floats() const { return round_up(keys, kPanel) * round_up(width, kPanel); }
  // The extra vector keeps the rows of a block of scores from evicting each other.
  int64 score_row() const { return round_up(keys, kStep) + kStep; }
  int64 keys_seen_by(int64 query) const { return is_causal ? least(keys, query + 1) : keys; }

  Panels scaled_keys(float* room, int64 n, int64 head) const {
    const Panels panels(room, key(n, head).transposed(), width, keys);
    const V factor = splat<V>(scale);
    for (int64 i = 0; i < width * round_up(keys, kPanel); i += kStep) {
      write(room + i, read(room + i) * factor);
    }
    return panels;
  }

  // Scores `rows` queries from `top` on. Returns how many keys the last of them sees. Each row is
  // padded to that many, in whole vectors, with minus infinity.
  int64 score(Matrix scores, Panels scaled, int64 n, int64 head, int64 top, int64 rows) const {
    const int64 seen = keys_seen_by(top + rows - 1);
    multiply_block(scores, mask(n, head).from(top, 0), query(n, head).from(top, 0), scaled, rows,
                   width, seen);
    for (int64 r = 0; r < rows; ++r) {
      for (int64 c = keys_seen_by(top + r); c < round_up(seen, kStep); c += kStep) {
        write(&scores(r, c), splat<V>(-kInfinity));
      }
    }
    return seen;
  }

  // Calls work(batch, head of the keys, room) for each head.
  template <class Work>
  int each_head(int threads, int64 floats, Work work) const {
    const int64 tasks = batches * key_heads;
    return with_room(threads, floats, [&](int64 thread, int64 team, float* room) {
      for (int64 task = tasks * thread / team; task < tasks * (thread + 1) / team; ++task) {
        work(task / key_heads, task % key_heads, room);
      }
    });
  }
};

template <class T, class Combine>
INLINE float fold(T x, Combine combine) {
  if constexpr (sizeof(T) > 16) {
    union {
      T whole;
      Vector<float, kLanes<T> / 2> halves[2];
    } parts = {x};
    return fold(combine(parts.halves[0], parts.halves[1]), combine);
  } else {
    x = combine(x, T{x[2], x[3], x[0], x[1]});
    return combine(x, T{x[1], x[0], x[3], x[2]})[0];
  }
}

INLINE float sum_of(V x) {
  return fold(x, [](auto a, auto b) { return a + b; });
}

// As in torch, a row that is hidden whole gets weights of zero, and not NaN.
INLINE float largest_score(const float* row, int64 count) {
  V largest = read(row);
  for (int64 c = kStep; c < count; c += kStep) largest = fused::at_least(largest, read(row + c));
  const float found = fold(largest, [](auto a, auto b) { return fused::at_least(a, b); });
  return found == -kInfinity ? 0 : found;
}

void attend_block(const Attention& a, Matrix scores, Panels keys, Panels values, int64 n,
                  int64 head, int64 top, int64 rows) {
  const int64 seen = a.score(scores, keys, n, head, top, rows);
  float largest[kQueries + kStep], sums[kQueries + kStep] = {};
  for (int64 r = 0; r < rows; ++r) largest[r] = largest_score(&scores(r, 0), seen);
  for (int64 r = 0; r < rows; ++r) {
    V sum{};
    for (float *at = &scores(r, 0), *end = at + seen; at < end; at += kStep) {
      const V weight = fused::exp(read(at) - largest[r]);
      write(at, weight), sum += weight;
    }
    sums[r] = sum_of(sum) ?: 1;
  }
  const Matrix output = a.output(n, head).from(top, 0);
  multiply_block(output, {}, scores, values, rows, seen, a.width);
  for (int64 r = 0; r < rows; ++r) {
    const float factor = 1 / sums[r];
    for (int64 c = 0; c < a.width; c += kStep) {
      write(&output(r, c), read(&output(r, c), a.width - c) * factor, a.width - c);
    }
  }
  for (int64 r = 0; r < rows; r += kStep) write(sums + r, fused::log(read(sums + r)));
  for (int64 r = 0; r < rows; ++r) a.log_sums(n, head)(top + r, 0) = largest[r] + sums[r];
}

// Turns a row of scores into its weights, and the weights' gradients into the scores'.
INLINE void differentiate_row(const Attention& a, float* scores, float* grads, int64 seen, int64 n,
                              int64 head, int64 query) {
  const float *output = &a.output(n, head)(query, 0), *grad = &a.grad_output(n, head)(query, 0);
  V products{};
  for (int64 c = 0; c < a.width; c += kStep) {
    products += read(output + c, a.width - c) * read(grad + c, a.width - c);
  }
  const float mean = sum_of(products), log_sum = a.log_sums(n, head)(query, 0), scale = a.scale;
  for (int64 c = 0; c < seen; c += kStep) {
    const V weight = fused::exp(read(scores + c) - log_sum);
    write(scores + c, weight), write(grads + c, weight * (read(grads + c) - mean) * scale);
  }
}

}  // namespace

extern "C" int attend(const Attention& a, int threads) {
  const int64 size = a.panel_floats(), floats = 2 * size + kQueries * a.score_row();
  return a.each_head(threads, floats, [&](int64 n, int64 key_head, float* room) {
    const Panels keys = a.scaled_keys(room, n, key_head);
    const Panels values(room + size, a.value(n, key_head), a.keys, a.width);
    const Matrix scores = {room + 2 * size, a.score_row(), 1};
    for (int64 head = key_head * a.group; head < (key_head + 1) * a.group; ++head) {
      for (int64 top = 0; top < a.queries; top += kQueries) {
        attend_block(a, scores, keys, values, n, head, top, least(kQueries, a.queries - top));
      }
    }
  });
}

extern "C" int attend_backward(const Attention& a, int threads) {
  const int64 size = a.panel_floats(), block = kQueries * a.score_row();
  const int64 floats = 3 * size + 2 * block + kQueries * round_up(a.width, kPanel);
  return a.each_head(threads, floats, [&](int64 n, int64 key_head, float* room) {
    const Panels scaled = a.scaled_keys(room, n, key_head);
    const Panels values(room + size, a.value(n, key_head).transposed(), a.width, a.keys);
    const Panels keys(room + 2 * size, a.key(n, key_head), a.keys, a.width);
    const Matrix weights = {room + 3 * size, a.score_row(), 1}, grads = weights.from(kQueries, 0);
    const Matrix grad_key = a.grad_key(n, key_head), grad_value = a.grad_value(n, key_head);
    for (int64 r = 0; r < a.keys; ++r) {
      __builtin_memset(&grad_key(r, 0), 0, 4 * a.width);
      __builtin_memset(&grad_value(r, 0), 0, 4 * a.width);
    }
    for (int64 head = key_head * a.group; head < (key_head + 1) * a.group; ++head) {
      for (int64 top = 0; top < a.queries; top += kQueries) {
        const int64 rows = least(kQueries, a.queries - top);
        const int64 seen = a.score(weights, scaled, n, head, top, rows);
        const Matrix grad_output = a.grad_output(n, head).from(top, 0);
        multiply_block(grads, {}, grad_output, values, rows, a.width, seen);
        for (int64 r = 0; r < rows; ++r) {
          differentiate_row(a, &weights(r, 0), &grads(r, 0), seen, n, head, top + r);
        }
        multiply_block(a.grad_query(n, head).from(top, 0), {}, grads, keys, rows, seen, a.width);
        const auto accumulate = [&](Matrix total, Matrix left, Matrix right) {
          const Panels panels(grads.data + block, right, rows, a.width);
          multiply_block(total, total, left.transposed(), panels, seen, rows, a.width);
        };
        accumulate(grad_value, weights, grad_output);
        accumulate(grad_key, grads, a.query(n, head).from(top, 0));
      }
    }
  });
}
