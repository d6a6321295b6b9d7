/*
 * Keeps a workspace's files still while a call reads them.  The call's process asks the supervisor
 * to freeze the workspace, over its link.  The supervisor counts those calls, so the workspace runs
 * again when the last link closes, however its process has ended, unless it is paused by then.
 */
#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "workspace/internal.h"

int freeze_update(const struct workspace *w, bool paused, struct error *err)
{
	return cgroup_freeze(&w->sandbox.handle.container.record.cgroup, paused || w->freezers,
			     err);
}

static int set_freezes(struct workspace *w, struct child_process *child, bool freezes,
		       struct error *err)
{
	if (child->freezes == freezes)
		return 0;
	child->freezes = freezes;
	w->was_frozen = true;
	w->freezers += freezes ? 1 : -1;
	if (!w->sandbox.handle.container.record.cgroup.dirs.count)
		return (w->freezers ? sigstop_all : sigstop_continue)(w, err);
	return freeze_update(w, w->description.state == WORKSPACE_PAUSED, err);
}

bool freeze_serve(struct workspace *w, struct child_process *child)
{
	struct frame_header header;
	struct error err;

	if (recv(child->link_fd, &header, sizeof header, MSG_PEEK) != sizeof header ||
	    header.type != MESSAGE_FREEZE) {
		set_freezes(w, child, false, &err);
		return false;
	}
	if (frame_read_header(child->link_fd, &header, &err) < 0 ||
	    set_freezes(w, child, header.value, &err) < 0)
		frame_write_error(child->link_fd, &err);
	else
		frame_write(child->link_fd, MESSAGE_PROCEED, 0, NULL, 0, &err);
	return true;
}

static int ask(const struct call *call, bool frozen, struct error *err)
{
	struct frame_header answer;

	TRY(frame_write(call->link_fd, MESSAGE_FREEZE, frozen, NULL, 0, err));
	return frame_read_header(call->link_fd, &answer, err);
}

static int lock(const struct workspace *w, int how, struct error *err)
{
	AUTO_FD int fd =
		openat(w->dir_fd, BASELINE_FILE, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);

	return fd < 0 || flock(fd, how) < 0 ? error_sys(err, "lock the workspace's files") :
					      fd_take(&fd);
}

int freeze_wait(const struct workspace *w, struct error *err)
{
	AUTO_FD int fd = w->freezers ? lock(w, LOCK_SH, err) : -1;

	return w->freezers && fd < 0 ? fd : 0;
}

int freeze_begin(const struct call *call, struct error *err)
{
	AUTO_FD int fd = lock(call->workspace, LOCK_EX, err);

	TRY(fd);
	if (ask(call, true, err) < 0)
		return error_wrap(err, "freeze the workspace");
	return fd_take(&fd);
}

int freeze_end(const struct call *call, struct error *err)
{
	return ask(call, false, err);
}
