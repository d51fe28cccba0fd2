// The little of Level Zero that the tests call, so that they need no headers, and a view of what
// zepi's driver has been asked to destroy.
#pragma once
#include <sycl/ext/oneapi/backend/level_zero.hpp>

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <map>
#include <string>

// How every descriptor starts.
template <int Type> struct Described {
  int type = Type;
  const void *next = nullptr;
};
struct ContextDesc : Described<0xd> { uint32_t flags = 0; };
struct QueueDesc : Described<0xe> { uint32_t ordinal = 0, index = 0, flags = 0, mode = 2, priority = 0; };
struct PoolDesc : Described<0x10> { uint32_t host_visible = 1, count = 1; };
struct EventDesc : Described<0x11> { uint32_t index = 0, signal_scope = 4, wait_scope = 4; };
struct MemoryDesc : Described<0x15> { uint32_t flags = 0, ordinal = 0; };
struct ModuleDesc : Described<0x1b> {
  uint32_t native_format = 1;
  size_t size = 0;
  const uint8_t *bytes = nullptr;
  const char *options = "";
  const void *constants = nullptr;
};
struct KernelDesc : Described<0x1d> {
  uint32_t flags = 0;
  const char *name = nullptr;
};

struct IpcHandle { char data[64]; };

using ze_event_pool_handle_t = struct _ze_event_pool_handle_t *;

extern "C" {
int zeContextCreate(ze_driver_handle_t, const ContextDesc &, ze_context_handle_t *);
int zeContextDestroy(ze_context_handle_t);
int zeCommandQueueCreate(ze_context_handle_t, ze_device_handle_t, const QueueDesc &,
                         ze_command_queue_handle_t *);
int zeCommandQueueSynchronize(ze_command_queue_handle_t, uint64_t timeout);
int zeCommandQueueDestroy(ze_command_queue_handle_t);
int zeCommandListCreateImmediate(ze_context_handle_t, ze_device_handle_t, const QueueDesc &,
                                 ze_command_list_handle_t *);
int zeCommandListAppendMemoryCopy(ze_command_list_handle_t, void *to, const void *from, size_t,
                                  ze_event_handle_t signal, uint32_t waits, ze_event_handle_t *);
int zeCommandListHostSynchronize(ze_command_list_handle_t, uint64_t timeout);
int zeCommandListDestroy(ze_command_list_handle_t);
int zeEventPoolCreate(ze_context_handle_t, const PoolDesc &, uint32_t devices, ze_device_handle_t *,
                      ze_event_pool_handle_t *);
int zeEventPoolDestroy(ze_event_pool_handle_t);
int zeEventCreate(ze_event_pool_handle_t, const EventDesc &, ze_event_handle_t *);
int zeEventHostSignal(ze_event_handle_t);
int zeEventHostSynchronize(ze_event_handle_t, uint64_t timeout);
int zeEventDestroy(ze_event_handle_t);
int zeMemAllocDevice(ze_context_handle_t, const MemoryDesc &, size_t size, size_t alignment,
                     ze_device_handle_t, void **);
int zeMemFree(ze_context_handle_t, void *);
int zeMemGetIpcHandle(ze_context_handle_t, const void *, IpcHandle *);
int zeMemOpenIpcHandle(ze_context_handle_t, ze_device_handle_t, IpcHandle, uint32_t flags, void **);
int zeMemCloseIpcHandle(ze_context_handle_t, const void *);
int zeMemPutIpcHandle(ze_context_handle_t, IpcHandle);
int zeModuleCreate(ze_context_handle_t, ze_device_handle_t, const ModuleDesc &, ze_module_handle_t *,
                   void *log);
int zeModuleGetNativeBinary(ze_module_handle_t, size_t *, uint8_t *);
int zeModuleDestroy(ze_module_handle_t);
int zeKernelCreate(ze_module_handle_t, const KernelDesc &, ze_kernel_handle_t *);
int zeKernelGetName(ze_kernel_handle_t, size_t *, char *);
int zeKernelDestroy(ze_kernel_handle_t);
}

// Counts the driver's calls, by function and first handle, from its construction on.
class CallLog {
  std::map<std::pair<std::string, uint64_t>, int> counts;

  template <class Function> static Function *control(const char *name) {
    void *driver = dlopen(std::getenv("ZE_ENABLE_ALT_DRIVERS"), RTLD_NOW | RTLD_NOLOAD);
    return reinterpret_cast<Function *>(dlsym(driver, name));
  }

  void catch_up() {
    using Each = void(void *, const char *, uint64_t, uint32_t);
    Each *each = [](void *self, const char *function, uint64_t handle, uint32_t) {
      ++static_cast<CallLog *>(self)->counts[{function, handle}];
    };
    control<void(Each *, void *)>("zepiControlTakeCalls")(each, this);
  }

public:
  CallLog() {
    catch_up();
    counts.clear();
    control<void(bool)>("zepiControlRecord")(true);
  }
  ~CallLog() { control<void(bool)>("zepiControlRecord")(false); }

  int calls(const char *function, const void *handle) {
    catch_up();
    return counts[{function, reinterpret_cast<uint64_t>(handle)}];
  }
};
