// OpenCL's integer functions, and helpers for SPIR-V's bit instructions. T is a signed type for the
// signed variant of a function.
template <class T> constexpr u32 width = 8 * sizeof(T);

template <u32 BITS> INLINE i64 sign_extend(u64 value) { return i64(value << (64 - BITS)) >> (64 - BITS); }

// Returns the remainder with the sign of the divisor, as OpSMod does.
template <class T> INLINE T modulo(T a, T b) {
  const T rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T> INLINE T bits_at(T value, u32 at, u32 count) {
  return count == 0 ? 0 : T(u64(value) << (64 - at - count)) >> (64 - count);
}

INLINE u64 with_bits(u64 value, u64 field, u32 at, u32 count) {
  const u64 mask = count == 0 ? 0 : ~0ull >> (64 - count) << at;
  return value & ~mask | (count == 0 ? 0 : field << at) & mask;
}

template <class T> INLINE T cl_min(T a, T b) { return b < a ? b : a; }
template <class T> INLINE T cl_max(T a, T b) { return a < b ? b : a; }
template <class T> INLINE T cl_clamp(T x, T low, T high) { return cl_min(cl_max(x, low), high); }
template <class T> INLINE Bits<T> cl_abs(T x) { return x < 0 ? 0 - Bits<T>(x) : x; }
template <class T> INLINE Bits<T> cl_abs_diff(T a, T b) { return Bits<T>(cl_max(a, b)) - Bits<T>(cl_min(a, b)); }
template <class T> INLINE T cl_add_sat(T a, T b) { return saturated<T>(__int128(a) + b); }
template <class T> INLINE T cl_sub_sat(T a, T b) { return saturated<T>(__int128(a) - b); }
template <class T> INLINE T cl_hadd(T a, T b) { return (a >> 1) + (b >> 1) + (a & b & 1); }
template <class T> INLINE T cl_rhadd(T a, T b) { return (a >> 1) + (b >> 1) + ((a | b) & 1); }
template <class T> INLINE u32 cl_popcount(T x) { return sizeof(T) == 8 ? __popcll(x) : __popc(x); }
template <class T> INLINE u32 cl_clz(T x) { return sizeof(T) == 8 ? __clzll(x) : __clz(x) + width<T> - 32; }
template <class T> INLINE u32 cl_ctz(T x) { return x == 0 ? width<T> : __ffsll(x) - 1; }
template <class T> INLINE T cl_mul24(T a, T b) { return u32(a) * u32(b); }
template <class T> INLINE T cl_mad24(T a, T b, T c) { return u32(a) * u32(b) + u32(c); }
template <class T> INLINE u64 cl_upsample(T high, T low) { return u64(high) << width<T> | Bits<T>(low); }

template <class T> INLINE T cl_mul_hi(T a, T b) {
  if constexpr (sizeof(T) < 8) return (u64(a) * u64(b)) >> width<T>;
  else if constexpr (is_signed<T>) return __mul64hi(a, b);
  else return __umul64hi(a, b);
}

template <class T> INLINE T cl_mad_hi(T a, T b, T c) { return Bits<T>(cl_mul_hi(a, b)) + Bits<T>(c); }

template <class T> INLINE T cl_mad_sat(T a, T b, T c) {
  if constexpr (same<T, u64>)
    if (__umul64hi(a, b) != 0) return highest<T>;
  return saturated<T>(__int128(a) * b + c);
}

// LLVM's funnel shifts, which shift `high` and `low` as the two halves of one number.
template <class T> INLINE T cl_fshl(T high, T low, T by) {
  by %= width<T>;
  return by == 0 ? high : T(u64(high) << by) | low >> (width<T> - by);
}
template <class T> INLINE T cl_fshr(T high, T low, T by) {
  return by % width<T> == 0 ? low : cl_fshl(high, low, T(0 - by));
}
template <class T> INLINE T cl_rotate(T x, T by) { return cl_fshl(x, x, by); }

template <class T> INLINE i32 cl_compare(T a, T b) { return (a > b) - (a < b); }
template <class T> INLINE T cl_bitreverse(T x) { return __brevll(x) >> (64 - width<T>); }

template <class T> INLINE T cl_bswap(T x) {
  const u64 swapped = u64(__byte_perm(u32(x), 0, 0x0123)) << 32 | __byte_perm(u64(x) >> 32, 0, 0x0123);
  return swapped >> (64 - width<T>);
}

template <class T> INLINE T cl_bitselect(T no, T yes, T choice) {
  const Bits<T> mask = as<Bits<T>>(choice);
  return as<T>(Bits<T>(as<Bits<T>>(no) & ~mask | as<Bits<T>>(yes) & mask));
}

template <class T, u32 N> INLINE T cl_shuffle(Vector<T, N> from, u64 pick) { return extract_element(from, pick % N); }
template <class T, u32 N> INLINE T cl_shuffle(Vector<T, N> low, Vector<T, N> high, u64 pick) {
  return extract_element(pick & N ? high : low, pick % N);
}

