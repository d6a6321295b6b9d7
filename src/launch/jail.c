/*
 * Builds the jail: the container around gVisor, QEMU or wasmer, and around the runner, which is our
 * program that starts them.  The workload's root is mounted at JAIL_WORKLOAD_ROOT in a new root,
 * where the runner starts.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/inroot.h"
#include "launch/internal.h"

/*
 * Looks for the program in the workload's root, so a missing program fails as it does with no jail.
 */
static int find_workload_program(struct child *c, int workload_fd, struct error *err)
{
	AUTO_FD int root_fd = open("/", O_PATH | O_CLOEXEC);
	AUTO_FD int cwd_fd = open(".", O_PATH | O_CLOEXEC);
	AUTO_FD int workload_cwd_fd = inroot_open(workload_fd, c->plan->process.cwd, O_PATH, err);

	TRY(rootfs_chroot(workload_fd, err));
	if (workload_cwd_fd < 0 || fchdir(workload_cwd_fd) < 0)
		return error_set(err, ENOENT, "chdir to cwd (\"%s\"): it is not a directory there",
				 c->plan->process.cwd);
	TRY(program_find(c, err));
	TRY(rootfs_chroot(root_fd, err));
	return fchdir(cwd_fd) < 0 ? error_sys(err, "return from the container's root") : 0;
}

/*
 * Switches c->plan to the jail's plan, and appends the runner's arguments: a placeholder for the
 * runner spec's descriptor (see write_runner_spec()), the program's path, and HOME.
 */
static int switch_to_jail_plan(struct child *c, int workload_fd, struct error *err)
{
	struct plan *jail = arena_copy(c->arena, c->plan->jail, sizeof *jail);
	const char *home = "HOME=/";

	c->program = c->plan->process.args.items[0];
	if (c->plan->finds_program)
		TRY(find_workload_program(c, workload_fd, err));
	LIST_EACH(entry, c->env)
		if (text_starts(*entry, "HOME="))
			home = *entry;

	*LIST_PUSH(c->arena, &jail->process.args) = "";
	*LIST_PUSH(c->arena, &jail->process.args) = c->program;
	*LIST_PUSH(c->arena, &jail->process.args) = home;
	c->plan = jail;
	return 0;
}

static int join_jail(struct child *c, struct error *err)
{
	AUTO_FD int workload_fd = inroot_open(c->root_fd, JAIL_WORKLOAD_ROOT, O_PATH, err);
	return workload_fd < 0 ? workload_fd : switch_to_jail_plan(c, workload_fd, err);
}

int jail_build(struct child *c, struct error *err)
{
	if (!c->plan->jail)
		return 0;
	if (c->plan->exec)
		return join_jail(c, err);

	LIST_EACH(path, c->plan->rootfs.mount_points) {
		AUTO_FD int fd = inroot_make(c->root_fd, *path, S_IFDIR | 0755, err);
		TRY(fd);
	}
	TRY(rootfs_finish(c, err));
	c->late_readonly.count = 0;
	AUTO_FD int built_fd = fd_take(&c->root_fd);
	AUTO_FD int workload_fd = mount_clone(built_fd, true /* recursive */, err);
	TRY(workload_fd);
	TRY(switch_to_jail_plan(c, built_fd, err));

	TRY(c->root_fd = scratch_disk(c, err));
	TRY(mount_attach(c->root_fd, built_fd, err));
	TRY(scratch_fill(c, err));
	TRY(mounts_apply(c, err));
	TRY(dev_populate(c, err));
	AUTO_FD int place_fd = inroot_make(c->root_fd, JAIL_WORKLOAD_ROOT, S_IFDIR | 0755, err);
	return place_fd < 0 ? place_fd : mount_attach(workload_fd, place_fd, err);
}

int write_runner_spec(struct child *c, struct error *err)
{
	const char *spec = c->launch->plan->runner_spec;
	if (!spec)
		return 0;

	/* No MFD_CLOEXEC: the runner inherits the descriptor. */
	int fd = memfd_create("runner-spec", 0);
	if (fd < 0 || file_write_all(fd, spec, strlen(spec)) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return error_sys(err, "write the runner spec");
	/* Fill in the placeholder that switch_to_jail_plan() left in the arguments. */
	c->plan->process.args.items[2] = arena_printf(c->arena, "%d", fd);
	return 0;
}
