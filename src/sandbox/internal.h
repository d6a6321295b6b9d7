/* The steps that turn a sandbox's options into a container's config. */
#pragma once

#include <sys/stat.h>

#include "base/file.h"
#include "container/container.h"
#include "launch/broker.h"
#include "prepare/prepare.h"
#include "sandbox/base.h"
#include "sandbox/options.h"
#include "storage/disk.h"

/* The name in /etc/passwd of a --user that has none. */
#define SANDBOX_UNLISTED_NAME "user"

/* base.c */

/* Locks the image of the options, and returns the descriptor.  Pulls it if it is absent. */
int sandbox_lock_image(const struct runtime *rt, const struct sandbox_options *options,
		       struct image *image, struct error *err);

/* Reads and locks the image and the snapshot that the options name. */
int sandbox_open_base(const struct runtime *rt, const struct sandbox_options *options,
		      struct sandbox_base *base, struct error *err);

/* Unlocks the image and the snapshot. */
void sandbox_close_base(struct sandbox_base *base);

/* Puts the layers of the image, and of its snapshot, in the plan's options. */
int sandbox_stack_image(const struct runtime *rt, const struct sandbox_base *base,
			struct preparation *prep, struct error *err);

/* Does the same as sandbox_read_public(), in the topmost layer that has the file. */
int sandbox_read_layered(struct arena *arena, const plan_stack *stack, const char *path,
			 const char **content, struct error *err);

/* Makes a writable directory start from its part of a snapshot that has no image. */
int sandbox_overlay_snapshot(const struct runtime *rt, const struct snapshot *snapshot, bool copy,
			     const struct profile *profile, struct plan_file *directory,
			     struct error *err);

/* disk.c */

enum disk_place {
	DISK_IN_MEMORY,
	DISK_WITH_QUOTA,
	DISK_WITH_QUOTA_IF_POSSIBLE, /* nobody asked for it, and memory is not limited */
	DISK_WITHOUT_QUOTA,
};

/* Sets the limits on disk and inodes that neither options nor profile set, and picks the place. */
void sandbox_default_disk(const struct sandbox_options *options, bool has_image,
			  struct profile *profile, enum disk_place *place);

/* Creates a disk on the host's disk, if that is its place, and puts it in the plan's options. */
void sandbox_create_disk(const struct runtime *rt, enum disk_place place, struct preparation *prep,
			 struct disk *disk);

/* env_file.c */

/* Appends the "NAME=value" and "NAME" lines of a file to `env`. */
int sandbox_parse_env_file(struct arena *arena, const struct file_text *text, string_list *env,
			   struct error *err);

/* process.c */

/* Returns the path of the sandbox's writable home. */
const char *sandbox_home_of(const struct sandbox_options *options);

/* Fills in the config's process, from the options and the image. */
int sandbox_set_process(const struct runtime *rt, const struct sandbox_options *options,
			const struct sandbox_base *base, struct preparation *prep,
			struct error *err);

/* Fills in the process of an exec in the sandbox `c`. */
int sandbox_set_exec_process(const struct container *c, const struct sandbox_exec *program,
			     struct oci_process *process, struct error *err);

/* user.c */

/*
 * Fills in `user` for "USER[:GROUP]", given the text of /etc/passwd and /etc/group.  *listed_as is
 * the user's name there, or NULL.
 */
int sandbox_find_user(struct arena *arena, const char *text, const char *passwd, const char *groups,
		      struct oci_user *user, const char **listed_as, struct error *err);

/* configure.c */

/* The directories that a sandbox can write to, in the order of its launch's scratch_fds. */
extern const struct plan_file sandbox_writable[2];

/* Fills in the profile, config and plan options, and says where the disk is to be. */
int sandbox_configure(const struct runtime *rt, const struct sandbox_options *options,
		      const struct sandbox_base *base, struct preparation *prep,
		      enum disk_place *place, struct error *err);

/* host_paths.c */

/* Lists the host's paths that a sandbox with no image is shown, where they exist. */
int sandbox_list_host(const struct runtime *rt, string_list *paths, struct error *err);

/* Fills `names`, which must be empty, with the entries of the host's /etc. */
int sandbox_list_etc(const struct runtime *rt, string_list *names, struct error *err);

/* Covers each known file in the host's /usr that may hold a password. */
int sandbox_cover_secrets(struct arena *arena, struct preparation *prep, struct error *err);

/* mount_points.c */

/* Calls file_list_dir(), unless the directory is closed to the sandbox's user. */
int sandbox_list_public(struct arena *arena, const char *path, string_list *names,
			struct error *err);

