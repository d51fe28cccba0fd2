// What can be asked about a platform, a device and a context.
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
#include "cases.hpp"

namespace info = sycl::info::device;
namespace intel = sycl::ext::intel::info::device;
using sycl::aspect;

template <class List, class Item> bool holds(const List &list, Item item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

template <class... Queries> void check_positive(const sycl::device &device) {
  const bool positive[] = {device.get_info<Queries>() > 0 ...};
  CHECK_EQ(std::find(positive, std::end(positive), false) - positive, sizeof...(Queries));
}

template <class... Queries> void check_not_empty(const sycl::device &device) {
  const bool empty[] = {device.get_info<Queries>().empty()...};
  CHECK_EQ(std::find(empty, std::end(empty), true) - empty, sizeof...(Queries));
}

// For queries that may give any value; a refusal throws.
template <class... Queries> void check_steady(const sycl::device &device) {
  CHECK(((device.get_info<Queries>() == device.get_info<Queries>()) && ...));
}

CASE(the_platform_and_the_context_hold_the_device) {
  const auto device = q.get_device();
  const auto platform = device.get_platform();
  CHECK(platform.get_backend() == sycl::backend::ext_oneapi_level_zero);
  CHECK(holds(platform.get_devices(), device));
  CHECK(holds(platform.get_devices(device.get_info<info::device_type>()), device));
  CHECK(platform.get_devices(sycl::info::device_type::accelerator).empty());
  CHECK(!platform.get_info<sycl::info::platform::vendor>().empty());
  CHECK(!platform.get_info<sycl::info::platform::version>().empty());
  CHECK(platform.get_info<sycl::info::platform::profile>() == "FULL_PROFILE");

  const sycl::context context{device};
  CHECK(context.get_platform() == platform && context.get_devices() == std::vector{device});
  CHECK(holds(context.get_info<sycl::info::context::atomic_memory_order_capabilities>(),
              sycl::memory_order::relaxed));
}

CASE(the_device_has_the_type_that_was_asked_for) {
  const char *type = std::getenv("ZEPI_DEVICE_TYPE");
  const bool cpu = type && std::string(type) == "cpu";
  CHECK(q.get_device().is_cpu() == cpu && q.get_device().is_gpu() == !cpu);
}

CASE(sizes_and_counts_are_positive) {
  check_positive<info::vendor_id, info::max_compute_units, info::max_work_group_size,
                 info::max_num_sub_groups, info::max_clock_frequency, info::max_mem_alloc_size,
                 info::global_mem_size, info::global_mem_cache_size, info::global_mem_cache_line_size,
                 info::local_mem_size, info::max_constant_buffer_size, info::max_constant_args,
                 info::max_parameter_size, info::mem_base_addr_align, info::printf_buffer_size,
                 info::profiling_timer_resolution, info::reference_count>(q.get_device());
  check_positive<info::preferred_vector_width_char, info::preferred_vector_width_short,
                 info::preferred_vector_width_int, info::preferred_vector_width_long,
                 info::preferred_vector_width_float, info::native_vector_width_char,
                 info::native_vector_width_short, info::native_vector_width_int,
                 info::native_vector_width_long, info::native_vector_width_float>(q.get_device());
}

CASE(names_and_lists_are_not_empty) {
  check_not_empty<info::name, info::vendor, info::version, info::driver_version,
                  info::backend_version, info::extensions, info::aspects, info::sub_group_sizes,
                  info::single_fp_config,
                  info::atomic_memory_order_capabilities, info::atomic_memory_scope_capabilities,
                  info::atomic_fence_order_capabilities, info::atomic_fence_scope_capabilities>(
      q.get_device());
}

CASE(the_other_queries_are_answered) {
  check_steady<info::global_mem_cache_type, info::local_mem_type, info::error_correction_support,
               info::host_unified_memory, info::built_in_kernels,
               info::sub_group_independent_forward_progress, info::partition_max_sub_devices,
               info::partition_properties, info::partition_affinity_domains,
               info::usm_system_allocations, info::usm_restricted_shared_allocations,
               info::ext_oneapi_srgb, info::image_max_array_size>(q.get_device());
}

// Later runtimes allow these queries only on the OpenCL backend.
#if __LIBSYCL_MAJOR_VERSION < 8
CASE(queries_from_opencl_are_answered) {
  check_not_empty<info::profile, info::execution_capabilities>(q.get_device());
  check_steady<info::preferred_interop_user_sync>(q.get_device());
}
#endif

CASE(limits_agree_with_each_other) {
  const auto device = q.get_device();
  CHECK_EQ(device.get_info<info::address_bits>(), 64);
  CHECK_EQ(device.get_info<info::max_work_item_dimensions>(), 3);
  CHECK(device.get_info<info::is_available>() && device.get_info<info::is_endian_little>());
  CHECK(device.get_info<info::partition_type_property>() == sycl::info::partition_property::no_partition);
  CHECK_THROWS(device.get_info<info::parent_device>());
  const auto items = device.get_info<info::max_work_item_sizes<3>>();
  const auto groups = device.get_info<sycl::ext::oneapi::experimental::info::device::max_work_groups<3>>();
  for (int d = 0; d < 3; ++d)
    CHECK(groups[d] >= 1 && items[d] >= 1 && items[d] <= device.get_info<info::max_work_group_size>());
}

CASE(each_aspect_comes_with_its_queries) {
  const auto device = q.get_device();
  for (aspect needed : {aspect::online_compiler, aspect::online_linker, aspect::queue_profiling,
                        aspect::usm_device_allocations, aspect::usm_host_allocations,
                        aspect::usm_shared_allocations, aspect::atomic64})
    CHECK(device.has(needed));
  CHECK_EQ(device.has(aspect::fp64), !device.get_info<info::double_fp_config>().empty());
  CHECK_EQ(device.has(aspect::fp16), !device.get_info<info::half_fp_config>().empty());
  if (device.has(aspect::fp64))
    check_positive<info::native_vector_width_double, info::preferred_vector_width_double>(device);
  if (device.has(aspect::fp16))
    check_positive<info::native_vector_width_half, info::preferred_vector_width_half>(device);
  if (device.has(aspect::ext_intel_legacy_image))
    check_positive<info::max_read_image_args, info::max_write_image_args, info::image2d_max_width,
                   info::image2d_max_height, info::image3d_max_width, info::image3d_max_height,
                   info::image3d_max_depth, info::image_max_buffer_size, info::max_samplers>(device);
  if (device.has(aspect::ext_intel_gpu_eu_count))
    check_positive<intel::gpu_eu_count, intel::gpu_eu_simd_width, intel::gpu_slices,
                   intel::gpu_subslices_per_slice, intel::gpu_eu_count_per_subslice,
                   intel::gpu_hw_threads_per_eu>(device);
  if (device.has(aspect::ext_intel_pci_address)) check_not_empty<intel::pci_address>(device);
  if (device.has(aspect::ext_intel_device_id)) check_steady<intel::device_id>(device);
  if (device.has(aspect::ext_intel_device_info_uuid)) check_steady<intel::uuid>(device);
  if (device.has(aspect::ext_intel_memory_clock_rate)) check_steady<intel::memory_clock_rate>(device);
  if (device.has(aspect::ext_intel_memory_bus_width)) check_steady<intel::memory_bus_width>(device);
  check_positive<intel::max_compute_queue_indices>(device);
}

CASE(composite_devices_and_their_components_agree) {
  namespace ext = sycl::ext::oneapi::experimental;
  const auto composites = q.get_device().get_platform().ext_oneapi_get_composite_devices();
  CHECK_EQ(q.get_device().has(aspect::ext_oneapi_is_component), !composites.empty());
  CHECK(q.get_device().get_info<ext::info::device::component_devices>().empty());
  for (const auto &card : composites) {
    CHECK(card.has(aspect::ext_oneapi_is_composite));
    const auto tiles = card.get_info<ext::info::device::component_devices>();
    for (const auto &tile : tiles) CHECK(tile.get_info<ext::info::device::composite_device>() == card);
    sycl::queue on_card{card};
    Usm<> zeroed{on_card, 16, sycl::usm::alloc::device};
    std::printf("a composite device of %zu\n", tiles.size());
  }
}
