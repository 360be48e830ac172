// Elementary functions and activations on vectors of float or double. It follows vectors.h.
// The polynomials are weighted minimax fits, each good to a quarter of a unit in the last place.

namespace fused {

template <class V>
INLINE V polynomial(V, double constant) {
  return splat<V>(constant);
}

// The coefficients run from the constant term upwards.
template <class V, class... Rest>
INLINE V polynomial(V x, double constant, Rest... rest) {
  return fma(polynomial(x, rest...), x, splat<V>(constant));
}

template <class V>
constexpr int kFraction = kSingle<V> ? 23 : 52;
// Adding it rounds a small number to an integer, which then sits in the sum's lowest bits.
template <class V>
constexpr Element<V> kRounder = kSingle<V> ? 0x1.8p23 : 0x1.8p52;
// The first part of log(2) is short enough for its product with any exponent to be exact.
template <class V>
constexpr Element<V> kLog2High = 0x1.62e4p-1;
template <class V>
constexpr Element<V> kLog2Low = 1.42860682030941723212e-6;

// 2^n, from n + kRounder.
template <class V>
INLINE V power_of_two(V rounded) {
  return V((Bits<V>(rounded) << kFraction<V>)+Bits<V>(splat<V>(1)));
}

// Finds n and f with e^x = 2^n (1 + f). It returns f, and sets `rounded` to n + kRounder.
template <class V>
INLINE V reduce_exp(V x, V& rounded) {
  rounded = fma(x, splat<V>(1.4426950408889634), splat<V>(kRounder<V>));
  const V n = rounded - kRounder<V>;
  const V r = fma(n, splat<V>(-kLog2Low<V>), fma(n, splat<V>(-kLog2High<V>), x));
  V tail;
  if constexpr (kSingle<V>) {
    tail = polynomial(r, 0.49999997, 0.16666542, 0.041667204, 0.00836663, 0.0013882609);
  } else {
    tail = polynomial(r, 0.5000000000000006, 0.16666666666666605, 0.04166666666657363,
                      0.00833333333337941, 0.0013888888932432856, 0.00019841269742545546,
                      2.4801504327439977e-05, 2.755738517614857e-06, 2.7626391444646775e-07,
                      2.5061265923311447e-08);
  }
  return fma(tail, r * r, r);
}

template <class V>
INLINE V exp(V x) {
  const V limit = splat<V>(kSingle<V> ? 110 : 750);
  V rounded;
  const V f = reduce_exp(at_most(at_least(x, -limit), limit), rounded);
  const V n = rounded - kRounder<V>;
#ifdef __AVX512F__
  if constexpr (kSingle<V>)
    asm("vscalefps %2, %1, %0" : "=v"(x) : "v"(f + 1), "v"(n));
  else
    asm("vscalefpd %2, %1, %0" : "=v"(x) : "v"(f + 1), "v"(n));
  return x;
#else
  // 2^n is applied in two halves, so that results overflow and become subnormal where they should.
  const V half = fma(n, splat<V>(0.5), splat<V>(kRounder<V>));
  const V first = power_of_two(half);
  return fma(f, first, first) * power_of_two(rounded - (half - kRounder<V>));
#endif
}

template <class V>
INLINE V tanh(V x) {
  const V size = at_most(abs(x), splat<V>(kSingle<V> ? 10 : 20));
  V rounded;
  const V f = reduce_exp(size + size, rounded);
  const V scale = power_of_two(rounded);
  const V grown = fma(f, scale, scale - 1);
  return copysign(grown / (grown + 2), x);
}

template <class V>
INLINE V erf(V x) {
  const V size = abs(x), t = at_most(size, splat<V>(kSingle<V> ? 4 : 6)) - 1;
  V near, log_erfc;
  if constexpr (kSingle<V>) {
    near = polynomial(x * x, 0.12837917, -0.37612626, 0.112835996, -0.026854433, 0.0051895133,
                      -0.00080206455, 7.888465e-05);
    log_erfc = polynomial(t, -1.8496056, -2.6389656, -0.8431354, -0.041424517, 0.0097493725,
                          -0.0017136921, 0.00015425598);
  } else {
    near = polynomial(x * x, 0.12837916709551256, -0.3761263890318355, 0.11283791670945241,
                      -0.026866170643274206, 0.005223977607407347, -0.0008548325988948867,
                      0.00012055295298929564, -1.4924744264406683e-05, 1.6447512936862283e-06,
                      -1.62091409049227e-07, 1.3722830071343486e-08, -7.80092498815735e-10);
    log_erfc = polynomial(t, -1.8496055099332482, -2.638967514234781, -0.8431072563590843,
                          -0.04156109803260283, 0.010033825267471944, -0.0019779018315514074,
                          0.0002373192091090177, 2.6287789269554797e-05, -2.7180355440100262e-05,
                          9.64189227820192e-06, -2.0974907940839262e-06, 1.748756076197017e-07,
                          7.738183315282281e-08, -4.266220098006413e-08, 1.1747871028286815e-08,
                          -2.1128608074996007e-09, 2.495618409839535e-10, -1.7640873626263847e-11,
                          5.657967923433963e-13);
  }
  V rounded;
  const V f = reduce_exp(log_erfc, rounded), scale = power_of_two(rounded);
  return copysign(size < 1 ? fma(near, size, size) : 1 - fma(f, scale, scale), x);
}

template <class V>
INLINE V log(V x) {
  using B = Bits<V>;
  const B subnormal = x < splat<V>(kSingle<V> ? 0x1p-126 : 0x1p-1022);
  const B bits = B(subnormal ? x * splat<V>(0x1p60) : x);
  // x = 2^n (1 + f), where 1 + f is between the roots of a half and of two.
  const B exponent = (bits - B(splat<V>(0.7071067811865476))) >> kFraction<V>;
  const V f = V(bits - (exponent << kFraction<V>)) - 1;
  const V n = V(B(splat<V>(kRounder<V>)) + exponent - (subnormal & 60)) - kRounder<V>;
  // log(1 + f) = 2 atanh(s), arranged so that the leading term, f, is exact.
  const V s = f / (f + 2), z = s * s;
  V series;
  if constexpr (kSingle<V>) {
    series = polynomial(z, 0.66666776, 0.39977494, 0.2987294);
  } else {
    series = polynomial(z, 0.6666666666666735, 0.39999999999411723, 0.28571428743026694,
                        0.2222219850788283, 0.18183567747510046, 0.15313961699720607,
                        0.14796855611622184);
  }
  const V small = fma(fma(series, z, -f), s, n * kLog2Low<V>);
  const V finite = fma(n, splat<V>(kLog2High<V>), f + small);
  const V infinity = splat<V>(__builtin_inf());
  const V edge = x == 0 ? -infinity : x < 0 ? splat<V>(__builtin_nan("")) : x;
  return (x > 0) & (x < infinity) ? finite : edge;
}

template <class V>
INLINE V log1p(V x) {
  // The second term gives back what was lost in rounding the sum.
  const V sum = x + 1, plain = log(sum);
  const V mended = plain + (x - (sum - 1)) / sum;
  return sum == 1 ? x : abs(plain) < splat<V>(__builtin_inf()) ? mended : plain;
}

template <class V>
INLINE V sigmoid(V x) {
  return 1 / (1 + exp(-x));
}

template <class V>
INLINE V softplus(V x, V beta, V threshold) {
  return x * beta > threshold ? x : log1p(exp(x * beta)) / beta;
}

template <class V>
INLINE V softplus_backward(V grad, V x, V beta, V threshold) {
  const V grown = exp(x * beta);
  return x * beta > threshold ? grad : grad * grown / (grown + 1);
}

template <class V>
INLINE V silu_backward(V grad, V x) {
  const V gate = sigmoid(x);
  return grad * gate * (1 + x * (1 - gate));
}

// (1 + erf(x / sqrt(2))) / 2. That sum has only an absolute accuracy, which floats reach with one
// polynomial for the logarithm of the tail.
template <class V>
INLINE V normal_cdf(V x) {
  if constexpr (kSingle<V>) {
    const V size = at_most(abs(x), splat<V>(5.6));
    const V log2_tail = polynomial(size, -1.0, -1.1511117, -0.45913625, -0.052753005, 0.007477641,
                                   -0.00047952632, -3.6165555e-05, 6.4652386e-06);
    const V rounded = log2_tail + kRounder<V>, r = log2_tail - (rounded - kRounder<V>);
    const V fraction =
        polynomial(r, 1.0, 0.693147, 0.24022242, 0.055507336, 0.009671513, 0.0013264727);
    const V tail = size < 5.6f ? fraction * power_of_two(rounded) : V{};
    return x < 0 ? tail : 1 - tail;
  } else {
    return splat<V>(0.5) * (1 + erf(x * splat<V>(0.7071067811865476)));
  }
}

template <class V>
INLINE V gelu_erf(V x) {
  return x * normal_cdf(x);
}

template <class V>
INLINE V gelu_erf_backward(V grad, V x) {
  const V density = splat<V>(0.3989422804014327) * exp(x * x * splat<V>(-0.5));
  return grad * fma(x, density, normal_cdf(x));
}

template <class V>
INLINE V gelu_gate(V x) {
  return tanh(splat<V>(0.7978845608028654) * fma(x * x * x, splat<V>(0.044715), x));
}

template <class V>
INLINE V gelu_tanh(V x) {
  return x * splat<V>(0.5) * (1 + gelu_gate(x));
}

template <class V>
INLINE V gelu_tanh_backward(V grad, V x) {
  const V gate = gelu_gate(x), half = splat<V>(0.5);
  const V slope = splat<V>(0.7978845608028654) * fma(x * x, splat<V>(3 * 0.044715), splat<V>(1));
  return grad * (half * (1 + gate) + half * x * (1 - gate * gate) * slope);
}

template <class V>
INLINE V relu6(V x) {
  return at_most(at_least(x, V{}), splat<V>(6));
}

template <class V>
INLINE V hardswish_backward(V grad, V x) {
  return x <= -3 ? V{} : x >= 3 ? grad : grad * (x / 3 + 0.5f);
}

template <class V>
INLINE V lerp(V start, V end, V weight) {
  const Bits<V> early = abs(weight) < splat<V>(0.5);
  return fma(early ? weight : weight - 1, end - start, early ? start : end);
}

// Calls a routine that takes full vectors of the machine. Half a vector of floats goes as doubles.
template <class V, class... Operands>
INLINE V call_routine(void* single, void* twice, Operands... operands) {
  if constexpr (sizeof(V) < kVectorBytes) {
    using Wide = Vector<double, kLanes<V>>;
    return convert<V>(call_routine<Wide>(single, twice, convert<Wide>(operands)...));
  } else {
    return reinterpret_cast<V (*)(Operands...)>(kSingle<V> ? single : twice)(operands...);
  }
}

}  // namespace fused
