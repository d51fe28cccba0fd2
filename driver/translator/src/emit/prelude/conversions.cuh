// Conversions with an explicit rounding mode or with saturation. MODE is a SPIR-V FPRoundingMode:
// 0 rounds to the nearest even value, 1 towards zero, 2 up and 3 down.
template <class T> constexpr bool is_signed = T(-1) < T(0);
template <class T> constexpr T highest = T(~0ull >> (64 - 8 * sizeof(T) + is_signed<T>));
template <class T> constexpr T lowest_of = is_signed<T> ? T(-highest<T> - 1) : T(0);

template <class To, u32 MODE> struct Rounded;

#define ROUND_FROM(To, Held, to, out, rounding, From, from_name, in)              \
  static INLINE To from(From value) {                                             \
    Held result;                                                                  \
    asm("cvt." rounding "." to "." from_name " %0, %1;" : out(result) : in(value)); \
    return as<To>(result);                                                        \
  }
#define ROUND_INTS(...) \
  ROUND_FROM(__VA_ARGS__, i64, "s64", "l") ROUND_FROM(__VA_ARGS__, u64, "u64", "l")
#define ROUND_ALL(...) ROUND_INTS(__VA_ARGS__) ROUND_FROM(__VA_ARGS__, double, "f64", "d")
#define ROUNDING(MODE, rounding)                                                                \
  template <> struct Rounded<half, MODE> { ROUND_ALL(half, u16, "f16", "=h", rounding) };       \
  template <> struct Rounded<float, MODE> { ROUND_ALL(float, float, "f32", "=f", rounding) };   \
  template <> struct Rounded<double, MODE> {                                                    \
    ROUND_INTS(double, double, "f64", "=d", rounding)                                          \
    static INLINE double from(double value) { return value; }                                   \
  };
ROUNDING(0, "rn") ROUNDING(1, "rz") ROUNDING(2, "rp") ROUNDING(3, "rm")

template <u32 MODE, class T> INLINE T round_to_integer(T value) {
  return MODE == 0 ? rint(value) : MODE == 1 ? trunc(value) : MODE == 2 ? ceil(value) : floor(value);
}

template <class To> INLINE To saturated(__int128 value) {
  return value < lowest_of<To> ? lowest_of<To> : value > highest<To> ? highest<To> : To(value);
}

template <class To, class T> INLINE To saturated_float(T value) {
  if (value != value) return 0;
  return value <= T(lowest_of<To>) ? lowest_of<To> : value >= T(highest<To>) ? highest<To> : To(value);
}

INLINE u16 to_bfloat16(float value) {
  const u32 bits = __float_as_uint(value);
  return value != value ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

