// What runtimes since 2025 add: virtual memory, asynchronous allocation, profiling tags and more.
#include "cases.hpp"

#ifdef SYCL_EXT_ONEAPI_ASYNC_MEMORY_ALLOC
#include <sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>
#include <sycl/ext/oneapi/experimental/async_alloc/memory_pool.hpp>
#endif

namespace ext = sycl::ext::oneapi::experimental;
using ext::address_access_mode;
using sycl::property::queue::enable_profiling;
using sycl::property::queue::in_order;
using sycl::usm::alloc;

static sycl::event count_up(sycl::queue &q, int *values, size_t count, int start) {
  return q.parallel_for(count, [=](sycl::id<1> i) { values[i] = start + i[0]; });
}

// Appends a decimal digit to `*number`, slowly, so that a broken order shows in the digits.
static sycl::event append(sycl::queue &q, int *number, int digit) {
  return q.single_task([=] {
    const int seen = *number;
    *number = seen * 10 + digit + dawdle(2 * seen, 2'000'000);
  });
}

static std::vector<int> read(sycl::queue &q, const int *values, size_t count) {
  std::vector<int> got(count);
  q.wait();
  q.copy(values, got.data(), count).wait();
  return got;
}

#ifdef SYCL_EXT_ONEAPI_ASYNC_MEMORY_ALLOC
// Through a handler: the forms that take an in-order queue leak an event in libsycl 2025.3.
static int *allocate(sycl::queue &q, size_t count, const ext::memory_pool *pool = nullptr) {
  void *block = nullptr;
  q.submit([&](sycl::handler &h) {
    block = pool ? ext::async_malloc_from_pool(h, count * sizeof(int), *pool)
                 : ext::async_malloc(h, alloc::device, count * sizeof(int));
  });
  return static_cast<int *>(block);
}
#endif

// Reserved addresses for some pages.
struct Addresses {
  sycl::context context;
  size_t page, size;
  uintptr_t start;

  Addresses(const sycl::queue &q, size_t pages)
      : context(q.get_context()), page(ext::get_mem_granularity(q.get_device(), context)),
        size(pages * page), start(ext::reserve_virtual_mem(size, context)) {}
  ~Addresses() { ext::free_virtual_mem(start, size, context); }

  int *map(const ext::physical_mem &memory, size_t at_page, size_t from_page = 0) {
    return static_cast<int *>(
        memory.map(start + at_page * page, page, address_access_mode::read_write, from_page * page));
  }
};

CASE(two_physical_blocks_form_one_array) {
  CHECK(q.get_device().has(sycl::aspect::ext_oneapi_virtual_mem));
  Addresses range{q, 2};
  const size_t count = range.size / sizeof(int);
  const ext::physical_mem low{q, range.page}, high{q, range.page};
  int *values = range.map(low, 0);
  range.map(high, 1);
  count_up(q, values, count, 5);
  const auto got = read(q, values, count);
  CHECK_EACH(got, count, 5 + i);
  ext::unmap(values, range.page, range.context);
  ext::unmap(values + count / 2, range.page, range.context);
}

CASE(physical_memory_keeps_its_contents_at_a_new_address) {
  Addresses range{q, 2};
  const ext::physical_mem memory{q, 2 * range.page};
  int *before = range.map(memory, 0, 1);
  count_up(q, before, 100, 7).wait();
  ext::unmap(before, range.page, range.context);
  int *after = range.map(memory, 1, 1);
  const auto got = read(q, after, 100);
  CHECK_EACH(got, 100, 7 + i);
  ext::unmap(after, range.page, range.context);
}

CASE(a_mapping_has_the_access_mode_that_was_set) {
  Addresses range{q, 1};
  const ext::physical_mem memory{q, range.page};
  int *values = range.map(memory, 0);
  count_up(q, values, 10, 1).wait();
  for (auto mode : {address_access_mode::none, address_access_mode::read_write, address_access_mode::read}) {
    ext::set_access_mode(values, range.page, mode, range.context);
    CHECK(ext::get_access_mode(values, range.page, range.context) == mode);
  }
  CHECK_EQ(read(q, values, 10)[9], 10);
  ext::unmap(values, range.page, range.context);
}

#ifdef SYCL_EXT_ONEAPI_ASYNC_MEMORY_ALLOC
CASE(a_block_freed_in_a_queue_outlasts_the_work_before_it) {
  CHECK(q.get_device().has(sycl::aspect::ext_oneapi_async_memory_alloc));
  auto ordered = sibling(q, in_order{});
  int got[8];
  for (int i = 0; i < 8; ++i) {
    auto *number = allocate(ordered, 1);
    ordered.fill(number, i, 1);
    append(ordered, number, 7);
    ordered.copy(number, got + i, 1);
    ext::async_free(ordered, number);
  }
  ordered.wait();
  CHECK_EACH(got, 8, 10 * i + 7);
}

CASE(a_block_freed_in_one_queue_is_not_pulled_from_under_it_by_another) {
  auto first = sibling(q, in_order{}), second = sibling(q, in_order{});
  int got = 0;
  auto *number = allocate(first, 1);
  first.fill(number, 4, 1);
  append(first, number, 2);
  first.copy(number, &got, 1);
  ext::async_free(first, number);
  auto *next = allocate(second, 1);
  second.fill(next, 9, 1);
  ext::async_free(second, next);
  second.wait();
  first.wait();
  CHECK_EQ(got, 42);
}

