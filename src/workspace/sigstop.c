/*
 * Stops a workspace's processes with SIGSTOP, in place of the freezer, where it has no cgroup.  A
 * workload can defeat this, as with a timer that sends SIGCONT.  It then spoils only its own patch
 * or snapshot, since all that reads its files expects them to change.
 */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "kernel/process.h"
#include "workspace/internal.h"

/* A thread in the state D is waited for only briefly: its vfork() child may be stopped. */
enum { TIMEOUT_MS = 10000, DISK_SLEEP_MS = 500 };

/* Returns whether each thread of the process has one of the `states` of proc(5). */
static bool has_state(int process_fd, const char *states)
{
	AUTO_DIR DIR *threads = file_open_dir(process_fd, "task");

	for (const struct dirent *entry; threads && (entry = file_next_entry(threads));) {
		char path[NAME_MAX + sizeof "/stat"], text[128];

		snprintf(path, sizeof path, "%s/stat", entry->d_name);
		file_read_small(dirfd(threads), path, text, sizeof text);
		const char *name_end = strrchr(text, ')');
		if (name_end && name_end[1] && !strchr(states, name_end[2]))
			return false;
	}
	return true;
}

static DIR *open_proc(const struct workspace *w, struct error *err)
{
	AUTO_FD int root_fd = container_open_root(&w->sandbox.handle.container, err);
	DIR *proc = root_fd < 0 ? NULL : file_open_dir(root_fd, "proc");

	if (root_fd >= 0 && !proc)
		error_sys(err, "list the workspace's processes");
	return proc;
}

/* Signals each process but init that has none of the `states`, and returns how many there were. */
static int stop_running(struct workspace *w, DIR *proc, const char *states)
{
	int count = 0;

	rewinddir(proc);
	for (const struct dirent *entry; (entry = file_next_entry(proc));) {
		if (strtol(entry->d_name, NULL, 10) <= 1)
			continue;
		AUTO_FD int fd = openat(dirfd(proc), entry->d_name, O_DIRECTORY | O_CLOEXEC);
		if (fd >= 0 && has_state(fd, states))
			continue;

		count++; /* even if it has just ended, since it may have left a child */
		if (fd >= 0 && process_signal(fd, SIGSTOP, &(struct error){ 0 }) == 0 &&
		    !text_listed(&w->stopped, entry->d_name))
			*LIST_PUSH(&w->stopped_arena, &w->stopped) =
				arena_printf(&w->stopped_arena, "%s", entry->d_name);
	}
	return count;
}

int sigstop_all(struct workspace *w, struct error *err)
{
	struct backoff backoff = { 0 };

	AUTO_DIR DIR *proc = open_proc(w, err);
	if (!proc)
		return -err->code;
	while (stop_running(w, proc, backoff.slept_us > DISK_SLEEP_MS * 1000L ? "TtZXD" : "TtZX"))
		if (!backoff_wait(&backoff, TIMEOUT_MS))
			return error_set(err, ETIMEDOUT, "its processes do not stop");
	return 0;
}

int sigstop_continue(struct workspace *w, struct error *err)
{
	AUTO_DIR DIR *proc = open_proc(w, err);
	if (!proc)
		return -err->code;

	/* Children go on before their parents, so that a shell sees no stopped job. */
	while (w->stopped.count) {
		AUTO_FD int fd = openat(dirfd(proc), w->stopped.items[--w->stopped.count],
					O_DIRECTORY | O_CLOEXEC);
		process_signal(fd, SIGCONT, err);
	}
	arena_free(&w->stopped_arena);
	w->stopped = (string_list){ 0 };
	return 0;
}
