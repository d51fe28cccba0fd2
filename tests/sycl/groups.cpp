// Operations of work-groups and sub-groups, and atomics, against values that the host works out.
#pragma clang diagnostic ignored "-Wdeprecated-declarations" // Block loads of sub-groups.
#include "cases.hpp"

#include <map>

namespace ext = sycl::ext::oneapi::experimental;
using sycl::half;
using sycl::memory_order;
using sycl::memory_scope;
using Item = sycl::nd_item<3>;

// Small enough that no sum or product in a group is rounded.
template <class T> T value_of(int item) { return T(item * 7 % 5 - (std::is_unsigned_v<T> ? 0 : 2)); }
template <class T> T factor_of(int item) { return T(item % 97 == 3 ? 2 : item % 5 || std::is_unsigned_v<T> ? 1 : -1); }

constexpr int MOST_RESULTS = 32;

// What one work-item saw: its place, and its results in the order that they came.
struct Seen {
  int group, place, size, count;
  double results[MOST_RESULTS];
  void add(double result) { results[count++] = result; }
};

// A model of a group on the host. `members` are the global ids of its work-items.
struct Model {
  std::vector<int> members;
  int place;

  template <class T, class Op> T fold(T (*of)(int), Op op, int count) const {
    T total = sycl::known_identity_v<Op, T>;
    for (int i = 0; i < count; ++i) total = op(total, of(members[i]));
    return total;
  }
  template <class T, class Op> void combine(Seen &seen, T (*of)(int), Op op) const {
    for (int count : {int(members.size()), place + 1, place}) seen.add(fold(of, op, count));
  }
};

template <class Group, class T, class Op> void combine(Seen &seen, Group group, T value, Op op) {
  seen.add(sycl::reduce_over_group(group, value, op));
  seen.add(sycl::inclusive_scan_over_group(group, value, op));
  seen.add(sycl::exclusive_scan_over_group(group, value, op));
}

template <class T> struct Collectives {
  template <class Group> static void on_device(Seen &seen, Group group, int id) {
    const T value = value_of<T>(id);
    combine(seen, group, value, sycl::plus<T>{});
    combine(seen, group, value, sycl::minimum<T>{});
    combine(seen, group, value, sycl::maximum<T>{});
    combine(seen, group, factor_of<T>(id), sycl::multiplies<T>{});
    if constexpr (std::is_integral_v<T>) {
      combine(seen, group, value, sycl::bit_and<T>{});
      combine(seen, group, value, sycl::bit_or<T>{});
      combine(seen, group, value, sycl::bit_xor<T>{});
    }
    seen.add(sycl::group_broadcast(group, value, seen.size * 2 / 3));
  }
  static void on_host(Seen &seen, const Model &group) {
    group.combine(seen, value_of<T>, sycl::plus<T>{});
    group.combine(seen, value_of<T>, sycl::minimum<T>{});
    group.combine(seen, value_of<T>, sycl::maximum<T>{});
    group.combine(seen, factor_of<T>, sycl::multiplies<T>{});
    if constexpr (std::is_integral_v<T>) {
      group.combine(seen, value_of<T>, sycl::bit_and<T>{});
      group.combine(seen, value_of<T>, sycl::bit_or<T>{});
      group.combine(seen, value_of<T>, sycl::bit_xor<T>{});
    }
    seen.add(value_of<T>(group.members[group.members.size() * 2 / 3]));
  }
};

static bool is_rare(int item) { return item % 61 == 9; }
static bool is_common(int item) { return !is_rare(item); }

struct Votes {
  template <class Group> static void on_device(Seen &seen, Group group, int id) {
    seen.add(sycl::any_of_group(group, is_rare(id)));
    seen.add(sycl::all_of_group(group, is_common(id)));
    seen.add(sycl::none_of_group(group, is_rare(id)));
    combine(seen, group, is_rare(id), sycl::logical_or<bool>{});
    combine(seen, group, is_common(id), sycl::logical_and<bool>{});
  }
  static void on_host(Seen &seen, const Model &group) {
    const bool any = std::any_of(group.members.begin(), group.members.end(), is_rare);
    seen.add(any), seen.add(!any), seen.add(!any);
    group.combine(seen, is_rare, sycl::logical_or<bool>{});
    group.combine(seen, is_common, sycl::logical_and<bool>{});
  }
};

