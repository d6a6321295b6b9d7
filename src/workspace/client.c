#include "workspace/client.h"

#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/poll.h"
#include "container/container.h"
#include "kernel/unixsock.h"
#include "state/workspaces.h"
#include "storage/snapshot.h"
#include "workspace/description.h"
#include "json/document.h"

enum { END_TIMEOUT_MS = 60000, CHUNK_BYTES = 64 << 10 };

int workspace_connect(const struct runtime *rt, const char *name, struct error *err)
{
	TRY(workspaces_check_name("workspace", name, err));

	const char *path = arena_printf(rt->arena, "%s/%s/" WORKSPACE_SOCKET,
					workspaces_dir(rt->arena, rt->root), name);
	int fd = unixsock_connect(AT_FDCWD, path, SOCK_STREAM, err);
	if (fd == -ENOENT)
		return error_set(
			err, ESRCH,
			"the workspace \"%s\" does not exist, or has ended; see `workspace list`",
			name);
	if (fd == -ECONNREFUSED)
		return error_set(err, ESRCH,
				 "the workspace \"%s\" has ended, since its supervisor was killed",
				 name);
	return fd;
}

int workspace_call(const struct runtime *rt, const struct call_args *args, struct error *err)
{
	AUTO_ARENA struct arena arena = { 0 };
	const char *text = schema_to_text(&arena, &call_args_schema, args, JSON_COMPACT);

	if (strlen(text) > FRAME_MAX_JSON)
		return error_set(err, EMSGSIZE, "the call is larger than 16MiB");
	AUTO_FD int fd = workspace_connect(rt, args->workspace, err);
	TRY(fd);
	TRY(frame_write(fd, MESSAGE_WORKSPACE_CALL, 0, text, strlen(text), err));
	return fd_take(&fd);
}

static int receive(int fd, struct answer *answer, struct error *err)
{
	struct frame_header header;

	answer_free(answer);
	TRY(frame_read_header(fd, &header, err));
	answer->type = header.type;
	answer->value = header.value;
	answer->body =
		(struct file_text){ arena_alloc(&answer->arena, 1, header.size + 1), header.size };
	return frame_read_bytes(fd, answer->body.data, header.size, err);
}

int workspace_receive(int fd, struct answer *answer, struct error *err)
{
	int result = receive(fd, answer, err);

	if (result == -ECONNRESET)
		return error_set(err, ECONNRESET,
				 "the workspace, or the process that served the call, has ended");
	return result;
}

/* Sends a regular file up to the size that it has now, without copying its bytes here. */
static int send_regular(int fd, int from_fd, struct error *err)
{
	off_t offset = lseek(from_fd, 0, SEEK_CUR);
	struct stat st;

	/* A small file gains nothing, and those in /sys claim a size that they do not have. */
	if (fstat(from_fd, &st) < 0 || !S_ISREG(st.st_mode))
		return 0;
	for (; st.st_size - offset >= FRAME_MAX_DATA; offset += FRAME_MAX_DATA) {
		struct frame_header header = frame_header(MESSAGE_DATA, 0, FRAME_MAX_DATA);

		if (file_write_all(fd, &header, sizeof header) < 0)
			return error_sys(err, "send the input");
		for (ssize_t left = FRAME_MAX_DATA, sent; left; left -= sent)
			if ((sent = sendfile(fd, from_fd, NULL, (size_t)left)) <= 0)
				return sent ? error_sys(err, "send the input") :
					      error_set(err, ESTALE,
							"the file has shrunk meanwhile");
	}
	return 0;
}

int workspace_send_input(int fd, int from_fd, struct error *err)
{
	char chunk[CHUNK_BYTES];
	ssize_t got;

	TRY(send_regular(fd, from_fd, err));
	do {
		poll_readable(from_fd, 0 /* no deadline */); /* it may be non-blocking */
		if ((got = read(from_fd, chunk, sizeof chunk)) < 0)
			return error_sys(err, "read the input");
		TRY(frame_write(fd, MESSAGE_DATA, 0, chunk, (size_t)got, err));
	} while (got);
	return 0;
}

int workspace_ask(const struct runtime *rt, const struct call_args *args, struct answer *reply,
		  struct error *err)
{
	AUTO_FD int fd = workspace_call(rt, args, err);

	TRY(fd);
	do
		TRY(workspace_receive(fd, reply, err));
	while (reply->type != MESSAGE_REPLY);
	return 0;
}

/* Waits for a supervisor that takes no calls to be gone, and removes what it has left. */
static int remove_remains(const struct runtime *rt, const char *name, struct error *err)
{
	const char *dir = workspaces_dir(rt->arena, rt->root);
	struct description left = { 0 };
	struct backoff backoff = { 0 };
	struct error ignored;

	AUTO_FD int all_fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (all_fd < 0 || faccessat(all_fd, name, F_OK, 0) < 0)
		return -err->code;

	description_load(rt, name, &left, &ignored);
	while (faccessat(all_fd, name, F_OK, 0) == 0) {
		TRY(workspaces_remove_if_dead(all_fd, name, false /* dry */, err));
		if (!backoff_wait(&backoff, END_TIMEOUT_MS))
			return error_set(err, EBUSY,
					 "the workspace \"%s\" is still starting; try again", name);
	}
	if (left.container)
		TRY(container_delete(rt, left.container, true /* force */, err));
	snapshot_tidy(rt->arena,
		      snapshot_dir(rt->arena, rt->rootless)); /* it may have been a copy */
	return 0;
}

int workspace_stop(const struct runtime *rt, const char *name, struct error *err)
{
	AUTO_ANSWER(reply);
	int result = workspace_ask(rt, &(struct call_args){ "stop", name }, &reply, err);

	if (result == -ESRCH)
		return remove_remains(rt, name, err);
	/* The supervisor has ended during the call, and may have left nothing. */
	if (result == -ECONNRESET || result == -EPIPE) {
		result = remove_remains(rt, name, err);
		return result == -ECONNRESET || result == -EPIPE ? 0 : result;
	}
	return result;
}

int answer_decode(struct arena *arena, const struct answer *answer, const struct schema *schema,
		  void *object, struct error *err)
{
	return document_decode(arena, "the workspace's answer", &answer->body, schema, object, err);
}

void answer_free(struct answer *answer)
{
	arena_free(&answer->arena);
	answer->body = (struct file_text){ 0 };
}
