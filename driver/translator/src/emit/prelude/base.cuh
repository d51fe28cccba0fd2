// Basic types, vectors, loads and stores. NVRTC has no standard headers, so the prelude defines all
// that it needs. It is compiled with an option that makes every function a device function.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef char *ptr;

#define INLINE __device__ __forceinline__

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;

template <u64 SIZE> struct Unsigned { typedef u64 type; };
template <> struct Unsigned<1> { typedef u8 type; };
template <> struct Unsigned<2> { typedef u16 type; };
template <> struct Unsigned<4> { typedef u32 type; };
template <class T> using Bits = typename Unsigned<sizeof(T)>::type;

template <class To, class From> INLINE To as(From from) {
  To to;
  memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

// Most arithmetic on a half is done in float. A float has enough bits that rounding its result to half
// gives the same value as computing in half would.
struct half {
  u16 bits;

  half() = default;
  INLINE explicit half(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  INLINE explicit half(double value) { asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(value)); }
  template <class Integer> INLINE explicit half(Integer value) : half(float(value)) {}
  INLINE operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
};

template <class T> constexpr bool is_float = same<T, half> || same<T, float> || same<T, double>;
// Converts a half to float, and leaves any other type as it is.
template <class T> INLINE T widen(T value) { return value; }
INLINE float widen(half value) { return value; }

INLINE half float16_from(u16 bits) { return as<half>(bits); }
INLINE float float32_from(u32 bits) { return __uint_as_float(bits); }
INLINE double float64_from(u64 bits) { return __longlong_as_double(bits); }

constexpr u32 power_of_two_from(u32 count) { return count > 1 ? 2 * power_of_two_from((count + 1) / 2) : 1; }

template <class T, u32 N> struct alignas(sizeof(T) * power_of_two_from(N)) Vector { T e[N]; };

template <class T, u32 ALIGN> struct alignas(ALIGN) Aligned { T value; };

// These two compare the index with each position, because indexing the array with a variable would
// force the vector out of registers and into memory.
template <class T, u32 N> INLINE T extract_element(Vector<T, N> vector, u64 index) {
  T element = vector.e[0];
#pragma unroll
  for (u32 i = 1; i < N; ++i)
    if (i == index) element = vector.e[i];
  return element;
}

template <class T, u32 N> INLINE Vector<T, N> insert_element(Vector<T, N> vector, T element, u64 index) {
#pragma unroll
  for (u32 i = 0; i < N; ++i)
    if (i == index) vector.e[i] = element;
  return vector;
}

template <class T> INLINE T choose(bool condition, T yes, T no) { return condition ? yes : no; }

// A vector of three elements is padded to four, but a load or store must not touch the padding.
template <class T> constexpr u64 stored_size = sizeof(T);
template <class T, u32 N> constexpr u64 stored_size<Vector<T, N>> = N * sizeof(T);

template <u32 TO_ALIGN, u32 ALIGN = TO_ALIGN> INLINE void copy_bytes(void *to, const void *from, u64 size) {
  memcpy(__builtin_assume_aligned(to, TO_ALIGN), __builtin_assume_aligned(from, ALIGN), size);
}

// NVRTC 12.4 to 13.2 can miscompile `ld.v4.u16` if all threads read the same address: it takes the third
// and fourth byte from the wrong register. So a vector for which it would use that instruction is loaded as words.
template <class T> constexpr bool is_loaded_as_words = false;
template <class T, u32 N> constexpr bool is_loaded_as_words<Vector<T, N>> = sizeof(T) < 4 && sizeof(Vector<T, N>) == 8;

template <class T, u32 ALIGN, u64 SIZE = stored_size<T>> INLINE T load(ptr from) {
  if constexpr (is_loaded_as_words<T> && ALIGN >= 8 && SIZE == sizeof(T)) {
    return as<T>(load<Vector<u32, 2>, ALIGN>(from));
  } else if constexpr (ALIGN == alignof(T) && SIZE == sizeof(T)) {
    return *(T *)from;
  } else if constexpr (ALIGN >= alignof(T) && SIZE == sizeof(T)) {
    return *(T *)__builtin_assume_aligned(from, ALIGN);
  } else {
    T value{};
    copy_bytes<(ALIGN < alignof(T) ? ALIGN : alignof(T))>(&value, from, SIZE);
    return value;
  }
}

template <class T, u32 ALIGN, u64 SIZE = stored_size<T>> INLINE void store(ptr to, T value) {
  if constexpr (ALIGN == alignof(T) && SIZE == sizeof(T))
    *(T *)to = value;
  else if constexpr (ALIGN >= alignof(T) && SIZE == sizeof(T))
    *(T *)__builtin_assume_aligned(to, ALIGN) = value;
  else
    copy_bytes<(ALIGN < alignof(T) ? ALIGN : alignof(T))>(to, &value, SIZE);
}

// The widest unsigned integer whose size divides both the alignment and the size of T.
template <class T, u32 ALIGN>
using WordOf = typename Unsigned<((ALIGN | stored_size<T> | 8) & -(ALIGN | stored_size<T> | 8))>::type;

template <class T, u32 ALIGN> INLINE T load_volatile(ptr from) {
  typedef WordOf<T, ALIGN> Word;
  T value{};
  for (u64 at = 0; at < stored_size<T>; at += sizeof(Word)) {
    const Word word = *(volatile Word *)(from + at);
    memcpy(ptr(&value) + at, &word, sizeof(Word));
  }
  return value;
}

template <class T, u32 ALIGN> INLINE void store_volatile(ptr to, T value) {
  typedef WordOf<T, ALIGN> Word;
  for (u64 at = 0; at < stored_size<T>; at += sizeof(Word)) {
    Word word;
    memcpy(&word, ptr(&value) + at, sizeof(Word));
    *(volatile Word *)(to + at) = word;
  }
}

// The dynamic shared memory of a launch. Kernel arguments that point to local memory are offsets in it.
extern __shared__ __align__(128) char local_memory[];

