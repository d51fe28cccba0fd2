// Level Zero handles taken out of SYCL objects and put into them. Needs zepi's driver.
#include "cases.hpp"
#include "level_zero.hpp"

#define ZE(call) CHECK_EQ(call, 0)

using sycl::bundle_state;
using sycl::ext::oneapi::level_zero::ownership;
using sycl::property::queue::in_order;
constexpr auto ze = sycl::backend::ext_oneapi_level_zero;
constexpr ownership both_ways[] = {ownership::keep, ownership::transfer};
constexpr uint64_t forever = UINT64_MAX;

template <class Object> auto native(const Object &object) { return sycl::get_native<ze>(object); }

// Checks that, after its SYCL object is gone, a handle whose ownership was transferred has been
// destroyed once, and a borrowed handle has not been destroyed.
#define CHECK_FATE(call_log, owner, destroy, handle)                            \
  do {                                                                         \
    if (owner == ownership::keep) ZE(destroy(handle));                         \
    CHECK(eventually([&] { return call_log.calls(#destroy, handle) > 0; }));    \
    CHECK_EQ(call_log.calls(#destroy, handle), 1);                              \
  } while (0)

static sycl::event add_slowly(sycl::queue &q, int *value, int amount, sycl::event after = {}) {
  return q.single_task(after, [=] { *value += amount + dawdle(2 * *value, 2'000'000); });
}

static ze_command_list_handle_t new_list(const sycl::queue &q) {
  ze_command_list_handle_t list = nullptr;
  ZE(zeCommandListCreateImmediate(native(q.get_context()), native(q.get_device()), {}, &list));
  return list;
}

CASE(platforms_and_devices_come_back_as_themselves) {
  const auto device = q.get_device();
  CHECK(sycl::make_platform<ze>(native(device.get_platform())) == device.get_platform());
  // The runtime wraps the handle in a new object, which compares unequal.
  const auto again = sycl::make_device<ze>(native(device));
  CHECK(native(again) == native(device) && again.get_platform() == device.get_platform());
}

CASE(a_native_list_waits_for_a_sycl_event) {
  for (auto queue : {q, sibling(q, in_order{})}) {
    Usm values{q, 2};
    const auto event = add_slowly(queue, values.p, 5);
    auto handle = native(event);
    auto list = new_list(q);
    ZE(zeCommandListAppendMemoryCopy(list, values.p + 1, values.p, sizeof(int), nullptr, 1, &handle));
    ZE(zeCommandListHostSynchronize(list, forever));
    ZE(zeEventHostSynchronize(handle, forever));
    CHECK_EQ(values[1], 5);
    ZE(zeCommandListDestroy(list));
  }
}

CASE(a_queues_own_handle_covers_its_work) {
  namespace intel = sycl::ext::intel::property::queue;
  Usm value{q, 1};
  auto immediate = sibling(q, in_order{}, intel::immediate_command_list{});
  add_slowly(immediate, value.p, 1);
  ZE(zeCommandListHostSynchronize(std::get<ze_command_list_handle_t>(native(immediate)), forever));
  CHECK_EQ(value[0], 1);

  auto batched = sibling(q, in_order{}, intel::no_immediate_command_list{});
  add_slowly(batched, value.p, 1).wait();
  ZE(zeCommandQueueSynchronize(std::get<ze_command_queue_handle_t>(native(batched)), forever));
  CHECK_EQ(value[0], 2);
}

CASE(a_host_task_sees_a_buffers_device_memory) {
  std::vector<int> data = counting(16), got(16);
  sycl::buffer buffer{data};
  auto list = new_list(q);
  q.submit([&](sycl::handler &h) {
     sycl::accessor values{buffer, h, sycl::read_only};
     h.host_task([=, to = got.data()](sycl::interop_handle handle) {
       ZE(zeCommandListAppendMemoryCopy(list, to, handle.get_native_mem<ze>(values), 16 * sizeof(int),
                                        nullptr, 0, nullptr));
       ZE(zeCommandListHostSynchronize(list, forever));
     });
   }).wait();
  CHECK_EACH(got, 16, i);
  ZE(zeCommandListDestroy(list));
}

CASE(a_native_context) {
  for (auto owner : both_ways) {
    // libsycl 2025.3 tells the adapter that every context is borrowed.
    if (__LIBSYCL_MAJOR_VERSION >= 8 && owner == ownership::transfer) continue;
    CallLog call_log;
    ze_context_handle_t handle = nullptr;
    ZE(zeContextCreate(native(q.get_device().get_platform()), {}, &handle));
    {
      const auto context = sycl::make_context<ze>({handle, {q.get_device()}, owner});
      CHECK(native(context) == handle);
      sycl::queue queue{context, q.get_device()};
      Usm value{queue, 1};
      add_slowly(queue, value.p, 3).wait();
      CHECK_EQ(value[0], 3);
    }
    CHECK_FATE(call_log, owner, zeContextDestroy, handle);
  }
}

template <class Handle> void run_on(sycl::queue &q, Handle handle, ownership owner) {
  auto queue = sycl::make_queue<ze>({handle, q.get_device(), owner, {in_order{}}}, q.get_context());
  CHECK(std::get<Handle>(native(queue)) == handle);
  Usm value{queue, 1};
  add_slowly(queue, value.p, 1);
  add_slowly(queue, value.p, 2);
  CHECK_EQ(value.read()[0], 3);
}

CASE(a_native_immediate_list) {
  for (auto owner : both_ways) {
    CallLog call_log;
    auto list = new_list(q);
    run_on(q, list, owner);
    CHECK_FATE(call_log, owner, zeCommandListDestroy, list);
  }
}

CASE(a_native_command_queue) {
  for (auto owner : both_ways) {
    CallLog call_log;
    ze_command_queue_handle_t queue = nullptr;
    ZE(zeCommandQueueCreate(native(q.get_context()), native(q.get_device()), {}, &queue));
    run_on(q, queue, owner);
    CHECK_FATE(call_log, owner, zeCommandQueueDestroy, queue);
  }
}

CASE(a_native_event_holds_back_a_kernel) {
  for (auto owner : both_ways) {
    CallLog call_log;
    ze_event_pool_handle_t pool = nullptr;
    ze_event_handle_t handle = nullptr;
    ZE(zeEventPoolCreate(native(q.get_context()), {}, 0, nullptr, &pool));
    ZE(zeEventCreate(pool, {}, &handle));
    {
      auto queue = sibling(q);
      Usm value{queue, 1};
      const auto imported = sycl::make_event<ze>({handle, owner}, q.get_context());
      auto held = add_slowly(queue, value.p, 1, imported);
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      CHECK(!is_complete(imported) && !is_complete(held));
      value[0] = 10;
      ZE(zeEventHostSignal(handle));
      queue.wait();
      CHECK_EQ(value[0], 11);
    }
    CHECK_FATE(call_log, owner, zeEventDestroy, handle);
    ZE(zeEventPoolDestroy(pool));
  }
}

CASE(native_memory_as_usm_and_as_a_buffer) {
  const auto context = native(q.get_context());
  for (auto owner : both_ways) {
    void *memory = nullptr;
    ZE(zeMemAllocDevice(context, {}, 64 * sizeof(int), 64, native(q.get_device()), &memory));
    auto kind = [&] { return sycl::get_pointer_type(memory, q.get_context()); };
    CHECK(kind() == sycl::usm::alloc::device);
    q.fill(static_cast<int *>(memory), 4, 64).wait();
    {
      auto buffer = sycl::make_buffer<ze, int, 1>({memory, owner}, q.get_context());
      CHECK_EQ(buffer.size(), 64);
      q.submit([&](sycl::handler &h) {
        sycl::accessor values{buffer, h};
        h.parallel_for(64, [=](sycl::id<1> i) { values[i] += i[0]; });
      });
      sycl::host_accessor seen{buffer, sycl::read_only};
      CHECK_EACH(seen, 64, i + 4);
    }
    q.wait();
    if (owner == ownership::keep) ZE(zeMemFree(context, memory));
    CHECK(eventually([&] { return kind() == sycl::usm::alloc::unknown; }));
  }
}

class Stamp;

CASE(a_native_module_and_kernel) {
  Usm value{q, 1};
  q.single_task<Stamp>([p = value.p] { *p += 7; }).wait();
  const auto id = sycl::get_kernel_id<Stamp>();
  const auto ours = sycl::get_kernel_bundle<bundle_state::executable>(q.get_context(), {id});
  const auto original = ours.get_kernel(id);
  char name[256];
  size_t size = sizeof name;
  ZE(zeKernelGetName(native(original), &size, name));
  CHECK(std::string(name) == id.get_name());
  ZE(zeModuleGetNativeBinary(native(ours).at(0), &size, nullptr));
  std::vector<uint8_t> binary(size);
  ZE(zeModuleGetNativeBinary(native(ours).at(0), &size, binary.data()));

  for (auto owner : both_ways) {
    CallLog call_log;
    ModuleDesc module_desc;
    module_desc.size = size, module_desc.bytes = binary.data();
    KernelDesc kernel_desc;
    kernel_desc.name = name;
    ze_module_handle_t module = nullptr;
    ze_kernel_handle_t kernel = nullptr;
    ZE(zeModuleCreate(native(q.get_context()), native(q.get_device()), module_desc, &module, nullptr));
    ZE(zeKernelCreate(module, kernel_desc, &kernel));
    {
      auto queue = sibling(q);
      const auto bundle =
          sycl::make_kernel_bundle<ze, bundle_state::executable>({module, owner}, q.get_context());
      const auto wrapped = sycl::make_kernel<ze>({bundle, kernel, owner}, q.get_context());
      CHECK_EQ(wrapped.get_info<sycl::info::kernel::num_args>(), 1);
      queue.submit([&](sycl::handler &h) {
        h.set_arg(0, value.p);
        h.single_task(wrapped);
      });
      queue.wait();
    }
    CHECK_FATE(call_log, owner, zeKernelDestroy, kernel);
    CHECK_FATE(call_log, owner, zeModuleDestroy, module);
  }
  CHECK_EQ(value[0], 21);
}

#if __INTEL_LLVM_COMPILER >= 20250200
CASE(a_native_command_keeps_its_place_in_a_graph) {
  namespace ext = sycl::ext::oneapi::experimental;
  for (bool is_chain : {true, false}) {
    Usm values{q, 3};
    int *const p = values.p;
    ext::command_graph graph{q};
    auto add = [&](int at, auto... after) {
      auto slowly = [=] { p[at] += 5 + dawdle(2 * p[at], 2'000'000); };
      return graph.add([&](sycl::handler &h) { h.single_task(slowly); }, {after...});
    };
    auto copy = [=](sycl::interop_handle handle) {
      const auto list = handle.ext_codeplay_get_native_graph<ze>();
      ZE(zeCommandListAppendMemoryCopy(list, p + 1, p, sizeof(int), nullptr, 0, nullptr));
    };
    // A second root makes the runtime record an out-of-order command buffer.
    if (!is_chain) add(2);
    auto copied = graph.add([&](sycl::handler &h) { h.ext_codeplay_enqueue_native_command(copy); },
                            {ext::property::node::depends_on{add(0)}});
    add(1, ext::property::node::depends_on{copied});
    auto runnable = graph.finalize();
    CHECK_EQ(p[1], 0);
    for (int run = 1; run <= 2; ++run) {
      q.ext_oneapi_graph(runnable).wait();
      CHECK_EQ(p[1], 5 * run + 5);
    }
  }
}
#endif
