//! What differs between GPU products and cannot be asked of the driver.
//!
//! This is the only place that looks at a device's IP version and the driver's build number to
//! choose a behaviour. Each row names its source. "compute-runtime" is Intel's driver, release
//! 26.27. "v1" and "v2" are Intel's two Level Zero adapters for Unified Runtime.

/// How the plugin submits work to one product on one driver.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Product {
    /// Commands may signal counter-based events.
    ///
    /// This is false where the GPU's cache is not coherent with the host (`isDcFlushAllowed` in
    /// compute-runtime). There, only an ordinary event flushes the cache when it is signalled
    /// (`Event::isFlushRequiredForSignal`). After a counter-based one, the copy engine or the host
    /// could read old data, and a host wait for it also waits for all later work on the engine.
    pub counter_based_events: bool,
    /// Queues use immediate command lists unless the caller asks for regular ones.
    pub immediate_lists: bool,
    /// The driver may do a small copy between host and device memory on the CPU, inside the
    /// append, after it has waited for the list's earlier work (`performCpuMemcpy`).
    pub copies_inside_append: bool,
    /// The driver may copy from USM to pageable memory through a staging buffer, inside the append,
    /// after it has waited for all earlier work on the engine (`isStagingBuffersEnabled`).
    pub stages_reads: bool,
    /// The driver accepts in-order command lists, even if its API version is older than the flag.
    pub in_order_lists: bool,
    /// An immediate list may run batches of launches that were recorded in regular lists.
    pub can_batch: bool,
    /// Recording a launch is much cheaper than appending it to an immediate list, and launches in a
    /// list that is not in order overlap. Neither holds for zepi's own driver.
    pub batches_pay: bool,
    /// The driver's compiler lets a kernel read the clock of its sub-group.
    pub sub_group_clock: bool,
    /// Counter-based events work between processes, if the driver creates them.
    pub ipc_events: bool,
}

/// The build number of compute-runtime 24.26. Before it, resetting a regular list also reset the
/// counter on which its events depend (`CommandListCoreFamily::reset`).
const BATCHES_SINCE: u32 = 30049;
/// The build number of compute-runtime 23.43, the first release whose in-order lists we rely on.
/// Releases up to 25.35 have them, but report API version 1.6 or less.
const IN_ORDER_LISTS_SINCE: u32 = 27642;
/// The build number from which v1 uses immediate lists on dg2 (`useImmediateCommandLists`).
const DG2_IMMEDIATE_LISTS_SINCE: u32 = 30820;
/// The build number from which v2 reports `UR_DEVICE_INFO_CLOCK_SUB_GROUP_SUPPORT_EXP`.
const SUB_GROUP_CLOCK_SINCE: u32 = 34666;
/// The build number from which v2 reports `UR_DEVICE_INFO_IPC_EVENT_SUPPORT_EXP`, from Xe2 on.
const IPC_EVENTS_SINCE: u32 = 38646;

/// Whether this is one of Intel's GPUs on Intel's driver. Their architectures start at 8 (source:
/// the Level Zero specification), and that driver's major version is 1. Other drivers may report
/// the IP version of an Intel GPU, since libraries ask for one.
pub(crate) fn is_intel(ip_version: u32, driver_version: u32) -> bool {
    ip_version >> 22 >= 8 && driver_version >> 24 >= 1
}

impl Product {
    /// The choices that are correct on any device, at some cost in speed.
    const SAFEST: Self = Self {
        counter_based_events: false,
        immediate_lists: true,
        copies_inside_append: true,
        stages_reads: true,
        in_order_lists: false,
        can_batch: false,
        batches_pay: false,
        sub_group_clock: false,
        ipc_events: false,
    };

    /// Looks up a device by the values of `ipVersion` and `driverVersion`.
    pub fn of(ip_version: Option<u32>, driver_version: u32) -> Self {
        let Some(ip_version) = ip_version else {
            return Self::SAFEST;
        };
        // Intel's driver reports 0x01030000 plus its build number.
        let build = driver_version.saturating_sub(0x0103_0000);
        let (architecture, release) = (ip_version >> 22, (ip_version >> 14) & 0xff);
        let intel = Self {
            stages_reads: architecture >= 20,
            in_order_lists: build >= IN_ORDER_LISTS_SINCE,
            can_batch: build >= BATCHES_SINCE,
            batches_pay: true,
            sub_group_clock: build >= SUB_GROUP_CLOCK_SINCE,
            ipc_events: architecture >= 20 && build >= IPC_EVENTS_SINCE,
            ..Self::SAFEST
        };
        match (architecture, release) {
            _ if !is_intel(ip_version, driver_version) => Self {
                counter_based_events: true,
                copies_inside_append: false,
                stages_reads: false,
                can_batch: true,
                ipc_events: true,
                ..Self::SAFEST
            },
            // Everything before dg2, and mtl and arl. Source: v1 uses regular lists on these
            // (`useImmediateCommandLists`), and `copyThroughLockedPtrEnabled` is false.
            (8..12, _) | (12, ..55 | 70..=74) => Self {
                immediate_lists: false,
                copies_inside_append: false,
                ..intel
            },
            // dg2. Source: v1 (`useImmediateCommandLists`), and `isDcFlushAllowed` is true.
            (12, 55..=57) => Self {
                immediate_lists: build >= DG2_IMMEDIATE_LISTS_SINCE,
                ..intel
            },
            // pvc and bmg. Source: `isDcFlushAllowed` is false, so no event has to flush.
            (12, 60 | 61) | (20, 1 | 2) => Self {
                counter_based_events: true,
                ..intel
            },
            // lnl and ptl. Source: `isDcFlushAllowed` is true, and there is no device memory to
            // copy to on the CPU. v2 uses counter-based events here, and accepts that a status
            // query does not flush and that a wait covers later work. We accept neither.
            (20, 4) | (30, 0 | 1) => Self {
                copies_inside_append: false,
                ..intel
            },
            _ => Self::SAFEST,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Product;

    fn product(architecture: u32, release: u32, build: u32) -> Product {
        let ip_version = architecture << 22 | release << 14 | 4;
        Product::of(Some(ip_version), 0x0103_0000 + build)
    }

    #[test]
    fn an_unknown_product_gets_the_safest_row() {
        assert_eq!(Product::of(None, 0x0103_0000 + 39122), Product::SAFEST);
        for (architecture, release) in [(12, 99), (20, 3), (35, 11), (99, 0)] {
            assert_eq!(product(architecture, release, 39122), Product::SAFEST);
        }
    }

    #[test]
    fn an_old_driver_gets_neither_in_order_lists_nor_immediate_lists_on_dg2() {
        let choices = |build| {
            let dg2 = product(12, 55, build);
            (dg2.in_order_lists, dg2.immediate_lists)
        };
        assert_eq!(choices(27191), (false, false));
        assert_eq!(choices(27642), (true, false));
        assert_eq!(choices(33578), (true, true));
    }
}
