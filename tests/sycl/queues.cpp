// Queues and events: order, barriers, host tasks, profiling and queue properties.
#include "cases.hpp"

namespace property = sycl::ext::oneapi::property::queue;
using sycl::property::queue::enable_profiling;
using sycl::property::queue::in_order;

// Appends a decimal digit to `*number`, slowly, so that a broken order shows in the digits.
static sycl::event append(sycl::queue &q, int *number, int digit, std::vector<sycl::event> after = {}) {
  return q.single_task(after, [=] {
    const int seen = *number;
    *number = seen * 10 + digit + dawdle(2 * seen, 2'000'000);
  });
}

CASE(an_in_order_queue_orders_kernels_copies_and_fills) {
  auto ordered = sibling(q, in_order{});
  Usm numbers{q, 2, sycl::usm::alloc::device};
  int got[20];
  for (int i = 0; i < 20; ++i) {
    ordered.memset(numbers.p, 0, sizeof(int));
    append(ordered, numbers.p, i);
    ordered.copy(numbers.p, numbers.p + 1, 1);
    append(ordered, numbers.p + 1, 7);
    ordered.copy(numbers.p + 1, got + i, 1);
  }
  ordered.wait();
  CHECK_EACH(got, 20, 10 * i + 7);
}

CASE(each_launch_of_one_kernel_keeps_its_own_arguments_and_sizes) {
  sycl::queue queues[] = {sibling(q, in_order{}), sibling(q, in_order{})};
  const int launches = 300, most = 96;
  Usm out{q, launches * most, sycl::usm::alloc::device};
  Usm delay{q, 2, sycl::usm::alloc::device};
  for (int i = 0; i < 2; ++i) append(queues[i], delay.p + i, 1);
  const auto group_size = [](int launch) { return size_t(8) << launch / 2 % 3; };
  const auto items = [&](int launch) { return group_size(launch) * (1 + launch / 7 % 3); };
  for (int launch = 0; launch < launches; ++launch)
    queues[launch % 2].submit([&](sycl::handler &h) {
      const size_t size = group_size(launch), skipped = launch % 5 * 1000;
      sycl::local_accessor<int> local{skipped + size, h};
      h.parallel_for(sycl::nd_range<1>{items(launch), size}, [=, to = out.p + launch * most](sycl::nd_item<1> it) {
        local[skipped + it.get_local_id(0)] = launch + int(it.get_global_range(0));
        sycl::group_barrier(it.get_group());
        to[it.get_global_id(0)] += local[skipped + size - 1 - it.get_local_id(0)];
      });
    });
  for (auto &queue : queues) queue.wait();
  const auto got = out.read();
  CHECK_EACH(got, got.size(), i % most < int(items(i / most)) ? i / most + int(items(i / most)) : 0);
}

CASE(a_chain_of_small_copies_passes_through_pageable_memory_in_order) {
  for (const size_t count : {1, 300, 16384, 16385}) {
    sycl::queue queues[] = {q, sibling(q)};
    Usm one{q, count, sycl::usm::alloc::device}, other{q, count, sycl::usm::alloc::device};
    std::vector<int> host = counting(count);
    sycl::event last;
    unsigned random = count;
    const auto any = [&]() -> sycl::queue & { return queues[(random = random * 1103515245 + 12345) >> 20 & 1]; };
    for (int round = 0; round < 12; ++round) {
      last = any().copy(host.data(), one.p, count, last);
      // The second copy to `host` must overwrite the first.
      last = any().copy(other.p, host.data(), count, last);
      last = any().parallel_for(count, last, [to = other.p, from = one.p](sycl::id<1> i) { to[i] = from[i] + 1; });
      last = any().copy(other.p, host.data(), count, last);
    }
    last.wait();
    CHECK_EACH(host, count, i + 12);
  }
}

CASE(a_new_in_order_queue_inherits_nothing_from_an_out_of_order_one) {
  Usm number{q, 1};
  for (int round = 0; round < 5; ++round) {
    {
      auto unordered = sibling(q);
      unordered.memset(number.p, 0, sizeof(int)).wait();
    }
    auto ordered = sibling(q, in_order{});
    for (int digit = 1; digit <= 5; ++digit) append(ordered, number.p, digit);
    ordered.wait();
    CHECK_EQ(number[0], 12345);
  }
}

CASE(events_order_work_across_queues) {
  sycl::queue queues[] = {q, sibling(q, in_order{}), sibling(q), sibling(q, in_order{})};
  Usm number{q, 1};
  sycl::event last;
  for (int digit = 1; digit <= 8; ++digit) {
    auto &queue = queues[digit % 4];
    // libsycl 2024.2 tells no backend what a kernel on an in-order queue depends on.
    if (queue.is_in_order()) queue.ext_oneapi_submit_barrier({last});
    last = append(queue, number.p, digit, {last});
  }
  last.wait();
  CHECK_EQ(number[0], 12345678);
}

CASE(an_event_orders_work_in_another_context) {
  sycl::queue other{sycl::context{q.get_device()}, q.get_device()};
  Usm here{q, 1}, there{other, 1};
  append(other, there.p, 2, {append(q, here.p, 1)}).wait();
  CHECK(here[0] == 1 && there[0] == 2);
}

