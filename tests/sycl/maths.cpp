// Every built-in function on numbers, against the host's value. Errors may be as large as OpenCL's
// full profile allows, to which SYCL refers.
#include "cases.hpp"

#include <cmath>
#include <cstring>
#include <limits>
#include <random>

using sycl::half;
using Real = long double;
constexpr Real PI = 3.141592653589793238462643383279502884L;
constexpr int SAMPLES = 1024;

// The range of a function's first argument. The second is always `any`, unless this says otherwise.
enum Domain { any, unit, small, positive, both_small };

static Real sin_pi(Real x) {
  const Real turn = remainderl(x, 2);
  return sinl(PI * (fabsl(turn) > 0.5L ? copysignl(1, turn) - turn : turn));
}
static Real cos_pi(Real x) { return sinl(PI * (0.5L - fabsl(remainderl(x, 2)))); }
static Real tan_pi(Real x) { return sin_pi(x) / cos_pi(x); }
static Real root(Real x, int n) {
  if (n == 0 || (x < 0 && n % 2 == 0)) return NAN;
  const Real magnitude = powl(fabsl(x), 1.0L / n);
  return n % 2 ? copysignl(magnitude, x) : magnitude;
}
static Real by_magnitude(Real x, Real y, bool larger) {
  if (fabsl(x) > fabsl(y)) return larger ? x : y;
  if (fabsl(y) > fabsl(x)) return larger ? y : x;
  return larger ? fmaxl(x, y) : fminl(x, y);
}
// Its sign and seven lowest bits.
static Real quotient(Real x, Real y) {
  const Real rest = fmodl(fabsl(x), 256 * fabsl(y));
  const Real whole = rintl((rest - remainderl(rest, y)) / fabsl(y));
  return std::isfinite(whole) ? copysignl(fmodl(whole, 128), x * y) : NAN;
}
template <class T> static Real below_one() { return 1 - Real(std::numeric_limits<T>::epsilon()) / 2; }
template <class T> static Real fraction(Real x) {
  return std::isnan(x) ? x : std::isinf(x) ? 0 : fminl(x - floorl(x), below_one<T>());
}

template <class T> auto into(T &place) {
  return sycl::address_space_cast<sycl::access::address_space::private_space, sycl::access::decorated::yes>(&place);
}

