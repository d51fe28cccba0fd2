// Fences, barriers and atomics. `scope` is a SPIR-V Scope, and `order` a SPIR-V Memory Semantics mask.
enum { ALL_DEVICES, DEVICE, WORK_GROUP, SUB_GROUP, WORK_ITEM };
enum { ACQUIRES = 0x1A, RELEASES = 0x1C, SEQUENTIAL = 0x10 };

INLINE void fence(u32 scope, u32 order) {
  if (!(order & (ACQUIRES | RELEASES))) return;
  if (scope == ALL_DEVICES) __threadfence_system();
  else if (scope == DEVICE) __threadfence();
  else __threadfence_block();
}

// `execution` is the scope of the work-items that wait, and `scope` that of the memory fence. A
// cooperative launch is limited to one work-group, so a device-wide barrier is a work-group barrier.
template <u32 W> INLINE void barrier(u32 execution, u32 scope, u32 order) {
  const bool needs_fence = scope < execution || scope < WORK_GROUP;
  if (needs_fence) fence(scope, order & RELEASES);
  if (execution == SUB_GROUP) SubGroup<W>::sync();
  else if (execution != WORK_ITEM) WorkGroup::sync();
  if (needs_fence) fence(scope, order & ACQUIRES);
}

// A barrier of some work-items of a sub-group.
INLINE void partial_barrier(u32 lanes, u32 scope, u32 order) {
  if (scope < SUB_GROUP) fence(scope, order & RELEASES);
  __syncwarp(lanes);
  fence(scope, order & ACQUIRES);
}

#define SCOPED(function, ...)                                   \
  (scope == ALL_DEVICES ? function##_system(__VA_ARGS__)        \
   : scope == DEVICE    ? function(__VA_ARGS__)                 \
                        : function##_block(__VA_ARGS__))

// Returns the old value. For an 8-bit or 16-bit value, it operates on the 32-bit word that contains it.
template <class Word> INLINE Word compare_and_swap(ptr at, u32 scope, Word expected, Word value) {
  if constexpr (sizeof(Word) >= 4) {
    return SCOPED(atomicCAS, (Word *)at, expected, value);
  } else {
    const u32 shift = u64(at) % 4 * 8, mask = low_bits(width<Word>) << shift;
    at -= u64(at) % 4;
    for (u32 seen = *(volatile u32 *)at;;) {
      const u32 rest = seen & ~mask, wanted = rest | u32(expected) << shift;
      seen = compare_and_swap<u32>(at, scope, wanted, rest | u32(value) << shift);
      if (seen == wanted || Word(seen >> shift) != expected) return seen >> shift;
    }
  }
}

template <class Op, class T> INLINE T relaxed_update(ptr at, u32 scope, T value) {
  constexpr bool is_native = sizeof(T) >= 4, is_integer = is_native && !is_float<T>;
  if constexpr (is_native && same<Op, Add>) {
    // The GPU's addition of floats flushes denormals, which cannot change a sum with a value this large.
    if (!same<T, float> || fabsf(value) >= 0x1p-100f) return SCOPED(atomicAdd, (T *)at, value);
  }
  if constexpr (is_integer && same<Op, Min>) return SCOPED(atomicMin, (T *)at, value);
  else if constexpr (is_integer && same<Op, Max>) return SCOPED(atomicMax, (T *)at, value);
  else if constexpr (is_integer && same<Op, And>) return SCOPED(atomicAnd, (T *)at, value);
  else if constexpr (is_integer && same<Op, Or>) return SCOPED(atomicOr, (T *)at, value);
  else if constexpr (is_integer && same<Op, Xor>) return SCOPED(atomicXor, (T *)at, value);
  else if constexpr (is_native && same<Op, Replace>) return as<T>(SCOPED(atomicExch, (Bits<T> *)at, as<Bits<T>>(value)));
  else
    for (Bits<T> seen = *(volatile Bits<T> *)at;;) {
      const Bits<T> old = seen, updated = as<Bits<T>>(Op::apply(as<T>(old), value));
      if (updated != old) seen = compare_and_swap(at, scope, old, updated);
      if (seen == old) return as<T>(old);
    }
}

template <class Op, class T> INLINE T atomic_update(ptr at, u32 scope, u32 order, T value) {
  fence(scope, order & RELEASES);
  value = relaxed_update<Op>(at, scope, value);
  fence(scope, order & ACQUIRES);
  return value;
}

template <class T> INLINE T atomic_compare_exchange(ptr at, u32 scope, u32 order, T expected, T value) {
  fence(scope, order & RELEASES);
  value = as<T>(compare_and_swap(at, scope, as<Bits<T>>(expected), as<Bits<T>>(value)));
  fence(scope, order & ACQUIRES);
  return value;
}

// In PTX a volatile access behaves as a relaxed atomic access with system scope, so an atomic load or
// store is a volatile one with fences.
template <class T> INLINE T atomic_load(ptr at, u32 scope, u32 order) {
  fence(scope, order & SEQUENTIAL);
  const T value = load_volatile<T, sizeof(T)>(at);
  fence(scope, order & ACQUIRES);
  return value;
}

template <class T> INLINE void atomic_store(ptr at, u32 scope, u32 order, T value) {
  fence(scope, order & RELEASES);
  store_volatile<T, sizeof(T)>(at, value);
}

