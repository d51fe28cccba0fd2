// Makes the driver answer each of the main Level Zero calls with each result in turn. The program
// must get an exception that names the cause, and the same work must succeed afterwards.
//
// The kernel is SPIR-V that is built at run time, so a runtime with no compiler runs this too.
#include "cases.hpp"

#include <dlfcn.h>

#include <functional>

namespace experimental = sycl::ext::oneapi::experimental;

struct Failure {
  uint32_t result;
  std::string name;
  // Where PI or UR has a code of the same meaning, the runtime prints that in place of the name.
  std::vector<std::string> same_meaning = {};
};

static const std::vector<Failure> failures = {
    {1, "NOT_READY"},
    {0x70000001, "DEVICE_LOST", {"DEVICE_NOT_AVAILABLE"}},
    {0x70000002, "OUT_OF_HOST_MEMORY"},
    {0x70000003, "OUT_OF_DEVICE_MEMORY", {"OUT_OF_RESOURCES"}},
    {0x70000004, "MODULE_BUILD_FAILURE", {"BUILD_PROGRAM_FAILURE", "PROGRAM_BUILD_FAILURE"}},
    {0x70000005, "MODULE_LINK_FAILURE", {"LINK_PROGRAM_FAILURE", "PROGRAM_LINK_FAILURE"}},
    {0x70000006, "DEVICE_REQUIRES_RESET", {"DEVICE_NOT_AVAILABLE", "DEVICE_LOST"}},
    {0x70000007, "DEVICE_IN_LOW_POWER_STATE"},
    {0x70010000, "INSUFFICIENT_PERMISSIONS"},
    {0x70010001, "NOT_AVAILABLE"},
    {0x70020000, "DEPENDENCY_UNAVAILABLE"},
    {0x78000001, "UNINITIALIZED"},
    {0x78000002, "UNSUPPORTED_VERSION", {"UNSUPPORTED_FEATURE", "does not support"}},
    {0x78000003, "UNSUPPORTED_FEATURE", {"does not support"}},
    {0x78000004, "INVALID_ARGUMENT"},
    {0x78000005, "INVALID_NULL_HANDLE"},
    {0x78000006, "HANDLE_OBJECT_IN_USE"},
    {0x78000007, "INVALID_NULL_POINTER"},
    {0x78000008, "INVALID_SIZE"},
    {0x78000009, "UNSUPPORTED_SIZE", {"INVALID_BUFFER_SIZE"}},
    {0x7800000a, "UNSUPPORTED_ALIGNMENT"},
    {0x7800000b, "INVALID_SYNCHRONIZATION_OBJECT"},
    {0x7800000c, "INVALID_ENUMERATION"},
    {0x7800000d, "UNSUPPORTED_ENUMERATION"},
    {0x7800000e, "UNSUPPORTED_IMAGE_FORMAT", {"IMAGE_FORMAT_NOT_SUPPORTED", "image format is not"}},
    {0x7800000f, "INVALID_NATIVE_BINARY", {"INVALID_BINARY"}},
    {0x78000010, "INVALID_GLOBAL_NAME"},
    {0x78000011, "INVALID_KERNEL_NAME"},
    {0x78000012, "INVALID_FUNCTION_NAME", {"INVALID_KERNEL_NAME"}},
    {0x78000013, "INVALID_GROUP_SIZE_DIMENSION"},
    {0x78000014, "INVALID_GLOBAL_WIDTH_DIMENSION"},
    {0x78000015, "INVALID_KERNEL_ARGUMENT_INDEX", {"INVALID_ARG_INDEX"}},
    {0x78000016, "INVALID_KERNEL_ARGUMENT_SIZE", {"INVALID_ARG_SIZE"}},
    {0x78000017, "INVALID_KERNEL_ATTRIBUTE_VALUE"},
    {0x78000018, "INVALID_MODULE_UNLINKED", {"INVALID_PROGRAM_EXECUTABLE"}},
    {0x78000019, "INVALID_COMMAND_LIST_TYPE"},
    {0x7800001a, "OVERLAPPING_REGIONS", {"MEM_COPY_OVERLAP"}},
    {0x7ffffffe, "ZE_RESULT_ERROR_UNKNOWN"},
    {0x7ff00fff, "0x7ff00fff"}, // A result that is newer than zepi.
};

