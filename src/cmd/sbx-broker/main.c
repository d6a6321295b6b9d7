/*
 * sbx-broker, the broker: holds a container's secrets, and serves the connections that have a
 * secret or a read-only rule.  It ends the workload's TLS with a certificate from the container's
 * own authority, verifies the server, and writes each request and response anew.
 *
 * The broker can open neither a file nor a socket.  It gets the values as descriptors from the
 * runtime, and the connections from the gateway, which has applied the allow-list to them.
 */
#include <fcntl.h>
#include <malloc.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "cmd/sbx-broker/authority.h"
#include "cmd/sbx-broker/roots.h"
#include "cmd/sbx-broker/session.h"
#include "cmd/sbx-broker/tls.h"
#include "protocol/broker.h"
#include "seccomp/confine.h"

enum { KEPT_HEAP_BYTES = 8 << 20 };

static struct config config;
static struct event_base *events;
static struct event *runtime_event;

static int confine(struct error *err)
{
	static const int calls[] = {
		SCMP_SYS(read),         SCMP_SYS(pread64),    SCMP_SYS(write),
		SCMP_SYS(recvfrom),     SCMP_SYS(sendto),     SCMP_SYS(recvmsg),
		SCMP_SYS(sendmsg),      SCMP_SYS(shutdown),   SCMP_SYS(close),
		SCMP_SYS(epoll_ctl),    SCMP_SYS(epoll_wait), SCMP_SYS(epoll_pwait),
		SCMP_SYS(epoll_pwait2), SCMP_SYS(fstat),      SCMP_SYS(newfstatat),
		SCMP_SYS(lseek),        SCMP_SYS(brk),        SCMP_SYS(memfd_create),
		SCMP_SYS(mmap),         SCMP_SYS(munmap),     SCMP_SYS(mremap),
		SCMP_SYS(madvise),      SCMP_SYS(futex),      SCMP_SYS(getpid),
		SCMP_SYS(getrandom),    SCMP_SYS(exit_group), SCMP_SYS(clock_gettime),
		SCMP_SYS(gettimeofday),
	};

	return confine_to_calls(getpid(), calls, COUNT_OF(calls), err);
}

static int send_trust_files(struct error *err)
{
	for (enum trust_file file = 0; file < TRUST_FILES; file++) {
		AUTO_BUFFER struct buffer content = { 0 };

		roots_write_file(file, authority_certificate(), &content);
		TRY(message_send_body(CHANNEL(BROKER_RUNTIME_FD), MESSAGE_TRUST_FILE, file,
				      buffer_text(&content).data, content.size, err));
	}
	return 0;
}

/* Answers the runtime with `result`, and returns that. */
static int answer(int result, struct error *err)
{
	if (result < 0)
		message_send_error(CHANNEL(BROKER_RUNTIME_FD), err);
	else
		message_send(CHANNEL(BROKER_RUNTIME_FD), MESSAGE_READY, 0, -1 /* no fd */, err);
	return result;
}

/* Replaces the rules, unless the new ones are refused. */
static void on_runtime(int fd, short what, void *unused)
{
	struct config next = { 0 };
	struct error err = { 0 };

	(void)what, (void)unused;
	int result = config_receive(fd, &next, &err);
	if (result == -EPIPE)
		event_del(runtime_event);
	if (result == 0)
		result = authority_check(&next.rules, &err);
	if (result == 0) {
		session_end_changed(&next);
		arena_free(&config.arena);
		config = next;
	} else {
		arena_free(&next.arena);
	}
	answer(result, &err);
}

static void on_gateway(int fd, short what, void *unused)
{
	AUTO_MESSAGE(message);

	(void)what, (void)unused;
	if (message_expect(CHANNEL(fd), MESSAGE_CONNECTION, &message, &(struct error){ 0 }) ==
	    -EPIPE)
		_exit(0);
	if (message.fd >= 0)
		session_start(events, &config, fd_take(&message.fd));
}

static int watch_sockets(struct error *err)
{
	events = event_base_new();
	if (!events || !(event_base_get_features(events) & EV_FEATURE_ET))
		return error_set(err, ENOTSUP, "libevent cannot use epoll");

	struct event *gateway_event =
		event_new(events, BROKER_GATEWAY_FD, EV_READ | EV_PERSIST, on_gateway, NULL);
	runtime_event =
		event_new(events, BROKER_RUNTIME_FD, EV_READ | EV_PERSIST, on_runtime, NULL);
	if (!gateway_event || !runtime_event || event_add(gateway_event, NULL) < 0 ||
	    event_add(runtime_event, NULL) < 0)
		return error_set(err, ENOMEM, "libevent cannot watch a socket");
	return 0;
}

/* The values are read only once the process is non-dumpable. */
static int start(struct error *err)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	/* A session frees its buffers whenever it waits, which must not cost page faults. */
	mallopt(M_MMAP_THRESHOLD, KEPT_HEAP_BYTES);
	mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES);
	TRY(roots_load(err));
	TRY(tls_prepare(err));
	TRY(watch_sockets(err));
	TRY(confine(err));

	TRY(config_receive(BROKER_RUNTIME_FD, &config, err));
	TRY(authority_create(&config.rules, err));
	return send_trust_files(err);
}

int main(void)
{
	struct error err = { 0 };

	if (fcntl(BROKER_GATEWAY_FD, F_GETFD) < 0) {
		fputs("sbx-broker: only sbx-runtime runs this, for secrets and read-only rules\n",
		      stderr);
		return 2;
	}
	if (answer(start(&err), &err) == 0)
		event_base_dispatch(events);
	_exit(1);
}
