// A wrapper around zepi's driver that makes it behave like Intel's older drivers:
//
// - An IPC handle is the number of a file descriptor, which the importer takes for one of its own.
//   Freeing any allocation closes the descriptor, as for two allocations of one pool.
// - Its tables lack zeKernelGetSourceAttributes and zeModuleGetProperties, as they lack newer functions.
//
// It also fails the creation of a sampler while another is being destroyed. With a driver that reuses
// addresses, a loader that wraps handles would then give the new sampler a wrapper that it frees.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { INVALID_ARGUMENT = 0x78000004, MOST_DESCRIPTORS = 1024 };

typedef union {
  int descriptor;
  char bytes[64];
} ipc_handle;

static int (*own_free)(void *, void *);
static int (*own_get)(void *, void *, ipc_handle *);
static int (*own_open)(void *, void *, ipc_handle, unsigned, void **);
static int (*own_put)(void *, ipc_handle);
static int (*own_create_sampler)(void *, void *, void *, void **);
static int (*own_destroy_sampler)(void *);

// Indexed by file descriptor. The descriptor's file contains the IPC handle of zepi's driver.
static struct {
  ipc_handle handle;
  int is_open;
} exports[MOST_DESCRIPTORS];

static void close_export(int descriptor) {
  if (exports[descriptor].is_open) close(descriptor);
  exports[descriptor].is_open = 0;
}

static int free_memory(void *context, void *memory) {
  for (int descriptor = 0; descriptor < MOST_DESCRIPTORS; ++descriptor) close_export(descriptor);
  return own_free(context, memory);
}

static int get_handle(void *context, void *memory, ipc_handle *out) {
  ipc_handle handle;
  const int result = own_get(context, memory, &handle);
  if (result) return result;
  const int descriptor = memfd_create("export", MFD_CLOEXEC);
  if (descriptor >= MOST_DESCRIPTORS || write(descriptor, &handle, sizeof handle) < 0) return INVALID_ARGUMENT;
  exports[descriptor].handle = handle;
  exports[descriptor].is_open = 1;
  out->descriptor = descriptor;
  return 0;
}

static int open_handle(void *context, void *device, ipc_handle given, unsigned flags, void **out) {
  ipc_handle handle;
  if (pread(given.descriptor, &handle, sizeof handle, 0) != sizeof handle) return INVALID_ARGUMENT;
  return own_open(context, device, handle, flags, out);
}

static int put_handle(void *context, ipc_handle given) {
  close_export(given.descriptor);
  return own_put(context, exports[given.descriptor].handle);
}

static atomic_int destroying;

static int create_sampler(void *context, void *device, void *desc, void **out) {
  return destroying ? INVALID_ARGUMENT : own_create_sampler(context, device, desc, out);
}

static int destroy_sampler(void *sampler) {
  ++destroying;
  const int result = own_destroy_sampler(sampler);
  usleep(1000); // Lets another thread run, which the test needs only in order to fail.
  --destroying;
  return result;
}

// The numbers are slot indices in the tables of ze_ddi.h.
#define TABLE(name, changes)                                     \
  int zeGet##name##ProcAddrTable(int version, void **table) {    \
    int (*fill)(int, void **) = dlsym(RTLD_NEXT, __func__);      \
    const int result = fill(version, table);                     \
    if (result == 0) { changes; }                                \
    return result;                                               \
  }
#define REPLACE(place, own, ours) own = table[place], table[place] = ours

TABLE(Mem, REPLACE(3, own_free, free_memory); REPLACE(6, own_get, get_handle);
      REPLACE(7, own_open, open_handle); REPLACE(10, own_put, put_handle))
TABLE(Sampler, REPLACE(0, own_create_sampler, create_sampler); REPLACE(1, own_destroy_sampler, destroy_sampler))
TABLE(Module, table[6] = 0)
TABLE(Kernel, table[9] = 0)
