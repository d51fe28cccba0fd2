//! `zepi setup`: fetches the Level Zero loader, an OpenCL CPU runtime and, for a GPU of NVIDIA's,
//! NVRTC, where they are missing.

use anyhow::{Result, bail, ensure};
use zepi_cache::{NVRTC_ENTRY, NVRTC_PACKAGE, PORTABLE_LOADER_PACKAGE, conda, path_in, store};

use crate::discover::{LOADER_ENTRY, OPENCL_ENTRY, Search};
use crate::environment::{Environment, OPENCL_RUNTIMES, inherited};
use crate::options::Driver;
use crate::probe::Devices;
use crate::{backend, cuda, loader, opencl, setup};

const OPENCL_PACKAGE: &str = "intel-opencl-rt=2025.3.2";

/// A library that may have to be fetched. `find` returns an environment in which it works, or else
/// the reason why there is none.
struct Need<'a> {
    what: &'static str,
    entry: &'static str,
    package: &'static str,
    /// The variable that `find` sets.
    variable: &'static str,
    /// The variable with which the user has chosen one. Fetching another would change nothing.
    chosen_by: Option<&'static str>,
    find: &'a dyn Fn() -> Result<Result<Environment, String>>,
}

impl Need<'_> {
    /// Returns the environment, and whether anything was fetched for it.
    fn meet(&self) -> Result<(Environment, bool)> {
        let Self { what, .. } = self;
        let mut found = (self.find)()?;
        let fetches = found.is_err();
        if let Err(why) = &found {
            if let Some(name) = self.chosen_by {
                bail!("{name} names no {what} that works; unset it, and try again: {why}");
            }
            let root = store::root()?;
            ensure!(
                self.entry != OPENCL_ENTRY || !opencl::has_space(&root),
                "Intel's {what} cannot work from {}; set ZEPI_CACHE, now and for `zepi run`, to \
                 a folder with no space in its path",
                root.display()
            );
            let prefix = root.join(self.entry);
            // If the entry exists it does not work, so have it installed again.
            _ = std::fs::remove_file(zepi_cache::ready_mark(&prefix));
            conda::environment(&prefix, &[self.package])?;
            found = (self.find)()?;
        }
        let environment = match found {
            Ok(environment) => environment,
            Err(why) => bail!("the {what} that was fetched does not work here: {why}"),
        };
        let path = environment.get(self.variable);
        let path = path.or_else(|| inherited(self.chosen_by?));
        println!(
            "{what}: {}",
            path.unwrap_or("the system's".into()).display()
        );
        Ok((environment, fetches))
    }
}

pub fn run() -> Result<()> {
    let mut base = Environment::default();
    backend::place_auditor(&mut base)?;
    let (with_loader, fetched_loader) = Need {
        what: "Level Zero loader",
        entry: LOADER_ENTRY,
        package: PORTABLE_LOADER_PACKAGE,
        variable: loader::VARIABLE,
        chosen_by: path_in(loader::VARIABLE).map(|_| loader::VARIABLE),
        find: &|| {
            let mut environment = base.clone();
            loader::place(&mut environment, &Search::new(None));
            let fault = loader::fault(&environment)?;
            Ok(fault.map_or(Ok(environment), |fault| Err(fault.problem().cause)))
        },
    }
    .meet()?;
    let (_, fetched_opencl) = Need {
        what: "OpenCL CPU runtime",
        entry: OPENCL_ENTRY,
        package: OPENCL_PACKAGE,
        variable: OPENCL_RUNTIMES.name,
        chosen_by: opencl::users_choice(),
        find: &|| {
            let mut environment = loader::with_bare_driver(&with_loader)?;
            environment.set("ZEPI_DRIVER", "cpu");
            Ok(match opencl::place(&mut environment, &Search::new(None))? {
                Devices::Present { .. } => Ok(environment),
                absent => Err(setup::diagnose(Driver::Cpu, &absent).1.cause),
            })
        },
    }
    .meet()?;
    let try_cuda = || {
        let mut environment = loader::with_bare_driver(&with_loader)?;
        environment.set("ZEPI_DRIVER", "cuda");
        let devices = cuda::place(&mut environment, &Search::new(None))?;
        anyhow::Ok((environment, devices))
    };
    let shows_gpu = |it: Devices| matches!(it, Devices::Present { .. }) || cuda::lacks_nvrtc(&it);
    let has_gpu = cuda::is_installed() && shows_gpu(try_cuda()?.1);
    let nvrtc = Need {
        what: "NVRTC",
        entry: NVRTC_ENTRY,
        package: NVRTC_PACKAGE,
        variable: zepi_translator::nvrtc::VARIABLE,
        chosen_by: cuda::users_choice(),
        find: &|| {
            Ok(match try_cuda()? {
                (environment, Devices::Present { .. }) => Ok(environment),
                (_, absent) => Err(setup::diagnose(Driver::Cuda, &absent).1.cause),
            })
        },
    };
    let fetched_nvrtc = has_gpu && nvrtc.meet()?.1;
    println!(
        "{}",
        match (fetched_loader || fetched_opencl || fetched_nvrtc, has_gpu) {
            (true, _) => "Done. `zepi doctor` checks the rest.",
            (false, false) => "Nothing to do: both are there and work.",
            (false, true) => "Nothing to do: all three are there and work.",
        }
    );
    Ok(())
}
