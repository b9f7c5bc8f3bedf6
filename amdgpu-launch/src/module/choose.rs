//! Choosing a bundle's object for a device.

use amdgpu_object::{Bundle, Processor, TargetId};

use crate::env;
use crate::error::{Result, error, list};

/// The target of the object that `device` would get from `bundle`, or the error that loading
/// would give. No device is opened.
pub fn object_for(bundle: &Bundle<'_>, device: TargetId) -> Result<TargetId> {
    Ok(choose(bundle, "the bundle", device)?.0)
}

/// The object that suits `device`, or an error that says how to get one.
pub(crate) fn choose<'a>(
    bundle: &'a Bundle<'_>,
    label: &str,
    device: TargetId,
) -> Result<(TargetId, &'a [u8])> {
    bundle.best_match(&device).ok_or_else(|| {
        let mut targets: Vec<_> = bundle.targets().collect();
        let mut message = format!(
            "{label} has no code for {device}; it has code for {}.",
            list(&targets)
        );
        let mut wanted = TargetId::from(device.processor());
        for target in &targets {
            if !target.covers_processor(&device) {
                continue;
            }
            if let Some(feature) = target.conflicting_feature(&device) {
                message += &format!(
                    "\n{target} needs another setting of {} than the device has.",
                    feature.name()
                );
            }
            // A bundle cannot have one processor with a feature both set and left open.
            for feature in amdgpu_object::Feature::ALL {
                if target.processor() == device.processor() && target.feature(feature).is_some() {
                    wanted = wanted.with_feature(feature, device.feature(feature));
                }
            }
        }
        let processor = device.processor();
        if !Processor::all().any(|listed| listed == processor) {
            let generic = processor.generic();
            let cure = generic.map(|generic| format!(", or add \"{generic}\" to `.targets([…])`"));
            return error!(
                NoMatchingObject,
                "{message}\n{processor} is newer than this release. Update the amdgpu crates{}",
                cure.unwrap_or_default()
            );
        }
        targets.push(wanted);
        let line = list(targets.iter().map(|target| format!("\"{target}\"")));
        let overridden = env::mention(&["HSA_OVERRIDE_GFX_VERSION"]);
        error!(
            NoMatchingObject,
            "{message}\nAdd the device's target in build.rs: .targets([{line}]){overridden}"
        )
    })
}
