#include "protocol/unframed.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "kernel/unixsock.h"

/* These layouts and numbers are fixed by processes that may still be running. */

enum { INIT_FAILED = 1, INIT_CANNOT_EXECUTE = 2, INIT_LISTENER = 10, INIT_PROCEED = 11 };

struct init_packet {
	uint32_t type;
	int32_t value;
	uint64_t inode;
	int32_t error_code;
	char error_text[1020];
};

enum { MONITOR_EXEC = 2, MONITOR_STARTED = 3, MONITOR_LISTENER = 4 };

struct monitor_packet {
	uint32_t type;
	int32_t status;
	uint64_t timeout_ms, memory;
	uint64_t unused[2];
	char cgroup_name[24];
};

int unframed_send(int fd, enum message_type type, int passed_fd, struct error *err)
{
	if (type == MESSAGE_PROCEED)
		return unixsock_send(fd, &(struct init_packet){ INIT_PROCEED },
				     sizeof(struct init_packet), -1 /* no fd */, err);
	if (type != MESSAGE_STARTED && type != MESSAGE_LISTENER)
		return error_set(err, EPROTONOSUPPORT,
				 "an earlier sbx-runtime created the container; create it again");

	struct monitor_packet packet = { type == MESSAGE_STARTED ? MONITOR_STARTED :
								   MONITOR_LISTENER };
	return unixsock_send(fd, &packet, sizeof packet, passed_fd, err);
}

int unframed_announce_exec(int fd, const struct exec_announcement *exec, struct error *err)
{
	struct monitor_packet packet = { MONITOR_EXEC, 0, exec->limits.timeout_ms,
					 exec->limits.memory };

	snprintf(packet.cgroup_name, sizeof packet.cgroup_name, "%s", exec->cgroup_name);
	return unixsock_send(fd, &packet, sizeof packet, -1 /* no fd */, err);
}

int unframed_unpack(const void *packet, size_t size, struct message *message, struct error *err)
{
	struct init_packet init = { 0 };

	if (size == sizeof init)
		memcpy(&init, packet, size);
	if (init.type == INIT_LISTENER) {
		message->type = MESSAGE_LISTENER;
		return 0;
	}
	if (init.type != INIT_FAILED && init.type != INIT_CANNOT_EXECUTE)
		return error_set(err, EPROTO, "a message from the container is damaged");

	error_set(err, init.error_code, "%.*s", (int)sizeof init.error_text - 1, init.error_text);
	err->kind = init.type == INIT_CANNOT_EXECUTE ? ERROR_CANNOT_EXECUTE : ERROR_OTHER;
	return -err->code;
}
