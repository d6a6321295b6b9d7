#include "cmd/sbx-egress/parser.h"

#include <seccomp.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "cmd/sbx-egress/gateway.h"
#include "kernel/fds.h"
#include "kernel/process.h"
#include "seccomp/confine.h"

enum { HEADER_SIZE = offsetof(struct parse_request, bytes), TIMEOUT_S = 30 };

/* Leaves the parser one descriptor, and little more than reading, writing and allocating memory. */
static int confine(int fd, struct error *err)
{
	/* The calls after madvise are ones that the C library and OpenSSL make internally. */
	static const int calls[] = {
		SCMP_SYS(read),      SCMP_SYS(write),         SCMP_SYS(brk),
		SCMP_SYS(mmap),      SCMP_SYS(munmap),        SCMP_SYS(mremap),
		SCMP_SYS(madvise),   SCMP_SYS(futex),         SCMP_SYS(getpid),
		SCMP_SYS(getrandom), SCMP_SYS(clock_gettime), SCMP_SYS(exit_group),
	};

	TRY(fds_close_from(0, &fd, 1, err));
	return confine_to_calls(getppid(), calls, COUNT_OF(calls), err);
}

/* Runs the parser process: sends one struct error as its status, then answers requests. */
static _Noreturn void serve(int fd)
{
	static struct parse_request request;
	struct parse_reply reply;
	struct error err = { 0 };

	prctl(PR_SET_NAME, "sbx-egress-read", 0, 0, 0);
	if (!parse_prepare())
		error_set(&err, ENOMEM, "start OpenSSL");
	else if (confine(fd, &err) == 0)
		err.code = 0;
	if (write(fd, &err, sizeof err) < 0 || err.code)
		_exit(1);

	for (ssize_t got; (got = read(fd, &request, sizeof request)) >= HEADER_SIZE;) {
		parse(&request, (size_t)got - HEADER_SIZE, &reply);
		if (write(fd, &reply, sizeof reply) < 0)
			break;
	}
	_exit(0);
}

int parser_start(struct gateway *g, struct error *err)
{
	struct timeval timeout = { TIMEOUT_S };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0 ||
	    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) < 0)
		return error_sys(err, "start the parser");

	pid_t pid = process_fork(0, -1 /* cgroup_fd */, &g->parser_pidfd, err);
	TRY(pid);
	if (pid == 0)
		serve(ends[1]);
	close(ends[1]);
	g->parser_fd = ends[0];
	return 0;
}

int parser_wait_ready(const struct gateway *g, struct error *err)
{
	if (recv(g->parser_fd, err, sizeof *err, 0) != sizeof *err)
		return error_set(err, ECHILD, "the parser ended at once");
	return -err->code;
}

void parser_call(struct gateway *g, const struct parse_request *request, size_t size,
		 struct parse_reply *reply)
{
	if (send(g->parser_fd, request, HEADER_SIZE + size, MSG_DONTWAIT) < 0 ||
	    TEMP_FAILURE_RETRY(recv(g->parser_fd, reply, sizeof *reply, 0)) != sizeof *reply)
		gateway_exit(g, 1);

	reply->host[sizeof reply->host - 1] = '\0';
	/* The parser may be compromised, so check the size that the gateway will rely on. */
	bool bad_size;
	if (request->kind == PARSE_QUERY)
		bad_size = reply->size < NS_HFIXEDSZ || reply->size > sizeof reply->response;
	else
		bad_size = reply->size > size || (reply->outcome == PARSED_PART && !reply->size);
	if (bad_size)
		reply->outcome = PARSED_BAD;
}
