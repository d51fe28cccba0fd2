// Stands in front of Intel's driver, which it links to, when that has no GPU.
//
// The driver then cannot make memory resident, and the stock plugins give up. Here that one call
// does its work and succeeds. All other calls go straight to the driver.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

typedef int make_resident_t(void *context, void *device, void *memory, size_t size);

// The start of ze_context_dditable_t.
struct context_table {
  void *create, *destroy, *get_status, *system_barrier;
  make_resident_t *make_resident;
};

static make_resident_t *drivers_own;

static int forgiving(void *context, void *device, void *memory, size_t size) {
  const int uninitialized = 0x78000001, result = drivers_own(context, device, memory, size);
  return result == uninitialized ? 0 : result;
}

int zeGetContextProcAddrTable(int version, struct context_table *table) {
  int (*fill)(int, struct context_table *) = dlsym(RTLD_NEXT, __func__);
  const int result = fill(version, table);
  if (result == 0) {
    drivers_own = table->make_resident;
    table->make_resident = forgiving;
  }
  return result;
}