// A value from outside the sub-group is unspecified, and counts as -1.
template <class T> struct Shuffles {
  static void on_device(Seen &seen, sycl::sub_group group, int id) {
    const int place = seen.place, size = seen.size;
    const auto add = [&](int source, T got) { seen.add(source >= 0 && source < size ? double(got) : -1); };
    const T value = id % 100;
    add(0, sycl::select_from_group(group, value, (place * 3 + 1) % size));
    add(place + 2, sycl::shift_group_left(group, value, 2));
    add(place - 3, sycl::shift_group_right(group, value, 3));
    add(place ^ 5, sycl::permute_group_by_xor(group, value, 5));
    add(0, sycl::select_from_group(group, sycl::vec<T, 4>{T(0), T(0), value, T(0)}, size - 1).z());
    uint32_t ballot = 0;
    sycl::ext::oneapi::group_ballot(group, id % 3 == 0).extract_bits(ballot);
    seen.add(ballot);
  }
  static void on_host(Seen &seen, const Model &group) {
    const int place = group.place, size = group.members.size();
    for (int source : {(place * 3 + 1) % size, place + 2, place - 3, place ^ 5, size - 1})
      seen.add(source >= 0 && source < size ? group.members[source] % 100 : -1);
    uint32_t ballot = 0;
    for (int i = 0; i < size; ++i) ballot |= uint32_t(group.members[i] % 3 == 0) << i;
    seen.add(ballot);
  }
};

// The items of a sub-group with even places form one group, and those with odd places another.
struct Halves {
  static void on_device(Seen &seen, sycl::sub_group group, int id) {
    const auto part = ext::get_ballot_group(group, seen.place % 2);
    seen.add(sycl::reduce_over_group(part, id, sycl::plus<>{}));
    seen.add(sycl::exclusive_scan_over_group(part, id, sycl::plus<>{}));
    seen.add(sycl::group_broadcast(part, id));
    seen.add(sycl::any_of_group(part, is_rare(id)));
  }
  static void on_host(Seen &seen, const Model &group) {
    Model part{{}, group.place / 2};
    for (size_t i = group.place % 2; i < group.members.size(); i += 2) part.members.push_back(group.members[i]);
    for (int count : {int(part.members.size()), part.place}) seen.add(part.fold(+[](int id) { return id; }, sycl::plus<int>{}, count));
    seen.add(part.members[0]);
    seen.add(std::any_of(part.members.begin(), part.members.end(), is_rare));
  }
};

// `WIDTH` is the size of sub-groups, or 0 to try whole work-groups.
template <class Test, int WIDTH> struct Kernel {
  Seen *all;
  [[sycl::reqd_sub_group_size(WIDTH ? WIDTH : 16)]] void operator()(Item item) const {
    const int id = item.get_global_linear_id();
    Seen &seen = all[id];
    const auto run = [&](auto group, int number) {
      seen.group = number, seen.place = group.get_local_linear_id(), seen.size = group.get_local_linear_range();
      Test::on_device(seen, group, id);
    };
    const int work_group = item.get_group_linear_id();
    if constexpr (WIDTH == 0)
      run(item.get_group(), work_group);
    else
      run(item.get_sub_group(), work_group * 1024 + item.get_sub_group().get_group_linear_id());
  }
};

