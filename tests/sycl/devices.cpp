// Several devices. Needs two, each with sub-devices: `--devices 2` and ZEPI_SUBDEVICES=2.
#include "cases.hpp"

namespace info = sycl::info::device;
using sycl::usm::alloc;

// A queue on each device, in one context.
static std::vector<sycl::queue> queues_on(const std::vector<sycl::device> &devices) {
  CHECK_EQ(devices.size(), 2);
  const sycl::context context{devices};
  return {{context, devices[0]}, {context, devices[1]}};
}

static std::vector<sycl::queue> both(const sycl::queue &q) {
  return queues_on(q.get_device().get_platform().get_devices());
}

static void take_turns_on_a_buffer(std::vector<sycl::queue> queues) {
  auto data = counting(1000);
  {
    sycl::buffer buffer{data};
    for (int turn = 0; turn < 4; ++turn)
      queues[turn % 2].submit([&](sycl::handler &h) {
        sycl::accessor values{buffer, h};
        h.parallel_for(1000, [=](sycl::id<1> i) { values[i] = values[i] * 10 + turn; });
      });
  }
  CHECK_EACH(data, 1000, i * 10'000 + 123);
}

CASE(two_unlike_devices_run_one_kernel) {
  auto queues = both(q);
  auto widest = [](sycl::queue &on) { return on.get_device().get_info<info::max_work_group_size>(); };
  // Under a profile, all devices are the same product.
  CHECK(widest(queues[0]) != widest(queues[1]) || std::getenv("ZEPI_PROFILE"));
  for (int turn = 0; turn < 4; ++turn) {
    auto &queue = queues[turn % 2];
    Usm values{queue, 4096, alloc::device};
    queue.parallel_for(4096, [=, p = values.p](sycl::id<1> i) { p[i] = i[0] + turn; });
    const auto got = values.read();
    CHECK_EACH(got, 4096, i + turn);
    CHECK(sycl::get_pointer_device(values.p, queue.get_context()) == queue.get_device());
  }
}

class Shared;

CASE(one_bundle_serves_both_devices) {
  auto queues = both(q);
  const auto input = sycl::get_kernel_bundle<sycl::bundle_state::input>(
      queues[0].get_context(), {sycl::get_kernel_id<Shared>()});
  Usm count{queues[0], 1, alloc::host};
  for (const auto &bundle : {sycl::build(input), sycl::link(sycl::compile(input))})
    for (auto &queue : queues)
      queue.submit([&](sycl::handler &h) {
             h.use_kernel_bundle(bundle);
             h.single_task<Shared>([p = count.p] { ++*p; });
           }).wait();
  CHECK_EQ(count[0], 4);
}

CASE(a_buffer_migrates) { take_turns_on_a_buffer(both(q)); }

CASE(sub_buffers_are_written_on_different_devices) {
  auto queues = both(q);
  auto data = counting(8192);
  {
    sycl::buffer whole{data};
    for (int half : {0, 1}) {
      sycl::buffer<int> part{whole, sycl::id<1>(4096 * half), sycl::range<1>{4096}};
      queues[half].submit([&](sycl::handler &h) {
        sycl::accessor values{part, h};
        h.parallel_for(4096, [=](sycl::id<1> i) { values[i] += 1 + half; });
      });
    }
  }
  CHECK_EACH(data, 8192, i + 1 + i / 4096);
}

CASE(events_and_shared_memory_span_devices) {
  auto queues = both(q);
  Usm number{queues[0], 1};
  sycl::event last;
  for (int digit = 1; digit <= 4; ++digit)
    last = queues[digit % 2].single_task(last, [=, p = number.p] {
      *p = *p * 10 + digit + dawdle(2 * *p, 1'000'000);
    });
  last.wait();
  CHECK_EQ(number[0], 1234);
}

CASE(device_memory_is_copied_between_devices) {
  auto queues = both(q);
  Usm near{queues[0], 100, alloc::device}, far{queues[1], 100, alloc::device};
  queues[0].fill(near.p, 8, 100).wait();
  queues[0].copy(near.p, far.p, 60).wait();
  const auto got = far.read();
  CHECK_EACH(got, 100, i < 60 ? 8 : 0);
}

CASE(peer_access_works_where_it_is_offered) {
  auto queues = both(q);
  auto device = queues[0].get_device(), peer = queues[1].get_device();
  const char *withheld = std::getenv("ZEPI_WITHHOLD");
  const bool offered = !withheld || std::string(withheld).find("peer-access") == std::string::npos;
  CHECK_EQ(device.ext_oneapi_can_access_peer(peer), offered);
  if (!offered) return;
  Usm before{queues[1], 1, alloc::device};
  device.ext_oneapi_enable_peer_access(peer);
  Usm after{queues[1], 1, alloc::device};
  queues[0].single_task([a = before.p, b = after.p] { *a = 1, *b = 2; }).wait();
  device.ext_oneapi_disable_peer_access(peer);
  CHECK(before.read()[0] == 1 && after.read()[0] == 2);
}

static std::vector<sycl::device> parts_of(const sycl::device &device) {
  return device.create_sub_devices<sycl::info::partition_property::partition_by_affinity_domain>(
      sycl::info::partition_affinity_domain::next_partitionable);
}

CASE(sub_devices_know_their_parent_and_run_kernels) {
  const auto root = q.get_device();
  const auto parts = parts_of(root);
  CHECK_EQ(root.get_info<info::partition_max_sub_devices>(), parts.size());
  for (const auto &part : parts) {
    CHECK(part.get_info<info::parent_device>() == root);
    CHECK(part.get_info<info::partition_type_property>() ==
          sycl::info::partition_property::partition_by_affinity_domain);
  }
  take_turns_on_a_buffer(queues_on(parts));
}

CASE(a_parents_context_serves_its_sub_devices) {
  const sycl::context context{q.get_device()};
  const auto parts = parts_of(q.get_device());
  take_turns_on_a_buffer({{context, parts.at(0)}, {context, parts.at(1)}});
}
