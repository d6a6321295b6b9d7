/* What a copy takes from an idle sandbox itself: the changes in its overlays, and its secrets. */
#include "base/text.h"
#include "sandbox/internal.h"
#include "sandbox/sandbox.h"

sandbox_overlay_list sandbox_overlays(const struct sandbox *sandbox)
{
	const struct launch *launch = &sandbox->handle.launch;
	const int *fds = launch->overlay_fds.items;
	sandbox_overlay_list overlays = { 0 };

	LIST_EACH(mount, launch->plan->rootfs.mounts) {
		if (!mount->overlay)
			continue;
		*LIST_PUSH(launch->arena, &overlays) =
			(struct sandbox_overlay){ mount, fds[0], fds[1] };
		fds += 2;
	}
	return overlays;
}

static bool has_bind(const struct oci_config *config, const struct oci_mount *bind)
{
	LIST_EACH(mount, config->mounts)
		if (text_equal(mount->destination, bind->destination) &&
		    text_equal(mount->source, bind->source))
			return true;
	return false;
}

int sandbox_copy_overlays(struct arena *arena, const struct sandbox *original,
			  struct preparation *prep, struct error *err)
{
	sandbox_overlay_list overlays = sandbox_overlays(original);

	/* Through a writable bind, the workload can replace a source by a symbolic link. */
	LIST_EACH(mount, prep->config.mounts)
		if (oci_mount_has_option(mount, PLAN_OPTION_TYPED) &&
		    !has_bind(&original->prep.config, mount))
			return error_set(err, ESTALE,
					 "the source for %s leads to another path than at the "
					 "original's start; restore it",
					 mount->destination);
	LIST_EACH(overlay, overlays)
		*LIST_PUSH(arena, &prep->options.seeds) =
			(struct plan_seed){ overlay->mount->destination, overlay->upper_fd,
					    original->prep.first_id };
	return 0;
}

sandbox_fd_list sandbox_fds_for_copy(const struct sandbox *original)
{
	const struct launch *launch = &original->handle.launch;
	sandbox_overlay_list overlays = sandbox_overlays(original);
	sandbox_fd_list fds = { 0 };

	LIST_EACH(overlay, overlays)
		*LIST_PUSH(launch->arena, &fds) = overlay->upper_fd;
	LIST_EACH(secret, original->handle.secret_values)
		*LIST_PUSH(launch->arena, &fds) = secret->fd;
	return fds;
}
