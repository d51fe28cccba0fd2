// Prints the answer to every info query of Unified Runtime as `SUBJECT QUERY answer-or-error`, so that
// two adapters can be compared line by line. It builds with the headers of 2025.3 and of 2026.2.
//
// Usage: ur_queries KERNELS.spv KERNEL_NAME
#include <unistd.h>

#include <cctype>
#include <fstream>
#include <iostream>
#include <iterator>
#include <sstream>
#include <vector>

#if __has_include(<unified-runtime/ur_print.hpp>)
#include <unified-runtime/ur_print.hpp>
#else
#include <ur_print.hpp>
#endif

#define UR(call)                                     \
  if (ur_result_t result = call) {                   \
    std::cout << #call << ' ' << result << std::endl; \
    _exit(1);                                        \
  }

template <class T> std::string text(T value) {
  std::ostringstream out;
  out << value;
  return out.str();
}

// Addresses differ from run to run, so each becomes "@".
std::string without_addresses(std::string line) {
  for (size_t at = 0; (at = line.find("0x", at)) != line.npos; ++at) {
    size_t end = at + 2;
    while (end < line.size() && isxdigit(line[end])) ++end;
    if (end - at >= 10) line.replace(at, end - at, "@");
  }
  return line;
}

void print(const std::string &subject, auto get, auto name, auto... of) {
  std::ostringstream answer;
  size_t size = 0;
  ur_result_t result = get(of..., name, 0, nullptr, &size);
  std::vector<char> value(size + 64);
  if (!result && size) result = get(of..., name, size, value.data(), nullptr);
  // Intel's adapters end some lists of names with a space, which means nothing.
  const bool is_list = text(name).ends_with("_EXTENSIONS") || text(name).ends_with("_IL_VERSION");
  if (is_list && size > 1 && value[size - 2] == ' ') value[--size - 1] = 0;
  if (result) answer << result;
  else if (!size) answer << "(empty)";
  else ur::details::printTagged(answer, value.data(), name, size), answer << " [" << size << ']';
  std::cout << subject << ' ' << name << ' ' << without_addresses(answer.str()) << std::endl;
}

// The header names the queries: the core ones count from 0, the experimental ones from 0x2000.
template <class Name> void all(const std::string &subject, auto get, auto... of) {
  for (int first : {0, 0x2000})
    for (int number = first; number < first + 0x200; ++number) {
      const std::string name = text(Name(number));
      // The first takes pointers as input, and the second is not text.
      if (name != "unknown enumerator" && name != "UR_PROGRAM_INFO_BINARIES" && name != "UR_PROGRAM_INFO_IL")
        print(subject, get, Name(number), of...);
    }
}

void describe_platform(ur_adapter_handle_t adapter, ur_platform_handle_t platform) {
  all<ur_adapter_info_t>("adapter", urAdapterGetInfo, adapter);
  all<ur_platform_info_t>("platform", urPlatformGetInfo, platform);
  for (const char *option : {"-O0", "-O1", "-O2", "-O3", "-ftarget-compile-fast", "-foffload-fp32-prec-div",
                             "-foffload-fp32-prec-sqrt", "-unknown"}) {
    const char *translated = "";
    const ur_result_t result = urPlatformGetBackendOption(platform, option, &translated);
    std::cout << "option " << option << ' ' << (result ? text(result) : translated) << std::endl;
  }
}

// Each device, its composite device and its first tile.
void describe_devices(const std::vector<ur_device_handle_t> &devices) {
  for (size_t i = 0; i < devices.size(); ++i) {
    const std::string subject = "device" + text(i);
    all<ur_device_info_t>(subject, urDeviceGetInfo, devices[i]);
    if (i > 0) all<ur_exp_peer_info_t>(subject, urUsmP2PPeerAccessGetInfoExp, devices[i], devices[0]);

    ur_device_handle_t other = nullptr;
    UR(urDeviceGetInfo(devices[i], UR_DEVICE_INFO_COMPOSITE_DEVICE, sizeof other, &other, nullptr));
    if (other) all<ur_device_info_t>(subject + "-composite", urDeviceGetInfo, other);

    ur_device_partition_property_t numa{UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, {}};
    numa.value.affinity_domain = UR_DEVICE_AFFINITY_DOMAIN_FLAG_NUMA;
    const ur_device_partition_properties_t how{UR_STRUCTURE_TYPE_DEVICE_PARTITION_PROPERTIES, nullptr, &numa, 1};
    uint32_t count = 0;
    if (urDevicePartition(devices[i], &how, 0, nullptr, &count) || count == 0) continue;
    std::vector<ur_device_handle_t> tiles(count);
    UR(urDevicePartition(devices[i], &how, count, tiles.data(), nullptr));
    all<ur_device_info_t>(subject + "-tile", urDeviceGetInfo, tiles[0]);
  }
}

