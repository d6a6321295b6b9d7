/*
 * The process that reads the workload's bytes.  It holds one socket and keeps nothing between
 * requests.  Taken over, it could lie about a name, which is then judged like any other.
 */
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "cmd/sbx-egress/gateway.h"
#include "kernel/process.h"

enum { PREAMBLE = offsetof(struct parse_request, bytes), TIMEOUT_S = 30 };

static _Noreturn void serve(int fd)
{
	static struct parse_request request;
	struct parse_reply reply;
	struct error err = { 0 };

	prctl(PR_SET_NAME, "sbx-egress-read", 0, 0, 0);
	if (!parse_prepare())
		error_set(&err, ENOMEM, "start OpenSSL");
	else if (confine_reader(fd, &err) == 0)
		err.code = 0;
	if (write(fd, &err, sizeof err) < 0 || err.code)
		_exit(1);

	for (ssize_t got; (got = read(fd, &request, sizeof request)) >= PREAMBLE;) {
		parse(&request, (size_t)got - PREAMBLE, &reply);
		if (write(fd, &reply, sizeof reply) < 0)
			break;
	}
	_exit(0);
}

int reader_start(struct gateway *g, struct error *err)
{
	struct timeval patience = { TIMEOUT_S };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0 ||
	    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0)
		return error_sys(err, "start the reader");

	pid_t pid = process_fork(0, -1, &g->reader_pidfd, err);
	TRY(pid);
	if (pid == 0)
		serve(ends[1]);
	close(ends[1]);
	g->reader_fd = ends[0];
	return 0;
}

int reader_await(const struct gateway *g, struct error *err)
{
	if (recv(g->reader_fd, err, sizeof *err, 0) != sizeof *err)
		return error_set(err, ECHILD, "the reader ended at once");
	return -err->code;
}

void reader_ask(struct gateway *g, const struct parse_request *request, size_t size,
		struct parse_reply *reply)
{
	if (send(g->reader_fd, request, PREAMBLE + size, MSG_DONTWAIT) < 0 ||
	    TEMP_FAILURE_RETRY(recv(g->reader_fd, reply, sizeof *reply, 0)) != sizeof *reply)
		gateway_exit(g, 1);

	reply->host[sizeof reply->host - 1] = '\0';
	if (request->job == PARSE_QUERY ?
		    reply->size < NS_HFIXEDSZ || reply->size > sizeof reply->echo :
		    reply->size > size || (reply->outcome == PARSED_PART && !reply->size))
		reply->outcome = PARSED_BAD;
}
