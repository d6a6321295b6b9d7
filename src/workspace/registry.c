#include "workspace/registry.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "kernel/unixsock.h"
#include "workspace/internal.h"

#define SUFFIX ".json"

int registry_open(int workspace_fd, const char *kind, struct error *err)
{
	int fd = mkdirat(workspace_fd, kind, 0700) < 0 && errno != EEXIST ?
			 -1 :
			 openat(workspace_fd, kind, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? error_sys(err, "open the workspace's %s", kind) : fd;
}

int registry_add(int dir_fd, const char *name, struct error *err)
{
	unlinkat(dir_fd, name, 0);
	return unixsock_listen(dir_fd, name, SOCK_STREAM | SOCK_NONBLOCK, err);
}

int registry_describe(int dir_fd, const char *name, const struct schema *schema, const void *object,
		      struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *text = schema_to_text(&arena, schema, object, JSON_COMPACT);

	return file_replace(dir_fd, arena_printf(&arena, "%s" SUFFIX, name), 0600, text,
			    strlen(text), err);
}

void registry_remove(int dir_fd, const char *name)
{
	char described[NAME_MAX + 1];

	snprintf(described, sizeof described, "%s" SUFFIX, name);
	unlinkat(dir_fd, described, 0);
	unlinkat(dir_fd, name, 0);
}

int registry_connect(int dir_fd, const char *name, struct error *err)
{
	int fd = unixsock_connect(dir_fd, name, SOCK_STREAM, err);

	return fd == -ENOENT || fd == -ECONNREFUSED ? error_set(err, ESRCH, "no such keeper") : fd;
}

static int is_socket(const struct dirent *entry)
{
	return entry->d_type == DT_SOCK;
}

int registry_list(struct arena *arena, int dir_fd, string_list *texts, struct error *err)
{
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandirat(dir_fd, ".", &entries, is_socket, versionsort);

	if (count < 0)
		return error_sys(err, "list the workspace's processes");
	for (int i = 0; i < count; i++) {
		AUTO_FREE struct dirent *entry = entries[i];
		AUTO_FD int fd = registry_connect(dir_fd, entry->d_name, err);
		struct file_text text;

		if (fd >= 0 &&
		    file_read(arena, dir_fd, arena_printf(arena, "%s" SUFFIX, entry->d_name),
			      FRAME_MAX_JSON, &text, err) == 0)
			*LIST_PUSH(arena, texts) = text.data;
	}
	return 0;
}

int registry_reply(struct call *call, const char *kind, struct error *err)
{
	string_list texts = { 0 };

	AUTO_FD int dir_fd = registry_open(call->workspace->dir_fd, kind, err);
	TRY(dir_fd);
	TRY(registry_list(&call->arena, dir_fd, &texts, err));
	const char *json = arena_printf(&call->arena, "{\"%s\":[%s]}", kind,
					text_join(&call->arena, texts.items, texts.count, ","));
	return frame_write(call->fd, MESSAGE_REPLY, 0, json, strlen(json), err);
}

int registry_hand_over(struct call *call, int link_fd, struct error *err)
{
	AUTO_FD int fd = link_fd;
	char done = 0;

	/* Keep the client's socket, to tell it if the keeper ends without having taken the call. */
	AUTO_FD int client_fd = fcntl(call->fd, F_DUPFD_CLOEXEC, 0);
	if (call_hand_over(call, fd, err) == 0 && read(fd, &done, 1) == 0)
		return 0;
	if (call->fd < 0)
		call->fd = fd_take(&client_fd);
	return error_set(err, ESRCH, "the process has just ended");
}
