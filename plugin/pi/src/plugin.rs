//! PI's entry points that initialise and tear down the plugin, and return the last error.

use crate::prelude::*;

/// The PI version (15.47), followed by the plugin's own version (1).
const VERSION: &CStr = c"15.47.1";

#[entry(piPluginInit)]
unsafe fn init(plugin: *mut pi_plugin) -> Result<()> {
    // SAFETY: the caller passes null or its own structure.
    let plugin =
        unsafe { plugin.as_mut() }.ok_or_else(|| error!(InvalidValue, "plugin is null"))?;
    let theirs: Vec<u8> = plugin
        .PiVersion
        .iter()
        .map(|c| *c as u8)
        .take_while(|c| *c != 0)
        .collect();
    let theirs = String::from_utf8_lossy(&theirs);
    // Other PI versions order the function table differently.
    ensure!(
        theirs.split('.').take(2).eq(["15", "47"]),
        InvalidOperation,
        "the runtime speaks PI {theirs:?}, but this plugin only 15.47"
    );

    plugin.PluginVersion.fill(0);
    plugin
        .PluginVersion
        .iter_mut()
        .zip(VERSION.to_bytes())
        .for_each(|(to, from)| *to = *from as c_char);
    plugin.PiFunctionTable = crate::table::table();
    initialise();
    Ok(())
}

/// PI's header says that the parameter is unused, but libsycl passes the address of a flag. Once
/// that flag is set, libsycl makes no more calls.
#[entry(piTearDown)]
unsafe fn end(torn_down: *mut c_void) -> Result<()> {
    tear_down();
    if !torn_down.is_null() {
        // SAFETY: the caller passes null or its flag.
        unsafe { torn_down.cast::<bool>().write(true) };
    }
    Ok(())
}

/// This is not an `#[entry]`, because it returns the status of the last error and not its own.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn piPluginGetLastError(message: *mut *mut c_char) -> pi_result {
    let answer = || {
        if message.is_null() {
            return PI_ERROR_INVALID_VALUE;
        }
        let (status, text) = last_error::<Abi>();
        // SAFETY: `message` is not null, so it points to the caller's output.
        unsafe { message.write(text.cast_mut()) };
        status
    };
    logged::<Abi>("piPluginGetLastError", &answer, &|_| {
        vec![format!("message = {message:?}")]
    })
}
