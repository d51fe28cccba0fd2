// Collective operations. A sub-group is W consecutive lanes of a warp.

// Returns a mask with the lowest `count` bits set.
INLINE u32 low_bits(u32 count) { return count >= 32 ? ~0u : (1u << count) - 1; }

#define OPERATOR(Name, neutral, combined)                                   \
  struct Name {                                                             \
    template <class T> static INLINE T identity() { return T(neutral); }    \
    template <class T> static INLINE T apply(T a, T b) { return T(combined); } \
  };
template <class T> INLINE T extreme(bool is_highest) {
  if constexpr (is_float<T>) return T(float32_from(is_highest ? 0x7F800000 : 0xFF800000));
  else return is_highest ? highest<T> : lowest_of<T>;
}
template <class T> INLINE auto least(T a, T b) {
  if constexpr (is_float<T>) return fmin(widen(a), widen(b));
  else return cl_min(a, b);
}
template <class T> INLINE auto greatest(T a, T b) {
  if constexpr (is_float<T>) return fmax(widen(a), widen(b));
  else return cl_max(a, b);
}
OPERATOR(Add, 0, a + b)
OPERATOR(Multiply, 1, 1u * a * b)
OPERATOR(Min, extreme<T>(true), least(a, b))
OPERATOR(Max, extreme<T>(false), greatest(a, b))
OPERATOR(And, ~0ull, a & b)
OPERATOR(Or, 0, a | b)
OPERATOR(Xor, 0, a ^ b)
OPERATOR(Replace, 0, b)

// Whether a collective operation is a reduction or a scan.
enum Collective { REDUCE, INCLUSIVE, EXCLUSIVE };

// Returns the value of the work-item whose sub-group local id is `source`, or with IS_XOR differs
// from the own id in the bits of `source`. `lanes` is the mask of the warp's lanes that take part.
template <u32 W, bool IS_XOR = false, class T> INLINE T warp_shuffle(u32 lanes, T value, u32 source) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (u32 &word : words) word = IS_XOR ? __shfl_xor_sync(lanes, word, source, W) : __shfl_sync(lanes, word, source, W);
  memcpy(&value, words, sizeof(T));
  return value;
}

// Operations of a whole sub-group. The last sub-group of a work-group may have fewer than W work-items.
template <u32 W> struct SubGroup {
  static INLINE u32 id() { return lane_id() % W; }
  static INLINE u32 size() { return cl_min(W, group_size() - local_linear_id() / W * W); }
  static INLINE u32 first_lane() { return W == 32 ? 0 : lane_id() / W * W; }
  static INLINE u32 existing_lanes() { return low_bits(size()) << first_lane(); }
  // A warp's instructions do not wait for lanes that do not exist, so this mask need not omit them.
  static INLINE u32 lanes() { return low_bits(W) << first_lane(); }
  static INLINE void sync() { __syncwarp(lanes()); }
  static INLINE bool all(bool vote) { return __all_sync(lanes(), vote); }
  static INLINE bool any(bool vote) { return __any_sync(lanes(), vote); }

  template <class T> static INLINE T shuffle(T value, u32 source) { return warp_shuffle<W>(lanes(), value, source); }
  template <class T> static INLINE T shuffle_xor(T value, u32 bits) { return warp_shuffle<W, true>(lanes(), value, bits); }
  template <class T> static INLINE T rotated(T value, u32 by) { return shuffle(value, id() + by); }
  template <class T> static INLINE T shuffle_down(T near, T far, u32 by) {
    return choose(id() + by < W, shuffle(near, id() + by), shuffle(far, id() + by));
  }
  template <class T> static INLINE T shuffle_up(T far, T near, u32 by) {
    return choose(id() >= by, shuffle(near, id() - by), shuffle(far, id() - by));
  }

  template <class Op, Collective KIND, class T> static INLINE T combine(T value) {
    if (KIND == REDUCE && group_size() % W == 0) {
#pragma unroll
      for (u32 step = W / 2; step != 0; step /= 2) value = Op::apply(value, shuffle_xor(value, step));
      return value;
    }
#pragma unroll
    for (u32 step = 1; step < W; step *= 2) {
      const T before = shuffle(value, id() - step);
      if (id() >= step) value = Op::apply(before, value);
    }
    if (KIND == REDUCE) return shuffle(value, size() - 1);
    if (KIND == INCLUSIVE) return value;
    return choose(id() != 0, shuffle(value, id() - 1), Op::template identity<T>());
  }
};

// Each of `lanes` calls this with the number of the point in the function that it has come to. It
// returns to those with the lowest number, and gives their mask. The others go on waiting. The numbers
// below `returns` are those of return statements, whose lanes do not come back.
INLINE u32 wait_for_turn(u32 &lanes, u32 turn, u32 returns) {
  for (;;) {
    u32 lowest, lower = lanes;
    do lowest = __shfl_sync(lanes, turn, __ffs(lower) - 1);
    while (lower = __ballot_sync(lanes, turn < lowest) & lanes);
    const u32 together = __ballot_sync(lanes, turn == lowest) & lanes;
    if (turn == lowest) return together;
    if (lowest < returns) lanes &= ~together;
  }
}

