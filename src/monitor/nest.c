/*
 * The system calls that reach the monitor of a sandbox in which others are nested: see struct
 * plan_nest.
 *
 * A process that moves into a nested sandbox keeps its seccomp filter, and can have no second
 * listener.  So its calls come to the outer monitor, which passes each to the monitor of the
 * sandbox that the process is in.  A sandbox's id is part of its cgroup's name, and a workload can
 * neither create a cgroup nor move to another.
 */
#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "monitor/client.h"
#include "monitor/internal.h"
#include "seccomp/notify.h"

/* Returns the id of the sandbox that a thread is in, or NULL.  All have the form of `own_id`. */
static const char *sandbox_of(struct arena *arena, const char *own_id, uint32_t thread)
{
	const char *prefix = arena_copy_text(arena, own_id, strcspn(own_id, "-") + 1), *id = NULL;
	struct file_text text;

	if (file_read(arena, AT_FDCWD, arena_printf(arena, "/proc/%u/cgroup", thread),
		      PATH_MAX * 16, &text, &(struct error){ 0 }) < 0)
		return NULL;
	/* The last line is for cgroup v2, and ends with the innermost cgroup. */
	for (const char *at = text.data; (at = strstr(at, prefix)); at++)
		id = at;
	return id ? arena_printf(arena, "%.*s", (int)strlen(own_id), id) : NULL;
}

static int pass_on(const struct monitor *m, const char *path, int listener_fd,
		   const struct seccomp_notif *call, struct error *err)
{
	AUTO_FD int dir_fd = openat(m->dir_fd, path, O_PATH | O_CLOEXEC);
	AUTO_FD int fd =
		dir_fd < 0 ? error_sys(err, "open %s", path) : monitor_connect(dir_fd, err);

	TRY(fd);
	return message_send_with(CHANNEL(fd), MESSAGE_CALL, call, sizeof *call, listener_fd, err);
}

bool nest_route_call(const struct monitor *m, int listener_fd, const struct seccomp_notif *call)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *id = sandbox_of(&arena, m->config->id, call->pid);

	if (!id)
		return false;
	if (!text_equal(id, m->config->id))
		return pass_on(m, arena_printf(&arena, "../%s", id), listener_fd, call,
			       &(struct error){ 0 }) == 0;

	/* The kernel lets the workload join only namespaces that its user owns: the nested ones. */
	if (!text_equal(filter_call_name(&arena, call->data.arch, call->data.nr), "setns"))
		return false;
	ioctl(listener_fd, SECCOMP_IOCTL_NOTIF_SEND,
	      &(struct seccomp_notif_resp){ .id = call->id,
					    .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE });
	return true;
}
