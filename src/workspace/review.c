/* The calls diff and apply.  The program sbx-review does their work: see protocol/review.h. */
#include "protocol/review.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/poll.h"
#include "base/text.h"
#include "kernel/process.h"
#include "storage/disk.h"
#include "workspace/internal.h"

enum { PATCH_CHUNK_BYTES = 1 << 16 };

/* A run of sbx-review. */
struct helper {
	struct review_request request;
	LIST(int) overlay_fds; /* the sandbox's, in the order in which sbx-review takes them */
	int socket_fd, pidfd;
};

/* Closing the socket makes sbx-review stop after the file that it is writing. */
static void close_helper(struct helper *helper)
{
	fd_drop(&helper->socket_fd);
	if (helper->pidfd >= 0)
		process_reap(helper->pidfd, &(struct error){ 0 });
	fd_drop(&helper->pidfd);
}

#define AUTO_HELPER(name, action)                                                      \
	__attribute__((cleanup(close_helper))) struct helper name = { { action },      \
								      .socket_fd = -1, \
								      .pidfd = -1 }

static struct review_overlay describe_overlay(const struct workspace *w,
					      const struct plan_mount *mount)
{
	struct review_overlay overlay = { mount->source, mount->destination,
					  .trusted_marks =
						  mount->from_host && !namespace_in_user() };
	const struct plan_rootfs *rootfs = &w->sandbox.prep.plan.rootfs;
	string_list paths = { 0 };

	for (const struct plan_mount *later = mount + 1;
	     later < rootfs->mounts.items + rootfs->mounts.count; later++)
		*LIST_PUSH(w->rt->arena, &paths) = later->destination;
	LIST_EACH(file, rootfs->files)
		if (file->bind_over)
			*LIST_PUSH(w->rt->arena, &paths) = file->bind_over;
	LIST_EACH(path, paths)
		if (path_within(*path, mount->destination) &&
		    !text_equal(*path, mount->destination))
			*LIST_PUSH(w->rt->arena, &overlay.mount_points) =
				*path + strlen(mount->destination) + 1;
	return overlay;
}

/* Makes each overlay's paths relative to the nearest directory that holds all the overlays. */
static void set_prefixes(struct arena *arena, struct review_request *request)
{
	const char *common = request->overlays.items[0].destination;

	LIST_EACH(overlay, request->overlays)
		while (!path_within(overlay->destination, common))
			common = path_clean(arena, path_from(arena, common, ".."));
	LIST_EACH(overlay, request->overlays) {
		const char *rest = overlay->destination + strlen(common);

		if (*rest)
			overlay->prefix = arena_printf(arena, "%s/", rest + (*rest == '/'));
	}
}

/* Adds each --overlay to the request, or only the one at `destination` if that is not NULL. */
static void add_overlays(const struct workspace *w, const char *destination, struct helper *helper)
{
	struct arena *arena = w->rt->arena;
	sandbox_overlay_list overlays = sandbox_overlays(&w->sandbox);

	LIST_EACH(overlay, overlays) {
		/* The directories of --rootfs are overlays too, but were not typed as binds. */
		if (!overlay->mount->no_follow ||
		    (destination && !text_equal(destination, overlay->mount->destination)))
			continue;
		*LIST_PUSH(arena, &helper->request.overlays) = describe_overlay(w, overlay->mount);
		*LIST_PUSH(arena, &helper->overlay_fds) = overlay->upper_fd;
		*LIST_PUSH(arena, &helper->overlay_fds) = overlay->mount_fd;
	}
}

static int start_helper(struct arena *arena, struct helper *helper, int baseline_fd, int patch_fd,
			struct error *err)
{
	TRY(helper->socket_fd = review_start(arena, "sbx-review", -1, &helper->pidfd, err));

	struct channel channel = CHANNEL(helper->socket_fd);
	TRY(message_send_object(channel, MESSAGE_REVIEW, &review_request_schema, &helper->request,
				err));
	TRY(message_send(channel, MESSAGE_PROCEED, 0, baseline_fd, err));
	if (patch_fd >= 0)
		TRY(message_send(channel, MESSAGE_PROCEED, 0, patch_fd, err));
	LIST_EACH(fd, helper->overlay_fds)
		TRY(message_send(channel, MESSAGE_PROCEED, 0, *fd, err));
	return 0;
}

/* Returns the next message of sbx-review's: 1 for a remark, and 0 when it has succeeded. */
static int receive(const struct helper *helper, struct message *message, struct error *err)
{
	TRY(message_receive(CHANNEL(helper->socket_fd), message, err));
	if (message->type == MESSAGE_END)
		return error_set(err, ECHILD, "sbx-review was killed; try again");
	return message->type == MESSAGE_REMARK;
}

int review_record(const struct workspace *w, struct error *err)
{
	AUTO_HELPER(helper, REVIEW_RECORD);
	AUTO_MESSAGE(message);
	struct stat st;

	add_overlays(w, NULL, &helper);
	if (!helper.request.overlays.count)
		return 0;
	AUTO_FD int fd = openat(w->dir_fd, BASELINE_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0)
		return error_sys(err, "record the state of the host's files");

	const struct workspace_copy *copy = w->config.copy;
	if (copy && (fstat(copy->baseline_fd, &st) < 0 ||
		     file_copy_sparse(copy->baseline_fd, fd, st.st_size) < 0))
		return error_sys(err, "copy the state of the host's files");
	if (copy)
		return 0;
	TRY(start_helper(w->rt->arena, &helper, fd, -1 /* patch_fd */, err));
	return receive(&helper, &message, err) < 0 ? error_wrap(err, "--overlay") : 0;
}

