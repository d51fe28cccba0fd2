// Launches: their shapes, arguments and properties, and what can be asked about a kernel.
#pragma clang diagnostic ignored "-Wdeprecated-declarations" // Offsets are deprecated.
#include "cases.hpp"

#include <sycl/ext/intel/experimental/kernel_execution_properties.hpp>

namespace ext = sycl::ext::oneapi::experimental;
namespace about = sycl::info::kernel_device_specific;
using sycl::nd_item;
using sycl::nd_range;

template <class Name> sycl::kernel kernel_of(const sycl::queue &q) {
  const auto id = sycl::get_kernel_id<Name>();
  return sycl::get_kernel_bundle<sycl::bundle_state::executable>(q.get_context(), {id})
      .get_kernel(id);
}

CASE(every_item_of_an_odd_range_runs_once) {
  for (sycl::range<3> shape : {sycl::range<3>{1, 1, 1}, {7, 3, 13}, {2, 1, 1031}, {64, 8, 4}}) {
    Usm counts{q, shape.size()};
    q.parallel_for(shape, [p = counts.p](sycl::item<3> item) { ++p[item.get_linear_id()]; }).wait();
    CHECK_EACH(counts, shape.size(), 1);
  }
}

CASE(an_empty_range_runs_nothing) {
  Usm count{q, 1};
  q.parallel_for(nd_range<1>{0, 4}, [p = count.p](nd_item<1>) { ++*p; }).wait();
  q.parallel_for(sycl::range<2>{5, 0}, [p = count.p](sycl::id<2>) { ++*p; }).wait();
  CHECK_EQ(count[0], 0);
}

CASE(local_memory_changes_size_between_launches) {
  for (int group : {4, 64, 16}) {
    Usm values{q, 128};
    q.submit([&](sycl::handler &h) {
       sycl::local_accessor<int> ids{sycl::range<1>(group), h};
       sycl::local_accessor<char> marks{sycl::range<1>(group + 1), h};
       h.parallel_for(nd_range<1>(128, group), [=, p = values.p](nd_item<1> item) {
         const int own = item.get_local_id(0), mirror = group - 1 - own;
         ids[own] = item.get_global_id(0);
         marks[own] = 5;
         sycl::group_barrier(item.get_group());
         p[item.get_global_id(0)] = ids[mirror] + marks[mirror];
       });
     }).wait();
    CHECK_EACH(values, 128, (i ^ (group - 1)) + 5);
  }
}

CASE(an_offset_holds_for_its_own_launch_only) {
  Usm grid{q, 8 * 8};
  for (sycl::id<2> offset : {sycl::id<2>{2, 4}, {0, 0}})
    q.parallel_for(nd_range<2>{{2, 4}, {1, 2}, offset}, [p = grid.p](nd_item<2> item) {
       ++p[item.get_global_id(0) * 8 + item.get_global_id(1)];
     }).wait();
  CHECK_EACH(grid, 64, (i / 8 < 2 && i % 8 < 4) || (i / 8 / 2 == 1 && i % 8 >= 4));
}

CASE(each_launch_keeps_its_own_arguments) {
  struct Large { int values[200]; };
  Usm sums{q, 50};
  for (int i = 0; i < 50; ++i) {
    Large large{};
    large.values[199] = i / 2;
    const char small = i % 3;
    const int *absent = i % 2 ? nullptr : sums.p;
    q.single_task([=, out = sums.p + i] { *out = large.values[199] + 100 * small + 1000 * !absent; });
  }
  q.wait();
  CHECK_EACH(sums, 50, i / 2 + 100 * (i % 3) + 1000 * (i % 2));
}

class Required;

