// Extensions of runtime 2025.3 and later. No case has a kernel, since 2026.2 comes without a compiler.
#include "cases.hpp"
#include "level_zero.hpp"

#include <sycl/ext/oneapi/memory_export.hpp>

namespace ext = sycl::ext::oneapi::experimental;

const sycl::property::queue::in_order in_order;

CASE(a_native_command_keeps_its_place_in_a_queue) {
  for (sycl::queue queue : {q, sibling(q, in_order)}) {
    Usm values{queue, 3};
    int *const p = values.p;
    const auto list = std::get<ze_command_list_handle_t>(sycl::get_native<sycl::backend::ext_oneapi_level_zero>(queue));
    const auto filled = queue.memset(p, 1, sizeof(int));
    const auto copied = queue.submit([&](sycl::handler &h) {
      h.depends_on(filled);
      h.ext_codeplay_enqueue_native_command([=](sycl::interop_handle) {
        CHECK_EQ(zeCommandListAppendMemoryCopy(list, p + 1, p, sizeof(int), nullptr, 0, nullptr), 0);
      });
    });
    queue.memcpy(p + 2, p + 1, sizeof(int), copied).wait();
    CHECK_EQ(p[2], 0x01010101);
  }
}

CASE(exported_memory_can_be_imported) {
  constexpr auto type = ext::external_mem_handle_type::opaque_fd;
  auto *exported = static_cast<int *>(ext::alloc_exportable_device_mem(0, 4096, type, q));
  q.copy(counting(1024).data(), exported, 1024).wait();
  const ext::resource_fd file{ext::export_device_mem_handle<type>(exported, q)};
  const auto memory = ext::import_external_memory(ext::external_mem_descriptor<ext::resource_fd>{file, type, 4096}, q);
  auto *mapped = static_cast<int *>(ext::map_external_linear_memory(memory, 64, 64, q));
  int seen[16];
  q.copy(mapped, seen, 16).wait();
  CHECK_EACH(seen, 16, 16 + i);
  ext::unmap_external_linear_memory(mapped, q);
  ext::release_external_memory(memory, q);
  ext::free_exportable_memory(exported, q);
}

// The runtimes differ in the unit in which they pass a copy's offsets to the adapter.
CASE(bindless_images_are_copied_in_parts) {
  CHECK(q.get_device().has(sycl::aspect::ext_oneapi_bindless_images));
  const ext::image_descriptor desc{{8, 6}, 1, sycl::image_channel_type::signed_int32};
  ext::image_mem first{desc, q}, second{desc, q};
  const auto source = counting(8 * 6);
  std::vector<int> target(5 * 4);
  q.ext_oneapi_copy(source.data(), first.get_handle(), desc).wait();
  q.ext_oneapi_copy(first.get_handle(), desc, second.get_handle(), desc).wait();
  q.ext_oneapi_copy(second.get_handle(), {2, 3, 0}, desc, target.data(), {1, 1, 0}, {5, 4, 0}, {3, 2, 1}).wait();
  CHECK_EACH(target, 20, i / 5 % 3 && i % 5 % 4 ? (i / 5 + 2) * 8 + i % 5 + 1 : 0);

  size_t pitch = 0;
  void *usm = ext::pitched_alloc_device(&pitch, desc, q);
  std::vector<int> whole(8 * 6);
  q.ext_oneapi_copy(source.data(), usm, desc, pitch).wait();
  q.ext_oneapi_copy(usm, whole.data(), desc, pitch).wait();
  CHECK_EACH(whole, 8 * 6, i);
  auto handle = ext::create_image(first, desc, q);
  ext::destroy_image_handle(handle, q);
  sycl::free(usm, q);
}

#if __LIBSYCL_MAJOR_VERSION >= 9
CASE(a_graph_is_recorded_natively) {
  sycl::queue queue = sibling(q, in_order), other = sibling(q, in_order);
  Usm values{q, 3, sycl::usm::alloc::host};
  ext::command_graph graph{queue, {ext::property::graph::enable_native_recording{}}};
  graph.begin_recording(queue);
  const auto fork = queue.memcpy(values.p + 1, values.p, sizeof(int));
  queue.ext_oneapi_submit_barrier({other.memcpy(values.p + 2, values.p + 1, sizeof(int), fork)});
  graph.end_recording();
  auto runnable = graph.finalize();
  for (int value : {7, 8}) {
    values[0] = value;
    CHECK(values[2] != value);
    ext::execute_graph(queue, runnable);
    queue.wait_and_throw();
    CHECK_EQ(values[2], value);
  }
}

CASE(a_reusable_event_orders_two_queues_each_time) {
  sycl::queue producer = sibling(q, in_order), consumer = sibling(q, in_order);
  Usm values{q, 2, sycl::usm::alloc::host};
  sycl::event event = ext::make_event(q.get_context());
  for (int byte : {1, 2}) {
    producer.memset(values.p, byte, sizeof(int));
    ext::enqueue_signal_event(producer, event);
    ext::enqueue_wait_event(consumer, event);
    consumer.memcpy(values.p + 1, values.p, sizeof(int)).wait();
    CHECK_EQ(values[1], byte * 0x01010101);
  }
}

CASE(a_host_task_runs_in_the_order_of_its_queue) {
  sycl::queue queue = sibling(q, in_order);
  Usm values{q, 2, sycl::usm::alloc::host};
  int *const p = values.p;
  queue.memset(p, 1, sizeof(int));
  ext::host_task(queue, [=] { ++*p; });
  queue.memcpy(p + 1, p, sizeof(int)).wait();
  CHECK_EQ(p[1], 0x01010102);
}

CASE(registered_pages_are_host_usm) {
  alignas(4096) static int pages[2048];
  ext::register_host_memory(pages, sizeof pages, q.get_context());
  CHECK(sycl::get_pointer_type(pages + 1500, q.get_context()) == sycl::usm::alloc::host);
  q.memset(pages, 1, sizeof pages).wait();
  ext::unregister_host_memory(pages, q.get_context());
  CHECK(sycl::get_pointer_type(pages, q.get_context()) == sycl::usm::alloc::unknown);
  CHECK_EQ(pages[2047], 0x01010101);
}
#endif