/*
 * Changes the root so that a directory or file can be mounted at *path, and removes what that would
 * hide.  Resolves the root's own symbolic links above *path.  Sets *inside to the bind that has the
 * mount point, valid until the next change of the mounts, or to NULL if there is none.
 */
int sandbox_make_place(struct arena *arena, const char **path, bool directory,
		       struct preparation *prep, const struct oci_mount **inside,
		       struct error *err);

/* Mounts a file with `content` on `path`, which is inside a bind. */
void sandbox_cover_file(struct arena *arena, const char *path, const char *content,
			struct preparation *prep);

/* Returns the absolute path that the symbolic link at `link` names with `target`. */
const char *sandbox_link_target(struct arena *arena, const char *link, const char *target);

/* owners.c */

/* Gives `mount` the id maps with which the owner of its source is the sandbox's user. */
void sandbox_map_owner(const struct runtime *rt, const struct stat *source, bool writable,
		       struct preparation *prep, struct oci_mount *mount);

/* set_id.c */

/* Adds the seccomp filter that refuses set-id modes and file capabilities. */
void sandbox_forbid_set_id(struct arena *arena, struct preparation *prep);

/* view.c */

/* Reads a file below root_fd.  One that is missing, or not for every user to read, gives "". */
int sandbox_read_public(struct arena *arena, int root_fd, const char *path, const char **content,
			struct error *err);

/*
 * Gives the text of "/etc/passwd" or "/etc/group" in a sandbox with no image.  `rootfs` may be
 * NULL.
 */
int sandbox_view_names(struct arena *arena, const char *rootfs, const char *path,
		       const char **content, struct error *err);

/* Adds the files that the runtime supplies to an OCI image. */
void sandbox_view_image(struct arena *arena, struct preparation *prep);

/* Fills the root with read-only binds of the host's paths, and with an /etc of its own. */
int sandbox_view_host(const struct runtime *rt, const struct sandbox_options *options,
		      struct preparation *prep, struct error *err);

/* Fills the root with binds of what is in an image, and adds the sandbox's user and hostname. */
int sandbox_view_rootfs(const struct runtime *rt, const char *rootfs, struct preparation *prep,
			struct error *err);

/* binds.c */

/* Adds the mounts of --bind, --ro-bind and --overlay. */
int sandbox_bind(const struct runtime *rt, const struct sandbox_options *options,
		 struct preparation *prep, struct error *err);

/* copy.c */

/* Makes the overlays start with the changes of the original's.  Fails if the binds differ. */
int sandbox_copy_overlays(struct arena *arena, const struct sandbox *original,
			  struct preparation *prep, struct error *err);

/* cpus.c */

/*
 * Pins the sandbox to its limit of CPUs, rounded up, and chooses those that the fewest other
 * sandboxes have.  Stores in *claims_fd a descriptor that keeps them claimed while it is open.
 * Call it after sandbox_digest(), since the choice differs from run to run.
 */
int sandbox_pin_cpus(const struct runtime *rt, const struct sandbox_options *options,
		     struct preparation *prep, int *claims_fd, struct error *err);

/* Pins a running sandbox, which sandbox_pin_cpus() has left unpinned because of `pins_late`. */
int sandbox_pin_running(const struct runtime *rt, const struct profile *profile,
			const struct cgroup *cgroup, int *claims_fd, struct error *err);

/* secrets.c */

/*
 * Appends the values of the secrets in `rules` to `values`, erases them from `rules`, and hides
 * those in the environment from child processes.  A secret that comes with no value gets the one
 * in `earlier`, which may be NULL.  Failing that it is passed over, and refused later.
 */
int sandbox_take_secrets(struct arena *arena, const struct sandbox_network *rules,
			 const secret_values *earlier, secret_values *values, struct error *err);

/* Adds copies of the secrets in `rules`, without their values, to a profile's rules. */
int sandbox_add_secrets(struct arena *arena, const struct sandbox_network *rules,
			struct egress *egress, struct error *err);

/* Returns the CPUs that a pinned sandbox's init has at present, such as "2-3", or NULL. */
const char *sandbox_current_cpus(struct arena *arena, pid_t init_pid);

/* deterministic.c */

/* Fixes the addresses, hash seeds, time zone and rlimits, for --deterministic. */
int sandbox_make_deterministic(struct arena *arena, struct preparation *prep, struct error *err);

/* Returns a "sha256:..." digest, which is equal for runs that are configured alike. */
const char *sandbox_digest(struct arena *arena, const struct sandbox_base *base,
			   const struct preparation *prep);

/* network.c */

/* Adds copies of `rules` to a profile's rules, and checks the result. */
int sandbox_add_rules(struct arena *arena, const struct sandbox_network *rules,
		      struct egress *egress, struct error *err);