CASE(a_required_group_size_is_reported_and_enforced) {
  Usm sizes{q, 2};
  auto launch = [&](sycl::range<2> group) {
    q.parallel_for<Required>(nd_range<2>{{8, 8}, group},
                             [p = sizes.p](nd_item<2> item) [[sycl::reqd_work_group_size(2, 4)]] {
                               if (item.get_global_linear_id() < 2)
                                 p[item.get_global_id(1)] = item.get_local_range(item.get_global_id(1));
                             }).wait();
  };
  launch({2, 4});
  CHECK(sizes[0] == 2 && sizes[1] == 4);
  const auto required = kernel_of<Required>(q).get_info<about::compile_work_group_size>(q.get_device());
  CHECK_EQ(required.size(), 8);
  CHECK_THROWS(launch({4, 2}));
}

CASE(a_group_that_does_not_fit_is_refused) {
  Usm count{q, 1};
  auto launch = [&](size_t global, size_t local) {
    q.parallel_for(nd_range<1>{global, local}, [p = count.p](nd_item<1> item) {
       if (item.get_global_id(0) == 0) ++*p;
     }).wait();
  };
  const size_t most = q.get_device().get_info<sycl::info::device::max_work_group_size>();
  CHECK_THROWS(launch(2 * most, 2 * most));
  CHECK_THROWS(launch(10, 4));
  launch(12, 4);
  CHECK_EQ(count[0], 1);
}

class Lanes;

CASE(sub_groups_have_the_required_size) {
  Usm sums{q, 64};
  q.parallel_for<Lanes>(nd_range<1>{64, 32},
                        [p = sums.p](nd_item<1> item) [[sycl::reqd_sub_group_size(16)]] {
                          const int i = item.get_global_id(0);
                          p[i] = sycl::reduce_over_group(item.get_sub_group(), i, sycl::plus<>());
                        }).wait();
  CHECK_EACH(sums, 64, 120 + i / 16 * 256);
  CHECK_EQ(kernel_of<Lanes>(q).get_info<about::compile_sub_group_size>(q.get_device()), 16);
}

