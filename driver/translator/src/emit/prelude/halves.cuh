// Arithmetic on half and on vectors of it. The GPU computes two elements with one instruction. Those
// that name no rounding may be fused.
#define HALF_OPERATOR(Name, instruction)                                                \
  struct Name {                                                                         \
    static INLINE u16 apply(u16 a, u16 b) {                                             \
      asm(instruction ".f16 %0, %1, %2;" : "=h"(a) : "h"(a), "h"(b));                   \
      return a;                                                                         \
    }                                                                                   \
    static INLINE u32 apply(u32 a, u32 b) {                                             \
      asm(instruction ".f16x2 %0, %1, %2;" : "=r"(a) : "r"(a), "r"(b));                 \
      return a;                                                                         \
    }                                                                                   \
  };
HALF_OPERATOR(HalfSum, "add") HALF_OPERATOR(HalfDifference, "sub") HALF_OPERATOR(HalfProduct, "mul")

struct HalfFma {
  static INLINE u16 apply(u16 a, u16 b, u16 c) {
    asm("fma.rn.f16 %0, %1, %2, %3;" : "=h"(a) : "h"(a), "h"(b), "h"(c));
    return a;
  }
  static INLINE u32 apply(u32 a, u32 b, u32 c) {
    asm("fma.rn.f16x2 %0, %1, %2, %3;" : "=r"(a) : "r"(a), "r"(b), "r"(c));
    return a;
  }
};

template <u32 N> INLINE u32 pair_at(Vector<half, N> vector, u32 first) {
  u32 pair;
  asm("mov.b32 %0, {%1, %2};" : "=r"(pair) : "h"(vector.e[first].bits), "h"(vector.e[first + 1].bits));
  return pair;
}

template <class Op, class... Others> INLINE half packed(half first, Others... others) {
  return float16_from(Op::apply(first.bits, others.bits...));
}

template <class Op, u32 N, class... Others> INLINE Vector<half, N> packed(Vector<half, N> first, Others... others) {
#pragma unroll
  for (u32 i = 0; i + 1 < N; i += 2) {
    const u32 pair = Op::apply(pair_at(first, i), pair_at(others, i)...);
    asm("mov.b32 {%0, %1}, %2;" : "=h"(first.e[i].bits), "=h"(first.e[i + 1].bits) : "r"(pair));
  }
  if (N % 2) first.e[N - 1] = packed<Op>(first.e[N - 1], others.e[N - 1]...);
  return first;
}