// Name, domain, allowed error in ULPs for float or double and for half, device value, host value.
// `part` and `count` receive a function's second result.
#define ONE(F, name, domain, error, half_error) F(name, domain, error, half_error, sycl::name(x), name##l(x))
#define TWO(F, name, domain, error, half_error) F(name, domain, error, half_error, sycl::name(x, y), name##l(x, y))
#define FUNCTIONS(F)                                                                                  \
  F(add, any, 0.5, 0.5, x + y, x + y)                                                                 \
  F(subtract, any, 0.5, 0.5, x - y, x - y)                                                            \
  F(multiply, any, 0.5, 0.5, x * y, x * y)                                                            \
  F(divide, any, 2.5, 1, x / y, x / y)                                                                \
  ONE(F, acos, unit, 4, 2) ONE(F, acosh, positive, 4, 2) ONE(F, asin, unit, 4, 2)                     \
  ONE(F, asinh, any, 4, 2) ONE(F, atan, any, 5, 2) ONE(F, atanh, unit, 5, 2)                          \
  TWO(F, atan2, any, 6, 2) ONE(F, cbrt, any, 2, 2) ONE(F, ceil, any, 0, 0)                            \
  TWO(F, copysign, both_small, 0, 0) ONE(F, cos, any, 4, 2) ONE(F, cosh, small, 4, 2)                 \
  ONE(F, erf, small, 16, 4) ONE(F, erfc, small, 16, 4) ONE(F, exp, small, 3, 2)                       \
  ONE(F, exp2, small, 3, 2) ONE(F, exp10, small, 3, 2) ONE(F, expm1, small, 3, 2)                     \
  ONE(F, fabs, any, 0, 0) TWO(F, fdim, any, 0.5, 0.5) ONE(F, floor, any, 0, 0)                        \
  TWO(F, fmax, any, 0, 0) TWO(F, fmin, any, 0, 0) TWO(F, fmod, any, 0, 0)                             \
  TWO(F, hypot, any, 4, 2) ONE(F, log, positive, 3, 2) ONE(F, log2, positive, 3, 2)                   \
  ONE(F, log10, positive, 3, 2) ONE(F, log1p, positive, 2, 2) ONE(F, logb, any, 0, 0)                 \
  TWO(F, pow, both_small, 16, 4) TWO(F, remainder, any, 0, 0) ONE(F, rint, any, 0, 0)                 \
  ONE(F, round, any, 0, 0) ONE(F, sin, any, 4, 2) ONE(F, sinh, small, 4, 2)                           \
  ONE(F, sqrt, positive, 3, 1) ONE(F, tan, any, 5, 2) ONE(F, tanh, small, 5, 2)                       \
  ONE(F, tgamma, small, 16, 4) ONE(F, trunc, any, 0, 0)                                               \
  F(acospi, unit, 5, 2, sycl::acospi(x), acosl(x) / PI)                                               \
  F(asinpi, unit, 5, 2, sycl::asinpi(x), asinl(x) / PI)                                               \
  F(atanpi, any, 5, 2, sycl::atanpi(x), atanl(x) / PI)                                                \
  F(atan2pi, any, 6, 2, sycl::atan2pi(x, y), atan2l(x, y) / PI)                                       \
  F(cospi, small, 4, 2, sycl::cospi(x), cos_pi(x))                                                    \
  F(sinpi, small, 4, 2, sycl::sinpi(x), sin_pi(x))                                                    \
  F(tanpi, small, 6, 2, sycl::tanpi(x), std::isinf(tan_pi(x)) ? loose : tan_pi(x))                    \
  F(fma, both_small, 0.5, 0.5, sycl::fma(x, y, x), fmal(x, y, x))                                     \
  F(mad, positive, 2, 2, sycl::mad(x, T(0.75), x), x * 1.75L)                                         \
  F(fract, any, 0.5, 0.5, sycl::fract(x, into(part)), fraction<T>(x))                                 \
  F(fract_part, any, 0, 0, (sycl::fract(x, into(part)), part), floorl(x))                             \
  F(frexp, any, 0, 0, sycl::frexp(x, into(count)), frexpl(x, &count))                                 \
  F(frexp_power, small, 0, 0, (sycl::frexp(x, into(count)), T(count)), (frexpl(x, &count), count))    \
  F(ilogb, any, 0, 0, T(sycl::ilogb(x)), std::isnormal(x) ? ilogbl(x) : loose)                        \
  F(ldexp, any, 0.5, 0.5, sycl::ldexp(x, n), ldexpl(x, n))                                            \
  F(lgamma, small, 16, 4, sycl::lgamma(sycl::fabs(x) + 3), lgammal(Real(T(T(fabsl(x)) + T(3)))))      \
  F(lgamma_sign, small, 0, 0, (sycl::lgamma_r(x, into(count)), T(count)),                             \
    x == floorl(x) || std::isnan(x) ? loose : copysignl(1, tgammal(x)))                               \
  F(maxmag, any, 0, 0, sycl::maxmag(x, y), by_magnitude(x, y, true))                                  \
  F(minmag, any, 0, 0, sycl::minmag(x, y), by_magnitude(x, y, false))                                 \
  F(modf, any, 0, 0, sycl::modf(x, into(part)), modfl(x, &part))                                      \
  F(modf_part, any, 0, 0, (sycl::modf(x, into(part)), part), truncl(x))                               \
  F(nan, any, 0, 0, T(sycl::nan(Bits<T>(n & 7))), NAN)                                                \
  F(nextafter, any, 0, 0, sycl::nextafter(x, y), sycl::nextafter(T(x), T(y)))                         \
  F(pown, small, 16, 4, sycl::pown(x, n), powl(x, n))                                                 \
  F(powr, both_small, 16, 4, sycl::powr(x, y),                                                        \
    x < 0 ? NAN : std::isnormal(x) && std::isnormal(y) ? powl(x, y) : loose)                          \
  F(remquo, any, 0, 0, sycl::remquo(x, y, into(count)), remainderl(x, y))                             \
  F(remquo_bits, both_small, 0, 0, (sycl::remquo(x, y, into(count)), T(count % 128)),                 \
    std::isnan(quotient(x, y)) ? loose : quotient(x, y))                                              \
  F(rootn, any, 16, 4, sycl::rootn(x, n), root(x, n))                                                 \
  F(rsqrt, positive, 2, 1, sycl::rsqrt(x), 1 / sqrtl(x))                                              \
  F(sincos, any, 4, 2, sycl::sincos(x, into(part)), sinl(x))                                          \
  F(sincos_part, any, 4, 2, (sycl::sincos(x, into(part)), part), cosl(x))                             \
  F(clamp, any, 0, 0, sycl::clamp(x, T(-1), T(2)), fminl(fmaxl(x, -1), 2))                            \
  F(degrees, small, 2, 2, sycl::degrees(x), x * 180 / PI)                                             \
  F(radians, small, 2, 2, sycl::radians(x), x * PI / 180)                                             \
  F(max, small, 0, 0, sycl::max(x, T(1)), std::isfinite(x) ? fmaxl(x, 1) : loose)                     \
  F(min, small, 0, 0, sycl::min(x, T(1)), std::isfinite(x) ? fminl(x, 1) : loose)                     \
  F(mix, unit, 4, 4, sycl::mix(T(2), T(3), sycl::fabs(x)), fabsl(x) <= 1 ? 2 + fabsl(x) : loose)      \
  F(step, any, 0, 0, sycl::step(x, y), y < x ? 0 : 1)                                                 \
  F(smoothstep, unit, 8, 8, sycl::smoothstep(T(-3), T(1), x),                                         \
    fabsl(x) <= 1 ? (x + 3) * (x + 3) / 16 * (3 - (x + 3) / 2) : loose)                               \
  F(sign, any, 0, 0, sycl::sign(x), (x > 0) - (x < 0))                                                \
  F(dot, unit, 4, 4, sycl::dot(triple(x), triple(x)), x * x + 13)                                     \
  F(cross, unit, 4, 4, sycl::cross(triple(x), V<T>{0, 8, 0}).x(), -24)                                \
  F(length, small, 4, 4, sycl::length(triple(x)), sqrtl(x * x + 13))                                  \
  F(distance, small, 8, 8, sycl::distance(triple(x), V<T>{0, 4, 0}), sqrtl(x * x + 13))               \
  F(normalize, small, 5, 5, sycl::normalize(triple(x)).y(), std::isfinite(x) ? 2 / sqrtl(x * x + 13) : loose) \
  F(on_vectors, small, 4, 2, sycl::sin(triple(x)).x(), sinl(x))                                       \
  F(classes, any, 0, 0,                                                                               \
    T(sycl::isnan(x) + 2 * sycl::isinf(x) + 4 * sycl::isfinite(x) + 8 * sycl::isnormal(x) +           \
      16 * (sycl::signbit(x) && x == x)),                                                             \
    std::isnan(x) + 2 * std::isinf(x) + 4 * std::isfinite(x) +                                        \
      8 * (std::isfinite(x) && fabsl(x) >= Real(std::numeric_limits<T>::min())) + 16 * (std::signbit(x) && x == x)) \
  F(comparisons, any, 0, 0,                                                                           \
    T(sycl::isequal(x, y) + 2 * sycl::isnotequal(x, y) + 4 * sycl::isgreater(x, y) +                  \
      8 * sycl::isgreaterequal(x, y) + 16 * sycl::isless(x, y) + 32 * sycl::islessequal(x, y) +       \
      64 * sycl::islessgreater(x, y) + 128 * sycl::isordered(x, y) + 256 * sycl::isunordered(x, y)),  \
    (x == y) + 2 * (x != y) + 4 * (x > y) + 8 * (x >= y) + 16 * (x < y) + 32 * (x <= y) +             \
      64 * (x < y || x > y) + (std::isunordered(x, y) ? 256 : 128))

