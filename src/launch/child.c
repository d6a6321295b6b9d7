/* The order of set-up, and the reasons for it. */
#include <sys/stat.h>
#include <unistd.h>

#include "launch/internal.h"

enum { INIT = 1, EXEC = 2, BOTH = INIT | EXEC };

static const struct step {
	child_step *run;
	int when;
} steps[] = {
	/* While we still have the host's privileges and its view of the cgroups. */
	{ enter_cgroups, BOTH },
	{ enter_privileged, BOTH },
	{ rootfs_open, INIT },

	{ enter_namespaces, BOTH },
	{ rootfs_join, EXEC },
	{ enter_pid_namespace, BOTH },

	/* Sysctls and sysfs belong to the network namespace that is current, the sealed one. */
	{ network_prepare, INIT },
	{ enter_names, INIT },

	/* Before the old root goes: in a user namespace, proc mounts only while one is visible. */
	{ rootfs_mount, INIT },
	{ scratch_overlay, INIT },
	{ scratch_fill, INIT },
	{ mounts_apply, INIT },
	{ scratch_cover, INIT },
	{ dev_populate, INIT },
	{ mirrors_write, INIT },
	{ network_decoy, INIT },
	{ rootfs_hooks, INIT },
	/* From here on, the root and the process may be a runner's. */
	{ jail_build, BOTH },
	{ dev_console, BOTH },
	{ mask_paths, INIT },
	{ rootfs_finish, INIT },
	{ rootfs_switch, INIT },

	/* Labels follow the creation hooks, which must not inherit them. */
	{ confine_tuning, BOTH },
	{ confine_identity, BOTH },
	/* A descriptor of the host's could serve as a path, so none is left for the search. */
	{ confine_descriptors, BOTH },
	{ program_find, BOTH },
	{ write_runner_spec, BOTH },

	/* An engine wires the network between `create` and `start`, so we leave it only then. */
	{ confine_wait_for_start, BOTH },
	{ report_start, BOTH },
	{ network_seal, INIT },
	{ confine_hooks, INIT },
	/* Last, so that a bundle's limits and filter need not allow for our own calls. */
	{ confine_filters, BOTH },
	{ reaper_fork, INIT },
	{ program_run, BOTH },
};

void child_main(struct child *c)
{
	struct error err = { 0 };

	umask(0);
	ARRAY_EACH(step, steps)
		if (step->when & (c->plan->exec ? EXEC : INIT) && step->run(c, &err) < 0)
			break;

	message_send_error(CHANNEL(c->first_fd >= 0 ? c->first_fd : c->channel_fd), &err);
	_exit(err.kind == ERROR_CANNOT_EXECUTE && err.code == ENOENT ? 127 : 126);
}