template <class Test, int WIDTH> void compare(sycl::queue &q) {
  for (sycl::range<3> local : {sycl::range<3>{1, 1, 1}, {1, 1, 50}, {1, 1, 1024}, {3, 2, 32}}) {
    const sycl::range<3> global = local * sycl::range<3>{1, 2, 2};
    Usm<Seen> all{q, global.size()};
    q.parallel_for(sycl::nd_range<3>{global, local}, Kernel<Test, WIDTH>{all.p}).wait();
    std::map<int, std::vector<int>> groups;
    for (size_t id = 0; id < all.count; ++id) {
      auto &members = groups[all[id].group];
      members.resize(all[id].size, -1);
      members.at(all[id].place) = id;
    }
    const size_t width = WIDTH ? WIDTH : local.size();
    CHECK_EQ(groups.size(), 4 * ((local.size() + width - 1) / width));
    for (size_t id = 0; id < all.count; ++id) {
      Seen want{};
      Test::on_host(want, Model{groups[all[id].group], all[id].place});
      CHECK_EQ(all[id].count, want.count);
      const int first_wrong = std::mismatch(want.results, want.results + want.count, all[id].results).first - want.results;
      if (first_wrong != want.count)
        std::printf("%s: item %zu in groups of %zu got %g, expected %g\n", __PRETTY_FUNCTION__, id, local.size(),
                    all[id].results[first_wrong], want.results[first_wrong]);
      CHECK_EQ(first_wrong, want.count);
    }
  }
}

CASE(work_groups_combine_and_broadcast) {
  compare<Collectives<int>, 0>(q), compare<Collectives<uint64_t>, 0>(q), compare<Collectives<short>, 0>(q);
  compare<Collectives<float>, 0>(q), compare<Collectives<double>, 0>(q), compare<Collectives<half>, 0>(q);
}

CASE(sub_groups_combine_and_broadcast) {
  compare<Collectives<int>, 32>(q), compare<Collectives<long>, 8>(q), compare<Collectives<uint8_t>, 16>(q);
  compare<Collectives<float>, 16>(q), compare<Collectives<double>, 32>(q);
}

CASE(groups_vote) { compare<Votes, 0>(q), compare<Votes, 32>(q), compare<Votes, 8>(q); }

CASE(sub_groups_shuffle) {
  compare<Shuffles<int>, 32>(q), compare<Shuffles<double>, 16>(q), compare<Shuffles<short>, 8>(q);
}

CASE(part_of_a_sub_group_is_a_group) { compare<Halves, 32>(q), compare<Halves, 16>(q); }

CASE(a_group_copies_and_scans_a_range) {
  constexpr int COUNT = 300;
  Usm in{q, 2 * COUNT}, out{q, 3 * COUNT + 1};
  std::iota(in.p, in.p + in.count, 0);
  q.submit([&](sycl::handler &h) {
     sycl::local_accessor<int> tile{COUNT, h};
     h.parallel_for(sycl::nd_range<1>{48, 48}, [=, from = in.p, to = out.p](sycl::nd_item<1> item) {
       using sycl::access::decorated;
       const auto global = [](int *p) { return sycl::address_space_cast<sycl::access::address_space::global_space, decorated::yes>(p); };
       const auto local = tile.get_multi_ptr<decorated::yes>();
       item.wait_for(item.async_work_group_copy(local, global(from), COUNT, 2));
       item.wait_for(item.async_work_group_copy(global(to), local, COUNT, 2));
       sycl::joint_inclusive_scan(item.get_group(), from, from + COUNT, to + 2 * COUNT, sycl::plus<>{});
       to[3 * COUNT] = sycl::joint_reduce(item.get_group(), &tile[0], &tile[0] + COUNT, sycl::maximum<>{});
     });
   }).wait();
  CHECK_EACH(out, 2 * COUNT, i % 2 ? 0 : i);
  CHECK_EACH(out.p + 2 * COUNT, COUNT, i * (i + 1) / 2);
  CHECK_EQ(out[3 * COUNT], 2 * COUNT - 2);
}