// Operations of those work-items of a sub-group that execute the same instruction together.
template <u32 W> struct ActiveItems {
  typedef SubGroup<W> All;
  u32 lanes;

  INLINE u32 ids() const { return lanes >> All::first_lane(); }
  INLINE bool is_first() const { return All::id() == __ffs(ids()) - 1; }
  INLINE bool all(bool vote) const { return __all_sync(lanes, vote); }
  INLINE bool any(bool vote) const { return __any_sync(lanes, vote); }
  INLINE Vector<u32, 4> ballot(bool vote) const { return {{(__ballot_sync(lanes, vote) & lanes) >> All::first_lane()}}; }

  template <class T> INLINE T shuffle(T value, u32 source) const { return warp_shuffle<W>(lanes, value, source); }
  template <class T> INLINE T broadcast_first(T value) const { return shuffle(value, __ffs(ids()) - 1); }
  template <class T> INLINE T shuffle_xor(T value, u32 bits) const { return shuffle(value, All::id() ^ bits); }
  template <class T> INLINE T shuffle_down(T value, u32 by) const { return shuffle(value, All::id() + by); }
  template <class T> INLINE T shuffle_up(T value, u32 by) const { return shuffle(value, All::id() - by); }
  template <class T> INLINE T rotated(T value, u32 by, u32 cluster = W) const {
    return shuffle(value, All::id() / cluster * cluster + (All::id() + by) % cluster);
  }

  template <class T> INLINE bool all_equal(T value) const { return all(value == broadcast_first(value)); }
  template <class T, u32 N> INLINE bool all_equal(Vector<T, N> value) const {
    bool is_equal = true;
    for (T element : value.e) is_equal &= all_equal(element);
    return is_equal;
  }

  template <class Op, Collective KIND, class T> INLINE T combine(T value, u32 cluster = W) const {
    T total = Op::template identity<T>();
    for (u32 rest = ids(); rest != 0; rest &= rest - 1) {
      const u32 source = __ffs(rest) - 1, own = All::id();
      const T other = shuffle(value, source);
      if (KIND == REDUCE ? source / cluster == own / cluster : source < own + (KIND == INCLUSIVE))
        total = Op::apply(total, other);
    }
    return total;
  }
};

template <u32 W> struct Ballot {
  typedef Vector<u32, 4> Votes;
  static INLINE u32 valid_bits(Votes votes) { return votes.e[0] & low_bits(SubGroup<W>::size()); }
  static INLINE bool has(Votes votes, u32 item = SubGroup<W>::id()) { return valid_bits(votes) >> item & 1; }
  static INLINE u32 first(Votes votes) { return __ffs(valid_bits(votes)) - 1; }
  static INLINE u32 last(Votes votes) { return 31 - __clz(valid_bits(votes)); }
  template <Collective KIND> static INLINE u32 count(Votes votes) {
    return __popc(valid_bits(votes) & low_bits(KIND == REDUCE ? W : SubGroup<W>::id() + (KIND == INCLUSIVE)));
  }
};

// Work-group operations exchange one scalar for each warp here. Only kernels that use it pay for it.
__shared__ u64 warp_results[32];

struct WorkGroup {
  static INLINE u32 id() { return local_linear_id(); }
  static INLINE u32 size() { return group_size(); }
  static INLINE void sync() { __syncthreads(); }
  static INLINE bool all(bool vote) { return __syncthreads_and(vote); }
  static INLINE bool any(bool vote) { return __syncthreads_or(vote); }

  template <class T> static INLINE T &result(u32 warp) { return *(T *)&warp_results[warp]; }

  template <class T> static INLINE T shuffle(T value, u32 source) {
    if (id() == source) result<T>(0) = value;
    sync();
    value = result<T>(0);
    sync();
    return value;
  }

  // Each warp combines its own work-items, and then the first warp the totals of all warps.
  template <class Op, Collective KIND, class T> static INLINE T combine(T value) {
    typedef SubGroup<32> Warp;
    const u32 warp = id() / 32, warps = (size() + 31) / 32, lane = Warp::id();
    const T identity = Op::template identity<T>();
    constexpr Collective STEP = KIND == REDUCE ? REDUCE : INCLUSIVE;
    T own = Warp::combine<Op, STEP>(value);
    if (lane == Warp::size() - 1) result<T>(warp) = own;
    if (KIND == EXCLUSIVE) own = choose(lane != 0, Warp::shuffle(own, lane - 1), identity);
    sync();
    if (warp == 0) {
      const T running = Warp::combine<Op, STEP>(lane < warps ? result<T>(lane) : identity);
      if (lane < warps) result<T>(lane) = running;
    }
    sync();
    if (KIND == REDUCE) own = result<T>(warps - 1);
    else if (warp != 0) own = Op::apply(result<T>(warp - 1), own);
    sync();
    return own;
  }
};

template <class Group, class T> INLINE void group_copy(ptr to, ptr from, u64 count, u64 to_stride, u64 from_stride) {
  for (u64 i = Group::id(); i < count; i += Group::size())
    ((T *)to)[i * to_stride] = load<T, alignof(T), sizeof(T)>(from + i * from_stride * sizeof(T));
}