static void fail_next(const char *function, uint32_t result) {
  void *driver = dlopen(std::getenv("ZE_ENABLE_ALT_DRIVERS"), RTLD_NOW | RTLD_NOLOAD);
  using Fail = void(const char *, uint64_t, uint32_t);
  reinterpret_cast<Fail *>(dlsym(driver, "zepiControlFail"))(function, 1, result);
}

// What `work` throws, or "no exception".
static std::string thrown_by(const std::function<void()> &work) {
  try {
    work();
    return "no exception";
  } catch (const sycl::exception &error) {
    return error.what();
  }
}

static bool has(const std::string &text, const std::string &part) {
  return text.find(part) != std::string::npos;
}

static sycl::queue new_queue() {
  const sycl::device device;
  return {sycl::context{device}, device, sycl::property::queue::in_order{}};
}

static bool names(const std::string &message, const Failure &failure) {
  const auto is_in_message = [&](const std::string &name) { return has(message, name); };
  const auto &others = failure.same_meaning;
  return !is_in_message("SUCCESS") &&
         (is_in_message(failure.name) || std::any_of(others.begin(), others.end(), is_in_message));
}

static int complaints = 0;

static void complain(const char *function, const Failure &failure, const std::string &message) {
  std::printf("%s, %s: %s\n", function, failure.name.c_str(), message.c_str());
  ++complaints;
}

// `work` gets a new queue in a new context for each failure, so that it makes every call anew.
static void each_failure_of(const char *function, const std::function<void(sycl::queue &)> &work,
                            const std::string &except = "") {
  for (const Failure &failure : failures) {
    if (failure.name == except) continue;
    sycl::queue q = new_queue();
    fail_next(function, failure.result);
    const std::string message = thrown_by([&] { work(q); });
    if (!names(message, failure)) complain(function, failure, message);
    // A queue that has lost its device stays lost.
    if (failure.name == "DEVICE_LOST" || failure.name == "DEVICE_REQUIRES_RESET") q = new_queue();
    const std::string later = thrown_by([&] { work(q); });
    if (later != "no exception") complain(function, failure, "afterwards, " + later);
  }
  CHECK_EQ(complaints, 0);
}

// kernel void k(uint) {}
static sycl::kernel empty_kernel(const sycl::queue &q) {
  static const uint32_t words[] = {
      0x07230203, 0x10000, 0, 7, 0, // The header
      0x20011, 4, 0x20011, 6,       // OpCapability Addresses, Kernel
      0x3000e, 2, 2,                // OpMemoryModel Physical64 OpenCL
      0x4000f, 6, 1, 'k',           // OpEntryPoint Kernel %1 "k"
      0x20013, 2,                   // %2 = OpTypeVoid
      0x40015, 3, 32, 0,            // %3 = OpTypeInt 32 0
      0x40021, 4, 2, 3,             // %4 = OpTypeFunction %2 %3
      0x50036, 2, 1, 0, 4,          // %1 = OpFunction %2 None %4
      0x30037, 3, 5,                // %5 = OpFunctionParameter %3
      0x200f8, 6, 0x100fd, 0x10038, // OpLabel, OpReturn, OpFunctionEnd
  };
  const auto *start = reinterpret_cast<const std::byte *>(words);
  auto source = experimental::create_kernel_bundle_from_source(
      q.get_context(), experimental::source_language::spirv, std::vector(start, start + sizeof words));
  return experimental::build(source).ext_oneapi_get_kernel("k");
}

template <class Range> static auto launch_over(Range range) {
  return [=](sycl::queue &q) {
    const auto kernel = empty_kernel(q);
    q.submit([&](sycl::handler &h) {
      h.set_arg(0, 1u);
      h.parallel_for(range, kernel);
    });
    q.wait_and_throw();
  };
}

static const auto over_range = launch_over(sycl::range<1>{64});
static const auto over_nd_range = launch_over(sycl::nd_range<1>{64, 8});