// SYCL leaves this to the device. GPUs do it, and Kokkos' reductions over teams rely on it.
CASE(sub_groups_span_the_rows_of_a_work_group) {
  Usm ranks{q, 120}, positions{q, 120};
  auto locate = [ranks = ranks.p, positions = positions.p](nd_item<3> item) {
    const auto lanes = item.get_sub_group();
    const int first = sycl::group_broadcast(lanes, lanes.get_group_linear_id());
    const int at = item.get_group_linear_id() * item.get_local_range().size() + item.get_local_linear_id();
    ranks[at] = first * lanes.get_max_local_range()[0] + lanes.get_local_linear_id();
    const auto id = item.get_global_id();
    positions[item.get_global_linear_id()] = id[0] * 10'000 + id[1] * 100 + id[2];
  };
  q.parallel_for(nd_range<3>{{4, 5, 6}, {2, 5, 3}}, locate).wait();
  CHECK_EACH(ranks, 120, i % 30);
  CHECK_EACH(positions, 120, i / 30 * 10'000 + i / 6 % 5 * 100 + i % 6);

  q.parallel_for(nd_range<3>{{2, 20, 3}, {1, 20, 1}, {7, 8, 9}},
                       [=](nd_item<3> item) [[sycl::reqd_work_group_size(1, 20, 1)]] { locate(item); })
      .wait();
  CHECK_EACH(ranks, 120, i % 20);
  CHECK_EACH(positions, 120, 7'08'09 + i / 60 * 10'000 + i / 3 % 20 * 100 + i % 3);
}

CASE(pointers_are_followed_through_memory) {
  using sycl::usm::alloc;
  Usm host{q, 1, alloc::host}, device{q, 1, alloc::device}, shared{q, 1};
  Usm<int *> table{q, 3};
  table[0] = host.p, table[1] = device.p, table[2] = shared.p;
  q.parallel_for(3, [p = table.p](sycl::id<1> i) { *p[i] = 10 + i[0]; });
  CHECK(host.read()[0] == 10 && device.read()[0] == 11 && shared.read()[0] == 12);
}

CASE(a_cache_configuration_is_accepted) {
  namespace intel = sycl::ext::intel::experimental;
  Usm count{q, 1};
  for (auto choice : {intel::large_slm, intel::large_data})
    q.single_task(ext::properties{intel::cache_config{choice}}, [p = count.p] { ++*p; }).wait();
  CHECK_EQ(count[0], 2);
}

class Cooperative;

CASE(a_cooperative_launch_synchronises_its_root_group) {
  namespace launch = ext::info::kernel_queue_specific;
  const auto kernel = kernel_of<Cooperative>(q);
#if __INTEL_LLVM_COMPILER >= 20250100
  const size_t most = kernel.ext_oneapi_get_info<launch::max_num_work_groups>(q, sycl::range<1>{8}, 0);
#else
  const size_t most = kernel.ext_oneapi_get_info<launch::max_num_work_group_sync>(q);
#endif
  const size_t groups = std::min<size_t>(4, most);
  CHECK(groups >= 1);
  const int items = groups * 8;
  Usm values{q, size_t(2 * items)};
  q.submit([&](sycl::handler &h) {
     h.parallel_for<Cooperative>(nd_range<1>(items, 8), ext::properties{ext::use_root_sync},
                                 [=, p = values.p](nd_item<1> item) {
                                   const int i = item.get_global_id(0);
                                   p[items + i] = i;
                                   sycl::group_barrier(item.ext_oneapi_get_root_group());
                                   p[i] = p[2 * items - 1 - i];
                                 });
   }).wait();
  CHECK_EACH(values, items, items - 1 - i);
}

CASE(reductions_and_atomics) {
  Usm<long> results{q, 3};
  q.parallel_for(sycl::range<1>{10'000}, sycl::reduction(results.p, sycl::plus<>()),
                 sycl::reduction(results.p + 1, sycl::maximum<>()),
                 [p = results.p](sycl::id<1> i, auto &sum, auto &most) {
                   sum += i[0];
                   most.combine(i[0]);
                   sycl::atomic_ref<long, sycl::memory_order::relaxed, sycl::memory_scope::device>{p[2]}++;
                 }).wait();
  CHECK(results[0] == 49'995'000 && results[1] == 9'999 && results[2] == 10'000);
}

class Queried;

CASE(kernel_queries_agree_with_the_device) {
  Usm out{q, 1};
  q.single_task<Queried>([p = out.p] { *p = 1; }).wait();
  const auto kernel = kernel_of<Queried>(q);
  const auto device = q.get_device();
  CHECK(kernel.get_context() == q.get_context());
  CHECK(kernel.get_info<sycl::info::kernel::function_name>().find("Queried") != std::string::npos);
  CHECK(kernel.get_info<sycl::info::kernel::attributes>().find("reqd_work") == std::string::npos);
  const size_t most = kernel.get_info<about::work_group_size>(device);
  CHECK(most >= 1 && most <= device.get_info<sycl::info::device::max_work_group_size>());
  const size_t multiple = kernel.get_info<about::preferred_work_group_size_multiple>(device);
  CHECK(multiple >= 1 && multiple <= most);
  const auto sizes = device.get_info<sycl::info::device::sub_group_sizes>();
  CHECK_EQ(std::count(sizes.begin(), sizes.end(), kernel.get_info<about::max_sub_group_size>(device)), 1);
  CHECK(kernel.get_info<about::max_num_sub_groups>(device) >= 1);
  CHECK(kernel.get_info<about::private_mem_size>(device) < 1 << 20);
  CHECK(kernel.get_info<about::compile_work_group_size>(device) == sycl::range<3>(0, 0, 0));
  CHECK_EQ(kernel.get_info<about::compile_sub_group_size>(device), 0);
  CHECK_EQ(kernel.get_info<about::compile_num_sub_groups>(device), 0);
}
