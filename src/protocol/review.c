#include "protocol/review.h"

#include <unistd.h>

#include "base/cleanup.h"
#include "kernel/fds.h"
#include "kernel/libexec.h"
#include "kernel/process.h"
#include "kernel/unixsock.h"

/* clang-format off */
static const struct schema overlay_schema = SCHEMA(review_overlay, NULL,
	FIELD_VALUE(review_overlay, source, "source", .required = true),
	FIELD_VALUE(review_overlay, destination, "destination", .required = true),
	FIELD_VALUE(review_overlay, prefix, "prefix"),
	FIELD_VALUES(review_overlay, mount_points, "mount_points"),
	FIELD_VALUE(review_overlay, trusted_marks, "trusted_marks"));

const struct schema review_request_schema = SCHEMA(review_request, NULL,
	FIELD_VALUE(review_request, action, "action", .required = true),
	FIELD_NESTED(review_request, overlays, "overlays", FIELD_LIST, overlay_schema),
	FIELD_VALUES(review_request, excluded, "excluded"),
	FIELD_VALUE(review_request, include_protected, "include_protected"),
	FIELD_VALUE(review_request, force, "force"));
/* clang-format on */

static int execute(const char *path, int socket_fd, int output_fd, struct error *err)
{
	if (dup2(socket_fd, REVIEW_FD) < 0 ||
	    (output_fd >= 0 && dup2(output_fd, STDOUT_FILENO) < 0))
		return error_sys(err, "pass a descriptor");
	TRY(fds_close_from(STDERR_FILENO + 1, NULL, 0, err));
	process_reset_signals();
	execve(path, (char *[]){ (char *)path, NULL }, (char *[]){ NULL });
	return error_sys(err, "run %s", path);
}

int review_start(struct arena *arena, const char *name, int output_fd, int *pidfd,
		 struct error *err)
{
	const char *path = libexec_path(arena, name);
	AUTO_FD int near_fd = -1, far_fd = -1;

	if (access(path, X_OK) < 0)
		return error_sys(err, "run %s", path);
	TRY(unixsock_pair(&near_fd, &far_fd, err));
	pid_t pid = process_fork(0, -1 /* cgroup_fd */, pidfd, err);
	TRY(pid);
	if (pid > 0)
		return fd_take(&near_fd);

	execute(path, far_fd, output_fd, err);
	message_send_error(CHANNEL(REVIEW_FD), err);
	_exit(1);
}
