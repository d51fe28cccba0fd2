// Fences, barriers and atomics. Scopes and orders have SPIR-V's numbers.
enum { ALL_DEVICES, DEVICE, WORK_GROUP, SUB_GROUP, WORK_ITEM };
enum { ACQUIRES = 0x1A, RELEASES = 0x1C, SEQUENTIAL = 0x10 };

INLINE void fence(u32 scope, u32 order) {
  if (!(order & (ACQUIRES | RELEASES))) return;
  if (scope == ALL_DEVICES) __threadfence_system();
  else if (scope == DEVICE) __threadfence();
  else __threadfence_block();
}

// A cooperative launch has one group, so a barrier of the device is one of that group.
template <u32 W> INLINE void barrier(u32 members, u32 scope, u32 order) {
  const bool reaches_further = scope < members || scope < WORK_GROUP;
  if (reaches_further) fence(scope, order & RELEASES);
  if (members == SUB_GROUP) SubGroup<W>::wait();
  else if (members != WORK_ITEM) WorkGroup::wait();
  if (reaches_further) fence(scope, order & ACQUIRES);
}

#define SCOPED(function, ...)                                   \
  (scope == ALL_DEVICES ? function##_system(__VA_ARGS__)        \
   : scope == DEVICE    ? function(__VA_ARGS__)                 \
                        : function##_block(__VA_ARGS__))

// Returns what was there. Anything smaller than a word is swapped as part of its word.
template <class Word> INLINE Word swap_if(ptr at, u32 scope, Word expected, Word value) {
  if constexpr (sizeof(Word) >= 4) {
    return SCOPED(atomicCAS, (Word *)at, expected, value);
  } else {
    const u32 shift = u64(at) % 4 * 8, mask = lowest(width<Word>) << shift;
    at -= u64(at) % 4;
    for (u32 seen = *(volatile u32 *)at;;) {
      const u32 rest = seen & ~mask, wanted = rest | u32(expected) << shift;
      seen = swap_if<u32>(at, scope, wanted, rest | u32(value) << shift);
      if (seen == wanted || Word(seen >> shift) != expected) return seen >> shift;
    }
  }
}

template <class Op, class T> INLINE T relaxed_update(ptr at, u32 scope, T value) {
  constexpr bool is_native = sizeof(T) >= 4, is_whole = is_native && !is_real<T>;
  if constexpr (is_native && same<Op, Add>) return SCOPED(atomicAdd, (T *)at, value);
  else if constexpr (is_whole && same<Op, Min>) return SCOPED(atomicMin, (T *)at, value);
  else if constexpr (is_whole && same<Op, Max>) return SCOPED(atomicMax, (T *)at, value);
  else if constexpr (is_whole && same<Op, And>) return SCOPED(atomicAnd, (T *)at, value);
  else if constexpr (is_whole && same<Op, Or>) return SCOPED(atomicOr, (T *)at, value);
  else if constexpr (is_whole && same<Op, Xor>) return SCOPED(atomicXor, (T *)at, value);
  else if constexpr (is_native && same<Op, Replace>) return as<T>(SCOPED(atomicExch, (Bits<T> *)at, as<Bits<T>>(value)));
  else
    for (Bits<T> seen = *(volatile Bits<T> *)at;;) {
      const Bits<T> old = seen;
      seen = swap_if(at, scope, old, as<Bits<T>>(Op::apply(as<T>(old), value)));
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
  value = as<T>(swap_if(at, scope, as<Bits<T>>(expected), as<Bits<T>>(value)));
  fence(scope, order & ACQUIRES);
  return value;
}

// To the hardware, a volatile access is a relaxed atomic one of the widest scope.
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

