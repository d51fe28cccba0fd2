// A wrapper around Intel's driver, for running it with no GPU.
//
// The driver then cannot make memory resident or evict it, and returns "uninitialized", which every
// plugin treats as fatal. The wrapper turns that one result into success, and forwards all other
// calls.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

typedef int residency_t(void *context, void *device, void *memory, size_t size);

// The start of ze_context_dditable_t.
struct context_table {
  void *create, *destroy, *get_status, *system_barrier;
  residency_t *make_resident, *evict;
};

static struct context_table drivers_own;

static int forgiven(int result) {
  const int uninitialized = 0x78000001;
  return result == uninitialized ? 0 : result;
}

static int make_resident(void *context, void *device, void *memory, size_t size) {
  return forgiven(drivers_own.make_resident(context, device, memory, size));
}

static int evict(void *context, void *device, void *memory, size_t size) {
  return forgiven(drivers_own.evict(context, device, memory, size));
}

int zeGetContextProcAddrTable(int version, struct context_table *table) {
  int (*fill)(int, struct context_table *) = dlsym(RTLD_NEXT, __func__);
  const int result = fill(version, table);
  if (result == 0) {
    drivers_own = *table;
    table->make_resident = make_resident;
    table->evict = evict;
  }
  return result;
}
