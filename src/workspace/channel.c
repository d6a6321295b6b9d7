#include "workspace/channel.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "protocol/frame.h"

enum { READ_BYTES = 64 << 10 };

static char *enlarge(char *buffer, size_t size)
{
	buffer = realloc(buffer, size);
	if (!buffer)
		abort();
	return buffer;
}

static void queue_string(struct cell_channel *channel, const char *text)
{
	size_t size = strlen(text) + 1;

	channel->outgoing = enlarge(channel->outgoing, channel->queued + size);
	memcpy(channel->outgoing + channel->queued, text, size);
	channel->queued += size;
}

static void send_queued(struct cell_channel *channel)
{
	ssize_t put = send(channel->fd, channel->outgoing + channel->sent,
			   channel->queued - channel->sent, MSG_DONTWAIT | MSG_NOSIGNAL);

	if (put < 0 && errno == EAGAIN)
		return;
	channel->sent = put < 0 ? channel->queued : channel->sent + (size_t)put;
	if (channel->sent == channel->queued)
		channel->sent = channel->queued = 0;
}

void channel_send_cell(struct cell_channel *channel, const string_list *env, const char *code)
{
	char count[32];

	snprintf(count, sizeof count, "%zu", env->count);
	queue_string(channel, count);
	LIST_EACH(variable, *env)
		queue_string(channel, *variable);
	queue_string(channel, code);
	send_queued(channel);
}

static int on_ready(void *context, void *item, short revents, struct error *err)
{
	struct cell_channel *channel = item;

	(void)context, (void)err;
	if (channel->queued)
		send_queued(channel);
	if (revents == POLLOUT)
		return 0;

	channel->incoming = enlarge(channel->incoming, channel->received + READ_BYTES);
	ssize_t got =
		recv(channel->fd, channel->incoming + channel->received, READ_BYTES, MSG_DONTWAIT);
	if (got > 0)
		channel->received += (size_t)got;
	if (got == 0 || (got < 0 && errno != EAGAIN) ||
	    (!channel_has_line(channel) && channel->received > FRAME_MAX_JSON))
		fd_drop(&channel->fd);
	return 0;
}

void channel_poll(struct cell_channel *channel, struct poll_set *polls)
{
	if (!channel_has_line(channel))
		poll_set_add(
			polls,
			(struct pollfd){ channel->fd, POLLIN | (channel->queued ? POLLOUT : 0) },
			on_ready, channel);
}

bool channel_has_line(struct cell_channel *channel)
{
	if (channel->scanned == channel->received)
		return false;

	const char *newline = memchr(channel->incoming + channel->scanned, '\n',
				     channel->received - channel->scanned);
	channel->scanned = newline ? (size_t)(newline - channel->incoming) : channel->received;
	return newline;
}

int channel_take_event(struct cell_channel *channel, struct arena *arena, struct cell_event *event,
		       struct error *err)
{
	/* The interpreter is the workload's, so its strings are checked to be UTF-8. */
	struct json_document doc = { "the interpreter's message", channel->incoming,
				     channel->scanned };
	struct json_error fault;
	bool valid = json_parse(arena, &doc, &fault) == 0 &&
		     schema_decode(&(struct schema_decoder){ arena, &doc }, doc.root,
				   &cell_event_schema, event, &fault) == 0;

	channel->received -= channel->scanned + 1;
	memmove(channel->incoming, channel->incoming + channel->scanned + 1, channel->received);
	channel->scanned = 0;
	return valid ? 0 : error_set(err, EPROTO, "%s", fault.text);
}

void channel_close(struct cell_channel *channel)
{
	fd_drop(&channel->fd);
	free(channel->outgoing);
	free(channel->incoming);
	*channel = (struct cell_channel){ -1 };
}
