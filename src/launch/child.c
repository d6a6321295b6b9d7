/*
 * The steps that set up a launched process, in order, with the reasons for that order.  The process
 * is a container's first (INIT), or one that `exec` adds to a running container (EXEC).  internal.h
 * says what each step does, and explains the terms.
 */
#include <sys/stat.h>

#include "launch/internal.h"

enum { INIT = 1, EXEC = 2, BOTH = INIT | EXEC };

struct step {
	child_step *run;
	int when;
};

/* A launch that forks twice runs these in its first process, and the rest in its second. */
static const struct step first_steps[] = {
	/* These steps need the host's privileges and the host's view of the cgroups. */
	{ enter_defaults, BOTH },
	{ enter_cgroups, BOTH },
	{ enter_privileged, BOTH },
	{ nest_copy_borrowed, INIT },
	{ rootfs_open, INIT },

	/* From here on, the process may be in a user namespace, with no privilege on the host. */
	{ enter_namespaces, BOTH },
	{ enter_time_namespace, INIT },
	{ rootfs_join, EXEC },
};

static const struct step steps[] = {
	{ enter_session, BOTH },
	{ enter_mark, EXEC },

	/* The network comes first: sysctls and sysfs belong to the current network namespace. */
	{ network_prepare, INIT },
	{ enter_names_and_sysctls, INIT },

	/*
	 * Mount before the old root is detached: in a user namespace, proc can be mounted only
	 * while another proc mount is visible.
	 */
	{ rootfs_mount, INIT },
	{ scratch_overlay, INIT },
	{ scratch_fill, INIT },
	{ writable_image, INIT },
	{ writable_directories, INIT },
	{ nest_attach_borrowed, INIT },
	{ mounts_apply, INIT },
	{ scratch_cover, INIT },
	{ dev_populate, INIT },
	{ mirrors_write, INIT },
	{ network_decoy, INIT },
	{ rootfs_hooks, INIT },
	/* From here on, the root and the process may be those of the jail and its runner. */
	{ jail_build, BOTH },
	{ dev_console, BOTH },
	{ mask_paths, INIT },
	/* The masks are the last to need the host's mounts. */
	{ rootfs_attach, INIT },
	{ rootfs_finish, INIT },
	{ rootfs_switch, INIT },

	/* LSM labels are set after the creation hooks, which must not inherit them. */
	{ confine_tuning, BOTH },
	{ confine_identity, BOTH },
	/* Close the host's descriptors before the PATH search, where they could serve as paths. */
	{ confine_descriptors, BOTH },
	{ program_find, BOTH },
	{ write_runner_spec, BOTH },

	/*
	 * Init leaves the decoy only after `start`, since an engine may configure init's network
	 * namespace until then.
	 */
	{ confine_wait_for_start, BOTH },
	{ child_start_clocks, BOTH },
	{ network_seal, INIT },
	{ confine_hooks, INIT },
	/* Limits and filters come last, so they need not allow the system calls of the set-up. */
	{ confine_filters, BOTH },
	{ reaper_fork, INIT },
	{ repeat_program, INIT },
	{ program_run, BOTH },
};

static int run_steps(struct child *c, const struct step *list, size_t count, struct error *err)
{
	for (const struct step *step = list; step < list + count; step++)
		if (step->when & (c->plan->exec ? EXEC : INIT))
			TRY(step->run(c, err));
	return 0;
}

static int run_remaining_steps(void *c)
{
	struct error err = { 0 };

	run_steps(c, steps, COUNT_OF(steps), &err); /* the last step returns only if it fails */
	child_fail(c, &err);
}

void child_main(struct child *c)
{
	struct error err = { 0 };

	umask(0);
	if (run_steps(c, first_steps, COUNT_OF(first_steps), &err) == 0) {
		if (c->first_fd < 0)
			run_remaining_steps(c);
		else
			enter_pid_namespace(c, run_remaining_steps, &err);
	}
	child_fail(c, &err);
}