CASE(a_memory_pool_counts_what_is_in_use) {
  auto ordered = sibling(q, in_order{});
  const size_t size = 1 << 20;
  ext::memory_pool pool{q.get_context(), q.get_device(), alloc::device};
  CHECK_EQ(pool.get_used_size_current(), 0);
  auto *values = allocate(ordered, size / sizeof(int), &pool);
  count_up(ordered, values, 1000, 3);
  const auto got = read(ordered, values, 1000);
  CHECK_EACH(got, 1000, 3 + i);
  CHECK(pool.get_used_size_current() >= size);
  CHECK(pool.get_reserved_size_current() >= pool.get_used_size_current());
  ext::async_free(ordered, values);
  ordered.wait();
  CHECK(eventually([&] { return pool.get_used_size_current() == 0; }));
  pool.increase_threshold_to(4 * size);
  CHECK_EQ(pool.get_threshold(), 4 * size);
}

CASE(the_default_pool_serves_allocations_that_name_none) {
  auto ordered = sibling(q, in_order{});
  auto pool = q.get_context().ext_oneapi_get_default_memory_pool(q.get_device(), alloc::device);
  void *block = allocate(ordered, 1 << 18);
  ordered.wait();
  CHECK(pool.get_used_size_current() >= 1 << 20);
  CHECK(sycl::get_pointer_type(block, q.get_context()) == alloc::device);
  ext::async_free(ordered, block);
  ordered.wait();
}
#endif

CASE(profiling_tags_enclose_the_work_between_them) {
  namespace when = sycl::info::event_profiling;
  CHECK(q.get_device().has(sycl::aspect::ext_oneapi_queue_profiling_tag));
  for (auto queue : {q, sibling(q, in_order{}), sibling(q, in_order{}, enable_profiling{})}) {
    Usm number{q, 1};
    const auto before = ext::submit_profiling_tag(queue);
    append(queue, number.p, 1);
    auto after = ext::submit_profiling_tag(queue);
    after.wait();
    CHECK_EQ(number[0], 1);
    // The kernel makes two million dependent steps, which take well over 0.1 ms.
    CHECK(before.get_profiling_info<when::command_end>() + 100'000 <
          after.get_profiling_info<when::command_start>());
  }
}

CASE(commands_without_events_keep_their_order) {
  auto ordered = sibling(q, in_order{});
  Usm number{q, 1, alloc::device};
  int got = 0;
  ext::fill(ordered, number.p, 5, 1);
  for (int i = 5; i < 500; ++i) ext::single_task(ordered, [=, p = number.p] { *p += *p == i; });
  ext::barrier(ordered);
  ext::memcpy(ordered, &got, number.p, sizeof got);
  ordered.wait();
  CHECK_EQ(got, 500);
}

CASE(a_kernel_waits_for_another_in_order_queues_event) {
  sycl::queue queues[] = {sibling(q, in_order{}), sibling(q, in_order{})};
  Usm number{q, 1};
  auto first = append(queues[0], number.p, 1);
  queues[1].single_task(first, [p = number.p] { *p = *p * 10 + 2; }).wait();
  CHECK_EQ(number[0], 12);
}

CASE(a_low_power_barrier_waits_like_any_other) {
  Usm number{q, 1};
  append(q, number.p, 1);
  ext::submit_with_event(q, ext::properties{ext::event_mode{ext::event_mode_enum::low_power}},
                         [](sycl::handler &h) { h.ext_oneapi_barrier(); })
      .wait();
  CHECK_EQ(number[0], 1);
}

CASE(work_group_memory_is_shared_by_a_group) {
  Usm values{q, 64};
  q.submit([&](sycl::handler &h) {
     ext::work_group_memory<int[]> shared{16, h};
     h.parallel_for(sycl::nd_range<1>{64, 16}, [=, p = values.p](sycl::nd_item<1> item) {
       shared[item.get_local_id(0)] = item.get_global_id(0);
       sycl::group_barrier(item.get_group());
       p[item.get_global_id(0)] = shared[15 - item.get_local_id(0)];
     });
   }).wait();
  CHECK_EACH(values, 64, i ^ 15);
}

#ifdef SYCL_EXT_ONEAPI_ASYNC_MEMORY_ALLOC
CASE(a_graph_owns_the_memory_that_it_allocates) {
  auto ordered = sibling(q, in_order{});
  Usm result{q, 16};
  ext::command_graph graph{ordered};
  graph.begin_recording(ordered);
  auto *scratch = static_cast<int *>(ext::async_malloc(ordered, alloc::device, 16 * sizeof(int)));
  count_up(ordered, scratch, 16, 2);
  ordered.copy(scratch, result.p, 16);
  ext::async_free(ordered, scratch);
  graph.end_recording();
  auto runnable = graph.finalize();
  ordered.ext_oneapi_graph(runnable);
  ordered.wait();
  CHECK_EACH(result, 16, 2 + i);
}
#endif
