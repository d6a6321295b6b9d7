#include "protocol/gateway.h"

#include <string.h>

int gateway_send_ready(int fd, const struct error *failure, struct error *err)
{
	if (!failure)
		return message_send(CHANNEL(fd), MESSAGE_READY, 0, -1, err);
	message_send_error(CHANNEL(fd), failure);
	return 0;
}

int gateway_send_event(int fd, const struct egress_event *event, struct error *err)
{
	struct tally tally = { event->decision, event->protocol, event->port, event->host, 1,
			       event->sent,     event->received };

	return message_send_object(CHANNEL(fd), MESSAGE_EVENT, &tally_schema, &tally, err);
}

int gateway_receive_event(struct arena *arena, int fd, struct tally *event, struct error *err)
{
	AUTO_MESSAGE(message);

	*event = (struct tally){ 0 };
	TRY(message_expect(CHANNEL(fd), MESSAGE_EVENT, &message, err));
	TRY(message_object(arena, &message, &tally_schema, event, err));

	char *host = arena_printf(arena, "%.*s", TRAFFIC_MAX_HOST, event->host ?: "");
	event->host = host;
	while (*(host += strspn(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.:")))
		*host++ = '?';
	return 0;
}
