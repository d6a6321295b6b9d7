#include "sandbox/sandbox.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/number.h"
#include "base/path.h"
#include "cgroup/stats.h"
#include "kernel/inroot.h"
#include "sandbox/internal.h"
#include "storage/snapshot.h"

/* Unasked, a snapshot is copied only up to this size, and this share of the memory limit. */
enum { MAX_COPIED_BYTES = 16 << 20, MAX_COPIED_SHARE = 8 };

/* Files up to this share of the disk limit fit unless the disk is nearly full anyway. */
enum { MAX_UNWATCHED_SHARE = 16 };

/*
 * Decides how the sandbox gets the snapshot.  Without root, an overlay cannot rename the snapshot's
 * directories, so a copy is better as long as it is cheap.  An overlay is watched only if it has
 * large files, because closing an inotify instance takes milliseconds.
 */
static int plan_snapshot(const struct runtime *rt, bool copy, const char *data_dir,
			 struct preparation *prep, struct error *err)
{
	uint64_t memory = profile_limit(&prep->profile, LIMIT_MEMORY, 0) ?: UINT64_MAX;
	uint64_t disk = profile_limit(&prep->profile, LIMIT_DISK, 0) ?: UINT64_MAX;
	struct snapshot snapshot = { 0 };

	TRY(snapshot_describe(rt->arena, data_dir, &snapshot, err));
	if (copy && snapshot.bytes >= memory)
		return error_set(err, ENOMEM,
				 "--copy: the snapshot's %s do not fit in the memory limit; "
				 "raise --memory",
				 number_size_text(rt->arena, snapshot.bytes));

	bool cheap = snapshot.bytes <= MIN(MAX_COPIED_BYTES, memory / MAX_COPIED_SHARE);
	LIST_EACH(file, prep->options.files) {
		file->copied = file->overlay_of && (copy || (rt->rootless && cheap));
		file->watched = (snapshot.largest ?: snapshot.bytes) > disk / MAX_UNWATCHED_SHARE;
	}
	return 0;
}

int sandbox_create(const struct runtime *rt, const struct sandbox_options *options,
		   struct sandbox *sandbox, struct error *err)
{
	struct container_handle *h = &sandbox->handle;
	const char *snapshot = NULL;
	uint64_t name;

	if (options->copy && !options->from)
		return error_set(err, EINVAL, "--copy needs --from");
	if (options->from)
		TRY(sandbox->snapshot_fd =
			    snapshot_lock(rt->arena, snapshot_dir(rt->arena, rt->rootless),
					  options->from, &snapshot, err));
	TRY(sandbox_configure(rt, options, snapshot, &sandbox->prep, err));
	if (snapshot)
		TRY(plan_snapshot(rt, options->copy, snapshot, &sandbox->prep, err));
	if (getrandom(&name, sizeof name, GRND_INSECURE) < 0)
		return error_sys(err, "name the sandbox");
	sandbox->id = arena_printf(rt->arena, "sandbox-%016" PRIx64, name);
	if (!options->no_digest)
		sandbox->digest = sandbox_digest(rt->arena, &sandbox->prep);
	TRY(sandbox_pin_cpus(rt, options->deterministic, &sandbox->prep, &sandbox->cpus_fd, err));

	h->prep = &sandbox->prep;
	h->digest = sandbox->digest;
	h->attachment = (struct attachment){
		.relay_signals = options->relay_signals,
		.input_fd = options->input_fd,
		.capture_fds = options->capture_fds,
		.extra_fd = options->extra_fd,
	};
	/* The sandbox could not reopen the caller's file by name, or else could change its mode. */
	if (!options->capture_fds && !profile_limit(&sandbox->prep.profile, LIMIT_OUTPUT, 0) &&
	    (output_is_file(STDOUT_FILENO) || output_is_file(STDERR_FILENO)))
		h->attachment.pipes_files = sandbox->prep.options.monitored = true;
	return handle_create(h, rt, sandbox->id, err);
}

int sandbox_start(struct sandbox *sandbox, struct error *err)
{
	TRY(handle_start(&sandbox->handle, err));
	sandbox->started = true;
	return 0;
}

int sandbox_exec(struct sandbox *sandbox, const struct sandbox_exec *program,
		 struct exec_handle *exec, struct error *err)
{
	AUTO_CONTAINER struct container c = CONTAINER_INIT;

