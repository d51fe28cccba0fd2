// A wrapper around zepi's driver that accepts the calls for bindless images, external semaphores and
// IPC events. Neither that driver nor Intel's with no GPU has these features.
//
// An image's memory is a real image, so copies work. A view shares no pixels with it, a semaphore
// holds nothing back, and an event's IPC handle is good only in the same process.
//
// With ZEPI_TEST_PRINT_CALLS set, it prints these calls with their arguments, so that a test can
// compare two adapters.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <level_zero/ze_ddi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ze_dditable_t own;

#define PRINT(...) (void)(getenv("ZEPI_TEST_PRINT_CALLS") && fprintf(stderr, __VA_ARGS__))
#define EVENTS ze_event_handle_t signal, uint32_t wait_count, ze_event_handle_t *waits

static void print_image(const char *call, const ze_image_desc_t *it) {
  const ze_image_format_t *format = &it->format;
  PRINT("ze: %s flags %u type %d layout %d of %d swizzle %d%d%d%d size %lux%ux%u layers %u levels %u", call, it->flags,
        it->type, format->layout, format->type, format->x, format->y, format->z, format->w, it->width, it->height,
        it->depth, it->arraylevels, it->miplevels);
  for (const ze_base_desc_t *link = it->pNext; link; link = link->pNext) {
    const ze_sampler_desc_t *sampler = (const void *)link;
    if (link->stype == ZE_STRUCTURE_TYPE_BINDLESS_IMAGE_EXP_DESC)
      PRINT(", bindless %u", ((const ze_image_bindless_exp_desc_t *)link)->flags);
    else if (link->stype == ZE_STRUCTURE_TYPE_SAMPLER_DESC)
      PRINT(", sampler %d %d %d", sampler->addressMode, sampler->filterMode, sampler->isNormalized);
    else if (link->stype == ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD)
      PRINT(", import %u", ((const ze_external_memory_import_fd_t *)link)->flags);
    else
      PRINT(", structure %#x", link->stype);
  }
  PRINT("\n");
}

static void print_region(const char *call, const ze_image_region_t *it) {
  PRINT("ze: %s %ux%ux%u at %u %u %u", call, it->width, it->height, it->depth, it->originX, it->originY, it->originZ);
}

static ze_result_t create_image(ze_context_handle_t context, ze_device_handle_t device, const ze_image_desc_t *desc,
                                ze_image_handle_t *out) {
  print_image("create", desc);
  return own.Image.pfnCreate(context, device, desc, out);
}

static ze_result_t create_view(ze_context_handle_t context, ze_device_handle_t device, const ze_image_desc_t *desc,
                               ze_image_handle_t viewed, ze_image_handle_t *out) {
  print_image("view", desc);
  // This fails if the viewed image is no live image of the context.
  const ze_result_t result = own.Context.pfnMakeImageResident(context, device, viewed);
  return result ? result : own.Image.pfnCreate(context, device, desc, out);
}

static ze_result_t make_resident(ze_context_handle_t context, ze_device_handle_t device, ze_image_handle_t image) {
  PRINT("ze: make resident\n");
  return own.Context.pfnMakeImageResident(context, device, image);
}