CASE(a_barrier_waits_for_all_before_it) {
  Usm numbers{q, 9};
  for (int i = 0; i < 8; ++i) append(q, numbers.p + i, i);
  q.ext_oneapi_submit_barrier();
  q.single_task([p = numbers.p] {
     for (int i = 0; i < 8; ++i) p[8] += p[i];
   }).wait();
  CHECK_EQ(numbers[8], 28);
}

CASE(a_barrier_waits_for_another_queues_events) {
  for (auto waiting : {sibling(q), sibling(q, in_order{})}) {
    Usm number{q, 1};
    waiting.ext_oneapi_submit_barrier({append(q, number.p, 1)});
    append(waiting, number.p, 2);
    waiting.ext_oneapi_submit_barrier().wait();
    CHECK_EQ(number[0], 12);
  }
}

CASE(host_tasks_take_their_turn) {
  for (auto queue : {q, sibling(q, in_order{})}) {
    Usm number{q, 1};
    auto first = append(queue, number.p, 1);
    auto second = queue.submit([&](sycl::handler &h) {
      h.depends_on(first);
      h.host_task([p = number.p] { *p = *p * 10 + 2; });
    });
    append(queue, number.p, 3, {second}).wait();
    CHECK_EQ(number[0], 123);
  }
}

CASE(a_blocked_host_task_delays_only_what_depends_on_it) {
  Usm numbers{q, 2};
  std::promise<void> may_start;
  auto blocked = q.submit([&](sycl::handler &h) {
    h.host_task([allowed = may_start.get_future().share()] { allowed.wait(); });
  });
  auto dependent = append(q, numbers.p, 1, {blocked});
  append(q, numbers.p + 1, 2).wait();
  CHECK(numbers[0] == 0 && numbers[1] == 2);
  may_start.set_value();
  dependent.wait();
  CHECK_EQ(numbers[0], 1);
}

CASE(polling_sees_the_end_of_the_work_and_not_before) {
  for (auto queue : {sibling(q), sibling(q, in_order{})}) {
    Usm numbers{q, 2};
    CHECK(queue.ext_oneapi_empty());
    const auto event = append(queue, numbers.p, 1);
    CHECK(eventually([&] { return is_complete(event); }));
    CHECK_EQ(numbers[0], 1);
    append(queue, numbers.p + 1, 2);
    CHECK(eventually([&] { return queue.ext_oneapi_empty(); }));
    CHECK_EQ(numbers[1], 2);
  }
}

CASE(discarded_events_keep_the_order) {
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
  auto silent = sibling(q, in_order{}, property::discard_events{});
#pragma clang diagnostic pop
  Usm number{q, 1};
  for (int i = 0; i < 1000; ++i) silent.single_task([=, p = number.p] { *p += *p == i; });
  int got = 0;
  silent.copy(number.p, &got, 1);
  silent.wait();
  CHECK_EQ(got, 1000);
}

CASE(priorities_and_submission_modes) {
  namespace intel = sycl::ext::intel::property::queue;
  Usm number{q, 1};
  sycl::event last;
  int digit = 0;
  for (auto queue : {sibling(q, property::priority_low{}), sibling(q, property::priority_high{}),
                     sibling(q, intel::immediate_command_list{}),
                     sibling(q, intel::no_immediate_command_list{}), sibling(q, intel::compute_index{0})})
    last = append(queue, number.p, ++digit, {last});
  last.wait();
  CHECK_EQ(number[0], 12345);
}

CASE(profiling_has_one_time_base) {
  namespace when = sycl::info::event_profiling;
  using Clock = std::chrono::steady_clock;
  for (auto timed : {sibling(q, enable_profiling{}), sibling(q, enable_profiling{}, in_order{})}) {
    Usm numbers{q, 1 << 20};
    const auto began = Clock::now();
    std::vector<sycl::event> events{append(timed, numbers.p, 1)};
    events.push_back(timed.copy(numbers.p, numbers.p + (1 << 19), 1 << 19, events.back()));
    events.push_back(append(timed, numbers.p, 2, {events.back()}));
    timed.wait();
    const double elapsed = std::chrono::nanoseconds(Clock::now() - began).count();

    // Submission is timed on the host, and the two clocks are only matched so well.
    const uint64_t slack = 1'000'000, first = events[0].get_profiling_info<when::command_submit>();
    uint64_t previous_end = 0;
    for (const auto &event : events) {
      const auto start = event.get_profiling_info<when::command_start>();
      const auto end = event.get_profiling_info<when::command_end>();
      CHECK(event.get_profiling_info<when::command_submit>() <= start + slack);
      CHECK(previous_end <= start && start < end);
      previous_end = end;
    }
    // Each kernel makes two million dependent steps, which take well over 0.1 ms.
    CHECK(previous_end - first > 200'000 && previous_end - first < elapsed + slack);
  }
  CHECK_THROWS(q.ext_oneapi_submit_barrier().get_profiling_info<when::command_end>());
}
