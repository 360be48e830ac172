// Vector primitives for generated loops. Nothing is included: one standard header would take longer
// to compile than a whole kernel.

#define INLINE static inline __attribute__((always_inline))

using int64 = __INT64_TYPE__;

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#define ROUND "vrndscale"
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#define ROUND "vround"
#else
constexpr int kVectorBytes = 16;
#endif

INLINE int64 least(int64 a, int64 b) { return a < b ? a : b; }
INLINE int64 most(int64 a, int64 b) { return a > b ? a : b; }

template <class S, int N>
struct VectorOf {
  typedef S type __attribute__((vector_size(sizeof(S) * N)));
};
template <class S, int N>
using Vector = typename VectorOf<S, N>::type;

template <class S>
S element_of(S);
template <class V>
using Element = decltype(element_of(V{}[0]));
// Signed integers as wide as V's lanes. A comparison sets each to -1 or 0.
template <class V>
using Bits = decltype(V{} < V{});
template <class V>
constexpr int kLanes = sizeof(V) / sizeof(Element<V>);
template <class V>
constexpr bool kSingle = sizeof(Element<V>) == 4;

// Subtracting keeps the sign of a negative zero, which adding would lose.
template <class V, class S>
INLINE V splat(S value) {
  return Element<V>(value) - V{};
}

template <class To, class From>
INLINE To convert(From x) {
  return __builtin_convertvector(x, To);
}

template <class V>
INLINE V load(const char* row, int64 column) {
  V x;
  __builtin_memcpy(&x, row + column * sizeof(Element<V>), sizeof x);
  return x;
}

template <class V>
INLINE void store(char* row, int64 column, V x) {
  __builtin_memcpy(row + column * sizeof(Element<V>), &x, sizeof x);
}

// x, with its first `count` lanes taken from `other`.
template <class V>
INLINE V replace_first(V x, int64 count, V other) {
  static const Element<Bits<V>> lanes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load<Bits<V>>(reinterpret_cast<const char*>(lanes), 0) < splat<Bits<V>>(count) ? other : x;
}

// Leaves the first `kept` lanes in memory as they are. A loop that writes over its input would get
// those lanes wrong if it computed them a second time.
template <class V>
INLINE void store_after(char* row, int64 column, V x, int64 kept) {
  store(row, column, kept ? replace_first(x, kept, load<V>(row, column)) : x);
}

// A bool is a byte in memory, and a mask as wide as the loop's widest lane in registers.
template <class M>
INLINE M load_mask(const char* row, int64 column) {
  using Bytes = Vector<unsigned char, kLanes<M>>;
#ifdef __AVX2__
  M wide;
  const auto* bytes = reinterpret_cast<const char (*)[sizeof(Bytes)]>(row + column);
  if constexpr (kSingle<M>)
    asm("vpmovzxbd %1, %0" : "=v"(wide) : "m"(*bytes));
  else
    asm("vpmovzxbq %1, %0" : "=v"(wide) : "m"(*bytes));
  return wide > 0;
#else
  return convert<M>(load<Bytes>(row, column)) > 0;
#endif
}

template <class M>
INLINE void store_mask(char* row, int64 column, M mask) {
#if defined(__AVX512F__)
  auto* bytes = reinterpret_cast<char (*)[kLanes<M>]>(row + column);
  if constexpr (kSingle<M>)
    asm("vpmovdb %1, %0" : "=m"(*bytes) : "v"(mask & 1));
  else
    asm("vpmovqb %1, %0" : "=m"(*bytes) : "v"(mask & 1));
#elif defined(__AVX2__)
  // One bit for each lane; the product then copies them to every byte, which keeps its own.
  unsigned bits;
  if constexpr (kSingle<M>)
    asm("vmovmskps %1, %0" : "=r"(bits) : "v"(mask));
  else
    asm("vmovmskpd %1, %0" : "=r"(bits) : "v"(mask));
  const unsigned long long own = bits * 0x0101010101010101ULL & 0x8040201008040201ULL;
  const unsigned long long bytes = (own + 0x7f7f7f7f7f7f7f7fULL) >> 7 & 0x0101010101010101ULL;
  __builtin_memcpy(row + column, &bytes, kLanes<M>);
#else
  store(row, column, convert<Vector<unsigned char, kLanes<M>>>(mask & 1));
#endif
}

