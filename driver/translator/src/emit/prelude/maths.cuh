// OpenCL's floating-point functions, written to meet its error bounds. T is float or double: the
// caller converts a half to float, except where a comment says otherwise. A function with a second
// result stores it in element `index` of the vector that `out` points to.
#define SAME_1(name) template <class T> INLINE T cl_##name(T x) { return name(x); }
#define SAME_2(name) template <class T> INLINE T cl_##name(T x, T y) { return name(x, y); }
#define PAIR_1(name) \
  INLINE float cl_##name(float x) { return name##f(x); } \
  INLINE double cl_##name(double x) { return name(x); }
SAME_1(acos) SAME_1(acosh) SAME_1(asin) SAME_1(asinh) SAME_1(atan) SAME_1(atanh) SAME_1(cbrt)
SAME_1(ceil) SAME_1(cos) SAME_1(cosh) SAME_1(erf) SAME_1(erfc) SAME_1(exp) SAME_1(exp2)
SAME_1(expm1) SAME_1(fabs) SAME_1(floor) SAME_1(lgamma) SAME_1(log) SAME_1(log2) SAME_1(log10)
SAME_1(log1p) SAME_1(logb) SAME_1(rint) SAME_1(round) SAME_1(sin) SAME_1(sinh) SAME_1(sqrt)
SAME_1(tan) SAME_1(tanh) SAME_1(tgamma) SAME_1(trunc)
SAME_2(atan2) SAME_2(copysign) SAME_2(fdim) SAME_2(fmax) SAME_2(fmin) SAME_2(fmod) SAME_2(hypot)
SAME_2(nextafter) SAME_2(pow) SAME_2(remainder)
PAIR_1(cospi) PAIR_1(sinpi) PAIR_1(exp10) PAIR_1(rsqrt)

constexpr double PI = 3.14159265358979323846;
#define NOT_A_NUMBER float32_from(0x7FC00000)

// Multiplies with an intrinsic that NVRTC never fuses with an addition.
template <class T> INLINE T rounded_product(T x, T y) {
  if constexpr (same<T, double>) return __dmul_rn(x, y);
  else return T(__fmul_rn(x, y));
}

