//! Sets kernel arguments. UR 2026.2 takes them only with a launch, so there the harness stores them
//! until then.

use std::collections::BTreeMap;
use std::ptr::{self, null, null_mut};
use std::sync::{Arc, Mutex};

use pi_sys::*;
use ur_sys::v2026_2::*;

use super::constants::*;
use super::{Handle, Kernel, Mem, Result, Sampler};
use crate::harness::{Abi, Ptr, current_abi};

/// More arguments than any test kernel has.
const MOST: usize = 72;

#[derive(Clone)]
pub enum Value {
    Number(u32),
    Bytes(Arc<[u8]>),
    Pointer(Ptr),
    /// With the kind of access.
    Mem(Mem, Constant),
    Sampler(Sampler),
    Local(usize),
}

/// A value that a kernel takes.
pub trait Argument {
    fn value(&self) -> Value;
}

impl Argument for u32 {
    fn value(&self) -> Value {
        Value::Number(*self)
    }
}

impl<const N: usize> Argument for [u32; N] {
    fn value(&self) -> Value {
        Value::Bytes(bytemuck::bytes_of(self).into())
    }
}

impl Argument for &[u8] {
    fn value(&self) -> Value {
        Value::Bytes((*self).into())
    }
}

impl Argument for Ptr {
    fn value(&self) -> Value {
        Value::Pointer(*self)
    }
}

impl Argument for Mem {
    fn value(&self) -> Value {
        Value::Mem(*self, ACCESS_READ_WRITE)
    }
}

impl Argument for Sampler {
    fn value(&self) -> Value {
        Value::Sampler(*self)
    }
}

impl Value {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Number(number) => bytemuck::bytes_of(number),
            Self::Bytes(bytes) => bytes,
            _ => &[],
        }
    }

    /// The result points into `self`.
    #[inline]
    pub(super) fn listed(&self, index: u32) -> ur_exp_kernel_arg_properties_t {
        type Payload = ur_exp_kernel_arg_value_t;
        let (type_, size, value) = match *self {
            Self::Number(_) | Self::Bytes(_) => {
                let (size, value) = (self.bytes().len(), self.bytes().as_ptr().cast());
                (UR_EXP_KERNEL_ARG_TYPE_VALUE, size, Payload { value })
            }
            Self::Pointer(it) => (
                UR_EXP_KERNEL_ARG_TYPE_POINTER,
                8,
                Payload { pointer: it.raw() },
            ),
            Self::Mem(it, access) => {
                let tuple = ur_exp_kernel_arg_mem_obj_tuple_t {
                    hMem: it.raw(),
                    flags: access.int(),
                };
                (
                    UR_EXP_KERNEL_ARG_TYPE_MEM_OBJ,
                    8,
                    Payload { memObjTuple: tuple },
                )
            }
            Self::Sampler(it) => (
                UR_EXP_KERNEL_ARG_TYPE_SAMPLER,
                8,
                Payload { sampler: it.raw() },
            ),
            Self::Local(size) => (
                UR_EXP_KERNEL_ARG_TYPE_LOCAL,
                size,
                Payload { value: null() },
            ),
        };
        ur_exp_kernel_arg_properties_t {
            stype: UR_STRUCTURE_TYPE_EXP_KERNEL_ARG_PROPERTIES,
            pNext: null_mut(),
            type_,
            index,
            size,
            value,
        }
    }
}

static KEPT: Mutex<BTreeMap<usize, BTreeMap<u32, Value>>> = Mutex::new(BTreeMap::new());

impl Kernel {
    pub fn set(self, index: u32, value: impl Argument) -> Result<()> {
        self.set_value(index, &value.value())
    }

    /// Sets the first arguments, in order.
    pub fn with(self, values: &[&dyn Argument]) -> Result<Self> {
        for (index, value) in (0..).zip(values) {
            self.set_value(index, &value.value())?;
        }
        Ok(self)
    }

    pub fn set_buffer(self, index: u32, buffer: Mem, access: Constant) -> Result<()> {
        self.set_value(index, &Value::Mem(buffer, access))
    }