static ze_result_t device_offset(ze_image_handle_t image, uint64_t *out) {
  PRINT("ze: device offset\n");
  *out = ~(uint64_t)image;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t pitch_for(ze_context_handle_t context, ze_device_handle_t device, size_t width, size_t height,
                             unsigned pixel, size_t *out) {
  PRINT("ze: pitch for %zux%zu of %u\n", width, height, pixel);
  *out = (width * pixel + 63) / 64 * 64;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t write_image(ze_command_list_handle_t list, ze_image_handle_t to, const void *from,
                               const ze_image_region_t *region, uint32_t row, uint32_t slice, EVENTS) {
  print_region("write", region), PRINT(" pitch %u %u\n", row, region->depth > 1 ? slice : 0);
  return own.CommandList.pfnAppendImageCopyFromMemoryExt(list, to, from, region, row, slice, signal, wait_count, waits);
}

static ze_result_t read_image(ze_command_list_handle_t list, void *to, ze_image_handle_t from,
                              const ze_image_region_t *region, uint32_t row, uint32_t slice, EVENTS) {
  print_region("read", region), PRINT(" pitch %u %u\n", row, region->depth > 1 ? slice : 0);
  return own.CommandList.pfnAppendImageCopyToMemoryExt(list, to, from, region, row, slice, signal, wait_count, waits);
}

static ze_result_t copy_image(ze_command_list_handle_t list, ze_image_handle_t to, ze_image_handle_t from,
                              const ze_image_region_t *target, const ze_image_region_t *source, EVENTS) {
  print_region("copy to", target), print_region(" from", source), PRINT("\n");
  return own.CommandList.pfnAppendImageCopyRegion(list, to, from, target, source, signal, wait_count, waits);
}

static ze_result_t import_semaphore(ze_device_handle_t device, const ze_external_semaphore_ext_desc_t *desc,
                                    ze_external_semaphore_ext_handle_t *out) {
  const ze_external_semaphore_fd_ext_desc_t *file = desc->pNext;
  PRINT("ze: import semaphore %#x, structure %#x with descriptor %d\n", desc->flags, file->stype, file->fd);
  *out = malloc(1);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t release_semaphore(ze_external_semaphore_ext_handle_t semaphore) {
  PRINT("ze: release semaphore\n");
  free(semaphore);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t signal_semaphore(ze_command_list_handle_t list, uint32_t count, ze_external_semaphore_ext_handle_t *all,
                                    ze_external_semaphore_signal_params_ext_t *params, EVENTS) {
  PRINT("ze: signal %u semaphore with %lu\n", count, params->value);
  return own.CommandList.pfnAppendBarrier(list, signal, wait_count, waits);
}

static ze_result_t wait_for_semaphore(ze_command_list_handle_t list, uint32_t count, ze_external_semaphore_ext_handle_t *all,
                                      ze_external_semaphore_wait_params_ext_t *params, EVENTS) {
  PRINT("ze: wait for %u semaphore with %lu\n", count, params->value);
  return own.CommandList.pfnAppendBarrier(list, signal, wait_count, waits);
}

// Each counter-based event without a pool gets one here.
static struct {
  ze_event_handle_t event;
  ze_event_pool_handle_t pool;
} pools[4096];
static _Atomic int pool_count;

static ze_result_t create_event(ze_context_handle_t context, ze_device_handle_t device,
                                const ze_event_counter_based_desc_t *desc, ze_event_handle_t *out) {
  if (desc->flags & ZE_EVENT_COUNTER_BASED_FLAG_IPC) PRINT("ze: create event %#x, scope %#x\n", desc->flags, desc->signal);
  const ze_event_pool_counter_based_exp_desc_t counter_based = {ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC, NULL, 3};
  const ze_event_pool_desc_t one = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, &counter_based, ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1};
  const ze_event_desc_t first = {ZE_STRUCTURE_TYPE_EVENT_DESC, NULL, 0, desc->signal, desc->wait};
  ze_event_pool_handle_t pool;
  ze_result_t result = own.EventPool.pfnCreate(context, &one, 1, &device, &pool);
  if (result) return result;
  if ((result = own.Event.pfnCreate(pool, &first, out))) return own.EventPool.pfnDestroy(pool), result;
  const int index = pool_count++;
  if (index >= sizeof pools / sizeof *pools) abort();
  pools[index].pool = pool, pools[index].event = *out;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t destroy_event(ze_event_handle_t event) {
  const ze_result_t result = own.Event.pfnDestroy(event);
  for (int i = 0; !result && i < pool_count; ++i)
    if (pools[i].event == event) return pools[i].event = NULL, own.EventPool.pfnDestroy(pools[i].pool);
  return result;
}

static ze_result_t get_event_handle(ze_event_handle_t event, ze_ipc_event_counter_based_handle_t *out) {
  PRINT("ze: get event handle\n");
  memcpy(out->data, &event, sizeof event);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t open_event(ze_context_handle_t context, ze_ipc_event_counter_based_handle_t handle, ze_event_handle_t *out) {
  PRINT("ze: open event\n");
  memcpy(out, handle.data, sizeof *out);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t close_event(ze_event_handle_t event) {
  PRINT("ze: close event\n");
  return ZE_RESULT_SUCCESS;
}

static ze_result_t list_extensions(ze_driver_handle_t driver, uint32_t *count, ze_driver_extension_properties_t *out) {
  static const ze_driver_extension_properties_t added[] = {{ZE_BINDLESS_IMAGE_EXP_NAME, ZE_MAKE_VERSION(1, 0)},
                                                           {ZE_EXTERNAL_SEMAPHORES_EXTENSION_NAME, ZE_MAKE_VERSION(1, 0)},
                                                           {ZE_IMAGE_COPY_EXT_NAME, ZE_MAKE_VERSION(1, 0)}};
  const ze_result_t result = own.Driver.pfnGetExtensionProperties(driver, count, out);
  if (result) return result;
  if (out) memcpy(out + *count, added, sizeof added);
  *count += sizeof added / sizeof *added;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t find_function(ze_driver_handle_t driver, const char *name, void **out) {
  if (!strcmp(name, "zeImageGetDeviceOffsetExp")) return *out = device_offset, ZE_RESULT_SUCCESS;
  if (!strcmp(name, "zeMemGetPitchFor2dImage")) return *out = pitch_for, ZE_RESULT_SUCCESS;
  return own.Driver.pfnGetExtensionFunctionAddress(driver, name, out);
}

#define TABLE(name, ...)                                                                    \
  ze_result_t zeGet##name##ProcAddrTable(ze_api_version_t version, typeof(own.name) *it) { \
    typeof(&zeGet##name##ProcAddrTable) fill = dlsym(RTLD_NEXT, __func__);                  \
    const ze_result_t result = fill ? fill(version, it) : ZE_RESULT_SUCCESS;                \
    own.name = *it;                                                                         \
    __VA_ARGS__;                                                                            \
    return result;                                                                          \
  }

TABLE(Driver, it->pfnGetExtensionProperties = list_extensions, it->pfnGetExtensionFunctionAddress = find_function)
TABLE(Device, it->pfnImportExternalSemaphoreExt = import_semaphore, it->pfnReleaseExternalSemaphoreExt = release_semaphore)
TABLE(Context, it->pfnMakeImageResident = make_resident)
TABLE(Image, it->pfnCreate = create_image, it->pfnViewCreateExt = create_view)
TABLE(ImageExp, it->pfnGetDeviceOffsetExp = device_offset)
TABLE(Mem, it->pfnGetPitchFor2dImage = pitch_for)
TABLE(CommandList, it->pfnAppendImageCopyFromMemoryExt = write_image, it->pfnAppendImageCopyToMemoryExt = read_image,
      it->pfnAppendImageCopyRegion = copy_image, it->pfnAppendSignalExternalSemaphoreExt = signal_semaphore,
      it->pfnAppendWaitExternalSemaphoreExt = wait_for_semaphore)
TABLE(EventPool)
TABLE(Event, it->pfnCounterBasedCreate = create_event, it->pfnDestroy = destroy_event,
      it->pfnCounterBasedGetIpcHandle = get_event_handle, it->pfnCounterBasedOpenIpcHandle = open_event,
      it->pfnCounterBasedCloseIpcHandle = close_event)