	/*
	 * Before the start this process holds the container's lock, so opening it would deadlock.
	 */
	if (!sandbox->started)
		return error_set(err, EINVAL, "cannot exec in a sandbox that has not been started");
	TRY(container_open(sandbox->handle.container.rt, sandbox->id, CONTAINER_CHANGE, &c, err));

	struct exec_request request = {
		.process = *c.record.config.process,
		.attachment = { .input_fd = program->input_fd,
				.capture_fds = program->capture_fds },
		.limits = program->limits,
		.wants_result = true,
	};
	request.process.args = program->args;
	request.process.terminal = false;
	return exec_start(&c, &request, exec, err);
}

int sandbox_poll_fd(const struct sandbox *sandbox)
{
	return handle_poll_fd(&sandbox->handle);
}

int sandbox_wait(struct sandbox *sandbox, struct outcome *outcome, struct error *err)
{
	return handle_wait(&sandbox->handle, outcome, err);
}

int sandbox_destroy(struct sandbox *sandbox, struct error *err)
{
	return handle_destroy(&sandbox->handle, err);
}

string_list sandbox_left_out(const struct sandbox *sandbox)
{
	struct arena *arena = sandbox->handle.container.rt->arena;
	string_list paths = { 0 };

	LIST_EACH(mount, sandbox->prep.config.mounts)
		ARRAY_EACH(place, sandbox_writable)
			if (oci_mount_is_bind(mount) &&
			    path_within(mount->destination, place->path))
				*LIST_PUSH(arena, &paths) = mount->destination;
	return paths;
}

/* Removes the mount point of a bound file, which a snapshot would show as that file, but empty. */
static void remove_mount_point(struct arena *arena, const struct snapshot_part *part,
			       const char *destination)
{
	char *parent = arena_printf(arena, ".%s", destination + strlen(part->path));
	char *name = strrchr(parent, '/');
	struct stat st;

	if (!name)
		return;
	*name++ = '\0';
	AUTO_FD int fd = open_resolved(part->fd, parent, O_PATH | O_DIRECTORY,
				       RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
	if (fd >= 0 && fstatat(fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(st.st_mode) &&
	    !st.st_size)
		unlinkat(fd, name, 0);
}

int sandbox_save(const struct sandbox *sandbox, const char *name, struct error *err)
{
	const struct runtime *rt = sandbox->handle.container.rt;
	struct snapshot_part parts[COUNT_OF(sandbox_writable)];

	for (size_t i = 0; i < COUNT_OF(parts); i++)
		parts[i] = (struct snapshot_part){ sandbox_writable[i].path,
						   sandbox->handle.launch.scratch_fds[i] };

	string_list left_out = sandbox_left_out(sandbox);
	LIST_EACH(path, left_out)
		ARRAY_EACH(part, parts)
			if (path_within(*path, part->path))
				remove_mount_point(rt->arena, part, *path);
	return snapshot_save(rt->arena, snapshot_dir(rt->arena, rt->rootless), name, parts,
			     COUNT_OF(parts), err);
}

void sandbox_close(struct sandbox *sandbox)
{
	sandbox_destroy(sandbox, &(struct error){ 0 });
	handle_close(&sandbox->handle);
	prepare_close(&sandbox->prep);
	fd_drop(&sandbox->cpus_fd);
	fd_drop(&sandbox->snapshot_fd); /* last: the writable directories overlay it */
}

int sandbox_hold_run(struct sandbox *sandbox, struct error *err)
{
	return handle_hold_run(&sandbox->handle, err);
}

int sandbox_begin_run(struct sandbox *sandbox, uint64_t timeout_ms, struct error *err)
{
	return handle_begin_run(&sandbox->handle, timeout_ms, err);
}

int sandbox_limit_memory(struct sandbox *sandbox, uint64_t bytes, struct error *err)
{
	struct oci_resources asked = { .memory.limit = { true, (int64_t)bytes } };
	const struct cgroup *cgroup = &sandbox->handle.container.record.cgroup;

	/* Check usage first: a limit below it gives EBUSY on cgroup v1, but an OOM kill on v2. */
	uint64_t cache = cgroup_stat(cgroup, CGROUP_MEMORY_CACHE);
	if (cgroup_stat(cgroup, CGROUP_MEMORY_USAGE) > bytes + cache)
		return error_set(err, EBUSY, "the interpreter and its preloads take more already");
	return handle_update(&sandbox->handle, &asked, err);
}

int sandbox_home_fd(const struct sandbox *sandbox)
{
	return sandbox->handle.launch.scratch_fds[0];
}
