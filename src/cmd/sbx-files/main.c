/* sbx-files OP PATH TARGET NUMBER MODIFIED_MS: see internal.h.  An unused argument is empty. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/sbx-files/internal.h"
#include "kernel/duplex.h"

static int connect_to(const void *address, socklen_t size)
{
	AUTO_FD int fd = socket(((const struct sockaddr *)address)->sa_family, SOCK_STREAM, 0);

	return fd < 0 || connect(fd, address, size) < 0 ? -1 : fd_take(&fd);
}

/* Tries both loopback addresses, since a server that listens on "localhost" may have either. */
static int connect_port(const struct task *task, struct error *err)
{
	in_port_t port = htons((uint16_t)task->number);
	struct sockaddr_in v4 = { AF_INET, port, { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_in6 v6 = { AF_INET6, port, .sin6_addr = IN6ADDR_LOOPBACK_INIT };

	AUTO_FD int fd = connect_to(&v4, sizeof v4);
	if (fd < 0) {
		error_sys(err, "connect to port %d in the workspace", (int)task->number);
		fd = connect_to(&v6, sizeof v6);
	}
	if (fd < 0)
		return -err->code;
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	TRY(answer_send(MESSAGE_REPLY, "{}", err));
	close(STDERR_FILENO); /* the same pipe as stdout, whose end the client must see */
	duplex_run(fd, &(int){ STDOUT_FILENO }, &(int){ STDIN_FILENO });
	return 0;
}

static const struct {
	const char *name;
	operation *run;
} operations[] = {
	{ "read_file", content_read },   { "write_file", content_write },
	{ "stat", tree_stat },           { "list_files", tree_list },
	{ "make_link", tree_make_link }, { "make_directory", tree_make_directory },
	{ "move", tree_move },           { "remove", tree_remove },
	{ "watch", watch_run },          { "connect", connect_port },
};

/* Leaves a path with ".." as it is, since that may follow a symbolic link. */
static const char *absolute(struct arena *arena, const char *path)
{
	AUTO_FREE char *cwd = getcwd(NULL, 0);
	const char *whole = path_from(arena, cwd ?: "/", path);

	return path_has_dotdot(whole) ? whole : path_clean(arena, whole);
}

static int run(struct arena *arena, char **argv, struct error *err)
{
	struct task task = {
		.arena = arena,
		.path = absolute(arena, argv[2]),
		.target = text_equal(argv[1], "move") ? absolute(arena, argv[3]) : argv[3],
		.number = *argv[4] ? strtoll(argv[4], NULL, 10) : NO_NUMBER,
		.modified_ms = strtoll(argv[5], NULL, 10),
	};

	ARRAY_EACH(row, operations)
		if (text_equal(row->name, argv[1]))
			return row->run(&task, err);
	return error_set(err, EOPNOTSUPP, "no such operation");
}

int main(int argc, char **argv)
{
	struct arena arena = { 0 };
	struct error err;

	/* Keeps the workspace's other processes away from the client's frames. */
	prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
	signal(SIGPIPE, SIG_IGN);
	if (argc != 6)
		return 2;
	if (run(&arena, argv, &err) < 0)
		frame_write_error(STDOUT_FILENO, &err);
	return 0;
}
