// A wrapper around Intel's driver that adds a mock Sysman, since the real one needs a GPU.
//
// There is one card. As in Intel's Sysman, its tiles are not devices of their own: they appear as
// the sub-device ids of its memory modules and frequency domains. Tile 0 has 100 MB free and is
// throttled by heat; tile 1 has 200 MB free and is throttled by bursts of power. The fans are at
// 30% and 45%.
#include <level_zero/zes_ddi.h>
#include <stddef.h>

// A handle is the address of one of these. Its index in the pair tells which one it is.
static long driver[1], card[1], power[1], memories[2], domains[2], fans[2];
#define INDEX(handle, array) ((long *)(handle) - (array))

static ze_result_t list(long *items, uint32_t length, uint32_t *count, void *out) {
  if (!out || *count > length) *count = length;
  for (uint32_t i = 0; out && i < *count; ++i) ((void **)out)[i] = &items[i];
  return ZE_RESULT_SUCCESS;
}

static ze_result_t init(zes_init_flags_t flags) { return ZE_RESULT_SUCCESS; }
static ze_result_t drivers(uint32_t *count, zes_driver_handle_t *out) { return list(driver, 1, count, out); }
static ze_result_t devices(zes_driver_handle_t of, uint32_t *count, zes_device_handle_t *out) {
  return list(card, 1, count, out);
}
static ze_result_t no_extensions(zes_driver_handle_t of, uint32_t *count, zes_driver_extension_properties_t *out) {
  return list(NULL, 0, count, out);
}
static ze_result_t device_properties(zes_device_handle_t of, zes_device_properties_t *out) {
  out->core.type = ZE_DEVICE_TYPE_GPU;
  return ZE_RESULT_SUCCESS;
}

// The last byte of a UUID of Intel's is 0 for a card, and else the tile's number plus 1.
static ze_result_t by_uuid(zes_driver_handle_t of, zes_uuid_t uuid, zes_device_handle_t *device,
                           ze_bool_t *on_tile, uint32_t *tile) {
  *device = (zes_device_handle_t)card;
  *on_tile = uuid.id[15] != 0;
  *tile = *on_tile ? uuid.id[15] - 1 : 0;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t list_memories(zes_device_handle_t of, uint32_t *count, zes_mem_handle_t *out) {
  return list(memories, 2, count, out);
}
static ze_result_t memory_properties(zes_mem_handle_t of, zes_mem_properties_t *out) {
  out->onSubdevice = 1;
  out->subdeviceId = INDEX(of, memories);
  return ZE_RESULT_SUCCESS;
}
static ze_result_t memory_state(zes_mem_handle_t of, zes_mem_state_t *out) {
  out->free = 100000000 * (INDEX(of, memories) + 1);
  return ZE_RESULT_SUCCESS;
}

static ze_result_t list_domains(zes_device_handle_t of, uint32_t *count, zes_freq_handle_t *out) {
  return list(domains, 2, count, out);
}
static ze_result_t domain_properties(zes_freq_handle_t of, zes_freq_properties_t *out) {
  out->type = ZES_FREQ_DOMAIN_GPU;
  out->onSubdevice = 1;
  out->subdeviceId = INDEX(of, domains);
  return ZE_RESULT_SUCCESS;
}
static ze_result_t domain_state(zes_freq_handle_t of, zes_freq_state_t *out) {
  out->throttleReasons =
      INDEX(of, domains) ? ZES_FREQ_THROTTLE_REASON_FLAG_BURST_PWR_CAP : ZES_FREQ_THROTTLE_REASON_FLAG_THERMAL_LIMIT;
  return ZE_RESULT_SUCCESS;
}

static ze_result_t list_fans(zes_device_handle_t of, uint32_t *count, zes_fan_handle_t *out) {
  return list(fans, 2, count, out);
}
static ze_result_t fan_state(zes_fan_handle_t of, zes_fan_speed_units_t units, int32_t *speed) {
  *speed = INDEX(of, fans) ? 45 : 30;
  return units == ZES_FAN_SPEED_UNITS_PERCENT ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

static ze_result_t power_domain(zes_device_handle_t of, zes_pwr_handle_t *out) {
  *out = (zes_pwr_handle_t)power;
  return ZE_RESULT_SUCCESS;
}
static ze_result_t power_properties(zes_pwr_handle_t of, zes_power_properties_t *out) {
  out->minLimit = 50000;
  out->maxLimit = 300000;
  return ZE_RESULT_SUCCESS;
}

#define TABLE(Name, name, ...)                                                                          \
  ze_result_t zesGet##Name##ProcAddrTable(ze_api_version_t version, zes_##name##_dditable_t *table) { \
    __VA_ARGS__;                                                                                        \
    return ZE_RESULT_SUCCESS;                                                                           \
  }
TABLE(Global, global, table->pfnInit = init)
TABLE(Driver, driver, table->pfnGet = drivers, table->pfnGetExtensionProperties = no_extensions)
TABLE(DriverExp, driver_exp, table->pfnGetDeviceByUuidExp = by_uuid)
TABLE(Device, device, table->pfnGet = devices, table->pfnGetProperties = device_properties,
      table->pfnEnumMemoryModules = list_memories, table->pfnEnumFrequencyDomains = list_domains,
      table->pfnEnumFans = list_fans, table->pfnGetCardPowerDomain = power_domain)
TABLE(Memory, memory, table->pfnGetProperties = memory_properties, table->pfnGetState = memory_state)
TABLE(Frequency, frequency, table->pfnGetProperties = domain_properties, table->pfnGetState = domain_state)
TABLE(Fan, fan, table->pfnGetState = fan_state)
TABLE(Power, power, table->pfnGetProperties = power_properties)