void describe_memory(ur_context_handle_t context, ur_device_handle_t device) {
  constexpr size_t size = 2 << 20;
  void *on_host, *on_device, *shared;
  UR(urUSMHostAlloc(context, nullptr, nullptr, size, &on_host));
  UR(urUSMDeviceAlloc(context, device, nullptr, nullptr, size, &on_device));
  UR(urUSMSharedAlloc(context, device, nullptr, nullptr, size, &shared));
  all<ur_usm_alloc_info_t>("host-usm", urUSMGetMemAllocInfo, context, on_host);
  all<ur_usm_alloc_info_t>("device-usm", urUSMGetMemAllocInfo, context, on_device);
  all<ur_usm_alloc_info_t>("shared-usm", urUSMGetMemAllocInfo, context, shared);

  ur_usm_pool_desc_t plain{UR_STRUCTURE_TYPE_USM_POOL_DESC, nullptr, 0};
  ur_usm_pool_handle_t pool;
  UR(urUSMPoolCreate(context, &plain, &pool));
  for (auto name : {UR_USM_POOL_INFO_REFERENCE_COUNT, UR_USM_POOL_INFO_CONTEXT})
    print("pool", urUSMPoolGetInfo, name, pool);

  ur_mem_handle_t buffer;
  UR(urMemBufferCreate(context, UR_MEM_FLAG_READ_WRITE, size, nullptr, &buffer));
  all<ur_mem_info_t>("buffer", urMemGetInfo, buffer);

  all<ur_virtual_mem_granularity_info_t>("context", urVirtualMemGranularityGetInfo, context, device, 1);
  ur_physical_mem_handle_t physical;
  UR(urPhysicalMemCreate(context, device, size, nullptr, &physical));
  all<ur_physical_mem_info_t>("physical", urPhysicalMemGetInfo, physical);
}

void describe_work(ur_context_handle_t context, ur_device_handle_t device) {
  ur_queue_handle_t queue;
  UR(urQueueCreate(context, device, nullptr, &queue));
  all<ur_queue_info_t>("queue", urQueueGetInfo, queue);

  // An event's status and times are left out: with no GPU, nothing runs.
  ur_event_handle_t event;
  UR(urEnqueueEventsWaitWithBarrier(queue, 0, nullptr, &event));
  for (auto name : {UR_EVENT_INFO_COMMAND_QUEUE, UR_EVENT_INFO_CONTEXT, UR_EVENT_INFO_COMMAND_TYPE})
    print("event", urEventGetInfo, name, event);

  ur_exp_command_buffer_desc_t plain{};
  plain.stype = UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC;
  ur_exp_command_buffer_handle_t graph;
  UR(urCommandBufferCreateExp(context, device, &plain, &graph));
  all<ur_exp_command_buffer_info_t>("command-buffer", urCommandBufferGetInfoExp, graph);
}

void describe_kernel(ur_context_handle_t context, ur_device_handle_t device, const char *path, const char *name) {
  std::ifstream file(path, std::ios::binary);
  const std::vector<char> il(std::istreambuf_iterator<char>(file), {});
  ur_program_handle_t program;
  ur_kernel_handle_t kernel;
  UR(urProgramCreateWithIL(context, il.data(), il.size(), nullptr, &program));
  UR(urProgramBuild(context, program, ""));
  all<ur_program_info_t>("program", urProgramGetInfo, program);
  all<ur_program_build_info_t>("program", urProgramGetBuildInfo, program, device);
  UR(urKernelCreate(program, name, &kernel));
  all<ur_kernel_info_t>("kernel", urKernelGetInfo, kernel);
  all<ur_kernel_group_info_t>("kernel", urKernelGetGroupInfo, kernel, device);
  all<ur_kernel_sub_group_info_t>("kernel", urKernelGetSubGroupInfo, kernel, device);
}

int main(int count, char **arguments) {
  if (count != 3) return std::cerr << "usage: ur_queries KERNELS.spv KERNEL_NAME\n", 2;
  ur_adapter_handle_t adapter;
  ur_platform_handle_t platform;
  uint32_t device_count = 0;
  UR(urLoaderInit(0, nullptr));
  UR(urAdapterGet(1, &adapter, nullptr));
  UR(urPlatformGet(adapter, 1, &platform, nullptr));
  UR(urDeviceGet(platform, UR_DEVICE_TYPE_GPU, 0, nullptr, &device_count));
  std::vector<ur_device_handle_t> devices(device_count);
  UR(urDeviceGet(platform, UR_DEVICE_TYPE_GPU, device_count, devices.data(), nullptr));
  describe_platform(adapter, platform);
  describe_devices(devices);

  ur_context_handle_t context;
  UR(urContextCreate(1, devices.data(), nullptr, &context));
  all<ur_context_info_t>("context", urContextGetInfo, context);
  describe_kernel(context, devices[0], arguments[1], arguments[2]);
  describe_memory(context, devices[0]);
  describe_work(context, devices[0]);
  _exit(0); // Nothing is released, and teardown is not what is compared.
}
