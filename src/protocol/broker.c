#include "protocol/broker.h"

#include "base/cleanup.h"
#include "kernel/unixsock.h"

/* The link is filled before it is passed, so the broker never waits on it. */
int broker_send_connection(int fd, const struct broker_connection *connection, struct error *err)
{
	struct tally destination = { .host = connection->host, .port = connection->port };
	AUTO_FD int link_fd = -1, far_fd = -1;

	TRY(unixsock_pair(&link_fd, &far_fd, err));
	TRY(message_send_object(CHANNEL(link_fd), MESSAGE_CONNECTION, &tally_schema, &destination,
				err));
	TRY(message_send(CHANNEL(link_fd), MESSAGE_CONNECTION, 0, connection->inside_fd, err));
	TRY(message_send(CHANNEL(link_fd), MESSAGE_CONNECTION, 0, connection->outside_fd, err));
	TRY(message_send(CHANNEL(fd), MESSAGE_CONNECTION, 0, far_fd, err));
	return fd_take(&link_fd);
}

int broker_receive_connection(struct arena *arena, int link_fd,
			      struct broker_connection *connection, struct error *err)
{
	struct tally destination = { 0 };
	AUTO_MESSAGE(inside);
	AUTO_MESSAGE(outside);
	AUTO_MESSAGE(first);

	TRY(message_expect(CHANNEL(link_fd), MESSAGE_CONNECTION, &first, err));
	TRY(message_object(arena, &first, &tally_schema, &destination, err));
	TRY(message_expect(CHANNEL(link_fd), MESSAGE_CONNECTION, &inside, err));
	TRY(message_expect(CHANNEL(link_fd), MESSAGE_CONNECTION, &outside, err));
	if (!destination.host || inside.fd < 0 || outside.fd < 0)
		return error_set(err, EPROTO, "a connection lacks its host or a socket");
	*connection = (struct broker_connection){ destination.host, (uint16_t)destination.port,
						  fd_take(&inside.fd), fd_take(&outside.fd) };
	return 0;
}

void broker_send_report(int link_fd, const struct tally *report)
{
	message_send_object(CHANNEL(link_fd), MESSAGE_EVENT, &tally_schema, report,
			    &(struct error){ 0 });
}