    pub fn set_local(self, index: u32, bytes: usize) -> Result<()> {
        self.set_value(index, &Value::Local(bytes))
    }

    #[inline]
    pub(super) fn set_value(self, index: u32, value: &Value) -> Result<()> {
        match current_abi() {
            Abi::Pi => self.set_in_pi(index, value),
            Abi::Ur2025_3 => self.set_in_ur(index, value),
            Abi::Ur2026_2 => {
                let mut kept = KEPT.lock().unwrap();
                kept.entry(self.bits())
                    .or_default()
                    .insert(index, value.clone());
                Ok(())
            }
        }
    }

    #[inline]
    fn set_in_pi(self, index: u32, value: &Value) -> Result<()> {
        let (kernel, bytes) = (self.raw(), value.bytes());
        match *value {
            Value::Number(_) | Value::Bytes(_) => pi!(piKernelSetArg(
                kernel,
                index,
                bytes.len(),
                bytes.as_ptr().cast()
            )),
            Value::Pointer(it) => pi!(piextKernelSetArgPointer(
                kernel,
                index,
                8,
                ptr::from_ref(&it.raw()).cast()
            )),
            Value::Mem(it, access) => {
                let property = pi_mem_obj_property {
                    type_: PI_KERNEL_ARG_MEM_OBJ_ACCESS,
                    pNext: null_mut(),
                    mem_access: access.value() as _,
                };
                pi!(piextKernelSetArgMemObj(kernel, index, &property, &it.raw()))
            }
            Value::Sampler(it) => pi!(piextKernelSetArgSampler(kernel, index, &it.raw())),
            Value::Local(size) => pi!(piKernelSetArg(kernel, index, size, null())),
        }
    }

    #[inline]
    fn set_in_ur(self, index: u32, value: &Value) -> Result<()> {
        use ur_sys::v2025_3::{
            UR_STRUCTURE_TYPE_KERNEL_ARG_MEM_OBJ_PROPERTIES, ur_kernel_arg_mem_obj_properties_t,
        };
        let (kernel, bytes) = (self.raw(), value.bytes());
        match *value {
            Value::Number(_) | Value::Bytes(_) => ur_2025_3!(urKernelSetArgValue(
                kernel,
                index,
                bytes.len(),
                null(),
                bytes.as_ptr().cast()
            )),
            Value::Pointer(it) => {
                ur_2025_3!(urKernelSetArgPointer(kernel, index, null(), it.raw()))
            }
            Value::Mem(it, access) => {
                let properties = desc!(
                    UR_STRUCTURE_TYPE_KERNEL_ARG_MEM_OBJ_PROPERTIES,
                    ur_kernel_arg_mem_obj_properties_t {
                        memoryAccess: access.int()
                    }
                );
                ur_2025_3!(urKernelSetArgMemObj(kernel, index, &properties, it.raw()))
            }
            Value::Sampler(it) => {
                ur_2025_3!(urKernelSetArgSampler(kernel, index, null(), it.raw()))
            }
            Value::Local(size) => ur_2025_3!(urKernelSetArgLocal(kernel, index, size, null())),
        }
    }

    /// Forgets the arguments stored for this handle value, which an earlier kernel may have had.
    pub fn without_arguments(self) -> Self {
        KEPT.lock().unwrap().remove(&self.bits());
        self
    }

    /// Calls `launch` with the kept arguments. It holds no lock meanwhile, and allocates nothing.
    pub(super) fn with_kept<T>(
        self,
        launch: impl FnOnce(&[ur_exp_kernel_arg_properties_t]) -> T,
    ) -> T {
        let mut values = [const { None }; MOST];
        for (place, (&index, value)) in KEPT
            .lock()
            .unwrap()
            .get(&self.bits())
            .into_iter()
            .flatten()
            .enumerate()
        {
            values[place] = Some((index, value.clone()));
        }
        let listed = values.each_ref().map(|it| {
            it.as_ref()
                .map_or(Default::default(), |(index, value)| value.listed(*index))
        });
        launch(&listed[..values.iter().flatten().count()])
    }
}
