#include "protocol/channel.h"

#include <sys/socket.h>

#include "base/cleanup.h"
#include "kernel/unixsock.h"

int channel_send(int fd, const struct message *message, int passed_fd, struct error *err)
{
	return unixsock_send(fd, message, sizeof *message, passed_fd, err);
}

int channel_say(int fd, enum message_type type, int passed_fd, struct error *err)
{
	return channel_send(fd, &(struct message){ .type = type }, passed_fd, err);
}

int channel_receive(int fd, struct message *message, int *passed_fd, struct error *err)
{
	*message = (struct message){ .type = MESSAGE_END };

	ssize_t got = unixsock_receive(fd, message, sizeof *message, passed_fd, err);
	if (got == -ECONNRESET) {
		message->value = 1;
		return 0;
	}
	if (got < 0)
		return (int)got;
	if (got != 0 && got != sizeof *message)
		return error_set(err, EPROTO, "a message from the container has the wrong size");
	if (message->type == MESSAGE_FAILED || message->type == MESSAGE_CANNOT_RUN)
		return error_set(err, message->error.code, "%.*s",
				 (int)sizeof message->error.text - 1, message->error.text);
	return 0;
}

int channel_await(int fd, int *passed_fd, struct error *err)
{
	struct message message;
	AUTO_FD int received_fd = -1;

	TRY(channel_receive(fd, &message, &received_fd, err));
	if (message.type != MESSAGE_PROCEED)
		return error_set(err, EPIPE, "the runtime has gone");
	if (passed_fd)
		*passed_fd = fd_take(&received_fd);
	return 0;
}