template <class M, class V>
INLINE V select(M mask, V yes, V no) {
  const auto bits = convert<Bits<V>>(mask);
  return V((bits & Bits<V>(yes)) | (~bits & Bits<V>(no)));
}

#define EACH_LANE(V, expression)                              \
  V result{};                                                 \
  for (int i = 0; i < kLanes<V>; ++i) result[i] = expression; \
  return result

#ifdef __AVX2__
#define UNARY(name, instruction, operands)                \
  template <class V>                                      \
  INLINE V name(V x) {                                    \
    if constexpr (kSingle<V>)                             \
      asm(instruction "ps " operands : "=v"(x) : "v"(x)); \
    else                                                  \
      asm(instruction "pd " operands : "=v"(x) : "v"(x)); \
    return x;                                             \
  }
#else
#define UNARY(name, instruction, operands)                                         \
  template <class V>                                                               \
  INLINE V name(V x) {                                                             \
    EACH_LANE(V, kSingle<V> ? __builtin_##name##f(x[i]) : __builtin_##name(x[i])); \
  }
#endif

namespace fused {

UNARY(sqrt, "vsqrt", "%1, %0")
UNARY(nearbyint, ROUND, "$8, %1, %0")
UNARY(floor, ROUND, "$9, %1, %0")
UNARY(ceil, ROUND, "$10, %1, %0")
UNARY(trunc, ROUND, "$11, %1, %0")

template <class V>
constexpr bool kFloating = Element<V>(0.5) != 0;

// a * b + c. The compiler may not contract on its own, since eager rounds after every operator.
template <class V>
INLINE V fma(V a, V b, V c) {
#ifdef __AVX2__
  if constexpr (kFloating<V>) {
    if constexpr (kSingle<V>)
      asm("vfmadd213ps %2, %1, %0" : "+v"(a) : "v"(b), "vm"(c));
    else
      asm("vfmadd213pd %2, %1, %0" : "+v"(a) : "v"(b), "vm"(c));
    return a;
  }
#endif
  return a * b + c;
}

template <class V>
INLINE V abs(V x) {
  if constexpr (kFloating<V>)
    return V(Bits<V>(x) & ~Bits<V>(-V{}));
  else
    return x < 0 ? -x : x;
}

template <class V>
INLINE V copysign(V x, V sign) {
  return V(Bits<V>(abs(x)) | (Bits<V>(sign) & Bits<V>(-V{})));
}

// These two return x if it equals the bound, or if either is a NaN.
template <class V>
INLINE V at_least(V x, V bound) {
#ifdef __AVX2__
  if constexpr (kFloating<V>) {
    if constexpr (kSingle<V>)
      asm("vmaxps %2, %1, %0" : "=v"(x) : "v"(bound), "v"(x));
    else
      asm("vmaxpd %2, %1, %0" : "=v"(x) : "v"(bound), "v"(x));
    return x;
  }
#endif
  return x < bound ? bound : x;
}

template <class V>
INLINE V at_most(V x, V bound) {
#ifdef __AVX2__
  if constexpr (kFloating<V>) {
    if constexpr (kSingle<V>)
      asm("vminps %2, %1, %0" : "=v"(x) : "v"(bound), "v"(x));
    else
      asm("vminpd %2, %1, %0" : "=v"(x) : "v"(bound), "v"(x));
    return x;
  }
#endif
  return x > bound ? bound : x;
}

template <class V>
INLINE V maximum(V a, V b) {
  return b != b ? b : at_least(a, b);
}

template <class V>
INLINE V minimum(V a, V b) {
  return b != b ? b : at_most(a, b);
}

}  // namespace fused