CASE(a_sub_group_loads_and_stores_blocks) {
  Usm values{q, 96};
  std::iota(values.p, values.p + 32, 0);
  q.parallel_for(sycl::nd_range<1>{16, 16}, [p = values.p](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(16)]] {
     const sycl::int2 pair = item.get_sub_group().load<2>(sycl::global_ptr<int>{p});
     p[32 + item.get_local_id(0)] = pair.y();
     item.get_sub_group().store<2>(sycl::global_ptr<int>{p + 64}, pair + 100);
   }).wait();
  CHECK_EACH(values.p + 32, 16, 16 + i);
  CHECK_EACH(values.p + 64, 32, 100 + i);
}

CASE(a_launch_may_have_many_groups_in_any_dimension) {
  for (sycl::range<3> shape : {sycl::range<3>{70'001, 1, 2}, {2, 70'001, 1}}) {
    Usm places{q, shape.size()};
    q.parallel_for(sycl::nd_range<3>{shape, {1, 1, 1}}, [p = places.p](Item item) {
       p[item.get_global_linear_id()] += item.get_group_linear_id() + item.get_group_range().size();
     }).wait();
    CHECK_EACH(places, shape.size(), i + shape.size());
  }
}

constexpr int CELLS = 9, RIVALS = 256;

template <class T, memory_order ORDER, memory_scope SCOPE> void contend(T *cells, int id) {
  using Atomic = sycl::atomic_ref<T, ORDER, SCOPE>;
  Atomic{cells[0]}.fetch_add(T(id));
  Atomic{cells[1]}.fetch_sub(T(1));
  Atomic{cells[2]}.fetch_min(T(id ^ 9) - T(std::is_unsigned_v<T> ? 0 : 5));
  Atomic{cells[3]}.fetch_max(T(id ^ 9) * 8);
  for (T old = Atomic{cells[4]}.load(); !Atomic{cells[4]}.compare_exchange_weak(old, old + 2);) {}
  Atomic{cells[6]}.fetch_add(Atomic{cells[5]}.exchange(T(1)));
  if constexpr (std::is_integral_v<T>) {
    Atomic{cells[7]}.fetch_or(T(1) << id % 12);
    Atomic{cells[7]}.fetch_and(~(T(1) << 20));
    Atomic{cells[8]}.fetch_xor(T(id == 77));
  } else if (id == 3) {
    Atomic{cells[7]}.store(4095), Atomic{cells[8]}.store(1001);
  }
}

template <class T> void atomics(sycl::queue &q) {
  Usm<T> cells{q, 2 * CELLS};
  std::fill(cells.p, cells.p + CELLS, T(1000));
  q.submit([&](sycl::handler &h) {
     sycl::local_accessor<T> near{CELLS, h};
     h.parallel_for(sycl::nd_range<1>{RIVALS, RIVALS}, [=, p = cells.p](sycl::nd_item<1> item) {
       const int id = item.get_local_id(0);
       if (id < CELLS) near[id] = 1000;
       sycl::group_barrier(item.get_group());
       contend<T, memory_order::relaxed, memory_scope::work_group>(&near[0], id);
       // DPC++ 2025.3 drops a barrier that comes straight after a fence.
       sycl::atomic_fence(memory_order::seq_cst, memory_scope::device);
       contend<T, memory_order::acq_rel, memory_scope::device>(p, id);
       sycl::group_barrier(item.get_group());
       if (id < CELLS) p[CELLS + id] = near[id];
     });
   }).wait();
  const double want[] = {1000 + RIVALS * (RIVALS - 1) / 2, 1000 - RIVALS, std::is_unsigned_v<T> ? 0 : -5, 8 * (RIVALS - 1),
                         1000 + 2 * RIVALS, 1, 2000 + RIVALS - 1, 4095, 1001};
  CHECK_EACH(cells, 2 * CELLS, want[i % CELLS]);
}

CASE(atomics_lose_no_update) {
  atomics<int>(q), atomics<unsigned>(q), atomics<long>(q), atomics<unsigned long>(q);
  atomics<float>(q), atomics<double>(q);
}