CASE(a_launch_over_a_range) {
  for (auto function : {"zeCommandListAppendLaunchKernel", "zeKernelSuggestGroupSize", "zeKernelSetGroupSize"})
    each_failure_of(function, over_range);
}

CASE(a_launch_over_an_nd_range) {
  for (auto function : {"zeCommandListAppendLaunchKernel", "zeKernelSetGroupSize", "zeKernelSetArgumentValue"})
    each_failure_of(function, over_nd_range);
}

CASE(a_launch_of_too_many_groups) {
  const size_t prime = (size_t(1) << 61) - 1;
  CHECK(has(thrown_by([&] { launch_over(sycl::range<1>{prime})(q); }), "more groups than"));
  CHECK(has(thrown_by([&] { launch_over(sycl::nd_range<1>{prime, 1})(q); }), "more groups than"));
  over_range(q);
}

CASE(the_creation_of_a_kernel) { each_failure_of("zeKernelCreate", over_range); }

CASE(a_context_and_the_objects_behind_a_queue) {
  each_failure_of("zeContextCreate", [](sycl::queue &q) { sycl::context{q.get_device()}; });
  for (auto function : {"zeCommandListCreateImmediate", "zeEventPoolCreate", "zeEventCreate"})
    each_failure_of(function, [](sycl::queue &q) {
      auto other = sibling(q);
      over_range(other);
    });
}

static void fill_and_copy(sycl::queue &q) {
  const auto free = [&](int *block) { sycl::free(block, q); };
  std::unique_ptr<int, decltype(free)> block{sycl::malloc_device<int>(128, q), free};
  q.memset(block.get(), 1, 64 * sizeof(int));
  q.copy(block.get(), block.get() + 64, 64).wait_and_throw();
}

CASE(a_fill_and_a_copy) {
  for (auto function : {"zeCommandListAppendMemoryFill", "zeCommandListAppendMemoryCopy"})
    each_failure_of(function, fill_and_copy);
}

// "Not ready" is no failure of a wait, which then goes on.
CASE(a_wait) {
  const auto wait = [](sycl::queue &q) {
    static int from, to;
    q.copy(&from, &to, 1).wait_and_throw();
  };
  each_failure_of("zeEventHostSynchronize", wait, "NOT_READY");
}

// SYCL specifies a null pointer here, and no exception. zepi tries again when memory is short.
CASE(an_allocation) {
  for (const Failure &failure : failures) {
    const sycl::context context{q.get_device()};
    fail_next("zeMemAllocDevice", failure.result);
    void *first = sycl::malloc_device(64, q.get_device(), context);
    CHECK(!first || has(failure.name, "OUT_OF_"));
    void *second = sycl::malloc_device(64, q.get_device(), context);
    CHECK(second);
    sycl::free(first, context);
    sycl::free(second, context);
  }
}

// Lambdas and buffers reach the driver through the runtime's program cache and its scheduler.
#ifdef SYCL_LANGUAGE_VERSION
static void write_buffer(sycl::queue &q) {
  sycl::buffer<int> values{64};
  q.submit([&](sycl::handler &h) {
    sycl::accessor out{values, h, sycl::write_only, sycl::no_init};
    h.parallel_for(64, [=](sycl::id<1> i) { out[i] = 1; });
  });
  q.wait_and_throw();
}

CASE(a_lambda_that_writes_a_buffer) { each_failure_of("zeCommandListAppendLaunchKernel", write_buffer); }

// The exception has the build log. The runtime remembers a failed build for as long as its context.
CASE(the_build_of_a_lambda) {
  for (const Failure &failure : failures) {
    sycl::queue first = new_queue(), second = new_queue();
    fail_next("zeModuleCreate", failure.result);
    const std::string message = thrown_by([&] { write_buffer(first); });
    // After some results the runtime builds again, and that succeeds.
    const bool may_retry = has(failure.name, "OUT_OF_") || has(failure.name, "UNSUPPORTED_");
    if (!names(message, failure) && !(may_retry && message == "no exception"))
      complain("zeModuleCreate", failure, message);
    write_buffer(second);
  }
  CHECK_EQ(complaints, 0);
}
#endif