// The functions that exist only for float, whose accuracy is 8,192 ULPs or implementation-defined.
#define ROUGH(F, name, domain, host, ...)                                           \
  F(half_##name, domain, 8192, 0, sycl::half_precision::name(__VA_ARGS__), host)    \
  F(native_##name, domain, 8192, 0, sycl::native::name(__VA_ARGS__), host)
#define ROUGH_FUNCTIONS(F)                                                                            \
  ROUGH(F, cos, unit, cosl(x), x) ROUGH(F, sin, unit, fabsl(x) < 0.01 ? loose : sinl(x), x)           \
  ROUGH(F, tan, unit, fabsl(x) < 0.01 ? loose : tanl(x), x) ROUGH(F, exp, unit, expl(x), x)           \
  ROUGH(F, exp2, unit, exp2l(x), x) ROUGH(F, exp10, unit, exp10l(x), x)                               \
  ROUGH(F, log, unit, logl(x + 3), x + 3) ROUGH(F, log2, unit, log2l(x + 3), x + 3)                   \
  ROUGH(F, log10, unit, log10l(x + 3), x + 3) ROUGH(F, sqrt, unit, sqrtl(x + 3), x + 3)               \
  ROUGH(F, rsqrt, unit, 1 / sqrtl(x + 3), x + 3) ROUGH(F, recip, unit, 1 / (x + 3), x + 3)            \
  ROUGH(F, divide, unit, 2 / (x + 3), 2.0f, x + 3) ROUGH(F, powr, unit, powl(3, x), 3.0f, x)          \
  F(fast_length, unit, 8192, 0, sycl::fast_length(triple(x)), sqrtl(x * x + 13))                      \
  F(fast_distance, unit, 8192, 0, sycl::fast_distance(triple(x), V<T>{0, 4, 0}), sqrtl(x * x + 13))   \
  F(fast_normalize, unit, 8192, 0, sycl::fast_normalize(triple(x)).y(), 2 / sqrtl(x * x + 13))

template <class T> using V = sycl::vec<T, 3>;
template <class T> V<T> triple(T x) { return {x, T(2), T(3)}; }
template <class T>
using Bits = std::conditional_t<sizeof(T) == 2, uint16_t, std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

// Stands for "any value is right". No type under test can hold it.
constexpr Real loose = 0x1.23456789abcdef1p999L;

struct Function {
  const char *name;
  Domain domain;
  double error, half_error;
  Real (*host)(Real x, Real y, int n);
};
template <class T> struct Sample {
  T x, y, result;
  int n;
};

template <class T> Real draw(std::mt19937_64 &random, Domain domain) {
  const Real span = domain == unit ? 1 : 9, even = std::uniform_real_distribution<Real>{-span, span}(random);
  const int powers = std::numeric_limits<T>::max_exponent - 4;
  if (domain != any && domain != positive) return random() % 4 ? even : ldexpl(even, -int(random() % 12));
  const Real wide = random() % 2 ? even : ldexpl(even, int(random() % (2 * powers)) - powers);
  return domain == positive ? fabsl(wide) : wide;
}

// The distance in ULPs of T.
template <class T> Real error_of(Real got, Real want) {
  using Limits = std::numeric_limits<T>;
  if (want == loose || got == want || (std::isnan(got) && std::isnan(want))) return 0;
  if (std::isnan(got) || std::isnan(want)) return INFINITY;
  // Infinity counts as the number after the largest.
  const Real beyond = ldexpl(1, Limits::max_exponent);
  got = std::clamp(got, -beyond, beyond), want = std::clamp(want, -beyond, beyond);
  const int power = std::clamp(want == 0 ? INT_MIN : ilogbl(want), Limits::min_exponent - 1, Limits::max_exponent - 1);
  return fabsl(got - want) / ldexpl(1, power + 1 - Limits::digits);
}

template <class T, class Kernel>
void compare(sycl::queue &q, const std::vector<Function> &functions, bool with_specials, Kernel kernel) {
  const Real specials[] = {0, -0.0L, 1, -1, 0.5, 2.5, -3, INFINITY, -INFINITY, NAN};
  Usm<Sample<T>> samples{q, functions.size() * SAMPLES};
  std::mt19937_64 random{1};
  for (size_t i = 0; i < samples.count; ++i) {
    const Domain domain = functions[i / SAMPLES].domain;
    const size_t at = i % SAMPLES;
    const bool is_special = with_specials && at < 100;
    samples[i].x = double(is_special ? specials[at / 10] : draw<T>(random, domain));
    samples[i].y = double(is_special ? specials[at % 10] : draw<T>(random, domain == both_small ? small : any));
    samples[i].n = int(random() % 15) - 7;
  }
  q.parallel_for(sycl::nd_range<1>{samples.count, 64}, [=, p = samples.p](sycl::nd_item<1> item) {
     Sample<T> &it = p[item.get_global_id(0)];
     it.result = kernel(item.get_global_id(0) / SAMPLES, it.x, it.y, it.n);
   }).wait();
  int wrong = 0;
  for (size_t f = 0; f < functions.size(); ++f) {
    const Function &function = functions[f];
    // The host's own rounding may add a little.
    const Real allowed = (sizeof(T) == 2 ? function.half_error : function.error) * 1.002L;
    for (const auto *it = samples.p + f * SAMPLES; it < samples.p + (f + 1) * SAMPLES; ++it) {
      const Real x = double(it->x), y = double(it->y), got = double(it->result), want = function.host(x, y, it->n);
      if (error_of<T>(got, want) <= allowed) continue;
      std::printf("%s(%La, %La, %d) is %.20Lg, expected %.20Lg\n", function.name, x, y, it->n, got, want);
      ++wrong;
      break;
    }
  }
  std::printf("%zu functions\n", functions.size());
  CHECK_EQ(wrong, 0);
}

#define DESCRIBE(name, domain, error, half_error, device, host)                                  \
  {#name, domain, error, half_error, [](Real x, Real y, int n) -> Real {                         \
     [[maybe_unused]] Real part = y;                                                             \
     [[maybe_unused]] int count = n;                                                             \
     return host;                                                                                \
   }},
#define COMPUTE(name, domain, error, half_error, device, host) \
  if (chosen == next++) return device;
#define COMPARE(LIST, with_specials)                                                         \
  compare<T>(q, {LIST(DESCRIBE)}, with_specials, [](int chosen, T x, T y, int n) -> T {      \
    [[maybe_unused]] T part = y;                                                             \
    [[maybe_unused]] int count = n, next = 0;                                                \
    LIST(COMPUTE)                                                                            \
    return 0;                                                                                \
  })

template <class T> void all_functions(sycl::queue &q) { COMPARE(FUNCTIONS, true); }

CASE(on_halves) { all_functions<half>(q); }
CASE(on_floats) { all_functions<float>(q); }
CASE(on_doubles) { all_functions<double>(q); }
CASE(fast_ones) {
  using T = float;
  COMPARE(ROUGH_FUNCTIONS, false);
}

// Runs `compute` on the device and on the host, which has an implementation of its own.
template <class T, class Compute> void same_on_both(sycl::queue &q, const std::vector<T> &inputs, Compute compute) {
  using Results = decltype(compute(T{}, T{}, T{}));
  const size_t count = inputs.size();
  Usm<T> in{q, count};
  Usm<Results> out{q, count * count * count};
  std::copy(inputs.begin(), inputs.end(), in.p);
  const auto at = [=, p = in.p](size_t i) { return compute(p[i % count], p[i / count % count], p[i / count / count]); };
  q.parallel_for(sycl::nd_range<1>{out.count, count}, [=, p = out.p](sycl::nd_item<1> item) {
     p[item.get_global_id(0)] = at(item.get_global_id(0));
   }).wait();
  for (size_t i = 0; i < out.count; ++i) {
    const Results want = at(i);
    const size_t first_wrong = std::mismatch(want.begin(), want.end(), out[i].begin()).first - want.begin();
    if (first_wrong != want.size()) std::printf("for input %zu, of %zu bytes:\n", i, sizeof(T));
    CHECK_EQ(first_wrong, want.size());
  }
}

// The SYCL runtime's host version of mad_sat is wrong for 64 bits, for example for -1 * 0 + 0.
template <class T> T mad_sat(T x, T y, T z) {
#ifdef __SYCL_DEVICE_ONLY__
  return sycl::mad_sat(x, y, z);
#else
  return T(std::clamp(fmal(x, y, z), Real(std::numeric_limits<T>::min()), Real(std::numeric_limits<T>::max())));
#endif
}

template <class T> void integer_functions(sycl::queue &q) {
  using Limits = std::numeric_limits<T>;
  using U = std::make_unsigned_t<T>;
  const std::vector<T> inputs{0, 1, 2, 7, T(-1), T(-2), T(0x5A3C96E1F00DBEEF), T(Limits::max() / 2), Limits::max(), Limits::min()};
  same_on_both(q, inputs, [](T x, T y, T z) {
    const T divisor = y == 0 || y == T(-1) ? 3 : y;
    const bool fits = !std::is_signed_v<T> || (x < 0) == (y < 0);
    return std::array<T, 24>{
        T(sycl::abs(T(x | 1))), T(fits ? sycl::abs_diff(x, y) : 0), sycl::add_sat(x, y), sycl::sub_sat(x, y),
        sycl::hadd(x, y), sycl::rhadd(x, y), sycl::clamp(x, sycl::min(y, z), sycl::max(y, z)), sycl::clz(x),
        sycl::ctz(x), sycl::popcount(x), sycl::mul_hi(x, y), sycl::mad_hi(x, y, z), mad_sat(x, y, z),
        sycl::rotate(x, y), sycl::bitselect(x, y, z), T(x / divisor), T(x % divisor), T(x >> (y & 7)),
        T(U(x) << (y & 7)), T(uint64_t(x) * uint64_t(y)), T(__builtin_bitreverse32(x)), T(__builtin_bswap32(x)),
        sycl::select(sycl::vec<T, 2>{x}, sycl::vec<T, 2>{y}, sycl::vec<T, 2>{z}).y(),
        T(sycl::upsample(int8_t(x), uint8_t(y)) + sycl::mad24(int8_t(x) + 0, int8_t(y) + 0, 1) + sycl::mul24(uint8_t(x) + 0u, 9u))};
  });
}

CASE(on_integers) {
  integer_functions<int8_t>(q), integer_functions<uint16_t>(q);
  integer_functions<int32_t>(q), integer_functions<uint32_t>(q);
  integer_functions<int64_t>(q), integer_functions<uint64_t>(q);
}

template <class To, class From> std::array<double, 4> in_each_mode(From value) {
  using sycl::rounding_mode;
  const sycl::vec<From, 2> pair{value};
  return {double(pair.template convert<To, rounding_mode::rte>().y()), double(pair.template convert<To, rounding_mode::rtz>().y()),
          double(pair.template convert<To, rounding_mode::rtp>().y()), double(pair.template convert<To, rounding_mode::rtn>().y())};
}

template <class To, class From> void converts(sycl::queue &q, From value, std::array<double, 4> want) {
  Usm<std::array<double, 4>> got{q, 1};
  q.single_task([=, p = got.p] { *p = in_each_mode<To>(value); }).wait();
  CHECK_EACH(got[0], 4, want[i]);
}

CASE(conversions_round_as_asked) {
  converts<int>(q, -2.5f, {-2, -2, -2, -3});
  converts<uint8_t>(q, 3.5, {4, 3, 4, 3});
  converts<long>(q, half{-1.75f}, {-2, -1, -1, -2});
  converts<float>(q, 1 + 0x1p-30, {1, 1, 1 + 0x1p-23, 1});
  converts<half>(q, -1 - 0x1p-12f, {-1, -1, -1, -1 - 0x1p-10});
}

// `convert` passes on no rounding mode for an integer, so this asks the compiler itself.
CASE(integers_round_as_asked) {
  Usm<double> got{q, 5};
  q.single_task([p = got.p, odd = -(1 << 24) - 3 + int(got[0]), large = (1ul << 63) + got.count] {
#ifdef __SYCL_DEVICE_ONLY__
     p[0] = __spirv_ConvertSToF_Rfloat_rte(odd), p[1] = __spirv_ConvertSToF_Rfloat_rtz(odd);
     p[2] = __spirv_ConvertSToF_Rfloat_rtp(odd), p[3] = __spirv_ConvertSToF_Rfloat_rtn(odd);
     p[4] = __spirv_ConvertUToF_Rdouble_rtp(large);
#else
     p[0] = odd + large;
#endif
   }).wait();
  const double want[] = {-0x1p24 - 4, -0x1p24 - 2, -0x1p24 - 2, -0x1p24 - 4, 0x1p63 + 2048};
  CHECK_EACH(got, 5, want[i]);
}

struct [[gnu::packed]] Packed {
  char tag;
  double real;
  short pair[2];
};
struct Nested {
  Packed packed;
  sycl::float3 direction;
  const int *counts;
};
constexpr int PRIMES[] = {2, 3, 5, 7, 11, 13, 17, 19};
constexpr const char *WORDS[] = {"alpha", "beta", "gamma"};

[[gnu::noinline]] static Nested shifted(Nested it, int by) {
  it.packed.pair[by % 2] += by;
  it.direction = it.direction.swizzle<2, 0, 1>() + float(by);
  return it;
}

CASE(structures_vectors_tables_and_jumps) {
  same_on_both(q, std::vector{0, 1, 2, 3, 5, 8, 13, 1000}, [](int x, int y, int z) {
    const Nested before{{char(x), y * 0.5, {short(z), 4}}, {1.0f * x, 2, 3}, PRIMES};
    const Nested after = shifted(before, y);
    sycl::int4 loaded;
    const int row[] = {x, y, z, 4, 5, 6, x, y};
    loaded.load(x % 2, into(row[0]));
    int steps = 0, n = x + 1;
    if (y % 2) goto inside;
    while (n != 1) {
      n = n % 2 ? 3 * n + 1 : n / 2;
    inside:
      switch (++steps % 7) {
      case 1: z += 2; [[fallthrough]];
      case 4: std::swap(x, z); break;
      case 6: continue;
      }
      if (steps > 90) break;
    }
    return std::array<double, 9>{
        after.packed.tag + after.packed.real, 1.0 * before.packed.pair[y % 2], 1.0 * after.packed.pair[y % 2],
        after.direction.y(), 1.0 * after.counts[y % 8], 1.0 * WORDS[y % 3][z % 4], 1.0 * steps * x - z,
        1.0 * loaded.z(), 1.0 * sycl::vec<short, 4>{x, y, z, 1}.as<sycl::int2>().x()};
  });
}