template <class T> INLINE T float_modulo(T x, T y) {
  const T rest = fmod(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

// For these two functions, T may also be half.
template <class T> INLINE bool has_sign_bit(T x) { return as<Bits<T>>(x) >> (width<T> - 1); }
template <class T> INLINE bool is_normal(T x) {
  const double least = sizeof(T) == 2 ? 0x1p-14 : sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022;
  return isfinite(widen(x)) && fabs(widen(x)) >= decltype(widen(x))(least);
}

template <class T> INLINE T cl_acospi(T x) { return acos(double(x)) / PI; }
template <class T> INLINE T cl_asinpi(T x) { return asin(double(x)) / PI; }
template <class T> INLINE T cl_atanpi(T x) { return atan(double(x)) / PI; }
template <class T> INLINE T cl_atan2pi(T y, T x) { return atan2(double(y), double(x)) / PI; }
template <class T> INLINE T cl_tanpi(T x) { return sinpi(double(x)) / cospi(double(x)); }
template <class T> INLINE T cl_fma(T x, T y, T z) { return fma(x, y, z); }
template <class T> INLINE T cl_mad(T x, T y, T z) { return fma(x, y, z); }
template <class T> INLINE T cl_ldexp(T x, i32 n) { return ldexp(x, n); }
template <class T> INLINE i32 cl_ilogb(T x) { return x != x ? highest<i32> : ilogb(x); }
template <class T> INLINE T cl_maxmag(T x, T y) { return fabs(x) > fabs(y) ? x : fabs(y) > fabs(x) ? y : fmax(x, y); }
template <class T> INLINE T cl_minmag(T x, T y) { return fabs(x) < fabs(y) ? x : fabs(y) < fabs(x) ? y : fmin(x, y); }

template <class T> INLINE T cl_pown(T x, i32 n) {
  // Up to here, the rounding errors of the products stay below OpenCL's bound.
  if (n >= 0 && n <= 8) {
    const T square = x * x, fourth = square * square;
    return n == 8 ? fourth * fourth : (n & 1 ? x : 1) * (n & 2 ? square : 1) * (n & 4 ? fourth : 1);
  }
  return n == i64(T(n)) ? pow(x, T(n)) : T(pow(double(x), double(n)));
}

INLINE half cl_nextafter(half x, half y) {
  if (x != x || y != y) return half(NOT_A_NUMBER);
  if (x == y) return y;
  if (x == 0.0f) return float16_from(y.bits & 0x8000 | 1);
  return float16_from(x.bits + ((x < y) == (x > 0.0f) ? 1 : -1));
}

template <class T> INLINE T cl_powr(T x, T y) {
  const bool has_no_limit = y == 0 && (x == 0 || isinf(x)) || x == 1 && isinf(y);
  return x < 0 || x != x || y != y || has_no_limit ? T(NOT_A_NUMBER) : pow(fabs(x), y);
}

template <class T> INLINE T cl_rootn(T x, i32 n) {
  if (n == 0 || x < 0 && n % 2 == 0) return NOT_A_NUMBER;
  const double magnitude = fabs(double(x)), power = 1.0 / n;
  double root = pow(magnitude, power);
  // `power` has a rounding error, which the result magnifies by log(x), so this corrects for it.
  if (root != 0 && isfinite(root)) root = fma(root, log(magnitude) * (fma(-power, double(n), 1.0) / n), root);
  return n % 2 ? copysign(root, double(x)) : root;
}

// For these three functions, T may also be half.
template <class T> INLINE T cl_fract(T x, ptr out, u32 index) {
  const auto whole = floor(widen(x));
  ((T *)out)[index] = T(whole);
  if (x != x || widen(x) == 0) return x;
  if (isinf(widen(x))) return T(copysign(decltype(whole)(0), whole));
  const T below_one = as<T>(Bits<T>(as<Bits<T>>(T(1.0f)) - 1));
  return T(fmin(widen(x) - whole, widen(below_one)));
}

template <class T> INLINE T cl_modf(T x, ptr out, u32 index) {
  decltype(widen(x)) whole, fraction = modf(widen(x), &whole);
  ((T *)out)[index] = T(whole);
  return T(fraction);
}

template <class T> INLINE T cl_sincos(T x, ptr out, u32 index) {
  ((T *)out)[index] = T(cos(widen(x)));
  return T(sin(widen(x)));
}

template <class T> INLINE T cl_frexp(T x, ptr out, u32 index) { return frexp(x, (i32 *)out + index); }

template <class T> INLINE T cl_lgamma_r(T x, ptr out, u32 index) {
  const bool is_pole = x <= 0 && x == floor(x);
  ((i32 *)out)[index] = is_pole ? 0 : x < 0 && fmod(floor(x), T(2)) != 0 ? -1 : 1;
  return lgamma(x);
}

// OpenCL requires the lowest seven bits of the quotient, but CUDA's remquo guarantees only three.
template <class T> INLINE T cl_remquo(T x, T y, ptr out, u32 index) {
  const T part = fmod(fabs(x), 128 * fabs(y));
  const T whole = rint(part / fabs(y) - remainder(part, y) / fabs(y));
  const i32 bits = isfinite(whole) ? i32(whole) % 128 : 0;
  ((i32 *)out)[index] = has_sign_bit(x) != has_sign_bit(y) ? -bits : bits;
  return remainder(x, y);
}

template <class T> INLINE T cl_divide(T x, T y) { return x / y; }
template <class T> INLINE T cl_recip(T x) { return 1 / x; }

// The GPU has fast approximations only for float, so the double variants call the exact functions.
#define NATIVE_1(name, fast) \
  INLINE float cl_native_##name(float x) { return fast; } \
  INLINE double cl_native_##name(double x) { return cl_##name(x); }
#define NATIVE_2(name, fast) \
  INLINE float cl_native_##name(float x, float y) { return fast; } \
  INLINE double cl_native_##name(double x, double y) { return cl_##name(x, y); }
NATIVE_1(cos, __cosf(x)) NATIVE_1(sin, __sinf(x)) NATIVE_1(tan, __tanf(x))
NATIVE_1(exp, __expf(x)) NATIVE_1(exp2, exp2f(x)) NATIVE_1(exp10, __exp10f(x))
NATIVE_1(log, __logf(x)) NATIVE_1(log2, __log2f(x)) NATIVE_1(log10, __log10f(x))
NATIVE_1(recip, __fdividef(1, x)) NATIVE_1(rsqrt, rsqrtf(x)) NATIVE_1(sqrt, sqrtf(x))
NATIVE_2(divide, __fdividef(x, y)) NATIVE_2(powr, __powf(x, y))

template <class T> INLINE T cl_fclamp(T x, T low, T high) { return fmin(fmax(x, low), high); }
template <class T> INLINE T cl_fmax_common(T x, T y) { return fmax(x, y); }
template <class T> INLINE T cl_fmin_common(T x, T y) { return fmin(x, y); }
template <class T> INLINE T cl_degrees(T x) { return x * T(180 / PI); }
template <class T> INLINE T cl_radians(T x) { return x * T(PI / 180); }
template <class T> INLINE T cl_mix(T x, T y, T share) { return fma(y - x, share, x); }
template <class T> INLINE T cl_step(T edge, T x) { return x < edge ? 0 : 1; }
template <class T> INLINE T cl_sign(T x) { return x > 0 ? 1 : x < 0 ? -1 : x == 0 ? x : 0; }
template <class T> INLINE T cl_smoothstep(T low, T high, T x) {
  const T t = cl_fclamp((x - low) / (high - low), T(0), T(1));
  return t * t * (3 - 2 * t);
}

// OpenCL's geometric functions, for scalars and vectors of half, float or double.
template <class T> INLINE auto cl_length(T x) { return fabs(widen(x)); }
template <class T> INLINE auto cl_distance(T x, T y) { return fabs(x - y); }
template <class T> INLINE auto cl_normalize(T x) { return x != x ? widen(x) : cl_sign(widen(x)); }

template <class T, u32 N> INLINE auto cl_length(Vector<T, N> x) {
  decltype(widen(x.e[0])) sum = 0, scaled = 0;
  for (u32 i = 0; i < N; ++i) sum += x.e[i] * x.e[i];
  if (sum > 0x1p-100f && isfinite(sum) || sum != sum) return sqrt(sum);
  for (u32 i = 0; i < N; ++i) scaled = hypot(scaled, widen(x.e[i]));
  return scaled;
}

template <class T, u32 N> INLINE auto cl_distance(Vector<T, N> x, Vector<T, N> y) {
  Vector<decltype(widen(x.e[0])), N> gap;
  for (u32 i = 0; i < N; ++i) gap.e[i] = x.e[i] - y.e[i];
  return cl_length(gap);
}

template <class T, u32 N> INLINE Vector<T, N> cl_normalize(Vector<T, N> x) {
  auto length = cl_length(x);
  if (isinf(length)) {
    // If any element is infinite, OpenCL counts those as 1 or -1 and the others as 0. Otherwise the
    // length has only overflowed, and scaling the vector down cures that.
    bool has_infinity = false;
    for (u32 i = 0; i < N; ++i) has_infinity |= isinf(widen(x.e[i]));
    for (u32 i = 0; i < N; ++i)
      x.e[i] = T(!has_infinity ? x.e[i] * 0.25f : isinf(widen(x.e[i])) ? cl_sign(widen(x.e[i])) : x.e[i] * 0.0f);
    length = cl_length(x);
  }
  if (length != 0)
    for (u32 i = 0; i < N; ++i) x.e[i] = T(x.e[i] / length);
  return x;
}

template <class T, u32 N> INLINE Vector<T, N> cl_cross(Vector<T, N> x, Vector<T, N> y) {
  Vector<T, N> product{};
  for (u32 i = 0; i < 3; ++i) {
    const u32 j = (i + 1) % 3, k = (i + 2) % 3;
    product.e[i] = T(x.e[j] * y.e[k] - x.e[k] * y.e[j]);
  }
  return product;
}

