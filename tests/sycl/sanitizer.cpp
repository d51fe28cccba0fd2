// Wrong programs, and right ones that resemble them. `zepi run --devices 2 --check` must give a finding at each line
// that is marked with its rule, and no other. A case starts with `wrong_` exactly if it has such a line.
#include "cases.hpp"

#include <csignal>
#include <cstring>
#include <unistd.h>

using namespace sycl;
using Kind = usm::alloc;
constexpr size_t n = 256, group_size = 64;
const nd_range<1> grid{n, group_size};

template <memory_order Order = memory_order::relaxed, class T> auto atomically(T &value) {
  return atomic_ref<T, Order, memory_scope::device>{value};
}

// Memory that nothing has written.
template <class T = int> struct Fresh {
  queue q;
  T *p;
  Fresh(queue &q, Kind kind = Kind::device, size_t count = n) : q(q), p(malloc<T>(count, q, kind)) {}
  ~Fresh() { q.wait(), free(p, q); }
};

struct Ints : Fresh<> {
  Ints(queue &q, Kind kind = Kind::device, size_t count = n) : Fresh(q, kind, count) {
    q.memset(p, 0, count * sizeof(int)).wait();
  }
};

static event add_one(queue &q, int *to, const int *from, size_t count = n, std::vector<event> after = {}) {
  return q.parallel_for<class AddOne>(range<1>{count}, after, [=](id<1> i) { to[i] = from[i] + 1; });
}

template <class Body> void with_tiles(queue &q, Body body) {
  Ints out{q};
  q.submit([&](handler &h) {
    local_accessor<int> tile{group_size, h}, other{group_size, h};
    h.parallel_for(grid, [=, out = out.p](nd_item<1> item) { body(item, item.get_local_id(0), tile, other, out); });
  });
}

// Between commands

CASE(wrong_read_after_write) {
  Ints a{q}, b{q}, c{q};
  add_one(q, b.p, a.p);
  q.parallel_for(n, [b = b.p, c = c.p](id<1> i) { c[i] = b[i] * 2; }); // finds command-race
}
CASE(wrong_fill_over_a_source) {
  Ints a{q}, b{q};
  add_one(q, b.p, a.p);
  q.memset(a.p + 7, 0, 1); // finds command-race
}
CASE(wrong_two_in_order_queues) {
  auto one = sibling(q, property::queue::in_order{}), other = sibling(q, property::queue::in_order{});
  Ints a{one}, b{other};
  add_one(one, a.p, a.p);
  other.memcpy(b.p, a.p, 4); // finds command-race
}
CASE(wrong_wait_that_comes_too_late) {
  Ints a{q};
  auto first = add_one(q, a.p, a.p);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::thread{[&] {
    q.memset(a.p, 0, 4); // finds command-race
  }}.join();
  first.wait();
}
CASE(wrong_race_with_a_much_earlier_command) {
  Ints a{q}, b{q};
  for (size_t i = 0; i < 40; ++i) add_one(q, a.p + i, b.p, 1);
  q.memset(a.p, 0, 4); // finds command-race
}
CASE(wrong_race_through_a_pointer_in_memory) {
  Ints a{q};
  Fresh<int *> table{q, Kind::shared, 1};
  *table.p = a.p;
  add_one(q, a.p, a.p);
  q.single_task([table = table.p] { (*table)[3] = 9; }); // finds command-race
}
CASE(wrong_two_copies_into_a_vector) {
  std::vector<int> plain(n);
  Ints a{q};
  q.memcpy(plain.data(), a.p, 8);
  q.memcpy(plain.data() + 1, a.p, 8); // finds command-race
}
CASE(right_every_kind_of_order) {
  Ints a{q};
  auto in_order = sibling(q, property::queue::in_order{});
  add_one(q, a.p, a.p, n, {add_one(q, a.p, a.p)});
  q.ext_oneapi_submit_barrier();
  auto polled = add_one(q, a.p, a.p);
  CHECK(eventually([&] { return is_complete(polled); }));
  add_one(in_order, a.p, a.p), add_one(in_order, a.p, a.p);
  std::thread{[&] { in_order.wait(); }}.join();
  auto before = add_one(q, a.p, a.p);
  add_one(q, a.p, a.p, n, {q.submit([&](handler &h) { h.depends_on(before), h.host_task([] {}); })}).wait();
  int last = 0;
  q.copy(a.p + n - 1, &last, 1).wait();
  CHECK_EQ(last, 7);
}
CASE(right_interleaved_bytes) {
  Fresh<char> bytes{q};
  for (size_t first : {0, 1}) q.parallel_for(n / 2, [=, p = bytes.p](id<1> i) { p[2 * i + first] = i[0]; });
}
CASE(right_atomics_in_two_commands) {
  Ints sum{q};
  for (int i = 0; i < 2; ++i) q.parallel_for(n, [p = sum.p](id<1>) { atomically(*p) += 1; });
}
CASE(right_buffers) {
  buffer<int> values{n};
  q.submit([&](handler &h) { h.fill(accessor{values, h, write_only, no_init}, 1); });
  for (int round = 0; round < 2; ++round)
    q.submit([&](handler &h) { h.parallel_for(n, [all = accessor{values, h}](id<1> i) { all[i] += 1; }); });
  CHECK_EQ(host_accessor{values}[5], 3);
}

