#include "protocol/gateway.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/poll.h"

int gateway_send_ready(int fd, const struct error *failure, struct error *err)
{
	if (!failure)
		return message_send(CHANNEL(fd), MESSAGE_READY, 0, -1 /* no fd */, err);
	message_send_error(CHANNEL(fd), failure);
	return 0;
}

int gateway_send_event(int fd, const struct egress_event *event, struct error *err)
{
	struct tally tally = { event->decision,
			       event->protocol,
			       event->port,
			       event->host,
			       .count = 1,
			       .sent = event->sent,
			       .received = event->received,
			       .detail = *event->detail ? event->detail : NULL };

	return message_send_object(CHANNEL(fd), MESSAGE_EVENT, &tally_schema, &tally, err);
}

void gateway_send_serving(int fd, bool serving)
{
	message_send(CHANNEL(fd), MESSAGE_SERVING, serving, -1 /* no fd */, &(struct error){ 0 });
}

static const char *clean_host(struct arena *arena, const char *text)
{
	char *copy = arena_printf(arena, "%.*s", TRAFFIC_MAX_HOST, text ?: "");

	for (char *at = copy; *(at += strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789-_.:"));)
		*at++ = '?';
	return copy;
}

int gateway_receive_event(struct arena *arena, int fd, struct tally *event, bool *serving,
			  struct error *err)
{
	AUTO_MESSAGE(message);

	*event = (struct tally){ 0 };
	TRY(message_receive(CHANNEL(fd), &message, err));
	if (message.type == MESSAGE_SERVING) {
		*serving = message.value;
		return 0;
	}
	if (message.type != MESSAGE_EVENT)
		return error_set(err, message.type == MESSAGE_END ? EPIPE : EPROTO,
				 "the gateway sends no more events");
	TRY(message_object(arena, &message, &tally_schema, event, err));
	event->host = clean_host(arena, event->host);
	if (event->detail)
		event->detail = clean_host(arena, event->detail);
	return 1;
}

int gateway_request_join(int fd, int init_pidfd, int monitor_fd, struct error *err)
{
	AUTO_MESSAGE(answer);

	TRY(message_send(CHANNEL(fd), MESSAGE_JOIN, 0, init_pidfd, err));
	TRY(message_send(CHANNEL(fd), MESSAGE_JOIN, 0, monitor_fd, err));
	if (!poll_readable(fd, clock_now_ms() + GATEWAY_START_TIMEOUT_S * INT64_C(1000)))
		return error_set(err, ETIMEDOUT, "no answer after %d s", GATEWAY_START_TIMEOUT_S);
	return message_expect(CHANNEL(fd), MESSAGE_READY, &answer, err);
}

int gateway_receive_join(int fd, struct error *err)
{
	AUTO_MESSAGE(message);

	TRY(message_expect(CHANNEL(fd), MESSAGE_JOIN, &message, err));
	return message.fd < 0 ? error_set(err, EPROTO, "a request to join has no descriptor") :
				fd_take(&message.fd);
}

void gateway_send_continuing(int fd)
{
	message_send(CHANNEL(fd), MESSAGE_PROCEED, 0, -1 /* no fd */, &(struct error){ 0 });
}

bool gateway_receive_continuing(int fd)
{
	AUTO_MESSAGE(message);

	return message_expect(CHANNEL(fd), MESSAGE_PROCEED, &message, &(struct error){ 0 }) == 0;
}
