/*
 * Overlay mounts that a bundle asks for under a hardened profile such as `strict`, as for image
 * volumes.
 */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"

/*
 * Creates a detached overlay, as mount_new() does, from layers that hardening has checked.  As for
 * a bind mount, no symbolic link in a layer's path is followed, and the mount is nodev.  It is also
 * nosuid, noexec or nosymfollow if the host's mount of any layer is.
 */
int overlay_new_checked(struct arena *arena, const char *const *options, uint64_t attrs,
			struct error *err);