// The host against the device

CASE(wrong_host_writes_device_memory) {
  Ints a{q};
  *static_cast<volatile int *>(a.p + 9) = 1; // finds host-access
}
CASE(wrong_host_reads_a_result_early) {
  Ints a{q}, result{q, Kind::shared, 10'000};
  add_one(q, result.p, result.p, 10'000);
  CHECK(*static_cast<volatile int *>(result.p + 5000) <= 1); // finds host-access
}
CASE(wrong_host_changes_an_input) {
  Ints input{q, Kind::host}, a{q};
  add_one(q, a.p, input.p);
  *static_cast<volatile int *>(input.p + 1) = 5; // finds host-access
}
CASE(wrong_free_with_no_wait) {
  Ints a{q};
  int *early = malloc_device<int>(n, q);
  add_one(q, early, a.p);
  free(early, q); // finds early-free
}
CASE(right_host_beside_a_kernel) {
  Ints both{q, Kind::shared}, a{q};
  add_one(q, both.p, both.p, n / 2);
  both.p[n / 2] = 3;
  Ints input{q, Kind::host};
  add_one(q, a.p, input.p);
  CHECK_EQ(input.p[0], 0);
}
CASE(right_system_call_beside_a_copy) {
  Ints staging{q, Kind::host, 3000}, a{q, Kind::device, 1500};
  int ends[2];
  CHECK(::pipe(ends) == 0 && write(ends[1], "text", 4) == 4);
  q.copy(staging.p, a.p, 1500);
  CHECK_EQ(read(ends[0], staging.p + 1500, 4), 4);
}
CASE(right_host_with_a_fault_handler) {
  Ints both{q, Kind::shared};
  struct sigaction ours = {}, previous;
  ours.sa_handler = [](int) { std::_Exit(9); };
  sigaction(SIGSEGV, &ours, &previous);
  add_one(q, both.p, both.p, n / 2);
  *static_cast<volatile int *>(both.p + n / 2) = 3;
  sigaction(SIGSEGV, &previous, nullptr);
}
CASE(right_host_polls_a_flag) {
  Ints flag{q, Kind::shared}, data{q, Kind::shared};
  q.single_task([flag = flag.p, data = data.p] {
    *data = 7;
    atomic_ref<int, memory_order::acq_rel, memory_scope::system>{*flag}.store(1);
  });
  CHECK(eventually([&] { return __atomic_load_n(flag.p, __ATOMIC_ACQUIRE); }));
  CHECK_EQ(*data.p, 7);
}
CASE(right_kernel_waits_for_the_host) {
  Ints flag{q, Kind::shared}, data{q, Kind::shared};
  auto done = q.single_task([flag = flag.p, data = data.p] {
    while (!atomic_ref<int, memory_order::acq_rel, memory_scope::system>{*flag}.load()) {}
    *data += 1;
  });
  *data.p = 4;
  __atomic_store_n(flag.p, 1, __ATOMIC_RELEASE);
  done.wait();
  CHECK_EQ(*data.p, 5);
}

// Addresses

CASE(wrong_one_byte_before) {
  Fresh<char> bytes{q};
  q.single_task([p = bytes.p] { p[-1] = 1; }); // finds overrun
}
CASE(wrong_read_that_straddles_the_end) {
  Fresh<char> bytes{q, Kind::device, 7};
  Ints out{q};
  q.single_task([p = bytes.p, out = out.p] { *out = reinterpret_cast<int *>(p)[1]; }); // finds overrun
}
CASE(wrong_index_into_a_neighbour) {
  Ints a{q}, b{q};
  q.single_task([a = a.p, far = b.p - a.p] { a[far] = 1; }); // finds overrun
}
CASE(wrong_loop_that_runs_far_past_the_end) {
  Ints a{q};
  q.single_task([p = a.p, count = 300'000] {
    for (int i = 0; i < count; ++i) p[i] = i; // finds overrun
  });
}
CASE(wrong_index_past_a_buffer) {
  buffer<int> values{n};
  q.submit([&](handler &h) {
    h.parallel_for(n, [all = accessor{values, h, write_only, no_init}](id<1> i) { all[i + 1] = 1; }); // finds overrun
  });
}
CASE(wrong_copy_past_the_end) {
  Ints a{q}, b{q};
  q.single_task([a = a.p, b = b.p, size = 4 * n] { std::memcpy(a + 1, b, size); }); // finds overrun
}
CASE(wrong_index_past_a_local_array) {
  with_tiles(q, [](auto, size_t i, auto tile, auto other, int *) {
    other[i] = 0;
    tile[i + 1] = 1; // finds overrun
  });
}
CASE(wrong_index_past_a_declared_local_array) {
  with_tiles(q, [](auto item, size_t i, auto, auto, int *out) {
    int *array = *ext::oneapi::group_local_memory_for_overwrite<int[group_size - 1]>(item.get_group());
    array[i] = i; // finds overrun
    group_barrier(item.get_group());
    out[item.get_global_id(0)] = array[i / 2];
  });
}
CASE(wrong_block_store_past_the_end) {
  Ints a{q, Kind::device, n + 4};
  q.parallel_for(grid, [p = a.p](nd_item<1> item) {
    const auto lanes = item.get_sub_group();
    const auto start = address_space_cast<access::address_space::global_space, access::decorated::yes>(
        p + item.get_global_id(0) - lanes.get_local_linear_id() + 8);
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
    lanes.store(start, 1); // finds overrun
  });
}
CASE(wrong_member_of_null) {
  q.single_task([p = static_cast<int *>(nullptr), at = 100] { p[at] = 1; }).wait(); // finds bad-address
}
CASE(wrong_variable_of_the_host) {
  int on_the_stack = 0;
  q.single_task([p = &on_the_stack] { *p = 1; }).wait(); // finds bad-address
}
CASE(wrong_memory_of_another_device) {
  const auto devices = q.get_device().get_platform().get_devices();
  queue other{q.get_context(), devices.at(1)};
  Ints a{other};
  q.single_task([p = a.p] { *p = 1; }).wait(); // finds bad-address
  q.get_device().ext_oneapi_enable_peer_access(devices[1]);
  add_one(q, a.p, a.p).wait();
  q.get_device().ext_oneapi_disable_peer_access(devices[1]);
}
CASE(wrong_freed_memory) {
  int *gone = malloc_device<int>(n, q);
  free(gone, q);
  q.single_task([=] { gone[2] = 1; }).wait(); // finds use-after-free
}

static const int primes[] = {2, 3, 5, 7};
[[gnu::noinline]] static int sum_of(const int *values, int count) { return count ? values[0] + values[count - 1] : 0; }

CASE(right_private_and_constant_memory) {
  Usm<> out{q, n};
  q.parallel_for(grid, [out = out.p, count = 4](nd_item<1> item) {
    int own[300];
    for (int i = 0; i < 300; ++i) own[i] = i;
    group_barrier(item.get_group());
    int *from_one = out - 1;
    from_one[item.get_global_id(0) + 1] = sum_of(own, count) + sum_of(primes, count);
  }).wait();
  CHECK_EACH(out, n, 12);
}

// Unwritten memory

CASE(wrong_sum_that_starts_unwritten) {
  Fresh sum{q, Kind::shared, 2};
  q.parallel_for(n, [p = sum.p](id<1>) { atomically(*p) += 1; }); // finds uninitialized
}
CASE(wrong_half_is_written_by_the_host) {
  Fresh host{q, Kind::host}, a{q};
  std::fill_n(host.p, n / 2, 1);
  q.copy(host.p, a.p, n).wait();
  add_one(q, a.p, a.p, n / 2).wait();
  q.parallel_for(n, [p = a.p](id<1> i) { p[i] *= 3; }); // finds uninitialized
}
CASE(wrong_use_of_a_kernels_copy) {
  Fresh a{q}, b{q};
  q.parallel_for(n, [a = a.p, b = b.p](size_t i) { b[i] = a[i]; }).wait();
  q.parallel_for(n, [p = b.p](id<1> i) { p[i] *= 5; }); // finds uninitialized
}
[[gnu::noinline]] static int tripled(int value) { return 3 * value; }

CASE(wrong_use_in_another_function) {
  Fresh a{q};
  q.single_task([p = a.p] {
    const int first = *p; // finds uninitialized
    p[1] = tripled(first);
  });
}
CASE(wrong_local_memory_starts_unwritten) {
  with_tiles(q, [](auto item, size_t i, auto tile, auto, int *out) {
    if (item.get_group(0) == 0) tile[i] = 1;
    out[item.get_global_id(0)] = tile[i] * 7; // finds uninitialized
  });
}

struct Padded {
  char letter;
  double number;
  unsigned low : 3, high : 4;
};

CASE(right_padding_and_bit_fields) {
  Fresh<Padded> a{q}, b{q};
  Usm<> out{q, n};
  q.parallel_for(n, [a = a.p](id<1> i) { a[i].letter = 1, a[i].number = 2, a[i].low = 3; }).wait();
  q.parallel_for(n, [a = a.p, b = b.p](id<1> i) { b[i] = a[i]; }).wait();
  q.parallel_for(n, [b = b.p, out = out.p](id<1> i) { out[i] = b[i].letter + b[i].number + b[i].low; }).wait();
  CHECK_EACH(out, n, 6);
}

// Between work-items

CASE(wrong_neighbours_in_place) {
  Ints a{q};
  q.parallel_for(n - 1, [p = a.p](size_t i) { p[i] = p[i + 1] + 1; }); // finds data-race
}
CASE(wrong_barrier_does_not_order_groups) {
  with_tiles(q, [](auto item, size_t i, auto, auto, int *out) {
    group_barrier(item.get_group());
    if (i == 0) *out = item.get_group(0) + 1; // finds data-race
  });
}
CASE(wrong_tile_reused_with_one_barrier) {
  with_tiles(q, [](auto item, size_t i, auto tile, auto, int *out) {
    for (int round = 0; round < 2; ++round) {
      tile[i] = round + 1; // finds data-race
      group_barrier(item.get_group());
      out[item.get_global_id(0)] += tile[group_size - 1 - i];
    }
  });
}
CASE(wrong_sub_group_barrier_for_a_work_group) {
  with_tiles(q, [](auto item, size_t i, auto tile, auto, int *out) {
    tile[i] = i; // finds data-race
    group_barrier(item.get_sub_group());
    out[item.get_global_id(0)] = tile[group_size - 1 - i];
  });
}
CASE(wrong_plain_store_beside_atomics) {
  with_tiles(q, [](auto, size_t i, auto tile, auto, int *) {
    if (i == 0) tile[0] = 0; // finds data-race
    atomically(tile[0]) += 1;
  });
}
CASE(wrong_return_before_a_barrier) {
  with_tiles(q, [](auto item, size_t i, auto, auto, int *out) {
    if (i == 5) return;
    group_barrier(item.get_group()); // finds divergent-barrier
    out[item.get_global_id(0)] = 1;
  });
}
CASE(right_tree_reduction) {
  with_tiles(q, [](auto item, size_t i, auto tile, auto, int *out) {
    tile[i] = i;
    for (size_t half = group_size / 2; half; half /= 2) {
      group_barrier(item.get_group());
      if (i < half) tile[i] += tile[i + half];
    }
    if (i == 0) atomically(*out) += tile[0];
  });
}
CASE(right_exchange_in_a_sub_group) {
  with_tiles(q, [](auto item, size_t i, auto tile, auto, int *out) {
    tile[i] = i;
    group_barrier(item.get_sub_group());
    out[item.get_global_id(0)] = tile[i ^ 1];
  });
}
CASE(right_all_store_the_same_value) {
  Ints found{q};
  q.parallel_for(n, [p = found.p](id<1>) { *p = 1; });
}
CASE(right_last_group_reads_the_others_results) {
  with_tiles(q, [](auto item, size_t i, auto, auto, int *out) {
    if (i != 0) return;
    out[2 + item.get_group(0)] = 1;
    if (atomically<memory_order::acq_rel>(out[0]).fetch_add(1) == n / group_size - 1)
      for (size_t group = 0; group < n / group_size; ++group) out[1] += out[2 + group];
  });
}
CASE(right_reductions_and_hierarchical_kernels) {
  Usm<> sum{q, 1}, out{q, n};
  q.parallel_for(range<1>{1000}, reduction(sum.p, plus<>{}), [](id<1>, auto &total) { total += 2; }).wait();
  CHECK_EQ(sum[0], 2000);
  q.submit([&](handler &h) {
    h.parallel_for_work_group(range<1>{n / group_size}, range<1>{group_size}, [out = out.p](group<1> all) {
      int tile[group_size];
      all.parallel_for_work_item([&](h_item<1> item) { tile[item.get_local_id(0)] = item.get_local_id(0); });
      all.parallel_for_work_item([&](h_item<1> item) { out[item.get_global_id(0)] = tile[item.get_local_id(0) ^ 63]; });
    });
  }).wait();
  CHECK_EACH(out, n, i % 64 ^ 63);
}
