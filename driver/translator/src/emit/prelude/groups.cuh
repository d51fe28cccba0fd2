// Ids, barriers and group operations. A work-group is a block, and a sub-group is W lanes of a warp.
struct Grid { u32 offset[3], first_group[3], group_count[3]; };

template <class Triple> INLINE u32 along(Triple triple, u32 axis) {
  return axis == 0 ? triple.x : axis == 1 ? triple.y : triple.z;
}
INLINE u32 group_id(Grid grid, u32 axis) { return grid.first_group[axis] + along(blockIdx, axis); }
INLINE u64 global_size(Grid grid, u32 axis) { return u64(grid.group_count[axis]) * along(blockDim, axis); }
INLINE u64 unshifted_id(Grid grid, u32 axis) {
  return u64(group_id(grid, axis)) * along(blockDim, axis) + along(threadIdx, axis);
}
INLINE u64 global_id(Grid grid, u32 axis) { return unshifted_id(grid, axis) + grid.offset[axis]; }
INLINE u64 global_linear_id(Grid grid) {
  return (unshifted_id(grid, 2) * global_size(grid, 1) + unshifted_id(grid, 1)) * global_size(grid, 0) +
         unshifted_id(grid, 0);
}
INLINE u32 place_of(u32 x, u32 y = 0, u32 z = 0) { return (z * blockDim.y + y) * blockDim.x + x; }
INLINE u32 own_place() { return place_of(threadIdx.x, threadIdx.y, threadIdx.z); }
INLINE u32 group_size() { return blockDim.x * blockDim.y * blockDim.z; }

// A mask of so many bits.
INLINE u32 lowest(u32 count) { return count >= 32 ? ~0u : (1u << count) - 1; }

#define COMBINER(Name, neutral, combined)                                   \
  struct Name {                                                             \
    template <class T> static INLINE T identity() { return T(neutral); }    \
    template <class T> static INLINE T apply(T a, T b) { return T(combined); } \
  };
template <class T> INLINE T extreme(bool is_top) {
  if constexpr (is_real<T>) return T(float32_from(is_top ? 0x7F800000 : 0xFF800000));
  else return is_top ? highest<T> : lowest_of<T>;
}
template <class T> INLINE auto least(T a, T b) {
  if constexpr (is_real<T>) return fmin(wide(a), wide(b));
  else return cl_min(a, b);
}
template <class T> INLINE auto greatest(T a, T b) {
  if constexpr (is_real<T>) return fmax(wide(a), wide(b));
  else return cl_max(a, b);
}
COMBINER(Add, 0, a + b)
COMBINER(Multiply, 1, 1u * a * b)
COMBINER(Min, extreme<T>(true), least(a, b))
COMBINER(Max, extreme<T>(false), greatest(a, b))
COMBINER(And, ~0ull, a & b)
COMBINER(Or, 0, a | b)
COMBINER(Xor, 0, a ^ b)
COMBINER(Replace, 0, b)

// Which items' values go into an item's result.
enum Span { WHOLE, INCLUSIVE, EXCLUSIVE };

// The value that another of the `lanes` has. `place` counts from the start of this item's sub-group.
template <u32 W, class T> INLINE T shuffled(u32 lanes, T value, u32 place) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (u32 &word : words) word = __shfl_sync(lanes, word, place, W);
  memcpy(&value, words, sizeof(T));
  return value;
}

// All the items of a sub-group. The last of a work-group may have fewer than W.
template <u32 W> struct SubGroup {
  static INLINE u32 place() { return own_place() % W; }
  static INLINE u32 size() { return cl_min(W, group_size() - own_place() / W * W); }
  static INLINE u32 first_lane() { return own_place() % 32 / W * W; }
  static INLINE u32 lanes() { return lowest(size()) << first_lane(); }
  static INLINE void wait() { __syncwarp(lanes()); }
  static INLINE bool all(bool vote) { return __all_sync(lanes(), vote); }
  static INLINE bool any(bool vote) { return __any_sync(lanes(), vote); }

  template <class T> static INLINE T from(T value, u32 source) { return shuffled<W>(lanes(), value, source); }
  template <class T> static INLINE T from_xor(T value, u32 bits) { return from(value, place() ^ bits); }
  template <class T> static INLINE T from_above(T near, T far, u32 by) {
    return choose(place() + by < W, from(near, place() + by), from(far, place() + by));
  }
  template <class T> static INLINE T from_below(T far, T near, u32 by) {
    return choose(place() >= by, from(near, place() - by), from(far, place() - by));
  }

  template <class Op, Span SPAN, class T> static INLINE T combine(T value) {
#pragma unroll
    for (u32 step = 1; step < W; step *= 2) {
      const T before = from(value, place() - step);
      if (place() >= step) value = Op::apply(before, value);
    }
    if (SPAN == WHOLE) return from(value, size() - 1);
    if (SPAN == INCLUSIVE) return value;
    return choose(place() != 0, from(value, place() - 1), Op::template identity<T>());
  }
};