int review_send_remark(struct call *call, const char *reason, const char *path, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 }; /* not the call's, since there may be millions */
	struct json_writer *out = json_begin(JSON_COMPACT);

	json_open_object(out, NULL);
	json_put_string(out, "event", reason ? "left_out" : "conflict");
	json_put_string(out, "path", path);
	if (reason)
		json_put_string(out, "reason", reason);
	json_close_object(out);

	const char *text = json_finish(out, &arena);
	return frame_write(call->fd, MESSAGE_NOTICE, 0, text, strlen(text), err);
}

static int forward_remarks(struct call *call, const struct helper *helper, struct error *err)
{
	static const struct named_value reasons[] = {
		{ "protected", REMARK_PROTECTED },   { "special", REMARK_SPECIAL },
		{ "too_deep", REMARK_TOO_DEEP },     { "too_sparse", REMARK_TOO_SPARSE },
		{ "unreadable", REMARK_UNREADABLE }, { "mount", REMARK_MOUNT },
		{ "not_empty", REMARK_NOT_EMPTY },   { 0 },
	};

	for (;;) {
		AUTO_ARENA struct arena arena = { 0 };
		AUTO_MESSAGE(message);
		struct file_text path;

		int more = receive(helper, &message, err);
		if (more <= 0)
			return more;
		TRY(message_body(&arena, &message, &path, err));
		TRY(review_send_remark(call, named_value_name(reasons, (uint32_t)message.value),
				       path.data, err));
	}
}

static int read_arguments(struct call *call, struct helper *helper, struct error *err)
{
	const struct call_args *args = &call->args;
	const struct workspace *w = call->workspace;

	add_overlays(w, args->path ? path_clean(&call->arena, args->path) : NULL, helper);
	if (!helper->request.overlays.count)
		return error_set(err, ENOENT,
				 "the workspace \"%s\" has no overlay%s%.200s; start one with "
				 "--overlay SRC:DST",
				 w->config.name, args->path ? " at " : "", args->path ?: "");
	set_prefixes(&call->arena, &helper->request);
	helper->request.excluded = args->exclude;
	helper->request.include_protected = args->include_protected;
	helper->request.force = args->force;
	return 0;
}

/* Runs sbx-review on the frozen workspace.  Stores in *lock_fd what freeze_begin() returns. */
static int run_frozen(struct call *call, struct helper *helper, int patch_fd, int *lock_fd,
		      struct error *err)
{
	TRY(*lock_fd = freeze_begin(call, err));
	/* EPIPE: sbx-review has failed already, and its error comes below. */
	if (start_helper(&call->arena, helper, *lock_fd, patch_fd, err) < 0 && err->code != EPIPE)
		return -err->code;

	/* sbx-review sends nothing until its work is done. */
	struct pollfd fds[] = { { helper->socket_fd, POLLIN }, { call->fd, 0 } };
	if (poll_until(fds, COUNT_OF(fds), 0) < 0 || fds[1].revents)
		return error_set(err, ECANCELED, "the call was cancelled");
	TRY(freeze_end(call, err));

	/* A client of `serve` gets one patch at a time, so that it cannot fill the host's disk. */
	if (!call->workspace->config.owner)
		flock(*lock_fd, LOCK_UN);
	return forward_remarks(call, helper, err);
}

static int send_patch(const struct call *call, int patch_fd, struct error *err)
{
	static char chunk[PATCH_CHUNK_BYTES];
	ssize_t got;

	for (off_t at = 0; (got = pread(patch_fd, chunk, sizeof chunk, at)) > 0; at += got)
		TRY(frame_write(call->fd, MESSAGE_DATA, STDOUT_FILENO, chunk, (size_t)got, err));
	return got < 0 ? error_sys(err, "read the patch") : 0;
}

/* The patch goes to a file first, so that a slow reader does not keep the workspace frozen. */
int review_diff(struct call *call, struct error *err)
{
	const struct runtime *rt = call->workspace->rt;
	AUTO_FD int lock_fd = -1;
	AUTO_HELPER(helper, REVIEW_DIFF);

	TRY(read_arguments(call, &helper, err));
	AUTO_FD int patch_fd = disk_create_file(disk_dir(&call->arena, rt->rootless), err);
	TRY(patch_fd);
	TRY(run_frozen(call, &helper, patch_fd, &lock_fd, err));
	TRY(send_patch(call, patch_fd, err));
	return call_succeed(call, err);
}

int review_apply(struct call *call, struct error *err)
{
	AUTO_FD int lock_fd = -1;
	AUTO_HELPER(helper, REVIEW_APPLY);

	TRY(read_arguments(call, &helper, err));
	TRY(run_frozen(call, &helper, -1 /* patch_fd */, &lock_fd, err));
	return call_succeed(call, err);
}
