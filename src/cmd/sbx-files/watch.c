/* The call `watch`, which reports changes in a directory with inotify. */
#include <fcntl.h>
#include <sys/inotify.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/poll.h"
#include "base/text.h"
#include "cmd/sbx-files/internal.h"

#define WATCHED (IN_CREATE | IN_MOVE | IN_MODIFY | IN_DELETE | IN_ATTRIB | IN_ONLYDIR)

struct watch {
	const struct task *task;
	int fd;
	/* By watch descriptor: the directory's path below task->path, with a slash, or NULL. */
	LIST(char *) directories;
	/* The cookie of the rename that ends an upload, and whether that file is new. */
	uint32_t upload_cookie;
	bool upload_is_new;
};

static int report(const char *name, const char *type, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };

	return answer_send(MESSAGE_NOTICE,
			   arena_printf(&arena,
					"{\"event\":\"change\",\"name\":%s,\"type\":\"%s\"}",
					answer_quote(&arena, name), type),
			   err);
}

/*
 * Watches the directory `below`, which is empty or ends with a slash, and those in it if the watch
 * is recursive.  With `is_new`, reports what it holds already, which inotify would miss.
 */
static int add(struct watch *w, const char *below, bool is_new, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *path = arena_printf(&arena, "%s/%s", w->task->path, below);

	int number = inotify_add_watch(w->fd, path, WATCHED);
	if (number < 0 && *below && errno != ENOSPC)
		return 0; /* it has gone again, or is closed to the user */
	if (number < 0)
		return error_sys(err, "watch %s", path);
	while (w->directories.count <= (size_t)number)
		*LIST_PUSH(w->task->arena, &w->directories) = NULL;
	free(w->directories.items[number]);
	w->directories.items[number] = strdup(below);

	AUTO_DIR DIR *dir = w->task->number == NO_NUMBER ? NULL : file_open_dir(AT_FDCWD, path);
	for (const struct dirent *entry; dir && (entry = file_next_entry(dir));) {
		const char *name = arena_printf(&arena, "%s%s", below, entry->d_name);

		if (is_new && !text_starts(entry->d_name, UPLOAD_PREFIX))
			TRY(report(name, "create", err));
		if (entry->d_type == DT_DIR)
			TRY(add(w, arena_printf(&arena, "%s/", name), is_new, err));
	}
	return 0;
}

static const char *type_of(uint32_t mask)
{
	return mask & (IN_CREATE | IN_MOVED_TO) ? "create" :
	       mask & IN_MOVED_FROM             ? "rename" :
	       mask & IN_DELETE                 ? "remove" :
	       mask & IN_ATTRIB                 ? "chmod" :
						  "write";
}

static int handle(struct watch *w, const struct inotify_event *event, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };

	if (event->mask & IN_Q_OVERFLOW)
		return error_set(err, EOVERFLOW, "changes came faster than they were read");
	if (!event->len || !w->directories.items || !w->directories.items[event->wd])
		return 0;

	/* An upload shows as a write to its file, and its temporary name does not show. */
	const char *name =
		arena_printf(&arena, "%s%s", w->directories.items[event->wd], event->name);
	if (text_starts(event->name, UPLOAD_PREFIX)) {
		if (event->mask & IN_MOVED_FROM) {
			w->upload_cookie = event->cookie;
			w->upload_is_new = text_starts(event->name, UPLOAD_PREFIX "new-");
		}
		return 0;
	}
	if (event->mask & IN_MOVED_TO && event->cookie == w->upload_cookie) {
		if (w->upload_is_new)
			TRY(report(name, "create", err));
		return report(name, "write", err);
	}

	TRY(report(name, type_of(event->mask), err));
	if (event->mask & IN_ISDIR && event->mask & (IN_CREATE | IN_MOVED_TO) &&
	    w->task->number != NO_NUMBER)
		return add(w, arena_printf(&arena, "%s/", name), event->mask & IN_CREATE, err);
	return 0;
}

int watch_run(const struct task *task, struct error *err)
{
	char buffer[65536] __attribute__((aligned(__alignof__(struct inotify_event))));
	struct watch w = { task, inotify_init1(IN_CLOEXEC) };

	if (w.fd < 0)
		return error_sys(err, "watch %s", task->path);
	TRY(add(&w, "", false /* is_new */, err));
	TRY(answer_send(MESSAGE_NOTICE, "{\"event\":\"started\"}", err));
	for (;;) {
		/* stdout reports an error once the client has gone. */
		struct pollfd fds[] = { { w.fd, POLLIN }, { STDOUT_FILENO } };

		if (poll_until(fds, COUNT_OF(fds), 0 /* no deadline */) < 0 || fds[1].revents)
			return 0;
		ssize_t got = read(w.fd, buffer, sizeof buffer);
		for (ssize_t at = 0; at < got;) {
			const struct inotify_event *event = (const void *)(buffer + at);

			TRY(handle(&w, event, err));
			at += (ssize_t)(sizeof *event + event->len);
		}
	}
}