// The items of a sub-group that have come to the same instruction together.
template <u32 W> struct Active {
  typedef SubGroup<W> All;
  u32 lanes;

  template <u32 ID> static INLINE Active here() {
    u32 lanes;
    asm volatile("activemask.b32 %0; // %1" : "=r"(lanes) : "n"(ID) : "memory");
    return {lanes & All::lanes()};
  }
  INLINE u32 places() const { return lanes >> All::first_lane(); }
  INLINE bool is_first() const { return All::place() == __ffs(places()) - 1; }
  INLINE bool all(bool vote) const { return __all_sync(lanes, vote); }
  INLINE bool any(bool vote) const { return __any_sync(lanes, vote); }
  INLINE Vector<u32, 4> ballot(bool vote) const { return {{(__ballot_sync(lanes, vote) & lanes) >> All::first_lane()}}; }

  template <class T> INLINE T from(T value, u32 source) const { return shuffled<W>(lanes, value, source); }
  template <class T> INLINE T from_first(T value) const { return from(value, __ffs(places()) - 1); }
  template <class T> INLINE T from_xor(T value, u32 bits) const { return from(value, All::place() ^ bits); }
  template <class T> INLINE T from_above(T value, u32 by) const { return from(value, All::place() + by); }
  template <class T> INLINE T from_below(T value, u32 by) const { return from(value, All::place() - by); }
  template <class T> INLINE T rotated(T value, u32 by, u32 cluster = W) const {
    return from(value, All::place() / cluster * cluster + (All::place() + by) % cluster);
  }

  template <class T> INLINE bool agree(T value) const { return all(value == from_first(value)); }
  template <class T, u32 N> INLINE bool agree(Vector<T, N> value) const {
    bool is_alike = true;
    for (T element : value.e) is_alike &= agree(element);
    return is_alike;
  }

  template <class Op, Span SPAN, class T> INLINE T combine(T value, u32 cluster = W) const {
    T total = Op::template identity<T>();
    for (u32 rest = places(); rest != 0; rest &= rest - 1) {
      const u32 source = __ffs(rest) - 1, own = All::place();
      const T other = from(value, source);
      if (SPAN == WHOLE ? source / cluster == own / cluster : source < own + (SPAN == INCLUSIVE))
        total = Op::apply(total, other);
    }
    return total;
  }
};

template <u32 W> struct Ballot {
  typedef Vector<u32, 4> Votes;
  static INLINE u32 cast(Votes votes) { return votes.e[0] & lowest(SubGroup<W>::size()); }
  static INLINE bool has(Votes votes, u32 place = SubGroup<W>::place()) { return cast(votes) >> place & 1; }
  static INLINE u32 first(Votes votes) { return __ffs(cast(votes)) - 1; }
  static INLINE u32 last(Votes votes) { return 31 - __clz(cast(votes)); }
  template <Span SPAN> static INLINE u32 count(Votes votes) {
    return __popc(cast(votes) & lowest(SPAN == WHOLE ? W : SubGroup<W>::place() + (SPAN == INCLUSIVE)));
  }
};

// One scalar for each warp. It takes room only in the kernels that use it.
__shared__ u64 warp_results[32];

struct WorkGroup {
  static INLINE u32 place() { return own_place(); }
  static INLINE u32 size() { return group_size(); }
  static INLINE void wait() { __syncthreads(); }
  static INLINE bool all(bool vote) { return __syncthreads_and(vote); }
  static INLINE bool any(bool vote) { return __syncthreads_or(vote); }

  template <class T> static INLINE T &result(u32 warp) { return *(T *)&warp_results[warp]; }

  template <class T> static INLINE T from(T value, u32 source) {
    if (place() == source) result<T>(0) = value;
    wait();
    value = result<T>(0);
    wait();
    return value;
  }

  // Each warp scans its items, and then the first scans the warps' totals.
  template <class Op, Span SPAN, class T> static INLINE T combine(T value) {
    typedef SubGroup<32> Warp;
    const u32 warp = place() / 32, warps = (size() + 31) / 32, lane = Warp::place();
    const T identity = Op::template identity<T>();
    T own = Warp::combine<Op, INCLUSIVE>(value);
    if (lane == Warp::size() - 1) result<T>(warp) = own;
    if (SPAN == EXCLUSIVE) own = choose(lane != 0, Warp::from(own, lane - 1), identity);
    wait();
    if (warp == 0) {
      const T running = Warp::combine<Op, INCLUSIVE>(lane < warps ? result<T>(lane) : identity);
      if (lane < warps) result<T>(lane) = running;
    }
    wait();
    if (SPAN == WHOLE) own = result<T>(warps - 1);
    else if (warp != 0) own = Op::apply(result<T>(warp - 1), own);
    wait();
    return own;
  }
};

template <class Group, class T> INLINE void copy_together(ptr to, ptr from, u64 count, u64 to_stride, u64 from_stride) {
  for (u64 i = Group::place(); i < count; i += Group::size()) ((T *)to)[i * to_stride] = ((T *)from)[i * from_stride];
}

