//! Carries a file's extended attributes over to the file that replaces it.

use std::fs::File;

use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fsetxattr};

/// Linux has no longer list of names, and no longer value.
const MAX_BYTES: usize = 64 << 10;
/// These vouch for the old content, or give rights to it. The system drops them on any write.
const NOT_CARRIED: [&[u8]; 3] = [b"security.capability", b"security.ima", b"security.evm"];

/// Copies each attribute that can be copied. Many file systems have none.
pub(crate) fn copy(old: &File, new: &File) {
    let mut names = vec![0_u8; MAX_BYTES];
    let mut value = vec![0_u8; MAX_BYTES];
    let names_length = flistxattr(old, &mut names[..]).unwrap_or(0);
    let names = names[..names_length].split(|&byte| byte == 0);
    for name in names.filter(|name| !name.is_empty()) {
        if !NOT_CARRIED.contains(&name)
            && let Ok(length) = fgetxattr(old, name, &mut value[..])
        {
            let _ = fsetxattr(new, name, &value[..length], XattrFlags::empty());
        }
    }
}
