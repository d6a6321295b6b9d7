/* What the files of this folder share: the launched process's view of itself, and its steps. */
#pragma once

#include "launch/launch.h"
#include "protocol/channel.h"
#include "protocol/notice.h"

struct child {
	const struct launch *launch;
	const struct plan *plan;
	struct arena *arena;
	int channel_fd;
	int entry_fd;   /* the channel of the process that only enters namespaces, or -1 */
	int proc_fd;    /* trusted; -1 if the plan writes nothing there */
	int root_fd;    /* of the container */
	int netlink_fd; /* in the container's network namespace */
	int sealed_fd;  /* that namespace, while we wait in another */
	uint64_t sealed_network;
	LIST(int) unsealed; /* mounts that turn read-only last */
	const char *program;
	string_list env;
	bool cannot_run;
};

typedef int child_step(struct child *c, struct error *err);

/* Runs the steps below in order.  Ends in the container's program, or reports why not. */
_Noreturn void child_main(struct child *c);

/* enter.c */
child_step enter_cgroups, enter_privileged, enter_namespaces, enter_pid_namespace, enter_names;

/* network.c */
child_step network_prepare, network_decoy, network_seal;

/* rootfs.c, scratch.c */
child_step scratch_fill, scratch_cover, scratch_overlay;
child_step rootfs_open, rootfs_mount, rootfs_hooks, rootfs_seal, rootfs_switch, rootfs_join;

/* mounts.c, dev.c, mask.c, mirrors.c */
child_step mounts_apply, dev_populate, dev_console, mask_paths, mirrors_write;

/* jail.c.  At the process level these do nothing. */
child_step jail_build, write_runner_spec;

/* confine.c */
child_step confine_tuning, confine_identity, confine_descriptors, confine_gate, confine_hooks;
child_step confine_filters;

/* notices.c.  Without a monitor these do nothing. */
child_step notices_start;
int notices_send(const struct child *c, struct notice notice, int passed_fd, struct error *err);

/* program.c, reaper.c */
child_step program_find, program_run, reaper_fork;

/* The entries of `mounts` count up from 0, the root is -1, and the layers count down from -2. */
enum { MOUNT_ROOT = -1, MOUNT_FIRST_LAYER = -2 };
const struct plan_mount *mounts_by_number(const struct plan_rootfs *rootfs, int number);

/* As launch_copy_source(), here or through the runtime. */
int mounts_get_source(const struct child *c, int number, struct error *err);

/* The tmpfs of a scratch root or an overlay. */
int scratch_disk(const struct child *c, struct error *err);

/* Runs hooks here, inside the container. */
int hooks_run_inside(const struct child *c, const struct plan_hooks *hooks, enum oci_status status,
		     int (*confine)(const void *context, struct error *err), struct error *err);

/* A mount on top of the root would go unseen. */
bool rootfs_is_root(const struct child *c, int fd);

/* Once the root is switched: a file's text, or NULL unless it is regular and 1 B to 16 MiB. */
char *rootfs_read(const struct child *c, const char *path);

/* As launch_hooks(), but killed when init ends, so that `delete --force` gets the lock. */
int hooks_run_beside(const struct plan_hooks *hooks, const struct oci_state *state,
		     const int *init_pidfd, struct error *err);
